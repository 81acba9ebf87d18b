//! Starting and stopping groups, and GoldenGate's `/commands/execute`.

use hyper::Method;
use ogg_core::checkpoint::Skip;
use ogg_core::names::{Group, GroupKind};
use ogg_core::process::StartOptions;
use ogg_manager::{Groups, Reply, Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::groups::{self, path_of};
use super::overview::{Describer, GroupState};
use super::purge::{self, PurgeOutcome, PurgeSettings};
use super::{Items, operate};
use crate::call::{Call, only, reply};
use crate::failure::{Failure, Result};
use crate::route::{Body, Route};

pub fn routes() -> Vec<Route> {
    let send = |kind| {
        operate(Method::POST, &path_of(kind, "/command"), "Sends a request to a running group")
            .json(move |call, Body(message)| send(call, &call.group(kind)?, message))
    };
    let execute = operate(Method::POST, "/commands/execute", "Starts, stops, reports or purges")
        .json(|call, Body(command)| execute(call, command));

    GroupKind::ALL.map(send).into_iter().chain([execute]).collect()
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Wanted {
    Running,
    Stopped,
    Killed,
}

/// Returns once the group is as wanted.
pub fn bring(call: &Call, group: &Group, wanted: Wanted) -> Result<()> {
    let groups = Groups::from(group);

    let (verb, request) = match wanted {
        Wanted::Running => return start(call, group, None),
        Wanted::Stopped => ("STOP", Request::Stop { groups, force: false }),
        Wanted::Killed => ("KILL", Request::Kill(groups)),
    };
    call.record(format_args!("{verb} {group}"));
    only(reply!(call.ask(request)?, Reply::Stopped(it) | Reply::Killed(it) => it)).map(drop)
}

fn start(call: &Call, group: &Group, skip: Option<Skip>) -> Result<()> {
    let options = StartOptions { skip, ..StartOptions::default() };
    let request = Request::Start { groups: group.into(), options };

    call.record(format_args!("START {group}"));
    only(reply!(call.ask(request)?, Reply::Started(it) => it)).map(drop)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GroupCommand {
    command: GroupVerb,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum GroupVerb {
    Report,
    Resume,
    Rollover,
    ForceStop,
}

fn send(call: &Call, group: &Group, GroupCommand { command }: GroupCommand) -> Result<GroupState> {
    let groups = Groups::from(group);
    call.record(format!("SEND {group}, {command:?}").to_uppercase());

    let reply = call.ask(match command {
        GroupVerb::Report => Request::Report(groups),
        GroupVerb::Resume => Request::Resume(groups),
        GroupVerb::Rollover => Request::Rollover(groups),
        GroupVerb::ForceStop => Request::Stop { groups, force: true },
    })?;
    match reply {
        Reply::Stopped(all) => only(all).map(drop)?,
        reply => only(reply!(reply, Reply::Sent(it) => it)).map(drop)?,
    }
    groups::state(call, group)
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    tag = "name",
    rename_all = "lowercase",
    rename_all_fields = "camelCase",
    deny_unknown_fields
)]
enum Command {
    Start {
        process_name: String,
        process_type: Option<ProcessType>,
        /// The CSN of the first transaction to take.
        at: Option<String>,
        /// The CSN of the last transaction to pass over.
        after: Option<String>,
    },
    Stop {
        process_name: String,
        process_type: Option<ProcessType>,
    },
    Report {
        report_type: ReportType,
    },
    Purge(PurgeSettings),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ProcessType {
    Extract,
    Replicat,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ReportType {
    Lag,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Executed {
    Group(Box<GroupState>),
    Groups(Items<GroupState>),
    Purge(PurgeOutcome),
}

fn execute(call: &Call, command: Command) -> Result<Executed> {
    let group = match command {
        Command::Purge(settings) => return purge::once(call, settings).map(Executed::Purge),
        Command::Report { report_type: ReportType::Lag } => {
            let (survey, mut describer) = (call.observer.fresh_survey()?, Describer::new(call));
            let all = survey.groups.iter().map(|(group, seen)| describer.describe(group, seen));
            return Ok(Executed::Groups(all.collect()));
        }
        Command::Stop { process_name, process_type } => {
            let group = process(call, &process_name, process_type)?;
            bring(call, &group, Wanted::Stopped).map(|()| group)?
        }
        Command::Start { process_name, process_type, at, after } => {
            let csn = |text: String| text.parse().map_err(Failure::bad_request);
            let skip = match (at, after) {
                (Some(_), Some(_)) => {
                    return Err(Failure::bad_request("Give at or after, not both."));
                }
                (Some(at), None) => Some(Skip::BeforeCsn(csn(at)?)),
                (None, after) => after.map(csn).transpose()?.map(Skip::ThroughCsn),
            };
            let group = process(call, &process_name, process_type)?;
            start(call, &group, skip).map(|()| group)?
        }
    };
    Ok(Executed::Group(groups::state(call, &group)?.into()))
}

fn process(call: &Call, name: &str, of_type: Option<ProcessType>) -> Result<Group> {
    let kind = match of_type {
        None => return of_either_kind(call, name),
        Some(ProcessType::Extract) => GroupKind::Extract,
        Some(ProcessType::Replicat) => GroupKind::Replicat,
    };
    call.existing(Group { kind, name: name.parse().map_err(Failure::bad_request)? })
}

pub fn of_either_kind(call: &Call, name: &str) -> Result<Group> {
    let name: ogg_core::names::GroupName = name.parse().map_err(Failure::bad_request)?;
    let found = GroupKind::ALL
        .into_iter()
        .find_map(|kind| call.existing(Group { kind, name: name.clone() }).ok());

    found.ok_or_else(|| Failure::not_found(format!("There is no group {name}.")))
}
