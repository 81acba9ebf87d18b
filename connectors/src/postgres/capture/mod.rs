//! Capture from a logical replication slot.
//!
//! Positions are the ends of commit records: row positions repeat and are out of order. The server
//! may resend what we have not confirmed, so we always ask for our own position, after proving that
//! the slot has not passed it and that the server's history still holds it.

mod pgoutput;
mod relations;
mod stream;
mod upkeep;

use std::time::{Duration, Instant};

use ogg_core::login::Login;
use ogg_core::position::{Csn, SourcePosition};
use ogg_core::row::{Image, ImageBuffer, ImageSpan, Operation, RowChange};
use ogg_core::schema::{DatabaseDef, TableId};
use ogg_core::trail::Record;

use super::admin::trandata::Publication;
use super::client::{self, Client, Purpose};
use super::error::PgResult;
use super::slot::{Slot, System};
use crate::{Capture, CaptureSetup, Event, Result, Survey};
use pgoutput::Message;
use relations::Relations;
use stream::{Received, Stream};
use upkeep::Upkeep;

pub struct PostgresCapture {
    stream: Stream,
    /// For the catalog, which the stream's connection cannot query.
    client: Client,
    slot_name: String,
    system: System,
    relations: Relations,
    upkeep: Upkeep,
    images: ImageBuffer,
    reached: Csn,
    in_transaction: bool,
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

        let mut replication = Client::connect(login, Purpose::Replication)?;
        let system = System::identify(&mut replication)?;
        system.check_continues(&mut replication, &registration.source_id, &resume)?;

        let slot = Slot::require(&mut client, &registration.name)?;
        let stream = Stream::start(replication, &slot, &registration.name, resume.csn)?;
        // Only now that the slot is ours can nobody else move it.
        Slot::require(&mut client, &registration.name)?.check_holds(resume.csn)?;

        Ok(Self {
            stream,
            client,
            slot_name: registration.name,
            system,
            relations: Relations::new(tables),
            upkeep: Upkeep::default(),
            images: ImageBuffer::default(),
            reached: resume.csn,
            in_transaction: false,
        })
    }

    #[inline]
    fn next_step(&mut self, wait: Duration) -> PgResult<Step> {
        let mut deadline = None;

        loop {
            while let Some(message) = self.stream.take()? {
                if let Some(step) = self.understand(message)? {
                    return Ok(step);
                }
            }
            let now = Instant::now();
            let left = deadline.get_or_insert(now + wait).checked_duration_since(now);

            if !left.map_or(Ok(false), |left| self.stream.read(left))? {
                return Ok(Step::Other(Event::Idle));
            }
        }
    }

    /// `None` for a message that concerns no selected table.
    #[inline]
    fn understand(&mut self, message: client::Message) -> PgResult<Option<Step>> {
        let (sent, fields) = match self.stream.open(message)? {
            Received::Change { sent, fields } => (sent, fields),
            Received::SentUpTo(end) if !self.in_transaction && end > self.reached => {
                self.reached = end;
                return Ok(Some(Step::Other(Event::Reached(self.system.position(end)))));
            }
            Received::SentUpTo(_) | Received::Nothing => return Ok(None),
        };

        let record = match pgoutput::decode(fields)? {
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
                self.in_transaction = true;
                self.stream.note_commit_age(sent.since(begin.committed));
                Some(Record::Begin(begin))
            }
            Message::Commit { end } => {
                (self.in_transaction, self.reached) = (false, end);
                Some(Record::Commit(self.system.position(end)))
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
        Ok(self.stream.acknowledge(position.csn)?)
    }

    fn survey(&mut self) -> Result<Survey> {
        if !Publication::find(&mut self.client)?.is_some_and(|publication| publication.complete) {
            return Err(stream::publication_gap().into());
        }
        let retention = Slot::require(&mut self.client, &self.slot_name)?.retention;
        let (tables, notices) = self.upkeep.look(&mut self.client, &self.relations.selection)?;

        Ok(Survey { tables, retention, notices })
    }
}
