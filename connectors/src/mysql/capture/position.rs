//! A place between two transactions of a binlog, with the proof that it is still the same binlog.

use std::io::Write;

use ogg_core::position::{BinlogPosition, Csn, SourcePosition};

use super::error::{BinlogError, BinlogResult};
use super::fields::{Fields, utf8};
use super::gtid::Gtids;

/// Every file begins with a mark of this length.
pub const FIRST_OFFSET: u64 = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub at: BinlogPosition,
    /// When its file was begun, in seconds, once that is known. After a reset the numbers repeat.
    pub file_begun: Option<u32>,
    /// All that lie before it.
    pub gtids: Gtids,
    /// An operator chose it, so the statements before it may not have been read.
    pub is_chosen: bool,
}

/// The CSN of a snapshot at an offset of the file that the server calls `file_name`.
///
/// A transaction's own CSN is the end of its first event. That lies strictly between the offsets
/// that a server reports, so ATCSN and AFTERCSN both do right with the position of a dump.
pub fn csn(file_name: &str, offset: u64) -> Option<Csn> {
    BinlogPosition::new(file_number(file_name)?, offset).map(Csn::Binlog)
}

pub fn file_number(file_name: &str) -> Option<u64> {
    file_name.rsplit_once('.')?.1.parse().ok()
}

pub fn at(file: u64, offset: u64) -> BinlogResult<BinlogPosition> {
    BinlogPosition::new(file, offset).ok_or(BinlogError::Malformed("its position is too large"))
}

impl Place {
    /// The first events of the file fill the rest in.
    pub fn start_of(file: u64) -> BinlogResult<Self> {
        at(file, FIRST_OFFSET).map(Self::unproven)
    }

    pub fn unproven(at: BinlogPosition) -> Self {
        Self { at, file_begun: None, gtids: Gtids::default(), is_chosen: false }
    }

    pub fn of(position: &SourcePosition) -> BinlogResult<Self> {
        let Csn::Binlog(at) = position.csn else { return Err(BinlogError::NotBinlog) };
        let mut anchor = Fields(&position.anchor);
        let (file_begun, is_chosen) = (Some(anchor.u32()?), anchor.u8()? == 1);

        Ok(Self { at, file_begun, gtids: utf8(anchor.0)?.parse()?, is_chosen })
    }

    pub fn position(&self) -> SourcePosition {
        let mut anchor = Vec::with_capacity(64);
        anchor.extend_from_slice(&self.file_begun.unwrap_or(0).to_le_bytes());
        anchor.push(self.is_chosen.into());
        _ = write!(anchor, "{}", self.gtids);

        SourcePosition { csn: Csn::Binlog(self.at), anchor }
    }
}
