//! The requests and replies of the heartbeat commands.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

pub use ogg_connectors::{Arrival, HeartbeatObject, HeartbeatSettings, Seed};
use ogg_core::names::{GroupName, TableName};
use ogg_core::time::Timestamp;
use serde::{Deserialize, Serialize};

use super::Groups;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeartbeatRequest {
    /// ADD HEARTBEATTABLE, which makes whatever is missing: `Configured`.
    Add(HeartbeatOptions),
    /// ALTER HEARTBEATTABLE: `Configured`.
    Alter(HeartbeatOptions),
    /// INFO HEARTBEATTABLE: `Info`.
    Info,
    /// DELETE HEARTBEATTABLE: `Deleted`.
    Delete,
    /// DELETE HEARTBEATENTRY: `EntriesDeleted`.
    DeleteEntries(GroupName),
    /// LAG ... HISTORY: `History`.
    History { groups: Groups, period: Duration, export: Option<Export> },
}

/// `None` leaves a setting as it is, or at its default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeartbeatOptions {
    pub frequency_seconds: Option<u32>,
    pub retention_days: Option<u32>,
    pub purge_frequency_days: Option<u32>,
    pub target_only: Option<bool>,
}

#[derive(Debug, thiserror::Error)]
#[error("{option} takes {} to {} {unit}.", range.start(), range.end())]
pub struct OutOfRange {
    option: &'static str,
    range: RangeInclusive<u32>,
    unit: &'static str,
}

impl HeartbeatOptions {
    /// The limits are GoldenGate's.
    pub fn check(&self) -> Result<(), OutOfRange> {
        let check = |given: Option<u32>, option, range: RangeInclusive<u32>, unit| match given {
            Some(number) if !range.contains(&number) => Err(OutOfRange { option, range, unit }),
            _ => Ok(()),
        };
        check(self.frequency_seconds, "FREQUENCY", 0..=7999, "seconds")?;
        check(self.retention_days, "RETENTION_TIME", 1..=2_147_483_646, "days")?;
        check(self.purge_frequency_days, "PURGE_FREQUENCY", 1..=199, "days")
    }
}

/// A CSV file to write.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Export {
    pub path: PathBuf,
    pub replace: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeartbeatReply {
    /// The messages name what was made.
    Configured {
        table: TableName,
        settings: HeartbeatSettings,
        is_new: bool,
    },
    /// `jobs` says whether this home's Manager has them.
    Info {
        table: TableName,
        objects: Vec<HeartbeatObject>,
        seed: Option<Seed>,
        jobs: bool,
    },
    Deleted {
        table: TableName,
        objects: Vec<HeartbeatObject>,
    },
    EntriesDeleted(usize),
    History {
        histories: Vec<LagHistory>,
        exported: Option<PathBuf>,
    },
}

/// What the heartbeat tables say of one group.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pulse {
    /// The last beat of an Extract's source.
    Source {
        database: String,
        beat: Timestamp,
        age: Duration,
        is_beating: bool,
    },
    /// The last beat that a Replicat applied.
    Arrived {
        arrival: Arrival,
        age: Duration,
        health: Health,
    },
    NoneArrived,
    /// The group's database has no such table.
    NoTable(TableName),
    /// Why the tables cannot be read.
    Unknown(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Current,
    /// Beats arrive, but long after they were made.
    Behind,
    /// A beat that was promised has not arrived, and neither has anything else.
    Stalled,
    /// The source has made no later beat, so the age says nothing about the path.
    SourceSilent,
    /// Later transactions have been applied, and no later beat was recorded.
    DataOnly,
}

/// The beats that one Replicat applied in a period.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LagHistory {
    pub group: GroupName,
    pub from: Timestamp,
    pub to: Timestamp,
    pub beats: u64,
    /// That of the last beat.
    pub path: Option<String>,
    /// Each stage that some beat passed.
    pub stages: Vec<(Stage, Spread)>,
    /// The greatest total lag in each equal part of the time from `chart_from` to `to`.
    pub chart: Vec<Option<Micros>>,
    pub chart_from: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Extract,
    Pump,
    Replicat,
    Total,
}

impl Stage {
    pub const ALL: [Self; 4] = [Self::Extract, Self::Pump, Self::Replicat, Self::Total];

    /// From the stamp before this stage to its own. `None` if the path has no such stage.
    pub fn lag(self, arrival: &Arrival) -> Option<Micros> {
        let Arrival { beat, extracted, routed, applied, .. } = *arrival;

        let (from, to) = match self {
            Self::Extract => (beat, extracted),
            Self::Pump => (extracted, routed?),
            Self::Replicat => (routed.unwrap_or(extracted), applied),
            Self::Total => (beat, applied),
        };
        Some(Micros(to.0 - from.0))
    }
}

/// The median and the 99th percentile are cut to three digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spread {
    pub median: Micros,
    pub p99: Micros,
    pub maximum: Micros,
}

/// A lag, which is negative where the clocks of two hosts disagree by more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Micros(pub i64);

/// In seconds: `0.001250`.
impl std::fmt::Display for Micros {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{:.6}", self.0 as f64 / 1e6))
    }
}
