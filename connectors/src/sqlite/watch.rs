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
    watching: bool,
    last_write: Instant,
    next_look: Instant,
}

impl CommitWatch {
    /// The WAL stays in place as long as the caller's connection is open.
    pub fn new(database: &Path) -> Self {
        let mut wal = database.as_os_str().to_owned();
        wal.push("-wal");

        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok();
        let now = Instant::now();
        Self { wal: wal.into(), inotify, watching: false, last_write: now, next_look: now }
    }

    /// Waits up to `limit`. True if it is time to look for a commit.
    pub fn wait(&mut self, limit: Duration) -> bool {
        let pause = self.next_look.saturating_duration_since(Instant::now()).min(limit);

        if self.is_written_within(pause) {
            self.last_write = Instant::now();
        } else if Instant::now() < self.next_look {
            return false;
        }

        // Asking again changes nothing, unless the WAL is a new file.
        let watch = |inotify: &Inotify| inotify.add_watch(&self.wal, AddWatchFlags::IN_MODIFY);
        self.watching = self.inotify.as_ref().is_some_and(|inotify| watch(inotify).is_ok());

        let pause_max = if self.watching { PAUSE_MAX } else { UNWATCHED_PAUSE_MAX };
        self.next_look =
            Instant::now() + (self.last_write.elapsed() / 4).clamp(PAUSE_MIN, pause_max);
        true
    }

    fn is_written_within(&self, pause: Duration) -> bool {
        let Some(inotify) = self.inotify.as_ref().filter(|_| self.watching) else {
            thread::sleep(pause);
            return false;
        };
        let mut watched = [PollFd::new(inotify.as_fd(), PollFlags::POLLIN)];
        let written = ppoll(&mut watched, Some(pause.into()), None).is_ok_and(|ready| ready > 0);

        if written {
            // A commit is many writes, and none of them is the end of it.
            thread::sleep(PAUSE_MIN);
            while inotify.read_events().is_ok() {}
        }
        written
    }
}
