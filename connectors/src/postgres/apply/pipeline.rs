//! Sends statements without waiting, and later matches each reply to what was expected of it.
//!
//! After an error the server skips everything up to the next `settle`, so the first failure is the
//! only one, and statements that were to be prepared after it never were.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use postgres_protocol::message::frontend;

use super::statement::Statement;
use crate::postgres::client::{Client, put_call};
use crate::postgres::error::{PgError, PgResult, ServerError};
use crate::{CheckpointKey, Error, Result, WriteId, checkpoint_table, has_room, too_much_read};

/// The server starts on what we have once there is this much of it.
pub const SEND_BYTES: usize = 64 << 10;

/// Replies must fit the socket's buffers, or both sides would wait for the other to read.
const UNREAD_REPLY_BYTES_MAX: usize = 48 << 10;
const REPLY_BYTES: usize = 48;

/// The count of a row's values, and the length of the first.
const ONE_VALUE_HEAD_BYTES: usize = 6;

/// Each prepared statement holds memory in the server.
const PREPARED_MAX: usize = 8192;

pub enum Expected {
    Anything,
    CheckpointMoved,
    NoTableAltered,
    /// Rows, which are kept.
    Found,
    Done(WriteId),
    Rows {
        write: WriteId,
        count: usize,
        statement: Arc<Statement>,
    },
    /// We broke it off ourselves.
    Abandoned,
    Committed,
}

pub struct Pipeline {
    pub client: Client,
    /// The names of prepared statements, by their SQL.
    prepared: HashMap<Arc<str>, Arc<str>>,
    unconfirmed: VecDeque<Arc<str>>,
    names_used: u64,
    expected: VecDeque<Expected>,
    unread_reply_bytes: usize,
    /// The last row that the server gave, if that was one value.
    pub last_value: Vec<u8>,
    pub found: Vec<Vec<u8>>,
}

impl Pipeline {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            prepared: HashMap::new(),
            unconfirmed: VecDeque::new(),
            names_used: 0,
            expected: VecDeque::new(),
            unread_reply_bytes: 0,
            last_value: Vec::new(),
            found: Vec::new(),
        }
    }

    /// The name to call `sql` by.
    pub fn prepare(&mut self, sql: &str) -> PgResult<Arc<str>> {
        if let Some(name) = self.prepared.get(sql) {
            return Ok(name.clone());
        }
        let (sql, name): (Arc<str>, Arc<str>) =
            (sql.into(), format!("apply{}", self.names_used).into());
        frontend::parse(&name, &sql, [], &mut self.client.wire.output)?;

        self.names_used += 1;
        self.unconfirmed.push_back(sql.clone());
        self.prepared.insert(sql, name.clone());
        Ok(name)
    }

    /// Queues a statement that has no parameters.
    pub fn run(&mut self, sql: &str, expected: Expected) -> PgResult<()> {
        let name = self.prepare(sql)?;
        put_call(&mut self.client.wire.output, &name, std::iter::empty::<Option<&str>>());
        self.sent(expected)
    }

    /// Notes that a call has been queued.
    pub fn sent(&mut self, expected: Expected) -> PgResult<()> {
        self.unread_reply_bytes += match &expected {
            Expected::Rows { statement, .. } => REPLY_BYTES + 2 * statement.inputs.len(),
            _ => REPLY_BYTES,
        };
        self.expected.push_back(expected);

        if self.client.wire.output.len() >= SEND_BYTES {
            self.client.wire.flush()?;
        }
        Ok(())
    }

    /// Whether the replies must be read before more is sent.
    pub fn is_full(&self) -> bool {
        self.unread_reply_bytes > UNREAD_REPLY_BYTES_MAX
    }

    /// Waits for every reply, and reports the first that is not as expected.
    pub fn settle(&mut self, owner: &CheckpointKey) -> Result<()> {
        if self.expected.is_empty() {
            return Ok(());
        }
        let mut failure = None;
        let ending = self.read_replies(owner, &mut failure);

        self.expected.clear();
        self.unread_reply_bytes = 0;
        for sql in self.unconfirmed.drain(..) {
            self.prepared.remove(&sql);
        }

        match (failure, ending) {
            (Some(failure), Ok(())) => Err(failure),
            (Some(farewell), Err(_)) if farewell.is_passing() => Err(farewell),
            (_, ending) => Ok(ending.and_then(|()| self.limit_prepared())?),
        }
    }

    fn read_replies(&mut self, owner: &CheckpointKey, failure: &mut Option<Error>) -> PgResult<()> {
        let wire = &mut self.client.wire;
        frontend::sync(&mut wire.output);
        wire.flush()?;

        let mut found_bytes = 0;

        loop {
            let message = wire.receive()?;
            let body = wire.body(message);

            let verdict = match message.tag {
                b'1' => self.unconfirmed.pop_front().and(None),
                b'C' => {
                    // Such as `UPDATE 12`, with a zero byte after it.
                    let tag = str::from_utf8(body).unwrap_or_default().trim_end_matches('\0');
                    let count = tag.rsplit(' ').next().and_then(|count| count.parse().ok());

                    let expected = self.expected.pop_front();
                    expected.and_then(|it| judge_completion(it, tag, count.unwrap_or(0), owner))
                }
                b'D' if matches!(self.expected.front(), Some(Expected::Found)) => {
                    found_bytes += body.len();
                    let fits = has_room(self.found.len() + 1, found_bytes);

                    self.found.extend(fits.then(|| body.to_vec()));
                    (!fits).then(too_much_read)
                }
                b'D' => {
                    body.get(ONE_VALUE_HEAD_BYTES..)
                        .unwrap_or_default()
                        .clone_into(&mut self.last_value);
                    None
                }
                b'E' => judge_refusal(self.expected.pop_front(), ServerError::parse(body)),
                b'Z' => return Ok(()),
                _ => None,
            };
            *failure = failure.take().or(verdict);
        }
    }

    fn limit_prepared(&mut self) -> PgResult<()> {
        if self.prepared.len() > PREPARED_MAX { self.forget_prepared() } else { Ok(()) }
    }

    /// Call it once all has been settled.
    pub fn forget_prepared(&mut self) -> PgResult<()> {
        for (_, name) in self.prepared.drain() {
            frontend::close(b'S', &name, &mut self.client.wire.output)?;
        }
        Ok(())
    }
}

fn judge_completion(
    expected: Expected,
    tag: &str,
    found: u64,
    owner: &CheckpointKey,
) -> Option<Error> {
    match expected {
        Expected::CheckpointMoved if found != 1 => Some(checkpoint_table::fenced(owner)),
        Expected::NoTableAltered if found != 0 => Some(PgError::TargetAltered.into()),
        Expected::Committed if tag != "COMMIT" => {
            Some(PgError::Protocol("a rollback in answer to COMMIT").into())
        }
        Expected::Rows { write, count: wanted, statement } if found != wanted as u64 => {
            let error = match statement.is_copy() {
                true => PgError::RowsDropped { wanted, found },
                false => PgError::RowsMissing { wanted, found },
            };
            Some(Error::from(error).in_write(write))
        }
        _ => None,
    }
}

fn judge_refusal(expected: Option<Expected>, refusal: ServerError) -> Option<Error> {
    let refused =
        |column, refusal| Error::from(PgError::WriteRefused { column, refusal: Box::new(refusal) });

    match expected {
        Some(Expected::Abandoned) => None,
        Some(Expected::Rows { write, statement, .. }) => {
            let context = refusal.context.as_deref().unwrap_or_default();
            let (column, row) =
                (statement.column_named_in(context), statement.row_named_in(context));

            Some(row.into_iter().fold(refused(column, refusal).in_write(write), Error::in_row))
        }
        Some(Expected::Done(write)) => Some(refused(None, refusal).in_write(write)),
        // A deferred constraint.
        Some(Expected::Committed) => Some(refused(None, refusal)),
        _ => Some(PgError::Server(Box::new(refusal)).into()),
    }
}
