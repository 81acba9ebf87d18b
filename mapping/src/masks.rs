//! Keeps a renamed column from passing its mask in a group that is not told of changes of schema.
//!
//! A COLMAP entry that names no column adds one, so a definition alone cannot show that a mask has
//! lost its column. The group therefore remembers the columns of the tables that have any hidden.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use ogg_core::schema::{DatabaseDef, TableDef};
use ogg_core::state_file;
use ogg_expression::{Environment, Name};
use ogg_params::{Clauses, ExtractParams, TableSpec};

use crate::shape::assignments;
use crate::{MappingError, Result, Tables};

pub struct Masks<'a> {
    /// Those that hide columns.
    trails: Vec<Tables<'a>>,
    path: PathBuf,
    /// By the name of the table, or of a partition's root.
    known: BTreeMap<String, Vec<String>>,
}

impl<'a> Masks<'a> {
    pub fn load(params: &'a ExtractParams, path: PathBuf) -> Result<Self> {
        let trails = params.trails.iter().filter(|_| !params.ddl.is_asked_for());
        let trails = trails.map(|it| Tables::new(it, Environment::default()));
        let known = state_file::load(&path).map_err(MappingError::State)?.unwrap_or_default();

        Ok(Self { trails: trails.filter(Tables::hides_columns).collect(), path, known })
    }

    /// Notes the tables that it does not know yet, as a rename may come before their first change.
    pub fn meet(&mut self, database: &DatabaseDef, tables: &[Arc<TableDef>]) -> Result<()> {
        let count = self.known.len();

        for table in tables {
            if !self.statements(database, table).is_empty() {
                self.known.entry(root(table)).or_insert_with(|| column_names(table));
            }
        }
        if self.known.len() > count { self.save() } else { Ok(()) }
    }

    /// Takes each definition before its rows.
    pub fn check(&mut self, database: &DatabaseDef, table: &TableDef) -> Result<()> {
        let statements = self.statements(database, table);
        if statements.is_empty() {
            return Ok(());
        }
        let (root, columns) = (root(table), column_names(table));

        match self.known.get(&root) {
            Some(known) if *known == columns => return Ok(()),
            Some(known) => {
                statements.iter().try_for_each(|it| refuse_renamed(it, table, known, &columns))?;
            }
            None => {}
        }
        self.known.insert(root, columns);
        self.save()
    }

    /// Those that hide some columns and let the others through.
    fn statements(&self, database: &DatabaseDef, table: &TableDef) -> Vec<&'a TableSpec> {
        let all = self.trails.iter().flat_map(|it| it.statements(database, table));

        all.filter(|TableSpec { clauses, .. }| {
            clauses.columns.as_ref().is_none_or(|choice| !choice.keeps)
                && clauses.column_map.as_ref().is_none_or(|map| map.use_defaults)
                && named(clauses).next().is_some()
        })
        .collect()
    }

    fn save(&self) -> Result<()> {
        let saved = state_file::save(&self.path, &self.known);
        Ok(saved.map_err(|error| MappingError::State(error.into()))?)
    }
}

fn root(table: &TableDef) -> String {
    table.ancestors.last().unwrap_or(&table.name).to_string()
}

fn column_names(table: &TableDef) -> Vec<String> {
    table.columns.iter().map(|it| it.name.clone()).collect()
}

/// The columns that do not pass as they are.
fn named(clauses: &Clauses) -> impl Iterator<Item = &Name> {
    let left_out = clauses.columns.iter().flat_map(|choice| &choice.names);
    left_out.chain(assignments(clauses).map(|it| &it.name)).map(|it| &it.item)
}

/// A new column may be a hidden one if that is gone, or has moved on and left its place to it.
fn refuse_renamed(
    spec: &TableSpec,
    table: &TableDef,
    old: &[String],
    new: &[String],
) -> Result<()> {
    let places = |columns: &[String]| {
        let find = |name: &Name| name.find(columns.iter().map(String::as_str));
        Vec::from_iter(named(&spec.clauses).map(find))
    };
    let (old_places, new_places) = (places(old), places(new));
    let is_unknown = |at: &usize| !old.contains(&new[*at]) && !new_places.contains(&Some(*at));

    for (was, is) in old_places.iter().zip(&new_places) {
        let Some(was) = *was else { continue };
        let first = old[..was].iter().filter(|it| new.contains(it)).count();
        let mut candidates = match is {
            Some(is) => first..*is,
            None => 0..new.len(),
        };

        if let Some(at) = candidates.find(is_unknown) {
            let problem = format!(
                "column {0}, which this statement names, may have been renamed to {1}. Hide {1} \
                 here, or let it through with COLMAP (USEDEFAULTS, {1} = {1}), and start the group again.",
                old[was], new[at]
            );
            let (at, table) = (spec.at.clone(), table.name.clone());
            return Err(MappingError::Clause { at, table, problem }.into());
        }
    }
    Ok(())
}
