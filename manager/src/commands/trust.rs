//! PEER and RMTHOST: whom a home takes trails from, and whom it may send them to.

use ogg_core::home::Home;
use ogg_core::names::NameCase;
use ogg_core::pattern::NamePattern;
use ogg_core::remote::PeerName;
use ogg_pump::{Inflow, KnownHosts, Peers};

use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::link::{self, ManagerRequest};
use crate::{HostInfo, Outcome, PeerInfo, TrustReply, TrustRequest};

pub fn carry_out(home: &Home, request: TrustRequest) -> Result<TrustReply> {
    match request {
        TrustRequest::AddPeer(peer) => add_peer(home, peer),
        TrustRequest::InfoPeers(pattern) => peers(home, &pattern).map(TrustReply::Peers),
        TrustRequest::DeletePeer(peer) => {
            if !locked(home, || Ok(Peers::delete(home, &peer)?))? {
                return Err(Error::NoSuchPeer(peer));
            }
            tell_manager(home).map(|()| TrustReply::PeerDeleted(peer))
        }

        TrustRequest::AddHost { host, token } => locked(home, || {
            let mut hosts = KnownHosts::load(home)?;
            hosts.add(host.clone(), token);
            hosts.save(home)?;
            Ok(TrustReply::HostAdded(host))
        }),
        TrustRequest::InfoHosts(pattern) => hosts(home, &pattern).map(TrustReply::Hosts),
        TrustRequest::DeleteHost(host) => locked(home, || {
            let mut hosts = KnownHosts::load(home)?;

            if hosts.list().all(|(known, _)| *known != host) {
                return Err(Error::NoSuchHost(host));
            }
            hosts.delete(&host);
            hosts.save(home)?;
            Ok(TrustReply::HostDeleted(host))
        }),
    }
}

fn locked<T>(home: &Home, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let _lock = HomeLock::take(home)?;
    work()
}

fn add_peer(home: &Home, peer: PeerName) -> Result<TrustReply> {
    let Some(token) = locked(home, || Ok(Peers::add(home, &peer)?))? else {
        return Err(Error::PeerExists(peer));
    };

    // Nobody has seen the token, so the peer would be of no use.
    if let Err(error) = tell_manager(home) {
        locked(home, || Ok(Peers::delete(home, &peer)?))?;
        return Err(error);
    }
    Ok(TrustReply::PeerAdded { peer, token: token.word() })
}

/// A Manager that is down reads the peers when it starts.
fn tell_manager(home: &Home) -> Result<()> {
    match link::ask(home, &ManagerRequest::PeersChanged) {
        Ok(Outcome::Ok(())) | Err(Error::ManagerDown) => Ok(()),
        Ok(Outcome::Error(cause)) => Err(Error::Port(cause)),
        Err(error) => Err(error),
    }
}

fn peers(home: &Home, pattern: &str) -> Result<Vec<PeerInfo>> {
    let inflows: Vec<Inflow> = match link::ask(home, &ManagerRequest::Inflows) {
        Err(Error::ManagerDown) => Vec::new(),
        answer => answer?,
    };
    let describe = |(name, added): (&PeerName, _)| {
        let sending = inflows.iter().filter(|inflow| inflow.peer == *name).cloned().collect();
        PeerInfo { name: name.clone(), added, sending }
    };
    let peers = Peers::load(home)?;

    Ok(peers.list().filter(|(name, _)| matches(pattern, name)).map(describe).collect())
}

fn hosts(home: &Home, pattern: &str) -> Result<Vec<HostInfo>> {
    let hosts = KnownHosts::load(home)?;
    let named = hosts.list().filter(|(host, _)| matches(pattern, &host.name));

    Ok(named.map(|(host, added)| HostInfo { host: host.clone(), added }).collect())
}

fn matches(pattern: &str, name: &impl ToString) -> bool {
    NamePattern::glob(pattern).matches(&name.to_string(), NameCase::Ignored)
}
