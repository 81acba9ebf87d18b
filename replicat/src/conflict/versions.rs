//! LATESTWINS: of two writes that knew nothing of each other, the one with the higher version stays.
//!
//! A trigger writes a row's version after the row, so a change waits for the next version of its key.
//! Each side makes the same choice from the same two versions, so both end with the same row. A change
//! that gets no version is applied only if the target's row is as it found it.

use std::iter::successors;
use std::{io, mem};

use ogg_connectors::{Apply, Error, WriteId, row_as_json};
use ogg_core::message::{Code, Message};
use ogg_core::names::TableName;
use ogg_core::origin::Conflict;
use ogg_core::row::{Cell, Image, ImageBuffer, Operation};
use ogg_mapping::Mapping;

use super::held::{Held, Released};
use super::lane::{Event, Keys, Lane, whole};
use super::losers::{Losers, Loss};
use super::reads::Found;
use super::values::{self, are_equal};
use super::version_table::{RENEW, Version, VersionTable};
use crate::writes::{Failure, Images};

const NO_VERSION: &str = "the change came without a version, as its table lacks OpenGG's trigger or \
                          its session had triggers off. Make the target's row as the source's was.";
const NO_CHANGE: &str = "a newer version came without its row. Make the rows of both sides equal.";

#[derive(Debug, thiserror::Error)]
#[error(
    "A large transaction changed rows of {0} that the target has changed too, and gave them no \
     versions. {RENEW} Then skip the transaction, and mend the table with VERIFY and REPAIR."
)]
struct NeverVersioned(TableName);

#[derive(Debug, thiserror::Error)]
#[error(
    "Changes cannot wait for their versions in a temporary file: {0}. Make room, or set TMPDIR to \
     another folder."
)]
struct CannotHold(io::Error);

/// A change to one key. One that moves a row is a delete and an insert.
#[derive(Clone, Copy)]
struct Write<'a> {
    at: usize,
    slot: usize,
    /// `change` may be an update even where this is not.
    operation: Operation,
    change: Images<'a>,
}

enum Step<'a> {
    Write(Write<'a>),
    /// The flag says that it is the first which the source has for its key.
    Version(usize, usize, Version, bool),
}

/// The writes of a run, chained by key.
struct Courses<'a> {
    /// Each with the one before it that waits for the same version.
    writes: Vec<(Write<'a>, Option<usize>)>,
    /// By slot: the last write, and whether it still waits.
    last: Vec<Option<(usize, bool)>>,
}

impl<'a> Courses<'a> {
    fn add(&mut self, write: Write<'a>) {
        let last = self.last[write.slot].replace((self.writes.len(), true));
        self.writes.push((write, last.and_then(|(at, waits)| waits.then_some(at))));
    }

    fn last(&self, slot: usize) -> Option<Write<'a>> {
        self.last[slot].map(|(at, _)| self.writes[at].0)
    }

    /// Moves the key's waiting writes to `waiting`, in order.
    fn take(&mut self, slot: usize, waiting: &mut Vec<Write<'a>>) {
        let last = self.last[slot].as_mut().and_then(|(at, waits)| mem::take(waits).then_some(*at));

        waiting.clear();
        waiting.extend(successors(last, |&at| self.writes[at].1).map(|at| self.writes[at].0));
        waiting.reverse();
    }
}

pub struct Versions {
    side: i64,
    name: TableName,
    table: VersionTable,
    losers: Losers,
    /// The source's columns that are written.
    columns: Vec<usize>,
    held: Held,
    /// `Some(true)` once a change without a version has been met, and `None` once that is told.
    lacks_versions: Option<bool>,
}

impl Versions {
    pub fn open(mapping: &Mapping, side: u8, target: &mut dyn Apply) -> ogg_mapping::Result<Self> {
        let targets = &mapping.route.columns;

        Ok(Self {
            side: side.into(),
            name: mapping.flow.source.clone(),
            table: VersionTable::open(mapping, target)?,
            losers: Losers::open(mapping, target)?,
            columns: (0..targets.len()).filter(|&at| targets[at].is_some()).collect(),
            held: Held::default(),
            lacks_versions: Some(false),
        })
    }

    pub fn forget(&mut self) {
        self.held = Held::default();
        self.losers.forget();
    }

    pub fn holds_writes(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn finish(&self) -> Result<(), Error> {
        match self.held.is_empty() {
            true => Ok(()),
            false => Err(Error::fatal(NeverVersioned(self.name.clone()))),
        }
    }

    pub fn take_warning(&mut self, mapping: &Mapping) -> Option<Message> {
        self.lacks_versions.take_if(|lacks| *lacks)?;
        let text = format!(
            "Changes to {} come without versions, so a conflict there will stop Replicat. {RENEW}",
            mapping.flow.source
        );
        Some(Message::warning(Code::SOURCE_NOTICE, text))
    }

    pub fn judge(
        &mut self,
        lane: &mut Lane<'_, '_>,
        events: &[Event<'_>],
        target: &mut dyn Apply,
    ) -> Result<(), Failure> {
        let mut steps = steps(lane, events)?;
        let slots = lane.keys.len();

        let released = self.release(&lane.keys)?;
        steps.splice(
            ..0,
            released.iter().flat_map(|(slot, held)| writes_of(held, *slot, lane.end - 1)),
        );

        let locked = self.table.read(lane, maybe_known(&steps, slots, lane.is_wary), target)?;
        let rows = lane.read(target, doubtful(&steps, &locked), &self.columns)?;
        let mut courses = Courses { writes: Vec::with_capacity(slots), last: vec![None; slots] };
        let (mut versions, mut waiting) = (locked.clone(), Vec::new());

        for step in steps {
            match step {
                Step::Write(write) => courses.add(write),
                Step::Version(at, slot, new, _) => {
                    courses.take(slot, &mut waiting);

                    let wins = match versions[slot].filter(|&local| new.clashes_with(local)) {
                        Some(local) => {
                            self.settle(lane, (at, slot), courses.last(slot), [new, local], &rows)?
                        }
                        None => waiting.iter().try_for_each(|it| it.pass(lane)).map(|()| true)?,
                    };
                    versions[slot] = if wins { Some(new) } else { versions[slot] };
                }
            }
        }
        for slot in 0..slots {
            courses.take(slot, &mut waiting);

            if !waiting.is_empty() {
                let is_replaced = versions[slot] != locked[slot];
                let is_ours = versions[slot].is_some_and(|it| it.side == self.side);
                self.judge_unversioned(lane, &waiting, [is_replaced, is_ours], &rows)?;
            }
        }
        self.table.note(&lane.keys, &locked, &versions);
        Ok(())
    }

    /// Writes the versions and the losing rows that `judge` has come to.
    pub fn write(&mut self, target: &mut dyn Apply, id: WriteId) -> Result<(), Error> {
        self.table.write(target, id)?;
        self.losers.write(target, id)
    }

    /// The held writes to these keys, by slot.
    fn release(&mut self, keys: &Keys) -> Result<Vec<(usize, Released)>, Error> {
        let mut released = Vec::new();

        for slot in 0..keys.len() {
            if self.held.is_empty() {
                break;
            }
            let writes = self.held.take(keys.get(slot)).map_err(cannot_hold)?;
            released.extend(writes.map(|it| (slot, it)));
        }
        Ok(released)
    }

    /// Returns whether the new version wins.
    fn settle(
        &mut self,
        lane: &mut Lane<'_, '_>,
        (at, slot): (usize, usize),
        write: Option<Write<'_>>,
        [new, local]: [Version; 2],
        rows: &Found,
    ) -> Result<bool, Failure> {
        let (mapping, stored, wins) = (lane.mapping, rows.get(slot), new.beats(local));
        let route = &mapping.route;

        let Some(write) = write else {
            let cause =
                lane.uncovered(Conflict::UpdateRowExists, slot, Operation::Update, NO_CHANGE);
            return if wins { Err(Failure::Change(at, cause)) } else { Ok(false) };
        };
        let (conflict, is_delete) =
            (write.conflict(stored.is_some()), write.operation == Operation::Delete);
        let targets = self.columns.iter().filter_map(|&column| route.columns[column]);
        let names = targets.map(|at| route.target.columns[at].column.name.as_str());

        let row = if wins {
            stored.map(|row| row_as_json(names.zip(values::of_target(route, &self.columns, row))))
        } else {
            let cells = Vec::from_iter(whole(route, write.change));
            let typed =
                self.columns.iter().map(|&at| (route.source.columns[at].data_type, cells[at]));
            (!is_delete).then(|| row_as_json(names.zip(typed)))
        };
        match (wins, is_delete, stored) {
            (false, ..) | (true, true, None) => {}
            (true, true, Some(_)) => write.pass(lane)?,
            (true, false, Some(row)) => {
                let slot = self.as_stored(lane, slot, row);
                lane.emit_whole(write.at, Operation::Update, slot, write.change)?
            }
            (true, false, None) => {
                lane.emit_whole(write.at, Operation::Insert, slot, write.change)?
            }
        }
        let (won, lost) = if wins { (new, local) } else { (local, new) };

        if conflict != Conflict::DeleteRowMissing {
            self.losers.add(Loss { conflict, key: lane.show_key(slot), lost, won, row });
        }
        lane.count(conflict);
        Ok(wins)
    }

    /// The slot of the key as `row` spells it, which a collation may let differ from that in `slot`.
    fn as_stored(&self, lane: &mut Lane<'_, '_>, slot: usize, row: Image<'_>) -> usize {
        let route = &lane.mapping.route;
        let cells = self.columns.iter().zip(values::of_target(route, &self.columns, row));
        let stored = cells.filter(|(at, _)| route.matched.contains(at));

        let spelled = stored.zip(lane.keys.get(slot).cells()).map(|((&at, stored), sent)| {
            let is_same = are_equal((route.source.columns[at].data_type, sent), stored);
            if is_same { sent } else { stored.1 }
        });
        let mut key = ImageBuffer::default();
        let span = key.build(spelled);
        lane.keys.slot(key.get(span).cells())
    }

    /// The writes to one key that no version follows in this run. If its row `is_replaced` already,
    /// or the target did not write it last, then any version would win.
    fn judge_unversioned(
        &mut self,
        lane: &mut Lane<'_, '_>,
        writes: &[Write<'_>],
        [is_replaced, is_ours]: [bool; 2],
        rows: &Found,
    ) -> Result<(), Failure> {
        let first = writes[0];
        let transaction = &lane.batch.transactions[lane.batch.transaction_of(first.at)];
        let has_ended = transaction.after.is_some() && transaction.changes_end <= lane.end;
        let fits = is_replaced || self.finds(lane, first, rows.get(first.slot), is_ours);

        if !has_ended && (is_ours || !fits) {
            let held = writes.iter().map(|it| Images { operation: it.operation, ..it.change });
            return Ok(self.held.add(lane.keys.get(first.slot), held).map_err(cannot_hold)?);
        }
        if !fits {
            let conflict = first.conflict(rows.get(first.slot).is_some());
            let cause = lane.uncovered(conflict, first.slot, first.operation, NO_VERSION);
            return Err(Failure::Change(first.at, cause));
        }
        if has_ended && transaction.begin.origin.is_none() {
            self.lacks_versions = self.lacks_versions.map(|_| true);
        }
        writes.iter().try_for_each(|write| write.pass(lane))
    }

    /// Whether the target's row is as the write found the source's. An old value that was not logged
    /// may differ if the row `is_ours`.
    fn finds(
        &self,
        lane: &Lane<'_, '_>,
        write: Write<'_>,
        stored: Option<Image<'_>>,
        is_ours: bool,
    ) -> bool {
        let route = &lane.mapping.route;
        let Some(row) = stored else { return write.operation == Operation::Insert };

        let before =
            self.columns.iter().map(|&at| values::of_source(route, at, write.change.before));
        let mut pairs = before.zip(values::of_target(route, &self.columns, row));

        write.operation != Operation::Insert
            && pairs.all(|(before, stored)| {
                (before.1 == Cell::Absent && !is_ours) || are_equal(before, stored)
            })
    }
}

impl Write<'_> {
    fn pass(&self, lane: &mut Lane<'_, '_>) -> Result<(), Failure> {
        let Self { at, slot, operation, change } = *self;

        if operation == Operation::Insert && !change.before.is_empty() {
            return lane.emit_whole(at, operation, slot, change);
        }
        lane.emit(at, operation, slot, change.after.cells());
        Ok(())
    }

    fn conflict(&self, row_exists: bool) -> Conflict {
        match (self.operation, row_exists) {
            (Operation::Insert, _) => Conflict::InsertRowExists,
            (Operation::Update, true) => Conflict::UpdateRowExists,
            (Operation::Update, false) => Conflict::UpdateRowMissing,
            (Operation::Delete, true) => Conflict::DeleteRowExists,
            (Operation::Delete, false) => Conflict::DeleteRowMissing,
        }
    }
}

fn steps<'e>(lane: &mut Lane<'_, '_>, events: &[Event<'e>]) -> Result<Vec<Step<'e>>, Failure> {
    let (mut steps, width) = (Vec::with_capacity(events.len()), lane.mapping.route.matched.len());

    for event in events {
        match *event {
            Event::Change(at, change) => {
                let write = |slot, operation| Step::Write(Write { at, slot, operation, change });
                lane.counts.count(change.operation);

                match lane.slots(at, change)? {
                    [old, new] if old == new => steps.push(write(old, change.operation)),
                    [old, new] => {
                        steps.extend([write(old, Operation::Delete), write(new, Operation::Insert)])
                    }
                }
            }
            Event::Version(at, table, row, operation) => {
                if let Some(version) =
                    Version::decode(table.columns.iter().zip(row.cells()).skip(width))
                {
                    let slot = lane.keys.slot(row.cells().take(width));
                    // A source that logs only its own versions inserts one that replaces ours.
                    let is_first = operation == Operation::Insert && version.seen == 0;
                    steps.push(Step::Version(at, slot, version, is_first));
                }
            }
        }
    }
    Ok(steps)
}

fn writes_of(held: &Released, slot: usize, at: usize) -> impl Iterator<Item = Step<'_>> {
    held.writes()
        .map(move |change| Step::Write(Write { at, slot, operation: change.operation, change }))
}

fn cannot_hold(cause: io::Error) -> Error {
    Error::fatal(CannotHold(cause))
}

/// The keys whose versions are looked up. One that is new to the source is new to the target too,
/// but for a conflict. Then its version is refused as a duplicate, and the next try is wary.
fn maybe_known(
    steps: &[Step<'_>],
    slots: usize,
    is_wary: bool,
) -> impl Iterator<Item = usize> + use<> {
    let mut is_new = vec![false; slots];

    for step in steps {
        if let Step::Version(_, slot, _, true) = *step {
            is_new[slot] = !is_wary;
        }
    }
    (0..slots).filter(move |&slot| !is_new[slot])
}

/// The keys whose rows must be read: those with a conflict, or with a write that no version follows.
fn doubtful(steps: &[Step<'_>], locked: &[Option<Version>]) -> impl Iterator<Item = usize> + use<> {
    let (mut clashes, mut waits) = (vec![false; locked.len()], vec![false; locked.len()]);

    for step in steps {
        match *step {
            Step::Write(write) => waits[write.slot] = true,
            Step::Version(_, slot, new, _) => {
                clashes[slot] |= locked[slot].is_some_and(|local| new.clashes_with(local));
                waits[slot] = false;
            }
        }
    }
    (0..locked.len()).filter(move |&slot| clashes[slot] || mem::take(&mut waits[slot]))
}
