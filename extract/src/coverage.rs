//! Holds the TABLE parameters against what the source really captures, so that no table is left out
//! in silence: one that is named outright stops the group, and one that a wildcard matches is reported.

use ogg_connectors::{CaptureState, ListedTable, Selection};
use ogg_core::message::{Code, Message};
use ogg_core::schema::DatabaseDef;
use ogg_params::{ExtractParams, TableSpec};

use crate::ExtractError;

/// The tables that `specs` choose.
pub fn selection<'a>(
    params: &ExtractParams,
    specs: impl IntoIterator<Item = &'a TableSpec>,
) -> Selection {
    let included = specs.into_iter().map(|spec| spec.pattern.clone()).collect();
    Selection { included, excluded: params.excluded.clone() }
}

pub fn all_specs(params: &ExtractParams) -> impl Iterator<Item = &TableSpec> {
    params.trails.iter().flat_map(|trail| &trail.tables)
}

/// Returns the warnings that hold now.
pub fn check(
    params: &ExtractParams,
    database: &DatabaseDef,
    tables: &[ListedTable],
) -> Result<Vec<Message>, ExtractError> {
    let mut warnings = Vec::new();

    for spec in all_specs(params) {
        let TableSpec { pattern, at, .. } = spec;
        let chosen = selection(params, [spec]);
        let matched: Vec<_> =
            tables.iter().filter(|table| chosen.includes(database, table.names())).collect();
        let mut problems = matched.iter().filter_map(|table| problem(table));

        if pattern.has_wildcard() {
            warnings.extend(problems.map(|problem| format!("{at}: {problem}")));
            warnings.extend(
                matched
                    .is_empty()
                    .then(|| format!("{at}: {pattern} matches no table of the source.")),
            );
        } else if matched.is_empty() {
            return Err(ExtractError::NoSuchTable {
                at: at.clone(),
                pattern: Box::new(pattern.clone()),
            });
        } else if let Some(problem) = problems.next() {
            return Err(ExtractError::NotCaptured { at: at.clone(), problem });
        }
    }
    Ok(warnings.into_iter().map(|text| Message::warning(Code::TABLE_NOT_CAPTURED, text)).collect())
}

fn problem(table: &ListedTable) -> Option<String> {
    let name = &table.name;

    match &table.capture {
        CaptureState::Captured => None,
        CaptureState::NotEnabled => Some(format!(
            "table {name} is not captured. Run ADD TRANDATA {name} and copy the rows that it already has to \
             the target, or leave it out with TABLEEXCLUDE."
        )),
        CaptureState::Impossible(reason) => Some(format!(
            "table {name} is not captured, because {reason}. Leave it out with TABLEEXCLUDE."
        )),
    }
}
