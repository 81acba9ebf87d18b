//! Commands for Manager itself. Each returns when it has taken effect.

use std::thread;
use std::time::Duration;

use ogg_core::control::ControlError;
use ogg_core::home::Home;

use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::link::{self, ManagerRequest, REPLY_WAIT};
use crate::{Child, Effect, Outcome, Reply, program, wait};

const START_WAIT: Duration = Duration::from_secs(20);

pub fn start(home: &Home) -> Result<Effect> {
    // Of two shells that start it at once, the second then finds it running.
    let _lock = HomeLock::take(home)?;

    if is_answering(home)? {
        return Ok(Effect::Unchanged);
    }
    let output = home.manager_output();
    let mut command = program::command(home, "mgr", &output)?;
    command.arg("PARAMFILE").arg(home.manager_parameters());
    command.arg("REPORTFILE").arg(home.manager_report()).args(["PROCESSID", "MGR"]);
    let mut child = program::spawn(&mut command)?;
    let pid = child.id();

    let outcome = wait::until(START_WAIT, || {
        if let Some(manager) = link::find(home)? {
            return Ok(Some(Effect::from(manager.pid == pid)));
        }
        match child.try_wait().transpose() {
            Some(status) => Err(Error::ManagerFailed(program::last_words(&output, status))),
            None => Ok(None),
        }
    });

    // A shell that outlives Manager must not leave it a zombie.
    thread::spawn(move || child.wait());
    outcome?.ok_or(Error::ManagerStuck(pid))
}

/// A Manager that is dying still shows its lock, so this waits until it answers or is gone.
fn is_answering(home: &Home) -> Result<bool> {
    let Some(manager) = link::find(home)? else { return Ok(false) };

    let answering = wait::until(REPLY_WAIT, || {
        match link::ask::<Vec<Child>>(home, &ManagerRequest::Children) {
            Ok(_) => Ok(Some(true)),
            Err(Error::ManagerDown | Error::Control(ControlError::NoReply(_))) => {
                Ok(link::find(home)?.is_none().then_some(false))
            }
            Err(error) => Err(error),
        }
    })?;
    answering.ok_or(Error::ManagerStuck(manager.pid))
}

pub fn stop(home: &Home) -> Result<Effect> {
    let Some(manager) = link::find(home)? else { return Ok(Effect::Unchanged) };

    match link::ask(home, &ManagerRequest::Stop) {
        Ok(()) | Err(Error::ManagerDown | Error::Control(ControlError::NoReply(_))) => {}
        Err(error) => return Err(error),
    }
    let gone = || Ok((link::find(home)?.as_ref() != Some(&manager)).then_some(Effect::Changed));
    wait::until(REPLY_WAIT, gone)?.ok_or(Error::ManagerStuck(manager.pid))
}

pub fn purge(home: &Home, remove: bool) -> Result<Reply> {
    match link::ask(home, &ManagerRequest::Purge { remove })? {
        Outcome::Ok(report) => Ok(Reply::Purge(report)),
        Outcome::Error(cause) => Err(Error::PurgeFailed(cause)),
    }
}
