//! The rows that a trail inserts and deletes, for tables whose rows cannot be fetched by key.
//!
//! Only its values name such a row, so equal rows are counted. An update is a delete and an insert.
//! Memory has a fixed bound.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use ogg_core::files::FileError;
use ogg_core::position::{Csn, Identity};
use ogg_core::row::{Cell, Image, ImageBuffer, Operation, RowChange};
use ogg_core::schema::{Derivation, TableDef};
use ogg_core::trail::Record;
use ogg_mapping::{Passage, Workspace};
use siphasher::sip128::SipHasher13;

use crate::Result;
use crate::changed_keys::{Keys, Stretch};
use crate::sorter::Sorter;
use crate::spool::{Section, Spool};

const FILTER_WORDS_MAX: u64 = 4 << 20;

type Digest = [u8; 16];

/// What is noted of a changed row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Noted {
    /// All of it, as the trail has it. This serves `net_edits`.
    Whole,
    /// The cells that find it in the target, as the MAP gives them. This serves `census`.
    Matched,
}

/// Asks for the changes to a passage's rows that are later than `after`.
pub struct Watch<'a> {
    pub passage: &'a Passage,
    pub after: Csn,
    pub noted: Noted,
}

/// Each of a passage's changed rows once, in the order of their digests.
pub struct ChangedRows {
    section: Section,
    /// For each column, whether it is noted.
    mask: Vec<bool>,
    hasher: SipHasher13,
    spill_folder: PathBuf,
}

/// What brings a copy of the table, or of a part, from the earlier position to the later one.
pub struct Edits {
    pub deleted: Keys,
    pub inserted: Keys,
}

/// A record of `ChangedRows`.
#[derive(Default)]
struct Counted {
    digest: Digest,
    inserts: u64,
    deletes: u64,
    row: Vec<u8>,
}

impl Watch<'_> {
    fn mask(&self) -> Vec<bool> {
        match self.noted {
            Noted::Whole => {
                let columns = self.passage.table_in_trail().columns.iter();
                columns.map(|it| it.derivation != Derivation::GeneratedUnlogged).collect()
            }
            Noted::Matched => {
                let route = self.passage.route();
                (0..route.columns.len()).map(|at| route.matched.contains(&at)).collect()
            }
        }
    }
}

/// What has been read so far. A record of the sorter is as `count` takes it.
struct Notes {
    hasher: SipHasher13,
    sorter: Sorter,
    images: ImageBuffer,
    workspace: Workspace,
}

impl Notes {
    /// False if the change does not tell all that is to be noted.
    fn take(
        &mut self,
        number: usize,
        watch: &Watch<'_>,
        mask: &[bool],
        change: RowChange<'_>,
    ) -> Result<bool> {
        let change = match watch.noted {
            Noted::Whole => change,
            Noted::Matched => match watch.passage.map_change(change, &mut self.workspace) {
                Ok(Some(mapped)) => mapped,
                Ok(None) => return Ok(true),
                Err(error) => {
                    // The row may be gone by now, so it must not stop the load.
                    let error = crate::Error::from(error);
                    return if error.is_passing() { Err(error) } else { Ok(false) };
                }
            },
        };
        for (is_insert, cells) in whole_rows(&change) {
            if cells.clone().zip(mask).any(|(cell, &is_noted)| is_noted && cell == Cell::Absent) {
                return Ok(false);
            }
            let row = masked(cells, mask, &mut self.images);
            let (number, digest) =
                ((number as u32).to_be_bytes(), self.hasher.hash(row).as_bytes());
            self.sorter.push(&[&number, &digest, &[is_insert.into()], row])?;
        }
        Ok(true)
    }
}

impl ChangedRows {
    /// Gives, for each of `watches`, its rows if the trail tells them.
    pub fn read(
        stretch: &Stretch,
        watches: &[Watch<'_>],
        spill_folder: &Path,
        waiting: impl FnMut() -> Result<()>,
    ) -> Result<Vec<Option<Self>>> {
        let mut by_name = HashMap::<_, Vec<_>>::new();

        for (number, watch) in watches.iter().enumerate() {
            by_name.entry(watch.passage.name_in_trail()).or_default().push(number);
        }
        // A watch loses its mask at the first change that is not told.
        let mut masks = Vec::from_iter(watches.iter().map(|watch| Some(watch.mask())));
        let mut defined = HashMap::<_, Vec<(usize, bool)>>::new();

        let hasher = SipHasher13::new_with_keys(Identity::random().0, Identity::random().0);
        let (sorter, images) = (Sorter::new(spill_folder)?, ImageBuffer::default());
        let mut notes = Notes { hasher, sorter, images, workspace: Workspace::default() };

        let walked = stretch.walk(waiting, |csn, record| {
            if let Record::Table(id, definition) = record {
                let is_alike = |table: &Arc<TableDef>| table == definition;
                let numbers = by_name.get(&definition.name).into_iter().flatten();
                let watching =
                    numbers.map(|&at| (at, is_alike(watches[at].passage.table_in_trail())));
                defined.insert(*id, watching.collect());
            }
            for &(at, is_alike) in record.changed_tables().iter().flat_map(|id| &defined[id]) {
                let Some(mask) = masks[at].as_ref().filter(|_| csn > watches[at].after) else {
                    continue;
                };

                let is_told = match record {
                    Record::Row(row) if is_alike => notes.take(at, &watches[at], mask, *row)?,
                    _ => false,
                };
                masks[at].take_if(|_| !is_told);
            }
            Ok(())
        })?;

        let sections = count(notes.sorter, watches.len(), spill_folder)?;
        let rows = sections.into_iter().zip(masks).map(|(section, mask)| {
            let (mask, spill_folder) = (mask.filter(|_| !walked.has_gap)?, spill_folder.into());
            Some(Self { section, mask, hasher, spill_folder })
        });
        Ok(rows.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.section.count() == 0
    }

    /// For a copy of the whole table. The rows are the trail's, and each that is `deleted` stands for
    /// one of its equals.
    pub fn net_edits(&self) -> Result<Edits> {
        let mut editor = Editor::new(self)?;

        while let Some(Counted { inserts, deletes, .. }) = editor.current {
            editor.advance(deletes.saturating_sub(inserts), inserts.saturating_sub(deletes))?;
        }
        editor.finish()
    }

    /// For a copy of a part of the table, as the trail does not say which part a change was in.
    pub fn census(&self) -> Result<Census<'_>> {
        let mut filter = vec![0; self.section.count().clamp(1, FILTER_WORDS_MAX) as usize];
        let (mut records, mut record) = (self.section.records(), Vec::new());

        while records.read_into(&mut record)? {
            let (word, bits) = filter_bits(&Counted::parse(&record).digest, filter.len());
            filter[word] |= bits;
        }
        Ok(Census { rows: self, filter, met: Mutex::new(Sorter::new(&self.spill_folder)?) })
    }
}

/// Picks the changed rows out of those that it is shown.
pub struct Census<'a> {
    rows: &'a ChangedRows,
    /// A Bloom filter, which keeps nearly all other rows from being sorted.
    filter: Vec<u64>,
    /// Each record is a digest, then a row.
    met: Mutex<Sorter>,
}

impl Census<'_> {
    /// Show it every row that the part has at the later position, as it is carried.
    pub fn show(&self, row: Image<'_>, room: &mut ImageBuffer) -> Result<(), FileError> {
        let digest = self.rows.hasher.hash(masked(row.padded(), &self.rows.mask, room)).as_bytes();
        let (word, bits) = filter_bits(&digest, self.filter.len());

        if self.filter[word] & bits == bits {
            self.met
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(&[&digest, row.bytes()])?;
        }
        Ok(())
    }

    /// The rows are carried ones, and each that is `deleted` stands for all that it matches. One that
    /// was never deleted and is not in the part now was not there before, which spares the rows that
    /// a log has gained at its end.
    pub fn edits(self) -> Result<Edits> {
        let (mut editor, mut is_met) = (Editor::new(self.rows)?, false);

        let settle = |editor: &mut Editor, is_met: &mut bool| {
            let was_deleted = editor.current.as_ref().is_some_and(|it| it.deletes > 0);
            editor.advance((std::mem::take(is_met) || was_deleted).into(), 0)
        };
        self.met.into_inner().unwrap_or_else(PoisonError::into_inner).drain(|record| {
            let (digest, row) = split(record);

            while editor.current.as_ref().is_some_and(|it| it.digest < digest) {
                settle(&mut editor, &mut is_met)?;
            }
            if editor.current.as_ref().is_some_and(|it| it.digest == digest) {
                is_met = true;
                editor.insert(row)?;
            }
            Ok::<_, FileError>(())
        })?;

        while editor.current.is_some() {
            settle(&mut editor, &mut is_met)?;
        }
        editor.finish()
    }
}

/// Goes through the changed rows, and gathers the edits for them.
struct Editor {
    records: crate::spool::Records,
    current: Option<Counted>,
    spools: [Spool; 2],
    width: usize,
}

impl Editor {
    fn new(rows: &ChangedRows) -> Result<Self, FileError> {
        let spools = [Spool::new(&rows.spill_folder)?, Spool::new(&rows.spill_folder)?];
        let mut editor =
            Self { records: rows.section.records(), current: None, spools, width: rows.mask.len() };

        editor.advance(0, 0).map(|()| editor)
    }

    /// Has the current row deleted and inserted so often, and goes to the next.
    fn advance(&mut self, deletes: u64, inserts: u64) -> Result<(), FileError> {
        let mut record = self.current.take().unwrap_or_default().row;

        for (spool, times) in self.spools.iter_mut().zip([deletes, inserts]) {
            (0..times).try_for_each(|_| spool.push(&record))?;
        }
        self.current = self.records.read_into(&mut record)?.then(|| Counted::parse(&record));
        Ok(())
    }

    fn insert(&mut self, row: &[u8]) -> Result<(), FileError> {
        let [_, inserted] = &mut self.spools;
        inserted.push(row)
    }

    fn finish(self) -> Result<Edits> {
        let [deleted, inserted] =
            self.spools.map(|mut it| it.cut().map(|it| Keys::new(it, (0..self.width).collect())));
        Ok(Edits { deleted: deleted?, inserted: inserted? })
    }
}

impl Counted {
    fn parse(record: &[u8]) -> Self {
        let (digest, rest) = split(record);
        let (inserts, rest) = split(rest);
        let (deletes, row) = split(rest);
        let [inserts, deletes] = [inserts, deletes].map(u64::from_le_bytes);

        Self { digest, inserts, deletes, row: row.to_vec() }
    }

    fn push_to(&self, spool: &mut Spool) -> Result<(), FileError> {
        let [inserts, deletes] = [self.inserts, self.deletes].map(u64::to_le_bytes);
        spool.push(&[&self.digest[..], &inserts, &deletes, &self.row].concat())
    }
}

/// Gives each table its section. A record of `sorter` is a table's number, a digest, whether the row
/// was inserted, and the row.
fn count(sorter: Sorter, tables: usize, spill_folder: &Path) -> Result<Vec<Section>, FileError> {
    let (mut spool, mut sections) = (Spool::new(spill_folder)?, Vec::new());
    let mut current = None::<Counted>;

    sorter.drain(|record| {
        let (number, rest) = split(record);
        let (digest, rest) = split(rest);
        let ([is_insert], row) = split(rest);
        let number = u32::from_be_bytes(number) as usize;

        if let Some(done) = current.take_if(|it| it.digest != digest || sections.len() < number) {
            done.push_to(&mut spool)?;
        }
        while sections.len() < number {
            sections.push(spool.cut()?);
        }
        let counted = current.get_or_insert_with(|| Counted {
            digest,
            row: row.to_vec(),
            ..Counted::default()
        });

        counted.inserts += u64::from(is_insert);
        counted.deletes += u64::from(1 - is_insert);
        Ok::<_, FileError>(())
    })?;
    current.map_or(Ok(()), |last| last.push_to(&mut spool))?;

    while sections.len() < tables {
        sections.push(spool.cut()?);
    }
    Ok(sections)
}

fn split<const N: usize>(record: &[u8]) -> ([u8; N], &[u8]) {
    let (head, rest) = record.split_first_chunk().expect("it was stored so");
    (*head, rest)
}

/// The cells of the row that a change takes away, and of the one that it inserts.
fn whole_rows<'a>(
    row: &RowChange<'a>,
) -> impl Iterator<Item = (bool, impl Iterator<Item = Cell<'a>> + Clone)> {
    let cells = |image: Image<'a>, older: Image<'a>| {
        image.padded().zip(older.padded()).map(|(cell, older)| cell.or(older))
    };
    // An update that has kept all that is logged of its old row may have no image of that.
    let before = if row.before.is_empty() { row.after } else { row.before };
    let old = (row.operation != Operation::Insert).then(|| (false, cells(before, Image::EMPTY)));
    let new = (row.operation != Operation::Delete).then(|| (true, cells(row.after, row.before)));

    old.into_iter().chain(new)
}

/// The bytes of an image in which the cells outside `mask` are absent.
fn masked<'c, 'r>(
    cells: impl Iterator<Item = Cell<'c>>,
    mask: &[bool],
    room: &'r mut ImageBuffer,
) -> &'r [u8] {
    room.clear();
    let span = room
        .build(cells.zip(mask).map(|(cell, &is_noted)| if is_noted { cell } else { Cell::Absent }));
    room.get(span).bytes()
}

/// A word of the filter, and four bits in it.
fn filter_bits(digest: &Digest, words: usize) -> (usize, u64) {
    let (word, rest) = split(digest);
    let bits = rest[..4].iter().fold(0, |bits, byte| bits | 1 << (byte % 64));

    ((u64::from_le_bytes(word) % words as u64) as usize, bits)
}
