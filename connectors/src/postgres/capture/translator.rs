//! Turns `pgoutput`'s messages into trail records, whichever way they came.
//!
//! A transaction that commits before the position reached has been given already. Only the table
//! definitions in it are taken.

use std::mem;

use ogg_core::position::{Csn, SourcePosition};
use ogg_core::row::{Image, ImageBuffer, ImageSpan, Operation, RowChange};
use ogg_core::schema::TableId;
use ogg_core::trail::Record;

use super::membership::Membership;
use super::pgoutput::{Message, Tuples};
use super::relations::Relations;
use crate::Event;
use crate::postgres::client::Client;
use crate::postgres::error::PgResult;

/// An event that borrows nothing yet.
pub enum Step {
    Row(TableId, Operation, [ImageSpan; 2]),
    Other(Event<'static>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Place {
    BetweenTransactions,
    InTransaction,
    InRepeat,
}

pub struct Translator {
    /// For the catalog, which the stream's connection cannot query.
    pub client: Client,
    pub relations: Relations,
    pub reached: SourcePosition,
    images: ImageBuffer,
    scratch: Vec<u8>,
    place: Place,
}

impl Translator {
    pub fn new(client: Client, membership: Membership, reached: SourcePosition) -> Self {
        let (relations, images) = (Relations::new(membership, reached.csn), ImageBuffer::default());
        Self {
            client,
            relations,
            reached,
            images,
            scratch: Vec::new(),
            place: Place::BetweenTransactions,
        }
    }

    pub fn is_between_transactions(&self) -> bool {
        self.place == Place::BetweenTransactions
    }

    /// `None` for a message that concerns no selected table.
    #[inline]
    pub fn translate(&mut self, message: Message<'_>) -> PgResult<Option<Step>> {
        let is_repeat = self.place == Place::InRepeat;

        if let Message::Begin(begin) = &message {
            self.relations.position = begin.csn;
        }
        let record = match message {
            Message::Begin(begin) if begin.csn < self.reached.csn => {
                self.place = Place::InRepeat;
                None
            }
            Message::Begin(begin) => {
                self.place = Place::InTransaction;
                Some(Record::Begin(begin))
            }
            Message::Commit { end } => {
                self.place = Place::BetweenTransactions;
                self.reached.csn = self.reached.csn.max(end);
                (!is_repeat).then(|| Record::Commit(self.reached.clone()))
            }
            Message::Relation(relation) => {
                let news = self.relations.learn(&mut self.client, relation)?;
                news.map(|(id, table)| Record::Table(id, table))
            }
            Message::Aside => None,
            _ if is_repeat => None,
            Message::Row { operation, relation, tuples } => {
                return self.row(operation, relation, tuples);
            }
            Message::Truncate(oids) => {
                self.relations.truncate(&mut self.client, &oids)?.map(Record::Truncate)
            }
        };
        Ok(record.map(|record| Step::Other(Event::Record(record))))
    }

    /// Takes back the open transaction, which the server is to send again.
    pub fn abandon(&mut self) -> Option<Step> {
        let was_open = mem::replace(&mut self.place, Place::BetweenTransactions);
        (was_open == Place::InTransaction).then_some(Step::Other(Event::Record(Record::Abandon)))
    }

    /// Gives a table whose definition has lapsed its next one.
    pub fn redefine(&mut self) -> PgResult<Option<Step>> {
        let lapsed = self.relations.take_lapsed();
        lapsed.map_or(Ok(None), |relation| self.translate(Message::Relation(relation)))
    }

    /// Notes that the server has sent every transaction that commits before `end`.
    pub fn reach(&mut self, end: Csn) -> Option<Step> {
        (self.is_between_transactions() && end > self.reached.csn).then(|| {
            self.reached.csn = end;
            Step::Other(Event::Reached(self.reached.clone()))
        })
    }

    #[inline]
    pub fn event(&self, step: Step) -> Event<'_> {
        match step {
            Step::Other(event) => event,
            Step::Row(table, operation, images) => {
                let [before, after] = images.map(|span| self.images.get(span));
                Event::Record(Record::Row(RowChange {
                    table,
                    operation,
                    before,
                    after,
                    tokens: Image::EMPTY,
                }))
            }
        }
    }

    #[inline]
    fn row(
        &mut self,
        operation: Operation,
        relation: u32,
        tuples: Tuples<'_>,
    ) -> PgResult<Option<Step>> {
        self.images.clear();

        if let Some(table) = self.relations.get(relation)? {
            let images = tuples.into_images(&table.forms, &mut self.images, &mut self.scratch)?;
            return Ok(Some(Step::Row(table.id, operation, images)));
        }
        let Some((seed, forms)) = self.relations.seed(relation) else { return Ok(None) };
        let [_, after] = tuples.into_images(forms, &mut self.images, &mut self.scratch)?;
        let beat = seed.beat(&self.client.database.name, self.images.get(after));

        Ok(beat.map(|beat| Step::Other(Event::Record(beat))))
    }
}
