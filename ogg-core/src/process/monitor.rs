//! What a running group shows of itself, and what it has been asked to do.
//!
//! The loop writes here between batches, and requests are answered from here by other threads, so
//! a group that is blocked on a database still answers.

use std::fmt::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::reporter::Tally;
use super::{Errand, Order, PATIENCE, Standing, silence};
use crate::checkpoint::{SourcePoint, TrailPoint};
use crate::message::Message;
use crate::pattern::TablePattern;
use crate::report::Report;
use crate::stats::{Counts, DdlCounts, Flow, Stats, StatsSnapshot};
use crate::time::Timestamp;
use crate::trail::TrailName;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum GroupRequest {
    /// Finish what is whole, save the checkpoint and exit. The reply comes first.
    Stop,
    /// Exit even if blocked. Unfinished work is done again by the next run.
    ForceStop,
    Status,
    /// The reply has the counts from before a reset.
    Stats {
        reset_latest: bool,
    },
    /// Add the statistics to the report.
    Report,
    /// Go on after EVENTACTIONS (SUSPEND).
    Resume,
    /// Extract only: go on in a new file of each trail. The reply comes when that is done.
    Rollover,
    /// Extract only: the `Status`, with `open_transactions` brought up to date.
    OpenTransactions,
    /// Replicat only: carry out this order of a hold, or go on. It is `Pending` until it is `Held`.
    Hold(Option<Order>),
    /// Replicat only: it holds from the next batch on, until the run ends.
    Collisions(CollisionSwitch),
}

/// SEND HANDLECOLLISIONS or NOHANDLECOLLISIONS.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CollisionSwitch {
    pub handle: bool,
    /// The target tables that it is for, if not all.
    pub tables: Option<TablePattern>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum GroupReply {
    Done,
    /// The loop is blocked, and will carry the request out when it can.
    Pending,
    Status(Box<Live>),
    Stats(StatsSnapshot),
    Held(Standing),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    #[default]
    Recovering,
    Processing,
    AtEof,
    /// Standing still for a VERIFY or a load.
    Held,
    /// The next transaction is younger than DEFERAPPLYINTERVAL.
    Deferring,
    /// Stopped by EVENTACTIONS, until SEND RESUME.
    Suspended,
    /// Waiting to connect again, and why.
    Reconnecting(String),
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Recovering => f.write_str("In recovery"),
            Self::Processing => f.write_str("Processing data"),
            Self::AtEof => f.write_str("At EOF"),
            Self::Held => f.write_str("Held by a VERIFY or a load"),
            Self::Deferring => f.write_str("Waiting on deferred apply"),
            Self::Suspended => f.write_str("Suspended by EVENTACTIONS, until SEND RESUME"),
            Self::Reconnecting(cause) => write!(f, "Waiting to reconnect: {cause}"),
        }
    }
}

/// A group's state at this moment, which may be ahead of its checkpoint.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Live {
    pub activity: Activity,
    /// How old the last transaction was when it was done. `None` before the first.
    pub last_lag: Option<Duration>,
    pub source: Option<SourcePoint>,
    /// The trail that a Replicat reads, or those that an Extract writes.
    pub trails: Vec<(TrailName, TrailPoint)>,
    /// How far a Replicat would still have come after a crash of its target.
    pub durable: Option<Standing>,
    pub records_in_transaction: u64,
    /// Of all tables in this run. It is filled in only when the status is asked for.
    pub counts: Counts,
    /// Warnings that still hold, such as a table that is not captured.
    pub concerns: Vec<Message>,
    /// As of the last request for them, oldest first.
    pub open_transactions: Vec<OpenTransaction>,
}

/// A transaction that has written to the source and not yet ended. It keeps the source's log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenTransaction {
    pub xid: u64,
    /// `None` if the login may not see it.
    pub began: Option<Timestamp>,
    /// Whose it is, in the source's terms.
    pub owner: String,
    /// How many of its changes Extract holds. Only those of a large one come before its commit.
    pub spooled_changes: u64,
}

#[derive(Debug)]
pub struct Monitor {
    pub report: Report,
    pub rollover: Errand,
    pub list_transactions: Errand,
    stop: AtomicBool,
    suspended: AtomicBool,
    live: Mutex<Live>,
    stats: Mutex<Stats>,
    tally: Mutex<Option<Tally>>,
    collision_switches: Mutex<Vec<CollisionSwitch>>,
}

impl Monitor {
    pub fn new(report: Report) -> Self {
        Self {
            report,
            stop: AtomicBool::new(false),
            suspended: AtomicBool::new(false),
            rollover: Errand::default(),
            list_transactions: Errand::default(),
            live: Mutex::default(),
            tally: Mutex::default(),
            collision_switches: Mutex::default(),
            stats: Mutex::new(Stats::new(Timestamp::now())),
        }
    }

    pub fn request_stop(&self) {
        self.stop.store(true, Relaxed);
    }

    #[inline]
    pub fn stop_requested(&self) -> bool {
        self.stop.load(Relaxed)
    }

    pub fn live(&self) -> MutexGuard<'_, Live> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Those that were sent in this run, oldest first.
    pub fn collision_switches(&self) -> MutexGuard<'_, Vec<CollisionSwitch>> {
        self.collision_switches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts changes of schema that are now committed.
    pub fn count_ddl(&self, done: DdlCounts) {
        self.stats().ddl += done;
    }

    /// Counts operations that are now committed.
    pub fn count<'a>(&self, done: impl IntoIterator<Item = (&'a Flow, Counts)>) {
        let mut changes = 0;
        let done = done.into_iter().inspect(|(_, counts)| changes += counts.operations());

        self.stats().add(Timestamp::now(), done);
        self.add_to_tally(changes);
    }

    /// Waits for `duration`, or until a stop is requested.
    pub fn pause(&self, duration: Duration) {
        let until = Instant::now() + duration;

        while !self.stop_requested() && Instant::now() < until {
            thread::sleep(PATIENCE.min(until - Instant::now()));
        }
    }

    /// Waits for SEND RESUME, or until a stop is requested.
    pub fn suspend(&self) {
        self.suspended.store(true, Relaxed);
        self.live().activity = Activity::Suspended;

        while self.suspended.load(Relaxed) && !self.stop_requested() {
            self.pause(PATIENCE);
        }
        self.live().activity = Activity::Processing;
    }

    /// A group that has nothing left to do is not behind, however late its last transaction was.
    pub(super) fn current_lag(&self) -> Duration {
        let live = self.live();
        live.last_lag.filter(|_| live.activity != Activity::AtEof).unwrap_or_default()
    }

    pub(super) fn answer(&self, request: GroupRequest) -> GroupReply {
        match request {
            GroupRequest::Stop | GroupRequest::ForceStop => self.request_stop(),
            GroupRequest::Report => self.report_statistics(),
            GroupRequest::Resume => self.suspended.store(false, Relaxed),
            GroupRequest::Collisions(switch) => {
                let mut switches = self.collision_switches();
                switches
                    .retain(|earlier| switch.tables.is_some() && earlier.tables != switch.tables);
                switches.push(switch);
            }
            GroupRequest::Status => {
                let counts = self.stats().total();
                let mut live = Live { counts, ..self.live().clone() };

                live.concerns.extend(silence::concern());
                return GroupReply::Status(Box::new(live));
            }
            GroupRequest::Stats { reset_latest } => {
                let (mut stats, now) = (self.stats(), Timestamp::now());
                let snapshot = stats.snapshot(now);

                if reset_latest {
                    stats.reset_latest(now);
                }
                return GroupReply::Stats(snapshot);
            }
            GroupRequest::Rollover if self.rollover.request() => {}
            GroupRequest::OpenTransactions if self.list_transactions.request() => {
                return self.answer(GroupRequest::Status);
            }
            GroupRequest::Rollover | GroupRequest::OpenTransactions | GroupRequest::Hold(_) => {
                return GroupReply::Pending;
            }
        }
        GroupReply::Done
    }

    pub fn report_statistics(&self) {
        let stats = self.stats().snapshot(Timestamp::now());
        if stats.flows.is_empty() {
            return;
        }
        let mut text =
            format!("Report at {} (activity since {})\n", stats.taken, stats.since.total);

        for (flow, periods) in &stats.flows {
            let Counts { inserts, updates, deletes, truncates, discards, .. } = periods.total;
            _ = write!(
                text,
                "\nFrom Table {} to {}:\n\
                 \x20      #   inserts: {inserts:>11}\n\
                 \x20      #   updates: {updates:>11}\n\
                 \x20      #   deletes: {deletes:>11}\n\
                 \x20      # truncates: {truncates:>11}\n\
                 \x20      #  discards: {discards:>11}\n",
                flow.source, flow.target
            );
            for (kind, count) in periods.total.handled_errors() {
                _ = writeln!(text, "       #{kind:>10}: {count:>11}");
            }
        }
        self.report.heading("Run Time Statistics");
        self.report.text(&text);
    }

    pub(super) fn tally(&self) -> MutexGuard<'_, Option<Tally>> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stats(&self) -> MutexGuard<'_, Stats> {
        self.stats.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
