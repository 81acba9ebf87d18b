//! The jobs GG_UPDATE_HEARTBEATS and GG_PURGE_HEARTBEATS, on a thread each for each database.
//!
//! They take their settings and the time of the last beat from the seed table. So a restart loses
//! nothing, and two Managers that look after one table do not beat twice as often.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{mem, thread};

use ogg_connectors::{Admin, Heartbeats};
use ogg_core::message::{Code, Message};
use ogg_core::names::TableName;
use ogg_core::time::Timestamp;

use super::Manager;
use crate::error::Result;
use crate::heartbeat_jobs::{self, Job};
use crate::source_log;

/// A connection is kept over a pause up to this long.
const CONNECTED_PAUSE: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(15);

/// No beat waits longer than this for the settings to be read again, as another home may alter them.
const SETTINGS_INTERVAL: Duration = Duration::from_mins(1);
const LAST_BEAT_WAIT: Duration = Duration::from_secs(2);

/// Between two parts of a purge, others get their turn to write.
const PURGE_PAUSE: Duration = Duration::from_millis(200);
const DAY: Duration = Duration::from_hours(24);

/// Asks a job to finish for good, which it shows by dropping this.
type Ending = Sender<()>;

/// A job's thread ends when its sender is dropped.
#[derive(Debug, Default)]
pub struct Running(Mutex<Vec<Sender<Ending>>>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Task {
    Update,
    Purge,
}

impl Manager {
    /// Starts the jobs that the home lists, in place of any that run.
    pub fn start_heartbeats(self: &Arc<Self>) {
        let mut running = self.heartbeats.0.lock().unwrap_or_else(PoisonError::into_inner);
        running.clear();

        let jobs = heartbeat_jobs::load(&self.home).inspect_err(|error| {
            self.log.write(&Message::error(Code::HEARTBEAT_JOB_FAILED, error))
        });

        for job in jobs.unwrap_or_default() {
            for task in [Task::Update, Task::Purge] {
                let (sender, orders) = mpsc::channel();
                let (manager, job) = (Arc::clone(self), job.clone());

                running.push(sender);
                thread::spawn(move || Worker { manager, job, task, admin: None }.run(&orders));
            }
        }
    }

    /// Tells the targets that no more beats will come, so that they report no stall.
    pub fn stop_heartbeats(&self) {
        let mut running = self.heartbeats.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (ending, ended) = mpsc::channel();

        mem::take(&mut *running).iter().for_each(|job| _ = job.send(ending.clone()));
        drop(ending);
        _ = ended.recv_timeout(LAST_BEAT_WAIT);
    }
}

struct Worker {
    manager: Arc<Manager>,
    job: Job,
    task: Task,
    admin: Option<Box<dyn Admin>>,
}

impl Worker {
    fn run(mut self, orders: &Receiver<Ending>) {
        let (work, name): (fn(&mut Heartbeats, &TableName) -> _, _) = match self.task {
            Task::Update => (update, heartbeat_jobs::UPDATE),
            Task::Purge => (purge, heartbeat_jobs::PURGE),
        };
        let subject = format!("Job {name} for {} in {}", self.job.table, self.job.database);
        let mut failures = 0_u32;

        loop {
            let pause = match self.attempt(work) {
                Ok(pause) => {
                    if mem::take(&mut failures) > 1 {
                        let text = format!("{subject} works again.");
                        self.manager.log.write(&Message::info(Code::HEARTBEAT_JOB_RECOVERED, text));
                    }
                    pause
                }
                // A first failure may be no more than a connection that has gone stale.
                Err(error) => {
                    if failures == 1 {
                        let text = format!("{subject} fails, and is tried until it works. {error}");
                        self.manager.log.write(&Message::warning(Code::HEARTBEAT_JOB_FAILED, text));
                    }
                    failures = failures.saturating_add(1);
                    FIRST_RETRY.saturating_mul(failures).min(LONGEST_RETRY)
                }
            };
            if failures > 0 || pause > CONNECTED_PAUSE {
                self.admin = None;
            }

            match orders.recv_timeout(pause) {
                Err(RecvTimeoutError::Timeout) => {}
                Ok(_ending) if self.task == Task::Update => {
                    // Without it, the targets only show a stall.
                    _ = self.attempt(|tables, table| tables.last_beat(table));
                    return;
                }
                _ => return,
            }
        }
    }

    fn attempt<T>(
        &mut self,
        work: impl FnOnce(&mut Heartbeats, &TableName) -> ogg_connectors::Result<T>,
    ) -> Result<T> {
        let admin = match &mut self.admin {
            Some(admin) => admin,
            none => none.insert(source_log::connect(&self.manager.home, &self.job.login)?),
        };
        Ok(work(&mut admin.heartbeats(), &self.job.table)?)
    }
}

/// Beats if a beat is due. Returns when to look again.
fn update(tables: &mut Heartbeats, table: &TableName) -> ogg_connectors::Result<Duration> {
    let seed = tables.require_seed(table)?;
    let Some(interval) = seed.settings.interval() else { return Ok(SETTINGS_INTERVAL) };

    let now = Timestamp::now();
    let is_promised = seed.next_beat_seconds == seed.settings.frequency_seconds && seed.beat <= now;
    let mut left = interval.saturating_sub(now.since(seed.beat));

    if left.is_zero() || !is_promised {
        tables.beat(table)?;
        left = interval.saturating_sub(Timestamp::now().since(now));
    }
    Ok(left.min(SETTINGS_INTERVAL))
}

/// Returns when to purge again.
fn purge(tables: &mut Heartbeats, table: &TableName) -> ogg_connectors::Result<Duration> {
    let settings = tables.require_seed(table)?.settings;
    let kept = i64::try_from((DAY * settings.retention_days).as_micros()).unwrap_or(i64::MAX);
    let oldest = Timestamp(Timestamp::now().0.saturating_sub(kept).max(0));

    let has_more = tables.purge_some(table, oldest)?;
    Ok(if has_more { PURGE_PAUSE } else { DAY * settings.purge_frequency_days })
}
