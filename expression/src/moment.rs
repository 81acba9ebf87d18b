//! Dates and times in ISO 8601 form. One that names no zone is in the host's zone.

use std::cmp::Ordering;

use chrono::{DateTime, Datelike, Local, NaiveDate, NaiveDateTime, TimeDelta, Timelike};

use crate::row::Row;
use crate::value::{Outcome, State};

pub const NOT_A_TIME: State = State::Invalid(&"a value is not a date or time of the expected form");

#[derive(Debug, Clone, Copy)]
pub struct Moment {
    pub clock: NaiveDateTime,
    /// How far `clock` is ahead of UTC, if that is known.
    pub offset: Option<TimeDelta>,
}

/// The unread part of a date or time.
pub struct Reader<'a>(pub &'a [u8]);

impl Moment {
    /// Reads `YYYY-MM-DD[ HH:MI[:SS[.F]][zone]][ BC]`, with a `T` or a colon for the space, too.
    pub fn parse(text: &[u8]) -> Outcome<Self> {
        Self::read(text.trim_ascii()).ok_or(NOT_A_TIME)
    }

    pub fn from_unix_micros(micros: i64) -> Outcome<Self> {
        let clock = DateTime::from_timestamp_micros(micros).ok_or(NOT_A_TIME)?.naive_utc();
        Ok(Self { clock, offset: Some(TimeDelta::zero()) })
    }

    /// Of an hour that the clocks repeat, this is the first.
    pub fn utc(self) -> Outcome<NaiveDateTime> {
        match self.offset {
            Some(offset) => self.clock.checked_sub_signed(offset).ok_or(NOT_A_TIME),
            None => {
                let local = self.clock.and_local_timezone(Local);
                let skipped = State::Invalid(&"a time was skipped when the clocks went forward");
                Ok(local.earliest().min(local.latest()).ok_or(skipped)?.naive_utc())
            }
        }
    }

    /// The same moment on the host's clock.
    pub fn local(self) -> Outcome<Self> {
        if self.offset.is_none() {
            return Ok(self);
        }
        let utc = self.utc()?;
        let seconds = utc.and_utc().with_timezone(&Local).offset().local_minus_utc();
        let offset = TimeDelta::seconds(seconds.into());

        Ok(Self { clock: utc.checked_add_signed(offset).ok_or(NOT_A_TIME)?, offset: Some(offset) })
    }

    pub fn since(self, earlier: Self) -> Outcome<TimeDelta> {
        match (self.offset, earlier.offset) {
            (None, None) => Ok(self.clock - earlier.clock),
            _ => Ok(self.utc()? - earlier.utc()?),
        }
    }

    pub fn compare(self, other: Self) -> Outcome<Ordering> {
        Ok(self.since(other)?.cmp(&TimeDelta::zero()))
    }

    /// `YYYY-MM-DD HH:MI:SS[.FFFFFF]`: in UTC and marked so if `zoned`, and otherwise local.
    pub fn written<'a>(self, row: &Row<'a>, precise: bool, zoned: bool) -> Outcome<&'a [u8]> {
        let clock = if zoned { self.utc()? } else { self.local()?.clock };
        let mut text = *b"0000-00-00 00:00:00.000000";

        let micros = clock.nanosecond() / 1000;
        let fields = [year(clock)?, clock.month(), clock.day()].into_iter();
        let fields = fields.chain([clock.hour(), clock.minute(), clock.second(), micros]);
        for (digits, field) in text.split_mut(|byte| *byte != b'0').zip(fields) {
            put_digits(digits, field);
        }
        row.join([&text[..if precise { 26 } else { 19 }], if zoned { b"+00" } else { b"" }])
    }

    fn read(text: &[u8]) -> Option<Self> {
        let common_era = text.strip_suffix(b" BC");
        let mut reader = Reader(common_era.unwrap_or(text));

        let year = reader.digits(4, 6)? as i32;
        let year = if common_era.is_some() { 1 - year } else { year };
        let date = NaiveDate::from_ymd_opt(year, reader.after(b"-")?, reader.after(b"-")?)?;
        let time = if reader.accept(b" T:") { reader.time()? } else { TimeDelta::zero() };

        reader.accept(b" ");
        let offset = match reader.0 {
            [] => None,
            b"Z" => Some(TimeDelta::zero()),
            [sign @ (b'+' | b'-'), rest @ ..] => {
                let mut zone = Reader(rest);
                let ahead = zone.time().filter(|_| zone.0.is_empty())?;
                Some(if *sign == b'-' { -ahead } else { ahead })
            }
            _ => return None,
        };
        Some(Self { clock: date.and_hms_opt(0, 0, 0)?.checked_add_signed(time)?, offset })
    }
}

impl Reader<'_> {
    /// Takes one of `bytes`, if it is next.
    pub fn accept(&mut self, bytes: &[u8]) -> bool {
        let found = self.0.first().is_some_and(|first| bytes.contains(first));
        self.0 = &self.0[usize::from(found)..];
        found
    }

    /// `most` is below ten.
    pub fn digits(&mut self, least: usize, most: usize) -> Option<u32> {
        let count = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.0.split_off(..count).filter(|_| count >= least)?;

        Some(digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0')))
    }

    /// The decimal places of a second, as microseconds.
    pub fn fraction(&mut self, most: usize) -> Option<u32> {
        let before = self.0.len();
        let digits = self.digits(1, most.min(6))?;
        Some(digits * 10_u32.pow(6 - (before - self.0.len()) as u32))
    }

    /// `HH[:MI[:SS[.F]]]`, as the time since midnight.
    pub fn time(&mut self) -> Option<TimeDelta> {
        let hour = self.digits(1, 2).filter(|hour| *hour <= 24)?;
        let mut sixtieths = || match self.accept(b":") {
            true => self.digits(2, 2).filter(|count| *count < 60),
            false => Some(0),
        };
        let seconds = (hour * 60 + sixtieths()?) * 60 + sixtieths()?;
        let micros = if self.accept(b".") { self.fraction(6)? } else { 0 };

        TimeDelta::new(seconds.into(), micros * 1000)
    }

    fn after(&mut self, separator: &[u8]) -> Option<u32> {
        self.accept(separator).then(|| self.digits(2, 2))?
    }
}

/// The year, if four digits can say it.
pub fn year(clock: NaiveDateTime) -> Outcome<u32> {
    let year = u32::try_from(clock.year()).ok().filter(|year| (1..=9999).contains(year));
    year.ok_or(State::Invalid(&"a year is not between 1 and 9999"))
}

/// Fills `digits` with the last digits of `number`.
pub fn put_digits(digits: &mut [u8], mut number: u32) {
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}
