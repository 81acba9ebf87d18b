//! Dates and times as counts. Each is `None` for a value that has no such count, such as an infinity.

use chrono::NaiveDate;

use super::form::{parse, split_year};

pub const DAY_MICROS: i64 = 86_400_000_000;

/// The calendar repeats itself after so many years, which have so many days.
const ERA: (i64, i64) = (400, 146_097);

/// Since 1970.
#[inline]
pub fn days(date: &[u8]) -> Option<i32> {
    split_date(date)?.0.try_into().ok()
}

/// Since 1970.
#[inline]
pub fn micros(timestamp: &[u8]) -> Option<i64> {
    let (days, rest) = split_date(timestamp)?;
    let time = rest.strip_prefix(b" ")?;
    let time = micros_of_day(time.strip_suffix(b"+00").unwrap_or(time))?;

    days.checked_mul(DAY_MICROS)?.checked_add(time)
}

#[inline]
pub fn micros_of_day(time: &[u8]) -> Option<i64> {
    micros_of_span(time).filter(|micros| (0..=DAY_MICROS).contains(micros))
}

/// MySQL's times can be negative, and longer than a day.
#[inline]
pub fn micros_of_span(time: &[u8]) -> Option<i64> {
    let (sign, time) = time.strip_prefix(b"-").map_or((1, time), |rest| (-1, rest));
    let (hours, rest) = time.split_at(time.iter().position(|&c| c == b':')?);
    let ([_, _, _, b':', _, _], fraction) = rest.split_first_chunk()? else { return None };
    let part = |digits| parse::<u16>(digits).map(i64::from);

    let fraction = match fraction {
        [] => 0,
        [_, digits @ ..] => {
            parse::<i64>(digits)? * 10_i64.pow(6_u32.checked_sub(digits.len() as u32)?)
        }
    };
    let seconds = (part(hours)? * 60 + part(&rest[1..3])?) * 60 + part(&rest[4..6])?;
    Some(sign * (seconds * 1_000_000 + fraction))
}

/// The days since 1970, and what follows the date.
#[inline]
fn split_date(value: &[u8]) -> Option<(i64, &[u8])> {
    let (year, rest) = split_year(value)?;
    let (month, day) = (parse(rest.get(1..3)?)?, parse(rest.get(4..6)?)?);
    let within_era = NaiveDate::from_ymd_opt(year.rem_euclid(ERA.0) as i32, month, day)?;

    Some((year.div_euclid(ERA.0) * ERA.1 + i64::from(within_era.to_epoch_days()), &rest[6..]))
}
