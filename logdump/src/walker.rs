//! Walks through one trail file, past any damage, and can return to any place in it.
//!
//! A record means something only with the definitions and the Begin before it, so every place is
//! reached by reading forward. Waypoints keep that short: going back costs one stretch of the file,
//! however large the file is.

use std::path::Path;

use ogg_core::position::Rba;
use ogg_core::trail::{Damage, TrailError, TrailFile, TrailName, synced_point};

use crate::item::{Context, Item};

const WAYPOINT_SPACING_BYTES: u64 = 32 << 10;

pub enum Step<'a> {
    Record(Item<'a>),
    Gap(Gap),
    End,
}

/// Bytes in which no good record starts.
#[derive(Debug, Clone, Copy)]
pub struct Gap {
    pub start: Rba,
    pub end: Rba,
    pub damage: Damage,
}

/// How much of a file its writer vouches for. A bad record past that is an unfinished write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// The next file has begun, and says where this one ends.
    Closed(Rba),
    Synced(Rba),
    /// The file was copied here alone.
    Unknown,
}

pub struct Walker {
    file: TrailFile,
    size: Rba,
    extent: Extent,
    context: Context,
    /// In order, from RBA 0 to near the furthest place that has been reached.
    waypoints: Vec<(Rba, Context)>,
    next_waypoint: u64,
}

impl Walker {
    pub fn open(path: &Path) -> Result<Self, TrailError> {
        let mut file = TrailFile::open(path)?;

        if let Err(error @ (TrailError::TooNew { .. } | TrailError::File(_))) = file.header() {
            return Err(error);
        }
        let mut walker = Self {
            file,
            size: Rba(0),
            extent: Extent::Unknown,
            context: Context::default(),
            waypoints: vec![(Rba(0), Context::default())],
            next_waypoint: WAYPOINT_SPACING_BYTES,
        };
        walker.refresh()?;
        Ok(walker)
    }

    /// Takes in what has been written since the last look.
    pub fn refresh(&mut self) -> Result<(), TrailError> {
        // In this order, so that the file is at least as long as its writer says.
        self.extent = self.read_extent().unwrap_or(Extent::Unknown);
        self.size = self.file.size()?;
        Ok(())
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn size(&self) -> Rba {
        self.size
    }

    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// Up to here, a bad record is damage.
    pub fn vouched_end(&self) -> Rba {
        match self.extent {
            Extent::Closed(end) | Extent::Synced(end) => end,
            Extent::Unknown => self.size,
        }
    }

    /// Where the next step starts.
    pub fn rba(&self) -> Rba {
        self.file.rba()
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    #[inline]
    pub fn step(&mut self) -> Result<Step<'_>, TrailError> {
        let start = self.rba();
        let vouched = self.vouched_end();
        let limit = vouched.max(self.size);

        if start.0 >= self.next_waypoint {
            self.waypoints.push((start, self.context.clone()));
            self.next_waypoint = start.0 + WAYPOINT_SPACING_BYTES;
        }

        let damage = match self.file.next_frame(limit) {
            Ok(None) => return Ok(Step::End),
            Ok(Some(frame)) => {
                let record = self.file.record(frame);

                match &record {
                    Ok(record) => self.context.advance(record),
                    Err(_) => self.context.transaction = None,
                }
                let (bytes, context) = (self.file.bytes(frame), &self.context);

                return Ok(match record {
                    Ok(record) => {
                        Step::Record(Item { record, rba: start, end: frame.end, bytes, context })
                    }
                    Err(_) => Step::Gap(Gap { start, end: frame.end, damage: Damage::Malformed }),
                });
            }
            Err(TrailError::Damaged { .. }) if start >= vouched => return Ok(Step::End),
            Err(TrailError::Damaged { .. }) if start == Rba(0) => Damage::NoHeader,
            Err(TrailError::Damaged { damage, .. }) => damage,
            Err(error) => return Err(error),
        };
        self.file.skip_damage(limit)?;
        self.context.transaction = None;
        Ok(Step::Gap(Gap { start, end: self.rba(), damage }))
    }

    /// Goes to the first step that starts at or after `rba`, or to the end.
    pub fn seek(&mut self, rba: Rba) -> Result<(), TrailError> {
        let (start, context) = self.waypoint_before(Rba(rba.0.saturating_add(1)));

        if !(*start..=rba).contains(&self.rba()) {
            let (start, context) = (*start, context.clone());
            self.file.seek(start);
            self.context = context;
        }
        while self.rba() < rba && !matches!(self.step()?, Step::End) {}
        Ok(())
    }

    /// Where the last step that starts before `before` and is `wanted` starts.
    pub fn find_back(
        &mut self,
        mut before: Rba,
        mut wanted: impl FnMut(&Step<'_>) -> bool,
    ) -> Result<Option<Rba>, TrailError> {
        self.seek(before)?;

        while before > Rba(0) {
            let stretch = self.waypoint_before(before).0;
            let mut found = None;
            self.seek(stretch)?;

            while self.rba() < before {
                let start = self.rba();

                match self.step()? {
                    Step::End => break,
                    step if wanted(&step) => found = Some(start),
                    _ => {}
                }
            }
            if found.is_some() {
                return Ok(found);
            }
            before = stretch;
        }
        Ok(None)
    }

    /// `rba` is above 0, where the first waypoint is.
    fn waypoint_before(&self, rba: Rba) -> &(Rba, Context) {
        &self.waypoints[self.waypoints.partition_point(|(start, _)| *start < rba) - 1]
    }

    fn read_extent(&mut self) -> Option<Extent> {
        let (trail, seqno) = TrailName::of_file(self.path())?;
        let here = self.rba();
        let header = self.file.header();
        self.file.seek(here);
        let identity = header.ok()?.trail;

        // The head first: if it has moved on to the next file, that file is there to be found.
        let synced = synced_point(&trail).ok().flatten();
        let next = TrailFile::open(&trail.file(seqno.next())).ok();
        let next = next.and_then(|mut file| file.header().ok());

        match (next, synced) {
            (Some(next), _) if next.trail == identity => next.previous_end.map(Extent::Closed),
            (_, Some(mark)) if mark.trail == identity && mark.position.seqno == seqno => {
                Some(Extent::Synced(mark.position.rba))
            }
            (_, Some(mark)) if mark.trail == identity && mark.position.seqno < seqno => {
                Some(Extent::Synced(Rba(0)))
            }
            _ => None,
        }
    }
}
