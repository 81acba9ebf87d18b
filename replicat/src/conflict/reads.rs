//! The target's rows that a run is judged by. They take a limited room, and are locked before
//! anything but an insert is written.
//!
//! Where an insert can wait for an application, it must not do so while Replicat holds rows that the
//! application may want. There rows are read without locks, and locked and compared after the inserts.

use ogg_connectors::{Apply, Error, Fault, Route, SharedTarget, WriteId, has_room, too_much_read};
use ogg_core::row::{Image, ImageBuffer, ImageSpan};

/// A server sends all of a query's rows, whether or not there is room for them.
const KEYS_PER_QUERY: usize = 8192;

/// The SQLSTATE of a transaction that must be tried again, as it has read what another has changed.
pub const OVERTAKEN: &str = "40001";

#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error("Conflicts can be resolved only in a database.")]
    NoDatabase,
    #[error("An application has changed a row while Replicat judged a change to it.")]
    Overtaken,
}

/// Rows of the target, by the slots of their keys.
pub struct Found {
    images: ImageBuffer,
    rows: Vec<Option<ImageSpan>>,
}

impl Found {
    pub fn get(&self, slot: usize) -> Option<Image<'_>> {
        self.rows[slot].map(|span| self.images.get(span))
    }
}

#[derive(Default)]
pub struct Reads {
    /// Locks are taken only by `confirm`.
    pub are_deferred: bool,
    /// A run of one change cannot be cut any shorter, so its rows may have any size.
    is_lone: bool,
    /// Those of `unlocked`.
    kept_bytes: usize,
    unlocked: Vec<Unlocked>,
}

struct Unlocked {
    route: Route,
    read: Vec<usize>,
    images: ImageBuffer,
    /// Each key that has found a row, and that row.
    rows: Vec<[ImageSpan; 2]>,
}

impl Reads {
    pub fn new(changes: usize, are_deferred: bool) -> Self {
        Self { are_deferred, is_lone: changes == 1, ..Self::default() }
    }

    /// Reads the target's columns `read`. Keys are given in the layout of the route's source, with
    /// their slots. Of `slots` in all, the others count as not found. Too much fails as write `id`.
    pub fn find(
        &mut self,
        (target, id): (&mut dyn Apply, WriteId),
        route: &Route,
        read: &[usize],
        sought: &[(usize, Image<'_>)],
        slots: usize,
    ) -> Result<Found, Error> {
        let mut found = Found { images: ImageBuffer::default(), rows: vec![None; slots] };
        let blame = |error: Error| match error.write {
            None if error.fault == Fault::Rejected => error.in_write(id),
            _ => error,
        };

        for some in sought.chunks(KEYS_PER_QUERY) {
            let (keys, target) =
                (Vec::from_iter(some.iter().map(|(_, key)| *key)), shared(target)?);
            let rows = match self.are_deferred {
                true => target.peek_rows(route, read, &keys, &mut found.images),
                false => target.lock_rows(route, read, &keys, &mut found.images),
            };
            some.iter()
                .zip(rows.map_err(blame)?)
                .for_each(|((slot, _), row)| found.rows[*slot] = row);

            if !self.is_lone && !has_room(usize::MAX, self.kept_bytes + found.images.size_bytes()) {
                return Err(blame(too_much_read()));
            }
        }
        if self.are_deferred && !sought.is_empty() {
            let mut images = ImageBuffer::default();
            let pairs = sought.iter().filter_map(|&(slot, key)| Some([key, found.get(slot)?]));
            let rows = pairs.map(|pair| pair.map(|it| images.copy(it))).collect();

            self.kept_bytes += found.images.size_bytes();
            self.unlocked.push(Unlocked {
                route: route.clone(),
                read: read.to_vec(),
                images,
                rows,
            });
        }
        Ok(found)
    }

    /// Locks the rows that were found without, and fails unless they are still the same. One that has
    /// come since is in the way of whatever would make it.
    pub fn confirm(&mut self, target: &mut dyn Apply) -> Result<(), Error> {
        for Unlocked { route, read, images, rows } in &std::mem::take(&mut self.unlocked) {
            let keys = Vec::from_iter(rows.iter().map(|[key, _]| images.get(*key)));
            let mut now = ImageBuffer::default();
            let places = shared(target)?.lock_rows(route, read, &keys, &mut now)?;

            let is_same = |([_, then], place): (&[ImageSpan; 2], Option<ImageSpan>)| {
                let then = images.get(*then).cells().take(read.len());
                place.is_some_and(|place| then.eq(now.get(place).cells().take(read.len())))
            };
            if !rows.iter().zip(places).all(is_same) {
                let error = Error::new(Fault::Passing, ReadError::Overtaken);
                return Err(error.with_code(OVERTAKEN, None));
            }
        }
        Ok(())
    }
}

pub fn shared(target: &mut dyn Apply) -> Result<&mut dyn SharedTarget, Error> {
    target.shared().ok_or_else(|| Error::fatal(ReadError::NoDatabase))
}
