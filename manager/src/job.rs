//! Launching, following and stopping the process that loads or verifies a Replicat's target.
//!
//! Every launch happens under the home's lock, and ends when the process shows its own. So a
//! Replicat never has two, and a job's record is never replaced under the one that runs it.

use std::thread;
use std::time::Duration;

use ogg_core::control::ControlError;
use ogg_core::home::Home;
use ogg_core::names::{Group, GroupName};
use ogg_core::process::StartOptions;
use ogg_load::job::{self, Ending, Job, JobRequest, PROGRAM, Task};

use crate::commands::manager;
use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::link::{self, ManagerRequest};
use crate::stop::{self, Means};
use crate::{Child, Effect, Outcome, PerGroup, hold, program, wait};

const START_WAIT: Duration = Duration::from_secs(20);
const STOP_WAIT: Duration = Duration::from_secs(120);

/// Has `task` carried out, unless that is under way already.
pub fn give(home: &Home, replicat: &GroupName, task: Task) -> Result<Job> {
    let lock = HomeLock::take(home)?;

    if job::running_process(home, replicat)?.is_some()
        && let Some(running) = Job::load(home, replicat)?.filter(|job| job.ending.is_none())
    {
        return match running.task == task {
            true => Ok(running),
            false => Err(Error::JobBusy { group: replicat.clone(), task: running.task.noun() }),
        };
    }
    await_end(home, replicat)?;

    let job = Job::new(task);
    job.save(home, replicat)?;
    launch(home, &lock, replicat)?;

    if job.task.is_resumed() {
        // A Manager that is down finds the job when it starts.
        _ = link::ask::<()>(home, &ManagerRequest::WatchJob(replicat.clone()));
    }
    Ok(job)
}

/// Starts the job again if it was killed. False if there is nothing more to look after.
pub fn resume(home: &Home, replicat: &GroupName) -> Result<bool> {
    let lock = HomeLock::take(home)?;
    let is_down = job::running_process(home, replicat)?.is_none();
    let is_open =
        Job::load(home, replicat)?.is_some_and(|job| job.ending.is_none() && job.task.is_resumed());

    if is_open && is_down {
        launch(home, &lock, replicat)?;
    }
    Ok(is_open)
}

fn launch(home: &Home, _: &HomeLock, replicat: &GroupName) -> Result<()> {
    let output = home.job_output(replicat);
    let mut child =
        program::spawn(program::command(home, PROGRAM, &output)?.arg(replicat.as_str()))?;

    let launched = wait::until(START_WAIT, || match child.try_wait().transpose() {
        None => Ok(job::running_process(home, replicat)?.map(drop)),
        Some(_) if Job::load(home, replicat)?.is_some_and(|job| job.ending.is_some()) => {
            Ok(Some(()))
        }
        Some(status) => Err(Error::JobFailed(program::last_words(&output, status))),
    });

    // A shell that outlives the job must not leave it a zombie.
    thread::spawn(move || child.wait());
    launched?.ok_or_else(|| Error::JobStuck(replicat.clone()))
}

/// Ends the job so that Manager does not resume it.
pub fn stop(home: &Home, replicat: &GroupName) -> Result<Effect> {
    let _lock = HomeLock::take(home)?;

    match job::ask(home, replicat, JobRequest::Stop) {
        Ok(_) | Err(ControlError::NotListening(_) | ControlError::NoReply(_)) => {}
        Err(error) => return Err(error.into()),
    }
    let was_running = job::running_process(home, replicat)?.is_some();
    await_end(home, replicat)?;

    match Job::load(home, replicat)? {
        Some(job) if job.ending.is_none() => {
            Job { ending: Some(Ending::Stopped), ..job }.save(home, replicat)?;
            Ok(Effect::Changed)
        }
        _ => Ok(was_running.into()),
    }
}

fn await_end(home: &Home, replicat: &GroupName) -> Result<()> {
    let gone = || Ok(job::running_process(home, replicat)?.is_none().then_some(()));
    wait::until(START_WAIT, gone)?.ok_or_else(|| Error::JobStuck(replicat.clone()))
}

/// START and STOP of one group, for those who are no command.
pub struct Controls;

impl Controls {
    pub(crate) fn start_group(home: &Home, group: &Group) -> Result<Effect> {
        manager::start(home)?;
        let request =
            ManagerRequest::Start { groups: vec![group.clone()], options: StartOptions::default() };

        match link::ask::<PerGroup<Effect>>(home, &request)?.pop().map(|each| each.outcome) {
            Some(Outcome::Ok(effect)) => Ok(effect),
            Some(Outcome::Error(cause)) => Err(Error::JobFailed(cause)),
            None => Err(Error::Bug),
        }
    }

    pub(crate) fn stop_group(home: &Home, group: &Group) -> Result<Effect> {
        hold::place(home, &group.name)?;
        let children: Vec<Child> = link::ask(home, &ManagerRequest::Children).unwrap_or_default();
        stop::end(home, group, Means::Stop, &children, STOP_WAIT)
    }
}

impl job::Groups for Controls {
    fn start(&self, home: &Home, group: &Group) -> Result<(), String> {
        Self::start_group(home, group).map(drop).map_err(|error| error.to_string())
    }

    fn stop(&self, home: &Home, group: &Group) -> Result<(), String> {
        Self::stop_group(home, group).map(drop).map_err(|error| error.to_string())
    }
}
