//! Cascades that the source did not log, gathered until a change needs them to have happened.
//!
//! They are carried out after the rows that came before them. Rows of other tables can go on being
//! folded meanwhile, and cascades whose order cannot matter are carried out as one.

mod layout;
mod sweep;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use ogg_core::row::{Cell, Image, ImageBuffer, ImageSpan};
use ogg_core::schema::{CascadeEffect, CascadingKey};
use ogg_core::trail::Cascade;

pub use sweep::{Routes, Sweeper};

use crate::batch::SourceTable;

#[derive(Debug)]
pub struct StoredCascade {
    /// The table that it changes first, then those that it can go on to.
    pub tables: Vec<Arc<SourceTable>>,
    images: ImageBuffer,
    before: ImageSpan,
    after: ImageSpan,
}

impl StoredCascade {
    pub fn new(cascade: &Cascade<'_>, tables: Vec<Arc<SourceTable>>) -> Self {
        let mut images = ImageBuffer::default();
        let (before, after) =
            (images.copy(cascade.change.before), images.copy(cascade.change.after));
        Self { tables, images, before, after }
    }

    fn before(&self) -> Image<'_> {
        self.images.get(self.before)
    }

    /// Empty if the rows are deleted.
    fn after(&self) -> Image<'_> {
        self.images.get(self.after)
    }

    /// Those of the foreign key.
    fn columns(&self) -> impl Iterator<Item = usize> {
        let cells = self.before().cells().take(self.tables[0].definition.columns.len());
        cells.enumerate().filter(|(_, cell)| *cell != Cell::Absent).map(|(column, _)| column)
    }

    fn does_the_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.tables[0], &other.tables[0])
            && self.tables.len() == other.tables.len()
            && self.after() == other.after()
            && self.columns().eq(other.columns())
    }

    /// Whether it only deletes rows, and clears columns that no other key looks at.
    fn commutes(&self) -> bool {
        let keys = || {
            let tables = self.tables.iter().map(|table| &table.definition);
            tables.flat_map(|table| table.cascading_keys.iter().map(move |key| (table, key)))
        };
        let clears = |key: &CascadingKey| {
            [key.on_delete, key.on_update].contains(&Some(CascadeEffect::SetNull))
        };
        let mut cleared = keys().filter(|(_, key)| clears(key));

        let is_watched = cleared.any(|(table, key)| {
            keys().any(|(other_table, other)| {
                let mut referenced =
                    other.referenced.iter().filter_map(|it| table.column_named(it));
                let is_sibling = other_table.name == table.name && other.name != key.name;

                (is_sibling && other.columns.iter().any(|it| key.columns.contains(it)))
                    || (other.parent == table.name
                        && referenced.any(|it| key.columns.contains(&it)))
            })
        });
        !is_watched && self.after().cells().all(|cell| !matches!(cell, Cell::Value(_)))
    }
}

/// Cascades that do the same to the rows that have different values.
pub struct Group<'a> {
    /// From the first of them to the last, among the batch's changes.
    pub changes: Range<usize>,
    members: Vec<&'a StoredCascade>,
}

impl Group<'_> {
    pub fn table(&self) -> &SourceTable {
        &self.members[0].tables[0]
    }
}

#[derive(Default)]
pub struct Waiting<'a> {
    pub groups: Vec<Group<'a>>,
    /// No cascade may join the groups before this one.
    first_open: usize,
    /// The numbers of the tables that they can change.
    tables: BTreeSet<usize>,
}

impl<'a> Waiting<'a> {
    pub fn add(&mut self, at: usize, cascade: &'a StoredCascade) {
        let commutes = cascade.commutes();
        let mut open = self.groups[self.first_open..].iter_mut();

        match open.find(|group| commutes && group.members[0].does_the_same_as(cascade)) {
            Some(group) => {
                group.changes.end = at + 1;
                group.members.push(cascade);
            }
            None => self.groups.push(Group { changes: at..at + 1, members: vec![cascade] }),
        }
        if !commutes {
            self.first_open = self.groups.len();
        }
        self.tables.extend(cascade.tables.iter().map(|table| table.number));
    }

    #[inline]
    pub fn can_change(&self, table: &SourceTable) -> bool {
        self.tables.contains(&table.number)
    }
}
