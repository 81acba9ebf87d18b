//! Values on their way out of SQLite and into it.
//!
//! A column's affinity silently converts what it is given. So `stored` makes that conversion itself,
//! and refuses it unless the value stays the same. What it returns, SQLite keeps as it is.

use std::io::Write;
use std::ops::Range;

use ogg_core::row::{Cell, ImageBuffer};
use ogg_core::schema::DataType;
use rusqlite::Row;
use rusqlite::types::ValueRef;

/// Adds a value in the canonical form of `DataType::Any`.
pub(super) fn push(images: &mut ImageBuffer, value: ValueRef<'_>) {
    let mut tagged = |tag: u8, bytes: &[u8]| {
        let cell = images.push_blank(1 + bytes.len());
        cell[0] = tag;
        cell[1..].copy_from_slice(bytes);
    };

    match value {
        ValueRef::Null => images.push(Cell::Null),
        ValueRef::Integer(number) => {
            tagged(DataType::INTEGER_TAG, itoa::Buffer::new().format(number).as_bytes());
        }
        ValueRef::Real(f64::INFINITY) => tagged(DataType::FLOAT_TAG, b"Infinity"),
        ValueRef::Real(f64::NEG_INFINITY) => tagged(DataType::FLOAT_TAG, b"-Infinity"),
        ValueRef::Real(number) => {
            let mut text = std::io::Cursor::new([0; 32]);
            write!(text, "{number:?}").expect("the shortest form has at most 24 characters");
            tagged(DataType::FLOAT_TAG, &text.get_ref()[..text.position() as usize]);
        }
        ValueRef::Text(bytes) => tagged(DataType::TEXT_TAG, bytes),
        ValueRef::Blob(bytes) => tagged(DataType::BINARY_TAG, bytes),
    }
}

/// Appends bytes that are equal only for the same value of the same storage class.
pub(super) fn pack(bytes: &mut Vec<u8>, value: ValueRef<'_>) {
    let mut tagged = |tag: u8, word: [u8; 8], rest: &[u8]| {
        bytes.push(tag);
        bytes.extend_from_slice(&word);
        bytes.extend_from_slice(rest);
    };
    let length = |bytes: &[u8]| (bytes.len() as u64).to_be_bytes();

    match value {
        ValueRef::Null => tagged(0, [0; 8], &[]),
        ValueRef::Integer(number) => tagged(DataType::INTEGER_TAG, number.to_be_bytes(), &[]),
        ValueRef::Real(number) => tagged(DataType::FLOAT_TAG, number.to_be_bytes(), &[]),
        ValueRef::Text(text) => tagged(DataType::TEXT_TAG, length(text), text),
        ValueRef::Blob(blob) => tagged(DataType::BINARY_TAG, length(blob), blob),
    }
}

pub(super) fn pack_columns(
    bytes: &mut Vec<u8>,
    row: &Row<'_>,
    mut columns: Range<usize>,
) -> rusqlite::Result<()> {
    columns.try_for_each(|column| row.get_ref(column).map(|value| pack(bytes, value)))
}

/// The values that `pack` wrote.
pub(super) fn unpack(mut bytes: &[u8]) -> impl Iterator<Item = ValueRef<'_>> {
    std::iter::from_fn(move || {
        let tag = *bytes.split_off_first()?;
        let word: [u8; 8] = bytes.split_off(..8)?.try_into().ok()?;
        let length = u64::from_be_bytes(word) as usize;

        Some(match tag {
            DataType::INTEGER_TAG => ValueRef::Integer(i64::from_be_bytes(word)),
            DataType::FLOAT_TAG => ValueRef::Real(f64::from_be_bytes(word)),
            DataType::TEXT_TAG => ValueRef::Text(bytes.split_off(..length)?),
            DataType::BINARY_TAG => ValueRef::Blob(bytes.split_off(..length)?),
            _ => ValueRef::Null,
        })
    })
}

/// What a column converts its values to, where it can. INTEGER stores just as NUMERIC does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Affinity {
    None,
    Text,
    Numeric,
    Real,
}

impl Affinity {
    /// SQLite's rules, in its order.
    pub fn of(declared: &str, strict: bool) -> Self {
        let declared = declared.to_ascii_uppercase();
        let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));

        if has(&["INT"]) {
            Self::Numeric
        } else if has(&["CHAR", "CLOB", "TEXT"]) {
            Self::Text
        } else if has(&["BLOB"]) || declared.is_empty() || (strict && declared == "ANY") {
            Self::None
        } else if has(&["REAL", "FLOA", "DOUB"]) {
            Self::Real
        } else {
            Self::Numeric
        }
    }

    /// The name of a type that has this affinity.
    pub fn cast_type(self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Text => Some("TEXT"),
            Self::Numeric => Some("NUMERIC"),
            Self::Real => Some("REAL"),
        }
    }
}

const ROUNDED: &str = "it would be rounded. Declare the column as TEXT";
const MADE_A_NUMBER: &str = "the text would become a number. Declare the column as TEXT";
const NOT_A_NUMBER: &str = "SQLite turns NaN into NULL. Declare the column as TEXT";
const MALFORMED: &str = "it is not a value of the source column's type. Check the mapping";

/// A source's value as a column of this affinity holds it, or else the cause and the remedy.
/// `scratch` holds text that has to be rewritten.
pub(super) fn stored<'a>(
    data_type: DataType,
    value: &'a [u8],
    affinity: Affinity,
    scratch: &'a mut Vec<u8>,
) -> Result<ValueRef<'a>, &'static str> {
    let (data_type, value) = data_type.resolve(value);
    let digits = || str::from_utf8(value).map_err(|_| MALFORMED);

    match (data_type, affinity) {
        (DataType::Binary, _) => Ok(ValueRef::Blob(value)),
        (DataType::Boolean, _) => {
            let number = if value == b"t" { b"1" } else { b"0" };
            stored(DataType::Integer, number, affinity, scratch)
        }
        (DataType::TimestampTz { .. }, _) if value.ends_with(b"+00") => {
            scratch.clear();
            scratch.extend(value.iter().chain(b":00"));
            Ok(ValueRef::Text(scratch))
        }
        (_, Affinity::Text) => Ok(ValueRef::Text(value)),

        (DataType::Integer, _) => match digits()?.parse() {
            Ok(number) => integer(number, affinity),
            Err(_) if affinity == Affinity::None => Ok(ValueRef::Text(value)),
            Err(_) => Err(ROUNDED),
        },
        (DataType::Float32 | DataType::Float64, _) => match digits()?.parse::<f64>() {
            Ok(number) if number.is_nan() => Err(NOT_A_NUMBER),
            Ok(number) => Ok(real(number, affinity)),
            Err(_) => Err(MALFORMED),
        },

        _ if affinity == Affinity::None || !looks_numeric(value) => Ok(ValueRef::Text(value)),
        (DataType::Decimal { .. }, _) => {
            let digits = digits()?;
            let bare = match digits.contains('.') {
                true => digits.trim_end_matches('0').trim_end_matches('.'),
                false => digits,
            };
            number_written_as(bare, affinity).ok_or(ROUNDED)
        }
        _ => number_written_as(digits()?, affinity).ok_or(MADE_A_NUMBER),
    }
}

fn integer(number: i64, affinity: Affinity) -> Result<ValueRef<'static>, &'static str> {
    match affinity {
        Affinity::Real if number as f64 as i128 != i128::from(number) => Err(ROUNDED),
        Affinity::Real => Ok(ValueRef::Real(number as f64)),
        _ => Ok(ValueRef::Integer(number)),
    }
}

fn real(number: f64, affinity: Affinity) -> ValueRef<'static> {
    let whole = number as i64;

    match affinity {
        Affinity::Numeric if whole as f64 == number && whole != i64::MIN && whole != i64::MAX => {
            ValueRef::Integer(whole)
        }
        // Such a column keeps no sign on a zero.
        Affinity::Real => ValueRef::Real(number + 0.0),
        _ => ValueRef::Real(number),
    }
}

/// The number that is stored for `text`, if it reads back as that very text.
fn number_written_as(text: &str, affinity: Affinity) -> Option<ValueRef<'static>> {
    match text.parse::<i64>() {
        Ok(number) => integer(number, affinity).ok().filter(|_| number.to_string() == text),
        Err(_) => {
            let number = text.parse::<f64>().ok().filter(|number| number.to_string() == text)?;
            (number.fract() != 0.0).then_some(ValueRef::Real(number))
        }
    }
}

/// Whether SQLite may take this text for a number.
fn looks_numeric(text: &[u8]) -> bool {
    let is_space = |c: char| matches!(c, ' ' | '\t'..='\r');
    let could_be = |c: &u8| c.is_ascii_digit() || b"+-.eE".contains(c) || is_space(char::from(*c));
    let (start, rest) = text.split_at(text.iter().take_while(|c| could_be(c)).count());

    matches!(rest, [] | [0, ..])
        && str::from_utf8(start).is_ok_and(|s| s.trim_matches(is_space).parse::<f64>().is_ok())
}
