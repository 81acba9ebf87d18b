//! The commands that open a file and move through it.

use std::path::Path;
use std::time::{Duration, Instant};

use ogg_core::position::{Rba, TrailPosition};
use ogg_core::trail::{Record, TrailName, TrailReader};
use ogg_params::Cursor;
use ogg_prompt::Failure;

use crate::arguments;
use crate::item::Item;
use crate::output::Output;
use crate::place::{Place, file_after, not_in_a_trail};
use crate::session::Session;
use crate::walker::Extent;

/// The writer wakes FOLLOW. This is how soon it notices Ctrl-C, or a file that is copied in.
const FOLLOW_WAIT: Duration = Duration::from_millis(100);

fn enter(session: &mut Session, name: &Path, output: &mut Output<'_>) -> Result<(), Failure> {
    let place = session.place.insert(Place::open(name)?);
    output.say(format_args!("Current LogTrail is {}", place.walker.path().display()))
}

pub fn open(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    // After a failure, later commands must not read the file before as if it were the one named.
    session.place = None;
    let name = arguments::path(cursor)?;
    cursor.finish()?;
    enter(session, &name, output)
}

pub fn next_trail(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    cursor.finish()?;
    let next = file_after(session.reading()?.0.walker.path())?;
    enter(session, &next, output)
}

pub fn position(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    const WORDS: &[&str] = &["FIRST", "LAST", "EOF", "FORWARD", "FOR", "REVERSE", "REV"];
    let (place, ..) = session.reading()?;
    let size = place.walker.size();

    while !cursor.is_done() {
        match cursor.accept_any(WORDS) {
            Some("FIRST") => place.go_to(Rba(0)),
            Some(word @ ("LAST" | "EOF")) => {
                place.walker.seek(size)?;
                let end = place.walker.rba();
                place.go_to(end);

                if word == "LAST" {
                    place.ahead = place.walker.find_back(end, |_| true)?.unwrap_or(end);
                }
            }
            Some(direction) => place.reverse = direction.starts_with('R'),
            None => match Rba(cursor.number("an RBA, FIRST, LAST, EOF, FORWARD or REVERSE")?) {
                rba if rba <= size => place.go_to(rba),
                _ => return Err(Failure::new(format!("The file has only {size} bytes."))),
            },
        }
    }
    cursor.finish()?;
    output.say(place)
}

pub fn next(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    let all = cursor.accept("ALL");
    let count = arguments::count_or_one(cursor)?;
    let (place, view, filter) = session.reading()?;

    for _ in 0..if all { u64::MAX } else { count } {
        if !place.advance(|item| filter.passes(item), Some(view), output)? {
            return place.report_end(output);
        }
    }
    Ok(())
}

pub fn skip(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    let count = arguments::count_or_one(cursor)?;
    let (place, _, filter) = session.reading()?;

    for _ in 0..count {
        if !place.advance(|item| filter.passes(item), None, output)? {
            return place.report_end(output);
        }
    }
    output.say(place)
}

/// Shows the next record that is `wanted`, even if the place is in the middle of another.
fn scan(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
    wanted: impl Fn(&Item<'_>) -> bool,
) -> Result<(), Failure> {
    let back_once = cursor.accept("PREV");
    cursor.finish()?;
    let (place, view, _) = session.reading()?;
    place.walker.seek(place.ahead)?;
    place.ahead = place.walker.rba();

    let reverse = place.reverse;
    place.reverse |= back_once;
    let outcome = place
        .advance(wanted, Some(view), output)
        .and_then(|found| if found { Ok(()) } else { place.report_end(output) });
    place.reverse = reverse;
    outcome
}

pub fn scan_for_header(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    scan(session, cursor, output, |_| true)?;
    // Getting past damage is what this command is for, so a script goes on after it.
    output.faults = 0;
    Ok(())
}

pub fn scan_for_metadata(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    scan(session, cursor, output, |it| matches!(it.record, Record::Source(_) | Record::Table(..)))
}

pub fn scan_for_end_of_transaction(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    scan(session, cursor, output, |it| matches!(it.record, Record::Commit(_) | Record::Abandon))
}

pub fn scan_for_next_transaction(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    scan(session, cursor, output, |item| matches!(item.record, Record::Begin(_)))
}

pub fn scan_for_type(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    let types = arguments::record_types(cursor)?;
    scan(session, cursor, output, |item| types.contains(&item.record_type()))
}

pub fn scan_for_time(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    let sought = arguments::time(cursor)?;
    let backward = session.reading()?.0.reverse || { *cursor }.accept("PREV");
    let reached = |time| if backward { time <= sought } else { time >= sought };

    scan(session, cursor, output, |item| item.time().is_some_and(reached))
}

/// Shows only what the writer has synced, which is what Replicat will get.
pub fn follow(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    let (mut records_left, deadline) = follow_limits(cursor)?;
    let (place, ..) = session.reading()?;
    let path = place.walker.path();
    let (trail, seqno) = TrailName::of_file(path).ok_or_else(|| not_in_a_trail(path))?;
    let mut watch = TrailReader::new(trail.clone(), None, TrailPosition::start_of(seqno));
    place.reverse = false;

    loop {
        let (place, view, filter) = session.reading()?;
        let end = place.walker.vouched_end();

        while records_left > 0
            && place.ahead < end
            && !output.console.should_stop()
            && let Some(shown) = place.step(|item| filter.passes(item), Some(view), output)?
        {
            records_left -= u64::from(shown);
        }
        let expired = deadline.is_some_and(|deadline| Instant::now() >= deadline);

        if records_left == 0 || expired || output.console.should_stop() {
            return Ok(());
        }
        let next = file_after(place.walker.path())?;

        // A later file that does not vouch for this one shows a gap, which opening the next names.
        let finished = match place.walker.extent() {
            Extent::Closed(_) => true,
            Extent::Synced(_) => false,
            Extent::Unknown => TrailName::of_file(&next)
                .zip(trail.seqnos()?.pop())
                .is_some_and(|((_, next), newest)| newest >= next),
        };
        if finished {
            enter(session, &next, output)?;
        } else {
            output.console.flush();
            watch.wait(FOLLOW_WAIT);
        }
    }
}

fn follow_limits(cursor: &mut Cursor<'_>) -> Result<(u64, Option<Instant>), Failure> {
    let (mut records, mut deadline) = (u64::MAX, None);

    while !cursor.is_done() {
        let number: u32 = cursor.number("a number of RECORDS or SECONDS")?;

        match cursor.keyword(&["RECORDS", "SECONDS"])? {
            "RECORDS" => records = number.into(),
            _ => deadline = Some(Instant::now() + Duration::from_secs(number.into())),
        }
    }
    cursor.finish()?;
    Ok((records, deadline))
}
