//! Holds large transactions that the server streams while they are still open.
//!
//! Each goes to a file of its own, which has no name and so vanishes however we end; after a restart
//! the server streams it again from its start. Nothing leaves here before its commit, and then it
//! leaves whole, but for the subtransactions that were rolled back. The server does not report all
//! of those in the stream (not one that it had spilled to disk first), so we ask it at the commit.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::PathBuf;

use ogg_core::files::{FileError, OnFile};
use ogg_core::position::Csn;

use crate::postgres::client::{Client, Fields};
use crate::postgres::error::{PgError, PgResult};

const BLOCK_BYTES: usize = 256 << 10;

/// Length (4 bytes), subtransaction (4) and the message's tag (1).
const ENTRY_HEAD_BYTES: usize = 9;

/// Widens each id with the epoch that puts it nearest to the present.
const NOT_COMMITTED: &str = "
    SELECT xid, status
    FROM unnest($1::int8[]) AS xid,
         txid_snapshot_xmax(txid_current_snapshot()) AS newest,
         txid_status(newest + ((xid - newest + 2147483648) & 4294967295) - 2147483648) AS status
    WHERE status IS NULL OR status = 'aborted'";
const IDS_PER_QUERY: usize = 50_000;

struct Spooled {
    file: BufWriter<File>,
    entries: u64,
    changes: u64,
    subtransactions: BTreeSet<u32>,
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

    pub fn clear(&mut self) {
        self.transactions.clear();
        self.receiving = None;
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
            self.transactions.insert(
                xid,
                Spooled { file, entries: 0, changes: 0, subtransactions: BTreeSet::new() },
            );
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
    pub fn abort(&mut self, xid: u32) {
        self.transactions.remove(&xid);
    }

    pub fn commit(&mut self, client: &mut Client, xid: u32, end: Csn) -> PgResult<Replay> {
        let spooled = self.transactions.remove(&xid);
        let Spooled { file, entries, mut subtransactions, .. } =
            spooled.ok_or(PgError::Protocol("the commit of a transaction that it never sent"))?;

        subtransactions.remove(&xid);
        let rolled_back = rolled_back(client, subtransactions)?;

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

fn rolled_back(client: &mut Client, subtransactions: BTreeSet<u32>) -> PgResult<HashSet<u32>> {
    let mut rolled_back = HashSet::new();

    for some in Vec::from_iter(subtransactions).chunks(IDS_PER_QUERY) {
        let ids: Vec<_> = some.iter().map(u32::to_string).collect();

        for row in client.query(NOT_COMMITTED, &[&format!("{{{}}}", ids.join(","))])? {
            if row.text(1).is_empty() {
                let forgotten = format!(
                    "the server has forgotten whether transaction {} committed",
                    row.text(0)
                );
                return Err(PgError::Gap(forgotten));
            }
            rolled_back.insert(row.value(0)?);
        }
    }
    Ok(rolled_back)
}

impl Spooled {
    fn append(&mut self, subtransaction: u32, tag: u8, message: &[u8]) -> io::Result<()> {
        self.entries += 1;
        self.subtransactions.insert(subtransaction);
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

            // The server counts a table as described, whatever became of the change that it did it for.
            if tag == b'R' || !self.rolled_back.contains(&subtransaction) {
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
    fn the_abort_of_a_transaction_that_was_never_sent_leaves_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let mut spool = Spool::new(folder.path().to_owned());
        spool.begin_block(7, true).unwrap();
        spool.receive(b'E', Fields(&[])).unwrap();

        spool.abort(8);
        assert_eq!(spool.changes_of(7), Some(0));

        spool.abort(7);
        assert!(spool.is_empty());
    }
}
