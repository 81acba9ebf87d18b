//! What can be wrong with a statement or a file, and where.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ogg_core::files::FileError;

use crate::file::FILE_MEGABYTES_MAX;

/// A line of a parameter file. Shown as `dirprm/ext1.prm, line 4`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    pub file: Arc<Path>,
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file.display(), self.line)
    }
}

/// A fault in one statement or command. The text gives cause and remedy, and holds no password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct SyntaxError {
    pub line: usize,
    pub text: String,
    /// GoldenGate would take the statement, though OpenGG cannot.
    pub is_unsupported: bool,
}

impl SyntaxError {
    pub fn unsupported(self) -> Self {
        Self { is_unsupported: true, ..self }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ParamError {
    #[error("The parameter file {} does not exist. Create it with EDIT PARAMS.", .0.display())]
    Missing(PathBuf),
    #[error(transparent)]
    Unreadable(#[from] FileError),
    #[error(
        "{} is larger than {FILE_MEGABYTES_MAX} MB, the limit for a parameter file. Check that \
         it is the right file, or use wildcards to shorten it.",
        .0.display()
    )]
    TooLarge(PathBuf),
    #[error("{at}: {problem}")]
    Invalid { at: Location, problem: String },
    #[error("{} has no {parameter} parameter. Add one, such as: {example}", file.display())]
    Incomplete { file: PathBuf, parameter: &'static str, example: String },
}
