//! EVENTACTIONS: what a group does when a change passes a statement's filters.

use std::fmt::{self, Display};

use ogg_core::message::Severity;

use super::{Assignment, Clauses, scan};
use crate::catalogue::{FileKind, usage};
use crate::error::SyntaxError;
use crate::file::Statement;

const ACTIONS: [&str; 14] = [
    "STOP",
    "FORCESTOP",
    "SUSPEND",
    "ABORT",
    "IGNORE",
    "DISCARD",
    "LOG",
    "REPORT",
    "ROLLOVER",
    "SHELL",
    "CHECKPOINT",
    "CP",
    "SYNC",
    "TRACE",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EventAction {
    Stop,
    Suspend,
    Abort,
    IgnoreRecord,
    IgnoreTransaction,
    Discard,
    Log(Severity),
    Report,
    Rollover,
    Checkpoint,
    /// The names of `variables` have no `$`. They are names of the shell's, or numbers from 1 to 9.
    Shell {
        command: String,
        variables: Vec<Assignment>,
    },
}

pub(super) fn read(statement: &mut Statement<'_, '_>) -> Result<Vec<EventAction>, SyntaxError> {
    Ok(scan::list(statement, action)?.into_iter().flatten().collect())
}

/// Refuses what would need the target before its rows are applied.
pub(super) fn check(clauses: &Clauses, statement: &mut Statement<'_, '_>) {
    if !clauses.events.is_empty() && clauses.sql.iter().any(|sql| sql.before_filter) {
        statement.refuse(statement.cursor.error(
            "EVENTACTIONS together with a SQLEXEC that has BEFOREFILTER is not supported. Filter \
             on the row's own columns.",
        ));
    }
}

/// `None` for one that has no effect.
fn action(statement: &mut Statement<'_, '_>) -> Result<Option<EventAction>, SyntaxError> {
    let keyword = statement.cursor.keyword(&ACTIONS)?;
    statement.notes.clauses.push(keyword);
    let is_extract = statement.kind == FileKind::Extract;
    let cursor = &mut *statement.cursor;

    Ok(Some(match keyword {
        "STOP" | "FORCESTOP" => EventAction::Stop,
        "SUSPEND" => EventAction::Suspend,
        "ABORT" => EventAction::Abort,
        "IGNORE" if cursor.accept_any(&["TRANSACTION", "TRANS"]).is_some() => {
            if let Some(option) = cursor.accept_any(&["INCLUDEVENT", "INCLUDEEVENT"]) {
                let error = cursor.error(format_args!("{option} is not supported. Remove it."));
                statement.refuse(error);
            }
            EventAction::IgnoreTransaction
        }
        "IGNORE" => {
            cursor.accept("RECORD");
            EventAction::IgnoreRecord
        }
        "DISCARD" if is_extract => {
            let error = cursor.error("An Extract has no discard file. Write IGNORE, LOG WARNING.");
            statement.refuse(error);
            EventAction::IgnoreRecord
        }
        "DISCARD" => EventAction::Discard,
        "LOG" => EventAction::Log(match cursor.accept_any(&["INFO", "WARNING"]) {
            Some("WARNING") => Severity::Warning,
            _ => Severity::Info,
        }),
        "REPORT" => EventAction::Report,
        "ROLLOVER" if is_extract => EventAction::Rollover,
        "ROLLOVER" => return Err(cursor.error("ROLLOVER is for an Extract. Remove it.")),
        "SHELL" => shell(statement)?,
        "CHECKPOINT" | "CP" | "SYNC" => {
            cursor.accept_any(&["BEFORE", "AFTER", "BOTH"]);
            EventAction::Checkpoint
        }
        _ => {
            cursor.word("a trace file")?;
            usage::take("[TRANSACTION] [DDL | DDLINCLUDE | DDLONLY] [PURGE | APPEND]", cursor)?;
            statement.ignored("EVENTACTIONS TRACE", "Use Logdump to see the records.");
            return Ok(None);
        }
    }))
}

fn shell(statement: &mut Statement<'_, '_>) -> Result<EventAction, SyntaxError> {
    let has_list = statement.cursor.accept_symbol('(');
    let command = scan::quoted_text(statement, "a command")?;
    let mut variables = Vec::new();

    while has_list && !statement.cursor.accept_symbol(')') {
        statement.cursor.keyword(&["VAR"])?;
        let start = *statement.cursor;
        let mut variable = Assignment::read(statement, "a variable")?;
        let name = &mut variable.name.item.text;
        *name = name.trim_start_matches('$').to_owned();

        let is_position = matches!(name.as_bytes(), [b'1'..=b'9']);
        let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');

        if !is_position && !is_word {
            return Err(start.expected("a variable such as $name, or $1 to $9"));
        }
        variables.push(variable);
    }
    Ok(EventAction::Shell { command, variables })
}

impl Display for EventAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stop => "STOP",
            Self::Suspend => "SUSPEND",
            Self::Abort => "ABORT",
            Self::IgnoreRecord => "IGNORE RECORD",
            Self::IgnoreTransaction => "IGNORE TRANSACTION",
            Self::Discard => "DISCARD",
            Self::Log(severity) => return write!(f, "LOG {severity}"),
            Self::Report => "REPORT",
            Self::Rollover => "ROLLOVER",
            Self::Checkpoint => "CHECKPOINT",
            Self::Shell { command, variables } => {
                let variables = variables.iter().map(|variable| format!("VAR ${variable}"));
                let parts = [scan::spell_text(command)].into_iter().chain(variables);
                return f.write_str(&scan::spell("SHELL", parts));
            }
        })
    }
}
