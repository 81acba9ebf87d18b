//! What can go wrong with PostgreSQL, and the one function that decides whether it passes.

use std::fmt;
use std::io;

use ogg_core::files::FileError;
use ogg_core::names::TableName;
use ogg_core::position::Csn;
use ogg_core::state_file::StateError;

use super::client::AddressError;
use crate::Fault;
use crate::fit::Misfit;

pub type PgResult<T> = Result<T, PgError>;

pub mod sqlstate {
    pub const NOT_IN_ENCODING: &str = "22021";
    pub const FOREIGN_KEY_VIOLATION: &str = "23503";
    pub const UNIQUE_VIOLATION: &str = "23505";
    pub const EXCLUSION_VIOLATION: &str = "23P01";
    pub const NOT_AUTHORIZED: &str = "28000";
    pub const WRONG_PASSWORD: &str = "28P01";
    pub const NO_SUCH_DATABASE: &str = "3D000";
    pub const SERIALIZATION_FAILURE: &str = "40001";
    pub const DEADLOCK: &str = "40P01";
    pub const NO_PRIVILEGE: &str = "42501";
    pub const NO_SUCH_OBJECT: &str = "42704";
    pub const NO_SUCH_FUNCTION: &str = "42883";
    pub const NO_SUCH_TABLE: &str = "42P01";
    pub const TOO_MANY_CONNECTIONS: &str = "53300";
    pub const LIMIT_EXCEEDED: &str = "53400";
    pub const IN_USE: &str = "55006";
    pub const LOCK_TIMEOUT: &str = "55P03";
}

/// An error or a warning as the server sent it.
#[derive(Debug, Clone, Default, PartialEq, Eq, thiserror::Error)]
pub struct ServerError {
    pub sqlstate: String,
    pub message: String,
    pub detail: Option<String>,
    pub context: Option<String>,
}

impl ServerError {
    /// The server repeats whole rows in its details.
    const DETAIL_CHARS_MAX: usize = 500;

    pub fn parse(body: &[u8]) -> Self {
        let mut error = Self::default();

        for (code, value) in body.split(|&byte| byte == 0).filter_map(<[u8]>::split_first) {
            let value =
                String::from_utf8_lossy(value).chars().take(Self::DETAIL_CHARS_MAX).collect();
            match code {
                b'C' => error.sqlstate = value,
                b'M' => error.message = value,
                b'D' => error.detail = Some(value),
                b'W' => error.context = Some(value),
                _ => {}
            }
        }
        error
    }

    /// For what the application's sessions get away with, and OpenGG's do not.
    fn remedy(&self) -> Option<String> {
        let is_function = |line: &&str| {
            ["SQL function ", "PL/pgSQL function "].iter().any(|it| line.starts_with(it))
        };

        match self.sqlstate.as_str() {
            sqlstate::NO_SUCH_FUNCTION | sqlstate::NO_SUCH_TABLE | sqlstate::NO_SUCH_OBJECT => {
                let place = self.context.as_ref()?.lines().find(is_function)?;
                Some(format!(
                    "That was in {place}. If the function leaves a name's schema out, run ALTER \
                     FUNCTION ... SET search_path = ... on it."
                ))
            }
            sqlstate::NOT_IN_ENCODING if !self.message.ends_with("0x00") => Some(
                "If the database's encoding is SQL_ASCII, convert such values to UTF-8 there."
                    .into(),
            ),
            _ => None,
        }
    }
}

impl fmt::Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (SQLSTATE {}).", self.message.trim_end_matches('.'), self.sqlstate)?;
        self.detail.iter().chain(&self.remedy()).try_for_each(|detail| write!(f, " {detail}"))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PgError {
    #[error(transparent)]
    Address(#[from] AddressError),

    #[error(transparent)]
    File(#[from] FileError),

    #[error(transparent)]
    Memo(#[from] StateError),

    #[error(
        "Cannot reach PostgreSQL at {place}: {cause}. Check the host and port, and that the server is running."
    )]
    Unreachable { place: String, cause: io::Error },

    #[error("The connection to PostgreSQL was lost: {0}.")]
    Lost(#[from] io::Error),

    #[error(
        "TLS with PostgreSQL at {place} failed: {cause}. Check sslmode, sslrootcert and the server's certificate."
    )]
    Tls { place: String, cause: String },

    #[error("PostgreSQL at {place} refused the login of {user}: {refusal} {remedy}")]
    LoginRefused { place: String, user: String, refusal: Box<ServerError>, remedy: String },

    #[error(
        "PostgreSQL at {place} wants a password for {user}. Give it with PASSWORD or USERIDALIAS, or in .pgpass."
    )]
    NoPassword { place: String, user: String },

    #[error("Cannot log in to PostgreSQL at {place}: {cause}")]
    Authentication { place: String, cause: &'static str },

    #[error("PostgreSQL {0} is too old. OpenGG needs version 12 or later.")]
    TooOld(String),

    #[error(
        "The server sent {0}, which OpenGG does not understand. Check that this is PostgreSQL."
    )]
    Protocol(&'static str),

    #[error("PostgreSQL sent a value in a binary form that OpenGG cannot print.")]
    NeedsText,

    #[error("PostgreSQL says: {0}")]
    Server(Box<ServerError>),

    #[error("{problem}. Have an administrator run: {grant};")]
    MissingRight { problem: String, grant: String },

    #[error(
        "wal_level is {0}, so the log lacks what capture needs. Run ALTER SYSTEM SET wal_level = logical; \
         and restart the server. On a hosted service, turn on its logical replication setting."
    )]
    WalLevel(String),

    #[error("This server is a standby, where capture cannot be set up. Log in to the primary.")]
    Standby,

    #[error(
        "Cannot {action}, because {blockers}. Nothing was changed. Try again when that has ended."
    )]
    Blocked { action: String, blockers: String },

    #[error(
        "Table {0} does not exist. Check its name, and the database that you are logged in to."
    )]
    NoSuchTable(TableName),

    #[error("Table {table} has no column {column}. Check the names in COLS.")]
    NoSuchColumn { table: TableName, column: String },

    #[error(
        "Table {table} was left as it is, because capturing it would make the application's \
         updates and deletes fail: {refusal} Give the table a primary key, and leave ALLCOLS out."
    )]
    WouldBreakWrites { table: TableName, refusal: Box<ServerError> },

    #[error(
        "Replication slot {slot} does not exist in this database. For a new group, run REGISTER \
         EXTRACT {group}. If the group has run before, the changes since its checkpoint are lost: {RELOAD}"
    )]
    NoSlot { slot: String, group: String },

    #[error(
        "Replication slot {0} belongs to another database of this server. Log in to that one, and UNREGISTER EXTRACT there."
    )]
    ForeignSlot(String),

    #[error(
        "The server has no replication slot left. UNREGISTER an Extract, or raise max_replication_slots and restart."
    )]
    NoSlotLeft,

    #[error(
        "Replication slot {slot} is in use by server process {pid}. Stop whatever is reading it."
    )]
    SlotBusy { slot: String, pid: u32 },

    #[error("The source has a gap: {0}. Changes may be lost, so {RELOAD}")]
    Gap(String),

    #[error(
        "The source cannot begin at {wanted}: it keeps its log from {oldest} to {newest}. Choose an LSN in that range, or BEGIN NOW."
    )]
    OutOfRange { wanted: Csn, oldest: Csn, newest: Csn },

    #[error(
        "The captured table {captured} was renamed, and has changes under the name {logged}, which no \
         TABLE parameter matches. Add TABLE {logged}; and a MAP for it, or leave those changes out \
         with TABLEEXCLUDE {logged}. Then start the group."
    )]
    Renamed { captured: TableName, logged: TableName },

    #[error(
        "Partition {partition} has left the captured table {parent}, and the log does not say whether \
         its last changes came before that or after. To send them as changes to {parent}, add TABLE \
         {partition}; to leave them out, add TABLEEXCLUDE {partition}. Then start the group."
    )]
    PartitionInDoubt { partition: TableName, parent: TableName },

    #[error(
        "Table {0} was replaced, or was out of publication opengg for a while, so changes to it may be \
         lost. Start the group without it: add TABLEEXCLUDE {0}, or remove the TABLE that names it. \
         To take it back after that, undo the edit, restart the group and reload the table."
    )]
    Republished(TableName),

    #[error(
        "Table {0} has a virtual generated column and no key as its REPLICA IDENTITY, so capturing it \
         made the application's updates fail, and it is no longer captured. Drop the column, or give \
         the table a primary key and REPLICA IDENTITY DEFAULT. Then run ADD TRANDATA {0} and reload it."
    )]
    Unpublished(TableName),

    #[error(
        "synchronous_standby_names is '{0}', which matches Extract's connection. Commits would wait for \
         Extract, and it could stand in for a real standby. List the standbys by name in that \
         setting, run SELECT pg_reload_conf(); and start the group."
    )]
    SynchronousStandby(String),

    #[error(
        "Partition {partition} of the captured table {parent} is not captured: {why}. Run ADD TRANDATA {partition} \
         and copy its rows to the target, or leave it out with TABLEEXCLUDE. Then start the group."
    )]
    PartitionMissed { partition: TableName, parent: TableName, why: String },

    #[error(
        "Table {partition} was attached to {parent} with rows, and its changes were not captured \
         before that. Add TABLE {partition}; to the parameters, start the group and reload {parent}. \
         Or leave it out with TABLEEXCLUDE."
    )]
    Attached { partition: TableName, parent: TableName },

    #[error(
        "OpenGG's event triggers were dropped or disabled, so changes of schema may be lost. Run DROP \
         SCHEMA IF EXISTS opengg_ddl CASCADE; in the source, make on the target any changes that it \
         lacks, and start the group."
    )]
    DdlTriggerBroken,

    #[error(
        "The columns of {0} have changed more than once, and without an event trigger the log does not \
         say how. Start the group once with TABLEEXCLUDE {0}. Then give the target the same columns, \
         undo the edit, restart the group and reload the table."
    )]
    ColumnsInDoubt(TableName),

    #[error("{0}")]
    Unplannable(crate::Problem),

    #[error("{0}")]
    Untrusted(crate::Problem),

    #[error("Column {column} cannot hold {value}: {misfit}")]
    Misfit { column: String, value: String, misfit: Misfit },

    #[error("{}PostgreSQL says: {refusal}", column.as_ref().map(|name| format!("Column {name}: ")).unwrap_or_default())]
    WriteRefused { column: Option<String>, refusal: Box<ServerError> },

    #[error(
        "Target table {0} is unlogged, so a crash of the server would empty it while the checkpoint \
         stayed. Run ALTER TABLE ... SET LOGGED on it, or on its partitions."
    )]
    UnloggedTarget(TableName),

    #[error(
        "A target table was altered, so the open batch is rolled back and applied to its new shape."
    )]
    TargetAltered,

    #[error("The target has {found} of the {wanted} rows to be changed.")]
    RowsMissing { wanted: usize, found: u64 },

    #[error(
        "The target took {found} of the {wanted} rows to be inserted, so a trigger must have dropped the rest."
    )]
    RowsDropped { wanted: usize, found: u64 },
}

const RELOAD: &str = "run UNREGISTER EXTRACT, REGISTER EXTRACT and ALTER EXTRACT ..., BEGIN NOW, and reload the target.";

impl PgError {
    pub fn sqlstate(&self) -> Option<&str> {
        match self {
            Self::Server(refusal)
            | Self::LoginRefused { refusal, .. }
            | Self::WriteRefused { refusal, .. } => Some(&refusal.sqlstate),
            _ => None,
        }
    }

    pub fn is(&self, sqlstate: &str) -> bool {
        self.sqlstate() == Some(sqlstate)
    }

    pub fn fault(&self) -> Fault {
        use sqlstate::*;

        match (self, self.sqlstate()) {
            (
                Self::Unreachable { .. }
                | Self::Lost(_)
                | Self::SlotBusy { .. }
                // In a failover, the address can move before the standby is promoted.
                | Self::Standby
                | Self::TargetAltered,
                _,
            ) => Fault::Passing,
            (
                _,
                Some(
                    SERIALIZATION_FAILURE | DEADLOCK | LOCK_TIMEOUT | TOO_MANY_CONNECTIONS | IN_USE,
                ),
            ) => Fault::Passing,
            // A broken connection, a shutdown, a start, or an operator's cancel.
            (_, Some(state)) if state.starts_with("080") || state.starts_with("57") => {
                Fault::Passing
            }
            (Self::WriteRefused { .. }, Some(UNIQUE_VIOLATION | EXCLUSION_VIOLATION)) => {
                Fault::Duplicate
            }
            (Self::WriteRefused { .. } | Self::Misfit { .. } | Self::RowsDropped { .. }, _) => {
                Fault::Rejected
            }
            (Self::RowsMissing { .. }, _) => Fault::RowMissing,
            _ => Fault::Fatal,
        }
    }
}

impl From<PgError> for crate::Error {
    fn from(error: PgError) -> Self {
        let sqlstate = match &error {
            PgError::Misfit { misfit, .. } => misfit.sqlstate(),
            other => other.sqlstate().unwrap_or_default(),
        }
        .to_owned();
        Self::new(error.fault(), error).with_code(&sqlstate, None)
    }
}
