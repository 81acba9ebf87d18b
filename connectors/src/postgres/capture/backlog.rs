//! Reads a backlog through SQL, from a temporary copy of the slot.
//!
//! The replication stream costs the server a system call for every row, which is most of its work.
//! The SQL function sends in blocks, and needs a third of the CPU. But it sends nothing until it has
//! finished, so the backlog is read in pieces, and each piece reads the log again from the oldest
//! transaction that was open before it. So the first pieces are small, for the target to start early,
//! and the others grow, so that little is read twice.
//!
//! The copy is consumed at once, and goes with the connection. The real slot is not touched here.

use std::time::Duration;

use ogg_core::login::Login;
use ogg_core::position::{Csn, Identity};
use postgres_protocol::message::frontend;

use super::coding::Coding;
use super::feed::Received;
use crate::postgres::client::{BINARY_COPY_HEADER, Client, Fields, Message, Purpose};
use crate::postgres::error::PgResult;
use crate::postgres::slot::Slot;

/// Less than this is no backlog.
pub const BACKLOG_BYTES_MIN: u64 = 4 << 20;

/// A piece ends with the transaction that passes either of these.
#[derive(Debug, Clone, Copy)]
struct Piece {
    messages: u64,
    log_bytes: u64,
}

/// It shows how large the messages are, and lets the target prepare.
const FIRST_PIECE: Piece = Piece { messages: 2_000, log_bytes: 64 << 20 };
const LARGEST_PIECE: Piece = Piece { messages: 2_000_000, log_bytes: 256 << 20 };

/// A piece's work is counted in bytes of output, and in this many more for each message.
const MESSAGE_WORK: u64 = 128;

/// The work of the pieces after the first. From then on each is as large as all before it: nothing
/// overlaps the last, so that must stay short.
const EARLY_WORK: [u64; 2] = [9 << 20, 27 << 20];

/// Behind a transaction this long, pieces would grow until they filled the server's disk.
const READ_AGAIN_BYTES_MAX: u64 = 4 * LARGEST_PIECE.log_bytes;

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
    /// The stream is better for the transaction that the piece has ended in.
    LargeTransaction,
}

pub struct Backlog {
    client: Client,
    slot_copy: String,
    coding: Coding,
    end: Csn,
    pieces: usize,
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
        let end = Slot::mark_restart_point(&mut client)?.unwrap_or(end);

        let mut backlog = Self { client, slot_copy, coding, end, pieces: 0, messages: 0, bytes: 0 };
        backlog.ask_for_piece(from, FIRST_PIECE)?;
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

    /// Call at the end of a piece. Returns how far the log has been read. If the piece has ended inside
    /// a large transaction, the next would make the server write all of that to disk, a row at a time.
    pub fn next_piece(&mut self, is_in_large_transaction: bool) -> PgResult<(Csn, Next)> {
        let progress = self.client.query_one(PROGRESS, &[&self.slot_copy])?;
        let (read, restart, newest): (Csn, Csn, Csn) =
            (progress.value(0)?, progress.value(1)?, progress.value(2)?);

        let read_again = read.number().saturating_sub(restart.number());

        let worth_a_piece = BACKLOG_BYTES_MIN.max(read_again / 8);

        // The application has gone on writing meanwhile.
        if read >= self.end && newest.number() > read.number() + worth_a_piece {
            self.end = newest;
        }
        if is_in_large_transaction {
            return Ok((read, Next::LargeTransaction));
        }
        if read >= self.end {
            return Ok((read, Next::CaughtUp));
        }
        if read_again > READ_AGAIN_BYTES_MAX || self.bytes > self.messages * LARGE_MESSAGE_BYTES {
            return Ok((read, Next::Stream));
        }
        // Behind a long transaction they grow further, so that reading again stays a share of the work.
        let piece = if read_again > 2 * LARGEST_PIECE.log_bytes {
            Piece { messages: i32::MAX as u64, log_bytes: read_again }
        } else {
            Piece { messages: self.messages_for_next_piece(), ..LARGEST_PIECE }
        };
        self.ask_for_piece(read, piece).map(|()| (read, Next::Piece))
    }

    fn messages_for_next_piece(&self) -> u64 {
        let work_of_one = MESSAGE_WORK + self.bytes / self.messages.max(1);
        let early = EARLY_WORK.get(self.pieces - 1).map(|work| work / work_of_one);

        early.unwrap_or(self.messages).clamp(FIRST_PIECE.messages, LARGEST_PIECE.messages)
    }

    fn ask_for_piece(&mut self, from: Csn, piece: Piece) -> PgResult<()> {
        self.pieces += 1;
        let up_to = Csn::Lsn(from.number() + piece.log_bytes).min(self.end);
        let options =
            self.coding.options(&self.client).map(|(name, value)| format!("'{name}', '{value}'"));
        let options = Vec::from_iter(options).join(", ");
        let sql = format!(
            "COPY (SELECT data FROM pg_logical_slot_get_binary_changes(
                 '{}', '{up_to}', {}, {options}))
             TO STDOUT (FORMAT binary)",
            self.slot_copy, piece.messages
        );
        frontend::query(&sql, &mut self.client.wire.output)?;
        Ok(self.client.wire.flush()?)
    }
}
