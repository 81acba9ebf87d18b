//! The commands for peers and remote hosts, and their answers.

use ogg_core::login::Secret;
use ogg_core::remote::{PeerName, RemoteHost};
use ogg_core::time::Timestamp;
pub use ogg_pump::{Inflow, Token};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrustRequest {
    /// ADD PEER: `PeerAdded`.
    AddPeer(PeerName),
    /// INFO PEER: `Peers`. The name may hold wildcards.
    InfoPeers(String),
    /// DELETE PEER, which returns once the peer is cut off: `PeerDeleted`.
    DeletePeer(PeerName),
    /// ADD RMTHOST, which replaces any token that the host had: `HostAdded`.
    AddHost { host: RemoteHost, token: Token },
    /// INFO RMTHOST: `Hosts`. The name may hold wildcards.
    InfoHosts(String),
    /// DELETE RMTHOST: `HostDeleted`.
    DeleteHost(RemoteHost),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrustReply {
    /// The one reply that holds a secret. The token is stored nowhere on this host.
    PeerAdded {
        peer: PeerName,
        token: Secret,
    },
    Peers(Vec<PeerInfo>),
    PeerDeleted(PeerName),
    HostAdded(RemoteHost),
    Hosts(Vec<HostInfo>),
    HostDeleted(RemoteHost),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PeerInfo {
    pub name: PeerName,
    pub added: Timestamp,
    /// The trails that it is sending now.
    pub sending: Vec<Inflow>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HostInfo {
    pub host: RemoteHost,
    pub added: Timestamp,
}
