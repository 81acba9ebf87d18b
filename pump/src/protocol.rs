//! What the two sides say to each other.
//!
//! After `Hello` and `Open`, the sender streams records, cut into blocks without regard to where one
//! ends. A record of any size thus passes in small frames, and takes room only as its bytes arrive.

use std::io;

use ogg_core::login::Secret;
use ogg_core::position::{Identity, Seqno};
use ogg_core::trail::{
    Kind, LastCommit, Record, Storage, TrailError, TrailMark, TrailName, WriterSetup,
};
use serde::{Deserialize, Serialize};

use crate::Errand;
use crate::wire::violation;

pub const VERSION: u32 = 1;

/// A kind and a length, before each frame and each record.
pub const PREFIX_BYTES: usize = 5;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Answered with `Welcome`.
    Hello {
        version: u32,
        secret: Secret,
    },
    /// Answered with `Opened`. A connection carries one trail.
    Open {
        setup: Box<WriterSetup>,
        writer: Identity,
    },
    /// In place of `Open`, and as often as needed. Answered with `Errand`.
    Errand(TrailName, Errand),
    /// Answered with `Synced`, for exactly the records before it.
    Confirm,
    RollOver,
    /// What follows is to be stored in another way, with the keys of the receiver's wallet.
    StoreAs(Storage),
    /// The sender's checkpoint is saved in this file, so recovery needs none before it.
    Release(Seqno),
    /// The sender is done.
    Close,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Welcome,
    Opened {
        end: TrailMark,
        last: Option<LastCommit>,
    },
    Synced(TrailMark),
    Errand {
        is_done: bool,
    },
    /// Records are arriving, so a sender behind a long queue need not think the line dead.
    Alive,
    /// The receiver's last word.
    Refused(Refusal),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    #[error("No peer has the token.")]
    UnknownToken,
    /// The trail does not reach the sender's checkpoint, or is another one.
    #[error("{0}")]
    TrailLost(String),
    /// Until an operator changes something.
    #[error("{0}")]
    Final(String),
    /// It may work later, as when a disk is full.
    #[error("{0}")]
    Passing(String),
}

pub fn prefix(kind: u8, length: u32) -> [u8; PREFIX_BYTES] {
    let [a, b, c, d] = length.to_le_bytes();
    [kind, a, b, c, d]
}

pub fn read_prefix([kind, length @ ..]: [u8; PREFIX_BYTES]) -> (u8, usize) {
    (kind, u32::from_le_bytes(length) as usize)
}

/// Records need no checksum here, since TLS has a better one.
#[inline]
pub fn put_record(stream: &mut Vec<u8>, record: &Record<'_>) -> Result<(), TrailError> {
    let start = stream.len();
    stream.extend_from_slice(&[0; PREFIX_BYTES]);
    record.encode_body(stream);

    let length = stream.len() - start - PREFIX_BYTES;
    let length = u32::try_from(length).map_err(|_| TrailError::RecordTooLarge(length))?;
    stream[start..][..PREFIX_BYTES].copy_from_slice(&prefix(record.kind() as u8, length));
    Ok(())
}

/// Takes a record off the front of `stream`, if all of it has arrived.
#[inline]
pub fn take_record<'a>(stream: &mut &'a [u8]) -> io::Result<Option<Record<'a>>> {
    let Some((&prefix, rest)) = stream.split_first_chunk() else { return Ok(None) };
    let (kind, length) = read_prefix(prefix);
    let kind = Kind::from_byte(kind).ok_or_else(|| violation("a record of an unknown kind"))?;
    let Some((body, rest)) = rest.split_at_checked(length) else { return Ok(None) };

    *stream = rest;
    Record::decode(kind, body).map(Some).ok_or_else(|| violation("a malformed record"))
}
