//! Positions in a trail and in a source's log, each with a type of its own.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The number of a trail file: nine digits that wrap to zero.
///
/// Of two numbers, the later is the one that is reached first by counting up from the other, so
/// order survives the wrap as long as a trail keeps fewer than 500 million files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "u64")]
pub struct Seqno(u32);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not a trail sequence number. Use 0 to 999999999.")]
pub struct BadSeqno(u64);

impl Seqno {
    const COUNT: u32 = 1_000_000_000;

    pub fn get(self) -> u32 {
        self.0
    }

    pub fn next(self) -> Self {
        Self((self.0 + 1) % Self::COUNT)
    }
}

impl Ord for Seqno {
    fn cmp(&self, other: &Self) -> Ordering {
        let order = self.0.cmp(&other.0);
        if self.0.abs_diff(other.0) > Self::COUNT / 2 { order.reverse() } else { order }
    }
}

impl PartialOrd for Seqno {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl TryFrom<u64> for Seqno {
    type Error = BadSeqno;

    fn try_from(number: u64) -> Result<Self, Self::Error> {
        let in_range = u32::try_from(number).ok().filter(|&number| number < Self::COUNT);
        in_range.map(Self).ok_or(BadSeqno(number))
    }
}

impl fmt::Display for Seqno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A relative byte address: an offset in a trail file.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Rba(pub u64);

impl fmt::Display for Rba {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Ordered by file, then by byte.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct TrailPosition {
    pub seqno: Seqno,
    pub rba: Rba,
}

impl TrailPosition {
    pub fn start_of(seqno: Seqno) -> Self {
        Self { seqno, rba: Rba(0) }
    }
}

impl fmt::Display for TrailPosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sequence {}, RBA {}", self.seqno, self.rba)
    }
}

/// A commit sequence number: a place in a source's log, in the notation that its operators know.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Csn {
    /// A byte of a write-ahead log, written `16/B374D848`.
    Lsn(u64),
    /// A row of a change log, written as a plain number.
    Serial(u64),
    /// A byte of a numbered log file, written `000034:000000001234`.
    Binlog(BinlogPosition),
}

/// Ordered by file, then by byte.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BinlogPosition(pub(crate) u64);

impl BinlogPosition {
    const OFFSET_BITS: u32 = 40;

    /// `None` past 16 million files, or a terabyte in one.
    pub fn new(file: u64, offset: u64) -> Option<Self> {
        let fits = offset >> Self::OFFSET_BITS == 0 && file >> (64 - Self::OFFSET_BITS) == 0;
        fits.then_some(Self(file << Self::OFFSET_BITS | offset))
    }

    pub fn file(self) -> u64 {
        self.0 >> Self::OFFSET_BITS
    }

    pub fn offset(self) -> u64 {
        self.0 & ((1 << Self::OFFSET_BITS) - 1)
    }
}

impl fmt::Display for BinlogPosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:06}:{:012}", self.file(), self.offset()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a CSN. Write an LSN such as 16/B374D848, a binlog's number and offset such as \
     34:1234, or a change number such as 4711."
)]
pub struct BadCsn(String);

impl Csn {
    pub fn number(self) -> u64 {
        match self {
            Self::Lsn(number) | Self::Serial(number) => number,
            Self::Binlog(position) => position.0,
        }
    }
}

impl FromStr for Csn {
    type Err = BadCsn;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let half = |digits| u32::from_str_radix(digits, 16).map(u64::from);

        if let Some((file, offset)) = text.split_once(':') {
            let position = || BinlogPosition::new(file.parse().ok()?, offset.parse().ok()?);
            return position().map(Self::Binlog).ok_or_else(|| BadCsn(text.to_owned()));
        }
        match text.split_once('/') {
            Some((high, low)) => half(high).and_then(|high| Ok(Self::Lsn(high << 32 | half(low)?))),
            None => text.parse().map(Self::Serial),
        }
        .map_err(|_| BadCsn(text.to_owned()))
    }
}

impl TryFrom<String> for Csn {
    type Error = BadCsn;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Csn> for String {
    fn from(csn: Csn) -> Self {
        csn.to_string()
    }
}

impl fmt::Display for Csn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Lsn(lsn) => f.pad(&format!("{:X}/{:X}", lsn >> 32, lsn & 0xFFFF_FFFF)),
            Self::Serial(number) => number.fmt(f),
            Self::Binlog(position) => position.fmt(f),
        }
    }
}

/// Where capture goes on from: everything before it has been read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourcePosition {
    pub csn: Csn,
    /// The connector's proof that the log is still the same history, such as a timeline.
    pub anchor: Vec<u8>,
}

/// A random number that tells one thing from every other of its kind: a home, a trail, a log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Identity(pub u64);

impl Identity {
    pub fn random() -> Self {
        Self(getrandom::u64().expect("the kernel supplies random numbers"))
    }
}

impl FromStr for Identity {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

impl TryFrom<String> for Identity {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Identity> for String {
    fn from(identity: Identity) -> Self {
        identity.to_string()
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_survives_the_wrap() {
        let last = Seqno::try_from(999_999_999).unwrap();
        assert_eq!(last.next(), Seqno::default());
        assert!(last < last.next() && last.next() < last.next().next());
    }

    #[test]
    fn a_csn_reads_back_as_written() {
        for text in ["16/B374D848", "0/0", "4711", "000034:005000000000"] {
            assert_eq!(text.parse::<Csn>().unwrap().to_string(), text);
        }
        assert!("1/100000000".parse::<Csn>().is_err());
        assert!("16777216:4".parse::<Csn>().is_err());
        assert!("9:5000000000".parse::<Csn>().unwrap() < "10:4".parse().unwrap());
    }
}
