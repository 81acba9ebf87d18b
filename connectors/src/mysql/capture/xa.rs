//! XA transactions, whose rows are logged at PREPARE and whose verdict comes any time later.
//!
//! Their rows are held in between, and never stored: the position moves on past them. When a verdict
//! finds none held, as after a restart, the binlogs before the start are searched, newest first.

use std::collections::HashMap;
use std::mem;

use ogg_core::login::Login;
use ogg_core::position::BinlogPosition;

use super::assembler::{Assembler, Ending, Listener};
use super::dump::{Dump, Progress};
use super::error::{BinlogError, BinlogResult};
use super::position::Place;
use super::spool::Spool;

/// Past this, those that are prepared wait on disk.
const MEMORY_BYTES_MAX: usize = 32 << 20;

#[derive(Debug, Default)]
struct Held {
    spools: HashMap<String, Spool>,
    memory_bytes: usize,
}

impl Held {
    fn hold(&mut self, xid: String, assembler: &mut Assembler) -> BinlogResult<()> {
        let mut spool = mem::take(&mut assembler.spool);

        if self.memory_bytes + spool.memory_bytes() > MEMORY_BYTES_MAX {
            spool.spill(&assembler.spill_folder)?;
        }
        self.release(&xid);
        self.keep(xid, spool);
        Ok(())
    }

    fn keep(&mut self, xid: String, spool: Spool) {
        if !self.spools.contains_key(&xid) {
            self.memory_bytes += spool.memory_bytes();
            self.spools.insert(xid, spool);
        }
    }

    fn release(&mut self, xid: &str) -> Option<Spool> {
        self.spools.remove(xid).inspect(|spool| self.memory_bytes -= spool.memory_bytes())
    }
}

#[derive(Debug)]
pub struct Prepared {
    held: Held,
    started_at: BinlogPosition,
    /// Those that come before this one have not been searched.
    searched_file: u64,
}

impl Prepared {
    pub fn new(started_at: BinlogPosition) -> Self {
        Self { held: Held::default(), started_at, searched_file: started_at.file() + 1 }
    }

    pub fn hold(&mut self, xid: String, assembler: &mut Assembler) -> BinlogResult<()> {
        self.held.hold(xid, assembler)
    }

    pub fn roll_back(&mut self, xid: &str) {
        self.held.release(xid);
    }

    /// Puts the transaction's rows into the assembler's spool.
    pub fn commit(
        &mut self,
        xid: String,
        assembler: &mut Assembler,
        login: &Login,
        listener: &mut impl Listener,
    ) -> BinlogResult<()> {
        loop {
            if let Some(spool) = self.held.release(&xid) {
                assembler.spool = spool;
                return Ok(());
            }
            self.searched_file = self.searched_file.saturating_sub(1);
            let from = Place::start_of(self.searched_file)?;

            match Dump::open(login, from, None, assembler.spill_folder.clone()) {
                Err(BinlogError::Purged { .. }) => return Err(BinlogError::XaPurged(xid)),
                dump => self.search(dump?, listener)?,
            }
        }
    }

    fn search(&mut self, mut dump: Dump, listener: &mut impl Listener) -> BinlogResult<()> {
        let mut found = Held::default();

        while dump.place().at < self.started_at && dump.place().at.file() == self.searched_file {
            match dump.wait_for_step(&mut RowsOnly(listener))? {
                Progress::Ended(group, Ending::Prepare(xid)) if group.refusal.is_none() => {
                    found.hold(xid, &mut dump.assembler)?;
                }
                Progress::Ended(_, Ending::CommitPrepared(xid) | Ending::RollBackPrepared(xid)) => {
                    found.release(&xid);
                }
                Progress::EndOfLog => return Err(super::dump::lost("its binlog ended early")),
                _ => {}
            }
        }
        // An id can be used again, and what is held already is newer.
        found.spools.into_iter().for_each(|(xid, spool)| self.held.keep(xid, spool));
        Ok(())
    }
}

/// The statements before the start have had their effect.
struct RowsOnly<'a, L>(&'a mut L);

impl<L: Listener> Listener for RowsOnly<'_, L> {
    fn wants(&mut self, table_map: &[u8]) -> BinlogResult<bool> {
        self.0.wants(table_map)
    }
}
