//! The clauses that choose and fill columns, and COLMATCH.

use std::collections::HashSet;
use std::fmt::{self, Display};

use ogg_expression::{Expression, Name};

use super::scan::{self, Located};
use crate::catalogue::FileKind;
use crate::error::SyntaxError;
use crate::file::{Settings, Statement};

const COLUMN_MATCHES_MAX: usize = 1000;

/// `name = value`
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Assignment {
    pub name: Located<Name>,
    pub value: Located<Expression>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnMap {
    pub use_defaults: bool,
    pub assignments: Vec<Assignment>,
}

/// COLS or COLSEXCEPT, which name columns of the source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnChoice {
    /// Whether `names` are the ones that stay.
    pub keeps: bool,
    pub names: Vec<Located<Name>>,
}

/// Lets columns meet whose names differ.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ColumnMatch {
    Names { target: Name, source: Name },
    Prefix(String),
    Suffix(String),
}

impl Assignment {
    pub(super) fn read(statement: &mut Statement<'_, '_>, what: &str) -> Result<Self, SyntaxError> {
        let name = scan::name(statement, what)?;
        scan::symbol(statement, '=')?;
        Ok(Self { name, value: scan::expression(statement)? })
    }
}

impl ColumnMap {
    pub(super) fn read(statement: &mut Statement<'_, '_>) -> Result<Self, SyntaxError> {
        let mut seen = HashSet::new();

        let entries = scan::list(statement, |statement| {
            if statement.cursor.accept("USEDEFAULTS") {
                return Ok(None);
            }
            let start = *statement.cursor;
            let entry = Assignment::read(statement, "a target column")?;

            if !seen.insert(entry.name.to_string()) {
                statement.refuse(start.error_ahead(format_args!(
                    "Column {} is given a second value. Remove one of the two.",
                    entry.name
                )));
            }
            Ok(Some(entry))
        })?;
        let use_defaults = entries.iter().any(Option::is_none);
        Ok(Self { use_defaults, assignments: entries.into_iter().flatten().collect() })
    }
}

impl ColumnChoice {
    pub(super) fn read(
        keyword: &str,
        statement: &mut Statement<'_, '_>,
    ) -> Result<Self, SyntaxError> {
        Ok(Self { keeps: keyword == "COLS", names: names(statement)? })
    }
}

pub(super) fn names(statement: &mut Statement<'_, '_>) -> Result<Vec<Located<Name>>, SyntaxError> {
    scan::list(statement, |statement| scan::name(statement, "a column"))
}

pub(super) fn assignments(
    statement: &mut Statement<'_, '_>,
    what: &str,
) -> Result<Vec<Assignment>, SyntaxError> {
    scan::list(statement, |statement| Assignment::read(statement, what))
}

pub(crate) fn column_match(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let mut rules = settings.clauses.column_matches.to_vec();

    if statement.kind == FileKind::Extract {
        statement.refuse(statement.cursor.error(
            "Extract does not know the target's columns. Move COLMATCH to the Replicat, or name \
             the columns with COLMAP.",
        ));
    }
    match statement.cursor.keyword(&["NAMES", "PREFIX", "SUFFIX", "RESET"])? {
        "NAMES" => {
            let target = scan::name(statement, "a target column")?.item;
            scan::symbol(statement, '=')?;
            let source = scan::name(statement, "a source column")?.item;
            rules.push(ColumnMatch::Names { target, source });
        }
        "PREFIX" => rules.push(ColumnMatch::Prefix(scan::name(statement, "a prefix")?.item.text)),
        "SUFFIX" => rules.push(ColumnMatch::Suffix(scan::name(statement, "a suffix")?.item.text)),
        _ => rules.clear(),
    }
    if rules.len() > COLUMN_MATCHES_MAX {
        return Err(statement.cursor.error(format_args!(
            "At most {COLUMN_MATCHES_MAX} COLMATCH rules hold at a time. Use COLMATCH RESET."
        )));
    }
    settings.clauses.column_matches = rules.into();
    Ok(())
}

impl Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.name, self.value)
    }
}

impl Display for ColumnMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let defaults = self.use_defaults.then(|| "USEDEFAULTS".to_owned());
        let entries = self.assignments.iter().map(ToString::to_string);
        f.write_str(&scan::spell("COLMAP", defaults.into_iter().chain(entries)))
    }
}

impl Display for ColumnChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&scan::spell(if self.keeps { "COLS" } else { "COLSEXCEPT" }, &self.names))
    }
}

impl Display for ColumnMatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Names { target, source } => write!(f, "COLMATCH NAMES {target} = {source}"),
            Self::Prefix(prefix) => write!(f, "COLMATCH PREFIX {prefix}"),
            Self::Suffix(suffix) => write!(f, "COLMATCH SUFFIX {suffix}"),
        }
    }
}
