//! Points in time. They are stored as UTC and shown in the host's zone, as GoldenGate shows them.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Local, NaiveDateTime, Utc};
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

    /// The last moment that this can stand for, as some logs keep only whole seconds.
    pub fn at_the_latest(self) -> Self {
        if self.0 % 1_000_000 == 0 { Self(self.0.saturating_add(999_999)) } else { self }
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

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadTimestamp {
    #[error("That is not a time. Write yyyy-mm-dd [hh:mi[:ss]], such as 2025-03-04 09:15.")]
    Malformed,
    #[error("That time was skipped when the clocks went forward. Give one before or after it.")]
    Skipped,
}

/// A date with or without a time of day, in the host's zone unless it is RFC 3339. Of an hour that
/// the clocks repeat it is the first, so that reading from there misses nothing.
impl FromStr for Timestamp {
    type Err = BadTimestamp;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Ok(zoned) = DateTime::parse_from_rfc3339(text) {
            return Ok(Self(zoned.timestamp_micros()));
        }

        let (date, time) = text.split_once([' ', 'T', ':']).unwrap_or((text, "00:00"));
        let clock = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"]
            .into_iter()
            .find_map(|form| NaiveDateTime::parse_from_str(&format!("{date} {time}"), form).ok())
            // 04-03-25 is not a day of the year 4.
            .filter(|_| date.find('-') == Some(4))
            .ok_or(BadTimestamp::Malformed)?;

        let local = clock.and_local_timezone(Local);
        let first = local.earliest().min(local.latest()).ok_or(BadTimestamp::Skipped)?;
        Ok(Self(first.timestamp_micros()))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_as_operators_write_it() {
        for (text, meant) in [
            ("2025-03-04", "2025-03-04 00:00:00.000000"),
            ("2025-03-04 09:15", "2025-03-04 09:15:00.000000"),
            ("2025-03-04:09:15:02.5", "2025-03-04 09:15:02.500000"),
        ] {
            assert_eq!(text.parse::<Timestamp>().unwrap().precise().to_string(), meant);
        }
        assert_eq!("1970-01-01T01:00:01+01:00".parse(), Ok(Timestamp(1_000_000)));

        for bad in ["", "04-03-25", "2025-02-30", "2025-03-04 9", "03/04/2025"] {
            assert_eq!(bad.parse::<Timestamp>(), Err(BadTimestamp::Malformed), "{bad}");
        }
    }
}
