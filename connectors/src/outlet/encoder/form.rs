//! The one form that each type's values take in events, in text and in JSON.
//!
//! A value is written so that it can be read back exactly, or not at all.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ogg_core::schema::{Column, DataType};
use serde::{Deserialize, Serialize};

/// The most digits that 128 bits hold.
const DECIMAL_DIGITS_MAX: u8 = 38;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Form {
    Boolean,
    Integer {
        bits: u8,
    },
    /// It may pass the largest signed integer of 64 bits.
    Unsigned,
    Float32,
    Float64,
    /// With its precision and scale, if 128 bits hold it.
    Decimal(Option<(u8, u8)>),
    Text,
    Json,
    Uuid,
    Binary,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    /// Values of any type, each behind its tag.
    Mixed,
}

/// Why a value cannot be written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Misfit {
    #[error(
        "is not of the type that the column is declared with in the output. Add types=text to the \
         target's address, which makes every column text"
    )]
    Type,
    #[error("is text that is not UTF-8. Map the column with @BINTOHEX")]
    Encoding,
    #[error(
        "has no exact form under the target's decimal.handling.mode. Make that string, which holds \
         every value, or map the column to another value with COLMAP"
    )]
    DecimalMode,
    #[error(
        "has no exact form under the target's time.precision.mode. Leave that out to get strings, \
         which hold every value, or map the column to another value with COLMAP"
    )]
    TimeMode,
}

impl Form {
    pub fn of(column: &Column) -> Self {
        let native = column.native.to_ascii_lowercase();

        match column.data_type {
            DataType::Integer => integer(&native),
            DataType::Decimal { .. } => Self::Decimal(digits(&native)),
            DataType::Any => declared(&native),
            other => Self::of_type(other),
        }
    }

    /// The form and the bytes of a value that has a tag.
    #[inline]
    pub fn untag(value: &[u8]) -> (Self, &[u8]) {
        let (data_type, value) = DataType::Any.resolve(value);
        (Self::of_type(data_type), value)
    }

    #[inline]
    fn of_type(data_type: DataType) -> Self {
        match data_type {
            DataType::Boolean => Self::Boolean,
            DataType::Integer => Self::Integer { bits: 64 },
            DataType::Decimal { .. } => Self::Decimal(None),
            DataType::Float32 => Self::Float32,
            DataType::Float64 => Self::Float64,
            DataType::Text { .. } | DataType::Other => Self::Text,
            DataType::Binary => Self::Binary,
            DataType::Date => Self::Date,
            DataType::Time { .. } => Self::Time,
            DataType::Timestamp { .. } => Self::Timestamp,
            DataType::TimestampTz { .. } => Self::TimestampTz,
            DataType::Json => Self::Json,
            DataType::Uuid => Self::Uuid,
            DataType::Any => Self::Mixed,
        }
    }

    /// Whether its text can hold any character, and so needs quoting.
    #[inline]
    pub fn is_free_text(self) -> bool {
        matches!(self, Self::Text | Self::Json | Self::Mixed)
    }

    /// Whether an integer is within the signed range that the form declares. Other forms have none.
    #[inline]
    pub fn is_in_range(self, value: &[u8]) -> bool {
        let bits = match self {
            Self::Integer { bits } => bits,
            Self::Unsigned => 64,
            _ => return true,
        };
        parse::<i64>(value).is_some_and(|number| matches!(number >> (bits - 1), 0 | -1))
    }

    #[inline]
    pub fn write_text(self, value: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
        match self {
            Self::Boolean => out.extend_from_slice(if value == b"t" { b"true" } else { b"false" }),
            Self::Float32 | Self::Float64 => write_float(value, out),
            Self::Text | Self::Json => out.extend_from_slice(utf8(value)?.as_bytes()),
            Self::Binary => write_base64(value, out),
            Self::Date | Self::Timestamp | Self::TimestampTz => write_iso(value, out),
            Self::Mixed => write_literal(value, out)?,
            Self::Integer { .. } | Self::Unsigned | Self::Decimal(_) | Self::Uuid | Self::Time => {
                out.extend_from_slice(value);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn write_json(self, value: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
        let is_bare = match self {
            Self::Boolean | Self::Integer { .. } | Self::Unsigned => true,
            // JSON has no number for NaN or an infinity.
            Self::Float32 | Self::Float64 => value.last().is_some_and(u8::is_ascii_digit),
            _ => false,
        };
        if is_bare { self.write_text(value, out) } else { self.write_json_string(value, out) }
    }

    #[inline]
    pub fn write_json_string(self, value: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
        if matches!(self, Self::Text | Self::Json) {
            return write_string(value, out);
        }
        let start = out.len();
        out.push(b'"');
        self.write_text(value, out)?;

        if self == Self::Mixed && needs_care(&out[start + 1..]) {
            let text = out.split_off(start);
            return write_string(&text[1..], out);
        }
        out.push(b'"');
        Ok(())
    }
}

/// As a JSON string.
#[inline]
pub fn write_string(text: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
    if needs_care(text) {
        return serde_json::to_writer(out, utf8(text)?).map_err(|_| Misfit::Encoding);
    }
    out.reserve(text.len() + 2);
    out.push(b'"');
    out.extend_from_slice(text);
    out.push(b'"');
    Ok(())
}

#[inline]
pub fn parse<T: std::str::FromStr>(value: &[u8]) -> Option<T> {
    str::from_utf8(value).ok()?.parse().ok()
}

/// It has no early exit, so that the compiler can take many bytes at a time.
#[inline]
fn needs_care(text: &[u8]) -> bool {
    let is_special = |c: u8| (c.cast_signed() < 0x20) | (c == b'"') | (c == b'\\');
    text.iter().fold(false, |found, &c| found | is_special(c))
}

#[inline]
fn utf8(text: &[u8]) -> Result<&str, Misfit> {
    str::from_utf8(text).map_err(|_| Misfit::Encoding)
}

/// With a point, so that no reader takes it for an integer, which has no negative zero.
fn write_float(value: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(value);

    if value.iter().all(|c| c.is_ascii_digit() || *c == b'-') {
        out.extend_from_slice(b".0");
    }
}

fn write_base64(value: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + value.len().div_ceil(3) * 4, 0);
    BASE64.encode_slice(value, &mut out[start..]).expect("the room is counted exactly");
}

/// Splits a date or a timestamp after its year, which is counted as ISO 8601 does: 1 BC is 0.
/// `None` for an infinity.
#[inline]
pub fn split_year(value: &[u8]) -> Option<(i64, &[u8])> {
    let common = value.strip_suffix(b" BC");
    let whole = common.unwrap_or(value);
    let (digits, rest) = whole.split_at(whole.iter().position(|&c| c == b'-')?);
    let year = parse::<i64>(digits)?;

    Some((if common.is_some() { 1 - year } else { year }, rest))
}

#[inline]
fn write_iso(value: &[u8], out: &mut Vec<u8>) {
    let rest = match value {
        [a, b, c, d, b'-', .., last] if *last != b'C' => {
            out.extend_from_slice(&[*a, *b, *c, *d]);
            &value[4..]
        }
        _ => {
            let Some((year, rest)) = split_year(value) else { return out.extend_from_slice(value) };
            let year = if year == 0 { "0000".to_owned() } else { format!("{year:+05}") };
            out.extend_from_slice(year.as_bytes());
            rest
        }
    };
    let (start, local) = (out.len(), rest.strip_suffix(b"+00"));
    out.extend_from_slice(local.unwrap_or(rest));
    out.extend(local.map(|_| b'Z'));

    if let Some(space) = out.get_mut(start + "-01-31".len()) {
        *space = b'T';
    }
}

/// Text stands as it is, unless it could be taken for a value of another type.
fn write_literal(tagged: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
    let (form, value) = Form::untag(tagged);
    let is_ambiguous =
        || value.starts_with(b"'") || value.starts_with(b"x'") || parse::<f64>(value).is_some();

    match form {
        Form::Binary => {
            out.extend_from_slice(b"x'");
            let start = out.len();
            out.resize(start + 2 * value.len(), 0);
            hex::encode_to_slice(value, &mut out[start..]).expect("the room is counted exactly");
        }
        Form::Text if is_ambiguous() => {
            out.push(b'\'');
            form.write_text(value, out)?;
        }
        _ => return form.write_text(value, out),
    }
    out.push(b'\'');
    Ok(())
}

fn integer(native: &str) -> Form {
    let name = native.split(['(', ' ']).next().unwrap_or_default();

    match (name, native.contains("unsigned") || native == "bit(64)") {
        ("bigint" | "bit", true) => Form::Unsigned,
        ("tinyint", _) | ("smallint", false) => Form::Integer { bits: 16 },
        ("smallint" | "mediumint", _) | ("int" | "integer", false) => Form::Integer { bits: 32 },
        _ => Form::Integer { bits: 64 },
    }
}

/// The precision and the scale in a type's name.
pub fn sizes(native: &str) -> Option<(&str, &str)> {
    let (sizes, _) = native.split_once('(')?.1.split_once(')')?;
    let (precision, scale) = sizes.split_once(',').unwrap_or((sizes, "0"));

    Some((precision.trim(), scale.trim()))
}

fn digits(native: &str) -> Option<(u8, u8)> {
    let (precision, scale) = sizes(native)?;
    let (precision, scale) = (precision.parse().ok()?, scale.parse().ok()?);

    (scale <= precision && precision <= DECIMAL_DIGITS_MAX).then_some((precision, scale))
}

/// What a column that can hold anything is meant for, by SQLite's rules for a declared type.
fn declared(native: &str) -> Form {
    let has = |words: &[&str]| words.iter().any(|word| native.contains(word));

    if has(&["int"]) {
        Form::Integer { bits: 64 }
    } else if has(&["char", "clob", "text"]) {
        Form::Text
    } else if has(&["blob"]) {
        Form::Binary
    } else if has(&["real", "floa", "doub"]) {
        Form::Float64
    } else {
        Form::Mixed
    }
}
