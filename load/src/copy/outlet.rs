//! The first load of an outlet, which gets each row of one snapshot as an event.
//!
//! Events cannot be mended afterwards, as a database's rows can. So the snapshot is written whole to
//! a trail of its own, and sent from there, with the outlet's checkpoint pointing into that trail.
//! An interruption thus repeats no row, and mixes no two snapshots.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, mem};

use ogg_connectors::{
    Applied, Apply, ChangeEvent, CheckpointRow, Chunk, Durability, Error as DatabaseError,
    EventKind, Publish, Route, WriteId,
};
use ogg_core::checkpoint::TrailPoint;
use ogg_core::files::{self, OnFile};
use ogg_core::home::Home;
use ogg_core::message::{Code, Message};
use ogg_core::names::GroupName;
use ogg_core::origin::Node;
use ogg_core::position::{Csn, Identity, Seqno, SourcePosition, TrailPosition};
use ogg_core::row::{Image, Operation, RowChange};
use ogg_core::schema::{SourceDef, TableDef, TableId};
use ogg_core::state_file;
use ogg_core::time::Timestamp;
use ogg_core::trail::{
    self, Begin, Record, TrailMark, TrailName, TrailReader, TrailWriter, WriterSetup,
};
use ogg_mapping::{MappingError, Workspace};
use serde::{Deserialize, Serialize};

use super::legs::streamed;
use super::mend::keep_extract_going;
use super::{Loaded, LoadedTable};
use crate::job::Work;
use crate::stopped::Stopped;
use crate::{Error, Replication, Result, Stage, Stream, placing};

/// Of rows. The outlet commits once for each such piece.
const PIECE_BYTES: usize = 4 << 20;
const FILE_BYTES_MAX: u64 = 500_000_000;

/// A snapshot that is whole on disk.
#[derive(Debug, Serialize, Deserialize)]
struct Stored {
    trail: Identity,
    pieces: u64,
    /// Replicat is to take every transaction up to these as applied.
    lineage: Identity,
    csn: Csn,
    trail_end: TrailMark,
    mapping: u64,
    loaded: Loaded,
}

pub(super) fn load(work: &Work, stream: &Stream) -> Result<Loaded> {
    let mut loaded = Loaded::default();

    if stream.progress.awaits_load.is_some() {
        // Extract drains the source's log for as long as the load takes.
        work.start(&stream.extract()?)?;
        loaded = store_and_send(work, stream)?;

        let mut replicat = Stopped::claim(&work.home, &work.replicat)?;
        replicat.checkpoint.progress.awaits_load = None;
        replicat.save()?;
    }
    if let Some(replication) = Replication::of_replicat(&work.home, &work.replicat)? {
        Replication { stage: Stage::Streaming, ..replication }.save(&work.home)?;
    }
    discard_snapshot(&work.home, &work.replicat)?;
    work.start(&stream.group())?;
    Ok(loaded)
}

/// Removes all that the load of an outlet keeps in the home.
pub fn discard_snapshot(home: &Home, replicat: &GroupName) -> Result<()> {
    for path in [stored_file(replicat), home.load_plan(replicat)] {
        files::if_present(fs::remove_file(&path).on_file("remove", &path))?;
    }
    Ok(snapshot_trail(replicat).remove_files()?)
}

fn snapshot_trail(replicat: &GroupName) -> TrailName {
    let name = format!("./dirdat/{}_snapshot", replicat.lower());
    TrailName::of_load(&name).expect("a group's name is a valid file name")
}

fn stored_file(replicat: &GroupName) -> PathBuf {
    PathBuf::from(snapshot_trail(replicat).as_str()).with_extension("whole")
}

fn store_and_send(work: &Work, stream: &Stream) -> Result<Loaded> {
    let mut target = stream.connect(&work.home)?;
    let sent = match target.load_checkpoint()? {
        Some(row) => row,
        None => target
            .create_checkpoint(&CheckpointRow::default())
            .map(|()| CheckpointRow::default())?,
    };
    let is_as_mapped = |stored: &Stored| stored.mapping == stream.mapping_digest();
    let (path, has_begun) = (stored_file(&work.replicat), sent != CheckpointRow::default());

    let stored = match state_file::load(&path)? {
        Some(stored) if is_as_mapped(&stored) || has_begun => stored,
        None if has_begun => return Err(Error::SnapshotGone(path)),
        _ => store(work, stream, target.as_mut())?,
    };
    if !is_as_mapped(&stored) {
        let text = "A TABLE or MAP has changed since rows were first sent. The rest of the load is \
                    sent as it was mapped then. To load anew, delete the replication.";
        work.report.message(&Message::warning(Code::LOAD_NOTICE, text));
    }
    let mut sender = Sender { target: target.as_mut(), sent };

    if sent.applied.is_none() {
        sender.send(work, &stored)?;
        let applied = Applied { lineage: stored.lineage, csn: stored.csn, end: stored.trail_end };

        sender.target.begin()?;
        sender.commit(CheckpointRow {
            read: stream.progress.read,
            applied: Some(applied),
            step: None,
        })?;
    }
    sender.publish(Publish::All)?;
    Ok(stored.loaded)
}

/// Rows are stored as TABLE and MAP make them, so that no masked value reaches the disk.
fn store(work: &Work, stream: &Stream, target: &mut dyn Apply) -> Result<Stored> {
    let (meter, trail) = (&work.meter, snapshot_trail(&work.replicat));
    discard_snapshot(&work.home, &work.replicat)?;

    // What lies before this may be from an older log, whose CSNs say nothing.
    let nowhere = TrailMark { trail: Identity(0), position: TrailPosition::default() };
    let trail_end = trail::synced_point(&stream.progress.trail)?.unwrap_or(nowhere);

    meter.stage("Taking a snapshot, once the source's open transactions have ended");
    let (mut snapshot, csn) =
        placing::snapshot(&work.home, stream, 1, keep_extract_going(work, stream))?;
    let lineage = stream.lineage.ok_or(Error::NoPosition)?;
    let (database, reader) = (snapshot.database, snapshot.readers[0].as_mut());

    let (mut passages, mut tables) = (stream.passages(&work.home)?, Vec::new());
    let listed = streamed(ogg_connectors::admin(&stream.source)?.tables()?);

    for listed in listed.iter().filter(|table| stream.captures(&database, table)) {
        let Some(table) = reader.describe(&listed.name)? else { continue };
        let ways = passages.resolve(&database, &table.definition, target)?;
        tables.extend((!ways.is_empty()).then_some((table, ways)));
    }
    meter.measured_stage("Reading rows", 0, tables.iter().map(|(table, _)| table.bytes).sum());

    let (writer, _) = TrailWriter::open(WriterSetup {
        trail,
        writer: work.replicat.clone(),
        source: Arc::new(SourceDef { database, lineage, node: Node::default() }),
        file_bytes_max: FILE_BYTES_MAX,
        checkpoint: None,
        first_seqno: Seqno::default(),
        roll_over: false,
        storage: stream
            .extract_params
            .trails
            .first()
            .map(|it| it.storage.clone())
            .unwrap_or_default(),
    })?;
    let begin = Begin { csn, xid: 0, committed: Timestamp::now(), origin: None };
    let mut pieces = Pieces { writer, begin, bytes: 0, count: 0 };
    let (mut workspace, mut loaded) =
        (Workspace::default(), Loaded { csn: Some(csn), tables: Vec::new() });

    for (table, ways) in &tables {
        let mut tally = LoadedTable { name: table.definition.name.clone(), rows: 0, bytes: 0 };

        for (id, route) in (0..).map(TableId).zip(ways.iter().map(|way| way.route())) {
            let made =
                TableDef { name: route.target.name.clone(), ..TableDef::clone(&route.source) };
            pieces.writer.append(&Record::Table(id, made.into()))?;
        }
        let read = reader.read(table, &Chunk::WHOLE, &mut |rows| {
            for &row in rows {
                for (id, way) in (0..).map(TableId).zip(ways) {
                    let carried = way.carry(row, &mut workspace).map_err(DatabaseError::fatal)?;
                    carried
                        .map_or(Ok(()), |row| pieces.add(id, row))
                        .map_err(DatabaseError::fatal)?;
                }
            }
            let (count, bytes) =
                (rows.len() as u64, rows.iter().map(|it| it.bytes().len() as u64).sum());
            (tally.rows, tally.bytes) = (tally.rows + count, tally.bytes + bytes);
            meter.count(count, bytes);
            Ok(())
        });
        read.map_err(|error| Error::from(error).in_table(&tally.name))?;

        meter.advance(table.bytes);
        loaded.tables.push(tally);
    }
    pieces.close()?;

    let stored = Stored {
        trail: pieces.writer.sync()?.mark().trail,
        pieces: pieces.count,
        lineage,
        csn,
        trail_end,
        mapping: stream.mapping_digest(),
        loaded,
    };
    state_file::save(&stored_file(&work.replicat), &stored)?;
    Ok(stored)
}

/// Writes rows as transactions of a moderate size.
struct Pieces {
    writer: TrailWriter,
    begin: Begin,
    bytes: usize,
    count: u64,
}

impl Pieces {
    fn add(&mut self, table: TableId, after: Image<'_>) -> Result<(), trail::TrailError> {
        if !self.writer.in_transaction() {
            self.writer.append(&Record::Begin(self.begin))?;
        }
        let (operation, before, tokens) = (Operation::Insert, Image::EMPTY, Image::EMPTY);
        self.writer.append(&Record::Row(RowChange { table, operation, before, after, tokens }))?;
        self.bytes += after.bytes().len() + trail::FRAME_BYTES;

        if self.bytes >= PIECE_BYTES { self.close() } else { Ok(()) }
    }

    fn close(&mut self) -> Result<(), trail::TrailError> {
        if self.writer.in_transaction() {
            self.writer.append(&Record::Commit(SourcePosition {
                csn: self.begin.csn,
                anchor: Vec::new(),
            }))?;
            (self.bytes, self.count) = (0, self.count + 1);
        }
        Ok(())
    }
}

struct Sender<'a> {
    target: &'a mut dyn Apply,
    sent: CheckpointRow,
}

impl Sender<'_> {
    fn send(&mut self, work: &Work, stored: &Stored) -> Result<()> {
        let identity = Some(stored.trail);
        let from = Some(self.sent.read).filter(|read| read.trail == identity);
        let from = from.unwrap_or_default().position;

        let mut reader = TrailReader::new(snapshot_trail(&work.replicat), identity, from);
        let (mut source, mut begin, mut routes) = (None, None, HashMap::new());
        work.meter.measured_stage("Sending rows", 0, stored.pieces);

        while let Some(entry) = reader.read()? {
            match (entry.record, &source, &begin) {
                (Record::Source(found), ..) => source = Some(found),
                (Record::Table(id, table), ..) => {
                    let target = self.target.describe(&table.name)?;
                    routes.extend(target.map(|target| (id, Route::to_outlet(table, target))));
                }
                (Record::Begin(found), ..) => {
                    begin = Some(found);
                    self.target.begin()?;
                }
                (Record::Row(row), Some(source), Some(begin)) => {
                    let RowChange { before, after, tokens, .. } = row;
                    let (source, position, kind) =
                        (&source.database, entry.start, EventKind::Loaded);
                    let event =
                        ChangeEvent { source, begin, position, kind, before, after, tokens };
                    self.send_row(&routes[&row.table], &event)?;
                }
                (Record::Commit(_), ..) => {
                    let read =
                        TrailPoint { trail: identity, position: reader.position(), time: None };
                    self.commit(CheckpointRow { read, applied: None, step: None })?;
                    self.publish(Publish::Due)?;
                    work.meter.advance(1);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn send_row(&mut self, route: &Route, event: &ChangeEvent<'_>) -> Result<()> {
        let outlet = self.target.outlet().expect("its address is that of an outlet");
        let Err(cause) = outlet.send(WriteId(0), route, event) else { return Ok(()) };

        Err(match cause.write {
            None => cause.into(),
            Some(_) => MappingError::of_loaded_row(route, event.after, cause).into(),
        })
    }

    fn commit(&mut self, row: CheckpointRow) -> Result<()> {
        self.target.move_checkpoint(&mem::replace(&mut self.sent, row), &row)?;
        Ok(self.target.commit(Durability::Durable).map(drop)?)
    }

    fn publish(&mut self, which: Publish) -> Result<()> {
        Ok(self.target.outlet().map_or(Ok(()), |outlet| outlet.publish(which))?)
    }
}
