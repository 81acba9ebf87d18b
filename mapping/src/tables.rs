//! Resolves the TABLE statements of one trail for each source table.
//!
//! A table is written once under each name. Where two statements would write it under the same one,
//! one with clauses wins over one without, so that no wildcard lets past what a clause keeps out.

use std::sync::{Arc, OnceLock};

use ogg_core::names::TableName;
use ogg_core::schema::{DatabaseDef, TableDef};
use ogg_core::selection::Selection;
use ogg_expression::Environment;
use ogg_params::{TableSpec, TrailParams};

use crate::mapper::Statement;
use crate::sharing::{Sources, Targets};
use crate::{Connection, Mapper, MappingError, Result, events};

pub struct Tables<'a> {
    pub(crate) specs: &'a [TableSpec],
    pub(crate) sources: Selection,
    /// Made when first needed.
    targets: OnceLock<Targets>,
    pub(crate) environment: Environment,
}

/// One way of a table into a trail.
#[derive(Debug, Clone)]
pub struct Captured {
    pub mapper: Mapper,
    /// The name that the statement matched, which may be an ancestor's, and what it becomes.
    pub matched: TableName,
    pub renamed: TableName,
    /// A truncate is captured unless told otherwise: it is for Replicat to ask what to do with it.
    pub takes_truncates: bool,
}

impl<'a> Tables<'a> {
    pub fn new(trail: &'a TrailParams, environment: Environment) -> Self {
        let sources = Selection::new(trail.tables.iter().map(|it| &it.pattern), &trail.excluded);
        Self { specs: &trail.tables, sources, targets: OnceLock::new(), environment }
    }

    /// The statements that take a table.
    pub fn statements(&self, database: &DatabaseDef, table: &TableDef) -> Vec<&'a TableSpec> {
        self.sources.find(database, table.names()).into_iter().map(|at| &self.specs[at]).collect()
    }

    /// Takes a table's name and those of its ancestors. Gives each statement that writes it, with the
    /// names that it then has, and whether its truncates are taken.
    pub(crate) fn choose(
        &self,
        database: &DatabaseDef,
        table: &[&TableName],
    ) -> Result<Vec<(&'a TableSpec, Vec<TableName>, bool)>> {
        let mut chosen: Vec<(&TableSpec, Vec<TableName>, bool)> = Vec::new();
        let numbers = self.sources.find(database, table.iter().copied());
        let specs = numbers.into_iter().map(|at| &self.specs[at]);

        for spec in specs.filter(|spec| !events::drops_records(&spec.clauses)) {
            let names = output_names(spec, database, table);
            let truncates = spec.switches.truncates != Some(false);
            let is_rival = |other: &[TableName]| {
                other[0] == names[0] && (other.last() == names.last() || spec.target.is_none())
            };

            let Some((rival, rival_names, takes_truncates)) =
                chosen.iter_mut().find(|it| is_rival(&it.1))
            else {
                chosen.push((spec, names, truncates));
                continue;
            };
            *takes_truncates |= truncates;

            // Only a wildcard's switches are passed over, and not for those of the same wildcard.
            let yields = |loser: &TableSpec, winner: &TableSpec| {
                let operations = |it: &TableSpec| {
                    (it.switches.inserts, it.switches.updates, it.switches.deletes)
                };
                (loser.pattern.has_wildcard() && !loser.pattern.repeats(&winner.pattern))
                    || operations(loser) == operations(winner)
            };

            match (rival.clauses.to_string(), spec.clauses.to_string()) {
                (first, second)
                    if (second.is_empty() || first == second) && yields(spec, rival) => {}
                (first, second)
                    if first.is_empty() && !second.is_empty() && yields(rival, spec) =>
                {
                    (*rival, *rival_names) = (spec, names)
                }
                _ => {
                    let (at, other) = (spec.at.clone(), rival.at.clone());
                    return Err(
                        MappingError::TwoTables { at, other, table: table[0].clone() }.into()
                    );
                }
            }
        }
        Ok(chosen)
    }

    pub fn resolve(
        &self,
        database: &DatabaseDef,
        table: &Arc<TableDef>,
        connection: &mut dyn Connection,
    ) -> Result<Vec<Captured>> {
        let chosen = self.choose(database, &Vec::from_iter(table.names()))?;

        let captured = chosen.into_iter().map(|(spec, names, takes_truncates)| {
            let statement = Statement {
                clauses: &spec.clauses,
                switches: spec.switches,
                at: &spec.at,
                is_for_exceptions: false,
                environment: &self.environment,
            };
            let mapper = statement.compile_table(table, &names, connection)?;
            let matched = table.names().nth(names.len() - 1).unwrap_or(&table.name).clone();

            let renamed = names[names.len() - 1].clone();
            mapper.check_shared_cascades(|| {
                Ok(self.other_source(&Sources::new(database, table.names()), &renamed))
            })?;

            Ok(Captured { mapper, matched, renamed, takes_truncates })
        });
        captured.collect()
    }

    /// Fails if the trail may have rows under the name of `captured` that `truncated` did not have.
    pub fn check_truncate(&self, captured: &Captured, truncated: &Sources<'_>) -> Result<()> {
        let Some(other) = self.other_source(truncated, &captured.renamed) else { return Ok(()) };
        let (table, target) = (captured.matched.clone(), captured.renamed.clone());

        Err(MappingError::SharedTruncate { table, target, other }.into())
    }

    pub(crate) fn other_source(&self, own: &Sources<'_>, renamed: &TableName) -> Option<String> {
        let targets = self.targets.get_or_init(|| {
            let writing = self.specs.iter().enumerate();
            let writing = writing.filter(|(_, spec)| !events::drops_records(&spec.clauses));
            Targets::new(&self.sources, writing.map(|(at, spec)| (at, spec.target.as_ref())))
        });
        targets.other_source(&self.sources, own, own.database, renamed)
    }
}

/// The table's name in the trail, then those of its ancestors up to the last that TARGET renames.
fn output_names(spec: &TableSpec, database: &DatabaseDef, table: &[&TableName]) -> Vec<TableName> {
    let names = table.iter().copied();
    let Some(target) = &spec.target else { return names.cloned().collect() };
    let is_matched =
        |name: &TableName| spec.pattern.matches(&database.name, name, database.name_case);
    let count = names.clone().rposition(is_matched).map_or(1, |at| at + 1);

    let rename = |name: &TableName| match is_matched(name) {
        true => target.spell(name, database.name_case),
        false => name.clone(),
    };
    names.take(count).map(rename).collect()
}
