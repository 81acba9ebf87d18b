//! What Tab offers, read from the names and syntax in the command table.

use std::collections::BTreeSet;

use crate::table::{Table, is_separator, words};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Completion {
    /// These can replace the text from `start` to the cursor.
    Words {
        start: usize,
        choices: Vec<String>,
    },
    File,
}

impl<A> Table<A> {
    /// `line` is the text up to the cursor.
    pub(crate) fn complete(&self, line: &str, names: &dyn Fn(&str) -> Vec<String>) -> Completion {
        let before = line.trim_end_matches(|c| !is_separator(c));
        let partial = &line[before.len()..];
        let typed: Vec<&str> = words(before).map(|(_, word)| word).collect();

        let mut keywords = match self.name_of(before) {
            Some("HELP") => self.words_after(&typed[1..]),
            _ => self.words_after(&typed),
        };
        let mut choices = BTreeSet::new();

        for expected in self.expected_after(before) {
            match expected {
                "file" if keywords.is_empty() => return Completion::File,
                keyword if is_keyword(keyword) => keywords.extend([keyword]),
                placeholder => choices.extend(names(placeholder)),
            }
        }

        let lower_case = partial.chars().any(char::is_lowercase);
        let as_typed = |word: &str| if lower_case { word.to_lowercase() } else { word.to_owned() };
        let partial = partial.to_lowercase();

        choices.extend(keywords.into_iter().map(as_typed));
        choices.retain(|choice| choice.to_lowercase().starts_with(&partial));
        Completion::Words { start: before.len(), choices: Vec::from_iter(choices) }
    }

    /// The placeholder that is due after `before`, or else every keyword of the command.
    fn expected_after(&self, before: &str) -> Vec<&'static str> {
        let name = self.name_of(before);
        let Some(topic) = self.topics().find(|topic| Some(topic.name) == name) else {
            return Vec::new();
        };

        let name_end = topic.spellings().filter_map(|name| self.end_of(name, before)).max();
        let typed = Vec::from_iter(words(&before[name_end.unwrap_or(0)..]).map(|(_, word)| word));

        // Keywords in brackets at the start, as in `[EXTRACT | REPLICAT] group`, may be left out.
        let (lead, rest) = match topic.syntax.strip_prefix('[').and_then(|at| at.split_once(']')) {
            Some((lead, rest)) if !lead.contains(char::is_lowercase) => (terms(lead), terms(rest)),
            _ => (Vec::new(), terms(topic.syntax)),
        };
        let among = |typed: &str, terms: &[&str]| {
            terms.iter().position(|term| is_keyword(term) && self.means(typed, term))
        };

        let due = match typed[..] {
            [] => rest.first(),
            [only] if among(only, &lead).is_some() => rest.first(),
            [.., last] => among(last, &rest).and_then(|at| rest.get(at + 1)),
        };
        let mut expected = match due {
            Some(&placeholder) if !is_keyword(placeholder) => vec![placeholder],
            _ => rest.into_iter().filter(|term| is_keyword(term)).collect(),
        };

        expected.extend(lead.into_iter().filter(|_| typed.is_empty()));
        expected
    }
}

fn terms(syntax: &'static str) -> Vec<&'static str> {
    syntax.split(|c: char| !c.is_alphanumeric()).filter(|term| !term.is_empty()).collect()
}

fn is_keyword(word: &str) -> bool {
    word.starts_with(char::is_uppercase)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::tests::TABLE;

    #[test]
    fn tab_offers_what_the_syntax_allows_next() {
        let names = |placeholder: &str| vec![format!("my_{placeholder}")];

        for (line, start, choices) in [
            ("in", 0, "info"),
            ("ADD EXT", 4, "EXTRACT EXTTRAIL"),
            ("info m", 5, "manager my_group"),
            ("info er m", 8, "my_group"),
            ("info e1,", 8, "DETAIL TABLE"),
            ("info e1 table ", 14, "my_table"),
            ("help add extr", 9, "extract"),
        ] {
            let choices = choices.split(' ').map(str::to_owned).collect();
            assert_eq!(
                TABLE.complete(line, &names),
                Completion::Words { start, choices },
                "{line}"
            );
        }
        assert_eq!(TABLE.complete("obey dir", &names), Completion::File);
    }
}
