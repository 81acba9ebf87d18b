//! Debezium's forms of decimals, dates and times, which its own settings ask for in place of strings.
//!
//! Where Debezium would round a value or write NULL for it, the value is refused.

use bigdecimal::BigDecimal;
use ogg_core::schema::{Column, DataType};
use serde_json::{Value, json};

use super::epoch;
use super::form::{Form, Misfit, parse, sizes};

/// What Debezium takes from PostgreSQL's JDBC driver for infinite timestamps, in any unit.
const INFINITY: i64 = 9_223_372_036_825_200_000;
const MINUS_INFINITY: i64 = -9_223_372_036_832_400_000;

const MILLI_PLACES: u8 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMode {
    Precise,
    Double,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeMode {
    Adaptive,
    AdaptiveTimeMicroseconds,
    Connect,
}

/// `None` leaves those types as strings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Modes {
    pub decimal: Option<DecimalMode>,
    pub time: Option<TimeMode>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Logical {
    Decimal { scale: i16, precision: Option<u16> },
    VariableScaleDecimal,
    Double,
    Date,
    Time,
    MicroTime,
    Timestamp,
    MicroTimestamp,
    ConnectDate,
    ConnectTime,
    ConnectTimestamp,
}

impl Logical {
    pub fn of(column: &Column, modes: Modes) -> Option<Self> {
        use TimeMode::{Adaptive, Connect};

        Some(match (column.data_type, modes.decimal, modes.time) {
            (DataType::Decimal { .. }, Some(DecimalMode::Double), _) => Self::Double,
            (DataType::Decimal { scale: None }, Some(_), _) => Self::VariableScaleDecimal,
            (DataType::Decimal { scale: Some(scale) }, Some(_), _) => {
                let precision = sizes(&column.native).and_then(|(digits, _)| digits.parse().ok());
                Self::Decimal { scale, precision }
            }

            (DataType::Date, _, Some(Connect)) => Self::ConnectDate,
            (DataType::Time { .. }, _, Some(Connect)) => Self::ConnectTime,
            (DataType::Timestamp { .. }, _, Some(Connect)) => Self::ConnectTimestamp,

            (DataType::Date, _, Some(_)) => Self::Date,
            (DataType::Time { precision: ..=MILLI_PLACES }, _, Some(Adaptive)) => Self::Time,
            (DataType::Time { .. }, _, Some(_)) => Self::MicroTime,
            (DataType::Timestamp { precision: ..=MILLI_PLACES }, _, Some(_)) => Self::Timestamp,
            (DataType::Timestamp { .. }, _, Some(_)) => Self::MicroTimestamp,
            _ => return None,
        })
    }

    /// Its part of a field of the schema block.
    pub fn schema(self) -> Value {
        let (kind, name) = match self {
            Self::Double => return json!({"type": "double"}),
            Self::Decimal { .. } => ("bytes", "org.apache.kafka.connect.data.Decimal"),
            Self::VariableScaleDecimal => ("struct", "io.debezium.data.VariableScaleDecimal"),
            Self::Date => ("int32", "io.debezium.time.Date"),
            Self::Time => ("int32", "io.debezium.time.Time"),
            Self::MicroTime => ("int64", "io.debezium.time.MicroTime"),
            Self::Timestamp => ("int64", "io.debezium.time.Timestamp"),
            Self::MicroTimestamp => ("int64", "io.debezium.time.MicroTimestamp"),
            Self::ConnectDate => ("int32", "org.apache.kafka.connect.data.Date"),
            Self::ConnectTime => ("int32", "org.apache.kafka.connect.data.Time"),
            Self::ConnectTimestamp => ("int64", "org.apache.kafka.connect.data.Timestamp"),
        };
        let mut schema = json!({"type": kind, "name": name, "version": 1});

        match self {
            Self::Decimal { scale, precision } => {
                schema["parameters"] = json!({"scale": scale.to_string()});

                if let Some(digits) = precision {
                    schema["parameters"]["connect.decimal.precision"] = digits.to_string().into();
                }
            }
            Self::VariableScaleDecimal => {
                schema["fields"] = json!([
                    {"type": "int32", "optional": false, "field": "scale"},
                    {"type": "bytes", "optional": false, "field": "value"},
                ]);
            }
            _ => {}
        }
        schema
    }

    pub fn write_json(self, value: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
        match self {
            Self::Decimal { scale, .. } => write_unscaled(&decimal(value)?, scale.into(), out),
            Self::VariableScaleDecimal => {
                let number = decimal(value)?;
                let scale = number.fractional_digit_count();

                out.extend_from_slice(b"{\"scale\":");
                write_number(scale, out);
                out.extend_from_slice(b",\"value\":");
                write_unscaled(&number, scale, out).map(|()| out.push(b'}'))
            }
            Self::Double => write_double(value, out),
            _ => self.count(value).map(|it| write_number(it, out)).ok_or(Misfit::TimeMode),
        }
    }

    /// Of days, milliseconds or microseconds.
    fn count(self, value: &[u8]) -> Option<i64> {
        let millis = |micros: i64| (micros % 1000 == 0).then_some(micros / 1000);

        match (self, value) {
            (Self::Date | Self::ConnectDate, _) => epoch::days(value).map(i64::from),
            (Self::MicroTime, _) => epoch::micros_of_span(value),
            (Self::Time | Self::ConnectTime, _) => millis(epoch::micros_of_day(value)?),
            (_, b"infinity") => Some(INFINITY),
            (_, b"-infinity") => Some(MINUS_INFINITY),
            (Self::MicroTimestamp, _) => epoch::micros(value).filter(|&it| it != INFINITY),
            _ => millis(epoch::micros(value)?),
        }
    }
}

fn decimal(value: &[u8]) -> Result<BigDecimal, Misfit> {
    parse(value).ok_or(Misfit::DecimalMode)
}

/// The digits without their point, in two's complement with the high byte first, in Base64.
fn write_unscaled(number: &BigDecimal, scale: i64, out: &mut Vec<u8>) -> Result<(), Misfit> {
    let scaled = number.with_scale(scale);

    if scaled != *number {
        return Err(Misfit::DecimalMode);
    }
    Form::Binary.write_json(&scaled.into_bigint_and_scale().0.to_signed_bytes_be(), out)
}

/// Only if the nearest double is printed as that same number.
fn write_double(value: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
    if let Ok(number) = decimal(value) {
        let nearest = parse::<f64>(value).ok_or(Misfit::DecimalMode)?;

        if decimal(format!("{nearest:e}").as_bytes())? != number {
            return Err(Misfit::DecimalMode);
        }
    }
    Form::Float64.write_json(value, out)
}

fn write_number(number: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}
