//! The fields that events have and other packets do not. Every length is checked against what is there.

use super::error::{BinlogError, BinlogResult};
pub use crate::mysql::client::Fields;
use crate::mysql::error::MyResult;

pub trait EventFields<'a> {
    fn is_empty(&self) -> bool;

    fn array<const N: usize>(&mut self) -> MyResult<[u8; N]>;

    /// Of up to eight bytes.
    fn big_endian(&mut self, bytes: usize) -> MyResult<u64>;

    /// A count or an index, whose first byte tells its width.
    fn packed(&mut self) -> MyResult<usize>;

    /// Bytes that follow their length, which takes `length_bytes`.
    fn prefixed(&mut self, length_bytes: usize) -> MyResult<&'a [u8]>;

    /// The integer of MySQL's newer events, whose low one bits count the bytes that follow.
    fn short_uint(&mut self) -> MyResult<u64>;

    fn bitmap(&mut self, bits: usize) -> MyResult<Bitmap<'a>>;
}

impl<'a> EventFields<'a> for Fields<'a> {
    #[inline]
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> MyResult<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.bytes(N)?);
        Ok(array)
    }

    #[inline]
    fn big_endian(&mut self, bytes: usize) -> MyResult<u64> {
        Ok(self.bytes(bytes)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    #[inline]
    fn packed(&mut self) -> MyResult<usize> {
        self.length().map(|number| number as usize)
    }

    #[inline]
    fn prefixed(&mut self, length_bytes: usize) -> MyResult<&'a [u8]> {
        let length = self.uint(length_bytes)?;
        self.bytes(length as usize)
    }

    fn short_uint(&mut self) -> MyResult<u64> {
        let first = self.u8()?;

        match first.trailing_ones() {
            8 => self.u64(),
            more => Ok((self.uint(more as usize)? << 8 | u64::from(first)) >> (more + 1)),
        }
    }

    #[inline]
    fn bitmap(&mut self, bits: usize) -> MyResult<Bitmap<'a>> {
        self.bytes(bits.div_ceil(8)).map(Bitmap)
    }
}

/// Lowest bit first. Bits past its end are clear.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bitmap<'a>(pub &'a [u8]);

impl Bitmap<'_> {
    #[inline]
    pub fn has(self, bit: usize) -> bool {
        self.0.get(bit / 8).is_some_and(|byte| byte >> (bit % 8) & 1 == 1)
    }
}

#[cold]
pub fn malformed<T>(what: &'static str) -> BinlogResult<T> {
    Err(BinlogError::Malformed(what))
}

pub fn utf8(bytes: &[u8]) -> BinlogResult<&str> {
    str::from_utf8(bytes).or_else(|_| malformed("a name is not UTF-8"))
}
