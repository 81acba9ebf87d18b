//! How far a job has come, and the limit on its rate. All its threads share one meter.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use ogg_core::names::TableName;
use serde::{Deserialize, Serialize};

/// Time in which nothing was moved is made up for only this far, so no burst follows a pause.
const BURST: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// What the job is doing, such as `Copying rows`.
    pub stage: String,
    /// Since the stage began, as are `rows` and `bytes`.
    pub elapsed: Duration,
    pub rows: u64,
    pub bytes: u64,
    /// Of the stage's work, from 0 to 1, if that can be told.
    pub share_done: Option<f64>,
    pub time_left: Option<Duration>,
    /// The share that is done of each table that the stage has begun.
    pub tables: Vec<(TableName, f64)>,
}

#[derive(Debug)]
pub struct Meter(Mutex<State>);

#[derive(Debug)]
struct State {
    stage: Stage,
    bytes_per_second: Option<NonZero<u64>>,
    /// When all that was counted so far is due at that rate.
    due: Instant,
}

#[derive(Debug)]
struct Stage {
    name: String,
    began: Instant,
    rows: u64,
    bytes: u64,
    /// In units of the stage's own choosing.
    total: u64,
    done: u64,
    done_before: u64,
    tables: BTreeMap<TableName, f64>,
}

impl Stage {
    fn new(name: String, done: u64, total: u64) -> Self {
        let (began, tables) = (Instant::now(), BTreeMap::new());
        Self { name, began, rows: 0, bytes: 0, total, done, done_before: done, tables }
    }
}

impl Default for Meter {
    fn default() -> Self {
        let stage = Stage::new("Starting".to_owned(), 0, 0);
        Self(Mutex::new(State { stage, bytes_per_second: None, due: Instant::now() }))
    }
}

impl Meter {
    /// Begins a stage whose length is not known.
    pub fn stage(&self, name: impl Into<String>) {
        self.measured_stage(name, 0, 0);
    }

    /// Begins a stage of `total` units, of which an earlier run has finished `done`.
    pub fn measured_stage(&self, name: impl Into<String>, done: u64, total: u64) {
        self.state().stage = Stage::new(name.into(), done, total);
    }

    pub fn advance(&self, units: u64) {
        self.state().stage.done += units;
    }

    pub fn show_table(&self, table: &TableName, share_done: f64) {
        self.state().stage.tables.insert(table.clone(), share_done);
    }

    pub fn limit(&self, bytes_per_second: Option<NonZero<u64>>) {
        self.state().bytes_per_second = bytes_per_second;
    }

    /// Counts a block of rows, and waits for as long as the limit asks.
    pub fn count(&self, rows: u64, bytes: u64) {
        let mut state = self.state();
        state.stage.rows += rows;
        state.stage.bytes += bytes;

        let Some(rate) = state.bytes_per_second else { return };
        let now = Instant::now();
        let earliest = now.checked_sub(BURST).unwrap_or(now);
        let due =
            state.due.max(earliest) + Duration::from_secs_f64(bytes as f64 / rate.get() as f64);

        state.due = due;
        drop(state);
        thread::sleep(due.saturating_duration_since(now));
    }

    pub fn progress(&self) -> Progress {
        let state = self.state();
        let stage = &state.stage;
        let elapsed = stage.began.elapsed();
        let (gained, left) =
            (stage.done - stage.done_before, stage.total.saturating_sub(stage.done));

        Progress {
            stage: stage.name.clone(),
            elapsed,
            rows: stage.rows,
            bytes: stage.bytes,
            share_done: (stage.total > 0).then(|| 1.0 - left as f64 / stage.total as f64),
            time_left: (gained > 0).then(|| elapsed.mul_f64(left as f64 / gained as f64)),
            tables: stage.tables.iter().map(|(table, share)| (table.clone(), *share)).collect(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
