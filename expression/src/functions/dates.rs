//! @DATE, @DATEDIFF and @DATENOW.

use ogg_core::schema::DataType;
use ogg_core::time::Timestamp;

use super::date_format::{Fields, Format};
use crate::compare::is_dated;
use crate::compile::{Compiled, Compiler, Term, unknown};
use crate::moment::Moment;
use crate::row::Row;
use crate::syntax::Expression;
use crate::value::{State, Value};

/// Julian time counts from noon of 1 January 4713 BC.
pub const UNIX_EPOCH_JULIAN_MICROS: i64 = 210_866_760_000_000_000;

const ZONED: DataType = DataType::TimestampTz { precision: 6 };

pub fn date(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let output = compiler.noted(Format::parse(&all[0]));
    let mut inputs = Vec::new();

    for [format, value] in all[1..].as_chunks().0 {
        inputs.push(compiler.noted(Format::parse(format)).zip(Some(compiler.argument(value)?)));
    }
    let (Some(output), Some(inputs)) = (output, Option::<Vec<_>>::from_iter(inputs)) else {
        return Ok(unknown());
    };
    output.check_is_given_by(inputs.iter().map(|(format, _)| format), &all[0])?;

    let zoned = wants_zone(compiler) && output.is_iso();
    let data_type = match zoned {
        true => ZONED,
        false if output.is_count() => DataType::Integer,
        false => DataType::TEXT,
    };

    Ok(Term::new(data_type, move |row| {
        let mut fields = Fields::default();

        for (format, term) in &inputs {
            match term.value(row)? {
                Value::Text(text) if term.data_type.is_some_and(is_dated) => {
                    format.take_from(Moment::parse(text)?, &mut fields)?;
                }
                Value::Text(text) => format.read(text, &mut fields)?,
                number => format.read(format.zero_filled(number.bytes(row), row)?, &mut fields)?,
            }
        }
        let moment = fields.moment()?;
        let text = output.write(moment, row)?;

        Ok(match data_type {
            DataType::Integer => Value::Numeral(text),
            _ if zoned => {
                let offset = moment.offset.filter(|_| output.has_hour());
                Value::Text(Moment { offset, ..Moment::parse(text)? }.written(row, true, true)?)
            }
            _ => Value::Text(text),
        })
    }))
}

/// Days are those of the calendar, whatever the times of day.
pub fn difference(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let (later, earlier) = (compiler.argument(&all[1])?, compiler.argument(&all[2])?);
    let in_days = all[0].keyword(&[("DD", true), ("SS", false)])?;

    Ok(Term::new(DataType::Integer, move |row| {
        let (later, earlier) = (later.bytes(row)?, earlier.bytes(row)?);
        let (later, earlier) = (Moment::parse(later)?, Moment::parse(earlier)?);

        Ok(Value::integer(match in_days {
            true => (later.local()?.clock.date() - earlier.local()?.clock.date()).num_days(),
            false => later.since(earlier)?.num_seconds(),
        }))
    }))
}

pub fn now(compiler: &mut Compiler<'_>, _: &Expression, _: &[Expression]) -> Compiled {
    compiler.needs.varies = true;
    Ok(time_term(compiler, false, |_| Some(Timestamp::now())))
}

/// Local time, unless it goes straight into a column that keeps a zone. A clock is read only as
/// finely as that column holds, since none of the source's data is lost by that.
pub fn time_term(
    compiler: &Compiler<'_>,
    precise: bool,
    time: fn(&Row<'_>) -> Option<Timestamp>,
) -> Term {
    let zoned = wants_zone(compiler);
    let local = DataType::Timestamp { precision: if precise { 6 } else { 0 } };

    let (data_type, places) = match compiler.target {
        Some(DataType::Date) => (DataType::Date, 0),
        Some(exact @ (DataType::Timestamp { precision } | DataType::TimestampTz { precision })) => {
            (exact, precision.min(6))
        }
        _ => (local, 6),
    };
    let tick_micros = 10_i64.pow(6 - u32::from(places));

    Term::new(data_type, move |row| {
        let Timestamp(micros) = time(row).ok_or(State::Missing)?;
        let moment = Moment::from_unix_micros(micros - micros.rem_euclid(tick_micros))?;
        let text = moment.written(row, precise && places > 0, zoned)?;

        Ok(Value::Text(if data_type == DataType::Date { &text[..10] } else { text }))
    })
}

fn wants_zone(compiler: &Compiler<'_>) -> bool {
    matches!(compiler.target, Some(DataType::TimestampTz { .. }))
}
