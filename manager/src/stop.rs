//! Ending a group's process and seeing it gone, for STOP, KILL and Manager's shutdown.

use std::time::Duration;

use ogg_core::control::{self, ControlError};
use ogg_core::home::Home;
use ogg_core::names::Group;
use ogg_core::process::{GroupReply, GroupRequest};

use crate::error::{Error, Result};
use crate::group::{self, Standing};
use crate::link::REPLY_WAIT;
use crate::program::ProcessHandle;
use crate::{Child, Effect, wait};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Means {
    Stop,
    ForceStop,
    Kill,
}

/// `children` are Manager's: one that it has just launched does not hold the group's lock yet.
pub fn end(
    home: &Home,
    group: &Group,
    means: Means,
    children: &[Child],
    limit: Duration,
) -> Result<Effect> {
    let child = children.iter().find(|child| child.group == *group);
    let launched = child.and_then(|child| ProcessHandle::open(child.pid?).ok());
    let mut told = None;

    let gone = wait::until(limit, || {
        let Some(pid) = group::running_process(home, group)? else {
            let coming =
                launched.as_ref().is_some_and(|child| !child.has_ended_within(Duration::ZERO));
            return Ok((!coming).then_some(()));
        };
        if told != Some(pid) && tell(home, group, pid, means)? {
            told = Some(pid);
        }
        Ok(None)
    })?;
    gone.ok_or_else(|| Error::StillRunning(group.clone()))?;

    if told.is_some()
        && means != Means::Kill
        && let Some(cause) = Standing::read(home, group)?.cause()
    {
        return Err(Error::AbendedWhileStopping { group: group.clone(), cause });
    }
    Ok(told.is_some().into())
}

/// False if the process is not listening yet, or is gone.
fn tell(home: &Home, group: &Group, pid: u32, means: Means) -> Result<bool> {
    let request = match means {
        Means::Stop => GroupRequest::Stop,
        Means::ForceStop => GroupRequest::ForceStop,
        Means::Kill => return kill(home, group, pid),
    };

    match control::ask::<GroupReply>(&home.socket(&group.name), &request, Some(REPLY_WAIT)) {
        Ok(_) | Err(ControlError::NoReply(_)) => Ok(true),
        Err(ControlError::NotListening(_)) => Ok(false),
        Err(ControlError::TimedOut(_)) => Err(Error::StillRunning(group.clone())),
        Err(error) => Err(error.into()),
    }
}

fn kill(home: &Home, group: &Group, pid: u32) -> Result<bool> {
    let process = ProcessHandle::open(pid);

    // If the id still holds the lock, the handle is of the group and not of an heir to the id.
    if group::running_process(home, group)? != Some(pid) {
        return Ok(false);
    }
    let killed = process.and_then(|process| process.kill());
    killed.map(|()| true).map_err(|cause| Error::CannotKill { group: group.clone(), cause })
}
