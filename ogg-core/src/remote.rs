//! The two ends of a pump's connection, as each names the other.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub const DEFAULT_MANAGER_PORT: u16 = 7809;

const HOST_CHARS_MAX: usize = 253;
const PEER_CHARS_MAX: usize = 40;

/// A Manager that trails are sent to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RemoteHost {
    pub name: HostName,
    pub port: u16,
}

/// As RMTHOST spells it.
impl fmt::Display for RemoteHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, MGRPORT {}", self.name, self.port)
    }
}

/// A name in lower case, or an address without brackets.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct HostName(String);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("That is not a host. Give a name or an IP address alone, and the port after MGRPORT.")]
pub struct BadHostName;

impl HostName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for HostName {
    type Err = BadHostName;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => Ok(Self(address.to_string())),
            Err(_) => plain_name(text, HOST_CHARS_MAX).map(Self).ok_or(BadHostName),
        }
    }
}

impl TryFrom<String> for HostName {
    type Error = BadHostName;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What a receiving home calls a home that may send to it, in lower case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PeerName(String);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("A peer's name has up to {PEER_CHARS_MAX} letters, digits, dots, hyphens and underscores.")]
pub struct BadPeerName;

impl FromStr for PeerName {
    type Err = BadPeerName;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        plain_name(text, PEER_CHARS_MAX).map(Self).ok_or(BadPeerName)
    }
}

impl TryFrom<String> for PeerName {
    type Error = BadPeerName;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for PeerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

fn plain_name(text: &str, chars_max: usize) -> Option<String> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
    (is_plain && (1..=chars_max).contains(&text.len())).then(|| text.to_ascii_lowercase())
}
