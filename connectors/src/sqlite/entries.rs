//! Reads the entries of the log, and the rows that they and the captured tables hold.
//!
//! Ids in the log have no gaps, so a row that somebody has deleted from it is noticed.

use std::collections::HashMap;
use std::sync::Arc;

use ogg_core::names::quoted;
use ogg_core::row::{Cell, ImageBuffer, ImageSpan};
use ogg_core::schema::{Column, Derivation, TableDef};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row, Rows, params_from_iter};

use super::change_log::{Kind, WIDTH, value_columns};
use super::error::SqliteError;
use super::shape::{Shape, State};
use super::sql_text::{joined, listed};
use super::value;
use crate::Result;

/// The work of one step, so that the caller stays responsive.
const PAGE_WRITES_MAX: usize = 2000;

/// The columns that come before the values in a query of the log.
const HEAD: &str = "id, shape, kind, top";
const HEAD_COLUMNS: usize = 4;

/// A shape's number, then the packed locator of one of its rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct RowKey(pub Vec<u8>);

impl RowKey {
    pub fn of(shape: u32) -> Self {
        let mut bytes = Vec::with_capacity(16);
        bytes.extend(shape.to_be_bytes());
        Self(bytes)
    }

    pub fn shape(&self) -> u32 {
        self.0.first_chunk().copied().map_or(0, u32::from_be_bytes)
    }

    fn locator(&self) -> impl Iterator<Item = ValueRef<'_>> {
        value::unpack(self.0.get(size_of::<u32>()..).unwrap_or_default())
    }
}

/// How to read the entries of one shape that is being captured.
pub(super) struct Source {
    pub definition: Arc<TableDef>,
    state: State,
    locator_width: usize,
    defaulted_locator: bool,
    /// Of an entry that holds a row.
    value_count: usize,
    /// These two read the table, as long as it has the shape.
    row_query: Option<String>,
    pub top_query: Option<String>,
}

impl Source {
    pub fn new(shape: &Shape, state: State) -> Self {
        let locator = &shape.locator;
        let active = state == State::Active;
        let top =
            format!("SELECT max({}) FROM main.{}", locator.names[0], quoted(&shape.name().table));

        Self {
            definition: shape.definition.clone(),
            state,
            locator_width: locator.names.len(),
            defaulted_locator: shape.defaulted_locator,
            value_count: 2 * locator.names.len() + shape.logged_columns().len(),
            row_query: active.then(|| current_row_query(shape)),
            top_query: (active && locator.is_rowid).then_some(top),
        }
    }

    fn incomplete(&self, cause: &str) -> crate::Error {
        SqliteError::Incomplete { table: self.definition.name.clone(), cause: cause.into() }.into()
    }

    fn image<'a>(&'a self, images: &'a mut ImageBuffer) -> ImageBuilder<'a> {
        ImageBuilder { columns: self.definition.columns.iter(), images }
    }
}

/// Takes a row's logged values in turn, and leaves the other columns absent.
struct ImageBuilder<'a> {
    columns: std::slice::Iter<'a, Column>,
    images: &'a mut ImageBuffer,
}

impl ImageBuilder<'_> {
    fn push(&mut self, value: ValueRef<'_>) {
        while self.columns.next().is_some_and(|c| c.derivation == Derivation::GeneratedUnlogged) {
            self.images.push(Cell::Absent);
        }
        value::push(self.images, value);
    }

    fn finish(self) -> ImageSpan {
        self.images.build(self.columns.map(|_| Cell::Absent))
    }
}

/// Reads the row that has exactly the given locator, not just one that its index takes for equal.
pub(super) fn current_row_query(shape: &Shape) -> String {
    let locator = &shape.locator;
    let mut conditions = vec![locator.finds(|number| format!("?{}", number + 1))];

    if !locator.is_rowid {
        conditions.extend(locator.names.iter().zip(1..).map(|(name, number)| {
            format!("{name} = ?{number} COLLATE BINARY AND typeof({name}) = typeof(?{number})")
        }));
    }
    format!(
        "SELECT {} FROM main.{} WHERE {}",
        listed(shape.logged_columns()),
        quoted(&shape.name().table),
        joined(conditions, " AND ")
    )
}

/// An entry of the log, without the columns of its row.
#[derive(Debug)]
pub(super) struct Entry {
    /// Of its first row in the log, and of its last.
    pub id: i64,
    pub end: i64,
    pub shape: u32,
    pub kind: Kind,
    pub top: Option<i64>,
    /// Where a row is about to be put.
    pub aim: Option<RowKey>,
    /// The row that it holds.
    pub row: Option<RowKey>,
}

/// The shapes that are captured. Entries of any other are passed over.
pub(super) struct Sources {
    pub by_shape: HashMap<u32, Source>,
    entries_query: String,
    values_query: String,
}

impl Sources {
    pub fn new(by_shape: HashMap<u32, Source>) -> Self {
        let widest = |width: fn(&Source) -> usize| {
            value_columns(by_shape.values().map(width).max().unwrap_or(1).min(WIDTH))
        };
        let query = |columns| format!("SELECT {columns} FROM _opengg_log WHERE id > ? ORDER BY id");

        Self {
            entries_query: query(format!("{HEAD}, {}", widest(|source| 2 * source.locator_width))),
            values_query: query(widest(|source| source.value_count)),
            by_shape,
        }
    }

    fn get(&self, shape: u32) -> Result<&Source> {
        Ok(self.by_shape.get(&shape).ok_or(SqliteError::Damaged)?)
    }

    /// Gives `visit` each write after `*read` and up to `end`, with its obstacles, until it returns
    /// false or a page is done. True once `end` is reached.
    pub fn scan(
        &self,
        connection: &Connection,
        read: &mut i64,
        end: i64,
        mut visit: impl FnMut(&[Entry], &Entry) -> Result<bool>,
    ) -> Result<bool> {
        let mut query = connection.prepare_cached(&self.entries_query)?;
        let mut rows = query.query([*read])?;
        let mut obstacles = Vec::new();
        let mut writes = 0;

        while *read < end && writes < PAGE_WRITES_MAX {
            let row = following(&mut rows)?;
            if row.get::<_, i64>(0)? != obstacles.last().map_or(*read, |e: &Entry| e.end) + 1 {
                return Err(SqliteError::Damaged.into());
            }
            let Some(entry) = self.entry(row)? else {
                (*read, writes) = (*read + 1, writes + 1);
                continue;
            };
            for _ in entry.id..entry.end {
                following(&mut rows)?;
            }

            if entry.kind == Kind::Obstacle {
                obstacles.push(entry);
                continue;
            }
            (*read, writes) = (entry.end, writes + 1);
            if !visit(&obstacles, &entry)? {
                break;
            }
            obstacles.clear();
        }
        Ok(*read >= end)
    }

    /// `None` if it is of no interest.
    fn entry(&self, row: &Row<'_>) -> Result<Option<Entry>> {
        let Some(shape) = row.get(1)? else { return Ok(None) };
        let Some(source) = self.by_shape.get(&shape) else { return Ok(None) };
        if let State::Incomplete(cause) = &source.state {
            return Err(source.incomplete(cause));
        }

        let (id, kind): (i64, _) = (row.get(0)?, Kind::from_code(row.get(2)?));
        let kind = kind.ok_or(SqliteError::Damaged)?;
        let key = |which: usize| -> Result<RowKey> {
            let start = HEAD_COLUMNS + which * source.locator_width;
            let mut key = RowKey::of(shape);

            for column in start..start + source.locator_width {
                value::pack(&mut key.0, row.get_ref(column)?);
            }
            Ok(key)
        };

        let aims = matches!(kind, Kind::Insert | Kind::Update | Kind::Inserted);
        let holds_row = !matches!(kind, Kind::Insert | Kind::Inserted);
        let aim = aims.then(|| key(0)).transpose()?;
        let row_count = if holds_row { source.value_count.div_ceil(WIDTH) } else { 1 };

        if source.defaulted_locator && aim.iter().flat_map(RowKey::locator).any(is_null) {
            return Err(source.incomplete("a write left it to OR REPLACE to fill in its key"));
        }
        Ok(Some(Entry {
            id,
            end: id + row_count as i64 - 1,
            shape,
            kind,
            top: row.get(3)?,
            aim,
            row: holds_row.then(|| key(1)).transpose()?,
        }))
    }

    /// The row that an entry holds.
    pub fn logged(
        &self,
        connection: &Connection,
        shape: u32,
        id: i64,
        images: &mut ImageBuffer,
    ) -> Result<ImageSpan> {
        let source = self.get(shape)?;
        let mut query = connection.prepare_cached(&self.values_query)?;
        let mut rows = query.query([id - 1])?;
        let mut image = source.image(images);

        for start in (0..source.value_count).step_by(WIDTH) {
            let row = following(&mut rows)?;
            let end = source.value_count.min(start + WIDTH);

            for place in start.max(2 * source.locator_width)..end {
                image.push(row.get_ref(place - start)?);
            }
        }
        Ok(image.finish())
    }

    /// The row as its table holds it now.
    pub fn current(
        &self,
        connection: &Connection,
        key: &RowKey,
        images: &mut ImageBuffer,
    ) -> Result<Option<ImageSpan>> {
        let source = self.get(key.shape())?;
        let Some(query) = &source.row_query else { return Ok(None) };
        let mut query = connection.prepare_cached(query)?;
        let mut rows = query.query(params_from_iter(key.locator()))?;
        let Some(row) = rows.next()? else { return Ok(None) };

        let mut image = source.image(images);
        for place in 0..source.value_count - 2 * source.locator_width {
            image.push(row.get_ref(place)?);
        }
        Ok(Some(image.finish()))
    }
}

fn is_null(value: ValueRef<'_>) -> bool {
    value == ValueRef::Null
}

fn following<'a, 's>(rows: &'a mut Rows<'s>) -> Result<&'a Row<'s>> {
    Ok(rows.next()?.ok_or(SqliteError::Damaged)?)
}
