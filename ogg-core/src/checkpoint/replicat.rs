//! A Replicat's part of its checkpoint: how far it has applied its trail, and what awaits a load.

use serde::{Deserialize, Serialize};

use super::{Progress, Skip, TaskState, TrailPoint};
use crate::names::{GroupKind, GroupName, TableName};
use crate::pattern::TablePattern;
use crate::position::{Csn, Identity, TrailPosition};
use crate::time::Timestamp;
use crate::trail::TrailName;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReplicatProgress {
    pub trail: TrailName,
    /// `None` for the default table of the target.
    pub checkpoint_table: Option<TablePattern>,
    /// With the group's name, the key of its row in that table.
    pub key: u32,
    /// Where the latest run began.
    pub startup: TrailPoint,
    /// Everything before this is durable on the target. The row there wins, and may be ahead.
    pub read: TrailPoint,
    pub last_csn: Option<Csn>,
    pub row: CheckpointRowState,
    pub skip: Option<Skip>,
    /// The replication whose first load must end before the group can start.
    pub awaits_load: Option<String>,
    pub loading: Vec<LoadingTable>,
    /// Each table that has been reloaded, with the stamp that this left in the target's ledger. A target
    /// that lacks it is from before, and its table may lack changes that were passed over.
    #[serde(default)]
    pub reloaded: Vec<(TableName, Identity)>,
    /// When a change of schema last added to `loading`, which asks Manager for a load.
    pub load_wanted: Option<Timestamp>,
    /// The first load or a repair has brought the rows up to this CSN, but not the changes of schema.
    pub schema_behind: Option<Csn>,
    /// Present for a SPECIALRUN task.
    pub task: Option<TaskState>,
}

/// A source table whose changes Replicat passes over, as a load brings them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadingTable {
    pub table: TableName,
    /// The position of the loaded rows, after which changes count. `None` until the load is done.
    pub through: Option<Csn>,
}

/// How the file stands to the group's row in the checkpoint table.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckpointRowState {
    /// The first start makes the row from `read`.
    NotCreated,
    /// The row rules. If it is gone, this is not the same target.
    Rules,
    /// An operator has moved `read`, and the next start moves the row there.
    Overruled,
}

impl ReplicatProgress {
    pub fn new(trail: TrailName, checkpoint_table: Option<TablePattern>) -> Self {
        Self {
            trail,
            checkpoint_table,
            // Positive as a 32-bit integer, as GoldenGate's keys are.
            key: (Identity::random().0 >> 33) as u32,
            startup: TrailPoint::default(),
            read: TrailPoint::default(),
            last_csn: None,
            row: CheckpointRowState::NotCreated,
            skip: None,
            awaits_load: None,
            loading: Vec::new(),
            reloaded: Vec::new(),
            load_wanted: None,
            schema_behind: None,
            task: None,
        }
    }

    pub fn of_task(group: &GroupName, checkpoint_table: Option<TablePattern>) -> Self {
        Self {
            task: Some(TaskState::Unfinished),
            ..Self::new(TrailName::of_task(group), checkpoint_table)
        }
    }

    /// The tables whose load is not done.
    pub fn passed_over(&self) -> impl Iterator<Item = TableName> {
        self.loading.iter().filter(|it| it.through.is_none()).map(|it| it.table.clone())
    }

    pub fn reposition(&mut self, position: TrailPosition) {
        self.read = TrailPoint { trail: None, position, time: None };
        self.row = CheckpointRowState::Overruled;
        self.skip = None;
    }
}

impl Progress for ReplicatProgress {
    const KIND: GroupKind = GroupKind::Replicat;

    fn reading(&self) -> (String, Option<Timestamp>) {
        (self.trail.file(self.read.position.seqno).display().to_string(), self.read.time)
    }
}
