//! Follows a trail from file to file, up to the point that its writer has synced.
//!
//! Wherever it starts, it gives the definitions in force there, and then whole transactions only:
//! a `Begin`, changes to tables that have been defined, and a `Commit` or an `Abandon`.

use std::collections::BTreeSet;
use std::time::Duration;

use super::head::{Head, HeadWatch};
use super::{Damage, Frame, Kind, Record, TrailError, TrailFile, TrailName};
use crate::files::OnFile;
use crate::position::{Identity, Rba, Seqno, TrailPosition};
use crate::schema::TableId;
use crate::wallet::Wallet;

#[derive(Debug)]
pub struct Entry<'a> {
    pub record: Record<'a>,
    pub start: TrailPosition,
    pub end: TrailPosition,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Place {
    /// No `Begin` has been met yet, so the start may lie inside a transaction.
    Joining,
    BetweenTransactions,
    InTransaction,
}

/// How much of the current file may be read.
#[derive(Debug, Clone, Copy)]
enum Limit {
    Synced(Rba),
    /// The size of a file that has no writer here. It may still be being copied.
    Unattended(Rba),
    /// The next file has begun.
    Final(Rba),
}

impl Limit {
    fn rba(self) -> Rba {
        let (Self::Synced(rba) | Self::Unattended(rba) | Self::Final(rba)) = self;
        rba
    }
}

#[derive(Debug)]
pub struct TrailReader {
    trail: TrailName,
    identity: Option<Identity>,
    seqno: Seqno,
    /// `None` until the first file exists.
    file: Option<TrailFile>,
    limit: Limit,
    /// Before this RBA of the first file, only definitions are given.
    start: Rba,
    place: Place,
    tables: BTreeSet<TableId>,
    watch: HeadWatch,
    wallet: Wallet,
}

impl TrailReader {
    /// `identity` is that of the trail which `from` was taken in, if the caller has read it before.
    pub fn new(trail: TrailName, identity: Option<Identity>, from: TrailPosition) -> Self {
        Self {
            trail,
            identity,
            seqno: from.seqno,
            file: None,
            limit: Limit::Synced(Rba(0)),
            start: from.rba,
            place: Place::Joining,
            tables: BTreeSet::new(),
            watch: HeadWatch::default(),
            wallet: Wallet::default(),
        }
    }

    /// Takes its keys from another wallet than the home's.
    pub fn with_wallet(self, wallet: Wallet) -> Self {
        Self { wallet, ..self }
    }

    /// Known once a file has been opened.
    pub fn identity(&self) -> Option<Identity> {
        self.identity
    }

    /// Just past the last record given.
    pub fn position(&self) -> TrailPosition {
        let rba = self.file.as_ref().map(TrailFile::rba).unwrap_or_default();
        TrailPosition { seqno: self.seqno, rba: rba.max(self.start) }
    }

    /// Returns when there may be more to read, or after `timeout`.
    pub fn wait(&mut self, timeout: Duration) {
        self.watch.wait(&self.trail, timeout);
    }

    /// The next record, or `None` if there is none yet.
    #[inline]
    pub fn read(&mut self) -> Result<Option<Entry<'_>>, TrailError> {
        let (Some(frame), Some(file)) = (self.next_wanted_frame()?, &self.file) else {
            return Ok(None);
        };
        let record = file.record(frame)?;

        if let Record::Table(id, _) = &record {
            self.tables.insert(*id);
        }
        if !record.changed_tables().iter().all(|id| self.tables.contains(id)) {
            return Err(file.damaged(frame.start, Damage::OutOfPlace));
        }
        let at = |rba| TrailPosition { seqno: self.seqno, rba };
        Ok(Some(Entry { record, start: at(frame.start), end: at(frame.end) }))
    }

    #[inline]
    fn next_wanted_frame(&mut self) -> Result<Option<Frame>, TrailError> {
        use Place::{BetweenTransactions, InTransaction, Joining};

        while let Some(frame) = self.next_frame()? {
            if frame.start < self.start && self.start < frame.end {
                return Err(self.not_a_record());
            }
            self.place = match (self.place, frame.kind) {
                (place, kind) if kind.is_definition() => place,
                _ if frame.start < self.start => continue,
                (Joining | BetweenTransactions, Kind::Begin) => InTransaction,
                (Joining, _) | (InTransaction, Kind::Continue) => continue,
                (InTransaction, Kind::Commit | Kind::Abandon) => BetweenTransactions,
                (InTransaction, Kind::Begin) | (BetweenTransactions, _) => {
                    let (path, damage) = (self.trail.file(self.seqno), Damage::OutOfPlace);
                    return Err(TrailError::Damaged { path, rba: frame.start, damage });
                }
                (InTransaction, _) => InTransaction,
            };
            return Ok(Some(frame));
        }
        Ok(None)
    }

    #[inline]
    fn next_frame(&mut self) -> Result<Option<Frame>, TrailError> {
        loop {
            if let Some(file) = &mut self.file {
                match (file.next_frame(self.limit.rba()), self.limit) {
                    (Ok(None), _) => {}
                    (
                        Err(TrailError::Damaged { damage: Damage::CutShort, .. }),
                        Limit::Unattended(_),
                    ) => {}
                    (read, _) => return read,
                }
            }
            if !self.look_for_more()? {
                return Ok(None);
            }
        }
    }

    /// Raises the limit or moves to the next file. False if nothing has changed.
    fn look_for_more(&mut self) -> Result<bool, TrailError> {
        if let Limit::Final(end) = self.limit {
            if self.start > end {
                return Err(self.not_a_record());
            }
            (self.seqno, self.file, self.start) = (self.seqno.next(), None, Rba(0));
            self.limit = Limit::Synced(Rba(0));
            self.tables.clear();
        }

        let synced = match Head::read(&self.trail)? {
            Head::Unpublished => return Ok(false),
            Head::Missing => None,
            Head::Synced(mark) if self.identity.is_some_and(|known| known != mark.trail) => {
                return Err(TrailError::Replaced { path: self.trail.file(mark.position.seqno) });
            }
            Head::Synced(mark) if mark.position.seqno < self.seqno => return Ok(false),
            Head::Synced(mark) => Some(mark.position),
        };

        if self.file.is_none()
            && let Some((mut file, _)) = self.open(self.seqno, synced.is_some())?
        {
            // Its header said where the file before it ends, and that was taken on trust.
            file.authenticate()?;
            self.file = Some(file);
        }
        let before = self.limit.rba();
        self.limit = self.current_limit(synced)?;

        Ok(matches!(self.limit, Limit::Final(_)) || self.limit.rba() > before)
    }

    fn current_limit(&mut self, synced: Option<TrailPosition>) -> Result<Limit, TrailError> {
        if let Some(synced) = synced.filter(|synced| synced.seqno == self.seqno) {
            return Ok(Limit::Synced(synced.rba));
        }
        let next = self.open(self.seqno.next(), synced.is_some())?;

        match (&self.file, next) {
            (None, _) => Ok(Limit::Synced(Rba(0))),
            (Some(_), Some((next, previous_end))) => previous_end
                .map(Limit::Final)
                .ok_or_else(|| TrailError::Replaced { path: next.path().to_owned() }),
            (Some(file), None) => {
                // No writer vouches for these bytes, so see to it that they are on disk.
                let size = file.size()?;
                if size > self.limit.rba() {
                    file.handle().sync_data().on_file("sync", file.path())?;
                }
                Ok(Limit::Unattended(size))
            }
        }
    }

    /// A file, and where the one before it ends. `None` if it is yet to come.
    fn open(
        &mut self,
        seqno: Seqno,
        promised: bool,
    ) -> Result<Option<(TrailFile, Option<Rba>)>, TrailError> {
        // Listed first: a file that appears in between is then not taken for a gap.
        let overtaken = promised || self.trail.seqnos()?.last().is_some_and(|&last| last > seqno);

        match TrailFile::open_member(&self.trail, seqno, self.identity, &self.wallet)? {
            Some((file, header)) => {
                self.identity = Some(header.trail);
                Ok(Some((file, header.previous_end)))
            }
            None if overtaken || (self.identity.is_some() && self.file.is_none()) => {
                Err(TrailError::Missing { path: self.trail.file(seqno) })
            }
            None => Ok(None),
        }
    }

    fn not_a_record(&self) -> TrailError {
        TrailError::NotARecord { path: self.trail.file(self.seqno), rba: self.start }
    }
}
