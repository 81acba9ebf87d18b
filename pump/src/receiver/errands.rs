//! Carrying out a load task's errands. A peer can remove only the files that it has sent itself.

use ogg_core::remote::PeerName;
use ogg_core::trail::{TrailError, TrailName};

use super::owner::{self, Owner};
use super::{End, Shared};
use crate::Errand;
use crate::protocol::Refusal;

/// Returns whether it is done.
pub fn run(
    shared: &Shared,
    peer: &PeerName,
    shown: &TrailName,
    errand: Errand,
) -> Result<bool, End> {
    let group = match errand {
        Errand::Task(replicat, step) => {
            return Ok(shared.site.run_task(&replicat, step).map_err(Refusal::Final)?);
        }
        Errand::Remove(group) => group,
    };
    let folders = shared.site.output_folders().map_err(Refusal::Passing)?;
    let trail = owner::confine(shown, shared.home.root(), &folders)?;

    match Owner::of(&trail)? {
        Some(owner) if owner.peer == *peer && owner.group == group => match trail.remove_files() {
            // The connection that wrote them may take a moment to end.
            Err(TrailError::Busy(_)) => Ok(false),
            outcome => Ok(outcome.map(|()| true)?),
        },
        None if trail.seqnos()?.is_empty() => Ok(true),
        _ => Err(owner::taken(shown).into()),
    }
}
