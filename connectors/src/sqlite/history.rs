//! Turns one snapshot of the log into the changes that really happened, in their order.
//!
//! The log shows each row just before anything could change it. So what became of a row is what its
//! next sighting shows or, if it has none, what the table holds in the same snapshot. A write that
//! was ignored or failed leaves the two alike, and gives no change. Since the answer does not depend
//! on where the snapshot ends, reading the log again gives the same changes.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use ogg_core::names::quoted;
use ogg_core::row::{Cell, ImageBuffer, ImageSpan, Operation};
use ogg_core::schema::{Column, Derivation, TableDef};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row, Rows, params_from_iter};

use super::change_log::{Kind, WIDTH, value_columns};
use super::error::SqliteError;
use super::shape::{Shape, State};
use super::sightings::{self, Indexer};
use super::sql_text::{joined, listed};
use super::value;
use crate::Result;

/// The work of one step, so that the caller stays responsive and memory bounded.
const PAGE_WRITES_MAX: usize = 2000;
const PAGE_BYTES_MAX: usize = 1 << 20;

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

    fn shape(&self) -> u32 {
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
    let mut conditions = vec![locator.finds(|number, _| format!("?{}", number + 1))];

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

#[derive(Debug, Clone, Copy)]
pub(super) struct Change {
    pub shape: u32,
    pub operation: Operation,
    pub before: ImageSpan,
    pub after: ImageSpan,
}

/// The changes that one step found.
#[derive(Default)]
pub(super) struct Page {
    pub changes: VecDeque<Change>,
    pub images: ImageBuffer,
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
    fn scan(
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
}

fn is_null(value: ValueRef<'_>) -> bool {
    value == ValueRef::Null
}

fn following<'a, 's>(rows: &'a mut Rows<'s>) -> Result<&'a Row<'s>> {
    Ok(rows.next()?.ok_or(SqliteError::Damaged)?)
}

/// The reading of the log from one position to the end of a snapshot.
pub(super) struct History {
    /// Present until the first pass is done.
    indexer: Option<Indexer>,
    indexed: i64,
    replayed: i64,
    end: i64,
}

impl History {
    pub fn new(start: i64, end: i64) -> Self {
        Self { indexer: Some(Indexer::default()), indexed: start, replayed: start, end }
    }

    /// Does a page of work, and adds its changes to `page`. True once all through `stop` is done,
    /// which must be where a source transaction ended.
    pub fn step(
        &mut self,
        connection: &Connection,
        sources: &Sources,
        stop: i64,
        page: &mut Page,
    ) -> Result<bool> {
        if let Some(mut indexer) = self.indexer.take() {
            let index = |obstacles: &[_], write: &_| {
                indexer.add(connection, obstacles, write).map(|()| true)
            };
            if !sources.scan(connection, &mut self.indexed, self.end, index)? {
                self.indexer = Some(indexer);
                return Ok(false);
            }
            indexer.finish(connection, &sources.by_shape)?;
        }

        // Rows that are due go first. If they fill the page, the write is read again next time.
        let mut replay = Replay { connection, sources, page, stop };
        let mut postponed = None;
        let done = sources.scan(connection, &mut self.replayed, stop, |obstacles, write| {
            if replay.arrivals_before(write.end)? {
                replay.write(obstacles, write)?;
            } else {
                postponed = Some(obstacles.first().unwrap_or(write).id - 1);
            }
            Ok(postponed.is_none())
        })?;

        match postponed {
            Some(before) => self.replayed = before,
            None if done => return replay.arrivals_before(stop + 1),
            None => {}
        }
        Ok(false)
    }
}

/// A row as it is next seen.
#[derive(Debug, Clone, Copy)]
struct Outcome {
    image: Option<ImageSpan>,
    /// `None` if it was read from the table.
    seen_at: Option<i64>,
}

struct Replay<'a> {
    connection: &'a Connection,
    sources: &'a Sources,
    page: &'a mut Page,
    stop: i64,
}

impl Replay<'_> {
    /// False if the page is full, and some may be left.
    fn arrivals_before(&mut self, at: i64) -> Result<bool> {
        while self.page.images.size_bytes() < PAGE_BYTES_MAX {
            let Some((after, row)) = sightings::take_expected(self.connection, at)? else {
                return Ok(true);
            };
            let image = self.outcome(&row, after)?.image;
            self.add(row.shape(), None, image);
        }
        Ok(false)
    }

    fn write(&mut self, obstacles: &[Entry], write: &Entry) -> Result<()> {
        let (shape, at) = (write.shape, write.end);
        let aim = write.aim.as_ref().filter(|_| write.kind != Kind::Inserted);
        let mut aim_is_free = true;
        // With recursive triggers, REPLACE removes a row only after further entries.
        let mut way_is_clear = true;

        for (number, obstacle) in obstacles.iter().enumerate() {
            let Some(row) = &obstacle.row else { continue };
            if obstacles[..number].iter().any(|earlier| earlier.row == obstacle.row) {
                continue;
            }
            let (before, outcome) = (self.logged(shape, obstacle.id)?, self.outcome(row, at)?);

            if outcome.image.is_some_and(|after| self.same(before, after)) {
                aim_is_free &= aim != Some(row);
                way_is_clear &= outcome.seen_at.is_none();
            } else {
                self.add(shape, Some(before), None);
                if aim != Some(row) {
                    self.add_late(row, outcome)?;
                }
            }
        }

        let placed = match aim {
            Some(aim) if aim_is_free => Some((aim, self.outcome(aim, at)?)),
            _ => None,
        };
        let mut before = None;

        if let (Kind::Update | Kind::Delete, Some(row)) = (write.kind, &write.row) {
            let image = self.logged(shape, write.id)?;
            let left = if aim == Some(row) { None } else { Some(self.outcome(row, at)?) };

            match left {
                Some(Outcome { image: Some(after), .. }) if self.same(image, after) => {}
                Some(outcome @ Outcome { image: Some(_), .. }) => {
                    self.add(shape, Some(image), None);
                    self.add_late(row, outcome)?;
                }
                _ => before = Some(image),
            }
        }

        let after = placed.and_then(|(_, outcome)| outcome.image);
        match placed {
            Some((row, outcome))
                if !way_is_clear && !before.zip(after).is_some_and(|(b, a)| self.same(b, a)) =>
            {
                self.add(shape, before, None);
                self.add_late(row, outcome)
            }
            _ => {
                self.add(shape, before, after);
                Ok(())
            }
        }
    }

    fn add(&mut self, shape: u32, before: Option<ImageSpan>, after: Option<ImageSpan>) {
        let operation = match (before, after) {
            (None, None) => return,
            (None, Some(_)) => Operation::Insert,
            (Some(_), Some(_)) => Operation::Update,
            (Some(_), None) => Operation::Delete,
        };
        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());

        self.page.changes.push_back(Change { shape, operation, before, after });
    }

    /// Inserts a row at the last moment before it is seen again, when nothing can be in its way.
    fn add_late(&self, row: &RowKey, outcome: Outcome) -> Result<()> {
        let after = outcome.seen_at.map_or(self.stop, |at| self.stop.min(at - 1));

        match outcome.image {
            Some(_) => sightings::expect(self.connection, row, after),
            None => Ok(()),
        }
    }

    fn same(&self, one: ImageSpan, other: ImageSpan) -> bool {
        self.page.images.get(one) == self.page.images.get(other)
    }

    fn outcome(&mut self, row: &RowKey, after: i64) -> Result<Outcome> {
        match sightings::next(self.connection, row, after)? {
            Some(sighting) => {
                let image = sighting.entry.map(|id| self.logged(row.shape(), id)).transpose()?;
                Ok(Outcome { image, seen_at: Some(sighting.at) })
            }
            None => Ok(Outcome { image: self.current(row)?, seen_at: None }),
        }
    }

    /// The row that an entry holds.
    fn logged(&mut self, shape: u32, id: i64) -> Result<ImageSpan> {
        let source = self.sources.get(shape)?;
        let mut query = self.connection.prepare_cached(&self.sources.values_query)?;
        let mut rows = query.query([id - 1])?;
        let mut image = source.image(&mut self.page.images);

        for start in (0..source.value_count).step_by(WIDTH) {
            let row = following(&mut rows)?;
            let end = source.value_count.min(start + WIDTH);

            for place in start.max(2 * source.locator_width)..end {
                image.push(row.get_ref(place - start)?);
            }
        }
        Ok(image.finish())
    }

    fn current(&mut self, key: &RowKey) -> Result<Option<ImageSpan>> {
        let source = self.sources.get(key.shape())?;
        let Some(query) = &source.row_query else { return Ok(None) };
        let mut query = self.connection.prepare_cached(query)?;
        let mut rows = query.query(params_from_iter(key.locator()))?;
        let Some(row) = rows.next()? else { return Ok(None) };

        let mut image = source.image(&mut self.page.images);
        for place in 0..source.value_count - 2 * source.locator_width {
            image.push(row.get_ref(place)?);
        }
        Ok(Some(image.finish()))
    }
}
