//! Commands that are sent ahead, and the check of each reply against what was expected of it.
//!
//! The server goes on after a failed statement, and after a deadlock even in a new transaction. So
//! autocommit is off while work is under way, and COMMIT is sent only once every reply was good.

use std::collections::VecDeque;

use ogg_core::row::{ImageBuffer, ImageSpan};

use super::describe::read_shape;
use super::shared::Locking;
use crate::checkpoint_table::fenced;
use crate::mysql::client::{Client, Flavor, Reply};
use crate::mysql::error::{MyError, MyResult, ServerError, code};
use crate::mysql::rows::RowDecoder;
use crate::{CheckpointKey, Error, Result, WriteId};

/// The replies to so many fit in the socket's buffers, so neither side can block the other.
const DUE_MAX: usize = 256;
const QUEUED_BYTES_MAX: usize = 32 << 10;

/// The SQLSTATE of every broken constraint.
const CONSTRAINT_STATE: &str = "23000";
const REFUSED_ROW: &str =
    "GET DIAGNOSTICS CONDITION 1 @opengg_row = ROW_NUMBER; SELECT @opengg_row";

pub enum Expected {
    Anything,
    CheckpointMoved(CheckpointKey),
    /// `None` allows any number.
    Rows {
        write: WriteId,
        count: Option<usize>,
    },
    /// So many rows of a set, from this one on.
    Inserted {
        write: WriteId,
        first: usize,
        count: usize,
    },
    /// One row, which is kept.
    Lifted(WriteId),
    /// Any number, which are kept.
    Found(WriteId),
    Shape(Vec<u8>),
}

pub struct Pipeline {
    pub client: Client,
    due: VecDeque<Expected>,
    /// The first failure that has not been reported yet.
    failure: Option<Error>,
    /// Something in the open transaction has failed.
    pub is_spoiled: bool,
    /// The rows changed by all writes so far.
    pub changed: u64,
    pub lifted: Lifted,
    pub locking: Locking,
}

#[derive(Default)]
pub struct Lifted {
    pub images: ImageBuffer,
    pub rows: Vec<ImageSpan>,
}

impl Pipeline {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            due: VecDeque::new(),
            failure: None,
            is_spoiled: false,
            changed: 0,
            lifted: Lifted::default(),
            locking: Locking::default(),
        }
    }

    pub fn run(&mut self, sql: &str, expected: Expected) -> Result<()> {
        self.client.wire.queue(sql);
        self.sent(expected)
    }

    /// Notes a command that has just been queued.
    pub fn sent(&mut self, expected: Expected) -> Result<()> {
        self.due.push_back(expected);

        if self.client.wire.output.len() >= QUEUED_BYTES_MAX {
            self.client.wire.flush().map_err(MyError::from)?;
        }
        if self.due.len() >= DUE_MAX {
            self.read_until(DUE_MAX / 2)?;
        }
        if self.failure.is_some() { self.settle() } else { Ok(()) }
    }

    /// Waits for all replies, and reports the first failure.
    pub fn settle(&mut self) -> Result<()> {
        self.read_until(0)?;
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Reports a failure on our side, unless an earlier command has failed too.
    pub fn fail(&mut self, write: WriteId, error: MyError) -> Error {
        self.is_spoiled = true;
        self.settle().err().unwrap_or_else(|| in_write(write, error))
    }

    fn read_until(&mut self, due: usize) -> MyResult<()> {
        self.client.wire.flush()?;

        while self.due.len() > due
            && let Some(expected) = self.due.pop_front()
        {
            let failure = match (self.check(&expected), expected) {
                (Ok(failure), _) => failure,
                (Err(MyError::Server(refusal)), Expected::Inserted { write, first, count }) => {
                    let row = if count == 1 { Some(0) } else { self.refused_row(&refusal)? };
                    let error = in_write(write, MyError::Server(refusal));

                    Some(row.into_iter().fold(error, |error, row| error.in_row(first + row)))
                }
                (
                    Err(error @ MyError::Server(_)),
                    Expected::Rows { write, .. } | Expected::Lifted(write) | Expected::Found(write),
                ) => Some(in_write(write, error)),
                (Err(error), Expected::Shape(_)) if error.is(code::NO_SUCH_TABLE) => {
                    Some(MyError::TargetAltered.into())
                }
                (Err(error @ MyError::Server(_)), _) => Some(error.into()),
                (Err(broken), _) => return Err(broken),
            };
            self.is_spoiled |= failure.is_some();
            // A deadlock has ended the whole transaction, which matters more than what failed before.
            self.failure = match failure {
                Some(passing) if passing.is_passing() => Some(passing),
                later => self.failure.take().or(later),
            };
        }
        Ok(())
    }

    /// Which row of its statement the server has just refused, if it says.
    fn refused_row(&mut self, refusal: &ServerError) -> MyResult<Option<usize>> {
        let client = &mut self.client;
        let keeps_row = client.flavor == Flavor::MariaDb && client.version >= (10, 7, 0);

        let number = match refusal.message.rsplit_once(" at row ") {
            Some((_, number)) => number.parse().ok(),
            // A later statement would have replaced the diagnostics.
            None if keeps_row && self.due.is_empty() && refusal.sqlstate == CONSTRAINT_STATE => {
                client.execute(REFUSED_ROW)?.first().and_then(|row| row.text(0).parse().ok())
            }
            None => None,
        };
        Ok(number.and_then(|number: usize| number.checked_sub(1)))
    }

    /// Reads one reply. Gives the failure if it is not as expected.
    fn check(&mut self, expected: &Expected) -> MyResult<Option<Error>> {
        if let Expected::Shape(shape) = expected {
            let differs = read_shape(&mut self.client.wire)? != *shape;
            return Ok(differs.then(|| MyError::TargetAltered.into()));
        }
        let found = self.count_rows()?;
        let missing = |write, wanted| in_write(write, MyError::RowsMissing { wanted, found });

        Ok(match *expected {
            Expected::CheckpointMoved(ref owner) if found != 1 => Some(fenced(owner)),
            Expected::Lifted(write) if found != 1 => Some(missing(write, 1)),
            Expected::Inserted { write, count, .. } => {
                self.changed += found;
                (count as u64 != found).then(|| missing(write, count))
            }
            Expected::Rows { write, count } => {
                self.changed += found;
                count.filter(|&wanted| wanted as u64 != found).map(|wanted| missing(write, wanted))
            }
            _ => None,
        })
    }

    fn count_rows(&mut self) -> MyResult<u64> {
        let (wire, Lifted { images, rows }) = (&mut self.client.wire, &mut self.lifted);

        let columns = match wire.reply()? {
            Reply::Done { rows, .. } => return Ok(rows),
            Reply::Rows(columns) => columns,
        };
        let (mut decoder, before) = (RowDecoder::default(), rows.len());

        while let Ok(packet) = wire.next_row()? {
            decoder.push(&columns, wire.body(packet), images)?;
            rows.push(images.finish());
        }
        Ok((rows.len() - before) as u64)
    }
}

fn in_write(write: WriteId, error: MyError) -> Error {
    let error = match error {
        MyError::Server(refusal) => MyError::WriteRefused(refusal),
        other => other,
    };
    Error::from(error).in_write(write)
}
