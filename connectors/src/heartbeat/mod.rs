//! The heartbeat tables, whose layout and statements are the same on every engine.
//!
//! The seed table has one row, and each committed update of it is a beat. The heartbeat table has
//! the last beat that arrived by each path, and the history table has them all. Their leading
//! columns are GoldenGate's. Times are UTC. An object that is not ours is never changed.

mod arrivals;
mod objects;
mod receipts;
mod seed;

use chrono::{DateTime, NaiveDateTime};
use ogg_core::names::{GroupName, TableName};
use ogg_core::pattern::NamePattern;
use ogg_core::schema::DatabaseDef;
use ogg_core::time::Timestamp;

use crate::checkpoint_table::{Sql, Statement, text};
use crate::{Error, Result};
pub use arrivals::{Arrival, Recipient, Recorded};
pub use objects::HeartbeatObject;
pub use seed::{HeartbeatSettings, Seed};
pub(crate) use seed::{SEED_COLUMN, SeedLayout};

pub(crate) const DEFAULT_TABLE: &str = "gg_heartbeat";

/// Leaves room for the suffixes within the shortest limit of any engine.
const NAME_BYTES_MAX: usize = 48;

/// The pieces of SQL that differ from one engine to another.
pub(crate) struct Dialect {
    /// An object's name, as it may also stand inside a view.
    pub name: fn(&TableName) -> String,
    /// The present, as a `timestamp` in UTC.
    pub now: &'static str,
    /// The seconds from the first `timestamp` to the second, to the microsecond.
    pub seconds_between: fn(&str, &str) -> String,
    /// Gives a text for each object called `$2` in schema `$1`, which names all that it holds.
    pub describe: &'static str,
    /// Opens a transaction that writes, and waits for a lock no more than a few seconds.
    pub begin: &'static [&'static str],
    /// Makes the open transaction fail rather than wait for a lock; and undoes that.
    pub impatient: &'static [&'static str],
    pub patient: &'static [&'static str],
    /// `None` if the engine has none.
    pub procedures: Option<Procedures>,
}

pub(crate) struct Procedures {
    /// From a name and one statement, a procedure that runs with its caller's rights.
    pub create: fn(&str, &str) -> String,
    /// The `timestamp` that lies this many days back.
    pub days_ago: fn(&str) -> String,
}

/// What this module needs of a connection, besides `Sql`.
pub(crate) trait HeartbeatSql: Sql {
    fn dialect(&self) -> &'static Dialect;

    fn definition(&self) -> &DatabaseDef;

    /// The schema to use, given that of GGSCHEMA.
    fn schema(&mut self, wanted: Option<String>) -> Result<String>;

    /// For an engine whose DDL commits by itself, where a failure would leave half of the objects.
    fn check_may_create(&mut self, _set: &TableName) -> Result<()> {
        Ok(())
    }

    /// Runs statements up to the first failure, in one round trip.
    fn run_all(&mut self, statements: &[Statement]) -> Result<()>;
}

#[derive(Debug, thiserror::Error)]
enum HeartbeatError {
    #[error("Heartbeat table {0} does not exist. Create it with ADD HEARTBEATTABLE.")]
    Missing(TableName),
    #[error(
        "{0} exists, and is not one of these heartbeat objects, so nothing was changed. Name \
         another schema with GGSCHEMA in GLOBALS."
    )]
    Foreign(TableName),
    #[error("The name {0} is too long. Give HEARTBEATTABLE one of up to {NAME_BYTES_MAX} bytes.")]
    NameTooLong(String),
    #[error("A row of {0} was edited. Run DELETE HEARTBEATTABLE, then ADD HEARTBEATTABLE.")]
    Unreadable(TableName),
}

/// One database, which need not have heartbeat tables. Each call names a set of them by its
/// heartbeat table.
pub struct Heartbeats<'a> {
    sql: &'a mut dyn HeartbeatSql,
    dialect: &'static Dialect,
}

impl<'a> Heartbeats<'a> {
    pub(crate) fn new(sql: &'a mut dyn HeartbeatSql) -> Self {
        Self { dialect: sql.dialect(), sql }
    }

    /// The heartbeat table that GGSCHEMA and HEARTBEATTABLE stand for.
    pub fn locate(
        &mut self,
        schema: Option<&NamePattern>,
        table: Option<&NamePattern>,
    ) -> Result<TableName> {
        let case = self.sql.definition().name_case;
        let table = table.map_or_else(|| DEFAULT_TABLE.to_owned(), |name| name.spell("", case));

        if table.len() > NAME_BYTES_MAX {
            return Err(Error::fatal(HeartbeatError::NameTooLong(table)));
        }
        Ok(TableName::new(self.sql.schema(schema.map(|name| name.spell("", case)))?, table))
    }

    fn sql_name(&self, set: &TableName, object: HeartbeatObject) -> String {
        (self.dialect.name)(&object.name(set))
    }

    fn commit(&mut self, statements: impl IntoIterator<Item = Statement>) -> Result<()> {
        let begin = self.dialect.begin.iter().map(plain);
        let all: Vec<_> = begin.chain(statements).chain([plain("COMMIT")]).collect();

        // The rollback fails only where no transaction is left.
        self.sql.run_all(&all).inspect_err(|_| _ = self.sql.run(&plain("ROLLBACK")))
    }
}

/// `EXT1 ==> PMP1 ==> REP1`
fn path<'a>(groups: impl IntoIterator<Item = &'a GroupName>) -> String {
    groups.into_iter().map(GroupName::as_str).collect::<Vec<_>>().join(" ==> ")
}

pub(crate) fn plain(sql: impl ToString) -> Statement {
    Statement { sql: sql.to_string(), values: Vec::new() }
}

/// The digits are fixed, so that times kept as text sort as times.
pub(crate) fn utc(time: Timestamp) -> Option<String> {
    text(DateTime::from_timestamp_micros(time.0)?.format("%Y-%m-%d %H:%M:%S%.6f"))
}

fn parse_utc(text: &str) -> Option<Timestamp> {
    let time = NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f").ok()?;
    Some(Timestamp(time.and_utc().timestamp_micros()))
}

fn time_cell(row: &[Option<String>], index: usize) -> Option<Timestamp> {
    parse_utc(row.get(index)?.as_deref()?)
}
