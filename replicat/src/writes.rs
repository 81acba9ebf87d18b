//! Turns a run of changes into writes on the target, and a failed write back into its cause.
//!
//! Tables are independent of each other on the target, as its triggers and foreign keys are off. So
//! each is folded on its own, and only one whose triggers must fire gets its changes one by one.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use ogg_connectors::{Action, Apply, Fault, RouteId, Row, TargetTable, WriteId};
use ogg_core::files::FileError;
use ogg_core::names::TableName;
use ogg_core::row::{Cell, Image, ImageBuffer, Operation};
use ogg_core::schema::DatabaseDef;
use ogg_core::stats::Counts;
use ogg_mapping::{Mapped, Mapping, MappingError, Sources};
use ogg_params::error_rules::Response;

use crate::batch::{Batch, Change, StoredRow, StoredTruncate};
use crate::cascade::{Sweeper, Waiting};
use crate::conflict::Resolved;
use crate::fold::{self, Fold, Net, PHASES, Unlogged};
use crate::handler::{Handler, Work};
use crate::mapped::{MappedRun, Pieces};
use crate::router::Router;

/// How gently a target table's changes must be applied.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Care {
    #[default]
    Folded,
    /// Folded, but with no update in place.
    Lifted,
    OneByOne,
}

#[derive(Debug, Default)]
pub struct Cares {
    pub least: Care,
    pub lifted: HashSet<TableName>,
    /// Changes that nothing is folded across, counted from the start of the target transaction's
    /// first batch. Any cuts give the same result; they only decide how much one failure covers.
    pub cuts: BTreeSet<usize>,
    /// How many changes came before the current batch in that count.
    pub earlier_changes: usize,
}

impl Cares {
    pub fn of(&self, target: &TargetTable) -> Care {
        match (target.fires_triggers, self.lifted.contains(&target.name)) {
            (true, _) => Care::OneByOne,
            (false, true) => self.least.max(Care::Lifted),
            (false, false) => self.least,
        }
    }
}

#[derive(Debug)]
pub enum Failure {
    /// This change of the batch cannot be applied.
    Change(usize, Box<MappingError>),
    /// The same, and REPERROR has this response to it, which concerns its whole transaction.
    Ruled(usize, Box<MappingError>, Response),
    /// The discard file cannot be written.
    File(FileError),
    /// A set that was folded from this table's share of these changes failed.
    Set(Arc<Mapping>, Range<usize>, ogg_connectors::Error),
    /// The target refused, and no write is to blame.
    Target(ogg_connectors::Error),
}

impl From<ogg_connectors::Error> for Failure {
    fn from(error: ogg_connectors::Error) -> Self {
        Self::Target(error)
    }
}

/// Source operations, by the route that they took.
pub type Tally = BTreeMap<RouteId, (Arc<Mapping>, Counts)>;

/// What a `WriteId` stands for.
enum Sent {
    Set(Arc<Mapping>, Range<usize>),
    Row(usize, Arc<Mapping>),
    /// A truncate or a cascade.
    Whole(usize),
}

/// A change of a route's source table, which is what its MAP has made of a change of the batch.
#[derive(Clone, Copy)]
pub struct Images<'a> {
    pub operation: Operation,
    pub before: Image<'a>,
    pub after: Image<'a>,
}

/// A change of the batch, by its index, on its way through one mapping.
pub type Routed<'a> = (usize, &'a Arc<Mapping>, Images<'a>);

impl<'a> Images<'a> {
    pub fn of(row: Mapped, images: &'a ImageBuffer) -> Self {
        Self {
            operation: row.operation,
            before: images.get(row.before),
            after: images.get(row.after),
        }
    }

    /// The image that names the row.
    pub fn old(self) -> Image<'a> {
        if self.before.is_empty() { self.after } else { self.before }
    }
}

/// The changes to one route between two barriers.
struct Pending<'a> {
    mapping: &'a Arc<Mapping>,
    care: Care,
    /// Its changes go to the handler of errors, and not into the fold.
    is_guarded: bool,
    /// It takes only what conflict resolution has made of its changes, and has counted.
    is_judged: bool,
    fold: Fold<'a>,
    counts: Counts,
}

pub struct Writes<'a> {
    batch: &'a Batch,
    router: &'a Router<'a>,
    cares: &'a Cares,
    sent: Vec<Sent>,
}

impl<'a> Writes<'a> {
    /// `router` must have resolved every table of the changes that are sent.
    pub fn new(batch: &'a Batch, router: &'a Router<'a>, cares: &'a Cares) -> Self {
        Self { batch, router, cares, sent: Vec::new() }
    }

    /// Some of the writes may still fail afterwards: pass such an error to `blame`.
    pub fn send(
        &mut self,
        target: &mut dyn Apply,
        handler: &mut Handler<'_>,
        changes: Range<usize>,
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        let mut start = changes.start;
        let mut waiting = Waiting::default();
        let mut pieces = Pieces::new(self.batch, self.router, changes.clone());

        for at in changes.clone() {
            let change = &self.batch.changes[at];
            let ends_run = match change {
                Change::Row(row) => {
                    pieces.ends_before(at, row)
                        || self.router.runs_sql(&row.table)
                        || waiting.can_change(&row.table)
                }
                Change::Cascade(_) => false,
                Change::Truncate(_) | Change::Barrier => true,
            };
            if ends_run || self.cares.cuts.contains(&(self.cares.earlier_changes + at)) {
                self.send_rows(target, handler, start..at, tally)?;
                self.send_cascades(target, mem::take(&mut waiting))?;
                start = at;
            }
            match change {
                Change::Row(_) | Change::Barrier => {}
                Change::Truncate(truncate) => self.send_truncate(target, at, truncate, tally)?,
                Change::Cascade(cascade) => {
                    self.router
                        .check_chain(&cascade.tables)
                        .map_err(|it| Failure::Change(at, it))?;
                    waiting.add(at, cascade);
                }
            }
        }
        self.send_rows(target, handler, start..changes.end, tally)?;
        self.send_cascades(target, waiting)
    }

    pub fn blame(&self, error: ogg_connectors::Error) -> Failure {
        match error.write.filter(|_| error.is_about_data()).and_then(|id| self.sent.get(id.0)) {
            None => Failure::Target(error),
            Some(Sent::Set(mapping, changes)) => {
                Failure::Set(mapping.clone(), changes.clone(), error)
            }
            Some(Sent::Whole(at)) => Failure::Change(*at, MappingError::Refused(error).into()),
            Some(Sent::Row(at, mapping)) => {
                Failure::Change(*at, refusal(self.batch, *at, mapping, error))
            }
        }
    }

    fn send_rows(
        &mut self,
        target: &mut dyn Apply,
        handler: &mut Handler<'_>,
        changes: Range<usize>,
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        let router = self.router;
        let first = self.batch.changes[changes.clone()].first();

        if matches!(first, Some(Change::Row(row)) if router.runs_sql(&row.table)) {
            target.flush().map_err(|error| self.blame(error))?;
        }
        let mut run = MappedRun::new(self.batch, router, changes.clone(), target)?;
        let mut resolved = self.resolve_conflicts(target, handler, changes.clone(), &run, tally)?;
        let mut unmapped = mem::take(&mut run.failed);
        unmapped.append(&mut resolved.run.failed);
        let mut mapped = run.rows.iter().peekable();
        let mut pending: BTreeMap<RouteId, Pending<'_>> = BTreeMap::new();
        let (mut one_by_one, mut guarded) = (Vec::new(), Vec::new());

        // A lone change needs no folding, and its failure names its row.
        let is_lone = changes.len() == 1;

        let mut add = |at: usize, mapping: &'a Arc<Mapping>, change, is_resolved: bool| {
            let (route, Images { operation, before, after }) = (&mapping.route, change);
            let table = pending.entry(route.id).or_insert_with(|| Pending {
                mapping,
                care: match is_lone || router.needs_every_row(mapping) {
                    true => Care::OneByOne,
                    false => self.cares.of(&route.target),
                },
                is_guarded: handler.guards(router, mapping),
                is_judged: router.conflicts().judges(mapping),
                fold: Fold::new(route),
                counts: Counts::default(),
            });
            match (table.is_judged, is_resolved) {
                (true, false) => return Ok(()),
                (true, true) => {}
                (false, _) => table.counts.count(operation),
            }

            if table.is_guarded || table.care == Care::OneByOne {
                if table.is_guarded { &mut guarded } else { &mut one_by_one }
                    .push((at, mapping, change));
                return Ok(());
            }
            table.fold.add(operation, before, after).map_err(|column| unlogged(at, mapping, column))
        };
        for at in changes.clone() {
            let Change::Row(row) = &self.batch.changes[at] else { continue };

            for mapping in router.mappings(&row.table).unwrap_or_default() {
                if mapping.is_direct() {
                    add(at, mapping, self.images(row), false)?;
                }
            }
            while let Some((_, mapping, row)) = mapped.next_if(|(from, ..)| *from == at) {
                add(at, mapping, Images::of(*row, &run.images), false)?;
            }
        }
        for (at, mapping, row) in &resolved.run.rows {
            add(*at, mapping, Images::of(*row, &resolved.run.images), true)?;
        }

        let (mut nets, inserts_first) = (Vec::new(), resolved.reads.are_deferred);
        for Pending { mapping, care, fold, counts, .. } in pending.into_values() {
            *counts_of(tally, mapping) += counts;
            let net = fold.finish(care == Care::Lifted);
            let is_early =
                inserts_first && care == Care::Folded && inserts_stand_alone(mapping, &net);

            if is_early {
                self.write_set(target, mapping, Action::Insert, &net, &changes)?;
            }
            nets.push((mapping, net, is_early));
        }
        router
            .conflicts()
            .secure(&mut resolved.reads, target)
            .map_err(|error| self.blame(error))?;

        // Phase by phase across tables, as a row can move between partitions of one target.
        for action in PHASES {
            for (mapping, net, is_early) in &nets {
                if !(*is_early && action == Action::Insert) {
                    self.write_set(target, mapping, action, net, &changes)?;
                }
            }
        }
        let mut keys = ImageBuffer::default();
        one_by_one.into_iter().try_for_each(|(at, mapping, change)| {
            self.send_row(target, at, mapping, change, &mut keys)
        })?;

        for (at, mapping, cause) in &resolved.discarded {
            handler.discard(
                &mut Work { batch: self.batch, router, target, tally },
                *at,
                mapping,
                cause,
            )?;
        }
        if guarded.is_empty() && unmapped.is_empty() {
            return Ok(());
        }
        target.flush().map_err(|error| self.blame(error))?;
        handler.apply(&mut Work { batch: self.batch, router, target, tally }, &guarded, unmapped)
    }

    fn write_set(
        &mut self,
        target: &mut dyn Apply,
        mapping: &Arc<Mapping>,
        action: Action,
        net: &Net<'_>,
        changes: &Range<usize>,
    ) -> Result<(), Failure> {
        let rows = net.rows(action);
        if rows.is_empty() {
            return Ok(());
        }
        let id = self.note(Sent::Set(Arc::clone(mapping), changes.clone()));
        self.write(target, id, mapping, action, &rows)
    }

    fn resolve_conflicts(
        &mut self,
        target: &mut dyn Apply,
        handler: &Handler<'_>,
        changes: Range<usize>,
        mapped: &MappedRun<'a>,
        tally: &mut Tally,
    ) -> Result<Resolved<'a>, Failure> {
        let (batch, router) = (self.batch, self.router);

        if changes.is_empty() || !router.conflicts().is_needed {
            return Ok(Resolved::default());
        }
        // Two spellings of one key fail in one set, and go through in shorter runs.
        let id = |mapping: &Arc<Mapping>| {
            self.note(match changes.len() {
                1 => Sent::Whole(changes.start),
                _ => Sent::Set(mapping.clone(), changes.clone()),
            })
        };
        let resolved = router.conflicts().resolve(
            &mut Work { batch, router, target, tally },
            (router, handler),
            changes.clone(),
            mapped,
            id,
        );

        resolved.map_err(|failure| match failure {
            Failure::Target(error) => self.blame(error),
            other => other,
        })
    }

    fn send_row(
        &mut self,
        target: &mut dyn Apply,
        at: usize,
        mapping: &Arc<Mapping>,
        change: Images<'_>,
        keys: &mut ImageBuffer,
    ) -> Result<(), Failure> {
        let (route, operation) = (&mapping.route, change.operation);
        let (old, new) = (change.old(), change.after);

        let (action, old) = if operation == Operation::Insert {
            (Action::Insert, Image::EMPTY)
        } else {
            keys.clear();
            let key = fold::store_key(route, old.padded(), keys)
                .map_err(|column| unlogged(at, mapping, column))?;
            let key = keys.get(key);
            let keeps_key = key
                .cells()
                .zip(new.cells())
                .all(|(old, new)| old == Cell::Absent || new.or(old) == old);

            match operation {
                Operation::Delete => (Action::Delete, key),
                _ if keeps_key => (Action::Update, key),
                _ => (Action::Move, key),
            }
        };
        let id = self.note(Sent::Row(at, mapping.clone()));
        self.write(target, id, mapping, action, &[Row { old, new }])
    }

    fn send_cascades(
        &mut self,
        target: &mut dyn Apply,
        waiting: Waiting<'_>,
    ) -> Result<(), Failure> {
        for group in &waiting.groups {
            let Some(mapping) = self.router.taking_cascades(group.table()).next() else { continue };

            let id = self.note(match group.changes.len() {
                1 => Sent::Whole(group.changes.start),
                _ => Sent::Set(mapping.clone(), group.changes.clone()),
            });
            Sweeper::carry_out(group, target, self.router, id)
                .map_err(|error| self.blame(error))?;
        }
        Ok(())
    }

    fn send_truncate(
        &mut self,
        target: &mut dyn Apply,
        at: usize,
        truncate: &StoredTruncate,
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        let emptied = truncated_targets(self.router, at, truncate, target.database(), tally)?;
        let tables: BTreeMap<&TableName, &TargetTable> =
            emptied.iter().map(|it| (&it.route.target.name, &it.route.target)).collect();

        if tables.is_empty() {
            return Ok(());
        }
        let id = self.note(Sent::Whole(at));
        target
            .truncate(id, &tables.into_values().collect::<Vec<_>>())
            .map_err(|error| self.blame(error))
    }

    fn write(
        &self,
        target: &mut dyn Apply,
        id: WriteId,
        mapping: &Mapping,
        action: Action,
        rows: &[Row<'_>],
    ) -> Result<(), Failure> {
        mapping.write(target, id, action, rows).map_err(|error| self.blame(error))
    }

    fn note(&mut self, sent: Sent) -> WriteId {
        self.sent.push(sent);
        WriteId(self.sent.len() - 1)
    }

    #[inline]
    fn images(&self, row: &StoredRow) -> Images<'a> {
        let (before, after) = (self.batch.images.get(row.before), self.batch.images.get(row.after));
        Images { operation: row.operation, before, after }
    }
}

/// Whether a table's inserts may go before its other changes: those cannot take a new row for one of
/// their own, and are unlikely to free a unique value that it needs.
fn inserts_stand_alone(mapping: &Mapping, net: &Net<'_>) -> bool {
    let mut others = PHASES.into_iter().filter(|&action| action != Action::Insert);
    let route = &mapping.route;

    (route.unique && route.target.unique_keys.len() <= 1)
        || others.all(|it| net.rows(it).is_empty())
}

/// The mappings whose targets a truncate empties, which are counted.
pub fn truncated_targets<'r>(
    router: &'r Router<'_>,
    at: usize,
    truncate: &StoredTruncate,
    database: &DatabaseDef,
    tally: &mut Tally,
) -> Result<Vec<&'r Mapping>, Failure> {
    let Some(first) = truncate.tables.first() else { return Ok(Vec::new()) };
    let names = truncate.tables.iter().map(|table| &table.definition.name);
    let truncated = Sources::new(&first.source.database, names.chain(&truncate.emptied_ancestors));
    let mut emptied = Vec::new();

    for mapping in
        truncate.tables.iter().flat_map(|table| router.mappings(table).unwrap_or_default())
    {
        let spec = &mapping.spec;

        let verdict = match spec.switches.truncates {
            Some(false) => continue,
            // A history is not erased with the rows that it is about.
            Some(true) if spec.switches.insert_all_records => continue,
            Some(true) => router.check_truncate(mapping, &truncated, database),
            None => {
                let (at, table) = (spec.at.clone(), mapping.flow.source.clone());
                Err(MappingError::TruncateUndecided { at, table }.into())
            }
        };
        verdict.map_err(|refusal| Failure::Change(at, refusal))?;

        counts_of(tally, mapping).truncates += 1;
        emptied.push(&**mapping);
    }
    Ok(emptied)
}

pub fn counts_of<'t>(tally: &'t mut Tally, mapping: &Arc<Mapping>) -> &'t mut Counts {
    &mut tally.entry(mapping.route.id).or_insert_with(|| (mapping.clone(), Counts::default())).1
}

/// Names the row of a change that the target has refused by itself.
pub fn refusal(
    batch: &Batch,
    at: usize,
    mapping: &Mapping,
    cause: ogg_connectors::Error,
) -> Box<MappingError> {
    let Some(row) = batch.row(at) else { return MappingError::Refused(cause).into() };
    let named_by = [row.before, row.after]
        .map(|it| batch.images.get(it))
        .into_iter()
        .find(|it| !it.is_empty());

    let (from, to) = (mapping.flow.source.clone(), mapping.flow.target.clone());
    let (operation, key) =
        (row.operation.to_string(), mapping.show_key(named_by.unwrap_or_default()));

    Box::new(match cause.fault {
        Fault::RowMissing => MappingError::RowMissing { from, to, operation, key },
        _ => MappingError::RowRefused { from, to, operation, key, cause },
    })
}

pub fn unlogged(at: usize, mapping: &Mapping, Unlogged(column): Unlogged) -> Failure {
    let source = &mapping.route.source;
    let error = MappingError::NotLogged {
        column: source.columns[column].name.clone(),
        table: source.name.clone(),
    };
    Failure::Change(at, error.into())
}
