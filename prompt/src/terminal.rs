//! Line editing on a terminal.

use std::io;
use std::path::PathBuf;

use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, Editor};

use crate::complete::Completion;
use crate::failure::Failure;
use crate::history::COMMANDS_KEPT;

pub(crate) type Complete = Box<dyn Fn(&str) -> Completion>;

pub(crate) enum Typed {
    Line(String),
    Cancelled,
    End,
}

pub(crate) struct Terminal {
    editor: Editor<Tab, FileHistory>,
    history_file: Option<PathBuf>,
}

impl Terminal {
    pub fn open(history_file: Option<PathBuf>) -> Result<Self, Failure> {
        let config = Config::builder()
            .completion_type(CompletionType::List)
            .max_history_size(COMMANDS_KEPT)?
            // A pasted script is then read a line at a time, as if it were typed.
            .bracketed_paste(false)
            .build();
        let mut editor = Editor::with_config(config)?;

        if let Some(file) = &history_file {
            // The history is a convenience: a shell must work in a home that it cannot write to.
            editor.load_history(file).ok();
        }
        Ok(Self { editor, history_file })
    }

    pub fn read(&mut self, prompt: &str, complete: Option<Complete>) -> Result<Typed, Failure> {
        self.editor.set_helper(complete.map(Tab));

        match self.editor.readline(prompt) {
            Ok(line) => Ok(Typed::Line(line)),
            Err(ReadlineError::Interrupted) => Ok(Typed::Cancelled),
            Err(ReadlineError::Eof) => Ok(Typed::End),
            Err(cause) => Err(Failure::new(format!("Cannot read from the terminal: {cause}."))),
        }
    }

    pub fn remember(&mut self, line: &str) {
        if let (Ok(true), Some(file)) = (self.editor.add_history_entry(line), &self.history_file) {
            self.editor.append_history(file).ok();
        }
    }
}

/// Turns the terminal's echo off, calls `ask`, and reads a line. Ctrl-C gives `None`.
pub(crate) fn read_hidden(ask: impl FnOnce()) -> io::Result<Option<String>> {
    const CTRL_C: u8 = 3;

    let stdin = io::stdin();
    let usual = tcgetattr(&stdin)?;
    let mut hidden = usual.clone();

    // Ctrl-C ends the line in place of sending a signal, so that the echo always comes back.
    hidden.local_flags.remove(LocalFlags::ECHO | LocalFlags::ISIG);
    hidden.control_chars[nix::libc::VEOL] = CTRL_C;
    tcsetattr(&stdin, SetArg::TCSANOW, &hidden)?;
    ask();

    let mut line = [0; 4096];
    let read = nix::unistd::read(&stdin, &mut line);
    tcsetattr(&stdin, SetArg::TCSANOW, &usual)?;

    let entered = line[..read?].strip_suffix(b"\n");
    Ok(entered.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
}

struct Tab(Complete);

impl Completer for Tab {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        match self.0(&line[..at]) {
            Completion::File => FilenameCompleter::new().complete_path(line, at),
            Completion::Words { start, choices } => {
                let pair = |display: String| Pair { replacement: format!("{display} "), display };
                Ok((start, choices.into_iter().map(pair).collect()))
            }
        }
    }
}

impl rustyline::hint::Hinter for Tab {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Tab {}
impl rustyline::validate::Validator for Tab {}
impl rustyline::Helper for Tab {}
