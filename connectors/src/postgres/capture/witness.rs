//! The proof that the log before a position is still the one that was read.
//!
//! A server whose files are put back from a copy keeps its identity and its timeline, and writes other
//! transactions at the same places. But its slot goes back with it, and so still holds the log from
//! before the two histories part. A position therefore names the last transaction that had changes.
//! If the slot is behind the position, that one must be found again, and no other after it.

use std::time::Duration;

use ogg_core::position::{Csn, SourcePosition};
use ogg_core::trail::Begin;

use super::feed::Received;
use super::pgoutput::{self, Message};
use super::stream::Stream;
use crate::postgres::client::Client;
use crate::postgres::error::{PgError, PgResult};
use crate::postgres::slot::{Slot, TIMELINE_BYTES};

/// A server that has had nothing to send for this long is asked how far it has read.
const QUIET: Duration = Duration::from_millis(10);

const NO_TRANSACTION: u32 = 0;

/// No transaction with changes commits between this and the position that carries it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Witness {
    csn: Csn,
    /// Of the id and the time of the transaction that commits there.
    fingerprint: u32,
}

impl Witness {
    #[inline]
    pub fn of(begin: &Begin) -> Self {
        let fingerprint = begin.committed.0 as u32 ^ (begin.xid as u32).reverse_bits();
        Self { csn: begin.csn, fingerprint: fingerprint.max(NO_TRANSACTION + 1) }
    }

    /// A position that carries none, as one that an operator chose, vouches for nothing before it.
    pub fn carried_by(position: &SourcePosition) -> Self {
        let stored = position.anchor.get(TIMELINE_BYTES..).and_then(<[u8]>::split_first_chunk);
        let Some((fingerprint, distance)) = stored else {
            return Self { csn: position.csn, fingerprint: NO_TRANSACTION };
        };
        let distance = distance.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));

        Self {
            csn: Csn::Lsn(position.csn.number().saturating_sub(distance)),
            fingerprint: u32::from_le_bytes(*fingerprint),
        }
    }

    /// Every commit in a trail has one, so the distance is stored without its high zeros.
    #[inline]
    pub fn added_to(self, position: &SourcePosition) -> SourcePosition {
        let distance = position.csn.number().saturating_sub(self.csn.number());
        let length = size_of::<u64>() - distance.leading_zeros() as usize / 8;
        let fingerprint = self.fingerprint.to_le_bytes();

        let anchor = [&position.anchor, &fingerprint[..], &distance.to_le_bytes()[..length]];
        SourcePosition { csn: position.csn, anchor: anchor.concat() }
    }
}

/// Reads from the witness up to its position, on a stream of its own that gives nothing.
pub struct Proof {
    stream: Stream,
    witness: Witness,
    resume: Csn,
    slot_position: Csn,
    /// The slot has not let the witness go, and it has not come yet.
    is_awaited: bool,
    is_in_stranger: bool,
}

impl Proof {
    /// A slot that has reached `resume` was told so by us, in this history.
    pub fn is_needed(resume: &SourcePosition, slot_position: Csn) -> bool {
        Witness::carried_by(resume).csn.max(slot_position) < resume.csn
    }

    pub fn begin(
        replication: Client,
        catalog: &mut Client,
        slot: &str,
        resume: &SourcePosition,
    ) -> PgResult<Self> {
        let (witness, mut stream) = (Witness::carried_by(resume), Stream::new(replication));
        stream.start_plainly(slot, witness.csn)?;

        // Only now that the slot is ours can nobody else move it.
        let slot = Slot::require(catalog, slot)?;
        slot.check_holds(resume.csn)?;
        let slot_position = slot.retention.acknowledged;

        Ok(Self {
            stream,
            witness,
            resume: resume.csn,
            slot_position,
            is_awaited: witness.fingerprint != NO_TRANSACTION && witness.csn >= slot_position,
            is_in_stranger: false,
        })
    }

    /// Reads a little further. True once the proof is complete.
    pub fn advance(&mut self) -> PgResult<bool> {
        if !self.stream.read(QUIET)? {
            self.stream.acknowledge(self.slot_position)?;
        }
        while let Some(message) = self.stream.take()? {
            let reached = match self.stream.open_message(message)? {
                Received::SentUpTo(end) => end,
                Received::Change { mut fields, .. } => {
                    match pgoutput::decode(fields.u8()?, fields)? {
                        Message::Begin(begin) => {
                            self.is_in_stranger = Witness::of(&begin) != self.witness;
                            self.is_awaited &= self.is_in_stranger;
                            begin.csn
                        }
                        Message::Commit { end } => end,
                        change if change.is_change() && self.is_in_stranger => {
                            return Err(self.gap("has changes that Extract never read"));
                        }
                        _ => continue,
                    }
                }
                Received::EndOfPiece | Received::Nothing => continue,
            };
            if reached >= self.resume {
                return self.conclude().map(|()| true);
            }
        }
        Ok(false)
    }

    fn conclude(&mut self) -> PgResult<()> {
        if self.is_awaited {
            return Err(self.gap("lacks the last transaction that Extract read"));
        }
        // So what has been proved need not be sent again.
        self.stream.acknowledge(self.resume)
    }

    fn gap(&self, finding: &str) -> PgError {
        PgError::Gap(format!(
            "the server's log before this group's checkpoint at {} {finding}, so it was restored \
             from a copy of its files or has lost commits",
            self.resume
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_witness_reads_back_from_any_distance() {
        let witness = Witness { csn: Csn::Lsn(4711), fingerprint: 7 };

        for distance in [0, 48, 256, 1 << 40] {
            let plain = SourcePosition { csn: Csn::Lsn(4711 + distance), anchor: vec![1, 0, 0, 0] };

            assert_eq!(Witness::carried_by(&witness.added_to(&plain)), witness);
            assert!(!Proof::is_needed(&plain, Csn::Lsn(0)));
        }
    }
}
