//! Reads the trail into batches: whatever whole transactions are waiting, up to a batch's size.
//!
//! A transaction that was applied before, or that the operator has asked to skip, stays in the batch
//! with no changes, so that the checkpoint moves past it in the ordinary way.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use ogg_connectors::{Applied, CheckpointRow, SchemaStep};
use ogg_core::checkpoint::{Skip, TrailPoint};
use ogg_core::ddl::SchemaChange;
use ogg_core::names::TableName;
use ogg_core::origin::Node;
use ogg_core::position::{Csn, TrailPosition};
use ogg_core::process::Limit;
use ogg_core::row::Operation;
use ogg_core::schema::{SourceDef, TableDef, TableId};
use ogg_core::time::Timestamp;
use ogg_core::trail::{
    Begin, Damage, Entry, Heartbeat, Record, TrailError, TrailMark, TrailName, TrailReader,
};
use ogg_mapping::{Events, Watch};
use ogg_params::ProcessParams;

use crate::batch::{Batch, Change, SourceTable, StoredRow, StoredTruncate, Transaction};
use crate::cascade::StoredCascade;
use crate::ddl::Due;
use crate::echoes::Echoes;
use crate::loading::Loading;

/// Of the heartbeats of one transaction, those past this many replace each other.
const HEARTBEATS_MAX: usize = 50_000;

/// What the operator has asked to pass over.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Skips {
    pub range: Option<Skip>,
    pub next_transaction: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Collected {
    /// The trail has nothing more for now. The batch may be empty.
    All,
    /// More is waiting.
    Some,
    /// The batch ends with the last transaction that was to be skipped.
    UpToSkipsEnd,
    /// The batch ends with the last transaction that a hold admits. It may be empty.
    UpToLimit,
    /// The next transaction is younger than DEFERAPPLYINTERVAL. The batch may be empty.
    UpToDeferred,
    /// The next transaction is at or after END. The batch may be empty.
    UpToEnd,
    /// The last transaction that was read has fired `events`. The batch ends with it, unless they abort.
    UpToEvents,
    /// The batch is the part of a transaction that comes before the change of schema that is `due`.
    UpToSchemaChange,
    /// The next transaction was replicated from a node that may be the target. See `meet`.
    UpToStranger,
    /// The transaction whose first parts were handed out will not be finished.
    Abandoned,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fate {
    Apply,
    /// It came from the target, so it counts as applied.
    Echo,
    AppliedBefore,
    /// The first load has brought its rows, but not its changes of schema.
    Loaded,
    Skip,
}

#[derive(Debug)]
struct Open {
    begin: Begin,
    start: TrailPosition,
    fate: Fate,
    in_parts: bool,
    /// How many changes of schema it has had so far.
    schema_changes: u32,
    /// It is to be applied, and the target does not have it as far as it has been read.
    takes_rows: bool,
}

/// How many transactions were passed over since this was last taken.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct PassedOver {
    pub applied_before: u64,
    pub skipped: u64,
}

pub struct Collector<'a> {
    params: &'a ProcessParams,
    trail: TrailName,
    reader: TrailReader,
    tables: Tables,
    pub loading: Loading,
    /// A batch takes no further transaction once it has this many changes.
    pub group_operations: Option<NonZeroUsize>,
    /// See `ReplicatProgress::schema_behind`.
    pub schema_behind: Option<Csn>,
    pub due: Option<Due>,
    pub echoes: Echoes,
    skips: Skips,
    /// Set by a hold. Rewind after changing it.
    pub limit: Option<Limit>,
    /// The checkpoint once everything handed out, and all whole in `filling`, has been applied.
    reached: CheckpointRow,
    open: Option<Open>,
    last_was_abandoned: bool,
    /// Those of the open transaction.
    heartbeats: Vec<Heartbeat>,
    filling: Batch,
    /// What has ended `filling` before it was asked for.
    ending: Option<Result<Collected, TrailError>>,
    pub passed_over: PassedOver,
    pub watch: Option<Watch<'a>>,
    pub events: Option<Events<'a>>,
}

impl<'a> Collector<'a> {
    pub fn new(
        params: &'a ProcessParams,
        trail: &TrailName,
        from: CheckpointRow,
        skips: Skips,
    ) -> Self {
        Self {
            params,
            trail: trail.clone(),
            reader: TrailReader::new(trail.clone(), from.read.trail, from.read.position),
            tables: Tables::default(),
            loading: Loading::default(),
            group_operations: params.group_operations,
            schema_behind: None,
            due: None,
            echoes: Echoes::default(),
            skips,
            limit: None,
            reached: from,
            open: None,
            last_was_abandoned: false,
            heartbeats: Vec::new(),
            filling: Batch::default(),
            ending: None,
            passed_over: PassedOver::default(),
            watch: None,
            events: None,
        }
    }

    /// Reads again from `from`. Source tables keep their numbers.
    pub fn rewind(&mut self, from: CheckpointRow, skips: Skips) {
        let (tables, loading) = (mem::take(&mut self.tables), mem::take(&mut self.loading));
        *self = Self {
            tables,
            loading,
            echoes: mem::take(&mut self.echoes),
            watch: self.watch.take(),
            limit: self.limit,
            group_operations: self.group_operations,
            schema_behind: self.schema_behind,
            ..Self::new(self.params, &self.trail, from, skips)
        };
    }

    pub fn source_node(&self) -> Node {
        self.tables.source.as_ref().map_or(Node::UNKNOWN, |source| source.node)
    }

    /// Takes the nodes that the target is, after `Collected::UpToStranger`.
    pub fn meet(&mut self, own: Vec<Node>) {
        let source = self.source_node();
        let Some(open) = &mut self.open else { return };
        self.echoes.learn(&open.begin, own);

        if open.fate == Fate::Apply && self.echoes.is_echo(&open.begin, source) {
            (open.fate, open.takes_rows) = (Fate::Echo, false);
            self.watch.iter_mut().for_each(|watch| watch.begin(None));
        }
    }

    pub fn wait(&mut self, timeout: Duration) {
        self.reader.wait(timeout);
    }

    /// Where the checkpoint can move to while no transaction is waiting, such as into a new file.
    pub fn reached(&self) -> CheckpointRow {
        self.reached
    }

    /// The target has committed a part of the open transaction.
    pub fn note_step(&mut self, step: Option<SchemaStep>) {
        self.reached.step = step;
    }

    /// A load is one transaction, so this holds at the end of its files unless it is still being
    /// written, or was abandoned.
    pub fn has_read_a_whole_load(&self) -> bool {
        self.open.is_none() && !self.last_was_abandoned && self.reached.read.time.is_some()
    }

    /// Fills `batch` anew. Damage is reported only once all before it has been handed out.
    pub fn collect(&mut self, batch: &mut Batch) -> Result<Collected, TrailError> {
        let collected = match self.ending.take().unwrap_or_else(|| self.fill()) {
            Err(damage) if !self.filling.transactions.is_empty() => {
                self.ending = Some(Err(damage));
                Collected::Some
            }
            outcome => outcome?,
        };
        batch.clear();

        if !self.filling.transactions.is_empty() {
            self.filling.pass_open_changes(batch);
            mem::swap(batch, &mut self.filling);
        }
        Ok(collected)
    }

    /// Reads what is waiting into the next batch. False once that can take no more.
    pub fn read_ahead(&mut self) -> bool {
        if self.ending.is_none() {
            self.ending = Some(self.fill()).filter(|it| !matches!(it, Ok(Collected::All)));
        }
        self.ending.is_none()
    }

    fn fill(&mut self) -> Result<Collected, TrailError> {
        if self.due.is_some() {
            return Ok(self.end_before_schema_change());
        }
        if let Some(barrier) = self.barrier() {
            return Ok(barrier);
        }
        loop {
            if self.filling.is_full() {
                self.end_part();
                return Ok(Collected::Some);
            }
            let Some(Entry { record, start, .. }) = self.reader.read()? else {
                self.note_boundary();
                return Ok(Collected::All);
            };
            let applying = self.open.as_ref().is_some_and(|open| open.takes_rows);

            if self.watch.as_mut().is_some_and(|watch| !watch.take(&record)) {
                continue;
            }
            let ending = match record {
                Record::Row(row) if applying => {
                    let (table, images) = (self.tables.get(row.table), &mut self.filling.images);
                    if self.loading.covers(&table) {
                        continue;
                    }
                    let (before, after) = (images.copy(row.before), images.copy(row.after));
                    let tokens = images.copy(row.tokens);
                    self.filling.inserts += usize::from(row.operation == Operation::Insert);
                    self.filling.changes.push(Change::Row(StoredRow {
                        table,
                        operation: row.operation,
                        before,
                        after,
                        tokens,
                        position: start,
                    }));
                    None
                }
                Record::Cascade(cascade) if applying => {
                    let tables = cascade.tables.iter().map(|&id| self.tables.get(id));
                    let tables: Vec<_> = tables.filter(|it| !self.loading.covers(it)).collect();

                    // A table is loaded together with all that it can cascade to.
                    if !self.loading.covers(&self.tables.get(cascade.change.table)) {
                        let stored = StoredCascade::new(&cascade, tables);
                        self.filling.changes.push(Change::Cascade(stored.into()));
                    }
                    None
                }
                Record::Truncate(truncate) if applying => {
                    let tables = truncate.tables.iter().map(|&id| self.tables.get(id));
                    let tables: Vec<_> = tables.filter(|it| !self.loading.covers(it)).collect();
                    if tables.is_empty() {
                        continue;
                    }
                    let emptied_ancestors = truncate.emptied_ancestors;
                    let stored = StoredTruncate { tables, emptied_ancestors, position: start };
                    self.filling.changes.push(Change::Truncate(Box::new(stored)));
                    None
                }
                Record::Heartbeat(beat) if applying => {
                    self.heartbeats.truncate(HEARTBEATS_MAX);
                    self.heartbeats.push(*beat);
                    None
                }
                Record::Ddl(change) => self.schema_change(change),
                Record::Source(source) => {
                    self.tables.source = Some(source);
                    None
                }
                Record::Table(id, definition) => {
                    self.define(id, definition, start).map(|()| None)?
                }
                Record::Begin(begin) => self.begin(begin, start),
                Record::Commit(_) => self.commit(),
                Record::Abandon => self.abandon(),
                _ => None,
            };
            if let Some(collected) = ending {
                return Ok(collected);
            }
        }
    }

    /// Makes the batch a part of the open transaction, unless it has whole ones.
    fn end_part(&mut self) -> bool {
        let Some(open) = self.open.as_mut().filter(|_| self.filling.transactions.is_empty()) else {
            return false;
        };
        self.filling.transactions.push(open.transaction(self.filling.changes.len(), None));
        open.in_parts = true;
        true
    }

    fn schema_change(&mut self, change: Arc<SchemaChange>) -> Option<Collected> {
        let open = self.open.as_mut().filter(|it| match it.fate {
            Fate::Apply | Fate::Loaded => true,
            Fate::Echo => change.is_adrift(),
            Fate::AppliedBefore | Fate::Skip => false,
        })?;
        let number = open.schema_changes;
        open.schema_changes += 1;

        if self.reached.step.is_some_and(|step| number < step.change) {
            return None;
        }
        open.takes_rows = open.fate == Fate::Apply;

        let (source, is_behind) = (self.tables.source.clone()?, open.fate == Fate::Loaded);
        self.due =
            Some(Due { change, source, begin: open.begin, start: open.start, number, is_behind });
        Some(self.end_before_schema_change())
    }

    fn end_before_schema_change(&mut self) -> Collected {
        if self.end_part() { Collected::UpToSchemaChange } else { Collected::Some }
    }

    fn define(
        &mut self,
        id: TableId,
        definition: Arc<TableDef>,
        at: TrailPosition,
    ) -> Result<(), TrailError> {
        let reshaped = self.tables.define(id, definition).ok_or_else(|| TrailError::Damaged {
            path: self.trail.file(at.seqno),
            rba: at.rba,
            damage: Damage::OutOfPlace,
        })?;

        if reshaped && !self.filling.changes.is_empty() {
            self.filling.changes.push(Change::Barrier);
        }
        Ok(())
    }

    fn begin(&mut self, begin: Begin, start: TrailPosition) -> Option<Collected> {
        let was_applied = self.reached.applied.is_some_and(|applied| {
            let same_lineage =
                self.tables.source.as_ref().is_some_and(|it| it.lineage == applied.lineage);
            let same_trail = self.reader.identity() == Some(applied.end.trail);
            (same_lineage && begin.csn <= applied.csn)
                || (same_trail && start < applied.end.position)
        });
        let in_range =
            self.skips.range.is_some_and(|range| range.covers(begin.csn, begin.committed));
        let range_ends = !in_range && self.skips.range.take().is_some();

        let fate = match was_applied {
            true if Some(begin.csn) <= self.schema_behind => Fate::Loaded,
            true => Fate::AppliedBefore,
            false if in_range || self.skips.next_transaction => Fate::Skip,
            false if self.echoes.is_echo(&begin, self.source_node()) => Fate::Echo,
            false => Fate::Apply,
        };
        self.loading.enter(begin.csn);
        let takes_rows = fate == Fate::Apply && self.reached.step.is_none();
        self.open =
            Some(Open { begin, start, fate, in_parts: false, schema_changes: 0, takes_rows });

        if let Some(watch) = &mut self.watch {
            watch.begin(Some(begin).filter(|_| fate == Fate::Apply));
        }
        match range_ends {
            true => Some(Collected::UpToSkipsEnd),
            false => self.barrier(),
        }
    }

    /// What keeps the next transaction back, if anything does.
    fn barrier(&self) -> Option<Collected> {
        if self.is_at_limit() {
            return Some(Collected::UpToLimit);
        }
        if self.echoes.is_stranger(&self.open.as_ref()?.begin) {
            return Some(Collected::UpToStranger);
        }
        let committed = self.open.as_ref()?.begin.committed;
        let delay = self.params.apply_delay;

        if self.params.end.is_some_and(|end| committed >= end.time) {
            return Some(Collected::UpToEnd);
        }
        let is_young = !delay.is_zero() && Timestamp::now().since(committed) < delay;
        is_young.then_some(Collected::UpToDeferred)
    }

    /// Whether the next transaction is one that the hold keeps back.
    fn is_at_limit(&self) -> bool {
        match (self.limit, &self.open) {
            (Some(limit), Some(open)) => {
                !limit.admits(self.tables.source.as_ref().map(|it| it.lineage), open.begin.csn)
            }
            (limit, _) => limit == Some(Limit::Pause),
        }
    }

    fn commit(&mut self) -> Option<Collected> {
        self.last_was_abandoned = false;
        let open = self.open.take()?;
        self.events = self.watch.as_mut().and_then(Watch::finish);

        if self.events.as_ref().is_some_and(Events::withholds_transaction) {
            self.drop_open_changes();
        }
        if self.events.as_ref().is_some_and(Events::aborts) {
            return Some(Collected::UpToEvents);
        }
        let (trail, position) = (self.reader.identity(), self.reader.position());
        self.reached.read = TrailPoint { trail, position, time: Some(open.begin.committed) };

        match (open.fate, trail, &self.tables.source) {
            (Fate::Apply | Fate::Echo, Some(trail), Some(source)) => {
                let end = TrailMark { trail, position };
                self.reached.applied =
                    Some(Applied { lineage: source.lineage, csn: open.begin.csn, end });
            }
            (Fate::AppliedBefore | Fate::Loaded, ..) => self.passed_over.applied_before += 1,
            (Fate::Apply | Fate::Echo, ..) => {}
            (Fate::Skip, ..) => self.passed_over.skipped += 1,
        }
        self.reached.step.take_if(|_| open.fate != Fate::AppliedBefore);

        if !self.heartbeats.is_empty() {
            let at = self.filling.transactions.len();
            self.filling.heartbeats.extend(self.heartbeats.drain(..).map(|beat| (at, beat)));
        }
        self.filling
            .transactions
            .push(open.transaction(self.filling.changes.len(), Some(self.reached)));

        if open.fate == Fate::Skip
            && self.skips.range.is_none()
            && mem::take(&mut self.skips.next_transaction)
        {
            return Some(Collected::UpToSkipsEnd);
        }
        if self.events.is_some() {
            return Some(Collected::UpToEvents);
        }
        let is_grouped =
            self.group_operations.is_some_and(|it| self.filling.changes.len() >= it.get());
        (open.in_parts || is_grouped).then_some(Collected::Some)
    }

    fn abandon(&mut self) -> Option<Collected> {
        self.last_was_abandoned = true;
        self.heartbeats.clear();
        self.drop_open_changes();

        if self.filling.transactions.is_empty() {
            self.filling.clear();
        }
        self.open.take().filter(|open| open.in_parts).map(|_| Collected::Abandoned)
    }

    /// They may have held a barrier that still applies.
    fn drop_open_changes(&mut self) {
        self.filling.changes.truncate(self.filling.open_start());
        self.filling.changes.push(Change::Barrier);
    }

    fn note_boundary(&mut self) {
        if self.open.is_none() && self.reader.identity().is_some() {
            self.reached.read.trail = self.reader.identity();
            self.reached.read.position = self.reader.position();
        }
    }
}

impl Open {
    fn transaction(&self, changes_end: usize, after: Option<CheckpointRow>) -> Transaction {
        Transaction {
            begin: self.begin,
            is_continued: self.in_parts,
            start: self.start,
            changes_end,
            after,
        }
    }
}

/// The source tables that the trail has defined. One that is defined again alike stays the same.
#[derive(Default)]
struct Tables {
    source: Option<Arc<SourceDef>>,
    by_id: BTreeMap<TableId, Arc<SourceTable>>,
    by_name: HashMap<TableName, Arc<SourceTable>>,
    count: usize,
}

impl Tables {
    /// The reader gives no change to a table that it has not defined.
    #[inline]
    fn get(&self, id: TableId) -> Arc<SourceTable> {
        self.by_id[&id].clone()
    }

    /// Whether a table has changed its shape or name. `None` if no source has been defined.
    fn define(&mut self, id: TableId, definition: Arc<TableDef>) -> Option<bool> {
        let source = self.source.clone()?;
        let known = self.by_name.get(&definition.name);

        if let Some(same) =
            known.filter(|it| it.definition == definition && it.source.database == source.database)
        {
            let last = self.by_id.insert(id, same.clone());
            return Some(last.is_some_and(|it| !Arc::ptr_eq(&it, same)));
        }
        let table = Arc::new(SourceTable { number: self.count, source, definition });
        self.count += 1;

        let reshaped = self.by_name.insert(table.definition.name.clone(), table.clone()).is_some();
        Some(self.by_id.insert(id, table).is_some() || reshaped)
    }
}
