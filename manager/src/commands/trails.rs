//! The EXTTRAIL and RMTTRAIL commands. A trail belongs to the checkpoint of the one Extract that writes it.

use std::path::Path;

use ogg_core::checkpoint::{
    DEFAULT_TRAIL_MEGABYTES, ExtractProgress, OutputTrail, ReplicatProgress, TRAIL_MEGABYTES_MAX,
    TrailKind,
};
use ogg_core::files;
use ogg_core::home::Home;
use ogg_core::message::{Code, Message};
use ogg_core::names::{GroupName, NameCase};
use ogg_core::pattern::NamePattern;
use ogg_core::position::Seqno;
use ogg_core::trail::TrailName;
use ogg_pump::Owner;

use super::{Context, pumps};
use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::{Each, Reply, TrailInfo, group};

pub fn add(
    context: &Context,
    kind: TrailKind,
    trail: TrailName,
    extract: &GroupName,
    megabytes: Option<u32>,
    seqno: Option<Seqno>,
) -> Result<Reply> {
    let home = &context.home;
    let megabytes = checked(megabytes.unwrap_or(DEFAULT_TRAIL_MEGABYTES))?;
    let _lock = HomeLock::take(home)?;

    // Groups may use one name for remote trails, as those may be on different hosts.
    let is_taken = |(writer, other): &(GroupName, OutputTrail)| {
        other.is(kind, &trail) && (kind == TrailKind::Local || writer == extract)
    };
    if let Some((writer, _)) = outputs(home)?.into_iter().find(is_taken) {
        return Err(Error::TrailTaken { trail, writer });
    }
    let last_file = match kind {
        TrailKind::Local => last_local_file(&trail)?,
        TrailKind::Remote => None,
    };
    // Files that an earlier writer left are carried on, so purge need not keep them for this one.
    let first = seqno.or(last_file).unwrap_or_default();

    group::edit::<ExtractProgress, _>(home, extract, |checkpoint| {
        if kind == TrailKind::Local {
            pumps::refuse_loop(&checkpoint.progress, &trail)?;
        }
        checkpoint.progress.trails.push(OutputTrail::new(kind, trail, megabytes, first));
        Ok(Reply::TrailAdded(kind))
    })
}

/// Also checks that the trail can be written from here.
fn last_local_file(trail: &TrailName) -> Result<Option<Seqno>> {
    if !trail.folder().is_dir() {
        return Err(Error::NoTrailFolder(trail.clone()));
    }
    match (trail.seqnos()?.pop(), Owner::of(trail)?) {
        (Some(_), Some(owner)) => {
            Err(Error::TrailReceived { trail: trail.clone(), peer: owner.peer })
        }
        (last, _) => Ok(last),
    }
}

pub fn alter(
    context: &Context,
    kind: TrailKind,
    trail: &TrailName,
    extract: Option<&GroupName>,
    megabytes: u32,
) -> Result<Reply> {
    let megabytes = checked(megabytes)?;

    for found in select(&context.home, Some(kind), trail.as_str(), extract)? {
        group::edit::<ExtractProgress, _>(&context.home, &found.extract, |checkpoint| {
            let outputs = checkpoint.progress.trails.iter_mut();
            outputs
                .filter(|output| output.is(kind, &found.trail))
                .for_each(|output| output.megabytes = megabytes);
            Ok(())
        })?;
    }
    Ok(Reply::TrailAltered(kind))
}

pub fn delete(
    context: &Context,
    kind: TrailKind,
    pattern: &str,
    extract: Option<&GroupName>,
) -> Result<Reply> {
    let deleted =
        context.for_each(select(&context.home, Some(kind), pattern, extract)?, |found| {
            group::edit::<ExtractProgress, _>(&context.home, &found.extract, |checkpoint| {
                checkpoint.progress.trails.retain(|output| !output.is(kind, &found.trail));
                Ok(())
            })?;

            if kind == TrailKind::Local
                && let files @ 1.. = found.trail.seqnos()?.len()
            {
                let text = format!(
                    "The files of trail {} remain for its readers: {files} in all.",
                    found.trail
                );
                context.tell(Message::info(Code::TRAIL_FILES_LEFT, text));
            }
            Ok(found.extract.clone())
        })?;

    let by_name =
        deleted.into_iter().map(|each| Each { subject: each.subject.trail, outcome: each.outcome });
    Ok(Reply::TrailsDeleted(by_name.collect()))
}

/// The trails that `pattern` names, however either is spelled. Only a wildcard may match nothing.
pub fn select(
    home: &Home,
    kind: Option<TrailKind>,
    pattern: &str,
    extract: Option<&GroupName>,
) -> Result<Vec<TrailInfo>> {
    let as_typed = NamePattern::glob(pattern);
    let path = Path::new(pattern);
    let prefix = NamePattern::glob(&path.file_name().unwrap_or_default().to_string_lossy());
    let folder = files::folder_of(path).canonicalize().ok();

    let is_named = |trail: &TrailName| {
        as_typed.matches(trail.as_str(), NameCase::Kept)
            || (prefix.matches(trail.prefix(), NameCase::Kept)
                && trail.resolved().parent() == folder.as_deref())
    };
    let found: Vec<_> = outputs(home)?
        .into_iter()
        .filter(|(writer, output)| {
            kind.is_none_or(|wanted| wanted == output.kind)
                && extract.is_none_or(|wanted| wanted == writer)
                && is_named(&output.name)
        })
        .map(|(extract, output)| TrailInfo {
            kind: output.kind,
            position: output.position(),
            trail: output.name,
            extract,
            megabytes: output.megabytes,
        })
        .collect();

    if found.is_empty() && !as_typed.has_wildcard() {
        return Err(Error::NoSuchTrail(pattern.to_owned()));
    }
    Ok(found)
}

/// Where a reader begins unless it is told: where the trail's writer began, or else at 0.
pub fn first_seqno(home: &Home, trail: &TrailName) -> Seqno {
    let mut outputs = outputs(home).unwrap_or_default().into_iter().map(|(_, output)| output);
    let writer = outputs.find(|output| output.is(TrailKind::Local, trail));

    // A writer that has taken a trail over began after the trail did.
    match writer.map(|output| output.first_seqno).filter(|first| first.get() > 0) {
        Some(first)
            if trail.seqnos().is_ok_and(|all| all.first().is_none_or(|old| first <= *old)) =>
        {
            first
        }
        _ => Seqno::default(),
    }
}

/// The local trails that a group writes or reads.
pub(super) fn in_use(home: &Home) -> Result<Vec<TrailName>> {
    let mut trails = Vec::new();

    for extract in group::checkpoints::<ExtractProgress>(home)? {
        trails.extend(extract.progress.local_trails().map(|trail| trail.name.clone()));
        trails.extend(extract.progress.source_trail().cloned());
    }
    let replicats = group::checkpoints::<ReplicatProgress>(home)?;
    trails.extend(replicats.into_iter().map(|replicat| replicat.progress.trail));
    Ok(trails)
}

fn outputs(home: &Home) -> Result<Vec<(GroupName, OutputTrail)>> {
    let mut outputs = Vec::new();

    for checkpoint in group::checkpoints::<ExtractProgress>(home)? {
        let trails = checkpoint.progress.trails.into_iter();
        outputs.extend(trails.map(|trail| (checkpoint.group.clone(), trail)));
    }
    Ok(outputs)
}

fn checked(megabytes: u32) -> Result<u32> {
    Some(megabytes)
        .filter(|size| (1..=TRAIL_MEGABYTES_MAX).contains(size))
        .ok_or(Error::BadMegabytes(megabytes))
}
