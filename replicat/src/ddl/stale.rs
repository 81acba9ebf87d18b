//! Tables whose rows a change of schema has left behind the source's.
//!
//! Such a table is LOADING in the checkpoint file before the change commits, so no crash lets it pass
//! for current. Replicat only ever adds names there: after a crash it may meet the table under any
//! that it has had. The load that Manager then starts takes them out.

use ogg_connectors::{Durability, TargetChange};
use ogg_core::checkpoint::{Checkpoint, LoadingTable};
use ogg_core::ddl::{RowEffect, TableChange, TableShape};
use ogg_core::message::{Code, Message};
use ogg_core::names::TableName;
use ogg_core::time::Timestamp;

use super::{Follower, Result};
use crate::ReplicatError;

impl Follower<'_, '_> {
    /// Whether the table, as the change leaves it, waits for its rows.
    pub(super) fn is_loading(&self) -> bool {
        self.due.change.table().and_then(|it| it.after.as_ref()).is_some_and(|it| self.waits(it))
    }

    fn waits(&self, table: &TableShape) -> bool {
        self.progress.passed_over().any(|loading| table.names().any(|name| *name == loading))
    }

    /// A table that waits for its rows goes on waiting under any new name. So does one that the first
    /// load has left out.
    pub(super) fn keep_loading(&mut self, change: &TableChange) -> Result<()> {
        let is_waiting = change.before.as_ref().is_some_and(|table| self.waits(table))
            || (self.due.is_behind && change.reshapes_rows());

        match change.after.as_ref().filter(|after| is_waiting && !self.waits(after)) {
            Some(after) => self.pass_over(std::slice::from_ref(&after.name)),
            None => Ok(()),
        }
    }

    pub(super) fn reload_subject(&mut self) -> Result<()> {
        let after = self.due.change.table().and_then(|it| it.after.as_ref());
        self.reload(&Vec::from_iter(after.map(|it| it.name.clone())))
    }

    pub(super) fn reload(&mut self, tables: &[TableName]) -> Result<()> {
        let Some(table) = tables.first() else { return Ok(()) };
        let cause = format!(
            "The rows of {table} have changed in a way that the log does not have, by {}.",
            self.due.change
        );

        if self.params.no_reload {
            self.warn(
                Code::DDL_RELOAD,
                format_args!(
                    "{cause} Load the table again, as DDLOPTIONS NORELOAD leaves that to you."
                ),
            );
            return Ok(());
        }
        if self.applier.is_two_way() {
            return Err(self.stop_for_reload(&cause));
        }
        if !self.is_source_at_hand()? {
            let cause = format!(
                "{cause} No Extract of this home reads the source, so the table cannot be reloaded from \
                 here. Add DDLOPTIONS NORELOAD, and load it with a task."
            );
            return Err(self.stop(cause, &[]));
        }
        let text = format!(
            "{cause} The table is LOADING until Manager has had it reloaded, while the others flow."
        );
        self.process.log(&Message::info(Code::DDL_RELOAD, text));
        self.pass_over(tables)
    }

    /// An outlet cannot be reloaded, so it would never get rows that only the source knows.
    pub(super) fn require_logged_rows(&self) -> Result<()> {
        let change = &self.due.change;
        let brings_rows = |it: &TableChange| it.after.is_some() && it.rows == RowEffect::Unlogged;

        if self.params.no_reload || self.due.is_behind || !change.table().is_some_and(brings_rows) {
            return Ok(());
        }
        let cause = format!(
            "No event can be sent for the rows that this change has made, as the log lacks them: \
             {change}. Add DDLOPTIONS NORELOAD to go on without them, and send the table with a \
             REPLICATE of its own if they are needed."
        );
        Err(self.stop(cause, &[]))
    }

    /// Whether an Extract of this home reads the source, with or without pumps after it.
    fn is_source_at_hand(&self) -> Result<bool> {
        let (mut trail, mut pumps) = (self.progress.trail.clone(), Vec::new());

        loop {
            let writer = Checkpoint::writer_of::<ReplicatError>(&self.process.home, &trail)?;
            let Some((writer, _)) = writer.filter(|it| !pumps.contains(&it.0.group)) else {
                return Ok(false);
            };
            let Some(read) = writer.progress.source_trail() else { return Ok(true) };

            trail = read.clone();
            pumps.push(writer.group);
        }
    }

    fn pass_over(&mut self, tables: &[TableName]) -> Result<()> {
        let loading = &mut self.progress.loading;

        for table in tables {
            loading.retain(|it| it.table != *table);
            loading.push(LoadingTable { table: table.clone(), through: None });
        }
        self.progress.load_wanted = Some(Timestamp::now());
        Ok(self.process.save(self.progress.clone())?)
    }

    /// Rows that are about to be replaced must not keep the table from changing.
    pub(super) fn empty(&mut self, change: &mut TargetChange) -> Result<()> {
        if !change.is_reloaded {
            self.reload_subject()?;
        }
        change.is_reloaded = self.is_loading();

        let before = change.change.table().and_then(|it| it.before.as_ref());
        let target = self.applier.target();
        let found = before.filter(|_| change.is_reloaded).map(|it| target.describe(&it.name));
        let Some(table) = found.transpose()?.flatten() else { return Ok(()) };

        if target.commits_schema_changes() {
            target.begin()?;
            target.clear(&table)?;
            target.commit(Durability::Durable)?;
        } else {
            target.clear(&table)?;
            target.flush()?;
        }
        let text = format!(
            "{} is empty until its reload, as its old rows do not fit its new definition.",
            table.name
        );
        self.warn(Code::DDL_RELOAD, text);
        Ok(())
    }
}
