//! The server's messages in order, by whichever way is cheaper: a backlog through SQL, and the rest
//! from the replication stream.
//!
//! The stream always holds the slot and carries our acknowledgements. With a backlog it is started
//! at the backlog's end, and left unread until then. The two may overlap by a transaction, which the
//! caller passes over. If SQL fails for any reason, the stream does all of the work.

use std::time::Duration;

use ogg_core::checkpoint::{Registration, Retention};
use ogg_core::login::Login;
use ogg_core::position::{Csn, SourcePosition};
use ogg_core::time::Timestamp;

use super::backlog::Backlog;
use super::stream::Stream;
use crate::Fault;
use crate::postgres::PUBLICATION;
use crate::postgres::client::{Client, Fields, Message, Purpose};
use crate::postgres::error::{PgError, PgResult, ServerError};
use crate::postgres::slot::{Slot, System};

/// A backlog smaller than this is not worth another connection.
const BACKLOG_BYTES_MIN: u64 = 4 << 20;
/// Nor one smaller than this, a running stream's progress.
const RESTART_BYTES_MIN: u64 = 64 << 20;
/// The source frees no log while a backlog is read, so a larger one is taken in rounds.
const ROUND_BYTES_MAX: u64 = 8 << 30;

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

/// Which ways may be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ways {
    Both,
    StreamOnly,
}

pub struct Feed {
    pub system: System,
    pub stream: Stream,
    pub ways: Ways,
    backlog: Option<Backlog>,
}

impl Feed {
    /// Proves that the source still holds everything after `resume`, and starts there.
    pub fn open(
        login: &Login,
        catalog: &mut Client,
        registration: &Registration,
        resume: &SourcePosition,
        ways: Ways,
    ) -> PgResult<Self> {
        let name = &registration.name;
        let mut replication = Client::connect(login, Purpose::Replication)?;
        let system = System::identify(&mut replication)?;
        system.check_continues(&mut replication, &registration.source_id, resume)?;

        let slot = Slot::require(catalog, name)?;
        let backlog_end = (ways == Ways::Both
            && is_worth_it(&slot.retention, resume.csn, BACKLOG_BYTES_MIN))
        .then(|| system.flushed.min(Csn::Lsn(resume.csn.number() + ROUND_BYTES_MAX)))
        .filter(|&end| end > resume.csn);

        let backlog = match backlog_end
            .map(|end| Backlog::open(login, name, resume.csn, end))
            .transpose()
        {
            Ok(backlog) => backlog,
            Err(_) => return Self::open(login, catalog, registration, resume, Ways::StreamOnly),
        };
        let stream = Stream::start(replication, &slot, name, backlog_end.unwrap_or(resume.csn))?;

        // A slot never moves back, and nobody else can move it now, so this holds for its copy too.
        Slot::require(catalog, name)?.check_holds(resume.csn)?;
        Ok(Self { system, stream, ways, backlog })
    }

    /// Whether the stream has fallen so far behind that opening the feed again would be quicker.
    pub fn is_left_behind(&self, retention: &Retention, reached: Csn) -> bool {
        self.ways == Ways::Both
            && self.backlog.is_none()
            && is_worth_it(retention, reached, RESTART_BYTES_MIN)
    }

    /// Whether `error` only means that the stream must do without the SQL way.
    pub fn can_do_without_backlog(&self, error: &PgError) -> bool {
        self.backlog.is_some()
            && matches!(error, PgError::Server(_))
            && error.fault() != Fault::Passing
    }

    pub fn is_reading_backlog(&self) -> bool {
        self.backlog.is_some()
    }

    /// The next message, if it has been read already.
    #[inline]
    pub fn take(&mut self) -> PgResult<Option<Message>> {
        match &mut self.backlog {
            Some(backlog) => backlog.wire().take(),
            None => self.stream.take(),
        }
    }

    #[inline]
    pub fn open_message(&self, message: Message) -> PgResult<Received<'_>> {
        match &self.backlog {
            Some(backlog) => backlog.open_message(message),
            None => self.stream.open_message(message),
        }
    }

    /// Reads more, waiting up to about `wait`. False if nothing came.
    pub fn read(&mut self, wait: Duration) -> PgResult<bool> {
        match &mut self.backlog {
            Some(backlog) => Ok(backlog.wire().fill(Some(wait))? > 0),
            None => self.stream.read(wait),
        }
    }

    /// Goes on after `Received::EndOfPiece`. Returns how far the log has been sent.
    pub fn next_piece(&mut self) -> PgResult<Csn> {
        let mut backlog =
            self.backlog.take().ok_or(PgError::Protocol("the end of a piece out of turn"))?;
        let (read, goes_on) = backlog.next_piece()?;

        self.backlog = goes_on.then_some(backlog);
        Ok(read)
    }
}

/// Both ways begin by reading the log again from the oldest transaction that is still open.
fn is_worth_it(retention: &Retention, reached: Csn, bytes_min: u64) -> bool {
    let ahead = retention.newest.number().saturating_sub(reached.number());
    let to_read_again = reached.number().saturating_sub(retention.oldest.number());

    ahead > bytes_min.max(to_read_again)
}
