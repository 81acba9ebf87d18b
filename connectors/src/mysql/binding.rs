//! How the values of one source column become arguments for one column here.
//!
//! Even in strict mode the server rounds, pads and reinterprets some values in silence. Those are
//! refused here. Whatever it refuses by itself is left for it to refuse.

use std::borrow::Cow;
use std::str::FromStr;

use chrono::DateTime;
use ogg_core::names::quoted;
use ogg_core::row::Cell;
use ogg_core::schema::{Column, DataType};

use super::catalog::CatalogColumn;
use super::client::{ArgumentType, Arguments};
use super::error::{MyError, MyResult};
use super::types::MyType;
use super::values::UTC;
use crate::fit::{self, Conversion, Misfit};

const YEARS: std::ops::RangeInclusive<u16> = 1901..=2155;

#[derive(Debug, Clone)]
pub struct Binding {
    /// Its place in an image.
    pub source: usize,
    pub column: CatalogColumn,
    pub sql_name: String,
    pub argument_type: ArgumentType,
    source_type: DataType,
    conversion: Conversion,
    /// The places that `FLOAT(m,d)` or `DOUBLE(m,d)` rounds to.
    float_scale: Option<i16>,
}

impl Binding {
    pub fn new(source: usize, from: &Column, to: &CatalogColumn, same_engine: bool) -> Self {
        let (source_type, target_type) = (from.data_type, to.my_type.data_type());
        let conversion = match to.my_type {
            _ if same_engine && from.native == to.my_type.to_string() => Conversion::None,
            MyType::Json => Conversion::ToParsedJson { from: source_type },
            MyType::Unknown(_) => Conversion::Unsafe,
            _ => Conversion::Lenient { from: source_type, to: target_type },
        };
        let argument_type = match (&to.my_type, target_type) {
            (MyType::Integer { unsigned: false, .. }, _) => ArgumentType::Signed,
            (_, DataType::Integer) => ArgumentType::Unsigned,
            (_, DataType::Decimal { .. }) => ArgumentType::Decimal,
            (_, DataType::Float32) => ArgumentType::Float,
            (_, DataType::Float64) => ArgumentType::Double,
            (_, DataType::Binary) => ArgumentType::Bytes,
            _ => ArgumentType::Text,
        };
        let places = || to.declared.split([',', ')']).nth(1)?.parse().ok();

        Self {
            source,
            column: to.clone(),
            sql_name: quoted(&to.name),
            argument_type,
            source_type,
            conversion,
            float_scale: matches!(to.my_type, MyType::Float | MyType::Double)
                .then(places)
                .flatten(),
        }
    }

    /// For values that were read from the column itself.
    pub fn to_itself(source: usize, column: &CatalogColumn) -> Self {
        Self::new(source, &column.definition(), column, true)
    }

    #[inline]
    pub fn push(&self, cell: Cell<'_>, arguments: &mut Arguments) -> MyResult<()> {
        let pushed = match cell {
            Cell::Value(value) => self.push_value(value, arguments),
            // A NULL makes the server number the row, or stamp it with the time.
            Cell::Null if !self.column.nullable || self.column.auto_increment => Err(Misfit::Null),
            Cell::Null => {
                arguments.push_null();
                Ok(())
            }
            Cell::Absent => Err(Misfit::Absent),
        };
        pushed.map_err(|misfit| MyError::Misfit {
            column: self.column.name.clone(),
            value: cell.shown(self.source_type).to_string(),
            misfit,
        })
    }

    /// For a value that is only looked for.
    #[inline]
    pub fn push_sought(&self, cell: Cell<'_>, arguments: &mut Arguments) -> MyResult<()> {
        if cell != Cell::Null {
            return self.push(cell, arguments);
        }
        arguments.push_null();
        Ok(())
    }

    #[inline]
    fn push_value(&self, value: &[u8], arguments: &mut Arguments) -> Result<(), Misfit> {
        let converted = self.conversion.apply(value)?;
        let checked = match self.conversion {
            Conversion::None => Cow::Borrowed(&*converted),
            _ => self.as_stored(&converted)?,
        };
        let value = &*checked;

        match self.argument_type {
            ArgumentType::Signed => arguments.push_fixed(number::<i64>(value)?.to_le_bytes()),
            ArgumentType::Unsigned => arguments.push_fixed(number::<u64>(value)?.to_le_bytes()),
            ArgumentType::Float => arguments.push_fixed(self.float::<f32>(value)?.to_le_bytes()),
            ArgumentType::Double => arguments.push_fixed(self.float::<f64>(value)?.to_le_bytes()),
            _ if matches!(self.column.my_type, MyType::Timestamp(_)) => {
                arguments.push_counted(value.strip_suffix(UTC).unwrap_or(value));
            }
            _ => arguments.push_counted(value),
        }
        Ok(())
    }

    fn float<Float: FromStr + Into<f64> + Copy>(&self, value: &[u8]) -> Result<Float, Misfit> {
        if let Some(scale) = self.float_scale {
            fit::within_scale(text(value)?, scale)?;
        }
        number::<Float>(value)
            .and_then(|it| provided(it.into().is_finite(), it, Misfit::BeyondLimits))
    }

    /// A value from another type, in a form that the server stores as it is.
    fn as_stored<'a>(&self, value: &'a [u8]) -> Result<Cow<'a, [u8]>, Misfit> {
        let is_label = |labels: &[String], text: &str| labels.iter().any(|label| label == text);

        let stored = match &self.column.my_type {
            MyType::Year => {
                let year = number(value)?;
                provided(year == 0 || YEARS.contains(&year), value, Misfit::OutOfRange)?
            }
            &MyType::Decimal { precision, scale } => {
                return fit::within_digits(text(value)?, precision - scale).map(bytes_of);
            }
            MyType::Date | MyType::DateTime(_) | MyType::Timestamp(_) => {
                return without_zone(text(value)?).map(bytes_of);
            }
            MyType::Time(_) => text(value)?.split(['+', 'Z', ' ']).next().unwrap_or("").as_bytes(),
            MyType::Char(_) if matches!(self.source_type, DataType::Text { padded: true, .. }) => {
                text(value)?.trim_end_matches(' ').as_bytes()
            }
            MyType::Char(_) => provided(!value.ends_with(b" "), value, Misfit::TrailingSpace)?,
            // Only spaces are cut off in silence. No character set takes more than four bytes.
            &MyType::Text(length_bytes) if value.ends_with(b" ") => {
                let width = if self.is_utf8() { 1 } else { 4 };
                provided(
                    (width * value.len() as u64) >> (8 * length_bytes) == 0,
                    value,
                    Misfit::TrailingSpace,
                )?
            }
            &MyType::Binary(bytes) => {
                provided(value.len() >= bytes as usize, value, Misfit::Padded)?
            }
            MyType::Enum(labels) => {
                provided(is_label(labels, text(value)?), value, Misfit::NoLabel)?
            }
            MyType::Set(labels) => {
                let mut rest = labels.iter();
                let in_order = text(value)?.split(',').all(|part| rest.any(|label| label == part));
                provided(in_order || value.is_empty(), value, Misfit::NoLabel)?
            }
            MyType::Json => provided(fit::has_only_doubles(value), value, Misfit::Rounded)?,
            _ => value,
        };
        Ok(Cow::Borrowed(stored))
    }

    /// What stands for a value to be stored. If a bare `?` does not fit the column's character set,
    /// MySQL does not say which column that is.
    pub fn placeholder(&self) -> &'static str {
        match self.column.charset.as_deref() {
            None | Some("utf8mb4") => "?",
            Some(_) => "CAST(? AS CHAR)",
        }
    }

    fn is_utf8(&self) -> bool {
        self.column.charset.as_ref().is_some_and(|charset| charset.starts_with("utf8"))
    }

    /// A condition that holds only for the very same value, NULL included, and how many times it
    /// takes that value. The column's own equality comes first, as an index can serve it.
    pub fn is_exactly(&self) -> (String, usize) {
        let name = &self.sql_name;

        match self.column.my_type {
            MyType::Json => (
                format!(
                    "CAST(CAST({name} AS CHAR) AS BINARY) <=> CAST(CAST(CAST(? AS JSON) AS CHAR) AS BINARY)"
                ),
                1,
            ),
            MyType::Geometry | MyType::Vector => (format!("hex({name}) <=> hex(?)"), 1),
            _ if self.column.charset.is_some() => (
                format!(
                    "{name} <=> ? AND CAST(CONVERT({name} USING utf8mb4) AS BINARY) <=> CAST(? AS BINARY)"
                ),
                2,
            ),
            _ => (format!("{name} <=> ?"), 1),
        }
    }
}

fn provided<T>(fits: bool, value: T, otherwise: Misfit) -> Result<T, Misfit> {
    if fits { Ok(value) } else { Err(otherwise) }
}

#[inline]
fn text(value: &[u8]) -> Result<&str, Misfit> {
    str::from_utf8(value).map_err(|_| Misfit::NotText)
}

#[inline]
fn number<T: FromStr>(value: &[u8]) -> Result<T, Misfit> {
    text(value)?.parse().map_err(|_| Misfit::OutOfRange)
}

fn bytes_of(text: Cow<'_, str>) -> Cow<'_, [u8]> {
    match text {
        Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
        Cow::Owned(text) => Cow::Owned(text.into_bytes()),
    }
}

/// An ISO 8601 date or timestamp in UTC, the session's zone.
fn without_zone(moment: &str) -> Result<Cow<'_, str>, Misfit> {
    if !fit::has_plain_year(moment) {
        return Err(Misfit::BeyondLimits);
    }
    let after_date = moment.get("2026-01-01 ".len()..).unwrap_or_default();
    let zone = after_date.find(['+', '-', 'Z', ' ']).map_or("", |at| &after_date[at..]);

    if !zone.contains(|c| ('1'..='9').contains(&c)) {
        return Ok(Cow::Borrowed(&moment[..moment.len() - zone.len()]));
    }
    let spaced = moment.replacen('T', " ", 1);
    let zoned = ["%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M%#z"]
        .into_iter()
        .find_map(|format| DateTime::parse_from_str(&spaced, format).ok());

    Ok(Cow::Owned(zoned.ok_or(Misfit::NotTime)?.naive_utc().to_string()))
}
