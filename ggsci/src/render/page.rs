//! A reply's text as it is built. Nothing that a database or a file holds can steer the terminal.

use std::fmt::Display;

use ogg_core::names::Group;
use ogg_core::process::Status;
use ogg_manager::{Each, Outcome, PerGroup};
use ogg_prompt::{Colour, printable};

/// GoldenGate's values start in column 22.
const LABEL_WIDTH: usize = 21;

pub type Paint<'a> = &'a dyn Fn(Colour, &str) -> String;

pub struct Page<'a> {
    text: String,
    last_line: usize,
    paint: Paint<'a>,
}

impl<'a> Page<'a> {
    pub fn new(paint: Paint<'a>) -> Self {
        Self { text: String::new(), last_line: 0, paint }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn line(&mut self, line: impl Display) {
        self.last_line = self.text.len();
        self.text += printable(line).trim_end();
        self.text.push('\n');
    }

    /// One empty line, unless the page is new or has just had one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// A line with a gap on each side.
    pub fn heading(&mut self, line: impl Display) {
        self.gap();
        self.line(line);
        self.gap();
    }

    pub fn field(&mut self, label: &str, value: impl Display) {
        self.line(format!("{label:<LABEL_WIDTH$}{value}"));
    }

    pub fn error(&mut self, cause: &str) {
        self.line(format!("ERROR: {cause}"));
        self.colour("ERROR:", Colour::Red);
    }

    /// Colours `word` in the line just written.
    pub fn colour(&mut self, word: &str, colour: Colour) {
        if let Some(at) = self.text[self.last_line..].find(word) {
            let start = self.last_line + at;
            self.text.replace_range(start..start + word.len(), &(self.paint)(colour, word));
        }
    }

    pub fn colour_status(&mut self, status: Status) {
        let colour = match status {
            Status::Running => Colour::Green,
            Status::Starting | Status::Stopped => Colour::Yellow,
            Status::Abended => Colour::Red,
        };
        self.colour(&status.to_string(), colour);
    }

    /// Shows what came of each subject: its error, or what `show` makes of its value.
    pub fn each<Subject, T>(
        &mut self,
        all: &[Each<Subject, T>],
        mut show: impl FnMut(&mut Self, &Subject, &T),
    ) {
        for Each { subject, outcome } in all {
            match outcome {
                Outcome::Ok(value) => show(self, subject, value),
                Outcome::Error(cause) => self.error(cause),
            }
        }
    }

    /// Like `each`, and says so if a wildcard matched nothing.
    pub fn each_group<T>(&mut self, all: &PerGroup<T>, show: impl FnMut(&mut Self, &Group, &T)) {
        if all.is_empty() {
            self.line("No ER groups found.");
        }
        self.each(all, show);
    }
}

/// `1 file`, `2 files`
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
