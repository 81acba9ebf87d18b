//! Something that only a group's loop can do, asked for by another thread that waits for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

const WAIT: Duration = Duration::from_secs(3);

#[derive(Debug, Default)]
pub struct Errand(AtomicBool);

impl Errand {
    #[inline]
    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    pub fn done(&self) {
        self.0.store(false, Ordering::Release);
    }

    /// False if the loop is blocked. It then still does the errand when it can.
    pub(super) fn request(&self) -> bool {
        self.0.store(true, Ordering::Release);
        let deadline = Instant::now() + WAIT;

        while self.is_requested() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
        !self.is_requested()
    }
}
