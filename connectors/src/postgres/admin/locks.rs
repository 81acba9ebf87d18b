//! Taking locks on a source without queueing its application behind them.
//!
//! While we wait for a lock, everyone after us waits too. So each wait is short, the pauses between
//! them are longer, and in the end we give up and say who is in the way.

use std::thread;
use std::time::{Duration, Instant};

use crate::postgres::catalog::Table;
use crate::postgres::client::{Client, Row};
use crate::postgres::error::{PgError, PgResult, sqlstate};

/// How long a command keeps trying.
pub const PATIENCE: Duration = Duration::from_secs(10);

const FIRST_WAIT: Duration = Duration::from_millis(25);
const LONGEST_WAIT: Duration = Duration::from_millis(200);
const PAUSE_PER_WAIT: u32 = 4;

/// Statements are left out, as they may hold secrets. A prepared transaction has no process.
const TABLE_HOLDERS: &str = "
    SELECT DISTINCT l.pid, a.usename, a.application_name, a.xact_start::timestamptz(0)
    FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
    WHERE l.relation = $1 AND l.granted
      AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ORDER BY 4
    LIMIT 3";

const OLDEST_WRITERS: &str = "
    SELECT pid, usename, application_name, xact_start::timestamptz(0)
    FROM (SELECT pid, usename, application_name, xact_start, backend_xid AS xid FROM pg_stat_activity
          UNION ALL
          SELECT NULL, owner, gid, prepared, transaction FROM pg_prepared_xacts) AS open
    WHERE xid IS NOT NULL
    ORDER BY age(xid) DESC
    LIMIT 3";

/// Runs `work`, which locks `table`, in a transaction. It is tried again until `patience` runs out.
pub fn on_table<T>(
    client: &mut Client,
    table: &Table,
    patience: Duration,
    mut work: impl FnMut(&mut Client) -> PgResult<T>,
) -> PgResult<T> {
    let deadline = Instant::now() + patience;
    let mut wait = FIRST_WAIT;

    loop {
        match with_lock_timeout(client, wait, &mut work) {
            Err(error) if error.is(sqlstate::LOCK_TIMEOUT) || error.is(sqlstate::DEADLOCK) => {}
            outcome => return outcome,
        }
        if Instant::now() > deadline {
            let holders = client.query(TABLE_HOLDERS, &[&table.oid.to_string()])?;
            return Err(blocked(format!("lock table {}", table.name), &holders));
        }
        thread::sleep(wait * PAUSE_PER_WAIT);
        wait = (wait * 2).min(LONGEST_WAIT);
    }
}

/// Runs `work`, which waits for the open transactions to end but holds nobody up.
pub fn after_open_transactions(
    client: &mut Client,
    action: &str,
    work: impl FnOnce(&mut Client) -> PgResult<()>,
) -> PgResult<()> {
    match with_lock_timeout(client, PATIENCE, work) {
        Err(error) if error.is(sqlstate::LOCK_TIMEOUT) => {
            Err(blocked(action.to_owned(), &client.query(OLDEST_WRITERS, &[])?))
        }
        outcome => outcome,
    }
}

fn with_lock_timeout<T>(
    client: &mut Client,
    timeout: Duration,
    work: impl FnOnce(&mut Client) -> PgResult<T>,
) -> PgResult<T> {
    client.transaction(|client| {
        client.execute(&format!("SET LOCAL lock_timeout = {}", timeout.as_millis()))?;
        work(client)
    })
}

fn blocked(action: String, sessions: &[Row]) -> PgError {
    let described = sessions.iter().map(|session| {
        let details = [("user", 1), ("name", 2), ("open since", 3)]
            .into_iter()
            .filter(|&(_, column)| !session.text(column).is_empty())
            .map(|(label, column)| format!(", {label} {}", session.text(column)));

        match session.text(0) {
            "" => format!(
                "a prepared transaction (see pg_prepared_xacts{})",
                details.collect::<String>()
            ),
            pid => format!("a transaction (pid {pid}{})", details.collect::<String>()),
        }
    });

    let blockers = match described.collect::<Vec<_>>().join(" and ") {
        nobody if nobody.is_empty() => "other transactions kept getting in the way".to_owned(),
        somebody => format!("it has to wait for {somebody}"),
    };
    PgError::Blocked { action, blockers }
}
