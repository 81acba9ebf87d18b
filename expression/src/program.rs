//! A compiled expression, and what its four states come to outside it.
//!
//! MISSING leaves a column alone. That is wrong when the log has left out one input of a value that
//! may have changed, so it is an error then.

use std::fmt;

use ogg_core::row::{Cell, Operation};
use ogg_core::schema::DataType;

use crate::compile::Term;
use crate::row::{Row, Side};
use crate::value::{Outcome, State, Value};

#[derive(Clone)]
pub struct Program {
    pub(crate) term: Term,
    pub(crate) data_type: DataType,
    pub(crate) needs: Needs,
    pub(crate) keeps_apart: Option<usize>,
    pub(crate) key: Vec<usize>,
}

/// What a program reads. Its lists of columns are sorted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Needs {
    pub columns: Vec<usize>,
    /// Those that it reads from the before image, whatever the row's side.
    pub before: Vec<usize>,
    /// Its result depends on more than the row as it stands: on the change, the time or a lookup.
    pub varies: bool,
    /// It tells one kind of change, or one image, from another.
    pub event: bool,
    /// The columns that it tests for being MISSING, and so can do without.
    pub tested: Vec<usize>,
    /// It reads the input's `begin`, `position` or `place`.
    pub transaction: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    #[error("it needs a column that was not logged.")]
    NotLogged { column: usize },
    #[error("its result is INVALID, as {0}.")]
    Invalid(&'static str),
    #[error("{0}, which is the limit.")]
    TooLarge(&'static str),
}

impl Program {
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    pub fn needs(&self) -> &Needs {
        &self.needs
    }

    /// The column whose different values are sure to give different results.
    pub fn keeps_apart(&self) -> Option<usize> {
        self.keeps_apart
    }

    /// The result in the canonical form of `data_type`.
    #[inline]
    pub fn evaluate<'a>(&self, row: &Row<'a>) -> Result<Cell<'a>, EvalError> {
        match self.term.value(row).and_then(|value| self.canonical(value, row)) {
            Ok(bytes) => Ok(Cell::Value(bytes)),
            Err(State::Unlogged(_)) if self.can_do_without(row) => Ok(Cell::Absent),
            Err(state) => settle(state),
        }
    }

    /// Whether the row passes. It does not if the result is zero, NULL or MISSING.
    #[inline]
    pub fn test(&self, row: &Row<'_>) -> Result<bool, EvalError> {
        self.term.truth(row).or_else(|state| settle(state).map(|_| false))
    }

    #[inline]
    fn canonical<'a>(&self, value: Value<'a>, row: &Row<'a>) -> Outcome<&'a [u8]> {
        let bytes = value.bytes(row);
        if self.data_type != DataType::Any {
            return Ok(bytes);
        }

        let is_whole = |text| str::from_utf8(text).is_ok_and(|text| text.parse::<i64>().is_ok());
        let tag = match value {
            Value::Text(_) | Value::Boolean(_) => DataType::TEXT_TAG,
            Value::Binary(_) => DataType::BINARY_TAG,
            _ if is_whole(bytes) => DataType::INTEGER_TAG,
            _ => DataType::FLOAT_TAG,
        };
        row.join([&[tag], bytes])
    }

    /// An old value is only ever as complete as the log. A new one can be left out if nothing that
    /// it is made from has changed.
    fn can_do_without(&self, row: &Row<'_>) -> bool {
        let is_unchanged = |column: &usize| {
            let (old, new) = (row.on(Side::Before), row.logged(Side::After, *column));
            let old =
                if self.key.contains(column) { Row::key_cell } else { Row::cell }(&old, *column);
            new.or(old) == old
        };

        row.side == Side::Before
            || row.operation() == Operation::Update
                && !self.needs.varies
                && self.needs.columns.iter().all(is_unchanged)
    }
}

fn settle(state: State) -> Result<Cell<'static>, EvalError> {
    match state {
        State::Null => Ok(Cell::Null),
        State::Missing => Ok(Cell::Absent),
        State::Unlogged(column) => Err(EvalError::NotLogged { column }),
        State::Invalid(reason) => Err(EvalError::Invalid(reason)),
        State::TooLarge(limit) => Err(EvalError::TooLarge(limit)),
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Program");
        fields.field("data_type", &self.data_type).field("needs", &self.needs);
        fields.finish_non_exhaustive()
    }
}
