//! The one error that crosses the connector boundary.
//!
//! Each engine has typed errors of its own, whose text names the object, the cause and the remedy,
//! and one function that gives them a `Fault`. Callers act on that alone.

use std::fmt;

use crate::WriteId;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What an error means for the caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// One of a short list of troubles that pass: connect again, and go on from the checkpoint.
    Passing,
    /// A unique or exclusion constraint of the target refused a row.
    Duplicate,
    /// An update or delete did not find every row.
    RowMissing,
    /// The target refused a row for another reason, or would have altered a value.
    Rejected,
    /// The checkpoint row is not as this Replicat left it.
    Fenced,
    /// Anything else. Stop, and tell the operator.
    Fatal,
}

#[derive(Debug)]
pub struct Error {
    pub fault: Fault,
    /// The write that failed, which may be an earlier one than the call that reports it.
    pub write: Option<WriteId>,
    /// The row of that write's set that failed, if the engine says. It may be wrong.
    pub row: Option<u32>,
    /// The engine's own number for the error, if it has such numbers.
    pub number: Option<i64>,
    sqlstate: Option<[u8; 5]>,
    cause: Box<dyn std::error::Error + Send + Sync>,
}

impl Error {
    pub fn new(fault: Fault, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { fault, write: None, row: None, number: None, sqlstate: None, cause: Box::new(cause) }
    }

    pub fn fatal(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::new(Fault::Fatal, cause)
    }

    pub fn in_write(self, write: WriteId) -> Self {
        Self { write: Some(write), ..self }
    }

    pub fn in_row(self, row: usize) -> Self {
        Self { row: row.try_into().ok(), ..self }
    }

    pub fn with_code(self, sqlstate: &str, number: Option<i64>) -> Self {
        Self { sqlstate: sqlstate.as_bytes().try_into().ok(), number, ..self }
    }

    pub fn sqlstate(&self) -> Option<&str> {
        str::from_utf8(self.sqlstate.as_ref()?).ok()
    }

    /// Whether the target has refused what was written, and could take something else.
    pub fn is_about_data(&self) -> bool {
        matches!(self.fault, Fault::Duplicate | Fault::RowMissing | Fault::Rejected)
    }

    /// Whether the passing trouble is that somebody else has a lock.
    pub fn is_lock_wait(&self) -> bool {
        self.is_passing()
            && (matches!(self.sqlstate(), Some("55P03" | "40P01"))
                || matches!(self.number, Some(1205 | 1213 | 3572)))
    }

    /// Whether a change of schema has failed as what it would make is there already.
    pub fn is_name_taken(&self) -> bool {
        matches!(self.sqlstate(), Some("42P07" | "42710" | "42723" | "42P16"))
            || matches!(self.number, Some(1061 | 1068 | 1826 | 3822))
    }

    pub fn is_passing(&self) -> bool {
        self.fault == Fault::Passing
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl std::error::Error for Error {}
