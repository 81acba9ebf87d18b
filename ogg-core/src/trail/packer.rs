//! Turns records into the bytes of one trail file: one by one if it is plain, and else in blocks.
//!
//! The records of a block have the RBAs from the block's own on, one each, and the last ends where
//! the block does. So an RBA that lies just past the last record moves when its block is closed.

use super::block::{self, Codec};
use super::{FileHeader, Record, TrailError};
use crate::position::Rba;
use crate::wallet::Wallet;

/// Enough to compress well, and little enough to stay in the processor's cache.
const RUN_BYTES: usize = 128 << 10;

#[derive(Debug)]
pub struct Packer {
    codec: Option<Codec>,
    /// The bytes that are ready for the file, and the RBA at which they go.
    ready: Vec<u8>,
    ready_start: u64,
    /// The records of the open block.
    run: Vec<u8>,
    run_records: usize,
}

impl Packer {
    /// Begins a file with `header`.
    pub fn new(header: &FileHeader, wallet: &Wallet) -> Result<Self, TrailError> {
        let mut ready = Vec::new();
        Record::Header(header.clone().into()).encode(&mut ready)?;
        let codec = Codec::new(&header.packing, &ready, wallet)?;

        Ok(Self { ready, ..Self::resume(codec, Rba(0)) })
    }

    /// Goes on with a file that ends at `end`.
    pub(super) fn resume(codec: Option<Codec>, end: Rba) -> Self {
        Self { codec, ready: Vec::new(), ready_start: end.0, run: Vec::new(), run_records: 0 }
    }

    /// Where the next record goes, unless the block is closed first.
    #[inline]
    pub fn rba(&self) -> Rba {
        Rba(self.ready_start + (self.ready.len() + self.run_records) as u64)
    }

    /// The most that the file can have grown to once `bytes` more of records are in it.
    #[inline]
    pub(super) fn size_with(&self, bytes: usize) -> u64 {
        let open = if self.codec.is_some() { self.run.len() + block::OVERHEAD_BYTES } else { 0 };
        self.ready_start + (self.ready.len() + open + bytes) as u64
    }

    #[inline]
    pub fn push(&mut self, record: &Record<'_>) -> Result<(), TrailError> {
        if self.codec.is_none() {
            return record.encode(&mut self.ready);
        }
        // The block's checksum covers it, and one of its own would not compress.
        self.run_records += 1;
        record.encode_unchecked(&mut self.run)
    }

    /// Whether the open block is due to be closed.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.run.len() >= RUN_BYTES
    }

    pub fn close_block(&mut self) -> Result<(), TrailError> {
        if let Some(codec) = self.codec.as_ref().filter(|_| self.run_records > 0) {
            let start = Rba(self.ready_start + self.ready.len() as u64);
            codec.pack(&self.run, self.run_records, start, &mut self.ready)?;

            self.run.clear();
            self.run.shrink_to(2 * RUN_BYTES);
            self.run_records = 0;
        }
        Ok(())
    }

    /// The bytes to write next. They do not include the open block.
    #[inline]
    pub fn ready(&self) -> &[u8] {
        &self.ready
    }

    pub(super) fn is_plain(&self) -> bool {
        self.codec.is_none()
    }

    /// Counts bytes that went to the file directly, while none were ready.
    pub(super) fn skip(&mut self, bytes: usize) {
        self.ready_start += bytes as u64;
    }

    /// Forgets the bytes that were ready, and keeps room for `capacity` more.
    pub fn mark_written(&mut self, capacity: usize) {
        self.ready_start += self.ready.len() as u64;
        self.ready.clear();
        self.ready.shrink_to(capacity);
    }
}
