//! Finds and resolves the conflicts of a target that applications write too.
//!
//! A run's keys are locked and read, a set for each table. Its changes are then judged in order
//! against that, and come out as the changes that the target really needs, to be folded like any
//! others. `rules` judges by the rows' values, for RESOLVECONFLICT, and `versions` by their versions.

mod held;
mod lane;
mod losers;
mod reads;
mod rules;
mod values;
mod version_table;
mod versions;
mod yielding;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use ogg_connectors::{Apply, Error, RouteId, WriteId, versions_of};
use ogg_core::names::TableName;
use ogg_core::row::Operation;
use ogg_core::stats::Counts;
use ogg_mapping::{Mapping, MappingError};
use ogg_params::ReplicatParams;

use crate::batch::{Batch, Change};
use crate::handler::{Failed, Handler, Work};
use crate::mapped::MappedRun;
use crate::router::Router;
use crate::writes::{Failure, Images, counts_of};
use lane::{Event, Keys, Lane};
use reads::Reads;
use rules::Rules;
use version_table::RENEW;
use versions::Versions;
pub use yielding::Yielding;

/// After a rollback or a held write, so many commits go by before a key is again taken to be new.
const WARY_COMMITS: u32 = 1000;

/// What a run's changes to tables with a rule come to.
#[derive(Default)]
pub struct Resolved<'a> {
    pub run: MappedRun<'a>,
    pub discarded: Vec<Failed<'a, String>>,
    pub reads: Reads,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "No MAP takes table {0}. {RENEW} If the table is for one side alone, say so with MAPEXCLUDE."
)]
struct Unmapped(TableName);

enum Judge {
    Rules(Box<Rules>),
    Versions(Box<Versions>),
}

pub struct Resolver {
    /// LATESTWINS
    pub side: Option<u8>,
    pub is_needed: bool,
    /// Set for each try, as `Yielding` says.
    pub may_defer_locks: bool,
    wary_commits: u32,
    /// The mappings whose versions wait for `secure`.
    unwritten: Vec<(RouteId, WriteId)>,
    judges: HashMap<RouteId, Judge>,
    /// By the name of a source's table of versions, the latest mapping that they are for.
    versioned: HashMap<TableName, (TableName, RouteId)>,
}

impl Resolver {
    pub fn new(params: &ReplicatParams) -> Self {
        let side = params.process.two_way.side;
        let is_needed =
            side.is_some() || params.maps.iter().any(|it| !it.clauses.conflicts.is_empty());

        let (unwritten, judges, versioned) = Default::default();
        Self {
            side,
            is_needed,
            may_defer_locks: true,
            wary_commits: 0,
            unwritten,
            judges,
            versioned,
        }
    }

    /// Takes each mapping as it is resolved. A table without a key can have no versions.
    pub fn learn(&mut self, mapping: &Mapping, target: &mut dyn Apply) -> ogg_mapping::Result<()> {
        let judge = match self.side {
            _ if !mapping.spec.clauses.conflicts.is_empty() => {
                Judge::Rules(Rules::compile(mapping)?.into())
            }
            Some(side) if mapping.route.unique => {
                self.versioned.insert(
                    versions_of(&mapping.flow.source),
                    (mapping.flow.target.clone(), mapping.route.id),
                );
                Judge::Versions(Versions::open(mapping, side, target)?.into())
            }
            _ => return Ok(()),
        };
        self.judges.insert(mapping.route.id, judge);
        Ok(())
    }

    /// Where both sides write, changes that are passed over would make them differ for good.
    pub fn check_unmapped(&self, table: &TableName) -> ogg_mapping::Result<()> {
        match self.side {
            Some(_) => Err(MappingError::Refused(Error::fatal(Unmapped(table.clone()))).into()),
            None => Ok(()),
        }
    }

    /// Whether the changes of `mapping` must go through `resolve`.
    pub fn judges(&self, mapping: &Mapping) -> bool {
        self.judges.contains_key(&mapping.route.id)
    }

    /// Counts the changes that it takes. `id` gives what its own writes for a mapping go by.
    /// Call `secure` before any of what comes out is written.
    pub fn resolve<'a>(
        &mut self,
        Work { batch, target, tally, .. }: &mut Work<'_>,
        (router, handler): (&'a Router<'_>, &Handler<'_>),
        changes: Range<usize>,
        mapped: &MappedRun<'a>,
        mut id: impl FnMut(&Arc<Mapping>) -> WriteId,
    ) -> Result<Resolved<'a>, Failure> {
        let defers = self.may_defer_locks && target.shared().is_some_and(|it| it.inserts_wait());
        let mut resolved =
            Resolved { reads: Reads::new(changes.len(), defers), ..Resolved::default() };

        for (route, (mapping, events)) in self.sort(batch, router, changes.clone(), mapped) {
            // Only a duplicate that rolls the run back leads to another look.
            let may_be_let_pass =
                handler.guards(router, mapping) || mapping.route.target.fires_triggers;
            let mut lane = Lane {
                batch,
                mapping,
                end: changes.end,
                id: id(mapping),
                is_wary: self.wary_commits > 0 || may_be_let_pass,
                keys: Keys::with_capacity(events.len() / 2),
                counts: Counts::default(),
                resolved: &mut resolved,
            };

            match self.judges.get_mut(&route) {
                Some(Judge::Rules(rules)) => rules.judge(&mut lane, &events, *target)?,
                Some(Judge::Versions(versions)) => {
                    versions.judge(&mut lane, &events, *target)?;
                    versions.take_warning(mapping).inspect(|it| router.report.message(it));

                    if versions.holds_writes() {
                        self.wary_commits = WARY_COMMITS;
                    }
                    match defers {
                        true => self.unwritten.push((route, lane.id)),
                        false => versions.write(*target, lane.id)?,
                    }
                }
                None => {}
            }
            *counts_of(tally, mapping) += lane.counts;
        }
        Ok(resolved)
    }

    /// Makes sure that what the run was judged by is locked, and that its versions are written.
    pub fn secure(&mut self, reads: &mut Reads, target: &mut dyn Apply) -> Result<(), Error> {
        reads.confirm(target)?;

        self.unwritten.drain(..).try_for_each(|(route, id)| match self.judges.get_mut(&route) {
            Some(Judge::Versions(versions)) => versions.write(target, id),
            _ => Ok(()),
        })
    }

    /// Forgets a transaction that is rolled back.
    pub fn forget(&mut self) {
        self.wary_commits = WARY_COMMITS;
        self.unwritten.clear();
        self.all_versions().for_each(Versions::forget);
    }

    /// Fails if a change of the transaction that is about to commit still waits for its version.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.wary_commits = self.wary_commits.saturating_sub(1);
        self.all_versions().try_for_each(|versions| versions.finish())
    }

    fn all_versions(&mut self) -> impl Iterator<Item = &mut Versions> {
        self.judges.values_mut().filter_map(|judge| match judge {
            Judge::Versions(versions) => Some(&mut **versions),
            Judge::Rules(_) => None,
        })
    }

    /// The run's changes and versions, in order, for each mapping that has a judge.
    fn sort<'a: 'e, 'e>(
        &self,
        batch: &'e Batch,
        router: &'a Router<'_>,
        changes: Range<usize>,
        mapped: &'e MappedRun<'a>,
    ) -> BTreeMap<RouteId, (&'a Arc<Mapping>, Vec<Event<'e>>)> {
        let mut lanes = BTreeMap::<_, (_, Vec<_>)>::new();
        let mut add = |mapping: &'a Arc<Mapping>, event| {
            let id = mapping.route.id;

            match lanes.get_mut(&id) {
                Some((_, events)) => events.push(event),
                None if self.judges(mapping) => _ = lanes.insert(id, (mapping, vec![event])),
                None => {}
            }
        };
        let (mut rows, mut owners) = (mapped.rows.iter().peekable(), BTreeMap::new());

        for at in changes {
            let Change::Row(row) = &batch.changes[at] else { continue };
            let [before, after] = [row.before, row.after].map(|it| batch.images.get(it));
            let mappings = router.mappings(&row.table).unwrap_or_default();

            for mapping in mappings.iter().filter(|it| it.is_direct()) {
                add(mapping, Event::Change(at, Images { operation: row.operation, before, after }));
            }
            while let Some((_, mapping, row)) = rows.next_if(|(from, ..)| *from == at) {
                add(mapping, Event::Change(at, Images::of(*row, &mapped.images)));
            }
            if mappings.is_empty() && row.operation != Operation::Delete {
                let table = &row.table.definition;
                let owner = owners
                    .entry(row.table.number)
                    .or_insert_with(|| router.by_route(self.versioned.get(&table.name)?));

                owner.inspect(|owner| add(owner, Event::Version(at, table, after, row.operation)));
            }
        }
        lanes
    }
}

/// A fault of a MAP's rules, or of what they need on the target.
fn unfit(mapping: &Mapping, problem: impl Into<String>) -> Box<MappingError> {
    let (at, table) = (mapping.spec.at.clone(), mapping.flow.source.clone());
    MappingError::Clause { at, table, problem: problem.into() }.into()
}
