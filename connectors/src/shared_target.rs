//! What Replicat needs of a target that is a source too, or that applications write.

use std::time::Duration;

use ogg_core::names::quoted;
use ogg_core::origin::Node;
use ogg_core::row::{Cell, Image, ImageBuffer, ImageSpan};
use ogg_core::schema::{Column, DataType};

use crate::checkpoint_table::qualified;
use crate::{Error, Fault, Result, Route, RowSet};

pub trait SharedTarget {
    /// The nodes that this database is to its Extracts. It can be called inside a transaction.
    fn nodes(&mut self) -> Result<Vec<Node>>;

    /// Says where the transactions from now on come from, for their marks.
    fn set_origin(&mut self, origin: Node);

    /// Call it as a transaction begins. That then fails with `Error::is_lock_wait` rather than wait
    /// for a row in a way that could make an application the victim of a deadlock. `patience` is how
    /// much longer than usual it may hold on.
    fn yield_on_locks(&mut self, patience: Duration) -> Result<()>;

    /// Whether an insert can wait for a lock all the same, so that it should come before any is taken.
    fn inserts_wait(&self) -> bool {
        false
    }

    /// Does what it takes for the set's write to yield.
    fn lock_for(&mut self, _set: &RowSet<'_>) -> Result<()> {
        Ok(())
    }

    /// Locks the row of each key, once all earlier work is done, and stores the target columns
    /// `read` of it, in their own types. The route must be `unique`, and `read` not empty.
    /// Fails with `too_much_read` rather than hold more than `has_room` allows.
    fn lock_rows(
        &mut self,
        route: &Route,
        read: &[usize],
        keys: &[Image<'_>],
        images: &mut ImageBuffer,
    ) -> Result<Vec<Option<ImageSpan>>>;

    /// The same, but where `inserts_wait` it takes no lock.
    fn peek_rows(
        &mut self,
        route: &Route,
        read: &[usize],
        keys: &[Image<'_>],
        images: &mut ImageBuffer,
    ) -> Result<Vec<Option<ImageSpan>>> {
        self.lock_rows(route, read, keys, images)
    }
}

/// As much as a batch has of the source's rows.
const READ_BYTES_MAX: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
#[error("The target's rows that they are judged by take over {} MB.", READ_BYTES_MAX >> 20)]
struct TooMuchRead;

/// For so many rows of the target. The two that one change can need may have any size.
pub fn has_room(rows: usize, bytes: usize) -> bool {
    rows <= 2 || bytes <= READ_BYTES_MAX
}

pub fn too_much_read() -> Error {
    Error::new(Fault::Rejected, TooMuchRead)
}

/// A query for one key, for the engines that cannot take an array of them.
pub(crate) struct Lookup<'a> {
    pub route: &'a Route,
    pub read: &'a [usize],
}

impl Lookup<'_> {
    /// From `FROM` on, for the key at `place` among several in one statement.
    pub fn finding(&self, place: usize) -> String {
        let numbered = self.key().into_iter().zip(place * self.route.matched.len() + 1..);
        let conditions = numbered.map(|(name, number)| format!("{name} = ${number}"));

        format!(
            "FROM {} WHERE {}",
            qualified(&self.route.target.name),
            Vec::from_iter(conditions).join(" AND ")
        )
    }

    /// The target's columns that a key is compared with, quoted.
    pub fn key(&self) -> Vec<String> {
        let Route { target, matched, columns, .. } = self.route;
        let places = matched.iter().filter_map(|&at| columns[at]);
        places.map(|at| quoted(&target.columns[at].column.name)).collect()
    }

    pub fn selected(&self) -> String {
        Vec::from_iter(self.columns().iter().map(|column| quoted(&column.name))).join(", ")
    }

    pub fn columns(&self) -> Vec<Column> {
        self.read.iter().map(|&at| self.route.target.columns[at].column.clone()).collect()
    }

    pub fn values<'k>(&self, keys: &[Image<'k>]) -> Vec<(DataType, Cell<'k>)> {
        let Route { source, matched, .. } = self.route;
        let cells = keys.iter().flat_map(|key| matched.iter().map(move |&at| (at, key.cell(at))));
        cells.map(|(at, cell)| (source.columns[at].data_type, cell)).collect()
    }
}

/// Puts each row at the place that its last cell names.
pub(crate) fn place_rows(
    rows: &[ImageSpan],
    images: &ImageBuffer,
    places: &mut [Option<ImageSpan>],
) {
    for &row in rows {
        if let Some(Cell::Value(digits)) = images.get(row).cells().last()
            && let Some(place) = str::from_utf8(digits).ok().and_then(|it| it.parse::<usize>().ok())
            && let Some(found) = places.get_mut(place)
        {
            *found = Some(row);
        }
    }
}

/// Whether two texts are one JSON document, which engines spell in ways of their own.
pub fn is_same_json(left: &[u8], right: &[u8]) -> bool {
    let parse = |text| serde_json::from_slice::<serde_json::Value>(text).ok();
    parse(left).is_some_and(|left| Some(left) == parse(right))
}
