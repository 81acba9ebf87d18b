//! A Replicat's side of a hold: the order that is in force, and whether its loop has carried it out.
//!
//! An order counts only while somebody claims the group's gate file. So a hold ends with its
//! holder, and binds a Replicat that starts in the middle of it. [`crate::hold`] is the other side.

use std::path::PathBuf;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::PATIENCE;
use crate::checkpoint::TrailPoint;
use crate::files::FileError;
use crate::lock;
use crate::position::{Csn, Identity};

/// Which transactions a Replicat that is held may still apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    /// None that it has not begun.
    Pause,
    /// Those up to `csn`, and, if `lineage` is known, those of earlier lineages.
    Through { csn: Csn, lineage: Option<Identity> },
}

impl Limit {
    pub fn admits(self, its_lineage: Option<Identity>, its_csn: Csn) -> bool {
        match self {
            Self::Pause => false,
            Self::Through { csn, lineage } => {
                its_csn <= csn || lineage.is_some_and(|it| Some(it) != its_lineage)
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    /// Tells an order from one that is only repeated.
    pub id: Identity,
    pub limit: Limit,
}

impl Order {
    pub fn new(limit: Limit) -> Self {
        Self { id: Identity::random(), limit }
    }
}

/// How far a Replicat has come. All before it is durable on the target.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// A place between two transactions of its trail.
    pub read: TrailPoint,
    /// The lineage and CSN of the newest transaction applied.
    pub applied: Option<(Identity, Csn)>,
}

#[derive(Debug)]
pub struct Gate {
    file: PathBuf,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    order: Option<Order>,
    /// Set once the loop stands still under `order`.
    standing: Option<Standing>,
}

impl Gate {
    pub fn new(file: PathBuf) -> Result<Self, FileError> {
        let order = lock::is_claimed(&file)?.then(|| Order::new(Limit::Pause));
        Ok(Self {
            file,
            state: Mutex::new(State { order, standing: None }),
            changed: Condvar::new(),
        })
    }

    pub fn order(&self) -> Result<Option<Order>, FileError> {
        let mut state = self.state();

        if state.order.is_some() && !lock::is_claimed(&self.file)? {
            *state = State::default();
        }
        Ok(state.order)
    }

    /// Says that `order` is carried out, and waits a moment for another.
    pub fn stand(&self, order: Order, standing: Standing) {
        let mut state = self.state();

        if state.order == Some(order) {
            state.standing = Some(standing);
            self.changed.notify_all();
            _ = self.changed.wait_timeout_while(state, PATIENCE, |it| it.order == Some(order));
        }
    }

    /// Takes an order, or `None` to go on, and waits a moment for the loop to carry it out.
    pub(super) fn receive(&self, order: Option<Order>) -> Option<Standing> {
        let mut state = self.state();

        if state.order != order {
            *state = State { order, standing: None };
            self.changed.notify_all();
        }
        let is_open = |it: &mut State| order.is_some() && it.standing.is_none();
        let waited = self.changed.wait_timeout_while(state, PATIENCE, is_open);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);

        state.standing.filter(|_| state.order == order)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
