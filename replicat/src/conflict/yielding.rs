//! Giving way to the applications of a target: Replicat rolls back rather than wait for their locks.

use std::time::Duration;

use ogg_connectors::Fault;
use ogg_core::message::{Code, Message};
use ogg_mapping::MappingError;

use super::reads::OVERTAKEN;
use crate::batch::Transaction;
use crate::writes::Failure;

/// After so many tries in a row, each holds on to its locks a little longer, so that none is starved.
const HASTY_TRIES: u32 = 6;
const PATIENCE_MIN: Duration = Duration::from_millis(1);
/// Well below the second after which PostgreSQL looks for a deadlock.
const PATIENCE_MAX: Duration = Duration::from_millis(400);

/// By then a transaction has been kept out for a few seconds.
const YIELDS_BEFORE_WARNING: u32 = 12;

/// A row that has changed this often between our look at it and our lock is locked at the first look.
const OVERTAKINGS_MAX: u32 = 3;

/// An application can make a row between our look for it and our write. Another look sees it.
const SECOND_LOOKS: u32 = 3;

/// The failures since the last commit.
#[derive(Debug, Default)]
pub struct Yielding {
    yields: u32,
    /// Those of a single transaction.
    lone_yields: u32,
    overtakings: u32,
    looks: u32,
}

impl Yielding {
    pub fn patience(&self) -> Duration {
        if self.yields < HASTY_TRIES { Duration::ZERO } else { self.pause() }
    }

    fn pause(&self) -> Duration {
        PATIENCE_MIN.saturating_mul(2_u32.saturating_pow(self.lone_yields)).min(PATIENCE_MAX)
    }

    /// A duplicate that comes again may be of a value that the run itself frees before its inserts.
    pub fn may_defer_locks(&self) -> bool {
        self.overtakings < OVERTAKINGS_MAX && self.looks < 2
    }

    /// Given once for a transaction that is kept out for long.
    pub fn warning(&self, transaction: &Transaction) -> Option<Message> {
        (self.lone_yields == YIELDS_BEFORE_WARNING).then(|| {
            let text = format!(
                "The transaction with CSN {} keeps giving way to an application's locks on the \
                 target. It is tried until they are free, so look for a transaction left open there.",
                transaction.begin.csn
            );
            Message::warning(Code::GIVING_WAY, text)
        })
    }

    /// How long to pause before these transactions, or fewer, are tried again.
    /// `None` if the failure is not the doing of an application.
    pub fn after(&mut self, failure: &Failure, transactions: usize) -> Option<Duration> {
        let cause = match failure {
            Failure::Target(error) if error.is_lock_wait() => {
                self.yields = self.yields.saturating_add(1);
                self.lone_yields = self.lone_yields.saturating_add((transactions == 1).into());
                return Some(self.pause());
            }
            Failure::Target(error) if error.sqlstate() == Some(OVERTAKEN) => {
                self.overtakings = self.overtakings.saturating_add(1);
                return Some(Duration::ZERO);
            }
            Failure::Set(.., error) => error,
            Failure::Change(_, cause) | Failure::Ruled(_, cause, _) => match &**cause {
                MappingError::Refused(cause) | MappingError::RowRefused { cause, .. } => cause,
                _ => return None,
            },
            _ => return None,
        };
        self.looks = (self.looks + 1) % (SECOND_LOOKS + 1);
        (cause.fault == Fault::Duplicate && self.looks > 0).then_some(Duration::ZERO)
    }
}
