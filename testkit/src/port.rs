//! TCP ports on loopback that stay ours while a server is down.

use std::fmt;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

/// Below the range from which the kernel gives ports to outgoing connections.
const CANDIDATES: Range<u16> = 20_000..32_000;

#[derive(Debug)]
pub struct Port {
    number: u16,
    /// The UDP port of the same number is a lock that tests in every process respect.
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let claim = |number| {
            let address = (Ipv4Addr::LOCALHOST, number);
            let _claim = UdpSocket::bind(address).ok()?;
            TcpListener::bind(address).ok().map(|_| Self { number, _claim })
        };

        CANDIDATES.map(|_| fastrand::u16(CANDIDATES)).find_map(claim).expect("a free port")
    }

    pub fn number(&self) -> u16 {
        self.number
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(f)
    }
}
