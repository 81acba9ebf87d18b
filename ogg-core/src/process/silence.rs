//! Servers that keep a process waiting, and what a group does about them.
//!
//! A server that hangs cannot be told from one that is busy or waits for a lock, so neither is given
//! up. The wait is shown and logged, and it does not hold up a stop.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::Monitor;
use crate::message::{Code, Message};
use crate::time::clock;

/// A shorter wait is not worth a word.
const NOTICED_AFTER: Duration = Duration::from_secs(10);
const REMINDER_INTERVAL: Duration = Duration::from_mins(5);
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// The loop has this long to stop by itself.
const STOP_GRACE: Duration = Duration::from_secs(3);

/// Of the whole process, since connections are made far from anything that knows the group.
static PEERS: Mutex<Vec<Weak<Peer>>> = Mutex::new(Vec::new());

/// The server at the other end of one connection.
#[derive(Debug)]
pub struct Peer {
    place: String,
    awaited_since: Mutex<Option<Instant>>,
}

impl Peer {
    pub fn at(place: String) -> Arc<Self> {
        let (peer, mut peers) =
            (Arc::new(Self { place, awaited_since: Mutex::default() }), lock(&PEERS));

        peers.retain(|peer| peer.strong_count() > 0);
        peers.push(Arc::downgrade(&peer));
        peer
    }

    /// False if a wait has begun already, which then goes on.
    pub fn begin_wait(&self) -> bool {
        let mut since = lock(&self.awaited_since);
        let is_new = since.is_none();

        since.get_or_insert_with(Instant::now);
        is_new
    }

    pub fn end_wait(&self) {
        *lock(&self.awaited_since) = None;
    }
}

/// The warning for the longest wait, if that is long enough to notice.
pub(super) fn concern() -> Option<Message> {
    let peers = Vec::from_iter(lock(&PEERS).iter().filter_map(Weak::upgrade));
    let waits =
        peers.iter().filter_map(|it| Some((lock(&it.awaited_since).as_ref()?.elapsed(), it)));
    let (wait, peer) = waits.max_by_key(|(wait, _)| *wait)?;

    (wait >= NOTICED_AFTER).then(|| {
        let text = format!(
            "The database server at {} has not answered for {}. It may be busy, waiting for a lock, \
             or hung. The group goes on waiting, and can be stopped.",
            peer.place,
            clock(wait)
        );
        Message::warning(Code::SERVER_SILENT, text)
    })
}

/// Logs long waits. Returns once one of them is in the way of a stop.
pub(super) fn watch(monitor: &Monitor) {
    let (mut warned, mut stop_seen) = (None::<Instant>, None);

    loop {
        thread::sleep(LOOK_INTERVAL);
        stop_seen = stop_seen.or_else(|| monitor.stop_requested().then(Instant::now));

        let Some(concern) = concern() else {
            if warned.take().is_some() {
                let text = "The wait for the database server is over.";
                monitor.report.message(&Message::info(Code::SILENCE_ENDED, text));
            }
            continue;
        };
        if warned.is_none_or(|at| at.elapsed() > REMINDER_INTERVAL) {
            monitor.report.message(&concern);
            warned = Some(Instant::now());
        }
        if stop_seen.is_some_and(|at| at.elapsed() >= STOP_GRACE) {
            let text = "Stopping without the server's answer. The next run does again what was \
                        not committed.";
            return monitor.report.message(&Message::warning(Code::SERVER_SILENT, text));
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
