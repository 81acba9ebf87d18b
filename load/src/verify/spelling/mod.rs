//! One spelling for values that are equal, but that two column types write differently.
//!
//! A spelling begins with a byte for its class, so a number never equals a text. A value that is not
//! what its pair of columns leads us to expect keeps its bytes, and so equals only itself.

mod json;
mod number;
#[cfg(test)]
mod tests;
mod time;

use ogg_core::schema::{Column, DataType};

const TEXT: u8 = b't';
const BYTES: u8 = b'b';
const NUMBER: u8 = b'n';
const TIME: u8 = b'd';
const JSON: u8 = b'j';
const UUID: u8 = b'u';

/// What the values of a pair of columns are. Of several pairs with one target, the greatest rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spelling {
    /// Both have the same type, so their bytes decide.
    Exact,
    Text,
    /// Text in a column that stores what looks like a number as that number.
    TextInDynamic,
    /// Spaces at the end mean nothing.
    Padded,
    Bytes,
    /// Both have types of each value's own, but convert them by different rules.
    Dynamic,
    Number,
    Boolean,
    Time,
    Json,
    Uuid,
}

impl Spelling {
    pub fn between(source: &Column, target: &Column, same_engine: bool) -> Self {
        let types = (source.data_type, target.data_type);

        match same_engine && source.native == target.native && types.0 == types.1 {
            true => Self::Exact,
            false => Self::of_types(types.0, types.1),
        }
    }

    fn of_types(source: DataType, target: DataType) -> Self {
        use DataType::*;

        match (source, target) {
            (Any, Any) => Self::Dynamic,
            (Boolean, _) | (_, Boolean) => Self::Boolean,
            (Uuid, Binary | Any) | (_, Uuid) => Self::Uuid,
            (_, Binary) => Self::Bytes,
            (_, Json) => Self::Json,
            (Text { padded: true, .. }, Text { .. } | Any) | (_, Text { padded: true, .. }) => {
                Self::Padded
            }
            (_, Integer | Decimal { .. } | Float32 | Float64)
            | (Integer | Decimal { .. } | Float32 | Float64, Any) => Self::Number,
            (_, Date | Time { .. } | Timestamp { .. } | TimestampTz { .. })
            | (Date | Time { .. } | Timestamp { .. } | TimestampTz { .. }, Any) => Self::Time,
            (_, Any) => Self::TextInDynamic,
            _ => Self::Text,
        }
    }

    /// Appends the spelling of a value from a column of `data_type` to an empty `out`.
    pub fn respell(self, data_type: DataType, value: &[u8], out: &mut Vec<u8>) {
        let (data_type, value) = data_type.resolve(value);
        let text = str::from_utf8(value).ok().filter(|_| data_type != DataType::Binary);

        if text.and_then(|text| self.understand(data_type, text, out)).is_some() {
            return;
        }
        out.clear();
        out.push(match (self, data_type) {
            (Self::Uuid, DataType::Binary) if value.len() == 16 => UUID,
            (Self::Bytes, _) | (_, DataType::Binary) => BYTES,
            _ => TEXT,
        });
        // A date that is in no calendar, as a zero one, is the same with and without its zone.
        let unzoned = value.strip_suffix(b"+00").or_else(|| value.strip_suffix(b"+00:00"));
        let unzoned = unzoned.filter(|_| matches!(self, Self::Time));
        out.extend_from_slice(unzoned.unwrap_or(value));
    }

    /// `None` if the value is to keep its bytes.
    fn understand(self, data_type: DataType, text: &str, out: &mut Vec<u8>) -> Option<()> {
        let mut write = |class: u8, bytes: &[u8]| {
            out.push(class);
            out.extend_from_slice(bytes);
            Some(())
        };

        match (self, text) {
            (Self::Padded, _) => write(TEXT, text.trim_end_matches(' ').as_bytes()),
            (Self::TextInDynamic, _) if data_type == DataType::Float64 => {
                write(TEXT, text.parse::<f64>().ok()?.to_string().as_bytes())
            }
            (Self::Uuid, _) => write(UUID, &uuid(text)?),

            (Self::Boolean, "t" | "true") => number::write(DataType::Integer, "1", out),
            (Self::Boolean, "f" | "false") => number::write(DataType::Integer, "0", out),
            (Self::Dynamic, _) if data_type == DataType::TEXT && !is_printed_number(text) => None,
            (Self::Boolean | Self::Number | Self::Dynamic, _) => {
                number::write(data_type, text, out)
            }

            (Self::Time, _) => time::write(text, out),
            (Self::Json, _) => json::write(text, out),
            (Self::Exact | Self::Text | Self::TextInDynamic | Self::Bytes, _) => None,
        }
    }
}

/// Whether a number that is stored as text can look like this.
fn is_printed_number(text: &str) -> bool {
    text.parse::<i64>().is_ok_and(|it| it.to_string() == text)
        || text.parse::<f64>().is_ok_and(|it| format!("{it:?}") == text || it.to_string() == text)
}

fn uuid(text: &str) -> Option<[u8; 16]> {
    let bare = text.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(text);
    let (mut number, mut digits) = (0_u128, 0);

    for character in bare.chars().filter(|&it| it != '-') {
        number = number << 4 | u128::from(character.to_digit(16)?);
        digits += 1;
    }
    (digits == 32).then(|| number.to_be_bytes())
}
