//! One trail of an Extract: it takes the changes of its own tables, and each transaction only once.
//!
//! A transaction with nothing for this trail leaves no trace in it.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use ogg_core::checkpoint::OutputTrail;
use ogg_core::origin::Node;
use ogg_core::position::SourcePosition;
use ogg_core::process::Monitor;
use ogg_core::row::{Image, ImageBuffer, Operation, RowChange};
use ogg_core::schema::{SourceDef, TableDef, TableId};
use ogg_core::trail::{Begin, Heartbeat, LastCommit, Record, Storage};
use ogg_core::wallet::KeyName;
use ogg_mapping::{Environment, Input, LazyConnection, Room, Tables};
use ogg_params::{DdlParams, TrailParams};

use crate::ddl::SchemaChanges;
use crate::error::Result;
use crate::sink::Sink;
use crate::source::{Definition, Place};
use crate::tables::TrailTables;
use crate::tally::Tally;

/// How far a trail had come when it was opened.
#[derive(Debug, Clone, Copy, Default)]
pub struct Standing {
    /// The last transaction in the trail.
    pub written: Option<Place>,
    /// The last one in STATS, which is later if some were lost on the way to another host.
    pub counted: Option<Place>,
}

/// What a pump reads encrypted stays so, unless its parameters say otherwise.
pub fn storage(trail: &TrailParams, source_key: Option<KeyName>) -> Storage {
    let stated = trail.storage.clone();
    if trail.encryption_stated { stated } else { Storage { key: source_key, ..stated } }
}

pub struct Output<'a> {
    pub sink: Sink,
    /// The last transaction that the sink was given.
    pub last: Option<LastCommit>,
    pub standing: Standing,
    /// GETVERSIONS, and the tables of versions that it has let in.
    pub takes_versions: bool,
    versions: BTreeSet<TableId>,
    params: &'a TrailParams,
    storage: Storage,
    source: Arc<SourceDef>,
    opening: Opening,
    tables: TrailTables<'a>,
    tally: Tally,
    schema_changes: SchemaChanges<'a>,
    room: Room,
    images: ImageBuffer,
    /// `None` outside a transaction, and in one that this trail already has.
    transaction: Option<(Begin, Place)>,
    /// One with the CSN of the trail's last. A source that nobody can write repeats its marker.
    repeat: Option<(Begin, Place)>,
}

/// What the sink must be given before a transaction's first record.
#[derive(Default)]
struct Opening {
    /// A source that the trail has yet to be told of, which must wait for the end of a transaction.
    new_source: Option<Arc<SourceDef>>,
    /// The sink has been given the transaction's `Begin`.
    has_begun: bool,
}

impl Opening {
    #[inline]
    fn append(&mut self, sink: &mut Sink, begin: Begin, record: &Record<'_>) -> Result<()> {
        if !mem::replace(&mut self.has_begun, true) {
            if let Some(source) = self.new_source.take() {
                sink.append(&Record::Source(source))?;
            }
            sink.append(&Record::Begin(begin))?;
        }
        sink.append(record)
    }
}

impl<'a> Output<'a> {
    pub fn new(
        sink: Sink,
        state: &OutputTrail,
        standing: Standing,
        definition: &Definition,
        environment: Environment,
        trail: &'a TrailParams,
        ddl: &'a DdlParams,
    ) -> Self {
        Self {
            sink,
            last: state.last.clone(),
            standing,
            takes_versions: false,
            versions: BTreeSet::new(),
            params: trail,
            storage: storage(trail, definition.key.clone()),
            source: definition.source.clone(),
            opening: Opening::default(),
            tables: TrailTables::new(Tables::new(trail, environment), trail.name.to_string()),
            tally: Tally::default(),
            schema_changes: SchemaChanges::new(ddl),
            room: Room::default(),
            images: ImageBuffer::default(),
            transaction: None,
            repeat: None,
        }
    }

    pub fn begin(&mut self, begin: Begin, place: Place) {
        self.transaction = Some((begin, place)).filter(|_| self.standing.written < Some(place));
        self.repeat = Some((begin, place))
            .filter(|_| self.standing.written == Some(place) && matches!(place, Place::Log(_)));
    }

    /// Notes where the open transaction came from.
    pub fn mark(&mut self, origin: Node) {
        if let Some((begin, _)) = &mut self.transaction {
            begin.origin.get_or_insert(origin);
        }
    }

    /// Whether the trail is taking a transaction that no Replicat has marked.
    pub fn is_taking_own(&self) -> bool {
        self.transaction.is_some_and(|(begin, _)| begin.origin.is_none())
    }

    /// Takes definitions, the changes of its own tables, and every heartbeat.
    #[inline]
    pub fn take(&mut self, record: &Record<'_>, sql: &mut LazyConnection) -> Result<()> {
        match (record, self.transaction) {
            (Record::Row(row), Some((begin, _))) => self.row(begin, row, sql),
            (Record::Truncate(truncate), Some((begin, _))) => {
                let Some(own) = self.tables.truncate(
                    truncate,
                    begin,
                    &self.source.database,
                    &mut self.tally,
                )?
                else {
                    return Ok(());
                };
                self.opening.append(&mut self.sink, begin, &Record::Truncate(own))
            }
            (Record::Cascade(cascade), Some((begin, _))) => {
                self.images.clear();
                let own = self.tables.cascade(cascade, &mut self.images)?;

                own.into_iter().try_for_each(|it| {
                    self.opening.append(&mut self.sink, begin, &Record::Cascade(it.into()))
                })
            }
            (Record::Ddl(change), Some((begin, _))) => {
                let own = self.schema_changes.take(
                    &self.tables.statements,
                    &self.source.database,
                    change,
                )?;

                own.into_iter().try_for_each(|it| {
                    self.opening.append(&mut self.sink, begin, &Record::Ddl(it.into()))
                })
            }
            (Record::Heartbeat(beat), Some((begin, _))) => {
                let beat = Heartbeat { node: self.source.node, ..Heartbeat::clone(beat) };
                self.opening.append(&mut self.sink, begin, &Record::Heartbeat(beat.into()))
            }
            (Record::Heartbeat(beat), None) if beat.is_marker() && self.repeat.is_some() => {
                self.transaction = self.repeat.take();
                self.take(record, sql)
            }
            (Record::Table(id, table), _) => self.define(*id, table, sql),
            (Record::Header(header), _) => {
                let wanted = storage(self.params, Storage::like(header).key);
                let is_new = mem::replace(&mut self.storage, wanted.clone()) != wanted;
                if is_new { self.sink.store_as(wanted) } else { Ok(()) }
            }
            (Record::Source(source), _) => {
                if mem::replace(&mut self.source, source.clone()) != *source {
                    self.opening.new_source = Some(source.clone());
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Returns whether anything was written.
    #[inline]
    pub fn commit(&mut self, resume: &SourcePosition) -> Result<bool> {
        self.schema_changes
            .end(self.transaction.is_some_and(|it| self.standing.counted < Some(it.1)));

        let (Some((begin, place)), true) =
            (self.transaction.take(), mem::take(&mut self.opening.has_begun))
        else {
            return Ok(false);
        };
        let is_first_time = self.standing.counted < Some(place);
        self.standing.counted = self.standing.counted.max(Some(place));

        self.tally.end(is_first_time);

        self.sink.append(&Record::Commit(resume.clone()))?;
        self.last = Some(LastCommit { csn: begin.csn, resume: resume.clone() });
        Ok(true)
    }

    /// Takes back the open transaction, if there is one. The source will send it again.
    pub fn abandon(&mut self) -> Result<()> {
        self.transaction = None;
        self.tally.end(false);
        self.schema_changes.end(false);

        if mem::take(&mut self.opening.has_begun) {
            self.sink.append(&Record::Abandon)
        } else {
            Ok(())
        }
    }

    /// Adds the transactions that have been committed to STATS.
    pub fn report(&mut self, monitor: &Monitor) {
        self.tally.report(monitor);
        self.schema_changes.report(monitor);
        self.room.take_notices().iter().for_each(|notice| monitor.report.message(notice));
    }

    fn define(
        &mut self,
        id: TableId,
        table: &Arc<TableDef>,
        sql: &mut LazyConnection,
    ) -> Result<()> {
        self.versions.remove(&id);

        if table.holds_versions() {
            self.tables.forget(id);
            let is_taken = self.takes_versions && self.versions.insert(id);
            return if is_taken {
                self.sink.append(&Record::Table(id, table.clone()))
            } else {
                Ok(())
            };
        }
        let ways = self.tables.define(id, &self.source.database, table, sql, &mut self.tally)?;

        ways.iter().try_for_each(|way| {
            self.sink.append(&Record::Table(way.id, way.captured.mapper.output.clone()))
        })
    }

    #[inline]
    fn row(&mut self, begin: Begin, row: &RowChange<'_>, sql: &mut LazyConnection) -> Result<()> {
        let ways = self.tables.ways(row.table);

        if ways.is_empty()
            && row.operation != Operation::Delete
            && self.versions.contains(&row.table)
        {
            let version = RowChange { before: Image::EMPTY, ..*row };
            return self.opening.append(&mut self.sink, begin, &Record::Row(version));
        }
        for way in ways.iter().filter(|way| way.takes(begin)) {
            let mapper = &way.captured.mapper;
            let mut append = |change: RowChange<'_>| {
                self.tally.open(way.counter).count(change.operation);
                self.opening.append(&mut self.sink, begin, &Record::Row(change))
            };

            if mapper.is_plain() {
                append(RowChange { table: way.id, ..*row })?;
                continue;
            }
            self.images.clear();
            let input = Input { begin: Some(begin), ..Input::new(*row) };
            let mapped = mapper.map(input, &mut self.room, sql, &mut self.images)?;

            mapped.iter().flatten().try_for_each(|it| append(it.change(way.id, &self.images)))?;
        }
        Ok(())
    }
}
