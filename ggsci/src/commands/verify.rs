//! Proof that a target equals its source, and the switch to it.

use std::time::Duration;

use ogg_manager::{CutoverOptions, Request, VerifyAction, VerifyOptions, VerifyRequest};
use ogg_params::Cursor;

use super::clauses::{duration, once, table};
use super::replication::{rate, workers};
use super::{Action, Command, Parsed, Section};

pub const SECTION: Section = Section {
    title: "Verifying and switching",
    commands: &[
        Command {
            name: "VERIFY",
            aliases: &[],
            syntax: "name [, REPAIR] [, STRICT] [, TABLE table]... [, WORKERS n]\n\
                     [, MAXRATE megabytes] [, TIMEOUT time]",
            about: "Compares every row of a replication or a Replicat while writes go on, shows \
                    the keys and columns that differ, and fails if any do. REPAIR mends them, also \
                    when they have stopped Replicat. With STRICT, the rows that APPEND has kept count \
                    as extra, and REPAIR deletes them. WORKERS is the number of connections to each \
                    database, and MAXRATE limits the megabytes read from the source in a second. \
                    The target gets 10 minutes to catch up first, unless TIMEOUT says otherwise.",
            example: "VERIFY shop, REPAIR",
            action: Action::Parse(verify),
        },
        Command {
            name: "WAIT",
            aliases: &[],
            syntax: "name [, TIMEOUT time]",
            about: "Returns when the target of a replication or a Replicat durably holds all that \
                    the source has committed by now. It fails at once if a group on the way is not \
                    running, and else after 10 minutes. A time is in seconds unless MINUTES or \
                    HOURS follows it.",
            example: "WAIT shop, TIMEOUT 30",
            action: Action::Parse(wait),
        },
        Command {
            name: "CUTOVER",
            aliases: &[],
            syntax: "name [, QUIET time] [, TIMEOUT time] [, IGNOREUNCOPIED] [, REVERSE]",
            about: "Says whether the application, once stopped, can be switched to the target, and \
                    fails if not. It waits up to a minute for the target, compares what has changed \
                    since the last full VERIFY, advances the target's sequences, refreshes its \
                    materialized views, and checks that the source has written nothing for 2 \
                    seconds. With IGNOREUNCOPIED, what is not replicated is no obstacle. After a yes, \
                    REVERSE replaces the replication with one from its target to its source.",
            example: "CUTOVER shop",
            action: Action::Parse(cutover),
        },
    ],
};

const TIMEOUT: Duration = Duration::from_mins(10);
const CUTOVER_TIMEOUT: Duration = Duration::from_mins(1);
const QUIET: Duration = Duration::from_secs(2);

fn verify(cursor: &mut Cursor) -> Parsed {
    const OPTIONS: [&str; 6] = ["REPAIR", "STRICT", "TABLE", "WORKERS", "MAXRATE", "TIMEOUT"];
    let name = name(cursor, &OPTIONS)?;
    let (mut options, mut timeout) = (VerifyOptions::default(), None);

    while let Some(option) = cursor.option(&OPTIONS)? {
        match option {
            "REPAIR" => options.repair = true,
            "STRICT" => options.strict = true,
            "TABLE" => options.tables.push(table(cursor)?),
            "TIMEOUT" => time(cursor, &mut timeout, option)?,
            "WORKERS" => {
                let workers = workers(cursor)?;
                once(cursor, &mut options.limits.workers, workers, option)?;
            }
            _ => {
                let rate = rate(cursor)?;
                once(cursor, &mut options.limits.bytes_per_second, rate, option)?;
            }
        }
    }
    plan(
        name,
        VerifyAction::Verify(VerifyOptions { timeout: timeout.unwrap_or(TIMEOUT), ..options }),
    )
}

fn wait(cursor: &mut Cursor) -> Parsed {
    const OPTIONS: [&str; 1] = ["TIMEOUT"];
    let (name, mut timeout) = (name(cursor, &OPTIONS)?, None);

    while let Some(option) = cursor.option(&OPTIONS)? {
        time(cursor, &mut timeout, option)?;
    }
    plan(name, VerifyAction::Wait { timeout: timeout.unwrap_or(TIMEOUT) })
}

fn cutover(cursor: &mut Cursor) -> Parsed {
    const OPTIONS: [&str; 4] = ["QUIET", "TIMEOUT", "IGNOREUNCOPIED", "REVERSE"];
    let name = name(cursor, &OPTIONS)?;
    let (mut quiet, mut timeout, mut ignores_uncopied) = (None, None, false);
    let mut action: fn(_) -> _ = VerifyAction::Cutover;

    while let Some(option) = cursor.option(&OPTIONS)? {
        match option {
            "QUIET" => time(cursor, &mut quiet, option)?,
            "TIMEOUT" => time(cursor, &mut timeout, option)?,
            "REVERSE" => action = VerifyAction::Reverse,
            _ => ignores_uncopied = true,
        }
    }
    let (quiet, timeout) = (quiet.unwrap_or(QUIET), timeout.unwrap_or(CUTOVER_TIMEOUT));
    plan(name, action(CutoverOptions { quiet, timeout, ignores_uncopied }))
}

/// `[REPLICAT] name`, as other commands name a group.
fn name(cursor: &mut Cursor, options: &[&str]) -> Parsed<String> {
    let is_option = |word: &str| options.iter().any(|option| option.eq_ignore_ascii_case(word));
    let mut ahead = *cursor;

    if ahead.accept_any(&["REPLICAT", "REPLICATION"]).is_some()
        && ahead.peek().is_some_and(|word| !is_option(word))
    {
        *cursor = ahead;
    }
    cursor.value("the name of a replication or a Replicat", options)
}

fn time(cursor: &mut Cursor, slot: &mut Option<Duration>, option: &str) -> Parsed<()> {
    let time = duration(cursor, "a time such as 30 or 5 MINUTES", Some(Duration::from_secs(1)))?;
    once(cursor, slot, time, option)
}

fn plan(name: String, action: VerifyAction) -> Parsed {
    Ok(Request::Verify(VerifyRequest { name, action }).into())
}
