//! Writes the row sets of one route, a row at a time, which in SQLite is as fast as any other way.
//!
//! Every statement says OR ABORT, so that no ON CONFLICT clause of the schema can hide a conflict.

use std::collections::HashMap;

use ogg_core::names::{TableName, quoted};
use ogg_core::row::{Cell, Image};
use ogg_core::schema::DataType;
use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection, Statement, params_from_iter};

use super::catalog::{Locator, Stored, Table};
use super::error::SqliteError;
use super::matching::Matcher;
use super::sql_text::listed;
use super::value::{self, Affinity, pack, unpack};
use crate::checkpoint_table::qualified;
use crate::{Action, Result, Route, Row, RowSet};

const NOT_A_ROWID: &str = "an INTEGER PRIMARY KEY holds only integers. Declare another type";
const NOT_UNICODE: &str = "a UTF-16 database would alter the text. Use a UTF-8 database";

/// A target column, and how the cells of its source column get into it.
#[derive(Debug, Clone)]
struct Slot {
    /// Of the source column, and of the target column.
    source: usize,
    target: usize,
    /// Quoted.
    name: String,
    declared: String,
    data_type: DataType,
    affinity: Affinity,
    is_rowid: bool,
    is_utf16: bool,
}

impl Slot {
    fn value<'a>(&self, cell: Cell<'a>, scratch: &'a mut Vec<u8>) -> Result<ValueRef<'a>> {
        let value = match cell {
            Cell::Value(bytes) => value::stored(self.data_type, bytes, self.affinity, scratch),
            Cell::Null => Ok(ValueRef::Null),
            Cell::Absent => Err("the source did not log it. Run ADD TRANDATA with ALLCOLS"),
        };
        let checked = value.and_then(|value| match value {
            ValueRef::Integer(_) => Ok(value),
            _ if self.is_rowid => Err(NOT_A_ROWID),
            ValueRef::Text(text) if self.is_utf16 && !survives_utf16(text) => Err(NOT_UNICODE),
            _ => Ok(value),
        });

        checked.map_err(|cause| {
            let (column, declared) = (self.name.clone(), self.declared.clone());
            let value = cell.shown(self.data_type).to_string();
            SqliteError::Inexact { column, declared, value, cause }.into()
        })
    }
}

fn survives_utf16(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(|text| !text.contains(['\u{FFFE}', '\u{FFFF}']))
}

pub(super) struct Writer {
    /// Qualified.
    table: String,
    /// The source columns that are written.
    written: Vec<Slot>,
    matched: Vec<Slot>,
    /// For a route without a key.
    matcher: Option<Matcher>,
    /// Finds a row by its key, or else by the locator that the matcher gives.
    condition: String,
    /// Each column that holds a value of its own, with its number. An undeclared rowid has none.
    kept: Vec<(Option<usize>, String)>,
    insert: String,
    /// By which of `written` they set.
    updates: HashMap<Vec<bool>, String>,
}

impl Writer {
    pub fn new(connection: &Connection, route: &Route, stored: &Stored) -> Result<Self> {
        let table = Table::inspect(connection, stored)?;
        let name = qualified(&stored.table_name());
        let (written, matched) = slots(connection, route, &table)?;
        let names = |slots: &[Slot]| slots.iter().map(|slot| slot.name.clone()).collect::<Vec<_>>();

        let locator = table.locator();
        let (finder, matcher) = if route.unique {
            (key_locator(&table, &matched), None)
        } else {
            let locator = locator.clone().ok_or(SqliteError::NoLocator(stored.table_name()))?;
            let matcher = Matcher::new(&name, &locator, &names(&matched));
            (locator, Some(matcher))
        };

        let rowid = locator.filter(|locator| locator.is_rowid && table.rowid_column.is_none());
        let rowid = rowid.into_iter().flat_map(|locator| locator.names).map(|name| (None, name));
        let own = table.columns.iter().enumerate().filter(|(_, c)| c.column.derivation.is_none());

        Ok(Self {
            insert: insert(&name, &names(&written)),
            condition: finder.finds(|_| "?".into()),
            kept: own.map(|(number, c)| (Some(number), c.quoted())).chain(rowid).collect(),
            table: name,
            written,
            matched,
            matcher,
            updates: HashMap::new(),
        })
    }

    pub fn write(&mut self, connection: &Connection, set: &RowSet<'_>) -> Result<()> {
        if set.action == Action::Insert {
            return self.insert(connection, set.rows);
        }
        let places = self.find(connection, set.rows)?;

        match set.action {
            Action::Delete => self.delete(connection, &places),
            Action::Rewrite => self.rewrite(connection, set.rows, &places),
            action => self.update(connection, set.rows, &places, action == Action::Move),
        }
    }

    /// Deletes every row that matches one of `keys`, be there none or many, and counts them.
    pub fn purge(&self, connection: &Connection, keys: &[Image<'_>]) -> Result<u64> {
        let mut places = self.pack_matched(keys.iter().copied())?;
        if let Some(matcher) = &self.matcher {
            places = matcher.find_all(connection, &places)?;
        }
        let mut delete = self.deletion(connection)?;

        let counts = places.iter().map(|place| delete.execute(params_from_iter(unpack(place))));
        Ok(counts.sum::<Result<usize, _>>()? as u64)
    }

    /// For each row, whether the table has its key. `None` for a route without a key.
    pub fn has_rows(&self, connection: &Connection, rows: &[Row<'_>]) -> Result<Option<Vec<bool>>> {
        if self.matcher.is_some() {
            return Ok(None);
        }
        let sql = format!("SELECT 1 FROM {} WHERE {}", self.table, self.condition);
        let (mut select, mut scratch) = (connection.prepare_cached(&sql)?, Vec::new());

        let has_row = |row: &Row<'_>| {
            for (slot, number) in self.matched.iter().zip(1usize..) {
                let value = slot.value(row.old.cell(slot.source), &mut scratch)?;
                select.raw_bind_parameter(number, value)?;
            }
            Ok(select.raw_query().next()?.is_some())
        };
        rows.iter().map(has_row).collect::<Result<_>>().map(Some)
    }

    /// For each row, the packed values with which `condition` finds it.
    fn find(&self, connection: &Connection, rows: &[Row<'_>]) -> Result<Vec<Vec<u8>>> {
        let matched = self.pack_matched(rows.iter().map(|row| row.old))?;

        match &self.matcher {
            Some(matcher) => matcher.find(connection, &matched),
            None => Ok(matched),
        }
    }

    fn pack_matched<'a>(
        &self,
        rows: impl ExactSizeIterator<Item = Image<'a>>,
    ) -> Result<Vec<Vec<u8>>> {
        let (mut cells, mut scratch) = (Cells::default(), Vec::new());
        let mut matched = Vec::with_capacity(rows.len());

        for row in rows {
            let mut packed = Vec::new();
            cells.load(row);

            for slot in &self.matched {
                pack(&mut packed, slot.value(cells.of(slot), &mut scratch)?);
            }
            matched.push(packed);
        }
        Ok(matched)
    }

    fn insert(&self, connection: &Connection, rows: &[Row<'_>]) -> Result<()> {
        let mut insert = connection.prepare_cached(&self.insert)?;
        let (mut cells, mut scratch) = (Cells::default(), Vec::new());

        each(rows, |row| {
            cells.load(row.new);
            for (slot, number) in self.written.iter().zip(1usize..) {
                insert.raw_bind_parameter(number, slot.value(cells.of(slot), &mut scratch)?)?;
            }
            Ok(insert.raw_execute().map(drop)?)
        })
    }

    fn deletion<'c>(&self, connection: &'c Connection) -> Result<CachedStatement<'c>> {
        Ok(connection
            .prepare_cached(&format!("DELETE FROM {} WHERE {}", self.table, self.condition))?)
    }

    fn delete(&self, connection: &Connection, places: &[Vec<u8>]) -> Result<()> {
        let mut delete = self.deletion(connection)?;
        each(places, |place| change_one(&mut delete, 1, place))
    }

    fn update(
        &mut self,
        connection: &Connection,
        rows: &[Row<'_>],
        places: &[Vec<u8>],
        moves: bool,
    ) -> Result<()> {
        let (mut old, mut new) = (Cells::default(), Cells::default());
        let (mut set, mut scratch) = (Vec::new(), Vec::new());
        let mut is_matched =
            vec![false; self.matched.iter().map(|s| s.source + 1).max().unwrap_or(0)];
        self.matched.iter().for_each(|slot| is_matched[slot.source] = true);

        each(rows.iter().zip(places), |(row, place)| {
            old.load(row.old);
            new.load(row.new);
            set.clear();
            set.extend(self.written.iter().map(|slot| {
                let stays = is_matched.get(slot.source) == Some(&true)
                    && (!moves || old.of(slot) == new.of(slot));
                new.of(slot) != Cell::Absent && !stays
            }));

            if !self.updates.contains_key(&set) {
                self.add_update(&set);
            }
            let mut update = connection.prepare_cached(&self.updates[&set])?;
            let mut number = 1;

            for (slot, _) in self.written.iter().zip(&set).filter(|(_, set)| **set) {
                update.raw_bind_parameter(number, slot.value(new.of(slot), &mut scratch)?)?;
                number += 1;
            }
            change_one(&mut update, number, place)
        })
    }

    fn add_update(&mut self, set: &[bool]) {
        /// A wide table has more combinations of columns than memory could hold.
        const UPDATES_MAX: usize = 256;

        let slots = self.written.iter().zip(set).filter(|(_, set)| **set);
        let mut assignments = listed(slots.map(|(slot, _)| format!("{} = ?", slot.name)));
        if assignments.is_empty() {
            // The row must still be found.
            assignments = format!("{0} = {0}", self.kept[0].1);
        }
        if self.updates.len() == UPDATES_MAX {
            self.updates.clear();
        }
        let sql =
            format!("UPDATE OR ABORT {} SET {assignments} WHERE {}", self.table, self.condition);
        self.updates.insert(set.to_vec(), sql);
    }

    fn rewrite(&self, connection: &Connection, rows: &[Row<'_>], places: &[Vec<u8>]) -> Result<()> {
        let names: Vec<_> = self.kept.iter().map(|(_, name)| name.clone()).collect();
        let sql = format!("SELECT {} FROM {} WHERE {}", listed(&names), self.table, self.condition);
        let mut select = connection.prepare_cached(&sql)?;
        let mut lifted = Vec::with_capacity(rows.len());

        for place in places {
            let mut found = select.query(params_from_iter(unpack(place)))?;
            let row = found.next()?.ok_or(SqliteError::Unmatched(0))?;
            let mut packed = Vec::new();

            for column in 0..names.len() {
                pack(&mut packed, row.get_ref(column)?);
            }
            lifted.push(packed);
        }
        self.delete(connection, places)?;

        let mut insert = connection.prepare_cached(&insert(&self.table, &names))?;
        let (mut cells, mut scratch) = (Cells::default(), Vec::new());
        let by_target: HashMap<_, _> = self.written.iter().map(|s| (Some(s.target), s)).collect();
        let slots: Vec<_> = self.kept.iter().map(|(column, _)| by_target.get(column)).collect();

        for (row, kept) in rows.iter().zip(&lifted) {
            cells.load(row.new);

            for ((slot, kept), number) in slots.iter().zip(unpack(kept)).zip(1usize..) {
                let value = match slot.filter(|slot| cells.of(slot) != Cell::Absent) {
                    Some(slot) => slot.value(cells.of(slot), &mut scratch)?,
                    None => kept,
                };
                insert.raw_bind_parameter(number, value)?;
            }
            insert.raw_execute()?;
        }
        Ok(())
    }
}

/// The written and the matched columns of a route. They are found by name, as the table may have
/// been changed since it was described.
fn slots(connection: &Connection, route: &Route, table: &Table) -> Result<(Vec<Slot>, Vec<Slot>)> {
    let encoding: String = connection.query_row("PRAGMA encoding", [], |row| row.get(0))?;
    let numbers: HashMap<_, _> =
        table.columns.iter().enumerate().map(|(number, c)| (&c.column.name, number)).collect();
    let missing = |table: &TableName, column: &String| SqliteError::NoColumn {
        table: table.clone(),
        column: column.clone(),
    };
    let mut slots = Vec::new();

    for (source, described) in route.columns.iter().enumerate() {
        let Some(described) = described.map(|at| &route.target.columns[at].column) else {
            continue;
        };
        let target = *numbers
            .get(&described.name)
            .ok_or_else(|| missing(&route.target.name, &described.name))?;
        let column = &table.columns[target];

        slots.push(Slot {
            source,
            target,
            name: quoted(&column.column.name),
            declared: column.column.native.clone(),
            data_type: route.source.columns[source].data_type,
            affinity: column.affinity,
            is_rowid: table.rowid_column == Some(target),
            is_utf16: encoding != "UTF-8",
        });
    }
    let matched = slots.iter().filter(|slot| route.matched.contains(&slot.source)).cloned();
    let matched = matched.collect();

    slots.retain(|slot| table.columns[slot.target].column.derivation.is_none());
    Ok((slots, matched))
}

/// Compares a key as the index does that makes it one.
fn key_locator(table: &Table, matched: &[Slot]) -> Locator {
    let is_matched = |column: &usize| matched.iter().any(|slot| slot.target == *column);
    let mut indexes = table.indexes.iter();
    let index = indexes.find(|i| i.unique_columns().is_some_and(|c| c.iter().all(is_matched)));

    let collation = |slot: &Slot| {
        let term = index?.terms.iter().find(|term| term.column == Some(slot.target))?;
        Some(term.collation.clone())
    };
    Locator {
        is_rowid: false,
        names: matched.iter().map(|slot| slot.name.clone()).collect(),
        collations: matched.iter().map(|s| collation(s).unwrap_or("BINARY".into())).collect(),
    }
}

fn insert(table: &str, columns: &[String]) -> String {
    if columns.is_empty() {
        return format!("INSERT OR ABORT INTO {table} DEFAULT VALUES");
    }
    let values = listed(columns.iter().map(|_| "?"));
    format!("INSERT OR ABORT INTO {table} ({}) VALUES ({values})", listed(columns))
}

/// Stops at the first row that fails, and names its place in the error.
#[inline]
fn each<T>(
    rows: impl IntoIterator<Item = T>,
    mut write: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let mut rows = rows.into_iter().enumerate();
    rows.try_for_each(|(at, row)| write(row).map_err(|error| error.in_row(at)))
}

/// Runs a statement on the row at `place`, whose values are its parameters from `first` on.
fn change_one(statement: &mut Statement<'_>, first: usize, place: &[u8]) -> Result<()> {
    for (value, number) in unpack(place).zip(first..) {
        statement.raw_bind_parameter(number, value)?;
    }
    match statement.raw_execute()? {
        1 => Ok(()),
        count => Err(SqliteError::Unmatched(count).into()),
    }
}

/// The cells of one image, in a buffer that serves each row in turn.
#[derive(Default)]
struct Cells<'a>(Vec<Cell<'a>>);

impl<'a> Cells<'a> {
    fn load(&mut self, image: Image<'a>) {
        self.0.clear();
        self.0.extend(image.cells());
    }

    fn of(&self, slot: &Slot) -> Cell<'a> {
        self.0.get(slot.source).copied().unwrap_or(Cell::Absent)
    }
}
