//! Capture from a logical replication slot.
//!
//! Positions are the ends of commit records: row positions repeat and are out of order. The server
//! may resend what we have not confirmed, so we always ask for our own position, after proving that
//! the slot has not passed it and that the server's history still holds it.

mod backlog;
mod coding;
mod feed;
mod membership;
mod partition_watch;
mod pgoutput;
mod relations;
mod schema_changes;
mod spool;
mod stream;
mod translator;
mod upkeep;
mod witness;

use std::time::{Duration, Instant};

use ogg_core::checkpoint::Registration;
use ogg_core::login::Login;
use ogg_core::position::{Csn, SourcePosition};
use ogg_core::process::OpenTransaction;
use ogg_core::schema::DatabaseDef;
use ogg_core::time::Timestamp;
use ogg_core::trail::Record;

pub(super) use pgoutput::{Relation, RelationColumn, push_value};
pub(super) use relations::define;

use super::admin::trandata::Publication;
use super::client::{self, Client, Purpose};
use super::ddl::Follower;
use super::error::{PgError, PgResult};
use super::slot::Slot;
use crate::{Capture, CaptureSetup, Event, Result, Survey};
use coding::Coding;
use feed::{Feed, Received};
use membership::Membership;
use partition_watch::PartitionWatch;
use pgoutput::{Message, Streaming};
use spool::{Replay, Spool};
use translator::{Step, Translator};
use witness::Witness;

/// Those that have written something, oldest first. Times of other users' sessions may be hidden.
const OPEN_TRANSACTIONS: &str = "
    SELECT xid, (extract(epoch FROM began) * 1e6)::int8, owner
    FROM (SELECT backend_xid, xact_start, format('%s, pid %s', usename, pid)
          FROM pg_stat_activity WHERE datname = current_database()
          UNION ALL
          SELECT transaction, prepared, format('%s, prepared as %L', owner, gid)
          FROM pg_prepared_xacts WHERE database = current_database()) AS open (xid, began, owner)
    WHERE xid IS NOT NULL
    ORDER BY age(xid) DESC";

pub struct PostgresCapture {
    login: Login,
    registration: Registration,
    feed: Feed,
    spool: Spool,
    /// A spooled transaction that has committed. The feed waits until it has been given.
    replay: Option<Replay>,
    translator: Translator,
    partitions: PartitionWatch,
    /// For the next survey.
    notices: Vec<String>,
}

impl PostgresCapture {
    pub fn start(login: &Login, setup: CaptureSetup) -> PgResult<Self> {
        let CaptureSetup {
            registration, resume, tables, spill_folder, memo_file, follows_ddl, ..
        } = setup;
        let mut client = Client::connect(login, Purpose::Queries)?;
        super::admin::check_logging(&mut client)?;
        upkeep::refuse_to_be_standby(&mut client)?;
        let follower =
            follows_ddl.then(|| Follower::open(&mut client, &registration.name, resume.csn));
        let follower = follower.transpose()?;
        let membership =
            Membership::open(&mut client, tables, memo_file, follower.as_ref(), resume.csn)?;

        let coding = Coding::choose(&mut client)?;
        let feed = Feed::open(login, &mut client, &registration, &resume, coding)?;
        let (reached, witness) = (feed.system.position(resume.csn), Witness::carried_by(&resume));
        let translator = Translator::new(client, membership, follower, reached, witness);

        Ok(Self {
            login: login.clone(),
            registration,
            feed,
            spool: Spool::new(spill_folder),
            replay: None,
            translator,
            partitions: PartitionWatch::default(),
            notices: Vec::new(),
        })
    }

    /// Reads on from the last whole transaction. None may be spooled.
    fn reopen_feed(&mut self, coding: Coding) -> PgResult<()> {
        let Translator { client, reached, .. } = &mut self.translator;
        self.feed.stream.release_slot();

        self.feed = Feed::open(&self.login, client, &self.registration, reached, coding)?;
        *reached = self.feed.system.position(reached.csn);
        Ok(())
    }

    #[inline]
    fn next_step(&mut self, wait: Duration) -> PgResult<Step> {
        let mut deadline = None;

        loop {
            let step = if !self.translator.due.is_empty() {
                self.translator.give_due()?
            } else if self.translator.relations.has_lapsed() {
                self.translator.redefine()?
            } else if self.replay.is_some() {
                self.replay_next().or_else(|error| self.fall_back(error))?
            } else if let Some(message) = self.feed.take()? {
                self.understand(message).or_else(|error| self.fall_back(error))?
            } else {
                let now = Instant::now();
                let left = deadline.get_or_insert(now + wait).checked_duration_since(now);
                let Translator { client, reached, .. } = &mut self.translator;
                let has_more =
                    left.map_or(Ok(false), |left| self.feed.read(client, reached.csn, left))?;
                let lull = if self.feed.is_streaming() { Event::Idle } else { Event::Busy };

                (!has_more).then_some(Step::Other(lull))
            };
            if let Some(step) = step {
                return Ok(step);
            }
        }
    }

    #[inline]
    fn understand(&mut self, message: client::Message) -> PgResult<Option<Step>> {
        let (sent, mut fields) = match self.feed.open_message(message)? {
            Received::Change { sent, fields } => (sent, fields),
            Received::SentUpTo(end) => return Ok(self.translator.reach(end)),
            Received::EndOfPiece => return self.end_piece(),
            Received::Nothing => return Ok(None),
        };
        let tag = fields.u8()?;

        if self.spool.is_receiving() {
            return self.spool.receive(tag, fields).map(|()| None);
        }
        match pgoutput::decode_streaming(tag, fields)? {
            Some(Streaming::Block { xid, first }) => {
                self.feed.stream.expect_bulk();
                self.spool.begin_block(xid, first).map(|()| None)
            }
            Some(Streaming::Abort { xid, subtransaction }) => {
                if subtransaction == xid {
                    self.spool.abort(xid);
                }
                Ok(None)
            }
            Some(Streaming::Commit { xid, begin, end }) => {
                self.replay = Some(self.spool.commit(&mut self.translator.client, xid, end)?);
                self.translator.translate(Message::Begin(begin))
            }
            None => match (pgoutput::decode(tag, fields)?, sent) {
                (Message::Begin(begin), Some(sent)) => {
                    self.feed.stream.note_commit_age(sent.since(begin.committed));
                    self.translator.translate(Message::Begin(begin))
                }
                (message, _) => self.translator.translate(message),
            },
        }
    }

    /// A transaction that is still open comes again from its start. The stream sends it as it reads
    /// only from where it is started, so the position stays before it.
    fn end_piece(&mut self) -> PgResult<Option<Step>> {
        let is_in_large_transaction = !self.spool.is_empty();
        self.spool.clear();
        let read = self.feed.next_piece(is_in_large_transaction)?;

        let reached = if is_in_large_transaction { None } else { self.translator.reach(read) };

        Ok(match self.feed.is_switching() {
            true => Some(Step::Other(Event::BacklogEnd(self.translator.position()))),
            false => reached,
        })
    }

    #[inline]
    fn clear_partitions(&mut self, commit: Csn) -> PgResult<()> {
        let Translator { client, relations, .. } = &mut self.translator;

        self.partitions.clear(client, commit, |client| {
            let findings = upkeep::look(client, &mut relations.membership)?;
            let is_new = |notice: &String| !self.notices.contains(notice);

            self.notices.extend(Vec::from_iter(findings.notices.into_iter().filter(is_new)));
            Ok(!findings.awaits_partition)
        })
    }

    fn replay_next(&mut self) -> PgResult<Option<Step>> {
        let Some(replay) = &mut self.replay else { return Ok(None) };
        let end = replay.end;

        if let Some((tag, fields)) = replay.next_message()? {
            return self.translator.translate(pgoutput::decode(tag, fields)?);
        }
        self.replay = None;
        self.translator.translate(Message::Commit { end })
    }

    fn fall_back(&mut self, error: PgError) -> PgResult<Option<Step>> {
        match error {
            PgError::NeedsText if self.feed.coding == Coding::Binary => {
                self.replay = None;
                self.spool.clear();
                self.reopen_feed(Coding::Text).map(|()| self.translator.abandon())
            }
            _ if self.translator.is_between_transactions() => {
                self.feed.survive(error)?;
                self.spool.clear();
                Ok(None)
            }
            _ => Err(error),
        }
    }
}

impl Capture for PostgresCapture {
    fn database(&self) -> &DatabaseDef {
        &self.translator.client.database
    }

    fn next(&mut self, wait: Duration) -> Result<Event<'_>> {
        let step = self.next_step(wait)?;

        if let Step::Other(Event::Record(Record::Begin(begin))) = &step {
            self.clear_partitions(begin.csn)?;
        }
        Ok(self.translator.event(step))
    }

    fn pass_over_rows(&mut self) {
        self.translator.passes_over_rows = true;
    }

    fn acknowledge(&mut self, position: &SourcePosition) -> Result<()> {
        Ok(self.feed.acknowledge(&mut self.translator.client, position.csn)?)
    }

    fn survey(&mut self) -> Result<Survey> {
        self.notices.extend(self.translator.survey_schema()?);
        let Translator { client, relations, reached, .. } = &mut self.translator;

        if !Publication::find(client)?.is_some_and(|publication| publication.complete) {
            return Err(feed::publication_gap().into());
        }
        let retention = Slot::require(client, &self.registration.name)?.retention;
        upkeep::refuse_to_be_standby(client)?;

        relations.membership.roster.forget_before(retention.acknowledged);
        let upkeep::Findings { tables, mut notices, captures_partitions, .. } =
            upkeep::look(client, &mut relations.membership)?;
        notices.append(&mut self.notices);
        notices.extend(super::origin::publish_marks(client)?);
        self.partitions.is_on = captures_partitions;

        // What has been spooled would all have to be sent again.
        if self.feed.is_left_behind(&retention, reached.csn)
            && self.spool.is_empty()
            && self.translator.is_between_transactions()
        {
            self.reopen_feed(self.feed.coding)?;
        }
        Ok(Survey { tables, retention, notices })
    }

    fn open_transactions(&mut self) -> Result<Vec<OpenTransaction>> {
        let rows = self.translator.client.query(OPEN_TRANSACTIONS, &[])?;

        let transactions = rows.iter().map(|row| {
            let xid: u32 = row.value(0)?;
            Ok(OpenTransaction {
                xid: xid.into(),
                began: row.optional(1).map(Timestamp),
                owner: row.text(2).to_owned(),
                spooled_changes: self.spool.changes_of(xid).unwrap_or(0),
            })
        });
        Ok(transactions.collect::<PgResult<_>>()?)
    }
}
