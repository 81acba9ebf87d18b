//! Replications: what one REPLICATE makes, and the commands that treat it as a whole.
//!
//! They only put together what the other commands do, in steps that are harmless when repeated.

pub mod automatic;
mod create;
mod delete;
mod info;
mod logins;
mod manager_rules;
mod names;
mod set_up;
mod tables;
mod two_way;
mod way_back;

use std::sync::Arc;

use ogg_core::home::Home;
use ogg_core::lock::Claim;
use ogg_core::names::{Group, GroupKind, GroupName};
use ogg_load::job::{self, Finished, Task};
use ogg_load::{Limits, Replication, ReplicationName, Stage};

use super::{Context, jobs};
use crate::error::{Error, Result};
use crate::job::Controls;
use crate::{LoadOptions, ReplicationReply, ReplicationRequest, home_lock};
pub use info::{describe_by_name, loading_notices};
pub use way_back::reverse;

pub fn carry_out(context: &Context, request: ReplicationRequest) -> Result<ReplicationReply> {
    two_way::carry_out(context, request, &|request| one_way(context, request))
}

fn one_way(context: &Context, request: ReplicationRequest) -> Result<ReplicationReply> {
    let home = &context.home;

    match request {
        ReplicationRequest::Replicate { name, source, target, scope, options } => {
            create::replicate(context, name, [source, target], scope, options)
        }
        ReplicationRequest::Resume { name, options } => resume(context, &name, options),
        ReplicationRequest::AddTables { name, scope, options } => {
            tables::add(context, &name, scope, options)
        }
        ReplicationRequest::Reload { name, tables, options } => {
            tables::reload(context, name, &tables, options)
        }
        ReplicationRequest::AbandonReload { name, options } => {
            tables::abandon_reload(context, name, options)
        }
        ReplicationRequest::Info(name) => info::describe(context, name.as_ref()),
        ReplicationRequest::Stop(name) => stop(context, &find(home, &name)?),
        ReplicationRequest::StopJob(name) => {
            let replicat = jobs::replicat_named(home, name.as_str())?;
            crate::job::stop(home, &replicat).map(ReplicationReply::JobStopped)
        }
        ReplicationRequest::Delete { name, abandon } => delete::delete(context, &name, abandon),
    }
}

fn find(home: &Home, name: &ReplicationName) -> Result<Replication> {
    Replication::find(home, name.as_str())?
        .ok_or_else(|| Error::NoSuchReplication(name.to_string()))
}

/// Held while a replication is set up, extended or deleted, but not while it is loaded.
fn claim_setup(home: &Home) -> Result<Claim> {
    home_lock::complete_home(home)?;
    let path = home.setup_lock_file();
    let claim = crate::wait::until(home_lock::LOCK_WAIT, || Ok(Claim::try_take(&path)?))?;

    claim.ok_or(Error::Busy(path))
}

fn resume(
    context: &Context,
    name: &ReplicationName,
    options: LoadOptions,
) -> Result<ReplicationReply> {
    let home = &context.home;
    let replicat = jobs::replicat_named(home, name.as_str())?;

    if let Some(replication) = Replication::of_replicat(home, &replicat)? {
        require_set_up(&replication)?;
        Controls::start_group(home, &replication.groups()[0])?;
    }
    load(context, name.clone(), &replicat, options)
}

fn require_set_up(replication: &Replication) -> Result<()> {
    match replication.stage {
        Stage::SettingUp => Err(Error::HalfSetUp(replication.name.clone())),
        Stage::Deleting => Err(Error::HalfDeleted(replication.name.clone())),
        Stage::Loading | Stage::Streaming => Ok(()),
    }
}

/// Loads what the Replicat's tables lack, and leaves it running.
fn load(
    context: &Context,
    name: ReplicationName,
    replicat: &GroupName,
    options: LoadOptions,
) -> Result<ReplicationReply> {
    let home = &context.home;
    change_options(home, replicat, options)?;

    if options.no_wait {
        return crate::job::give(home, replicat, Task::Load)
            .map(|_| ReplicationReply::Loading(name));
    }
    let loaded = match jobs::run(context, replicat, Task::Load) {
        Ok(Finished::Loaded(loaded)) => loaded,
        Err(Error::JobFailed(cause)) => return Err(Error::LoadFailed { name, cause }),
        other => return other.and(Err(Error::Bug)),
    };

    let groups = match Replication::of_replicat(home, replicat)? {
        Some(replication) => replication.groups().into(),
        None => vec![Group { kind: GroupKind::Replicat, name: replicat.clone() }],
    };
    Ok(ReplicationReply::Loaded { name, loaded, groups: super::info::summaries(context, groups)? })
}

/// A load reads its options as it starts, so one that runs is stopped, to go on under the new ones.
fn change_options(home: &Home, replicat: &GroupName, options: LoadOptions) -> Result<()> {
    let Some(before) = Replication::of_replicat(home, replicat)? else {
        let is_limited = options.limits != Limits::default();
        return if is_limited {
            Err(Error::LimitsNeedReplication(replicat.clone()))
        } else {
            Ok(())
        };
    };
    let changed = |old: &Replication| Replication {
        limits: Limits {
            workers: options.limits.workers.or(old.limits.workers),
            bytes_per_second: options.limits.bytes_per_second.or(old.limits.bytes_per_second),
        },
        existing_rows: (options.existing_rows.filter(|_| old.stage == Stage::Loading))
            .unwrap_or(old.existing_rows),
        ..old.clone()
    };

    if changed(&before) != before {
        stop_load(home, replicat)?;
        changed(&Replication::of_replicat(home, replicat)?.unwrap_or(before)).save(home)?;
    }
    Ok(())
}

/// Fails if the Replicat is busy with another kind of job.
fn stop_load(home: &Home, replicat: &GroupName) -> Result<()> {
    match job::Job::load(home, replicat)?.filter(|job| job.ending.is_none()) {
        Some(job) if job.task == Task::Load => crate::job::stop(home, replicat).map(drop),
        Some(job) if job::running_process(home, replicat)?.is_some() => {
            Err(Error::JobBusy { group: replicat.clone(), task: job.task.noun() })
        }
        _ => Ok(()),
    }
}

fn stop(context: &Context, replication: &Replication) -> Result<ReplicationReply> {
    let home = &context.home;
    let job = crate::job::stop(home, &replication.replicat)?;
    let groups = context
        .for_each(existing_groups(home, replication), |it| Controls::stop_group(home, it))?;

    Ok(ReplicationReply::Stopped { job, groups })
}

/// Stops both groups. One that abends on the way is down all the same.
fn halt(home: &Home, replication: &Replication) -> Result<()> {
    for group in existing_groups(home, replication) {
        match Controls::stop_group(home, &group) {
            Ok(_) | Err(Error::AbendedWhileStopping { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn existing_groups(home: &Home, replication: &Replication) -> Vec<Group> {
    replication.groups().into_iter().filter(|group| home.checkpoint(group).exists()).collect()
}

impl Context {
    /// For the commands that a replication is made of.
    fn logged_in_as(&self, group: &GroupName) -> Self {
        Self {
            home: self.home.clone(),
            login: Some(logins::of(group)),
            cancelled: Arc::clone(&self.cancelled),
            is_step: true,
            messages: Default::default(),
            progress: Default::default(),
        }
    }
}
