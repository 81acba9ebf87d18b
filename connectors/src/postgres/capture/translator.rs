//! Turns `pgoutput`'s messages into trail records, whichever way they came.
//!
//! A transaction that commits before the position reached has been given already. Only the table
//! definitions in it are taken.

use std::collections::VecDeque;
use std::mem;

use ogg_core::position::{Csn, SourcePosition};
use ogg_core::row::{Image, ImageBuffer, ImageSpan, Operation, RowChange};
use ogg_core::schema::TableId;
use ogg_core::trail::{Heartbeat, Record};

use super::membership::Membership;
use super::pgoutput::{Message, Relation, Tuples};
use super::relations::Relations;
use super::witness::Witness;
use crate::Event;
use crate::postgres::client::Client;
use crate::postgres::ddl::{Due, Follower};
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
    /// Without its witness, which `position` adds.
    pub reached: SourcePosition,
    pub due: VecDeque<Due>,
    pub images: ImageBuffer,
    pub scratch: Vec<u8>,
    /// Holds until the next transaction. Changes of schema are still read.
    pub passes_over_rows: bool,
    place: Place,
    witness: Witness,
    /// The open transaction, and whether it has changes. Only then is it sure to be sent again.
    candidate: (Witness, bool),
}

impl Translator {
    pub fn new(
        client: Client,
        membership: Membership,
        follower: Option<Follower>,
        reached: SourcePosition,
        witness: Witness,
    ) -> Self {
        let (relations, images) =
            (Relations::new(membership, follower, reached.csn), ImageBuffer::default());
        Self {
            client,
            relations,
            reached,
            due: VecDeque::new(),
            images,
            scratch: Vec::new(),
            passes_over_rows: false,
            place: Place::BetweenTransactions,
            witness,
            candidate: (witness, false),
        }
    }

    #[inline]
    pub fn position(&self) -> SourcePosition {
        self.witness.added_to(&self.reached)
    }

    pub fn is_between_transactions(&self) -> bool {
        self.place == Place::BetweenTransactions
    }

    pub fn is_in_repeat(&self) -> bool {
        self.place == Place::InRepeat
    }

    /// `None` for a message that concerns no selected table.
    #[inline]
    pub fn translate(&mut self, message: Message<'_>) -> PgResult<Option<Step>> {
        let is_repeat = self.is_in_repeat();

        self.candidate.1 |= message.is_change();

        if let Message::Begin(begin) = &message {
            self.candidate = (Witness::of(begin), false);
            (self.relations.position, self.passes_over_rows) = (begin.csn, false);
            self.relations.follower.iter_mut().for_each(|follower| follower.begin(begin));
        }
        let record = match message {
            Message::Begin(begin) if begin.csn < self.reached.csn => {
                self.place = Place::InRepeat;
                None
            }
            Message::Begin(begin) => {
                self.place = Place::InTransaction;
                self.sight(|sighter, client| sighter.overdue(client))?;
                Some(Record::Begin(begin))
            }
            Message::Commit { end } => {
                self.place = Place::BetweenTransactions;
                self.reached.csn = self.reached.csn.max(end);

                if let ((witness, true), false) = (self.candidate, is_repeat) {
                    self.witness = witness;
                }
                (!is_repeat).then(|| Record::Commit(self.position()))
            }
            Message::Relation(relation) => return self.meet(relation),
            Message::Row { operation, relation, tuples } if is_repeat || self.passes_over_rows => {
                return self.read_entry(operation, relation, tuples).map(|()| None);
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

    /// `None` if the table is not selected, or is as it was.
    pub fn define(&mut self, relation: Relation) -> PgResult<Option<Step>> {
        let news = self.relations.learn(&mut self.client, relation)?;
        Ok(news.map(|(id, table)| Step::Other(Event::Record(Record::Table(id, table)))))
    }

    /// Takes back the open transaction, which the server is to send again.
    pub fn abandon(&mut self) -> Option<Step> {
        self.due.clear();
        self.relations.abandon(self.reached.csn);

        let was_open = mem::replace(&mut self.place, Place::BetweenTransactions);
        (was_open == Place::InTransaction).then_some(Step::Other(Event::Record(Record::Abandon)))
    }

    /// Gives a table whose definition has lapsed its next one.
    pub fn redefine(&mut self) -> PgResult<Option<Step>> {
        let lapsed = self.relations.take_lapsed();
        lapsed.map_or(Ok(None), |relation| self.define(relation))
    }

    /// Notes that the server has sent every transaction that commits before `end`.
    pub fn reach(&mut self, end: Csn) -> Option<Step> {
        (self.is_between_transactions() && end > self.reached.csn).then(|| {
            self.reached.csn = end;
            Step::Other(Event::Reached(self.position()))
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
        if let Some((marks, forms)) = self.relations.marks(relation) {
            let spans = tuples.into_images(forms, &mut self.images, &mut self.scratch)?;
            let [before, after] = spans.map(|span| self.images.get(span));
            return Ok(marks.mark(before, after).map(|mark| Step::Other(Event::Replicated(mark))));
        }
        let Some((seed, forms)) = self.relations.seed(relation) else {
            return self.read_entry(operation, relation, tuples).map(|()| None);
        };
        let [_, after] = tuples.into_images(forms, &mut self.images, &mut self.scratch)?;
        let beat = seed.beat(&self.client.database.name, self.images.get(after));

        // WAIT is to cover the tables that were created before it.
        if matches!(&beat, Some(Record::Heartbeat(beat)) if beat.next_beat_seconds == Heartbeat::MARKER)
        {
            self.sight(|sighter, client| {
                sighter.look(client).and_then(|_| sighter.overdue(client))
            })?;
        }
        Ok(beat.map(|beat| Step::Other(Event::Record(beat))))
    }
}
