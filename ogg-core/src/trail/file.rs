//! Reads the records of one trail file, whether it is plain, compressed or encrypted.
//!
//! The header alone says which it is. A block in a plain file is damage, and so is a plain record
//! among blocks.

use std::fs::File;
use std::path::Path;

use serde::Deserialize;

use super::block::Codec;
use super::stored::StoredFile;
use super::unpacker::Unpacker;
use super::{Damage, FORMAT, FRAME_BYTES, FileHeader, Frame, Kind, Record, TrailError, TrailName};
use crate::files::{self, FileError};
use crate::position::{Identity, Rba, Seqno};
use crate::wallet::Wallet;

const HEADER_BYTES_MAX: u64 = 4096;

#[derive(Debug)]
pub struct TrailFile {
    stored: StoredFile,
    /// `None` in a plain file.
    blocks: Option<Box<Unpacker>>,
    wallet: Wallet,
}

impl TrailFile {
    /// Opens any file, at RBA 0. One without a valid header is taken as plain.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let stored = StoredFile::open(path)?;
        let mut file = Self { stored, blocks: None, wallet: Wallet::default() };

        match file.header() {
            Err(TrailError::File(error)) => Err(error),
            _ => Ok(file),
        }
    }

    /// Opens a file of `trail`, if it exists, and checks that its header says the same.
    pub(super) fn open_member(
        trail: &TrailName,
        seqno: Seqno,
        identity: Option<Identity>,
        wallet: &Wallet,
    ) -> Result<Option<(Self, FileHeader)>, TrailError> {
        let Some(mut file) = files::if_present(Self::open(&trail.file(seqno)))? else {
            return Ok(None);
        };
        let header = file.header()?;

        if header.seqno != seqno || identity.is_some_and(|identity| identity != header.trail) {
            return Err(TrailError::Replaced { path: file.path().to_owned() });
        }
        Ok(Some((Self { wallet: wallet.clone(), ..file }, header)))
    }

    /// Reads the header, which needs no key, and leaves the file at RBA 0.
    pub fn header(&mut self) -> Result<FileHeader, TrailError> {
        #[derive(Deserialize)]
        struct EveryFormat {
            format: u32,
        }

        self.stored.seek(Rba(0));
        let first = self.stored.next_frame(self.size()?.min(Rba(HEADER_BYTES_MAX)));
        self.seek(Rba(0));

        let bytes = match first {
            Ok(Some(frame)) if frame.kind == Kind::Header => self.stored.bytes(frame),
            Err(error @ TrailError::File(_)) => return Err(error),
            _ => return Err(self.damaged(Rba(0), Damage::NoHeader)),
        };
        let body = &bytes[FRAME_BYTES..];

        if let Ok(EveryFormat { format }) = serde_json::from_slice(body)
            && format > FORMAT
        {
            return Err(TrailError::TooNew { path: self.path().to_owned(), found: format });
        }
        let header: FileHeader =
            serde_json::from_slice(body).map_err(|_| self.damaged(Rba(0), Damage::NoHeader))?;

        if self.blocks.is_none() && header.packing.block_kind().is_some() {
            self.blocks = Some(Box::new(Unpacker::new(header.packing.clone(), bytes)));
        }
        Ok(header)
    }

    /// Proves the header of an encrypted file, by opening the block that was written with it. It
    /// leaves the file at RBA 0.
    pub(super) fn authenticate(&mut self) -> Result<(), TrailError> {
        if self.header()?.packing.encryption.is_some() {
            for _header_and_source in 0..2 {
                self.next_frame(Rba(u64::MAX))?;
            }
            self.seek(Rba(0));
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        self.stored.path()
    }

    pub fn size(&self) -> Result<Rba, FileError> {
        self.stored.size()
    }

    /// Where the next record starts.
    #[inline]
    pub fn rba(&self) -> Rba {
        self.blocks.as_ref().map_or(self.stored.rba(), |blocks| blocks.next)
    }

    pub fn seek(&mut self, rba: Rba) {
        match &mut self.blocks {
            Some(blocks) => blocks.next = rba,
            None => self.stored.seek(rba),
        }
    }

    /// The next record, or `None` at `limit`. After an error the file stays at the bad record.
    #[inline]
    pub fn next_frame(&mut self, limit: Rba) -> Result<Option<Frame>, TrailError> {
        if let Some(blocks) = &mut self.blocks {
            return blocks.next_frame(&mut self.stored, &self.wallet, limit);
        }
        match self.stored.next_frame(limit) {
            Ok(Some(frame)) if frame.kind.is_block() => {
                self.stored.seek(frame.start);
                Err(self.damaged(frame.start, Damage::Malformed))
            }
            read => read,
        }
    }

    /// Moves from a bad record to the next good one, or else to `limit`. This is for looking at a
    /// damaged file: what lay in between is lost, so nothing may be applied from there on.
    pub fn skip_damage(&mut self, limit: Rba) -> Result<(), TrailError> {
        match &mut self.blocks {
            Some(blocks) => blocks.skip_damage(&mut self.stored, limit),
            None => self.stored.skip_damage(limit),
        }
    }

    /// The bytes of the frame that was read last. One from a block has zero as its checksum.
    #[inline]
    pub fn bytes(&self, frame: Frame) -> &[u8] {
        match &self.blocks {
            Some(blocks) => blocks.bytes(frame),
            None => self.stored.bytes(frame),
        }
    }

    /// The content of the frame that was read last.
    #[inline]
    pub fn record(&self, frame: Frame) -> Result<Record<'_>, TrailError> {
        Record::decode(frame.kind, &self.bytes(frame)[FRAME_BYTES..])
            .ok_or_else(|| self.damaged(frame.start, Damage::Malformed))
    }

    /// What makes further blocks for this file. `None` if it is plain.
    pub(super) fn codec(&self) -> Result<Option<Codec>, TrailError> {
        self.blocks.as_ref().map_or(Ok(None), |blocks| blocks.codec(&self.stored, &self.wallet))
    }

    pub(super) fn damaged(&self, rba: Rba, damage: Damage) -> TrailError {
        self.stored.damaged(rba, damage)
    }

    pub(super) fn handle(&self) -> &File {
        self.stored.handle()
    }
}
