//! Applies the changes of tables whose errors need not stop Replicat.
//!
//! Each change meets the fate that it would meet if all were applied one by one in the source's
//! order. They still go in sets: a *window* of steps is written under a savepoint, and only a window
//! that fails is taken back and cut, where the target says or else in half. A step is judged only
//! once it has failed alone, with all before it applied. Windows shrink as failures get closer.
//! Once a table's rows have been missing or in the way, its steps are sifted first.

mod remedy;
pub mod rules;
mod sets;
mod sift;

use std::collections::HashMap;
use std::sync::Arc;

use ogg_connectors::{Action, Apply, Error, Fault, Route, RouteId, Row, Savepoint, WriteId};
use ogg_core::row::{Cell, Image, Operation};
use ogg_mapping::Mapping;

use crate::fold::Unlogged;
use crate::writes::Images;
use remedy::{Remedied, remedy};
use rules::Remedies;
use sets::Order;
use sift::{Run, sift};

const FIRST_WINDOW: usize = 1024;
const WINDOW_MAX: usize = 64 << 10;

/// So many steps are sifted after a row was missing or in the way.
const SIFTED_STEPS: usize = 2 * WINDOW_MAX;

/// Sorting fewer steps than this would not pay for asking whether their order is free.
const SORTED_STEPS_MIN: usize = 2048;

/// How the changes of one mapping are guarded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Manner {
    remedies: Remedies,
    /// Whether an update may stand in for the change before it.
    folds: bool,
    /// Whether each change needs a statement of its own.
    alone: bool,
}

/// One change to one target table.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// The batch's change that it comes from.
    pub at: usize,
    pub mapping: &'a Arc<Mapping>,
    route: &'a Route,
    manner: Manner,
    /// Never a rewrite.
    action: Action,
    row: Row<'a>,
}

impl<'a> Step<'a> {
    pub fn new(
        at: usize,
        mapping: &'a Arc<Mapping>,
        manner: Manner,
        change: Images<'a>,
    ) -> Result<Self, Unlogged> {
        let (route, new) = (&mapping.route, change.after);
        let old = if change.operation == Operation::Insert { Image::EMPTY } else { change.old() };
        let unlogged = || sets::key(route, old).position(|cell| cell == Cell::Absent);
        let keeps_key = || {
            change.before.is_empty()
                || sets::key(route, old)
                    .zip(sets::key(route, new))
                    .all(|(old, new)| new.or(old) == old)
        };

        let action = match change.operation {
            Operation::Insert => Action::Insert,
            _ if let Some(place) = unlogged() => return Err(Unlogged(route.matched[place])),
            Operation::Delete => Action::Delete,
            Operation::Update if keeps_key() => Action::Update,
            Operation::Update => Action::Move,
        };
        Ok(Self { at, mapping, route, manner, action, row: Row { old, new } })
    }
}

/// What became of a step that failed.
pub enum Fate {
    Remedied,
    /// HANDLECOLLISIONS lets it pass, but could not insert its row.
    Incomplete(Error),
    Refused(Error),
}

/// What has been learnt about the target's tables on one connection.
#[derive(Default)]
pub struct Guard {
    tables: HashMap<RouteId, Experience>,
    takes_any_row: HashMap<RouteId, bool>,
    /// How many sets have been written since this was last taken.
    pub sets_written: usize,
}

#[derive(Clone, Copy)]
struct Experience {
    window: usize,
    /// Whether a window has failed for what sifting cannot foresee, so that it must grow slowly.
    is_wary: bool,
    /// How many more steps are to be sifted.
    to_sift: usize,
}

impl Experience {
    fn new(window: usize) -> Self {
        Self { window, is_wary: false, to_sift: 0 }
    }

    fn learn(&mut self, tried: usize, failure: Option<&Error>) {
        self.is_wary |= failure.is_some();

        self.window = match (failure, self.is_wary) {
            // A failure that names its row takes no search, so a larger window pays.
            (Some(Error { row: Some(_), .. }), _) => (3 * tried / 4).max(1),
            (Some(_), _) => tried.div_ceil(2),
            (None, true) => WINDOW_MAX.min(self.window + tried.div_ceil(4)),
            (None, false) => WINDOW_MAX.min(self.window + 3 * tried),
        };
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Until {
    Stray,
    End,
}

impl Guard {
    pub fn manner(
        &mut self,
        target: &mut dyn Apply,
        mapping: &Mapping,
        remedies: Remedies,
        alone: bool,
    ) -> Result<Manner, Error> {
        let (rules, route) = (&mapping.spec.errors, &mapping.route);
        let folds =
            rules::tolerate_only_missing_rows(rules) || self.takes_any_row(target, route)?;

        Ok(Manner { remedies, folds, alone: alone || route.target.fires_triggers })
    }

    /// `judge` is told of each step that fails, and ends the work by returning an error.
    /// All earlier writes must have been flushed.
    pub fn apply<'a, Stop: From<Error>>(
        &mut self,
        target: &mut dyn Apply,
        steps: &[Step<'a>],
        mut judge: impl FnMut(&Step<'a>, Fate) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let Some(first) = steps.first() else { return Ok(()) };
        let known = self.tables.get(&first.route.id).copied();
        let mut table = known.unwrap_or(Experience::new(FIRST_WINDOW));
        let mut steps = steps;

        if table.to_sift == 0 {
            let order = order_of(target, steps, SORTED_STEPS_MIN)?;
            steps = self.search(target, steps, order, &mut table, Until::Stray, &mut judge)?;
        }
        let order = order_of(target, steps, sift::STEPS_MIN)?;
        let unsifted = || vec![Run { steps: steps.into(), is_suspect: false }];
        table.to_sift = table.to_sift.saturating_sub(steps.len());

        for Run { steps, is_suspect } in sift(target, steps, order)?.unwrap_or_else(unsifted) {
            let mut suspects = Experience { is_wary: true, ..Experience::new(1) };
            let experience = if is_suspect { &mut suspects } else { &mut table };

            self.search(target, &steps, order, experience, Until::End, &mut judge)?;
            table.to_sift = table.to_sift.max(suspects.to_sift);
        }
        self.tables.insert(first.route.id, table);
        Ok(())
    }

    /// Applies steps as if in their order, and gives those that are left.
    fn search<'a, 's, Stop: From<Error>>(
        &mut self,
        target: &mut dyn Apply,
        steps: &'s [Step<'a>],
        order: Order,
        experience: &mut Experience,
        until: Until,
        judge: &mut impl FnMut(&Step<'a>, Fate) -> Result<(), Stop>,
    ) -> Result<&'s [Step<'a>], Stop> {
        // The ends of the pieces that a failed window is cut into, the nearest last.
        let mut cuts: Vec<usize> = Vec::new();
        // How many steps in a row have needed a remedy.
        let (mut start, mut streak) = (0, 0);

        while start < steps.len() {
            if streak > 1 {
                let ahead = &steps[start..steps.len().min(start + streak)];
                let count = remedy_in_advance(target, ahead)?;

                ahead[..count].iter().try_for_each(|step| judge(step, Fate::Remedied))?;
                (start, streak) = (start + count, if count == 0 { 0 } else { streak + count });
                cuts.retain(|cut| *cut > start);
                continue;
            }
            let cut = cuts.pop();
            let end = cut.unwrap_or(steps.len().min(start + experience.window));
            let sets = sets::pack(&steps[start..end], order);

            self.sets_written += sets.len();
            let failure = attempt(target, sets.iter().map(sets::Set::write))?;

            if let Some(Error { fault: Fault::RowMissing | Fault::Duplicate, .. }) = failure {
                experience.to_sift = SIFTED_STEPS;

                if until == Until::Stray {
                    break;
                }
            }
            if cut.is_none() {
                experience.learn(end - start, failure.as_ref());
            }
            match failure {
                None => (start, streak) = (end, 0),
                Some(error) if end - start == 1 => {
                    let fate = fate(target, &steps[start], error)?;
                    streak = if matches!(fate, Fate::Remedied) { streak + 1 } else { 0 };

                    judge(&steps[start], fate)?;
                    start = end;
                }
                Some(error) => {
                    cuts.extend(cut);
                    let (from, to) = match culprit(target, &sets, &error)? {
                        Some(step) => (start + step, start + step + 1),
                        None => (start.midpoint(end), end),
                    };
                    cuts.extend([to, from].into_iter().filter(|at| *at > start));
                    cuts.dedup();
                }
            }
        }
        Ok(&steps[start..])
    }

    fn takes_any_row(&mut self, target: &mut dyn Apply, route: &Route) -> Result<bool, Error> {
        if let Some(known) = self.takes_any_row.get(&route.id) {
            return Ok(*known);
        }
        let has_same_types = route.source.columns.iter().zip(&route.columns).all(|(from, to)| {
            to.is_none_or(|to| route.target.columns[to].column.native == from.native)
        });

        let takes =
            route.same_engine && has_same_types && !target.has_row_constraints(&route.target)?;
        Ok(*self.takes_any_row.entry(route.id).or_insert(takes))
    }
}

/// With fewer steps than `count_min`, the target is not asked.
fn order_of(target: &mut dyn Apply, steps: &[Step<'_>], count_min: usize) -> Result<Order, Error> {
    // Rows that differ only in a matched column outside the target's key are one row to it.
    let is_whole_key = |route: &&Route| {
        route.target.unique_keys.iter().all(|key| key.len() == route.matched.len())
    };

    Ok(match sift::keyed_route(steps, count_min).filter(is_whole_key) {
        Some(route) if target.has_independent_rows(route)? => Order::Free,
        _ => Order::Source,
    })
}

/// Writes all of `writes`, or none of them and gives the error of the one that was refused.
fn attempt<'s>(
    target: &mut dyn Apply,
    writes: impl Iterator<Item = (&'s Mapping, Action, &'s [Row<'s>])>,
) -> Result<Option<Error>, Error> {
    target.savepoint(Savepoint::Set)?;
    let written = writes.enumerate().try_for_each(|(id, (mapping, action, rows))| {
        mapping.write(target, WriteId(id), action, rows)
    });

    let failure = match written.and_then(|()| target.flush()) {
        Ok(()) => None,
        Err(error) if error.is_about_data() && error.write.is_some() => {
            target.savepoint(Savepoint::RollBack)?;
            Some(error)
        }
        Err(error) => return Err(error),
    };
    target.savepoint(Savepoint::Release).map(|()| failure)
}

/// The step that is likely to have caused `error`.
fn culprit(
    target: &mut dyn Apply,
    sets: &[sets::Set<'_>],
    error: &Error,
) -> Result<Option<usize>, Error> {
    let Some(set) = error.write.and_then(|id| sets.get(id.0)) else { return Ok(None) };

    let (mapping, _, rows) = set.write();

    Ok(match error.row {
        _ if rows.len() == 1 => set.steps.first().copied(),
        None if error.fault == Fault::RowMissing => {
            let found = sift::find(target, &mapping.route, rows)?.unwrap_or_default();
            set.steps.iter().zip(found).filter(|(_, found)| !found).map(|(step, _)| *step).min()
        }
        row => row.and_then(|row| set.steps.get(row as usize).copied()),
    })
}

/// How many of the first `steps` were put right on the guess that they need it.
fn remedy_in_advance(target: &mut dyn Apply, steps: &[Step<'_>]) -> Result<usize, Error> {
    let remedies: Vec<_> = steps.iter().map_while(remedy::presumed).collect();
    let sets = sets::pack(&remedies, Order::Source);

    let is_right =
        !sets.is_empty() && attempt(target, sets.iter().map(sets::Set::write))?.is_none();
    Ok(if is_right { remedies.len() } else { 0 })
}

fn fate(target: &mut dyn Apply, step: &Step<'_>, error: Error) -> Result<Fate, Error> {
    Ok(match remedy(target, step, error.fault)? {
        Remedied::Done => Fate::Remedied,
        Remedied::Incomplete => Fate::Incomplete(error),
        Remedied::Failed(later) => Fate::Refused(later.unwrap_or(error)),
    })
}
