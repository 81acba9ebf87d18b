//! Folds the changes to one table into at most one for each row.
//!
//! A row is followed from the key that the target knows it by to the key that it ends with, so key
//! changes, chains and swaps need no order. Applied as deletes, rewrites, updates and then inserts,
//! the result is the table that the changes give one by one. Equal rows of a keyless table are
//! interchangeable, so any of them may stand for another.
//!
//! Two rows can have one key for a moment if the source does not enforce it, as with KEYCOLS. So a
//! change is never folded into a row that its before image contradicts. Should that guess be wrong,
//! the target misses a row, and the changes are applied in shorter runs.

#[cfg(test)]
mod tests;

use std::hash::BuildHasher;
use std::iter::successors;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use ogg_connectors::{Action, Route, Row};
use ogg_core::row::{Cell, Image, ImageBuffer, ImageSpan, Operation};
use ogg_core::schema::DataType;

/// The order in which the actions must be applied.
pub const PHASES: [Action; 4] = [Action::Delete, Action::Rewrite, Action::Update, Action::Insert];

/// Of the rows that share a key, only this many are compared with a before image.
const TWINS_COMPARED_MAX: usize = 64;

/// The source column whose old value a change lacks, though the row cannot be found without it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unlogged(pub usize);

/// One row's history so far.
#[derive(Default)]
struct Life<'a> {
    /// The key that the target knows it by. `None` if it was inserted here.
    origin: Option<ImageSpan>,
    /// Its key now, once it has been indexed. `None` after a delete.
    key: Option<ImageSpan>,
    /// `None` after a delete.
    newest: Option<Image<'a>>,
    /// The before image that came with `newest`.
    before: Image<'a>,
    /// Where to find the cells that `newest` lacks, as an index of `Fold::older`.
    older: Option<u32>,
    /// The next living row with the same key.
    twin: Option<u32>,
}

impl Life<'_> {
    /// Whether `image` can show this row as it is now.
    #[inline]
    fn agrees_with(&self, image: Image<'_>) -> bool {
        let newest = self.newest.unwrap_or_default();
        let known = newest.padded().zip(self.before.padded()).map(|(new, old)| new.or(old));

        image == newest
            || image.cells().zip(known).all(|(one, other)| one.or(other) == other.or(one))
    }
}

/// The living rows with one key.
struct Slot {
    hash: u64,
    key: ImageSpan,
    first: Option<u32>,
}

pub struct Fold<'a> {
    route: &'a Route,
    lives: Vec<Life<'a>>,
    /// Inserts are indexed only once something needs to find them, which many tables never do.
    indexed: usize,
    slots: HashTable<Slot>,
    hasher: RandomState,
    /// Images that have only the matched cells.
    keys: ImageBuffer,
    /// Chains of earlier images. They are merged once, at the end, however often a row changes.
    older: Vec<(Image<'a>, Option<u32>)>,
    /// Whether a change has been taken to be to another row than those that had its key.
    has_doubts: bool,
}

impl<'a> Fold<'a> {
    pub fn new(route: &'a Route) -> Self {
        Self {
            route,
            lives: Vec::new(),
            indexed: 0,
            slots: HashTable::new(),
            hasher: RandomState::default(),
            keys: ImageBuffer::default(),
            older: Vec::new(),
            has_doubts: false,
        }
    }

    #[inline]
    pub fn add(
        &mut self,
        operation: Operation,
        before: Image<'a>,
        after: Image<'a>,
    ) -> Result<(), Unlogged> {
        if operation == Operation::Insert {
            self.lives.push(Life { newest: Some(after), ..Life::default() });
            return Ok(());
        }
        self.index_inserts()?;

        let old_key = self.store_key(if before.is_empty() { after } else { before }.padded())?;
        let slot_hash = self.hash(old_key);
        let at = self.take_living(old_key, slot_hash, before).unwrap_or_else(|| {
            self.lives.push(Life { origin: Some(old_key), ..Life::default() });
            self.indexed = self.lives.len();
            self.lives.len() - 1
        });

        if operation == Operation::Delete {
            (self.lives[at].key, self.lives[at].newest) = (None, None);
            return Ok(());
        }
        let life = &mut self.lives[at];
        life.before = before;
        life.older =
            life.newest.replace(after).filter(|_| !is_complete(self.route, after)).map(|earlier| {
                self.older.push((earlier, life.older));
                self.older.len() as u32 - 1
            });

        if before.is_empty() {
            self.put_living(at, old_key, slot_hash);
        } else {
            let key =
                self.store_key(after.padded().zip(before.padded()).map(|(new, old)| new.or(old)))?;
            self.put_living(at, key, self.hash(key));
        }
        Ok(())
    }

    /// With `lift_updates`, no row is updated in place, so unique values can pass between rows.
    pub fn finish(mut self, lift_updates: bool) -> Net<'a> {
        let target = &self.route.target;
        let stored_columns =
            target.columns.iter().filter(|it| it.column.derivation.is_none()).count();
        // Deleting and inserting a row would reset the columns that only the target has.
        let replaceable = stored_columns == self.route.columns.iter().flatten().count();

        if replaceable && !lift_updates && !self.has_doubts {
            self.pair_deletes_with_inserts();
        }
        let mut net = Net::default();

        for life in &self.lives {
            let new = life.newest.map(|newest| match life.older {
                None => NewImage::Logged(newest),
                older => NewImage::Merged(self.merge(newest, older, &mut net.merged)),
            });
            let moved = life
                .origin
                .zip(life.key)
                .is_some_and(|(old, key)| self.keys.get(old) != self.keys.get(key));
            let mut push = |action, old: Option<ImageSpan>, new| {
                let rank = old.map_or(0, |old| rank(self.route, self.keys.get(old)));
                net.sets[phase_of(action)].push(NetRow { rank, old: old.unwrap_or_default(), new });
            };

            match (life.origin, new) {
                (None, None) => {}
                (None, Some(new)) => push(Action::Insert, None, new),
                (old, None) => push(Action::Delete, old, NewImage::NONE),
                (old, Some(new)) if !moved && !lift_updates => push(Action::Update, old, new),
                (old, Some(new))
                    if replaceable && is_complete(self.route, new.get(&net.merged)) =>
                {
                    push(Action::Delete, old, NewImage::NONE);
                    push(Action::Insert, None, new);
                }
                (old, Some(new)) => push(Action::Rewrite, old, new),
            }
        }

        for action in [Action::Delete, Action::Update] {
            net.sets[phase_of(action)].sort_unstable_by_key(|row| row.rank);
        }
        Net { keys: self.keys, ..net }
    }

    /// A delete and an insert of one key are cheaper as an update, which may leave indexes alone.
    fn pair_deletes_with_inserts(&mut self) {
        let is_deleted = |life: &Life<'_>| life.origin.is_some() && life.newest.is_none();

        if !self.route.unique || !self.lives.iter().any(is_deleted) || self.index_inserts().is_err()
        {
            return;
        }
        for at in 0..self.lives.len() {
            let Some(origin) = self.lives[at].origin.filter(|_| is_deleted(&self.lives[at])) else {
                continue;
            };
            let heir = self.take_living(origin, self.hash(origin), Image::EMPTY);

            // An insert that leaves a column to its default must not keep the old value.
            let is_new = |life: &Life<'_>| {
                life.origin.is_none() && life.newest.is_some_and(|it| is_complete(self.route, it))
            };

            if let Some(heir) = heir.filter(|&heir| is_new(&self.lives[heir])) {
                self.lives[heir].origin = self.lives[at].origin.take();
            }
        }
    }

    #[inline]
    fn index_inserts(&mut self) -> Result<(), Unlogged> {
        while let Some(life) = self.lives.get(self.indexed) {
            let key = self.store_key(life.newest.unwrap_or_default().padded())?;
            self.put_living(self.indexed, key, self.hash(key));
            self.indexed += 1;
        }
        Ok(())
    }

    #[inline]
    fn store_key(&mut self, cells: impl Iterator<Item = Cell<'a>>) -> Result<ImageSpan, Unlogged> {
        store_key(self.route, cells, &mut self.keys)
    }

    #[inline]
    fn hash(&self, key: ImageSpan) -> u64 {
        self.hasher.hash_one(self.keys.get(key).bytes())
    }

    /// Takes the row with this key that `before` shows. `None` if that is one that only the target has.
    #[inline]
    fn take_living(&mut self, key: ImageSpan, hash: u64, before: Image<'_>) -> Option<usize> {
        let (keys, lives) = (&self.keys, &self.lives);
        let slot = self.slots.find_mut(hash, |slot| keys.get(slot.key) == keys.get(key))?;

        // Each with the one before it in the chain.
        let twins = successors(Some((None, slot.first? as usize)), |&(_, at)| {
            Some((Some(at), lives[at].twin? as usize))
        });
        let mut twins = twins.take(TWINS_COMPARED_MAX);
        let is_targets =
            |at: usize| lives[at].origin.is_some_and(|it| keys.get(it) == keys.get(key));

        let shown = twins.clone().find(|&(_, at)| {
            let life = &lives[at];
            (life.twin.is_none() && is_targets(at)) || life.agrees_with(before)
        });
        let Some((previous, at)) = shown.or_else(|| twins.find(|&(_, at)| is_targets(at))) else {
            self.has_doubts = true;
            return None;
        };
        let next = lives[at].twin;

        *previous.map_or(&mut slot.first, |it| &mut self.lives[it].twin) = next;
        Some(at)
    }

    #[inline]
    fn put_living(&mut self, at: usize, key: ImageSpan, hash: u64) {
        let is_key = |slot: &Slot| self.keys.get(slot.key) == self.keys.get(key);
        let slot = self.slots.entry(hash, is_key, |slot| slot.hash).or_insert(Slot {
            hash,
            key,
            first: None,
        });

        self.lives[at].key = Some(key);
        self.lives[at].twin = slot.into_mut().first.replace(at as u32);
    }

    fn merge(
        &self,
        newest: Image<'a>,
        mut older: Option<u32>,
        merged: &mut ImageBuffer,
    ) -> ImageSpan {
        let mut cells: Vec<_> = newest.padded().take(self.route.columns.len()).collect();

        while let Some(at) = older {
            let image;
            (image, older) = self.older[at as usize];
            cells
                .iter_mut()
                .zip(image.cells())
                .for_each(|(cell, earlier)| *cell = cell.or(earlier));
        }
        merged.build(cells)
    }
}

/// Stores the image that has the matched cells of `cells`, and no others.
#[inline]
pub fn store_key<'c>(
    route: &Route,
    cells: impl Iterator<Item = Cell<'c>>,
    keys: &mut ImageBuffer,
) -> Result<ImageSpan, Unlogged> {
    let mut cells = cells.enumerate();

    for &column in &route.matched {
        for (at, cell) in cells.by_ref() {
            match (at == column, cell) {
                (false, _) => keys.push(Cell::Absent),
                (true, Cell::Absent) => {
                    keys.finish();
                    return Err(Unlogged(column));
                }
                (true, _) => {
                    keys.push(cell);
                    break;
                }
            }
        }
    }
    Ok(keys.finish())
}

#[inline]
pub fn is_complete(route: &Route, image: Image<'_>) -> bool {
    route
        .columns
        .iter()
        .zip(image.padded())
        .all(|(target, cell)| target.is_none() || cell != Cell::Absent)
}

/// Puts keys roughly in the order of the target's index, so that it visits each page once.
#[inline]
pub fn rank(route: &Route, key: Image<'_>) -> u64 {
    let first = route
        .matched
        .first()
        .and_then(|&at| Some((&route.source.columns[at], key.cells().nth(at)?)));
    let Some((column, Cell::Value(value))) = first else { return 0 };

    match column.data_type.resolve(value) {
        (DataType::Integer, digits) => digits.iter().fold(0, |number: u64, digit| {
            number.wrapping_mul(10).wrapping_add(u64::from(digit & 0xF))
        }),
        (_, bytes) => {
            bytes.iter().chain(&[0; 8]).take(8).fold(0, |rank, &byte| rank << 8 | u64::from(byte))
        }
    }
}

fn phase_of(action: Action) -> usize {
    match action {
        Action::Delete => 0,
        Action::Rewrite => 1,
        Action::Update | Action::Move => 2,
        Action::Insert => 3,
    }
}

#[derive(Clone, Copy)]
enum NewImage<'a> {
    Logged(Image<'a>),
    Merged(ImageSpan),
}

impl<'a> NewImage<'a> {
    const NONE: Self = Self::Logged(Image::EMPTY);

    fn get(self, merged: &'a ImageBuffer) -> Image<'a> {
        match self {
            Self::Logged(image) => image,
            Self::Merged(span) => merged.get(span),
        }
    }
}

struct NetRow<'a> {
    rank: u64,
    old: ImageSpan,
    new: NewImage<'a>,
}

/// What is left to do to a table.
#[derive(Default)]
pub struct Net<'a> {
    keys: ImageBuffer,
    merged: ImageBuffer,
    sets: [Vec<NetRow<'a>>; PHASES.len()],
}

impl Net<'_> {
    pub fn rows(&self, action: Action) -> Vec<Row<'_>> {
        let rows = self.sets[phase_of(action)].iter();
        rows.map(|row| Row { old: self.keys.get(row.old), new: row.new.get(&self.merged) })
            .collect()
    }
}
