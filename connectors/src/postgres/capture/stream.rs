//! The replication connection: what the server sends, and what we confirm to it.
//!
//! The server pays for a wake-up with every message that finds us waiting. So we read eagerly only
//! while it is sending fresh commits, and let the socket fill between reads while it is behind.

use std::thread;
use std::time::{Duration, Instant};

use bytes::BufMut;
use ogg_core::names::quoted;
use ogg_core::position::Csn;
use ogg_core::time::Timestamp;

use super::pgoutput;
use crate::postgres::PUBLICATION;
use crate::postgres::client::{Client, Fields, Message, begin_message, end_message};
use crate::postgres::error::{PgError, PgResult, ServerError};
use crate::postgres::slot::Slot;

/// Long enough that a blocked trail or a huge transaction cannot make us miss it. Keepalives notice
/// a dead connection sooner. Zero would put the server on a slower path for every message.
const SERVER_TIMEOUT: &str = "SET wal_sender_timeout = '1h'";
const STATUS_INTERVAL: Duration = Duration::from_secs(10);

/// A commit that is older than this when the server sends it is part of a backlog.
const BACKLOG_AGE: Duration = Duration::from_millis(20);
const GULP_PAUSE: Duration = Duration::from_millis(2);
/// After a read this large, more is surely waiting.
const GULP_BYTES: usize = 256 << 10;

/// The SQLSTATE with which version 18 warns, where others fail, that a publication is missing.
const PUBLICATION_SKIPPED: &str = "55000";

pub enum Received<'a> {
    Change {
        sent: Timestamp,
        fields: Fields<'a>,
    },
    /// Every transaction that commits before this has been sent.
    SentUpTo(Csn),
    Nothing,
}

pub struct Stream {
    client: Client,
    acknowledged: Csn,
    last_status: Instant,
    behind: bool,
    last_read_bytes: usize,
}

impl Stream {
    pub fn start(mut client: Client, slot: &Slot, name: &str, from: Csn) -> PgResult<Self> {
        let options = format!("proto_version '1', publication_names '{PUBLICATION}'");
        client.execute(SERVER_TIMEOUT)?;
        slot.command(
            &mut client,
            &format!("START_REPLICATION SLOT {} LOGICAL {from} ({options})", quoted(name)),
        )?;

        let acknowledged = slot.retention.acknowledged;
        Ok(Self {
            client,
            acknowledged,
            last_status: Instant::now(),
            behind: false,
            last_read_bytes: 0,
        })
    }

    /// The next message, if it has been read already.
    #[inline]
    pub fn take(&mut self) -> PgResult<Option<Message>> {
        self.client.wire.take()
    }

    #[inline]
    pub fn open(&self, message: Message) -> PgResult<Received<'_>> {
        let mut fields = Fields(self.client.wire.body(message));

        match message.tag {
            b'd' => match fields.u8()? {
                b'w' => {
                    let (_start, _end, sent) = (fields.u64()?, fields.u64()?, fields.u64()?);
                    Ok(Received::Change { sent: pgoutput::timestamp(sent), fields })
                }
                b'k' => Ok(Received::SentUpTo(Csn::Lsn(fields.u64()?))),
                _ => Err(PgError::Protocol("a kind of replication message")),
            },
            b'E' | b'N' => judge(message.tag, ServerError::parse(fields.0)),
            b'c' | b'C' => Err(std::io::Error::other("the server ended the stream").into()),
            _ => Ok(Received::Nothing),
        }
    }

    pub fn note_commit_age(&mut self, age: Duration) {
        self.behind = age > BACKLOG_AGE;
    }

    /// Reads more, waiting up to about `wait`. False if nothing came.
    pub fn read(&mut self, wait: Duration) -> PgResult<bool> {
        if self.last_status.elapsed() > STATUS_INTERVAL {
            self.acknowledge(self.acknowledged)?;
        }
        if self.behind && self.last_read_bytes < GULP_BYTES {
            thread::sleep(GULP_PAUSE);
        }
        self.last_read_bytes = self.client.wire.fill(Some(wait))?;
        self.behind &= self.last_read_bytes > 0;

        Ok(self.last_read_bytes > 0)
    }

    pub fn acknowledge(&mut self, position: Csn) -> PgResult<()> {
        self.acknowledged = self.acknowledged.max(position);
        self.last_status = Instant::now();

        let output = &mut self.client.wire.output;
        let message = begin_message(output, b'd');
        output.put_u8(b'r');
        // Written, flushed and applied; then our clock, which only feeds a view, and "no reply wanted".
        (0..3).for_each(|_| output.put_u64(self.acknowledged.number()));
        output.put_slice(&[0; 9]);
        end_message(output, message);

        Ok(self.client.wire.flush()?)
    }
}

fn judge(tag: u8, said: ServerError) -> PgResult<Received<'static>> {
    const UNDEFINED_OBJECT: &str = "42704";
    let about_publication = said.message.contains(PUBLICATION);

    match (tag, said.sqlstate.as_str()) {
        (b'N', PUBLICATION_SKIPPED) | (b'E', UNDEFINED_OBJECT) if about_publication => {
            Err(publication_gap())
        }
        (b'N', _) => Ok(Received::Nothing),
        _ => Err(PgError::Server(Box::new(said))),
    }
}

pub fn publication_gap() -> PgError {
    PgError::Gap(format!(
        "publication {PUBLICATION}, which lists the captured tables, was dropped or altered. Drop what \
         is left of it, and repeat ADD TRANDATA"
    ))
}
