//! The rows that a prepared statement gives, as canonical cells.

use ogg_core::row::{Cell, ImageBuffer};
use ogg_core::schema::DataType;

use super::client::{Fields, ResultColumn};
use super::error::MyResult;
use super::values::{UTC, put_clock, put_date, put_float};

const TINY: u8 = 1;
const SHORT: u8 = 2;
const LONG: u8 = 3;
const FLOAT: u8 = 4;
const DOUBLE: u8 = 5;
const TIMESTAMP: u8 = 7;
const LONG_LONG: u8 = 8;
const MEDIUM: u8 = 9;
const DATE: u8 = 10;
const TIME: u8 = 11;
const DATETIME: u8 = 12;
const YEAR: u8 = 13;
const BIT: u8 = 16;
const JSON: u8 = 245;
const DECIMAL: u8 = 246;

/// The first bits of a row's map of NULLs are not used.
const UNUSED_BITS: usize = 2;

/// The type whose canonical form a result's column is given in.
pub fn data_type(column: &ResultColumn) -> DataType {
    match column.code {
        TINY | SHORT | MEDIUM | LONG | LONG_LONG | YEAR | BIT => DataType::Integer,
        FLOAT => DataType::Float32,
        DOUBLE => DataType::Float64,
        DECIMAL => DataType::Decimal { scale: None },
        DATE => DataType::Date,
        TIME => DataType::Time { precision: 6 },
        DATETIME => DataType::Timestamp { precision: 6 },
        TIMESTAMP => DataType::TimestampTz { precision: 6 },
        JSON => DataType::Json,
        _ if column.is_binary => DataType::Binary,
        _ => DataType::TEXT,
    }
}

#[derive(Debug, Default)]
pub struct RowDecoder {
    text: Vec<u8>,
}

impl RowDecoder {
    /// Pushes a cell for each column. The caller finishes the image.
    #[inline]
    pub fn push(
        &mut self,
        columns: &[ResultColumn],
        row: &[u8],
        images: &mut ImageBuffer,
    ) -> MyResult<()> {
        let mut fields = Fields(row);
        let nulls = &fields.bytes(1 + (columns.len() + UNUSED_BITS).div_ceil(8))?[1..];

        for (bit, column) in (UNUSED_BITS..).zip(columns) {
            images.push(match nulls[bit / 8] >> (bit % 8) & 1 {
                0 => Cell::Value(self.value(column, &mut fields)?),
                _ => Cell::Null,
            });
        }
        Ok(())
    }

    #[inline]
    fn value<'a, 'f: 'a>(
        &'a mut self,
        column: &ResultColumn,
        fields: &mut Fields<'f>,
    ) -> MyResult<&'a [u8]> {
        let text = &mut self.text;
        text.clear();

        match column.code {
            TINY => put_integer(text, fields.uint(1)?, 8, column.unsigned),
            SHORT | YEAR => put_integer(text, fields.uint(2)?, 16, column.unsigned),
            LONG | MEDIUM => put_integer(text, fields.uint(4)?, 32, column.unsigned),
            LONG_LONG => put_integer(text, fields.uint(8)?, 64, column.unsigned),
            BIT => {
                let bits =
                    fields.counted()?.iter().fold(0, |high, &byte| high << 8 | u64::from(byte));
                put_integer(text, bits, 64, true);
            }
            FLOAT => put_float(text, f32::from_bits(fields.u32()?)),
            DOUBLE => put_float(text, f64::from_bits(fields.u64()?)),
            DECIMAL => return Ok(without_zerofill(fields.counted()?)),
            DATE | DATETIME | TIMESTAMP => {
                let [low, high, month, day, clock @ ..] = with_zeros::<11>(fields.counted()?);
                put_date(text, u16::from_le_bytes([low, high]).into(), month.into(), day.into());

                if column.code != DATE {
                    text.push(b' ');
                    put_time(text, 0, clock);
                }
                if column.code == TIMESTAMP {
                    text.extend_from_slice(UTC);
                }
            }
            TIME => {
                let [negative, days, _, _, _, clock @ ..] = with_zeros::<12>(fields.counted()?);
                text.extend((negative != 0).then_some(b'-'));
                put_time(text, days, clock);
            }
            _ => return fields.counted(),
        }
        Ok(text)
    }
}

#[inline]
fn put_integer(text: &mut Vec<u8>, raw: u64, bits: u32, unsigned: bool) {
    let mut digits = itoa::Buffer::new();
    let signed = (raw as i64) << (64 - bits) >> (64 - bits);

    text.extend_from_slice(
        if unsigned { digits.format(raw) } else { digits.format(signed) }.as_bytes(),
    );
}

fn put_time(text: &mut Vec<u8>, days: u8, [hours, minutes, seconds, micros @ ..]: [u8; 7]) {
    let hours = u32::from(days) * 24 + u32::from(hours);
    put_clock(text, hours, minutes.into(), seconds.into(), u32::from_le_bytes(micros));
}

/// The server leaves out the last parts of a date or time where they are zero.
fn with_zeros<const N: usize>(start: &[u8]) -> [u8; N] {
    std::array::from_fn(|at| start.get(at).copied().unwrap_or(0))
}

fn without_zerofill(mut number: &[u8]) -> &[u8] {
    while let [b'0', b'0'..=b'9', ..] = number {
        number = &number[1..];
    }
    number
}
