//! Parquet, which cannot be appended to. Its rows wait in a draft, and are turned into columns as
//! that is published.
//!
//! A value is checked and given its Parquet bytes as it enters the draft, so publishing refuses none.
//! A draft is cells: a length plus one (zero for NULL) in four bytes, then the value. The first cell
//! is the JSON of its columns.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use crate::ChangeEvent;
use crate::outlet::encoder::form::{Form, Misfit, parse};
use crate::outlet::encoder::{FlatTable, Stamp, epoch};
use crate::outlet::error::OutletError;

/// Of a draft. One row group is in memory at a time.
const ROW_GROUP_BYTES: usize = 32 << 20;
const LENGTH_BYTES: usize = 4;

pub struct Stager {
    table: FlatTable,
    forms: Vec<Form>,
}

impl Stager {
    pub fn new(table: FlatTable) -> Self {
        Self { forms: table.columns.iter().map(|(_, form)| *form).collect(), table }
    }

    pub fn header(&self) -> Vec<u8> {
        let columns = serde_json::to_vec(&self.table.columns).expect("columns are plain data");
        [&(columns.len() as u32 + 1).to_le_bytes(), &columns[..]].concat()
    }

    #[inline]
    pub fn write(
        &mut self,
        event: &ChangeEvent<'_>,
        stamp: &mut Stamp,
        out: &mut Vec<u8>,
    ) -> Result<(), OutletError> {
        self.table.write(event, stamp, |column, cell| {
            let start = out.len() + LENGTH_BYTES;
            out.resize(start, 0);
            let Some((form, value)) = cell else { return Ok(()) };

            match self.forms[column] {
                Form::Binary => out.extend_from_slice(value),
                declared if is_string(declared) => form.write_text(value, out)?,
                declared => write_fixed(declared, value, out).ok_or(Misfit::Type)?,
            }
            let length = i32::try_from(out.len() - start + 1).map_err(|_| Misfit::Type)?;
            out[start - LENGTH_BYTES..start].copy_from_slice(&length.to_le_bytes());
            Ok(())
        })
    }
}

fn is_string(form: Form) -> bool {
    form.is_free_text() || matches!(form, Form::Uuid | Form::Decimal(None))
}

/// `None` if the type has no such value.
#[inline]
fn write_fixed(form: Form, value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match form {
        Form::Boolean => out.push(u8::from(value == b"t")),
        Form::Integer { bits: 16 } => out.extend(i32::from(parse::<i16>(value)?).to_le_bytes()),
        Form::Integer { bits: 32 } => out.extend(parse::<i32>(value)?.to_le_bytes()),
        Form::Integer { .. } => out.extend(parse::<i64>(value)?.to_le_bytes()),
        Form::Unsigned => out.extend(parse::<u64>(value)?.to_le_bytes()),
        Form::Float32 => out.extend(parse::<f32>(value)?.to_le_bytes()),
        Form::Float64 => out.extend(parse::<f64>(value)?.to_le_bytes()),
        Form::Decimal(digits) => out.extend(unscaled(value, digits?)?.to_be_bytes()),
        Form::Date => {
            let finite = || epoch::days(value);
            out.extend(infinite(value, i32::MAX).or_else(finite)?.to_le_bytes());
        }
        Form::Time => out.extend(epoch::micros_of_day(value)?.to_le_bytes()),
        _ => {
            let finite = || epoch::micros(value);
            out.extend(infinite(value, i64::MAX).or_else(finite)?.to_le_bytes());
        }
    }
    Some(())
}

/// As DuckDB stores the two infinities.
fn infinite<T: std::ops::Neg<Output = T>>(value: &[u8], largest: T) -> Option<T> {
    match value {
        b"infinity" => Some(largest),
        b"-infinity" => Some(-largest),
        _ => None,
    }
}

fn unscaled(value: &[u8], (precision, scale): (u8, u8)) -> Option<i128> {
    let (sign, digits) = value.strip_prefix(b"-").map_or((1, value), |digits| (-1, digits));
    let places = digits.iter().rev().position(|&c| c == b'.').unwrap_or(0);

    let number = digits.iter().filter(|&&c| c != b'.').try_fold(0_i128, |number, &c| {
        number.checked_mul(10)?.checked_add(char::from(c).to_digit(10)?.into())
    })?;
    let number = number.checked_mul(10_i128.pow(usize::from(scale).checked_sub(places)? as u32))?;
    (number < 10_i128.pow(precision.into())).then_some(sign * number)
}

/// One column of a row group.
#[derive(Default)]
struct Cells {
    /// 0 for NULL, and 1 for a value.
    levels: Vec<i16>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

pub fn convert(draft: File, output: &File) -> io::Result<()> {
    let (mut draft, mut header) = (BufReader::with_capacity(1 << 20, draft), Cells::default());
    header.read(&mut draft)?;

    let columns: Vec<(String, Form)> = serde_json::from_slice(&header.bytes)?;
    let fields = columns.iter().map(|(name, form)| field(name, *form).map(Arc::new));
    let schema = Type::group_type_builder("schema").with_fields(fields.collect::<Result<_, _>>()?);
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(output, schema.build()?.into(), properties.into())?;

    while !draft.fill_buf()?.is_empty() {
        let (mut group, mut size) = (Vec::from_iter(columns.iter().map(|_| Cells::default())), 0);

        while size < ROW_GROUP_BYTES && !draft.fill_buf()?.is_empty() {
            for cells in &mut group {
                size += cells.read(&mut draft)?;
            }
        }
        let mut row_group = writer.next_row_group()?;

        for cells in &mut group {
            let mut column = row_group.next_column()?.ok_or(io::ErrorKind::InvalidData)?;
            mem::take(cells).write(column.untyped())?;
            column.close()?;
        }
        row_group.close()?;
    }
    Ok(writer.close().map(drop)?)
}

impl Cells {
    /// Adds the next cell, and gives its size in the draft.
    #[inline]
    fn read(&mut self, draft: &mut impl Read) -> io::Result<usize> {
        let mut code = [0; LENGTH_BYTES];
        draft.read_exact(&mut code)?;
        let length = (u32::from_le_bytes(code) as usize).checked_sub(1);
        self.levels.push(length.is_some().into());

        if let Some(length) = length {
            let start = self.bytes.len();
            self.bytes.resize(start + length, 0);
            draft.read_exact(&mut self.bytes[start..])?;
            self.ends.push(self.bytes.len());
        }
        Ok(LENGTH_BYTES + length.unwrap_or(0))
    }

    fn write(self, column: &mut ColumnWriter<'_>) -> Result<usize, ParquetError> {
        fn fixed<const N: usize, T>(bytes: &[u8], read: fn([u8; N]) -> T) -> Vec<T> {
            bytes.as_chunks().0.iter().copied().map(read).collect()
        }
        let (bytes, levels, mut start) = (Bytes::from(self.bytes), Some(&self.levels[..]), 0);
        let slices = self.ends.iter().map(|&end| bytes.slice(mem::replace(&mut start, end)..end));
        let arrays = slices.map(ByteArray::from);

        match column {
            ColumnWriter::BoolColumnWriter(it) => {
                it.write_batch(&fixed(&bytes, |[byte]| byte == 1), levels, None)
            }
            ColumnWriter::Int32ColumnWriter(it) => {
                it.write_batch(&fixed(&bytes, i32::from_le_bytes), levels, None)
            }
            ColumnWriter::Int64ColumnWriter(it) => {
                it.write_batch(&fixed(&bytes, i64::from_le_bytes), levels, None)
            }
            ColumnWriter::FloatColumnWriter(it) => {
                it.write_batch(&fixed(&bytes, f32::from_le_bytes), levels, None)
            }
            ColumnWriter::DoubleColumnWriter(it) => {
                it.write_batch(&fixed(&bytes, f64::from_le_bytes), levels, None)
            }
            ColumnWriter::ByteArrayColumnWriter(it) => {
                it.write_batch(&Vec::from_iter(arrays), levels, None)
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(it) => {
                it.write_batch(&Vec::from_iter(arrays.map(FixedLenByteArray::from)), levels, None)
            }
            ColumnWriter::Int96ColumnWriter(_) => unreachable!("`field` declares no such column"),
        }
    }
}

fn field(name: &str, form: Form) -> Result<Type, ParquetError> {
    let (physical, logical) = match form {
        Form::Boolean => (Physical::BOOLEAN, None),
        Form::Integer { bits: 16 } => (Physical::INT32, Some(LogicalType::integer(16, true))),
        Form::Integer { bits: 32 } => (Physical::INT32, None),
        Form::Integer { .. } => (Physical::INT64, None),
        Form::Unsigned => (Physical::INT64, Some(LogicalType::integer(64, false))),
        Form::Float32 => (Physical::FLOAT, None),
        Form::Float64 => (Physical::DOUBLE, None),
        Form::Binary => (Physical::BYTE_ARRAY, None),
        Form::Date => (Physical::INT32, Some(LogicalType::Date)),
        Form::Time => (Physical::INT64, Some(LogicalType::time(false, TimeUnit::MICROS))),
        Form::Timestamp | Form::TimestampTz => {
            let is_utc = form == Form::TimestampTz;
            (Physical::INT64, Some(LogicalType::timestamp(is_utc, TimeUnit::MICROS)))
        }
        Form::Decimal(Some((precision, scale))) => {
            return Type::primitive_type_builder(name, Physical::FIXED_LEN_BYTE_ARRAY)
                .with_repetition(Repetition::OPTIONAL)
                .with_logical_type(Some(LogicalType::decimal(scale.into(), precision.into())))
                .with_length(size_of::<i128>() as i32)
                .with_precision(precision.into())
                .with_scale(scale.into())
                .build();
        }
        Form::Decimal(None) | Form::Text | Form::Json | Form::Uuid | Form::Mixed => {
            (Physical::BYTE_ARRAY, Some(LogicalType::String))
        }
    };
    let field = Type::primitive_type_builder(name, physical);
    field.with_repetition(Repetition::OPTIONAL).with_logical_type(logical).build()
}
