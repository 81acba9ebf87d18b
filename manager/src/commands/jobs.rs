//! What the commands that run as jobs share: finding the Replicat, and following the job.

use std::thread;
use std::time::{Duration, Instant};

use ogg_core::home::Home;
use ogg_core::names::{Group, GroupKind, GroupName};
use ogg_load::Replication;
use ogg_load::job::{self, Ending, Finished, Job, JobRequest, Task};

use super::Context;
use crate::error::{Error, Result};
use crate::program::ProcessHandle;

const LOOK_INTERVAL: Duration = Duration::from_millis(200);

/// How long Manager is given to resume a job that was killed.
const RESUME_WAIT: Duration = Duration::from_secs(3);

/// The Replicat of the replication called `name`, or else the Replicat of that name.
pub fn replicat_named(home: &Home, name: &str) -> Result<GroupName> {
    if let Some(replication) = Replication::find(home, name)? {
        return Ok(replication.replicat);
    }
    let group = name.parse().ok().map(|name| Group { kind: GroupKind::Replicat, name });
    let found = group.filter(|group| home.checkpoint(group).exists());

    found.map(|group| group.name).ok_or_else(|| Error::NoSuchReplication(name.to_owned()))
}

/// Has `task` carried out, or joins it if that is under way, and shows its progress until it ends.
/// The job goes on if the command is interrupted.
pub fn run(context: &Context, replicat: &GroupName, task: Task) -> Result<Finished> {
    let home = &context.home;
    let Job { task, given, .. } = crate::job::give(home, replicat, task)?;
    let lost = |how| Error::JobEnded { group: replicat.clone(), task: task.noun(), how };
    let mut last_seen = Instant::now();

    loop {
        context.go_on()?;

        // The lock is tested first: a process that is gone has recorded all that it will.
        let process = job::running_process(home, replicat)?;

        match Job::load(home, replicat)?.filter(|job| job.given == given).map(|job| job.ending) {
            Some(Some(Ending::Done(finished))) => return Ok(finished),
            Some(Some(Ending::Failed(cause))) => return Err(Error::JobFailed(cause)),
            Some(Some(Ending::Stopped)) | None => return Err(lost("stopped")),
            Some(None) => {}
        }

        if let Some(pid) = process {
            if let Ok(progress) = job::ask(home, replicat, JobRequest::Progress) {
                context.show(progress);
            }
            match ProcessHandle::open(pid) {
                Ok(process) => _ = process.has_ended_within(LOOK_INTERVAL),
                Err(_) => thread::sleep(LOOK_INTERVAL / 10),
            }
            last_seen = Instant::now();
        } else if task.is_resumed() && last_seen.elapsed() < RESUME_WAIT {
            thread::sleep(LOOK_INTERVAL / 10);
        } else {
            return Err(lost("killed"));
        }
    }
}
