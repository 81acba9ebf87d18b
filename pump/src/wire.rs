//! Frames over TLS. No frame is larger than a block, and no wait is longer than its owner allows.

use std::io::{self, BufRead, ErrorKind, IoSlice, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::protocol::{PREFIX_BYTES, prefix, read_prefix};

pub const BLOCK_BYTES: usize = 256 << 10;
const MESSAGE_BYTES_MAX: usize = 16 << 10;

const MESSAGE: u8 = b'M';
const BLOCK: u8 = b'B';
const COMPRESSED_BLOCK: u8 = b'Z';

/// How often a blocked call asks whether to go on waiting.
const TICK: Duration = Duration::from_millis(500);

/// Says whether a wait that has lasted this long may go on.
pub type Patience = Box<dyn Fn(Duration) -> bool + Send>;

pub enum Frame<M> {
    Message(M),
    /// Its bytes have been added to the stream.
    Block,
}

/// The other side has sent `what`, which no OpenGG does.
pub fn violation(what: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("it sent {what}"))
}

pub struct Wire {
    tls: rustls::Connection,
    socket: io::BufReader<Socket>,
    payload: Vec<u8>,
}

impl Wire {
    pub fn handshake(
        tls: impl Into<rustls::Connection>,
        stream: TcpStream,
        patience: Patience,
    ) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(TICK))?;
        stream.set_write_timeout(Some(TICK))?;

        let (mut tls, mut socket) = (tls.into(), Socket { stream, patience });
        while tls.is_handshaking() {
            tls.complete_io(&mut socket).map_err(plainly)?;
        }
        // One frame at a time is written, and then sent.
        tls.set_buffer_limit(None);
        let socket = io::BufReader::with_capacity(BLOCK_BYTES, socket);
        Ok(Self { tls, socket, payload: Vec::new() })
    }

    pub fn set_patience(&mut self, patience: Patience) {
        self.socket.get_mut().patience = patience;
    }

    pub fn check_patience(&self, waited: Duration) -> io::Result<()> {
        self.socket.get_ref().check_patience(waited)
    }

    pub fn put_message(&mut self, message: &impl Serialize) -> io::Result<()> {
        put(&mut self.tls, MESSAGE, &serde_json::to_vec(message)?)
    }

    /// `block` has at most `BLOCK_BYTES`.
    pub fn put_block(&mut self, block: &[u8], compress: bool) -> io::Result<()> {
        if compress {
            self.payload.resize(lz4_flex::block::get_maximum_output_size(BLOCK_BYTES), 0);
            let length = lz4_flex::block::compress_into(block, &mut self.payload)
                .map_err(io::Error::other)?;

            if length < block.len() {
                return put(&mut self.tls, COMPRESSED_BLOCK, &self.payload[..length]);
            }
        }
        put(&mut self.tls, BLOCK, block)
    }

    /// Sends the frames that have been put.
    pub fn flush(&mut self) -> io::Result<()> {
        while self.tls.wants_write() {
            self.tls.write_tls(self.socket.get_mut())?;
        }
        Ok(())
    }

    pub fn say(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.put_message(message)?;
        self.flush()
    }

    /// Waits for a frame. Where there is no `stream`, only a message will do.
    pub fn receive<M: DeserializeOwned>(
        &mut self,
        stream: Option<&mut Vec<u8>>,
    ) -> io::Result<Frame<M>> {
        let mut payload = std::mem::take(&mut self.payload);
        payload.clear();
        self.read(PREFIX_BYTES, &mut payload)?;
        let (kind, length) = read_prefix(std::array::from_fn(|at| payload[at]));
        payload.clear();

        let frame = match (kind, stream) {
            (MESSAGE, _) if length <= MESSAGE_BYTES_MAX => {
                self.read(length, &mut payload)?;
                // The parser's message is left out, as it may quote a secret.
                let message = serde_json::from_slice(&payload);
                Frame::Message(message.map_err(|_| violation("an unknown message"))?)
            }
            (BLOCK, Some(stream)) if length <= BLOCK_BYTES => {
                self.read(length, stream)?;
                Frame::Block
            }
            (COMPRESSED_BLOCK, Some(stream)) if length <= BLOCK_BYTES => {
                self.read(length, &mut payload)?;
                decompress(&payload, stream)?;
                Frame::Block
            }
            _ => return Err(violation("a frame that is too large or out of place")),
        };
        self.payload = payload;
        Ok(frame)
    }

    pub fn receive_message<M: DeserializeOwned>(&mut self) -> io::Result<M> {
        match self.receive(None)? {
            Frame::Message(message) => Ok(message),
            Frame::Block => unreachable!("there was no stream to put a block in"),
        }
    }

    /// Whether a frame has begun to arrive, or the connection has ended.
    pub fn has_input(&mut self) -> bool {
        let mut socket = [PollFd::new(self.socket.get_ref().stream.as_fd(), PollFlags::POLLIN)];

        !self.tls.wants_read()
            || !self.socket.buffer().is_empty()
            || poll(&mut socket, PollTimeout::ZERO).is_ok_and(|ready| ready > 0)
    }

    /// Lets the other side read our last word. Closing with input unread would reset the
    /// connection, and take that word back.
    pub fn linger(mut self, longest: Duration) {
        let until = Instant::now() + longest;
        self.set_patience(Box::new(move |_| Instant::now() < until));

        _ = self.socket.get_ref().stream.shutdown(Shutdown::Write);
        _ = io::copy(&mut self.socket, &mut io::sink());
    }

    /// Adds the next `length` bytes to `out`.
    fn read(&mut self, mut length: usize, out: &mut Vec<u8>) -> io::Result<()> {
        while length > 0 {
            let mut plain = self.tls.reader();

            match plain.fill_buf() {
                Ok([]) => return Err(plainly(ErrorKind::UnexpectedEof.into())),
                Ok(bytes) => {
                    let count = bytes.len().min(length);
                    out.extend_from_slice(&bytes[..count]);
                    plain.consume(count);
                    length -= count;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.tls.read_tls(&mut self.socket)?;
                    self.tls.process_new_packets().map_err(io::Error::other)?;
                }
                Err(error) => return Err(plainly(error)),
            }
        }
        Ok(())
    }
}

fn put(tls: &mut rustls::Connection, kind: u8, payload: &[u8]) -> io::Result<()> {
    let prefix = prefix(kind, payload.len() as u32);
    // With no limit on the buffer, all is taken.
    tls.writer().write_vectored(&[IoSlice::new(&prefix), IoSlice::new(payload)]).map(drop)
}

fn decompress(payload: &[u8], stream: &mut Vec<u8>) -> io::Result<()> {
    let start = stream.len();
    stream.resize(start + BLOCK_BYTES, 0);

    let length = lz4_flex::block::decompress_into(payload, &mut stream[start..])
        .map_err(|_| violation("a block that does not decompress"))?;
    stream.truncate(start + length);
    Ok(())
}

/// rustls describes the end of a connection with a link to its manual.
fn plainly(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::UnexpectedEof => io::Error::new(error.kind(), "the connection was closed"),
        _ => error,
    }
}

struct Socket {
    stream: TcpStream,
    patience: Patience,
}

impl Socket {
    fn check_patience(&self, waited: Duration) -> io::Result<()> {
        match (self.patience)(waited) {
            true => Ok(()),
            false => Err(io::Error::new(ErrorKind::TimedOut, "nothing came in time")),
        }
    }

    /// Asks before the first try too, so that a trickle of bytes cannot outlast a deadline.
    fn patiently(
        &self,
        mut call: impl FnMut(&TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let begun = Instant::now();

        loop {
            self.check_patience(begun.elapsed())?;

            match call(&self.stream) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                done => return done,
            }
        }
    }
}

impl Read for Socket {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.patiently(|mut stream| stream.read(bytes))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|mut stream| stream.write(bytes))
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        self.patiently(|mut stream| stream.write_vectored(parts))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
