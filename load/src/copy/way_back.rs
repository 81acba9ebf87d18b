//! Giving a reload up.
//!
//! Its tables have missed the changes that Replicat passed over. So the place where each left the
//! stream is remembered, and the trail is kept from there. They catch up from it with their old rows.

use std::collections::{BTreeMap, BTreeSet};

use ogg_connectors::{Chunk, Fill, Ledger};
use ogg_core::checkpoint::{CheckpointRowState, ReplicatProgress, TrailPoint};
use ogg_core::home::Home;
use ogg_core::names::{GroupName, TableName};
use ogg_core::pin::Pin;
use ogg_core::position::{Csn, Identity};
use ogg_core::time::Timestamp;
use serde::{Deserialize, Serialize};

use super::Load;
use super::plan::{Done, Plan, TablePlan};
use super::reload::Reached;
use super::stamps::stamp;
use crate::{Error, Replication, Result, Stream};

pub(super) const PIN: &str = "reload";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct WayBack {
    /// The source tables that had been flowing, each with the position of its rows in the target.
    tables: Vec<(TableName, Csn)>,
    /// A place in the trail before all their later changes.
    from: TrailPoint,
    /// The target has it unless it has been set back since those positions were noted.
    #[serde(default)]
    pub stamp: Option<Identity>,
    /// The reload has been given up.
    pub is_taken: bool,
}

/// Makes the Replicat's next load end its reload without new rows. No job may be running.
pub fn give_up_reload(home: &Home, replicat: &GroupName) -> Result<()> {
    let mut plan = Plan::load(home, replicat)?.unwrap_or_default();
    plan.way_back.is_taken = true;
    Ok(plan.save(home, replicat)?)
}

/// Call it while Replicat is stopped at `progress`, before it is told to pass over `tables`.
pub(super) fn leave(
    home: &Home,
    stream: &Stream,
    progress: &ReplicatProgress,
    plan: &mut Plan,
    tables: &BTreeSet<&TableName>,
) -> Result<()> {
    // One that the operator has moved is not where its row says.
    if progress.row == CheckpointRowState::Overruled || progress.skip.is_some() {
        return Ok(());
    }
    let (mut fill, owner) =
        (ogg_connectors::fill(&stream.target)?, Ledger::owner(&stream.replicat, progress));
    let row = stream.connect(home)?.load_checkpoint()?.unwrap_or_default();
    let Some(applied) = row.applied.map(|it| it.csn) else { return Ok(()) };

    let known = Replication::of_replicat(home, &stream.replicat)?.map(|it| it.tables);
    let missed = fill.ledger()?.missed_reloads(&owner, progress)?;
    let is_in_step = |table| {
        known.as_ref().is_none_or(|it| it.binary_search(table).is_ok()) && !missed.contains(table)
    };
    let loaded = BTreeMap::from_iter(progress.loading.iter().map(|it| (&it.table, it.through)));

    plan.way_back.check(fill.as_mut(), &owner)?;
    if plan.way_back.tables.is_empty() {
        plan.way_back.from = row.read;
    }
    let mut positions = plan.way_back.positions();

    for &table in tables.iter().filter(|table| is_in_step(table)) {
        if let Some(through) = loaded.get(table).copied().unwrap_or(Some(applied)) {
            positions.insert(table.clone(), through.max(applied));
        }
    }
    plan.way_back.tables = positions.into_iter().collect();
    plan.way_back.stamp = Some(stamp(fill.as_mut(), &owner, progress, plan)?);

    let keeper = format!("the reload of REPLICAT {}", stream.replicat);
    let (trail, from, until) = (progress.trail.clone(), plan.way_back.from, Timestamp(i64::MAX));
    Ok(Pin { keeper, trail, from, until }.place(&home.pin(&stream.replicat, PIN))?)
}

impl WayBack {
    /// Forgets the positions if the target has been set back to before its rows had them.
    fn check(&mut self, fill: &mut dyn Fill, owner: &str) -> Result<()> {
        let stamps = fill.ledger()?.stamps(owner)?;

        if self.stamp.take_if(|it| !stamps.contains(it)).is_some() {
            self.tables.clear();
        }
        Ok(())
    }

    pub fn positions(&self) -> BTreeMap<TableName, Csn> {
        self.tables.iter().cloned().collect()
    }
}

impl Load<'_> {
    /// Takes note of the tables whose rows have been replaced already.
    pub(super) fn follow_way_back(&mut self, done: &Done) -> Result<()> {
        let Plan { tables, way_back, .. } = &mut self.plan;
        way_back.check(self.fill.as_mut(), &self.owner)?;

        let live = tables.iter().filter_map(|table| Some((table.name(), done.live_at(table)?)));
        let live = BTreeMap::from_iter(live);

        for (table, position) in &mut way_back.tables {
            *position = live.get(table).copied().unwrap_or(*position);
        }
        if !live.is_empty() {
            let progress = &self.stream.progress;
            self.plan.way_back.stamp =
                Some(stamp(self.fill.as_mut(), &self.owner, progress, &self.plan)?);
        }
        Ok(())
    }

    /// Drops what has been copied, and gives the place from which the tables must catch up.
    pub(super) fn turn_back(&mut self) -> Result<Reached> {
        let (mut snapshot, now) = self.snapshot(1)?;
        let legs = self.legs(&snapshot.database, snapshot.readers[0].as_mut())?;

        let done = Done::read(self.fill.as_mut(), &self.owner)?;
        self.follow_way_back(&done)?;
        let positions = self.plan.way_back.positions();

        if let Some(leg) = legs.iter().find(|leg| !positions.contains_key(leg.name())) {
            self.plan.way_back.is_taken = false;
            self.save()?;

            let (table, replicat) = (leg.name().clone(), self.work.replicat.clone());
            return Err(Error::NoWayBack { table, replicat });
        }
        for target in self.plan.tables.iter().flat_map(|table| &table.targets) {
            self.fill.drop_stage(target)?;
        }
        self.plan.tables = legs.iter().map(|leg| TablePlan::new(leg, vec![Chunk::WHOLE])).collect();
        (self.plan.since, self.plan.rows_at) = (None, None);
        self.save()?;

        let earliest = legs.iter().map(|leg| positions[leg.name()]).min();
        match earliest {
            Some(csn) => Ok(Reached { csn, trail: self.plan.way_back.from }),
            None => Ok(Reached { csn: now, trail: self.stream.progress.read }),
        }
    }
}
