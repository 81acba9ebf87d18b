//! Bringing rows from one snapshot to a later one, by the keys that the trail names in between.
//!
//! All deletes come before any insert, since a row may have moved between tables with one target.

use std::time::{Duration, Instant};

use ogg_connectors::Reader;
use ogg_core::checkpoint::{ExtractProgress, TrailPoint};
use ogg_core::home::Subdir;
use ogg_core::position::Csn;
use ogg_core::process::{GroupState, Status};
use ogg_core::row::{ImageBuffer, ImageSpan};

use super::Load;
use super::legs::Leg;
use super::writer::Writer;
use crate::changed_keys::{Changed, ChangedKeys, Keys, Stretch};
use crate::{Error, Result};

/// A table that has no index yet is read whole for each delete, so each takes many keys.
const DELETE_BYTES: usize = 16 << 20;

const EXTRACT_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub struct Changes(ChangedKeys);

impl Load<'_> {
    /// Waits until Extract has come past `through`.
    pub(super) fn changes(&self, from: TrailPoint, after: Csn, through: Csn) -> Result<Changes> {
        self.work.meter.stage("Reading the trail for the rows that have changed");
        ogg_connectors::cutover(&self.pair.source)?.mark()?;

        let (home, extract) = (&self.work.home, self.pair.extract.identity());
        let trail = self.pair.replicat.progress.trail.clone();
        let stretch = Stretch { trail, from, after, through };
        let mut checked = Instant::now();

        let keep_extract_going = || {
            if checked.elapsed() > EXTRACT_CHECK_INTERVAL {
                checked = Instant::now();

                match GroupState::<ExtractProgress>::read(home, &extract.name)?.map(|it| it.status)
                {
                    Some(Status::Running | Status::Starting) => {}
                    Some(Status::Abended) => self.work.start(&extract)?,
                    Some(Status::Stopped) | None => {
                        return Err(Error::ExtractStopped(extract.clone()));
                    }
                }
            }
            Ok(())
        };
        ChangedKeys::read(&stretch, &home.subdir(Subdir::Temporary), keep_extract_going)
            .map(Changes)
    }
}

impl Changes {
    /// Where the changes after these begin.
    pub fn end(&self) -> TrailPoint {
        self.0.end
    }

    pub fn can_mend(&self, leg: &Leg) -> bool {
        leg.is_captured_whole
            && match self.0.of(&leg.table.definition) {
                Changed::Nothing => true,
                Changed::Keys(_) => leg.is_found_by_key(),
                Changed::Whole => false,
            }
    }

    pub fn delete(&self, writer: &mut Writer, legs: &[&Leg]) -> Result<()> {
        self.for_each(legs, |leg, keys| {
            let (mut images, mut spans) = (ImageBuffer::default(), Vec::new());
            let mut flush = |images: &mut ImageBuffer, spans: &mut Vec<ImageSpan>| {
                if !spans.is_empty() {
                    writer
                        .delete(leg, &Vec::from_iter(spans.drain(..).map(|it| images.get(it))))?;
                }
                images.clear();
                Ok(())
            };

            keys.for_each_batch(|batch| {
                spans.extend(batch.iter().map(|&key| images.copy(key)));
                let bytes = images.size_bytes() + spans.len() * size_of::<[ImageSpan; 4]>();

                if bytes < DELETE_BYTES { Ok(()) } else { flush(&mut images, &mut spans) }
            })?;
            flush(&mut images, &mut spans)
        })
    }

    pub fn fetch(&self, writer: &mut Writer, reader: &mut dyn Reader, legs: &[&Leg]) -> Result<()> {
        self.for_each(legs, |leg, keys| {
            let key = &leg.table.definition.key;

            keys.for_each_batch(|batch| {
                Ok(reader.fetch(&leg.table, key, batch, &mut |rows| writer.insert(leg, rows))?)
            })
        })
    }

    fn for_each(
        &self,
        legs: &[&Leg],
        mut work: impl FnMut(&Leg, &Keys) -> Result<()>,
    ) -> Result<()> {
        legs.iter().try_for_each(|leg| match self.0.of(&leg.table.definition) {
            Changed::Keys(keys) => work(leg, &keys).map_err(|error| error.in_table(leg.name())),
            Changed::Nothing | Changed::Whole => Ok(()),
        })
    }
}
