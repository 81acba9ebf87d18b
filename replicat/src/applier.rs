//! Commits batches on the target, and narrows a failure down to one change.
//!
//! A failed batch is rolled back and tried again: after a duplicate key with that table's updates
//! lifted, and otherwise with the changes that failed together cut into shorter runs, still folded.
//! That ends when it commits or a run of one change fails. Everything before that change's
//! transaction is then committed, and Replicat stops, unless REPERROR says what else to do.

mod reshaping;

use std::mem;
use std::ops::Range;

use ogg_connectors::{Apply, CheckpointRow, Durability, Fault, Publish};
use ogg_core::checkpoint::ReplicatProgress;
use ogg_core::message::{Code, Message};
use ogg_core::names::GroupName;
use ogg_core::process::{Monitor, Process};
use ogg_mapping::{Mapping, MappingError};
use ogg_params::error_rules::{Covered, Response};

use self::reshaping::Reshaped;
use crate::ReplicatError;
use crate::batch::{Batch, Change, Transaction};
use crate::conflict::Yielding;
use crate::discards::DiscardFile;
use crate::guard::rules;
use crate::handler::{Handler, Work};
use crate::heartbeats::HeartbeatWriter;
use crate::mapped;
use crate::outlet;
use crate::router::Router;
use crate::writes::{Care, Cares, Failure, Tally, Writes};

/// After this many failures without a commit, every table gets more care rather than one at a time.
const FAILURES_PER_STEP: usize = 12;

/// Four rounds of cutting take the largest batch down to one change.
const RUNS_PER_ROUND: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Applied,
    /// The earlier parts of a large transaction were rolled back, and must be read again.
    Rewind,
}

pub struct Applier<'a> {
    target: Box<dyn Apply>,
    router: Router<'a>,
    heartbeats: HeartbeatWriter<'a>,
    handler: Handler<'a>,
    monitor: &'a Monitor,
    group: &'a GroupName,
    discards: &'a DiscardFile,
    /// The checkpoint row as the target has it, and whether it would survive a crash there.
    applied: CheckpointRow,
    durability: Durability,
    /// The operations of a target transaction that is open between parts.
    open: Option<Tally>,
    pub reshaped: Reshaped,
    cares: Cares,
    failures: usize,
    yielding: Yielding,
}

impl<'a> Applier<'a> {
    pub fn new(
        target: Box<dyn Apply>,
        mut router: Router<'a>,
        heartbeats: HeartbeatWriter<'a>,
        process: &'a Process<ReplicatProgress>,
        discards: &'a DiscardFile,
        applied: CheckpointRow,
    ) -> Self {
        let durability = Durability::Visible;
        router.maps.mind_neighbours(process);

        Self {
            handler: Handler::new(&process.monitor, discards, target.database().clone()),
            target,
            router,
            heartbeats,
            monitor: &process.monitor,
            group: &process.group.name,
            discards,
            applied,
            durability,
            open: None,
            reshaped: Reshaped::default(),
            cares: Cares::default(),
            failures: 0,
            yielding: Yielding::default(),
        }
    }

    pub fn applied(&self) -> CheckpointRow {
        self.applied
    }

    pub fn target(&mut self) -> &mut dyn Apply {
        self.target.as_mut()
    }

    pub fn is_between_parts(&self) -> bool {
        self.open.is_some()
    }

    pub fn apply(&mut self, batch: &Batch) -> Result<Outcome, ReplicatError> {
        let count = batch.transactions.len();
        let mut attempt = 0..count;

        while !attempt.is_empty() {
            let transaction = &batch.transactions[attempt.start];
            attempt.end = attempt.start + attempt.len().min(self.handler.stride(transaction));

            let has_earlier_parts = self.is_between_parts();
            let Err(failure) = self.attempt(batch, &attempt) else {
                attempt = attempt.end..count;
                continue;
            };
            if self.router.conflicts().is_needed
                && let Some(pause) = self.yielding.after(&failure, attempt.len())
            {
                self.roll_back()?;
                self.yielding.warning(transaction).inspect(|it| self.monitor.report.message(it));
                self.monitor.pause(pause);
                attempt.end -= attempt.len() / 2;

                if has_earlier_parts || self.monitor.stop_requested() {
                    return Ok(Outcome::Rewind);
                }
                continue;
            }
            // This also finds out whether the target has changed under us, and no row is to blame.
            let earlier_changes = self.cares.earlier_changes;
            if !matches!(&failure, Failure::Target(error) if error.is_passing()) {
                self.roll_back()?;
            }
            let is_first = |at: usize| batch.transaction_of(at) == attempt.start;

            match failure {
                Failure::Change(at, cause) if is_first(at) => {
                    self.settle(batch, transaction, Some(at), cause, Response::Abend)?;
                }
                Failure::Ruled(at, cause, response) if is_first(at) => {
                    self.settle(batch, transaction, Some(at), cause, response)?;
                }
                Failure::Change(at, _) | Failure::Ruled(at, ..) => {
                    attempt.end = batch.transaction_of(at)
                }
                Failure::File(error) => return Err(error.into()),
                Failure::Set(mapping, changes, error) => {
                    let changes = earlier_changes + changes.start..earlier_changes + changes.end;
                    self.take_more_care(&mapping, changes, &error);
                }
                Failure::Target(error)
                    if !matches!(error.fault, Fault::Duplicate | Fault::Rejected) =>
                {
                    return Err(error.into());
                }
                Failure::Target(error) if attempt.len() == 1 => {
                    let cause = Box::new(MappingError::Refused(error));
                    let response =
                        self.response_at_commit(batch, batch.changes_of(&attempt), &cause);
                    self.settle(batch, transaction, None, cause, response)?;
                }
                Failure::Target(_) => attempt.end -= attempt.len() / 2,
            }
            if has_earlier_parts || self.monitor.stop_requested() {
                return Ok(Outcome::Rewind);
            }
        }
        Ok(Outcome::Applied)
    }

    /// Moves the checkpoint past records that change nothing, or, moved nowhere, makes it durable.
    pub fn move_to(
        &mut self,
        row: CheckpointRow,
        wanted: Durability,
    ) -> Result<(), ogg_connectors::Error> {
        if row == self.applied
            && (wanted == Durability::Visible || self.durability == Durability::Durable)
        {
            return Ok(());
        }
        self.target.begin()?;
        self.target.move_checkpoint(&self.applied, &row)?;
        (self.durability, self.applied) = (self.target.commit(wanted)?, row);
        Ok(())
    }

    /// Lets an outlet's consumers have committed events that it holds back.
    pub fn publish(&mut self, which: Publish) -> Result<(), ogg_connectors::Error> {
        self.target.outlet().map_or(Ok(()), |outlet| outlet.publish(which))
    }

    /// Reads the checkpoint row again, as whoever has held the group may have moved it.
    pub fn reload(&mut self) -> Result<(), ReplicatError> {
        let gone = || ReplicatError::CheckpointRowGone(self.group.clone());
        let row = self.target.load_checkpoint()?.ok_or_else(gone)?;

        if mem::replace(&mut self.applied, row) != row {
            self.durability = Durability::Visible;
        }
        Ok(())
    }

    pub fn roll_back(&mut self) -> Result<(), ogg_connectors::Error> {
        (self.open, self.cares.earlier_changes) = (None, 0);
        self.router.room().forget_results();
        self.undo_reshaped();
        self.router.conflicts().forget();
        self.target.rollback()
    }

    /// Ends in an error unless the transaction, which is the next to apply, gets another try.
    fn settle(
        &mut self,
        batch: &Batch,
        transaction: &Transaction,
        change: Option<usize>,
        cause: Box<MappingError>,
        response: Response,
    ) -> Result<(), ReplicatError> {
        let Err(cause) = self.handler.reconsider(transaction, cause, response) else {
            return Ok(());
        };
        let (csn, start, group) = (transaction.begin.csn, transaction.start, self.group.clone());
        let advice = change.map(|at| self.advise(batch, at, &cause)).unwrap_or_default();
        let stop = ReplicatError::Transaction { cause, advice, csn, start, group };

        change.inspect(|at| self.discards.show_stop(batch, *at, &stop));
        Err(stop)
    }

    /// An error at commit has no row, so it falls under the rules of the transaction's first MAP.
    fn response_at_commit(
        &self,
        batch: &Batch,
        changes: Range<usize>,
        cause: &MappingError,
    ) -> Response {
        let mut rows = changes.filter_map(|at| batch.row(at));
        let first = rows.find_map(|row| self.router.mappings(&row.table)?.first());

        first.map_or(Response::Abend, |it| {
            rules::response(&it.spec.errors, cause, &Covered::Default)
        })
    }

    /// Applies some of a batch's transactions, and commits unless the last is unfinished.
    fn attempt(&mut self, batch: &Batch, transactions: &Range<usize>) -> Result<(), Failure> {
        let changes = batch.changes_of(transactions);
        let after = batch.transactions[transactions.end - 1].after;
        self.resolve_tables(batch, changes.clone())?;

        // The checkpoint row is the first write, and, when the end is only known later, the last too.
        let first_part = self.open.is_none();
        if first_part {
            self.handler.begin();
            self.target.begin().map_err(Failure::Target)?;
            self.yield_on_locks()?;
        }
        if first_part || after.is_some() {
            self.target
                .move_checkpoint(&self.applied, &after.unwrap_or(self.applied))
                .map_err(Failure::Target)?;
        }

        let mut tally = self.open.take().unwrap_or_default();
        let mut writes = Writes::new(batch, &self.router, &self.cares);
        let target = self.target.as_mut();

        if self.handler.diverts(&batch.transactions[transactions.start]) {
            target.flush()?;
            let mut work = Work { batch, router: &self.router, target, tally: &mut tally };
            self.handler.divert(&mut work, changes)?;
        } else if target.outlet().is_some() {
            let mut work = Work { batch, router: &self.router, target, tally: &mut tally };
            outlet::send(&mut work, &mut self.handler, changes)?;
        } else {
            writes.send(target, &mut self.handler, changes, &mut tally)?;
        }

        let Some(after) = after else {
            self.target.flush().map_err(|error| writes.blame(error))?;
            self.open = Some(tally);
            self.cares.earlier_changes += batch.changes.len();
            return Ok(());
        };
        self.router.conflicts().finish()?;

        let beats = batch.heartbeats_of(transactions);
        if !beats.is_empty() {
            self.target.flush().map_err(|error| writes.blame(error))?;
            self.heartbeats.write(self.target.as_mut(), &beats).map_err(Failure::Target)?;
        }
        if self.handler.has_discards() {
            self.target.flush().map_err(|error| writes.blame(error))?;
            self.handler.keep_discards().map_err(Failure::File)?;
        }
        self.durability =
            self.target.commit(Durability::Visible).map_err(|error| writes.blame(error))?;
        self.applied = after;
        self.committed(&tally, transactions.len());
        Ok(())
    }

    /// Where applications write the target too, the open transaction is to give way to them.
    fn yield_on_locks(&mut self) -> Result<(), ogg_connectors::Error> {
        let mut conflicts = self.router.conflicts();
        conflicts.may_defer_locks = self.yielding.may_defer_locks();

        let Some(target) = self.target.shared().filter(|_| conflicts.is_needed) else {
            return Ok(());
        };
        target.yield_on_locks(self.yielding.patience())
    }

    fn committed(&mut self, tally: &Tally, transactions: usize) {
        self.monitor.count(tally.values().map(|(mapping, counts)| (&mapping.flow, *counts)));
        self.handler.committed(tally, transactions);
        self.keep_reshaped();
        self.relax();
    }

    fn resolve_tables(&mut self, batch: &Batch, changes: Range<usize>) -> Result<(), Failure> {
        for at in changes {
            let tables = match &batch.changes[at] {
                Change::Row(row) => std::slice::from_ref(&row.table),
                Change::Truncate(truncate) => &truncate.tables[..],
                Change::Cascade(cascade) => &cascade.tables[..],
                Change::Barrier => &[],
            };
            for table in tables {
                if self.router.mappings(table).is_none() {
                    let resolved = self.router.resolve(table, self.target.as_mut());
                    resolved.map_err(|error| mapped::failure(at, error))?;
                }
            }
        }
        Ok(())
    }

    fn take_more_care(
        &mut self,
        mapping: &Mapping,
        changes: Range<usize>,
        error: &ogg_connectors::Error,
    ) {
        let target = &mapping.route.target;

        let how = if (self.cares.of(target), error.fault) == (Care::Folded, Fault::Duplicate) {
            self.cares.lifted.insert(target.name.clone());
            "in a way that lets unique values change rows"
        } else {
            let run = changes.len().div_ceil(RUNS_PER_ROUND);
            self.cares.cuts.extend(changes.clone().step_by(run).chain([changes.end]));
            "in shorter runs"
        };

        self.failures += 1;
        self.cares.least = match self.failures / FAILURES_PER_STEP {
            0 => Care::Folded,
            1 => Care::Lifted,
            _ => Care::OneByOne,
        };
        let text = format!(
            "A batch failed on {}, whose changes are now applied {how}. {error}",
            target.name
        );
        self.monitor.report.text(&Message::info(Code::BATCH_NARROWED, text).to_string());
    }

    /// A table whose unique values have moved once will move them again, so it stays lifted.
    fn relax(&mut self) {
        self.cares.earlier_changes = 0;
        self.yielding = Yielding::default();

        if mem::take(&mut self.failures) > 0 {
            self.cares.least = self.cares.least.min(Care::Lifted);
            self.cares.cuts.clear();
        }
    }
}
