//! Points in time. They are stored as UTC and shown in the host's zone, as GoldenGate shows them.

use std::fmt;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Local, Utc};
use serde::{Deserialize, Serialize};

/// Microseconds since 1970-01-01 00:00:00 UTC.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// The time from `earlier` to `self`, or zero if the clocks disagree about their order.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }

    pub fn local(self) -> DateTime<Local> {
        DateTime::from_timestamp_micros(self.0).unwrap_or_default().with_timezone(&Local)
    }

    /// `2025-03-04 09:20:26.694734`
    pub fn precise(self) -> impl fmt::Display {
        self.local().format("%Y-%m-%d %H:%M:%S%.6f")
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(DateTime::<Utc>::from(time).timestamp_micros())
    }
}

/// `2025-03-04 09:20:26`
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.local().format("%Y-%m-%d %H:%M:%S").fmt(f)
    }
}

/// A duration as `HH:MM:SS`, where the hours may have more than two digits.
pub fn clock(duration: Duration) -> String {
    let seconds = duration.as_secs();
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
