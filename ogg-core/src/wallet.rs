//! The wallet: named, versioned master keys for encrypted trails, kept apart from the trails.
//!
//! A key's secret leaves this module only as keys derived from it, so it cannot be printed. A
//! version number is never given out twice, since a purged version stays listed without its secret.

use std::fmt;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use ring::{aead, hkdf, hmac};
use serde::{Deserialize, Serialize};

use crate::files::{self, FileError, OnFile};
use crate::home::{Home, Subdir};
use crate::position::Identity;
use crate::state_file::{self, StateError};
use crate::time::Timestamp;

const FILE_NAME: &str = "wallet";
const KEY_NAME_CHARS_MAX: usize = 64;

/// The name of a master key, held in upper case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct KeyName(String);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("That is not a key name. Use up to {KEY_NAME_CHARS_MAX} letters, digits, _ or -.")]
pub struct BadKeyName;

/// One version of one key, as a trail file's header names it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyId {
    pub name: KeyName,
    pub version: u32,
    /// Tells this key from one that was made elsewhere under the same name and version.
    pub fingerprint: Identity,
}

#[derive(Clone, Serialize, Deserialize)]
struct KeySecret(#[serde(with = "hex")] [u8; 32]);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MasterKey {
    pub id: KeyId,
    pub created: Timestamp,
    /// A deleted key is not used, but can be brought back until it is purged.
    pub deleted: bool,
    secret: Option<KeySecret>,
}

/// What a wallet holds. The versions of a key are in ascending order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Keys {
    pub keys: Vec<MasterKey>,
}

/// Where the keys are. They are read at each use, so a renewed key needs no restart.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wallet(PathBuf);

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error(transparent)]
    Wallet(#[from] StateError),

    #[error("Other users have access to the wallet. Run chmod 600 {}.", .0.display())]
    Exposed(PathBuf),

    #[error(
        "The wallet {} has no master key {name} to encrypt with. Run CREATE WALLET and ADD \
         MASTERKEY {name}, or copy the wallet from the host that has the key.",
        wallet.display()
    )]
    NoSuchKey { wallet: PathBuf, name: KeyName },

    #[error(
        "The wallet {} has no version {version} of master key {name} to hash with. Run CREATE \
         WALLET and ADD MASTERKEY {name}, or copy the wallet from the host that has the key.",
        wallet.display()
    )]
    NoHashingKey { wallet: PathBuf, name: KeyName, version: u32 },

    #[error(
        "The wallet {} does not have {key}. Copy the wallet from the host that has the key.",
        wallet.display()
    )]
    NoSuchVersion { wallet: PathBuf, key: KeyId },

    #[error(
        "The wallet {} has the wrong key as {key}: it was made apart from the one that is needed, \
         whose fingerprint is {}. Copy the wallet from the host that wrote the trail.",
        wallet.display(), key.fingerprint
    )]
    Wrong { wallet: PathBuf, key: KeyId },

    #[error(
        "The wallet has {0} marked as deleted. Run UNDELETE MASTERKEY {name} VERSION {version}.",
        name = .0.name, version = .0.version
    )]
    Deleted(KeyId),

    #[error("The wallet was purged of {0}. Only a copy of the wallet from before then has it.")]
    Purged(KeyId),
}

impl Wallet {
    pub fn of(home: &Home) -> Self {
        Self::in_folder(&home.subdir(Subdir::Wallet))
    }

    pub fn in_folder(folder: &Path) -> Self {
        Self(folder.join(FILE_NAME))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// `None` if the wallet has not been created.
    pub fn load(&self) -> Result<Option<Keys>, KeyError> {
        let found = files::if_present(fs::metadata(&self.0).on_file("examine", &self.0));

        match found.map_err(StateError::from)? {
            Some(file) if file.permissions().mode() & 0o077 != 0 => {
                Err(KeyError::Exposed(self.0.clone()))
            }
            _ => Ok(state_file::load(&self.0)?),
        }
    }

    pub fn save(&self, keys: &Keys) -> Result<(), FileError> {
        state_file::save(&self.0, keys)
    }

    /// The version of `name` that new files are encrypted with.
    pub fn current(&self, name: &KeyName) -> Result<KeyId, KeyError> {
        let current = self.load()?.unwrap_or_default().current(name).map(|key| key.id.clone());
        current.ok_or_else(|| KeyError::NoSuchKey { wallet: self.0.clone(), name: name.clone() })
    }

    /// The key that masks values, which tells nothing of those that encrypt trails.
    pub fn hashing_key(&self, name: &KeyName, version: u32) -> Result<hmac::Key, KeyError> {
        let keys = self.load()?.unwrap_or_default();
        let Some(key) = keys.versions(name).find(|key| key.id.version == version) else {
            let (wallet, name) = (self.0.clone(), name.clone());
            return Err(KeyError::NoHashingKey { wallet, name, version });
        };
        key.derive(b"OpenGG keyed hash", b"", hmac::HMAC_SHA256)
    }

    /// An AES-256-GCM key that depends on the master key `id` and on every byte of `context`.
    pub(crate) fn derive(&self, id: &KeyId, context: &[u8]) -> Result<aead::UnboundKey, KeyError> {
        let keys = self.load()?.unwrap_or_default();
        let (wallet, key) = (self.0.clone(), id.clone());

        match keys.versions(&id.name).find(|found| found.id.version == id.version) {
            None => Err(KeyError::NoSuchVersion { wallet, key }),
            Some(found) if found.id != *id => Err(KeyError::Wrong { wallet, key }),
            Some(found) => found.derive(b"OpenGG trail file", context, &aead::AES_256_GCM),
        }
    }
}

/// The wallet under the working directory, which is the home.
impl Default for Wallet {
    fn default() -> Self {
        Self::in_folder(Path::new(Subdir::Wallet.name()))
    }
}

impl Keys {
    pub fn versions(&self, name: &KeyName) -> impl Iterator<Item = &MasterKey> {
        self.keys.iter().filter(move |key| key.id.name == *name)
    }

    /// The newest version, unless it is deleted: an older one was retired, and stays so.
    pub fn current(&self, name: &KeyName) -> Option<&MasterKey> {
        self.versions(name).last().filter(|key| !key.deleted)
    }

    /// Makes the next version of `name`, or its first.
    pub fn generate(&mut self, name: &KeyName) -> KeyId {
        let secret = KeySecret(random());
        let version = self.versions(name).last().map_or(1, |key| key.id.version + 1);
        let id = KeyId { name: name.clone(), version, fingerprint: secret.fingerprint() };

        let (created, secret) = (Timestamp::now(), Some(secret));
        self.keys.push(MasterKey { id: id.clone(), created, deleted: false, secret });
        id
    }
}

impl MasterKey {
    pub fn is_purged(&self) -> bool {
        self.secret.is_none()
    }

    /// Forgets the secret for good.
    pub fn purge(&mut self) {
        (self.deleted, self.secret) = (true, None);
    }

    fn derive<Kind: hkdf::KeyType, Key: for<'a> From<hkdf::Okm<'a, Kind>>>(
        &self,
        purpose: &[u8],
        context: &[u8],
        kind: Kind,
    ) -> Result<Key, KeyError> {
        match &self.secret {
            None => Err(KeyError::Purged(self.id.clone())),
            Some(_) if self.deleted => Err(KeyError::Deleted(self.id.clone())),
            Some(secret) => {
                let salt = hkdf::Salt::new(hkdf::HKDF_SHA256, purpose);
                let (master, info) = (salt.extract(&secret.0), [context]);
                let derived = master.expand(&info, kind);
                Ok(derived.expect("one key is far less than HKDF can give").into())
            }
        }
    }
}

impl KeySecret {
    fn fingerprint(&self) -> Identity {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), b"OpenGG fingerprint");
        Identity(u64::from_be_bytes(tag.as_ref().as_chunks().0[0]))
    }
}

pub(crate) fn random<const BYTES: usize>() -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the kernel supplies random numbers");
    bytes
}

impl fmt::Debug for KeySecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("******")
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "version {} of master key {}", self.version, self.name)
    }
}

/// The key of a command or parameter that names none.
impl Default for KeyName {
    fn default() -> Self {
        Self("OGG_DEFAULT_MASTERKEY".to_owned())
    }
}

impl FromStr for KeyName {
    type Err = BadKeyName;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let well_formed = (1..=KEY_NAME_CHARS_MAX).contains(&text.len())
            && text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_' || c == b'-');
        well_formed.then(|| Self(text.to_ascii_uppercase())).ok_or(BadKeyName)
    }
}

impl TryFrom<String> for KeyName {
    type Error = BadKeyName;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for KeyName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
