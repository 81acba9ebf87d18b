//! What a group writes to its report unasked, and when.

use std::num::NonZeroU64;
use std::time::Duration;

use chrono::{Datelike, Days, NaiveDateTime, NaiveTime, Weekday};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reporting {
    /// REPORTCOUNT, and whether it has RATE.
    pub count: Option<CountInterval>,
    pub shows_rate: bool,
    /// REPORT
    pub statistics: Vec<Schedule>,
    /// REPORTROLLOVER
    pub rollovers: Vec<Schedule>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CountInterval {
    Records(NonZeroU64),
    Time(Duration),
}

/// A time on the host's clock, each day or each week.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Schedule {
    pub at: NaiveTime,
    pub on: Option<Weekday>,
}

impl Schedule {
    /// Whether the clock has passed it since `earlier`, also by jumping forward.
    pub fn came_between(self, earlier: NaiveDateTime, now: NaiveDateTime) -> bool {
        let days = (0..=7).filter_map(|back| now.date().checked_sub_days(Days::new(back)));

        days.filter(|day| self.on.is_none_or(|wanted| wanted == day.weekday()))
            .map(|day| day.and_time(self.at))
            .any(|due| earlier < due && due <= now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weekly_time_comes_once() {
        let schedule = Schedule { at: "23:59:00".parse().unwrap(), on: Some(Weekday::Mon) };
        let came = |from: &str, to: &str| {
            let time = |text| format!("2025-03-{text}:00").parse().unwrap();
            schedule.came_between(time(from), time(to))
        };
        assert!(came("03T23:58", "03T23:59"));
        assert!(came("03T23:58", "04T00:30"));
        assert!(!came("03T23:59", "04T23:59"));
    }
}
