//! Packs steps into sets that succeed only if each step would have, one by one and in order.
//!
//! A *stretch* names no row twice, so its steps cannot meet on a key. Its inserts go first and its
//! deletes last, so a unique value that a step frees is not free too early. That order can fail
//! where the source's would not, which costs a search but decides nothing.
//!
//! Where the order is free, a step joins the first stretch after those that name its row, and a set's
//! rows go in the order of the target's index.

use std::hash::{BuildHasher, Hash, Hasher};
use std::mem;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use ogg_connectors::{Action, Route, Row};
use ogg_core::row::{Cell, Image};
use ogg_mapping::Mapping;

use super::Step;
use crate::fold::{is_complete, rank};

const ORDER: [Action; 4] = [Action::Insert, Action::Update, Action::Move, Action::Delete];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Source,
    /// Rows cannot affect each other, so only the steps of one key need keep their order.
    Free,
}

pub struct Set<'a> {
    mapping: &'a Mapping,
    action: Action,
    rows: Vec<Row<'a>>,
    /// For each row, the index of the first step that it stands for.
    pub steps: Vec<usize>,
}

impl Set<'_> {
    pub fn write(&self) -> (&Mapping, Action, &[Row<'_>]) {
        let moves_many = self.action == Action::Move && self.rows.len() > 1;
        let action = if moves_many { Action::Rewrite } else { self.action };

        (self.mapping, action, &self.rows)
    }

    fn sort(&mut self) {
        let ranks = self.rows.iter().map(|row| rank(&self.mapping.route, row.old));
        let mut ranks = Vec::from_iter(ranks.zip(0_usize..));
        ranks.sort_unstable_by_key(|(rank, _)| *rank);

        (self.rows, self.steps) =
            ranks.into_iter().map(|(_, at)| (self.rows[at], self.steps[at])).unzip();
    }
}

/// The latest row that has a key, and whether that is the key that it is found by.
#[derive(Clone, Copy)]
struct Holder {
    stretch: usize,
    set: usize,
    row: usize,
    finds: bool,
}

#[derive(Default)]
struct Packer<'a> {
    stretches: Vec<Vec<Set<'a>>>,
    /// The stretches before this one take no more steps.
    open: usize,
    /// By the hash of a key. Two keys with one hash only put a step in a later stretch.
    holders: HashMap<u64, Holder>,
    hasher: RandomState,
}

pub fn pack<'a>(steps: &[Step<'a>], order: Order) -> Vec<Set<'a>> {
    let mut packer = Packer::default();
    let only_inserts = steps.iter().all(|step| step.action == Action::Insert);

    for (index, step) in steps.iter().enumerate() {
        // Rows that move together can pass unique values between them, which one by one they cannot.
        let moves_alone = step.action == Action::Move && step.route.target.unique_keys.len() > 1;

        if step.manner.alone || moves_alone {
            packer.push(packer.stretches.len(), index, step);
            packer.open = packer.stretches.len();
        } else if only_inserts {
            packer.push(packer.open, index, step);
        } else {
            packer.add(index, step, order);
        }
    }
    for stretch in &mut packer.stretches {
        stretch.sort_by_key(|set| ORDER.iter().position(|action| *action == set.action));
    }
    let mut sets = Vec::from_iter(packer.stretches.into_iter().flatten());

    if order == Order::Free {
        sets.iter_mut().filter(|set| set.action != Action::Insert).for_each(Set::sort);
    }
    sets
}

impl<'a> Packer<'a> {
    fn add(&mut self, index: usize, step: &Step<'a>, order: Order) {
        let Step { route, action, row, .. } = *step;
        let old = (action != Action::Insert).then(|| (self.hash(key(route, row.old)), true));
        let new = matches!(action, Action::Insert | Action::Move).then(|| {
            let cells = key(route, row.new).zip(key(route, row.old));
            (self.hash(cells.map(|(new, old)| new.or(old))), false)
        });
        let keys = || old.into_iter().chain(new);

        // Equal rows of a keyless table can be found together, or made together.
        let rivals = keys().filter_map(|(hash, finds)| {
            let holder = self.holders.get(&hash).filter(|it| it.stretch >= self.open)?;
            (route.unique || holder.finds != finds).then_some(*holder)
        });
        let stretch = match rivals.max_by_key(|holder| holder.stretch) {
            Some(holder) if self.supersede(holder, step) => return,
            Some(holder) => holder.stretch + 1,
            None => self.open,
        };
        if order == Order::Source {
            self.open = stretch;
        }

        let (set, row) = self.push(stretch, index, step);
        for (hash, finds) in keys() {
            self.holders.insert(hash, Holder { stretch, set, row, finds });
        }
    }

    fn hash(&self, key: impl Iterator<Item = Cell<'a>>) -> u64 {
        hash(self.hasher.build_hasher(), key)
    }

    /// An update stands in for the insert or update before it, if nothing but its key could have
    /// made that one fail.
    fn supersede(&mut self, holder: Holder, step: &Step<'a>) -> bool {
        let Set { mapping, action, rows, .. } = &mut self.stretches[holder.stretch][holder.set];
        let (route, earlier) = (&mapping.route, &mut rows[holder.row]);
        let earlier_key = if *action == Action::Insert { earlier.new } else { earlier.old };

        let supersedes = step.manner.folds
            && step.action == Action::Update
            && matches!(action, Action::Insert | Action::Update)
            && route.id == step.route.id
            && route.unique
            && key(route, earlier_key).eq(key(route, step.row.old))
            && is_complete(route, step.row.new)
            && !has_forbidden_null(route, earlier.new);

        if supersedes {
            earlier.new = step.row.new;
        }
        supersedes
    }

    /// `stretch` may be the next one.
    #[inline]
    fn push(&mut self, stretch: usize, index: usize, step: &Step<'a>) -> (usize, usize) {
        let Step { mapping, route, action, .. } = *step;

        if stretch == self.stretches.len() {
            self.stretches.push(Vec::new());
        }
        let sets = &mut self.stretches[stretch];
        let found =
            sets.iter().position(|it| it.mapping.route.id == route.id && it.action == action);
        let place = found.unwrap_or_else(|| {
            sets.push(Set { mapping, action, rows: Vec::new(), steps: Vec::new() });
            sets.len() - 1
        });

        let set = &mut sets[place];
        set.rows.push(step.row);
        set.steps.push(index);
        (place, set.rows.len() - 1)
    }
}

pub fn hash<'a>(mut hasher: impl Hasher, key: impl Iterator<Item = Cell<'a>>) -> u64 {
    key.for_each(|cell| cell.hash(&mut hasher));
    hasher.finish()
}

/// The cells that find a row.
pub fn key<'a>(route: &'a Route, image: Image<'a>) -> impl Iterator<Item = Cell<'a>> {
    let (mut cells, mut next) = (image.padded(), 0);

    route.matched.iter().filter_map(move |&column| {
        let passed = column - mem::replace(&mut next, column + 1);
        cells.nth(passed)
    })
}

fn has_forbidden_null(route: &Route, image: Image<'_>) -> bool {
    let is_required =
        |target: &Option<usize>| target.is_some_and(|it| !route.target.columns[it].nullable);
    route.columns.iter().zip(image.cells()).any(|(to, cell)| cell == Cell::Null && is_required(to))
}
