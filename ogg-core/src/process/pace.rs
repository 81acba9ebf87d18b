//! When to save a checkpoint. Recovery never depends on how fresh one is, so this only sets how soon
//! the source and purge can let things go, and how lively a group looks.

use std::time::{Duration, Instant};

const BUSY_INTERVAL: Duration = Duration::from_secs(1);
pub const IDLE_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(10);

/// Begins anew with each checkpoint.
#[derive(Debug)]
pub struct Pace {
    saved: Instant,
}

impl Default for Pace {
    fn default() -> Self {
        Self { saved: Instant::now() }
    }
}

impl Pace {
    /// An idle group saves one too, now and then, to show that it is alive.
    #[inline]
    pub fn is_due(&self, now: Instant, has_moved: impl FnOnce() -> bool) -> bool {
        let age = now - self.saved;
        age > IDLE_CHECKPOINT_INTERVAL || (age > BUSY_INTERVAL && has_moved())
    }
}
