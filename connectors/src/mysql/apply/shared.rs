//! A target that others write too: rows are locked by the queries of `lookup`.
//!
//! InnoDB ends a deadlock at once, and at the cost of the lighter transaction, which is seldom ours.
//! So a transaction that yields queues for a row only while it holds nothing. MariaDB can be told not
//! to wait. MySQL has that only for reads, so there each write's rows are locked by a read first.

use std::thread;
use std::time::{Duration, Instant};

use ogg_core::origin::Node;
use ogg_core::row::{Image, ImageBuffer, ImageSpan};
use ogg_core::schema::DataType;

use super::MysqlApply;
use super::lookup::Search;
use super::pipeline::{Expected, Pipeline};
use crate::mysql::client::{Client, Flavor};
use crate::mysql::error::{MyError, MyResult, code};
use crate::mysql::origin;
use crate::shared_target::Lookup;
use crate::{Action, Result, Route, RowSet, SharedTarget, has_room, too_much_read};

/// Each statement takes a power of two up to this, so that few need to be prepared.
const KEYS_PER_STATEMENT: usize = 128;

/// Between two tries for a lock. InnoDB does not see this as a wait.
const PAUSE: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Locking {
    patience: Duration,
    /// The row that a patient transaction has failed to get, which the next one queues for.
    contested: Option<Contested>,
    /// The open transaction has queued in vain, so it would only keep others waiting.
    is_shut_out: bool,
}

struct Contested {
    sql: String,
    types: Vec<DataType>,
    images: ImageBuffer,
    key: ImageSpan,
}

impl SharedTarget for MysqlApply {
    fn nodes(&mut self) -> Result<Vec<Node>> {
        Ok(vec![origin::node(self.writer.client()?)?])
    }

    fn set_origin(&mut self, origin: Node) {
        self.origin = origin;
    }

    fn yield_on_locks(&mut self, patience: Duration) -> Result<()> {
        self.queue_for_contested()?;
        (self.writer.yields, self.writer.pipeline.locking.patience) = (true, patience);

        let sql = format!("SET innodb_lock_wait_timeout = {}", u8::from(self.inserts_wait()));
        self.writer.pipeline.run(&sql, Expected::Anything)
    }

    /// MySQL's shortest wait is one second, and no read meets the lock on a gap that stops an insert.
    fn inserts_wait(&self) -> bool {
        self.writer.pipeline.client.flavor != Flavor::MariaDb
    }

    /// For an insert, this finds the rows that others are making.
    fn lock_for(&mut self, set: &RowSet<'_>) -> Result<()> {
        let RowSet { route, action, rows } = *set;
        let is_patient = !self.writer.pipeline.locking.patience.is_zero();

        if !(self.writer.yields && route.unique && (self.inserts_wait() || is_patient)) {
            return Ok(());
        }
        let Some(column) = route.matched.first().and_then(|&at| route.columns[at]) else {
            return Ok(());
        };
        let keys = rows.iter().map(|row| if action == Action::Insert { row.new } else { row.old });

        Vec::from_iter(keys).chunks(KEYS_PER_STATEMENT * 16).try_for_each(|keys| {
            self.lock_rows(route, &[column], keys, &mut ImageBuffer::default()).map(drop)
        })
    }

    fn lock_rows(
        &mut self,
        route: &Route,
        read: &[usize],
        keys: &[Image<'_>],
        images: &mut ImageBuffer,
    ) -> Result<Vec<Option<ImageSpan>>> {
        let lock = match self.writer.yields && self.inserts_wait() {
            true => "FOR UPDATE NOWAIT",
            false => "FOR UPDATE",
        };
        self.look_up(Lookup { route, read }, keys, lock, images)
    }

    fn peek_rows(
        &mut self,
        route: &Route,
        read: &[usize],
        keys: &[Image<'_>],
        images: &mut ImageBuffer,
    ) -> Result<Vec<Option<ImageSpan>>> {
        self.look_up(Lookup { route, read }, keys, "", images)
    }
}

impl MysqlApply {
    fn look_up(
        &mut self,
        lookup: Lookup<'_>,
        keys: &[Image<'_>],
        lock: &str,
        images: &mut ImageBuffer,
    ) -> Result<Vec<Option<ImageSpan>>> {
        let table = &self.writer.details_of(&lookup.route.target)?.table;
        let (mut search, mut places) = (Search::new(lookup, table), vec![None; keys.len()]);
        let (mut done, mut statement) = (0, (0, String::new()));

        while done < keys.len() {
            let count = KEYS_PER_STATEMENT.min(1 << (keys.len() - done).ilog2());

            if statement.0 != count {
                statement = (count, search.sql(count, lock));
            }
            let some = &keys[done..done + count];
            let rows = self.insist(&search.lookup, (&statement.1, some), images)?;

            if !has_room(keys.len(), images.size_bytes()) {
                return Err(too_much_read());
            }
            match search.place((&rows, images), some, &mut places[done..done + count]) {
                true => done += count,
                false => statement.0 = 0,
            }
        }
        Ok(places)
    }

    /// Runs `sql`, which looks for `keys`, until it has their locks or patience runs out.
    fn insist(
        &mut self,
        lookup: &Lookup<'_>,
        (sql, keys): (&str, &[Image<'_>]),
        images: &mut ImageBuffer,
    ) -> Result<Vec<ImageSpan>> {
        self.writer.pipeline.settle()?;
        let Pipeline { client, locking, .. } = &mut self.writer.pipeline;
        let (values, began) = (lookup.values(keys), Instant::now());

        loop {
            let wants = |_, bytes| has_room(keys.len(), bytes);
            let error = match client.rows_while(sql, &values, images, wants) {
                Err(error) if is_locked(&error) && !locking.patience.is_zero() => error,
                outcome => return Ok(outcome?),
            };
            if locking.is_shut_out
                || began.elapsed() >= locking.patience
                || has_rolled_back(client)?
            {
                locking.contested = find_contested(client, lookup, keys)?;
                return Err(error.into());
            }
            thread::sleep(PAUSE);
        }
    }

    /// A row that always has a queue can be had in no other way. With nothing written or held yet, we
    /// are the lighter side of any deadlock.
    fn queue_for_contested(&mut self) -> Result<()> {
        let locking = &mut self.writer.pipeline.locking;
        locking.is_shut_out = false;

        let Some(Contested { sql, types, images, key }) = locking.contested.take() else {
            return Ok(());
        };
        let values = Vec::from_iter(types.into_iter().zip(images.get(key).cells()));
        let client = self.writer.client()?;

        client.execute("SET innodb_lock_wait_timeout = 1")?;
        match client.rows_while(&sql, &values, &mut ImageBuffer::default(), |_, _| false) {
            Err(MyError::Server(_)) => self.writer.pipeline.locking.is_shut_out = true,
            outcome => _ = outcome?,
        }
        Ok(())
    }
}

fn is_locked(error: &MyError) -> bool {
    error.is(code::LOCKED) || error.is(code::LOCK_TIMEOUT)
}

/// A server can be set to end the whole transaction when a lock is refused.
fn has_rolled_back(client: &mut Client) -> MyResult<bool> {
    Ok(client.query_one("SELECT @@innodb_rollback_on_timeout", &[])?.flag(0))
}

/// The first of `keys` that somebody else has locked.
fn find_contested(
    client: &mut Client,
    lookup: &Lookup<'_>,
    keys: &[Image<'_>],
) -> MyResult<Option<Contested>> {
    let sql = format!("SELECT 1 {} FOR UPDATE", lookup.finding(0));
    let (at_once, mut images) = (format!("{sql} NOWAIT"), ImageBuffer::default());

    for &key in keys {
        let values = lookup.values(&[key]);

        match client.rows_while(&at_once, &values, &mut images, |_, _| false) {
            Err(error) if is_locked(&error) => {
                let key = images.build(values.iter().map(|(_, cell)| *cell));
                let types = values.iter().map(|(data_type, _)| *data_type).collect();
                return Ok(Some(Contested { sql, types, images, key }));
            }
            outcome => _ = outcome?,
        }
    }
    Ok(None)
}
