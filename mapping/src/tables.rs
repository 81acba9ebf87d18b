//! Resolves the TABLE statements of one trail for each source table.
//!
//! A table is written once under each name. Where two statements would write it under the same one,
//! one with clauses wins over one without, so that no wildcard lets past what a clause keeps out.

use std::sync::Arc;

use ogg_core::names::TableName;
use ogg_core::pattern::{NamePattern, TablePattern};
use ogg_core::schema::{DatabaseDef, TableDef};
use ogg_expression::Environment;
use ogg_params::{TableSpec, TrailParams};

use crate::index::Index;
use crate::mapper::Statement;
use crate::{Connection, Mapper, MappingError, Result, events};

pub struct Tables<'a> {
    specs: &'a [TableSpec],
    /// Of the statements that have a TARGET, the source and that.
    renaming: Vec<(&'a TablePattern, &'a TablePattern)>,
    index: Index<'a>,
    environment: Environment,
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
    /// Whether TARGET may bring other tables to the same name.
    pub may_be_shared: bool,
}

impl<'a> Tables<'a> {
    pub fn new(trail: &'a TrailParams, environment: Environment) -> Self {
        let index = Index::new(trail.tables.iter().map(|spec| &spec.pattern), &trail.excluded);
        let renaming =
            trail.tables.iter().filter_map(|it| Some((&it.pattern, it.target.as_ref()?)));

        Self { specs: &trail.tables, renaming: renaming.collect(), index, environment }
    }

    pub fn resolve(
        &self,
        database: &DatabaseDef,
        table: &Arc<TableDef>,
        connection: &mut dyn Connection,
    ) -> Result<Vec<Captured>> {
        let mut chosen: Vec<(&TableSpec, Vec<TableName>, bool)> = Vec::new();
        let specs = self.index.find(database, table).into_iter().map(|number| &self.specs[number]);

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

            match (rival.clauses.to_string(), spec.clauses.to_string()) {
                (first, second) if second.is_empty() || first == second => {}
                (first, _) if first.is_empty() => (*rival, *rival_names) = (spec, names),
                _ => {
                    let (at, other) = (spec.at.clone(), rival.at.clone());
                    return Err(
                        MappingError::TwoTables { at, other, table: table.name.clone() }.into()
                    );
                }
            }
        }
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
            let may_be_shared = self.is_shared(database, &matched, &renamed);
            mapper.check_shared_cascades(|| may_be_shared)?;

            Ok(Captured { mapper, matched, renamed, takes_truncates, may_be_shared })
        });
        captured.collect()
    }

    /// Whether a TARGET can lead a table other than `matched` to the name `renamed`.
    fn is_shared(&self, database: &DatabaseDef, matched: &TableName, renamed: &TableName) -> bool {
        let matches =
            |it: &TablePattern, name| it.matches(&database.name, name, database.name_case);

        self.renaming.iter().any(|(source, target)| {
            let keeps_apart =
                |from: &NamePattern, to: &NamePattern| to.has_wildcard() || !from.has_wildcard();
            let is_own = matches(source, matched)
                && target.spell(matched, database.name_case) == *renamed
                && keeps_apart(&source.schema, &target.schema)
                && keeps_apart(&source.table, &target.table);
            let leads_there = match source.exact(database.name_case) {
                Some(name) => target.spell(&name, database.name_case) == *renamed,
                None => matches(target, renamed),
            };

            leads_there && !is_own
        })
    }
}

/// The table's name in the trail, then those of its ancestors up to the last that TARGET renames.
fn output_names(spec: &TableSpec, database: &DatabaseDef, table: &TableDef) -> Vec<TableName> {
    let Some(target) = &spec.target else { return table.names().cloned().collect() };
    let is_matched =
        |name: &TableName| spec.pattern.matches(&database.name, name, database.name_case);
    let count = table
        .names()
        .enumerate()
        .filter(|(_, name)| is_matched(name))
        .last()
        .map_or(1, |(at, _)| at + 1);

    let rename = |name: &TableName| match is_matched(name) {
        true => target.spell(name, database.name_case),
        false => name.clone(),
    };
    table.names().take(count).map(rename).collect()
}
