//! Carries out what the error rules say about a change or a transaction that has failed.
//!
//! Nothing that is set aside counts, or reaches the discard file, unless its transaction is about to
//! commit. Rows for exceptions tables are part of that transaction.

mod exceptions;
mod transactions;

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use ogg_connectors::{Apply, Error, RouteId};
use ogg_core::files::FileError;
use ogg_core::position::TrailPosition;
use ogg_core::process::{CollisionSwitch, Monitor};
use ogg_core::schema::DatabaseDef;
use ogg_mapping::{Mapping, MappingError};
use ogg_params::error_rules::{Covered, Response};

use crate::batch::Batch;
use crate::discards::{DiscardFile, Waiting};
use crate::guard::rules::{self, Remedies};
use crate::guard::{Fate, Guard, Manner, Step};
use crate::mapped;
use crate::router::Router;
use crate::writes::{Failure, Routed, Tally, counts_of, refusal, unlogged};

/// A change that has failed, with the mapping that it failed in.
pub type Failed<'m, Cause = Box<MappingError>> = (usize, &'m Arc<Mapping>, Cause);

/// What one call works on.
pub struct Work<'w> {
    pub batch: &'w Batch,
    pub router: &'w Router<'w>,
    pub target: &'w mut dyn Apply,
    pub tally: &'w mut Tally,
}

pub struct Handler<'a> {
    monitor: &'a Monitor,
    discards: &'a DiscardFile,
    database: DatabaseDef,
    guard: Guard,
    /// What had been sent when the open target transaction began.
    switches: Vec<CollisionSwitch>,
    waiting: Waiting,
    /// The transaction that is to be set aside whole, and why.
    diverted: Option<(TrailPosition, Arc<MappingError>, Response)>,
    /// The transaction that is being tried again, and how often it has been.
    retried: Option<(TrailPosition, u32)>,
    stride: usize,
}

impl<'a> Handler<'a> {
    pub fn new(monitor: &'a Monitor, discards: &'a DiscardFile, database: DatabaseDef) -> Self {
        Self {
            monitor,
            discards,
            database,
            guard: Guard::default(),
            switches: Vec::new(),
            waiting: Waiting::default(),
            diverted: None,
            retried: None,
            stride: usize::MAX,
        }
    }

    pub fn begin(&mut self) {
        self.switches.clone_from(&self.monitor.collision_switches());
        (self.waiting, self.guard.sets_written) = (Waiting::default(), 0);
    }

    /// Whether the changes of `mapping` must go through `apply`. Those that keep an order with a
    /// guarded one must too.
    pub fn guards(&self, router: &Router<'_>, mapping: &Mapping) -> bool {
        router.ordered_with(mapping).any(|other| {
            other.spec.errors.tolerated().next().is_some()
                || self.remedies(other) != Remedies::default()
        })
    }

    /// Applies `changes`, and deals with those that fail and with the `unmapped`.
    pub fn apply<'m>(
        &mut self,
        work: &mut Work<'_>,
        changes: &[Routed<'m>],
        unmapped: Vec<Failed<'m>>,
    ) -> Result<(), Failure> {
        let mut failed = unmapped;
        failed.iter().for_each(|(at, mapping, _)| count_operation(work, *at, mapping));
        failed.extend(self.write(work, changes, &Covered::Default)?);
        failed.sort_by_key(|(at, ..)| *at);

        let mut excepted = Vec::new();
        for (at, mapping, cause) in failed {
            match rules::response(&mapping.spec.errors, &cause, &Covered::Default) {
                Response::Exception => excepted.push((at, mapping, Arc::from(cause))),
                response => self.leave_out(work, (at, mapping, cause), response)?,
            }
        }
        self.except(work, excepted)
    }

    pub fn has_discards(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn keep_discards(&mut self) -> Result<(), FileError> {
        self.discards.keep(mem::take(&mut self.waiting))
    }

    pub fn committed(&mut self, tally: &Tally, transactions: usize) {
        for (mapping, counts) in tally.values().filter(|(_, counts)| counts.discards > 0) {
            self.monitor.report.message(&self.discards.warning(&mapping.flow, counts.discards));
        }

        self.adapt_stride(transactions);
    }

    fn remedies(&self, mapping: &Mapping) -> Remedies {
        Remedies::of(mapping, &self.switches, &self.database)
    }

    /// Gives the changes that failed and that the rest of their transaction can do without.
    fn write<'m>(
        &mut self,
        work: &mut Work<'_>,
        changes: &[Routed<'m>],
        default: &Covered,
    ) -> Result<Vec<Failed<'m>>, Failure> {
        // Tables with triggers keep their order among each other, and so share the list of `None`.
        let (mut places, mut tables) = (BTreeMap::new(), Vec::<Vec<Step<'_>>>::new());
        let mut routes: BTreeMap<RouteId, (Manner, usize)> = BTreeMap::new();

        for &(at, mapping, images) in changes {
            let route = &mapping.route;
            let (manner, place) = match routes.get(&route.id) {
                Some(known) => *known,
                None => {
                    let (remedies, alone) =
                        (self.remedies(mapping), work.router.needs_every_row(mapping));
                    let manner = self.guard.manner(work.target, mapping, remedies, alone)?;
                    let table = Some(&route.target.name).filter(|_| !route.target.fires_triggers);
                    let place = *places.entry(table).or_insert(tables.len());

                    tables.resize_with(places.len(), Vec::new);
                    *routes.entry(route.id).or_insert((manner, place))
                }
            };
            let step =
                Step::new(at, mapping, manner, images).map_err(|it| unlogged(at, mapping, it))?;
            tables[place].push(step);
        }

        let (mut failed, mut incomplete) = (Vec::new(), Vec::new());
        for steps in places.values().map(|&place| &tables[place]) {
            let Work { batch, target, tally, .. } = work;

            self.guard.apply(*target, steps, |step, fate| {
                let (at, mapping) = (step.at, step.mapping);
                let explain = |error: Error| refusal(batch, at, mapping, error);

                match fate {
                    Fate::Remedied => counts_of(tally, mapping).collisions += 1,
                    Fate::Incomplete(error) => incomplete.push((at, mapping, explain(error))),
                    Fate::Refused(error) => {
                        let cause = explain(error);
                        match rules::response(&mapping.spec.errors, &cause, default) {
                            Response::Discard | Response::Ignore | Response::Exception => {
                                failed.push((at, mapping, cause));
                            }
                            response => return Err(Failure::Ruled(at, cause, response)),
                        }
                    }
                }
                Ok(())
            })?;
        }

        for (at, mapping, cause) in incomplete {
            let cause = format_args!(
                "{cause} HANDLECOLLISIONS cannot insert it, as it was not logged whole."
            );
            self.discard(work, at, mapping, &cause)?;
        }
        Ok(failed)
    }

    fn leave_out(
        &mut self,
        work: &mut Work<'_>,
        (at, mapping, cause): Failed<'_>,
        response: Response,
    ) -> Result<(), Failure> {
        match response {
            Response::Discard => return self.discard(work, at, mapping, &cause),
            Response::Ignore => counts_of(work.tally, mapping).ignores += 1,
            Response::Abend => return Err(mapped::failure(at, cause)),
            _ => return Err(Failure::Ruled(at, cause, response)),
        }
        Ok(())
    }

    pub fn discard(
        &mut self,
        work: &mut Work<'_>,
        at: usize,
        mapping: &Arc<Mapping>,
        cause: &impl std::fmt::Display,
    ) -> Result<(), Failure> {
        counts_of(work.tally, mapping).discards += 1;
        self.discards.add(&mut self.waiting, work.batch, at, cause).map_err(Failure::File)
    }
}

/// For a change that never comes to be counted on its way to the target.
fn count_operation(work: &mut Work<'_>, at: usize, mapping: &Arc<Mapping>) {
    let counts = counts_of(work.tally, mapping);

    match work.batch.row(at) {
        Some(row) => counts.count(row.operation),
        None => counts.truncates += 1,
    }
}
