//! What a MAP does about a change whose expression or write fails.
//!
//! Among the rules that fit an error, the last that was given counts, so a MAP's own rules come
//! before those above it.

use std::time::Duration;

const RETRY_DELAY: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Covered {
    Default,
    /// DEFAULT2: an error in writing the row of an exceptions map.
    SecondDefault,
    Number(i64),
    Sqlstate(String),
}

impl Covered {
    /// Whether it is the engine's own number or SQLSTATE for an error.
    pub fn names(&self, number: Option<i64>, sqlstate: &str) -> bool {
        match self {
            Self::Sqlstate(own) => own == sqlstate,
            Self::Number(own) => number == Some(*own) || sqlstate.parse() == Ok(*own),
            Self::Default | Self::SecondDefault => false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Response {
    Abend,
    Discard,
    Ignore,
    Exception,
    /// RETRYOP and TRANSABORT. With no delay of its own, it has that of RETRYDELAY.
    Retry {
        times: u32,
        delay: Option<Duration>,
    },
    DiscardTransaction,
    ExceptTransaction,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ErrorRules {
    pub rules: Vec<(Covered, Response)>,
    pub retry_delay: Option<Duration>,
    pub handle_collisions: bool,
    pub insert_missing_updates: bool,
    /// OVERRIDEDUPS: an insert whose key is there updates that row.
    pub override_duplicates: bool,
}

impl ErrorRules {
    /// The response of the last rule that `covers` accepts.
    pub fn find(&self, covers: impl Fn(&Covered) -> bool) -> Option<Response> {
        self.rules.iter().rfind(|(covered, _)| covers(covered)).map(|(_, response)| *response)
    }

    /// The errors that do not stop Replicat at once.
    pub fn tolerated(&self) -> impl Iterator<Item = &Covered> {
        let rules = self.rules.iter().filter(|(_, response)| *response != Response::Abend);
        rules.map(|(covered, _)| covered).filter(|covered| **covered != Covered::SecondDefault)
    }

    pub fn retry_delay(&self) -> Duration {
        self.retry_delay.unwrap_or(RETRY_DELAY)
    }

    /// These rules with `later` ones below them.
    pub fn then(&self, later: &Self) -> Self {
        Self {
            rules: [&self.rules[..], &later.rules].concat(),
            retry_delay: self.retry_delay,
            ..*later
        }
    }
}
