//! Reads the records of one trail file, in large blocks, and checks each before it is handed out.
//!
//! The caller says where the records end. No length read from the file is trusted beyond that, or
//! beyond the size of the file.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Damage, FORMAT, FRAME_BYTES, FileHeader, Kind, Record, TrailError, TrailName};
use crate::files::{FileError, OnFile};
use crate::position::{Identity, Rba, Seqno};

const BLOCK_BYTES: usize = 256 << 10;
const HEADER_BYTES_MAX: u64 = 4096;

/// In a search through damage, a longer record is worth its checksum only if others follow it.
const GUESSED_BYTES_MAX: u64 = 4096;
const WITNESSES: usize = 4;

/// A record whose checksum holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Frame {
    pub kind: Kind,
    pub start: Rba,
    pub end: Rba,
}

#[derive(Debug)]
pub struct TrailFile {
    file: File,
    path: PathBuf,
    /// `block[..filled]` holds the file's bytes from `block_start` on.
    block: Vec<u8>,
    filled: usize,
    block_start: u64,
    next: u64,
}

impl TrailFile {
    /// Opens any file, at RBA 0.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let file = File::open(path).on_file("open trail file", path)?;
        Ok(Self { file, path: path.to_owned(), block: vec![], filled: 0, block_start: 0, next: 0 })
    }

    /// Opens a file of `trail`, if it exists, and checks that its header says the same.
    pub(super) fn open_member(
        trail: &TrailName,
        seqno: Seqno,
        identity: Option<Identity>,
    ) -> Result<Option<(Self, FileHeader)>, TrailError> {
        let Some(mut file) = crate::files::if_present(Self::open(&trail.file(seqno)))? else {
            return Ok(None);
        };
        let header = file.header()?;

        if header.seqno != seqno || identity.is_some_and(|identity| identity != header.trail) {
            return Err(TrailError::Replaced { path: file.path });
        }
        Ok(Some((file, header)))
    }

    /// Reads the header, and leaves the file at RBA 0.
    pub fn header(&mut self) -> Result<FileHeader, TrailError> {
        #[derive(Deserialize)]
        struct EveryFormat {
            format: u32,
        }

        self.seek(Rba(0));
        let first = self.next_frame(self.size()?.min(Rba(HEADER_BYTES_MAX)));
        self.seek(Rba(0));

        let body = match first {
            Ok(Some(frame)) if frame.kind == Kind::Header => &self.bytes(frame)[FRAME_BYTES..],
            Err(error @ TrailError::File(_)) => return Err(error),
            _ => &[],
        };
        match serde_json::from_slice(body) {
            Ok(EveryFormat { format }) if format > FORMAT => {
                Err(TrailError::TooNew { path: self.path.clone(), found: format })
            }
            _ => serde_json::from_slice(body).map_err(|_| self.damaged(Rba(0), Damage::NoHeader)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn size(&self) -> Result<Rba, FileError> {
        Ok(Rba(self.file.metadata().on_file("examine", &self.path)?.len()))
    }

    /// Where the next record starts.
    pub fn rba(&self) -> Rba {
        Rba(self.next)
    }

    pub fn seek(&mut self, rba: Rba) {
        self.next = rba.0;
    }

    /// The next record, or `None` at `limit`. After an error the file stays at the bad record.
    #[inline]
    pub fn next_frame(&mut self, limit: Rba) -> Result<Option<Frame>, TrailError> {
        let start = self.rba();
        if start >= limit {
            return Ok(None);
        }

        let &[c0, c1, c2, c3, l0, l1, l2, l3, kind] = self.load(FRAME_BYTES, limit)? else {
            unreachable!("load returns as many bytes as were asked for");
        };
        let kind = Kind::from_byte(kind).ok_or_else(|| self.damaged(start, Damage::Malformed))?;
        let length = FRAME_BYTES + u32::from_le_bytes([l0, l1, l2, l3]) as usize;

        if crc32c::crc32c(&self.load(length, limit)?[4..]) != u32::from_le_bytes([c0, c1, c2, c3]) {
            return Err(self.damaged(start, Damage::Checksum));
        }
        self.next += length as u64;
        Ok(Some(Frame { kind, start, end: self.rba() }))
    }

    /// Moves from a bad record to the next good one, or else to `limit`. This is for looking at a
    /// damaged file: what lay in between is lost, so nothing may be applied from there on.
    pub fn skip_damage(&mut self, limit: Rba) -> Result<(), TrailError> {
        let (bad, end) = (self.next, limit.min(self.size()?));

        // Damage is most often inside the body, which leaves the length true.
        if let Some(next) = self.stated_end(bad, end)
            && (next == end.0 || self.seek_record(next, end)?)
        {
            self.next = next;
            return Ok(());
        }
        for start in bad + 1..end.0.saturating_sub(FRAME_BYTES as u64 - 1) {
            self.next = start;
            let Some(length) = stated_length(self.load(FRAME_BYTES, end)?) else { continue };

            if start + length <= end.0
                && (length <= GUESSED_BYTES_MAX || self.has_witnesses(start + length, end))
                && self.seek_record(start, end)?
            {
                return Ok(());
            }
        }
        self.next = limit.0;
        Ok(())
    }

    /// Moves to `start`, and says whether a good record is there.
    fn seek_record(&mut self, start: u64, limit: Rba) -> Result<bool, TrailError> {
        self.next = start;
        let read = self.next_frame(limit);
        self.next = start;

        match read {
            Err(error @ TrailError::File(_)) => Err(error),
            read => Ok(matches!(read, Ok(Some(_)))),
        }
    }

    /// Whether several frames in a row, or all up to `limit`, look right from `start` on.
    fn has_witnesses(&self, start: u64, limit: Rba) -> bool {
        let follow = |at, _| if at == limit.0 { Some(at) } else { self.stated_end(at, limit) };
        (0..WITNESSES).try_fold(start, follow).is_some()
    }

    /// Where the frame at `start` says that it ends, if that can be true.
    fn stated_end(&self, start: u64, limit: Rba) -> Option<u64> {
        let mut frame = [0; FRAME_BYTES];
        self.file.read_exact_at(&mut frame, start).ok()?;
        Some(start + stated_length(&frame)?).filter(|end| *end <= limit.0)
    }

    /// The stored bytes of the frame that was read last.
    #[inline]
    pub fn bytes(&self, frame: Frame) -> &[u8] {
        let offset = |rba: Rba| (rba.0 - self.block_start) as usize;
        &self.block[offset(frame.start)..offset(frame.end)]
    }

    /// The content of the frame that was read last.
    #[inline]
    pub fn record(&self, frame: Frame) -> Result<Record<'_>, TrailError> {
        Record::decode(frame.kind, &self.bytes(frame)[FRAME_BYTES..])
            .ok_or_else(|| self.damaged(frame.start, Damage::Malformed))
    }

    pub(super) fn damaged(&self, rba: Rba, damage: Damage) -> TrailError {
        TrailError::Damaged { path: self.path.clone(), rba, damage }
    }

    pub(super) fn handle(&self) -> &File {
        &self.file
    }

    /// The `length` bytes at the read position.
    #[inline]
    fn load(&mut self, length: usize, limit: Rba) -> Result<&[u8], TrailError> {
        let end = self.next.saturating_add(length as u64);

        if end > limit.0 {
            return Err(self.damaged(self.rba(), Damage::CutShort));
        }
        if self.next < self.block_start || end > self.block_start + self.filled as u64 {
            self.read_block(length, limit)?;
        }
        Ok(&self.block[(self.next - self.block_start) as usize..][..length])
    }

    fn read_block(&mut self, length: usize, limit: Rba) -> Result<(), TrailError> {
        if length > BLOCK_BYTES && self.next + length as u64 > self.size()?.0 {
            return Err(self.damaged(self.rba(), Damage::CutShort));
        }
        let wanted = length.max((limit.0 - self.next).min(BLOCK_BYTES as u64) as usize);

        // The room that a very large record took is given back at the next ordinary one.
        if self.block.len() < wanted || self.block.len() > 64 * wanted.max(BLOCK_BYTES) {
            self.block = vec![0; wanted];
        }
        (self.block_start, self.filled) = (self.next, 0);

        while self.filled < length {
            let offset = self.block_start + self.filled as u64;

            match self.file.read_at(&mut self.block[self.filled..wanted], offset) {
                Ok(0) => return Err(self.damaged(self.rba(), Damage::CutShort)),
                Ok(count) => self.filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => Err(error).on_file("read", &self.path)?,
            }
        }
        Ok(())
    }
}

/// The length of a whole record by its first bytes, if they name a kind of record.
fn stated_length(frame: &[u8]) -> Option<u64> {
    let &[_, _, _, _, l0, l1, l2, l3, kind] = frame else { return None };
    Kind::from_byte(kind)?;
    Some(FRAME_BYTES as u64 + u64::from(u32::from_le_bytes([l0, l1, l2, l3])))
}
