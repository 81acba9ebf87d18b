//! One mapping's share of a run: its keys, their rows on the target, and what comes of its changes.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use ogg_connectors::{Apply, Error, Fault, Route, WriteId};
use ogg_core::origin::Conflict;
use ogg_core::row::{Cell, Image, ImageBuffer, ImageSpan, Operation};
use ogg_core::schema::TableDef;
use ogg_core::stats::Counts;
use ogg_mapping::{Mapped, Mapping, MappingError};

use super::Resolved;
use super::reads::Found;
use crate::batch::Batch;
use crate::fold::Unlogged;
use crate::writes::{Failure, Images, unlogged};

/// Each with the index of its change in the batch.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    Change(usize, Images<'a>),
    /// A row of the source's table of versions.
    Version(usize, &'a TableDef, Image<'a>, Operation),
}

#[derive(Debug, thiserror::Error)]
#[error("It is a conflict, {0}, that no rule covers: {1}")]
struct Uncovered(Conflict, &'static str);

/// Numbers the distinct keys of a run from zero.
#[derive(Default)]
pub struct Keys {
    /// Each with the hash of its key.
    slots: HashTable<(u64, usize)>,
    hasher: RandomState,
    /// They have only the key's cells, one after the other.
    images: ImageBuffer,
    spans: Vec<ImageSpan>,
    scratch: ImageBuffer,
}

impl Keys {
    pub fn with_capacity(keys: usize) -> Self {
        Self {
            slots: HashTable::with_capacity(keys),
            spans: Vec::with_capacity(keys),
            ..Self::default()
        }
    }

    pub fn slot<'c>(&mut self, cells: impl Iterator<Item = Cell<'c>>) -> usize {
        self.scratch.clear();
        let span = self.scratch.build(cells);
        let key = self.scratch.get(span);
        let hash = self.hasher.hash_one(key.bytes());
        let is_key = |&(_, slot): &(u64, usize)| self.images.get(self.spans[slot]) == key;

        let entry = self.slots.entry(hash, is_key, |(hash, _)| *hash).or_insert_with(|| {
            self.spans.push(self.images.copy(key));
            (hash, self.spans.len() - 1)
        });
        entry.get().1
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn get(&self, slot: usize) -> Image<'_> {
        self.images.get(self.spans[slot])
    }
}

pub struct Lane<'l, 'a> {
    pub batch: &'l Batch,
    pub mapping: &'a Arc<Mapping>,
    /// The index past the run's last change.
    pub end: usize,
    /// What its own reads and writes go by.
    pub id: WriteId,
    /// Every key is looked up, even one that the target should not have.
    pub is_wary: bool,
    pub keys: Keys,
    pub counts: Counts,
    pub resolved: &'l mut Resolved<'a>,
}

impl Lane<'_, '_> {
    /// The slots of the key that a change finds, and of the one that it leaves.
    pub fn slots(&mut self, at: usize, change: Images<'_>) -> Result<[usize; 2], Failure> {
        let (mapping, old) = (self.mapping, change.old());
        let matched = &mapping.route.matched;

        if let Some(&column) = matched.iter().find(|&&column| old.cell(column) == Cell::Absent) {
            return Err(unlogged(at, mapping, Unlogged(column)));
        }
        let old_key = matched.iter().map(|&column| old.cell(column));
        let new_key = matched.iter().map(|&column| change.after.cell(column).or(old.cell(column)));
        let slot = self.keys.slot(old_key.clone());

        Ok([slot, if old_key.eq(new_key.clone()) { slot } else { self.keys.slot(new_key) }])
    }

    /// Reads, of the mapping's rows in these slots, what its source's `columns` are written to.
    pub fn read(
        &mut self,
        target: &mut dyn Apply,
        slots: impl Iterator<Item = usize>,
        columns: &[usize],
    ) -> Result<Found, Error> {
        let (route, mut images) = (&self.mapping.route, ImageBuffer::default());
        let mut slots = Vec::from_iter(slots);
        slots.sort_by_cached_key(|&slot| rank(self.keys.get(slot)));

        let spans = Vec::from_iter(
            slots.into_iter().map(|it| (it, images.build(spread(route, self.keys.get(it))))),
        );
        let keys = Vec::from_iter(spans.into_iter().map(|(slot, span)| (slot, images.get(span))));
        let read = Vec::from_iter(columns.iter().filter_map(|&column| route.columns[column]));

        self.resolved.reads.find((target, self.id), route, &read, &keys, self.keys.len())
    }

    /// Has the row in `slot` changed. Its old values are left out, as the target may have others.
    pub fn emit<'c>(
        &mut self,
        at: usize,
        operation: Operation,
        slot: usize,
        after: impl Iterator<Item = Cell<'c>>,
    ) {
        let (run, none) = (&mut self.resolved.run, ImageSpan::default());

        let before = match operation {
            Operation::Insert => none,
            _ => run.images.build(spread(&self.mapping.route, self.keys.get(slot))),
        };
        let after = if operation == Operation::Delete { none } else { run.images.build(after) };
        run.rows.push((at, self.mapping, Mapped { operation, before, after, tokens: none }));
    }

    /// Has the row in `slot` take all the values that an insert or update left, changed or not.
    pub fn emit_whole(
        &mut self,
        at: usize,
        operation: Operation,
        slot: usize,
        change: Images<'_>,
    ) -> Result<(), Failure> {
        let mapping = self.mapping;
        let cells = whole(&mapping.route, change);
        let mut written = cells.clone().zip(&mapping.route.columns);

        match written.position(|(cell, to)| cell == Cell::Absent && to.is_some()) {
            Some(column) if !mapping.may_omit() => Err(unlogged(at, mapping, Unlogged(column))),
            _ => {
                self.emit(at, operation, slot, cells);
                Ok(())
            }
        }
    }

    pub fn count(&mut self, conflict: Conflict) {
        self.counts.conflicts[conflict as usize] += 1;
    }

    /// REPERROR knows it as a duplicate or as a missing row, as it would in GoldenGate.
    pub fn uncovered(
        &self,
        conflict: Conflict,
        slot: usize,
        operation: Operation,
        why: &'static str,
    ) -> Box<MappingError> {
        let (from, to) = (self.mapping.flow.source.clone(), self.mapping.flow.target.clone());
        let fault = if conflict == Conflict::InsertRowExists {
            Fault::Duplicate
        } else {
            Fault::RowMissing
        };
        let cause = Error::new(fault, Uncovered(conflict, why));

        let (operation, key) = (operation.to_string(), self.show_key(slot));
        MappingError::RowRefused { from, to, operation, key, cause }.into()
    }

    /// `id = 4711`
    pub fn show_key(&self, slot: usize) -> String {
        let Route { source, matched, .. } = &self.mapping.route;
        let shown = matched.iter().zip(self.keys.get(slot).cells()).map(|(&at, cell)| {
            format!("{} = {}", source.columns[at].name, cell.shown(source.columns[at].data_type))
        });
        Vec::from_iter(shown).join(", ")
    }
}

/// The row that an insert or update leaves, with the values that were not logged again.
pub fn whole<'c>(
    route: &Route,
    change: Images<'c>,
) -> impl Iterator<Item = Cell<'c>> + Clone + use<'c> {
    let cells = change.after.padded().zip(change.before.padded());
    cells.map(|(new, old)| new.or(old)).take(route.columns.len())
}

/// Puts keys roughly in the order of an index, as a cell's length comes before its digits.
pub fn rank(key: Image<'_>) -> u128 {
    let mut start = [0; size_of::<u128>()];
    start.iter_mut().zip(key.bytes()).for_each(|(to, from)| *to = *from);
    u128::from_be_bytes(start)
}

/// A key's cells at their places among the source's columns.
fn spread<'k>(route: &Route, key: Image<'k>) -> impl Iterator<Item = Cell<'k>> {
    let (mut cells, end) = (key.cells(), route.matched.last().map_or(0, |last| last + 1));

    (0..end).map(move |column| match route.matched.contains(&column) {
        true => cells.next().unwrap_or(Cell::Absent),
        false => Cell::Absent,
    })
}
