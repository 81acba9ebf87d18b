//! Tokens, and what each side keeps of them.
//!
//! A token is a secret, by which the receiver knows its peer, and a pin, by which the peer knows
//! the receiver's certificate. The receiver stores only a hash of the secret.

use std::str::FromStr;

use ogg_core::files::{FileError, OnFile};
use ogg_core::home::Home;
use ogg_core::login::Secret;
use ogg_core::remote::{PeerName, RemoteHost};
use ogg_core::state_file::{self, StateError};
use ogg_core::time::Timestamp;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use crate::tls::Certificate;

/// Of each half of a token.
const HALF_BYTES: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    pub(crate) secret: Secret,
    pub(crate) pin: String,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "That is not a token. Give the {} characters that ADD PEER printed on the receiving host.",
    4 * HALF_BYTES
)]
pub struct BadToken;

impl Token {
    /// The word that an operator carries from one host to the other.
    pub fn word(&self) -> Secret {
        Secret::new(format!("{}{}", self.secret.reveal(), self.pin))
    }
}

impl FromStr for Token {
    type Err = BadToken;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 2 * HALF_BYTES];
        hex::decode_to_slice(word, &mut bytes).map_err(|_| BadToken)?;
        let (secret, pin) = bytes.split_at(HALF_BYTES);

        Ok(Self { secret: Secret::new(hex::encode(secret)), pin: hex::encode(pin) })
    }
}

pub(crate) fn fingerprint(bytes: &[u8]) -> String {
    hex::encode(&digest(&SHA256, bytes).as_ref()[..HALF_BYTES])
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Peer {
    pub name: PeerName,
    added: Timestamp,
    secret_hash: String,
}

/// Who may send trails to a home. Whoever changes it must hold the home's lock.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Peers {
    /// Made with the first peer, and kept for good, as every token pins it.
    pub(crate) certificate: Option<Certificate>,
    pub(crate) peers: Vec<Peer>,
}

impl Peers {
    pub fn load(home: &Home) -> Result<Self, StateError> {
        Ok(state_file::load(&home.peers())?.unwrap_or_default())
    }

    /// Each with the time when it was added.
    pub fn list(&self) -> impl Iterator<Item = (&PeerName, Timestamp)> {
        self.peers.iter().map(|peer| (&peer.name, peer.added))
    }

    /// `None` if the name is taken.
    pub fn add(home: &Home, name: &PeerName) -> Result<Option<Token>, StateError> {
        let (mut all, path) = (Self::load(home)?, home.peers());

        if all.peers.iter().any(|peer| peer.name == *name) {
            return Ok(None);
        }
        let certificate = match &mut all.certificate {
            Some(certificate) => certificate,
            none => none.insert(Certificate::generate().on_file("make the key for", &path)?),
        };
        let mut secret = [0; HALF_BYTES];
        getrandom::fill(&mut secret).expect("the kernel supplies random numbers");
        let token = Token { secret: Secret::new(hex::encode(secret)), pin: certificate.pin() };

        let secret_hash = fingerprint(token.secret.reveal().as_bytes());
        all.peers.push(Peer { name: name.clone(), added: Timestamp::now(), secret_hash });
        state_file::save(&path, &all)?;
        Ok(Some(token))
    }

    /// False if there is no such peer.
    pub fn delete(home: &Home, name: &PeerName) -> Result<bool, StateError> {
        let mut all = Self::load(home)?;
        let found = all.peers.extract_if(.., |peer| peer.name == *name).count() > 0;

        if found {
            state_file::save(&home.peers(), &all)?;
        }
        Ok(found)
    }

    /// Hashes are compared, so the time that this takes says nothing about a secret.
    pub(crate) fn holder_of(&self, secret: &Secret) -> Option<&Peer> {
        let hash = fingerprint(secret.reveal().as_bytes());
        self.peers.iter().find(|peer| peer.secret_hash == hash)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct KnownHost {
    host: RemoteHost,
    added: Timestamp,
    token: Token,
}

/// The hosts that a home has tokens for. Whoever changes it must hold the home's lock.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct KnownHosts(Vec<KnownHost>);

impl KnownHosts {
    pub fn load(home: &Home) -> Result<Self, StateError> {
        Ok(state_file::load(&home.remote_hosts())?.unwrap_or_default())
    }

    pub fn save(&self, home: &Home) -> Result<(), FileError> {
        state_file::save(&home.remote_hosts(), self)
    }

    /// Each with the time when its token was stored.
    pub fn list(&self) -> impl Iterator<Item = (&RemoteHost, Timestamp)> {
        self.0.iter().map(|known| (&known.host, known.added))
    }

    /// Replaces any token that the host had.
    pub fn add(&mut self, host: RemoteHost, token: Token) {
        self.delete(&host);
        self.0.push(KnownHost { host, added: Timestamp::now(), token });
    }

    pub fn delete(&mut self, host: &RemoteHost) {
        self.0.retain(|known| known.host != *host);
    }

    pub(crate) fn token(&self, host: &RemoteHost) -> Option<&Token> {
        self.0.iter().find(|known| known.host == *host).map(|known| &known.token)
    }
}
