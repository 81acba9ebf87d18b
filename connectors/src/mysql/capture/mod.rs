//! Capture from the binlog, over the replication protocol.
//!
//! Events are gathered into a spool until their transaction ends (`assembler`), and only then decoded
//! (`replay`). So what was rolled back is never given, and memory is bounded by the largest event.

mod assembler;
mod cascades;
pub(super) mod charset;
mod ddl;
mod decimal;
mod declared;
mod definitions;
pub(super) mod dump;
pub(super) mod error;
mod event;
mod failover;
mod fields;
pub(super) mod gtid;
pub(super) mod history;
mod inflate;
mod json;
mod json_diff;
mod lookahead;
mod markers;
pub(super) mod numbering;
pub(super) mod position;
pub(super) mod remembered;
mod replay;
mod rows;
mod shape;
pub(super) mod source;
mod spool;
mod statement;
mod table_map;
mod tables;
mod temporal;
#[cfg(test)]
mod tests;
mod timeline;
mod value;
mod xa;

use std::time::{Duration, Instant};

use ogg_core::login::Login;
use ogg_core::position::{BinlogPosition, Csn, SourcePosition};
use ogg_core::process::OpenTransaction;
use ogg_core::schema::DatabaseDef;
use ogg_core::state_file;
use ogg_core::time::Timestamp;

use super::admin::{listing, settings};
use super::client::Client;
use super::error::code;
use crate::{Capture, CaptureSetup, CaptureState, Event, ListedTable, Result, Survey};
use assembler::{Ending, Group};
use dump::{Dump, Files, Progress};
use error::{BinlogError, BinlogResult};
use history::History;
use markers::Markers;
use position::Place;
use replay::Replay;
use source::Source;
use tables::Tables;
use xa::Prepared;

/// The caller hears from us this often while the log has nothing for it.
const BUSY_INTERVAL: Duration = Duration::from_millis(50);

/// Those that have written something, oldest first. Their start is in the server's own zone.
const OPEN_TRANSACTIONS: &str = "
    SET time_zone = 'SYSTEM';
    SELECT trx_id, timestampdiff(SECOND, trx_started, now()), trx_mysql_thread_id
    FROM information_schema.innodb_trx WHERE trx_rows_modified > 0 ORDER BY trx_started";

pub struct BinlogCapture {
    dump: Dump,
    tables: Tables,
    replay: Replay,
    prepared: Prepared,
    markers: Markers,
    /// The last position that the caller was told of.
    told: BinlogPosition,
    /// That of the last transaction read.
    read_time: Option<Timestamp>,
    listed: Vec<ListedTable>,
}

impl BinlogCapture {
    pub fn start(login: &Login, setup: CaptureSetup) -> BinlogResult<Self> {
        let CaptureSetup {
            registration,
            resume,
            tables,
            spill_folder,
            memo_file,
            cuts,
            follows_ddl,
        } = setup;
        let (mut source, from) = (Source::connect(login)?, Place::of(&resume)?);
        let (passed, is_chosen) = (from.at, from.is_chosen);
        settings::require_complete_log(&mut source.client)?;

        let (place, failover) = match from.numbering.server == source.numbering.server {
            true => (from, None),
            false => failover::follow(&mut source, &from, &cuts).map(|it| (it.0, Some(it.1)))?,
        };
        let at = place.at;
        source.numbering = place.numbering;
        let dump = Dump::open(login, place, Some(replica_id(&registration.name)), spill_folder)?;

        let history = match state_file::load::<History>(&memo_file)? {
            Some(mut history) if !is_chosen || history.begins_at(passed) => {
                history.rewind(passed);

                if failover.is_some() {
                    let end = Files::list(&mut source.client, source.numbering)?.end();
                    history.prolong_doubts(passed, end);
                }
                history
            }
            _ => History::begin(&mut source, at)?,
        };
        let mut tables = Tables::new(source, history, tables, follows_ddl, memo_file);

        if failover.is_none() {
            tables.recover(at)?;
        } else if tables.history.complete_until.is_some_and(|it| it < Csn::Binlog(passed)) {
            tables.history = History::begin(&mut tables.source, at)?;
        }
        tables.notices.extend(failover);
        tables.save()?;

        Ok(Self {
            dump,
            tables,
            replay: Replay::default(),
            prepared: Prepared::new(at),
            markers: Markers::default(),
            told: passed,
            read_time: None,
            listed: Vec::new(),
        })
    }

    /// Reads until a transaction is ready to be given, or says why there is none.
    #[inline]
    fn read(&mut self, wait: Duration) -> BinlogResult<Option<Event<'static>>> {
        let mut first_dry = None;

        loop {
            match self.dump.step(&mut self.tables)? {
                Progress::Moved => {}
                Progress::Ended(group, ending) => {
                    let csn = group.csn;

                    if self.end(group, ending).map_err(|cause| self.stopped(cause, csn))? {
                        self.told = self.dump.place().at;
                        return Ok(None);
                    }
                }
                Progress::EndOfLog => return Err(dump::lost("it has ended the stream")),
                Progress::Dry => {
                    let waited = first_dry.get_or_insert_with(Instant::now).elapsed();
                    let has_news = self.dump.place().at > self.told;
                    let left = if has_news { Duration::ZERO } else { wait.saturating_sub(waited) };
                    let has_more = self.dump.fill(left)?;

                    if has_more && waited < wait.max(BUSY_INTERVAL) {
                        continue;
                    }
                    self.told = self.dump.place().at;

                    return Ok(Some(match has_news {
                        true => Event::Reached(self.dump.place().position()),
                        false if has_more || self.dump.assembler.is_in_group() => Event::Busy,
                        false => Event::Idle,
                    }));
                }
            }
        }
    }

    /// Returns whether there is a transaction to give.
    #[inline]
    fn end(&mut self, mut group: Group, ending: Ending) -> BinlogResult<bool> {
        let log = &mut self.dump.assembler;
        self.read_time = Some(group.time);
        group.refusal.take().map_or(Ok(()), |cause| Err(*cause))?;

        let xid = match ending {
            Ending::Commit { xid } => xid,
            Ending::CommitPrepared(xid) => {
                self.prepared.commit(xid, log, &mut self.tables).map(|()| 0)?
            }
            Ending::Prepare(xid) => return self.prepared.hold(xid, log).map(|()| false),
            Ending::RollBackPrepared(xid) => {
                self.prepared.roll_back(&xid);
                return Ok(false);
            }
            Ending::RollBack => return Ok(false),
        };
        if log.spool.len() == 0 && self.tables.truncated.is_none() && self.tables.changes.is_empty()
        {
            return Ok(false);
        }
        self.replay.begin(&group, xid, &mut self.tables).map(|()| true)
    }

    #[cold]
    fn stopped(&self, cause: BinlogError, csn: BinlogPosition) -> BinlogError {
        match cause.is_of_transaction() {
            true => BinlogError::Stopped { cause: cause.into(), csn, end: self.dump.place().at },
            false => cause,
        }
    }

    /// The catalog is slow to list, and changes only with a statement that we read.
    fn list(&mut self) -> BinlogResult<Vec<ListedTable>> {
        if std::mem::take(&mut self.tables.list_is_stale) {
            self.listed = listing::list(&mut self.tables.source.client)?;

            for table in &mut self.listed {
                if let Some(reason) =
                    self.tables.history.get(&table.name).and_then(|it| it.refusal())
                {
                    table.capture = CaptureState::Impossible(reason);
                }
            }
        }
        Ok(self.listed.clone())
    }
}

impl Capture for BinlogCapture {
    fn database(&self) -> &DatabaseDef {
        &self.tables.source.client.database
    }

    fn next(&mut self, wait: Duration) -> Result<Event<'_>> {
        loop {
            let csn = self.replay.csn.unwrap_or(self.told);
            let step = self.replay.next(&mut self.dump.assembler, &mut self.tables);

            if let Some(step) = step.map_err(|cause| self.stopped(cause, csn))? {
                return Ok(self.replay.event(step));
            }
            let lull = self.read(wait)?;
            self.tables.save_lazily(self.dump.place().at)?;

            if let Some(lull) = lull {
                match self.markers.next(&mut self.tables.source, self.dump.place())? {
                    Some(marker) => marker.into_iter().for_each(|record| self.replay.push(record)),
                    None => return Ok(lull),
                }
            }
        }
    }

    fn pass_over_rows(&mut self) {
        self.replay.passes_over_rows = true;
    }

    /// The server keeps its binlogs by its own rules, so there is nobody to tell.
    fn acknowledge(&mut self, position: &SourcePosition) -> Result<()> {
        self.tables.history.forget_before(position.csn);
        Ok(self.tables.save()?)
    }

    fn survey(&mut self) -> Result<Survey> {
        let (tables, client) = (self.list()?, &mut self.tables.source.client);
        settings::require_complete_log(client)?;

        let retention = settings::retention(client, self.dump.place().numbering)?;
        let read = Csn::Binlog(self.dump.place().at);
        let mut notices = Vec::from_iter(std::mem::take(&mut self.tables.notices));
        notices.extend(self.read_time.and_then(|time| retention.expiry_warning(read, time)));

        Ok(Survey { tables, retention, notices })
    }

    /// The binlog has nothing of them until they end, or are prepared.
    fn open_transactions(&mut self) -> Result<Vec<OpenTransaction>> {
        // On a connection of its own, as it changes a setting. It needs PROCESS, unlike capture.
        let rows = match Client::connect(&self.tables.source.login)?.execute(OPEN_TRANSACTIONS) {
            Err(error) if error.is(code::NO_GLOBAL_RIGHT) => Vec::new(),
            rows => rows?,
        };
        let now = Timestamp::now();

        let transactions = rows.iter().map(|row| OpenTransaction {
            xid: row.optional(0).unwrap_or(0),
            began: row.optional(1).map(|age: i64| Timestamp(now.0 - age * 1_000_000)),
            owner: format!("connection {}", row.text(2)),
            spooled_changes: 0,
        });
        Ok(transactions.collect())
    }
}

/// The same from run to run, so that a new stream displaces one that a dead process has left. It is
/// far above the ids that people give their servers.
fn replica_id(registration: &str) -> u32 {
    crc32fast::hash(registration.as_bytes()) | 1 << 31
}
