//! Sizes, clocks and the way that figures are shown.

use std::fmt;
use std::str::FromStr;
use std::thread;
use std::time::{Duration, Instant};

use ogg_testkit::{Database, Home, Process, Session};

/// Short against any backlog, and long enough to leave the cores alone.
const POLL: Duration = Duration::from_millis(10);
const MEMORY_POLL: Duration = Duration::from_millis(50);
pub const LONGEST_RUN: Duration = Duration::from_secs(3600);

/// How often a run that takes long is checked for a failure.
const HEALTH_INTERVAL: Duration = Duration::from_secs(2);

/// A factor on the amount of work.
#[derive(Debug, Clone, Copy)]
pub struct Size(f64);

impl Size {
    pub fn of(self, amount: u64) -> u64 {
        ((amount as f64 * self.0).round() as u64).max(1)
    }
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let factor = text.parse().ok().filter(|factor: &f64| factor.is_normal() && *factor > 0.0);
        factor.map(Self).ok_or("give a number above zero, such as 0.1 or 10")
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub fn time(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

/// The time of a command that runs as a job, and the peak memory of the job's process.
pub fn time_loader(home: &Home, command: impl FnOnce() + Send) -> (Duration, u64) {
    let mut peak = 0;

    let taken = thread::scope(|scope| {
        let running = scope.spawn(|| time(command));

        while !running.is_finished() {
            let loader = home.processes().into_iter().find(|process| process.program == "loader");
            peak = peak.max(loader.and_then(|it| it.try_peak_resident_bytes()).unwrap_or(0));
            thread::sleep(MEMORY_POLL);
        }
        running.join().expect("the command to succeed")
    });
    (taken, peak)
}

/// Polls at an even pace. `errors` tells of a failure that would make the wait endless.
pub fn wait_until(mut finished: impl FnMut() -> bool, errors: impl Fn() -> String) {
    let (began, mut checked) = (Instant::now(), Instant::now());

    while !finished() {
        if checked.elapsed() > HEALTH_INTERVAL {
            assert_eq!(errors(), "");
            assert!(began.elapsed() < LONGEST_RUN, "not finished after {LONGEST_RUN:?}");
            checked = Instant::now();
        }
        thread::sleep(POLL);
    }
}

/// Ends a backlog. A target that has this row has all before it.
pub fn commit_marker(source: &dyn Database) {
    source.run("insert into done values (0)");
}

pub fn has_marker(target: &mut dyn Session) -> bool {
    target.run("select count(*) from done where n = 0") == "1"
}

/// Starts EXT1, and waits until it has written the marker to its trail.
pub fn capture_backlog(home: &Home) {
    home.ggsci("START EXTRACT ext1");

    let stats = || home.try_ggsci("STATS EXTRACT ext1, TOTAL, TABLE *.done").text;
    wait_until(|| stats().contains("Total inserts"), || home.errors());
}

/// Sorts the samples.
pub fn percentile(samples: &mut [Duration], percent: usize) -> Duration {
    samples.sort();
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

pub fn rate(changes: u64, time: Duration) -> String {
    let seconds = time.as_secs_f64();
    format!("{:.0} changes/s ({seconds:.2} s)", changes as f64 / seconds)
}

pub fn milliseconds(time: Duration) -> String {
    format!("{:.2} ms", time.as_secs_f64() * 1000.0)
}

pub fn megabytes(bytes: u64) -> String {
    format!("{} MB", bytes >> 20)
}

/// The sum of each process's own peak, which is at least their peak together.
pub fn peak_memory(home: &Home) -> String {
    megabytes(home.processes().iter().map(Process::peak_resident_bytes).sum())
}
