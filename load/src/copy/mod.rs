//! The load: bringing target tables to the rows that the source had at one CSN, after which Replicat
//! takes over. No change is lost or applied twice.
//!
//! A chunk commits together with the record that it is done, so an interrupted load keeps it. The
//! next run has a later snapshot, and mends the kept rows whose keys the trail names in between.

mod abandon;
mod chunks;
mod counting;
mod course;
mod destination;
mod finish;
mod first;
mod legs;
mod mend;
mod outlet;
mod plan;
mod reload;
mod reshaped;
mod rows;
mod stages;
mod stamps;
mod turn;
mod way_back;
mod writer;

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use ogg_connectors::{CheckpointKey, Fill, Ledger, Snapshot};
use ogg_core::message::{Code, Message};
use ogg_core::names::{Group, GroupKind, TableName};
use ogg_core::position::Csn;
use serde::{Deserialize, Serialize};

pub use abandon::abandon;
pub use outlet::discard_snapshot;
pub use plan::Plan;
pub use reload::{mark_loading, spare_foreign_rows};
pub(crate) use reshaped::touched_tables;
pub use reshaped::{is_load_wanted, is_reloading_by_itself};
pub(crate) use stamps::restore_stamps;
pub use way_back::give_up_reload;

use crate::job::Work;
use crate::placing;
use crate::{Error, ExistingRows, Limits, Replication, Result, Stage, Stream};

/// Enough to keep a small server busy, and few enough to leave a large one to its application.
const DEFAULT_WORKERS: usize = 4;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Loaded {
    /// The rows are the source's at this position. `None` if there was nothing to load.
    pub csn: Option<Csn>,
    pub tables: Vec<LoadedTable>,
}

/// What its chunks held when they were copied.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadedTable {
    pub name: TableName,
    pub rows: u64,
    pub bytes: u64,
}

/// Loads whatever the Replicat's tables still lack, and waits out a database that is away.
pub fn run(work: &Work) -> Result<Loaded> {
    let mut pause = FIRST_PAUSE;

    loop {
        match attempt(work) {
            Err(error) if error.is_passing() => {
                let text = format!("{error} Trying again until it works.");
                work.report.message(&Message::warning(Code::RECONNECTING, &text));
                work.meter.stage(text);

                thread::sleep(pause);
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
            Err(error @ (Error::Reshaped | Error::KeyRefused(_))) => {
                work.report.message(&Message::info(
                    Code::LOAD_NOTICE,
                    format_args!("{error} Beginning again."),
                ));
            }
            outcome => return outcome,
        }
    }
}

fn attempt(work: &Work) -> Result<Loaded> {
    let stream = Stream::read(&work.home, &work.replicat)?;

    match ogg_connectors::is_outlet(&stream.target) {
        true => outlet::load(work, &stream),
        false => Load::open(work, stream)?.run(),
    }
}

/// One attempt, which lasts as long as its connections.
struct Load<'a> {
    work: &'a Work,
    stream: Stream,
    destination: destination::Destination,
    plan: Plan,
    /// For what is done once. Each worker has a connection of its own.
    fill: Box<dyn Fill>,
    /// Of the entries in the target's ledger.
    owner: String,
    workers: usize,
    existing_rows: ExistingRows,
    /// The tables that are loaded beside a running Replicat, by their names on the source and in its
    /// trail. `None` in the first load.
    reloading: Option<BTreeSet<TableName>>,
}

impl<'a> Load<'a> {
    fn open(work: &'a Work, stream: Stream) -> Result<Self> {
        let replication = Replication::of_replicat(&work.home, &work.replicat)?;
        let Limits { workers, bytes_per_second } =
            replication.as_ref().map(|it| it.limits).unwrap_or_default();
        work.meter.limit(bytes_per_second);

        let progress = &stream.progress;
        let reloading = progress.awaits_load.is_none().then(|| progress.passed_over().collect());
        let existing_rows = match (&reloading, replication) {
            (None, Some(replication)) => replication.existing_rows,
            (None, None) => ExistingRows::Refuse,
            (Some(_), _) => ExistingRows::Replace,
        };
        let destination = destination::Destination::of(&work.home, &stream)?;
        let fill = destination.fill()?;

        Ok(Self {
            work,
            plan: Plan::load(&work.home, &work.replicat)?.unwrap_or_default(),
            owner: Ledger::owner(&stream.replicat, progress),
            workers: workers.map_or(DEFAULT_WORKERS, usize::from).min(fill.writers_max()),
            fill,
            destination,
            existing_rows,
            reloading,
            stream,
        })
    }

    fn run(mut self) -> Result<Loaded> {
        let (work, extract) = (self.work, self.stream.extract()?);

        let loaded = if self.reloading.as_ref().is_some_and(BTreeSet::is_empty) {
            Loaded::default()
        } else {
            // Extract drains the source's log for as long as the load takes.
            work.start(&extract)?;
            turn::await_forerunner(self.fill.as_mut(), &self.owner)?;
            self.take_course()?;

            let outcome = match self.reloading {
                None => self.load_first(),
                Some(_) => self.reload(),
            };
            outcome.map_err(|error| self.explain(error))?
        };

        let unloaded = self.unloaded()?;

        if let Some(mut replication) = Replication::of_replicat(&work.home, &work.replicat)? {
            replication.tables.retain(|table| !unloaded.contains(table));
            Replication { stage: Stage::Streaming, ..replication }.save(&work.home)?;
        }
        plan::forget(&work.home, &work.replicat, &self.stream.progress, self.fill.as_mut())?;
        work.start(&self.replicat())?;
        Ok(loaded)
    }

    /// The tables that were to be loaded but are not replicated, as after an ADD TABLE that was
    /// interrupted early. They must not pass for loaded.
    fn unloaded(&self) -> Result<BTreeSet<TableName>> {
        let mut tables = self.reloading.clone().unwrap_or_default();
        let in_trail = self.plan.tables.iter().flat_map(|table| &table.names_in_trail);
        self.plan.table_names().chain(in_trail).for_each(|table| _ = tables.remove(table));
        self.keep_existing(&mut tables)?;

        for table in &tables {
            let text = format!(
                "Table {table} was not loaded, as it is not both captured and mapped. ALTER \
                 REPLICATION with ADD TABLE takes it on."
            );
            self.work.report.message(&Message::warning(Code::LOAD_NOTICE, text));
        }
        Ok(tables)
    }

    fn replicat(&self) -> Group {
        Group { kind: GroupKind::Replicat, name: self.work.replicat.clone() }
    }

    fn snapshot(&self, readers: usize) -> Result<(Snapshot, Csn)> {
        self.work.meter.stage("Taking a snapshot, once the source's open transactions have ended");

        placing::snapshot(&self.work.home, &self.stream, readers, self.keep_extract_going())
    }

    fn checkpoint_key(&self) -> CheckpointKey {
        CheckpointKey::of(&self.work.home, &self.work.replicat, &self.stream.progress)
    }

    fn save(&self) -> Result<()> {
        Ok(self.plan.save(&self.work.home, &self.work.replicat)?)
    }

    fn note(&self, text: impl std::fmt::Display) {
        self.work.report.message(&Message::info(Code::LOAD_NOTICE, text));
    }
}
