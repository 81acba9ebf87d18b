//! Ties what the home believes of a reload to the target, which may be restored from a backup.
//!
//! Replicat passes over a table's changes while it is reloaded, so a backup from that time has a
//! checkpoint row that is ahead of the table. A stamp is durable in the target before the home notes it.

use ogg_connectors::{Durability, Fill, Ledger};
use ogg_core::checkpoint::ReplicatProgress;
use ogg_core::position::Identity;

use super::plan::Plan;
use crate::{Result, Stream};

/// Commits a new one. Call it outside a transaction.
pub(super) fn stamp(
    fill: &mut dyn Fill,
    owner: &str,
    progress: &ReplicatProgress,
    plan: &Plan,
) -> Result<Identity> {
    let kept = progress.reloaded.iter().map(|(_, stamp)| *stamp).chain(plan.way_back.stamp);

    fill.begin()?;
    let stamp = fill.ledger()?.stamp(owner, &Vec::from_iter(kept))?;
    fill.commit(Durability::Durable)?;
    Ok(stamp)
}

/// For a target whose tables have all been made equal to the source's.
pub fn restore_stamps(stream: &Stream) -> Result<()> {
    if stream.progress.reloaded.is_empty() {
        return Ok(());
    }
    let owner = Ledger::owner(&stream.replicat, &stream.progress);
    let mut fill = ogg_connectors::fill(&stream.target)?;

    fill.ledger()?.create()?;
    fill.begin()?;

    for (_, stamp) in &stream.progress.reloaded {
        fill.ledger()?.restore_stamp(&owner, *stamp)?;
    }
    Ok(fill.commit(Durability::Durable)?)
}
