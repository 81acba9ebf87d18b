//! A table as it was when its triggers were made, and whether it still is like that.
//!
//! Each entry of the log names its shape, and a shape's number is never used again, so an entry is
//! always read with the columns that it was written with.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use ogg_core::ddl::TableShape;
use ogg_core::names::{TableName, quoted};
use ogg_core::position::Identity;
use ogg_core::schema::{Derivation, TableDef};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::catalog::{Locator, OWN_PREFIX, Object, Schema, Stored, Table};
use super::change_log;
use super::ddl::definition::describe;
use super::error::SqliteError;
use super::sql_text::Fragment;
use super::triggers;
use crate::{CaptureState, ListedTable, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Shape {
    pub id: u32,
    pub definition: Arc<TableDef>,
    pub locator: Locator,
    /// Whether OR REPLACE can put a default in place of a NULL in the locator.
    pub defaulted_locator: bool,
    pub table_sql: String,
    pub unique_indexes: Vec<Object>,
    /// Ours, in the order of their creation.
    pub triggers: Vec<Object>,
    /// The name of our index that keeps VACUUM from renumbering the rows, if one is needed.
    pub rowid_index: Option<String>,
    /// The table and its own indexes, as the log last told of them.
    pub described: TableShape,
    pub indexes: Vec<Object>,
    /// The log has told what became of its table.
    pub is_closed: bool,
    /// That asks for the table to be loaded again, so whoever follows it needs none of its entries.
    pub is_reloaded: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    /// The table holds the last state of each row in the log.
    Active,
    /// The triggers are gone, and the log itself holds the last state of each row in it.
    Sealed,
    /// Its entries are not the whole story, for this reason.
    Incomplete(String),
}

/// How an active shape compares with its table. Each text is a clause that says why.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Fit {
    Exact,
    /// The triggers need renewing, but no row has escaped them.
    Altered(String),
    /// They have logged all that the log is read for, but may have missed changes.
    Outflanked(String),
    /// The table that they were on is gone, or has lost them.
    Gone(String),
}

impl Shape {
    pub fn name(&self) -> &TableName {
        &self.definition.name
    }

    /// With the table as it is now.
    pub fn described(self, stored: &Stored, table: &Table) -> Self {
        Self {
            described: describe(stored, table),
            indexes: stored.own_indexes().cloned().collect(),
            ..self
        }
    }

    pub fn closed(&self, is_reloaded: bool) -> Self {
        Self { is_closed: true, is_reloaded, ..self.clone() }
    }

    /// The quoted names of the columns that the log holds.
    pub fn logged_columns(&self) -> Vec<String> {
        let columns = self.definition.columns.iter();
        let logged = columns.filter(|column| column.derivation != Derivation::GeneratedUnlogged);

        logged.map(|column| quoted(&column.name)).collect()
    }

    /// The table that has our triggers, whatever its name is now, or else the one of its name.
    pub fn table<'a>(&self, schema: &'a Schema) -> Option<&'a Stored> {
        let named = schema.table(self.name());

        match named {
            Some(table) if self.is_on(table) => named,
            _ => schema.tables().into_iter().find(|table| self.is_on(table)).or(named),
        }
    }

    pub fn is_on(&self, table: &Stored) -> bool {
        table.triggers.iter().any(|trigger| self.owns(trigger))
    }

    pub fn owns(&self, object: &Object) -> bool {
        shape_id(object) == Some(self.id)
    }

    pub fn fit(&self, schema: &Schema) -> Fit {
        let Some(table) = self.table(schema) else { return Fit::Gone("it was dropped".into()) };
        let ours: Vec<_> = table.triggers.iter().filter(|trigger| self.owns(trigger)).collect();
        let lost_index = self
            .rowid_index
            .iter()
            .any(|name| !table.indexes.iter().any(|index| index.name == *name));
        if ours.len() != self.triggers.len() || lost_index {
            return Fit::Gone("it was rebuilt, or its capture triggers were dropped".into());
        }

        // SQLite itself rewrites triggers, when a table or column is renamed.
        let renamed = !self.triggers.iter().all(|trigger| ours.contains(&trigger));
        if !renamed && !is_insertion(&self.table_sql, &table.sql) {
            return Fit::Gone("it was rebuilt".into());
        }

        let mut oldest = table.triggers.iter().take(triggers::BEFORE_COUNT);
        if let Some(early) = oldest.find(|trigger| !trigger.is_ours()) {
            let cause = format!("trigger {} now runs after the capture triggers", early.name);
            return Fit::Outflanked(cause);
        }

        let is_known = |index: &&Object| {
            let mut known = self.unique_indexes.iter();
            known.any(|known| known.name == index.name && (renamed || known.sql == index.sql))
        };
        if let Some(index) = table.unique_indexes().find(|index| !is_known(index)) {
            return Fit::Outflanked(format!(
                "unique index {} is newer than its capture triggers, which do not see the rows \
                 that REPLACE removes by it",
                index.name
            ));
        }

        if table.sql == self.table_sql {
            Fit::Exact
        } else if renamed {
            Fit::Altered("the table or one of its columns was renamed".into())
        } else {
            let (items, _) = Fragment::new(&table.sql).list();
            Fit::Altered(match items.get(self.definition.columns.len()) {
                Some(added) => format!("column {} was added", added.unqualified().trim()),
                None => "its definition was changed".into(),
            })
        }
    }

    /// The triggers still look for rows by these, which now takes a scan of the table.
    pub fn dropped_indexes<'a>(&'a self, table: &'a Stored) -> impl Iterator<Item = &'a Object> {
        self.unique_indexes.iter().filter(|known| !table.indexes.contains(known))
    }

    pub fn save(&self, connection: &Connection, state: &State) -> Result<()> {
        let json = |text: serde_json::Result<String>| text.expect("plain data is valid JSON");

        connection.execute(
            "REPLACE INTO _opengg_shapes VALUES (?, ?, ?)",
            params![self.id, json(serde_json::to_string(state)), json(serde_json::to_string(self))],
        )?;
        Ok(())
    }
}

/// Whether `new` is `old` with some text put in at one place, as ADD COLUMN leaves it.
fn is_insertion(old: &str, new: &str) -> bool {
    let common = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
    new.len() >= old.len() && new.as_bytes().ends_with(&old.as_bytes()[common..])
}

/// The schema, and every shape that the log has had, as of one moment. From a `Directory`, only
/// those that bear on one table.
pub(super) struct Shapes {
    pub schema: Schema,
    pub all: Vec<(Shape, State)>,
    pub next_id: u32,
}

/// The shapes that have these ids, in their order.
fn read_shapes(connection: &Connection, ids: RangeInclusive<u32>) -> Result<Vec<(Shape, State)>> {
    let mut query = connection.prepare_cached(
        "SELECT shape, state FROM _opengg_shapes WHERE id BETWEEN ? AND ? ORDER BY id",
    )?;
    let rows =
        query.query_map([ids.start(), ids.end()], |row| <(String, String)>::try_from(row))?;

    let shapes = rows.map(|row| {
        let (shape, state) = row?;
        let both = serde_json::from_str(&shape).ok().zip(serde_json::from_str(&state).ok());
        Ok(both.ok_or(SqliteError::Damaged)?)
    });
    shapes.collect()
}

/// Finds a table's shapes without reading all the others again, for work on many tables in turn.
///
/// A shape keeps its id and its name, so what is known here stays true whoever else writes. It must
/// not outlive a rollback of shapes that it has seen.
#[derive(Default)]
pub(super) struct Directory {
    log: Option<Identity>,
    last_id: u32,
    /// By the table's name in lower case.
    ids: HashMap<String, Vec<u32>>,
}

impl Directory {
    /// The table, and the shapes that were made for its name or are on it now.
    pub fn around(&mut self, connection: &Connection, name: &TableName) -> Result<Shapes> {
        self.catch_up(connection)?;
        let mut schema = Schema::read_one(connection, name)?;

        let triggers = schema.table(name).into_iter().flat_map(|table| &table.triggers);
        let mut ids = BTreeSet::from_iter(triggers.filter_map(shape_id));
        ids.extend(self.ids.get(&name.table.to_ascii_lowercase()).into_iter().flatten());
        let mut all = Vec::new();

        for id in ids.into_iter().filter(|&id| id <= self.last_id) {
            all.extend(read_shapes(connection, id..=id)?);
        }
        // A table that had the name may have taken its triggers to another.
        let is_here = |shape: &Shape| schema.table(name).is_some_and(|table| shape.is_on(table));

        if all.iter().any(|(shape, state)| *state == State::Active && !is_here(shape)) {
            schema = Schema::read(connection)?;
        }
        Ok(Shapes { schema, all, next_id: self.last_id + 1 })
    }

    fn catch_up(&mut self, connection: &Connection) -> Result<()> {
        let log = change_log::identity(connection)?;

        if log != self.log {
            *self = Self { log, ..Self::default() };
        }
        if log.is_some() {
            for (shape, _) in read_shapes(connection, self.last_id + 1..=u32::MAX)? {
                self.ids.entry(shape.name().table.to_ascii_lowercase()).or_default().push(shape.id);
                self.last_id = shape.id;
            }
        }
        Ok(())
    }
}

/// That of the shape which owns a trigger.
fn shape_id(trigger: &Object) -> Option<u32> {
    trigger.name.strip_prefix(OWN_PREFIX)?.split_once('_')?.0.parse().ok()
}

impl Shapes {
    pub fn read(connection: &Connection) -> Result<Self> {
        let all = match change_log::identity(connection)? {
            Some(_) => read_shapes(connection, 0..=u32::MAX)?,
            None => Vec::new(),
        };
        let next_id = all.last().map_or(1, |(shape, _)| shape.id + 1);

        Ok(Self { schema: Schema::read(connection)?, all, next_id })
    }

    pub fn active(&self) -> impl Iterator<Item = &Shape> {
        self.all.iter().filter(|(_, state)| *state == State::Active).map(|(shape, _)| shape)
    }

    /// The active shapes that were made for a table of this name, or are on it now.
    pub fn of<'a>(&'a self, name: &'a TableName) -> impl Iterator<Item = &'a Shape> {
        let table = self.schema.table(name);

        self.active().filter(move |shape| {
            shape.name().table.eq_ignore_ascii_case(&name.table)
                || table.is_some_and(|table| shape.is_on(table))
        })
    }

    pub fn listed(&self, connection: &Connection) -> Result<Vec<ListedTable>> {
        let listed = self.schema.tables().into_iter().map(|stored| {
            let capture = if stored.triggers.iter().any(Object::is_ours) {
                CaptureState::Captured
            } else {
                match capturable(connection, stored, 0)? {
                    Ok(_) => CaptureState::NotEnabled,
                    Err(cause) => CaptureState::Impossible(cause),
                }
            };
            Ok(ListedTable { name: stored.table_name(), ancestors: vec![], capture })
        });
        listed.collect()
    }
}

/// The shape that a table would be captured with, or a clause that says why it cannot be.
pub(super) fn capturable(
    connection: &Connection,
    stored: &Stored,
    id: u32,
) -> Result<Result<(Shape, Table), String>> {
    if stored.is_virtual {
        return Ok(Err("it is a virtual table, which cannot have triggers".into()));
    }
    let table = Table::inspect(connection, stored)?;
    let Some(locator) = table.locator() else {
        return Ok(Err("it has no key, and its columns hide the rowid".into()));
    };

    let key = table.key();
    let has_own_index = table.indexes.iter().any(|index| index.name.starts_with("sqlite_auto"));
    let needs_index = locator.is_rowid && table.rowid_column.is_none() && !has_own_index;

    let mut shape = Shape {
        id,
        defaulted_locator: !locator.is_rowid
            && key.iter().any(|&column| table.columns[column].default.is_some()),
        definition: Arc::new(table.definition(stored)),
        locator,
        table_sql: stored.sql.clone(),
        unique_indexes: stored.unique_indexes().cloned().collect(),
        triggers: vec![],
        rowid_index: needs_index.then(|| format!("{OWN_PREFIX}{id}_rowids")),
        described: describe(stored, &table),
        indexes: stored.own_indexes().cloned().collect(),
        is_closed: false,
        is_reloaded: false,
    };
    Ok(triggers::write(&shape, stored, &table).map(|triggers| {
        shape.triggers = triggers;
        (shape, table)
    }))
}
