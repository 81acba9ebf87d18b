//! The framing of packets in both directions. The server's are read in place.

use std::io;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use bytes::{BufMut, BytesMut};
use rustls::ClientConnection;

use crate::mysql::error::{MyError, MyResult};
use crate::net::Link;

const HEAD_BYTES: usize = 4;
/// A part of this length is followed by another of the same packet.
const PART_BYTES_MAX: usize = 0xFF_FFFF;

/// Where a packet's body lies in the buffer, until the next read.
#[derive(Debug, Clone, Copy)]
pub struct Packet {
    start: usize,
    end: usize,
}

pub struct Wire {
    link: Link,
    /// The number of the next packet in the present exchange.
    sequence: u8,
}

impl Deref for Wire {
    type Target = Link;

    fn deref(&self) -> &Link {
        &self.link
    }
}

impl DerefMut for Wire {
    fn deref_mut(&mut self) -> &mut Link {
        &mut self.link
    }
}

impl Wire {
    pub fn over(link: Link) -> Self {
        Self { link, sequence: 0 }
    }

    pub fn encrypt(self, session: ClientConnection) -> io::Result<Self> {
        Ok(Self { link: self.link.encrypt(session)?, ..self })
    }

    /// Queues a command, which `flush` sends.
    pub fn command(&mut self, code: u8, write: impl FnOnce(&mut BytesMut)) {
        self.sequence = 0;
        self.answer(|output| {
            output.put_u8(code);
            write(output);
        });
    }

    /// Queues the next packet of the present exchange.
    pub fn answer(&mut self, write: impl FnOnce(&mut BytesMut)) {
        let output = &mut self.link.output;
        let start = output.len();
        output.put_bytes(0, HEAD_BYTES);
        write(output);

        let length = output.len() - start - HEAD_BYTES;
        let parts = length / PART_BYTES_MAX + 1;
        output.put_bytes(0, (parts - 1) * HEAD_BYTES);

        for part in (0..parts).rev() {
            let from = start + HEAD_BYTES + part * PART_BYTES_MAX;
            let head = start + part * (HEAD_BYTES + PART_BYTES_MAX);
            let bytes = (length - part * PART_BYTES_MAX).min(PART_BYTES_MAX);

            if part > 0 {
                output.copy_within(from..from + bytes, head + HEAD_BYTES);
            }
            output[head..][..HEAD_BYTES].copy_from_slice(&(bytes as u32).to_le_bytes());
            output[head + 3] = self.sequence.wrapping_add(part as u8);
        }
        self.sequence = self.sequence.wrapping_add(parts as u8);
    }

    /// The next packet, if all of it has been read already.
    #[inline]
    pub fn take(&mut self) -> MyResult<Option<Packet>> {
        let (total, parts) = self.extent();
        let Some(bytes) = self.link.unread_mut().get_mut(..total) else { return Ok(None) };
        self.sequence = bytes[3].wrapping_add(parts as u8);

        for part in 1..parts {
            let from = part * (HEAD_BYTES + PART_BYTES_MAX) + HEAD_BYTES;
            let end = total.min(from + PART_BYTES_MAX);
            bytes.copy_within(from..end, HEAD_BYTES + part * PART_BYTES_MAX);
        }
        let start = self.link.advance(total) + HEAD_BYTES;
        Ok(Some(Packet { start, end: start + total - parts * HEAD_BYTES }))
    }

    /// Waits for the next packet.
    #[inline]
    pub fn receive(&mut self) -> MyResult<Packet> {
        loop {
            if let Some(packet) = self.take()? {
                return Ok(packet);
            }
            self.fill(None)?;
        }
    }

    #[inline]
    pub fn body(&self, packet: Packet) -> &[u8] {
        self.link.at(packet.start..packet.end)
    }

    /// Reads what has arrived, waiting up to `wait` for the first of it. Returns how many bytes.
    pub fn fill(&mut self, wait: Option<Duration>) -> MyResult<usize> {
        Ok(self.link.read(self.extent().0, wait)?)
    }

    /// The bytes that the next packet is known to take, and in how many parts.
    #[inline]
    fn extent(&self) -> (usize, usize) {
        let (mut total, mut parts) = (0, 0);

        loop {
            let Some(&[low, middle, high, _]) = self.unread().get(total..total + HEAD_BYTES) else {
                return (total + HEAD_BYTES, parts);
            };
            let length = u32::from_le_bytes([low, middle, high, 0]) as usize;
            (total, parts) = (total + HEAD_BYTES + length, parts + 1);

            if length < PART_BYTES_MAX {
                return (total, parts);
            }
        }
    }
}

/// Writes `bytes` after their length.
#[inline]
pub fn put_counted(output: &mut impl BufMut, bytes: &[u8]) {
    match bytes.len() as u64 {
        length @ ..0xFB => output.put_u8(length as u8),
        length @ ..0x1_0000 => output.put_uint_le(length << 8 | 0xFC, 3),
        length @ ..0x100_0000 => output.put_uint_le(length << 8 | 0xFD, 4),
        length => {
            output.put_u8(0xFE);
            output.put_u64_le(length);
        }
    }
    output.put_slice(bytes);
}

/// Takes little-endian fields off the front of a packet. Running out is an error, never a panic.
#[derive(Debug, Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn bytes(&mut self, count: usize) -> MyResult<&'a [u8]> {
        match self.0.split_off(..count) {
            Some(bytes) => Ok(bytes),
            None => Err(MyError::Protocol("a packet that ends too soon")),
        }
    }

    /// An unsigned number of up to eight bytes.
    #[inline]
    pub fn uint(&mut self, bytes: usize) -> MyResult<u64> {
        Ok(self.bytes(bytes)?.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte)))
    }

    #[inline]
    pub fn u8(&mut self) -> MyResult<u8> {
        Ok(self.uint(1)? as u8)
    }

    #[inline]
    pub fn u16(&mut self) -> MyResult<u16> {
        Ok(self.uint(2)? as u16)
    }

    #[inline]
    pub fn u32(&mut self) -> MyResult<u32> {
        Ok(self.uint(4)? as u32)
    }

    #[inline]
    pub fn u64(&mut self) -> MyResult<u64> {
        self.uint(8)
    }

    /// A number whose first byte tells its width.
    #[inline]
    pub fn length(&mut self) -> MyResult<u64> {
        match self.u8()? {
            0xFC => self.uint(2),
            0xFD => self.uint(3),
            0xFE => self.uint(8),
            small => Ok(small.into()),
        }
    }

    /// Bytes that follow their length.
    #[inline]
    pub fn counted(&mut self) -> MyResult<&'a [u8]> {
        let length = self.length()?;
        self.bytes(usize::try_from(length).unwrap_or(usize::MAX))
    }

    /// Text that ends with a zero byte, or with the packet.
    pub fn text(&mut self) -> MyResult<&'a str> {
        let text = self.bytes(memchr::memchr(0, self.0).unwrap_or(self.0.len()))?;
        self.0.split_off_first();
        str::from_utf8(text).map_err(|_| MyError::Protocol("a name that is not UTF-8"))
    }
}
