//! A blocking PostgreSQL client that serves queries, pipelined apply and the replication stream.
//!
//! The usual drivers neither speak the replication protocol nor let the caller choose when to read.
//! Every session has the same pinned settings, so a value's text means the same on each of them.

mod address;
mod login;
mod tls;
mod wire;

use std::collections::BTreeMap;
use std::str::FromStr;

pub use address::{Address, AddressError};
use bytes::{BufMut, BytesMut};
use ogg_core::login::Login;
use ogg_core::names::{NameCase, TableName, quoted_if_needed};
use ogg_core::schema::DatabaseDef;
use postgres_protocol::message::frontend;
use serde::de::DeserializeOwned;
pub use wire::{Fields, Message, Wire};

use super::error::{PgError, PgResult, ServerError, sqlstate};
use crate::checkpoint_table::{Sql, Statement};

/// Settings that this server does not have are passed over.
pub const PIN_SETTINGS: &str = "
    SELECT pg_catalog.set_config(name, value, false)
    FROM (VALUES
        ('search_path', 'pg_catalog'),
        ('DateStyle', 'ISO, YMD'),
        ('IntervalStyle', 'postgres'),
        ('TimeZone', 'UTC'),
        ('extra_float_digits', '3'),
        ('bytea_output', 'hex'),
        ('lc_monetary', 'C'),
        ('xmloption', 'content'),
        ('array_nulls', 'on'),
        ('standard_conforming_strings', 'on'),
        ('quote_all_identifiers', 'off'),
        ('row_security', 'off'),
        ('jit', 'off'),
        ('plan_cache_mode', 'force_generic_plan'),
        ('client_min_messages', 'warning'),
        ('default_transaction_isolation', 'read committed'),
        ('statement_timeout', '0'),
        ('lock_timeout', '0'),
        ('transaction_timeout', '0'),
        ('idle_session_timeout', '0'),
        ('idle_in_transaction_session_timeout', '0'),
        ('tcp_keepalives_idle', '30'),
        ('tcp_keepalives_interval', '10'),
        ('tcp_keepalives_count', '3')
    ) AS pinned (name, value)
    WHERE pg_catalog.current_setting(name, true) IS NOT NULL";

const FACTS: &str = "
    SELECT current_setting('server_version_num'), split_part(current_setting('server_version'), ' ', 1),
           current_database(), current_user";

/// What comes before the first row in COPY's binary format.
pub const BINARY_COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

const OLDEST_VERSION: u32 = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Queries,
    Replication,
}

pub struct Client {
    pub wire: Wire,
    pub database: DatabaseDef,
    pub major_version: u32,
    pub user: String,
    /// The names of the statements that `query` has prepared, by their SQL.
    prepared: BTreeMap<&'static str, String>,
}

/// A row of a result, as text.
#[derive(Debug, Clone, Default)]
pub struct Row(Vec<Option<String>>);

impl Row {
    /// NULL reads as empty.
    pub fn text(&self, column: usize) -> &str {
        self.0.get(column).and_then(Option::as_deref).unwrap_or_default()
    }

    pub fn flag(&self, column: usize) -> bool {
        self.text(column) == "t"
    }

    pub fn optional<T: FromStr>(&self, column: usize) -> Option<T> {
        self.text(column).parse().ok()
    }

    pub fn value<T: FromStr>(&self, column: usize) -> PgResult<T> {
        self.optional(column).ok_or(PgError::Protocol("a result of an unexpected type"))
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> PgResult<T> {
        serde_json::from_str(self.text(column))
            .map_err(|_| PgError::Protocol("a result of an unexpected shape"))
    }

    fn parse(mut body: Fields<'_>) -> PgResult<Self> {
        let cells = (0..body.u16()?).map(|_| match body.u32()? {
            u32::MAX => Ok(None),
            length => Ok(Some(String::from_utf8_lossy(body.bytes(length as usize)?).into_owned())),
        });
        cells.collect::<PgResult<_>>().map(Self)
    }
}

impl Client {
    pub fn connect(login: &Login, purpose: Purpose) -> PgResult<Self> {
        let mut wire = login::log_in(&Address::of(login)?, purpose)?;

        // On older servers, a replication connection takes only one statement in a query.
        frontend::query(PIN_SETTINGS, &mut wire.output)?;
        results(&mut wire)?;
        frontend::query(FACTS, &mut wire.output)?;
        let facts = results(&mut wire)?.pop().unwrap_or_default();

        let major_version = facts.value::<u32>(0)? / 10_000;
        if major_version < OLDEST_VERSION {
            return Err(PgError::TooOld(facts.value(1)?));
        }
        let database = DatabaseDef {
            engine: "PostgreSQL".to_owned(),
            version: facts.value(1)?,
            name: facts.value(2)?,
            name_case: NameCase::FoldsToLower,
        };
        Ok(Self { wire, database, major_version, user: facts.value(3)?, prepared: BTreeMap::new() })
    }

    /// The login's name as SQL writes it, for the grants that errors suggest.
    pub fn role(&self) -> String {
        quoted_if_needed(&self.user)
    }

    /// Runs statements that have no parameters, or a replication command.
    pub fn execute(&mut self, sql: &str) -> PgResult<Vec<Row>> {
        frontend::query(sql, &mut self.wire.output)?;
        results(&mut self.wire)
    }

    /// Runs one statement, which is prepared the first time.
    pub fn query(&mut self, sql: &'static str, values: &[&str]) -> PgResult<Vec<Row>> {
        let name = match self.prepared.get(sql) {
            Some(name) => name.clone(),
            None => {
                let name = format!("query{}", self.prepared.len());
                frontend::parse(&name, sql, [], &mut self.wire.output)?;
                self.sync()?;
                self.prepared.entry(sql).or_insert(name).clone()
            }
        };
        put_call(&mut self.wire.output, &name, values.iter().map(Some));
        self.sync()
    }

    /// For a query that always gives one row.
    pub fn query_one(&mut self, sql: &'static str, values: &[&str]) -> PgResult<Row> {
        self.query(sql, values)?.pop().ok_or(PgError::Protocol("no row where one was expected"))
    }

    /// Runs `work` in a transaction, which is rolled back if it fails.
    pub fn transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> PgResult<T>) -> PgResult<T> {
        self.execute("BEGIN")?;
        let outcome = work(self);
        self.execute(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" })?;
        outcome
    }

    /// Ends what is queued, and gives its rows.
    pub fn sync(&mut self) -> PgResult<Vec<Row>> {
        frontend::sync(&mut self.wire.output);
        results(&mut self.wire)
    }
}

impl Drop for Client {
    /// Saying goodbye keeps complaints about a vanished client out of the server's log.
    fn drop(&mut self) {
        if self.wire.output.is_empty() {
            frontend::terminate(&mut self.wire.output);
            _ = self.wire.flush();
        }
    }
}

impl Sql for Client {
    fn run(&mut self, statement: &Statement) -> crate::Result<Vec<Vec<Option<String>>>> {
        frontend::parse("", &statement.sql, [], &mut self.wire.output).map_err(PgError::from)?;
        put_call(&mut self.wire.output, "", statement.values.iter().map(Option::as_ref));

        let rows = self.sync().map_err(|error| match error {
            PgError::Server(refusal) if refusal.sqlstate == sqlstate::UNIQUE_VIOLATION => {
                PgError::WriteRefused { column: None, refusal }
            }
            error => super::catalog::explain_checkpoint_refusal(self, error),
        })?;
        Ok(rows.into_iter().map(|row| row.0).collect())
    }

    fn column_names(&mut self, table: &TableName) -> crate::Result<Option<Vec<String>>> {
        let found = super::catalog::describe(self, table)?;
        Ok(found.map(|table| table.columns.into_iter().map(|column| column.name).collect()))
    }
}

/// Sends what is queued, and reads up to the server's "ready", so that an error leaves it usable.
fn results(wire: &mut Wire) -> PgResult<Vec<Row>> {
    wire.flush()?;
    let (mut rows, mut refusal) = (Vec::new(), None);

    loop {
        let message = match wire.receive() {
            Ok(message) => message,
            // A server that is going away says why first.
            Err(lost) => return Err(refusal.unwrap_or(lost)),
        };
        match message.tag {
            b'D' => rows.push(Row::parse(Fields(wire.body(message)))?),
            b'E' => {
                refusal = Some(PgError::Server(Box::new(ServerError::parse(wire.body(message)))))
            }
            // `W` begins the replication stream.
            b'Z' | b'W' => return refusal.map_or(Ok(rows), Err),
            _ => {}
        }
    }
}

/// Queues a call of a prepared statement, with its values as text.
pub fn put_call(
    output: &mut BytesMut,
    statement: &str,
    values: impl ExactSizeIterator<Item = Option<impl AsRef<[u8]>>>,
) {
    let bind = begin_bind(output, statement, &[], values.len());
    values.for_each(|value| put_value(output, value.as_ref().map(AsRef::as_ref)));
    end_bind(output, bind);
}

/// Begins a call. `binary` says for each value whether it is binary; with none, all are text.
pub fn begin_bind(output: &mut BytesMut, statement: &str, binary: &[bool], values: usize) -> usize {
    let bind = begin_message(output, b'B');
    output.put_u8(0);
    output.put_slice(statement.as_bytes());
    output.put_u8(0);
    output.put_u16(binary.len() as u16);
    binary.iter().for_each(|&binary| output.put_u16(binary.into()));
    output.put_u16(values as u16);
    bind
}

/// Ends a call's values, and queues its execution.
pub fn end_bind(output: &mut BytesMut, bind: usize) {
    output.put_u16(0);
    end_message(output, bind);

    let execute = begin_message(output, b'E');
    output.put_slice(&[0; 5]);
    end_message(output, execute);
}

#[inline]
pub fn put_value(output: &mut impl BufMut, value: Option<&[u8]>) {
    output.put_i32(value.map_or(-1, |value| value.len() as i32));
    output.put_slice(value.unwrap_or_default());
}

/// Returns the place of the message's length, for `end_message`.
pub fn begin_message(output: &mut BytesMut, tag: u8) -> usize {
    output.put_slice(&[tag, 0, 0, 0, 0]);
    output.len() - 4
}

pub fn end_message(output: &mut BytesMut, length_at: usize) {
    let length = (output.len() - length_at) as u32;
    output[length_at..][..4].copy_from_slice(&length.to_be_bytes());
}
