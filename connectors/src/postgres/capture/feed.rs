//! The server's messages in order, by whichever way is cheaper: a backlog through SQL, and the rest
//! from the replication stream.
//!
//! Either way may repeat transactions that have been given, which the caller passes over. If SQL
//! fails for any reason, or could outrun a standby, the stream does all of the work.

use std::time::Duration;

use ogg_core::checkpoint::{Registration, Retention};
use ogg_core::login::Login;
use ogg_core::position::{Csn, SourcePosition};
use ogg_core::time::Timestamp;

use super::backlog::{BACKLOG_BYTES_MIN, Backlog, Next};
use super::coding::Coding;
use super::stream::Stream;
use super::witness::Proof;
use crate::Fault;
use crate::postgres::PUBLICATION;
use crate::postgres::client::{Client, Fields, Message, Purpose};
use crate::postgres::error::{PgError, PgResult, ServerError};
use crate::postgres::slot::{Slot, System};

/// A stream that is running is given up only for a backlog of this size.
const RESTART_BYTES_MIN: u64 = 64 << 20;

/// Without the stream, each acknowledgement makes the server read the log, so they are rare.
const ADVANCE_BYTES_MIN: u64 = 512 << 20;

const END_OF_LOG: Csn = Csn::Lsn(u64::MAX);

pub enum Received<'a> {
    /// `sent` is the server's clock, if the change came through the stream.
    Change {
        sent: Option<Timestamp>,
        fields: Fields<'a>,
    },
    /// Every transaction that commits before this has been sent.
    SentUpTo(Csn),
    EndOfPiece,
    Nothing,
}

impl Received<'_> {
    /// For a message that carries no change.
    pub fn from_aside(tag: u8, body: &[u8]) -> PgResult<Self> {
        // Version 18 warns of a missing publication and goes on, where others fail.
        const PUBLICATION_SKIPPED: &str = "55000";
        const UNDEFINED_OBJECT: &str = "42704";
        let said = ServerError::parse(body);

        match (tag, said.sqlstate.as_str()) {
            (b'N', PUBLICATION_SKIPPED) | (b'E', UNDEFINED_OBJECT)
                if said.message.contains(PUBLICATION) =>
            {
                Err(publication_gap())
            }
            (b'E', _) => Err(PgError::Server(Box::new(said))),
            _ => Ok(Self::Nothing),
        }
    }
}

pub fn publication_gap() -> PgError {
    PgError::Gap(format!(
        "publication {PUBLICATION}, which lists the captured tables, was dropped or altered. Drop what \
         is left of it, and repeat ADD TRANDATA"
    ))
}

enum Way {
    /// Nothing is given or acknowledged until the log is shown to be the one that was read.
    Proving(Box<Proof>),
    Backlog(Box<Backlog>),
    /// The backlog has been given, and the stream is yet to start.
    Switching,
    Stream,
}

pub struct Feed {
    pub system: System,
    pub stream: Stream,
    pub coding: Coding,
    login: Login,
    slot: String,
    way: Way,
    /// The stream is kept until it has passed this, or has caught up.
    avoids_sql_up_to: Option<Csn>,
    /// What the caller has acknowledged, and what the slot has been told.
    acknowledged: Csn,
    passed_on: Csn,
}

impl Feed {
    /// Proves that the source still holds everything after `resume`, and starts there.
    pub fn open(
        login: &Login,
        catalog: &mut Client,
        registration: &Registration,
        resume: &SourcePosition,
        coding: Coding,
    ) -> PgResult<Self> {
        let name = &registration.name;
        let mut replication = Client::connect(login, Purpose::Replication)?;
        let system = System::identify(&mut replication)?;
        system.check_continues(&mut replication, &registration.source_id, resume)?;

        let retention = Slot::require(catalog, name)?.once_free(catalog)?.retention;
        let mut feed = Self {
            system,
            stream: Stream::new(replication),
            coding,
            login: login.clone(),
            slot: name.clone(),
            avoids_sql_up_to: None,
            way: Way::Switching,
            acknowledged: retention.acknowledged,
            passed_on: retention.acknowledged,
        };
        if Proof::is_needed(resume, retention.acknowledged) {
            let replication = Client::connect(login, Purpose::Replication)?;
            feed.way = Way::Proving(Box::new(Proof::begin(replication, catalog, name, resume)?));
        } else {
            feed.choose_way(catalog, &retention, resume.csn)?;
        }
        Ok(feed)
    }

    fn choose_way(&mut self, catalog: &mut Client, slot: &Retention, from: Csn) -> PgResult<()> {
        let is_behind = is_worth_it(slot, from, BACKLOG_BYTES_MIN);
        let may_use_sql = is_behind && !Slot::waits_for_standbys(catalog)?;
        let end = self.system.flushed.max(from);

        match may_use_sql.then(|| Backlog::open(&self.login, &self.slot, from, end, self.coding)) {
            Some(Ok(backlog)) => {
                self.way = Way::Backlog(Box::new(backlog));
                // A slot never moves back, so what holds for it now holds for its copy.
                Slot::require(catalog, &self.slot)?.check_holds(from)
            }
            _ => {
                self.avoids_sql_up_to = is_behind.then_some(END_OF_LOG);
                self.start_stream(catalog, from)
            }
        }
    }

    /// Ends the proof's stream, which has the slot.
    fn leave_proof(&mut self, catalog: &mut Client, from: Csn) -> PgResult<()> {
        self.way = Way::Switching;
        let slot = Slot::require(catalog, &self.slot)?.once_free(catalog)?.retention;

        (self.acknowledged, self.passed_on) = (slot.acknowledged, slot.acknowledged);
        self.choose_way(catalog, &slot, from)
    }

    /// Whether the stream has fallen so far behind that opening the feed again would be quicker.
    pub fn is_left_behind(&mut self, retention: &Retention, reached: Csn) -> bool {
        let is_behind = retention.newest.number() > reached.number() + BACKLOG_BYTES_MIN;
        self.avoids_sql_up_to.take_if(|end| !is_behind || reached > *end);

        self.avoids_sql_up_to.is_none()
            && self.is_streaming()
            && is_worth_it(retention, reached, RESTART_BYTES_MIN)
    }

    pub fn is_streaming(&self) -> bool {
        matches!(self.way, Way::Stream)
    }

    pub fn is_switching(&self) -> bool {
        matches!(self.way, Way::Switching)
    }

    /// Gives up the SQL way, if `error` is only its failure. Call between transactions.
    pub fn survive(&mut self, error: PgError) -> PgResult<()> {
        if self.is_streaming()
            || !matches!(error, PgError::Server(_))
            || error.fault() == Fault::Passing
        {
            return Err(error);
        }
        (self.avoids_sql_up_to, self.way) = (Some(END_OF_LOG), Way::Switching);
        Ok(())
    }

    /// The next message, if it has been read already.
    #[inline]
    pub fn take(&mut self) -> PgResult<Option<Message>> {
        match &mut self.way {
            Way::Backlog(backlog) => backlog.take(),
            Way::Proving(_) | Way::Switching => Ok(None),
            Way::Stream => self.stream.take(),
        }
    }

    #[inline]
    pub fn open_message(&self, message: Message) -> PgResult<Received<'_>> {
        match &self.way {
            Way::Backlog(backlog) => backlog.open_message(message),
            Way::Proving(_) | Way::Switching | Way::Stream => self.stream.open_message(message),
        }
    }

    /// Reads more, waiting up to about `wait`. False if nothing came.
    pub fn read(&mut self, catalog: &mut Client, reached: Csn, wait: Duration) -> PgResult<bool> {
        match &mut self.way {
            Way::Proving(proof) => match proof.advance()? {
                true => self.leave_proof(catalog, reached).map(|()| true),
                false => Ok(true),
            },
            Way::Backlog(backlog) => backlog.read(wait),
            Way::Stream => self.stream.read(wait),
            Way::Switching => {
                // The stream would take four times as long over the same log.
                self.advance_slot(catalog)?;
                self.start_stream(catalog, reached).map(|()| true)
            }
        }
    }

    /// Goes on after `Received::EndOfPiece`. Returns how far the log has been sent.
    pub fn next_piece(&mut self, is_in_large_transaction: bool) -> PgResult<Csn> {
        let Way::Backlog(backlog) = &mut self.way else {
            return Err(PgError::Protocol("the end of a piece out of turn"));
        };
        let (read, next) = backlog.next_piece(is_in_large_transaction)?;

        self.avoids_sql_up_to = match next {
            Next::Piece => return Ok(read),
            Next::CaughtUp => None,
            Next::Stream => Some(END_OF_LOG),
            Next::LargeTransaction => Some(read),
        };
        self.way = Way::Switching;
        Ok(read)
    }

    pub fn acknowledge(&mut self, catalog: &mut Client, position: Csn) -> PgResult<()> {
        if matches!(self.way, Way::Proving(_)) {
            return Ok(());
        }
        self.acknowledged = self.acknowledged.max(position);

        if self.is_streaming() {
            self.stream.acknowledge(self.acknowledged)
        } else if self.acknowledged.number() - self.passed_on.number() > ADVANCE_BYTES_MIN {
            self.advance_slot(catalog)
        } else {
            Ok(())
        }
    }

    fn advance_slot(&mut self, catalog: &mut Client) -> PgResult<()> {
        if self.acknowledged > self.passed_on {
            Slot::require(catalog, &self.slot)?.check_holds(self.acknowledged)?;
            Slot::advance(catalog, &self.slot, self.acknowledged)?;
            self.passed_on = self.acknowledged;
        }
        Ok(())
    }

    fn start_stream(&mut self, catalog: &mut Client, from: Csn) -> PgResult<()> {
        Slot::require(catalog, &self.slot)?;
        self.stream.start(&self.slot, from, self.coding)?;
        self.way = Way::Stream;

        // Only now that the slot is ours can nobody else move it.
        Slot::require(catalog, &self.slot)?.check_holds(from)
    }
}

/// Both ways begin by reading the log again from the oldest transaction that is still open.
fn is_worth_it(retention: &Retention, reached: Csn, bytes_min: u64) -> bool {
    let ahead = retention.newest.number().saturating_sub(reached.number());
    let to_read_again = reached.number().saturating_sub(retention.oldest.number());

    ahead > bytes_min.max(to_read_again)
}
