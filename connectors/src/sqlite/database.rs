//! A connection to an existing database file.
//!
//! Only the library may open that file: closing any other descriptor of it would release every
//! lock that this process holds on it.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ogg_core::login::Login;
use ogg_core::names::{NameCase, TableName};
use ogg_core::schema::DatabaseDef;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior, params_from_iter};

use super::error::{SqliteError, is_busy};
use crate::Result;
use crate::checkpoint_table::{DEFAULT_TABLE, Sql, Statement};

pub(super) const SCHEMA: &str = "main";

/// Waiting for a lock makes nobody else wait.
const LOCK_WAIT: Duration = Duration::from_secs(5);
const CACHED_STATEMENTS_MAX: usize = 4096;

pub(super) struct Database {
    pub connection: Connection,
    pub path: PathBuf,
    pub definition: DatabaseDef,
    /// Device and inode.
    file: (u64, u64),
}

impl Database {
    pub fn open(login: &Login) -> Result<Self> {
        let typed = path_of(login);
        let refused = |cause: String| SqliteError::Open { path: typed.into(), cause };

        // An absolute path is never taken for a URI or for `:memory:`.
        let path = fs::canonicalize(typed).map_err(|error| refused(error.kind().to_string()))?;
        let file = fs::metadata(&path).map_err(|error| refused(error.kind().to_string()))?;
        if !file.is_file() {
            return Err(refused("it is not a file".into()).into());
        }

        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connected = Connection::open_with_flags(&path, flags).and_then(|connection| {
            connection.busy_timeout(LOCK_WAIT)?;
            connection.execute_batch("PRAGMA foreign_keys = OFF; PRAGMA synchronous = EXTRA")?;
            Ok(connection)
        });
        let connection = connected.map_err(|error| match is_busy(&error) {
            true => SqliteError::Busy,
            false => refused(error.to_string()),
        })?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS_MAX);

        let definition = definition(&path);
        Ok(Self { connection, path, definition, file: (file.dev(), file.ino()) })
    }

    /// Like `open`, but makes the file if there is none. A new one is in WAL mode, so that its readers
    /// and Replicat never wait for each other.
    pub fn create(login: &Login) -> Result<Self> {
        let path = path_of(login);

        match fs::File::options().write(true).create_new(true).mode(0o600).open(path).map(drop) {
            Ok(()) => {
                let database = Self::open(login)?;
                database.connection.pragma_update(None, "journal_mode", "WAL")?;
                Ok(database)
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Self::open(login),
            Err(error) => {
                Err(SqliteError::Open { path: path.into(), cause: error.kind().to_string() }.into())
            }
        }
    }

    pub fn inode(&self) -> u64 {
        self.file.1
    }

    pub fn is_in_wal_mode(&self) -> Result<bool> {
        let mode: String =
            self.connection.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
        Ok(mode == "wal")
    }

    /// Fails if the path now leads to another file than the one that is open.
    pub fn require_unmoved(&self) -> Result<()> {
        match fs::metadata(&self.path) {
            Ok(file) if (file.dev(), file.ino()) == self.file => Ok(()),
            _ => Err(SqliteError::FileMoved(self.path.clone()).into()),
        }
    }

    /// Runs a statement that is run often.
    pub fn run_cached(&self, sql: &str) -> Result<()> {
        self.connection.prepare_cached(sql)?.execute([])?;
        Ok(())
    }

    /// Does `work` on one snapshot.
    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        in_snapshot(&self.connection, work)
    }

    /// Does all of `work` or none of it.
    pub fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let done = work(&transaction)?;

        transaction.commit()?;
        Ok(done)
    }

    /// Like `write`, for work that needs `Sql`.
    pub fn write_with_sql<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.run_cached("BEGIN IMMEDIATE")?;
        let outcome = work(self).and_then(|done| self.run_cached("COMMIT").map(|()| done));

        if !self.connection.is_autocommit() {
            self.run_cached("ROLLBACK")?;
        }
        outcome
    }

    /// Like `write`, but gives `None` at once if somebody else is writing.
    pub fn write_if_free<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<Option<T>> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let outcome = self.write(work);
        self.connection.busy_timeout(LOCK_WAIT)?;

        match outcome {
            Err(error) if error.is_passing() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// A number that SQLite keeps, such as `schema_version`.
    pub fn counter(&self, pragma: &str) -> Result<i64> {
        let mut query = self.connection.prepare_cached(&format!("PRAGMA {pragma}"))?;
        Ok(query.query_row([], |row| row.get(0))?)
    }
}

/// Does `work` in the open transaction, or else in one of its own.
pub(super) fn in_snapshot<T>(
    connection: &Connection,
    work: impl FnOnce(&Connection) -> Result<T>,
) -> Result<T> {
    let _own = connection.is_autocommit().then(|| connection.unchecked_transaction());
    work(connection)
}

/// As the operator typed it.
pub(super) fn path_of(login: &Login) -> &Path {
    let typed = login.address.reveal().split_once(':').map_or("", |(_, path)| path);
    Path::new(typed.strip_prefix("//").unwrap_or(typed))
}

pub(super) fn definition(path: &Path) -> DatabaseDef {
    DatabaseDef {
        engine: super::NAME.into(),
        version: rusqlite::version().into(),
        name: path.file_stem().unwrap_or_default().to_string_lossy().into(),
        name_case: NameCase::Ignored,
    }
}

pub(super) fn is_main(table: &TableName) -> bool {
    table.schema.eq_ignore_ascii_case(SCHEMA)
}

/// The checkpoint table that the operator named, or else the default one.
pub(super) fn checkpoint_table_name(name: Option<TableName>) -> Result<TableName> {
    match name {
        None => Ok(TableName::new(SCHEMA, DEFAULT_TABLE)),
        Some(name) if is_main(&name) => Ok(TableName::new(SCHEMA, name.table)),
        Some(name) => Err(SqliteError::OtherSchema(name).into()),
    }
}

impl Sql for Database {
    fn run(&mut self, statement: &Statement) -> Result<Vec<Vec<Option<String>>>> {
        let mut query = self.connection.prepare_cached(&statement.sql)?;
        let width = query.column_count();
        let rows = query.query_map(params_from_iter(&statement.values), |row| {
            (0..width).map(|column| row.get_ref(column).map(as_text)).collect()
        })?;

        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn column_names(&mut self, table: &TableName) -> Result<Option<Vec<String>>> {
        let mut query =
            self.connection.prepare("SELECT name FROM pragma_table_xinfo(?, 'main')")?;
        let names: Vec<String> =
            query.query_map([&table.table], |row| row.get(0))?.collect::<Result<_, _>>()?;

        Ok((!names.is_empty()).then_some(names))
    }
}

fn as_text(value: ValueRef<'_>) -> Option<String> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(number.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Some(String::from_utf8_lossy(bytes).into())
        }
    }
}
