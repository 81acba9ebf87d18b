//! Holding a Replicat still, so that its target can be looked at or written at a known position.
//!
//! A hold binds the group whether it runs or not: one that starts meanwhile starts paused. It ends
//! when it is dropped or its process dies, and Replicat then goes on from its checkpoint row, which
//! the holder may have moved.

use std::thread;
use std::time::Duration;

use crate::checkpoint::{Phase, ReplicatProgress};
use crate::control::{self, ControlError};
use crate::files::FileError;
use crate::home::Home;
use crate::lock::Claim;
use crate::names::GroupName;
use crate::process::{GroupReply, GroupRequest, GroupState, Limit, Order, Standing};
use crate::state_file::StateError;

const REPLY_TIME_MAX: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(10);

#[derive(Debug, thiserror::Error)]
pub enum HoldError {
    #[error("REPLICAT {0} does not exist.")]
    NoSuchGroup(GroupName),
    #[error(transparent)]
    Control(#[from] ControlError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    File(#[from] FileError),
}

/// Either way, Replicat writes nothing more until its next order.
#[derive(Debug, Clone, PartialEq)]
pub enum Held {
    /// It has carried the order out.
    At(Standing),
    /// It was not running, or ended on the way. `abend` is `None` if it was asked to stop.
    Down { abend: Option<String> },
}

#[derive(Debug)]
pub struct Hold {
    home: Home,
    group: GroupName,
    _claim: Claim,
}

impl Hold {
    /// Waits for any other holder. Here and below, `waiting` is called about ten times a second or
    /// more, and ends the wait by failing.
    pub fn take<E: From<HoldError>>(
        home: &Home,
        group: &GroupName,
        mut waiting: impl FnMut() -> Result<(), E>,
    ) -> Result<Self, E> {
        loop {
            if let Some(claim) = Claim::try_take(&home.gate_file(group)).map_err(HoldError::from)? {
                return Ok(Self { home: home.clone(), group: group.clone(), _claim: claim });
            }
            waiting()?;
            thread::sleep(RETRY_PAUSE);
        }
    }

    /// Returns when Replicat has applied all that `limit` admits, durably, or is down. It knows that
    /// it is through a CSN only when it meets a later transaction, so commit a marker first.
    pub fn order<E: From<HoldError>>(
        &mut self,
        limit: Limit,
        mut waiting: impl FnMut() -> Result<(), E>,
    ) -> Result<Held, E> {
        let (mut order, mut run) = (Order::new(limit), None);
        let mut earlier_abend = None;

        loop {
            let state = GroupState::<ReplicatProgress>::read(&self.home, &self.group)
                .map_err(HoldError::from)?
                .ok_or_else(|| HoldError::NoSuchGroup(self.group.clone()))?;
            let mut phases = state.checkpoint.runs.iter().map(|run| &run.phase);

            let Some(pid) = state.pid else {
                return Ok(Held::Down { abend: phases.next().and_then(abend) });
            };
            // One that is restarted at once would abend at the same place again and again.
            if run.replace(pid).is_some_and(|earlier| earlier != pid)
                && let Some(Phase::Abended { cause }) = phases.find(|it| has_ended(it))
            {
                (order, earlier_abend) = (Order::new(Limit::Pause), Some(cause.clone()));
            }

            match self.send(Some(order)) {
                Ok(Some(_)) if earlier_abend.is_some() => {
                    return Ok(Held::Down { abend: earlier_abend });
                }
                Ok(Some(standing)) => return Ok(Held::At(standing)),
                Ok(None) | Err(ControlError::TimedOut(_)) => {}
                Err(ControlError::NotListening(_) | ControlError::NoReply(_)) => {
                    thread::sleep(RETRY_PAUSE);
                }
                Err(error) => return Err(HoldError::from(error).into()),
            }
            waiting()?;
        }
    }

    fn send(&self, order: Option<Order>) -> Result<Option<Standing>, ControlError> {
        let socket = self.home.socket(&self.group);

        Ok(match control::ask(&socket, &GroupRequest::Hold(order), Some(REPLY_TIME_MAX))? {
            GroupReply::Held(standing) => Some(standing),
            _ => None,
        })
    }
}

/// If this is lost, Replicat finds the claim gone a moment later.
impl Drop for Hold {
    fn drop(&mut self) {
        _ = self.send(None);
    }
}

fn has_ended(phase: &Phase) -> bool {
    matches!(phase, Phase::Stopped | Phase::Abended { .. })
}

fn abend(phase: &Phase) -> Option<String> {
    match phase {
        Phase::Stopped => None,
        Phase::Abended { cause } => Some(cause.clone()),
        Phase::Starting | Phase::Running => Some("Its process ended without a word.".to_owned()),
    }
}
