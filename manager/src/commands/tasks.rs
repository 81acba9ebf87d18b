//! Load tasks: groups that run once, and that no wildcard matches unless tasks are asked for.

use ogg_core::checkpoint::{ExtractProgress, ReplicatProgress, TableLoad, TaskState};
use ogg_core::home::Home;
use ogg_core::names::{Group, GroupKind, GroupName};
use ogg_core::process::{StartOptions, Status};
use ogg_core::trail::TrailName;
use ogg_pump::TaskStep;

use super::{Context, checkpoint_tables, define, info};
use crate::error::{Error, Result};
use crate::group::{self, Standing};
use crate::home_lock::HomeLock;
use crate::link::{self, ManagerRequest};
use crate::{AddTask, Effect, Outcome, PerGroup, Reply, ShowTasks};

pub(super) fn add(
    context: &Context,
    AddTask { group, file, checkpoint_table, settings }: AddTask,
) -> Result<Reply> {
    let (home, Group { kind, name }) = (&context.home, group);
    let lock = HomeLock::take(home)?;

    match kind {
        GroupKind::Extract => define::create(
            home,
            &lock,
            name,
            ExtractProgress::of_task(TableLoad::default()),
            &settings,
        ),
        GroupKind::Replicat => {
            let table = checkpoint_tables::choose(home, checkpoint_table)?;
            let mut progress = ReplicatProgress::of_task(&name, table);

            progress.trail = file.unwrap_or(progress.trail);
            define::create(home, &lock, name, progress, &settings)
        }
    }
}

pub(super) fn show(
    context: &Context,
    ShowTasks { groups, with_others, detail }: ShowTasks,
) -> Result<Reply> {
    let mut groups = groups.select_with_tasks(&context.home)?;
    groups.retain(|group| with_others || group::is_task(&context.home, group));

    match detail {
        _ if groups.is_empty() && !with_others => Ok(Reply::NoTasks),
        Some(detail) => info::describe_groups(context, groups, detail),
        None => info::summaries(context, groups).map(Reply::Statuses),
    }
}

/// What a peer's RMTTASK asks for. It can run only a task that reads the files meant for it. Returns
/// whether the step is done.
pub fn step_for_peer(home: &Home, name: &GroupName, step: TaskStep) -> Result<bool> {
    let state = group::state::<ReplicatProgress>(home, name).ok().filter(|state| {
        let progress = &state.checkpoint.progress;
        progress.task.is_some() && progress.trail == TrailName::of_task(name)
    });
    let state = state.ok_or_else(|| Error::NoRemoteTask(name.clone()))?;
    let group = state.checkpoint.identity();
    let failed = |cause: String| Error::TaskFailed { group: group.clone(), cause };

    match step {
        TaskStep::Expect if state.pid.is_some() => Err(failed("It is running already.".into())),
        TaskStep::Expect => Ok(true),
        TaskStep::Start => {
            let start = ManagerRequest::Start {
                groups: vec![group.clone()],
                options: StartOptions::default(),
            };

            match link::ask::<PerGroup<Effect>>(home, &start)?.pop().map(|each| each.outcome) {
                Some(Outcome::Error(cause)) => Err(failed(cause)),
                _ => Ok(true),
            }
        }
        TaskStep::Await if state.pid.is_some() => Ok(false),
        TaskStep::Await => match (state.status, state.checkpoint.progress.task) {
            (Status::Stopped, Some(TaskState::Finished)) => Ok(true),
            _ => {
                Err(failed(Standing::of(home, &state).cause().unwrap_or("It was stopped.".into())))
            }
        },
    }
}
