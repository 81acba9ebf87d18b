//! Loading tables whose definitions change meanwhile.
//!
//! Only Replicat changes the target's definitions, at its own place in the trail, and a snapshot fits
//! them only if no change lies between the two. So a reload first lets Replicat catch up with its
//! tables' definitions, and starts over if they change again before it is done. The first load has no
//! Replicat to wait for. It leaves such tables out, and Replicat asks for them when it gets there.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use ogg_connectors::Durability;
use ogg_core::checkpoint::{Checkpoint, ReplicatProgress, TrailPoint};
use ogg_core::ddl::{SchemaChange, Subject, TableShape};
use ogg_core::home::Home;
use ogg_core::names::{GroupName, TableName};
use ogg_core::position::{Csn, TrailPosition};
use ogg_core::time::Timestamp;
use ogg_core::trail::Record;
use serde::{Deserialize, Serialize};

use super::{Load, turn};
use crate::changed_keys::walk;
use crate::job::{Ending, Job, Task};
use crate::stream::require_running;
use crate::{Error, Result, placing};

const LOOK_INTERVAL: Duration = Duration::from_millis(50);

/// A load that Replicat wants and that has failed is tried again, after pauses that double between these.
const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(15 * 60);

/// A Replicat that has been started so often without getting any further will not.
const STARTS_MAX: usize = 5;

/// The target's tables are defined as the source's were at `csn`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Defined {
    csn: Csn,
    /// Every later transaction lies after this.
    trail: TrailPoint,
}

/// Whether Replicat has asked for a load that is neither under way, nor stopped, nor has just failed.
pub fn is_load_wanted(home: &Home, replicat: &GroupName) -> Result<bool> {
    let progress = Checkpoint::<ReplicatProgress>::load(home, replicat)?.map(|it| it.progress);
    let waiting = progress.filter(|it| it.passed_over().next().is_some());
    let Some(wanted) = waiting.and_then(|it| it.load_wanted) else { return Ok(false) };

    Ok(match Job::load(home, replicat)?.filter(|job| job.task == Task::Load) {
        Some(Job { ending: None, .. }) => false,
        Some(Job { ending: Some(Ending::Stopped), given, .. }) => given < wanted,
        Some(Job { ending: Some(Ending::Failed(_)), given, .. }) => {
            let pause = given.since(wanted).clamp(FIRST_RETRY, LONGEST_RETRY);
            given < wanted || Timestamp::now().since(given) >= pause
        }
        Some(_) | None => true,
    })
}

/// Whether a load that Replicat has asked for is yet to come or to end.
pub fn is_reloading_by_itself(home: &Home, replicat: &GroupName) -> Result<bool> {
    if is_load_wanted(home, replicat)? {
        return Ok(true);
    }
    let progress = Checkpoint::<ReplicatProgress>::load(home, replicat)?.map(|it| it.progress);
    let is_its = progress.is_some_and(|it| {
        it.awaits_load.is_none() && (it.load_wanted.is_some() || it.passed_over().next().is_none())
    });
    let job = Job::load(home, replicat)?;

    Ok(is_its && job.is_some_and(|job| job.task == Task::Load && job.ending.is_none()))
}

/// Those that it changes, by all their names, or that use what it changes.
pub(crate) fn touched_tables(change: &SchemaChange) -> Vec<&TableName> {
    match &change.subject {
        Subject::Table(table) => {
            table.shapes().flat_map(TableShape::names).chain(&table.partitions).collect()
        }
        Subject::Object(object) => object.used_by.iter().collect(),
        Subject::Unfollowed(_) => Vec::new(),
    }
}

impl Load<'_> {
    fn follows_ddl(&self) -> bool {
        self.stream.extract_params.ddl.is_asked_for()
    }

    /// Returns once the target has the present definitions of the tables that are reloaded.
    pub(super) fn await_definitions(&mut self) -> Result<()> {
        if !self.follows_ddl() {
            return Ok(());
        }
        self.work.meter.stage("Waiting for Replicat to catch up with the tables' definitions");
        self.fill.ledger()?.create()?;

        let read = self.replicat_progress()?.read;
        let earlier = self.plan.defined.map(|it| it.trail).filter(|it| it.position < read.position);
        let (csn, mut last) = (self.mark()?, None);

        let trail = self.read_changes(earlier.unwrap_or(read), csn, |change, csn, position| {
            last = self.concerns(change).then_some((csn, position)).or(last);
        })?;

        if let Some((csn, position)) = last {
            if self.plan.defined.is_none_or(|defined| defined.csn < csn) {
                self.start_over()?;
            }
            self.await_replicat(position)?;
        }
        // Replicat may have added the tables' new names.
        if !self.replicat_progress()?.passed_over().all(|table| self.is_wanted(&table)) {
            return Err(Error::Reshaped);
        }
        self.plan.defined = Some(Defined { csn, trail });
        self.save()
    }

    /// Fails unless a snapshot at `csn` still fits the target's definitions.
    pub(super) fn require_definitions(&mut self, csn: Csn) -> Result<()> {
        let Some(defined) = self.plan.defined else { return Ok(()) };
        let mut has_changed = false;
        self.mark()?;

        let trail = self.read_changes(defined.trail, csn, |change, _, _| {
            has_changed |= self.concerns(change);
        })?;
        if has_changed {
            return Err(Error::Reshaped);
        }
        self.plan.defined = Some(Defined { csn, trail });
        self.save()
    }

    /// `Error::Reshaped` if a change of schema may be the cause, and another attempt can get past it.
    pub(super) fn explain(&mut self, error: Error) -> Error {
        if !self.follows_ddl() || error.is_passing() || matches!(error, Error::Reshaped) {
            return error;
        }
        let outcome = self.mark().and_then(|now| match self.reloading {
            Some(_) => self.require_definitions(now),
            None => self.leave_out_changed_tables(now),
        });
        outcome.err().filter(|it| matches!(it, Error::Reshaped)).unwrap_or(error)
    }

    fn leave_out_changed_tables(&mut self, now: Csn) -> Result<()> {
        let mut changed = BTreeSet::new();

        self.read_changes(self.stream.progress.read, now, |change, _, _| {
            let table = change.table().filter(|it| it.reshapes_rows());
            changed.extend(table.iter().flat_map(|it| it.tables()).cloned());
        })?;
        if self.plan.rows_at.is_some() || changed.is_subset(&self.plan.left_out) {
            return Ok(());
        }
        for table in changed.difference(&self.plan.left_out) {
            self.note(format_args!(
                "Table {table} has changed its definition, and is loaded after the others."
            ));
        }
        self.plan.left_out = changed;
        self.save().and(Err(Error::Reshaped))
    }

    /// Replicat also asks for partitioned tables, and for names that a table has lost since.
    pub(super) fn keep_existing(&self, tables: &mut BTreeSet<TableName>) -> Result<()> {
        if self.follows_ddl() && !tables.is_empty() {
            let listed = ogg_connectors::admin(&self.stream.source)?.tables()?;
            *tables =
                listed.into_iter().map(|it| it.name).filter(|it| tables.contains(it)).collect();
        }
        Ok(())
    }

    fn concerns(&self, change: &SchemaChange) -> bool {
        touched_tables(change).into_iter().any(|table| self.is_wanted(table))
    }

    /// Gives up the rows that earlier attempts have copied.
    fn start_over(&mut self) -> Result<()> {
        for target in self.plan.tables.iter().flat_map(|table| &table.targets) {
            self.fill.drop_stage(target)?;
        }
        self.fill.begin()?;

        for table in &self.plan.tables {
            self.fill.ledger()?.clear(&self.owner, &table.prefix())?;
        }
        turn::commit(self.fill.as_mut(), &self.owner, Durability::Durable)?;

        self.plan.tables.clear();
        (self.plan.since, self.plan.rows_at, self.plan.defined) = (None, None, None);
        self.save()
    }

    /// Until it has durably applied the transaction that has a record at `position`.
    fn await_replicat(&self, position: TrailPosition) -> Result<()> {
        let (mut reached, mut starts) = (None, 0);

        loop {
            let read = self.replicat_progress()?.read.position;

            if read > position {
                return Ok(());
            }
            if reached.replace(read) != Some(read) {
                starts = 0;
            }
            if let Err(down) =
                require_running::<ReplicatProgress>(&self.work.home, &self.work.replicat)
            {
                starts += 1;

                if starts > STARTS_MAX {
                    return Err(down);
                }
                _ = self.work.start(&self.replicat());
            }
            thread::sleep(LOOK_INTERVAL);
        }
    }

    /// Reads the changes of schema from `from` through a CSN that a marker follows. Returns where
    /// the later ones begin.
    fn read_changes(
        &self,
        from: TrailPoint,
        through: Csn,
        mut each: impl FnMut(&SchemaChange, Csn, TrailPosition),
    ) -> Result<TrailPoint> {
        let trail = &self.stream.progress.trail;

        let walked = walk(trail, from, through, self.keep_extract_going(), |csn, entry| {
            if let Record::Ddl(change) = &entry.record {
                each(change, csn, entry.start);
            }
            Ok(())
        })?;
        Ok(walked.end)
    }

    fn mark(&self) -> Result<Csn> {
        placing::mark(&self.work.home, &self.stream, self.keep_extract_going())
    }

    fn replicat_progress(&self) -> Result<ReplicatProgress> {
        let checkpoint = Checkpoint::load(&self.work.home, &self.work.replicat)?;
        Ok(checkpoint.ok_or_else(|| Error::NoSuchReplicat(self.work.replicat.clone()))?.progress)
    }
}
