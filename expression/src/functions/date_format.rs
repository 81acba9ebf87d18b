//! The formats of @DATE: reading fields from text, and writing a moment out.
//!
//! Text must match its format to the end, and name a day that exists.

use chrono::{Datelike, NaiveDate, TimeDelta, Timelike};

use super::dates::UNIX_EPOCH_JULIAN_MICROS;
use crate::compile::Compiled;
use crate::moment::{self, Moment, NOT_A_TIME, Reader, put_digits};
use crate::row::Row;
use crate::syntax::Expression;
use crate::value::Outcome;

use Part::*;

const MONTHS: [&str; 12] =
    ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

const SECOND_MICROS: i64 = 1_000_000;
const DAY_MICROS: i64 = 86_400 * SECOND_MICROS;

/// With no century, a year from this one on is in the 1900s.
const PIVOT_YEAR: u32 = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Part {
    Literal(u8),
    Century,
    YearOfCentury,
    Month,
    MonthName,
    Day,
    DayOfYear,
    Hour,
    Minute,
    Second,
    Fraction(usize),
    /// Counted from this number for Sunday.
    Weekday(u32),
    WeekdayName,
    /// A whole moment, as `unit` microseconds at a time from `epoch` before 1970.
    Count {
        unit: i64,
        epoch: i64,
        in_utc: bool,
    },
}

const JULIAN_TIME: Part = Count { unit: 1, epoch: UNIX_EPOCH_JULIAN_MICROS, in_utc: true };

/// A descriptor comes before any that it starts with.
const DESCRIPTORS: &[(&str, &[Part])] = &[
    ("YYYY", &[Century, YearOfCentury]),
    ("YY", &[YearOfCentury]),
    ("CC", &[Century]),
    ("MMM", &[MonthName]),
    ("MM", &[Month]),
    ("DDD", &[DayOfYear]),
    ("DD", &[Day]),
    ("HH24", &[Hour]),
    ("HH", &[Hour]),
    ("MI", &[Minute]),
    ("SS", &[Second]),
    ("FFFFFF", &[Fraction(6)]),
    ("FFF", &[Fraction(3)]),
    ("DOW0", &[Weekday(0)]),
    ("DOW1", &[Weekday(1)]),
    ("DOWA", &[WeekdayName]),
    ("JUL", &[Count { unit: DAY_MICROS, epoch: 2_440_588 * DAY_MICROS, in_utc: false }]),
    ("JTSGMT", &[JULIAN_TIME]),
    ("JTSLCT", &[Count { unit: 1, epoch: UNIX_EPOCH_JULIAN_MICROS, in_utc: false }]),
    ("JTS", &[JULIAN_TIME]),
    ("CDATE", &[Count { unit: SECOND_MICROS, epoch: 0, in_utc: true }]),
];

/// GoldenGate's descriptors for the clocks of NonStop and other machines.
const FOREIGN_CLOCKS: [&str; 3] = ["TTS", "PHAMIS", "STRATUS"];

pub struct Format(Vec<Part>);

/// What the inputs have said so far.
#[derive(Default, Clone, Copy)]
pub struct Fields {
    century: Option<u32>,
    year: Option<u32>,
    month: Option<u32>,
    day: Option<u32>,
    day_of_year: Option<u32>,
    /// Hour, minute, second and microsecond.
    time: [u32; 4],
    offset: Option<TimeDelta>,
}

impl Format {
    pub fn parse(argument: &Expression) -> Compiled<Self> {
        let mut rest = argument.literal("a date format")?.as_bytes();
        let mut parts = Vec::new();

        if FOREIGN_CLOCKS.iter().any(|name| name.as_bytes().eq_ignore_ascii_case(rest)) {
            let problem = "This machine's format of time is not supported. Convert it to CDATE.";
            return Err(argument.error(problem).unsupported());
        }
        while let [first, ..] = rest {
            let found = DESCRIPTORS.iter().find(|(name, _)| {
                rest.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name.as_bytes()))
            });
            parts.extend_from_slice(found.map_or(&[Literal(*first)], |(_, parts)| parts));
            rest = &rest[found.map_or(1, |(name, _)| name.len())..];
        }
        if parts.iter().all(|part| matches!(part, Literal(_))) {
            return Err(argument.error("This format has no descriptor, such as YYYY, MM or DD."));
        }
        Ok(Self(parts))
    }

    /// A time of day that is not given is midnight, and a day the first, but no year is made up.
    pub fn check_is_given_by<'f>(
        &self,
        inputs: impl Iterator<Item = &'f Self>,
        at: &Expression,
    ) -> Compiled<()> {
        let needs_year = self.0.iter().any(|part| {
            matches!(part, Century | YearOfCentury | Weekday(_) | WeekdayName | Count { .. })
        });
        let mut given = inputs.flat_map(|format| &format.0);

        if needs_year && !given.any(|part| matches!(part, YearOfCentury | Count { .. })) {
            return Err(at
                .error("This output format needs a year, and no input format has one.")
                .unsupported());
        }
        Ok(())
    }

    pub fn is_count(&self) -> bool {
        matches!(self.0[..], [Count { .. }])
    }

    pub fn is_iso(&self) -> bool {
        self.0.starts_with(&[Century, YearOfCentury, Literal(b'-'), Month, Literal(b'-'), Day])
    }

    pub fn has_hour(&self) -> bool {
        self.0.contains(&Hour)
    }

    /// A number has lost the zeros in front, as 050301 has under YYMMDD.
    pub fn zero_filled<'a>(&self, number: &'a [u8], row: &Row<'a>) -> Outcome<&'a [u8]> {
        let width: usize = self.0.iter().map(|part| part.width()).sum();
        row.join([row.build(width.saturating_sub(number.len()), b'0')?, number])
    }

    /// An ISO 8601 value also suits a format that has more or less of the time than it has.
    pub fn read(&self, text: &[u8], fields: &mut Fields) -> Outcome<()> {
        let mut reader = Reader(text.trim_ascii());
        let mut read = *fields;
        let matches = self.0.iter().enumerate().all(|(at, part)| {
            // A zero may be left out where that is clear, as in 1/2/2026 and not in 2026111.
            let neighbours = [at.wrapping_sub(1), at + 1].map(|at| self.0.get(at));
            let is_set_off = neighbours.iter().all(|it| matches!(it, None | Some(Literal(_))));
            part.read(&mut reader, &mut read, is_set_off).is_some()
        });

        if matches && reader.0.is_empty() {
            *fields = read;
            Ok(())
        } else if self.is_iso() {
            self.take_from(Moment::parse(text)?, fields)
        } else {
            Err(NOT_A_TIME)
        }
    }

    /// Takes those fields of `moment` that the format names.
    pub fn take_from(&self, moment: Moment, fields: &mut Fields) -> Outcome<()> {
        let all = Fields::of(moment.local()?)?;

        for part in &self.0 {
            match part {
                YearOfCentury => (fields.century, fields.year) = (all.century, all.year),
                Month | MonthName => fields.month = all.month,
                Day => fields.day = all.day,
                DayOfYear => (fields.month, fields.day) = (all.month, all.day),
                Hour => (fields.time[0], fields.offset) = (all.time[0], all.offset),
                Minute => fields.time[1] = all.time[1],
                Second => fields.time[2] = all.time[2],
                Fraction(_) => fields.time[3] = all.time[3],
                Count { .. } => *fields = all,
                Literal(_) | Century | Weekday(_) | WeekdayName => {}
            }
        }
        Ok(())
    }

    pub fn write<'a>(&self, moment: Moment, row: &Row<'a>) -> Outcome<&'a [u8]> {
        let (clock, year) = (moment.clock, moment::year(moment.clock)?);
        let weekday = || clock.weekday().num_days_from_sunday();
        let mut text = bumpalo::collections::Vec::with_capacity_in(32, row.arena());

        for part in &self.0 {
            let start = text.len();
            text.resize(start + part.width(), 0);
            let place = &mut text[start..];

            match *part {
                Literal(byte) => place[0] = byte,
                Century => put_digits(place, year / 100),
                YearOfCentury => put_digits(place, year),
                Month => put_digits(place, clock.month()),
                MonthName => place.copy_from_slice(MONTHS[clock.month0() as usize].as_bytes()),
                Day => put_digits(place, clock.day()),
                DayOfYear => put_digits(place, clock.ordinal()),
                Hour => put_digits(place, clock.hour()),
                Minute => put_digits(place, clock.minute()),
                Second => put_digits(place, clock.second()),
                Fraction(width) => {
                    put_digits(place, clock.nanosecond() / 10_u32.pow(9 - width as u32));
                }
                Weekday(sunday) => put_digits(place, sunday + weekday()),
                WeekdayName => place.copy_from_slice(WEEKDAYS[weekday() as usize].as_bytes()),
                Count { unit, epoch, in_utc } => {
                    let clock = if in_utc { moment.utc()? } else { clock };
                    let count = (clock.and_utc().timestamp_micros() + epoch).div_euclid(unit);
                    text.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
                }
            }
        }
        Ok(text.into_bump_slice())
    }
}

impl Part {
    fn width(self) -> usize {
        match self {
            Count { .. } => 0,
            Literal(_) | Weekday(_) => 1,
            MonthName | WeekdayName | DayOfYear => 3,
            Fraction(width) => width,
            _ => 2,
        }
    }

    fn read(self, reader: &mut Reader<'_>, fields: &mut Fields, is_set_off: bool) -> Option<()> {
        let small = |reader: &mut Reader<'_>| reader.digits(if is_set_off { 1 } else { 2 }, 2);
        let named = |reader: &mut Reader<'_>, names: &[&str]| {
            let word = reader.0.split_off(..3)?;
            names.iter().position(|name| name.as_bytes().eq_ignore_ascii_case(word))
        };

        match self {
            Literal(byte) => reader.accept(&[byte]).then_some(())?,
            Century => fields.century = Some(reader.digits(2, 2)?),
            YearOfCentury => fields.year = Some(reader.digits(2, 2)?),
            Month => fields.month = Some(small(reader)?),
            MonthName => fields.month = Some(named(reader, &MONTHS)? as u32 + 1),
            Day => fields.day = Some(small(reader)?),
            DayOfYear => fields.day_of_year = Some(reader.digits(3, 3)?),
            Hour => fields.time[0] = small(reader)?,
            Minute => fields.time[1] = reader.digits(2, 2)?,
            Second => fields.time[2] = reader.digits(2, 2)?,
            Fraction(width) => fields.time[3] = reader.fraction(width)?,
            Weekday(_) => _ = reader.digits(1, 1)?,
            WeekdayName => _ = named(reader, &WEEKDAYS)?,
            Count { unit, epoch, in_utc } => {
                let count: i64 =
                    str::from_utf8(std::mem::take(&mut reader.0)).ok()?.parse().ok()?;
                let utc = Moment::from_unix_micros(count.checked_mul(unit)?.checked_sub(epoch)?);
                let moment = Moment { offset: in_utc.then(TimeDelta::zero), ..utc.ok()? };
                *fields = moment.local().and_then(Fields::of).ok()?;
            }
        }
        Some(())
    }
}

impl Fields {
    fn of(Moment { clock, offset }: Moment) -> Outcome<Self> {
        let year = moment::year(clock)?;

        Ok(Self {
            century: Some(year / 100),
            year: Some(year % 100),
            month: Some(clock.month()),
            day: Some(clock.day()),
            day_of_year: None,
            time: [clock.hour(), clock.minute(), clock.second(), clock.nanosecond() / 1000],
            offset,
        })
    }

    /// A year that is not given is never written, and is taken as a leap year.
    pub fn moment(self) -> Outcome<Moment> {
        let year = self.year.unwrap_or(0);
        let century = self.century.unwrap_or(if year < PIVOT_YEAR { 20 } else { 19 });
        let (year, [hour, minute, second, micros]) = ((century * 100 + year) as i32, self.time);

        let date = match self.day_of_year {
            Some(day) => NaiveDate::from_yo_opt(year, day),
            None => NaiveDate::from_ymd_opt(year, self.month.unwrap_or(1), self.day.unwrap_or(1)),
        };
        let clock = date.and_then(|date| date.and_hms_micro_opt(hour, minute, second, micros));
        Ok(Moment { clock: clock.ok_or(NOT_A_TIME)?, offset: self.offset })
    }
}
