//! SQLEXEC on its own: SQL that a group runs as it starts, now and then, or as it stops.

use std::time::Instant;

use ogg_params::{SqlTiming, StandaloneSql};

use crate::{Connection, MappingError, Result};

pub struct Standalone<'a> {
    /// Each with when it last ran.
    statements: Vec<(&'a StandaloneSql, Option<Instant>)>,
}

impl<'a> Standalone<'a> {
    pub fn new(statements: &'a [StandaloneSql]) -> Self {
        Self { statements: statements.iter().map(|statement| (statement, None)).collect() }
    }

    /// Runs what has not run yet, and what a new session has lost.
    pub fn connected(&mut self, connection: &mut dyn Connection) -> Result<()> {
        self.run(connection, |statement, last| {
            let first_word = statement.sql.split_whitespace().next().unwrap_or_default();
            let is_setting = ["SET", "PRAGMA"].iter().any(|it| it.eq_ignore_ascii_case(first_word));

            statement.timing != SqlTiming::OnExit && (last.is_none() || is_setting)
        })
    }

    /// Call it between transactions.
    #[inline]
    pub fn run_due(&mut self, connection: &mut dyn Connection) -> Result<()> {
        self.run(connection, |statement, last| match statement.timing {
            SqlTiming::Every(period) => last.is_none_or(|last| last.elapsed() >= period),
            _ => false,
        })
    }

    pub fn stopping(&mut self, connection: &mut dyn Connection) -> Result<()> {
        self.run(connection, |statement, _| statement.timing == SqlTiming::OnExit)
    }

    fn run(
        &mut self,
        connection: &mut dyn Connection,
        is_due: impl Fn(&StandaloneSql, Option<Instant>) -> bool,
    ) -> Result<()> {
        for (statement, last) in self.statements.iter_mut().filter(|(it, last)| is_due(it, *last)) {
            let outcome =
                connection.queries().and_then(|queries| queries.run_script(&statement.sql));

            outcome.map_err(|cause| MappingError::Sql {
                at: statement.at.clone(),
                cause,
                is_raised: false,
            })?;
            *last = Some(Instant::now());
        }
        Ok(())
    }
}
