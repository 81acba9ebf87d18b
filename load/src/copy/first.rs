//! The first load, which Replicat waits for. It ends by giving Replicat a checkpoint row that counts
//! every transaction up to the snapshot as applied.

use ogg_connectors::{Applied, CheckpointRow, Durability, SnapshotRequest};
use ogg_core::checkpoint::CheckpointRowState;
use ogg_core::names::TableName;
use ogg_core::position::{Csn, Identity};
use ogg_core::trail::TrailMark;

use super::plan::Done;
use super::{Load, Loaded};
use crate::stopped::Stopped;
use crate::{Error, ExistingRows, Replication, Result};

impl Load<'_> {
    pub(super) fn load_first(&mut self) -> Result<Loaded> {
        self.create_schema()?;

        self.refuse_own_source()?;

        let csn = self.fill_tables()?;

        self.build_indexes()?;
        self.complete_schema()?;
        self.note_own_targets()?;
        self.hand_over(csn)?;

        Ok(self.plan.summary(csn, &Done::read(self.fill.as_mut(), &self.owner)?))
    }

    /// Under APPEND, those that the load has made, and that had no rows from elsewhere.
    fn note_own_targets(&self) -> Result<()> {
        let replication = Replication::of_replicat(&self.work.home, &self.work.replicat)?;
        let Some(replication) = replication.filter(|it| it.existing_rows == ExistingRows::Append)
        else {
            return Ok(());
        };

        let targets = self.plan.tables.iter().flat_map(|table| &table.targets);
        let own_targets = targets.filter(|it| !self.plan.appended.contains(it)).cloned().collect();
        Ok(Replication { own_targets, ..replication }.save(&self.work.home)?)
    }

    fn hand_over(&mut self, csn: Csn) -> Result<()> {
        let mut replicat = Stopped::claim(&self.work.home, &self.work.replicat)?;
        let (lineage, from) = (self.kept_course()?.lineage, self.plan.trail_from);

        // What lies before this end may be from an older log, whose CSNs say nothing.
        let end = TrailMark { trail: from.trail.unwrap_or(Identity(0)), position: from.position };
        let read = replicat.checkpoint.progress.read;
        let row = CheckpointRow { read, applied: Some(Applied { lineage, csn, end }), step: None };
        let mut target = ogg_connectors::apply(&self.stream.target, self.checkpoint_key())?;

        if self.plan.complete_at(&Done::read(self.fill.as_mut(), &self.owner)?).is_none() {
            return Err(Error::TargetSetBack);
        }
        match target.load_checkpoint()? {
            None => target.create_checkpoint(&row)?,
            Some(earlier) => {
                target.begin()?;
                target.move_checkpoint(&earlier, &row)?;
                target.commit(Durability::Durable)?;
            }
        }
        let progress = &mut replicat.checkpoint.progress;
        (progress.awaits_load, progress.schema_behind) = (None, Some(csn));

        // A target without the row is from before the load ended.
        if progress.row == CheckpointRowState::NotCreated {
            progress.row = CheckpointRowState::Rules;
        }
        replicat.save()
    }

    /// Two addresses can lead to one database, and a load into its own source would empty it. So a
    /// table is made on the target for a moment, and looked for on the source.
    pub(super) fn refuse_own_source(&mut self) -> Result<()> {
        if !self.plan.tables.is_empty() {
            return Ok(());
        }
        let mut source = ogg_connectors::admin(&self.stream.source)?;

        if source.database().engine != self.fill.database().engine {
            return Ok(());
        }
        let database = source.database().clone();
        let maps = &self.stream.replicat_params.maps;
        let stays = |name: &TableName| {
            maps.iter().any(|map| {
                map.source.matches(&database.name, name, database.name_case)
                    && map.target.spell(name, database.name_case) == *name
            })
        };
        let tables = source.tables()?;
        let suspect = tables.iter().find(|table| {
            self.stream.captures(&database, table)
                && self.is_wanted(&table.name)
                && stays(&table.name)
                && !table.capture.may_change()
                && !self.plan.schema.created.contains(&table.name)
        });
        let Some(table) = suspect.map(|it| self.fill.describe(&it.name)).transpose()?.flatten()
        else {
            return Ok(());
        };

        let stage = self.fill.stage(&table)?;
        let request = SnapshotRequest { readers: 1, positioned: false };
        let seen = ogg_connectors::snapshot(&self.stream.source, request)
            .and_then(|mut snapshot| snapshot.readers[0].describe(&stage.name));
        self.fill.drop_stage(&table.name)?;

        seen?.map_or(Ok(()), |_| Err(Error::OwnSource(table.name)))
    }
}
