//! Sorts any number of records, as bytes, in a fixed amount of memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ogg_core::files::FileError;

use crate::spool::{Section, Spool};

const RUN_BYTES_MAX: usize = if cfg!(test) { 256 } else { 8 << 20 };
const RUNS_PER_MERGE: usize = if cfg!(test) { 4 } else { 64 };

pub struct Sorter {
    folder: PathBuf,
    bytes: Vec<u8>,
    records: Vec<Range<usize>>,
    spool: Spool,
    runs: Vec<Section>,
}

impl Sorter {
    /// What does not fit in memory goes to `folder`.
    pub fn new(folder: &Path) -> Result<Self, FileError> {
        Ok(Self {
            folder: folder.to_owned(),
            bytes: Vec::new(),
            records: Vec::new(),
            spool: Spool::new(folder)?,
            runs: Vec::new(),
        })
    }

    /// Adds the record that is made of `parts`.
    pub fn push(&mut self, parts: &[&[u8]]) -> Result<(), FileError> {
        let start = self.bytes.len();
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.records.push(start..self.bytes.len());

        let size = self.bytes.len() + size_of_val(&self.records[..]);
        if size < RUN_BYTES_MAX { Ok(()) } else { self.end_run() }
    }

    /// Gives every record, in order.
    pub fn drain<E: From<FileError>>(
        mut self,
        each: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.end_run()?;
        let Self { folder, mut runs, .. } = self;

        while runs.len() > RUNS_PER_MERGE {
            let mut spool = Spool::new(&folder)?;
            let longer = runs.chunks(RUNS_PER_MERGE).map(|some| {
                merge(some, |record| spool.push(record))?;
                spool.cut()
            });
            runs = longer.collect::<Result<_, _>>()?;
        }
        merge(&runs, each)
    }

    fn end_run(&mut self) -> Result<(), FileError> {
        self.records.sort_unstable_by_key(|range| &self.bytes[range.clone()]);
        self.records.drain(..).try_for_each(|range| self.spool.push(&self.bytes[range]))?;
        self.bytes.clear();

        self.runs.push(self.spool.cut()?);
        Ok(())
    }
}

fn merge<E: From<FileError>>(
    runs: &[Section],
    mut each: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut readers: Vec<_> = runs.iter().map(Section::records).collect();
    let mut heads = BinaryHeap::new();

    for (run, reader) in readers.iter_mut().enumerate() {
        let mut record = Vec::new();

        if reader.read_into(&mut record)? {
            heads.push(Reverse((record, run)));
        }
    }
    while let Some(mut least) = heads.peek_mut() {
        let Reverse((record, run)) = &mut *least;
        each(record)?;

        if !readers[*run].read_into(record)? {
            PeekMut::pop(least);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_in_order_through_several_rounds_of_merging() {
        let folder = tempfile::tempdir().unwrap();
        let mut records: Vec<_> =
            (0..2000_u32).map(|n| (n * 7919 % 701).to_string().repeat(n as usize % 4)).collect();
        let mut sorter = Sorter::new(folder.path()).unwrap();
        records.iter().for_each(|record| sorter.push(&[record.as_bytes()]).unwrap());

        let mut sorted = Vec::new();
        let keep = |record: &[u8]| {
            sorted.push(String::from_utf8(record.to_vec()).unwrap());
            Ok::<_, FileError>(())
        };
        sorter.drain(keep).unwrap();

        records.sort();
        assert_eq!(sorted, records);
    }
}
