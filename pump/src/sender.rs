//! The sending side of one remote trail. After any error it must be dropped, and the trail opened
//! again from the last mark that was confirmed.

use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use ogg_core::home::Home;
use ogg_core::position::{Identity, Seqno};
use ogg_core::remote::RemoteHost;
use ogg_core::state_file::StateError;
use ogg_core::trail::{LastCommit, Record, Storage, TrailError, TrailMark, TrailName, WriterSetup};

use crate::protocol::{self, Refusal, Reply, Request, VERSION};
use crate::trust::KnownHosts;
use crate::wire::{BLOCK_BYTES, Wire, violation};
use crate::{Errand, tls};

/// For each step of making a connection. START waits for the outcome of the first attempt.
const CONNECT_WAIT: Duration = Duration::from_secs(5);

/// How long a silent line may hold up a group that has been asked to stop.
const STOP_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub struct Route {
    pub host: RemoteHost,
    pub compress: bool,
    /// A line that stays silent this long, when an answer is due, is given up.
    pub timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Record(#[from] TrailError),

    #[error(
        "This home has no token for RMTHOST {0}. Run ADD PEER on that host, and then here: \
         ADD RMTHOST {0}, TOKEN and the word that it printed."
    )]
    NoToken(RemoteHost),

    #[error(
        "Cannot reach RMTHOST {host}: {cause}. Its Manager must be running, and opens the port \
         once it has a peer."
    )]
    Unreachable { host: RemoteHost, cause: io::Error },

    #[error("The connection to RMTHOST {host} was lost: {cause}.")]
    Lost { host: RemoteHost, cause: io::Error },

    #[error(
        "RMTHOST {0} shows another certificate than the one that its token was made with, so \
         nothing was sent. Check the host and port. If that home is new, run ADD PEER there, and \
         ADD RMTHOST here with the new token."
    )]
    Stranger(RemoteHost),

    #[error(
        "RMTHOST {0} does not know this home's token: it is mistyped, or its peer was deleted. Run \
         ADD PEER there, and ADD RMTHOST here with the new token."
    )]
    UnknownToken(RemoteHost),

    #[error(
        "RMTTRAIL {trail} on RMTHOST {host} was lost, replaced or rolled back: {cause} Going on \
         would leave a gap. Restore its files, or send it anew: remove what is left of it there; \
         here run DELETE RMTTRAIL and ADD RMTTRAIL, and move this group back to before the last \
         transaction that the trail's readers have done; then give each of them ALTER ..., \
         EXTSEQNO 0."
    )]
    TrailLost { host: RemoteHost, trail: TrailName, cause: String },

    #[error("RMTHOST {host} refuses: {cause}")]
    Refused { host: RemoteHost, cause: String, passing: bool },
}

impl SendError {
    /// Whether to try again, rather than stop and tell the operator.
    pub fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. } | Self::Lost { .. } | Self::Refused { passing: true, .. }
        )
    }
}

/// A connection on which both sides have shown who they are.
pub struct Connection {
    pub(crate) wire: Wire,
    route: Route,
    trail: TrailName,
}

impl Connection {
    /// While `stopping` holds, a silent line is soon given up.
    pub fn new(
        home: &Home,
        route: Route,
        trail: TrailName,
        stopping: impl Fn() -> bool + Send + 'static,
    ) -> Result<Self, SendError> {
        let (hosts, host) = (KnownHosts::load(home)?, route.host.clone());
        let token = hosts.token(&host).ok_or_else(|| SendError::NoToken(host.clone()))?;

        let handshake = || {
            let (tls, stream) = (tls::client(&token.pin)?, dial(&host)?);
            Wire::handshake(tls, stream, Box::new(|waited| waited < CONNECT_WAIT))
        };
        let wire = handshake().map_err(|cause| match tls::is_stranger(&cause) {
            true => SendError::Stranger(host.clone()),
            false => SendError::Unreachable { host: host.clone(), cause },
        })?;

        let timeout = route.timeout;
        let mut connection = Self { wire, route, trail };
        let hello = Request::Hello { version: VERSION, secret: token.secret.clone() };
        let Reply::Welcome = connection.ask(&hello)? else { return Err(connection.confused()) };

        connection.wire.set_patience(Box::new(move |waited| {
            waited < timeout && (waited < STOP_WAIT || !stopping())
        }));
        Ok(connection)
    }

    /// Has the receiver do `TrailWriter::open`. Also returns the end of the trail, and its last
    /// transaction if that lies past the checkpoint.
    pub fn open(
        mut self,
        setup: WriterSetup,
        writer: Identity,
    ) -> Result<(Sender, TrailMark, Option<LastCommit>), SendError> {
        let open = Request::Open { setup: Box::new(setup), writer };
        let Reply::Opened { end, last } = self.ask(&open)? else { return Err(self.confused()) };

        let sender = Sender {
            connection: self,
            stream: Vec::new(),
            asked: None,
            synced: end,
            released: None,
        };
        Ok((sender, end, last))
    }

    /// Returns whether the errand is done.
    pub fn run(&mut self, errand: Errand) -> Result<bool, SendError> {
        match self.ask(&Request::Errand(self.trail.clone(), errand))? {
            Reply::Errand { is_done } => Ok(is_done),
            _ => Err(self.confused()),
        }
    }

    fn ask(&mut self, request: &Request) -> Result<Reply, SendError> {
        self.wire.say(request).map_err(|cause| self.lost(cause))?;
        self.reply()
    }

    fn reply(&mut self) -> Result<Reply, SendError> {
        let refusal = match self.wire.receive_message().map_err(|cause| self.lost(cause))? {
            Reply::Refused(refusal) => refusal,
            reply => return Ok(reply),
        };
        let (host, trail) = (self.route.host.clone(), self.trail.clone());

        Err(match refusal {
            Refusal::UnknownToken => SendError::UnknownToken(host),
            Refusal::TrailLost(cause) => SendError::TrailLost { host, trail, cause },
            Refusal::Final(cause) => SendError::Refused { host, cause, passing: false },
            Refusal::Passing(cause) => SendError::Refused { host, cause, passing: true },
        })
    }

    fn lost(&self, cause: io::Error) -> SendError {
        SendError::Lost { host: self.route.host.clone(), cause }
    }

    fn confused(&self) -> SendError {
        self.lost(violation("a reply that is out of place"))
    }
}

fn dial(host: &RemoteHost) -> io::Result<TcpStream> {
    let mut attempt = Err(io::Error::new(ErrorKind::NotFound, "the name has no address"));

    for address in (host.name.as_str(), host.port).to_socket_addrs()? {
        attempt = attempt.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_WAIT));
    }
    attempt
}

pub struct Sender {
    pub(crate) connection: Connection,
    /// Records that have not been sent yet.
    stream: Vec<u8>,
    /// While an answer to `Confirm` is due, when the receiver was asked or last heard from.
    asked: Option<Instant>,
    synced: TrailMark,
    released: Option<Seqno>,
}

impl Sender {
    #[inline]
    pub fn append(&mut self, record: &Record<'_>) -> Result<(), SendError> {
        protocol::put_record(&mut self.stream, record)?;

        if self.stream.len() >= BLOCK_BYTES { self.flush() } else { Ok(()) }
    }

    /// Sends all records. The receiver syncs them, and lets its readers have them, unasked.
    pub fn flush(&mut self) -> Result<(), SendError> {
        self.send(None)
    }

    pub fn roll_over(&mut self) -> Result<(), SendError> {
        self.send(Some(&Request::RollOver))
    }

    pub fn store_as(&mut self, storage: Storage) -> Result<(), SendError> {
        self.send(Some(&Request::StoreAs(storage)))
    }

    /// Asks where the last whole transaction so far ends. Ask again only once that is answered.
    pub fn ask_confirmation(&mut self) -> Result<(), SendError> {
        self.send(Some(&Request::Confirm))?;
        self.asked = Some(Instant::now());
        Ok(())
    }

    /// The answer to the last question, if it has come. The remote trail is on disk up to there.
    pub fn confirmation(&mut self, wait: bool) -> Result<Option<TrailMark>, SendError> {
        self.listen(wait)?;

        if let Some(asked) = self.asked {
            let waited = self.connection.wire.check_patience(asked.elapsed());
            return waited.map(|()| None).map_err(|cause| self.connection.lost(cause));
        }
        Ok(Some(self.synced))
    }

    /// Says that a checkpoint in file `seqno` has been saved, so that earlier ones may be purged.
    pub fn release(&mut self, seqno: Seqno) -> Result<(), SendError> {
        match self.released.replace(seqno) == Some(seqno) {
            true => Ok(()),
            false => self.send(Some(&Request::Release(seqno))),
        }
    }

    /// Says goodbye, so that the receiver's log tells a stop from a failure.
    pub fn close(mut self) {
        _ = self.send(Some(&Request::Close));
    }

    /// Sends all records, and then `request`.
    fn send(&mut self, request: Option<&Request>) -> Result<(), SendError> {
        self.listen(false)?;
        let Connection { wire, route, .. } = &mut self.connection;

        let mut send = || {
            for block in self.stream.chunks(BLOCK_BYTES) {
                wire.flush()?;
                wire.put_block(block, route.compress)?;
            }
            request.iter().try_for_each(|request| wire.put_message(request))?;
            wire.flush()
        };
        if let Err(cause) = send() {
            // The receiver may have said why.
            self.listen(false)?;
            return Err(self.connection.lost(cause));
        }
        self.stream.clear();
        self.stream.shrink_to(2 * BLOCK_BYTES);
        Ok(())
    }

    /// Takes the replies that have come, and with `wait` the one that is due.
    fn listen(&mut self, wait: bool) -> Result<(), SendError> {
        while (wait && self.asked.is_some()) || self.connection.wire.has_input() {
            match self.connection.reply()? {
                Reply::Alive => self.asked = self.asked.map(|_| Instant::now()),
                Reply::Synced(mark) if self.asked.is_some() => {
                    (self.synced, self.asked) = (mark, None);
                    break;
                }
                _ => return Err(self.connection.confused()),
            }
        }
        Ok(())
    }
}
