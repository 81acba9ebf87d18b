//! What can go wrong with MySQL and MariaDB, and the one function that decides whether it passes.

use std::io;

use ogg_core::names::TableName;

use super::client::AddressError;
use crate::Fault;
use crate::fit::Misfit;

pub type MyResult<T> = Result<T, MyError>;

/// The server's error numbers.
pub mod code {
    pub const DUPLICATE_KEY: u16 = 1022;
    pub const TOO_MANY_CONNECTIONS: u16 = 1040;
    pub const NO_DATABASE_RIGHT: u16 = 1044;
    pub const ACCESS_DENIED: u16 = 1045;
    pub const NO_SUCH_DATABASE: u16 = 1049;
    pub const SHUTTING_DOWN: u16 = 1053;
    pub const DUPLICATE_ENTRY: u16 = 1062;
    pub const NO_SUCH_TABLE: u16 = 1146;
    pub const TOO_MANY_OF_USER: u16 = 1203;
    pub const LOCK_TIMEOUT: u16 = 1205;
    pub const LOCKED: u16 = 3572;
    pub const DEADLOCK: u16 = 1213;
    pub const NO_GLOBAL_RIGHT: u16 = 1227;
    pub const PREVENTED_BY_OPTION: u16 = 1290;
    pub const INTERRUPTED: u16 = 1317;
    pub const DEFINITION_CHANGED: u16 = 1412;
    pub const CREATOR_NOT_TRUSTED: u16 = 1419;
    pub const PREPARE_AGAIN: u16 = 1615;
    pub const DUPLICATE_IN_NAMED_KEY: u16 = 1586;
    pub const CONNECTION_KILLED: u16 = 1927;
    pub const NEEDS_TLS: u16 = 3159;
    pub const SESSION_KILLED: u16 = 3169;
    pub const IDLE_TOO_LONG: u16 = 4031;
}

/// An error as the server sent it.
#[derive(Debug, Clone, Default, PartialEq, Eq, thiserror::Error)]
#[error("{} (error {code}).{}", message.trim_end_matches('.'), self.remedy())]
pub struct ServerError {
    pub code: u16,
    pub sqlstate: String,
    pub message: String,
}

impl ServerError {
    fn remedy(&self) -> &'static str {
        match self.code {
            code::PREVENTED_BY_OPTION if self.message.contains("read-only") => {
                " OpenGG has to write there. Unless it is a replica, grant the login READ_ONLY ADMIN \
                 (MariaDB), or CONNECTION_ADMIN with super_read_only off (MySQL)."
            }
            code::CREATOR_NOT_TRUSTED => {
                " To make or drop triggers there, have an administrator run SET GLOBAL \
                 log_bin_trust_function_creators = 1; or grant the login SUPER. Then give the \
                 command again."
            }
            _ => "",
        }
    }

    /// `body` is a whole packet that begins with 0xFF.
    pub fn parse(body: &[u8]) -> Self {
        let [_, low, high, rest @ ..] = body else { return Self::default() };
        let (sqlstate, message) = match rest {
            [b'#', rest @ ..] if rest.len() >= 5 => rest.split_at(5),
            _ => (&[][..], rest),
        };
        Self {
            code: u16::from_le_bytes([*low, *high]),
            sqlstate: String::from_utf8_lossy(sqlstate).into_owned(),
            message: String::from_utf8_lossy(message).into_owned(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum MyError {
    #[error(transparent)]
    Address(#[from] AddressError),

    #[error(
        "Cannot reach the server at {place}: {cause}. Check the host and port, and that the server is running."
    )]
    Unreachable { place: String, cause: io::Error },

    #[error("The connection to the server was lost: {0}.")]
    Lost(#[from] io::Error),

    #[error(
        "TLS with the server at {place} failed: {cause}. Check ssl-mode, ssl-ca and the server's certificate."
    )]
    Tls { place: String, cause: String },

    #[error("The server at {place} refused the login of {user}: {refusal} {remedy}")]
    LoginRefused { place: String, user: String, refusal: ServerError, remedy: &'static str },

    #[error("Cannot log in to the server at {place}: {cause}")]
    Authentication { place: String, cause: String },

    #[error("The server, {0}, is too old. OpenGG needs MySQL 8.0 or MariaDB 10.6, or later.")]
    TooOld(String),

    #[error(
        "The server sent {0}, which OpenGG does not understand. Check that this is MySQL or MariaDB."
    )]
    Protocol(&'static str),

    #[error("The server says: {0}")]
    Server(#[from] ServerError),

    #[error("{problem}. Have an administrator run: {grant};")]
    MissingRight { problem: String, grant: String },

    #[error("Table {0} does not exist. Check its name and letter case, and this login's rights.")]
    NoSuchTable(TableName),

    #[error(
        "Table {table} is kept by {engine}, which has no transactions, so rows could be copied or \
         applied twice. Run ALTER TABLE {table} ENGINE = InnoDB;"
    )]
    NotTransactional { table: TableName, engine: String },

    #[error(
        "Target table {table} has trigger {trigger}, which would run again for replicated rows. Drop \
         it, or put its body between IF @opengg_applying IS NULL THEN and END IF."
    )]
    UnguardedTrigger { table: TableName, trigger: String },

    #[error(
        "A target table was altered, so the open batch is rolled back and applied to its new shape."
    )]
    TargetAltered,

    #[error("Table {0} was made or altered after the snapshot was taken, so a new one is needed.")]
    SourceAltered(TableName),

    #[error("Another server took over while a snapshot was taken, so a new one is needed.")]
    FailedOver,

    #[error("The server writes no binlog. Set log_bin in its configuration, and restart it.")]
    NoBinlog,

    #[error(
        "A snapshot needs a moment in which no transaction that has written is open, and for a minute \
         there was none. Try again when these have ended: {}.",
        if .0.is_empty() { "the long transactions of the server".to_owned() } else { .0.join(", ") }
    )]
    CannotLock(Vec<String>),

    #[error(
        "The source is too busy for a snapshot to be tied to its binlog, so a new one is needed."
    )]
    CannotPlace,

    #[error("Column {column} cannot hold {value}: {misfit}")]
    Misfit { column: String, value: String, misfit: Misfit },

    #[error("The server says: {0}")]
    WriteRefused(ServerError),

    #[error(
        "The row takes {0} bytes, which is more than the server accepts at once. Raise its max_allowed_packet."
    )]
    RowTooLarge(usize),

    #[error("The target has {found} of the {wanted} rows to be changed.")]
    RowsMissing { wanted: usize, found: u64 },

    #[error("The transaction was not committed, as a write in it had failed.")]
    Spoiled,

    #[error(
        "The definition of table {0} has something that OpenGG cannot read. Make this change yourself, and leave it out with DDL EXCLUDE."
    )]
    UnreadableTable(TableName),

    #[error("{0}")]
    Undefinable(String),

    #[error("{0} is not available on MySQL or MariaDB.")]
    Unsupported(&'static str),
}

impl MyError {
    fn refusal(&self) -> Option<&ServerError> {
        match self {
            Self::Server(refusal)
            | Self::WriteRefused(refusal)
            | Self::LoginRefused { refusal, .. } => Some(refusal),
            _ => None,
        }
    }

    pub fn code(&self) -> Option<u16> {
        self.refusal().map(|refusal| refusal.code)
    }

    pub fn is(&self, code: u16) -> bool {
        self.code() == Some(code)
    }

    pub fn fault(&self) -> Fault {
        use code::*;

        match (self, self.code()) {
            (
                Self::Unreachable { .. }
                | Self::Lost(_)
                | Self::TargetAltered
                | Self::FailedOver
                | Self::CannotPlace
                | Self::SourceAltered(_),
                _,
            ) => Fault::Passing,
            (
                _,
                Some(DEADLOCK | LOCK_TIMEOUT | LOCKED | TOO_MANY_CONNECTIONS | TOO_MANY_OF_USER),
            ) => Fault::Passing,
            (_, Some(SHUTTING_DOWN | INTERRUPTED | CONNECTION_KILLED | SESSION_KILLED)) => {
                Fault::Passing
            }
            (_, Some(IDLE_TOO_LONG | DEFINITION_CHANGED | PREPARE_AGAIN)) => Fault::Passing,
            (_, Some(DUPLICATE_KEY | DUPLICATE_ENTRY | DUPLICATE_IN_NAMED_KEY)) => Fault::Duplicate,
            (Self::WriteRefused(_) | Self::Misfit { .. } | Self::RowTooLarge(_), _) => {
                Fault::Rejected
            }
            (Self::RowsMissing { .. }, _) => Fault::RowMissing,
            _ => Fault::Fatal,
        }
    }
}

impl From<MyError> for crate::Error {
    fn from(error: MyError) -> Self {
        match error.refusal().map(|refusal| (refusal.sqlstate.clone(), refusal.code)) {
            Some((state, code)) => {
                Self::new(error.fault(), error).with_code(&state, Some(code.into()))
            }
            None => Self::new(error.fault(), error),
        }
    }
}
