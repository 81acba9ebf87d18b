//! How a writer is asked to store its records, and what a file's header says of how they are.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{FileHeader, Kind, TrailError};
use crate::wallet::{self, KeyId, KeyName, Wallet};

/// The first format that has blocks, and with them compression and encryption.
pub const BLOCK_FORMAT: u32 = 2;

/// The default is a plain trail.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Storage {
    pub compressed: bool,
    /// The master key to encrypt with. Each new file takes its newest version.
    pub key: Option<KeyName>,
    /// The format to write. It is raised to the oldest that can do what is asked.
    pub format: Option<u32>,
    /// Each host has its own, so it is never sent.
    #[serde(skip)]
    pub wallet: Wallet,
}

/// How the records of one file are stored.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Packing {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<Compression>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encryption: Option<Box<Encryption>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    Lz4,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Encryption {
    pub key: KeyId,
    /// The file's own key is derived from its header, which this makes unlike any other.
    #[serde(with = "hex")]
    salt: [u8; 32],
}

impl Storage {
    /// What gives files like the one that has `header`.
    pub fn like(header: &FileHeader) -> Self {
        Self {
            compressed: header.packing.compression.is_some(),
            key: header.packing.key().map(|key| key.name.clone()),
            format: Some(header.format),
            wallet: Wallet::default(),
        }
    }

    pub fn needs_blocks(&self) -> bool {
        self.compressed || self.key.is_some()
    }

    /// The format that is written.
    pub fn format(&self) -> u32 {
        let oldest = if self.needs_blocks() { BLOCK_FORMAT } else { 1 };
        self.format.unwrap_or(oldest).max(oldest)
    }

    /// For one new file.
    pub fn packing(&self) -> Result<Packing, TrailError> {
        let key = self.key.as_ref().map(|name| self.wallet.current(name)).transpose()?;

        Ok(Packing {
            compression: self.compressed.then_some(Compression::Lz4),
            encryption: key.map(|key| Box::new(Encryption { key, salt: wallet::random() })),
        })
    }

    /// Whether a new file would be stored as the one with `header` is, so that it can go on.
    pub(super) fn suits(&self, header: &FileHeader) -> Result<bool, TrailError> {
        let wanted = self.packing()?;

        Ok(header.format == self.format()
            && header.packing.compression == wanted.compression
            && header.packing.key() == wanted.key())
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Lz4 => "LZ4",
        })
    }
}

impl Packing {
    pub fn key(&self) -> Option<&KeyId> {
        self.encryption.as_ref().map(|encryption| &encryption.key)
    }

    /// The kind of everything after the header. `None` in a plain file.
    pub(super) fn block_kind(&self) -> Option<Kind> {
        let compressed = self.compression.map(|_| Kind::Compressed);
        self.encryption.as_ref().map(|_| Kind::Encrypted).or(compressed)
    }
}
