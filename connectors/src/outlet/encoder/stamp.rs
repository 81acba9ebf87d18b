//! What an event says of its place: its id, its position, and its transaction.
//!
//! An id is the transaction's CSN, the position of the trail record, and a count of the events that
//! the record has given before. No clock of ours is in it, nor in any other byte of an event.

use std::io::Write;

use chrono::{DateTime, Timelike};
use ogg_core::position::{Csn, TrailPosition};
use ogg_core::time::Timestamp;

use super::Format;
use crate::{ChangeEvent, EventKind};

/// GoldenGate's: ten digits of the file's number, and ten of the RBA.
const POSITION_DIGITS: usize = 20;

#[derive(Debug)]
pub struct Stamp {
    format: Format,
    transaction: Option<(Csn, Timestamp)>,
    /// That of the latest event, and how many ids it has had.
    position: Option<TrailPosition>,
    count: u32,
    id: Vec<u8>,
    /// Where the position begins in `id`.
    position_at: usize,
    /// The transaction, in the format's own words, for the two places where an event has it.
    pub(super) transaction_text: [Vec<u8>; 2],
}

impl Stamp {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            transaction: None,
            position: None,
            count: 0,
            id: Vec::new(),
            position_at: 0,
            transaction_text: Default::default(),
        }
    }

    /// Call it as a transaction begins, since its events may have been stamped before.
    pub fn forget(&mut self) {
        self.position = None;
    }

    /// Gives `event` the next id.
    #[inline]
    pub fn advance(&mut self, event: &ChangeEvent<'_>) {
        let transaction = Some((event.begin.csn, event.begin.committed));

        if self.transaction != transaction {
            (self.transaction, self.position) = (transaction, None);
            self.enter(event);
        }
        let is_same = self.position.replace(event.position) == Some(event.position);
        self.count = if is_same { self.count + 1 } else { 0 };
        self.id.truncate(self.position_at);

        for number in [u64::from(event.position.seqno.get()), event.position.rba.0] {
            let mut digits = itoa::Buffer::new();
            let digits = digits.format(number).as_bytes();

            self.id
                .resize(self.id.len() + (POSITION_DIGITS / 2).saturating_sub(digits.len()), b'0');
            self.id.extend_from_slice(digits);
        }
        self.id.push(b'-');
        self.id.extend_from_slice(itoa::Buffer::new().format(self.count).as_bytes());
    }

    #[inline]
    pub fn id(&self) -> &[u8] {
        &self.id
    }

    /// A loaded row is in no trail that changes are in, and comes before them all.
    #[inline]
    pub fn position(&self, event: &ChangeEvent<'_>) -> &[u8] {
        match event.kind {
            EventKind::Loaded => &[b'0'; POSITION_DIGITS],
            _ => &self.id[self.position_at..][..POSITION_DIGITS],
        }
    }

    fn enter(&mut self, event: &ChangeEvent<'_>) {
        let (csn, xid, micros) = (event.begin.csn, event.begin.xid, event.begin.committed.0);
        let [first, second] = &mut self.transaction_text;
        let mut digits = itoa::Buffer::new();

        self.id.clear();
        self.id.extend_from_slice(digits.format(csn.number()).as_bytes());
        self.id.push(b'-');
        self.position_at = self.id.len();
        first.clear();
        second.clear();

        if self.format == Format::Debezium {
            for (label, number) in
                [(",\"ts_ms\":", micros.div_euclid(1000)), (",\"ts_us\":", micros)]
            {
                second.extend_from_slice(label.as_bytes());
                second.extend_from_slice(digits.format(number).as_bytes());
            }
            first.extend_from_slice(second);
            first.extend_from_slice(b",\"txId\":");
            first.extend_from_slice(digits.format(xid).as_bytes());
            first.extend_from_slice(b",\"lsn\":");
            first.extend_from_slice(&self.id[..self.position_at - 1]);
            return;
        }
        let time = DateTime::from_timestamp_micros(micros).unwrap_or_default();
        let (day, hour, minute, seconds) =
            (time.date_naive(), time.hour(), time.minute(), time.second());
        let fraction = micros.rem_euclid(1_000_000);
        _ = write!(first, "{day} {hour:02}:{minute:02}:{seconds:02}.{fraction:06}");

        second.extend(first.iter().map(|&c| if c == b' ' { b'T' } else { c }));
        first.extend_from_slice(if self.format == Format::GoldenGate { b"" } else { b"+00" });
    }
}
