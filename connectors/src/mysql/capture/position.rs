//! A place between two transactions of a binlog, with the proof that it is still the same binlog,
//! and the GTIDs by which it is found in another server's.
//!
//! A transaction's own CSN is the end of its first event. That lies strictly between the offsets
//! that a server reports, so ATCSN and AFTERCSN both do right with the position of a dump.

use std::io::Write;

use ogg_core::position::{BinlogPosition, Csn, SourcePosition};

use super::error::{BinlogError, BinlogResult};
use super::event::Header;
use super::fields::{Fields, utf8};
use super::gtid::{Gtid, Gtids};
use super::numbering::Numbering;

/// Every file begins with a mark of this length.
pub const FIRST_OFFSET: u64 = 4;

const CHOSEN: u8 = 0x1;
const GTIDS_ON: u8 = 0x2;
const WITNESSED: u8 = 0x4;

/// The event that ended the last transaction of the file. A machine that is put back from a snapshot
/// with its memory goes on in the same file, and only this shows that other events lie there now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Witness {
    /// Where it begins.
    pub offset: u64,
    fingerprint: u32,
}

impl Witness {
    /// A transaction's id is at the end of its last event.
    #[inline]
    pub fn of(header: &Header, body: &[u8], end: BinlogPosition) -> Self {
        let tail = &body[body.len().saturating_sub(32)..];

        Self {
            offset: end.offset().saturating_sub(header.size.into()),
            fingerprint: crc32fast::hash(tail) ^ header.seconds,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub at: BinlogPosition,
    pub numbering: Numbering,
    /// When its file was begun, in seconds, once that is known. After a reset the numbers repeat.
    pub file_begun: Option<u32>,
    pub witness: Option<Witness>,
    /// All that lie before it, and those further on that were read from an earlier server.
    pub gtids: Gtids,
    /// MariaDB's domains in which this log has yet to reach the transaction that `gtids` names.
    pub awaited: Vec<u32>,
    /// The last transaction had a GTID, so `gtids` tells this place from all others.
    pub has_gtids_on: bool,
    /// An operator chose it, so the statements before it may not have been read.
    pub is_chosen: bool,
}

pub fn at(file: u64, offset: u64) -> BinlogResult<BinlogPosition> {
    BinlogPosition::new(file, offset).ok_or(BinlogError::Malformed("its position is too large"))
}

impl Place {
    /// The first events of the file fill the rest in.
    pub fn start_of(file: u64, numbering: Numbering) -> BinlogResult<Self> {
        Ok(Self::unproven(at(file, FIRST_OFFSET)?, numbering))
    }

    pub fn unproven(at: BinlogPosition, numbering: Numbering) -> Self {
        Self {
            at,
            numbering,
            file_begun: None,
            witness: None,
            gtids: Gtids::default(),
            awaited: Vec::new(),
            has_gtids_on: false,
            is_chosen: false,
        }
    }

    pub fn of(position: &SourcePosition) -> BinlogResult<Self> {
        let Csn::Binlog(at) = position.csn else { return Err(BinlogError::NotBinlog) };
        let mut anchor = Fields(&position.anchor);
        let numbering = Numbering { server: anchor.u32()?, rounds: anchor.u16()? };
        let (file_begun, flags) = (Some(anchor.u32()?), anchor.u8()?);
        let awaited = (0..anchor.u16()?).map(|_| anchor.u32()).collect::<Result<_, _>>()?;

        let witness = match flags & WITNESSED {
            0 => None,
            _ => {
                let offset = at.offset().saturating_sub(anchor.u32()?.into());
                Some(Witness { offset, fingerprint: anchor.u32()? })
            }
        };

        Ok(Self {
            at,
            numbering,
            file_begun,
            witness,
            gtids: utf8(anchor.0)?.parse()?,
            awaited,
            has_gtids_on: flags & GTIDS_ON != 0,
            is_chosen: flags & CHOSEN != 0,
        })
    }

    pub fn position(&self) -> SourcePosition {
        let mut anchor = Vec::with_capacity(80);

        anchor.extend(self.numbering.server.to_le_bytes());
        anchor.extend(self.numbering.rounds.to_le_bytes());
        anchor.extend(self.file_begun.unwrap_or(0).to_le_bytes());
        anchor.push(
            (u8::from(self.is_chosen) * CHOSEN)
                | (u8::from(self.has_gtids_on) * GTIDS_ON)
                | (u8::from(self.witness.is_some()) * WITNESSED),
        );
        anchor.extend((self.awaited.len() as u16).to_le_bytes());
        anchor.extend(self.awaited.iter().flat_map(|domain| domain.to_le_bytes()));

        if let Some(Witness { offset, fingerprint }) = self.witness {
            anchor.extend(((self.at.offset() - offset) as u32).to_le_bytes());
            anchor.extend(fingerprint.to_le_bytes());
        }
        _ = write!(anchor, "{}", self.gtids);

        SourcePosition { csn: Csn::Binlog(self.at), anchor }
    }

    /// Whether the transaction that comes next was read from an earlier server.
    #[inline]
    pub fn has_had(&self, gtid: &Gtid) -> bool {
        match gtid {
            Gtid::MariaDb { domain, .. } => self.awaited.contains(domain),
            Gtid::MySql { .. } => self.gtids.names(gtid),
        }
    }

    /// At the end of a transaction.
    #[inline]
    pub fn pass(&mut self, gtid: Option<Gtid>) {
        self.has_gtids_on = gtid.is_some();

        match gtid {
            Some(gtid @ Gtid::MariaDb { domain, .. }) if self.awaited.contains(&domain) => {
                self.awaited.retain(|it| *it != domain || !self.gtids.names(&gtid));
            }
            Some(gtid) => self.gtids.add(gtid),
            None => {}
        }
    }

    /// At the start of a file, which lists what the files before it hold.
    pub fn enter(&mut self, mut earlier: Gtids) {
        earlier.retain_domains(|domain| !self.awaited.contains(&domain));
        self.gtids.merge(earlier);
    }
}
