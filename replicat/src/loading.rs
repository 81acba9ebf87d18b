//! The tables whose changes are passed over, because a load brings them, and the check that it has.

use std::collections::HashMap;

use ogg_connectors::Ledger;
use ogg_core::checkpoint::{CheckpointRowState, LoadingTable, ReplicatProgress};
use ogg_core::login::Login;
use ogg_core::names::{GroupName, TableName};
use ogg_core::position::Csn;

use crate::ReplicatError;
use crate::batch::SourceTable;

#[derive(Debug, Default)]
pub struct Loading {
    through: HashMap<TableName, Option<Csn>>,
    /// That of the transaction that is being read.
    csn: Option<Csn>,
}

impl Loading {
    /// A partitioned table stands for all its partitions.
    pub fn set(&mut self, tables: &[LoadingTable]) {
        self.through = tables.iter().map(|it| (it.table.clone(), it.through)).collect();
    }

    #[inline]
    pub fn enter(&mut self, csn: Csn) {
        self.csn = Some(csn);
    }

    #[inline]
    pub fn covers(&self, table: &SourceTable) -> bool {
        let is_loaded_later = |through: &Option<Csn>| through.is_none() || self.csn <= *through;

        !self.through.is_empty()
            && table.definition.names().any(|it| self.through.get(it).is_some_and(is_loaded_later))
    }
}

/// For a target without the group's row. The first load makes that last of all.
pub fn refuse_unfinished_load(
    target: &Login,
    group: &GroupName,
    progress: &ReplicatProgress,
) -> Result<(), ReplicatError> {
    if ogg_connectors::is_outlet(target) || progress.row == CheckpointRowState::NotCreated {
        return Ok(());
    }
    let entries =
        ogg_connectors::fill(target)?.ledger()?.entries(&Ledger::owner(group, progress))?;
    if entries.is_empty() { Ok(()) } else { Err(ReplicatError::RestoredIntoLoad) }
}

/// Call it once Replicat's own connection is open, which a later restore would break.
pub fn refuse_missed_reloads(
    target: &Login,
    group: &GroupName,
    progress: &ReplicatProgress,
) -> Result<(), ReplicatError> {
    if progress.reloaded.is_empty() {
        return Ok(());
    }
    let owner = Ledger::owner(group, progress);
    let missed = ogg_connectors::fill(target)?.ledger()?.missed_reloads(&owner, progress)?;

    if missed.is_empty() {
        return Ok(());
    }
    let tables = Vec::from_iter(missed.iter().map(TableName::to_string)).join(", ");
    Err(ReplicatError::MissedReloads { group: group.clone(), tables })
}
