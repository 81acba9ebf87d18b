//! Compressed events and columns. Room is taken as bytes come out, never for a length that is claimed.

use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, ZlibDecoder};

use super::error::{BinlogError, BinlogResult};
use super::event::{HEADER_BYTES, Header};
use super::fields::{EventFields, Fields, malformed};

/// MariaDB's `log_bin_compress`.
pub fn event(stored: &[u8], out: &mut Vec<u8>) -> BinlogResult<()> {
    let mut fields = Fields(stored);

    match fields.u8()? {
        header @ 0x81..=0x84 => {
            let length = fields.big_endian((header & 7).into())?;
            out.clear();
            read_exactly(ZlibDecoder::new(fields.0), length, out)
        }
        _ => malformed("it is compressed in an unknown way"),
    }
}

/// A value of one of MariaDB's COMPRESSED columns.
pub fn column<'a>(stored: &'a [u8], out: &'a mut Vec<u8>) -> BinlogResult<&'a [u8]> {
    let (header, mut fields) = match stored {
        [] => return Ok(stored),
        [0, plain @ ..] => return Ok(plain),
        [header @ (0x81..=0x84 | 0x89..=0x8C), rest @ ..] => (header, Fields(rest)),
        _ => return malformed("a value is compressed in an unknown way"),
    };
    let length = fields.big_endian((header & 7).into())?;
    out.clear();

    match header & 8 {
        0 => read_exactly(ZlibDecoder::new(fields.0), length, out)?,
        _ => read_exactly(DeflateDecoder::new(fields.0), length, out)?,
    }
    Ok(out)
}

/// MySQL's `binlog_transaction_compression`, of which one event is held at a time.
#[derive(Default)]
pub struct Payloads {
    context: zstd::zstd_safe::DCtx<'static>,
    body: Vec<u8>,
}

impl Payloads {
    pub fn for_each_event(
        &mut self,
        stored: &[u8],
        mut take: impl FnMut(&Header, &[u8]) -> BinlogResult<()>,
    ) -> BinlogResult<()> {
        _ = self.context.reset(zstd::zstd_safe::ResetDirective::SessionOnly);
        let mut events = zstd::Decoder::with_context(stored, &mut self.context);

        loop {
            self.body.clear();
            let mut head = events.by_ref().take(HEADER_BYTES as u64);

            if head.read_to_end(&mut self.body).map_err(damaged)? == 0 {
                return Ok(());
            }
            let header = Header::parse(&mut Fields(&self.body))?;
            let Some(length) = header.size.checked_sub(HEADER_BYTES as u32) else {
                return malformed("an event is shorter than its header");
            };
            self.body.clear();
            read_exactly(&mut events, length.into(), &mut self.body)?;
            take(&header, &self.body)?;
        }
    }
}

fn read_exactly(source: impl Read, length: u64, out: &mut Vec<u8>) -> BinlogResult<()> {
    match source.take(length).read_to_end(out).map_err(damaged)? as u64 == length {
        true => Ok(()),
        false => malformed("its compressed data is cut short"),
    }
}

fn damaged(_: io::Error) -> BinlogError {
    BinlogError::Malformed("its compressed data is damaged")
}
