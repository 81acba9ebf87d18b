//! Whether a group runs, as any other process can tell from its lock and its checkpoint.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::checkpoint::{Checkpoint, Phase, Progress};
use crate::home::Home;
use crate::lock;
use crate::names::{Group, GroupName};
use crate::state_file::StateError;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Starting,
    Running,
    Stopped,
    Abended,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Starting => "STARTING",
            Self::Running => "RUNNING",
            Self::Stopped => "STOPPED",
            Self::Abended => "ABENDED",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GroupState<P> {
    pub status: Status,
    pub pid: Option<u32>,
    pub checkpoint: Checkpoint<P>,
}

impl<P: Progress> GroupState<P> {
    /// `None` if there is no such group.
    pub fn read(home: &Home, name: &GroupName) -> Result<Option<Self>, StateError> {
        let process_file = home.process_file(&Group { kind: P::KIND, name: name.clone() });

        // The lock is tested on both sides of the read, so that a process that is just starting or
        // just stopping is not taken for one that has died.
        let pid_before = lock::running_process(&process_file)?;
        let Some(checkpoint) = Checkpoint::<P>::load(home, name)? else { return Ok(None) };
        let pid = match pid_before {
            None => lock::running_process(&process_file)?,
            running => running,
        };

        let status = match (pid, checkpoint.runs.front().map(|run| &run.phase)) {
            (None, None | Some(Phase::Stopped)) => Status::Stopped,
            (None, Some(_)) => Status::Abended,
            (Some(_), Some(Phase::Running)) => Status::Running,
            (Some(_), _) => Status::Starting,
        };
        Ok(Some(Self { status, pid, checkpoint }))
    }
}
