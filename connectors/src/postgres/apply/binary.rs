//! PostgreSQL's binary forms of its commonest types, made from its own text for them.
//!
//! The target's one backend is the narrowest point of a replication, and parsing text is a third of
//! its work on an insert. This is only for text that PostgreSQL printed for the very same type.

use bytes::BufMut;

use crate::postgres::types::{self, PgType};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The binary form is the canonical one.
    Verbatim,
    Jsonb,
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Date,
    Timestamp,
    Uuid,
}

impl Form {
    pub fn of(its_type: &PgType) -> Option<Self> {
        Some(match its_type.oid {
            types::TEXT | types::VARCHAR | types::BPCHAR | types::JSON | types::BYTEA => {
                Self::Verbatim
            }
            types::JSONB => Self::Jsonb,
            types::BOOL => Self::Bool,
            types::INT2 => Self::Int2,
            types::INT4 => Self::Int4,
            types::INT8 => Self::Int8,
            types::FLOAT4 => Self::Float4,
            types::FLOAT8 => Self::Float8,
            types::NUMERIC => Self::Numeric,
            types::DATE => Self::Date,
            types::TIMESTAMP | types::TIMESTAMPTZ => Self::Timestamp,
            types::UUID => Self::Uuid,
            _ if its_type.is_enum => Self::Verbatim,
            _ => return None,
        })
    }

    /// The binary form is what this puts in `head`, then the part of `value` that it returns, so that
    /// long values need no copy. `None` if `value` is not what PostgreSQL prints for the type.
    #[inline]
    pub fn encode<'v>(self, value: &'v [u8], head: &mut Vec<u8>) -> Option<&'v [u8]> {
        match self {
            Self::Verbatim => return Some(value),
            Self::Jsonb => {
                head.push(1);
                return Some(value);
            }
            Self::Bool => head.push(u8::from(value == b"t")),
            Self::Int2 => head.put_i16(integer(value)?.try_into().ok()?),
            Self::Int4 => head.put_i32(integer(value)?.try_into().ok()?),
            Self::Int8 => head.put_i64(integer(value)?),
            Self::Float4 => head.put_f32(str::from_utf8(value).ok()?.parse().ok()?),
            Self::Float8 => head.put_f64(str::from_utf8(value).ok()?.parse().ok()?),
            Self::Numeric => put_numeric(value, head)?,
            Self::Date => head.put_i32(date(value)?),
            Self::Timestamp => head.put_i64(timestamp(value)?),
            Self::Uuid => {
                for group in value.split(|&byte| byte == b'-') {
                    let start = head.len();
                    head.resize(start + group.len() / 2, 0);
                    hex::decode_to_slice(group, &mut head[start..]).ok()?;
                }
            }
        }
        Some(&[])
    }
}

/// Most have no sign and few digits, and are read without being checked as text.
#[inline]
fn integer(text: &[u8]) -> Option<i64> {
    digits(text).filter(|_| !text.is_empty()).or_else(|| str::from_utf8(text).ok()?.parse().ok())
}

/// At most eighteen digits.
#[inline]
fn digits(text: &[u8]) -> Option<i64> {
    let add = |number: i64, digit: &u8| {
        digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'))
    };
    if text.len() <= 18 { text.iter().try_fold(0, add) } else { None }
}

/// Groups of four digits, lined up on the decimal point. The server trims the zeros at both ends.
fn put_numeric(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (sign, number): (u16, &[u8]) = match text {
        b"NaN" => (0xC000, b""),
        b"Infinity" => (0xD000, b""),
        b"-Infinity" => (0xF000, b""),
        [b'-', number @ ..] => (0x4000, number),
        number => (0, number),
    };
    let point = number.iter().position(|&byte| byte == b'.').unwrap_or(number.len());
    let (whole, fraction) = (&number[..point], number.get(point + 1..).unwrap_or_default());
    let (whole_groups, fraction_groups) = (whole.rchunks(4).rev(), fraction.chunks(4));

    // Before version 14, the server reads a NaN with a negative weight as zero.
    let weight = if number.is_empty() { 0 } else { whole_groups.len() as i64 - 1 };

    out.put_u16((whole_groups.len() + fraction_groups.len()).try_into().ok()?);
    out.put_i16(weight.try_into().ok()?);
    out.put_u16(sign);
    out.put_u16(fraction.len().try_into().ok()?);

    for group in whole_groups {
        out.put_i16(digits(group)? as i16);
    }
    for group in fraction_groups {
        out.put_i16(digits(group)? as i16 * 10_i16.pow(4 - group.len() as u32));
    }
    Some(())
}

fn date(text: &[u8]) -> Option<i32> {
    match text {
        b"infinity" => Some(i32::MAX),
        b"-infinity" => Some(i32::MIN),
        _ => take_days(text)?.0.try_into().ok(),
    }
}

#[inline]
fn timestamp(text: &[u8]) -> Option<i64> {
    let (days, time) = match text {
        b"infinity" => return Some(i64::MAX),
        b"-infinity" => return Some(i64::MIN),
        _ => take_days(text)?,
    };
    let (clock, fraction) =
        time.strip_suffix(b"+00").unwrap_or(time).split_at_checked(" HH:MM:SS".len())?;
    let seconds = (digits(&clock[1..3])? * 60 + digits(&clock[4..6])?) * 60 + digits(&clock[7..])?;

    let fraction = fraction.get(1..).unwrap_or_default();
    let micros = digits(fraction)? * 10_i64.pow(6_usize.checked_sub(fraction.len())? as u32);

    days.checked_mul(MICROS_PER_DAY)?.checked_add(seconds * MICROS_PER_SECOND + micros)
}

/// The days since 2000-01-01, and what follows the date. PostgreSQL's years go far beyond chrono's.
#[inline]
fn take_days(text: &[u8]) -> Option<(i64, &[u8])> {
    const DAYS_FROM_MARCH_OF_YEAR_ZERO_TO_2000: i64 = 730_425;

    let before_christ = text.strip_suffix(b" BC");
    let text = before_christ.unwrap_or(text);
    let (year, rest) = text.split_at(text.iter().take(8).position(|&byte| byte == b'-')?);
    let (month_and_day, rest) = rest.split_at_checked("-MM-DD".len())?;

    let year = if before_christ.is_some() { 1 - digits(year)? } else { digits(year)? };
    let (month, day) = (digits(&month_and_day[1..3])?, digits(&month_and_day[4..])?);

    // In years that begin in March, the leap day comes last and months follow a line.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    let days = 365 * year + leap_days + (153 * month + 2) / 5 + day - 1;

    Some((days - DAYS_FROM_MARCH_OF_YEAR_ZERO_TO_2000, rest))
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate, TimeDelta};

    use super::*;

    #[test]
    fn timestamps_agree_with_the_calendar() {
        let epoch = NaiveDate::from_ymd_opt(2000, 1, 1).unwrap().and_hms_opt(0, 0, 0).unwrap();
        let mut dice = fastrand::Rng::with_seed(1);

        for _ in 0..20_000 {
            let micros = dice.i64(-6_000 * 365 * MICROS_PER_DAY..200_000 * 365 * MICROS_PER_DAY);
            let time = epoch + TimeDelta::microseconds(micros);
            let (common_era, year) = time.year_ce();
            let text = format!(
                "{year:04}{}+00{}",
                time.format("-%m-%d %H:%M:%S%.f"),
                if common_era { "" } else { " BC" }
            );

            assert_eq!(timestamp(text.as_bytes()), Some(micros), "{text}");
        }
    }

    #[test]
    fn a_numeric_is_lined_up_on_its_point() {
        let mut out = Vec::new();
        put_numeric(b"-12345.670", &mut out).unwrap();

        let words: Vec<_> =
            out.as_chunks().0.iter().map(|word| u16::from_be_bytes(*word)).collect();
        assert_eq!(words, [3, 1, 0x4000, 3, 1, 2345, 6700]);
    }
}
