//! Outlets: targets that take every change as an event, and have no tables of their own.
//!
//! An event's bytes follow from the trail and the settings alone, so one that is sent twice is the
//! same both times. Events commit together with the checkpoint, as a database's rows do.

mod encoder;
mod error;
mod file;
#[cfg(feature = "kafka")]
mod kafka;
mod properties;
mod saved;
mod settings;
mod target;

use std::num::NonZeroUsize;
use std::sync::Arc;

use ogg_core::login::Login;
use ogg_core::position::TrailPosition;
use ogg_core::row::{Image, Operation};
use ogg_core::schema::{DatabaseDef, TableDef};
use ogg_core::trail::Begin;

use crate::{
    Admin, Apply, Capture, CaptureSetup, CheckpointKey, CheckpointRow, Cutover, Durability, Engine,
    Error, Fill, Result, Route, RouteId, Schema, Snapshot, SnapshotRequest, TargetColumn,
    TargetTable, Versioning, WriteId,
};
use error::OutletError;
use settings::{Place, Settings};
use target::{Target, refused};

/// What [`crate::Apply::outlet`] gives, to be used in place of `write` and `truncate`.
pub trait Outlet {
    /// Adds an event to the open transaction. Events come in the trail's order.
    ///
    /// An error that carries `id` has refused this event alone: nothing of it was sent, and the
    /// transaction can go on.
    fn send(&mut self, id: WriteId, route: &Route, event: &ChangeEvent<'_>) -> Result<()>;

    /// Lets consumers have committed events that are held back. Call it between transactions.
    fn publish(&mut self, which: Publish) -> Result<()>;

    /// What the operator should know about where the checkpoint is kept, once that has been loaded.
    fn warning(&self) -> Option<String> {
        None
    }

    /// How many changes to commit together, if it gains nothing from the largest batches.
    fn batch_changes(&self) -> Option<NonZeroUsize> {
        None
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Publish {
    /// Those that have waited long enough. This is cheap when there are none.
    Due,
    All,
}

#[derive(Debug, Clone, Copy)]
pub struct ChangeEvent<'a> {
    pub source: &'a DatabaseDef,
    pub begin: &'a Begin,
    /// Of the record that it comes from. Several events can come from one.
    pub position: TrailPosition,
    pub kind: EventKind,
    /// These three are as in a `RowChange`.
    pub before: Image<'a>,
    pub after: Image<'a>,
    pub tokens: Image<'a>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventKind {
    Changed(Operation),
    /// A row of a snapshot, in `after`.
    Loaded,
    Truncated,
}

impl Route {
    /// An outlet takes all columns of `source`, as they are.
    pub fn to_outlet(source: Arc<TableDef>, target: TargetTable) -> Self {
        let columns = source.columns.iter().cloned();
        let columns =
            columns.map(|column| TargetColumn { column, nullable: true, insert_only: false });

        Self {
            id: RouteId::unused(),
            same_engine: false,
            target: TargetTable { columns: columns.collect(), ..target },
            columns: (0..source.columns.len()).map(Some).collect(),
            matched: source.key.clone(),
            unique: true,
            source,
        }
    }
}

/// Whether this is the address of an outlet, and not of a database.
pub fn is_outlet(login: &Login) -> bool {
    let scheme = login.address.reveal().split_once(':').map(|(scheme, _)| scheme);
    ["file", "kafka", "handler"].iter().any(|it| scheme.is_some_and(|s| s.eq_ignore_ascii_case(it)))
}

/// The part of an outlet that differs between Kafka and files. Making one changes nothing.
trait Sink: Outlet + Send {
    /// Shuts out whoever has written as this Replicat, and gives the checkpoint that was left.
    fn take_over(&mut self) -> Result<Option<CheckpointRow>>;

    fn begin(&mut self) -> Result<()>;

    /// Reports the first failure of the events so far.
    fn flush(&mut self) -> Result<()>;

    fn commit(&mut self, checkpoint: &CheckpointRow, wanted: Durability) -> Result<Durability>;

    /// Harmless when no transaction is open.
    fn rollback(&mut self) -> Result<()>;
}

pub(crate) struct Outlets;

impl Engine for Outlets {
    fn apply(&self, login: &Login, checkpoint: CheckpointKey) -> Result<Box<dyn Apply>> {
        Ok(Box::new(connect(login, checkpoint)?))
    }

    fn schema(&self, login: &Login) -> Result<Box<dyn Schema>> {
        Ok(Box::new(connect(login, CheckpointKey::nobody())?))
    }

    fn admin(&self, _: &Login) -> Result<Box<dyn Admin>> {
        refused()
    }

    fn capture(&self, _: &Login, _: CaptureSetup) -> Result<Box<dyn Capture>> {
        refused()
    }

    fn snapshot(&self, _: &Login, _: SnapshotRequest) -> Result<Snapshot> {
        refused()
    }

    fn fill(&self, _: &Login) -> Result<Box<dyn Fill>> {
        refused()
    }

    fn versioning(&self, _: &Login) -> Result<Box<dyn Versioning>> {
        refused()
    }

    fn cutover(&self, _: &Login) -> Result<Box<dyn Cutover>> {
        refused()
    }
}

fn connect(login: &Login, owner: CheckpointKey) -> Result<Target> {
    let (place, settings) = Settings::of(login)?;

    Ok(match place {
        Place::Folder(folder) => {
            Target::new(Box::new(file::Files::new(folder, settings, &owner)?), "Files", owner)
        }
        #[cfg(feature = "kafka")]
        Place::Kafka => {
            Target::new(Box::new(kafka::Topics::connect(settings, &owner)?), "Kafka", owner)
        }
        #[cfg(not(feature = "kafka"))]
        Place::Kafka => {
            return Err(
                OutletError::MissingFeature { what: "Kafka client", feature: "kafka" }.into()
            );
        }
    })
}

/// For a failure to encode an event, of which nothing has been sent.
fn unsent(id: WriteId, error: OutletError) -> Error {
    match Error::from(error) {
        error if error.is_about_data() => error.in_write(id),
        error => error,
    }
}
