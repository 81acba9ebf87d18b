//! Names of groups and tables. A `GroupName` is always safe to use as a file name.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const GROUP_NAME_CHARS_MAX: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GroupKind {
    Extract,
    Replicat,
}

impl GroupKind {
    pub const ALL: [Self; 2] = [Self::Extract, Self::Replicat];

    /// The program that runs a group of this kind.
    pub fn program(self) -> &'static str {
        match self {
            Self::Extract => "extract",
            Self::Replicat => "replicat",
        }
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Extract => "EXTRACT",
            Self::Replicat => "REPLICAT",
        })
    }
}

/// Up to eight characters of `[A-Z_$][A-Z0-9_$]*`, held in upper case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct GroupName(String);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadGroupName {
    #[error(
        "{0:?} is not a group name. Use up to 8 letters, digits, _ or $, not starting with a digit."
    )]
    Malformed(String),
    #[error("MGR names Manager and its files. Choose another group name.")]
    Reserved,
}

impl GroupName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn lower(&self) -> String {
        self.0.to_ascii_lowercase()
    }
}

impl FromStr for GroupName {
    type Err = BadGroupName;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let well_formed = (1..=GROUP_NAME_CHARS_MAX).contains(&text.len())
            && text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_' || c == b'$')
            && !text.starts_with(|c: char| c.is_ascii_digit());

        if !well_formed {
            Err(BadGroupName::Malformed(text.to_owned()))
        } else if text.eq_ignore_ascii_case("MGR") {
            Err(BadGroupName::Reserved)
        } else {
            Ok(Self(text.to_ascii_uppercase()))
        }
    }
}

impl TryFrom<String> for GroupName {
    type Error = BadGroupName;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for GroupName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// An Extract or a Replicat. Shown as `EXTRACT EXT1`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Group {
    pub kind: GroupKind,
    pub name: GroupName,
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// How a database reads a name that is not in quotes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NameCase {
    /// It stands for its lower-case form.
    FoldsToLower,
    /// Letter case never tells two names apart.
    Ignored,
    /// It stands for itself.
    Kept,
}

/// A table's name exactly as its database stores it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub schema: String,
    pub table: String,
}

impl TableName {
    pub fn new(schema: impl Into<String>, table: impl Into<String>) -> Self {
        Self { schema: schema.into(), table: table.into() }
    }
}

/// In the form that a command or parameter takes, so that a remedy can be pasted.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", as_pattern(&self.schema), as_pattern(&self.table)))
    }
}

/// The part of a pattern that matches `name` and nothing else.
pub fn as_pattern(name: &str) -> String {
    quoted_if_needed(name).replace('*', r"\*").replace('?', r"\?")
}

/// `name` in double quotes, with those inside it doubled. This is also standard SQL.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn quoted_if_needed(name: &str) -> String {
    let plain = |c: u8| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'_' || c == b'$';

    if !name.is_empty() && name.bytes().all(plain) { name.to_owned() } else { quoted(name) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_name_cannot_leave_its_folder() {
        for bad in ["", "../x", "a/b", "a.b", "1st", "toolong_9", "é", "mgr"] {
            assert!(bad.parse::<GroupName>().is_err(), "{bad}");
        }
        assert_eq!("ext_1$".parse::<GroupName>().unwrap().as_str(), "EXT_1$");
    }
}
