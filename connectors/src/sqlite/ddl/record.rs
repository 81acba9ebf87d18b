//! Changes of schema as entries of the log. Each ends a transaction of the trail.

use ogg_core::ddl::{RowEffect, TableChange};
use ogg_core::names::TableName;
use rusqlite::{Connection, OptionalExtension, params};

use super::followers::Follower;
use crate::Result;
use crate::sqlite::catalog::{Schema, Table};
use crate::sqlite::change_log;
use crate::sqlite::error::SqliteError;
use crate::sqlite::schema::outline::held_types;

/// OpenGG's own tables are made by each database for itself.
pub fn is_followed(table: &TableName) -> bool {
    !table.table.starts_with("opengg_")
}

/// It `is_first` if it creates a table whose name was never captured before.
pub fn append(connection: &Connection, change: TableChange, is_first: bool) -> Result<()> {
    let is_news = change.before != change.after || change.rows != RowEffect::Kept;

    if is_news
        && change.shapes().all(|it| is_followed(&it.name))
        && change_log::has_readers(connection)?
    {
        let id = change_log::id_of(change_log::cut(connection)?);
        let text = serde_json::json!(change).to_string();
        connection.execute(
            "UPDATE _opengg_log SET v1 = ?, v2 = ? WHERE id = ?",
            params![text, is_first, id],
        )?;
    }
    Ok(())
}

/// The change that the log has at `id`, if it has one for this Extract.
pub fn at(connection: &Connection, id: i64, follower: &Follower) -> Result<Option<TableChange>> {
    let found = connection
        .prepare_cached(
            "SELECT v1, v2 FROM _opengg_log WHERE id = ? AND shape IS NULL AND v1 NOT NULL",
        )?
        .query_row([id], |row| <(String, bool)>::try_from(row))
        .optional()?;
    let Some((text, is_first)) = found else { return Ok(None) };
    let mut change: TableChange = serde_json::from_str(&text).map_err(|_| SqliteError::Damaged)?;

    // ADD TRANDATA for a table that has long been there, in the target too.
    if is_first && change.shapes().any(|it| follower.had(&it.name)) {
        return Ok(None);
    }
    if change.rows == RowEffect::Unlogged {
        fit_types(connection, &mut change)?;
    }
    Ok(Some(change))
}

/// Gives new and redeclared columns the types that hold what a load will find in them.
fn fit_types(connection: &Connection, change: &mut TableChange) -> Result<()> {
    let Some(after) = &mut change.after else { return Ok(()) };
    let schema = Schema::read_one(connection, &after.name)?;
    let Some(stored) = schema.table(&after.name) else { return Ok(()) };
    let old = |id| change.before.as_ref().and_then(|it| it.column(id));

    for found in held_types(connection, stored, &Table::inspect(connection, stored)?)? {
        if let Some(column) = after.columns.iter_mut().find(|it| it.name() == found.name)
            && old(column.id).is_none_or(|it| it.outline.native != column.outline.native)
        {
            (column.outline.data_type, column.outline.range) = (found.data_type, found.range);
        }
    }
    Ok(())
}
