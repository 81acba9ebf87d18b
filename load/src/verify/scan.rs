//! Reads both sides of a comparison at once, each on as many threads as its snapshot has readers.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use ogg_connectors::{Chunk, NativeRows, Reader, SnapshotTable};
use ogg_core::row::Image;

use super::form::Side;
use super::moment::Moment;
use super::plan::Comparison;
use crate::changed_keys::Keys;
use crate::job::Meter;
use crate::{Error, Result};

const CHUNK_BYTES: u64 = 32 << 20;

/// Some rows of one side.
pub struct Part<'a> {
    pub side: Side,
    table: &'a SnapshotTable,
    rows: Rows,
    /// Its share of the progress.
    bytes: u64,
}

enum Rows {
    Chunk(Chunk),
    Keys(Keys),
}

impl<'a> Part<'a> {
    pub fn with_keys(comparison: &'a Comparison, side: Side, keys: Keys) -> Self {
        Self { side, table: table_of(comparison, side), rows: Rows::Keys(keys), bytes: 0 }
    }

    /// All the rows of both sides.
    pub fn whole(comparison: &'a Comparison, moment: &mut Moment) -> Result<Vec<Self>> {
        let mut parts = Vec::new();

        for side in (0..comparison.feeds.len()).map(Side::Feed).chain([Side::Target]) {
            let table = table_of(comparison, side);
            let snapshot = match side {
                Side::Feed(feed) => &mut moment.sources[comparison.feeds[feed].stream],
                Side::Target => &mut moment.target,
            };
            let chunks = snapshot.readers[0].split(table, CHUNK_BYTES)?;
            let bytes = table.bytes / chunks.len() as u64;

            parts.extend(chunks.into_iter().map(|it| Self {
                side,
                table,
                rows: Rows::Chunk(it),
                bytes,
            }));
        }
        Ok(parts)
    }
}

fn table_of(comparison: &Comparison, side: Side) -> &SnapshotTable {
    match side {
        Side::Feed(feed) => &comparison.feeds[feed].table,
        Side::Target => &comparison.target,
    }
}

pub struct Scan<'a> {
    pub comparison: &'a Comparison,
    pub parts: &'a [Part<'a>],
    pub meter: &'a Meter,
    /// Only one pass over a table counts as progress.
    pub advances: bool,
}

impl Scan<'_> {
    /// Gives the stored rows in batches. Each part gets room of its own to work in.
    pub fn rows<Room: Default>(
        &self,
        moment: &mut Moment,
        each: impl Fn(Side, &[Image<'_>], &mut Room) -> Result<()> + Sync,
    ) -> Result<()> {
        self.run(moment, |reader, part, failure| {
            let mut room = Room::default();
            let mut sink = |rows: &[Image<'_>]| {
                self.count(part, rows.len(), rows.iter().map(|row| row.bytes().len()).sum());
                failure.pass(each(part.side, rows, &mut room))
            };

            match &part.rows {
                Rows::Chunk(chunk) => Ok(reader.read(part.table, chunk, &mut sink)?),
                Rows::Keys(keys) => keys.for_each_batch(|batch| {
                    Ok(reader.fetch(part.table, keys.columns(), batch, &mut sink)?)
                }),
            }
        })
    }

    /// For whole tables that have a native format.
    pub fn native(
        &self,
        moment: &mut Moment,
        each: impl Fn(Side, &NativeRows) + Sync,
    ) -> Result<()> {
        self.run(moment, |reader, part, failure| {
            let Rows::Chunk(chunk) = &part.rows else { unreachable!("keys are not read natively") };

            Ok(reader.read_native(part.table, chunk, &mut |rows| {
                self.count(part, rows.len(), rows.bytes().len());
                each(part.side, rows);
                failure.pass(Ok(()))
            })?)
        })
    }

    fn count(&self, part: &Part<'_>, rows: usize, bytes: usize) {
        if part.side != Side::Target {
            self.meter.count(if self.advances { rows as u64 } else { 0 }, bytes as u64);
        }
    }

    fn run(
        &self,
        moment: &mut Moment,
        read: impl Fn(&mut dyn Reader, &Part<'_>, &Failure) -> Result<()> + Sync,
    ) -> Result<()> {
        let target = moment.sources.len();
        let snapshot_of = |part: &Part<'_>| match part.side {
            Side::Feed(feed) => self.comparison.feeds[feed].stream,
            Side::Target => target,
        };
        let queue = |at| Vec::from_iter(self.parts.iter().filter(|part| snapshot_of(part) == at));
        let queues: Vec<_> = (0..=target).map(|at| Mutex::new(queue(at).into_iter())).collect();
        let snapshots = moment.sources.iter_mut().chain([&mut moment.target]);
        let failure = Failure::default();

        let work = |reader: &mut dyn Reader, at: usize| {
            let next = || lock(&queues[at]).next().filter(|_| !failure.has_happened());

            while let Some(part) = next() {
                _ = failure.pass(read(reader, part, &failure));
                self.meter.advance(if self.advances { part.bytes } else { 0 });
            }
        };
        thread::scope(|scope| {
            for (at, snapshot) in snapshots.enumerate() {
                let wanted = lock(&queues[at]).len();

                for reader in snapshot.readers.iter_mut().take(wanted) {
                    scope.spawn(move || work(reader.as_mut(), at));
                }
            }
        });
        lock(&failure.first).take().map_or(Ok(()), Err)
    }
}

/// The first error of any thread, which ends them all.
#[derive(Default)]
struct Failure {
    first: Mutex<Option<Error>>,
    happened: AtomicBool,
}

#[derive(Debug, thiserror::Error)]
#[error("The read was given up.")]
struct GivenUp;

impl Failure {
    fn has_happened(&self) -> bool {
        self.happened.load(Relaxed)
    }

    /// Keeps an error, and turns it, or that of another thread, into one that ends a read.
    fn pass(&self, outcome: Result<()>) -> ogg_connectors::Result<()> {
        if let Err(error) = outcome {
            lock(&self.first).get_or_insert(error);
            self.happened.store(true, Relaxed);
        }
        if self.has_happened() { Err(ogg_connectors::Error::fatal(GivenUp)) } else { Ok(()) }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
