//! Turning BEGIN, LSN, EXTSEQNO and EXTRBA into positions.
//!
//! A group never begins later than it was told to: what the source or purge has let go is refused,
//! and so is a position that would make it pass over changes by accident.

use std::cmp::Ordering;
use std::path::Path;

use ogg_connectors::{Memo, StartAt};
use ogg_core::checkpoint::{Checkpoint, ExtractProgress, Registration, Skip, SourcePoint};
use ogg_core::files;
use ogg_core::home::Home;
use ogg_core::message::{Code, Message};
use ogg_core::names::{Group, GroupName};
use ogg_core::position::{Rba, Seqno, TrailPosition};
use ogg_core::time::Timestamp;
use ogg_core::trail::{Kind, TrailError, TrailFile, TrailName};

use super::{Context, trails};
use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::registry::Registry;
use crate::{Begin, group, source_log};

/// Where an Extract is to begin.
pub struct SourceStart {
    pub registration: Registration,
    pub point: SourcePoint,
    pub skip: Option<Skip>,
    pub memo: Memo,
}

/// Asks the source, so the caller must hold no lock. `known` is the group's progress, if it exists
/// already.
pub fn in_source(
    context: &Context,
    group: &GroupName,
    parameter_file: &Path,
    known: Option<&ExtractProgress>,
    begin: Begin,
) -> Result<SourceStart> {
    let home = &context.home;
    let login = source_log::login_in(parameter_file, group)
        .or_else(|error| context.login.clone().ok_or(error))?;
    let mut admin = context.connect(&login)?;

    let registry = Registry::open(home)?;
    let log = known.and_then(ExtractProgress::log);
    let name = log.map_or_else(|| registry.name_for(group), |log| log.registration.name.clone());

    // Only BEGIN NOW starts a new lineage, whose CSNs need not rise above those so far.
    if let Some(known) = known.filter(|_| begin != Begin::Now) {
        let ends = known.trails.iter().filter_map(|trail| Some(&trail.last.as_ref()?.resume));
        let furthest = ends.fold(&known.read.position, |a, b| if b.csn > a.csn { b } else { a });
        admin.number_after(furthest);
    }

    // What the home remembers holds only while the source has the registration.
    let is_registered = admin.retention(&name).is_ok_and(|found| found.is_some());
    let entry = registry.entries.get(group).filter(|_| is_registered);
    let kept_since = entry.map_or_else(Timestamp::now, |entry| entry.kept_since);

    let (at, skip) = match begin {
        Begin::AfterGtids(ref set) => (StartAt::Csn(admin.csn_after_gtids(set)?), None),
        Begin::Now => (StartAt::Now, None),
        Begin::Csn(csn) => (StartAt::Csn(csn), None),
        Begin::Time(time) if let Some(csn) = admin.csn_at_time(time)? => {
            (StartAt::Csn(csn), Some(Skip::BeforeTime(time)))
        }
        Begin::Time(asked) if asked < kept_since => {
            // Times are typed in whole seconds.
            let earliest = Timestamp(kept_since.0.saturating_add(999_999));
            return Err(Error::TimeLetGo { group: group.clone(), asked, earliest });
        }
        Begin::Time(time) => (StartAt::Before(time), Some(Skip::BeforeTime(time))),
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
        if admin.keeps_log_for_extracts() {
            registry.note(group, &admin.database().name, !is_registered);
        }
    })?;
    context.go_on()?;

    let time = start
        .time
        .unwrap_or_else(|| if at == StartAt::Now { Timestamp::now() } else { kept_since });
    let point = SourcePoint { position: start.position, time };
    Ok(SourceStart { registration: start.registration, point, skip, memo: start.memo })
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

/// Where a reader of a trail is to begin, and what it then passes over.
pub type TrailStart = (TrailPosition, Option<Skip>);

/// For ADD. Without `begin` nothing is checked: scripts add a group first, and then move it.
pub fn of_new_reader(
    context: &Context,
    lock: &HomeLock,
    reader: &Group,
    trail: &TrailName,
    begin: Option<Begin>,
) -> Result<TrailStart> {
    let first = trails::first_seqno(&context.home, trail);

    match begin {
        Some(begin) => in_trail(context, lock, reader, trail, first, begin),
        None => Ok((TrailPosition::start_of(first), None)),
    }
}

/// For ALTER of a reader that is in file `current` of trail `old`. `None` if it stays there.
pub fn of_moved_reader(
    context: &Context,
    lock: &HomeLock,
    reader: &Group,
    (old, current): (&TrailName, Seqno),
    new: &TrailName,
    begin: Option<Begin>,
) -> Result<Option<TrailStart>> {
    if new.is_same_trail(old) {
        return begin.map(|begin| in_trail(context, lock, reader, new, current, begin)).transpose();
    }
    // A position in one trail means nothing in another.
    let begin = begin.or(Some(Begin::Trail { seqno: None, rba: None }));
    of_new_reader(context, lock, reader, new, begin).map(Some)
}

/// Where a reader that is now in file `current` is to begin. The lock keeps purge away meanwhile.
fn in_trail(
    context: &Context,
    _: &HomeLock,
    reader: &Group,
    trail: &TrailName,
    current: Seqno,
    begin: Begin,
) -> Result<TrailStart> {
    let time = match begin {
        Begin::Now => Timestamp::now(),
        Begin::Time(time) => time,
        Begin::Trail { seqno, rba } => {
            let position =
                TrailPosition { seqno: seqno.unwrap_or(current), rba: rba.unwrap_or_default() };

            if let Some(warning) = check_position(&context.home, trail, position)? {
                context.tell(Message::warning(Code::POSITION_SKIPS, warning));
            }
            return Ok((position, None));
        }
        Begin::Csn(_) | Begin::AfterGtids(_) => {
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

/// A reader passes over all that lies before its position, and over the rest of a transaction that
/// it joins. Where that may be meant, this gives a warning. Elsewhere it is refused.
fn check_position(
    home: &Home,
    trail: &TrailName,
    position: TrailPosition,
) -> Result<Option<String>> {
    let TrailPosition { seqno, rba } = position;
    let not_a_record = || Error::NotARecord { trail: trail.clone(), position };

    let Some(mut file) = files::if_present(TrailFile::open(&trail.file(seqno)))? else {
        let is_first =
            check_file_to_come(trail, seqno)? && seqno == trails::first_seqno(home, trail);
        let warning = format!(
            "Trail {trail} has no file number {seqno} yet. The group will wait for it, and pass \
             over all that is written before it."
        );
        return if rba == Rba(0) {
            Ok((!is_first).then_some(warning))
        } else {
            Err(not_a_record())
        };
    };
    if rba > file.size()? {
        return Err(not_a_record());
    }
    file.seek(rba);

    match (is_in_transaction(trail, seqno, file), rba) {
        // The start of a file is the way past a file that is lost, so it is always open.
        (Ok(true), Rba(0)) => Ok(Some(format!(
            "File number {seqno} of trail {trail} begins inside a transaction, all of which the \
             group will pass over. If that is not applied yet, begin in an earlier file."
        ))),
        (Ok(false), _) | (Err(_), Rba(0)) => Ok(None),
        (Ok(true), _) => Err(Error::InsideTransaction { trail: trail.clone(), position }),
        (Err(TrailError::Damaged { .. } | TrailError::NotARecord { .. }), _) => Err(not_a_record()),
        (Err(error), _) => Err(error.into()),
    }
}

/// Of the files that do not exist, only the next may be named, as scripts do after ETROLLOVER.
/// True if the trail has no file at all, when any may.
fn check_file_to_come(trail: &TrailName, asked: Seqno) -> Result<bool> {
    let seqnos = trail.seqnos()?;
    let Some((&oldest, &newest)) = seqnos.first().zip(seqnos.last()) else { return Ok(true) };

    match asked.cmp(&newest.next()) {
        Ordering::Less => Err(Error::FilePurged { trail: trail.clone(), asked, oldest }),
        Ordering::Equal => Ok(false),
        Ordering::Greater => Err(Error::PastTheEnd { trail: trail.clone(), asked, newest }),
    }
}

/// Whether what comes next in `file`, or else in the files after it, is the rest of a transaction.
fn is_in_transaction(
    trail: &TrailName,
    mut seqno: Seqno,
    mut file: TrailFile,
) -> Result<bool, TrailError> {
    loop {
        // Past the end that the next file names, there is only a torn tail.
        let mut next = files::if_present(TrailFile::open(&trail.file(seqno.next())))?;
        let end = next.as_mut().and_then(|next| next.header().ok()?.previous_end);
        let end = end.filter(|end| *end >= file.rba()).map_or_else(|| file.size(), Ok)?;

        while let Some(frame) = file.next_frame(end)? {
            match frame.kind {
                kind if kind.is_definition() || kind == Kind::Continue => {}
                // An abandoned transaction comes again, whole.
                kind => return Ok(!matches!(kind, Kind::Begin | Kind::Abandon)),
            }
        }
        let Some(next) = next else { return Ok(false) };
        (seqno, file) = (seqno.next(), next);
    }
}
