//! Keeps a load apart from its forerunner, whose last COMMIT may still be on its way when it is dead.
//!
//! Each transaction takes the turn, an entry in the ledger, before it commits. A run takes it once
//! before it reads the ledger, which then says all that any earlier run will ever have done.

use ogg_connectors::{Durability, Fill};

use crate::Result;

const TURN: &str = "turn";

/// Call it outside a transaction.
pub fn await_forerunner(fill: &mut dyn Fill, owner: &str) -> Result<()> {
    let mut ledger = fill.ledger()?;
    ledger.create()?;

    match ledger.get(owner, TURN)? {
        Some(_) => Ok(ledger.lock(owner, TURN)?),
        None => Ok(ledger.add(owner, TURN, "")?),
    }
}

pub fn commit(fill: &mut dyn Fill, owner: &str, wanted: Durability) -> Result<()> {
    fill.ledger()?.lock(owner, TURN)?;
    Ok(fill.commit(wanted)?)
}
