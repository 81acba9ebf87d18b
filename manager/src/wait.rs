//! Waiting for what gives no signal of its own, and doing slow things side by side.

use std::panic::resume_unwind;
use std::thread;
use std::time::{Duration, Instant};

use ogg_core::names::Group;

use crate::error::Result;
use crate::{Each, PerGroup};

/// Asks `check` until it gives something, or for `limit`. The pauses grow with the time gone, so a
/// quick event is seen within a millisecond or two and a slow one costs little.
pub fn until<T>(
    limit: Duration,
    mut check: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let began = Instant::now();

    loop {
        match check()? {
            None if began.elapsed() < limit => thread::sleep(pause_after(began.elapsed())),
            outcome => return Ok(outcome),
        }
    }
}

pub fn pause_after(waited: Duration) -> Duration {
    (waited / 32).clamp(Duration::from_millis(1), Duration::from_millis(100))
}

/// Does `work` for all groups side by side, so that none waits for a slow one.
pub fn all_at_once<T: Send>(
    groups: Vec<Group>,
    work: impl Fn(&Group) -> Result<T> + Sync,
) -> PerGroup<T> {
    let each = |subject| Each { outcome: work(&subject).into(), subject };

    thread::scope(|scope| {
        let workers: Vec<_> = groups.into_iter().map(|group| scope.spawn(|| each(group))).collect();
        let results = workers.into_iter().map(|worker| worker.join());

        results.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}
