//! What can go wrong with a SQLite database, and what each thing means for the caller.

use std::path::PathBuf;

use ogg_core::names::TableName;
use ogg_core::position::Csn;
use ogg_core::time::Timestamp;
use rusqlite::{ErrorCode, ffi};

use crate::{Error, Fault};

/// The way back when changes may have gone unlogged.
const RELOAD: &str = "load the table into the target again, and move Extract to the present with \
                      ALTER EXTRACT ..., BEGIN NOW";

#[derive(Debug, thiserror::Error)]
pub(super) enum SqliteError {
    #[error(
        "SQLite database {path} cannot be opened: {cause}. Write sqlite:PATH with the path of an \
         existing database file that this user can read and write."
    )]
    Open { path: PathBuf, cause: String },
    #[error(
        "The SQLite database is locked by another connection, which SQLite does not name. \
         Let the application end its transaction, then try again."
    )]
    Busy,
    #[error("SQLite reports: {0}.")]
    Library(rusqlite::Error),
    #[error("The file {0} was replaced or removed while it was open.")]
    FileMoved(PathBuf),
    #[error(
        "SQLite database {0} is read-only, and capture keeps its change log there. \
         Let this user write the file and its folder."
    )]
    ReadOnly(PathBuf),
    #[error(
        "SQLite database {0} cannot be put into WAL mode, without which Extract would block the \
         application's commits. Move it to a local file system."
    )]
    NoWal(PathBuf),
    #[error(
        "No table of {0} is captured, so a snapshot of it has no position. Run ADD TRANDATA and \
         ADD EXTRACT first."
    )]
    NotCaptured(PathBuf),
    #[error("SQLite has no row format of its own to pass rows in.")]
    NoNativeRows,
    #[error("Table {0} does not exist. Check the name.")]
    NoTable(TableName),
    #[error("Table {table} has no column {column}. Check the name.")]
    NoColumn { table: TableName, column: String },
    #[error("Table {table} cannot be captured, as {cause}. Leave it out with TABLEEXCLUDE.")]
    Impossible { table: TableName, cause: String },
    #[error(
        "The capture triggers of {table} no longer fit it, as {cause}. Nothing is lost. Make the \
         same change on the target, run ADD TRANDATA {table}, then start Extract."
    )]
    Altered { table: TableName, cause: String },
    #[error(
        "Changes to {table} may have gone unlogged, as {cause}. Run ADD TRANDATA {table}, {RELOAD}. \
         If you know that no row was missed, run DELETE TRANDATA {table} and ADD TRANDATA {table} instead."
    )]
    Broken { table: TableName, cause: String },
    #[error(
        "The change log does not hold all changes to {table}, as {cause}. Leave the table out with \
         TABLEEXCLUDE, or {RELOAD}."
    )]
    Incomplete { table: TableName, cause: String },
    #[error(
        "{0} is not the database that this Extract was added for, or it was restored from a dump, \
         or its change log was dropped. Put the right file back, or load the target again and add the Extract anew."
    )]
    OtherDatabase(PathBuf),
    #[error(
        "The change log of {path} does not hold change {csn} as Extract saw it. The file was \
         swapped for an older copy, lost its latest commits, or had its log emptied. Put the right \
         file back, or load the target again and run ALTER EXTRACT ..., BEGIN NOW."
    )]
    Rewound { path: PathBuf, csn: Csn },
    #[error(
        "{0} is not registered with this database, so changes have not been kept for it. \
         Load the target again and run ALTER EXTRACT ..., BEGIN NOW."
    )]
    Unregistered(String),
    #[error(
        "Capture cannot begin at {wanted}: SQLite's change log does not show where transactions \
         end. Begin at {oldest}, the oldest change kept for this Extract, or with BEGIN NOW."
    )]
    NoBoundary { wanted: Csn, oldest: Csn },
    #[error(
        "Capture cannot begin at {0}: SQLite's change log has changes from before and after that \
         time, and does not show where transactions end. Leave the group where it is, or use BEGIN \
         NOW and load the target again."
    )]
    NoBoundaryAt(Timestamp),
    #[error(
        "OpenGG's tables in this database were edited, or written by a newer release. \
         Restore them, or upgrade OpenGG."
    )]
    Damaged,
    #[error("{0} is a virtual table, which Replicat cannot write. Leave it out with MAPEXCLUDE.")]
    VirtualTarget(TableName),
    #[error(
        "The rows of {0} cannot be told apart, as it has no key and its columns hide the rowid. \
         Give it a primary key."
    )]
    NoLocator(TableName),
    #[error("Checkpoint table {0} is not in schema main, the only one of a SQLite database.")]
    OtherSchema(TableName),
    #[error("Column {column} ({declared}) cannot hold {value} exactly: {cause}.")]
    Inexact { column: String, declared: String, value: String, cause: &'static str },
    #[error("The target has {0} rows where exactly one should match.")]
    Unmatched(usize),
    #[error("The transaction cannot commit, as one of its writes failed.")]
    Spoiled,
}

impl SqliteError {
    fn fault(&self) -> Fault {
        match self {
            Self::Busy | Self::FileMoved(_) => Fault::Passing,
            Self::Inexact { .. } => Fault::Rejected,
            Self::Unmatched(_) => Fault::RowMissing,
            Self::Library(rusqlite::Error::SqliteFailure(failure, _)) => {
                match (failure.code, failure.extended_code.get()) {
                    (
                        _,
                        ffi::SQLITE_CONSTRAINT_PRIMARYKEY
                        | ffi::SQLITE_CONSTRAINT_UNIQUE
                        | ffi::SQLITE_CONSTRAINT_ROWID,
                    ) => Fault::Duplicate,
                    (
                        ErrorCode::ConstraintViolation
                        | ErrorCode::TypeMismatch
                        | ErrorCode::TooBig,
                        _,
                    ) => Fault::Rejected,
                    _ => Fault::Fatal,
                }
            }
            _ => Fault::Fatal,
        }
    }
}

impl From<SqliteError> for Error {
    fn from(error: SqliteError) -> Self {
        let number = match &error {
            SqliteError::Library(rusqlite::Error::SqliteFailure(failure, _)) => {
                Some(failure.extended_code.get())
            }
            _ => None,
        };
        // SQLite has no SQLSTATE, so these are PostgreSQL's for the same faults.
        let sqlstate = match (number, error.fault()) {
            _ if matches!(error, SqliteError::Busy) => "55P03",
            (Some(ffi::SQLITE_CONSTRAINT_NOTNULL), _) => "23502",
            (Some(ffi::SQLITE_CONSTRAINT_CHECK), _) => "23514",
            (_, Fault::Duplicate) => "23505",
            (_, Fault::Rejected) => "22000",
            _ => "",
        };
        Self::new(error.fault(), error).with_code(sqlstate, number.map(i64::from))
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error {
            error if is_busy(&error) => SqliteError::Busy,
            // The statement is ours, and can be pages long.
            rusqlite::Error::SqlInputError { error, msg, .. } => {
                SqliteError::Library(rusqlite::Error::SqliteFailure(error, Some(msg)))
            }
            error => SqliteError::Library(error),
        }
        .into()
    }
}

/// Without the statement, which can be pages long.
pub(super) fn cause_of(error: rusqlite::Error) -> String {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        error => error.to_string(),
    }
}

pub(super) fn is_busy(error: &rusqlite::Error) -> bool {
    matches!(
        error.sqlite_error_code(),
        Some(
            ErrorCode::DatabaseBusy
                | ErrorCode::DatabaseLocked
                | ErrorCode::FileLockingProtocolFailed
        )
    )
}
