//! Deciding which groups to start, adopt and restart.
//!
//! Every launch happens under one lock, which also covers the look at the group's hold. So a group
//! is never launched twice, and once STOP has placed the hold and listed the children, it has seen
//! every process that it must stop.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use ogg_core::home::Home;
use ogg_core::message::{Code, Message};
use ogg_core::names::Group;
use ogg_core::process::{StartOptions, Status};
use ogg_core::time::Timestamp;

use super::Manager;
use super::restarts::Restarts;
use super::watch::{Ending, StartOutcome};
use crate::error::{Error, Result};
use crate::group::Standing;
use crate::stop::{self, Means};
use crate::{Child, Effect, Outcome, hold, wait};

const START_WAIT: Duration = Duration::from_secs(120);

/// Each of the two tries to stop a group at shutdown. Together they fit in systemd's 90 seconds.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct Supervisor(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    wards: BTreeMap<Group, Ward>,
    /// Manager is shutting down, and launches nothing more.
    closed: bool,
}

#[derive(Debug, Default)]
struct Ward {
    duty: Duty,
    since: Timestamp,
    restarts: Restarts,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Duty {
    #[default]
    None,
    /// A thread waits for this process to end, and then calls `ended`.
    Watching(u32),
    /// A thread waits for this time, and then restarts the group if this is still the duty.
    Restarting(Timestamp),
}

#[derive(PartialEq)]
enum Plan {
    Made,
    Unwanted,
    Exhausted,
}

impl Supervisor {
    pub fn children(&self, home: &Home) -> Vec<Child> {
        let child = |(group, ward): (&Group, &Ward)| {
            let (pid, restart_at) = match ward.duty {
                Duty::Watching(pid) => (Some(pid), None),
                Duty::Restarting(time) if !hold::is_placed(home, &group.name) => (None, Some(time)),
                Duty::Restarting(_) | Duty::None => return None,
            };
            Some(Child {
                group: group.clone(),
                pid,
                since: ward.since,
                restarts: ward.restarts.count,
                restart_at,
            })
        };
        self.state().wards.iter().filter_map(child).collect()
    }

    pub fn close(&self) {
        self.state().closed = true;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn ward(&mut self, group: &Group) -> &mut Ward {
        let newcomer = || Ward { since: Timestamp::now(), ..Ward::default() };
        self.wards.entry(group.clone()).or_insert_with(newcomer)
    }
}

impl Ward {
    fn watch(&mut self, pid: u32) {
        (self.duty, self.since) = (Duty::Watching(pid), Timestamp::now());
    }
}

impl Manager {
    /// An operator's START. It returns when the group runs, or has failed to.
    pub fn start(self: &Arc<Self>, group: &Group, options: StartOptions) -> Result<Effect> {
        let still_starting = || Error::StillStarting(group.clone());
        let is_running =
            || Ok::<_, Error>(Standing::read(&self.home, group)?.summary.status == Status::Running);

        // A process that is there already may be about to run, or about to end.
        let launched =
            wait::until(START_WAIT, || match self.launch_unless_running(group, options)? {
                None => Ok(is_running()?.then_some(None)),
                launched => Ok(Some(launched)),
            })?;
        let Some(outcome) = launched.ok_or_else(still_starting)? else {
            hold::lift(&self.home, &group.name)?;
            return Ok(Effect::Unchanged);
        };

        match outcome.recv_timeout(START_WAIT).map_err(|_| still_starting())? {
            Ok(()) => Ok(Effect::Changed),
            Err(cause) => Err(Error::StartFailed { group: group.clone(), cause }),
        }
    }

    /// Gives what will tell the outcome, unless the group has a process already.
    pub fn launch_unless_running(
        self: &Arc<Self>,
        group: &Group,
        options: StartOptions,
    ) -> Result<Option<mpsc::Receiver<StartOutcome>>> {
        let mut state = self.supervisor.state();

        if state.closed {
            return Err(Error::ManagerClosing);
        }
        let ward = state.ward(group);
        let Some(standing) = self.adopt_unless_down(group, ward)? else { return Ok(None) };

        hold::lift(&self.home, &group.name)?;
        ward.restarts = Restarts::default();
        self.log.write(&Message::info(Code::GROUP_STARTING, format!("{group} starting.")));

        let (pid, outcome) = self.launch(group, &standing, options)?;
        ward.watch(pid);
        Ok(Some(outcome))
    }

    /// Sees that a process of the group, if there is one, is watched. Else gives the group's state.
    fn adopt_unless_down(
        self: &Arc<Self>,
        group: &Group,
        ward: &mut Ward,
    ) -> Result<Option<Standing>> {
        if let Duty::Watching(_) = ward.duty {
            return Ok(None);
        }
        let standing = Standing::read(&self.home, group)?;
        let Some(pid) = standing.summary.pid else { return Ok(Some(standing)) };

        self.adopt(group, pid);
        ward.watch(pid);
        self.log.write(&Message::info(
            Code::GROUP_ADOPTED,
            format!("Manager adopted {group} (PID {pid})."),
        ));
        Ok(None)
    }

    /// Brings what Manager does for a group in line with what the home's files say of it.
    pub fn look_after(self: &Arc<Self>, group: &Group) -> Result<()> {
        let mut state = self.supervisor.state();
        let ward = state.ward(group);

        if let Some(standing) = self.adopt_unless_down(group, ward)?
            && standing.summary.status == Status::Abended
            && ward.duty == Duty::None
        {
            self.plan_restart(group, ward, None);
        }
        Ok(())
    }

    /// A process that was being watched is gone.
    pub fn ended(self: &Arc<Self>, group: &Group, ending: Ending) -> Result<()> {
        let mut state = self.supervisor.state();
        let ward = state.ward(group);
        ward.duty = Duty::None;

        let Some(standing) = self.adopt_unless_down(group, ward)? else { return Ok(()) };
        let Some(cause) = standing.cause() else { return Ok(()) };
        self.log.write(&Message::error(Code::GROUP_ABENDED, format!("{group} abended. {cause}")));

        if self.plan_restart(group, ward, (ending == Ending::Exit).then_some(&cause))
            == Plan::Exhausted
        {
            let text = format!(
                "{group} has had the {} restarts that AUTORESTART allows for now. Mend the cause, \
                 then START {group}.",
                ward.restarts.count
            );
            self.log.write(&Message::error(Code::RESTARTS_EXHAUSTED, text));
        }
        Ok(())
    }

    fn plan_restart(self: &Arc<Self>, group: &Group, ward: &mut Ward, cause: Option<&str>) -> Plan {
        let rules = self.rules();
        let rule = rules.restart_rule(group).filter(|_| !hold::is_placed(&self.home, &group.name));
        let Some(rule) = rule else { return Plan::Unwanted };
        let Some(wait) = ward.restarts.grant(rule, cause, Instant::now()) else {
            return Plan::Exhausted;
        };

        let duty = Duty::Restarting((SystemTime::now() + wait).into());
        let (manager, group) = (Arc::clone(self), group.clone());
        ward.duty = duty;

        thread::spawn(move || {
            thread::sleep(wait);
            manager.report_failure(&group, manager.restart(&group, duty));
        });
        Plan::Made
    }

    fn restart(self: &Arc<Self>, group: &Group, planned: Duty) -> Result<()> {
        let mut state = self.supervisor.state();

        if state.closed || state.ward(group).duty != planned {
            return Ok(());
        }
        let ward = state.ward(group);
        ward.duty = Duty::None;

        if let Some(standing) = self.adopt_unless_down(group, ward)?
            && standing.summary.status == Status::Abended
            && !hold::is_placed(&self.home, &group.name)
        {
            ward.watch(self.launch(group, &standing, StartOptions::default())?.0);
            let text =
                format!("{group} restarted automatically (restart {}).", ward.restarts.count);
            self.log.write(&Message::info(Code::GROUP_RESTARTED, text));
        }
        Ok(())
    }

    /// Logs a failure that no operator is waiting to hear of. A group that was deleted is none.
    pub fn report_failure(&self, group: &Group, result: Result<()>) {
        if let Err(error) = result
            && !matches!(error, Error::NoSuchGroup(_) | Error::ManagerClosing)
        {
            let text = format!("Manager cannot look after {group}. {error}");
            self.log.write(&Message::error(Code::SUPERVISION_FAILED, text));
        }
    }

    /// Stops every group for a shutdown. They get no hold, as no operator wants them down.
    pub fn stop_groups(&self) -> Result<()> {
        let children = self.supervisor.children(&self.home);
        let stop =
            |group: &Group, means| stop::end(&self.home, group, means, &children, SHUTDOWN_WAIT);

        let stopped =
            wait::all_at_once(self.home.groups()?, |group| match stop(group, Means::Stop) {
                Err(Error::StillRunning(_)) => stop(group, Means::ForceStop),
                outcome => outcome,
            });
        for each in stopped {
            match each.outcome {
                Outcome::Ok(Effect::Changed) => {
                    self.log.write(&Message::info(
                        Code::GROUP_DOWN,
                        format!("Manager stopped {}.", each.subject),
                    ));
                }
                Outcome::Ok(Effect::Unchanged) => {}
                Outcome::Error(error) => {
                    self.log.write(&Message::error(Code::SUPERVISION_FAILED, error))
                }
            }
        }
        Ok(())
    }
}
