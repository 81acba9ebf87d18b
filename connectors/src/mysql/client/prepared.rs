//! Prepared statements, whose values travel in binary and are never part of SQL.

use bytes::BufMut;

use super::reply::ResultColumn;
use super::wire::{Fields, Wire, put_counted};
use crate::mysql::error::MyResult;

const PREPARE: u8 = 0x16;
const EXECUTE: u8 = 0x17;
const CLOSE: u8 = 0x19;
const EXECUTE_IN_BULK: u8 = 0xFA;
const TYPES_FOLLOW: u16 = 128;

/// A statement can have no more.
pub const ARGUMENTS_MAX: usize = u16::MAX as usize;

#[derive(Debug, Clone, Copy)]
pub struct Prepared(u32);

/// The protocol's number for a type, with its flag for unsigned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u16)]
pub enum ArgumentType {
    Float = 4,
    Double = 5,
    Signed = 8,
    Unsigned = 8 | 0x8000,
    Decimal = 246,
    Bytes = 252,
    Text = 253,
}

/// The values of one call.
#[derive(Debug, Default)]
pub struct Arguments {
    /// The call runs its statement once for each row of values.
    in_bulk: bool,
    count: usize,
    nulls: Vec<u8>,
    bytes: Vec<u8>,
}

impl Arguments {
    const KEPT_BYTES_MAX: usize = 16 << 20;

    pub fn reset(&mut self, in_bulk: bool) {
        (self.in_bulk, self.count) = (in_bulk, 0);
        self.nulls.clear();
        self.bytes.clear();
        self.bytes.shrink_to(Self::KEPT_BYTES_MAX);
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.begin(true);
    }

    #[inline]
    pub fn push_fixed<const N: usize>(&mut self, number: [u8; N]) {
        self.begin(false);
        self.bytes.extend_from_slice(&number);
    }

    #[inline]
    pub fn push_counted(&mut self, value: &[u8]) {
        self.begin(false);
        put_counted(&mut self.bytes, value);
    }

    /// No less than the length of the call.
    pub fn size_bytes(&self) -> usize {
        16 + self.bytes.len() + 3 * self.count
    }

    #[inline]
    fn begin(&mut self, is_null: bool) {
        if self.in_bulk {
            self.bytes.push(is_null.into());
        } else {
            self.nulls.resize(self.count / 8 + 1, 0);
            self.nulls[self.count / 8] |= u8::from(is_null) << (self.count % 8);
        }
        self.count += 1;
    }
}

impl Wire {
    /// No other reply may be due.
    pub fn prepare(&mut self, sql: &str) -> MyResult<(Prepared, Vec<ResultColumn>)> {
        self.command(PREPARE, |output| output.put_slice(sql.as_bytes()));
        self.flush()?;

        let packet = self.receive_good()?;
        let mut fields = Fields(self.body(packet));
        let (_ok, id, columns, arguments) =
            (fields.u8()?, fields.u32()?, fields.u16()?, fields.u16()?);

        if arguments > 0 {
            while self.next_row()?.is_ok() {}
        }
        Ok((Prepared(id), if columns > 0 { self.columns()? } else { Vec::new() }))
    }

    /// Queues a call, which has one reply. `types` are those of one row of values, and repeat.
    pub fn call(&mut self, statement: Prepared, types: &[ArgumentType], arguments: &Arguments) {
        let Arguments { in_bulk, count, nulls, bytes } = arguments;

        self.command(if *in_bulk { EXECUTE_IN_BULK } else { EXECUTE }, |output| {
            output.put_u32_le(statement.0);

            if *in_bulk {
                output.put_u16_le(TYPES_FOLLOW);
            } else {
                // No cursor, and one run.
                output.put_slice(&[0, 1, 0, 0, 0]);
                output.put_slice(nulls);
                output.put_bytes(1, usize::from(*count > 0));
            }
            let typed = types.iter().cycle().take(if *in_bulk { types.len() } else { *count });
            typed.for_each(|&it| output.put_u16_le(it as u16));
            output.put_slice(bytes);
        });
    }

    /// Queues a command that has no reply.
    pub fn close(&mut self, statement: Prepared) {
        self.command(CLOSE, |output| output.put_u32_le(statement.0));
    }
}
