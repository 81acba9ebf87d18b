//! Nodes and marks on SQLite.
//!
//! The change log shows no transactions. So a Replicat cuts it before and after its own, and leaves
//! its mark on the second cut, and on those that its changes of schema make.

use std::collections::BTreeMap;

use ogg_core::names::TableName;
use ogg_core::origin::Node;
use rusqlite::{Connection, params};

use super::change_log::{self, id_of};
use super::database::Database;
use super::ddl::followers::{self, Follower};
use super::error::SqliteError;
use super::install;
use super::shape::Shapes;
use crate::origin::node_of;
use crate::{Mark, Result};

/// `None` if nothing is captured. A copy of the file has another path or inode.
pub(super) fn node(database: &Database) -> Result<Option<Node>> {
    let described =
        |log| node_of(&format!("{log} {} {}", database.path.display(), database.inode()));
    Ok(change_log::identity(&database.connection)?.map(described))
}

/// Ends the application's changes so far. False if nobody reads the log.
pub(super) fn open(connection: &Connection) -> Result<bool> {
    Ok(change_log::has_readers(connection)? && change_log::cut(connection).map(|_| true)?)
}

pub(super) fn close(connection: &Connection, mark: &Mark) -> Result<()> {
    let end = id_of(change_log::cut(connection)?);
    mark_from(connection, end, mark)
}

fn mark_from(connection: &Connection, first: i64, mark: &Mark) -> Result<()> {
    let mark = serde_json::json!(mark).to_string();
    connection.execute("UPDATE _opengg_cuts SET mark = ? WHERE id >= ?", params![mark, first])?;
    Ok(())
}

/// Has `make` change the schema, and logs that with the mark. Left to Extract, it would be found
/// later, and taken for the application's. The connection must have no copies of capture triggers.
pub(super) fn change_schema(
    database: &Database,
    mark: &Mark,
    rebuilt: Option<(&TableName, &TableName)>,
    make: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let connection = &database.connection;

    if Follower::all(connection)?.is_empty() {
        return make();
    }
    // What the application has changed and nobody has logged yet is its own.
    close(connection, mark)?;
    followers::catch_up(database, None)?;
    let start = id_of(change_log::cut(connection)?);

    // Its writes that have not been sent must outlast the old table.
    let was_captured = rebuilt.map_or(Ok(false), |(old, _)| {
        install::remove(connection, &Shapes::read(connection)?, old)
    })?;
    make()?;

    if let Some((_, new)) = rebuilt.filter(|_| was_captured) {
        install::add(connection, new)?;
    }
    followers::catch_up(database, None)?;
    mark_from(connection, start + 1, mark)
}

/// By the id at which their transactions end.
pub(super) fn marks_after(connection: &Connection, start: i64) -> Result<BTreeMap<i64, Mark>> {
    let mut query = connection
        .prepare_cached("SELECT id, mark FROM _opengg_cuts WHERE id > ? AND mark IS NOT NULL")?;
    let rows = query.query_map([start], |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))?;

    rows.map(|row| {
        let (id, mark) = row?;
        Ok((id, serde_json::from_str(&mark).map_err(|_| SqliteError::Damaged)?))
    })
    .collect()
}
