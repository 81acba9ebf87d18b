//! Rows for COPY, in its binary format where every column has a binary form, and else as text.
//!
//! They are sent in pieces, so that even a huge value needs no room of its own.

use bytes::BufMut;
use ogg_core::row::{Cell, Image};
use postgres_protocol::message::frontend;

use super::encode::{put_head, with_converted};
use super::pipeline::SEND_BYTES;
use super::plan::PlannedColumn;
use super::statement::all_binary;
use crate::Row;
use crate::postgres::client::{BINARY_COPY_HEADER, Wire, begin_message, end_message};
use crate::postgres::error::{PgError, PgResult};
use crate::postgres::types;

const LACKS_VALUE: PgError = PgError::Protocol("an insert that lacks a value");

pub struct Copy<'a> {
    wire: &'a mut Wire,
    columns: &'a [PlannedColumn],
    /// What the next message will hold.
    data: Vec<u8>,
}

impl<'a> Copy<'a> {
    /// Ends the COPY even if it fails.
    pub fn send(
        wire: &'a mut Wire,
        columns: &'a [PlannedColumn],
        rows: &[Row<'_>],
    ) -> PgResult<()> {
        let mut copy = Self { wire, columns, data: Vec::new() };

        let outcome = if all_binary(columns) {
            copy.data.put_slice(BINARY_COPY_HEADER);
            let outcome = rows.iter().try_for_each(|row| copy.put_binary_row(row.new));
            copy.data.put_i16(-1);
            outcome
        } else {
            rows.iter().try_for_each(|row| copy.put_text_row(row.new))
        };
        copy.queue();
        frontend::copy_done(&mut copy.wire.output);
        outcome
    }

    #[inline]
    fn put_binary_row(&mut self, image: Image<'_>) -> PgResult<()> {
        self.data.put_u16(self.columns.len() as u16);

        for (column, cell) in cells_of(self.columns, image) {
            match cell {
                Cell::Value(value) => with_converted(column, value, |value| {
                    let rest = put_head(column, value, &mut self.data)?;
                    self.put_in_pieces(rest, Vec::extend_from_slice)
                })?,
                Cell::Null => self.data.put_i32(-1),
                Cell::Absent => return Err(LACKS_VALUE),
            }
        }
        self.send_if_full()
    }

    #[inline]
    fn put_text_row(&mut self, image: Image<'_>) -> PgResult<()> {
        for (at, (column, cell)) in cells_of(self.columns, image).enumerate() {
            if at > 0 {
                self.data.push(b'\t');
            }
            match cell {
                Cell::Value(value) => with_converted(column, value, |value| {
                    if column.target_type.oid != types::BYTEA {
                        return self.put_in_pieces(value, put_escaped);
                    }
                    self.data.put_slice(br"\\x");
                    self.put_in_pieces(value, put_hex)
                })?,
                Cell::Null => self.data.put_slice(br"\N"),
                Cell::Absent => return Err(LACKS_VALUE),
            }
        }
        self.data.push(b'\n');
        self.send_if_full()
    }

    #[inline]
    fn put_in_pieces(&mut self, value: &[u8], put: impl Fn(&mut Vec<u8>, &[u8])) -> PgResult<()> {
        for piece in value.chunks(SEND_BYTES) {
            put(&mut self.data, piece);
            self.send_if_full()?;
        }
        Ok(())
    }

    #[inline]
    fn send_if_full(&mut self) -> PgResult<()> {
        if self.data.len() >= SEND_BYTES {
            self.queue();
            self.wire.flush()?;
        }
        Ok(())
    }

    fn queue(&mut self) {
        let message = begin_message(&mut self.wire.output, b'd');
        self.wire.output.put_slice(&self.data);
        end_message(&mut self.wire.output, message);
        self.data.clear();
    }
}

#[inline]
fn cells_of<'a, 'v>(
    columns: &'a [PlannedColumn],
    image: Image<'v>,
) -> impl Iterator<Item = (&'a PlannedColumn, Cell<'v>)> {
    let (mut cells, mut next_source) = (image.cells(), 0);

    columns.iter().map(move |column| {
        (next_source..column.source).for_each(|_unmapped| _ = cells.next());
        next_source = column.source + 1;
        (column, cells.next().unwrap_or(Cell::Absent))
    })
}

fn put_hex(output: &mut Vec<u8>, bytes: &[u8]) {
    let start = output.len();
    output.resize(start + 2 * bytes.len(), 0);
    hex::encode_to_slice(bytes, &mut output[start..]).expect("the room is twice the bytes");
}

#[inline]
fn put_escaped(output: &mut Vec<u8>, text: &[u8]) {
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
