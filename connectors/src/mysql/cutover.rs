//! Markers, AUTO_INCREMENT counters and MariaDB's sequences.

use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::position::Csn;

use super::admin::{listing, settings};
use super::client::{Client, Flavor};
use super::error::{MyError, MyResult, code};
use super::snapshot::{end_of_binlog, ticks};
use super::{catalog, extracted};
use crate::checkpoint_table::qualified;
use crate::cutover::uncapturable;
use crate::marker::{self, MARKER_TABLE};
use crate::{Among, Counter, Cutover, Problem, Result};

const NEXT_NUMBERS: &str = "
    SELECT table_schema, table_name, auto_increment, table_type = 'SEQUENCE'
    FROM information_schema.tables
    WHERE auto_increment > 1 OR table_type = 'SEQUENCE'
    ORDER BY 1, 2";

const NEXT_NUMBER: &str = "
    SELECT auto_increment, table_type = 'SEQUENCE' FROM information_schema.tables
    WHERE table_schema = ? AND table_name = ?";

/// OpenGG's own sessions hold a lock of their name. Statements are left out, as they may hold secrets.
const WRITERS: &str = "
    SELECT trx_mysql_thread_id, user
    FROM information_schema.innodb_trx
    LEFT JOIN information_schema.processlist ON id = trx_mysql_thread_id
    WHERE trx_rows_modified > 0 AND (id IS NOT NULL OR trx_mysql_thread_id = 0)
      AND is_used_lock(concat('opengg_session_', trx_mysql_thread_id)) IS NULL
    ORDER BY trx_started";

pub struct MysqlCutover(Client);

impl MysqlCutover {
    pub fn connect(login: &Login) -> MyResult<Self> {
        let mut client = Client::connect(login)?;

        // By default MySQL shows a counter as it was up to a day ago.
        if client.flavor == Flavor::MySql {
            client.execute("SET information_schema_stats_expiry = 0")?;
        }
        Ok(Self(client))
    }

    fn marker_table(&self) -> TableName {
        TableName::new(&self.0.database.name, MARKER_TABLE)
    }

    fn numbered_column(&mut self, table: &TableName) -> MyResult<Option<String>> {
        let columns = catalog::columns(&mut self.0, table)?;
        Ok(columns.into_iter().find(|column| column.auto_increment).map(|column| column.name))
    }

    /// The furthest number in the server's cache. `None` if it has given out none.
    fn last_of_sequence(&mut self, name: &TableName) -> MyResult<Option<i128>> {
        let sql = format!(
            "SELECT next_not_cached_value, start_value, increment FROM {}",
            qualified(name)
        );
        let state = self.0.execute(&sql)?.pop().unwrap_or_default();
        let (next, step) = (state.value::<i128>(0)?, state.value::<i128>(2)?);

        Ok((next != state.value(1)?).then_some(next - if step == 0 { 1 } else { step }))
    }
}

fn missing_right(client: &Client, right: &str, to_see: &str) -> MyError {
    MyError::MissingRight {
        problem: format!("On the source, {} may not see {to_see}", client.user),
        grant: format!("GRANT {right} ON *.* TO {}", client.account()),
    }
}

/// The oldest first.
pub fn open_writers(client: &mut Client) -> MyResult<Vec<String>> {
    let rows = match client.execute(WRITERS) {
        Err(error) if error.is(code::NO_GLOBAL_RIGHT) => {
            return Err(missing_right(client, "PROCESS", "who is still writing"));
        }
        rows => rows?,
    };
    let described = rows.iter().map(|row| match row.text(0) {
        "0" => "a prepared XA transaction".to_owned(),
        id => format!("a transaction (connection {id}, user {})", row.text(1)),
    });
    Ok(described.collect())
}

impl Cutover for MysqlCutover {
    fn mark(&mut self) -> Result<Csn> {
        // There capture makes the markers itself.
        if settings::is_read_only(&mut self.0)? {
            return Ok(end_of_binlog(&mut self.0)?);
        }
        let table = self.marker_table();

        // Keeps two first calls apart. It goes with the session if this fails.
        self.0.execute("DO get_lock('opengg_marker', 60)")?;
        let is_made = self
            .0
            .execute(&format!("SELECT 1 FROM {}", qualified(&table)))
            .is_ok_and(|it| !it.is_empty());
        if !is_made {
            marker::create(&mut self.0, &table)?;
        }
        self.0.execute("DO release_lock('opengg_marker')")?;

        let present = end_of_binlog(&mut self.0)?;
        marker::mark(&mut self.0, &table).map(|()| present)
    }

    fn mark_among(&mut self, mut among: Among<'_>) -> Result<Csn> {
        let own = self.mark()?;
        extracted::csn(&mut self.0, own, &mut among)
    }

    fn remove_marker(&mut self) -> Result<()> {
        let table = self.marker_table();

        if settings::is_read_only(&mut self.0)? {
            return Ok(());
        }
        if !catalog::columns(&mut self.0, &table)?.is_empty() {
            self.0.execute(&format!("DROP TABLE {}", qualified(&table)))?;
        }
        ticks::clear_away(&mut self.0)?;
        Ok(self.0.execute("DO release_lock('opengg_ticks')").map(drop)?)
    }

    fn counters(&mut self, schemas: &[String]) -> Result<Vec<Counter>> {
        let mut counters = Vec::new();

        for row in self.0.execute(NEXT_NUMBERS)? {
            let name = TableName::new(row.text(0), row.text(1));
            if !schemas.contains(&name.schema) {
                continue;
            }

            if row.flag(3) {
                let last = self.last_of_sequence(&name)?;
                counters.extend(last.map(|last| Counter {
                    sequence: Some(name),
                    column: None,
                    last,
                }));
            } else if let Some(column) = self.numbered_column(&name)? {
                let last = row.value::<i128>(2)? - 1;
                counters.push(Counter { sequence: None, column: Some((name, column)), last });
            }
        }
        Ok(counters)
    }

    fn advance(&mut self, counter: &Counter) -> Result<bool> {
        let Counter { sequence, column, last } = counter;

        if let Some((table, column)) = column
            && self.numbered_column(table)?.is_some_and(|it| it.eq_ignore_ascii_case(column))
        {
            let next = self.0.query_one(NEXT_NUMBER, &[&table.schema, &table.table])?;
            if next.optional(0) <= Some(*last) {
                self.0.execute(&format!(
                    "ALTER TABLE {} AUTO_INCREMENT = {}",
                    qualified(table),
                    last + 1
                ))?;
            }
            return Ok(true);
        }
        let Some(name) = sequence else { return Ok(false) };
        let exists =
            self.0.query(NEXT_NUMBER, &[&name.schema, &name.table])?.iter().any(|it| it.flag(1));

        // It never moves a sequence back.
        if exists {
            self.0.execute(&format!("DO setval({}, {last})", qualified(name)))?;
        }
        Ok(exists)
    }

    fn refresh_views(&mut self, _schemas: &[String]) -> Result<Vec<TableName>> {
        Ok(Vec::new())
    }

    fn uncopied(&mut self, schemas: &[String]) -> Result<Vec<Problem>> {
        let mut tables = listing::list(&mut self.0)?;
        tables.retain(|table| schemas.contains(&table.name.schema));
        Ok(uncapturable(tables))
    }

    fn arrears(&mut self) -> Result<Vec<Problem>> {
        let client = &mut self.0;

        let lags = match settings::replica_lags(client) {
            Err(error) if error.is(code::NO_GLOBAL_RIGHT) => {
                let right = match client.flavor {
                    Flavor::MariaDb => "SLAVE MONITOR",
                    Flavor::MySql => "REPLICATION CLIENT",
                };
                let unseen = missing_right(client, right, "whether it is a replica that is behind");
                let may_be_replica = settings::may_be_replica(client)?;
                return Ok(Vec::from_iter(may_be_replica.then(|| Problem::of(unseen))));
            }
            lags => lags?,
        };
        let behind = lags.into_iter().filter(|lag| *lag != Some(0)).map(|lag| {
            let state = lag.map_or("has stopped".to_owned(), |it| format!("is {it} s behind"));
            let cause = format!("The source is a replica that {state}, and may lack changes.");
            Problem::new(cause, "Let it catch up with its primary.")
        });
        Ok(behind.collect())
    }

    fn writers(&mut self) -> Result<Vec<String>> {
        Ok(open_writers(&mut self.0)?)
    }
}
