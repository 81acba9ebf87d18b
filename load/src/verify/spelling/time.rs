//! Dates and times in ISO 8601, as seconds and their fraction.
//!
//! A date is its midnight, and a time without a zone is in UTC, which is how they are converted.

use chrono::{Datelike, NaiveDate};

use super::TIME;

pub fn write(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let (text, is_bc) = text.strip_suffix(" BC").map_or((text, false), |rest| (rest, true));
    let (first, rest) = text.split_once([' ', 'T']).unwrap_or((text, ""));
    let has_date = !first.contains(':');

    // A time alone may be a span, and so negative.
    let is_negative = !has_date && text.starts_with('-');
    let time = if has_date { rest } else { &text[usize::from(is_negative)..] };
    let (time, zone) = time.split_at(time.find(['+', '-', 'Z', ' ']).unwrap_or(time.len()));
    let (clock, fraction) = time.split_once('.').unwrap_or((time, ""));

    let days = if has_date { days(first, is_bc)? } else { 0 };
    let clock = if clock.is_empty() { 0 } else { seconds(clock)? };
    let seconds = days * 86_400 + clock - offset(zone.trim_start())?;

    out.extend([TIME, has_date.into(), is_negative.into()]);
    out.extend(seconds.to_be_bytes());
    out.extend(fraction.trim_end_matches('0').bytes());
    Some(())
}

fn days(date: &str, is_bc: bool) -> Option<i64> {
    let (year, rest) = date.split_once('-').filter(|(year, _)| year.len() >= 4)?;
    let (month, day) = rest.split_once('-')?;
    let year = i32::try_from(number(year)?).ok()?;
    let year = if is_bc { 1 - year } else { year };

    // The calendar repeats every 400 years, which lets in years that chrono does not know.
    let alike = NaiveDate::from_ymd_opt(year.rem_euclid(400), number(month)?, number(day)?)?;
    Some(i64::from(year.div_euclid(400)) * 146_097 + i64::from(alike.num_days_from_ce()))
}

/// `hh[:mm[:ss]]`
fn seconds(clock: &str) -> Option<i64> {
    let mut parts = clock.splitn(3, ':').zip([3600, 60, 1]);

    parts.try_fold(0, |sum, (part, unit)| {
        let count = number(part).filter(|&count| unit == 3600 || count < 60)?;
        Some(sum + i64::from(count) * unit)
    })
}

fn offset(zone: &str) -> Option<i64> {
    if matches!(zone, "" | "Z") {
        return Some(0);
    }
    let (sign, digits) = zone.split_at_checked(1)?;
    let seconds = match number(digits).filter(|_| digits.len() == 4) {
        Some(packed) => i64::from(packed / 100 * 3600 + packed % 100 * 60),
        None => seconds(digits)?,
    };

    match sign {
        "+" => Some(seconds),
        "-" => Some(-seconds),
        _ => None,
    }
}

fn number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}
