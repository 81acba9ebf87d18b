//! Our tables in a source: the change log, and the Extracts that are registered to read it.
//!
//! While anyone is registered, the log keeps the row at the slowest one's position. So ids only
//! grow, and that row's random stamp shows whether the file is still the same history.

use std::collections::HashSet;
use std::ops::Range;

use ogg_core::checkpoint::Retention;
use ogg_core::position::{Csn, Identity, SourcePosition};
use ogg_core::time::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::error::SqliteError;
use super::sql_text::listed;
use crate::Result;

/// The value columns of a row of the log. An entry with more values runs on in the next rows.
pub(super) const WIDTH: usize = 32;

const FORMAT: i64 = 1;
const UNIX_EPOCH_JULIAN_DAY: f64 = 2_440_587.5;

/// What an entry of the log says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// This row is in the way of the insert or update that follows.
    Obstacle = 1,
    /// These three are about to be tried.
    Insert,
    Update,
    Delete,
    /// A row was inserted at a rowid that the entry before may not have foreseen.
    Inserted,
    /// The row was like this when its table's triggers were removed.
    Last,
    /// Only a position, at which the schema may have changed.
    Mark,
}

impl Kind {
    pub fn from_code(code: i64) -> Option<Self> {
        use Kind::*;

        [Update, Insert, Delete, Obstacle, Inserted, Last, Mark]
            .into_iter()
            .find(|&kind| kind as i64 == code)
    }
}

/// `v1, v2, ...`
pub(super) fn value_columns(count: usize) -> String {
    listed((1..=count).map(|number| format!("v{number}")))
}

/// The log's random identity, or `None` if there is no log.
///
/// It is kept as a rowid that no column declares. Whatever renumbers the rowids that the log refers
/// to, as a dump and restore does, thereby changes the identity too.
pub(super) fn identity(connection: &Connection) -> Result<Option<Identity>> {
    if !connection.table_exists(Some("main"), "_opengg_source")? {
        return Ok(None);
    }
    let found = connection
        .prepare_cached("SELECT rowid, format FROM _opengg_source")?
        .query_row([], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, i64>(1)?)))
        .optional()?;

    match found {
        Some((rowid, FORMAT)) => Ok(Some(Identity(rowid.cast_unsigned()))),
        _ => Err(SqliteError::Damaged.into()),
    }
}

/// Creates what is missing. No table that triggers write has a constraint, as the application's
/// conflict clause would decide what comes of it.
pub(super) fn create(connection: &Connection) -> Result<Identity> {
    connection.execute_batch(&format!(
        "CREATE TABLE IF NOT EXISTS _opengg_source (format INTEGER UNIQUE);
         CREATE TABLE IF NOT EXISTS _opengg_readers (
             name TEXT PRIMARY KEY, acknowledged INTEGER NOT NULL
         ) WITHOUT ROWID;
         CREATE TABLE IF NOT EXISTS _opengg_shapes (
             id INTEGER PRIMARY KEY, state TEXT NOT NULL, shape TEXT NOT NULL
         );
         CREATE TABLE IF NOT EXISTS _opengg_cuts (id INTEGER PRIMARY KEY, mark TEXT);
         CREATE TABLE IF NOT EXISTS _opengg_log (
             id INTEGER PRIMARY KEY, stamp, at, shape, kind, top, {}
         );
         INSERT INTO _opengg_source SELECT {FORMAT} WHERE NOT EXISTS (SELECT 1 FROM _opengg_source);
         UPDATE _opengg_source SET rowid = abs(random() / 2) + 2 WHERE rowid = 1;
         {}",
        value_columns(WIDTH),
        super::ddl::followers::CREATE
    ))?;
    Ok(identity(connection)?.ok_or(SqliteError::Damaged)?)
}

pub(super) fn has_readers(connection: &Connection) -> Result<bool> {
    Ok(identity(connection)?.is_some()
        && connection.prepare("SELECT 1 FROM _opengg_readers")?.exists([])?)
}

/// Drops the log, unless it has a reader, or a trigger or view still names it.
pub(super) fn remove_if_unused(connection: &Connection) -> Result<()> {
    let users = "SELECT 1 FROM sqlite_schema
                 WHERE type IN ('trigger', 'view') AND instr(sql, '_opengg_log')";

    if !has_readers(connection)? && !connection.prepare(users)?.exists([])? {
        connection.execute_batch(
            "DROP TABLE IF EXISTS _opengg_log;
             DROP TABLE IF EXISTS _opengg_cuts;
             DROP TABLE IF EXISTS _opengg_followers;
             DROP TABLE IF EXISTS _opengg_shapes;
             DROP TABLE IF EXISTS _opengg_readers;
             DROP TABLE IF EXISTS _opengg_source;",
        )?;
    }
    Ok(())
}

/// A row of the log at which capture can stop and go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Point {
    pub id: i64,
    stamp: i64,
    pub time: Timestamp,
}

impl Point {
    pub fn at(connection: &Connection, id: i64) -> Result<Option<Self>> {
        let mut query =
            connection.prepare_cached("SELECT id, stamp, at FROM _opengg_log WHERE id = ?")?;
        Ok(query.query_row([id], Self::from_row).optional()?)
    }

    pub fn newest(connection: &Connection) -> Result<Point> {
        let mut query = connection
            .prepare_cached("SELECT id, stamp, at FROM _opengg_log ORDER BY id DESC LIMIT 1")?;
        Ok(query.query_row([], Self::from_row).optional()?.ok_or(SqliteError::Damaged)?)
    }

    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        let millis = (row.get::<_, f64>(2)? - UNIX_EPOCH_JULIAN_DAY) * 86_400_000.0;
        let time = Timestamp((millis.round() as i64).saturating_mul(1000));

        Ok(Self { id: row.get(0)?, stamp: row.get(1)?, time })
    }

    pub fn position(self) -> SourcePosition {
        SourcePosition { csn: csn(self.id), anchor: self.stamp.to_be_bytes().into() }
    }
}

pub(super) fn csn(id: i64) -> Csn {
    Csn::Serial(id.cast_unsigned())
}

pub(super) fn id_of(csn: Csn) -> i64 {
    csn.number().cast_signed()
}

/// The positions that part the changes after `start` into those before `time` and the rest.
pub(super) fn ids_at(connection: &Connection, start: i64, time: Timestamp) -> Result<Range<i64>> {
    let (last_before, first_after): (Option<i64>, Option<i64>) = connection.query_row(
        "SELECT max(id) FILTER (WHERE is_before), min(id) FILTER (WHERE NOT is_before)
         FROM (SELECT id, round((at - ?) * 86400000) * 1000 < ? AS is_before
               FROM _opengg_log WHERE id > ? AND shape NOT NULL)",
        params![UNIX_EPOCH_JULIAN_DAY, time.0, start],
        |row| row.try_into(),
    )?;
    Ok(last_before.unwrap_or(start)..first_after.unwrap_or(i64::MAX))
}

/// Appends an entry that holds no row. With a shape, it is met by those who capture that table.
pub(super) fn mark(connection: &Connection, shape: Option<u32>) -> Result<i64> {
    connection.execute(
        "INSERT INTO _opengg_log (stamp, at, shape, kind) VALUES (random(), julianday('now'), ?, ?)",
        params![shape, Kind::Mark as i64],
    )?;
    Ok(connection.last_insert_rowid())
}

/// Appends a position at which every capture ends a transaction.
pub(super) fn cut(connection: &Connection) -> Result<Csn> {
    let id = mark(connection, None)?;

    connection.execute("REPLACE INTO _opengg_cuts (id) VALUES (?)", [id])?;
    Ok(csn(id))
}

pub(super) fn cuts_after(connection: &Connection, start: i64) -> Result<Vec<Csn>> {
    let mut query = connection.prepare_cached("SELECT id FROM _opengg_cuts WHERE id > ?")?;
    Ok(query.query_map([start], |row| row.get(0).map(csn))?.collect::<Result<_, _>>()?)
}

/// The shapes whose rows have entries after `start`.
pub(super) fn written_after(connection: &Connection, start: i64) -> Result<HashSet<u32>> {
    let mut query = connection.prepare_cached(
        "SELECT DISTINCT shape FROM _opengg_log WHERE id > ? AND shape NOT NULL AND kind <> ?",
    )?;
    Ok(query.query_map([start, Kind::Mark as i64], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// The position from which the log is kept for `reader`, if it is registered.
pub(super) fn acknowledged(connection: &Connection, reader: &str) -> Result<Option<i64>> {
    if identity(connection)?.is_none() {
        return Ok(None);
    }
    let mut query =
        connection.prepare_cached("SELECT acknowledged FROM _opengg_readers WHERE name = ?")?;
    Ok(query.query_row([reader], |row| row.get(0)).optional()?)
}

pub(super) fn register(connection: &Connection, reader: &str) -> Result<bool> {
    create(connection)?;
    if acknowledged(connection, reader)?.is_some() {
        return Ok(false);
    }
    restart(connection, reader).map(|_| true)
}

/// Keeps the log for `reader` from the present on.
pub(super) fn restart(connection: &Connection, reader: &str) -> Result<Point> {
    let start = mark(connection, None)?;

    connection.execute("REPLACE INTO _opengg_readers VALUES (?, ?)", params![reader, start])?;
    Point::newest(connection)
}

/// When the last reader goes, logging stops, so no position in the log may stay valid.
pub(super) fn unregister(connection: &Connection, reader: &str) -> Result<bool> {
    if acknowledged(connection, reader)?.is_none() {
        return Ok(false);
    }
    let end = mark(connection, None)?;

    connection.execute("DELETE FROM _opengg_followers WHERE name = ?", [reader])?;
    connection.execute("DELETE FROM _opengg_readers WHERE name = ?", [reader])?;
    connection.execute(
        "DELETE FROM _opengg_log
         WHERE id < (SELECT coalesce(min(acknowledged), ?) FROM _opengg_readers)",
        [end],
    )?;
    Ok(true)
}

/// Records how far `reader` has come, and removes up to `rows_max` rows that nobody needs.
/// True if more such rows are left.
pub(super) fn clean(
    connection: &Connection,
    reader: &str,
    reached: i64,
    rows_max: i64,
) -> Result<bool> {
    connection.execute(
        "UPDATE _opengg_readers SET acknowledged = ?2 WHERE name = ?1 AND acknowledged < ?2",
        params![reader, reached],
    )?;
    let (oldest, needed): (i64, i64) = connection.query_row(
        "SELECT (SELECT min(id) FROM _opengg_log), coalesce(min(acknowledged), 0)
         FROM _opengg_readers",
        [],
        |row| Ok((row.get(0)?, row.get(1)?)),
    )?;
    let end = needed.min(oldest + rows_max);

    connection.execute("DELETE FROM _opengg_log WHERE id < ?", [end])?;
    connection.execute("DELETE FROM _opengg_cuts WHERE id < ?", [end])?;
    Ok(end < needed)
}

/// The size is judged from the newest rows, so that a long log costs no more than a short one.
pub(super) fn retention(connection: &Connection, reader: &str) -> Result<Option<Retention>> {
    let Some(acknowledged) = acknowledged(connection, reader)? else { return Ok(None) };

    let sizes = (1..=WIDTH).map(|number| format!(" + coalesce(octet_length(v{number}), 0)"));
    let mut query = connection.prepare_cached(&format!(
        "SELECT (SELECT coalesce(min(id), 0) FROM _opengg_log), coalesce(max(id), 0), total(bytes) / max(count(*), 1)
         FROM (SELECT id, 64{} AS bytes FROM _opengg_log ORDER BY id DESC LIMIT 100)",
        sizes.collect::<String>()
    ))?;
    let (oldest, newest, row_bytes): (i64, i64, f64) = query.query_row([], |row| row.try_into())?;

    Ok(Some(Retention {
        holder: "Change Log".into(),
        reader_pid: None,
        oldest: csn(oldest),
        acknowledged: csn(acknowledged),
        newest: csn(newest),
        bytes: ((newest - acknowledged) as f64 * row_bytes) as u64,
        bytes_left: None,
        expires_after: None,
    }))
}
