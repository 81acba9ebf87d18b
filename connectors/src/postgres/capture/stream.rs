//! The replication connection: what the server sends, and what we confirm to it.
//!
//! The server pays for a wake-up with every message that finds us waiting. So we read eagerly only
//! while it is sending fresh commits, and let the socket fill between reads while it is behind.

use std::thread;
use std::time::Duration;

use bytes::BufMut;
use ogg_core::names::quoted;
use ogg_core::position::Csn;

use super::coding::Coding;
use super::feed::Received;
use super::pgoutput;
use crate::postgres::PUBLICATION;
use crate::postgres::client::{Client, Fields, Message, begin_message, end_message};
use crate::postgres::error::{PgError, PgResult};

/// Long enough that a blocked trail or a huge transaction cannot make us miss it. Keepalives notice
/// a dead connection sooner. Zero would put the server on a slower path for every message.
const SERVER_TIMEOUT: &str = "SET wal_sender_timeout = '1h'";

/// A commit that is older than this when the server sends it is part of a backlog.
const BACKLOG_AGE: Duration = Duration::from_millis(20);
/// Long enough for our window to close. Until then the server sends a packet for each message.
const GULP_PAUSE: Duration = Duration::from_millis(10);
/// After a read this large, more is surely waiting.
const GULP_BYTES: usize = 256 << 10;

pub struct Stream {
    client: Client,
    behind: bool,
    last_read_bytes: usize,
}

impl Stream {
    pub fn new(client: Client) -> Self {
        Self { client, behind: false, last_read_bytes: 0 }
    }

    pub fn start(&mut self, slot: &str, from: Csn, coding: Coding) -> PgResult<()> {
        self.start_with(slot, from, coding.options(&self.client))
    }

    /// Every transaction comes whole and after its commit. Values come in whichever form is cheaper.
    pub fn start_plainly(&mut self, slot: &str, from: Csn) -> PgResult<()> {
        let binary = (self.client.major_version >= 14).then_some(("binary", "on"));
        let options = [("proto_version", "1"), ("publication_names", PUBLICATION)];

        self.start_with(slot, from, options.into_iter().chain(binary))
    }

    fn start_with(
        &mut self,
        slot: &str,
        from: Csn,
        options: impl Iterator<Item = (&'static str, &'static str)>,
    ) -> PgResult<()> {
        let options = options.map(|(name, value)| format!("{name} '{value}'"));
        let (options, client) = (Vec::from_iter(options).join(", "), &mut self.client);

        client.execute(SERVER_TIMEOUT)?;
        let command = format!("START_REPLICATION SLOT {} LOGICAL {from} ({options})", quoted(slot));
        client.execute(&command).map(drop)
    }

    /// The next message, if it has been read already.
    #[inline]
    pub fn take(&mut self) -> PgResult<Option<Message>> {
        self.client.wire.take()
    }

    #[inline]
    pub fn open_message(&self, message: Message) -> PgResult<Received<'_>> {
        let mut fields = Fields(self.client.wire.body(message));

        match message.tag {
            b'd' => match fields.u8()? {
                b'w' => {
                    let (_start, _end, sent) = (fields.u64()?, fields.u64()?, fields.u64()?);
                    Ok(Received::Change { sent: Some(pgoutput::timestamp(sent)), fields })
                }
                b'k' => Ok(Received::SentUpTo(Csn::Lsn(fields.u64()?))),
                _ => Err(PgError::Protocol("a kind of replication message")),
            },
            b'c' | b'C' => Err(std::io::Error::other("the server ended the stream").into()),
            tag => Received::from_aside(tag, fields.0),
        }
    }

    /// Ends the connection, so that another can have the slot.
    pub fn release_slot(&self) {
        self.client.wire.hang_up();
    }

    pub fn expect_bulk(&mut self) {
        self.behind = true;
    }

    pub fn note_commit_age(&mut self, age: Duration) {
        self.behind = age > BACKLOG_AGE;
    }

    /// Reads more, waiting up to about `wait`. False if nothing came.
    pub fn read(&mut self, wait: Duration) -> PgResult<bool> {
        if self.behind && self.last_read_bytes < GULP_BYTES {
            thread::sleep(GULP_PAUSE);
        }
        self.last_read_bytes = self.client.wire.fill(Some(wait))?;
        self.behind &= self.last_read_bytes > 0;

        Ok(self.last_read_bytes > 0)
    }

    pub fn acknowledge(&mut self, position: Csn) -> PgResult<()> {
        let output = &mut self.client.wire.output;
        let message = begin_message(output, b'd');
        output.put_u8(b'r');
        // Written, flushed and applied; then our clock, which only feeds a view.
        (0..3).for_each(|_| output.put_u64(position.number()));
        output.put_u64(0);
        // We want a reply, which says how far the server has read, and that it does not hang.
        output.put_u8(1);
        end_message(output, message);

        Ok(self.client.wire.flush()?)
    }
}
