//! Manager's port. It is open only while the home has a peer, and each connection has a thread.
//!
//! A caller has a few seconds to show a token. When too many are trying at once, the one that has
//! tried longest is dropped, so no crowd of silent callers keeps a peer out.

mod errands;
mod owner;
mod roster;
mod session;

use std::any::Any;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use ogg_core::files::{FileError, OnFile};
use ogg_core::home::Home;
use ogg_core::message::{Code, Message};
use ogg_core::names::GroupName;
use ogg_core::state_file::StateError;
use ogg_core::trail::{TrailError, TrailName};
use rustls::ServerConfig;
use socket2::{Domain, SockRef, Socket, Type};

pub use self::owner::Owner;
pub use self::roster::Inflow;
use self::roster::Roster;
use crate::TaskStep;
use crate::protocol::Refusal;
use crate::trust::Peers;

const BACKLOG: i32 = 1024;

/// A Manager that has just been killed may have the port a moment longer.
const PORT_WAIT: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// Whoever can reach the port must not be able to flush the event log.
const STRANGERS_LOGGED_PER_MINUTE: u32 = 20;

/// What the receiver needs of the Manager that it runs in. Errors are whole sentences.
pub trait Site: Send + Sync + 'static {
    fn log(&self, message: &Message);

    /// ACCESSRULE
    fn admits(&self, address: IpAddr) -> bool;

    /// The folders under which peers may write.
    fn output_folders(&self) -> Result<Vec<PathBuf>, String>;

    /// Keeps groups from being given trails, and files from being purged, while the result lives.
    /// `None` if an Extract of this home writes `trail`.
    fn reserve(&self, trail: &TrailName) -> Result<Option<Box<dyn Any>>, String>;

    /// RMTTASK. Returns whether the step is done.
    fn run_task(&self, replicat: &GroupName, step: TaskStep) -> Result<bool, String>;
}

#[derive(Debug, thiserror::Error)]
pub enum PortError {
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(
        "Manager cannot listen on port {port}: {cause}. Set another PORT in mgr.prm, and start \
         Manager again."
    )]
    Listen { port: u16, cause: io::Error },
}

/// Why a connection ends, other than with a goodbye.
#[derive(Debug, thiserror::Error)]
enum End {
    #[error("{0}.")]
    Line(#[from] io::Error),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl From<FileError> for End {
    fn from(error: FileError) -> Self {
        Refusal::Passing(error.to_string()).into()
    }
}

impl From<StateError> for End {
    fn from(error: StateError) -> Self {
        match error {
            StateError::File(error) => error.into(),
            _ => Refusal::Final(error.to_string()).into(),
        }
    }
}

impl From<TrailError> for End {
    fn from(error: TrailError) -> Self {
        let lost =
            |path: PathBuf, what: String| Refusal::TrailLost(format!("{} {what}.", path.display()));

        Self::Refused(match error {
            TrailError::File(_) | TrailError::Busy(_) => Refusal::Passing(error.to_string()),
            TrailError::Missing { path } => lost(path, "is missing".to_owned()),
            TrailError::Replaced { path } => lost(path, "belongs to another trail".to_owned()),
            TrailError::Damaged { path, rba, damage } => {
                lost(path, format!("is damaged at RBA {rba}, where {damage}"))
            }
            _ => Refusal::Final(error.to_string()),
        })
    }
}

pub struct Receiver {
    shared: Arc<Shared>,
    port: u16,
    listener: Mutex<Option<Arc<TcpListener>>>,
}

struct Shared {
    home: Home,
    site: Box<dyn Site>,
    roster: Roster,
    /// When the present minute began, and how many strangers were turned away in it.
    strangers: Mutex<(Instant, u32)>,
}

impl Receiver {
    /// The port stays closed until `refresh`.
    pub fn new(home: Home, port: u16, site: impl Site) -> Self {
        let (roster, strangers) = (Roster::default(), Mutex::new((Instant::now(), 0)));
        let shared = Arc::new(Shared { home, site: Box::new(site), roster, strangers });
        Self { shared, port, listener: Mutex::default() }
    }

    /// Reads the home's peers, and opens or closes the port to suit. When it returns, a peer that
    /// was deleted can write nothing more.
    pub fn refresh(&self) -> Result<(), PortError> {
        let (Shared { home, site, roster, .. }, port) = (&*self.shared, self.port);
        let mut listener = self.listener.lock().unwrap_or_else(PoisonError::into_inner);
        let peers = Peers::load(home)?;
        let certificate = peers.certificate.clone().filter(|_| !peers.peers.is_empty());
        roster.set_peers(peers);

        match (certificate, &*listener) {
            (Some(certificate), None) => {
                let tls = certificate.server().on_file("use the key in", &home.peers())?;
                let open = self.listen(tls).map_err(|cause| PortError::Listen { port, cause })?;
                *listener = Some(open);
                site.log(&Message::info(
                    Code::PORT_OPENED,
                    format!("Port {port} is open to peers."),
                ));
            }
            (None, Some(open)) => {
                _ = SockRef::from(&**open).shutdown(Shutdown::Both);
                *listener = None;
                site.log(&Message::info(Code::PORT_CLOSED, format!("Port {port} is closed.")));
            }
            _ => {}
        }
        Ok(())
    }

    /// The trails that are being received.
    pub fn inflows(&self) -> Vec<Inflow> {
        self.shared.roster.inflows()
    }

    fn listen(&self, tls: Arc<ServerConfig>) -> io::Result<Arc<TcpListener>> {
        let deadline = Instant::now() + PORT_WAIT;
        let listener = loop {
            match bind(self.port) {
                Err(error) if error.kind() == ErrorKind::AddrInUse && Instant::now() < deadline => {
                    thread::sleep(RETRY_PAUSE);
                }
                bound => break Arc::new(bound?),
            }
        };
        let (shared, accepting) = (Arc::clone(&self.shared), Arc::clone(&listener));

        thread::Builder::new().spawn(move || shared.accept(&accepting, &tls))?;
        Ok(listener)
    }
}

/// For IPv4 and IPv6 at once, where the host has both.
fn bind(port: u16) -> io::Result<TcpListener> {
    let (socket, any): (_, IpAddr) = match Socket::new(Domain::IPV6, Type::STREAM, None) {
        Ok(socket) => (socket.set_only_v6(false).map(|()| socket)?, Ipv6Addr::UNSPECIFIED.into()),
        Err(_) => (Socket::new(Domain::IPV4, Type::STREAM, None)?, Ipv4Addr::UNSPECIFIED.into()),
    };
    socket.set_reuse_address(true)?;
    socket.bind(&SocketAddr::new(any, port).into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

impl Shared {
    /// Returns when the listener is shut down.
    fn accept(self: Arc<Self>, listener: &TcpListener, tls: &Arc<ServerConfig>) {
        loop {
            let (stream, address) = match listener.accept() {
                Ok((stream, from)) => (stream, from.ip().to_canonical()),
                Err(error) if error.kind() == ErrorKind::InvalidInput => return,
                Err(_) => {
                    thread::sleep(RETRY_PAUSE);
                    continue;
                }
            };
            if !self.site.admits(address) {
                self.log_stranger(address, &"an ACCESSRULE denies it.");
                continue;
            }
            let (shared, tls) = (Arc::clone(&self), Arc::clone(tls));

            // With no descriptor or thread to spare, the caller is dropped, and tries again.
            if let Ok(seat) = self.roster.seat(&stream, address) {
                _ = thread::Builder::new()
                    .spawn(move || session::serve(&shared, seat, stream, tls));
            }
        }
    }

    fn log_stranger(&self, address: IpAddr, cause: &dyn std::fmt::Display) {
        let mut strangers = self.strangers.lock().unwrap_or_else(PoisonError::into_inner);
        let (since, count) = &mut *strangers;

        if since.elapsed() > Duration::from_mins(1) {
            (*since, *count) = (Instant::now(), 0);
        }
        let more = match STRANGERS_LOGGED_PER_MINUTE - *count {
            0 => return,
            1 => " No more are logged this minute.",
            _ => "",
        };
        *count += 1;
        let text = format!("A connection from {address} was turned away: {cause}{more}");
        self.site.log(&Message::warning(Code::CONNECTION_REFUSED, text));
    }
}
