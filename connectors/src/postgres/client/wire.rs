//! The socket, and the framing of the server's messages on it.
//!
//! Messages are read in place from one buffer, and the caller decides when to read and how long to
//! wait. The buffer grows only as bytes really arrive, whatever length a message claims.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, ToSocketAddrs};
use std::os::fd::AsFd;
use std::time::Duration;

use bytes::BytesMut;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustls::ClientConnection;
use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};

use super::address::Address;
use crate::postgres::error::{PgError, PgResult};

const FIRST_BUFFER_BYTES: usize = 16 << 10;
/// A busy connection's buffer grows to this. Only a larger message makes it larger, for a while.
const BUFFER_BYTES: usize = 1 << 20;
const MESSAGE_HEAD_BYTES: usize = 5;

/// A peer that has vanished is noticed after about a minute.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(30);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
const KEEPALIVE_PROBES: u32 = 3;

/// Where a message lies in the buffer, until the next read.
#[derive(Debug, Clone, Copy)]
pub struct Message {
    pub tag: u8,
    start: usize,
    end: usize,
}

pub struct Wire {
    socket: BufReader<Socket>,
    tls: Option<Box<ClientConnection>>,
    /// `input[taken..filled]` is yet to be taken.
    input: Vec<u8>,
    taken: usize,
    filled: usize,
    /// Messages for the server, until `flush`.
    pub output: BytesMut,
}

impl Wire {
    pub fn connect(address: &Address) -> io::Result<Self> {
        Ok(Self {
            // rustls reads a few kilobytes at a time. Plain reads go around this buffer.
            socket: BufReader::with_capacity(0, open_socket(address)?),
            tls: None,
            input: vec![0; FIRST_BUFFER_BYTES],
            taken: 0,
            filled: 0,
            output: BytesMut::new(),
        })
    }

    /// Limits every blocking read, which the login uses so that a silent server cannot hold it.
    pub fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.socket.get_ref().set_read_timeout(timeout)
    }

    /// Asks for TLS. Exactly one byte is read, so nothing can be slipped in before the handshake.
    pub fn server_offers_tls(&mut self) -> PgResult<bool> {
        postgres_protocol::message::frontend::ssl_request(&mut self.output);
        self.flush()?;

        let mut answer = [0];
        self.socket.get_mut().read_exact(&mut answer)?;
        match &answer {
            b"S" => Ok(true),
            b"N" => Ok(false),
            // The server's way of saying that it cannot start a process just now.
            b"E" => Err(io::Error::from(ErrorKind::ConnectionRefused).into()),
            _ => Err(PgError::Protocol("an unknown greeting")),
        }
    }

    pub fn encrypt(self, mut session: ClientConnection) -> io::Result<Self> {
        let mut socket = self.socket.into_inner();

        while session.is_handshaking() {
            session.complete_io(&mut socket)?;
        }
        let socket = BufReader::with_capacity(BUFFER_BYTES / 4, socket);
        Ok(Self { socket, tls: Some(Box::new(session)), ..self })
    }

    pub fn hang_up(&self) {
        _ = self.socket.get_ref().shutdown(Shutdown::Both);
    }

    pub fn tls(&self) -> Option<&ClientConnection> {
        self.tls.as_deref()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let socket = self.socket.get_mut();

        match &mut self.tls {
            None => socket.write_all(&self.output)?,
            Some(session) => {
                let mut rest = &self.output[..];

                while !rest.is_empty() {
                    rest = &rest[session.writer().write(rest)?..];
                    while session.wants_write() {
                        session.write_tls(socket)?;
                    }
                }
            }
        }
        self.output.clear();
        if self.output.capacity() > 16 * BUFFER_BYTES {
            self.output = BytesMut::new();
        }
        Ok(())
    }

    /// The next message, if all of it has been read already.
    #[inline]
    pub fn take(&mut self) -> PgResult<Option<Message>> {
        let Some(length) = self.next_length()? else { return Ok(None) };

        if length > self.filled - self.taken {
            return Ok(None);
        }
        let (start, tag) = (self.taken, self.input[self.taken]);
        self.taken += length;
        Ok(Some(Message { tag, start: start + MESSAGE_HEAD_BYTES, end: self.taken }))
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
        &self.input[message.start..message.end]
    }

    /// Reads what has arrived, waiting up to `wait` for the first of it. Returns how many bytes.
    pub fn fill(&mut self, wait: Option<Duration>) -> PgResult<usize> {
        self.make_room()?;
        let room = &mut self.input[self.filled..];

        let count = match &mut self.tls {
            Some(session) => read_encrypted(session, &mut self.socket, room, wait)?,
            None if is_readable(&self.socket, wait)? => {
                not_closed(self.socket.get_mut().read(room))?
            }
            None => 0,
        };
        self.filled += count;
        Ok(count)
    }

    #[inline]
    fn next_length(&self) -> PgResult<Option<usize>> {
        let Some(&[_, length @ ..]) =
            self.input[self.taken..self.filled].first_chunk::<MESSAGE_HEAD_BYTES>()
        else {
            return Ok(None);
        };
        match i32::from_be_bytes(length) {
            length @ 4.. => Ok(Some(1 + length as usize)),
            _ => Err(PgError::Protocol("a message of impossible length")),
        }
    }

    fn make_room(&mut self) -> PgResult<()> {
        let size_max = self.next_length()?.unwrap_or(0).max(BUFFER_BYTES);
        let was_full = self.filled == self.input.len();

        if self.taken > 0 {
            self.input.copy_within(self.taken..self.filled, 0);
            (self.taken, self.filled) = (0, self.filled - self.taken);
        }
        if was_full && self.input.len() < size_max {
            let size = (2 * self.input.len()).min(size_max);
            self.input.reserve_exact(size - self.input.len());
            self.input.resize(size, 0);
        } else if self.input.len() > 16 * size_max && self.filled < size_max {
            self.input.truncate(size_max);
            self.input.shrink_to_fit();
        }
        Ok(())
    }
}

fn open_socket(address: &Address) -> io::Result<Socket> {
    if let Some(path) = address.unix_socket() {
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        return socket.connect(&SockAddr::unix(path)?).map(|()| socket);
    }
    let keepalive = TcpKeepalive::new()
        .with_time(KEEPALIVE_IDLE)
        .with_interval(KEEPALIVE_INTERVAL)
        .with_retries(KEEPALIVE_PROBES);
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());

    for candidate in (address.host.as_str(), address.port).to_socket_addrs()? {
        outcome =
            Socket::new(Domain::for_address(candidate), Type::STREAM, None).and_then(|socket| {
                socket.connect_timeout(&candidate.into(), address.connect_timeout)?;
                socket.set_tcp_nodelay(true)?;
                socket.set_tcp_keepalive(&keepalive)?;
                Ok(socket)
            });
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

fn read_encrypted(
    session: &mut ClientConnection,
    socket: &mut BufReader<Socket>,
    room: &mut [u8],
    wait: Option<Duration>,
) -> io::Result<usize> {
    let mut count = 0;

    while count < room.len() {
        match session.reader().read(&mut room[count..]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                if (count > 0 && socket.buffer().is_empty()) || !is_readable(socket, wait)? {
                    break;
                }
                not_closed(session.read_tls(socket))?;
                session.process_new_packets().map_err(io::Error::other)?;
            }
            // The server's last words come before the end of the stream.
            Ok(0) | Err(_) if count > 0 => break,
            read => count += not_closed(read)?,
        }
    }
    Ok(count)
}

/// With no `wait`, the read itself does the waiting.
fn is_readable(socket: &BufReader<Socket>, wait: Option<Duration>) -> io::Result<bool> {
    let Some(wait) = wait.filter(|_| socket.buffer().is_empty()) else { return Ok(true) };
    let mut watched = [PollFd::new(socket.get_ref().as_fd(), PollFlags::POLLIN)];

    match poll(&mut watched, PollTimeout::try_from(wait).unwrap_or(PollTimeout::MAX)) {
        Err(Errno::EINTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

fn not_closed(read: io::Result<usize>) -> io::Result<usize> {
    match read {
        Ok(0) => Err(io::Error::new(ErrorKind::UnexpectedEof, "the server closed it")),
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(0),
        Err(error) if error.kind() == ErrorKind::WouldBlock => Err(ErrorKind::TimedOut.into()),
        other => other,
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
            None => Err(PgError::Protocol("a message that ends too soon")),
        }
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> PgResult<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.bytes(N)?);
        Ok(array)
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
