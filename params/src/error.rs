//! What can be wrong with a statement or a file, and where.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ogg_core::files::FileError;
use serde::{Deserialize, Serialize};

use crate::text::FILE_MEGABYTES_MAX;

/// A place in a parameter file. Shown as `dirprm/ext1.prm, line 4`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: Arc<Path>,
    pub line: usize,
    /// How many bytes of the line come before it.
    pub column: usize,
    /// For the text of a macro or variable, where that was put in.
    pub used_at: Option<Arc<Location>>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file.display(), self.line)?;

        match &self.used_at {
            Some(used) if used.file == self.file => write!(f, " (used on line {})", used.line),
            Some(used) => write!(f, " (used in {used})"),
            None => Ok(()),
        }
    }
}

/// A fault in one statement or command. The text gives cause and remedy, and holds no password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct SyntaxError {
    pub text: String,
    /// GoldenGate would take the statement, though OpenGG cannot.
    pub is_unsupported: bool,
    /// From the fault to the end of the text.
    pub(crate) bytes_left: usize,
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
    #[error("{} is not a plain file. Name a parameter file.", .0.display())]
    NotAFile(PathBuf),
    #[error(transparent)]
    Unreadable(#[from] FileError),
    #[error(
        "{} is larger than {FILE_MEGABYTES_MAX} MB, the limit for a parameter file. Check that \
         it is the right file, or use wildcards to shorten it.",
        .0.display()
    )]
    TooLarge(PathBuf),
    /// The file is sound, but does not suit its database.
    #[error("{0}")]
    Failed(String),
    #[error("{at}: {problem}")]
    Invalid { at: Location, problem: String },
    #[error("{} has no {parameter} parameter. Add one, such as: {example}", file.display())]
    Incomplete { file: PathBuf, parameter: &'static str, example: String },
}
