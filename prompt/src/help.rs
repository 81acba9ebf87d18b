//! HELP and the reference page: two renderings of the command table.

use crate::failure::Failure;
use crate::table::{Table, Topic, words};

const PAGE_COLUMNS: usize = 96;

impl<A> Table<A> {
    /// Every command in brief, or in full those whose names start with `subject`.
    pub(crate) fn help(&self, subject: &str) -> Result<String, Failure> {
        let typed: Vec<&str> = words(subject).map(|(_, word)| word).collect();
        if typed.is_empty() {
            let list = summaries(self.topics().collect());
            return Ok(format!(
                "{list}\nHELP followed by a command gives its syntax and an example."
            ));
        }

        let named = self.name_of(subject);
        let (exact, mut others): (Vec<Topic>, Vec<Topic>) =
            self.topics().partition(|topic| Some(topic.name) == named);

        others.retain(|topic| {
            let has = |typed: &&str| topic.name.split(' ').any(|word| self.means(typed, word));
            typed.iter().all(has)
        });

        let mut parts: Vec<String> = exact.iter().map(page).collect();
        parts.extend((!others.is_empty()).then(|| summaries(others)));

        if parts.is_empty() { Err(self.invalid(subject)) } else { Ok(parts.join("\n")) }
    }

    /// The body of the reference page, in Markdown, from its second-level headings down.
    pub fn reference(&self) -> String {
        let topics: Vec<Topic> = self.topics().collect();
        let mut text = String::new();

        for section in by_section(&topics) {
            text += &format!("\n## {}\n", section[0].section);

            for topic in section {
                let (usage, about) = (usage(topic), description(topic, 120));
                text += &format!("\n### {}\n\n```\n{usage}\n```\n\n{about}\n", topic.name);
                text.extend(example(topic).map(|line| format!("\nExample: `{line}`\n")));
            }
        }
        text
    }
}

fn by_section(topics: &[Topic]) -> impl Iterator<Item = &[Topic]> {
    topics.chunk_by(|left, right| left.section == right.section)
}

fn summaries(topics: Vec<Topic>) -> String {
    let width = topics.iter().map(|topic| topic.name.len()).max().unwrap_or(0);
    let list = |section: &[Topic]| {
        let rows = section.iter().map(|topic| {
            let summary = topic.about.split_inclusive(". ").next().unwrap_or_default();
            format!("  {:width$}  {}\n", topic.name, summary.trim_end())
        });
        format!("{}\n{}", section[0].section, String::from_iter(rows))
    };

    Vec::from_iter(by_section(&topics).map(list)).join("\n")
}

fn page(topic: &Topic) -> String {
    let about = description(topic, PAGE_COLUMNS);
    let example = example(topic).map(|line| format!("\nExample: {line}\n")).unwrap_or_default();
    format!("{}\n\n{about}\n{example}", usage(topic))
}

/// A command that is only known in order to be refused has none.
fn example(topic: &Topic) -> Option<&'static str> {
    Some(topic.example).filter(|line| !line.is_empty())
}

/// A line break in the syntax goes on under the name.
fn usage(topic: &Topic) -> String {
    format!("{} {}", topic.name, topic.syntax.replace('\n', "\n    ")).trim_end().to_owned()
}

fn description(topic: &Topic, columns: usize) -> String {
    match topic.aliases {
        [] => wrapped(topic.about, columns),
        aliases => wrapped(&format!("{} Also: {}.", topic.about, aliases.join(", ")), columns),
    }
}

fn wrapped(text: &str, columns: usize) -> String {
    let mut lines: Vec<String> = Vec::new();

    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < columns => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use crate::table::tests::TABLE;

    #[test]
    fn help_gives_the_page_of_a_command_and_lists_its_relatives() {
        let page =
            "INFO [ER] group [, DETAIL] [, TABLE table]\n\nActs. In full.\n\nExample: INFO\n";

        assert_eq!(TABLE.help("info").unwrap(), format!("{page}\nGroups\n  INFO MANAGER  Acts.\n"));
        assert_eq!(TABLE.help("mgr").unwrap(), "Groups\n  INFO MANAGER  Acts.\n");
        assert!(TABLE.help("nothing").is_err());
    }
}
