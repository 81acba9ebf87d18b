//! Finding the place of a view in MySQL's binlog, without a lock.
//!
//! MySQL commits in the order of its binlog, so a view holds the transactions up to some place in it.
//! While views are taken, we commit ticks: rows in a table that exists only for that. If the last tick
//! that a view holds is followed in the binlog by another, the place is known. Else we try again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::position::Csn;

use super::{BEGIN, RELEASE_TABLES, csn_at, keep_sharing, on_all};
use crate::checkpoint_table::{MARKER_COLUMN, qualified};
use crate::mysql::admin::settings;
use crate::mysql::catalog;
use crate::mysql::client::{Client, Row, literal};
use crate::mysql::error::{MyError, MyResult};
use crate::mysql::rights::Rights;

/// The server's id follows, so that two servers which replicate each other never share the table.
pub const TABLE_PREFIX: &str = "opengg_ticks_";
const RIGHTS: [&str; 4] = ["CREATE", "DROP", "SELECT", "INSERT"];

/// The busier the server, the more sessions must tick for two ticks to meet. One is added with each
/// try after the first few, while they take no more than a share of the free connections.
const TICKERS_MAX: usize = 32;
const TRIES_ALONE: usize = 3;
const FREE_CONNECTIONS_PER_TICKER: usize = 3;
const TICKS_PER_CALL: usize = 2;

const PATIENCE: Duration = Duration::from_secs(60);
const EVENTS_PER_CALL: usize = 5000;

const LISTING_FAILED: u16 = 1220;
const LISTING_TRIES: usize = 50;
const LISTING_PAUSE: Duration = Duration::from_millis(20);

/// Keeps only the sessions that share a view. `None` if this server or login cannot tick.
pub fn begin(login: &Login, clients: &mut Vec<Client>) -> MyResult<Option<Csn>> {
    let mut keeper = Client::connect(login)?;
    let (table, rights) = (table_of(&mut keeper)?, Rights::of(&mut keeper)?);

    if settings::is_read_only(&mut keeper)?
        || !keeper.query_one("SELECT @@binlog_order_commits", &[])?.flag(0)
        || !RIGHTS.iter().all(|right| rights.has(right, &table))
    {
        return Ok(None);
    }
    clear_away(&mut keeper)?;
    let (ticks, is_over) = (Ticks::create(&mut keeper, &table)?, AtomicBool::new(false));

    let place = thread::scope(|scope| {
        // One that fails only makes the search take longer.
        let add_ticker = || _ = scope.spawn(|| tick_until(login, &table, &is_over));
        let place = ticks.place(&mut keeper, clients, add_ticker);

        is_over.store(true, Relaxed);
        place
    });
    // They may still hold the table.
    if place.is_err() {
        clients.clear();
    }
    let dropped = keeper.execute(&format!("DROP TABLE {}", qualified(&table)));
    place.and_then(|place| dropped.map(|_| place))
}

/// Drops the table that a killed process has left. No other session ticks from then on, while this
/// one lasts.
pub fn clear_away(client: &mut Client) -> MyResult<()> {
    let table = table_of(client)?;

    if !client.query_one("SELECT get_lock('opengg_ticks', 120)", &[])?.flag(0) {
        return Err(MyError::CannotPlace);
    }
    if !catalog::columns(client, &table)?.is_empty() {
        client.execute(&format!("DROP TABLE {}", qualified(&table)))?;
    }
    Ok(())
}

fn table_of(client: &mut Client) -> MyResult<TableName> {
    let server = client.query_one("SELECT @@server_id", &[])?;
    Ok(TableName::new(&client.database.name, format!("{TABLE_PREFIX}{}", server.text(0))))
}

fn tickers_max(client: &mut Client) -> MyResult<usize> {
    let allowed: usize = client.query_one("SELECT @@max_connections", &[])?.value(0)?;
    let used = client.query_one("SHOW GLOBAL STATUS LIKE 'Threads_connected'", &[])?.value(1)?;

    Ok((allowed.saturating_sub(used) / FREE_CONNECTIONS_PER_TICKER).clamp(1, TICKERS_MAX))
}

/// The pauses are there so that some ticks come last in a group of commits, and others first.
fn tick_until(login: &Login, table: &TableName, is_over: &AtomicBool) -> MyResult<()> {
    let mut client = Client::connect(login)?;
    let ticks = format!("DO sleep(rand() * rand() / 500); {};", tick(table)).repeat(TICKS_PER_CALL);

    while !is_over.load(Relaxed) {
        client.execute(&ticks)?;
    }
    Ok(())
}

fn tick(table: &TableName) -> String {
    format!("INSERT INTO {} VALUES ()", qualified(table))
}

/// The ticks in the binlog, as far as it has been read.
struct Ticks<'a> {
    table: &'a TableName,
    file: String,
    offset: u64,
    /// For each tick that directly follows another: where the first such tick of their run begins.
    /// Views that end within one run differ in nothing but ticks.
    places: Vec<Option<Csn>>,
    /// Where the latest transaction begins.
    begun: Option<Csn>,
    /// The number of transactions that have begun since the last tick.
    distance: usize,
}

impl<'a> Ticks<'a> {
    fn create(keeper: &mut Client, table: &'a TableName) -> MyResult<Self> {
        let end = keeper.binlog_status()?.ok_or(MyError::NoBinlog)?;
        let (file, offset) = (end.text(0).to_owned(), end.value(1)?);

        keeper.execute(&format!(
            "CREATE TABLE {} ({MARKER_COLUMN} bigint AUTO_INCREMENT PRIMARY KEY); {}",
            qualified(table),
            tick(table)
        ))?;
        Ok(Self { table, file, offset, places: Vec::new(), begun: None, distance: 0 })
    }

    /// `None` if the binlog leaves the ticks out.
    fn place(
        mut self,
        keeper: &mut Client,
        clients: &mut Vec<Client>,
        add_ticker: impl Fn(),
    ) -> MyResult<Option<Csn>> {
        let table = qualified(self.table);
        let look = format!("{BEGIN}; SELECT count(*) FROM {table}; {RELEASE_TABLES}");
        let (started, tickers) = (Instant::now(), tickers_max(keeper)?);

        for tries in (1..).take_while(|_| started.elapsed() < PATIENCE) {
            if (TRIES_ALONE..TRIES_ALONE + tickers).contains(&tries) {
                add_ticker();
            }
            let counts = on_all(clients, &look)?.concat();
            let counts = counts.iter().map(|row| row.value(0)).collect::<MyResult<Vec<usize>>>()?;

            // No view has this one, so each has a tick after its last.
            keeper.execute(&tick(self.table))?;
            while self.read_on(keeper)? {}

            let places = counts.iter().map(|&count| self.places.get(count).copied());
            let Some(places) = places.collect::<Option<Vec<_>>>() else { return Ok(None) };

            if let Some(place) = keep_sharing(clients, &places, tries) {
                return Ok(Some(place));
            }
        }
        Err(MyError::CannotPlace)
    }

    /// Says whether there may be more.
    fn read_on(&mut self, keeper: &mut Client) -> MyResult<bool> {
        let file = literal(&self.file);
        let mut events = list_events(keeper, &file, self.offset)?;
        let is_cut = events.len() == EVENTS_PER_CALL;

        // The listing cannot go on within a compressed transaction, so the last is left for the next.
        if is_cut && let Some(last @ 1..) = events.iter().rposition(begins) {
            events.truncate(last);
        }
        events.iter().try_for_each(|event| self.take(event))?;
        Ok(is_cut || file != literal(&self.file))
    }

    /// An event's cells are its file, offset, kind, server, end and description.
    fn take(&mut self, event: &Row) -> MyResult<()> {
        let (TableName { schema, table }, description) = (self.table, event.text(5));
        self.offset = event.value(4)?;

        // An end is told in 32 bits. The file is closed after the transaction that has outgrown them.
        if self.offset < event.value(1)? {
            return Err(MyError::CannotPlace);
        }
        match event.text(2) {
            "Rotate" => {
                let next = description.split_once(";pos=");
                let next = next.and_then(|(file, at)| Some((file.to_owned(), at.parse().ok()?)));
                (self.file, self.offset) =
                    next.ok_or(MyError::Protocol("an unreadable rotation"))?;
            }
            "Table_map" if description.ends_with(&format!(" ({schema}.{table})")) => {
                let place = self.places.last().and_then(|before| before.or(self.begun));
                self.places.push(place.filter(|_| self.distance == 1));
                self.distance = 0;
            }
            _ if begins(event) => {
                self.begun = Some(csn_at(event.text(0), event.text(1))?);
                self.distance += 1;
            }
            _ => {}
        }
        Ok(())
    }
}

/// The server fails a listing that runs into an event which it is still writing.
fn list_events(client: &mut Client, file: &str, offset: u64) -> MyResult<Vec<Row>> {
    let sql = format!("SHOW BINLOG EVENTS IN {file} FROM {offset} LIMIT {EVENTS_PER_CALL}");

    for _ in 1..LISTING_TRIES {
        match client.execute(&sql) {
            Err(error) if error.code() == Some(LISTING_FAILED) => thread::sleep(LISTING_PAUSE),
            outcome => return outcome,
        }
    }
    client.execute(&sql)
}

fn begins(event: &Row) -> bool {
    event.text(2).starts_with("Gtid") || event.text(2) == "Anonymous_Gtid"
}
