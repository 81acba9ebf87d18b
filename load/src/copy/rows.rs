//! Bringing all tables of a load to one snapshot, keeping what earlier runs have copied.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use ogg_connectors::{Durability, Reader, TargetTable};
use ogg_core::names::TableName;
use ogg_core::position::Csn;

use super::Load;
use super::legs::{Leg, entangled};
use super::mend::Changes;
use super::plan::{Done, ROWS_ITEM, TablePlan};
use super::stages::written_parts;
use super::turn;
use super::writer::Writer;
use crate::{Error, ExistingRows, Result};

/// A chunk is what an interruption can cost each worker.
const CHUNK_BYTES: (u64, u64) = (2 << 20, 128 << 20);

/// A table is cut finer than the workers need, so that they end together.
const CHUNKS_PER_WORKER: u64 = 4;

impl Load<'_> {
    /// Returns the position of the rows, which are then durable, and the tables whose rows are in
    /// their stages.
    pub(super) fn copy_rows(&mut self) -> Result<(Csn, Vec<TargetTable>)> {
        let done = Done::read(self.fill.as_mut(), &self.owner)?;
        let is_resumed = self.plan.tables.iter().any(|table| done.is_begun(table));
        let since = self.plan.since.filter(|_| is_resumed);
        self.pin_trail(since.is_none())?;

        self.follow_way_back(&done)?;
        self.plan.rows_at = None;
        self.save()?;

        let (mut snapshot, csn) = self.snapshot(self.workers)?;
        let legs = self.legs(&snapshot.database, snapshot.readers[0].as_mut())?;
        let staged = self.choose_staged(&legs, &done)?;
        let intact = self.intact(&legs, &staged, &done)?;
        let mut changes =
            since.map(|since| self.changes(self.plan.trail_from, since, csn)).transpose()?;

        if let Some(changes) = &mut changes {
            let readers = &mut snapshot.readers;
            changes.counted =
                self.mend_by_counting(changes, &legs, &intact, &done, &staged, readers)?;
        }
        let reader = snapshot.readers[0].as_mut();
        let kept = self.sort_out(&legs, &intact, &staged, &done, changes.as_ref(), reader)?;
        self.plan.since = since.filter(|_| !kept.is_empty()).or(Some(csn));
        self.save()?;

        let kept: Vec<_> = kept.into_iter().map(|at| &legs[at]).collect();
        let mut writer = Writer::open(&self.destination, &self.work.meter, &staged)?;
        legs.iter().try_for_each(|leg| writer.prepare(leg))?;

        // A changed row may have moved to a chunk that is yet to come, where it would meet itself.
        let has_keys = |leg: &&Leg| {
            leg.targets().any(|it| !it.unique_keys.is_empty() && !staged.contains(&it.name))
        };
        if let Some(changes) = changes.as_ref().filter(|_| kept.iter().any(has_keys)) {
            writer.fill.begin()?;
            changes.delete(&mut writer, &kept).map_err(|it| self.give_up_mending(&legs, it))?;
            turn::commit(writer.fill.as_mut(), &self.owner, Durability::Visible)?;
        }

        self.copy_chunks(&legs, &mut snapshot.readers, &staged, &done, csn)?;
        writer.fill.begin()?;

        if let Some(changes) = &changes {
            self.work.meter.stage("Mending the rows that have changed since the interruption");
            changes.delete(&mut writer, &kept).map_err(|it| self.give_up_mending(&legs, it))?;
            changes.fetch(&mut writer, snapshot.readers[0].as_mut(), &kept)?;
        }
        // With a write in it, this commit makes all those before it durable.
        writer.fill.ledger()?.set(&self.owner, ROWS_ITEM, &csn.to_string())?;
        turn::commit(writer.fill.as_mut(), &self.owner, Durability::Durable)?;

        self.plan.rows_at = Some(csn);
        self.save()?;
        self.note(format_args!("The rows of {} tables are copied, at CSN {csn}.", legs.len()));
        Ok((csn, written_parts(&legs, &staged)))
    }

    /// A row that stopped the load may have had a key which the target refuses even in a delete. That
    /// key stays in the trail when the row is mended, so only a new copy gets past it.
    fn give_up_mending(&mut self, legs: &[Leg], error: Error) -> Error {
        let table = match &error {
            Error::InTable { table, .. } if error.is_about_data() => table,
            _ => return error,
        };
        let refused = legs.iter().filter(|leg| leg.name() == table);

        for at in entangled(legs, &mut refused.flat_map(Leg::target_names).collect()) {
            self.plan.tables[at].is_given_up = true;
        }
        self.save().err().unwrap_or(Error::KeyRefused(table.clone()))
    }

    /// The legs that have been begun as they are now, and whose rows nobody has removed since.
    fn intact<'l>(
        &mut self,
        legs: &'l [Leg],
        staged: &BTreeSet<TableName>,
        done: &Done,
    ) -> Result<BTreeMap<&'l TableName, &'l Leg>> {
        let planned = BTreeMap::from_iter(self.plan.tables.iter().map(|it| (it.name(), it)));
        let mut intact = BTreeMap::new();

        for leg in legs {
            let Some(&table) = planned.get(leg.name()) else { continue };
            if !done.is_begun(table) || !table.is_for(leg) || done.live_at(table).is_some() {
                continue;
            }
            let mut is_there = true;

            for passage in &leg.passages {
                let target = &passage.route().target;
                let holder = match staged.contains(&target.name) {
                    true => self.fill.describe_stage(target)?.map(|stage| stage.name),
                    false => Some(target.name.clone()),
                };
                let may_be_empty = done.rows(table) == 0 || passage.filters();

                is_there &= match holder {
                    Some(holder) => may_be_empty || self.fill.has_rows(&holder)?,
                    None => false,
                };
            }
            if is_there {
                intact.insert(leg.name(), leg);
            }
        }
        Ok(intact)
    }

    /// Gives the plan a table for each leg, in their order. The targets of those that cannot go on
    /// are emptied. Returns the places of the others, which have rows from an earlier snapshot.
    fn sort_out(
        &mut self,
        legs: &[Leg],
        intact: &BTreeMap<&TableName, &Leg>,
        staged: &BTreeSet<TableName>,
        done: &Done,
        changes: Option<&Changes>,
        reader: &mut dyn Reader,
    ) -> Result<BTreeSet<usize>> {
        let by_name: BTreeMap<_, _> = legs.iter().map(|leg| (leg.name(), leg)).collect();
        let (mut begun, mut spoiled) = (BTreeSet::new(), BTreeSet::new());

        for table in self.plan.tables.iter().filter(|table| done.is_begun(table)) {
            let leg = by_name.get(table.name());
            let goes_on =
                intact.get(table.name()).zip(changes).is_some_and(|(leg, it)| it.can_mend(leg));

            if goes_on {
                begun.extend(table.targets.iter().cloned());
            } else if leg.is_some() || self.reloading.is_none() {
                self.note(format_args!(
                    "Table {} has changed in a way that the trail does not tell, and is copied again.",
                    table.name()
                ));
                spoiled.extend(table.targets.iter().cloned());
            }
        }
        // A table that shares its target with one that goes on is mended too, begun or not.
        let mended = entangled(legs, &mut begun);

        for leg in mended.iter().map(|&at| &legs[at]) {
            let keys_max = self.fill.unindexed_deletes_max();
            let is_mended = |it: &Changes| it.can_mend(leg) && !it.are_too_many(leg, keys_max);

            if !changes.is_some_and(is_mended) {
                self.note(format_args!(
                    "Table {} is not mended by key, but copied again.",
                    leg.name()
                ));
                spoiled.extend(leg.target_names());
            }
        }
        let redone = entangled(legs, &mut spoiled);
        let kept = &mended - &redone;

        let is_new = |at: &usize| !kept.contains(at) && !redone.contains(at);
        let new = (0..legs.len()).filter(is_new).flat_map(|at| legs[at].target_names());
        let occupied = self.judge_existing_rows(&new.collect::<BTreeSet<_>>() - staged)?;

        let mut earlier: BTreeMap<_, _> = mem::take(&mut self.plan.tables)
            .into_iter()
            .map(|it| (it.name().clone(), it))
            .collect();

        for (at, leg) in legs.iter().enumerate() {
            let fits = |it: &TablePlan| it.is_for(leg) && done.live_at(it).is_none();
            let is_good = !redone.contains(&at) && earlier.get(leg.name()).is_some_and(fits);
            let table = is_good.then(|| earlier.remove(leg.name())).flatten();
            let table = table.map_or_else(|| self.split(leg, reader), Ok)?;
            self.plan.tables.push(table);
        }
        self.empty(&(&(&spoiled | &occupied) - staged), earlier.values())?;

        let mut fresh = &(staged - &begun) | &(staged & &spoiled);

        for target in legs.iter().flat_map(Leg::targets).filter(|it| fresh.remove(&it.name)) {
            self.fill.drop_stage(&target.name)?;
            self.fill.stage(target)?;
        }
        Ok(kept)
    }

    fn split(&self, leg: &Leg, reader: &mut dyn Reader) -> Result<TablePlan> {
        let even = leg.table.bytes / (self.workers as u64 * CHUNKS_PER_WORKER);

        let chunks = reader.split(&leg.table, even.clamp(CHUNK_BYTES.0, CHUNK_BYTES.1))?;
        Ok(TablePlan::new(leg, chunks))
    }

    /// Of target tables that have none of our rows, gives those that are to be emptied.
    fn judge_existing_rows(&mut self, targets: BTreeSet<TableName>) -> Result<BTreeSet<TableName>> {
        let mut occupied = BTreeSet::new();

        for target in targets {
            if !self.fill.has_rows(&target)? {
                continue;
            }
            match self.existing_rows {
                ExistingRows::Replace => occupied.insert(target),
                ExistingRows::Refuse | ExistingRows::Append => {
                    return Err(Error::TargetHasRows(target));
                }
            };
        }
        Ok(occupied)
    }

    /// The rows go together with the record of the chunks that `abandoned` had.
    fn empty<'p>(
        &mut self,
        targets: &BTreeSet<TableName>,
        abandoned: impl ExactSizeIterator<Item = &'p TablePlan>,
    ) -> Result<()> {
        if targets.is_empty() && abandoned.len() == 0 {
            return Ok(());
        }
        let mut tables = Vec::new();

        for target in targets {
            tables.extend(self.fill.describe(target)?);
        }
        self.fill.begin()?;

        if !tables.is_empty() {
            self.fill.empty(&Vec::from_iter(&tables))?;
        }
        for table in abandoned {
            self.fill.ledger()?.clear(&self.owner, &table.prefix())?;
        }
        turn::commit(self.fill.as_mut(), &self.owner, Durability::Durable)
    }
}
