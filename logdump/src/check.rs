//! CHECK, which reads a whole trail and reports every fault in it.
//!
//! It reads twice. Each file is searched for all its damage, and then Replicat's own reader goes
//! through the trail, so that a clean result means that Replicat can read it too.

use ogg_core::position::{Seqno, TrailPosition};
use ogg_core::trail::{Record, TrailError, TrailName, TrailReader};
use ogg_params::Cursor;
use ogg_prompt::Failure;
use serde_json::json;

use crate::arguments;
use crate::output::Output;
use crate::place::not_in_a_trail;
use crate::session::Session;
use crate::walker::{Step, Walker};

pub fn command(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    let trail = trail_named(session, cursor)?;
    let seqnos = trail.seqnos()?;
    let (Some(&first), Some(&last)) = (seqnos.first(), seqnos.last()) else {
        return Err(Failure::new(format!("Trail {trail} has no files.")));
    };
    let mut expected = first;

    for &seqno in &seqnos {
        if seqno != expected {
            let (missing, next) = (trail.file(expected), trail.file(seqno));
            let (missing, next) = (missing.display(), next.display());
            report(format!("{missing} is missing. The trail goes on in {next}."), output)?;
        }
        search_file(&trail, seqno, output)?;
        expected = seqno.next();
    }
    let (transactions, changes) = read_as_replicat(&trail, first, output)?;
    let (files, faults) = (seqnos.len(), output.faults);

    let verdict = if faults == 0 { "is sound" } else { "is damaged" };
    let reach = if faults == 0 { "It holds" } else { "Before its first fault it holds" };
    let text = format!(
        "Trail {trail} {verdict}: sequence {first} to {last}. {reach} {transactions} whole \
         transactions with {changes} changes."
    );
    output.reply(text, || {
        json!({
            "trail": trail,
            "files": files,
            "faults": faults,
            "transactions": transactions,
            "changes": changes,
        })
    })
}

fn trail_named(session: &mut Session, cursor: &mut Cursor<'_>) -> Result<TrailName, Failure> {
    let path = if cursor.is_done() {
        session.reading()?.0.walker.path().to_owned()
    } else {
        arguments::path(cursor)?
    };
    cursor.finish()?;

    match TrailName::of_file(&path) {
        Some((trail, _)) => Ok(trail),
        None if path.is_file() => Err(not_in_a_trail(&path)),
        None => Ok(path.to_string_lossy().trim_end_matches('*').parse()?),
    }
}

fn report(problem: String, output: &mut Output<'_>) -> Result<(), Failure> {
    output.fault(&problem, json!({ "error": problem }))
}

fn search_file(trail: &TrailName, seqno: Seqno, output: &mut Output<'_>) -> Result<(), Failure> {
    let mut walker = match Walker::open(&trail.file(seqno)) {
        Ok(walker) => walker,
        Err(error) => return report(error.to_string(), output),
    };

    loop {
        output.check_attention()?;

        match walker.step()? {
            Step::Record(_) => {}
            Step::Gap(gap) => output.gap(walker.path(), gap)?,
            Step::End => return Ok(()),
        }
    }
}

/// The whole transactions that Replicat would get, and the changes in them.
fn read_as_replicat(
    trail: &TrailName,
    first: Seqno,
    output: &mut Output<'_>,
) -> Result<(u64, u64), Failure> {
    let mut reader = TrailReader::new(trail.clone(), None, TrailPosition::start_of(first));
    let (mut transactions, mut changes, mut uncommitted) = (0, 0, 0);

    let fault: Option<TrailError> = loop {
        output.check_attention()?;

        match reader.read().map(|entry| entry.map(|entry| entry.record)) {
            Ok(Some(Record::Begin(_))) => uncommitted = 0,
            Ok(Some(record)) if !record.changed_tables().is_empty() => uncommitted += 1,
            Ok(Some(Record::Commit(_))) => {
                transactions += 1;
                changes += uncommitted;
            }
            Ok(Some(_)) => {}
            Ok(None) => break None,
            Err(error) => break Some(error),
        }
    };
    if let Some(fault) = fault {
        report(format!("A Replicat would stop here: {fault}"), output)?;
    }
    Ok((transactions, changes))
}
