//! Loading tables while Replicat goes on with the others.
//!
//! Replicat passes over a table that is LOADING. Its rows are copied to a stage, swapped in, and then
//! brought to later snapshots, each step in one transaction, so readers always see the source's rows
//! of some moment. For the last snapshot Replicat is stopped, and so cannot be past it. It starts
//! again with the position after which the table's changes count.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use ogg_connectors::{Chunk, Ledger};
use ogg_core::checkpoint::{LoadingTable, TrailPoint};
use ogg_core::home::Home;
use ogg_core::names::{Group, GroupKind, GroupName, TableName};
use ogg_core::position::Csn;

use super::legs::{Leg, Tied, entangled};
use super::plan::{self, Done, Plan};
use super::stages::commit_live;
use super::writer::Writer;
use super::{Load, Loaded, counting, stamps, way_back};
use crate::changed_rows::Noted;
use crate::job::Groups;
use crate::stopped::Stopped;
use crate::{Error, ExistingRows, Replication, Result, Stream, verify};

/// Catching up is repeated beside the running Replicat until it takes less than this, or so often.
const BRIEF: Duration = Duration::from_secs(1);
const ROUNDS_MAX: usize = 5;

/// The position of the rows in the tables, and a place in the trail before all later changes.
#[derive(Clone, Copy)]
pub(super) struct Reached {
    pub csn: Csn,
    pub trail: TrailPoint,
}

/// Fails if the targets of these source tables may have rows that a reload would not bring back.
pub fn spare_foreign_rows(home: &Home, replicat: &GroupName, tables: &[TableName]) -> Result<()> {
    let replication = Replication::of_replicat(home, replicat)?;

    if replication.is_some_and(|it| it.existing_rows == ExistingRows::Append) {
        return Err(Error::ForeignRows("APPEND has kept its own".to_owned()));
    }
    verify::other_writer(home, replicat, tables)?.map_or(Ok(()), |peer| {
        Err(Error::ForeignRows(format!("REPLICAT {peer} writes to the same table")))
    })
}

/// Has Replicat pass over `tables` until a load has given them their rows, and makes the target
/// tables that `schema` plans. No job may be running. It leaves Replicat stopped.
///
/// The caller has made sure that their targets' rows may be replaced.
pub fn mark_loading(
    home: &Home,
    groups: &dyn Groups,
    replicat: &GroupName,
    tables: &[TableName],
    schema: ogg_connectors::SchemaPlan,
) -> Result<()> {
    let stream = Stream::read(home, replicat)?;
    let mut fill = ogg_connectors::fill(&stream.target)?;

    if stream.progress.passed_over().next().is_none() {
        plan::forget(home, replicat, &stream.progress, fill.as_mut())?;
    }
    let mut plan = Plan::load(home, replicat)?.unwrap_or_default();
    plan.add_schema(schema);
    plan.ordered.extend(tables.iter().cloned());
    (plan.rows_at, plan.way_back.is_taken) = (None, false);
    plan.save(home, replicat)?;

    fill.ledger()?.create()?;
    let (mut target, owner) =
        (ogg_connectors::schema(&stream.target)?, Ledger::owner(replicat, &stream.progress));

    for step in &plan.schema.before_rows {
        target.run(&owner, step)?;
    }
    let group = Group { kind: GroupKind::Replicat, name: replicat.clone() };
    groups.stop(home, &group).map_err(Error::Group)?;
    pass_over(home, &stream, &mut plan, tables)
}

fn pass_over(home: &Home, stream: &Stream, plan: &mut Plan, tables: &[TableName]) -> Result<()> {
    let mut stopped = Stopped::claim(home, &stream.replicat)?;
    let tables = BTreeSet::from_iter(tables);

    way_back::leave(home, stream, &stopped.checkpoint.progress, plan, &tables)?;
    plan.save(home, &stream.replicat)?;

    let loading = &mut stopped.checkpoint.progress.loading;
    loading.retain(|it| !tables.contains(&it.table));
    loading.extend(tables.into_iter().map(|it| LoadingTable { table: it.clone(), through: None }));
    stopped.save()
}

impl Load<'_> {
    pub(super) fn reload(&mut self) -> Result<Loaded> {
        self.keep_others_flowing();

        if self.plan.is_given_up() {
            let left_at = self.turn_back()?;
            return self.rejoin(left_at).map(|_| Loaded::default());
        }
        self.create_schema()?;
        self.await_definitions()?;
        self.refuse_own_source()?;
        self.take_tied_tables_along()?;

        let csn = self.fill_tables()?;
        self.build_indexes()?;
        self.complete_schema()?;
        self.rejoin(Reached { csn, trail: self.plan.trail_from })
    }

    fn take_tied_tables_along(&mut self) -> Result<()> {
        loop {
            let Tied { mut asked, tables, names_in_trail } = self.tied_tables()?;
            let tied = [&tables[..], &names_in_trail].concat();
            asked.retain(|table| !self.plan.is_ordered(table));

            if asked.is_empty() {
                self.plan.ordered.extend(tables.iter().cloned());
            } else {
                spare_foreign_rows(&self.work.home, &self.work.replicat, &asked)?;
            }
            if tied.is_empty() {
                return Ok(());
            }
            for table in &tables {
                self.note(format_args!(
                    "Table {table} is loaded too, as a shared target or a cascade ties it to one that is."
                ));
            }
            self.plan.rows_at = None;
            self.work.stop(&self.replicat())?;
            pass_over(&self.work.home, &self.stream, &mut self.plan, &tied)?;
            self.reloading.get_or_insert_default().extend(tied);
            self.keep_others_flowing();
            self.await_definitions()?;
        }
    }

    /// A Replicat that cannot run does not keep its tables from being loaded.
    fn keep_others_flowing(&self) {
        self.work.start(&self.replicat()).unwrap_or_else(|error| self.note(error));
    }

    fn rejoin(&mut self, mut at: Reached) -> Result<Loaded> {
        for _ in 0..ROUNDS_MAX {
            let began = Instant::now();
            let Some(reached) = self.catch_up(at, false)? else { break };
            at = reached;

            if began.elapsed() < BRIEF {
                break;
            }
        }
        self.require_replicat_on_course()?;
        self.work.stop(&self.replicat())?;
        let rejoined = self.rejoin_stopped(at);

        // The other tables flow again, whatever has become of these.
        let started = self.work.start(&self.replicat());
        let csn = rejoined.and_then(|csn| started.map(|()| csn))?;

        // Replicat forgets the position once it is past it.
        ogg_connectors::cutover(&self.stream.source)?.mark()?;
        Ok(self.plan.summary(csn, &Done::read(self.fill.as_mut(), &self.owner)?))
    }

    fn rejoin_stopped(&mut self, at: Reached) -> Result<Csn> {
        let mut replicat = Stopped::claim(&self.work.home, &self.work.replicat)?;
        let csn = self.catch_up(at, true)?.ok_or(Error::NoPosition)?.csn;
        self.kept_course()?;

        let progress = &mut replicat.checkpoint.progress;
        let stamp = stamps::stamp(self.fill.as_mut(), &self.owner, progress, &self.plan)?;
        let done = Done::read(self.fill.as_mut(), &self.owner)?;

        if self.plan.tables.iter().any(|table| done.live_at(table) != Some(csn)) {
            return Err(Error::TargetSetBack);
        }
        progress.reloaded.retain(|(table, _)| !self.is_wanted(table));
        progress.reloaded.extend(self.plan.table_names().map(|table| (table.clone(), stamp)));

        // Replicat may have added others since.
        for table in progress.loading.iter_mut().filter(|it| self.is_wanted(&it.table)) {
            table.through.get_or_insert(csn);
        }
        replicat.save().map(|()| csn)
    }

    /// Brings the tables from `at` to the present, in one transaction. One whose changes the trail
    /// does not tell is copied whole if this is the `last` time. Else nothing is done, and it gives `None`.
    fn catch_up(&mut self, at: Reached, last: bool) -> Result<Option<Reached>> {
        match self.try_catch_up(at, last, true) {
            // A keyless table lacks a row that the source has deleted.
            Err(error) if error.is_about_data() => self.try_catch_up(at, last, false),
            outcome => outcome,
        }
    }

    fn try_catch_up(
        &mut self,
        at: Reached,
        last: bool,
        may_replay: bool,
    ) -> Result<Option<Reached>> {
        let (mut snapshot, csn) = self.snapshot(1)?;
        self.require_definitions(csn)?;

        let reader = snapshot.readers[0].as_mut();
        let legs = self.legs(&snapshot.database, reader)?;
        let mut changes = self.changes(at.trail, at.csn, csn)?;

        // A table that has not caught up yet may have left the stream later than the others.
        let done = Done::read(self.fill.as_mut(), &self.owner)?;
        let mut positions = self.plan.way_back.positions();
        positions.extend(
            self.plan.tables.iter().filter_map(|it| Some((it.name().clone(), done.live_at(it)?))),
        );

        let keyless =
            legs.iter().filter(|it| may_replay && it.can_replay() && !changes.can_mend(it));
        let placed =
            keyless.filter_map(|leg| Some((leg, *positions.get(leg.name())?, Noted::Whole)));
        let changed = self.changed_rows(&changes, &Vec::from_iter(placed))?;
        let mut replays = BTreeMap::new();

        for (leg, rows) in legs.iter().filter_map(|leg| Some((leg, changed.get(leg.name())?))) {
            replays.extend(self.net_edits(leg, rows)?.map(|edits| (leg.name(), edits)));
        }
        changes.counted.extend(replays.keys().map(|&name| (name.clone(), true)));

        let planned = BTreeMap::from_iter(self.plan.tables.iter().map(|it| (it.name(), it)));
        let is_known = |leg: &Leg| planned.get(leg.name()).is_some_and(|it| it.is_for(leg));
        let spoiled = legs.iter().filter(|leg| !is_known(leg) || !changes.can_mend(leg));
        let mut emptied = spoiled.flat_map(Leg::target_names).collect();
        let whole = entangled(&legs, &mut emptied);

        if !whole.is_empty() && !last {
            return Ok(None);
        }
        self.work.meter.stage("Catching up with the source");
        let in_place = BTreeSet::new();
        let mut writer = Writer::open(&self.destination, &self.work.meter, &in_place)?;
        legs.iter().try_for_each(|leg| writer.prepare(leg))?;

        let (copied, mended): (Vec<_>, Vec<_>) =
            legs.iter().enumerate().partition(|(at, _)| whole.contains(at));
        let mended: Vec<_> = mended.into_iter().map(|(_, leg)| leg).collect();
        let mut targets: Vec<_> = copied.iter().flat_map(|(_, leg)| leg.targets()).collect();
        targets.retain(|target| emptied.remove(&target.name));

        writer.fill.begin()?;
        if !targets.is_empty() {
            writer.fill.empty_gently(&targets)?;
        }
        for (_, leg) in copied {
            let copied = writer.copy(reader, leg, &Chunk::WHOLE, drop);
            copied.map_err(|cause| Error::from(cause).in_table(leg.name()))?;
        }
        changes.delete(&mut writer, &mended)?;

        for (leg, edits) in mended.iter().filter_map(|leg| Some((leg, replays.get(leg.name())?))) {
            counting::replay(&mut writer, leg, edits)?;
        }
        changes.fetch(&mut writer, reader, &mended)?;

        commit_live(writer.fill.as_mut(), &self.owner, &self.plan, csn)?;
        Ok(Some(Reached { csn, trail: changes.end() }))
    }
}
