//! Puts a set of rows on the wire in the form that its statement expects.
//!
//! After a value that does not fit, the connection is still in step: nothing of the call was
//! queued, or its COPY has been ended.

use std::borrow::Cow;

use bytes::{BufMut, BytesMut};
use ogg_core::row::{Cell, Image};
use postgres_protocol::message::frontend;

use super::pipeline::SEND_BYTES;
use super::plan::PlannedColumn;
use super::statement::{Carrier, Part, Statement};
use crate::Row;
use crate::postgres::client::{
    Wire, begin_bind, begin_message, end_bind, end_message, put_call, put_value,
};
use crate::postgres::error::{PgError, PgResult};

/// Dimensions, flags, element type, length and lower bound.
const ARRAY_HEAD_BYTES: usize = 20;
const KEPT_BYTES_MAX: usize = 1 << 20;

#[derive(Default)]
pub struct Encoder {
    /// The encoded values of each input.
    values: Vec<Vec<u8>>,
}

impl Encoder {
    pub fn call(
        &mut self,
        wire: &mut Wire,
        name: &str,
        statement: &Statement,
        columns: &[PlannedColumn],
        rows: &[Row<'_>],
    ) -> PgResult<()> {
        if statement.is_copy() {
            put_call(&mut wire.output, name, std::iter::empty::<Option<&str>>());
            let mut copy = CopyData::begin(wire);
            let outcome = rows.iter().try_for_each(|row| copy.put_row(columns, row.new));
            copy.end();
            return outcome;
        }
        self.gather(statement, columns, rows)?;
        self.put_bind(&mut wire.output, name, statement, rows.len());
        Ok(())
    }

    /// Turns rows into columns.
    fn gather(
        &mut self,
        statement: &Statement,
        columns: &[PlannedColumn],
        rows: &[Row<'_>],
    ) -> PgResult<()> {
        self.values.resize_with(statement.inputs.len().max(self.values.len()), Vec::new);
        self.values.iter_mut().for_each(Vec::clear);
        let (mut old, mut new) = (Vec::new(), Vec::new());

        for row in rows {
            for (cells, image) in [(&mut old, row.old), (&mut new, row.new)] {
                cells.clear();
                cells.extend(image.cells());
            }
            for (input, values) in statement.inputs.iter().zip(&mut self.values) {
                let column = &columns[input.column];
                let cells = if input.part == Part::Old { &old } else { &new };
                let cell = cells.get(column.source).copied().unwrap_or(Cell::Absent);

                match (input.carrier, cell) {
                    (Carrier::Flag, _) => {
                        put_value(values, Some(&[u8::from(cell != Cell::Absent)]))
                    }
                    (_, Cell::Absent | Cell::Null) => put_value(values, None),
                    (Carrier::Integer, Cell::Value(digits)) => {
                        put_value(values, Some(&integer(digits)?.to_be_bytes()))
                    }
                    (_, Cell::Value(value)) => put_value(values, Some(&convert(column, value)?)),
                }
            }
        }
        Ok(())
    }

    fn put_bind(&mut self, output: &mut BytesMut, name: &str, statement: &Statement, rows: usize) {
        let inputs = &statement.inputs;
        let binary: Vec<_> =
            inputs.iter().map(|it| !statement.single || it.carrier != Carrier::Text).collect();
        let bind = begin_bind(output, name, &binary, inputs.len());

        for (input, values) in inputs.iter().zip(&mut self.values) {
            if !statement.single {
                let head = [
                    (ARRAY_HEAD_BYTES + values.len()) as u32,
                    1,
                    1,
                    input.carrier.type_oid(),
                    rows as u32,
                    1,
                ];
                head.into_iter().for_each(|word| output.put_u32(word));
            }
            output.put_slice(values);
            values.clear();
            values.shrink_to(KEPT_BYTES_MAX);
        }
        end_bind(output, bind);
    }
}

#[inline]
fn convert<'v>(column: &PlannedColumn, value: &'v [u8]) -> PgResult<Cow<'v, [u8]>> {
    column.conversion.apply(value).map_err(|misfit| PgError::Misfit {
        column: format!("{} ({})", column.name, column.target_type.exact_sql),
        value: Cell::Value(value).shown(column.source_type).to_string(),
        misfit,
    })
}

#[inline]
fn integer(digits: &[u8]) -> PgResult<i64> {
    match str::from_utf8(digits).map(str::parse) {
        Ok(Ok(number)) => Ok(number),
        _ => Err(PgError::Protocol("an integer that is not one")),
    }
}

/// The text format of COPY, sent in pieces so that even a huge value needs no room of its own.
struct CopyData<'a> {
    wire: &'a mut Wire,
    message: usize,
}

impl<'a> CopyData<'a> {
    fn begin(wire: &'a mut Wire) -> Self {
        let message = begin_message(&mut wire.output, b'd');
        Self { wire, message }
    }

    #[inline]
    fn put_row(&mut self, columns: &[PlannedColumn], image: Image<'_>) -> PgResult<()> {
        let mut cells = image.cells();
        let mut next_source = 0;

        for (at, column) in columns.iter().enumerate() {
            if at > 0 {
                self.wire.output.put_u8(b'\t');
            }
            match cells.nth(column.source - next_source) {
                Some(Cell::Value(value)) => self.put_value(column, &convert(column, value)?)?,
                Some(Cell::Null) => self.wire.output.put_slice(b"\\N"),
                Some(Cell::Absent) | None => {
                    return Err(PgError::Protocol("an insert that lacks a value"));
                }
            }
            next_source = column.source + 1;
        }
        self.wire.output.put_u8(b'\n');
        self.send_if_full()
    }

    #[inline]
    fn put_value(&mut self, column: &PlannedColumn, value: &[u8]) -> PgResult<()> {
        let is_bytes = column.target_type.oid == crate::postgres::types::BYTEA;
        if is_bytes {
            self.wire.output.put_slice(b"\\\\x");
        }

        for piece in value.chunks(SEND_BYTES) {
            match is_bytes {
                true => put_hex(&mut self.wire.output, piece),
                false => put_escaped(&mut self.wire.output, piece),
            }
            self.send_if_full()?;
        }
        Ok(())
    }

    #[inline]
    fn send_if_full(&mut self) -> PgResult<()> {
        if self.wire.output.len() >= SEND_BYTES {
            end_message(&mut self.wire.output, self.message);
            let sent = self.wire.flush();
            self.message = begin_message(&mut self.wire.output, b'd');
            sent?;
        }
        Ok(())
    }

    fn end(self) {
        end_message(&mut self.wire.output, self.message);
        frontend::copy_done(&mut self.wire.output);
    }
}

fn put_hex(output: &mut BytesMut, bytes: &[u8]) {
    let start = output.len();
    output.resize(start + 2 * bytes.len(), 0);
    hex::encode_to_slice(bytes, &mut output[start..]).expect("the room is twice the bytes");
}

#[inline]
fn put_escaped(output: &mut BytesMut, text: &[u8]) {
    // No early exit, so that the compiler checks many bytes at once.
    let may_need_escapes =
        text.iter().fold(false, |found, &byte| found | (byte == b'\\') | (byte <= b'\r'));
    if !may_need_escapes {
        return output.put_slice(text);
    }

    for run in text.split_inclusive(|byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r')) {
        let (plain, escape) = match run {
            [plain @ .., b'\\'] => (plain, "\\\\"),
            [plain @ .., b'\t'] => (plain, "\\t"),
            [plain @ .., b'\n'] => (plain, "\\n"),
            [plain @ .., b'\r'] => (plain, "\\r"),
            plain => (plain, ""),
        };
        output.put_slice(plain);
        output.put_slice(escape.as_bytes());
    }
}
