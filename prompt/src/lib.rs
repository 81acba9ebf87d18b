//! The prompt that GGSCI and Logdump share.
//!
//! A program describes its commands once, in a [`Table`], and implements [`Interpreter`]. Dispatch,
//! HELP, completion, "did you mean" and the reference page all come from that table. [`run`] then
//! reads commands from a terminal, a pipe, `-c` or `-f`, and itself carries out those that every
//! shell has: HELP, HISTORY, `!`, FC, OBEY, SHELL and EXIT.

mod builtin;
mod complete;
mod console;
mod driver;
mod failure;
mod help;
mod history;
mod lines;
mod status_line;
mod table;
mod terminal;

use std::path::PathBuf;

pub use console::{Colour, Console, printable};
pub use driver::{Options, run};
pub use failure::Failure;
pub use lines::commands_in;
pub use status_line::StatusLine;
pub use table::{Call, Command, Section, Table};

/// Lists what can stand for a lower-case word of a command's syntax, such as `group`.
/// The word `file` is completed from the disk without asking.
pub type Names = Box<dyn Fn(&str) -> Vec<String>>;

/// A program that answers commands.
pub trait Interpreter {
    /// What the table holds for each command, usually a function.
    type Action: 'static;

    const TABLE: Table<Self::Action>;

    fn banner(&self) -> String;

    /// The prompt for command `number`, which counts from 1.
    fn prompt(&self, number: usize) -> String;

    fn execute(&mut self, call: &Call<Self::Action>, console: &mut Console) -> Result<(), Failure>;

    /// `line` as it may be echoed or kept in the history.
    fn without_secrets(&self, line: &str) -> String {
        line.to_owned()
    }

    /// Asked before each prompt on a terminal. The work belongs in the closure, which runs on Tab.
    fn names(&self) -> Names {
        Box::new(|_| Vec::new())
    }

    /// Where the commands typed on a terminal are kept for later sessions.
    fn history_file(&self) -> Option<PathBuf> {
        None
    }
}
