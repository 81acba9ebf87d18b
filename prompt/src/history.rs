//! This session's numbered commands, for HISTORY, `!` and FC.
//!
//! A command that holds a secret can be run again, but is only ever shown without it.

use std::collections::VecDeque;

use crate::failure::Failure;

pub(crate) const COMMANDS_KEPT: usize = 1000;

#[derive(Clone)]
pub(crate) struct Entry {
    pub number: usize,
    pub line: String,
    pub shown: String,
}

#[derive(Default)]
pub(crate) struct History(VecDeque<Entry>);

impl History {
    pub fn next_number(&self) -> usize {
        self.0.back().map_or(1, |last| last.number + 1)
    }

    pub fn push(&mut self, line: &str, shown: &str) {
        let (line, shown) = (line.trim().to_owned(), shown.trim().to_owned());
        self.0.push_back(Entry { number: self.next_number(), line, shown });

        if self.0.len() > COMMANDS_KEPT {
            self.0.pop_front();
        }
    }

    pub fn list(&self, count: usize) -> String {
        let last = self.0.iter().skip(self.0.len().saturating_sub(count));
        last.map(|entry| format!("{}: {}\n", entry.number, entry.shown)).collect()
    }

    /// `which` is empty for the last command, its number, `-n` for n back, or how it starts.
    pub fn recall(&self, which: &str) -> Result<Entry, Failure> {
        let mut newest_first = self.0.iter().rev();
        let start = which.to_lowercase();

        let found = match (which.parse::<usize>(), which.strip_prefix('-').map(str::parse::<usize>))
        {
            (Ok(number), _) => newest_first.find(|entry| entry.number == number),
            (_, Some(Ok(back))) => back.checked_sub(1).and_then(|skip| newest_first.nth(skip)),
            _ => newest_first.find(|entry| entry.shown.to_lowercase().starts_with(&start)),
        };

        found.cloned().ok_or_else(|| Failure::new("No such command was given. HISTORY lists them."))
    }
}

/// Applies FC's edit line, whose columns lie under those of `line`.
pub(crate) fn fixed(line: &str, edit: &str) -> String {
    let mut text: Vec<char> = line.chars().collect();
    let mut at = edit.chars().take_while(|&c| c == ' ').count();
    text.resize(text.len().max(at), ' ');

    let edit = edit.trim_start_matches(' ');
    let after_deletes = edit.trim_start_matches(['d', 'D']);
    let deleted = edit.len() - after_deletes.len();
    text.drain(at..text.len().min(at + deleted));

    let edit = after_deletes.trim_start_matches(' ');
    at = text.len().min(at + after_deletes.len() - edit.len());

    let (new, overtyped) = match edit.strip_prefix(['i', 'I']) {
        Some(inserted) => (inserted, 0),
        None => {
            let new = edit.strip_prefix(['r', 'R']).unwrap_or(edit);
            (new, new.chars().count())
        }
    };

    text.splice(at..text.len().min(at + overtyped), new.chars());
    String::from_iter(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_recalled_by_number_distance_or_start() {
        let mut history = History::default();
        for line in ["info all", "start e1", "info e1"] {
            history.push(line, line);
        }

        for (which, number) in [("", 3), ("1", 1), ("-2", 2), ("INFO", 3), ("sta", 2)] {
            assert_eq!(history.recall(which).unwrap().number, number, "{which}");
        }
        for which in ["0", "4", "-0", "-4", "stop"] {
            assert!(history.recall(which).is_err(), "{which}");
        }
    }

    #[test]
    fn fc_inserts_replaces_deletes_and_overtypes() {
        for (edit, result) in [
            ("", "info ext1"),
            ("     imy", "info myext1"),
            ("     rrep", "info rep1"),
            ("     ddd", "info 1"),
            ("ddddistop", "stop ext1"),
            ("        2", "info ext2"),
            ("          idetail", "info ext1 detail"),
            ("        dddd", "info ext"),
        ] {
            assert_eq!(fixed("info ext1", edit), result, "{edit:?}");
        }
    }
}
