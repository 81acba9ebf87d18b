//! What a load task asks of another host, beside writing its files.

use ogg_core::names::GroupName;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// Removes the files of the connection's trail, which this group of this peer must have sent.
    Remove(GroupName),
    Task(GroupName, TaskStep),
}

/// A step in running a SPECIALRUN Replicat. Each fails unless there is such a group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStep {
    /// Fails if it is running.
    Expect,
    Start,
    /// Is done once it has applied its files, and fails if it has ended in any other way.
    Await,
}
