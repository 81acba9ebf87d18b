//! Checkpoint files: all that a home knows of a group. A group exists as long as its file does.
//!
//! Only the holder of the group's claim may save one: the running process, or a command that alters
//! a stopped group. No position in it is ahead of what is durable, so purge can rely on it.

mod extract;
mod replicat;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::files::FileError;
use crate::home::Home;
use crate::message::{Code, Message};
use crate::names::{Group, GroupKind, GroupName};
use crate::position::{Csn, Identity, TrailPosition};
use crate::state_file::{self, StateError};
pub use crate::task::{TableLoad, TaskState};
use crate::time::Timestamp;
pub use extract::*;
pub use replicat::*;

const PAST_CHECKPOINTS_MAX: usize = 10;
const PAST_RUNS_MAX: usize = 20;

/// The part of a checkpoint that depends on the kind of group.
pub trait Progress: Clone + PartialEq + Serialize + DeserializeOwned + Send + 'static {
    const KIND: GroupKind;

    /// What is being read, for the run history, and the source time reached in it.
    fn reading(&self) -> (String, Option<Timestamp>);
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint<P> {
    pub group: GroupName,
    pub created: Timestamp,
    pub description: Option<String>,
    /// Set by `PARAMS` and `REPORT`, in place of the usual files.
    pub parameter_file: Option<PathBuf>,
    pub report_file: Option<PathBuf>,
    /// Newest first.
    pub runs: VecDeque<Run>,
    pub updated: Timestamp,
    /// How far behind its source the group was at `updated`.
    pub lag: Duration,
    pub progress: P,
    /// Earlier values of `progress`, newest first.
    pub past: VecDeque<P>,
}

/// One start of a group.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub started: Timestamp,
    pub phase: Phase,
    pub source: String,
    /// The source times that the run began and ended at.
    pub begin: Option<Timestamp>,
    pub end: Option<Timestamp>,
}

/// What a run last said of itself. One that is not `Stopped` and holds no lock has abended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Starting,
    Running,
    Stopped,
    Abended { cause: String },
}

impl<P: Progress> Checkpoint<P> {
    pub fn new(group: GroupName, progress: P) -> Self {
        let now = Timestamp::now();

        Self {
            group,
            created: now,
            description: None,
            parameter_file: None,
            report_file: None,
            runs: VecDeque::new(),
            updated: now,
            lag: Duration::ZERO,
            progress,
            past: VecDeque::new(),
        }
    }

    /// `None` if there is no such group.
    pub fn load(home: &Home, name: &GroupName) -> Result<Option<Self>, StateError> {
        let path = home.checkpoint(&Group { kind: P::KIND, name: name.clone() });

        match state_file::load::<Self>(&path)? {
            Some(found) if found.group != *name => {
                Err(StateError::Damaged { path, cause: "it belongs to another group" })
            }
            found => Ok(found),
        }
    }

    pub fn save(&self, home: &Home) -> Result<(), FileError> {
        state_file::save(&home.checkpoint(&self.identity()), self)
    }

    pub fn identity(&self) -> Group {
        Group { kind: P::KIND, name: self.group.clone() }
    }

    /// Makes `progress` the current checkpoint, and keeps the one before among the past ones.
    pub fn advance(&mut self, progress: P) {
        if progress != self.progress {
            self.past.push_front(std::mem::replace(&mut self.progress, progress));
            self.past.truncate(PAST_CHECKPOINTS_MAX);
        }
        self.updated = Timestamp::now();
    }

    pub fn begin_run(&mut self) {
        let (source, reached) = self.progress.reading();
        let started = Timestamp::now();

        self.runs.push_front(Run {
            started,
            phase: Phase::Starting,
            source,
            begin: reached,
            end: reached,
        });
        self.runs.truncate(PAST_RUNS_MAX);
    }

    pub fn parameter_path(&self, home: &Home) -> PathBuf {
        self.parameter_file
            .as_ref()
            .map_or_else(|| home.parameters(&self.group), |path| home.root().join(path))
    }

    pub fn report_path(&self, home: &Home) -> PathBuf {
        self.report_file
            .as_ref()
            .map_or_else(|| home.report(&self.group), |path| home.root().join(path))
    }
}

/// Transactions that the operator has asked a group to pass over.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// ATCSN
    BeforeCsn(Csn),
    /// AFTERCSN
    ThroughCsn(Csn),
    /// BEGIN
    BeforeTime(Timestamp),
}

impl Skip {
    /// Shown for as long as the skip lasts, as a group that passes everything over looks healthy.
    pub fn concern(self) -> Message {
        let which = match self {
            Self::BeforeCsn(csn) => format!("before CSN {csn}"),
            Self::ThroughCsn(csn) => format!("up to CSN {csn}"),
            Self::BeforeTime(time) => format!("before {time}"),
        };
        let text = format!(
            "Every transaction {which} is being passed over, as asked, also after a restart. If that \
             is a mistake, stop the group and position it with ALTER."
        );
        Message::warning(Code::TRANSACTIONS_SKIPPED, text)
    }

    /// It ends at the first transaction that it does not cover.
    pub fn covers(self, csn: Csn, committed: Timestamp) -> bool {
        match self {
            Self::BeforeCsn(first) => csn.number() < first.number(),
            Self::ThroughCsn(last) => csn.number() <= last.number(),
            Self::BeforeTime(first) => committed.at_the_latest() < first,
        }
    }
}

/// A position in a trail, with the commit time of the last transaction before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct TrailPoint {
    /// `None` until the group has read the trail.
    pub trail: Option<Identity>,
    pub position: TrailPosition,
    pub time: Option<Timestamp>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_in_whole_seconds_may_be_after_a_time_within_that_second() {
        let is_skipped = |committed| {
            Skip::BeforeTime(Timestamp(5_500_000)).covers(Csn::Serial(1), Timestamp(committed))
        };
        assert_eq!([4_000_000, 5_000_000, 5_499_999].map(is_skipped), [true, false, true]);
    }
}
