//! DDLERROR: what becomes of a change of schema that the target refuses.

use std::fmt::Display;

use ogg_core::ddl::{SchemaChange, Subject};
use ogg_core::message::Code;
use ogg_core::stats::DdlCounts;
use ogg_params::DdlErrorRule;
use ogg_params::error_rules::{Covered, Response};

use super::{Follower, Result};
use crate::ReplicatError;
use crate::error::Statements;

/// Numbers of Oracle's that sites' files name, with the SQLSTATEs of the same fault.
const ORACLE_NUMBERS: [(i64, &[&str]); 5] = [
    (904, &["42703", "42S22"]),
    (942, &["42P01", "42S02"]),
    (955, &["42P07", "42710", "42S01"]),
    (1418, &["42704"]),
    (1430, &["42701", "42S21"]),
];

pub(super) struct Refusal {
    pub cause: ogg_connectors::Error,
    /// Empty if the change could not be planned.
    pub statements: Vec<String>,
}

impl Refusal {
    fn is_named_by(&self, covered: &Covered) -> bool {
        let sqlstate = self.cause.sqlstate().unwrap_or_default();
        let is_oracles = |number: &i64| {
            ORACLE_NUMBERS
                .iter()
                .any(|it| it.0 == number.saturating_abs() && it.1.contains(&sqlstate))
        };

        covered.names(self.cause.number, sqlstate)
            || matches!(covered, Covered::Number(number) if is_oracles(number))
    }
}

impl<'a> Follower<'_, 'a> {
    /// Whether to try again. False if Replicat goes on without the change.
    pub(super) fn settle(
        &mut self,
        change: &SchemaChange,
        refusal: Refusal,
        retries: &mut u32,
    ) -> Result<bool> {
        let (rule, monitor) = (self.rule_for(&refusal), &self.process.monitor);
        let cause = format!("The target refused {change}. {}", refusal.cause);

        if let Some(rule) = rule.filter(|rule| *retries < rule.retries && !monitor.stop_requested())
        {
            *retries += 1;
            monitor.count_ddl(DdlCounts { retried: 1, ..DdlCounts::default() });

            self.warn(
                Code::DDL_REFUSED,
                format_args!("{cause} This is retry {retries} of {}.", rule.retries),
            );
            monitor.pause(rule.retry_delay);
            return Ok(true);
        }
        let counts = &mut self.applier.reshaped.counts;

        match (rule.filter(|it| *retries == it.retries).map(|it| it.response), &change.subject) {
            (Some(Response::Ignore), _) => counts.ignored += 1,
            (Some(Response::Discard), _) => {
                counts.discarded += 1;
                self.discards.keep_statements(&cause, &refusal.statements)?;
            }
            // No row needs it, and it may well stand on something that is not replicated.
            (None, Subject::Object(object)) if object.used_by.is_empty() && rule.is_none() => {
                counts.unfollowed += 1;
                self.warn(Code::DDL_NOT_FOLLOWED, format_args!("{cause} It is not followed."));
                return Ok(false);
            }
            _ => {
                let error = refusal
                    .cause
                    .sqlstate()
                    .map_or("DEFAULT".to_owned(), |it| format!("SQLSTATE {it}"));
                let cause = format!(
                    "{cause} If the target has the change already, pass it with DDLERROR {error} IGNORE."
                );
                return Err(self.stop(cause, &refusal.statements));
            }
        }
        self.warn(
            Code::DDL_REFUSED,
            format_args!("{cause} DDLERROR lets Replicat go on without it."),
        );
        Ok(false)
    }

    /// The last that names the error, or else the last for any error.
    fn rule_for(&self, refusal: &Refusal) -> Option<&'a DdlErrorRule> {
        let (change, source) = (&*self.due.change, &self.due.source.database);
        let scope = self.applier.router().scope_of(source, change);
        let rules =
            || self.params.errors.iter().rev().filter(|it| it.filter.takes(change, scope, source));

        (rules().find(|rule| refusal.is_named_by(&rule.covered)))
            .or_else(|| rules().find(|rule| rule.covered == Covered::Default))
    }

    pub(super) fn stop(&self, cause: impl Display, statements: &[String]) -> ReplicatError {
        ReplicatError::SchemaChange {
            cause: cause.to_string(),
            statements: Statements(statements.to_vec()),
            csn: self.due.begin.csn,
            start: self.due.start,
            group: self.process.group.name.clone(),
        }
    }
}
