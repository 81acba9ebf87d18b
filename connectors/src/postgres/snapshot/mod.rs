//! Snapshots, which one session exports and every reader imports.
//!
//! The snapshot that comes with a new logical slot holds exactly the transactions that commit before
//! the slot's start. So a positioned snapshot is that of a temporary slot, which is dropped at once.

mod native;
mod reader;
mod table;

pub use native::Native;
use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::position::{Csn, Identity};
use reader::PostgresReader;

use super::client::{Client, Purpose};
use super::cutover::open_writers;
use super::error::{PgError, PgResult, sqlstate};
use super::sql_text::literal;
use crate::{Error, Fault, Reader, Result, Snapshot, SnapshotRequest};

/// Each reader is one of several already, and scans its own part of a table.
const BEGIN: &str = "
    BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;
    SET max_parallel_workers_per_gather = 0;
    SET synchronize_seqscans = off";

#[derive(Debug, thiserror::Error)]
enum SnapshotError {
    #[error(
        "A snapshot has to wait for the source's open transactions, and has waited a minute for {0}. \
         Let that end."
    )]
    Waiting(String),
    #[error(
        "Table {0} was truncated, rewritten, altered or dropped after the snapshot was taken. \
         A new snapshot is needed."
    )]
    Outdated(TableName),
}

impl From<SnapshotError> for Error {
    fn from(error: SnapshotError) -> Self {
        Self::new(Fault::Passing, error)
    }
}

pub fn take(login: &Login, request: SnapshotRequest) -> Result<Snapshot> {
    let clients = (0..request.readers.max(1)).map(|_| Client::connect(login, Purpose::Queries));
    let mut clients = clients.collect::<PgResult<Vec<_>>>()?;

    // An exported snapshot can be imported only while its session stays as it is.
    let mut exporter = Client::connect(
        login,
        if request.positioned { Purpose::Replication } else { Purpose::Queries },
    )?;
    let (name, csn) = match request.positioned {
        true => export_with_slot(&mut exporter, &mut clients[0])?,
        false => {
            let exported = exporter.execute(&format!("{BEGIN}; SELECT pg_export_snapshot()"))?;
            (exported.first().cloned().unwrap_or_default().text(0).to_owned(), None)
        }
    };

    let import = format!("{BEGIN}; SET TRANSACTION SNAPSHOT {}", literal(&name));
    let readers = clients.into_iter().map(|mut client| {
        client.execute(&import)?;
        Ok(Box::new(PostgresReader::new(client)?) as Box<dyn Reader>)
    });
    let readers = readers.collect::<PgResult<_>>()?;

    Ok(Snapshot { database: exporter.database.clone(), csn, readers })
}

fn export_with_slot(stream: &mut Client, idle: &mut Client) -> Result<(String, Option<Csn>)> {
    let create = format!(
        "CREATE_REPLICATION_SLOT opengg_snapshot_{} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT",
        Identity::random()
    );
    stream.execute("SET lock_timeout = '1min'")?;

    let slot = match stream.execute(&create) {
        Err(error) if error.is(sqlstate::LIMIT_EXCEEDED) => Err(PgError::NoSlotLeft),
        Err(error) if error.is(sqlstate::LOCK_TIMEOUT) => {
            let oldest = open_writers(idle)?.into_iter().next();
            return Err(SnapshotError::Waiting(oldest.unwrap_or("one of them".into())).into());
        }
        outcome => outcome,
    };
    let slot = slot?.pop().unwrap_or_default();

    // A commit record that begins exactly at the slot's start is the first that it would stream.
    let start: Csn = slot.value(1)?;
    Ok((slot.text(2).to_owned(), Some(Csn::Lsn(start.number() - 1))))
}
