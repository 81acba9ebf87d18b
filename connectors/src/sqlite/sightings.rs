//! The first pass over a snapshot of the log: an index of where each row is seen.
//!
//! A sighting says that at some entry a row was as the log shows it, or was not there. The index
//! lives in temporary tables, which spill to disk, and goes when the snapshot is rolled back.

use std::collections::HashMap;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, params};

use super::change_log::Kind;
use super::entries::{Entry, RowKey, Source};
use super::value;
use crate::Result;

pub(super) const CREATE: &str = "
    CREATE TEMP TABLE _opengg_sightings (
        row BLOB, at INTEGER, entry INTEGER, aimed INTEGER, PRIMARY KEY (row, at)
    ) WITHOUT ROWID;
    CREATE TEMP TABLE _opengg_arrivals (after INTEGER, row BLOB, PRIMARY KEY (after, row))
    WITHOUT ROWID";

#[derive(Debug, Clone, Copy)]
pub(super) struct Sighting {
    /// The id at which the write ends that saw the row.
    pub at: i64,
    /// The entry that holds the row. `None` if the row was not there.
    pub entry: Option<i64>,
}

/// The first sighting of a row after `at`.
pub(super) fn next(connection: &Connection, row: &RowKey, at: i64) -> Result<Option<Sighting>> {
    let mut query = connection.prepare_cached(
        "SELECT at, entry FROM temp._opengg_sightings WHERE row = ? AND at > ? ORDER BY at LIMIT 1",
    )?;
    let sighting = |row: &rusqlite::Row<'_>| Ok(Sighting { at: row.get(0)?, entry: row.get(1)? });

    Ok(query.query_row(params![row.0, at], sighting).optional()?)
}

/// Notes that a row is to be inserted, as it is next seen, once the log is read through `after`.
pub(super) fn expect(connection: &Connection, row: &RowKey, after: i64) -> Result<()> {
    let mut insert =
        connection.prepare_cached("INSERT OR IGNORE INTO temp._opengg_arrivals VALUES (?, ?)")?;
    insert.execute(params![after, row.0])?;
    Ok(())
}

/// Takes the first expected row that is due before `at`, with the id that it was due after.
pub(super) fn take_expected(connection: &Connection, at: i64) -> Result<Option<(i64, RowKey)>> {
    let first = connection
        .prepare_cached(
            "SELECT after, row FROM temp._opengg_arrivals WHERE after < ? ORDER BY after LIMIT 1",
        )?
        .query_row([at], |row| Ok((row.get(0)?, RowKey(row.get(1)?))))
        .optional()?;

    if let Some((after, row)) = &first {
        connection
            .prepare_cached("DELETE FROM temp._opengg_arrivals WHERE after = ? AND row = ?")?
            .execute(params![after, row.0])?;
    }
    Ok(first)
}

/// The latest write to a table that has rowids.
#[derive(Debug, Clone, Copy)]
struct LastWrite {
    at: i64,
    kind: Kind,
    top: Option<i64>,
}

#[derive(Debug, Default)]
pub(super) struct Indexer {
    last_writes: HashMap<u32, LastWrite>,
}

impl Indexer {
    /// Adds the entries of one write: its obstacles, then the write itself.
    pub fn add(
        &mut self,
        connection: &Connection,
        obstacles: &[Entry],
        write: &Entry,
    ) -> Result<()> {
        let at = write.end;
        let last = LastWrite { at, kind: write.kind, top: write.top };
        let last = self.last_writes.insert(write.shape, last);

        if let Some(last) = last {
            add_rise(connection, write.shape, last, write.top)?;
        }
        for entry in obstacles.iter().chain([write]) {
            if let Some(row) = &entry.row {
                let aimed = write.aim.as_ref() == Some(row) && entry.kind == Kind::Obstacle;
                add(connection, row, Sighting { at, entry: Some(entry.id) }, aimed)?;
            }
        }

        match (&write.aim, write.kind, last) {
            (Some(row), Kind::Inserted, Some(last)) => add_unforeseen(connection, row, last),
            (Some(row), ..) if write.row.as_ref() != Some(row) => {
                add(connection, row, Sighting { at, entry: None }, true).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Adds what the tables themselves show of the last write to each.
    pub fn finish(self, connection: &Connection, sources: &HashMap<u32, Source>) -> Result<()> {
        for (shape, last) in self.last_writes {
            if let Some(query) = sources.get(&shape).and_then(|source| source.top_query.as_ref()) {
                let top = connection.prepare_cached(query)?.query_row([], |row| row.get(0))?;
                add_rise(connection, shape, last, top)?;
            }
        }
        Ok(())
    }
}

/// False if the row was seen at that place already.
fn add(connection: &Connection, row: &RowKey, sighting: Sighting, aimed: bool) -> Result<bool> {
    let mut insert = connection
        .prepare_cached("INSERT OR IGNORE INTO temp._opengg_sightings VALUES (?, ?, ?, ?)")?;
    Ok(insert.execute(params![row.0, sighting.at, sighting.entry, aimed])? == 1)
}

/// A row was not there at `at`, and came right after.
fn add_arrival(connection: &Connection, row: &RowKey, at: i64) -> Result<()> {
    match add(connection, row, Sighting { at, entry: None }, true)? {
        true => expect(connection, row, at),
        false => Ok(()),
    }
}

/// A highest rowid that has risen since the last write is that of a row which it inserted.
fn add_rise(connection: &Connection, shape: u32, last: LastWrite, top: Option<i64>) -> Result<()> {
    match top {
        Some(rowid) if top > last.top => {
            let mut row = RowKey::of(shape);
            value::pack(&mut row.0, ValueRef::Integer(rowid));
            add_arrival(connection, &row, last.at)
        }
        _ => Ok(()),
    }
}

/// Accounts for a row that is known to have been inserted, unless some write aimed at it.
fn add_unforeseen(connection: &Connection, row: &RowKey, last: LastWrite) -> Result<()> {
    let mut aimed = connection.prepare_cached(
        "SELECT 1 FROM temp._opengg_sightings WHERE row = ? AND aimed ORDER BY at DESC LIMIT 1",
    )?;
    if aimed.exists([&row.0])? {
        return Ok(());
    }

    // An application's trigger may have been at the new row already.
    match next(connection, row, 0)? {
        Some(first) if last.kind != Kind::Insert => add_arrival(connection, row, first.at - 1),
        _ => add_arrival(connection, row, last.at),
    }
}
