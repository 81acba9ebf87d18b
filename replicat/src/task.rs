//! A SPECIALRUN task: a Replicat that applies the files of a load, and stops by itself.

use ogg_core::checkpoint::{ReplicatProgress, TaskState};
use ogg_core::position::TrailPosition;
use ogg_core::process::Process;
use ogg_params::ReplicatParams;

use crate::ReplicatError;

/// Points a task at its files. It goes on where it was in them, unless they are those of a new load.
pub fn prepare(
    process: &Process<ReplicatProgress>,
    params: &mut ReplicatParams,
) -> Result<(), ReplicatError> {
    let mut progress = process.progress();

    if progress.task.is_none() {
        return match params.task.is_stated || params.task.file.is_some() {
            true => Err(ReplicatError::NotATask(process.group.name.clone())),
            false => Ok(()),
        };
    }
    progress.trail = params.task.file.clone().unwrap_or(progress.trail);
    let header = progress.trail.first_header()?;
    let header = header.ok_or_else(|| ReplicatError::NoLoadFiles(progress.trail.clone()))?;

    if progress.read.trail != Some(header.trail) {
        progress.reposition(TrailPosition::start_of(header.seqno));
    }
    progress.task = Some(TaskState::Unfinished);

    // A task ends with its load. The source's clock must not decide whether that is applied.
    params.process.end.take_if(|end| end.is_runtime);
    Ok(process.save(progress)?)
}
