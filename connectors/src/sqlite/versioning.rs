//! Versions on SQLite. Replicat's connection runs no triggers, so it stamps nothing.
//!
//! The triggers run in the application's library, under the conflict clause of its statement. So they
//! use nothing recent, and nothing that could meet a constraint.

use ogg_core::login::Login;
use ogg_core::names::{TableName, quoted};
use rusqlite::Connection;

use super::catalog::{Object, Schema, Stored, Table};
use super::database::Database;
use super::error::SqliteError;
use super::install;
use super::shape::Shapes;
use super::sql_text::{joined, listed};
use crate::tombstones::Dialect;
use crate::versioning::{conflict_columns, key_columns, key_width, restamp, version_columns};
use crate::{Problem, Queries, Result, VERSION_COLUMNS, Versioning};
use crate::{conflicts_beside, versions_of};

/// The names of the triggers begin with this.
pub(super) const STAMPING_PREFIX: &str = "opengg_v";

/// SQLite's clock stops at milliseconds.
const CLOCK: &str = "CAST((julianday('now') - 2440587.5) * 86400000 + 0.5 AS INTEGER) * 1000";
const EVENTS: [&str; 3] = ["INSERT", "UPDATE", "DELETE"];

pub(super) struct SqliteVersioning {
    login: Login,
    /// A target may be asked for its problems before its file is made.
    database: Option<Database>,
}

impl SqliteVersioning {
    pub fn new(login: &Login) -> Self {
        Self { login: login.clone(), database: None }
    }

    fn database(&mut self) -> Result<&mut Database> {
        Ok(match &mut self.database {
            Some(database) => database,
            none => none.insert(Database::open(&self.login)?),
        })
    }

    fn inspect(&mut self, name: &TableName) -> Result<Option<Table>> {
        self.database()?.read(|connection| {
            Schema::read_one(connection, name)?
                .table(name)
                .map(|it| Table::inspect(connection, it))
                .transpose()
        })
    }
}

fn is_stamping(trigger: &Object) -> bool {
    trigger.name.starts_with(STAMPING_PREFIX)
}

/// Whether it is one of these triggers, and reads a column that is not among the quoted `columns`.
pub(super) fn would_fail(trigger: &Object, columns: &[String]) -> bool {
    let mut uses = ["OLD.", "NEW."].into_iter().flat_map(|row| trigger.sql.split(row).skip(1));
    is_stamping(trigger) && uses.any(|rest| !columns.iter().any(|name| rest.starts_with(name)))
}

/// So that a key is stored and compared as its own table does it.
fn key_type(stored: &Stored, table: &Table, at: usize) -> String {
    let column = &table.columns[at];
    let is_untyped = stored.strict && column.column.native.eq_ignore_ascii_case("ANY");
    let collation = table.key_term(at).split_off(column.quoted().len());

    format!("{}{collation}", if is_untyped { "" } else { &column.column.native })
}

fn trigger_body(versions: &str, key: &[String], event: &str, side: u8) -> String {
    let stamp = |row: &str, deleted: u8, condition: &str| {
        let values = Vec::from_iter(key.iter().map(|name| format!("{row}.{name}")));
        let pairs = || values.iter().zip(1..).map(|(value, number)| format!("k{number} = {value}"));
        let is_key = joined(pairs(), " AND ");

        format!(
            "UPDATE {versions} SET {}, {} WHERE {is_key} AND {condition};
             INSERT INTO {versions} ({}, {}) SELECT {}, {CLOCK}, {side}, 0, {deleted}
             WHERE NOT EXISTS (SELECT 1 FROM {versions} WHERE {is_key}) AND {condition};",
            listed(pairs()),
            restamp("", ("max", CLOCK), side, deleted),
            key_columns(key.len()),
            VERSION_COLUMNS.join(", "),
            listed(&values),
        )
    };
    let differs = key.iter().map(|it| {
        format!("OLD.{it} <> NEW.{it} COLLATE BINARY OR typeof(OLD.{it}) <> typeof(NEW.{it})")
    });

    match event {
        "INSERT" => stamp("NEW", 0, "1"),
        "DELETE" => stamp("OLD", 1, "1"),
        _ => stamp("OLD", 1, &format!("({})", joined(differs, " OR "))) + &stamp("NEW", 0, "1"),
    }
}

fn trigger_name(table: &TableName, event: &str) -> String {
    format!("{}_{}", versions_of(table).table, event[..1].to_lowercase())
}

/// A table that was renamed has taken its triggers along.
fn drop_triggers(connection: &Connection, schema: &Schema, name: &TableName) -> Result<()> {
    let present = schema.table(name).into_iter().flat_map(|table| &table.triggers);
    let present = present.filter(|it| is_stamping(it)).map(|it| it.name.clone());

    for trigger in present.chain(EVENTS.map(|event| trigger_name(name, event))) {
        connection.execute_batch(&format!("DROP TRIGGER IF EXISTS {}", quoted(&trigger)))?;
    }
    Ok(())
}

fn drop_versions(connection: &Connection, versions: &TableName) -> Result<()> {
    install::remove(connection, &Shapes::read(connection)?, versions)?;
    Ok(connection.execute_batch(&format!("DROP TABLE IF EXISTS {}", quoted(&versions.table)))?)
}

impl Versioning for SqliteVersioning {
    fn problems(&mut self, _tables: &[TableName]) -> Result<Vec<Problem>> {
        Ok(Vec::new())
    }

    fn install(&mut self, name: &TableName, side: u8) -> Result<bool> {
        self.database()?.write(|connection| {
            let schema = Schema::read(connection)?;
            let stored = schema.table(name).ok_or_else(|| SqliteError::NoTable(name.clone()))?;
            let table = Table::inspect(connection, stored)?;
            let mut key = table.key();
            key.sort_unstable();

            drop_triggers(connection, &schema, name)?;
            if key.is_empty() {
                return Ok(false);
            }
            let versions = versions_of(name);
            let sql_name = quoted(&versions.table);
            let types = Vec::from_iter(key.iter().map(|&at| key_type(stored, &table, at)));
            let create =
                format!("CREATE TABLE {sql_name} {} WITHOUT ROWID", version_columns(&types));

            if schema.table(&versions).is_none_or(|earlier| earlier.sql != create) {
                drop_versions(connection, &versions)?;
                connection.execute_batch(&create)?;
            }
            install::add(connection, &versions)?;

            let now = "text NOT NULL DEFAULT (strftime('%Y-%m-%d %H:%M:%f', 'now'))";
            connection.execute_batch(&format!(
                "CREATE TABLE IF NOT EXISTS {} {}",
                quoted(&conflicts_beside(name).table),
                conflict_columns("INTEGER PRIMARY KEY", now, "text")
            ))?;
            let key = Vec::from_iter(key.iter().map(|&at| table.columns[at].quoted()));

            for event in EVENTS {
                connection.execute_batch(&format!(
                    "CREATE TRIGGER {} AFTER {event} ON {} BEGIN {} END",
                    quoted(&trigger_name(name, event)),
                    quoted(&stored.name),
                    trigger_body(&sql_name, &key, event, side)
                ))?;
            }
            Ok(true)
        })
    }

    fn remove(&mut self, name: &TableName) -> Result<()> {
        self.database()?.write(|connection| {
            drop_triggers(connection, &Schema::read(connection)?, name)?;
            drop_versions(connection, &versions_of(name))
        })
    }

    /// The next rowid is always one more than the highest.
    fn share_counters(&mut self, tables: &[TableName], _side: u8) -> Result<Vec<String>> {
        for name in tables {
            if self.inspect(name)?.is_some_and(|table| table.rowid_column.is_some()) {
                return Ok(vec![format!(
                    "SQLite would number new rows of {name} as the other side does, and one of two \
                     would lose. Have the application give each INTEGER PRIMARY KEY a value of its own."
                )]);
            }
        }
        Ok(Vec::new())
    }

    fn marks_schema_changes(&mut self, _registration: &str) -> Result<bool> {
        Ok(true)
    }

    fn key_width(&mut self, table: &TableName) -> Result<Option<usize>> {
        Ok(self.inspect(&versions_of(table))?.and_then(|it| key_width(it.columns.len())))
    }

    fn queries(&mut self) -> Result<(&mut dyn Queries, Dialect)> {
        let dialect = Dialect {
            clock: CLOCK,
            begin: "BEGIN IMMEDIATE",
            lock: "",
            delete_by_key: |table| format!("DELETE FROM {table}"),
        };
        Ok((self.database()?, dialect))
    }
}
