//! Gathers a stream's events into whole transactions. It knows nothing of tables, and does no I/O but
//! for its spool.
//!
//! `place` moves only at the end of a group of events, so it is always a place to resume at. What
//! cannot be captured is reported at that end too, since that is where an operator can go on.

use std::path::PathBuf;

use foldhash::HashMap;
use ogg_core::position::BinlogPosition;
use ogg_core::time::Timestamp;

use super::error::{BinlogError, BinlogResult};
use super::event::{Event, Framing, Header, Query};
use super::fields::{Fields, malformed};
use super::gtid::Gtid;
use super::inflate::Payloads;
use super::position::{self, Place, Witness};
use super::spool::Spool;
use super::table_map::ID_BYTES;

/// A release is not logged, so past this those are forgotten that are neither early nor late.
/// Going back to one of them stops capture.
const SAVEPOINTS_MAX: usize = 200_000;

/// Decides what is kept. By default nothing is.
pub trait Listener {
    fn wants(&mut self, _table_map: &[u8]) -> BinlogResult<bool> {
        Ok(false)
    }

    /// Any statement but those that steer a transaction. It counts even if that is rolled back,
    /// since it would not be logged unless it had left something behind.
    fn statement(&mut self, _query: &Query<'_>, _csn: BinlogPosition) -> BinlogResult<()> {
        Ok(())
    }
}

impl Listener for () {}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// The spool has its rows.
    Commit {
        xid: u64,
    },
    /// The same, but a later group gives the verdict.
    Prepare(String),
    CommitPrepared(String),
    RollBackPrepared(String),
    RollBack,
}

#[derive(Debug)]
pub struct Group {
    pub csn: BinlogPosition,
    pub time: Timestamp,
    /// The first reason why it cannot be captured.
    pub refusal: Option<Box<BinlogError>>,
    pub gtid: Option<Gtid>,
    /// It was read from an earlier server.
    is_repeat: bool,
    is_single: bool,
    /// Each with the length that the spool had.
    savepoints: Vec<(String, u64)>,
}

pub struct Assembler {
    pub place: Place,
    pub spool: Spool,
    pub spill_folder: PathBuf,
    /// Whether a file's start has been read, so that `place` has its GTIDs whatever it began with.
    pub has_earlier_gtids: bool,
    /// The stream may have begun inside a group, whose events are to be passed over.
    is_midway: bool,
    /// That of the place where the stream began, until it has come again.
    awaited: Option<Witness>,
    framing: Framing,
    /// The end of the last event.
    file: u64,
    offset: u64,
    group: Option<Group>,
    /// By table id, for the open group.
    wanted: HashMap<u64, bool>,
    payloads: Option<Payloads>,
}

impl Assembler {
    pub fn new(place: Place, spill_folder: PathBuf) -> Self {
        Self {
            file: place.at.file(),
            offset: place.at.offset(),
            // An operator may have moved it past an unknown event.
            is_midway: place.is_chosen,
            awaited: place.witness,
            place,
            spool: Spool::default(),
            spill_folder,
            has_earlier_gtids: false,
            framing: Framing::new(),
            group: None,
            wanted: HashMap::default(),
            payloads: None,
        }
    }

    pub fn join_midway(&mut self) {
        self.is_midway = true;
    }

    pub fn is_in_group(&self) -> bool {
        self.group.is_some()
    }

    /// Gives the group that `event` ends, if it ends one.
    #[inline]
    pub fn take(
        &mut self,
        event: &[u8],
        listener: &mut impl Listener,
    ) -> BinlogResult<Option<(Group, Ending)>> {
        self.take_whole(event, listener).map_err(|error| match error {
            BinlogError::Malformed(what) => BinlogError::Damaged { after: self.place.at, what },
            other => other,
        })
    }

    #[inline]
    fn take_whole(
        &mut self,
        event: &[u8],
        listener: &mut impl Listener,
    ) -> BinlogResult<Option<(Group, Ending)>> {
        let ((header, body), mut inflated) = (self.framing.open(event)?, Vec::new());
        let event = Event::parse(&header, body, &mut inflated)?;

        match event {
            Event::Heartbeat => return Ok(None),
            Event::Rotate { file, offset } => return self.rotate(file, offset).map(|()| None),
            Event::Format => self.enter_file(&header)?,
            Event::Aside if header.is_artificial() => return Ok(None),
            _ => {}
        }
        // Offsets have 32 bits, and may be zero inside a transaction. The server skips some events.
        let expected = self.offset + u64::from(header.size);
        let surprise = if header.end == 0 { 0 } else { header.end.wrapping_sub(expected as u32) };
        self.offset = expected.saturating_add_signed((surprise as i32).into());
        let end = position::at(self.file, self.offset)?;

        // The events that the server puts ahead of a stream have no end.
        if let Some(awaited) = self.awaited.take_if(|it| header.end != 0 && self.offset > it.offset)
            && awaited != Witness::of(&header, body, end)
        {
            return Err(BinlogError::OtherHistory(self.place.at));
        }
        // A stream is asked for from its witness, or past 4 GiB from the start of its file.
        if end <= self.place.at {
            return Ok(None);
        }
        let ending = self.understand(&header, event, end, listener)?;
        let ended = ending.and_then(|ending| Some(self.group.take()?.end(ending)));

        if let Some((group, _)) = &ended {
            self.place.pass(group.gtid.clone());
            self.place.witness = (header.end != 0).then(|| Witness::of(&header, body, end));
        }
        if ended.is_some() || self.group.is_none() && header.end != 0 {
            (self.place.at, self.place.is_chosen) = (end, false);
        }
        Ok(ended)
    }

    fn rotate(&mut self, file_name: &str, offset: u64) -> BinlogResult<()> {
        match self.place.numbering.file(file_name) {
            Some(file) if file >= self.file => {
                position::at(file, offset)?;
                (self.file, self.offset) = (file, offset);
                Ok(())
            }
            _ => Err(BinlogError::OtherHistory(self.place.at)),
        }
    }

    /// A group that a crash has left open in the file before was never committed.
    fn enter_file(&mut self, header: &Header) -> BinlogResult<()> {
        let is_other_file = self.place.file_begun.is_some_and(|begun| begun != header.seconds);
        let is_later_file = self.file > self.place.at.file();
        let has_parted = if is_later_file { self.awaited.is_some() } else { is_other_file };

        if has_parted {
            return Err(BinlogError::OtherHistory(self.place.at));
        }
        self.place.witness.take_if(|_| is_later_file);
        self.place.at = self.place.at.max(position::at(self.file, position::FIRST_OFFSET)?);
        (self.place.file_begun, self.group) = (Some(header.seconds), None);
        Ok(())
    }

    fn begin(&mut self, csn: BinlogPosition, time: Timestamp, gtid: Option<Gtid>, is_single: bool) {
        self.is_midway = false;
        self.spool.clear();
        self.wanted.clear();

        let is_repeat = gtid.as_ref().is_some_and(|gtid| self.place.has_had(gtid));
        let savepoints = Vec::new();
        self.group =
            Some(Group { csn, time, refusal: None, gtid, is_repeat, is_single, savepoints });
    }

    #[inline]
    fn understand(
        &mut self,
        header: &Header,
        event: Event<'_>,
        end: BinlogPosition,
        listener: &mut impl Listener,
    ) -> BinlogResult<Option<Ending>> {
        match (event, &mut self.group) {
            (Event::Aside | Event::Format, _) => {}
            (Event::EarlierGtids(gtids), None) => {
                self.place.enter(gtids);
                self.has_earlier_gtids = true;
            }
            (Event::Begin { gtid, time, is_single }, None) => {
                self.begin(end, time, gtid, is_single)
            }

            (Event::TableMap(map), Some(group)) => {
                let is_wanted = group.unless_refused(listener.wants(map))?;
                self.wanted.insert(Fields(map).uint(ID_BYTES)?, is_wanted);

                if is_wanted {
                    self.spool.push(header.kind, map, &self.spill_folder)?;
                }
            }
            (Event::Rows(rows), Some(_)) => match self.wanted.get(&Fields(rows).uint(ID_BYTES)?) {
                Some(true) => self.spool.push(header.kind, rows, &self.spill_folder)?,
                Some(false) => {}
                None => return malformed("rows come without their table"),
            },
            (Event::Query(query), Some(group)) => {
                return group.query(&query, &mut self.spool, listener);
            }
            (Event::Commit { xid }, Some(_)) => return Ok(Some(Ending::Commit { xid })),
            (Event::Prepare { xid, commits }, Some(_)) => {
                return Ok(Some(if commits { COMMIT } else { Ending::Prepare(xid) }));
            }
            (Event::Compressed(stored), Some(_)) => return self.unpack(stored, end, listener),

            (event @ (Event::Incident | Event::Unknown), _) => {
                let cause = match event {
                    Event::Incident => BinlogError::Incident,
                    _ => BinlogError::UnknownEvent(header.kind),
                };
                if self.group.is_none() {
                    self.begin(end, header.time(), None, true);
                }
                if let Some(group) = &mut self.group {
                    group.refusal.get_or_insert(cause.into());
                    // It may be the event that ends the group, so no other end is waited for.
                    self.is_midway = true;
                    return Ok(Some(Ending::RollBack));
                }
            }
            _ if self.is_midway => {}
            _ => return malformed("an event is out of place"),
        }
        Ok(None)
    }

    fn unpack(
        &mut self,
        stored: &[u8],
        end: BinlogPosition,
        listener: &mut impl Listener,
    ) -> BinlogResult<Option<Ending>> {
        let (mut payloads, mut ending) = (self.payloads.take().unwrap_or_default(), None);

        payloads.for_each_event(stored, |header, body| {
            let mut inflated = Vec::new();

            ending = match Event::parse(header, body, &mut inflated)? {
                event if ending.is_none() && !matches!(event, Event::Compressed(_)) => {
                    self.understand(header, event, end, listener)?
                }
                _ => return malformed("a compressed event is out of place"),
            };
            Ok(())
        })?;
        self.payloads = Some(payloads);
        Ok(ending)
    }
}

const COMMIT: Ending = Ending::Commit { xid: 0 };

impl Group {
    /// Of a repeat nothing is given, but the verdict on what it prepares may be new.
    #[inline]
    fn end(mut self, ending: Ending) -> (Self, Ending) {
        if !self.is_repeat {
            return (self, ending);
        }
        let ending = match (ending, self.refusal.take()) {
            (Ending::Prepare(xid), None) => Ending::Prepare(xid),
            (Ending::CommitPrepared(xid) | Ending::RollBackPrepared(xid), _) => {
                Ending::RollBackPrepared(xid)
            }
            _ => Ending::RollBack,
        };
        (self, ending)
    }

    #[inline]
    fn unless_refused<T: Default>(&mut self, outcome: BinlogResult<T>) -> BinlogResult<T> {
        match outcome {
            Err(cause) if cause.is_of_transaction() => {
                self.refusal.get_or_insert(cause.into());
                Ok(T::default())
            }
            outcome => outcome,
        }
    }

    /// The server writes the statements that steer a transaction itself, always in the same way.
    fn query(
        &mut self,
        query: &Query<'_>,
        spool: &mut Spool,
        listener: &mut impl Listener,
    ) -> BinlogResult<Option<Ending>> {
        let after = |start: &str| {
            let rest = query.text.strip_prefix(start.as_bytes())?;
            Some(String::from_utf8_lossy(rest).replace(['`', '"'], "").to_lowercase())
        };

        if query.text == b"BEGIN" || query.text.starts_with(b"XA START ") {
            self.is_single = false;
        } else if query.text == b"COMMIT" {
            return Ok(Some(COMMIT));
        } else if query.text == b"ROLLBACK" {
            return Ok(Some(Ending::RollBack));
        } else if let Some(xid) = after("XA COMMIT ") {
            return Ok(Some(Ending::CommitPrepared(xid)));
        } else if let Some(xid) = after("XA ROLLBACK ") {
            return Ok(Some(Ending::RollBackPrepared(xid)));
        } else if let Some(name) = after("SAVEPOINT ") {
            // A loop that sets one name again and again must not make this grow.
            self.savepoints.pop_if(|(last, _)| *last == name);
            self.savepoints.push((name, spool.len()));

            if self.savepoints.len() > SAVEPOINTS_MAX {
                self.savepoints.drain(SAVEPOINTS_MAX / 4..SAVEPOINTS_MAX / 2);
            }
        } else if let Some(name) = after("ROLLBACK TO ") {
            let Some(at) = self.savepoints.iter().rposition(|(known, _)| *known == name) else {
                return self.unless_refused(malformed("it goes back to an unknown savepoint"));
            };
            spool.truncate(self.savepoints[at].1);
            self.savepoints.truncate(at + 1);
        } else if !query.text.starts_with(b"XA END ") {
            if !self.is_repeat {
                self.unless_refused(listener.statement(query, self.csn))?;
            }
            return Ok(self.is_single.then_some(COMMIT));
        }
        Ok(None)
    }
}
