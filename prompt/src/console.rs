//! The operator's end of a session: what is printed, what is asked, and Ctrl-C.
//!
//! Printing never fails or panics. Once standard output is gone, the rest is dropped, and
//! [`Console::should_stop`] tells a long command to end.

use std::env;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::path::PathBuf;
use std::process::{self, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use serde_json::json;

use crate::driver::Options;
use crate::failure::Failure;
use crate::lines::{self, Lines};
use crate::terminal::{self, Complete, Terminal, Typed};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Colour {
    Red = 31,
    Green = 32,
    Yellow = 33,
}

/// `text` without the control characters by which a stored name or value could steer a terminal.
pub fn printable(text: impl Display) -> String {
    text.to_string().replace(|c: char| c.is_control() && c != '\n' && c != '\t', " ")
}

enum Input {
    Terminal(Box<Terminal>),
    Stream(Lines),
}

pub struct Console {
    input: Input,
    /// The files being run, outermost first.
    pub(crate) scripts: Vec<Lines>,
    output: BufWriter<Stdout>,
    output_failure: Option<io::Error>,
    interrupted: Arc<AtomicBool>,
    batch: bool,
    json: bool,
    coloured: bool,
}

impl Console {
    pub(crate) fn open(options: &Options, history_file: Option<PathBuf>) -> Result<Self, Failure> {
        let batch = !options.commands.is_empty() || options.file.is_some();
        let on_screen = io::stdout().is_terminal();
        let interrupted = Arc::new(AtomicBool::new(false));

        // Anywhere else Ctrl-C ends the program, as the script that started it expects.
        let input = if !batch && io::stdin().is_terminal() {
            signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::clone(&interrupted))?;
            Input::Terminal(Box::new(Terminal::open(history_file)?))
        } else {
            Input::Stream(Lines::new(io::stdin()))
        };

        Ok(Self {
            input,
            scripts: Vec::new(),
            output: BufWriter::with_capacity(64 << 10, io::stdout()),
            output_failure: None,
            interrupted,
            batch,
            json: options.json,
            coloured: on_screen
                && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
                && env::var_os("TERM").is_some_and(|name| name != "dumb"),
        })
    }

    /// Whether the commands come from `-c` or `-f`.
    pub(crate) fn is_batch(&self) -> bool {
        self.batch
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Prints `text` and ends its last line. With `--json` it becomes `{"text": ...}`.
    pub fn say(&mut self, text: impl Display) {
        let text = text.to_string();

        if self.json {
            self.json(&json!({ "text": text.trim_end() }));
        } else {
            self.write(&text);
            self.write(if text.ends_with('\n') { "" } else { "\n" });
        }
    }

    /// Prints one JSON document on one line.
    pub fn json(&mut self, value: &impl Serialize) {
        match serde_json::to_string(value) {
            Ok(document) => self.write(&(document + "\n")),
            Err(cause) => self.report(&cause.into()),
        }
    }

    /// `text` in colour on a terminal, and unchanged anywhere else.
    pub fn paint(&self, colour: Colour, text: impl Display) -> String {
        if self.coloured && !self.json {
            format!("\x1b[{}m{text}\x1b[0m", colour as u8)
        } else {
            text.to_string()
        }
    }

    /// Output is sent after each command. One that waits calls this first.
    pub fn flush(&mut self) {
        if self.output_failure.is_none() {
            self.output_failure = self.output.flush().err();
        }
    }

    /// Whether the operator pressed Ctrl-C, or nobody reads the output any more.
    pub fn should_stop(&self) -> bool {
        self.output_failure.is_some() || self.interrupted.load(Ordering::Relaxed)
    }

    /// Set by Ctrl-C, for work that knows nothing of the console.
    pub fn interrupted(&self) -> &AtomicBool {
        &self.interrupted
    }

    /// Reads one line in answer to `question`. `None` is Ctrl-C or the end of the input.
    pub fn ask(&mut self, question: &str) -> Result<Option<String>, Failure> {
        Ok(match self.read(question, None)? {
            Typed::Line(answer) => Some(answer),
            Typed::Cancelled | Typed::End => None,
        })
    }

    /// Asks for yes or no. A script may answer on its next line; if it does not, and nobody else
    /// can, the result is `None`.
    pub fn confirm(&mut self, question: &str) -> Result<Option<bool>, Failure> {
        let scripted = self.scripts.last_mut().map(Lines::answer).transpose()?;

        match scripted {
            Some(Some(answer)) => return Ok(Some(answer)),
            Some(None) if !self.is_interactive() => return Ok(None),
            _ if self.batch => return Ok(None),
            _ => {}
        }

        let (warning, question) = question.rsplit_once('\n').unwrap_or(("", question));
        self.decorate(&String::from_iter(warning.lines().map(|line| format!("{line}\n"))));
        let prompt = format!("{question} (y/n)? ");

        let answer = self.ask(&prompt)?;
        Ok(Some(answer.as_deref().and_then(lines::yes_or_no).unwrap_or(false)))
    }

    /// Like [`Console::ask`], but a terminal does not show the answer.
    pub fn ask_hidden(&mut self, question: &str) -> Result<Option<String>, Failure> {
        if !io::stdin().is_terminal() {
            return self.ask(question);
        }

        let answer = terminal::read_hidden(|| {
            self.decorate(question);
            self.flush();
        })?;
        self.decorate("\n");
        Ok(answer)
    }

    /// Runs `program` with its output in order with ours. It gets the keyboard, but never a pipe
    /// that holds our next commands.
    pub fn run(&mut self, program: &mut process::Command) -> io::Result<ExitStatus> {
        self.flush();
        program.stdin(if io::stdin().is_terminal() { Stdio::inherit() } else { Stdio::null() });

        if !self.json {
            return program.status();
        }

        let done = program.stderr(Stdio::inherit()).output()?;
        self.say(String::from_utf8_lossy(&done.stdout));
        Ok(done.status)
    }

    /// Whether someone is typing the commands on a terminal.
    pub fn is_interactive(&self) -> bool {
        matches!(self.input, Input::Terminal(_))
    }

    pub(crate) fn read(&mut self, prompt: &str, tab: Option<Complete>) -> Result<Typed, Failure> {
        if !self.is_interactive() {
            self.decorate(prompt);
        }
        self.flush();

        match &mut self.input {
            Input::Terminal(terminal) => {
                self.interrupted.store(false, Ordering::Relaxed);
                terminal.read(prompt, tab)
            }
            Input::Stream(lines) => {
                let line = lines.read();
                // Scripts drop the lines that start with a prompt, so no reply may share one.
                self.decorate("\n");
                Ok(line?.map_or(Typed::End, Typed::Line))
            }
        }
    }

    pub(crate) fn remember(&mut self, line: &str) {
        if let Input::Terminal(terminal) = &mut self.input {
            terminal.remember(line);
        }
    }

    /// Errors go to standard output, where scripts written for GoldenGate look for them.
    pub(crate) fn report(&mut self, failure: &Failure) {
        if failure.in_reply && (self.json || failure.place.is_none()) {
            return;
        }

        if self.json {
            self.json(failure);
        } else {
            let cause = printable(failure);
            self.say(format!("{} {cause}", self.paint(Colour::Red, "ERROR:")));
        }
    }

    /// Prints what is no part of a reply, and so has no place among JSON documents.
    pub(crate) fn decorate(&mut self, text: &str) {
        if !self.json {
            self.write(text);
        }
    }

    pub(crate) fn output_failure(&self) -> Option<&io::Error> {
        self.output_failure.as_ref()
    }

    fn write(&mut self, text: &str) {
        if self.output_failure.is_none() {
            self.output_failure = self.output.write_all(text.as_bytes()).err();
        }
    }
}
