//! The keys of the rows that a trail changes between two CSNs.
//!
//! A row whose key is not among them is the same at both. So rows that were copied or compared at
//! the first are brought to the second by fetching only these. Where the trail does not name the
//! rows, the whole table counts as changed. Memory grows with the number of tables alone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use ogg_core::checkpoint::TrailPoint;
use ogg_core::files::FileError;
use ogg_core::names::TableName;
use ogg_core::position::{Csn, Identity};
use ogg_core::process::PATIENCE;
use ogg_core::row::{Cell, Image, ImageBuffer, Operation, RowChange};
use ogg_core::schema::{Column, TableDef, TableId};
use ogg_core::trail::{Entry, Record, TrailError, TrailName, TrailReader};
use ogg_mapping::Passage;

use crate::sorter::Sorter;
use crate::spool::{Section, Spool};

const KEYS_PER_BATCH: usize = 5000;
const BATCH_BYTES_MAX: usize = 4 << 20;

/// A stretch of a trail. A transaction later than `through` must follow it, so commit a marker.
#[derive(Debug, Clone)]
pub struct Stretch {
    pub trail: TrailName,
    /// Any place before the first transaction that is later than `after`.
    pub from: TrailPoint,
    pub after: Csn,
    pub through: Csn,
}

pub(crate) struct Walked {
    pub end: TrailPoint,
    /// The source's log began anew on the way.
    pub has_gap: bool,
}

impl Stretch {
    /// Gives every definition, and the records of the stretch's transactions with their CSN.
    pub(crate) fn walk<E: From<TrailError>>(
        &self,
        waiting: impl FnMut() -> Result<(), E>,
        mut each: impl FnMut(Csn, &Record<'_>) -> Result<(), E>,
    ) -> Result<Walked, E> {
        walk(&self.trail, self.from, self.through, waiting, |csn, entry| {
            match csn > self.after || matches!(entry.record, Record::Table(..)) {
                true => each(csn, &entry.record),
                false => Ok(()),
            }
        })
    }
}

/// Gives the records from `from` on, each with the CSN of its transaction, and waits until one later
/// than `through` is written. `waiting` is called between transactions and while nothing comes, and
/// ends the reading by failing.
pub(crate) fn walk<E: From<TrailError>>(
    trail: &TrailName,
    from: TrailPoint,
    through: Csn,
    mut waiting: impl FnMut() -> Result<(), E>,
    mut each: impl FnMut(Csn, &Entry<'_>) -> Result<(), E>,
) -> Result<Walked, E> {
    let mut reader = TrailReader::new(trail.clone(), from.trail, from.position);
    let (mut lineage, mut has_gap) = (None::<Identity>, false);
    let (mut csn, mut time) = (None, from.time);

    let position = loop {
        let Some(entry) = reader.read()? else {
            waiting()?;
            reader.wait(PATIENCE);
            continue;
        };
        match &entry.record {
            Record::Source(source) => {
                has_gap |= lineage.replace(source.lineage).is_some_and(|it| it != source.lineage);
            }
            Record::Begin(begin) if begin.csn > through => break entry.start,
            Record::Begin(begin) => {
                (csn, time) = (Some(begin.csn), Some(begin.committed));
                waiting()?;
            }
            // A definition may stand before the first transaction.
            Record::Table(..) => each(csn.unwrap_or(through), &entry)?,
            _ => csn.map_or(Ok(()), |csn| each(csn, &entry))?,
        }
    };
    Ok(Walked { end: TrailPoint { trail: reader.identity(), position, time }, has_gap })
}

#[derive(Debug)]
pub struct ChangedKeys {
    tables: HashMap<TableName, Table>,
    /// Those that a change of schema has touched.
    reshaped: HashSet<TableName>,
    /// The source's log began anew within the stretch, so anything may have changed.
    has_gap: bool,
    /// Where the next stretch can begin.
    pub end: TrailPoint,
}

#[derive(Debug)]
struct Table {
    number: u32,
    definition: Arc<TableDef>,
    is_whole: bool,
    keys: Option<Section>,
}

#[derive(Debug, Clone)]
pub enum Changed {
    Nothing,
    /// Both the old and the new key of each changed row.
    Keys(Keys),
    /// It was truncated, reshaped or reached by a cascade, or has changed and the trail lacks its key.
    Whole,
}

impl ChangedKeys {
    /// `waiting` is as for `walk`.
    pub fn read<E: From<TrailError> + From<FileError>>(
        stretch: &Stretch,
        spill_folder: &Path,
        waiting: impl FnMut() -> Result<(), E>,
    ) -> Result<Self, E> {
        let (mut notes, mut reshaped) = (Notes::new(spill_folder)?, HashSet::new());

        let Walked { end, has_gap } = stretch.walk(waiting, |_, record| {
            match record {
                Record::Table(id, definition) => _ = notes.defined.insert(*id, definition.clone()),
                Record::Row(row) => notes.row(row)?,
                Record::Ddl(change) => {
                    let table = change.table().filter(|it| it.reshapes_rows());
                    reshaped.extend(table.iter().flat_map(|it| it.tables()).cloned());
                }
                other => {
                    other.changed_tables().iter().for_each(|&id| notes.table(id).is_whole = true);
                }
            }
            Ok(())
        })?;
        Ok(Self { tables: notes.finish(spill_folder)?, reshaped, has_gap, end })
    }

    /// `passage` is that of the table as a snapshot at the end of the stretch defines it. The keys are
    /// the source's.
    pub fn of(&self, passage: &Passage) -> Changed {
        let in_trail = passage.table_in_trail();

        match (self.tables.get(&in_trail.name), passage.traced_key()) {
            _ if !self.tells_of(passage) => Changed::Whole,
            (None, _) => Changed::Nothing,
            (Some(Table { definition, is_whole: false, keys: Some(keys), .. }), Some(key))
                if key_columns(definition).eq(key_columns(in_trail)) =>
            {
                Changed::Keys(Keys::new(keys.clone(), key))
            }
            (Some(_), _) => Changed::Whole,
        }
    }

    /// False if its rows may have changed without a record in the trail.
    pub fn tells_of(&self, passage: &Passage) -> bool {
        let names = [&passage.source_table().name, passage.name_in_trail()];
        passage.is_traced() && !self.has_gap && !names.iter().any(|it| self.reshaped.contains(it))
    }

    /// The tables that have changed, in no order.
    pub fn tables(&self) -> impl Iterator<Item = &TableName> {
        self.tables.keys().chain(self.reshaped.iter().filter(|it| !self.tables.contains_key(it)))
    }
}

fn key_columns(table: &TableDef) -> impl Iterator<Item = &Column> {
    table.key.iter().map(|&column| &table.columns[column])
}

/// Keys of one table, each once.
#[derive(Debug, Clone)]
pub struct Keys {
    section: Section,
    columns: Vec<usize>,
}

impl Keys {
    /// Each record is an image of the cells of `columns`, in that order.
    pub fn new(section: Section, columns: Vec<usize>) -> Self {
        Self { section, columns }
    }

    /// Those that `sorter` has, without repeats.
    pub fn distinct(
        sorter: Sorter,
        columns: Vec<usize>,
        spill_folder: &Path,
    ) -> Result<Self, FileError> {
        let (mut spool, mut previous) = (Spool::new(spill_folder)?, Vec::new());

        sorter.drain(|record| {
            if record == previous {
                return Ok(());
            }
            record.clone_into(&mut previous);
            spool.push(record)
        })?;
        Ok(Self::new(spool.cut()?, columns))
    }

    pub fn count(&self) -> u64 {
        self.section.count()
    }

    /// The table's columns that make up a key.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// Each key comes as a row of the table whose other cells are absent.
    pub fn for_each_batch<E: From<FileError>>(
        &self,
        mut each: impl FnMut(&[Image<'_>]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut records, mut record) = (self.section.records(), Vec::new());
        let (mut images, mut spans) = (ImageBuffer::default(), Vec::new());
        let width = self.columns.iter().max().map_or(0, |last| last + 1);
        let is_in_place = self.columns.iter().copied().eq(0..width);

        loop {
            while spans.len() < KEYS_PER_BATCH
                && images.size_bytes() < BATCH_BYTES_MAX
                && records.read_into(&mut record)?
            {
                let key = Image::parse(&record).expect("it was stored as an image");
                let cell = |column| key.cells().zip(&self.columns).find(|it| *it.1 == column);

                spans.push(match is_in_place {
                    true => images.copy(key),
                    false => {
                        images.build((0..width).map(|at| cell(at).map_or(Cell::Absent, |it| it.0)))
                    }
                });
            }
            if spans.is_empty() {
                return Ok(());
            }
            each(&Vec::from_iter(spans.drain(..).map(|span| images.get(span))))?;
            images.clear();
        }
    }
}

/// What has been read so far. A record of the sorter is a table's number, then a key.
struct Notes {
    defined: BTreeMap<TableId, Arc<TableDef>>,
    tables: HashMap<TableName, Table>,
    sorter: Sorter,
    images: ImageBuffer,
}

impl Notes {
    fn new(spill_folder: &Path) -> Result<Self, FileError> {
        Ok(Self {
            defined: BTreeMap::new(),
            tables: HashMap::new(),
            sorter: Sorter::new(spill_folder)?,
            images: ImageBuffer::default(),
        })
    }

    /// The reader gives no change to a table that it has not defined.
    fn table(&mut self, id: TableId) -> &mut Table {
        let (definition, number) = (&self.defined[&id], self.tables.len() as u32);

        if !self.tables.contains_key(&definition.name) {
            let table =
                Table { number, definition: definition.clone(), is_whole: false, keys: None };
            self.tables.insert(definition.name.clone(), table);
        }
        let table = self.tables.get_mut(&definition.name).expect("it was just added");

        if !Arc::ptr_eq(&table.definition, definition) {
            table.is_whole |= table.definition != *definition;
            table.definition = definition.clone();
        }
        table.is_whole |= definition.key.is_empty();
        table
    }

    fn row(&mut self, row: &RowChange<'_>) -> Result<(), FileError> {
        let &mut Table { number, is_whole: false, .. } = self.table(row.table) else {
            return Ok(());
        };
        let key = &self.defined[&row.table].key;
        let mut is_named = true;

        // A key cell that one image lacks has not changed.
        let mut key_of = |image: Image<'_>, other: Image<'_>| {
            let cells = key.iter().map(|&at| image.cell(at).or(other.cell(at)));
            self.images.build(cells.inspect(|cell| is_named &= matches!(cell, Cell::Value(_))))
        };
        let old = key_of(row.before, row.after);
        let new =
            if row.operation == Operation::Update { key_of(row.after, row.before) } else { old };
        let (old, new) = (self.images.get(old), self.images.get(new));

        self.sorter.push(&[&number.to_be_bytes(), old.bytes()])?;
        if new != old {
            self.sorter.push(&[&number.to_be_bytes(), new.bytes()])?;
        }
        self.images.clear();

        if !is_named {
            self.table(row.table).is_whole = true;
        }
        Ok(())
    }

    fn finish(mut self, spill_folder: &Path) -> Result<HashMap<TableName, Table>, FileError> {
        let mut spool = Spool::new(spill_folder)?;
        let (mut sections, mut previous) = (HashMap::new(), Vec::new());

        self.sorter.drain(|record| {
            if record != previous {
                if let Some(number) = table_of(&previous).filter(|&it| Some(it) != table_of(record))
                {
                    sections.insert(number, spool.cut()?);
                }
                spool.push(&record[size_of::<u32>()..])?;
                record.clone_into(&mut previous);
            }
            Ok::<_, FileError>(())
        })?;
        if let Some(number) = table_of(&previous) {
            sections.insert(number, spool.cut()?);
        }

        self.tables.values_mut().for_each(|table| table.keys = sections.remove(&table.number));
        Ok(self.tables)
    }
}

fn table_of(record: &[u8]) -> Option<u32> {
    record.first_chunk().copied().map(u32::from_be_bytes)
}
