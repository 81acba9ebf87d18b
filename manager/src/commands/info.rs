//! INFO, STATUS and VERSIONS.
//!
//! INFO ALL and STATUS read only files and locks, so they are quick whatever is stuck. INFO also asks
//! processes and sources, but waits only briefly for them.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::utsname::uname;
use ogg_connectors::Admin;
use ogg_core::checkpoint::{Checkpoint, ExtractProgress, ReplicatProgress, Retention};
use ogg_core::control;
use ogg_core::files::OnFile;
use ogg_core::home::Home;
use ogg_core::message::{Code, Message};
use ogg_core::names::{Group, GroupKind};
use ogg_core::process::{GroupReply, GroupRequest};
use ogg_core::time::Timestamp;

use super::{Context, checkpoint_tables};
use crate::error::Result;
use crate::group::{self, Standing};
use crate::registry::Registry;
use crate::{GroupFiles, GroupInfo, Groups, KindInfo, PerGroup, Reply, Summary, Versions};
use crate::{link, source_log};

/// How long one INFO waits for processes and sources, in all.
const INQUIRY_TIME: Duration = Duration::from_secs(2);

pub fn overview(context: &Context) -> Result<Reply> {
    let home = &context.home;
    let mut groups = home.groups()?;

    groups.retain(|group| !group::is_task(home, group));
    Ok(Reply::Overview { manager: link::find(home)?, groups: summaries(context, groups)? })
}

pub fn summaries(context: &Context, groups: Vec<Group>) -> Result<PerGroup<Summary>> {
    context.for_each(groups, |group| Ok(Standing::read(&context.home, group)?.summary))
}

pub fn describe(context: &Context, selector: &Groups, detail: bool) -> Result<Reply> {
    describe_groups(context, selector.select(&context.home)?, detail)
}

pub fn describe_groups(context: &Context, groups: Vec<Group>, detail: bool) -> Result<Reply> {
    let wants_rows = detail
        && context.login.is_some()
        && groups.iter().any(|group| group.kind == GroupKind::Replicat);

    let unreachable = |error: &_| context.tell(Message::warning(Code::DATABASE_FAILED, error));
    let target = wants_rows.then(|| context.database().inspect_err(unreachable).ok()).flatten();
    let mut inquiry = Inquiry {
        home: &context.home,
        registry: Registry::load(&context.home).ok().flatten(),
        target,
        deadline: Instant::now() + INQUIRY_TIME,
    };

    context.for_each(groups, |group| inquiry.describe(group)).map(Reply::Info)
}

struct Inquiry<'a> {
    home: &'a Home,
    /// `None` also if it is damaged, which must not hide the groups.
    registry: Option<Registry>,
    /// The database to look for checkpoint rows in.
    target: Option<Box<dyn Admin>>,
    deadline: Instant,
}

impl Inquiry<'_> {
    fn describe(&mut self, group: &Group) -> Result<GroupInfo> {
        let home = self.home;
        let mut concerns = self.concerns_of_process(group);

        let (standing, state) = match group.kind {
            GroupKind::Extract => {
                let state = group::state::<ExtractProgress>(home, &group.name)?;
                let (standing, checkpoint) =
                    (Standing::of(home, &state), Box::new(state.checkpoint));

                let asked = state.pid.is_none().then(|| self.ask_source(&checkpoint)).flatten();
                let saved = checkpoint
                    .progress
                    .log()
                    .and_then(|log| log.retention.clone())
                    .map(|saved| (Some(saved), checkpoint.updated));
                let known = asked.map(|answer| (answer, Timestamp::now())).or(saved);

                concerns.extend(known.iter().filter_map(|(known, _)| {
                    source_log::concern_of(&checkpoint, known.as_ref(), state.pid.is_some())
                }));
                let retention = known.and_then(|(retention, time)| Some((retention?, time)));
                let entry = self.registry.as_ref().and_then(|it| it.entries.get(&group.name));
                let database = entry.map(|entry| entry.database.clone());
                (standing, KindInfo::Extract { checkpoint, retention, database })
            }
            GroupKind::Replicat => {
                let state = group::state::<ReplicatProgress>(home, &group.name)?;
                let (standing, checkpoint) =
                    (Standing::of(home, &state), Box::new(state.checkpoint));

                let row = self.target.as_deref_mut().and_then(|admin| {
                    let unread =
                        |error: &_| concerns.push(Message::warning(Code::DATABASE_FAILED, error));
                    checkpoint_tables::read_row(admin, &checkpoint).inspect_err(unread).ok()?
                });
                (standing, KindInfo::Replicat { checkpoint, row })
            }
        };

        Ok(GroupInfo {
            cause: standing.cause(),
            summary: standing.summary,
            concerns,
            files: GroupFiles {
                home: home.root().to_owned(),
                report: standing.report_path,
                parameters: standing.parameter_path,
                checkpoint: home.checkpoint(group),
                process: home.process_file(group),
                event_log: home.event_log(),
            },
            state,
        })
    }

    fn concerns_of_process(&self, group: &Group) -> Vec<Message> {
        let socket = self.home.socket(&group.name);

        match self.time_left().map(|left| control::ask(&socket, &GroupRequest::Status, Some(left)))
        {
            Some(Ok(GroupReply::Status(live))) => live.concerns,
            _ => Vec::new(),
        }
    }

    /// `None` if no answer came in time.
    fn ask_source(&self, checkpoint: &Checkpoint<ExtractProgress>) -> Option<Option<Retention>> {
        let time_left = self.time_left()?;
        let (home, checkpoint) = (self.home.clone(), checkpoint.clone());
        let (done, answer) = mpsc::channel();

        thread::spawn(move || done.send(source_log::ask(&home, &checkpoint).ok()));
        answer.recv_timeout(time_left).ok()?
    }

    fn time_left(&self) -> Option<Duration> {
        self.deadline.checked_duration_since(Instant::now())
    }
}

pub fn versions(context: &Context) -> Result<Reply> {
    let system = uname().on_file("ask the system about", context.home.root())?;
    let [name, release, version, machine, host] =
        [system.sysname(), system.release(), system.version(), system.machine(), system.nodename()]
            .map(|text| text.to_string_lossy().into_owned());
    let admin = context.login.as_ref().map(|login| context.connect(login)).transpose()?;

    Ok(Reply::Versions(Versions {
        opengg: ogg_core::VERSION.to_owned(),
        system: name,
        release,
        version,
        machine,
        host,
        database: admin.map(|admin| admin.database().clone()),
    }))
}
