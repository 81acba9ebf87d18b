//! Bringing rows from one snapshot to a later one, by the keys that the trail names in between.
//!
//! All deletes come before any insert, since a row may have moved between tables with one target.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ogg_connectors::{Error as DatabaseError, Reader};
use ogg_core::checkpoint::{ExtractProgress, TrailPoint};
use ogg_core::home::Subdir;
use ogg_core::names::{Group, GroupKind, GroupName, TableName};
use ogg_core::position::Csn;
use ogg_core::process::{GroupState, Status};
use ogg_core::row::{Image, ImageBuffer, ImageSpan};

use super::Load;
use super::legs::Leg;
use super::writer::Writer;
use crate::changed_keys::{Changed, ChangedKeys, Keys, Stretch};
use crate::job::Work;
use crate::sorter::Sorter;
use crate::{Error, Result, Stream};

/// A table that has no index yet may be read whole for each delete, so each takes many keys.
const DELETE_BYTES: usize = 16 << 20;

const EXTRACT_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub struct Changes {
    keys: ChangedKeys,
    pub stretch: Stretch,
    pub spill_folder: PathBuf,
    /// The tables that are not mended by key, each with whether it has no rows in the target but those
    /// of the later snapshot.
    pub counted: BTreeMap<TableName, bool>,
}

impl Load<'_> {
    /// Waits until Extract has come past `through`.
    pub(super) fn changes(&self, from: TrailPoint, after: Csn, through: Csn) -> Result<Changes> {
        self.work.meter.stage("Reading the trail for the rows that have changed");
        ogg_connectors::cutover(&self.stream.source)?.mark()?;

        let trail = self.stream.progress.trail.clone();
        let stretch = Stretch { trail, from, after, through };
        let spill_folder = self.work.home.subdir(Subdir::Temporary);

        let keys = ChangedKeys::read(&stretch, &spill_folder, self.keep_extract_going())?;
        Ok(Changes { keys, stretch, spill_folder, counted: BTreeMap::new() })
    }

    pub(super) fn keep_extract_going(&self) -> impl FnMut() -> Result<()> {
        keep_extract_going(self.work, &self.stream)
    }
}

/// To be called again and again while a load waits for it.
pub(super) fn keep_extract_going(work: &Work, stream: &Stream) -> impl FnMut() -> Result<()> {
    let mut checked = Instant::now();

    move || {
        if checked.elapsed() > EXTRACT_CHECK_INTERVAL {
            checked = Instant::now();
            stream.upstream.iter().try_for_each(|name| keep_going(work, name))?;
        }
        Ok(())
    }
}

/// Starts an Extract or a pump that has abended.
fn keep_going(work: &Work, name: &GroupName) -> Result<()> {
    let group = Group { kind: GroupKind::Extract, name: name.clone() };

    match GroupState::<ExtractProgress>::read(&work.home, name)?.map(|it| it.status) {
        Some(Status::Running | Status::Starting) => Ok(()),
        Some(Status::Abended) => work.start(&group),
        Some(Status::Stopped) | None => Err(Error::ExtractStopped(group)),
    }
}

impl Changes {
    /// Where the changes after these begin.
    pub fn end(&self) -> TrailPoint {
        self.keys.end
    }

    pub fn can_mend(&self, leg: &Leg) -> bool {
        self.counted.get(leg.name()).copied().unwrap_or_else(|| match self.of(leg) {
            Changed::Nothing => true,
            Changed::Keys(_) => leg.is_found_by_key(),
            Changed::Whole => false,
        })
    }

    /// Whether the trail's changes, through the MAP, say which of the target's rows are out of date.
    pub fn can_count(&self, leg: &Leg) -> bool {
        leg.passages.iter().all(|it| self.keys.tells_of(it) && it.mirrors() && it.only_reads())
    }

    pub fn has_none(&self, leg: &Leg) -> bool {
        matches!(self.of(leg), Changed::Nothing)
    }

    /// Whether copying the leg again is quicker than looking for its changed rows.
    pub fn are_too_many(&self, leg: &Leg, unindexed_max: u64) -> bool {
        self.keys_to_mend(leg).is_some_and(|keys| keys.count() > unindexed_max)
            && leg.passages.iter().any(|passage| !passage.route().unique)
    }

    pub fn delete(&self, writer: &mut Writer, legs: &[&Leg]) -> Result<()> {
        self.for_each(legs, |leg, keys| delete(writer, leg, keys))
    }

    /// An engine may take two keys for one, such as `a` and `A`, and give their row for each. So a
    /// row that is found under another spelling is put off, and written once under its own.
    pub fn fetch(&self, writer: &mut Writer, reader: &mut dyn Reader, legs: &[&Leg]) -> Result<()> {
        self.for_each(legs, |leg, keys| {
            let (table, by) = (&leg.table, keys.columns());
            let (mut put_off, mut images) =
                (Sorter::new(&self.spill_folder)?, ImageBuffer::default());

            let mut key_of = |row: Image<'_>| {
                images.clear();
                let span = images.build(by.iter().map(|&at| row.cell(at)));
                images.get(span).bytes().to_vec()
            };
            keys.for_each_batch(|batch| {
                let asked: HashSet<_> = batch.iter().map(|&key| key_of(key)).collect();

                Ok::<_, Error>(reader.fetch(table, by, batch, &mut |rows| {
                    let mut exact = Vec::with_capacity(rows.len());

                    for &row in rows {
                        match key_of(row) {
                            key if asked.contains(&key) => exact.push(row),
                            key => put_off.push(&[&key]).map_err(DatabaseError::fatal)?,
                        }
                    }
                    if exact.is_empty() { Ok(()) } else { writer.insert(leg, &exact) }
                })?)
            })?;

            let put_off = Keys::distinct(put_off, by.to_vec(), &self.spill_folder)?;
            delete(writer, leg, &put_off)?;
            put_off.for_each_batch(|batch| {
                Ok(reader.fetch(table, by, batch, &mut |rows| writer.insert(leg, rows))?)
            })
        })
    }

    fn for_each(
        &self,
        legs: &[&Leg],
        mut work: impl FnMut(&Leg, &Keys) -> Result<()>,
    ) -> Result<()> {
        legs.iter().try_for_each(|leg| match self.keys_to_mend(leg) {
            Some(keys) => work(leg, &keys).map_err(|error| error.in_table(leg.name())),
            None => Ok(()),
        })
    }

    fn keys_to_mend(&self, leg: &Leg) -> Option<Keys> {
        match self.of(leg) {
            Changed::Keys(keys) if !self.counted.contains_key(leg.name()) => Some(keys),
            _ => None,
        }
    }

    /// Each name that a table has in the trail has keys of its own, and only one set can be fetched.
    fn of(&self, leg: &Leg) -> Changed {
        let name = leg.passages[0].name_in_trail();
        let has_one_name = leg.names_in_trail().all(|it| it == name);
        let each = leg.passages.iter().map(|passage| self.keys.of(passage));

        let all = each.reduce(|one, other| match (one, other) {
            (Changed::Nothing, Changed::Nothing) => Changed::Nothing,
            (keys @ Changed::Keys(_), Changed::Keys(_)) if has_one_name => keys,
            _ => Changed::Whole,
        });
        all.unwrap_or(Changed::Nothing)
    }
}

fn delete(writer: &mut Writer, leg: &Leg, keys: &Keys) -> Result<()> {
    in_large_batches(keys, |keys, more| writer.delete(leg, keys, more))
}

/// `each` is also told whether more follow.
pub fn in_large_batches(
    keys: &Keys,
    mut each: impl FnMut(&[Image<'_>], bool) -> Result<(), DatabaseError>,
) -> Result<()> {
    let (mut images, mut spans, mut left) = (ImageBuffer::default(), Vec::new(), keys.count());

    keys.for_each_batch(|batch| {
        spans.extend(batch.iter().map(|&key| images.copy(key)));
        left -= batch.len() as u64;
        let bytes = images.size_bytes() + spans.len() * size_of::<[ImageSpan; 4]>();

        if left == 0 || bytes >= DELETE_BYTES {
            each(&Vec::from_iter(spans.drain(..).map(|it| images.get(it))), left > 0)?;
            images.clear();
        }
        Ok(())
    })
}
