//! The functions that make, round and spell numbers.

use bigdecimal::RoundingMode;
use ogg_core::schema::DataType;

use crate::compile::{Compiled, Compiler, DECIMAL, Term};
use crate::operators::numeric;
use crate::syntax::{Expression, Node};
use crate::value::{State, Value};

#[derive(Clone, Copy, PartialEq)]
enum Justification {
    Left,
    LeftSpace,
    Right,
    RightZero,
}

pub fn compute(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    match all[0].node {
        Node::Run(..) => compiler.result(&all[0]),
        _ => numeric(compiler, &all[0]),
    }
}

pub fn from_text(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    compiler.argument(&all[0]).map(Term::into_number)
}

/// @ROUND, which takes a half away from zero, and @TRUNC.
pub fn round<const NEAREST: bool>(
    compiler: &mut Compiler<'_>,
    _: &Expression,
    all: &[Expression],
) -> Compiled {
    let (number, places) = (numeric(compiler, &all[0])?, compiler.optional(all.get(1))?);
    let mode = if NEAREST { RoundingMode::HalfUp } else { RoundingMode::Down };

    Ok(Term::new(if places.is_some() { DECIMAL } else { DataType::Integer }, move |row| {
        let places = places.as_ref().map_or(Ok(0), |places| places.number(row)?.whole())?;
        number.number(row)?.rounded(places, mode)?.value(row)
    }))
}

pub fn to_text(compiler: &mut Compiler<'_>, call: &Expression, all: &[Expression]) -> Compiled {
    use Justification::*;

    let number = numeric(compiler, &all[0])?;
    let justification = all[1].keyword(&[
        ("LEFT", Left),
        ("LEFTSPACE", LeftSpace),
        ("RIGHT", Right),
        ("RIGHTZERO", RightZero),
    ])?;
    let length = match justification {
        Left if all.len() == 2 => None,
        _ => Some(length(compiler, call, all.get(2))?),
    };

    Ok(Term::new(DataType::TEXT, move |row| {
        let text = number.number(row)?.value(row)?.bytes(row);
        let Some(length) = &length else { return Ok(Value::Text(text)) };

        let (sign, digits) = text.split_at(usize::from(text.starts_with(b"-")));
        let too_long = State::Invalid(&"a number is longer than the length given to @STRNUM");
        let spare = length.count(row)?.checked_sub(digits.len()).ok_or(too_long)?;

        Ok(Value::Text(match justification {
            Left => text,
            LeftSpace => row.join([text, row.build(spare, b' ')?])?,
            Right => row.join([row.build(spare, b' ')?, text])?,
            RightZero => row.join([sign, row.build(spare, b'0')?, digits])?,
        }))
    }))
}

/// The length that is given, or else that of the target column.
pub fn length(
    compiler: &mut Compiler<'_>,
    call: &Expression,
    given: Option<&Expression>,
) -> Compiled {
    match (given, compiler.target) {
        (Some(given), _) => numeric(compiler, given),
        (_, Some(DataType::Text { chars_max: Some(length), .. })) => {
            Ok(Term::new(DataType::Integer, move |_| Ok(Value::integer(length))))
        }
        _ if compiler.scope.is_none() => Ok(crate::compile::unknown()),
        _ => Err(call.error("No target column gives this a length. Add one as its last argument.")),
    }
}
