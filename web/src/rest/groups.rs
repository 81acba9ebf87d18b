//! Extracts and Replicats: making, changing and deleting one, and what it has done.

use hyper::Method;
use ogg_core::checkpoint::{Checkpoint, ExtractProgress, Phase, Run, SourcePoint, TrailKind};
use ogg_core::checkpoint::{ReplicatProgress, TrailPoint};
use ogg_core::home::Subdir;
use ogg_core::names::{Group, GroupKind};
use ogg_core::position::{Rba, Seqno};
use ogg_core::stats::Counts;
use ogg_core::trail::TrailName;
use ogg_manager::{AddExtract, AddPump, AddReplicat, Alter, Asked, Begin, CheckpointChoice};
use ogg_manager::{GroupSettings, KindInfo, ParameterFile, Reply, Request, Session};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::commands::{self, Wanted};
use super::connections::Credentials;
use super::overview::{Describer, GroupState, HIDDEN_CAUSE};
use super::{Done, Items, Time, operate, parameters, view};
use crate::call::{self, Call, only, reply};
use crate::failure::{Failure, Result};
use crate::route::{Body, Route};

pub fn path_of(kind: GroupKind, below: &str) -> String {
    format!("/{}s/{{name}}{below}", kind.program())
}

pub fn routes() -> Vec<Route> {
    let of_kind = |kind: GroupKind| {
        let at = |below| path_of(kind, below);

        [
            view(&format!("/{}s", kind.program()), "Every group of this kind")
                .json(move |call, ()| list(call, kind)),
            view(&at(""), "A group's state, and for an operator its parameters")
                .json(move |call, ()| describe(call, &call.group(kind)?)),
            operate(Method::POST, &at(""), "Adds a group")
                .json(move |call, Body(new)| create(call, call.named(kind)?, new)),
            operate(Method::PATCH, &at(""), "Changes, starts or stops a group, and waits for that")
                .json(move |call, Body(changes)| change(call, &call.group(kind)?, changes)),
            operate(Method::DELETE, &at(""), "Deletes a stopped group")
                .json(move |call, ()| delete(call, &call.group(kind)?)),
            view(&at("/info/status"), "A group's state")
                .json(move |call, ()| state(call, &call.group(kind)?)),
            view(&at("/info/checkpoints"), "Where a group reads and writes")
                .json(move |call, ()| checkpoints(call, &call.group(kind)?)),
            view(&at("/info/history"), "A group's runs, newest first")
                .json(move |call, ()| history(call, &call.group(kind)?)),
            view(&at("/info/statistics"), "The operations of this run, table by table")
                .json(move |call, ()| statistics(call, &call.group(kind)?)),
        ]
    };
    GroupKind::ALL.into_iter().flat_map(of_kind).collect()
}

fn list(call: &Call, kind: GroupKind) -> Result<Items<GroupState>> {
    let (survey, mut describer) = (call.observer.fresh_survey()?, Describer::new(call));
    let groups = survey.groups.iter().filter(|(group, _)| group.kind == kind);

    Ok(groups.map(|(group, seen)| describer.describe(group, seen)).collect())
}

pub fn state(call: &Call, group: &Group) -> Result<GroupState> {
    let survey = call.observer.fresh_survey()?;
    let seen = survey.groups.get(group).ok_or_else(|| {
        Failure::not_found(format!("{group} is a load task. See INFO {group}, TASKS in GGSCI."))
    })?;
    Ok(Describer::new(call).describe(group, seen))
}

#[derive(Serialize, JsonSchema)]
struct GroupDetail {
    #[serde(flatten)]
    state: GroupState,
    /// The lines of its parameter file, with passwords masked.
    config: Option<Vec<String>>,
}

fn describe(call: &Call, group: &Group) -> Result<GroupDetail> {
    let file =
        call.is_operator().then(|| parameters::read(call, ParameterFile::Group(group.clone())));
    Ok(GroupDetail { config: file.transpose()?.map(|it| it.lines), state: state(call, group)? })
}

/// `now`, a time, or a place in the trail.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Beginning {
    Time(String),
    Trail { sequence: u64, offset: u64 },
}

impl Beginning {
    fn read(self) -> Result<Begin> {
        match self {
            Self::Time(text) if text.eq_ignore_ascii_case("now") => Ok(Begin::Now),
            Self::Time(text) => text.parse().map(Begin::Time).map_err(Failure::bad_request),
            Self::Trail { sequence, offset } => {
                let seqno = Seqno::try_from(sequence).map_err(Failure::bad_request)?;
                Ok(Begin::Trail { seqno: Some(seqno), rba: Some(Rba(offset)) })
            }
        }
    }
}

/// `tranlogs` for the database's log, or a trail.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Source {
    Log(String),
    Trail(TrailChoice),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TrailChoice {
    /// The two characters of a trail in `dirdat`.
    name: String,
    #[serde(rename = "sizeMB")]
    megabytes: Option<u32>,
}

impl TrailChoice {
    fn trail(&self) -> Result<TrailName> {
        let trail = format!("./{}/{}", Subdir::Trails.name(), self.name).parse().ok();

        trail.filter(|_| !self.name.contains('/')).ok_or_else(|| {
            Failure::bad_request(
                "Name a trail by its two characters, such as aa. It lies in dirdat.",
            )
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CheckpointTable {
    table: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewGroup {
    /// The lines of its parameter file, which logs in with USERIDALIAS. Without them the file must
    /// be there.
    config: Option<Vec<String>>,
    source: Option<Source>,
    #[serde(default)]
    targets: Vec<TrailChoice>,
    /// With these, an Extract is registered with its source first.
    credentials: Option<Credentials>,
    begin: Option<Beginning>,
    checkpoint: Option<CheckpointTable>,
    description: Option<String>,
    status: Option<Wanted>,
}

fn create(call: &Call, group: Group, new: NewGroup) -> Result<GroupDetail> {
    if call.existing(group.clone()).is_ok() {
        return Err(Failure::failed(format!("{group} exists. Change it with PATCH.")));
    }
    let targets: Result<Vec<_>> =
        new.targets.iter().map(|it| Ok((it.trail()?, it.megabytes))).collect();
    let (targets, name) = (targets?, group.name.clone());
    let begin = new.begin.map(Beginning::read).transpose()?;
    let settings = settings(new.description)?;
    let session = new.credentials.map_or_else(Session::default, Credentials::session);

    let source = match new.source {
        Some(Source::Trail(choice)) => Some(choice.trail()?),
        Some(Source::Log(word)) if word != "tranlogs" => {
            return Err(Failure::bad_request("A source is \"tranlogs\", or a trail with a name."));
        }
        _ => None,
    };
    let mut steps = match (group.kind, source) {
        (GroupKind::Replicat, Some(trail)) if targets.is_empty() => {
            let table = new.checkpoint.map(|it| it.table.parse()).transpose();
            let checkpoint = table
                .map_err(Failure::bad_request)?
                .map_or(CheckpointChoice::Default, CheckpointChoice::Table);
            vec![Request::AddReplicat(AddReplicat {
                group: name,
                trail,
                begin,
                checkpoint,
                settings,
            })]
        }
        (GroupKind::Replicat, _) => {
            return Err(Failure::bad_request("A Replicat has a trail as source, and no targets."));
        }
        (GroupKind::Extract, Some(trail)) => {
            vec![Request::AddPump(AddPump { group: name, trail, begin, settings })]
        }
        (GroupKind::Extract, None) => {
            let register = session.login.is_some().then(|| Request::Register(name.clone()));
            let add = AddExtract { group: name, begin: begin.unwrap_or(Begin::Now), settings };
            register.into_iter().chain([Request::AddExtract(add)]).collect()
        }
    };
    steps.extend(targets.into_iter().map(|(trail, megabytes)| {
        let (kind, extract) = (TrailKind::Local, group.name.clone());
        Request::AddTrail { kind, trail, extract, megabytes, seqno: None }
    }));

    call.record(format_args!("ADD {group}"));
    new.config.map(|lines| parameters::replace(call, &group, &lines)).transpose()?;

    for step in steps {
        call::ask(&call.home, &session, step)?;
    }
    new.status.map(|wanted| commands::bring(call, &group, wanted)).transpose()?;
    describe(call, &group)
}

fn settings(description: Option<String>) -> Result<GroupSettings> {
    const CHARS_MAX: usize = 200;

    match &description {
        Some(text) if text.chars().count() > CHARS_MAX || text.contains(char::is_control) => {
            Err(Failure::bad_request(format!(
                "A description is one line of up to {CHARS_MAX} characters."
            )))
        }
        _ => Ok(GroupSettings { description, ..GroupSettings::default() }),
    }
}

/// A group is stopped before the other changes are made, and started after them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GroupChanges {
    status: Option<Wanted>,
    config: Option<Vec<String>>,
    begin: Option<Beginning>,
    description: Option<String>,
}

fn change(call: &Call, group: &Group, changes: GroupChanges) -> Result<GroupDetail> {
    let (begin, settings) =
        (changes.begin.map(Beginning::read).transpose()?, settings(changes.description)?);
    changes.config.map(|lines| parameters::replace(call, group, &lines)).transpose()?;

    if let Some(wanted) = changes.status.filter(|wanted| *wanted != Wanted::Running) {
        commands::bring(call, group, wanted)?;
    }
    if begin.is_some() || settings != GroupSettings::default() {
        let groups = group.into();
        let alter =
            Alter { groups, begin, roll_over: false, trail: None, source_trail: None, settings };

        call.record(format_args!("ALTER {group}"));
        only(reply!(call.ask(Request::Alter(alter))?, Reply::Altered(it) => it))?;
    }
    if changes.status == Some(Wanted::Running) {
        commands::bring(call, group, Wanted::Running)?;
    }
    describe(call, group)
}

fn delete(call: &Call, group: &Group) -> Result<Done> {
    call.record(format_args!("DELETE {group}"));
    only(reply!(call.ask(Request::Delete(group.into()))?, Reply::Deleted(it) => it))
        .map(|()| Done {})
}

fn info(call: &Call, group: &Group) -> Result<KindInfo> {
    let request = Request::Info { groups: group.into(), detail: false };
    Ok(only(reply!(call.ask(request)?, Reply::Info(it) => it))?.state)
}

#[derive(Serialize, JsonSchema)]
struct Checkpoints {
    updated: Time,
    current: CurrentCheckpoints,
}

#[derive(Serialize, JsonSchema)]
struct CurrentCheckpoints {
    input: [InputCheckpoint; 1],
    output: Vec<Place>,
}

#[derive(Serialize, JsonSchema)]
struct InputCheckpoint {
    starting: Place,
    /// The oldest place that a restart needs.
    recovery: Place,
    current: Place,
}

/// In a trail, or else in the source's log.
#[derive(Default, Serialize, JsonSchema)]
struct Place {
    name: Option<String>,
    sequence: Option<u32>,
    offset: Option<u64>,
    csn: Option<String>,
    /// Of the source's commit.
    timestamp: Option<Time>,
}

impl Place {
    fn in_trail(trail: &TrailName, TrailPoint { position, time, .. }: TrailPoint) -> Self {
        Self {
            name: Some(trail.to_string()),
            sequence: Some(position.seqno.get()),
            offset: Some(position.rba.0),
            csn: None,
            timestamp: time.map(Time::from),
        }
    }

    fn of_extract(progress: &ExtractProgress, point: &SourcePoint) -> Self {
        let in_log = || Self {
            csn: Some(point.position.csn.to_string()),
            timestamp: point.known_time().map(Time::from),
            ..Self::default()
        };
        progress.source_trail().map_or_else(in_log, |it| Self::in_trail(it, point.trail_point()))
    }
}

fn checkpoints(call: &Call, group: &Group) -> Result<Checkpoints> {
    let (updated, input, output) = match info(call, group)? {
        KindInfo::Extract { checkpoint, .. } => {
            let Checkpoint { updated, progress, .. } = *checkpoint;
            let place = |point| Place::of_extract(&progress, point);

            let recovery = match progress.log() {
                Some(log) => Place { csn: Some(log.recovery.to_string()), ..Place::default() },
                None => place(&progress.read),
            };
            let output = progress.trails.iter().map(|trail| {
                let (position, time) = (trail.position(), Some(trail.written_at));
                Place::in_trail(&trail.name, TrailPoint { trail: None, position, time })
            });
            let (starting, current) = (place(&progress.startup), place(&progress.read));
            (updated, InputCheckpoint { starting, recovery, current }, output.collect())
        }
        KindInfo::Replicat { checkpoint, .. } => {
            let ReplicatProgress { trail, startup, read, last_csn, .. } = &checkpoint.progress;
            let [starting, recovery, current] =
                [startup, read, read].map(|it| Place::in_trail(trail, *it));
            let current = Place { csn: last_csn.map(|csn| csn.to_string()), ..current };

            (checkpoint.updated, InputCheckpoint { starting, recovery, current }, Vec::new())
        }
    };
    Ok(Checkpoints {
        updated: updated.into(),
        current: CurrentCheckpoints { input: [input], output },
    })
}

#[derive(Serialize, JsonSchema)]
struct PastRun {
    started: Time,
    /// What it last said of itself.
    phase: &'static str,
    cause: Option<String>,
}

fn history(call: &Call, group: &Group) -> Result<Items<PastRun>> {
    let runs = match info(call, group)? {
        KindInfo::Extract { checkpoint, .. } => checkpoint.runs,
        KindInfo::Replicat { checkpoint, .. } => checkpoint.runs,
    };
    let describe = |Run { started, phase, .. }| {
        let (phase, cause) = match phase {
            Phase::Starting => ("starting", None),
            Phase::Running => ("running", None),
            Phase::Stopped => ("stopped", None),
            Phase::Abended { cause } => ("abended", Some(call.guarded(&cause, HIDDEN_CAUSE))),
        };
        PastRun { started: started.into(), phase, cause }
    };
    Ok(runs.into_iter().map(describe).collect())
}

#[derive(Serialize, JsonSchema)]
struct TableStatistics {
    source: String,
    target: String,
    /// That an Extract writes the table to.
    trail: Option<String>,
    inserts: u64,
    updates: u64,
    deletes: u64,
    truncates: u64,
    discards: u64,
}

fn statistics(call: &Call, group: &Group) -> Result<Items<TableStatistics>> {
    let status = reply!(call.ask(Request::Status(group.into()))?, Reply::Statuses(it) => it);

    if only(status)?.pid.is_none() {
        return Ok(Items { items: Vec::new() });
    }
    let request = Request::Stats { groups: group.into(), tables: None, reset: false };
    let stats =
        reply!(only(reply!(call.ask(request)?, Reply::Stats(it) => it))?, Asked::Answer(it) => it);

    let tables = stats.flows.into_iter().map(|(flow, periods)| {
        let Counts { inserts, updates, deletes, truncates, discards, .. } = periods.total;
        let (source, target, trail) =
            (flow.source.to_string(), flow.target.to_string(), flow.output);
        TableStatistics { source, target, trail, inserts, updates, deletes, truncates, discards }
    });
    Ok(tables.collect())
}
