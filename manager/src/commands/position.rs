//! Turning BEGIN, LSN, EXTSEQNO and EXTRBA into positions.
//!
//! A group never begins later than it was told to: what the source or purge has let go is refused.

use std::path::Path;

use ogg_connectors::StartAt;
use ogg_core::checkpoint::{Checkpoint, ExtractProgress, Registration, Skip, SourcePoint};
use ogg_core::files;
use ogg_core::home::Home;
use ogg_core::names::{Group, GroupName};
use ogg_core::position::{Rba, Seqno, TrailPosition};
use ogg_core::time::Timestamp;
use ogg_core::trail::{TrailError, TrailFile, TrailName};

use super::Context;
use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::registry::Registry;
use crate::{Begin, group, source_log};

/// Where an Extract is to begin.
pub struct SourceStart {
    pub registration: Registration,
    pub point: SourcePoint,
    pub skip: Option<Skip>,
}

/// Asks the source, so the caller must hold no lock. `known` is the name that the group has there,
/// if it exists already.
pub fn in_source(
    context: &Context,
    group: &GroupName,
    parameter_file: &Path,
    known: Option<&str>,
    begin: Begin,
) -> Result<SourceStart> {
    let home = &context.home;
    let login = source_log::login_in(parameter_file, group).or_else(|| context.login.clone());
    let mut admin = context.connect(&login.ok_or_else(|| Error::SourceUnknown(group.clone()))?)?;

    let registry = Registry::open(home)?;
    let name = known.map_or_else(|| registry.name_for(group), str::to_owned);

    // What the home remembers holds only while the source has the registration.
    let is_registered = admin.retention(&name).is_ok_and(|found| found.is_some());
    let entry = registry.entries.get(group).filter(|_| is_registered);
    let kept_since = entry.map_or_else(Timestamp::now, |entry| entry.kept_since);

    let (at, skip) = match begin {
        Begin::Now => (StartAt::Now, None),
        Begin::Csn(csn) => (StartAt::Csn(csn), None),
        Begin::Time(asked) if asked < kept_since => {
            // Times are typed in whole seconds.
            let earliest = Timestamp(kept_since.0.saturating_add(999_999));
            return Err(Error::TimeLetGo { group: group.clone(), asked, earliest });
        }
        Begin::Time(time) => (StartAt::Oldest, Some(Skip::BeforeTime(time))),
        Begin::Trail { .. } => {
            return Err(Error::WrongKind {
                option: "EXTSEQNO or EXTRBA",
                group: group::identity::<ExtractProgress>(group),
                remedy: "It reads a database's log: use BEGIN or LSN.",
            });
        }
    };

    let start = admin.locate(&name, at)?;

    // Some engines register as they locate.
    Registry::update(home, &HomeLock::take(home)?, |registry| {
        registry.note(group, &admin.database().name, !is_registered)
    })?;
    context.go_on()?;

    let time = start
        .time
        .unwrap_or_else(|| if at == StartAt::Now { Timestamp::now() } else { kept_since });
    let point = SourcePoint { position: start.position, time };
    Ok(SourceStart { registration: start.registration, point, skip })
}

/// Remembers how far an Extract has let its source go, before its checkpoint stops saying so.
pub fn note_let_go(
    home: &Home,
    lock: &HomeLock,
    checkpoint: &Checkpoint<ExtractProgress>,
) -> Result<()> {
    let progress = &checkpoint.progress;

    if checkpoint.runs.is_empty() || progress.repositioned || progress.log().is_none() {
        return Ok(());
    }
    Registry::update(home, lock, |registry| {
        registry.let_go_through(&checkpoint.group, progress.read.time)
    })
}

/// Where a reader that is now in file `current` is to begin. The lock keeps purge away meanwhile.
pub fn in_trail(
    _: &HomeLock,
    reader: &Group,
    trail: &TrailName,
    current: Seqno,
    begin: Begin,
) -> Result<(TrailPosition, Option<Skip>)> {
    let time = match begin {
        Begin::Now => Timestamp::now(),
        Begin::Time(time) => time,
        Begin::Trail { seqno, rba } => {
            let position =
                TrailPosition { seqno: seqno.unwrap_or(current), rba: rba.unwrap_or_default() };
            return check_position(trail, position).map(|()| (position, None));
        }
        Begin::Csn(_) => {
            let remedy = "It reads a trail: give the CSN to START, with ATCSN or AFTERCSN.";
            return Err(Error::WrongKind { option: "A CSN", group: reader.clone(), remedy });
        }
    };

    let oldest = trail.seqnos()?.first().copied();

    if let Some(oldest) = oldest {
        let header = TrailFile::open(&trail.file(oldest))?.header()?;

        if header.previous_end.is_some() && time < header.created {
            let (trail, created) = (trail.clone(), header.created);
            return Err(Error::TimePurged { trail, asked: time, oldest, created });
        }
    }
    Ok((TrailPosition::start_of(oldest.unwrap_or(current)), Some(Skip::BeforeTime(time))))
}

/// A file that is yet to come may be named: the reader waits for it.
fn check_position(trail: &TrailName, position: TrailPosition) -> Result<()> {
    let TrailPosition { seqno, rba } = position;

    let Some(mut file) = files::if_present(TrailFile::open(&trail.file(seqno)))? else {
        return match trail.seqnos()?.first() {
            Some(&oldest) if seqno < oldest => {
                Err(Error::FilePurged { trail: trail.clone(), asked: seqno, oldest })
            }
            _ => Ok(()),
        };
    };
    let size = file.size()?;
    file.seek(rba);

    match file.next_frame(size) {
        _ if rba == Rba(0) => Ok(()),
        Ok(_) if rba <= size => Ok(()),
        Ok(_) | Err(TrailError::Damaged { .. } | TrailError::NotARecord { .. }) => {
            Err(Error::NotARecord { trail: trail.clone(), position })
        }
        Err(error) => Err(error.into()),
    }
}
