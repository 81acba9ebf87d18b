//! Why a command failed, and where it was written.

use std::fmt;

use serde::Serialize;

/// Any error converts into one with `?`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Failure {
    #[serde(rename = "error")]
    pub message: String,
    #[serde(flatten)]
    pub(crate) place: Option<Place>,
    #[serde(skip)]
    pub(crate) in_reply: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Place {
    file: String,
    line: usize,
}

impl Failure {
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), place: None, in_reply: false }
    }

    /// The reply has already said what went wrong. Only the place in a script is left to report.
    pub fn in_reply() -> Self {
        Self { in_reply: true, ..Self::new("The command above failed.") }
    }

    /// Of several nested scripts, the innermost is named.
    pub(crate) fn in_script(self, file: &str, line: usize) -> Self {
        Self { place: self.place.or_else(|| Some(Place { file: file.to_owned(), line })), ..self }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(Place { file, line }) => write!(f, "{} ({file}, line {line})", self.message),
            None => f.write_str(&self.message),
        }
    }
}
