//! Appends transactions to a trail, in large blocks. It never changes a byte that it has written.
//!
//! Written is not durable: only what `sync` returns may go into a checkpoint. After any error the
//! writer must be dropped, and the trail opened again from the last checkpoint.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;

use super::head::HeadWriter;
use super::recovery::{self, LastCommit};
use super::{Begin, FORMAT, FileHeader, Record, TrailError, TrailMark, TrailName};
use crate::files::{self, OnFile};
use crate::names::GroupName;
use crate::position::{Identity, Rba, Seqno, TrailPosition};
use crate::schema::{SourceDef, TableId};
use crate::time::Timestamp;

const BLOCK_BYTES: usize = 1 << 20;

/// More than a record needs besides its images.
const RECORD_OVERHEAD_BYTES: usize = 64;

#[derive(Debug, Clone)]
pub struct WriterSetup {
    pub trail: TrailName,
    pub writer: GroupName,
    pub source: Arc<SourceDef>,
    pub file_bytes_max: u64,
    /// The last `Synced` that was saved. `None` if this writer has never written the trail.
    pub checkpoint: Option<TrailMark>,
    /// The number of the first file, if the trail has none yet.
    pub first_seqno: Seqno,
    /// Begin a new file even if the last one ends cleanly.
    pub roll_over: bool,
}

/// A position between transactions, up to which the trail is on disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Synced(TrailMark);

impl Synced {
    pub fn mark(self) -> TrailMark {
        self.0
    }
}

#[derive(Debug)]
struct Definition {
    encoded: Vec<u8>,
    in_this_file: bool,
}

#[derive(Debug)]
pub struct TrailWriter {
    setup: WriterSetup,
    head: HeadWriter,
    identity: Identity,
    file: OpenFile,
    block: Vec<u8>,
    tables: BTreeMap<TableId, Definition>,
    open_transaction: Option<Begin>,
    /// The latest position that lies between transactions.
    boundary: TrailPosition,
    published: Option<TrailPosition>,
}

#[derive(Debug)]
struct OpenFile {
    handle: File,
    path: PathBuf,
    written: TrailPosition,
    /// A file takes at least one record, however large.
    fresh: bool,
}

impl TrailWriter {
    /// Locks and recovers the trail. Also returns its last whole transaction, if that lies past the
    /// checkpoint: readers may have it, so the source must go on after it.
    pub fn open(setup: WriterSetup) -> Result<(Self, Option<LastCommit>), TrailError> {
        let head = HeadWriter::claim(&setup.trail)?;
        let from = match setup.checkpoint {
            Some(mark) => Some(mark.position),
            None => setup.trail.seqnos()?.pop().map(TrailPosition::start_of),
        };
        let identity = setup.checkpoint.map(|mark| mark.trail);
        let tail = from
            .map(|from| recovery::scan(&setup.trail, identity, from, head.last_published()))
            .transpose()?;

        let identity = tail.as_ref().map_or_else(Identity::random, |tail| tail.end.trail);
        let mut block = Vec::new();
        let file = match &tail {
            None => create_file(&setup, identity, None, None)?,
            Some(tail) if tail.torn || tail.in_transaction || setup.roll_over => {
                let opening = tail.in_transaction.then_some(Record::Abandon);
                create_file(&setup, identity, Some(tail.end.position), opening)?
            }
            Some(tail) => {
                Record::Source(setup.source.clone()).encode(&mut block)?;
                OpenFile::at_end(&setup.trail, tail.end.position, false)?
            }
        };

        // What an earlier group left in the trail says nothing about this one's source.
        let last_commit = setup.checkpoint.and(tail).and_then(|tail| tail.last_commit);
        let mut writer = Self {
            setup,
            head,
            identity,
            boundary: file.written,
            file,
            block,
            tables: BTreeMap::new(),
            open_transaction: None,
            published: None,
        };
        writer.boundary = writer.position();
        writer.sync()?;
        writer.head.make_durable()?;
        Ok((writer, last_commit))
    }

    /// Where the next record goes.
    pub fn position(&self) -> TrailPosition {
        let TrailPosition { seqno, rba } = self.file.written;
        TrailPosition { seqno, rba: Rba(rba.0 + self.block.len() as u64) }
    }

    pub fn in_transaction(&self) -> bool {
        self.open_transaction.is_some()
    }

    /// Adds a record. A table's definition is held back, and written before its first use in each
    /// file.
    ///
    /// # Panics
    /// If the record uses a table that was never defined, or does not fit where a transaction is.
    #[inline]
    pub fn append(&mut self, record: &Record<'_>) -> Result<(), TrailError> {
        let (tables, image_bytes) = match record {
            Record::Table(id, _) => return self.define(*id, record),
            Record::Row(row) => {
                let images = [row.before, row.after, row.tokens];
                (std::slice::from_ref(&row.table), images.map(|it| it.bytes().len()).iter().sum())
            }
            Record::Truncate(truncate) => (truncate.tables.as_slice(), 0),
            Record::Heartbeat(beat) => {
                (&[][..], beat.database.len() + beat.stamps().count() * RECORD_OVERHEAD_BYTES)
            }
            _ => (&[][..], 0),
        };
        let between_transactions = matches!(record, Record::Begin(_) | Record::Source(_));
        assert_ne!(
            between_transactions,
            self.in_transaction(),
            "{:?} is out of place",
            record.kind()
        );

        self.make_room(tables, image_bytes + RECORD_OVERHEAD_BYTES)?;
        record.encode(&mut self.block)?;
        self.file.fresh = false;

        match record {
            Record::Source(source) => self.setup.source = source.clone(),
            Record::Begin(begin) => self.open_transaction = Some(*begin),
            Record::Commit(_) | Record::Abandon => {
                self.open_transaction = None;
                self.boundary = self.position();
            }
            _ => {}
        }
        if self.block.len() >= BLOCK_BYTES {
            self.write_block()?;
        }
        Ok(())
    }

    /// Puts everything on disk, and then lets readers have it.
    pub fn sync(&mut self) -> Result<Synced, TrailError> {
        let position = self.position();

        if self.published != Some(position) {
            self.write_block()?;
            self.file.handle.sync_data().on_file("sync", &self.file.path)?;
            self.head.publish(TrailMark { trail: self.identity, position })?;
            self.published = Some(position);
        }
        Ok(Synced(TrailMark { trail: self.identity, position: self.boundary }))
    }

    /// Goes on in a new file.
    pub fn roll_over(&mut self) -> Result<(), TrailError> {
        self.sync()?;

        let opening = self.open_transaction.map(Record::Continue);
        self.file = create_file(&self.setup, self.identity, Some(self.position()), opening)?;
        self.tables.values_mut().for_each(|table| table.in_this_file = false);

        if !self.in_transaction() {
            self.boundary = self.position();
        }
        Ok(())
    }

    fn define(&mut self, id: TableId, record: &Record<'_>) -> Result<(), TrailError> {
        let mut encoded = Vec::new();
        record.encode(&mut encoded)?;

        if self.tables.get(&id).is_none_or(|known| known.encoded != encoded) {
            self.tables.insert(id, Definition { encoded, in_this_file: false });
        }
        Ok(())
    }

    /// Sees to it that the current file has room for a record, and defines the tables that it uses.
    #[inline]
    fn make_room(&mut self, tables: &[TableId], record_bytes: usize) -> Result<(), TrailError> {
        let undefined = tables.iter().map(|id| &self.tables[id]).filter(|it| !it.in_this_file);
        let definition_bytes: usize = undefined.map(|table| table.encoded.len()).sum();
        let end = self.position().rba.0 + (definition_bytes + record_bytes) as u64;

        if end > self.setup.file_bytes_max && !self.file.fresh {
            self.roll_over()?;
        } else if definition_bytes == 0 {
            return Ok(());
        }
        for id in tables {
            if let Some(table) = self.tables.get_mut(id)
                && !mem::replace(&mut table.in_this_file, true)
            {
                self.block.extend_from_slice(&table.encoded);
            }
        }
        Ok(())
    }

    fn write_block(&mut self) -> Result<(), TrailError> {
        self.file.handle.write_all(&self.block).on_file("write", &self.file.path)?;
        self.file.written = self.position();
        self.block.clear();
        self.block.shrink_to(2 * BLOCK_BYTES);
        Ok(())
    }
}

impl OpenFile {
    fn at_end(trail: &TrailName, written: TrailPosition, fresh: bool) -> Result<Self, TrailError> {
        let path = trail.file(written.seqno);
        let handle = File::options().append(true).open(&path).on_file("open", &path)?;
        Ok(Self { handle, path, written, fresh })
    }
}

/// A file appears with its first records in place, so no crash leaves one without a header.
fn create_file(
    setup: &WriterSetup,
    identity: Identity,
    previous_end: Option<TrailPosition>,
    opening: Option<Record<'_>>,
) -> Result<OpenFile, TrailError> {
    let seqno = previous_end.map_or(setup.first_seqno, |end| end.seqno.next());
    let path = setup.trail.file(seqno);

    if path.exists() {
        return Err(TrailError::Replaced { path });
    }
    let header = FileHeader {
        format: FORMAT,
        trail: identity,
        seqno,
        writer: setup.writer.clone(),
        release: crate::VERSION.to_owned(),
        created: Timestamp::now(),
        previous_end: previous_end.map(|end| end.rba),
    };
    let mut content = Vec::new();

    for record in
        [Record::Header(header), Record::Source(setup.source.clone())].iter().chain(&opening)
    {
        record.encode(&mut content)?;
    }
    files::replace(&path, &content)?;
    OpenFile::at_end(&setup.trail, TrailPosition { seqno, rba: Rba(content.len() as u64) }, true)
}
