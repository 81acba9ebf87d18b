//! A socket, perhaps encrypted, and the buffer in which an engine's messages are read in place.
//!
//! The caller decides when to read and how long to wait. The buffer grows only as bytes really
//! arrive, whatever length a message claims.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, ToSocketAddrs};
use std::ops::Range;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use ogg_core::process::Peer;
use rustls::ClientConnection;
use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};

const FIRST_BUFFER_BYTES: usize = 16 << 10;
/// A busy connection's buffer grows to this. Only a larger message makes it larger, for a while.
const BUFFER_BYTES: usize = 1 << 20;

/// A peer that has vanished is noticed after about a minute.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(30);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
const KEEPALIVE_PROBES: u32 = 3;

/// No keepalive is sent while bytes are unacknowledged, and the kernel repeats those for a quarter of
/// an hour. This limit covers that case.
const UNACKNOWLEDGED_MAX: Duration = Duration::from_secs(60);

/// The kernel also applies that limit to a server that is merely too busy to read. So it is lifted
/// from a connection that sends more without an answer than any server's socket will take.
const UNANSWERED_BYTES_MAX: usize = 32 << 10;

pub struct Link {
    socket: BufReader<Socket>,
    tls: Option<Box<ClientConnection>>,
    /// `input[taken..filled]` is yet to be taken.
    input: Vec<u8>,
    taken: usize,
    filled: usize,
    /// Sent since the last read. `None` without [`UNACKNOWLEDGED_MAX`].
    unanswered: Option<usize>,
    /// Is told when we wait for it: in a write, a blocking read, or any read after a write.
    peer: Arc<Peer>,
    is_answer_due: bool,
    /// Messages for the server, until `flush`.
    pub output: BytesMut,
}

impl Link {
    pub fn to_file(path: &Path) -> io::Result<Self> {
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.connect(&SockAddr::unix(path)?)?;
        Ok(Self::over(socket, path.display().to_string()))
    }

    pub fn to_host(host: &str, port: u16, timeout: Duration) -> io::Result<Self> {
        let socket = open_socket(host, port, timeout)?;
        Ok(Self { unanswered: Some(0), ..Self::over(socket, format!("{host}:{port}")) })
    }

    fn over(socket: Socket, place: String) -> Self {
        Self {
            // rustls reads a few kilobytes at a time. Plain reads go around this buffer.
            socket: BufReader::with_capacity(0, socket),
            tls: None,
            input: vec![0; FIRST_BUFFER_BYTES],
            taken: 0,
            filled: 0,
            unanswered: None,
            peer: Peer::at(place),
            is_answer_due: false,
            output: BytesMut::new(),
        }
    }

    /// Limits every blocking read, which the login uses so that a silent server cannot hold it.
    pub fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.socket.get_ref().set_read_timeout(timeout)
    }

    pub fn encrypt(self, mut session: ClientConnection) -> io::Result<Self> {
        if self.taken < self.filled {
            return Err(io::Error::new(ErrorKind::InvalidData, "plain text came ahead of it"));
        }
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
        self.unanswered = self.unanswered.map(|bytes| bytes + self.output.len());

        if self.unanswered.take_if(|bytes| *bytes > UNANSWERED_BYTES_MAX).is_some() {
            socket.set_tcp_user_timeout(None)?;
        }
        // In parts, so that a slow line does not count as silence.
        for part in self.output.chunks(BUFFER_BYTES) {
            let is_new_wait = self.peer.begin_wait();
            let written = match &mut self.tls {
                None => socket.write_all(part),
                Some(session) => write_encrypted(session, socket, part),
            };
            if is_new_wait {
                self.peer.end_wait();
            }
            written?;
            self.is_answer_due = true;
        }
        self.output.clear();
        if self.output.capacity() > 16 * BUFFER_BYTES {
            self.output = BytesMut::new();
        }
        Ok(())
    }

    /// What has been read and not yet taken.
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.input[self.taken..self.filled]
    }

    pub fn unread_mut(&mut self) -> &mut [u8] {
        &mut self.input[self.taken..self.filled]
    }

    /// Takes `count` unread bytes, and gives the place where they lie until the next read.
    #[inline]
    pub fn advance(&mut self, count: usize) -> usize {
        self.taken += count;
        self.taken - count
    }

    #[inline]
    pub fn at(&self, place: Range<usize>) -> &[u8] {
        &self.input[place]
    }

    /// Reads what has arrived, waiting up to `wait` for the first of it, and returns how many bytes.
    /// `wanted` is the length of the next message, as far as that is known.
    pub fn read(&mut self, wanted: usize, wait: Option<Duration>) -> io::Result<usize> {
        self.make_room(wanted.max(BUFFER_BYTES));
        let room = &mut self.input[self.filled..];

        let is_waiting = wait.is_none() || self.is_answer_due;
        if is_waiting {
            self.peer.begin_wait();
        }
        let read = match &mut self.tls {
            Some(session) => read_encrypted(session, &mut self.socket, room, wait),
            None if is_readable(&self.socket, wait)? => {
                not_closed(self.socket.get_mut().read(room))
            }
            None => Ok(0),
        };
        if is_waiting && !matches!(read, Ok(0)) {
            self.peer.end_wait();
            self.is_answer_due = false;
        }
        let count = read?;
        self.filled += count;
        self.unanswered = self.unanswered.map(|bytes| if count > 0 { 0 } else { bytes });
        Ok(count)
    }

    fn make_room(&mut self, size_max: usize) {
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
    }
}

fn open_socket(host: &str, port: u16, timeout: Duration) -> io::Result<Socket> {
    let keepalive = TcpKeepalive::new()
        .with_time(KEEPALIVE_IDLE)
        .with_interval(KEEPALIVE_INTERVAL)
        .with_retries(KEEPALIVE_PROBES);
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());

    for candidate in (host, port).to_socket_addrs()? {
        outcome =
            Socket::new(Domain::for_address(candidate), Type::STREAM, None).and_then(|socket| {
                socket.connect_timeout(&candidate.into(), timeout)?;
                socket.set_tcp_nodelay(true)?;
                socket.set_tcp_keepalive(&keepalive)?;
                socket.set_tcp_user_timeout(Some(UNACKNOWLEDGED_MAX))?;
                Ok(socket)
            });
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

fn write_encrypted(
    session: &mut ClientConnection,
    socket: &mut Socket,
    mut rest: &[u8],
) -> io::Result<()> {
    while !rest.is_empty() {
        rest = &rest[session.writer().write(rest)?..];
        while session.wants_write() {
            session.write_tls(socket)?;
        }
    }
    Ok(())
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

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use socket2::{SockFilter, SockRef};

    use super::*;

    /// The link, with its limit cut to a two-hundredth, and the server's end.
    fn connect() -> (Link, std::net::TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let link = Link::to_host("127.0.0.1", port, Duration::from_secs(60)).unwrap();

        let socket = link.socket.get_ref();
        socket.set_tcp_user_timeout(socket.tcp_user_timeout().unwrap().map(|it| it / 200)).unwrap();
        (link, listener.accept().unwrap().0)
    }

    #[test]
    fn a_server_that_vanishes_is_noticed_though_a_message_is_on_its_way() {
        const RETURN_CONSTANT: u16 = 6;

        let (mut link, server) = connect();
        let drop_every_packet = [SockFilter::new(RETURN_CONSTANT, 0, 0, 0)];
        SockRef::from(&server).attach_filter(&drop_every_packet).unwrap();

        link.output.extend_from_slice(b"commit");
        link.flush().unwrap();
        let error = link.read(1, Some(Duration::from_secs(30))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
    }

    #[test]
    fn a_server_that_is_too_busy_to_read_a_batch_is_waited_for() {
        let (mut link, mut server) = connect();
        link.output.resize(32 << 20, 0);

        let reader = std::thread::spawn(move || {
            std::thread::sleep(UNACKNOWLEDGED_MAX / 40);
            io::copy(&mut server, &mut io::sink()).unwrap()
        });
        link.flush().unwrap();
        drop(link);
        assert_eq!(reader.join().unwrap(), 32 << 20);
    }
}
