//! What can go wrong with MySQL and MariaDB, and the one function that decides whether it passes.

use std::io;

use ogg_core::names::TableName;

use super::client::AddressError;
use crate::Fault;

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
    pub const NO_TABLE_RIGHT: u16 = 1142;
    pub const NO_COLUMN_RIGHT: u16 = 1143;
    pub const NO_SUCH_TABLE: u16 = 1146;
    pub const TOO_MANY_OF_USER: u16 = 1203;
    pub const LOCK_TIMEOUT: u16 = 1205;
    pub const DEADLOCK: u16 = 1213;
    pub const NO_GLOBAL_RIGHT: u16 = 1227;
    pub const INTERRUPTED: u16 = 1317;
    pub const DUPLICATE_IN_NAMED_KEY: u16 = 1586;
    pub const CONNECTION_KILLED: u16 = 1927;
    pub const NEEDS_TLS: u16 = 3159;
    pub const SESSION_KILLED: u16 = 3169;
    pub const IDLE_TOO_LONG: u16 = 4031;
}

/// An error as the server sent it.
#[derive(Debug, Clone, Default, PartialEq, Eq, thiserror::Error)]
#[error("{} (error {code}).", message.trim_end_matches('.'))]
pub struct ServerError {
    pub code: u16,
    pub sqlstate: String,
    pub message: String,
}

impl ServerError {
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

    #[error("{0} is not available on MySQL or MariaDB.")]
    Unsupported(&'static str),
}

impl MyError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Server(refusal) | Self::LoginRefused { refusal, .. } => Some(refusal.code),
            _ => None,
        }
    }

    pub fn is(&self, code: u16) -> bool {
        self.code() == Some(code)
    }

    pub fn fault(&self) -> Fault {
        use code::*;

        match (self, self.code()) {
            (Self::Unreachable { .. } | Self::Lost(_), _) => Fault::Passing,
            (_, Some(DEADLOCK | LOCK_TIMEOUT | TOO_MANY_CONNECTIONS | TOO_MANY_OF_USER)) => {
                Fault::Passing
            }
            (_, Some(SHUTTING_DOWN | INTERRUPTED | CONNECTION_KILLED | SESSION_KILLED)) => {
                Fault::Passing
            }
            (_, Some(IDLE_TOO_LONG)) => Fault::Passing,
            _ => Fault::Fatal,
        }
    }
}

impl From<MyError> for crate::Error {
    fn from(error: MyError) -> Self {
        Self::new(error.fault(), error)
    }
}
