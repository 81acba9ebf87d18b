//! Turns one snapshot of the log into the changes that really happened, in their order.
//!
//! The log shows each row just before anything could change it. So what became of a row is what its
//! next sighting shows or, if it has none, what the table holds in the same snapshot. A write that
//! was ignored or failed leaves the two alike, and gives no change. Since the answer does not depend
//! on where the snapshot ends, reading the log again gives the same changes.

use std::collections::VecDeque;

use ogg_core::row::{ImageBuffer, ImageSpan, Operation};
use rusqlite::Connection;

use super::change_log::Kind;
use super::entries::{Entry, RowKey, Sources};
use super::sightings::{self, Indexer};
use crate::Result;

const PAGE_BYTES_MAX: usize = 1 << 20;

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
        // When REPLACE sets off triggers or cascades, rows make way only after further entries.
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
                Some(Outcome { image: Some(after), .. }) if self.same(image, after) => {
                    way_is_clear = false;
                }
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
            None => Ok(Outcome {
                image: self.sources.current(self.connection, row, &mut self.page.images)?,
                seen_at: None,
            }),
        }
    }

    fn logged(&mut self, shape: u32, id: i64) -> Result<ImageSpan> {
        self.sources.logged(self.connection, shape, id, &mut self.page.images)
    }
}
