//! Adding and moving a pump, which is placed in its source trail as a Replicat is.

use ogg_core::checkpoint::{ExtractProgress, ExtractSource, SourcePoint};
use ogg_core::names::Group;
use ogg_core::position::TrailPosition;
use ogg_core::trail::TrailName;

use super::{Context, define, position, trails};
use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::{AddPump, Alter, Begin, Reply, group};

pub fn add(context: &Context, command: AddPump) -> Result<Reply> {
    let (home, AddPump { group, trail, begin, settings }) = (&context.home, command);
    let lock = HomeLock::take(home)?;
    let first = trails::first_seqno(home, &trail);

    let (start, skip) = match begin {
        Some(begin) => {
            let reader = group::identity::<ExtractProgress>(&group);
            position::in_trail(context, &lock, &reader, &trail, first, begin)?
        }
        None => (TrailPosition::start_of(first), None),
    };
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
        let (mut begin, mut current) = (command.begin, before.seqno);
        let trail = command.source_trail.as_ref().unwrap_or(source);

        // A position in one trail means nothing in another.
        if !trail.is_same_trail(source) {
            current = trails::first_seqno(home, trail);
            begin = begin.or(Some(Begin::Trail { seqno: None, rba: None }));
        }
        progress.source = ExtractSource::Trail(trail.clone());
        progress.local_trails().try_for_each(|output| refuse_loop(&progress, &output.name))?;
        let mut moved = None;

        if let Some(begin) = begin {
            let (position, skip) =
                position::in_trail(context, &lock, group, trail, current, begin)?;
            progress.reposition(SourcePoint::unread(position));
            progress.skip = skip;
            moved = Some(define::repositioned(group, before, position));
        }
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
