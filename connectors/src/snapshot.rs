//! Reading a database as it was at one moment, on several threads.
//!
//! A positioned snapshot holds exactly the transactions whose `Begin::csn` is at most its `csn`, and
//! no transaction of a trail straddles it. A value is read in the form that capture gives it.
//! A reader never gives fewer rows than the table had: if it can no longer see them, as after a
//! TRUNCATE or a rewrite, it fails with `Fault::Passing`, and the caller takes a new snapshot.

use std::sync::Arc;

use ogg_core::names::TableName;
use ogg_core::position::{Csn, SourcePosition};
use ogg_core::row::{Image, ImageBuffer, ImageSpan};
use ogg_core::schema::{DatabaseDef, TableDef};
use serde::{Deserialize, Serialize};

use crate::Result;

/// Rows are handed over in batches of about this size.
pub(crate) const BATCH_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SnapshotRequest {
    /// At least one. Some engines can share a view only as it is taken, so all are opened at once.
    pub readers: usize,
    /// Whether to tie it to the log. That needs the rights of capture and a registered Extract, and
    /// may wait for open transactions. A snapshot without a position only reads.
    pub positioned: bool,
}

/// Whose CSNs one is to be compared with. Where a source can fail over to another log, only an
/// Extract's position tells how it numbers the present one. Other engines never ask.
pub enum Among<'a> {
    /// Those of one that runs. It is asked until it has come far enough.
    Running(ReadPosition<'a>),
    /// Those of the first of these that reads the present log, if any does.
    Any(Vec<SourcePosition>),
}

/// Says how far an Extract has read by now. Its error ends the wait, and is passed on.
pub type ReadPosition<'a> = &'a mut dyn FnMut() -> Result<SourcePosition>;

/// The view lasts as long as any of its readers.
pub struct Snapshot {
    pub database: DatabaseDef,
    /// Present if it was asked to be positioned. No transaction that a capture had given before the
    /// snapshot was asked for is later, so a Replicat that stands still meanwhile is not past it.
    pub csn: Option<Csn>,
    pub readers: Vec<Box<dyn Reader>>,
}

/// Takes a batch of rows, which is never empty. Its error ends the read, and is passed on.
pub type RowSink<'a> = &'a mut dyn FnMut(&[Image<'_>]) -> Result<()>;
pub type NativeSink<'a> = &'a mut dyn FnMut(&NativeRows) -> Result<()>;

/// One connection to a snapshot. After an error, a sink's too, it must be dropped.
///
/// What one reader describes or splits, every other of the same snapshot can read.
pub trait Reader: Send {
    /// `None` if there is no such table. Fails, with the grant that is needed, unless this login sees
    /// all of its rows. A partitioned table stands for all its partitions; any other only for itself.
    fn describe(&mut self, name: &TableName) -> Result<Option<SnapshotTable>>;

    /// Cuts a table into chunks of about `chunk_bytes`. There is at least one, and every row, present
    /// or future, lies in exactly one. They hold under any snapshot that shows the same `storage`:
    /// a row whose key no change has named in between is in the same chunk under both.
    fn split(&mut self, table: &SnapshotTable, chunk_bytes: u64) -> Result<Vec<Chunk>>;

    /// Gives a chunk's rows, in no order, as an insert would have them in the trail.
    fn read(&mut self, table: &SnapshotTable, chunk: &Chunk, sink: RowSink<'_>) -> Result<()>;

    /// The same rows in the table's `native` format, which it must have.
    fn read_native(
        &mut self,
        table: &SnapshotTable,
        chunk: &Chunk,
        sink: NativeSink<'_>,
    ) -> Result<()>;

    /// Gives, once each, the rows whose columns `by` equal those of one of `keys`, by the engine's
    /// own equality. A key is laid out like a row, and its other cells do not matter. NULL equals
    /// nothing. Callers pass some thousands of keys at a time.
    fn fetch(
        &mut self,
        table: &SnapshotTable,
        by: &[usize],
        keys: &[Image<'_>],
        sink: RowSink<'_>,
    ) -> Result<()>;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotTable {
    /// Exactly as capture defines it. A table that is not captured has the key that it would get.
    pub definition: Arc<TableDef>,
    /// Estimates, which cost no scan.
    pub rows: u64,
    pub bytes: u64,
    /// Differs between two snapshots if the chunks of the one do not hold under the other.
    pub storage: String,
    pub native: Option<NativeFormat>,
}

/// The rows from one bound up to, but not including, another. Only the engine reads the bounds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chunk {
    /// `None` leaves that end open.
    pub from: Option<String>,
    pub to: Option<String>,
}

impl Chunk {
    pub const WHOLE: Self = Self { from: None, to: None };

    /// The chunks before, between and after rising `bounds`.
    pub(crate) fn around(bounds: impl IntoIterator<Item = String>) -> Vec<Self> {
        let mut from = None;
        let ends = bounds.into_iter().map(Some).chain([None]);

        ends.map(|to| Self { from: std::mem::replace(&mut from, to.clone()), to }).collect()
    }
}

/// Names an engine's own encoding of a table's stored columns, with their names, order and types.
///
/// Where two are equal, rows pass from one table to the other unread, and rows with the same bytes
/// are equal. Generated columns are not in it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NativeFormat(pub(crate) String);

/// Whole rows in a `NativeFormat`.
#[derive(Debug, Clone, Default)]
pub struct NativeRows {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl NativeRows {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// All the rows, one after the other.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.bytes[std::mem::replace(&mut start, end)..end])
    }

    /// Adds a row, and hands the batch over if that fills it.
    #[inline]
    pub(crate) fn push(&mut self, row: &[u8], sink: NativeSink<'_>) -> Result<()> {
        self.bytes.extend_from_slice(row);
        self.ends.push(self.bytes.len());

        if self.bytes.len() >= BATCH_BYTES { self.flush(sink) } else { Ok(()) }
    }

    pub(crate) fn flush(&mut self, sink: NativeSink<'_>) -> Result<()> {
        if !self.is_empty() {
            sink(self)?;
        }
        self.bytes.clear();
        self.ends.clear();
        Ok(())
    }
}

/// Gathers a reader's rows into batches for its sink.
pub(crate) struct Batcher<'a> {
    /// A row's cells are pushed here, and then `end_row` is called.
    pub images: ImageBuffer,
    rows: Vec<ImageSpan>,
    sink: RowSink<'a>,
}

impl<'a> Batcher<'a> {
    pub fn new(sink: RowSink<'a>) -> Self {
        Self { images: ImageBuffer::default(), rows: Vec::new(), sink }
    }

    #[inline]
    pub fn end_row(&mut self) -> Result<()> {
        self.rows.push(self.images.finish());

        if self.images.size_bytes() >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        let rows: Vec<_> = self.rows.drain(..).map(|span| self.images.get(span)).collect();
        if !rows.is_empty() {
            (self.sink)(&rows)?;
        }
        self.images.clear();
        Ok(())
    }
}
