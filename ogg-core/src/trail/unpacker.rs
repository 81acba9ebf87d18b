//! Hands out the records inside the blocks of one file, as if they were stored one by one.
//!
//! A block is checked whole before any record of it is given. An RBA does not say which block it
//! lies in, so a place is found by stepping from block to block, from the nearest landmark.

use std::collections::BTreeSet;
use std::ops::Range;

use super::block::Codec;
use super::stored::{StoredFile, stated_length};
use super::{Damage, FRAME_BYTES, Frame, Kind, Packing, TrailError};
use crate::position::Rba;
use crate::wallet::Wallet;

const LANDMARK_SPACING_BYTES: u64 = 64 << 10;

#[derive(Debug)]
pub(super) struct Unpacker {
    packing: Packing,
    /// The file's first record as it is stored.
    header: Vec<u8>,
    /// Made at the first block, so that the header can be read without the key.
    codec: Option<Codec>,
    pub next: Rba,
    /// Where the unpacked block lies in the file.
    block: Range<Rba>,
    run: Vec<u8>,
    records: Vec<(Kind, Range<usize>)>,
    /// Places at which a block is known to start.
    landmarks: BTreeSet<Rba>,
}

impl Unpacker {
    pub fn new(packing: Packing, header: &[u8]) -> Self {
        Self {
            packing,
            header: header.to_vec(),
            codec: None,
            next: Rba(0),
            block: Rba(0)..Rba(0),
            run: Vec::new(),
            records: Vec::new(),
            landmarks: BTreeSet::new(),
        }
    }

    pub fn codec(&self, file: &StoredFile, wallet: &Wallet) -> Result<Option<Codec>, TrailError> {
        Codec::new(&self.packing, &self.header, wallet)
            .map_err(|cause| TrailError::Locked { path: file.path().to_owned(), cause })
    }

    #[inline]
    pub fn next_frame(
        &mut self,
        file: &mut StoredFile,
        wallet: &Wallet,
        limit: Rba,
    ) -> Result<Option<Frame>, TrailError> {
        let start = self.next;
        if start >= limit {
            return Ok(None);
        }
        if !self.block.contains(&start) {
            self.unpack(file, wallet, limit)?;
        }
        let index = (start.0 - self.block.start.0) as usize;
        let Some(&(kind, _)) = self.records.get(index) else {
            return Err(TrailError::NotARecord { path: file.path().to_owned(), rba: start });
        };

        self.next = if index + 1 == self.records.len() { self.block.end } else { Rba(start.0 + 1) };
        Ok(Some(Frame { kind, start, end: self.next }))
    }

    /// The bytes of the frame that was read last.
    #[inline]
    pub fn bytes(&self, frame: Frame) -> &[u8] {
        &self.run[self.records[(frame.start.0 - self.block.start.0) as usize].1.clone()]
    }

    /// Moves from a bad block to the next good one, or else to `limit`.
    pub fn skip_damage(&mut self, file: &mut StoredFile, limit: Rba) -> Result<(), TrailError> {
        file.seek(self.next);
        file.skip_damage(limit)?;
        self.next = file.rba();
        self.landmarks.insert(self.next);
        Ok(())
    }

    /// Unpacks the block that `next` lies in. The header counts as a block of one record.
    fn unpack(
        &mut self,
        file: &mut StoredFile,
        wallet: &Wallet,
        limit: Rba,
    ) -> Result<(), TrailError> {
        let frame = self.find_block(file, limit)?;

        if frame.start > Rba(0) && self.codec.is_none() {
            self.codec = self.codec(file, wallet)?;
        }
        let run = match self.codec.as_ref().filter(|_| frame.start > Rba(0)) {
            Some(codec) => codec.unpack(frame.kind, &file.bytes(frame)[FRAME_BYTES..], frame.start),
            None => Ok(self.header.clone()),
        };
        let run = run.map_err(|damage| file.damaged(frame.start, damage))?;
        let records = split(&run, (frame.end.0 - frame.start.0) as usize)
            .ok_or_else(|| file.damaged(frame.start, Damage::Malformed))?;

        (self.block, self.run, self.records) = (frame.start..frame.end, run, records);
        Ok(())
    }

    fn find_block(&mut self, file: &mut StoredFile, limit: Rba) -> Result<Frame, TrailError> {
        let mut landmark = self.landmarks.range(..=self.next).next_back().map_or(Rba(0), |it| *it);
        let after_last = Some(self.block.end).filter(|end| *end <= self.next);
        file.seek(landmark.max(after_last.unwrap_or_default()));

        while let Some(frame) = file.next_frame(limit)? {
            if frame.start.0 >= landmark.0 + LANDMARK_SPACING_BYTES {
                landmark = frame.start;
                self.landmarks.insert(landmark);
            }
            if frame.end > self.next {
                return Ok(frame);
            }
        }
        unreachable!("the place that is sought lies before the limit")
    }
}

/// The records of a run. `None` unless they fill it, and are at least one and at most `count_max`.
fn split(run: &[u8], count_max: usize) -> Option<Vec<(Kind, Range<usize>)>> {
    let (mut records, mut start) = (Vec::new(), 0);

    while records.len() < count_max {
        let frame = run.get(start..start + FRAME_BYTES)?;
        let kind = Kind::from_byte(*frame.last()?).filter(|kind| !kind.is_block())?;
        let end = start + stated_length(frame)? as usize;
        records.push((kind, start..end));

        if end == run.len() {
            return Some(records);
        }
        start = end;
    }
    None
}
