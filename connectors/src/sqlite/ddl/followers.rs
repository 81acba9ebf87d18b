//! The Extracts that follow changes of schema, and the work of keeping their tables' triggers current.
//!
//! They are listed in the database, so that a marker or a snapshot can do that work first, and so
//! never lies between a change and its entry in the log.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use ogg_core::names::TableName;
use ogg_core::pattern::TablePattern;
use rusqlite::{Connection, params};

use super::{definition, record};
use crate::sqlite::catalog::{Stored, Table};
use crate::sqlite::database::Database;
use crate::sqlite::error::SqliteError;
use crate::sqlite::install::{self, Witness};
use crate::sqlite::shape::{Directory, Fit, Shape, Shapes, State, capturable};
use crate::{Result, Selection};

/// `tables` are those that were there when the Extract was added. `choice` is NULL unless it follows.
pub const CREATE: &str = "
    CREATE TABLE IF NOT EXISTS _opengg_followers (
        name TEXT PRIMARY KEY, tables TEXT, choice TEXT
    ) WITHOUT ROWID";

pub struct Follower {
    pub name: String,
    selection: Selection,
    /// In lower case. These were no new tables, so only ADD TRANDATA begins their capture.
    old_tables: BTreeSet<String>,
    /// Up to here it has read the log, and found the schema as the shapes have it.
    pub verified: i64,
}

/// What a table needs.
pub enum Task {
    /// New triggers, or its first.
    Renew(TableName, i64),
    /// Only its indexes are not those of this shape.
    Reindex(u32),
    /// This shape's table is gone.
    Close(u32),
}

/// Notes which tables are there as an Extract is added.
pub fn begin(connection: &Connection, name: &str) -> Result<()> {
    connection.execute(
        "INSERT INTO _opengg_followers (name, tables)
         SELECT ?, json_group_array(lower(name)) FROM main.sqlite_master WHERE type = 'table'
         ON CONFLICT (name) DO UPDATE SET tables = excluded.tables",
        [name],
    )?;
    Ok(())
}

/// Says which tables an Extract follows, if it does. It writes only if that is news.
pub fn enlist(database: &Database, name: &str, selection: Option<&Selection>) -> Result<()> {
    let choice = selection.map(|it| serde_json::json!([&*it.included, &*it.excluded]).to_string());
    let is_listed = |connection: &Connection| -> Result<bool> {
        let same = "SELECT (SELECT choice FROM _opengg_followers WHERE name = ?) IS ?";
        Ok(match connection.table_exists(Some("main"), "_opengg_followers")? {
            true => connection.query_row(same, params![name, choice], |row| row.get(0))?,
            false => choice.is_none(),
        })
    };
    if database.read(is_listed)? {
        return Ok(());
    }
    database.write(|connection| {
        crate::sqlite::change_log::create(connection)?;
        connection.execute(
            "INSERT INTO _opengg_followers (name, choice) VALUES (?, ?)
             ON CONFLICT (name) DO UPDATE SET choice = excluded.choice",
            params![name, choice],
        )?;
        Ok(())
    })
}

impl Follower {
    pub fn all(connection: &Connection) -> Result<Vec<Self>> {
        if !connection.table_exists(Some("main"), "_opengg_followers")? {
            return Ok(Vec::new());
        }
        let mut query = connection.prepare(
            "SELECT name, choice, tables, acknowledged FROM _opengg_followers JOIN _opengg_readers USING (name)
             WHERE choice NOT NULL AND tables NOT NULL",
        )?;
        let rows = query.query_map([], |row| <(String, String, String, i64)>::try_from(row))?;

        let followers = rows.map(|row| {
            let (name, choice, tables, verified) = row?;
            let choice = serde_json::from_str::<[Vec<TablePattern>; 2]>(&choice).ok();
            let both = choice.zip(serde_json::from_str(&tables).ok());
            let ([included, excluded], old_tables) = both.ok_or(SqliteError::Damaged)?;

            Ok(Self { name, selection: Selection::new(&included, &excluded), old_tables, verified })
        });
        followers.collect()
    }

    pub fn had(&self, table: &TableName) -> bool {
        self.old_tables.contains(&table.table.to_ascii_lowercase())
    }

    /// Tables that have kept their triggers come first, so that a name is free before it is reused.
    pub fn tasks(&self, database: &Database, shapes: &Shapes) -> Result<Vec<Task>> {
        let takes = |name: &TableName| self.selection.includes(&database.definition, [name]);
        let (mut tasks, mut later, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());

        for (shape, state) in shapes
            .all
            .iter()
            .filter(|(shape, _)| !shape.is_closed && record::is_followed(shape.name()))
        {
            let Some(stored) = shape.table(&shapes.schema) else {
                tasks.extend(takes(shape.name()).then_some(Task::Close(shape.id)));
                continue;
            };
            seen.insert(&stored.name);

            if *state != State::Active
                || stored.is_marked_as_ours()
                || !takes(shape.name()) && !takes(&stored.table_name())
            {
                continue;
            }
            let renewal = Task::Renew(stored.table_name(), self.verified);

            match shape.fit(&shapes.schema) {
                Fit::Exact if shape.dropped_indexes(stored).next().is_none() => {
                    tasks.extend(
                        has_other_indexes(shape, stored).then_some(Task::Reindex(shape.id)),
                    );
                }
                Fit::Gone(_) => later.push(renewal),
                _ => tasks.push(renewal),
            }
        }
        let once_captured = BTreeSet::from_iter(
            shapes.all.iter().map(|(it, _)| it.name().table.to_ascii_lowercase()),
        );

        for stored in shapes.schema.tables().into_iter().filter(|it| !seen.contains(&it.name)) {
            let name = stored.table_name();
            let is_new =
                !self.had(&name) || once_captured.contains(&name.table.to_ascii_lowercase());

            if is_new
                && takes(&name)
                && record::is_followed(&name)
                && capturable(&database.connection, stored, 0)?.is_ok()
            {
                later.push(Task::Renew(name, self.verified));
            }
        }
        tasks.extend(later);
        Ok(tasks)
    }
}

fn has_other_indexes(shape: &Shape, stored: &Stored) -> bool {
    !shape.indexes.iter().eq(stored.own_indexes())
}

/// Waits a little for a migration that is under way, whose next statement our triggers could fail.
pub fn await_calm(database: &Database) -> Result<()> {
    const CALM: Duration = Duration::from_millis(100);
    const PATIENCE: Duration = Duration::from_secs(3);

    let (started, mut seen) = (Instant::now(), None);

    while started.elapsed() < PATIENCE {
        let version = Some(database.counter("schema_version")?);

        if std::mem::replace(&mut seen, version) == version {
            break;
        }
        std::thread::sleep(CALM);
    }
    Ok(())
}

/// Brings the triggers and the log up to the schema, inside the caller's write transaction. An Extract
/// that calls it says how far it has read.
pub fn catch_up(database: &Database, reader: Option<(&str, i64)>) -> Result<()> {
    let (connection, mut directory) = (&database.connection, Directory::default());

    for mut follower in Follower::all(connection)? {
        if let Some((_, verified)) = reader.filter(|(name, _)| *name == follower.name) {
            follower.verified = verified;
        }
        let shapes = Shapes::read(connection)?;
        let shape = |id: u32| {
            shapes.all.iter().find(|(shape, _)| shape.id == id).ok_or(SqliteError::Damaged)
        };
        let (renewals, others): (Vec<_>, Vec<_>) = follower
            .tasks(database, &shapes)?
            .into_iter()
            .partition(|it| matches!(it, Task::Renew(..)));

        for task in others.into_iter().chain(renewals) {
            match task {
                Task::Close(id) => {
                    let (shape, state) = shape(id)?;
                    install::close(connection, shape, state)?;
                }
                Task::Reindex(id) => reindex(connection, &shape(id)?.0, &shapes)?,
                Task::Renew(name, verified) => {
                    let shapes = directory.around(connection, &name)?;
                    install::renew(connection, &shapes, &name, Witness::Extract { verified })?;
                }
            }
        }
    }
    Ok(())
}

fn reindex(connection: &Connection, old: &Shape, shapes: &Shapes) -> Result<()> {
    let stored = old.table(&shapes.schema).ok_or(SqliteError::Damaged)?;
    let table = Table::inspect(connection, stored)?;
    let new = old.clone().described(stored, &table);

    new.save(connection, &State::Active)?;
    record::append(
        connection,
        definition::altered(old.described.clone(), new.described, &table, false),
        false,
    )
}
