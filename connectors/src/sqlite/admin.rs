//! Set-up of a SQLite database. Each command is one write transaction, or only reads.

use std::thread;
use std::time::{Duration, Instant};

use ogg_core::checkpoint::{Registration, Retention};
use ogg_core::names::TableName;
use ogg_core::position::SourcePosition;
use ogg_core::schema::DatabaseDef;
use ogg_core::time::Timestamp;

use super::catalog::{Index, Schema, Table};
use super::change_log::{self, Point, csn, id_of};
use super::database::{Database, SCHEMA, checkpoint_table_name};
use super::ddl::followers;
use super::error::{SqliteError, is_busy};
use super::install::{self, Witness};
use super::shape::{Directory, Fit, Shape, Shapes};
use crate::{
    Admin, CheckpointTable, Heartbeats, ListedTable, Logging, Result, StartAt, StartPoint,
    TrandataChange, TrandataRequest,
};

/// SQLite does not always wait for the lock that a change of journal mode needs.
const WAL_PATIENCE: Duration = Duration::from_secs(5);
const WAL_RETRY: Duration = Duration::from_millis(10);

/// SQLite scans its whole schema for each trigger that is made.
const SCHEMA_CACHE_KIB: i64 = 64 << 10;

/// What the TRANDATA commands show, where PostgreSQL has its replica identity.
const SETTING: &str = "TRIGGER CAPTURE";
const ON: &str = "ON";
const OFF: &str = "OFF";

pub(super) struct SqliteAdmin {
    database: Database,
    directory: Directory,
    /// How far the Extract has read, which the log is told only now and then.
    reached: Option<SourcePosition>,
}

impl SqliteAdmin {
    pub fn new(database: Database) -> Self {
        Self { database, directory: Directory::default(), reached: None }
    }

    fn inspect(&self, name: &TableName) -> Result<Table> {
        self.database.read(|connection| {
            let schema = Schema::read_one(connection, name)?;
            let stored = schema.table(name).ok_or_else(|| SqliteError::NoTable(name.clone()))?;
            Table::inspect(connection, stored)
        })
    }

    /// False if the database was in WAL mode already.
    fn turn_wal_on(&self) -> Result<bool> {
        let is_wal_after = |pragma: &str| {
            let mode =
                self.database.connection.query_row(pragma, [], |row| row.get::<_, String>(0));
            mode.map(|mode| mode == "wal")
        };
        if self.database.is_in_wal_mode()? {
            return Ok(false);
        }
        let started = Instant::now();

        loop {
            match is_wal_after("PRAGMA journal_mode = WAL") {
                Ok(true) => return Ok(true),
                Ok(false) => return Err(SqliteError::NoWal(self.database.path.clone()).into()),
                Err(error) if is_busy(&error) && started.elapsed() < WAL_PATIENCE => {
                    thread::sleep(WAL_RETRY);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

fn logging(shape: &Shape, value: String) -> Logging {
    let definition = &shape.definition;
    let key = definition.key.iter().map(|&column| definition.columns[column].name.clone());

    Logging { key: key.collect(), all_columns: true, setting: SETTING, value }
}

/// `None` if the table has no triggers.
fn logging_of(shapes: &Shapes, table: &TableName) -> Option<Logging> {
    shapes.of(table).find_map(|shape| match shape.fit(&shapes.schema) {
        Fit::Exact => Some(logging(shape, ON.into())),
        Fit::Altered(cause) | Fit::Outflanked(cause) => {
            Some(logging(shape, format!("OUTDATED, as {cause}")))
        }
        Fit::Gone(_) => None,
    })
}

impl Admin for SqliteAdmin {
    fn database(&self) -> &DatabaseDef {
        &self.database.definition
    }

    fn named_schema(&self) -> Option<&str> {
        Some(SCHEMA)
    }

    fn queries(&mut self) -> Result<&mut dyn crate::Queries> {
        Ok(&mut self.database)
    }

    fn node(&mut self, _name: &str) -> Result<ogg_core::origin::Node> {
        Ok(super::origin::node(&self.database)?.unwrap_or_default())
    }

    fn who(&self) -> String {
        self.database.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    fn tables(&mut self) -> Result<Vec<ListedTable>> {
        self.database.read(|connection| Shapes::read(connection)?.listed(connection))
    }

    fn check_capture_possible(&mut self) -> Result<()> {
        match self.database.connection.is_readonly(SCHEMA)? {
            true => Err(SqliteError::ReadOnly(self.database.path.clone()).into()),
            false => Ok(()),
        }
    }

    fn trandata(&mut self, table: &TableName) -> Result<Option<Logging>> {
        let shapes = self.database.read(|connection| self.directory.around(connection, table))?;
        Ok(logging_of(&shapes, table))
    }

    fn add_trandata(
        &mut self,
        table: &TableName,
        request: &TrandataRequest,
    ) -> Result<TrandataChange> {
        self.check_capture_possible()?;
        self.database.connection.pragma_update(None, "cache_size", -SCHEMA_CACHE_KIB)?;

        // WAL mode cannot be part of the transaction, so mistakes are looked for before it.
        let columns = self.inspect(table)?.columns;
        let is_unknown = |typed: &&String| {
            !columns.iter().any(|it| it.column.name.eq_ignore_ascii_case(typed.trim_matches('"')))
        };
        if let Some(column) = request.columns.iter().find(is_unknown).cloned() {
            return Err(SqliteError::NoColumn { table: table.clone(), column }.into());
        }

        let mut notices = Vec::new();

        if self.turn_wal_on()? {
            notices.push(format!(
                "{} is now in WAL mode, so that Extract can read it without blocking commits. \
                 Extract cleans its change log now and then, so the application should wait for \
                 locks (busy_timeout) and open transactions that write with BEGIN IMMEDIATE.",
                self.who()
            ));
        }
        let (before, installed) = self.database.write(|connection| {
            let shapes = self.directory.around(connection, table)?;
            let installed = install::renew(connection, &shapes, table, Witness::Operator)?;
            Ok((logging_of(&shapes, table), installed))
        })?;
        let value_before = before.map_or(OFF.into(), |before| before.value);

        notices.extend(installed.notices);
        let logging = logging(&installed.shape, ON.into());
        Ok(TrandataChange { value_before, logging, notices, caveat: None })
    }

    fn nullable_primary_key(&mut self, name: &TableName) -> Result<Vec<String>> {
        let table = self.inspect(name)?;
        let primary = table.indexes.iter().filter(|index| index.primary);
        let columns = primary.filter_map(Index::unique_columns).flatten();
        let nullable = columns.map(|column| &table.columns[column]).filter(|it| !it.not_null);

        Ok(nullable.map(|it| it.column.name.clone()).collect())
    }

    fn delete_trandata(&mut self, table: &TableName) -> Result<bool> {
        self.database.write(|connection| {
            install::remove(connection, &self.directory.around(connection, table)?, table)
        })
    }

    fn follow_ddl(&mut self, name: &str, tables: &crate::Selection) -> Result<Vec<String>> {
        self.check_capture_possible()?;
        followers::enlist(&self.database, name, Some(tables)).map(|()| Vec::new())
    }

    fn register(&mut self, name: &str) -> Result<bool> {
        self.check_capture_possible()?;
        self.database.write(|connection| change_log::register(connection, name))
    }

    fn unregister(&mut self, name: &str) -> Result<bool> {
        self.database.write(|connection| change_log::unregister(connection, name))
    }

    fn has_registrations(&mut self) -> Result<bool> {
        self.database.read(change_log::has_readers)
    }

    fn withdraw(&mut self) -> Result<()> {
        self.database.write(change_log::remove_if_unused)
    }

    fn number_after(&mut self, position: &SourcePosition) {
        self.reached = Some(position.clone());
    }

    fn retention(&mut self, name: &str) -> Result<Option<Retention>> {
        self.database.read(|connection| change_log::retention(connection, name))
    }

    fn locate(&mut self, name: &str, at: StartAt) -> Result<StartPoint> {
        self.check_capture_possible()?;

        self.database.write(|connection| {
            change_log::register(connection, name)?;
            followers::begin(connection, name)?;
            let source_id = change_log::create(connection)?.to_string();
            let kept = change_log::acknowledged(connection, name)?.ok_or(SqliteError::Damaged)?;

            let oldest = Point::at(connection, kept)?;
            let newest = match oldest {
                Some(_) => Point::newest(connection)?,
                None => change_log::restart(connection, name)?,
            };
            let oldest = oldest.unwrap_or(newest);

            // What is read again would merge with later changes, and so be applied again.
            let unread = match &self.reached {
                Some(reached) => Point::at(connection, id_of(reached.csn))?
                    .filter(|point| point.id > oldest.id && point.position() == *reached),
                None => None,
            };
            let unread = unread.unwrap_or(oldest);

            let start = match at {
                StartAt::Now => newest,
                StartAt::Before(time) => {
                    let between = change_log::ids_at(connection, oldest.id, time)?;

                    [unread, oldest, newest]
                        .into_iter()
                        .find(|point| between.contains(&point.id))
                        .ok_or(SqliteError::NoBoundaryAt(time))?
                }
                StartAt::Csn(wanted) => [unread, newest]
                    .into_iter()
                    .find(|point| csn(point.id + 1) == wanted)
                    .ok_or(SqliteError::NoBoundary { wanted, oldest: csn(unread.id + 1) })?,
            };
            Ok(StartPoint {
                registration: Registration { name: name.into(), source_id },
                position: start.position(),
                time: Some(if start == newest { Timestamp::now() } else { start.time }),
                memo: crate::Memo::Null,
            })
        })
    }

    fn heartbeats(&mut self) -> Heartbeats<'_> {
        Heartbeats::new(&mut self.database)
    }

    fn checkpoint_table(&mut self, name: Option<TableName>) -> Result<CheckpointTable<'_>> {
        Ok(CheckpointTable::new(&mut self.database, checkpoint_table_name(name)?))
    }
}
