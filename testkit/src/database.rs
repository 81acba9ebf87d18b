//! What a test may ask of a database, whatever its engine.

use std::fmt;

use crate::mysql::{MysqlInstallation, MysqlOptions};
use crate::postgres::{Installation, PostgresOptions};
use crate::sqlite::Sqlite;
use crate::wait::{PATIENCE, holds_within};

/// The table in which [`catch_up`] commits its markers. Both sides need it before capture starts.
pub const MARKER_TABLE: &str = "create table done (n int primary key);";

/// An answer is a line for each row, with `|` between cells and nothing for NULL.
pub trait Database: Send + Sync {
    /// What follows SOURCEDB or TARGETDB, for a login that may do everything.
    fn url(&self) -> String;

    fn schema(&self) -> &str;

    /// Runs statements in a session of their own, up to the first error.
    fn try_run(&self, sql: &str) -> Result<String, String>;

    fn session(&self) -> Box<dyn Session>;

    /// The tables of the schema, quoted for SQL.
    fn tables(&self) -> Vec<String>;

    /// One for each table. Two of one engine are equal if they hold the same rows, each as many times.
    fn digests(&self, tables: &[&str]) -> Vec<String>;

    fn digest(&self, table: &str) -> String {
        self.digests(&[table]).concat()
    }

    #[track_caller]
    fn run(&self, sql: &str) -> String {
        match self.try_run(sql) {
            Ok(answer) => answer,
            Err(why) => panic!("{why}\nin: {sql:.500}"),
        }
    }

    /// Waits until the query gives the expected answer.
    #[track_caller]
    fn shows(&self, query: &str, expected: &str) {
        let (mut session, mut seen) = (self.session(), String::new());
        holds_within(PATIENCE, || {
            seen = session.run(query);
            seen == expected
        });
        assert_eq!(seen, expected, "after {PATIENCE:?} of: {query}");
    }
}

/// A connection that stays open, for transactions and cheap polling. Dropping it rolls back.
pub trait Session: Send {
    fn run(&mut self, sql: &str) -> String;
}

pub trait Server: Send + Sync {
    /// A new, empty database, which keeps its server alive.
    fn database(&self, name: &str) -> Box<dyn Database>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Engine {
    Postgres(Installation),
    Mysql(MysqlInstallation),
    Sqlite,
}

impl Engine {
    /// Every installed version of `postgres`, `mariadb` or `sqlite`, the default first. MySQL
    /// counts as a version of `mariadb`.
    pub fn versions(name: &str) -> Vec<Self> {
        match name {
            "postgres" => Installation::all().iter().cloned().map(Self::Postgres).collect(),
            "mariadb" => MysqlInstallation::all().iter().cloned().map(Self::Mysql).collect(),
            "sqlite" => vec![Self::Sqlite],
            _ => panic!("no engine is named {name}"),
        }
    }

    /// The default version.
    pub fn named(name: &str) -> Self {
        Self::versions(name).swap_remove(0)
    }

    pub fn start(&self) -> Box<dyn Server> {
        match self {
            Self::Postgres(version) => Box::new(PostgresOptions::of(version).start()),
            Self::Mysql(version) => Box::new(MysqlOptions::of(version).start()),
            Self::Sqlite => Box::new(SqliteFiles),
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Postgres(installation) => write!(f, "PostgreSQL {}", installation.version()),
            Self::Mysql(installation) => f.write_str(&installation.title()),
            Self::Sqlite => write!(f, "SQLite {}", rusqlite::version()),
        }
    }
}

struct SqliteFiles;

impl Server for SqliteFiles {
    fn database(&self, name: &str) -> Box<dyn Database> {
        Box::new(Sqlite::create(name))
    }
}

/// Runs `sql` on each database, and adds the marker table.
#[track_caller]
pub fn prepare(databases: &[&dyn Database], sql: &str) {
    for database in databases {
        database.run(&format!("{MARKER_TABLE}\n{sql}"));
    }
}

/// Commits a marker row and waits for it. Transactions arrive in order, so all before it have too.
#[track_caller]
pub fn catch_up(source: &dyn Database, target: &dyn Database) {
    target.shows(&commit_marker(source), "1");
}

/// Gives the query that answers 1 once the new marker has arrived.
#[track_caller]
pub(crate) fn commit_marker(source: &dyn Database) -> String {
    let number =
        source.run("insert into done select count(*) + 1 from done; select max(n) from done");
    format!("select count(*) from done where n = {number}")
}

/// Every table of the source, but for OpenGG's own, must have its equal in the target.
#[track_caller]
pub fn assert_same(source: &dyn Database, target: &dyn Database) {
    assert_same_tables(source, target, &source.tables());
}

#[track_caller]
pub fn assert_same_tables(
    source: &dyn Database,
    target: &dyn Database,
    tables: &[impl AsRef<str>],
) {
    assert!(!tables.is_empty(), "there is no table to compare");

    let tables = Vec::from_iter(tables.iter().map(AsRef::as_ref));
    let (sources, targets) = (source.digests(&tables), target.digests(&tables));

    for (index, table) in tables.iter().enumerate() {
        let sample = |side: &dyn Database| side.run(&format!("select * from {table} limit 50"));
        assert!(
            sources[index] == targets[index],
            "{table} differs. The source begins:\n{:.3000}\nThe target begins:\n{:.3000}",
            sample(source),
            sample(target),
        );
    }
}
