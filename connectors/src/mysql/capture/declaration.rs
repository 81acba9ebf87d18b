//! A column as SQL declares it, and whether declaring it anew leaves its values as they are.
//!
//! Whatever is not known to keep every value is taken to change some.

use serde::{Deserialize, Serialize};

use super::tokens::{Token, in_parentheses};
use crate::mysql::client::Flavor;
use crate::mysql::types::MyType;

/// Bits of `sql_mode`. In strict mode a value that is out of range or too long fails the statement,
/// but one that only needs rounding does not.
const NO_AUTO_VALUE_ON_ZERO: u64 = 1 << 19;
const STRICT: u64 = 0b11 << 21;

/// The words of a default that is the same on every server and at every time.
const CONSTANT_WORDS: [&str; 8] =
    ["NULL", "TRUE", "FALSE", "B", "N", "X", "JSON_ARRAY", "JSON_OBJECT"];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declaration {
    my_type: MyType,
    /// `None` if it is left to the table.
    charset: Option<String>,
    nullable: bool,
    is_numbered: bool,
    is_generated: bool,
}

/// What follows a column's name.
#[derive(Debug, Clone, Copy)]
pub struct Definition<'a>(pub &'a [Token<'a>]);

impl<'a> Definition<'a> {
    pub fn declaration(self, flavor: Flavor) -> Declaration {
        let charset = self.charset();
        let is_serial = self.after(&["SERIAL"]).is_some();

        Declaration {
            my_type: match charset.as_deref() {
                Some("binary") => MyType::Unknown(String::new()),
                _ => self.my_type(flavor),
            },
            charset,
            nullable: !is_serial && self.after(&["NOT", "NULL"]).is_none(),
            is_numbered: is_serial || self.after(&["AUTO_INCREMENT"]).is_some(),
            is_generated: self.after(&["AS"]).is_some(),
        }
    }

    /// Whether adding the column gives rows values that the same statement would not give elsewhere.
    pub fn invents_values(self, flavor: Flavor) -> bool {
        let Declaration { my_type, nullable, is_numbered, .. } = self.declaration(flavor);
        let is_variable = |token: &Token<'_>| match token {
            Token::Word(word) if word.starts_with(|c: char| c == '_' || c.is_ascii_digit()) => {
                false
            }
            Token::Word(_) => !CONSTANT_WORDS.iter().any(|word| token.is(word)),
            _ => *token == Token::Symbol('@'),
        };

        is_numbered
            || match self.after(&["DEFAULT"]) {
                Some(rest) => {
                    in_parentheses(rest).or(rest.get(..1)).into_iter().flatten().any(is_variable)
                }
                // Without explicit_defaults_for_timestamp, this one gets the time.
                None => {
                    matches!(my_type, MyType::Timestamp(_))
                        && !(nullable && self.after(&["NULL"]).is_some())
                }
            }
    }

    pub fn charset(self) -> Option<String> {
        let rest = self.after(&["CHARACTER", "SET"]).or(self.after(&["CHARSET"]))?;
        let name = match *rest.first()? {
            Token::Text(name) => name.to_lowercase(),
            name => name.name()?.to_lowercase(),
        };
        Some(if name == "utf8" { "utf8mb3".to_owned() } else { name })
    }

    /// What follows these words, where they stand outside any parentheses.
    fn after(self, words: &[&str]) -> Option<&'a [Token<'a>]> {
        let mut rest = self.0;

        loop {
            let (start, after) = rest.split_at_checked(words.len())?;

            if start.iter().zip(words).all(|(token, word)| token.is(word)) {
                return Some(after);
            }
            rest = rest.get(in_parentheses(rest).map_or(1, |inside| inside.len() + 2)..)?;
        }
    }

    /// By way of the spelling that the catalog has.
    fn my_type(self, flavor: Flavor) -> MyType {
        let words = self.0.iter().take_while(|token| matches!(token, Token::Word(_))).count();
        let word = |at: usize| self.0.get(at).map(|it| it.keyword().to_lowercase());
        let (first, second) = (word(0).unwrap_or_default(), word(1).unwrap_or_default());
        let name_words = if matches!(&*second, "varying" | "precision") { 2 } else { 1 };

        let inside = in_parentheses(&self.0[words.min(name_words)..]).unwrap_or_default();
        let sizes = inside.iter().filter_map(|token| match token {
            Token::Word(number) => Some((*number).to_owned()),
            Token::Text(label) => Some(format!("'{label}'")),
            _ => None,
        });
        let sizes = Vec::from_iter(sizes).join(",");

        let (name, usual_size) = match &*first {
            "char" | "character" if second == "varying" => ("varchar", ""),
            "nvarchar" => ("varchar", ""),
            "char" | "character" | "nchar" => ("char", "1"),
            "binary" | "bit" => (&*first, "1"),
            "decimal" | "dec" | "numeric" | "fixed" => ("decimal", "10"),
            "integer" => ("int", ""),
            "bool" | "boolean" => ("tinyint", ""),
            "serial" => ("bigint", ""),
            "json" if flavor == Flavor::MariaDb => ("longtext", ""),
            // These round to their number of places.
            "float" | "double" if !sizes.is_empty() => {
                return MyType::Unknown(format!("{first}({sizes})"));
            }
            other => (other, ""),
        };
        let sizes = if sizes.is_empty() { usual_size } else { &sizes };
        let is_unsigned =
            ["UNSIGNED", "ZEROFILL", "SERIAL"].iter().any(|it| self.after(&[it]).is_some());

        MyType::parse(&format!("{name}({sizes}){}", if is_unsigned { " unsigned" } else { "" }))
    }
}

impl Declaration {
    /// `old` is `None` if it is not known.
    pub fn keeps_values_of(&self, old: Option<&Self>, sql_mode: u64) -> bool {
        let is_strict = sql_mode & STRICT != 0;

        let Some(old) = old else {
            return is_strict && !self.is_generated && capacity(&self.my_type).is_some();
        };
        let fills_nulls = old.nullable
            && !self.nullable
            && (!is_strict || matches!(self.my_type, MyType::Timestamp(_)));
        let renumbers = self.is_numbered
            && !old.is_numbered
            && (old.nullable || sql_mode & NO_AUTO_VALUE_ON_ZERO == 0);
        let keeps_characters = self.charset == old.charset
            || self.charset.as_deref().is_none_or(|it| keeps_characters(it, sql_mode));

        keeps_characters
            && !(fills_nulls || renumbers || self.is_generated)
            && holds_all(&old.my_type, &self.my_type, is_strict)
    }
}

/// Whether text is the same after it has been converted to `charset`.
pub fn keeps_characters(charset: &str, sql_mode: u64) -> bool {
    charset == "utf8mb4" || charset != "binary" && sql_mode & STRICT != 0
}

fn holds_all(old: &MyType, new: &MyType, is_strict: bool) -> bool {
    use MyType::*;

    match (old, new) {
        _ if old == new => true,
        (&Integer { bytes: from, unsigned: was_unsigned }, &Integer { bytes: to, unsigned }) => {
            is_strict || to > from && (was_unsigned || !unsigned)
        }
        (&Integer { bytes, .. }, &Decimal { precision, scale }) => {
            is_strict || precision.saturating_sub(scale) >= 3 * bytes
        }
        (&Decimal { precision: digits, scale: places }, &Decimal { precision, scale }) => {
            scale >= places && (is_strict || precision + places >= digits + scale)
        }
        (Bit(from), Bit(to))
        | (Time(from), Time(to))
        | (DateTime(from), DateTime(to))
        | (Timestamp(from), Timestamp(to)) => to >= from,
        (Date, DateTime(_)) => true,
        (Char(from), Char(to)) => is_strict || to >= from,
        (Enum(from), Enum(to)) => from.iter().all(|label| to.contains(label)),
        (Set(from), Set(to)) => {
            let mut rest = to.iter();
            from.iter().all(|label| rest.any(|other| other == label))
        }
        (&Char(from), VarChar(_) | Text(_)) => holds_all(&VarChar(from), new, is_strict),
        (&Binary(from), VarBinary(_) | Blob(_)) => holds_all(&VarBinary(from), new, is_strict),
        (VarChar(from), VarChar(to)) => is_strict || to >= from,
        (VarChar(_) | Text(_), VarChar(_) | Text(_))
        | (VarBinary(_) | Blob(_), VarBinary(_) | Blob(_)) => {
            is_strict || capacity(old).zip(capacity(new)).is_some_and(|(old, new)| old.1 <= new.0)
        }
        (Integer { .. } | Decimal { .. } | Enum(_) | Set(_), VarChar(_) | Text(_)) => is_strict,
        _ => false,
    }
}

/// For a string of varying length: the bytes that always fit, and the most that can.
fn capacity(my_type: &MyType) -> Option<(u64, u64)> {
    match *my_type {
        MyType::VarChar(chars) => Some((chars.into(), 4 * u64::from(chars))),
        MyType::VarBinary(bytes) => Some((bytes.into(), bytes.into())),
        MyType::Text(length_bytes) | MyType::Blob(length_bytes) => {
            Some([(1 << (8 * length_bytes)) - 1; 2].into())
        }
        _ => None,
    }
}
