//! The functions between bytes and other values.

use base64::prelude::{BASE64_STANDARD, Engine};
use ogg_core::schema::DataType;

use super::numbers;
use crate::compile::{Compiled, Compiler, Term};
use crate::row::Row;
use crate::syntax::Expression;
use crate::value::{Outcome, State, Value};

const NOT_HEXADECIMAL: State = State::Invalid(&"some text is not pairs of hexadecimal digits");
const NOT_BASE64: State = State::Invalid(&"some text is not Base64");

pub fn binary(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let value = compiler.argument(&all[0])?;
    Ok(Term::new(DataType::Binary, move |row| value.bytes(row).map(Value::Binary)))
}

pub fn to_hex(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let value = compiler.argument(&all[0])?;

    Ok(Term::new(DataType::TEXT, move |row| {
        let digits = hexadecimal(row, value.bytes(row)?)?;
        digits.make_ascii_uppercase();
        Ok(Value::Text(digits))
    }))
}

pub fn hexadecimal<'a>(row: &Row<'a>, bytes: &[u8]) -> Outcome<&'a mut [u8]> {
    let digits = row.build(2 * bytes.len(), 0)?;
    hex::encode_to_slice(bytes, &mut *digits).expect("there are two digits for each byte");
    Ok(digits)
}

pub fn from_hex(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let text = compiler.argument(&all[0])?;

    Ok(Term::new(DataType::Binary, move |row| {
        let digits = text.bytes(row)?;
        let bytes = row.build(digits.len() / 2, 0)?;

        hex::decode_to_slice(digits, &mut *bytes).or(Err(NOT_HEXADECIMAL))?;
        Ok(Value::Binary(bytes))
    }))
}

pub fn to_base64(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let value = compiler.argument(&all[0])?;

    Ok(Term::new(DataType::TEXT, move |row| {
        let bytes = value.bytes(row)?;
        let text = row.build(4 * bytes.len().div_ceil(3), 0)?;

        BASE64_STANDARD.encode_slice(bytes, text).expect("three bytes take four characters");
        Ok(Value::Text(text))
    }))
}

pub fn from_base64(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let text = compiler.argument(&all[0])?;

    Ok(Term::new(DataType::Binary, move |row| {
        let text = text.bytes(row)?;
        let bytes = row.build(base64::decoded_len_estimate(text.len()), 0)?;

        let length = BASE64_STANDARD.decode_slice(text, bytes).or(Err(NOT_BASE64))?;
        Ok(Value::Binary(&bytes[..length]))
    }))
}

/// The bytes as an unsigned number, with the most significant first.
pub fn to_number(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let value = compiler.argument(&all[0])?;

    Ok(Term::new(DataType::Integer, move |row| {
        let bytes = value.bytes(row)?;
        if !(1..=8).contains(&bytes.len()) {
            return Err(State::Invalid(&"@NUMBIN was not given one to eight bytes"));
        }
        let number = bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte));
        Ok(row.numeral(number))
    }))
}

/// @HIGHVAL and @LOWVAL.
pub fn filled<const BYTE: u8>(
    compiler: &mut Compiler<'_>,
    call: &Expression,
    all: &[Expression],
) -> Compiled {
    let length = numbers::length(compiler, call, all.first())?;
    Ok(Term::new(DataType::Binary, move |row| {
        Ok(Value::Binary(row.build(length.count(row)?, BYTE)?))
    }))
}
