//! The server's settings that capture depends on. All that are wrong are reported together.

use std::collections::HashMap;
use std::time::Duration;

use ogg_core::checkpoint::Retention;
use ogg_core::names::TableName;
use ogg_core::position::Csn;

use crate::mysql::capture::dump::Files;
use crate::mysql::capture::error::{BinlogError, BinlogResult};
use crate::mysql::capture::numbering::Numbering;
use crate::mysql::client::{Client, Fields, Flavor, Reply, Row};
use crate::mysql::error::{MyResult, code};

const VARIABLES: &str = "
    SHOW GLOBAL VARIABLES WHERE variable_name IN (
        'log_bin', 'log_slave_updates', 'log_replica_updates', 'binlog_format', 'binlog_row_image',
        'binlog_row_metadata', 'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge',
        'gtid_slave_pos', 'wsrep_on')";

const REQUIRED: [(&str, &str); 3] =
    [("binlog_format", "ROW"), ("binlog_row_image", "FULL"), ("binlog_row_metadata", "FULL")];

struct Variables(HashMap<String, String>);

impl Variables {
    fn read(client: &mut Client) -> MyResult<Self> {
        let rows = client.execute(VARIABLES)?;
        Ok(Self(rows.iter().map(|row| (row.text(0).to_owned(), row.text(1).to_owned())).collect()))
    }

    /// Empty if this server has no such variable.
    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// Only MariaDB tells.
    fn has_replicated(&self) -> bool {
        !self.get("gtid_slave_pos").is_empty()
    }
}

/// For set-up. A session can still choose otherwise, which its events then show.
pub fn require_all(client: &mut Client) -> BinlogResult<()> {
    let variables = Variables::read(client)?;
    let mut problems = Vec::from_iter(gap_in_log(client, &variables)?);
    let scope = if client.flavor == Flavor::MySql { "PERSIST" } else { "GLOBAL" };

    for (name, wanted) in REQUIRED {
        if variables.get(name) != wanted {
            problems.push(format!(
                "{name} is {}: run SET {scope} {name} = '{wanted}'; and put that in the server's \
                 option file too.",
                variables.get(name)
            ));
        }
    }
    match problems.is_empty() {
        true => Ok(()),
        false => Err(BinlogError::Settings(
            problems.join(" ") + " Sessions that are open keep the settings that they have.",
        )),
    }
}

pub fn require_complete_log(client: &mut Client) -> BinlogResult<()> {
    let variables = Variables::read(client)?;
    gap_in_log(client, &variables)?.map_or(Ok(()), |problem| Err(BinlogError::Settings(problem)))
}

fn gap_in_log(client: &mut Client, variables: &Variables) -> MyResult<Option<String>> {
    if variables.get("log_bin") != "ON" {
        let problem = "It keeps no binlog: put log_bin in its option file, and restart it.";
        return Ok(Some(problem.to_owned()));
    }
    if ["log_slave_updates", "log_replica_updates"].iter().any(|it| variables.get(it) == "ON") {
        return Ok(None);
    }
    let is_replica = match replica_lags(client) {
        Err(error) if error.is(code::NO_GLOBAL_RIGHT) => variables.has_replicated(),
        lags => !lags?.is_empty(),
    };
    Ok((is_replica || variables.get("wsrep_on") == "ON").then(|| {
        "It is a replica that does not log what it applies: put log_slave_updates in its option \
         file, restart it, and load again any target that it has fed."
            .to_owned()
    }))
}

pub fn identity(client: &mut Client) -> MyResult<String> {
    let query = match client.flavor {
        Flavor::MariaDb => "SELECT concat('MariaDB with server_id ', @@global.server_id)",
        Flavor::MySql => "SELECT concat('MySQL with server_uuid ', @@server_uuid)",
    };
    client.query_one(query, &[])?.value(0)
}

/// Some logins may still write there, but a replica must get no transactions of its own.
pub fn is_read_only(client: &mut Client) -> MyResult<bool> {
    let settings = client.query_one("SELECT @@read_only, @@innodb_read_only", &[])?;
    Ok(!matches!(settings.text(0), "0" | "OFF") || settings.flag(1))
}

/// As far as a login can tell that may not ask for `replica_lags`.
pub fn may_be_replica(client: &mut Client) -> MyResult<bool> {
    Ok(is_read_only(client)? || Variables::read(client)?.has_replicated())
}

/// For each source that this server is a replica of: how many seconds it is behind, if it knows.
pub fn replica_lags(client: &mut Client) -> MyResult<Vec<Option<u64>>> {
    client.wire.queue(match client.flavor {
        Flavor::MariaDb => "SHOW ALL SLAVES STATUS",
        Flavor::MySql if client.version < (8, 0, 22) => "SHOW SLAVE STATUS",
        Flavor::MySql => "SHOW REPLICA STATUS",
    });
    client.wire.flush()?;

    let Reply::Rows(columns) = client.wire.reply()? else { return Ok(Vec::new()) };
    let lag = columns.iter().position(|column| column.name.starts_with("Seconds_Behind_"));
    let mut lags = Vec::new();

    while let Ok(packet) = client.wire.next_row()? {
        let row = Row::parse(Fields(client.wire.body(packet)))?;
        lags.push(lag.and_then(|column| row.optional(column)));
    }
    Ok(lags)
}

/// No Extract makes the server keep anything.
pub fn retention(client: &mut Client, numbering: Numbering) -> BinlogResult<Retention> {
    let (files, variables) = (Files::list(client, numbering)?, Variables::read(client)?);
    let oldest = Csn::Binlog(files.oldest()?.at);
    let expires =
        |seconds: &u64| *seconds > 0 && variables.get("binlog_expire_logs_auto_purge") != "OFF";
    let seconds = variables.get("binlog_expire_logs_seconds").parse().ok().filter(expires);

    Ok(Retention {
        holder: "Binlog Reader".to_owned(),
        reader_pid: None,
        oldest,
        acknowledged: oldest,
        newest: Csn::Binlog(files.end()),
        bytes: 0,
        bytes_left: None,
        expires_after: seconds.map(Duration::from_secs),
    })
}

/// `binlog_do_db` and `binlog_ignore_db`.
#[derive(Debug, Default)]
pub struct Filters {
    only: String,
    except: String,
}

impl Filters {
    /// A login that may not ask cannot capture either, and is told so when it tries.
    pub fn read(client: &mut Client) -> MyResult<Self> {
        let row = match client.binlog_status() {
            Err(error) if error.is(code::NO_GLOBAL_RIGHT) => None,
            row => row?,
        };
        let filters = row.map(|row| Self { only: row.text(2).into(), except: row.text(3).into() });
        Ok(filters.unwrap_or_default())
    }

    pub fn refusal(&self, table: &TableName) -> Option<String> {
        let has = |list: &str| list.split(',').any(|schema| schema == table.schema);
        let is_logged = if self.only.is_empty() { !has(&self.except) } else { has(&self.only) };

        (!is_logged)
            .then(|| "binlog_do_db or binlog_ignore_db keeps it out of the binlog".to_owned())
    }
}
