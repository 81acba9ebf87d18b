//! Adding and moving a pump, which is placed in its source trail as a Replicat is.

use ogg_core::checkpoint::{ExtractProgress, ExtractSource, SourcePoint};
use ogg_core::names::Group;
use ogg_core::trail::TrailName;

use super::{Context, define, position};
use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::{AddPump, Alter, Reply, group};

pub fn add(context: &Context, command: AddPump) -> Result<Reply> {
    let (home, AddPump { group, trail, begin, settings }) = (&context.home, command);
    let lock = HomeLock::take(home)?;
    let reader = group::identity::<ExtractProgress>(&group);
    let (start, skip) = position::of_new_reader(context, &lock, &reader, &trail, begin)?;
    let progress = ExtractProgress { skip, ..ExtractProgress::of_pump(trail, start) };

    define::create(home, &lock, group, progress, &settings)
}

/// `source` is the trail that the pump reads now.
pub fn alter(context: &Context, group: &Group, source: &TrailName, command: &Alter) -> Result<()> {
    let home = &context.home;
    let lock = HomeLock::take(home)?;

    let moved = group::edit::<ExtractProgress, _>(home, &group.name, |checkpoint| {
        let mut progress = checkpoint.progress.clone();
        let before = progress.read.trail_point().position;
        let trail = command.source_trail.as_ref().unwrap_or(source);

        progress.source = ExtractSource::Trail(trail.clone());
        progress.local_trails().try_for_each(|output| refuse_loop(&progress, &output.name))?;

        let place = (source, before.seqno);
        let start =
            position::of_moved_reader(context, &lock, group, place, trail, command.begin.clone())?;

        if let Some((position, skip)) = start {
            progress.reposition(SourcePoint::unread(position));
            progress.skip = skip;
        }
        let moved = start.map(|(position, _)| define::repositioned(group, before, position));
        progress.trails.iter_mut().for_each(|trail| trail.roll_over |= command.roll_over);

        command.settings.apply(checkpoint);
        checkpoint.advance(progress);
        Ok(moved)
    })?;

    moved.into_iter().for_each(|message| context.record(&message));
    Ok(())
}

/// A pump that wrote its own source would fill the disk.
pub fn refuse_loop(progress: &ExtractProgress, output: &TrailName) -> Result<()> {
    match progress.source_trail().filter(|source| source.is_same_trail(output)) {
        Some(_) => Err(Error::PumpLoop(output.clone())),
        None => Ok(()),
    }
}
