//! Consistent views, and their place in the binlog, without FLUSH TABLES WITH READ LOCK.
//!
//! MariaDB tells the position of each view, so it needs no lock: sessions that took theirs at the same
//! position share one. On MySQL the position is found by ticks. Where those cannot be written, and among
//! XA transactions, either can be wrong, so writes to the chosen tables are held off while the views are
//! taken. That is the last resort: the server ends a deadlock with such a lock at the application's cost.

mod chunks;
mod reader;
mod texts;
pub mod ticks;

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::position::Csn;
use ogg_core::schema::DatabaseDef;
use reader::MysqlReader;

use super::capture::numbering::Numbering;
use super::client::{Client, Flavor};
use super::error::{MyError, MyResult, code};
use super::rights::Rights;
use super::{catalog, extracted};
use crate::checkpoint_table::qualified;
use crate::{Among, Reader, Result, Selection, Snapshot, SnapshotRequest};

/// Going back to the savepoint lets go of a table, so that the application's DDL need not wait.
const BEGIN: &str = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY; SAVEPOINT opened";
const RELEASE_TABLES: &str = "ROLLBACK TO SAVEPOINT opened";

/// On a busy server, after so many tries, fewer readers will do.
const TRIES_MAX: usize = 50;

/// The application queues behind our wish for the lock, so that is given up after a second.
const LOCK_PAUSE: Duration = Duration::from_secs(2);
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

pub const LOCKING_RIGHTS: [&str; 2] = ["SELECT", "LOCK TABLES"];

/// The tables for which a position holds, where that took a lock.
#[derive(Debug)]
pub struct Locked {
    /// `None` stands for every table.
    chosen: Option<Selection>,
    tables: BTreeSet<TableName>,
}

impl Locked {
    pub fn is_chosen(&self, database: &DatabaseDef, name: &TableName) -> bool {
        self.chosen.as_ref().is_none_or(|chosen| chosen.includes(database, [name]))
    }
}

pub fn take(
    login: &Login,
    request: SnapshotRequest,
    chosen: Option<&Selection>,
    mut among: Among<'_>,
) -> Result<Snapshot> {
    let mut first = Client::connect(login)?;
    let database = first.database.clone();
    let can_share = match first.flavor {
        Flavor::MariaDb => first.query_one("SELECT @@log_bin", &[])?.flag(0),
        Flavor::MySql => request.positioned,
    };
    let flavor = first.flavor;
    let others = (1..request.readers).take_while(|_| can_share).map(|_| Client::connect(login));
    let mut clients = [Ok(first)].into_iter().chain(others).collect::<MyResult<Vec<_>>>()?;

    // MariaDB lets go of a table at a savepoint only in a session that logs nothing. It needs a right.
    for client in clients.iter_mut().filter(|_| flavor == Flavor::MariaDb) {
        _ = client.execute("SET sql_log_bin = 0");
    }
    let told = match flavor {
        _ if !can_share && request.positioned => return Err(MyError::NoBinlog.into()),
        _ if !can_share => clients[0].execute(BEGIN).map(|_| None)?,
        Flavor::MariaDb => Some(begin_together(&mut clients)?),
        Flavor::MySql => ticks::begin(login, &mut clients)?,
    };
    let needs_lock = request.positioned && (told.is_none() || has_committed_xa(&mut clients[0])?);

    let (own, locked) = match needs_lock {
        true => {
            let (csn, locked) = begin_under_lock(login, &mut clients, chosen)?;
            (Some(csn), Some(locked.into()))
        }
        false => (told.filter(|_| request.positioned), None),
    };
    let csn = own.map(|own| extracted::csn(&mut clients[0], own, &mut among)).transpose()?;

    if let Some(csn) = csn {
        extracted::await_reading(&mut clients[0], csn, &mut among)?;
    }
    let reader =
        |client| Box::new(MysqlReader::new(login, client, locked.clone())) as Box<dyn Reader>;

    Ok(Snapshot { database, csn, readers: clients.into_iter().map(reader).collect() })
}

/// Keeps only the sessions that share a view.
fn begin_together(clients: &mut Vec<Client>) -> MyResult<Csn> {
    let mut tries = 0;

    loop {
        let places = on_all(clients, &format!("{BEGIN}; SHOW STATUS LIKE 'binlog_snapshot%'"))?;
        let places = places.iter().map(|rows| match &rows[..] {
            [file, offset] => csn_at(file.text(1), offset.text(1)).map(Some),
            _ => Err(MyError::NoBinlog),
        });
        let places = places.collect::<MyResult<Vec<_>>>()?;
        tries += 1;

        if let Some(place) = keep_sharing(clients, &places, tries) {
            return Ok(place);
        }
    }
}

/// Gives the commonest of the sessions' `places`, if all have it or there have been enough `tries`.
fn keep_sharing(clients: &mut Vec<Client>, places: &[Option<Csn>], tries: usize) -> Option<Csn> {
    let sharing = |place: &Csn| places.iter().flatten().filter(|other| *other == place).count();
    let commonest = places.iter().flatten().copied().max_by_key(sharing)?;

    (sharing(&commonest) == places.len() || tries >= TRIES_MAX).then(|| {
        let mut places = places.iter();
        clients.retain(|_| places.next() == Some(&Some(commonest)));
        commonest
    })
}

/// A position can be past an XA COMMIT that its view does not have yet. The count includes those that
/// are under way.
fn has_committed_xa(client: &mut Client) -> MyResult<bool> {
    Ok(client.query_one("SHOW GLOBAL STATUS LIKE 'Com_xa_commit'", &[])?.text(1) != "0")
}

/// A cascade from a table that is not locked waits for the lock on the table that it changes.
fn begin_under_lock(
    login: &Login,
    clients: &mut [Client],
    chosen: Option<&Selection>,
) -> MyResult<(Csn, Locked)> {
    let mut locked = Locked { chosen: chosen.cloned(), tables: BTreeSet::new() };
    let mut locker = Client::connect(login)?;
    // Without autocommit InnoDB locks too, and so waits for a prepared transaction that has no session.
    locker.execute("SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1")?;
    locker.execute(&format!("SET autocommit = {}", locker.flavor == Flavor::MySql))?;
    let (rights, started) = (Rights::of(&mut locker)?, Instant::now());

    locked.tables = loop {
        let listed = catalog::list(&mut locker)?.into_iter().map(|table| table.name);
        let listed = listed.filter(|name| locked.is_chosen(&locker.database, name));
        let tables = BTreeSet::from_iter(
            listed.filter(|it| LOCKING_RIGHTS.iter().all(|right| rights.has(right, it))),
        );
        let locks = Vec::from_iter(tables.iter().map(|table| format!("{} READ", qualified(table))));

        if tables.is_empty() {
            break tables;
        }
        match locker.execute(&format!("LOCK TABLES {}", locks.join(", "))) {
            Ok(_) => break tables,
            Err(error)
                if ![code::LOCK_TIMEOUT, code::DEADLOCK, code::NO_SUCH_TABLE]
                    .iter()
                    .any(|&it| error.is(it)) =>
            {
                return Err(error);
            }
            Err(_) if started.elapsed() < LOCK_PATIENCE => thread::sleep(LOCK_PAUSE),
            Err(_) => return Err(MyError::CannotLock(super::cutover::open_writers(&mut locker)?)),
        }
    };
    on_all(clients, BEGIN)?;
    let csn = end_of_binlog(&mut locker)?;

    locker.execute("UNLOCK TABLES")?;
    Ok((csn, locked))
}

/// Runs statements on all sessions at as nearly the same moment as can be.
fn on_all(clients: &mut [Client], sql: &str) -> MyResult<Vec<Vec<super::client::Row>>> {
    for client in &mut *clients {
        client.wire.queue(sql);
        client.wire.flush()?;
    }
    clients.iter_mut().map(|client| client.wire.text_rows()).collect()
}

/// It lies after every transaction that has committed, and before all that begin later.
pub fn end_of_binlog(client: &mut Client) -> MyResult<Csn> {
    client.binlog_status()?.map_or(Err(MyError::NoBinlog), |row| csn_at(row.text(0), row.text(1)))
}

fn csn_at(file: &str, offset: &str) -> MyResult<Csn> {
    let at = offset.parse().ok().and_then(|offset| Numbering::default().at(file, offset).ok());
    at.map(Csn::Binlog).ok_or(MyError::NoBinlog)
}
