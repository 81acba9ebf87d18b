//! Bringing copied rows to a later snapshot where they cannot be fetched by key.
//!
//! A whole copy of a keyless table gets the trail's changes. Otherwise the finished chunks are read
//! once more, for the changed rows in them. The first cannot be repeated, so all finished chunks of a
//! keyless table are always of one snapshot, whose position commits together with the rows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use ogg_connectors::{Durability, Error as DatabaseError, Reader};
use ogg_core::names::TableName;
use ogg_core::position::Csn;
use ogg_core::row::ImageBuffer;
use ogg_mapping::{Passage, Workspace};

use super::legs::{Leg, entangled};
use super::mend::{Changes, in_large_batches};
use super::plan::{Done, TablePlan, Tally};
use super::writer::Writer;
use super::{Load, turn};
use crate::changed_rows::{ChangedRows, Edits, Noted, Watch};
use crate::side_by_side::side_by_side;
use crate::{Error, Result};

impl Load<'_> {
    /// Those of each leg's passages, since the position beside it. A leg is left out unless the trail
    /// tells them all.
    pub(super) fn changed_rows(
        &self,
        changes: &Changes,
        legs: &[(&Leg, Csn, Noted)],
    ) -> Result<BTreeMap<TableName, Vec<ChangedRows>>> {
        let legs = Vec::from_iter(legs.iter().filter(|(leg, ..)| changes.can_count(leg)));
        let watches = legs.iter().flat_map(|&&(leg, after, noted)| {
            leg.passages.iter().map(move |passage| Watch { passage, after, noted })
        });
        let watches = Vec::from_iter(watches);

        if watches.is_empty() {
            return Ok(BTreeMap::new());
        }
        let (stretch, waiting) = (&changes.stretch, self.keep_extract_going());
        let mut all = ChangedRows::read(stretch, &watches, &changes.spill_folder, waiting)?;

        let told = legs.iter().filter_map(|(leg, ..)| {
            let rows = all.drain(..leg.passages.len()).collect::<Option<_>>()?;
            Some((leg.name().clone(), rows))
        });
        Ok(told.collect())
    }

    /// Brings to the snapshot of `readers` the `intact` legs that cannot be mended by key, and those
    /// that share a target with one, as a key there may be that of another leg's row. Gives what
    /// `Changes::counted` holds.
    pub(super) fn mend_by_counting(
        &self,
        changes: &Changes,
        legs: &[Leg],
        intact: &BTreeMap<&TableName, &Leg>,
        done: &Done,
        staged: &BTreeSet<TableName>,
        readers: &mut [Box<dyn Reader>],
    ) -> Result<BTreeMap<TableName, bool>> {
        let unkeyed = legs.iter().filter(|leg| !changes.can_mend(leg));
        let chosen = entangled(legs, &mut unkeyed.flat_map(Leg::target_names).collect());
        let planned = BTreeMap::from_iter(self.plan.tables.iter().map(|it| (it.name(), it)));
        let (mut counted, mut wanted) = (BTreeMap::new(), Vec::new());

        for leg in chosen.into_iter().map(|at| &legs[at]) {
            let is_settled = !intact.contains_key(leg.name()) || changes.has_none(leg);
            counted.insert(leg.name().clone(), is_settled);

            if !is_settled {
                let (plan, since) = (planned[leg.name()], changes.stretch.after);
                let position = done.position(plan).filter(|_| leg.table.definition.key.is_empty());
                let is_replayed = leg.can_replay() && done.is_complete(plan);

                let noted = if is_replayed { Noted::Whole } else { Noted::Matched };
                wanted.push((leg, position.unwrap_or(since), noted));
            }
        }
        let changed = self.changed_rows(changes, &wanted)?;

        for (leg, _, noted) in wanted {
            let Some(rows) = changed.get(leg.name()) else { continue };
            let plan = planned[leg.name()];

            let mut mend = || {
                let mut writer = Writer::open(&self.destination, &self.work.meter, staged)?;
                writer.prepare(leg)?;

                let gained = match noted {
                    Noted::Whole => self.mend_whole(&mut writer, leg, rows)?,
                    Noted::Matched => {
                        self.mend_part(&mut writer, leg, plan, done, rows, readers)?
                    }
                };
                let Some(gained) = gained else { return Ok(false) };
                self.note_position(&mut writer, plan, done, gained, changes.stretch.through)?;
                Ok(true)
            };
            let is_mended = rows.iter().all(ChangedRows::is_empty)
                || match mend() {
                    // The rows are not as we left them, and a new copy settles that.
                    Err::<_, Error>(error) if error.is_about_data() => false,
                    outcome => outcome.map_err(|error| error.in_table(leg.name()))?,
                };
            counted.insert(leg.name().clone(), is_mended);
        }
        Ok(counted)
    }

    /// As `mend_part`.
    fn mend_whole(
        &self,
        writer: &mut Writer,
        leg: &Leg,
        rows: &[ChangedRows],
    ) -> Result<Option<i64>> {
        let Some(edits) = self.net_edits(leg, rows)? else { return Ok(None) };
        writer.fill.begin()?;
        replay(writer, leg, &edits)?;

        Ok(Some(edits[0].inserted.count() as i64 - edits[0].deleted.count() as i64))
    }

    /// Begins a transaction and writes in it. Gives the number of the source's rows that the finished
    /// chunks have gained, or `None` if the table must be copied again.
    fn mend_part(
        &self,
        writer: &mut Writer,
        leg: &Leg,
        plan: &TablePlan,
        done: &Done,
        rows: &[ChangedRows],
        readers: &mut [Box<dyn Reader>],
    ) -> Result<Option<i64>> {
        let (meter, found, carried) = (&self.work.meter, AtomicI64::new(0), AtomicI64::new(0));
        let censuses = rows.iter().map(ChangedRows::census).collect::<Result<Vec<_>>>()?;
        let finished =
            Vec::from_iter((0..plan.chunks.len()).filter(|&at| done.has_chunk(plan, at)));

        let stage = format!("Looking for the changed rows of {}", leg.name());
        meter.measured_stage(&stage, 0, finished.len() as u64);
        let open = |reader| Ok((reader, Workspace::default(), ImageBuffer::default()));

        side_by_side(readers, &finished, open, |(reader, workspace, room), &at| {
            reader.read(&leg.table, &plan.chunks[at], &mut |rows| {
                let mut arrivals = 0;

                for (passage, census) in leg.passages.iter().zip(&censuses) {
                    for &row in rows {
                        let row = passage.carry(row, workspace).map_err(DatabaseError::fatal)?;
                        let Some(row) = row else { continue };

                        census.show(row, room).map_err(DatabaseError::fatal)?;
                        arrivals += 1;
                    }
                }
                found.fetch_add(rows.len() as i64, Relaxed);
                carried.fetch_add(arrivals, Relaxed);
                meter.count(rows.len() as u64, rows.iter().map(|it| it.bytes().len() as u64).sum());
                Ok(())
            })?;
            meter.advance(1);
            Ok(())
        })?;

        let edits = censuses.into_iter().map(|it| it.edits()).collect::<Result<Vec<_>>>()?;
        if !self.can_apply(leg, &edits) {
            return Ok(None);
        }
        writer.fill.begin()?;

        for (passage, Edits { deleted, .. }) in leg.passages.iter().zip(&edits) {
            in_large_batches(deleted, |rows, more| writer.delete_carried(passage, rows, more))?;
        }
        for (passage, Edits { inserted, .. }) in leg.passages.iter().zip(&edits) {
            inserted
                .for_each_batch(|rows| Ok::<_, Error>(writer.insert_carried(passage, rows)?))?;
        }
        // The target may store different rows alike, or have equal ones from another table.
        let adds_up = done.stored(plan) + writer.stored == carried.into_inner();
        Ok(adds_up.then_some(found.into_inner() - done.rows(plan) as i64))
    }

    /// For each passage. `None` if copying the table again is quicker.
    pub(super) fn net_edits(&self, leg: &Leg, rows: &[ChangedRows]) -> Result<Option<Vec<Edits>>> {
        let edits = rows.iter().map(ChangedRows::net_edits).collect::<Result<Vec<_>>>()?;
        Ok(self.can_apply(leg, &edits).then_some(edits))
    }

    fn can_apply(&self, leg: &Leg, edits: &[Edits]) -> bool {
        let is_quick = |(passage, edits): (&Passage, &Edits)| {
            passage.route().unique || edits.deleted.count() <= self.fill.unindexed_deletes_max()
        };
        leg.passages.iter().zip(edits).all(is_quick)
    }

    /// Commits the open transaction with it.
    fn note_position(
        &self,
        writer: &mut Writer,
        plan: &TablePlan,
        done: &Done,
        gained: i64,
        csn: Csn,
    ) -> Result<()> {
        if let Some((number, tally)) = done.chunks_of(plan).next() {
            let (gained, stored) = (tally.gained + gained, tally.stored + writer.stored);
            let value = serde_json::json!(Tally { csn: Some(csn), gained, stored, ..tally });
            writer.fill.ledger()?.set(&self.owner, &plan.chunk_item(number), &value.to_string())?;
        }
        turn::commit(writer.fill.as_mut(), &self.owner, Durability::Visible)
    }
}

/// Does to a whole copy of the table what the source has done.
pub fn replay(writer: &mut Writer, leg: &Leg, edits: &[Edits]) -> Result<()> {
    for (passage, Edits { deleted, .. }) in leg.passages.iter().zip(edits) {
        in_large_batches(deleted, |rows, _| writer.replay_deletes(passage, rows))?;
    }
    for (passage, Edits { inserted, .. }) in leg.passages.iter().zip(edits) {
        inserted.for_each_batch(|rows| Ok::<_, Error>(writer.replay_inserts(passage, rows)?))?;
    }
    Ok(())
}
