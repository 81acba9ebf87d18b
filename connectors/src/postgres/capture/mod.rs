//! Capture from a logical replication slot.
//!
//! Positions are the ends of commit records: row positions repeat and are out of order. The server
//! may resend what we have not confirmed, so we always ask for our own position, after proving that
//! the slot has not passed it and that the server's history still holds it.

mod backlog;
mod feed;
mod pgoutput;
mod relations;
mod stream;
mod upkeep;

use std::time::{Duration, Instant};

use ogg_core::checkpoint::Registration;
use ogg_core::login::Login;
use ogg_core::position::{Csn, SourcePosition};
use ogg_core::row::{Image, ImageBuffer, ImageSpan, Operation, RowChange};
use ogg_core::schema::{DatabaseDef, TableId};
use ogg_core::trail::Record;

use super::admin::trandata::Publication;
use super::client::{self, Client, Purpose};
use super::error::PgResult;
use super::slot::Slot;
use crate::{Capture, CaptureSetup, Event, Result, Survey};
use feed::{Feed, Received, Ways};
use pgoutput::Message;
use relations::Relations;
use upkeep::Upkeep;

pub struct PostgresCapture {
    login: Login,
    registration: Registration,
    feed: Feed,
    /// For the catalog, which the stream's connection cannot query.
    client: Client,
    relations: Relations,
    upkeep: Upkeep,
    images: ImageBuffer,
    reached: Csn,
    place: Place,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Place {
    BetweenTransactions,
    InTransaction,
    /// In one that ends before `reached`, and so has been given already.
    InRepeat,
}

/// An event that borrows nothing yet.
enum Step {
    Row(TableId, Operation, [ImageSpan; 2]),
    Other(Event<'static>),
}

impl PostgresCapture {
    pub fn start(login: &Login, setup: CaptureSetup) -> PgResult<Self> {
        let CaptureSetup { registration, resume, tables, cuts: _ } = setup;
        let mut client = Client::connect(login, Purpose::Queries)?;
        super::admin::check_logging(&mut client)?;

        let feed = Feed::open(login, &mut client, &registration, &resume, Ways::Both)?;

        Ok(Self {
            login: login.clone(),
            registration,
            feed,
            client,
            relations: Relations::new(tables),
            upkeep: Upkeep::default(),
            images: ImageBuffer::default(),
            reached: resume.csn,
            place: Place::BetweenTransactions,
        })
    }

    /// Only between transactions.
    fn reopen_feed(&mut self, ways: Ways) -> PgResult<()> {
        let resume = self.feed.system.position(self.reached);
        self.feed.stream.release_slot();
        self.feed = Feed::open(&self.login, &mut self.client, &self.registration, &resume, ways)?;
        Ok(())
    }

    #[inline]
    fn next_step(&mut self, wait: Duration) -> PgResult<Step> {
        let mut deadline = None;

        loop {
            while let Some(message) = self.feed.take()? {
                match self.understand(message) {
                    Ok(None) => {}
                    Ok(Some(step)) => return Ok(step),
                    Err(error)
                        if self.place == Place::BetweenTransactions
                            && self.feed.can_do_without_backlog(&error) =>
                    {
                        self.reopen_feed(Ways::StreamOnly)?;
                    }
                    Err(error) => return Err(error),
                }
            }
            let now = Instant::now();
            let left = deadline.get_or_insert(now + wait).checked_duration_since(now);

            if !left.map_or(Ok(false), |left| self.feed.read(left))? {
                let event = if self.feed.is_reading_backlog() { Event::Busy } else { Event::Idle };
                return Ok(Step::Other(event));
            }
        }
    }

    /// `None` for a message that concerns no selected table.
    #[inline]
    fn understand(&mut self, message: client::Message) -> PgResult<Option<Step>> {
        let (sent, fields) = match self.feed.open_message(message)? {
            Received::Change { sent, fields } => (sent, fields),
            Received::SentUpTo(end) => return Ok(self.reach(end)),
            Received::EndOfPiece => return self.feed.next_piece().map(|end| self.reach(end)),
            Received::Nothing => return Ok(None),
        };

        let record = match pgoutput::decode(fields)? {
            Message::Begin(begin) if begin.csn < self.reached => {
                self.place = Place::InRepeat;
                None
            }
            Message::Commit { .. } if self.place == Place::InRepeat => {
                self.place = Place::BetweenTransactions;
                None
            }
            Message::Row { .. } | Message::Truncate(_) if self.place == Place::InRepeat => None,
            Message::Row { operation, relation, tuples } => {
                self.images.clear();
                let Some(table) = self.relations.get(relation)? else {
                    let Some((seed, forms)) = self.relations.seed(relation) else {
                        return Ok(None);
                    };
                    let [_, after] = tuples.into_images(forms, &mut self.images)?;
                    let beat = seed.beat(&self.client.database.name, self.images.get(after));
                    return Ok(beat.map(|beat| Step::Other(Event::Record(beat))));
                };
                let images = tuples.into_images(&table.forms, &mut self.images)?;
                return Ok(Some(Step::Row(table.id, operation, images)));
            }
            Message::Begin(begin) => {
                self.place = Place::InTransaction;
                sent.inspect(|sent| self.feed.stream.note_commit_age(sent.since(begin.committed)));
                Some(Record::Begin(begin))
            }
            Message::Commit { end } => {
                (self.place, self.reached) = (Place::BetweenTransactions, end);
                Some(Record::Commit(self.feed.system.position(end)))
            }
            Message::Relation(relation) => self
                .relations
                .learn(&mut self.client, relation)?
                .map(|(id, table)| Record::Table(id, table)),
            Message::Truncate(oids) => {
                self.relations.truncate(&mut self.client, &oids)?.map(Record::Truncate)
            }
            Message::Aside => None,
        };
        Ok(record.map(|record| Step::Other(Event::Record(record))))
    }

    fn reach(&mut self, end: Csn) -> Option<Step> {
        (self.place == Place::BetweenTransactions && end > self.reached).then(|| {
            self.reached = end;
            Step::Other(Event::Reached(self.feed.system.position(end)))
        })
    }
}

impl Capture for PostgresCapture {
    fn database(&self) -> &DatabaseDef {
        &self.client.database
    }

    fn next(&mut self, wait: Duration) -> Result<Event<'_>> {
        Ok(match self.next_step(wait)? {
            Step::Other(event) => event,
            Step::Row(table, operation, images) => {
                let [before, after] = images.map(|span| self.images.get(span));
                Event::Record(Record::Row(RowChange {
                    table,
                    operation,
                    before,
                    after,
                    tokens: Image::default(),
                }))
            }
        })
    }

    fn acknowledge(&mut self, position: &SourcePosition) -> Result<()> {
        Ok(self.feed.stream.acknowledge(position.csn)?)
    }

    fn survey(&mut self) -> Result<Survey> {
        if !Publication::find(&mut self.client)?.is_some_and(|publication| publication.complete) {
            return Err(feed::publication_gap().into());
        }
        let retention = Slot::require(&mut self.client, &self.registration.name)?.retention;
        let (tables, notices) = self.upkeep.look(&mut self.client, &self.relations.selection)?;

        if self.place == Place::BetweenTransactions
            && self.feed.is_left_behind(&retention, self.reached)
        {
            self.reopen_feed(self.feed.ways)?;
        }
        Ok(Survey { tables, retention, notices })
    }
}
