//! A blocking client of MySQL and MariaDB that serves queries, pipelined apply and the binlog.
//!
//! The usual drivers neither send commands ahead nor let the caller choose when to read. Every
//! session has the same pinned settings, so a value means the same on each of them.

mod address;
mod login;
mod option_files;
mod prepared;
mod reply;
mod wire;

use std::collections::HashMap;

pub use address::{Address, AddressError};
use bytes::BufMut;
use ogg_core::login::Login;
use ogg_core::names::{NameCase, TableName};
use ogg_core::schema::DatabaseDef;
pub use prepared::{ARGUMENTS_MAX, ArgumentType, Arguments, Prepared};
pub use reply::{Reply, ResultColumn, Row};
pub use wire::{Fields, Wire};

use super::error::{MyError, MyResult};
use super::sql_text::{backticked, tokens};
use crate::checkpoint_table::{Sql, Statement};

/// The first byte of a reply.
pub const OK: u8 = 0x00;
pub const END: u8 = 0xFE;
pub const ERROR: u8 = 0xFF;

const QUIT: u8 = 0x01;
const QUERY: u8 = 0x03;

/// Strict, but any date that a source can hold is let in. ANSI_QUOTES and PIPES_AS_CONCAT are for
/// the SQL that all engines share.
pub const SQL_MODE: &str = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,\
                            NO_ENGINE_SUBSTITUTION,ANSI_QUOTES,PIPES_AS_CONCAT";

const PINNED_SETTINGS: &str = "
    NAMES utf8mb4, time_zone = '+00:00', completion_type = 0,
    sql_select_limit = 18446744073709551615, sql_safe_updates = 0, sql_big_selects = 1,
    sql_auto_is_null = 0, sql_quote_show_create = 1, unique_checks = 1,
    group_concat_max_len = 16777216, default_storage_engine = InnoDB,
    wait_timeout = 2147483, net_read_timeout = 3600, net_write_timeout = 86400";

const FACTS: &str = "
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ;
    SELECT version(), database(), current_user(), @@lower_case_table_names, @@max_allowed_packet";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flavor {
    MariaDb,
    MySql,
}

pub struct Client {
    pub wire: Wire,
    pub database: DatabaseDef,
    pub flavor: Flavor,
    pub version: (u32, u32, u32),
    pub user: String,
    /// The host part of the account that the server took the login for.
    account_host: String,
    /// `max_allowed_packet`: the server hangs up on a longer command.
    pub packet_bytes_max: usize,
    /// Whether one command can run a prepared statement for many rows of values.
    pub takes_bulk: bool,
    /// The statements of `Queries`, by their SQL.
    pub prepared: HashMap<String, Prepared>,
}

impl Client {
    pub fn connect(login: &Login) -> MyResult<Self> {
        let (mut wire, takes_bulk) = login::log_in(&Address::of(login)?)?;

        wire.queue(&format!(
            "SET {PINNED_SETTINGS}, sql_mode = '{SQL_MODE}', autocommit = 1; {FACTS}"
        ));
        let facts = wire.text_rows()?.pop().unwrap_or_default();

        let banner = facts.text(0);
        let number = banner.split('-').next().unwrap_or_default();
        let mut parts = number.split('.').map(|part| part.parse().unwrap_or(0));
        let version = [(); 3].map(|()| parts.next().unwrap_or(0)).into();

        let (flavor, engine, oldest, own_settings) = match banner.contains("MariaDB") {
            true => (
                Flavor::MariaDb,
                "MariaDB",
                (10, 6, 0),
                "SET in_predicate_conversion_threshold = 0, max_statement_time = 0,
                     idle_transaction_timeout = 0,
                     idle_readonly_transaction_timeout = 0, idle_write_transaction_timeout = 0",
            ),
            false => (Flavor::MySql, "MySQL", (8, 0, 0), "SET max_execution_time = 0"),
        };
        if version < oldest {
            return Err(MyError::TooOld(format!("{engine} {number}")));
        }
        let (user, account_host) = facts.text(2).rsplit_once('@').unwrap_or_default();

        let mut client = Self {
            wire,
            database: DatabaseDef {
                engine: engine.to_owned(),
                version: number.to_owned(),
                name: facts.value(1)?,
                name_case: if facts.text(3) == "0" { NameCase::Kept } else { NameCase::Ignored },
            },
            flavor,
            version,
            user: user.to_owned(),
            account_host: account_host.to_owned(),
            packet_bytes_max: facts.value(4)?,
            takes_bulk,
            prepared: HashMap::new(),
        };
        client.execute(own_settings)?;

        // By this CUTOVER tells our sessions from the application's. Some clusters have no such locks.
        _ = client.execute("DO get_lock(concat('opengg_session_', connection_id()), 0)");
        Ok(client)
    }

    /// After statements that may have changed them.
    pub fn pin_settings(&mut self) -> MyResult<()> {
        let database = backticked(&self.database.name);
        self.execute(&format!("SET {PINNED_SETTINGS}, sql_mode = '{SQL_MODE}'; USE {database}"))
            .map(drop)
    }

    /// The login's account as SQL writes it, for the grants that errors suggest.
    pub fn account(&self) -> String {
        format!("{}@{}", literal(&self.user), literal(&self.account_host))
    }

    /// The binlog's file, offset and filters. `None` if the server keeps none.
    pub fn binlog_status(&mut self) -> MyResult<Option<Row>> {
        let is_renamed = self.flavor == Flavor::MySql && self.version >= (8, 2, 0);
        Ok(self
            .execute(if is_renamed { "SHOW BINARY LOG STATUS" } else { "SHOW MASTER STATUS" })?
            .pop())
    }

    /// Runs statements up to the first error, and gives the rows of all of them.
    pub fn execute(&mut self, sql: &str) -> MyResult<Vec<Row>> {
        self.wire.queue(sql);
        self.wire.text_rows()
    }

    /// The same, with one of `values` in place of each `?`, as text. `sql` has no other `?`.
    pub fn query(&mut self, sql: &'static str, values: &[&str]) -> MyResult<Vec<Row>> {
        let literals = values.iter().map(|value| literal(value)).chain([String::new()]);
        let parts = sql.split('?').zip(literals).map(|(before, value)| before.to_owned() + &value);
        self.execute(&parts.collect::<String>())
    }

    /// For a query that always gives one row.
    pub fn query_one(&mut self, sql: &'static str, values: &[&str]) -> MyResult<Row> {
        self.query(sql, values)?.pop().ok_or(MyError::Protocol("no row where one was expected"))
    }
}

impl Wire {
    /// Queues statements, whose replies are still to be read.
    pub fn queue(&mut self, sql: &str) {
        self.command(QUERY, |output| output.put_slice(sql.as_bytes()));
    }
}

impl Drop for Client {
    /// Saying goodbye keeps complaints about a vanished client out of the server's log.
    fn drop(&mut self) {
        if self.wire.output.is_empty() {
            self.wire.command(QUIT, |_| {});
            _ = self.wire.flush();
        }
    }
}

impl Sql for Client {
    fn run(&mut self, statement: &Statement) -> crate::Result<Vec<Vec<Option<String>>>> {
        Ok(self.execute(&in_dialect(statement))?.into_iter().map(|row| row.0).collect())
    }

    fn column_names(&mut self, table: &TableName) -> crate::Result<Option<Vec<String>>> {
        let columns = super::catalog::columns(self, table)?;
        Ok((!columns.is_empty()).then(|| columns.into_iter().map(|column| column.name).collect()))
    }
}

/// Text as SQL writes it. The session's character set and `sql_mode` are pinned, so this is safe.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''").replace('\0', "\\0"))
}

/// A statement that all engines share, as these two need it. Their `timestamp` is `datetime`, and
/// by default a table's text may be neither Unicode nor compared exactly.
pub fn in_dialect(statement: &Statement) -> String {
    let mut sql = String::new();

    for token in tokens(&statement.sql) {
        let number = token.strip_prefix('$').and_then(|digits| digits.parse::<usize>().ok());

        match (token, number.and_then(|it| statement.values.get(it.wrapping_sub(1)))) {
            (_, Some(Some(value))) => sql += &literal(value),
            (_, Some(None)) => sql += "NULL",
            ("timestamp", _) => sql += "datetime(6)",
            ("varchar", _) if sql.ends_with(" AS ") => sql += "char",
            _ => sql += token,
        }
    }
    if sql.starts_with("CREATE TABLE") {
        sql += " ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARSET = utf8mb4 COLLATE = utf8mb4_bin";
    }
    sql
}
