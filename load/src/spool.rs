//! Records that may be too many for memory, kept in an unnamed file that vanishes with the process.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ogg_core::files::{FileError, OnFile};

const BUFFER_BYTES: usize = 64 << 10;

pub struct Spool {
    folder: Arc<PathBuf>,
    file: Arc<File>,
    writer: BufWriter<Arc<File>>,
    /// Where the section that is being written begins and ends.
    start: u64,
    end: u64,
    count: u64,
}

impl Spool {
    pub fn new(folder: &Path) -> Result<Self, FileError> {
        let file = Arc::new(tempfile::tempfile_in(folder).on_file("make a file in", folder)?);
        let writer = BufWriter::with_capacity(BUFFER_BYTES, file.clone());

        Ok(Self { folder: folder.to_owned().into(), file, writer, start: 0, end: 0, count: 0 })
    }

    pub fn push(&mut self, record: &[u8]) -> Result<(), FileError> {
        let length = (record.len() as u64).to_le_bytes();
        self.end += (length.len() + record.len()) as u64;
        self.count += 1;

        let written = self.writer.write_all(&length).and_then(|()| self.writer.write_all(record));
        written.on_file("write to a file in", &self.folder)
    }

    /// The records that were pushed since the last cut.
    pub fn cut(&mut self) -> Result<Section, FileError> {
        self.writer.flush().on_file("write to a file in", &self.folder)?;
        let span = Span { file: self.file.clone(), start: self.start, end: self.end };
        let section = Section { folder: self.folder.clone(), span, count: self.count };

        (self.start, self.count) = (self.end, 0);
        Ok(section)
    }
}

/// A run of records, which any thread can read any number of times.
#[derive(Debug, Clone)]
pub struct Section {
    folder: Arc<PathBuf>,
    span: Span,
    count: u64,
}

impl Section {
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn records(&self) -> Records {
        let reader = BufReader::with_capacity(BUFFER_BYTES, self.span.clone());
        Records { folder: self.folder.clone(), reader, left: self.count }
    }
}

#[derive(Debug, Clone)]
struct Span {
    file: Arc<File>,
    start: u64,
    end: u64,
}

impl Read for Span {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (buffer.len() as u64).min(self.end - self.start) as usize;
        let count = self.file.read_at(&mut buffer[..wanted], self.start)?;

        self.start += count as u64;
        Ok(count)
    }
}

pub struct Records {
    folder: Arc<PathBuf>,
    reader: BufReader<Span>,
    left: u64,
}

impl Records {
    /// False after the last.
    pub fn read_into(&mut self, record: &mut Vec<u8>) -> Result<bool, FileError> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(false) };
        self.left = left;

        let mut read = || {
            let mut length = [0; 8];
            self.reader.read_exact(&mut length)?;
            record.resize(u64::from_le_bytes(length) as usize, 0);
            self.reader.read_exact(record)
        };
        read().map(|()| true).on_file("read a file in", &self.folder)
    }
}
