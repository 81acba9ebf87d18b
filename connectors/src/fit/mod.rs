//! Whether a value of one type fits a column of another, and its canonical form there.
//!
//! Databases round, cut and reinterpret in silence. Whatever a target would change is refused here;
//! whatever it would refuse by itself is left for it to refuse.

mod json;
mod mend;

use std::borrow::Cow;
use std::str::FromStr;

use bigdecimal::BigDecimal;
use chrono::NaiveDate;
pub use json::has_only_doubles;
pub use mend::{Mend, Mended};
use ogg_core::schema::DataType;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Misfit {
    #[error("it has more than {0} characters. Widen the column, or set BADVALUES.")]
    TooLong(u32),
    #[error("it would be rounded. Give the column more precision, or set BADVALUES.")]
    Rounded,
    #[error("it is not UTF-8 text. Use a binary column.")]
    NotText,
    #[error(
        "it is not a date or time in ISO 8601 form. Use a text column, or mend the source's value."
    )]
    NotTime,
    #[error("its time zone would be dropped. Use a column with a time zone.")]
    ZoneDropped,
    #[error(
        "its type could change it without our knowing. Give the column the type that REPLICATE would."
    )]
    OtherType,
    #[error(
        "it would be stored in another spelling. Use a text column, or mend the source's value."
    )]
    Respelled,
    #[error(
        "an object in it has a key twice, and only one would be kept. Use a column that keeps JSON as text."
    )]
    RepeatedKey,
    #[error(
        "it has a NUL character, which text cannot have there. Use a binary column, or set BADVALUES."
    )]
    Nul,
    #[error(
        "there is no such day. Use a text column, mend the source's value, or set BADVALUES and let the column hold NULL."
    )]
    NoSuchDay,
    #[error(
        "the column has no such number or year. Use a wider type, or set BADVALUES and let the column hold NULL."
    )]
    BeyondLimits,
    #[error("it is outside the values of the column's type. Use a wider type.")]
    OutOfRange,
    #[error("the spaces at its end would be dropped. Use a varchar column that is long enough.")]
    TrailingSpace,
    #[error("it would be filled up with zero bytes. Use a varbinary column.")]
    Padded,
    #[error("it is not spelled as the column's labels are. Add the label, or use a text column.")]
    NoLabel,
    #[error("the column is NOT NULL. Let it hold NULL, or mend the source's value.")]
    Null,
    #[error("the source did not log its value. Have it log whole rows.")]
    Absent,
}

impl Misfit {
    /// The standard's code for an error of this kind, which REPERROR can name.
    pub fn sqlstate(self) -> &'static str {
        match self {
            Self::TooLong(_) => "22001",
            Self::NotTime => "22007",
            _ => "22000",
        }
    }
}

/// The way from one source column to one target column.
#[derive(Debug, Clone, Copy)]
pub enum Conversion {
    /// Both have the same type on the same engine.
    None,
    Checked {
        from: DataType,
        to: DataType,
    },
    /// The same, for a target that also holds NUL in text, days such as 2026-00-00, and times of
    /// less than none or more than a day.
    Lenient {
        from: DataType,
        to: DataType,
    },
    /// The target keeps what a JSON text means rather than the text.
    ToParsedJson {
        from: DataType,
    },
    /// The target's type is one that we cannot check, and that may alter values.
    Unsafe,
}

impl Conversion {
    #[inline]
    pub fn apply(self, value: &[u8]) -> Result<Cow<'_, [u8]>, Misfit> {
        match self {
            Self::None => Ok(Cow::Borrowed(value)),
            Self::Checked { from, to } => {
                let (from, value) = from.resolve(value);
                fit(value, from, to).and_then(|fitted| strictly(&fitted, to).map(|()| fitted))
            }
            Self::Lenient { from, to } => {
                let (from, value) = from.resolve(value);
                fit(value, from, to)
            }
            Self::ToParsedJson { from } => {
                let text = Self::Checked { from, to: DataType::Json }.apply(value)?;
                if json::repeats_a_key(&text) { Err(Misfit::RepeatedKey) } else { Ok(text) }
            }
            Self::Unsafe => Err(Misfit::OtherType),
        }
    }
}

fn fit(value: &[u8], from: DataType, to: DataType) -> Result<Cow<'_, [u8]>, Misfit> {
    use DataType::*;

    let text = match (from, to) {
        (Binary | Text { .. }, Binary) => return Ok(Cow::Borrowed(value)),
        (Binary, Uuid) if value.len() == 16 => return Ok(Cow::Owned(hex::encode(value).into())),
        (Uuid, Binary) => {
            let digits = Vec::from_iter(value.iter().copied().filter(|&it| it != b'-'));
            return hex::decode(digits).map(Cow::Owned).map_err(|_| Misfit::OtherType);
        }
        (Binary, _) | (_, Binary) => return Err(Misfit::OtherType),
        _ => str::from_utf8(value).map_err(|_| Misfit::NotText)?,
    };

    let fitted = match (from, to) {
        (Text { .. }, Integer | Decimal { .. } | Float32 | Float64) if !is_plain_number(text) => {
            return Err(Misfit::Respelled);
        }
        (Text { .. }, Boolean) if !["t", "f", "true", "false", "1", "0"].contains(&text) => {
            return Err(Misfit::Respelled);
        }
        (Boolean, Integer | Decimal { .. } | Float32 | Float64) => {
            if text == "t" {
                "1"
            } else {
                "0"
            }
        }
        (Decimal { .. } | Float32 | Float64, Integer) => without_zero_fraction(text),
        (_, Decimal { scale: Some(scale) }) => within_scale(text, scale)?,
        (Float32, Float32) | (Float32 | Float64, Float64) => text,
        (_, Float32) => exact_as::<f32>(text)?,
        (_, Float64) => exact_as::<f64>(text)?,
        (_, Text { chars_max: Some(chars_max), .. }) => {
            within_length(text, chars_max, matches!(from, Text { padded: true, .. }))?
        }
        (_, Date | Time { .. } | Timestamp { .. } | TimestampTz { .. }) => exact_as_time(text, to)?,
        _ => text,
    };
    Ok(Cow::Borrowed(fitted.as_bytes()))
}

/// Refuses what only a lenient target holds.
#[inline]
fn strictly(value: &[u8], to: DataType) -> Result<(), Misfit> {
    let number = |digits: &[u8]| str::from_utf8(digits).ok()?.parse::<u32>().ok();
    let is_day = || {
        let [year @ .., b'-', _, _, b'-', _, _] = value.get(..10)? else { return None };
        let (year, month, day) = (number(year)?, number(&value[5..7])?, number(&value[8..10])?);
        // The year before 1 is a leap year, and is written 0001 BC.
        let counted = if value.ends_with(b"BC") { 1 - year as i32 } else { year as i32 };
        Some(year > 0 && NaiveDate::from_ymd_opt(counted, month, day).is_some())
    };

    match to {
        DataType::Binary => Ok(()),
        DataType::Date | DataType::Timestamp { .. } | DataType::TimestampTz { .. }
            if is_day() == Some(false) =>
        {
            Err(Misfit::NoSuchDay)
        }
        DataType::Time { .. }
            if value.get(2) != Some(&b':') && value.get(1) != Some(&b':')
                || value.starts_with(b"-") =>
        {
            Err(Misfit::OutOfRange)
        }
        _ if memchr::memchr(0, value).is_some() => Err(Misfit::Nul),
        _ => Ok(()),
    }
}

/// `007` and `+44` are codes, which a numeric column would turn into other ones.
fn is_plain_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let has_leading_zero = digits.starts_with('0') && digits.len() > 1 && !digits.starts_with("0.");

    !has_leading_zero && !text.starts_with('+') && !text.contains([' ', '_'])
}

fn without_zero_fraction(number: &str) -> &str {
    match number.split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
        _ => number,
    }
}

/// The digits of a number and its decimal places, with no zeros at the end.
fn significant(number: &str) -> Option<(bigdecimal::num_bigint::BigInt, i64)> {
    Some(BigDecimal::from_str(number.trim()).ok()?.normalized().into_bigint_and_exponent())
}

pub fn within_scale(number: &str, scale: i16) -> Result<&str, Misfit> {
    let written_places = number.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
    let plainly_fits = written_places <= scale.into() && !number.contains(['e', 'E']);

    match plainly_fits
        || significant(number).is_none_or(|it| it.1 <= scale.into() || it.0.bits() == 0)
    {
        true => Ok(number),
        false => Err(Misfit::Rounded),
    }
}

/// A number that has no more than `whole_digits` before its point, without an exponent or needless zeros.
pub fn within_digits(number: &str, whole_digits: u8) -> Result<Cow<'_, str>, Misfit> {
    const PLAIN_BYTES_MAX: usize = 40;
    let unsigned = number.strip_prefix('-').unwrap_or(number);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));

    if (1..=whole_digits.into()).contains(&whole.len())
        && number.len() <= PLAIN_BYTES_MAX
        && whole.bytes().chain(fraction.bytes()).all(|digit| digit.is_ascii_digit())
    {
        return Ok(Cow::Borrowed(number));
    }
    let exact = BigDecimal::from_str(number).map_err(|_| Misfit::BeyondLimits)?.normalized();
    let is_zero = exact.sign() == bigdecimal::num_bigint::Sign::NoSign;

    match is_zero || exact.digits() as i64 - exact.fractional_digit_count() <= whole_digits.into() {
        true => Ok(Cow::Owned(exact.to_plain_string())),
        false => Err(Misfit::BeyondLimits),
    }
}

/// A number fits a floating-point type if that type prints it back the same.
fn exact_as<Float: FromStr + std::fmt::LowerExp>(number: &str) -> Result<&str, Misfit> {
    match number.trim().parse::<Float>() {
        Ok(float) if significant(&format!("{float:e}")) != significant(number) => {
            Err(Misfit::Rounded)
        }
        _ => Ok(number),
    }
}

fn within_length(text: &str, chars_max: u32, padded: bool) -> Result<&str, Misfit> {
    let fits = |text: &&str| {
        text.len() <= chars_max as usize || text.chars().count() <= chars_max as usize
    };
    let unpadded = if padded { text.trim_end_matches(' ') } else { text };

    [text, unpadded].into_iter().find(fits).ok_or(Misfit::TooLong(chars_max))
}

/// Whether a date or timestamp has a year of four digits, in our era.
pub fn has_plain_year(moment: &str) -> bool {
    moment.find('-') == Some(4) && !moment.ends_with("BC")
}

/// Databases also read `now`, `01/02/03` and much else as times, so only ISO 8601 is let through.
fn exact_as_time(text: &str, to: DataType) -> Result<&str, Misfit> {
    if matches!(text, "infinity" | "-infinity") {
        return Ok(text);
    }
    let is_span = matches!(to, DataType::Time { .. });
    let unsigned = text.strip_prefix('-').filter(|_| is_span).unwrap_or(text);
    let moment = Moment::parse(unsigned).ok_or(Misfit::NotTime)?;
    let is_zero = |digits: &str| !digits.contains(|c: char| ('1'..='9').contains(&c));

    let (precision, keeps_zone) = match to {
        DataType::Time { precision } if !moment.has_date => (precision, false),
        DataType::Time { .. } => return Err(Misfit::OtherType),
        _ if !moment.has_date => return Err(Misfit::NotTime),
        DataType::Timestamp { precision } => (precision, false),
        DataType::TimestampTz { precision } => (precision, true),
        _ if is_zero(moment.clock) => (0, false),
        _ => return Err(Misfit::Rounded),
    };

    if !is_zero(moment.fraction.get(precision.into()..).unwrap_or_default()) {
        Err(Misfit::Rounded)
    } else if !keeps_zone && !is_zero(moment.zone) {
        Err(Misfit::ZoneDropped)
    } else {
        Ok(text)
    }
}

/// The parts of `[YYYY-MM-DD] [HH:MM[:SS[.f]] [zone]] [BC]`.
struct Moment<'a> {
    has_date: bool,
    clock: &'a str,
    fraction: &'a str,
    zone: &'a str,
}

impl<'a> Moment<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.strip_suffix(" BC").unwrap_or(text);
        let (first, rest) = text.split_once([' ', 'T']).unwrap_or((text, ""));
        let has_date = !first.contains(':');

        let time = if has_date { rest } else { text };
        let (time, zone) = time.split_at(time.find(['+', '-', 'Z', ' ']).unwrap_or(time.len()));
        let (clock, fraction) = time.split_once('.').unwrap_or((time, ""));

        let made_of = |part: &str, others: &str| {
            part.chars().all(|c| c.is_ascii_digit() || others.contains(c))
        };
        let date_is_iso =
            made_of(first, "-") && first.find('-') >= Some(4) && first.matches('-').count() == 2;
        let clock_is_iso = made_of(clock, ":") && (clock.is_empty() || clock.contains(':'));

        ((date_is_iso || !has_date)
            && clock_is_iso
            && made_of(fraction, "")
            && made_of(zone, "+-:Z "))
        .then_some(Self { has_date, clock, fraction, zone })
    }
}

#[cfg(test)]
mod tests {
    use DataType::*;

    use super::*;

    const MONEY: DataType = Decimal { scale: Some(2) };
    const NUMBER: DataType = Decimal { scale: None };
    const THREE: DataType = Text { chars_max: Some(3), padded: false };
    const PADDED: DataType = Text { chars_max: Some(9), padded: true };
    const SECONDS: DataType = Timestamp { precision: 0 };
    const ZONED: DataType = TimestampTz { precision: 6 };
    const TEXT: DataType = DataType::TEXT;

    #[test]
    fn what_fits_keeps_its_meaning() {
        for (value, from, to, expected) in [
            ("1.500", NUMBER, MONEY, "1.500"),
            ("1.234e1", Float64, MONEY, "1.234e1"),
            ("NaN", NUMBER, MONEY, "NaN"),
            ("5.00", MONEY, Integer, "5"),
            ("t", Boolean, Integer, "1"),
            ("0.1", NUMBER, Float32, "0.1"),
            ("-Infinity", Float64, Float32, "-Infinity"),
            ("ééé", TEXT, THREE, "ééé"),
            ("ab       ", PADDED, THREE, "ab"),
            ("2026-01-01T02:00:00.000", TEXT, SECONDS, "2026-01-01T02:00:00.000"),
            ("0044-03-15 00:00:00+00 BC", ZONED, Date, "0044-03-15 00:00:00+00 BC"),
            ("2026-01-01 02:00-03:30", TEXT, ZONED, "2026-01-01 02:00-03:30"),
            ("24:00:00", TEXT, Time { precision: 0 }, "24:00:00"),
        ] {
            assert_eq!(
                fit(value.as_bytes(), from, to).as_deref(),
                Ok(expected.as_bytes()),
                "{value}"
            );
        }
    }

    #[test]
    fn what_would_be_altered_is_refused() {
        for (value, from, to, expected) in [
            ("1.005", NUMBER, MONEY, Misfit::Rounded),
            ("1e-3", Float64, MONEY, Misfit::Rounded),
            ("150", Integer, Decimal { scale: Some(-2) }, Misfit::Rounded),
            ("9007199254740993", Integer, Float64, Misfit::Rounded),
            ("0.30000000000000004", Float64, Float32, Misfit::Rounded),
            ("abc ", TEXT, THREE, Misfit::TooLong(3)),
            ("007", TEXT, Integer, Misfit::Respelled),
            ("yes", TEXT, Boolean, Misfit::Respelled),
            ("a\0b", TEXT, TEXT, Misfit::Nul),
            ("0000-00-00", Date, Date, Misfit::NoSuchDay),
            ("2026-02-30 00:00:00", SECONDS, ZONED, Misfit::NoSuchDay),
            ("-01:00:00", TEXT, Time { precision: 0 }, Misfit::OutOfRange),
            ("a", Binary, TEXT, Misfit::OtherType),
            ("2026-01-01 00:00:00.5", ZONED, SECONDS, Misfit::Rounded),
            ("2026-01-01 00:00:01", SECONDS, Date, Misfit::Rounded),
            ("2026-01-01 02:00+02", TEXT, SECONDS, Misfit::ZoneDropped),
            ("now", TEXT, SECONDS, Misfit::NotTime),
            ("01-02-03", TEXT, Date, Misfit::NotTime),
            ("20260203", Integer, Date, Misfit::NotTime),
            ("", TEXT, Date, Misfit::NotTime),
        ] {
            assert_eq!(
                Conversion::Checked { from, to }.apply(value.as_bytes()),
                Err(expected),
                "{value}"
            );
        }
    }
}
