//! Giving a load up. No row is deleted, as nothing can prove that it is still one of ours.

use std::collections::BTreeSet;

use ogg_connectors::{Fill, Ledger};
use ogg_core::checkpoint::{Checkpoint, ReplicatProgress};
use ogg_core::home::Home;
use ogg_core::login::Login;
use ogg_core::names::TableName;

use super::plan::{self, Done, Plan};
use super::turn;
use crate::Result;

/// The tables that an unfinished load has created lack their keys, indexes and triggers, and a later
/// REPLICATE would take them as they are. So they are finished. Returns what the operator must know
/// of them, in whole sentences.
pub fn abandon(
    home: &Home,
    replicat: &Checkpoint<ReplicatProgress>,
    target: &Login,
) -> Result<Vec<String>> {
    let (group, progress) = (&replicat.group, &replicat.progress);
    let (mut fill, owner) = (ogg_connectors::fill(target)?, Ledger::owner(group, progress));
    let is_unfinished = progress.awaits_load.is_some() || progress.passed_over().next().is_some();
    let plan = Plan::load(home, group)?.unwrap_or_default();
    let (schema, mut warnings) = (&plan.schema, Vec::new());

    if is_unfinished && has_made_tables(fill.as_mut(), &plan)? {
        turn::await_forerunner(fill.as_mut(), &owner)?;
        warnings.extend(partly_loaded(fill.as_mut(), &owner, &plan)?);
        let mut connection = ogg_connectors::schema(target)?;

        for step in &schema.before_rows {
            connection.run(&owner, step)?;
        }
        // A part of the rows may well fail a constraint.
        for step in schema.indexes.iter().chain(&schema.after_rows) {
            match connection.run(&owner, step) {
                Err(error) if error.is_passing() => return Err(error.into()),
                Err(error) => {
                    warnings.push(format!("{error} To create it later, run: {}", step.sql.trim()));
                    connection = ogg_connectors::schema(target)?;
                }
                Ok(()) => {}
            }
        }
    }
    fill.ledger()?.clear_stamps(&owner)?;
    plan::forget(home, group, progress, fill.as_mut()).map(|()| warnings)
}

fn has_made_tables(fill: &mut dyn Fill, plan: &Plan) -> Result<bool> {
    for table in &plan.schema.created {
        if fill.describe(table)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn partly_loaded(fill: &mut dyn Fill, owner: &str, plan: &Plan) -> Result<Option<String>> {
    let done = Done::read(fill, owner)?;
    let begun = plan.tables.iter().filter(|table| done.is_begun(table));
    let filled = BTreeSet::from_iter(begun.flat_map(|table| &table.targets));

    let tables = plan.schema.created.iter().filter(|table| filled.contains(table));
    let tables = Vec::from_iter(tables.map(TableName::to_string)).join(", ");

    Ok((!tables.is_empty() && plan.complete_at(&done).is_none()).then(|| {
        format!(
            "The load was not finished, and the rows that it gave to {tables} stay. Drop those \
             tables before you replicate to this target again, or add REPLACE."
        )
    }))
}
