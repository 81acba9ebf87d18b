//! The control protocol: one JSON request and one JSON reply for each connection to a Unix socket.
//!
//! Only the home's owner can connect. Requests are bounded in size and time, and each has a thread
//! of its own, so a garbled or endless one harms nobody else.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::geteuid;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::files::{self, FileError, OnFile};

const REQUEST_BYTES_MAX: u64 = 1 << 20;
const REQUEST_TIME_MAX: Duration = Duration::from_secs(5);
const CLIENTS_MAX: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("Nothing is listening on {}.", .0.display())]
    NotListening(PathBuf),
    #[error("No reply came from {} in time. The process may be stuck: see its report.", .0.display())]
    TimedOut(PathBuf),
    #[error("The process behind {} ended without a reply. See ggserr.log.", .0.display())]
    NoReply(PathBuf),
    #[error("The request was refused: {0}")]
    Refused(String),
    #[error(transparent)]
    File(#[from] FileError),
}

/// Sends one request and waits for its reply, without end if there is no `timeout`.
pub fn ask<Reply: DeserializeOwned>(
    socket: &Path,
    request: &impl Serialize,
    timeout: Option<Duration>,
) -> Result<Reply, ControlError> {
    use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound, WouldBlock};

    let exchange = || {
        let stream = through_folder(socket, |path| UnixStream::connect(path))?;
        stream.set_read_timeout(timeout)?;
        send(&stream, request)?;

        let mut line = Vec::new();
        BufReader::new(stream).read_until(b'\n', &mut line)?;
        Ok::<_, io::Error>(line)
    };
    let line = match exchange().map_err(|error| (error.kind(), error)) {
        Ok(line) if line.ends_with(b"\n") => line,
        Ok(_) | Err((BrokenPipe | ConnectionReset, _)) => {
            return Err(ControlError::NoReply(socket.to_owned()));
        }
        Err((NotFound | ConnectionRefused, _)) => {
            return Err(ControlError::NotListening(socket.to_owned()));
        }
        Err((WouldBlock, _)) => return Err(ControlError::TimedOut(socket.to_owned())),
        Err((_, error)) => Err(error).on_file("talk to", socket)?,
    };

    serde_json::from_slice::<Result<Reply, String>>(&line)
        .on_file("understand the reply from", socket)?
        .map_err(ControlError::Refused)
}

/// Answers requests on a socket until the process ends. Dropping it removes the socket, once the
/// replies under way have had a moment to go out.
#[derive(Debug)]
pub struct Server {
    socket: PathBuf,
    clients: Arc<()>,
}

impl Server {
    /// The caller must hold the lock that makes `socket` its own: a stale one is replaced.
    pub fn start<Request, Reply>(
        socket: &Path,
        answer: impl Fn(Request) -> Reply + Send + Sync + 'static,
    ) -> Result<Self, FileError>
    where
        Request: DeserializeOwned,
        Reply: Serialize,
    {
        files::remove(socket)?;
        let listener =
            through_folder(socket, |path| UnixListener::bind(path)).on_file("listen on", socket)?;
        fs::set_permissions(socket, Permissions::from_mode(0o600)).on_file("protect", socket)?;

        let clients = Arc::new(());
        let (counter, answer) = (Arc::downgrade(&clients), Arc::new(answer));

        thread::spawn(move || {
            for stream in listener.incoming().flatten().filter(is_from_owner) {
                let Some(client) = counter.upgrade() else { return };

                if Arc::strong_count(&client) > CLIENTS_MAX {
                    _ = send(&stream, &Err::<(), _>("too many requests are under way"));
                    continue;
                }
                let answer = Arc::clone(&answer);

                // If no thread can be had, the client sees its connection close.
                _ = thread::Builder::new().spawn(move || {
                    _ = send(&stream, &receive(&stream).map(&*answer));
                    drop(client);
                });
            }
        });
        Ok(Self { socket: socket.to_owned(), clients })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.socket);
        let deadline = Instant::now() + Duration::from_millis(200);

        while Arc::strong_count(&self.clients) > 1 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

/// A socket's address holds about a hundred bytes, so it is reached through its open folder.
fn through_folder<T>(socket: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(files::folder_of(socket))?;
    let short = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
    act(&short.join(socket.file_name().unwrap_or_default()))
}

fn is_from_owner(stream: &UnixStream) -> bool {
    getsockopt(stream, PeerCredentials)
        .is_ok_and(|peer| [0, geteuid().as_raw()].contains(&peer.uid()))
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');

    stream.set_write_timeout(Some(REQUEST_TIME_MAX))?;
    stream.write_all(&line)
}

fn receive<Request: DeserializeOwned>(stream: &UnixStream) -> Result<Request, String> {
    let deadline = Instant::now() + REQUEST_TIME_MAX;
    let mut line = Vec::new();

    BufReader::new(Until { stream, deadline }.take(REQUEST_BYTES_MAX))
        .read_until(b'\n', &mut line)
        .map_err(|_| format!("it did not arrive within {REQUEST_TIME_MAX:?}"))?;

    if line.len() as u64 == REQUEST_BYTES_MAX {
        return Err(format!("it is longer than {REQUEST_BYTES_MAX} bytes"));
    }
    // The parser's message is left out, as it may quote a password.
    serde_json::from_slice(&line).map_err(|_| {
        format!("it is not one that OpenGG {} knows. Use programs of one release.", crate::VERSION)
    })
}

/// Reads until a deadline, however slowly the bytes trickle in.
struct Until<'a> {
    stream: &'a UnixStream,
    deadline: Instant,
}

impl Read for Until<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A timeout of zero is refused, which is the error that we want.
        self.stream
            .set_read_timeout(Some(self.deadline.saturating_duration_since(Instant::now())))?;
        self.stream.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_requests_are_refused_and_good_ones_answered_however_deep_the_folder() {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("deep".repeat(50));
        fs::create_dir(&folder).unwrap();
        let socket = folder.join("X.sock");
        let server = Server::start(&socket, |number: u32| number + 1).unwrap();

        let _silent = through_folder(&socket, |path| UnixStream::connect(path)).unwrap();
        assert!(matches!(ask::<u32>(&socket, &"garbage", None), Err(ControlError::Refused(_))));
        assert!(ask::<u32>(&socket, &"9".repeat(2 << 20), None).is_err());
        assert_eq!(ask::<u32>(&socket, &41, None).unwrap(), 42);

        drop(server);
        assert!(matches!(ask::<u32>(&socket, &1, None), Err(ControlError::NotListening(_))));
    }
}
