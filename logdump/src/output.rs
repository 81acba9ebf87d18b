//! Where a command's replies go: the console, as text or JSON, and the file named by LOG.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use ogg_core::files::{self, FileError, OnFile};
use ogg_prompt::{Colour, Console, Failure};
use serde_json::{Value, json};

use crate::item::Item;
use crate::text::Shown;
use crate::view::View;
use crate::walker::Gap;

pub struct Log {
    file: File,
    pub path: PathBuf,
}

impl Log {
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let file = files::private().append(true).create(true).open(path).on_file("open", path)?;
        Ok(Self { file, path: path.to_owned() })
    }

    pub fn write(&mut self, text: &str) -> Result<(), FileError> {
        let line = format!("{}\n", text.trim_end_matches('\n'));
        self.file.write_all(line.as_bytes()).on_file("write", &self.path)
    }
}

pub struct Output<'a> {
    pub console: &'a mut Console,
    pub log: &'a mut Option<Log>,
    /// How many faults in a trail this command has reported. Any makes it fail once it is done.
    pub faults: u64,
}

impl Output<'_> {
    pub fn say(&mut self, text: impl Display) -> Result<(), Failure> {
        self.reply(&text, || json!({ "text": text.to_string().trim() }))
    }

    /// Only the form that is wanted is made.
    pub fn reply(
        &mut self,
        text: impl Display,
        document: impl FnOnce() -> Value,
    ) -> Result<(), Failure> {
        let written = if self.console.is_json() {
            let document = document();
            self.console.json(&document);
            self.log.as_mut().map(|log| log.write(&document.to_string()))
        } else {
            self.console.say(&text);
            self.log.as_mut().map(|log| log.write(&text.to_string()))
        };
        Ok(written.unwrap_or(Ok(()))?)
    }

    pub fn record(&mut self, item: &Item<'_>, view: &View) -> Result<(), Failure> {
        self.reply(Shown { item, view }, || crate::json::record(item))
    }

    pub fn gap(&mut self, path: &Path, Gap { start, end, damage }: Gap) -> Result<(), Failure> {
        let (file, bytes) = (path.display().to_string(), end.0 - start.0);
        let problem = format!(
            "Bad record found at RBA {start} of {file}: {damage}. The {bytes} bytes up to RBA \
             {end} cannot be read."
        );
        self.fault(&problem, json!({ "error": problem, "file": file, "rba": start, "end": end }))
    }

    pub fn fault(&mut self, problem: impl Display, document: Value) -> Result<(), Failure> {
        self.faults += 1;
        let label = self.console.paint(Colour::Red, "ERROR:");
        self.reply(format_args!("{label} {problem}"), || document)
    }

    /// Ends a long command after Ctrl-C, or when nobody reads its output.
    #[inline]
    pub fn check_attention(&self) -> Result<(), Failure> {
        if self.console.should_stop() { Err(Failure::new("Cancelled.")) } else { Ok(()) }
    }
}
