//! What there is to say about a file, one thing at a time.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::Location;

/// A file with more than this is hardly a parameter file, and is read no further.
pub const FINDINGS_MAX: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// GoldenGate would refuse it too.
    Invalid,
    /// It is valid GoldenGate, but keeps the group from starting here.
    MustChange,
    /// The group starts, and may stop later where GoldenGate goes on.
    MayStop,
    /// The group starts, and may do less than was meant.
    Warning,
    NoEffect,
}

impl Class {
    pub fn is_error(self) -> bool {
        self <= Self::MustChange
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Invalid | Self::MustChange => "ERROR",
            Self::MayStop | Self::Warning => "WARNING",
            Self::NoEffect => "INFO",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub class: Class,
    /// `None` if it is about the whole file, which the text then names.
    pub at: Option<Location>,
    /// Cause and remedy.
    pub text: String,
    pub excerpt: Option<Excerpt>,
    /// Any word of its line may be a password, so it gets no excerpt.
    #[serde(skip)]
    pub(crate) conceals: bool,
}

/// A line with its passwords masked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub line: String,
    /// How many characters stand before the one that is meant.
    pub caret: usize,
}

impl Finding {
    pub fn new(class: Class, at: impl Into<Option<Location>>, text: impl fmt::Display) -> Self {
        Self { class, at: at.into(), text: text.to_string(), excerpt: None, conceals: false }
    }
}

/// One line, or with `{:#}` also its class, the excerpt and a caret.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            write!(f, "{}: ", self.class)?;
        }
        if let Some(at) = &self.at {
            write!(f, "{at}: ")?;
        }
        f.write_str(&self.text)?;

        match self.excerpt.as_ref().filter(|_| f.alternate()) {
            Some(Excerpt { line, caret }) => write!(f, "\n    {line}\n    {:caret$}^", ""),
            None => Ok(()),
        }
    }
}
