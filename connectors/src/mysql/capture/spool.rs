//! The events of one transaction, held until its end says which of them count.
//!
//! The newest are in memory, and the rest in a file without a name.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Past this, memory is emptied into the file. It is also how much of the file is read at once.
const MEMORY_BYTES_MAX: usize = 4 << 20;

/// Each event is its kind, the length of its body, and the body.
const HEAD_BYTES: usize = 5;

#[derive(Debug, Default)]
pub struct Spool {
    memory: Vec<u8>,
    file: Option<File>,
    file_bytes: u64,
    /// While it is read: the next event in `memory`, and the next byte of the file.
    next: usize,
    file_next: u64,
    is_read: bool,
}

impl Spool {
    pub fn len(&self) -> u64 {
        self.file_bytes + self.memory.len() as u64
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory.capacity()
    }

    #[inline]
    pub fn push(&mut self, kind: u8, body: &[u8], folder: &Path) -> io::Result<()> {
        self.memory.push(kind);
        self.memory.extend_from_slice(&(body.len() as u32).to_le_bytes());
        self.memory.extend_from_slice(body);

        if self.memory.len() > MEMORY_BYTES_MAX { self.spill(folder) } else { Ok(()) }
    }

    pub fn spill(&mut self, folder: &Path) -> io::Result<()> {
        let file = self.file.take().map_or_else(|| tempfile::tempfile_in(folder), Ok)?;

        self.file.insert(file).write_all_at(&self.memory, self.file_bytes)?;
        self.file_bytes = self.len();
        self.memory = Vec::new();
        Ok(())
    }

    /// Goes back to a length that it had.
    pub fn truncate(&mut self, length: u64) {
        self.file_bytes = self.file_bytes.min(length);
        self.memory.truncate((length - self.file_bytes) as usize);
    }

    /// Empties it for the next transaction.
    pub fn clear(&mut self) {
        let mut memory = std::mem::take(&mut self.memory);
        memory.clear();
        memory.shrink_to(MEMORY_BYTES_MAX);
        *self = Self { memory, ..Self::default() };
    }

    /// Moves to the first event or the next, and gives its kind. Nothing may be added after this.
    #[inline]
    pub fn advance(&mut self) -> io::Result<Option<u8>> {
        if std::mem::replace(&mut self.is_read, true) {
            self.next += self.event_bytes();
        } else if let Some(file) = &self.file {
            file.write_all_at(&self.memory, self.file_bytes)?;
            self.file_bytes = self.len();
            self.memory.clear();
        }
        while self.memory.len() < self.next + self.event_bytes() {
            let (Some(file), left @ 1..) = (&self.file, self.file_bytes - self.file_next) else {
                return Ok(None);
            };
            self.memory.drain(..std::mem::take(&mut self.next));
            let (start, more) = (self.memory.len(), left.min(MEMORY_BYTES_MAX as u64));

            self.memory.resize(start + more as usize, 0);
            file.read_exact_at(&mut self.memory[start..], self.file_next)?;
            self.file_next += more;
        }
        Ok(Some(self.memory[self.next]))
    }

    /// That of the event that `advance` has moved to.
    #[inline]
    pub fn body(&self) -> &[u8] {
        &self.memory[self.next + HEAD_BYTES..self.next + self.event_bytes()]
    }

    /// As much as is known of it: its head alone, until that has been read.
    #[inline]
    fn event_bytes(&self) -> usize {
        let length = self.memory.get(self.next + 1..).and_then(<[u8]>::first_chunk);
        HEAD_BYTES + length.map_or(0, |length| u32::from_le_bytes(*length) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_come_back_from_memory_and_file_less_those_rolled_back() {
        let (mut spool, folder) = (Spool::default(), std::env::temp_dir());
        let events = [(1, 0), (2, 3 << 20), (3, 9 << 20), (4, 10)];

        for (kind, length) in events {
            spool.push(kind, &vec![kind; length], &folder).unwrap();
            let savepoint = spool.len();
            spool.push(9, &vec![9; length], &folder).unwrap();
            spool.truncate(savepoint);
        }
        for (kind, length) in events {
            assert_eq!(spool.advance().unwrap(), Some(kind));
            assert!(spool.body() == vec![kind; length]);
        }
        assert_eq!(spool.advance().unwrap(), None);
    }
}
