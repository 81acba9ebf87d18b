//! Reads a backlog through SQL, from a temporary copy of the slot.
//!
//! The replication stream costs the server a system call for every row, which is most of its work.
//! The SQL function sends in blocks, and needs a third of the CPU. But it sends nothing until it has
//! finished, so the backlog is read in pieces, and each piece reads the log again from the oldest
//! transaction that was open before it, so the pieces must not be too small.
//!
//! The copy is consumed at once, and goes with the connection. The real slot is not touched here.

use std::time::Duration;

use ogg_core::login::Login;
use ogg_core::position::{Csn, Identity};
use postgres_protocol::message::frontend;

use super::coding::Coding;
use super::feed::Received;
use crate::postgres::PUBLICATION;
use crate::postgres::client::{BINARY_COPY_HEADER, Client, Fields, Message, Purpose};
use crate::postgres::error::PgResult;

/// Enough for the target to start early, and few enough that little log is read twice.
const PIECES: u64 = 4;
/// Less than this is no backlog.
pub const PIECE_BYTES_MIN: u64 = 4 << 20;
const FIRST_PIECE_SHARE: u64 = 2;
const PIECE_BYTES_MAX: u64 = 256 << 20;

/// Behind a transaction this long, pieces would grow until they filled the server's disk.
const READ_AGAIN_BYTES_MAX: u64 = 4 * PIECE_BYTES_MAX;

/// For messages this large on average, the system calls of the stream cost less than storing them.
const LARGE_MESSAGE_BYTES: u64 = 4 << 10;

/// The server holds a piece in memory up to this, and beyond it in a temporary file.
const SESSION: &str = "SET work_mem = '128MB'";
const COPY_SLOT: &str = "SELECT FROM pg_copy_logical_replication_slot($1, $2, true)";
const PROGRESS: &str = "
    SELECT confirmed_flush_lsn, restart_lsn, pg_current_wal_flush_lsn()
    FROM pg_replication_slots WHERE slot_name = $1";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Piece,
    CaughtUp,
    /// The rest is better left to the stream.
    Stream,
}

pub struct Backlog {
    client: Client,
    slot_copy: String,
    coding: Coding,
    piece_bytes: u64,
    end: Csn,
    messages: u64,
    bytes: u64,
}

impl Backlog {
    /// Gives the transactions that commit after the slot's position, until it has caught up.
    pub fn open(login: &Login, slot: &str, from: Csn, end: Csn, coding: Coding) -> PgResult<Self> {
        let mut client = Client::connect(login, Purpose::Queries)?;
        let slot_copy = format!("opengg_backlog_{}", Identity::random());
        client.execute(SESSION)?;
        client.query(COPY_SLOT, &[slot, &slot_copy])?;

        let mut backlog = Self {
            client,
            slot_copy,
            coding,
            piece_bytes: piece_bytes(from, end),
            end,
            messages: 0,
            bytes: 0,
        };
        backlog.ask_for_piece(from, backlog.piece_bytes / FIRST_PIECE_SHARE)?;
        Ok(backlog)
    }

    #[inline]
    pub fn take(&mut self) -> PgResult<Option<Message>> {
        let message = self.client.wire.take()?;
        self.messages += u64::from(message.is_some());
        Ok(message)
    }

    /// Reads more, waiting up to about `wait`. False if nothing came.
    pub fn read(&mut self, wait: Duration) -> PgResult<bool> {
        let bytes = self.client.wire.fill(Some(wait))?;
        self.bytes += bytes as u64;
        Ok(bytes > 0)
    }

    #[inline]
    pub fn open_message(&self, message: Message) -> PgResult<Received<'_>> {
        let body = self.client.wire.body(message);

        match message.tag {
            b'd' => {
                let mut row = Fields(body.strip_prefix(BINARY_COPY_HEADER).unwrap_or(body));
                match row.u16()? {
                    1 => row.u32().map(|_length| Received::Change { sent: None, fields: row }),
                    _end_of_rows => Ok(Received::Nothing),
                }
            }
            b'Z' => Ok(Received::EndOfPiece),
            tag => Received::from_aside(tag, body),
        }
    }

    /// Call at the end of a piece. Returns how far the log has been read.
    pub fn next_piece(&mut self) -> PgResult<(Csn, Next)> {
        let progress = self.client.query_one(PROGRESS, &[&self.slot_copy])?;
        let (read, restart, newest): (Csn, Csn, Csn) =
            (progress.value(0)?, progress.value(1)?, progress.value(2)?);

        // The application has gone on writing meanwhile.
        if read >= self.end
            && newest.number() > read.number() + PIECE_BYTES_MIN.max(self.piece_bytes / 2)
        {
            (self.piece_bytes, self.end) = (piece_bytes(read, newest), newest);
        }
        let read_again = read.number().saturating_sub(restart.number());

        if read >= self.end {
            return Ok((read, Next::CaughtUp));
        }
        if read_again > READ_AGAIN_BYTES_MAX || self.bytes > self.messages * LARGE_MESSAGE_BYTES {
            return Ok((read, Next::Stream));
        }
        // Behind a long transaction the pieces grow, so that reading again stays a share of the work.
        let bytes = if read_again > 2 * PIECE_BYTES_MAX { read_again } else { self.piece_bytes };
        self.ask_for_piece(read, bytes).map(|()| (read, Next::Piece))
    }

    fn ask_for_piece(&mut self, from: Csn, bytes: u64) -> PgResult<()> {
        let up_to = Csn::Lsn(from.number() + bytes).min(self.end);
        let binary = if self.coding == Coding::Binary { ", 'binary', 'on'" } else { "" };
        let sql = format!(
            "COPY (SELECT data FROM pg_logical_slot_get_binary_changes(
                 '{}', '{up_to}', NULL, 'proto_version', '1', 'publication_names', '{PUBLICATION}'{binary}))
             TO STDOUT (FORMAT binary)",
            self.slot_copy
        );
        frontend::query(&sql, &mut self.client.wire.output)?;
        Ok(self.client.wire.flush()?)
    }
}

fn piece_bytes(from: Csn, end: Csn) -> u64 {
    let bytes = end.number().saturating_sub(from.number());
    bytes.div_ceil(PIECES).clamp(PIECE_BYTES_MIN, PIECE_BYTES_MAX)
}
