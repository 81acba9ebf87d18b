//! Why a command failed, and where it was written.

use std::fmt;

use serde::Serialize;

/// Any error converts into one with `?`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Failure {
    #[serde(rename = "error")]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<usize>,
    #[serde(skip)]
    pub(crate) in_reply: bool,
}

impl Failure {
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), file: None, line: None, column: None, in_reply: false }
    }

    /// The reply has already said what went wrong. Only the place in a script is left to report.
    pub fn in_reply() -> Self {
        Self { in_reply: true, ..Self::new("The command above failed.") }
    }

    /// The fault is at this character of the command, counted from 1.
    pub fn at_column(self, column: usize) -> Self {
        Self { column: Some(column), ..self }
    }

    pub(crate) fn is_located(&self) -> bool {
        self.file.is_some()
    }

    /// Of several nested scripts, the innermost is named.
    pub(crate) fn in_script(self, file: &str, line: usize) -> Self {
        match self.file {
            Some(_) => self,
            None => Self { file: Some(file.to_owned()), line: Some(line), ..self },
        }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;

        match (&self.file, self.line, self.column) {
            (Some(file), Some(line), Some(column)) => {
                write!(f, " ({file}, line {line}, column {column})")
            }
            (Some(file), Some(line), None) => write!(f, " ({file}, line {line})"),
            _ => Ok(()),
        }
    }
}
