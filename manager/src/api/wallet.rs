//! The commands on the wallet and its master keys, and their answers. None holds a key's secret.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use ogg_core::time::Timestamp;
use ogg_core::wallet::{KeyId, KeyName};
use serde::{Deserialize, Serialize};

use super::Effect;

/// Each variant names its command, then the variant of `WalletReply` that answers it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WalletRequest {
    /// CREATE WALLET: `Created`.
    Create,
    /// OPEN WALLET, which checks that it can be read: `Opened`.
    Open,
    /// PURGE WALLET: `Purged`. `force` takes keys that trail files still need, too.
    Purge { force: bool },
    /// ADD MASTERKEY: `Added`.
    Add(KeyName),
    /// RENEW MASTERKEY: `Renewed`.
    Renew(KeyName),
    /// INFO MASTERKEY, of every key if none is named: `Keys`.
    Info { name: Option<KeyName>, versions: RangeInclusive<u32> },
    /// DELETE MASTERKEY: `Deleted`.
    Delete { name: KeyName, versions: RangeInclusive<u32>, force: bool },
    /// UNDELETE MASTERKEY: `Undeleted`.
    Undelete { name: KeyName, versions: RangeInclusive<u32> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WalletReply {
    Created {
        path: PathBuf,
        effect: Effect,
    },
    Opened(PathBuf),
    Purged(Vec<KeyId>),
    Added(KeyId),
    Renewed(KeyId),
    /// By name, then by version.
    Keys(Vec<KeyInfo>),
    Deleted(Vec<KeyId>),
    Undeleted(Vec<KeyId>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyInfo {
    pub key: KeyId,
    pub created: Timestamp,
    pub status: KeyStatus,
    /// How many of the home's trail files are encrypted with it.
    pub files: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyStatus {
    /// New files are encrypted with it.
    Current,
    /// It is kept for the files that were.
    Available,
    Deleted,
    Purged,
}
