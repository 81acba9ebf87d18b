//! ALTER: moving a stopped group, and changing its settings.

use std::fmt::Display;

use ogg_core::checkpoint::{ExtractProgress, ReplicatProgress};
use ogg_core::message::{Code, Message};
use ogg_core::names::{Group, GroupKind};
use ogg_core::state_file;

use crate::commands::{Context, position, pumps};
use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::{Alter, Begin, GroupSettings, Reply, group};

pub fn alter(context: &Context, command: &Alter) -> Result<Reply> {
    let Alter { groups, begin, roll_over, trail, source_trail, settings } = command;
    let names_trail = trail.is_some() || source_trail.is_some();

    if begin.is_none() && !roll_over && !names_trail && *settings == GroupSettings::default() {
        return Err(Error::NothingToAlter);
    }
    let altered = context.for_each(groups.select(&context.home)?, |group| {
        let wrong_kind =
            |option, remedy| Err(Error::WrongKind { option, group: group.clone(), remedy });

        let pumped = match group.kind {
            GroupKind::Extract => {
                let checkpoint = group::checkpoint::<ExtractProgress>(&context.home, &group.name)?;
                checkpoint.progress.source_trail().cloned()
            }
            GroupKind::Replicat => None,
        };

        match group.kind {
            _ if (begin.is_some() || *roll_over) && group::is_task(&context.home, group) => {
                wrong_kind("A position", "A task reads a whole load.")
            }
            _ if source_trail.is_some() && pumped.is_none() => {
                wrong_kind("EXTTRAILSOURCE", "It is for a pump, which is added with that option.")
            }
            GroupKind::Extract if trail.is_some() => wrong_kind(
                "EXTTRAIL",
                "Use ADD EXTTRAIL and DELETE EXTTRAIL for the trails that it writes.",
            ),
            GroupKind::Replicat if *roll_over => {
                wrong_kind("ROLLOVER", "Alter the Extract that writes the trail.")
            }
            GroupKind::Extract => match &pumped {
                Some(source) => pumps::alter(context, group, source, command),
                None => alter_extract(context, group, command),
            },
            GroupKind::Replicat => alter_replicat(context, group, command),
        }
    });
    altered.map(Reply::Altered)
}

pub fn alter_extract(context: &Context, group: &Group, command: &Alter) -> Result<()> {
    let (home, name) = (&context.home, &group.name);
    group::require_stopped(home, group)?;

    let mut before = group::checkpoint::<ExtractProgress>(home, name)?;
    let locate = |begin| {
        position::note_let_go(home, &HomeLock::take(home)?, &before)?;
        command.settings.apply(&mut before);
        position::in_source(
            context,
            name,
            &before.parameter_path(home),
            Some(&before.progress),
            begin,
        )
    };
    let start = command.begin.clone().map(locate).transpose()?;

    let moved = group::edit::<ExtractProgress, _>(home, name, |checkpoint| {
        let mut progress = checkpoint.progress.clone();
        let mut moved = None;

        if let Some(start) = start {
            // The group may have run while the source was asked, and let go of that position.
            if progress != before.progress {
                return Err(Error::Busy(home.checkpoint(group)));
            }
            if command.begin == Some(Begin::Now) {
                let afresh = ExtractProgress::new(start.registration, start.point.clone());
                progress.source = afresh.source;
                state_file::save(&home.memo(name), &start.memo)?;
            } else if progress.log().is_none_or(|log| log.registration != start.registration) {
                return Err(Error::AnotherSource(name.clone()));
            }
            moved = Some(repositioned(group, progress.read.position.csn, start.point.position.csn));
            progress.reposition(start.point);
            progress.skip = start.skip;
        }
        progress.trails.iter_mut().for_each(|trail| trail.roll_over |= command.roll_over);

        command.settings.apply(checkpoint);
        checkpoint.advance(progress);
        Ok(moved)
    })?;

    moved.into_iter().for_each(|message| context.record(&message));
    Ok(())
}

fn alter_replicat(context: &Context, group: &Group, command: &Alter) -> Result<()> {
    let home = &context.home;
    let lock = HomeLock::take(home)?;

    let moved = group::edit::<ReplicatProgress, _>(home, &group.name, |checkpoint| {
        let mut progress = checkpoint.progress.clone();
        let before = progress.read.position;
        progress.trail = command.trail.clone().unwrap_or(progress.trail);

        let place = (&checkpoint.progress.trail, before.seqno);
        let start = position::of_moved_reader(
            context,
            &lock,
            group,
            place,
            &progress.trail,
            command.begin.clone(),
        )?;

        if let Some((position, skip)) = start {
            progress.reposition(position);
            progress.skip = skip;
        }
        let moved = start.map(|(position, _)| repositioned(group, before, position));

        command.settings.apply(checkpoint);
        checkpoint.advance(progress);
        Ok(moved)
    })?;

    moved.into_iter().for_each(|message| context.record(&message));
    Ok(())
}

/// The log keeps the old position, so that a mistaken move can be taken back.
pub fn repositioned<T: Display>(group: &Group, from: T, to: T) -> Message {
    Message::info(Code::GROUP_REPOSITIONED, format!("{group} was moved from {from} to {to}."))
}
