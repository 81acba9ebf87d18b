//! How one source table's columns and key meet those of one target table.
//!
//! Columns meet by name. A source column with nowhere to go is an error, unless the source computes
//! it from the others, in which case nothing is lost.

use std::sync::Arc;

use ogg_connectors::{Route, RouteId, TargetTable};
use ogg_core::names::TableName;
use ogg_core::row::Image;
use ogg_core::schema::{Column, Derivation, TableDef};
use ogg_core::stats::Flow;
use ogg_params::MapSpec;

use crate::error::MappingError;

/// A row without a key is named by this many of its columns.
const SHOWN_COLUMNS_MAX: usize = 8;

#[derive(Debug)]
pub struct Mapping {
    pub route: Route,
    pub flow: Flow,
    pub spec: MapSpec,
    /// The partitioned table that the MAP matched, if it is not the source table itself.
    pub through_ancestor: Option<TableName>,
}

impl Mapping {
    pub fn new(
        id: RouteId,
        spec: &MapSpec,
        source: &Arc<TableDef>,
        matched_name: &TableName,
        target: TargetTable,
        same_engine: bool,
    ) -> Result<Self, Box<MappingError>> {
        let through_ancestor = Some(matched_name).filter(|&name| *name != source.name).cloned();
        let columns = meet_columns(source, &target)?;
        let (matched, unique) = choose_match(source, &target, &columns, through_ancestor.is_some());

        Ok(Self {
            flow: Flow { output: None, source: source.name.clone(), target: target.name.clone() },
            route: Route {
                id,
                source: source.clone(),
                same_engine,
                target,
                columns,
                matched,
                unique,
            },
            spec: spec.clone(),
            through_ancestor,
        })
    }

    /// Whether the target can find a row without reading the whole table.
    pub fn is_indexed(&self) -> bool {
        let Route { target, columns, matched, .. } = &self.route;
        let is_matched = |target_column: &usize| {
            matched.iter().any(|&source| columns[source] == Some(*target_column))
        };

        self.route.unique
            || target.indexes.iter().any(|index| index.first().is_some_and(is_matched))
    }

    /// Names a row for a message: `id = 4711`.
    pub fn show_key(&self, image: Image<'_>) -> String {
        let TableDef { columns, key, .. } = &*self.route.source;
        let cells = columns.iter().zip(image.padded()).enumerate();

        let shown = cells
            .filter(|(at, _)| key.contains(at) || (key.is_empty() && *at < SHOWN_COLUMNS_MAX))
            .map(|(_, (column, cell))| {
                format!("{} = {}", column.name, cell.shown(column.data_type))
            });
        shown.collect::<Vec<_>>().join(", ")
    }
}

/// For each source column, the target column that it is written to.
fn meet_columns(
    source: &TableDef,
    target: &TargetTable,
) -> Result<Vec<Option<usize>>, Box<MappingError>> {
    let meet = |column: &Column| {
        let found = namesake(column, source, target);
        let one_sided = |generated_in: &str, plain_in: &str| MappingError::GeneratedOnOneSide {
            column: format!("{} of {}", column.name, source.name),
            generated_in: generated_in.to_owned(),
            plain_in: plain_in.to_owned(),
        };

        match (column.derivation, found.map(|at| target.columns[at].column.derivation.is_none())) {
            (Derivation::None, None) => Err(MappingError::NoColumn {
                column: column.name.clone(),
                from: source.name.clone(),
                to: target.name.clone(),
            }),
            (Derivation::None, Some(false)) => Err(one_sided("the target", "the source")),
            (Derivation::GeneratedUnlogged, Some(true)) => {
                Err(one_sided("the source, which does not log it,", "the target"))
            }
            (_, Some(true)) => Ok(found),
            _ => Ok(None),
        }
        .map_err(Box::new)
    };
    source.columns.iter().map(meet).collect()
}

/// By exact name, else ignoring case where that leaves no doubt on either side.
fn namesake(column: &Column, source: &TableDef, target: &TargetTable) -> Option<usize> {
    let names = || target.columns.iter().map(|it| &it.column.name);
    let alike = |name: &&String| name.eq_ignore_ascii_case(&column.name);

    names().position(|name| *name == column.name).or_else(|| {
        let rivals = source.columns.iter().map(|it| &it.name).chain(names()).filter(alike).count();
        names().position(|name| alike(&name)).filter(|_| rivals == 2)
    })
}

/// The source columns that find a row, and whether they are a key on both sides.
fn choose_match(
    source: &TableDef,
    target: &TargetTable,
    columns: &[Option<usize>],
    merged: bool,
) -> (Vec<usize>, bool) {
    let key_targets: Option<Vec<usize>> =
        source.key.iter().map(|&column| columns[column]).collect();
    let mut key = source.key.clone();
    key.sort_unstable();

    match key_targets.filter(|targets| !targets.is_empty()) {
        Some(targets)
            if target
                .unique_keys
                .iter()
                .any(|unique| unique.iter().all(|it| targets.contains(it))) =>
        {
            (key, true)
        }
        // A key that the target does not enforce is used only for want of more. It may be newer than
        // the rows, or hold within one partition only.
        Some(_) if !source.full_before && !merged => (key, false),
        _ => ((0..columns.len()).filter(|&column| columns[column].is_some()).collect(), false),
    }
}
