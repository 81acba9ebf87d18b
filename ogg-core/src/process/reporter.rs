//! Writes to a group's report on schedule: REPORTCOUNT, REPORT and REPORTROLLOVER.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use chrono::TimeDelta;

use super::{Monitor, PATIENCE};
use crate::schedule::{CountInterval, Reporting, Schedule};
use crate::time::Timestamp;

/// No time zone puts its clocks back by more. A longer step is a correction.
const REPEATED_TIME_MAX: TimeDelta = TimeDelta::hours(2);

/// Counts committed changes, and says when a line about them is due.
#[derive(Debug)]
pub(super) struct Tally {
    interval: CountInterval,
    shows_rate: bool,
    started: Instant,
    total: u64,
    /// The time and the total of the last line.
    shown: (Instant, u64),
}

impl Tally {
    /// Changes commit in batches, so one line may stand for several intervals.
    pub fn add(&mut self, changes: u64, now: Instant) -> Option<String> {
        self.total += changes;
        let (total, (shown_at, shown)) = (self.total, self.shown);

        let is_due = match self.interval {
            CountInterval::Records(each) => total / each > shown / each,
            CountInterval::Time(each) => now.duration_since(shown_at) >= each,
        };
        if !is_due {
            return None;
        }
        self.shown = (now, total);
        let mut line = format!("{total:>13} records processed as of {}", Timestamp::now());

        if self.shows_rate {
            let rate = |count: u64, since| {
                let time = now.duration_since(since).max(Duration::from_millis(1));
                (count as f64 / time.as_secs_f64()).round()
            };
            let (overall, latest) = (rate(total, self.started), rate(total - shown, shown_at));
            line += &format!(" (rate {overall},delta {latest})");
        }
        Some(line)
    }
}

impl Monitor {
    /// Holds until the process ends. A thread of its own keeps time while the loop is blocked.
    pub fn report_as_scheduled(self: &Arc<Self>, reporting: Reporting) {
        if reporting == Reporting::default() {
            return;
        }
        let (monitor, started) = (Arc::clone(self), Instant::now());
        let Reporting { count, shows_rate, statistics, rollovers } = reporting;

        *self.tally() = count.map(|interval| Tally {
            interval,
            shows_rate,
            started,
            total: 0,
            shown: (started, 0),
        });

        thread::spawn(move || {
            let mut latest = Timestamp::now().local().naive_local();

            while !monitor.stop_requested() {
                thread::sleep(2 * PATIENCE);
                let now = Timestamp::now().local().naive_local();
                let is_due = |all: &[Schedule]| all.iter().any(|it| it.came_between(latest, now));

                monitor.add_to_tally(0);
                if is_due(&statistics) {
                    monitor.report_statistics();
                }
                if is_due(&rollovers) {
                    monitor.report.roll_over();
                }
                // An hour that the clocks repeat is not served twice.
                latest = if latest - now > REPEATED_TIME_MAX { now } else { latest.max(now) };
            }
        });
    }

    pub(super) fn add_to_tally(&self, changes: u64) {
        let line = self.tally().as_mut().and_then(|tally| tally.add(changes, Instant::now()));
        line.inspect(|line| self.report.text(line));
    }
}
