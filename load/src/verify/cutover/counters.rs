//! Making the target's sequences go on after the source's, under the names that the mapping gives.

use std::collections::{BTreeMap, BTreeSet};

use ogg_connectors::{Counter, Cutover};
use ogg_core::names::TableName;

use super::{list, own_feeds};
use crate::Result;
use crate::verify::outcome::CutOver;
use crate::verify::plan::Plan;

/// The source's counters, but for those that can number only a table that is not carried.
pub fn of(source: &mut dyn Cutover, plan: &Plan) -> Result<Vec<Counter>> {
    let schemas = own_feeds(plan).map(|feed| feed.table.definition.name.schema.clone());
    let mut counters = source.counters(&Vec::from_iter(BTreeSet::from_iter(schemas)))?;

    counters.retain(|it| it.sequence.is_some() || !target_columns(it, plan).is_empty());
    Ok(counters)
}

/// A sequence that no column owns is looked for in the schema that the tables beside it go to.
pub fn advance(
    counters: &[Counter],
    plan: &Plan,
    target: &mut dyn Cutover,
    answer: &mut CutOver,
) -> Result<()> {
    let schemas = BTreeMap::from_iter(
        own_feeds(plan).map(|it| (&it.table.definition.name.schema, &it.target().name.schema)),
    );
    let mut lacking = BTreeSet::new();

    for counter in counters {
        let sequence = counter.sequence.as_ref().map(|name| {
            TableName::new(*schemas.get(&name.schema).unwrap_or(&&name.schema), &name.table)
        });
        let mut columns = Vec::from_iter(target_columns(counter, plan).into_iter().map(Some));
        let is_expected = !columns.is_empty() || counter.column.is_none();

        if columns.is_empty() {
            columns.push(None);
        }
        for column in columns {
            let counter = Counter { sequence: sequence.clone(), column, last: counter.last };

            if target.advance(&counter)? {
                answer.sequences_advanced += 1;
            } else if is_expected {
                lacking.extend(counter.sequence.or(counter.column.map(|(table, _)| table)));
            }
        }
    }
    if !lacking.is_empty() {
        answer.notes.push(format!("The target has no sequence to advance for {}.", list(&lacking)));
    }
    Ok(())
}

/// The columns that the values of a self-numbering column are written to.
fn target_columns(counter: &Counter, plan: &Plan) -> BTreeSet<(TableName, String)> {
    let Some((table, column)) = &counter.column else { return BTreeSet::new() };
    let feeds = own_feeds(plan).filter_map(|feed| {
        let depth = feed.table.definition.names().position(|name| name == table)?;
        Some((feed.passage.route(), depth))
    });

    let written = feeds.filter_map(|(route, depth)| {
        let names = route.source.columns.iter().map(|it| &it.name);
        let at = names.clone().position(|name| name == column);
        let at = at.or_else(|| names.clone().position(|name| name.eq_ignore_ascii_case(column)))?;
        let column = &route.target.columns[route.columns[at]?].column.name;

        // The counter of a partitioned table is that of the target's, if that is partitioned too.
        let above = route.target.ancestors.iter().take(depth).next_back();
        Some((above.unwrap_or(&route.target.name).clone(), column.clone()))
    });
    written.collect()
}
