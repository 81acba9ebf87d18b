//! Holds large transactions that the server streams while they are still open.
//!
//! Each goes to a file of its own, which has no name and so vanishes however we end; after a restart
//! the server streams it again from its start. Nothing leaves here before its commit, and then it
//! leaves whole, but for the subtransactions that were rolled back.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::PathBuf;

use ogg_core::files::{FileError, OnFile};
use ogg_core::position::Csn;

use crate::postgres::client::Fields;
use crate::postgres::error::{PgError, PgResult};

const BLOCK_BYTES: usize = 256 << 10;

/// Length (4 bytes), subtransaction (4) and the message's tag (1).
const ENTRY_HEAD_BYTES: usize = 9;

struct Spooled {
    file: BufWriter<File>,
    entries: u64,
    changes: u64,
    rolled_back: HashSet<u32>,
}

pub struct Spool {
    folder: PathBuf,
    transactions: BTreeMap<u32, Spooled>,
    /// The transaction that the server is sending a block of.
    receiving: Option<u32>,
}

impl Spool {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, transactions: BTreeMap::new(), receiving: None }
    }

    pub fn is_empty(&self) -> bool {
        self.transactions.is_empty()
    }

    #[inline]
    pub fn is_receiving(&self) -> bool {
        self.receiving.is_some()
    }

    /// How many changes of a transaction have come so far.
    pub fn changes_of(&self, xid: u32) -> Option<u64> {
        self.transactions.get(&xid).map(|spooled| spooled.changes)
    }

    pub fn begin_block(&mut self, xid: u32, first: bool) -> PgResult<()> {
        if first {
            let file =
                tempfile::tempfile_in(&self.folder).on_file("create a file in", &self.folder)?;
            let file = BufWriter::with_capacity(BLOCK_BYTES, file);
            self.transactions
                .insert(xid, Spooled { file, entries: 0, changes: 0, rolled_back: HashSet::new() });
        }
        self.receiving = Some(xid);
        Ok(())
    }

    /// Takes the next message of the block.
    pub fn receive(&mut self, tag: u8, mut fields: Fields<'_>) -> PgResult<()> {
        let spooled = self.receiving.and_then(|xid| self.transactions.get_mut(&xid));
        let spooled =
            spooled.ok_or(PgError::Protocol("part of a transaction without its start"))?;

        match tag {
            b'E' => self.receiving = None,
            // The origin, which alone has no transaction id.
            b'O' => {}
            _ => {
                let subtransaction = fields.u32()?;
                spooled
                    .append(subtransaction, tag, fields.0)
                    .on_file("write a file in", &self.folder)?;
            }
        }
        Ok(())
    }

    /// The server also reports aborts of transactions that it never streamed.
    pub fn abort(&mut self, xid: u32, subtransaction: u32) {
        if subtransaction == xid {
            self.transactions.remove(&xid);
        } else if let Some(spooled) = self.transactions.get_mut(&xid) {
            spooled.rolled_back.insert(subtransaction);
        }
    }

    pub fn commit(&mut self, xid: u32, end: Csn) -> PgResult<Replay> {
        let spooled = self.transactions.remove(&xid);
        let Spooled { file, entries, rolled_back, .. } =
            spooled.ok_or(PgError::Protocol("the commit of a transaction that it never sent"))?;

        let file = file.into_inner().map_err(io::IntoInnerError::into_error);
        let file = file
            .and_then(|mut file| file.rewind().map(|()| file))
            .on_file("write a file in", &self.folder)?;

        Ok(Replay {
            folder: self.folder.clone(),
            file: BufReader::with_capacity(BLOCK_BYTES, file),
            entries_left: entries,
            rolled_back,
            message: Vec::new(),
            end,
        })
    }
}

impl Spooled {
    fn append(&mut self, subtransaction: u32, tag: u8, message: &[u8]) -> io::Result<()> {
        self.entries += 1;
        self.changes += u64::from(matches!(tag, b'I' | b'U' | b'D' | b'T'));

        self.file.write_all(&(message.len() as u32).to_be_bytes())?;
        self.file.write_all(&subtransaction.to_be_bytes())?;
        self.file.write_all(&[tag])?;
        self.file.write_all(message)
    }
}

/// The messages of a spooled transaction that has committed.
pub struct Replay {
    folder: PathBuf,
    file: BufReader<File>,
    entries_left: u64,
    rolled_back: HashSet<u32>,
    message: Vec<u8>,
    /// The end of its commit record.
    pub end: Csn,
}

impl Replay {
    /// The next message's tag and fields, as they would have come outside a stream.
    pub fn next_message(&mut self) -> Result<Option<(u8, Fields<'_>)>, FileError> {
        while self.entries_left > 0 {
            let (subtransaction, tag) =
                self.read_entry().on_file("read a file in", &self.folder)?;

            if !self.rolled_back.contains(&subtransaction) {
                return Ok(Some((tag, Fields(&self.message))));
            }
        }
        Ok(None)
    }

    fn read_entry(&mut self) -> io::Result<(u32, u8)> {
        let mut head = [0; ENTRY_HEAD_BYTES];
        self.file.read_exact(&mut head)?;
        let [l0, l1, l2, l3, s0, s1, s2, s3, tag] = head;

        self.message.resize(u32::from_be_bytes([l0, l1, l2, l3]) as usize, 0);
        self.file.read_exact(&mut self.message)?;
        self.entries_left -= 1;
        Ok((u32::from_be_bytes([s0, s1, s2, s3]), tag))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_transactions_come_back_whole_without_what_was_rolled_back() {
        let folder = tempfile::tempdir().unwrap();
        let mut spool = Spool::new(folder.path().to_owned());

        for (xid, first, subtransaction, row) in
            [(1, true, 1, b'a'), (2, true, 2, b'x'), (1, false, 7, b'b'), (1, false, 1, b'c')]
        {
            spool.begin_block(xid, first).unwrap();
            spool.receive(b'I', Fields(&[0, 0, 0, subtransaction, row])).unwrap();
            spool.receive(b'E', Fields(&[])).unwrap();
        }
        spool.abort(1, 7);
        spool.abort(2, 2);
        spool.abort(9, 9);

        let mut replay = spool.commit(1, Csn::Lsn(0)).unwrap();
        let rows =
            std::iter::from_fn(|| replay.next_message().unwrap().map(|(_, fields)| fields.0[0]));
        assert_eq!(rows.collect::<Vec<_>>(), b"ac");
        assert!(spool.commit(2, Csn::Lsn(0)).is_err());
    }
}
