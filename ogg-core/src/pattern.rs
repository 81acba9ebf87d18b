//! Names as operators type them, with quotes and wildcards.
//!
//! A name without quotes follows the database's own rule for letter case. One in double quotes
//! keeps its case. `*` and `?` are wildcards in both, unless a backslash stands before them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::names::{NameCase, TableName};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Piece {
    AnyRun,
    AnyOne,
    Bare(char),
    Quoted(char),
}

/// One part of a name: a schema, a table or a group.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct NamePattern(Vec<Piece>);

impl NamePattern {
    /// A pattern in which `*` and `?` are wildcards and nothing else is special.
    pub fn glob(text: &str) -> Self {
        Self(text.chars().map(bare_piece).collect())
    }

    pub fn has_wildcard(&self) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::AnyRun | Piece::AnyOne))
    }

    pub fn matches(&self, name: &str, case: NameCase) -> bool {
        let name: Vec<char> = name.chars().collect();
        let (mut piece_at, mut name_at) = (0, 0);
        // Only the latest `*` needs a second try, which keeps the work polynomial.
        let mut retry = None;

        while let Some(&found) = name.get(name_at) {
            match self.0.get(piece_at) {
                Some(Piece::AnyRun) => {
                    piece_at += 1;
                    retry = Some((piece_at, name_at));
                }
                Some(piece) if piece.takes(found, case) => {
                    piece_at += 1;
                    name_at += 1;
                }
                _ => {
                    let Some((after_star, run_end)) = retry else { return false };
                    (piece_at, name_at) = (after_star, run_end + 1);
                    retry = Some((piece_at, name_at));
                }
            }
        }
        self.0[piece_at..].iter().all(|piece| *piece == Piece::AnyRun)
    }

    /// The name that this stands for, with `wildcard` in place of each `*`.
    pub fn spell(&self, wildcard: &str, case: NameCase) -> String {
        let mut name = String::new();

        for piece in &self.0 {
            match *piece {
                Piece::AnyRun => name.push_str(wildcard),
                Piece::AnyOne => name.push('?'),
                Piece::Bare(c) if case == NameCase::FoldsToLower => {
                    name.push(c.to_ascii_lowercase());
                }
                Piece::Bare(c) | Piece::Quoted(c) => name.push(c),
            }
        }
        name
    }

    /// Undoes `spell` for a name that this matches. `None` unless this has exactly one `*`.
    pub fn wildcard_in<'n>(&self, name: &'n str) -> Option<&'n str> {
        let spelled = self.spell("\0", NameCase::Kept);
        let (prefix, suffix) = spelled.split_once('\0').filter(|it| !it.1.contains('\0'))?;

        name.get(prefix.len()..name.len().checked_sub(suffix.len())?)
    }
}

fn bare_piece(c: char) -> Piece {
    match c {
        '*' => Piece::AnyRun,
        '?' => Piece::AnyOne,
        c => Piece::Bare(c),
    }
}

impl Piece {
    fn takes(self, found: char, case: NameCase) -> bool {
        match (self, case) {
            (Self::AnyRun | Self::AnyOne, _) => true,
            (Self::Bare(c) | Self::Quoted(c), NameCase::Ignored) => c.eq_ignore_ascii_case(&found),
            (Self::Bare(c), NameCase::FoldsToLower) => c.to_ascii_lowercase() == found,
            (Self::Bare(c) | Self::Quoted(c), _) => c == found,
        }
    }
}

/// `schema.table`, or `database.schema.table`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TablePattern {
    text: String,
    pub database: Option<NamePattern>,
    pub schema: NamePattern,
    pub table: NamePattern,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadTablePattern {
    #[error("The quote in {0} is never closed. Add the closing \".")]
    OpenQuote(String),
    #[error("{0} is not a table name. Write schema.table, such as public.orders or main.*")]
    Shape(String),
}

impl TablePattern {
    pub fn has_wildcard(&self) -> bool {
        self.schema.has_wildcard() || self.table.has_wildcard()
    }

    /// Whether the two are written alike, but for letter case.
    pub fn repeats(&self, other: &Self) -> bool {
        self.text.eq_ignore_ascii_case(&other.text)
    }

    /// Whether this names `table` of the database called `database`.
    pub fn matches(&self, database: &str, table: &TableName, case: NameCase) -> bool {
        self.database.as_ref().is_none_or(|part| part.matches(database, case))
            && self.schema.matches(&table.schema, case)
            && self.table.matches(&table.table, case)
    }

    /// The one table that this names, if it has no wildcard.
    pub fn exact(&self, case: NameCase) -> Option<TableName> {
        (!self.has_wildcard()).then(|| self.spell(&TableName::new("", ""), case))
    }

    /// The target that this names for `source`: each `*` is the whole of the source's part.
    pub fn spell(&self, source: &TableName, case: NameCase) -> TableName {
        TableName {
            schema: self.schema.spell(&source.schema, case),
            table: self.table.spell(&source.table, case),
        }
    }
}

impl FromStr for TablePattern {
    type Err = BadTablePattern;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = Vec::new();
        let mut part = Vec::new();
        let mut in_quotes = false;
        let mut chars = text.chars().peekable();

        while let Some(c) = chars.next() {
            match c {
                '"' if in_quotes && chars.next_if_eq(&'"').is_some() => part.push(Piece::Quoted(c)),
                '"' => in_quotes = !in_quotes,
                '.' if !in_quotes => parts.push(NamePattern(std::mem::take(&mut part))),
                '\\' => {
                    let escaped = chars.next_if(|next| matches!(next, '*' | '?'));
                    part.push(Piece::Quoted(escaped.unwrap_or(c)));
                }
                _ if in_quotes && !matches!(c, '*' | '?') => part.push(Piece::Quoted(c)),
                _ => part.push(bare_piece(c)),
            }
        }
        parts.push(NamePattern(part));

        if in_quotes {
            return Err(BadTablePattern::OpenQuote(text.to_owned()));
        }
        let all_named = parts.iter().all(|part| !part.0.is_empty());

        match (parts.pop(), parts.pop(), parts.pop()) {
            (Some(table), Some(schema), database) if all_named && parts.is_empty() => {
                Ok(Self { text: text.to_owned(), database, schema, table })
            }
            _ => Err(BadTablePattern::Shape(text.to_owned())),
        }
    }
}

impl TryFrom<String> for TablePattern {
    type Error = BadTablePattern;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<TablePattern> for String {
    fn from(pattern: TablePattern) -> Self {
        pattern.text
    }
}

impl fmt::Display for TablePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use NameCase::{FoldsToLower, Ignored, Kept};

    fn matches(pattern: &str, table: &str, case: NameCase) -> bool {
        let pattern: TablePattern = pattern.parse().unwrap();
        pattern.matches("shop", &TableName::new("s", table), case)
    }

    #[test]
    fn bare_names_follow_the_database() {
        assert!(matches("S.ITEM", "item", FoldsToLower));
        assert!(!matches("s.Item", "Item", FoldsToLower));
        assert!(matches("s.\"Item\"", "Item", FoldsToLower));
        assert!(matches("s.item", "Item", Ignored));
        assert!(!matches("s.item", "Item", Kept));
    }

    #[test]
    fn wildcards_work_unless_they_are_escaped() {
        assert!(matches("*.*", "Order \"Lines\"", FoldsToLower));
        assert!(matches("shop.s.*e?", "aebec", FoldsToLower));
        assert!(!matches("other.s.*", "item", FoldsToLower));
        assert!(matches("s.\"It*\"", "Item", FoldsToLower));
        assert!(!matches("s.\"It*\"", "item", FoldsToLower));
        assert!(!matches("s.\"it\\*\"", "item", FoldsToLower));
        assert!(matches("s.it\\*", "it*", FoldsToLower));
    }

    #[test]
    fn a_shown_name_reads_back_as_itself() {
        let name = TableName::new("A.b?", "Order \"Lines\" * \\* \\");
        let pattern: TablePattern = name.to_string().parse().unwrap();
        assert_eq!(pattern.exact(FoldsToLower), Some(name));
    }

    #[test]
    fn a_target_wildcard_is_the_whole_source_name() {
        let target: TablePattern = "DW.Old_*".parse().unwrap();
        let spelled = target.spell(&TableName::new("s", "Item"), FoldsToLower);
        assert_eq!(spelled, TableName::new("dw", "old_Item"));
    }

    #[test]
    fn malformed_names_are_refused() {
        for bad in ["item", "a.", ".a", "a.b.c.d", "a.\"b", ""] {
            assert!(bad.parse::<TablePattern>().is_err(), "{bad}");
        }
    }
}
