//! Rows for COPY, in its binary format where every column has a binary form, and else as text.
//!
//! They are sent in pieces, so that even a huge value needs no room of its own.

use bytes::{BufMut, BytesMut};
use ogg_core::row::{Cell, Image};
use postgres_protocol::message::frontend;

use super::encode::{convert, split_with_length};
use super::pipeline::SEND_BYTES;
use super::plan::PlannedColumn;
use super::statement::all_binary;
use crate::Row;
use crate::postgres::client::{BINARY_COPY_HEADER, Wire, begin_message, end_message};
use crate::postgres::error::{PgError, PgResult};
use crate::postgres::types;

pub struct Copy<'a> {
    wire: &'a mut Wire,
    columns: &'a [PlannedColumn],
    message: usize,
    head: Vec<u8>,
}

impl<'a> Copy<'a> {
    /// Ends the COPY even if it fails.
    pub fn send(
        wire: &'a mut Wire,
        columns: &'a [PlannedColumn],
        rows: &[Row<'_>],
    ) -> PgResult<()> {
        let message = begin_message(&mut wire.output, b'd');
        let mut copy = Self { wire, columns, message, head: Vec::new() };

        let outcome = if all_binary(columns) {
            copy.wire.output.put_slice(BINARY_COPY_HEADER);
            let outcome = rows.iter().try_for_each(|row| copy.put_binary_row(row.new));
            copy.wire.output.put_i16(-1);
            outcome
        } else {
            rows.iter().try_for_each(|row| copy.put_text_row(row.new))
        };
        end_message(&mut copy.wire.output, copy.message);
        frontend::copy_done(&mut copy.wire.output);
        outcome
    }

    #[inline]
    fn put_binary_row(&mut self, image: Image<'_>) -> PgResult<()> {
        self.wire.output.put_u16(self.columns.len() as u16);

        for (column, value) in values_of(self.columns, image) {
            let Some(value) = value? else {
                self.wire.output.put_i32(-1);
                continue;
            };
            let value = convert(column, value)?;
            let rest = split_with_length(column, &value, &mut self.head)?;

            self.wire.output.put_slice(&self.head);
            self.put_in_pieces(rest, |output, piece| output.put_slice(piece))?;
        }
        self.send_if_full()
    }

    #[inline]
    fn put_text_row(&mut self, image: Image<'_>) -> PgResult<()> {
        for (at, (column, value)) in values_of(self.columns, image).enumerate() {
            if at > 0 {
                self.wire.output.put_u8(b'\t');
            }
            match value?.map(|value| convert(column, value)).transpose()? {
                None => self.wire.output.put_slice(br"\N"),
                Some(bytes) if column.target_type.oid == types::BYTEA => {
                    self.wire.output.put_slice(br"\\x");
                    self.put_in_pieces(&bytes, put_hex)?;
                }
                Some(text) => self.put_in_pieces(&text, put_escaped)?,
            }
        }
        self.wire.output.put_u8(b'\n');
        self.send_if_full()
    }

    #[inline]
    fn put_in_pieces(&mut self, value: &[u8], put: impl Fn(&mut BytesMut, &[u8])) -> PgResult<()> {
        value.chunks(SEND_BYTES).try_for_each(|piece| {
            put(&mut self.wire.output, piece);
            self.send_if_full()
        })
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
}

/// Each column with its value, or `None` for NULL.
#[inline]
fn values_of<'a, 'v>(
    columns: &'a [PlannedColumn],
    image: Image<'v>,
) -> impl Iterator<Item = (&'a PlannedColumn, PgResult<Option<&'v [u8]>>)> {
    let (mut cells, mut next_source) = (image.cells(), 0);

    columns.iter().map(move |column| {
        let value = match cells.nth(column.source - next_source) {
            Some(Cell::Value(value)) => Ok(Some(value)),
            Some(Cell::Null) => Ok(None),
            Some(Cell::Absent) | None => Err(PgError::Protocol("an insert that lacks a value")),
        };
        next_source = column.source + 1;
        (column, value)
    })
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
