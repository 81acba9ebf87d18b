//! Starting, stopping and asking Manager.

use ogg_manager::Request;
use ogg_params::Cursor;

use super::clauses::forced;
use super::{Action, Command, Parsed, Plan, Question, Section};
use crate::render::View;

pub const SECTION: Section = Section {
    title: "Manager",
    commands: &[
        Command {
            name: "START MANAGER",
            aliases: &[],
            syntax: "",
            about: "Starts Manager, which starts, restarts and watches groups. It reads \
                    dirprm/mgr.prm, and adopts the groups that are running already.",
            example: "START MANAGER",
            action: Action::Parse(|_| Ok(Request::StartManager.into())),
        },
        Command {
            name: "STOP MANAGER",
            aliases: &[],
            syntax: "[!]",
            about: "Stops Manager. Running groups go on. With ! it does not ask first.",
            example: "STOP MANAGER !",
            action: Action::Parse(stop),
        },
        Command {
            name: "INFO MANAGER",
            aliases: &["STATUS MANAGER"],
            syntax: "[, DETAIL]",
            about: "Says whether Manager is running.",
            example: "INFO MGR",
            action: Action::Parse(info),
        },
        Command {
            name: "SEND MANAGER",
            aliases: &[],
            syntax: "{CHILDSTATUS | GETPORTINFO | GETPURGEOLDEXTRACTS | PURGEOLDEXTRACTS}",
            about: "Asks Manager about its groups, port or purge rules. CHILDSTATUS lists the groups \
                    that it watches, with their restarts. GETPURGEOLDEXTRACTS says who or what keeps \
                    each trail file. PURGEOLDEXTRACTS runs the rules now.",
            example: "SEND MANAGER GETPURGEOLDEXTRACTS",
            action: Action::Parse(send),
        },
    ],
};

fn stop(cursor: &mut Cursor) -> Parsed {
    let question = (!forced(cursor)).then(|| Question {
        text: "Manager process is required by other GGS processes.\n\
               Are you sure you want to stop it"
            .to_owned(),
        yes_unattended: true,
    });

    Ok(Plan::from(Request::StopManager).asking(question))
}

fn info(cursor: &mut Cursor) -> Parsed {
    let detail = cursor.accept("DETAIL");
    Ok(Plan::from(Request::InfoManager).shown_as(View { detail, ..View::default() }))
}

fn send(cursor: &mut Cursor) -> Parsed {
    let requests = ["CHILDSTATUS", "GETPORTINFO", "GETPURGEOLDEXTRACTS", "PURGEOLDEXTRACTS"];

    match cursor.keyword(&requests)? {
        "CHILDSTATUS" => {
            cursor.accept("DEBUG");
            Ok(Request::ChildStatus.into())
        }
        "GETPORTINFO" => info(cursor),
        "GETPURGEOLDEXTRACTS" => Ok(Request::ExplainPurge.into()),
        _ => Ok(Request::Purge.into()),
    }
}
