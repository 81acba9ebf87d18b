//! All that OpenGG knows about database engines, a folder for each, behind a few traits.
//!
//! No other crate may ask which engine it is talking to. Values cross this boundary only in the
//! canonical forms of `ogg_core::schema`, so adding an engine touches no other.

mod admin;
mod apply;
mod capture;
mod catalog;
mod checkpoint_table;
mod cutover;
mod error;
mod fill;
mod fit;
mod heartbeat;
mod ledger;
mod marker;
mod mysql;
mod net;
mod origin;
mod outlet;
mod postgres;
mod query;
mod schema;
mod shared_target;
mod snapshot;
mod sqlite;
mod tombstones;
mod versioning;

pub use admin::{Admin, Logging, Memo, StartAt, StartPoint, TrandataChange, TrandataRequest};
pub use apply::{
    Action, Apply, Durability, Route, RouteId, Row, RowSet, Savepoint, TargetColumn, TargetTable,
    WriteId,
};
pub use capture::{Capture, CaptureSetup, Event, Survey};
pub use catalog::{CaptureState, ListedTable};
pub use checkpoint_table::{Applied, CheckpointKey, CheckpointRow, CheckpointTable, SchemaStep};
pub use cutover::{Counter, Cutover};
pub use error::{Error, Fault, Result};
pub use fill::Fill;
pub use fit::{Mend, Mended};
pub use heartbeat::{
    Arrival, HeartbeatObject, HeartbeatSettings, Heartbeats, Recipient, Recorded, Seed,
};
pub use ledger::Ledger;
use ogg_core::login::Login;
use ogg_core::schema::DatabaseDef;
pub use ogg_core::selection::Selection;
pub use origin::Mark;
pub use outlet::{ChangeEvent, EventKind, Outlet, Publish, is_outlet};
pub use query::Queries;
pub use schema::{
    ChangePlan, ColumnDefault, ColumnOutline, IndexOutline, Inventory, Mending, Outline, Placement,
    Problem, Schema, SchemaObject, SchemaPlan, SchemaRequest, Step, TableOutline, TargetChange,
    plan_schema,
};
pub use shared_target::{SharedTarget, has_room, is_same_json, too_much_read};
pub use snapshot::{
    Among, Chunk, NativeFormat, NativeRows, NativeSink, ReadPosition, Reader, RowSink, Snapshot,
    SnapshotRequest, SnapshotTable,
};
pub use tombstones::Tombstones;
pub use versioning::{VERSION_COLUMNS, Versioning, conflicts_beside, row_as_json, versions_of};

/// The ways into one engine. Each call makes connections of its own.
trait Engine {
    fn admin(&self, login: &Login) -> Result<Box<dyn Admin>>;
    fn capture(&self, login: &Login, setup: CaptureSetup) -> Result<Box<dyn Capture>>;
    fn apply(&self, login: &Login, checkpoint: CheckpointKey) -> Result<Box<dyn Apply>>;
    fn snapshot(&self, login: &Login, request: SnapshotRequest) -> Result<Snapshot>;
    fn fill(&self, login: &Login) -> Result<Box<dyn Fill>>;
    fn schema(&self, login: &Login) -> Result<Box<dyn Schema>>;
    fn cutover(&self, login: &Login) -> Result<Box<dyn Cutover>>;
    fn versioning(&self, login: &Login) -> Result<Box<dyn Versioning>>;

    fn snapshot_for(
        &self,
        login: &Login,
        readers: usize,
        _tables: &Selection,
        _among: Among<'_>,
    ) -> Result<Snapshot> {
        self.snapshot(login, SnapshotRequest { readers, positioned: true })
    }
}

fn engine_for(login: &Login) -> Result<&'static dyn Engine> {
    let scheme = login.address.reveal().split_once(':').map(|(scheme, _)| scheme);

    match scheme.map(str::to_ascii_lowercase).as_deref() {
        _ if is_outlet(login) => Ok(&outlet::Outlets),
        Some("sqlite") => Ok(&sqlite::Sqlite),
        Some("postgres" | "postgresql") => Ok(&postgres::Postgres),
        Some("mysql" | "mariadb") => Ok(&mysql::Mysql),
        // GoldenGate's `database@host:port` tells the engine only by its port.
        _ if login.address.reveal().ends_with(":3306") => Ok(&mysql::Mysql),
        // A service's name, `database@host:port` or `host:port/database`.
        _ if !login.address.reveal().contains("://") => Ok(&postgres::Postgres),
        _ => Err(Error::fatal(UnknownEngine)),
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "The database address is not one that OpenGG knows. Write postgres://user@host:port/name, mysql://user@host:port/name or sqlite:path. A target can also be kafka://host:port or file:folder."
)]
struct UnknownEngine;

/// Logs in to set a database up, or to look at it.
pub fn admin(login: &Login) -> Result<Box<dyn Admin>> {
    engine_for(login)?.admin(login)
}

/// Starts to read a source's committed changes.
pub fn capture(login: &Login, setup: CaptureSetup) -> Result<Box<dyn Capture>> {
    engine_for(login)?.capture(login, setup)
}

/// Whether one captured transaction of this database may hold several of the application's.
pub fn merges_transactions(source: &DatabaseDef) -> bool {
    source.engine == sqlite::NAME
}

/// Connects to a target as the Replicat that `checkpoint` names.
pub fn apply(login: &Login, checkpoint: CheckpointKey) -> Result<Box<dyn Apply>> {
    engine_for(login)?.apply(login, checkpoint)
}

/// Takes a consistent view of a source or a target.
pub fn snapshot(login: &Login, request: SnapshotRequest) -> Result<Snapshot> {
    engine_for(login)?.snapshot(login, request)
}

/// Takes a positioned view of a source, to go with an Extract's trail. The position need hold only
/// for `tables`, so no others are locked.
pub fn snapshot_for(
    login: &Login,
    readers: usize,
    tables: &Selection,
    among: Among<'_>,
) -> Result<Snapshot> {
    engine_for(login)?.snapshot_for(login, readers, tables, among)
}

/// Connects to a target as one worker of a load.
pub fn fill(login: &Login) -> Result<Box<dyn Fill>> {
    engine_for(login)?.fill(login)
}

/// Logs in to check a database, or to give it a schema.
pub fn schema(login: &Login) -> Result<Box<dyn Schema>> {
    engine_for(login)?.schema(login)
}

/// Logs in to either side of a BIDIRECTIONAL replication, to set it up.
pub fn versioning(login: &Login) -> Result<Box<dyn Versioning>> {
    engine_for(login)?.versioning(login)
}

/// Logs in to either end for WAIT or CUTOVER.
pub fn cutover(login: &Login) -> Result<Box<dyn Cutover>> {
    engine_for(login)?.cutover(login)
}
