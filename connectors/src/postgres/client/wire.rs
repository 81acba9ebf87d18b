//! The framing of the server's messages, which are read in place.

use std::io::{self, ErrorKind};
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use rustls::ClientConnection;

use super::address::Address;
use crate::net::Link;
use crate::postgres::error::{PgError, PgResult};

const MESSAGE_HEAD_BYTES: usize = 5;
const ENDS_TOO_SOON: PgError = PgError::Protocol("a message that ends too soon");

/// Where a message lies in the buffer, until the next read.
#[derive(Debug, Clone, Copy)]
pub struct Message {
    pub tag: u8,
    start: usize,
    end: usize,
}

pub struct Wire(Link);

impl Deref for Wire {
    type Target = Link;

    #[inline]
    fn deref(&self) -> &Link {
        &self.0
    }
}

impl DerefMut for Wire {
    #[inline]
    fn deref_mut(&mut self) -> &mut Link {
        &mut self.0
    }
}

impl Wire {
    pub fn connect(address: &Address) -> io::Result<Self> {
        match address.unix_socket() {
            Some(path) => Link::to_file(&path).map(Self),
            None => Link::to_host(&address.host, address.port, address.connect_timeout).map(Self),
        }
    }

    pub fn server_offers_tls(&mut self) -> PgResult<bool> {
        postgres_protocol::message::frontend::ssl_request(&mut self.output);
        self.flush()?;

        while self.read(1, None)? == 0 {}
        let answer = self.unread()[0];
        self.advance(1);

        match answer {
            b'S' => Ok(true),
            b'N' => Ok(false),
            // The server's way of saying that it cannot start a process just now.
            b'E' => Err(io::Error::from(ErrorKind::ConnectionRefused).into()),
            _ => Err(PgError::Protocol("an unknown greeting")),
        }
    }

    pub fn encrypt(self, session: ClientConnection) -> io::Result<Self> {
        self.0.encrypt(session).map(Self)
    }

    /// The next message, if all of it has been read already.
    #[inline]
    pub fn take(&mut self) -> PgResult<Option<Message>> {
        let Some(length) = self.next_length()? else { return Ok(None) };
        let Some(&[tag, ..]) = self.unread().get(..length) else { return Ok(None) };

        let start = self.advance(length);
        Ok(Some(Message { tag, start: start + MESSAGE_HEAD_BYTES, end: start + length }))
    }

    /// Waits for the next message.
    pub fn receive(&mut self) -> PgResult<Message> {
        loop {
            if let Some(message) = self.take()? {
                return Ok(message);
            }
            self.fill(None)?;
        }
    }

    #[inline]
    pub fn body(&self, message: Message) -> &[u8] {
        self.at(message.start..message.end)
    }

    /// Reads what has arrived, waiting up to `wait` for the first of it. Returns how many bytes.
    pub fn fill(&mut self, wait: Option<Duration>) -> PgResult<usize> {
        let wanted = self.next_length()?.unwrap_or(0);
        Ok(self.read(wanted, wait)?)
    }

    #[inline]
    fn next_length(&self) -> PgResult<Option<usize>> {
        let Some(&[_, length @ ..]) = self.unread().first_chunk::<MESSAGE_HEAD_BYTES>() else {
            return Ok(None);
        };
        match i32::from_be_bytes(length) {
            length @ 4.. => Ok(Some(1 + length as usize)),
            _ => Err(PgError::Protocol("a message of impossible length")),
        }
    }
}

/// Takes the fields of a message off its front. Running out is an error, never a panic.
#[derive(Debug, Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn bytes(&mut self, count: usize) -> PgResult<&'a [u8]> {
        match self.0.split_off(..count) {
            Some(bytes) => Ok(bytes),
            None => Err(ENDS_TOO_SOON),
        }
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> PgResult<[u8; N]> {
        let Some((array, rest)) = self.0.split_first_chunk() else { return Err(ENDS_TOO_SOON) };
        self.0 = rest;
        Ok(*array)
    }

    #[inline]
    pub fn u8(&mut self) -> PgResult<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> PgResult<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> PgResult<u32> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> PgResult<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// Text that ends with a zero byte.
    pub fn text(&mut self) -> PgResult<&'a str> {
        let length = memchr::memchr(0, self.0).unwrap_or(self.0.len());
        let text = &self.bytes(length + 1)?[..length];
        str::from_utf8(text).map_err(|_| PgError::Protocol("a name that is not UTF-8"))
    }
}
