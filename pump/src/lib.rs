//! Carries a trail to another host.
//!
//! A `Sender` streams records over TLS to the `Receiver` in that host's Manager, which appends them
//! with an ordinary `TrailWriter`. The sender never waits for a block to arrive. Now and then it asks
//! how far the trail is synced, and only the answer may go into its checkpoint. `docs/pump.md`
//! describes the protocol.

mod errands;
mod protocol;
mod receiver;
mod sender;
#[cfg(test)]
mod tests;
mod tls;
mod trust;
mod wire;

pub use errands::{Errand, TaskStep};
pub use receiver::{Inflow, Owner, PortError, Receiver, Site};
pub use sender::{Connection, Route, SendError, Sender};
pub use trust::{BadToken, KnownHosts, Peers, Token};
