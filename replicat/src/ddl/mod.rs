//! Follows the changes of schema in the trail.
//!
//! Each ends a part of its transaction, so nothing is folded across it, and is made inside the same
//! target transaction as the rows around it. Where DDL commits by itself, all before it is committed
//! first, with a checkpoint that names the change: after a crash only that one is given again.

mod refusals;
mod stale;
mod two_way;

use std::fmt::Display;
use std::sync::Arc;

use ogg_connectors::{ChangePlan, Savepoint, SchemaStep, TargetChange};
use ogg_core::checkpoint::ReplicatProgress;
use ogg_core::ddl::{PartKind, RowEffect, SchemaChange, Subject, TableChange, Turnover};
use ogg_core::message::{Code, Message};
use ogg_core::names::TableName;
use ogg_core::position::TrailPosition;
use ogg_core::process::Process;
use ogg_core::schema::SourceDef;
use ogg_core::trail::Begin;
use ogg_mapping::{Delivery, keep_dropped};
use ogg_params::{DdlParams, DdlScope};

use self::refusals::Refusal;
use crate::ReplicatError;
use crate::applier::Applier;
use crate::discards::DiscardFile;

type Result<T> = std::result::Result<T, ReplicatError>;

/// A change that is next in the trail.
#[derive(Debug)]
pub struct Due {
    pub change: Arc<SchemaChange>,
    pub source: Arc<SourceDef>,
    pub begin: Begin,
    /// Where its transaction begins.
    pub start: TrailPosition,
    /// How many that transaction has before it.
    pub number: u32,
    /// The first load has brought the rows of its transaction.
    pub is_behind: bool,
}

/// Follows one change, inside a target transaction that is open between parts.
pub struct Follower<'f, 'a> {
    pub process: &'a Process<ReplicatProgress>,
    pub params: &'a DdlParams,
    pub discards: &'a DiscardFile,
    pub progress: &'f mut ReplicatProgress,
    pub applier: &'f mut Applier<'a>,
    pub due: &'f Due,
}

impl Follower<'_, '_> {
    pub fn follow(&mut self) -> Result<()> {
        let (change, source) = (&*self.due.change, &self.due.source.database);
        let scope = self.applier.router().scope_of(source, change);
        scope.count_in(&mut self.applier.reshaped.counts);

        if scope == DdlScope::Unmapped {
            return Ok(());
        }
        self.keep_lists()?;

        if self.applier.target().outlet().is_some() {
            self.require_logged_rows()?;
            self.leave_unsent();
            return Ok(());
        }
        if !self.params.takes(change, scope, source) {
            self.require_alike()?;
            self.exclude();
            return Ok(());
        }
        let is_repeated =
            self.applier.applied().step.is_some_and(|it| it.change == self.due.number);
        let routed = self.applier.route(source, change, is_repeated);
        let routed = routed.map_err(|cause| self.stop(cause, &[]))?;

        self.applier.reshaped.counts.unfollowed += u64::from(routed.deliveries.is_empty());
        routed.omissions.iter().for_each(|text| self.warn(Code::DDL_NOT_FOLLOWED, text));

        for (number, mut delivery) in (0..).zip(routed.deliveries) {
            if self.is_redundant(&delivery)? {
                self.note(format_args!("The target has this already: {change}."));
                continue;
            }
            self.reload(&delivery.stale)?;
            let changes = [delivery.clearing.take(), delivery.change.take()];

            for (target, change) in (2 * number..).zip(changes) {
                let step = SchemaStep { change: self.due.number, target };

                if let Some(change) = change.filter(|_| Some(step) >= self.applier.applied().step) {
                    self.make(change, step, &delivery)?;
                }
            }
        }
        Ok(())
    }

    fn exclude(&mut self) {
        let change = &self.due.change;
        self.applier.reshaped.counts.excluded += 1;

        if change.table().is_some_and(|it| it.rows != RowEffect::Kept) {
            let text = format!(
                "DDL excludes this change, which has rewritten rows without logging them: {change}. \
                 Reload the table."
            );
            self.warn(Code::DDL_RELOAD, text);
        } else if self.params.report {
            self.note(format_args!("Excluded: {change}."));
        }
    }

    /// An outlet takes only rows, so its consumers keep those that a change rewrites or drops.
    fn leave_unsent(&mut self) {
        let Due { change, is_behind, .. } = self.due;
        let outdates = |it: &TableChange| it.rows != RowEffect::Kept || it.after.is_none();
        self.applier.reshaped.counts.unfollowed += 1;

        if !is_behind && change.table().is_some_and(outdates) {
            let text = format!(
                "No event tells consumers what this change did to the rows: {change}. If they need \
                 the rows as they are now, load the table again with another REPLICATE."
            );
            self.warn(Code::DDL_NOT_FOLLOWED, text);
        }
    }

    /// The lists of tables in the home follow the source, whatever the target makes of the change.
    fn keep_lists(&mut self) -> Result<()> {
        let (gone, come) = match &self.due.change.subject {
            Subject::Table(change) => {
                self.keep_loading(change)?;
                turnover(change)
            }
            Subject::Unfollowed(it) if it.is_departure() => (vec![&it.name], None),
            _ => return Ok(()),
        };
        if gone.is_empty() && come.is_none() {
            return Ok(());
        }
        let (home, group) = (&self.process.home, &self.process.group.name);
        let is_taken = self.applier.router().takes(&self.due.source.database, &self.due.change);
        let mut list = Turnover::load(home, group)?;

        gone.into_iter().for_each(|table| list.remove(table));
        come.filter(|_| is_taken).into_iter().for_each(|table| list.add(table));
        Ok(list.save(home, group)?)
    }

    fn make(
        &mut self,
        mut change: SchemaChange,
        step: SchemaStep,
        delivery: &Delivery,
    ) -> Result<()> {
        let Due { source, begin, .. } = self.due;
        let commits = self.applier.target().commits_schema_changes();

        if commits {
            self.applier.commit_before(step)?;
        }
        let kept = match &mut change.subject {
            Subject::Table(table) if self.params.keep_dropped => {
                keep_dropped(table, begin.committed, self.applier.target())?
            }
            _ => Vec::new(),
        };
        let mut change = TargetChange {
            id: format!("{} {} {step}", source.lineage, begin.csn),
            change,
            same_engine: delivery.same_engine,
            is_reloaded: self.is_loading(),
        };
        self.applier.forget(&change.change);

        if let Some(plan) = self.insist(&mut change, delivery)? {
            self.announce(&change.change, &plan, &kept);
        }
        if commits { Ok(self.applier.reopen()?) } else { Ok(()) }
    }

    /// `None` if the target has refused the change, and Replicat may go on without it.
    fn insist(
        &mut self,
        change: &mut TargetChange,
        delivery: &Delivery,
    ) -> Result<Option<ChangePlan>> {
        let mut retries = 0;
        let mut is_emptied = false;

        loop {
            let refusal = match self.attempt(change)? {
                Ok(plan) => return Ok(Some(plan)),
                Err(refusal) => refusal,
            };
            if self.has_already(&change.change, &refusal.cause)? {
                self.note(format_args!("The target has this already: {}.", change.change));
                return Ok(None);
            }
            if refusal.cause.is_about_data()
                && delivery.may_empty
                && !is_emptied
                && (change.is_reloaded || self.refers_to_loading_table())
            {
                self.empty(change)?;
                is_emptied = true;
            } else if !self.settle(&change.change, refusal, &mut retries)? {
                return Ok(None);
            }
        }
    }

    /// After a refusal, the transaction is as it was before.
    fn attempt(
        &mut self,
        change: &TargetChange,
    ) -> Result<std::result::Result<ChangePlan, Refusal>> {
        let savepoint = |applier: &mut Applier<'_>, step| match applier.target() {
            target if target.commits_schema_changes() => Ok(()),
            target => target.savepoint(step).and_then(|()| target.flush()),
        };
        savepoint(self.applier, Savepoint::Set)?;

        let outcome = match self.applier.target().plan_change(change) {
            Ok(plan) => {
                if plan.needs_reload && !change.is_reloaded {
                    self.reload_subject()?;
                }
                match self.applier.target().change_schema(change, &plan) {
                    Ok(()) => Ok(plan),
                    Err(cause) => Err(Refusal { cause, statements: plan.statements }),
                }
            }
            Err(cause) => Err(Refusal { cause, statements: Vec::new() }),
        };
        match outcome {
            Err(Refusal { cause, .. }) if cause.is_passing() => return Err(cause.into()),
            Err(_) => savepoint(self.applier, Savepoint::RollBack)?,
            Ok(_) => {}
        }
        savepoint(self.applier, Savepoint::Release)?;
        Ok(outcome)
    }

    /// A foreign key cannot be checked against a table that lacks its rows.
    fn refers_to_loading_table(&self) -> bool {
        let added = self.due.change.table().map(TableChange::added_parts).unwrap_or_default();

        added.iter().any(|part| match &part.kind {
            PartKind::ForeignKey { parent } => {
                self.progress.loading.iter().any(|it| it.table == *parent)
            }
            _ => false,
        })
    }

    fn announce(&self, change: &SchemaChange, plan: &ChangePlan, kept: &[String]) {
        match self.params.report {
            true => {
                self.note(format_args!("Applied: {change}, with: {}", plan.statements.join(" ")))
            }
            false => self.note(format_args!("Applied: {change}.")),
        }
        plan.omissions.iter().for_each(|text| self.warn(Code::DDL_NOT_FOLLOWED, text));

        for kept in kept {
            self.warn(
                Code::DDL_DROPPED,
                format_args!("The target keeps {kept}, though the source has dropped it."),
            );
        }
        for dropped in change.table().map(dropped).unwrap_or_default() {
            let text = format!(
                "Dropped {dropped} on the target, with its data, to follow the source. DDLOPTIONS \
                 KEEPDROPPED keeps such data."
            );
            self.warn(Code::DDL_DROPPED, text);
        }
    }

    fn note(&self, text: impl Display) {
        self.process.monitor.report.text(&Message::info(Code::DDL_FOLLOWED, text).to_string());
    }

    fn warn(&self, code: Code, text: impl Display) {
        self.process.log(&Message::warning(code, text));
    }
}

/// The names of tables with rows that are no more, and the one that is new.
fn turnover(change: &TableChange) -> (Vec<&TableName>, Option<&TableName>) {
    match (&change.before, &change.after) {
        (Some(_), None) if change.shared_with.is_some() => (Vec::new(), None),
        (Some(_), None) => (change.tables().collect(), None),
        (Some(before), Some(after)) if before.name == after.name => (Vec::new(), None),
        (before, after) => (
            Vec::from_iter(before.iter().map(|it| &it.name)),
            after.as_ref().filter(|it| !it.partitioned).map(|it| &it.name),
        ),
    }
}

fn dropped(change: &TableChange) -> Vec<String> {
    match (&change.before, &change.after) {
        (Some(table), None) => vec![format!("table {}", table.name)],
        (_, Some(table)) => {
            let stored = change.dropped_columns().into_iter().filter(|it| it.derivation.is_none());
            stored.map(|it| format!("column {} of {}", it.name(), table.name)).collect()
        }
        (None, None) => Vec::new(),
    }
}
