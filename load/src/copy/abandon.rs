//! Giving a load up.

use ogg_connectors::Durability;
use ogg_core::checkpoint::{Checkpoint, ReplicatProgress};
use ogg_core::home::Home;
use ogg_core::login::Login;

use super::finish::run_step;
use super::plan::{self, Plan};
use crate::Result;

/// The tables that an unfinished load has created lack their keys, indexes and triggers, and a later
/// REPLICATE would take them as they are. So they are emptied of their part of the rows, and finished.
pub fn abandon(home: &Home, replicat: &Checkpoint<ReplicatProgress>, target: &Login) -> Result<()> {
    let (mut fill, owner) = (ogg_connectors::fill(target)?, plan::owner(replicat));
    let progress = &replicat.progress;
    let is_unfinished = progress.awaits_load.is_some() || progress.passed_over().next().is_some();
    let schema = Plan::load(home, &replicat.group)?.unwrap_or_default().schema;
    let mut created = Vec::new();

    for table in schema.created.iter().filter(|_| is_unfinished) {
        created.extend(fill.describe(table)?);
    }
    if !created.is_empty() {
        fill.begin()?;
        fill.empty(&Vec::from_iter(&created))?;
        fill.commit(Durability::Durable)?;

        let mut connection = ogg_connectors::schema(target)?;

        for step in [&schema.before_rows, &schema.indexes, &schema.after_rows].into_iter().flatten()
        {
            run_step(connection.as_mut(), &owner, step)?;
        }
    }
    plan::forget(home, replicat, fill.as_mut())
}
