//! Waiting for a commit at almost no cost.
//!
//! The kernel tells of each write to the WAL, but a commit becomes visible a little later, through
//! shared memory and without a signal. So the caller looks often after a write, and ever more
//! rarely as that write ages.

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

const PAUSE_MIN: Duration = Duration::from_micros(200);
const PAUSE_MAX: Duration = Duration::from_secs(1);
/// For when the kernel has no watch to spare, or the database is not in WAL mode.
const UNWATCHED_PAUSE_MAX: Duration = Duration::from_millis(25);

pub(super) struct CommitWatch {
    wal: PathBuf,
    inotify: Option<Inotify>,
    last_write: Instant,
}

impl CommitWatch {
    /// The WAL stays in place as long as the caller's connection is open.
    pub fn new(database: &Path) -> Self {
        let mut wal = database.as_os_str().to_owned();
        wal.push("-wal");

        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok();
        Self { wal: wal.into(), inotify, last_write: Instant::now() }
    }

    /// Returns when it is worth looking for a commit, or after `limit`.
    pub fn wait(&mut self, limit: Duration) {
        let pause = (self.last_write.elapsed() / 4).clamp(PAUSE_MIN, PAUSE_MAX).min(limit);

        // Asking again changes nothing, unless the WAL is a new file.
        let watches =
            |inotify: &&Inotify| inotify.add_watch(&self.wal, AddWatchFlags::IN_MODIFY).is_ok();
        let Some(inotify) = self.inotify.as_ref().filter(watches) else {
            return thread::sleep(pause.min(UNWATCHED_PAUSE_MAX));
        };

        let mut watched = [PollFd::new(inotify.as_fd(), PollFlags::POLLIN)];
        if ppoll(&mut watched, Some(pause.into()), None).is_ok_and(|ready| ready > 0) {
            // A commit is many writes, and none of them is the end of it.
            thread::sleep(PAUSE_MIN);
            while inotify.read_events().is_ok() {}
            self.last_write = Instant::now();
        }
    }
}
