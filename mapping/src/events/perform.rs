//! Carries out the EVENTACTIONS of one transaction, once it is durable.
//!
//! A row's values reach a shell as arguments and environment variables, never as text that it parses.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use ogg_core::checkpoint::Progress;
use ogg_core::message::{Code, Message, Severity};
use ogg_core::process::Process;
use ogg_core::row::{ImageBuffer, RowChange};
use ogg_core::schema::{TableDef, TableId};
use ogg_params::{Assignment, EventAction, Location};

use crate::{Mapped, MappingError, Result};

/// What one transaction may set aside for SHELL and DISCARD.
const HELD_MEGABYTES_MAX: usize = 64;
const ENTRY_BYTES: usize = 128;

#[derive(Debug, Default)]
pub struct Events<'a> {
    /// Why the transaction must not go through.
    pub(super) abort: Option<Box<MappingError>>,
    /// By the number of the statement.
    pub(super) hits: BTreeMap<usize, Hit<'a>>,
    shells: Vec<Shell<'a>>,
    discarded: Vec<(&'a Location, Arc<TableDef>, Mapped)>,
    images: ImageBuffer,
    held_bytes: usize,
}

#[derive(Debug)]
pub(super) struct Hit<'a> {
    pub actions: &'a [EventAction],
    pub at: &'a Location,
    pub first_record: String,
    pub count: u64,
}

#[derive(Debug)]
pub(super) struct Shell<'a> {
    pub at: &'a Location,
    pub command: &'a str,
    pub variables: &'a [Assignment],
    pub values: Vec<Vec<u8>>,
}

impl<'a> Events<'a> {
    /// Whether the group must stop before the transaction. `perform` then gives the cause.
    pub fn aborts(&self) -> bool {
        self.abort.is_some()
    }

    /// Whether none of the transaction may go through.
    pub fn withholds_transaction(&self) -> bool {
        self.aborts() || self.has(&EventAction::IgnoreTransaction)
    }

    pub fn rolls_over(&self) -> bool {
        self.has(&EventAction::Rollover)
    }

    /// The changes that DISCARD has taken out, each with its statement and table.
    pub fn discarded(&self) -> impl Iterator<Item = (&Location, &Arc<TableDef>, RowChange<'_>)> {
        let rows = self.discarded.iter().filter(|_| !self.aborts());
        rows.map(|(at, table, row)| (*at, table, row.change(TableId(0), &self.images)))
    }

    /// Does all that is the same for every kind of group.
    pub fn perform<P: Progress>(self, process: &Process<P>) -> Result<()> {
        for Hit { actions, at, first_record, count } in self.hits.values() {
            let severities = actions.iter().filter_map(|action| match action {
                EventAction::Log(severity) => Some(*severity),
                EventAction::Stop | EventAction::Suspend => Some(Severity::Info),
                _ => None,
            });
            let Some(severity) = severities.max() else { continue };

            let names: Vec<_> = actions.iter().map(name).collect();
            let more = if *count > 1 { format!(", and {} more", count - 1) } else { String::new() };
            let text =
                format!("{at}: EVENTACTIONS ({}) for {first_record}{more}.", names.join(", "));
            process.log(&Message::new(severity, Code::EVENT_ACTION, text));
        }
        if let Some(cause) = self.abort {
            return Err(cause);
        }
        if self.has(&EventAction::Report) {
            process.monitor.report_statistics();
        }
        self.shells.iter().try_for_each(Shell::run)?;

        if self.has(&EventAction::Suspend) {
            process.monitor.suspend();
        }
        if self.has(&EventAction::Stop) {
            process.monitor.request_stop();
        }
        Ok(())
    }

    pub(super) fn add_shell(&mut self, shell: Shell<'a>) {
        self.held_bytes += ENTRY_BYTES + shell.values.iter().map(Vec::len).sum::<usize>();
        self.shells.push(shell);
    }

    pub(super) fn discard(
        &mut self,
        at: &'a Location,
        table: &Arc<TableDef>,
        change: &RowChange<'_>,
    ) {
        let [before, after, tokens] =
            [change.before, change.after, change.tokens].map(|it| self.images.copy(it));

        self.held_bytes += ENTRY_BYTES;
        self.discarded.push((
            at,
            table.clone(),
            Mapped { operation: change.operation, before, after, tokens },
        ));
    }

    pub(super) fn check_size(&self, at: &Location) -> Result<()> {
        if self.held_bytes + self.images.size_bytes() > HELD_MEGABYTES_MAX << 20 {
            return Err(MappingError::TooManyEvents {
                at: at.clone(),
                megabytes: HELD_MEGABYTES_MAX,
            }
            .into());
        }
        Ok(())
    }

    fn has(&self, action: &EventAction) -> bool {
        self.hits.values().any(|hit| hit.actions.contains(action))
    }
}

/// A command may hold a secret, so it is not logged.
fn name(action: &EventAction) -> String {
    match action {
        EventAction::Shell { .. } => "SHELL".to_owned(),
        other => other.to_string(),
    }
}

impl Shell<'_> {
    fn run(&self) -> Result<()> {
        let mut shell = Command::new("/bin/sh");
        let mut arguments = Vec::new();

        for (variable, value) in self.variables.iter().zip(&self.values) {
            let (name, value) = (&variable.name.item.text, OsStr::from_bytes(value));

            match name.parse::<usize>() {
                Ok(position) => {
                    arguments.resize(arguments.len().max(position), OsStr::new(""));
                    arguments[position - 1] = value;
                }
                Err(_) => _ = shell.env(name, value),
            }
        }
        shell.args(["-c", self.command, "sh"]).args(arguments).stdin(Stdio::null());

        let cause = match shell.status() {
            Ok(status) if status.success() => return Ok(()),
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        };
        Err(MappingError::Shell { at: self.at.clone(), cause }.into())
    }
}
