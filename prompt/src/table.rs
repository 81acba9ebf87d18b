//! The command table, and finding the command that a line starts with.
//!
//! The longest name wins, so `INFO ALL` and `INFO` can stand side by side. Letter case is ignored.

use std::collections::BTreeSet;

use ogg_params::closest;

use crate::builtin::{self, Builtin};
use crate::failure::Failure;

pub struct Command<A> {
    /// One or more words in upper case.
    pub name: &'static str,
    /// Other names, each of which replaces the whole name.
    pub aliases: &'static [&'static str],
    /// What follows the name. Completion offers its upper-case words, and asks the program for
    /// what its lower-case words stand for.
    pub syntax: &'static str,
    /// The first sentence is the summary in the list of commands.
    pub about: &'static str,
    pub example: &'static str,
    pub action: A,
}

pub struct Section<A: 'static> {
    pub title: &'static str,
    pub commands: &'static [Command<A>],
}

pub struct Table<A: 'static> {
    pub sections: &'static [Section<A>],
    /// Words that may stand for a word of any name, such as `("MGR", "MANAGER")`.
    pub short_forms: &'static [(&'static str, &'static str)],
}

/// A line that names a command.
pub struct Call<'a, A: 'static> {
    pub command: &'static Command<A>,
    /// The whole line, without any closing semicolon.
    pub line: &'a str,
    /// The offset in `line` at which the name ends.
    pub name_end: usize,
}

impl<'a, A> Call<'a, A> {
    /// What follows the name, trimmed.
    pub fn arguments(&self) -> &'a str {
        self.line[self.name_end..].trim()
    }
}

pub(crate) enum Found<'a, A: 'static> {
    Own(Call<'a, A>),
    Builtin(Call<'a, Builtin>),
}

/// What the table says about a command, apart from how to carry it out.
#[derive(Clone, Copy)]
pub(crate) struct Topic {
    pub section: &'static str,
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub syntax: &'static str,
    pub about: &'static str,
    pub example: &'static str,
}

impl Topic {
    pub fn spellings(self) -> impl Iterator<Item = &'static str> {
        self.aliases.iter().copied().chain([self.name])
    }
}

impl<A> Section<A> {
    fn topics(&self) -> impl Iterator<Item = Topic> {
        self.commands.iter().map(|&Command { name, aliases, syntax, about, example, .. }| Topic {
            section: self.title,
            name,
            aliases,
            syntax,
            about,
            example,
        })
    }
}

impl<A> Table<A> {
    /// The program's own command that `line` starts with.
    pub fn call<'a>(&self, line: &'a str) -> Option<Call<'a, A>> {
        let line = line.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
        self.longest(self.sections.iter().flat_map(|section| section.commands), line)
    }

    /// The name of the command that `line` starts with, be it the program's or the prompt's own.
    pub fn name_of(&self, line: &str) -> Option<&'static str> {
        self.find(line).ok().map(|found| match found {
            Found::Own(call) => call.command.name,
            Found::Builtin(call) => call.command.name,
        })
    }

    /// The name of every command, including the prompt's own.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.topics().map(|topic| topic.name)
    }

    pub(crate) fn find<'a>(&self, line: &'a str) -> Result<Found<'a, A>, Failure> {
        self.call(line)
            .map(Found::Own)
            .or_else(|| self.longest(builtin::SECTION.commands.iter(), line).map(Found::Builtin))
            .ok_or_else(|| self.invalid(line))
    }

    pub(crate) fn topics(&self) -> impl Iterator<Item = Topic> {
        self.sections.iter().flat_map(Section::topics).chain(builtin::SECTION.topics())
    }

    /// The words that can come after `typed` in a command's name.
    pub fn words_after(&self, typed: &[&str]) -> BTreeSet<&'static str> {
        let next = |name: &'static str| {
            let mut rest = name.split(' ');
            let agrees =
                typed.iter().all(|typed| rest.next().is_some_and(|word| self.means(typed, word)));
            rest.next().filter(|_| agrees)
        };
        self.names().filter_map(next).collect()
    }

    pub(crate) fn means(&self, typed: &str, word: &str) -> bool {
        let stands_for =
            |&(short, long): &(&str, &str)| long == word && typed.eq_ignore_ascii_case(short);
        typed.eq_ignore_ascii_case(word) || self.short_forms.iter().any(stands_for)
    }

    /// Where `name` ends in `line`, if the line starts with it.
    pub(crate) fn end_of(&self, name: &str, line: &str) -> Option<usize> {
        let mut typed = words(line);

        name.split(' ').try_fold(0, |_, word| {
            let (start, typed) = typed.next()?;
            self.means(typed, word).then_some(start + typed.len())
        })
    }

    fn longest<'a, B>(
        &self,
        commands: impl Iterator<Item = &'static Command<B>>,
        line: &'a str,
    ) -> Option<Call<'a, B>> {
        commands
            .filter_map(|command| {
                let spellings = command.aliases.iter().chain([&command.name]);
                let name_end = spellings.filter_map(|name| self.end_of(name, line)).max()?;
                Some(Call { command, line, name_end })
            })
            .max_by_key(|call| call.name_end)
    }

    /// Quotes nothing from `line`, which could be a password typed at the wrong moment.
    pub fn invalid(&self, line: &str) -> Failure {
        let mut typed = words(line).map(|(_, word)| word);
        let mut known: Vec<&str> = Vec::new();
        let mut corrected = false;

        while let Some(word) = typed.next().and_then(|typed| {
            let choices = self.words_after(&known);
            let exact = choices.iter().copied().find(|word| self.means(typed, word));
            exact.or_else(|| closest(typed, choices).inspect(|_| corrected = true))
        }) {
            known.push(word);
        }

        let name = known.join(" ");
        Failure::new(if corrected {
            format!("Invalid command. Did you mean {name}?")
        } else if known.is_empty() {
            "Invalid command. HELP lists the commands.".to_owned()
        } else {
            let choices = Vec::from_iter(self.words_after(&known)).join(", ");
            format!("Invalid command. {name} is followed by one of: {choices}.")
        })
    }
}

pub(crate) fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == ';'
}

/// Each word of `line` with its offset. `!` is a word wherever it stands.
pub(crate) fn words(line: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;

    std::iter::from_fn(move || {
        let start = end + line[end..].find(|c| !is_separator(c))?;
        let rest = &line[start..];
        let length = rest.find(|c| is_separator(c) || c == '!').unwrap_or(rest.len()).max(1);

        end = start + length;
        Some((start, &line[start..end]))
    })
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    const fn command(name: &'static str, syntax: &'static str) -> Command<()> {
        Command { name, aliases: &[], syntax, about: "Acts. In full.", example: name, action: () }
    }

    pub const TABLE: Table<()> = Table {
        sections: &[Section {
            title: "Groups",
            commands: &[
                command("INFO", "[ER] group [, DETAIL] [, TABLE table]"),
                command("INFO MANAGER", ""),
                command("ADD EXTRACT", ""),
                command("ADD EXTTRAIL", ""),
            ],
        }],
        short_forms: &[("MGR", "MANAGER")],
    };

    #[test]
    fn the_longest_name_wins_however_it_is_typed() {
        for (line, name, arguments) in [
            ("info\tMgr!", "INFO MANAGER", "!"),
            ("  INFO mgr1, detail ;", "INFO", "mgr1, detail"),
            ("info é", "INFO", "é"),
        ] {
            let call = TABLE.call(line).unwrap();
            assert_eq!((call.command.name, call.arguments()), (name, arguments));
        }
        assert_eq!(TABLE.name_of("!-2"), Some("!"));
    }

    #[test]
    fn an_unknown_command_gets_the_nearest_and_is_not_quoted() {
        for (line, advice) in [
            ("inof manger", "Did you mean INFO MANAGER?"),
            ("add extarct e1", "Did you mean ADD EXTRACT?"),
            ("add", "ADD is followed by one of: EXTRACT, EXTTRAIL."),
            ("s3cret", "HELP lists the commands."),
        ] {
            assert_eq!(TABLE.invalid(line).message, format!("Invalid command. {advice}"));
        }
    }
}
