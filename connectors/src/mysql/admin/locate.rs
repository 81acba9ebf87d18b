//! Finding a place to begin at, by reading the binlog that holds it.
//!
//! That proves that the place lies between two transactions, and yields the GTIDs before it.

use ogg_core::login::Login;
use ogg_core::position::BinlogPosition;
use ogg_core::time::Timestamp;

use crate::mysql::capture::dump::{Dump, Files, Progress};
use crate::mysql::capture::error::{BinlogError, BinlogResult};
use crate::mysql::capture::gtid::Gtids;
use crate::mysql::capture::position::Place;

/// A stream that has read what its file says of the files before it.
fn open(login: &Login, file: u64) -> BinlogResult<Dump> {
    let mut dump = Dump::scan(login, Place::start_of(file)?)?;

    while !dump.assembler.has_earlier_gtids {
        if let Progress::EndOfLog | Progress::Ended(..) = dump.wait_for_step(&mut ())? {
            break;
        }
    }
    Ok(dump)
}

/// Before the transaction whose CSN is `wanted`, or else before the next.
pub fn at(login: &Login, files: &Files, wanted: BinlogPosition) -> BinlogResult<Place> {
    let newest = if wanted > files.end() { files.end() } else { files.end_of(wanted.file())? };

    if wanted > newest {
        return Err(BinlogError::PastTheEnd { wanted, newest });
    }
    let mut dump = open(login, wanted.file())?;
    let mut before = dump.place().clone();

    while before.at < wanted {
        let (start, progress) = (before.at, dump.wait_for_step(&mut ())?);
        let end = dump.place().at;

        match progress {
            // Without a sync, the last commits may be in the file and not yet on offer.
            Progress::EndOfLog => break,
            Progress::Ended(group, _) if wanted <= group.csn && wanted < end => break,
            Progress::Ended(..) if wanted < end => {
                return Err(BinlogError::InsideTransaction { wanted, start, end });
            }
            _ if end > start => before.clone_from(dump.place()),
            _ => {}
        }
    }
    Ok(before)
}

pub fn after_gtids(login: &Login, files: &Files, text: &str) -> BinlogResult<BinlogPosition> {
    let (wanted, mut nearest) = (text.parse::<Gtids>()?, Gtids::default());

    // With GTIDs off, every place has the empty set before it.
    if wanted == nearest {
        return Err(BinlogError::NotGtids(text.to_owned()));
    }
    for file in files.numbers().rev() {
        let mut dump = open(login, file)?;
        let was_before = wanted.contains(&dump.place().gtids);
        nearest = dump.place().gtids.clone();

        // One without a GTID may lie between the last that has one and the file's start.
        if nearest == wanted && Some(file) != files.numbers().next() {
            continue;
        }
        while wanted.contains(&dump.place().gtids) {
            if dump.place().gtids.contains(&wanted) {
                return Ok(dump.place().at);
            }
            nearest.clone_from(&dump.place().gtids);

            if let Progress::EndOfLog = dump.wait_for_step(&mut ())? {
                break;
            }
        }
        if was_before {
            break;
        }
    }
    Err(BinlogError::GtidsNotFound { wanted: wanted.to_string(), nearest: nearest.to_string() })
}

/// Before the first transaction that committed at `wanted` or later.
pub fn at_time(login: &Login, files: &Files, wanted: Timestamp) -> BinlogResult<BinlogPosition> {
    let mut begun = Timestamp::now();

    for file in files.numbers().rev() {
        let mut dump = open(login, file)?;
        begun = Timestamp(i64::from(dump.place().file_begun.unwrap_or(0)) * 1_000_000);

        // The file before may have commits of the second in which this one was begun.
        if wanted <= begun && (wanted < begun || Some(file) != files.numbers().next()) {
            continue;
        }
        loop {
            let before = dump.place().at;

            match dump.wait_for_step(&mut ())? {
                Progress::Ended(group, _) if group.time >= wanted => return Ok(before),
                Progress::EndOfLog => return Ok(before),
                _ => {}
            }
        }
    }
    Err(BinlogError::TimePurged { wanted, begun })
}
