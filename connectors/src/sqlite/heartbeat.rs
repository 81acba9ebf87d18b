//! What is particular to SQLite about the heartbeat tables.

use ogg_core::names::quoted;
use ogg_core::schema::DatabaseDef;

use super::catalog::Schema;
use super::database::{Database, SCHEMA};
use super::shape::{Fit, Shape, State};
use crate::Result;
use crate::checkpoint_table::{Sql, Statement};
use crate::heartbeat::{Dialect, HeartbeatSql, SeedLayout};

const DIALECT: Dialect = Dialect {
    // A view that says `main` would keep the file from being attached under another name.
    name: |object| quoted(&object.table),
    now: "strftime('%Y-%m-%d %H:%M:%f', 'now')",
    // SQLite's own arithmetic stops at milliseconds, so the fractions are subtracted apart.
    seconds_between: |from, to| {
        format!(
            "round(strftime('%s', substr({to}, 1, 19)) - strftime('%s', substr({from}, 1, 19))
                   + substr({to}, 20) - substr({from}, 20), 6)"
        )
    },
    describe: "SELECT sql FROM sqlite_master WHERE $1 = 'main' AND name = $2 COLLATE NOCASE",
    begin: &["BEGIN IMMEDIATE"],
    // A transaction that writes has the only lock there is.
    impatient: &[],
    patient: &[],
    procedures: None,
};

impl HeartbeatSql for Database {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn definition(&self) -> &DatabaseDef {
        &self.definition
    }

    /// GLOBALS serves the whole home, so its GGSCHEMA may be meant for another database.
    fn schema(&mut self, _wanted: Option<String>) -> Result<String> {
        Ok(SCHEMA.to_owned())
    }

    fn run_all(&mut self, statements: &[Statement]) -> Result<()> {
        self.require_unmoved()?;
        statements.iter().try_for_each(|statement| self.run(statement).map(drop))
    }
}

/// `None` unless this is a seed table whose entries in the log can be read. One that was tampered
/// with gives no beats, rather than stop the data.
pub(super) fn readable_seed(shape: &Shape, state: &State, schema: &Schema) -> Option<SeedLayout> {
    SeedLayout::of(&shape.definition).filter(|_| match state {
        State::Active => shape.fit(schema) == Fit::Exact,
        State::Sealed => true,
        State::Incomplete(_) => false,
    })
}
