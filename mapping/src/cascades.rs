//! Whether a cascade that the source did not log can be carried through a statement exactly.
//!
//! A cascade names no rows: Replicat finds them on the target. So the columns of the foreign key must
//! arrive as they are, nothing else may depend on them, and a table that passes a cascade on must
//! have all of its rows there. No other table's rows may be among them.

use ogg_core::names::TableName;
use ogg_core::row::{Cell, Image, ImageBuffer, ImageSpan};
use ogg_core::schema::{CascadeEffect, CascadingKey, TableDef};

use crate::{Mapper, MappingError, Result};

impl Mapper {
    /// False under IGNORECASCADES.
    pub fn takes_cascades(&self) -> bool {
        self.switches.cascades
    }

    /// The output column that has the values of a source column as they are.
    pub fn copy_of(&self, column: usize) -> Option<usize> {
        self.outputs.iter().position(|output| output.copies(column))
    }

    /// Stores one of a cascade's images as the output table has it.
    pub fn map_cascade(&self, image: Image<'_>, images: &mut ImageBuffer) -> ImageSpan {
        let mut cells = vec![Cell::Absent; if image.is_empty() { 0 } else { self.outputs.len() }];

        for (column, cell) in image.cells().enumerate().filter(|(_, cell)| *cell != Cell::Absent) {
            if let Some(at) = self.copy_of(column) {
                cells[at] = cell;
            }
        }
        images.build(cells)
    }

    /// Fails unless each of the table's own keys can do to the output what it does to the source.
    pub(crate) fn check_cascades(&self) -> Result<()> {
        for key in self.source.cascading_keys.iter().filter(|_| self.takes_cascades()) {
            let changes_values =
                key.on_update.is_some() || key.on_delete == Some(CascadeEffect::SetNull);
            let is_read_again = |column: &usize| {
                self.filters.read(*column)
                    || self.outputs.iter().filter(|it| it.inputs().contains(column)).count() > 1
            };

            let obstacle = if !self.mirrors() {
                "the statement does not keep a copy of the table's rows"
            } else if key.columns.iter().any(|&column| self.copy_of(column).is_none()) {
                "the statement leaves out or changes a column of that key"
            } else if changes_values && key.columns.iter().any(is_read_again) {
                "a filter or another column depends on a column of that key"
            } else {
                continue;
            };
            return Err(refusal(&self.source, key, obstacle.to_owned()));
        }
        Ok(())
    }

    /// A cascade would also find the rows that another table has put in the same output.
    pub(crate) fn check_shared_cascades(
        &self,
        other_source: impl FnOnce() -> Result<Option<String>>,
    ) -> Result<()> {
        let key = self.source.cascading_keys.first().filter(|_| self.takes_cascades());
        let Some(key) = key else { return Ok(()) };
        let Some(other) = other_source()? else { return Ok(()) };
        let obstacle = format!("its rows may share a target with those of {other}");

        Err(refusal(&self.source, key, obstacle))
    }

    /// For an outlet.
    pub(crate) fn refuse_cascades(&self) -> Result<()> {
        let obstacle = "it takes events, and has no rows in which to find them";
        let key = self.source.cascading_keys.first().filter(|_| self.takes_cascades());

        key.map_or(Ok(()), |key| Err(refusal(&self.source, key, obstacle.to_owned())))
    }

    /// For a target of another engine, which compares text in its own way.
    pub(crate) fn check_foreign_cascades(&self) -> Result<()> {
        let is_checked = self.takes_cascades() && !self.switches.exact_cascades;
        let loose = self.source.cascading_keys.iter().find(|key| is_checked && key.matches_loosely);

        loose.map_or(Ok(()), |key| {
            let (table, key) = (self.source.name.clone(), key.name.clone());
            Err(MappingError::LooseCascade { table, key }.into())
        })
    }

    /// Whether the rows that `key` refers to can be found again in the output.
    fn passes_on(&self, key: &CascadingKey) -> bool {
        let is_kept = |name: &String| {
            let copy = self.source.column_named(name).and_then(|column| self.copy_of(column));
            let output = copy.map(|at| &self.outputs[at]);

            // In a trail the key still refers to it by name.
            output
                .is_some_and(|it| it.target.is_some() || it.column.name.eq_ignore_ascii_case(name))
        };
        self.filters.is_empty()
            && self.output.name == self.source.name
            && key.referenced.iter().all(is_kept)
    }
}

/// Fails if a cascade would have to pass through one of its tables to reach another, and cannot.
/// Each table comes with the first mapper that takes its cascades, if one does.
pub fn check_chain(tables: &[(&TableDef, Option<&Mapper>)]) -> Result<()> {
    let find = |name: &TableName| tables.iter().find(|(table, _)| table.name == *name);

    for (table, _) in tables.iter().filter(|(_, mapper)| mapper.is_some()) {
        for key in &table.cascading_keys {
            let obstacle = match find(&key.parent) {
                Some((_, None)) => "which is not replicated",
                Some((_, Some(mapper))) if !mapper.passes_on(key) => {
                    "whose statement filters, renames or changes what the key refers to"
                }
                _ => continue,
            };
            let obstacle = format!("cascades come to it through {}, {obstacle}", key.parent);
            return Err(refusal(table, key, obstacle));
        }
    }
    Ok(())
}

fn refusal(table: &TableDef, key: &CascadingKey, obstacle: String) -> Box<MappingError> {
    MappingError::Cascade { table: table.name.clone(), key: key.name.clone(), obstacle }.into()
}
