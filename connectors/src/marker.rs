//! The marker table, whose one row WAIT updates on a source.
//!
//! It is laid out as a heartbeat seed table, so every capture passes its changes on, whatever tables
//! it has selected. Its statements are the same on every engine.

use ogg_core::names::TableName;
use ogg_core::time::Timestamp;
use ogg_core::trail::Heartbeat;

use crate::Result;
use crate::checkpoint_table::{MARKER_COLUMN, Sql, Statement, qualified};
use crate::heartbeat::{SEED_COLUMN, plain, utc};

pub(crate) const MARKER_TABLE: &str = "opengg_marker";

/// Makes what is missing of the table and its row. The engine must then see that it is logged.
pub(crate) fn create(sql: &mut dyn Sql, table: &TableName) -> Result<()> {
    let table = qualified(table);

    sql.run(&plain(format!(
        "CREATE TABLE IF NOT EXISTS {table} (
             {SEED_COLUMN} integer NOT NULL PRIMARY KEY,
             heartbeat_timestamp varchar(26),
             opengg_next_beat integer NOT NULL,
             {MARKER_COLUMN} integer NOT NULL
         )"
    )))?;
    if sql.run(&plain(format!("SELECT 1 FROM {table}")))?.is_empty() {
        sql.run(&plain(format!("INSERT INTO {table} VALUES (1, NULL, {}, 1)", Heartbeat::MARKER)))?;
    }
    Ok(())
}

pub(crate) fn mark(sql: &mut dyn Sql, table: &TableName) -> Result<()> {
    let update = format!("UPDATE {} SET heartbeat_timestamp = $1", qualified(table));
    sql.run(&Statement { sql: update, values: vec![utc(Timestamp::now())] }).map(drop)
}
