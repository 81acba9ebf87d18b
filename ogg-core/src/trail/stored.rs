//! Reads the frames of one trail file as they are stored, many at a time, and checks each before it
//! is handed out. A frame is a record, or a block of them.
//!
//! The caller says where the records end. No length read from the file is trusted beyond that, or
//! beyond the size of the file.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::{Damage, FRAME_BYTES, Kind, TrailError};
use crate::files::{FileError, OnFile};
use crate::position::Rba;

const BUFFER_BYTES: usize = 256 << 10;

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
pub(super) struct StoredFile {
    file: File,
    path: PathBuf,
    /// `buffer[..filled]` holds the file's bytes from `buffer_start` on.
    buffer: Vec<u8>,
    filled: usize,
    buffer_start: u64,
    next: u64,
}

impl StoredFile {
    /// Opens any file, at RBA 0.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let file = File::open(path).on_file("open trail file", path)?;
        Ok(Self {
            file,
            path: path.to_owned(),
            buffer: vec![],
            filled: 0,
            buffer_start: 0,
            next: 0,
        })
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

    /// Moves from a bad frame to the next good one, or else to `limit`.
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
        let offset = |rba: Rba| (rba.0 - self.buffer_start) as usize;
        &self.buffer[offset(frame.start)..offset(frame.end)]
    }

    pub fn damaged(&self, rba: Rba, damage: Damage) -> TrailError {
        TrailError::Damaged { path: self.path.clone(), rba, damage }
    }

    pub fn handle(&self) -> &File {
        &self.file
    }

    /// The `length` bytes at the read position.
    #[inline]
    fn load(&mut self, length: usize, limit: Rba) -> Result<&[u8], TrailError> {
        let end = self.next.saturating_add(length as u64);

        if end > limit.0 {
            return Err(self.damaged(self.rba(), Damage::CutShort));
        }
        if self.next < self.buffer_start || end > self.buffer_start + self.filled as u64 {
            self.fill_buffer(length, limit)?;
        }
        Ok(&self.buffer[(self.next - self.buffer_start) as usize..][..length])
    }

    fn fill_buffer(&mut self, length: usize, limit: Rba) -> Result<(), TrailError> {
        if length > BUFFER_BYTES && self.next + length as u64 > self.size()?.0 {
            return Err(self.damaged(self.rba(), Damage::CutShort));
        }
        let wanted = length.max((limit.0 - self.next).min(BUFFER_BYTES as u64) as usize);

        // The room that a very large record took is given back at the next ordinary one.
        if self.buffer.len() < wanted || self.buffer.len() > 64 * wanted.max(BUFFER_BYTES) {
            self.buffer = vec![0; wanted];
        }
        (self.buffer_start, self.filled) = (self.next, 0);

        while self.filled < length {
            let offset = self.buffer_start + self.filled as u64;

            match self.file.read_at(&mut self.buffer[self.filled..wanted], offset) {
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
pub(super) fn stated_length(frame: &[u8]) -> Option<u64> {
    let &[_, _, _, _, l0, l1, l2, l3, kind] = frame else { return None };
    Kind::from_byte(kind)?;
    Some(FRAME_BYTES as u64 + u64::from(u32::from_le_bytes([l0, l1, l2, l3])))
}
