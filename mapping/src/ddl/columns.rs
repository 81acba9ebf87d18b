//! What COLS, COLSEXCEPT and COLMAP leave of a table's definitions.
//!
//! A column that is left out or masked takes along all that could tell its values: its default, and
//! each index, constraint and partition bound that uses it. Where a constraint is a part of the table's
//! own text, all of that text stays behind.

use std::collections::{HashMap, HashSet};

use ogg_core::ddl::{ColumnShape, Native, Part, PartKind, RowEffect, TableChange, TableShape};
use ogg_core::names::TableName;
use ogg_core::schema::{Column, DataType, Derivation, TableDef};
use ogg_expression::{Environment, Name};
use ogg_params::{Clauses, Location};

use crate::compile::Compiler;
use crate::shape::{COMPUTED, assignments};
use crate::{MappingError, Result};

/// A table's definition from before or after a change, with the statement that takes it.
pub(super) struct Side<'a> {
    pub shape: &'a TableShape,
    pub clauses: &'a Clauses,
    pub at: &'a Location,
    /// What it comes out as, then what its ancestors do.
    pub names: Vec<TableName>,
}

pub(super) struct Reshaper<'a> {
    pub environment: &'a Environment,
    /// What a foreign key's parent comes out as, if all its rows and columns do.
    pub parent: &'a dyn Fn(&TableName) -> Option<TableName>,
    pub omissions: &'a mut Vec<String>,
}

/// The names of the columns whose values come out, by their ids.
type Passing = HashMap<u32, String>;

impl Reshaper<'_> {
    /// A side is absent where no statement takes the table. It leaves `partitions` empty.
    pub fn reshape(
        &mut self,
        change: &TableChange,
        before: Option<&Side<'_>>,
        after: Option<&Side<'_>>,
    ) -> Result<TableChange> {
        let [mut old, new] = [before, after].map(|side| side.map(passing).unwrap_or_default());
        let mut rows = change.rows;

        match (before, after) {
            (Some(before), Some(after)) if is_alike(before.clauses, after.clauses) => {
                refuse_renamed_columns(before, after)?;
                align(&mut old, before.shape, &new, after.shape);

                if rows == RowEffect::Converted && !is_alike(after.clauses, &Clauses::default()) {
                    rows = RowEffect::Unlogged;
                }
            }
            (_, Some(_)) if change.before.is_some() => rows = RowEffect::Unlogged,
            _ => {}
        }
        let mut mapped = TableChange {
            before: before.map(|side| self.definition(side, &old)),
            after: after.map(|side| self.definition(side, &new)),
            rows,
            partitions: Vec::new(),
            shared_with: change.shared_with.clone(),
            adrift: change.adrift,
            native: change.native.clone(),
        };

        if let Some((side, shape)) = after.zip(mapped.after.as_mut()) {
            let added = before.map_or(Vec::from_iter(&side.shape.parts), |_| change.added_parts());
            let lost = added.iter().filter(|part| !shape.parts.iter().any(|it| it.id == part.id));

            self.omissions.extend(lost.map(|part| {
                format!(
                    "{part} of {} is not followed, as it needs a column or table that is not \
                     replicated whole.",
                    side.shape.name
                )
            }));
            if before.is_none() {
                if shape.native_uses != side.shape.native_uses {
                    self.omissions.push(format!(
                        "The definition of {} uses a column that is not replicated whole, so only its \
                         columns, plain keys and indexes are followed, as across engines.",
                        side.shape.name
                    ));
                }
                shape.columns.extend(self.computed_columns(side));
            }
        }
        Ok(mapped)
    }

    fn definition(&self, Side { shape, names, .. }: &Side<'_>, passing: &Passing) -> TableShape {
        let intact =
            shape.columns.iter().filter(|it| passing.get(&it.id) == Some(&it.outline.name));
        let intact: HashSet<_> = intact.map(|column| column.id).collect();
        let is_whole = intact.len() == shape.columns.len();
        let are_intact =
            |ids: &[u32]| is_whole || (!ids.is_empty() && ids.iter().all(|id| intact.contains(id)));

        let hides_texts = !shape.native_uses.iter().all(|id| intact.contains(id));

        let columns = shape.columns.iter().filter_map(|column| {
            let mut column = column.clone();
            column.outline.name = passing.get(&column.id)?.clone();

            if hides_texts {
                column.native_type = Native::Null;
            }
            match column.derivation {
                Derivation::None => {}
                _ if are_intact(&column.uses) && !hides_texts => {}
                Derivation::GeneratedUnlogged => return None,
                Derivation::Generated => {
                    (column.derivation, column.uses) = (Derivation::None, Vec::new());
                    column.native_default = Native::Null;
                }
            }
            Some(column)
        });
        let parts = shape.parts.iter().filter_map(|part| {
            let mut part = part.clone();

            if let PartKind::ForeignKey { parent } = &mut part.kind {
                *parent = match *parent == shape.name && is_whole {
                    true => (self.parent)(parent).map(|_| names[0].clone())?,
                    false => (self.parent)(parent)?,
                };
            }
            if are_intact(&part.columns) {
                return Some(part);
            }
            let passes = part.is_plain && part.columns.iter().all(|id| passing.contains_key(id));
            passes.then_some(Part { native: Native::Null, ..part })
        });

        // Each key of a partitioned table has all the columns that it is partitioned by.
        let may_have_bounds = shape.partitioned || !shape.ancestors.is_empty();
        let hides_bounds = may_have_bounds
            && !is_whole
            && !shape
                .parts
                .iter()
                .any(|it| it.kind == PartKind::PrimaryKey && are_intact(&it.columns));

        TableShape {
            name: names[0].clone(),
            ancestors: names[1..].to_vec(),
            partitioned: shape.partitioned,
            columns: columns.collect(),
            parts: parts.collect(),
            native: if hides_bounds || hides_texts { Native::Null } else { shape.native.clone() },
            native_uses: if hides_texts { Vec::new() } else { shape.native_uses.clone() },
        }
    }

    /// Those that a COLMAP fills. They follow no column of the source, so only a new table needs them.
    fn computed_columns(&self, Side { shape, clauses, .. }: &Side<'_>) -> Vec<ColumnShape> {
        let table = rows_of(shape);
        let compiler = Compiler::new(&table, self.environment);
        let made = passing_of(shape, clauses);

        let columns = assignments(clauses).filter_map(|assignment| {
            let namesake = find(&assignment.name.item, shape).map(|it| &it.outline);
            let name = namesake.map_or(&assignment.name.item.text, |it| &it.name).clone();
            let formula = compiler.replacement(&assignment.value, namesake.map(|it| it.data_type));

            (!made.values().any(|it| *it == name)).then(|| Column {
                name,
                data_type: formula.map_or(DataType::TEXT, |it| it.program.data_type()),
                native: COMPUTED.to_owned(),
                derivation: Derivation::None,
            })
        });
        columns.zip((0..=u32::MAX).rev()).map(|(it, id)| ColumnShape::of(id, &it, true)).collect()
    }
}

/// Whether they choose and shape rows in the same way.
pub(super) fn is_alike(left: &Clauses, right: &Clauses) -> bool {
    left.shaping().eq(right.shaping())
}

fn rows_of(shape: &TableShape) -> TableDef {
    let columns = shape.columns.iter().map(|it| Column {
        name: it.outline.name.clone(),
        data_type: it.outline.data_type,
        native: it.outline.native.clone(),
        derivation: it.derivation,
    });
    TableDef {
        name: shape.name.clone(),
        ancestors: shape.ancestors.clone(),
        columns: columns.collect(),
        key: Vec::new(),
        full_before: true,
        cascading_keys: Vec::new(),
    }
}

fn find<'s>(name: &Name, shape: &'s TableShape) -> Option<&'s ColumnShape> {
    name.find(shape.columns.iter().map(ColumnShape::name)).map(|at| &shape.columns[at])
}

fn passing(side: &Side<'_>) -> Passing {
    passing_of(side.shape, side.clauses)
}

fn passing_of(shape: &TableShape, clauses: &Clauses) -> Passing {
    let mut passing: Passing =
        shape.columns.iter().map(|it| (it.id, it.name().to_owned())).collect();

    if let Some(choice) = &clauses.columns {
        let named = Vec::from_iter(choice.names.iter().filter_map(|it| find(&it.item, shape)));
        passing.retain(|id, _| named.iter().any(|it| it.id == *id) == choice.keeps);
    }
    if clauses.column_map.as_ref().is_some_and(|map| !map.use_defaults) {
        passing.clear();
    }
    for replaced in assignments(clauses).filter_map(|it| find(&it.name.item, shape)) {
        passing.remove(&replaced.id);
    }
    for assignment in assignments(clauses) {
        let Some(copied) = assignment.value.item.column().and_then(|it| find(it, shape)) else {
            continue;
        };
        let name = &assignment.name.item;
        let name = find(name, shape).map_or(name.text.as_str(), ColumnShape::name);
        passing.entry(copied.id).or_insert_with(|| name.to_owned());
    }
    passing
}

/// A statement that has been edited for a column's new name holds for that column before the change too.
fn align(old: &mut Passing, before: &TableShape, new: &Passing, after: &TableShape) {
    let earlier: HashMap<_, _> = before.columns.iter().map(|it| (it.id, it.name())).collect();

    for column in &after.columns {
        let Some(earlier) = earlier.get(&column.id) else { continue };

        match new.get(&column.id) {
            Some(name) if name == column.name() => old.insert(column.id, (*earlier).to_owned()),
            Some(name) => old.insert(column.id, name.clone()),
            None => old.remove(&column.id),
        };
    }
}

/// Under its new name, a column would escape what the statement says of it.
fn refuse_renamed_columns(before: &Side<'_>, after: &Side<'_>) -> Result<()> {
    let clauses = after.clauses;
    let chosen = clauses.columns.iter().flat_map(|choice| &choice.names).map(|it| &it.item);
    let assigned =
        assignments(clauses).flat_map(|it| [Some(&it.name.item), it.value.item.column()]);
    let names = Vec::from_iter(chosen.chain(assigned.flatten()));

    for old in names.iter().filter_map(|name| find(name, before.shape)) {
        let Some(new) = after.shape.column(old.id) else { continue };
        let is_named =
            names.iter().any(|it| find(it, after.shape).is_some_and(|it| it.id == new.id));

        if !is_named {
            let problem = format!(
                "column {}, which this statement names, was renamed to {}. Write the new name here, \
                 and start the group again.",
                old.name(),
                new.name()
            );
            let (at, table) = (after.at.clone(), before.shape.name.clone());
            return Err(MappingError::Clause { at, table, problem }.into());
        }
    }
    Ok(())
}
