//! Which target column a source column goes to when no COLMAP says so.
//!
//! Columns meet by exact name, then ignoring case, then by the COLMATCH rules. They never meet where
//! two could be meant.

use ogg_connectors::TargetTable;
use ogg_core::schema::{Column, Derivation, TableDef};
use ogg_params::ColumnMatch;

use crate::{MappingError, Result};

pub(crate) struct Namesakes<'a> {
    pub source: &'a TableDef,
    pub target: &'a TargetTable,
    pub rules: &'a [ColumnMatch],
}

impl Namesakes<'_> {
    /// Whether a column is written to its namesake. It is not if both sides compute it.
    pub fn is_written(&self, column: &Column, namesake: usize) -> Result<bool> {
        let one_sided = |generated_in: &str, plain_in: &str| MappingError::GeneratedOnOneSide {
            column: format!("{} of {}", column.name, self.source.name),
            generated_in: generated_in.to_owned(),
            plain_in: plain_in.to_owned(),
        };

        match (column.derivation, self.target.columns[namesake].column.derivation.is_none()) {
            (Derivation::None, false) => Err(one_sided("the target", "the source").into()),
            (Derivation::GeneratedUnlogged, true) => {
                Err(one_sided("the source, which does not log it,", "the target").into())
            }
            (_, is_plain) => Ok(is_plain),
        }
    }

    pub fn find(&self, column: &Column) -> Option<usize> {
        let named = self.rules.iter().rev().find_map(|rule| match rule {
            ColumnMatch::Names { target, source } => {
                source.find([column.name.as_str()].into_iter())?;
                target.find(self.target_names())
            }
            _ => None,
        });

        named
            .or_else(|| self.target_names().position(|name| name == column.name))
            .or_else(|| self.only_one(|name| name.eq_ignore_ascii_case(&column.name)))
            .or_else(|| {
                let stem = self.stem(&column.name);
                self.only_one(|name| self.stem(name).eq_ignore_ascii_case(stem))
            })
    }

    fn target_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.target.columns.iter().map(|it| it.column.name.as_str())
    }

    /// The target column that is `alike`, if each side has no other.
    fn only_one(&self, alike: impl Fn(&str) -> bool) -> Option<usize> {
        let names =
            self.source.columns.iter().map(|it| it.name.as_str()).chain(self.target_names());
        let rivals = names.filter(|name| alike(name)).count();

        self.target_names().position(alike).filter(|_| rivals == 2)
    }

    /// A name without the prefixes and suffixes that COLMATCH says to ignore.
    fn stem<'n>(&self, name: &'n str) -> &'n str {
        self.rules.iter().fold(name, |name, rule| {
            let parts = match rule {
                ColumnMatch::Prefix(prefix) => name
                    .split_at_checked(prefix.len())
                    .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
                    .map(|(_, rest)| rest),
                ColumnMatch::Suffix(suffix) => name
                    .split_at_checked(name.len().saturating_sub(suffix.len()))
                    .filter(|(_, end)| end.eq_ignore_ascii_case(suffix))
                    .map(|(rest, _)| rest),
                ColumnMatch::Names { .. } => None,
            };
            parts.unwrap_or(name)
        })
    }
}
