//! Dates and times, from the forms that the server stores. Zero dates and parts stay as they are.

use chrono::{DateTime, Datelike, Timelike};

use super::error::BinlogResult;
use super::fields::{EventFields, Fields};
use crate::mysql::values::{self, UTC, put_clock};

/// Whole seconds, as bit fields, above 24 bits of microseconds. Negative for a negative TIME.
pub type Packed = i64;

const MICROS_BITS: u32 = 24;
const CLOCK_BITS: u32 = MICROS_BITS + 17;

/// How many bytes a fraction takes, and how many microseconds one unit of it is.
fn fraction_layout(precision: u8) -> (usize, u64) {
    let bytes = precision.div_ceil(2);
    (bytes.into(), 100u64.pow(3 - u32::from(bytes)))
}

fn take_micros(fields: &mut Fields<'_>, precision: u8) -> BinlogResult<u64> {
    let (bytes, unit) = fraction_layout(precision);
    Ok(fields.big_endian(bytes)? * unit)
}

pub fn date(fields: &mut Fields<'_>, out: &mut Vec<u8>) -> BinlogResult<()> {
    let date = fields.uint(3)? as u32;
    values::put_date(out, date >> 9, date >> 5 & 15, date & 31);
    Ok(())
}

/// The whole value, fraction included, is one signed number.
pub fn time(fields: &mut Fields<'_>, precision: u8, out: &mut Vec<u8>) -> BinlogResult<()> {
    let (bytes, unit) = fraction_layout(precision);
    let fraction_bits = 8 * bytes;
    let stored = fields.big_endian(3 + bytes)? as i64 - (0x80_0000 << fraction_bits);

    let (whole, fraction) = (stored.abs() >> fraction_bits, stored.abs() % (1 << fraction_bits));
    put_time(stored.signum() * ((whole << MICROS_BITS) + fraction * unit as i64), out);
    Ok(())
}

pub fn datetime(fields: &mut Fields<'_>, precision: u8, out: &mut Vec<u8>) -> BinlogResult<()> {
    let whole = fields.big_endian(5)? & 0x7F_FFFF_FFFF;
    put_datetime((whole << MICROS_BITS | take_micros(fields, precision)?) as Packed, out);
    Ok(())
}

/// The seconds are unsigned, as MariaDB's reach the year 2106.
pub fn timestamp(fields: &mut Fields<'_>, precision: u8, out: &mut Vec<u8>) -> BinlogResult<()> {
    let (seconds, micros) = (fields.big_endian(4)?, take_micros(fields, precision)?);
    let at = DateTime::from_timestamp(seconds as i64, 0).unwrap_or_default().naive_utc();

    match (seconds, micros) {
        (0, 0) => values::put_date(out, 0, 0, 0),
        _ => values::put_date(out, at.year() as u32, at.month(), at.day()),
    }
    out.push(b' ');
    put_clock(out, at.hour(), at.minute(), at.second(), micros as u32);
    out.extend_from_slice(UTC);
    Ok(())
}

pub fn put_date(packed: Packed, out: &mut Vec<u8>) {
    let date = (packed.unsigned_abs() >> CLOCK_BITS) as u32;
    values::put_date(out, (date >> 5) / 13, (date >> 5) % 13, date & 31);
}

pub fn put_time(packed: Packed, out: &mut Vec<u8>) {
    let size = packed.unsigned_abs();
    let (whole, micros) = ((size >> MICROS_BITS) as u32, (size % (1 << MICROS_BITS)) as u32);

    if packed < 0 {
        out.push(b'-');
    }
    put_clock(out, whole >> 12, whole >> 6 & 63, whole & 63, micros);
}

pub fn put_datetime(packed: Packed, out: &mut Vec<u8>) {
    put_date(packed, out);
    out.push(b' ');
    put_time(packed & ((1 << CLOCK_BITS) - 1), out);
}
