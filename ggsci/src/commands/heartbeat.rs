//! The heartbeat tables, and the history of lag that they keep.

use std::time::Duration;

use ogg_manager::{Export, Groups, HeartbeatOptions, HeartbeatRequest, Request};
use ogg_params::Cursor;

use super::clauses::{Refusals, duration, forced, once, option};
use super::{Action, Command, Parsed, Plan, Question, Section};

pub const SECTION: Section = Section {
    title: "Heartbeats",
    commands: &[
        Command {
            name: "ADD HEARTBEATTABLE",
            aliases: &[],
            syntax: "[, FREQUENCY seconds] [, RETENTION_TIME days] [, PURGE_FREQUENCY days] [, TARGETONLY]",
            about: "Creates the heartbeat tables and the views GG_LAG and GG_LAG_HISTORY in the \
                    database of DBLOGIN, and gives Manager that login to beat and purge with. Run it \
                    for the source and for the target; no group needs a restart. By default a beat \
                    is made every 60 seconds, and history is kept for 30 days and purged daily. \
                    TARGETONLY makes no beats.",
            example: "ADD HEARTBEATTABLE, FREQUENCY 10",
            action: Action::Parse(|cursor| Ok(plan(HeartbeatRequest::Add(settings(cursor)?)))),
        },
        Command {
            name: "ALTER HEARTBEATTABLE",
            aliases: &[],
            syntax: "[, FREQUENCY seconds] [, RETENTION_TIME days] [, PURGE_FREQUENCY days]\n\
                     [, TARGETONLY | NOTARGETONLY]",
            about: "Changes the settings that are given, and gives Manager the present login. \
                    FREQUENCY 0 pauses the beats.",
            example: "ALTER HEARTBEATTABLE, RETENTION_TIME 7",
            action: Action::Parse(|cursor| Ok(plan(HeartbeatRequest::Alter(settings(cursor)?)))),
        },
        Command {
            name: "INFO HEARTBEATTABLE",
            aliases: &[],
            syntax: "",
            about: "Shows the heartbeat tables, their settings, and the database's last beat.",
            example: "INFO HEARTBEATTABLE",
            action: Action::Parse(|_| Ok(plan(HeartbeatRequest::Info))),
        },
        Command {
            name: "DELETE HEARTBEATTABLE",
            aliases: &[],
            syntax: "[!]",
            about: "Drops all that ADD HEARTBEATTABLE made, history included. With ! it does not \
                    ask first.",
            example: "DELETE HEARTBEATTABLE",
            action: Action::Parse(delete),
        },
        Command {
            name: "DELETE HEARTBEATENTRY",
            aliases: &[],
            syntax: "group",
            about: "Takes the paths of a retired Extract or Replicat out of GG_LAG, where their age \
                    would grow for ever. Their history stays.",
            example: "DELETE HEARTBEATENTRY rep1",
            action: Action::Parse(|cursor| {
                Ok(plan(HeartbeatRequest::DeleteEntries(cursor.parse("a group name")?)))
            }),
        },
    ],
};

const REFUSALS: Refusals =
    &[(&["PARTITIONED"], "history is purged in small parts, and needs none.")];

const DEFAULT_PERIOD: Duration = Duration::from_hours(24);

fn plan(request: HeartbeatRequest) -> Plan {
    Request::Heartbeat(request).into()
}

fn settings(cursor: &mut Cursor) -> Parsed<HeartbeatOptions> {
    const OPTIONS: [&str; 5] =
        ["FREQUENCY", "RETENTION_TIME", "PURGE_FREQUENCY", "TARGETONLY", "NOTARGETONLY"];
    let mut given = HeartbeatOptions::default();

    while let Some(option) = option(cursor, &OPTIONS, REFUSALS)? {
        let (slot, unit) = match option {
            "FREQUENCY" => (&mut given.frequency_seconds, "seconds"),
            "RETENTION_TIME" => (&mut given.retention_days, "days"),
            "PURGE_FREQUENCY" => (&mut given.purge_frequency_days, "days"),
            _ => {
                once(cursor, &mut given.target_only, option == "TARGETONLY", "TARGETONLY")?;
                continue;
            }
        };
        let number = cursor.number(&format!("a number of {unit}"))?;
        once(cursor, slot, number, option)?;
    }
    given.check().map_err(|error| cursor.error(error))?;
    Ok(given)
}

fn delete(cursor: &mut Cursor) -> Parsed {
    Ok(plan(HeartbeatRequest::Delete).asking((!forced(cursor)).then(|| Question {
        text: "Are you sure you want to delete the heartbeat tables and their history".to_owned(),
        yes_unattended: true,
    })))
}

/// What follows `LAG groups, HISTORY`.
pub fn history(groups: Groups, cursor: &mut Cursor) -> Parsed {
    let replace = forced(cursor);
    let has_period =
        cursor.peek().is_some_and(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let period = if has_period {
        duration(cursor, "a period such as 6 HOURS", None)?
    } else {
        DEFAULT_PERIOD
    };

    let export = match cursor.option(&["CSV"])? {
        Some(_) => Some(Export { path: cursor.value("a file name", &[])?.into(), replace }),
        None => None,
    };
    Ok(plan(HeartbeatRequest::History { groups, period, export }))
}
