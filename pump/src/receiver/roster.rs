//! Who is connected, so that a connection can be cut from outside its own thread.
//!
//! A connection keeps its seat until it has let go of its trail, so whoever has waited for a seat to
//! be free finds the trail unlocked.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ogg_core::login::Secret;
use ogg_core::names::GroupName;
use ogg_core::position::Identity;
use ogg_core::remote::PeerName;
use ogg_core::time::Timestamp;
use ogg_core::trail::TrailName;
use serde::{Deserialize, Serialize};

use crate::trust::{Peer, Peers};

/// Each takes a thread and two of Manager's descriptors, of which it may have only 1024.
const STRANGERS_MAX: usize = 128;

/// A connection that was cut may be in the middle of a sync.
const LEAVE_WAIT: Duration = Duration::from_secs(5);

/// A trail that is being received.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inflow {
    pub peer: PeerName,
    pub address: IpAddr,
    pub group: GroupName,
    /// As the sender names it.
    pub trail: TrailName,
    pub since: Timestamp,
}

#[derive(Default, Clone)]
pub struct Roster(Arc<(Mutex<Seats>, Condvar)>);

#[derive(Default)]
struct Seats {
    peers: Peers,
    /// By order of arrival.
    callers: BTreeMap<u64, Caller>,
    arrivals: u64,
}

struct Caller {
    stream: TcpStream,
    address: IpAddr,
    is_cut: Arc<AtomicBool>,
    peer: Option<Peer>,
    writing: Option<Writing>,
}

pub struct Writing {
    /// With every link resolved.
    pub trail: TrailName,
    pub writer: Identity,
    pub inflow: Inflow,
}

impl Caller {
    fn cut(&self) {
        self.is_cut.store(true, Relaxed);
        _ = self.stream.shutdown(Shutdown::Both);
    }
}

impl Seats {
    /// The address with the most strangers loses its oldest, so a flood cuts off only itself.
    fn make_room_for_a_stranger(&self) {
        let strangers =
            || self.callers.values().filter(|it| it.peer.is_none() && !it.is_cut.load(Relaxed));
        let crowd =
            |caller: &&Caller| strangers().filter(|it| it.address == caller.address).count();

        if strangers().count() >= STRANGERS_MAX {
            strangers().rev().max_by_key(crowd).into_iter().for_each(Caller::cut);
        }
    }
}

impl Roster {
    pub fn seat(&self, stream: &TcpStream, address: IpAddr) -> io::Result<Seat> {
        let (stream, is_cut) = (stream.try_clone()?, Arc::<AtomicBool>::default());
        let mut seats = self.seats();

        seats.make_room_for_a_stranger();

        seats.arrivals += 1;
        let number = seats.arrivals;
        let caller =
            Caller { stream, address, is_cut: Arc::clone(&is_cut), peer: None, writing: None };
        seats.callers.insert(number, caller);
        Ok(Seat { roster: self.clone(), number, address, is_cut })
    }

    /// Cuts off whoever is a peer no longer.
    pub fn set_peers(&self, peers: Peers) {
        let mut seats = self.seats();
        seats.peers = peers;
        let known = seats.peers.peers.clone();

        drop(
            self.evict(seats, |caller| caller.peer.as_ref().is_some_and(|it| !known.contains(it))),
        );
    }

    pub fn inflows(&self) -> Vec<Inflow> {
        let seats = self.seats();
        seats.callers.values().filter_map(|it| Some(it.writing.as_ref()?.inflow.clone())).collect()
    }

    fn evict<'a>(
        &'a self,
        seats: MutexGuard<'a, Seats>,
        is_unwanted: impl Fn(&Caller) -> bool,
    ) -> MutexGuard<'a, Seats> {
        let any_left = |seats: &mut Seats| {
            let unwanted = seats.callers.values().filter(|caller| is_unwanted(caller));
            unwanted.inspect(|caller| caller.cut()).count() > 0
        };
        let waited = self.0.1.wait_timeout_while(seats, LEAVE_WAIT, any_left);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    fn seats(&self) -> MutexGuard<'_, Seats> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One connection's place in the roster.
pub struct Seat {
    roster: Roster,
    number: u64,
    pub address: IpAddr,
    pub is_cut: Arc<AtomicBool>,
}

impl Seat {
    /// `None` if no peer has that secret.
    pub fn identify(&self, secret: &Secret) -> Option<PeerName> {
        let mut seats = self.roster.seats();
        let peer = seats.peers.holder_of(secret)?.clone();

        seats.callers.get_mut(&self.number)?.peer = Some(peer.clone());
        Some(peer.name)
    }

    /// Takes a trail over from its writer's earlier connection, which is dead though it may not
    /// look so from here. False if another writer is connected to the trail.
    pub fn begin(&self, writing: Writing) -> bool {
        let is_same_writer = |caller: &Caller| {
            let other = caller.writing.as_ref().filter(|other| other.trail == writing.trail)?;
            Some(other.writer == writing.writer && other.inflow.peer == writing.inflow.peer)
        };
        let mut seats =
            self.roster.evict(self.roster.seats(), |caller| is_same_writer(caller) == Some(true));

        let is_free = seats.callers.values().all(|caller| is_same_writer(caller) != Some(false));
        if let Some(caller) = seats.callers.get_mut(&self.number).filter(|_| is_free) {
            caller.writing = Some(writing);
        }
        is_free
    }

    /// Says that the trail has been let go.
    pub fn end(&self) {
        self.roster.seats().callers.entry(self.number).and_modify(|caller| caller.writing = None);
        self.roster.0.1.notify_all();
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.roster.seats().callers.remove(&self.number);
        self.roster.0.1.notify_all();
    }
}
