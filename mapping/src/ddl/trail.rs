//! What a change of schema is in one trail.

use ogg_core::ddl::{RowEffect, SchemaChange, Subject, TableChange, TableShape, Unfollowed};
use ogg_core::names::TableName;
use ogg_core::schema::DatabaseDef;
use ogg_params::{Clauses, DdlScope, TableSpec};

use super::Schemas;
use super::columns::{Reshaper, Side, is_alike};
use crate::{MappingError, Result, Sources, Tables};

#[derive(Debug, Default)]
pub struct Passed {
    pub changes: Vec<SchemaChange>,
    /// What the change has and the trail will lack, in whole sentences.
    pub omissions: Vec<String>,
}

impl Tables<'_> {
    pub fn scope_of(&self, database: &DatabaseDef, change: &SchemaChange) -> DdlScope {
        super::scope(&self.sources, database, change)
    }

    pub fn pass(&self, database: &DatabaseDef, change: &SchemaChange) -> Result<Passed> {
        let renaming = self.specs.iter().filter_map(|it| Some((&it.pattern, it.target.as_ref()?)));
        let schemas = Schemas::new(renaming, database.name_case, database.name_case);
        let mut omissions = Vec::new();

        let subjects = match &change.subject {
            Subject::Table(table) => self.pass_table(database, table, &mut omissions)?,
            Subject::Object(object) if object.kind.contains("VIEW") && self.hides_columns() => {
                vec![unfollowed(change, &schemas)]
            }
            Subject::Object(object) => vec![schemas.object(object)],
            Subject::Unfollowed(_) => vec![unfollowed(change, &schemas)],
        };
        let changes = subjects.into_iter().map(|subject| schemas.carry(change, subject));
        Ok(Passed { changes: changes.collect(), omissions })
    }

    pub(crate) fn hides_columns(&self) -> bool {
        self.specs.iter().any(|it| it.clauses.columns.is_some() || it.clauses.column_map.is_some())
    }

    fn pass_table(
        &self,
        database: &DatabaseDef,
        change: &TableChange,
        omissions: &mut Vec<String>,
    ) -> Result<Vec<Subject>> {
        let parent = |name: &TableName| {
            let chosen = self.choose(database, &[name]).ok()?.into_iter().next()?;
            is_alike(&chosen.0.clauses, &Clauses::default()).then(|| chosen.1[0].clone())
        };
        let mut reshaper = Reshaper { environment: &self.environment, parent: &parent, omissions };
        let mut befores = self.sides(database, change.before.as_ref())?;
        let mut subjects = Vec::new();

        let own = Sources::new(database, change.shapes().flat_map(TableShape::names));
        let sharer = |side: &Side<'_>| {
            change.shared_with.clone().or_else(|| self.other_source(&own, side.names.last()?))
        };

        for after in self.sides(database, change.after.as_ref())? {
            let same = befores.iter().position(|it| it.at == after.at);
            let before = same.or((befores.len() == 1).then_some(0)).map(|at| befores.remove(at));

            if let Some(before) = &before {
                refuse_escape(before, &after)?;
            }
            let mut mapped = reshaper.reshape(change, before.as_ref(), Some(&after))?;

            if mapped.before != mapped.after || mapped.rows != RowEffect::Kept {
                mapped.partitions = self.partitions(database, change, &after)?;
                mapped.shared_with = sharer(before.as_ref().unwrap_or(&after));
                subjects.push(Subject::Table(mapped.into()));
            }
        }
        for before in befores {
            subjects.push(match &change.after {
                Some(_) => Subject::Unfollowed(Unfollowed::departure(before.names[0].clone())),
                None => {
                    let partitions = self.partitions(database, change, &before)?;
                    let mapped = reshaper.reshape(change, Some(&before), None)?;
                    let shared_with = sharer(&before);
                    Subject::Table(TableChange { partitions, shared_with, ..mapped }.into())
                }
            });
        }
        Ok(subjects)
    }

    fn sides<'s>(
        &'s self,
        database: &DatabaseDef,
        shape: Option<&'s TableShape>,
    ) -> Result<Vec<Side<'s>>> {
        let Some(shape) = shape else { return Ok(Vec::new()) };
        let chosen = self.choose(database, &Vec::from_iter(shape.names()))?;

        let side = |(spec, names, _): (&'s TableSpec, _, _)| Side {
            shape,
            clauses: &spec.clauses,
            at: &spec.at,
            names,
        };
        Ok(chosen.into_iter().map(side).collect())
    }

    fn partitions(
        &self,
        database: &DatabaseDef,
        change: &TableChange,
        root: &Side<'_>,
    ) -> Result<Vec<TableName>> {
        let mut partitions = Vec::new();

        for partition in &change.partitions {
            let names = Vec::from_iter([partition].into_iter().chain(root.shape.names()));
            partitions.extend(self.choose(database, &names)?.into_iter().map(|it| it.1[0].clone()));
        }
        Ok(partitions)
    }
}

fn unfollowed(change: &SchemaChange, schemas: &Schemas) -> Subject {
    let (operation, kind) = change.operation_and_kind();

    Subject::Unfollowed(Unfollowed {
        operation: operation.to_owned(),
        kind: kind.to_owned(),
        name: schemas.rename(change.names()[0]),
    })
}

/// Under its new name, another statement would let through what this one keeps back.
fn refuse_escape(before: &Side<'_>, after: &Side<'_>) -> Result<()> {
    if is_alike(before.clauses, after.clauses) || is_alike(before.clauses, &Clauses::default()) {
        return Ok(());
    }
    let problem = format!(
        "the table is now {0}, which the TABLE on line {1} takes with other clauses. Give {0} these \
         clauses too, or leave it out with TABLEEXCLUDE.",
        after.shape.name, after.at.line
    );
    let (at, table) = (before.at.clone(), before.shape.name.clone());
    Err(MappingError::Clause { at, table, problem }.into())
}
