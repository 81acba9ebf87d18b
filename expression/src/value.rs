//! Values, and the states that stand in for one. A state is an `Err`, so `?` spreads it.

use ogg_core::row::Cell;
use ogg_core::schema::DataType;

use crate::number::{Number, Small};
use crate::row::Row;

pub type Outcome<T> = Result<T, State>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Null,
    /// MISSING because there is no such value, as for the before image of an insert.
    Missing,
    /// MISSING because the log left this column out, though it has a value.
    Unlogged(usize),
    /// The reason never quotes a value, which may be one that is being masked.
    Invalid(&'static &'static str),
    /// A limit was passed. No function can test for this.
    TooLarge(&'static &'static str),
}

#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    Text(&'a [u8]),
    Binary(&'a [u8]),
    Boolean(bool),
    /// A number as it is written, which is parsed only if it is computed with.
    Numeral(&'a [u8]),
    Small(Small),
}

impl<'a> Value<'a> {
    /// `absent` is the state of a cell that is not there.
    #[inline]
    pub fn of_cell(cell: Cell<'a>, data_type: DataType, absent: State) -> Outcome<Self> {
        let (data_type, bytes) = match cell {
            Cell::Absent => return Err(absent),
            Cell::Null => return Err(State::Null),
            Cell::Value(bytes) => data_type.resolve(bytes),
        };

        Ok(match data_type {
            DataType::Text { padded: true, .. } => Self::Text(without_trailing_spaces(bytes)),
            DataType::Binary => Self::Binary(bytes),
            DataType::Boolean => Self::Boolean(bytes == b"t"),
            _ if is_numeric(data_type) => Self::Numeral(bytes),
            _ => Self::Text(bytes),
        })
    }

    #[inline]
    pub fn integer(integer: impl Into<i64>) -> Self {
        Self::Small(Small::whole(integer.into()))
    }

    #[inline]
    pub fn bytes(self, row: &Row<'a>) -> &'a [u8] {
        match self {
            Self::Text(bytes) | Self::Binary(bytes) | Self::Numeral(bytes) => bytes,
            Self::Boolean(true) => b"t",
            Self::Boolean(false) => b"f",
            Self::Small(small) => small.written(row),
        }
    }

    #[inline]
    pub fn number(self) -> Outcome<Number> {
        match self {
            Self::Small(small) => Ok(Number::Small(small)),
            Self::Boolean(truth) => Ok(Number::Small(Small::whole(truth.into()))),
            Self::Numeral(digits) => Number::parse(digits),
            Self::Text(text) => Number::parse(text.trim_ascii()),
            Self::Binary(_) => Err(State::Invalid(&"a binary value was used as a number")),
        }
    }

    #[inline]
    pub fn is_true(self) -> Outcome<bool> {
        Ok(!self.number()?.is_zero())
    }
}

pub fn is_numeric(data_type: DataType) -> bool {
    use DataType::*;
    matches!(data_type, Integer | Decimal { .. } | Float32 | Float64)
}

pub fn without_trailing_spaces(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1)]
}
