//! Setting a database up for replication, on behalf of GGSCI's commands.
//!
//! Each call does all of its work or none of it, and is harmless when repeated. None may queue the
//! application behind a lock: it waits briefly, tries again, and in the end names who is in its way.

use ogg_core::checkpoint::{Registration, Retention};
use ogg_core::names::TableName;
use ogg_core::origin::Node;
use ogg_core::position::{Csn, SourcePosition};
use ogg_core::schema::DatabaseDef;
use ogg_core::time::Timestamp;

use crate::{CheckpointTable, Heartbeats, ListedTable, Queries, Result, Selection};

pub trait Admin: Send {
    fn database(&self) -> &DatabaseDef;

    /// Who is logged in where, for the prompt: `ogg@shop`. It holds no password.
    fn who(&self) -> String;

    /// The schema that the address names, if `tables` also lists those of the rest of the server.
    fn named_schema(&self) -> Option<&str> {
        None
    }

    fn tables(&mut self) -> Result<Vec<ListedTable>>;

    fn queries(&mut self) -> Result<&mut dyn Queries>;

    /// Fails, with the exact statement or grant that is missing, unless this login can capture.
    fn check_capture_possible(&mut self) -> Result<()>;

    /// `None` if the table is not captured.
    fn trandata(&mut self, table: &TableName) -> Result<Option<Logging>>;

    /// Starts to log a listed table's changes. It never lowers what is logged.
    fn add_trandata(
        &mut self,
        table: &TableName,
        request: &TrandataRequest,
    ) -> Result<TrandataChange>;

    /// The columns that keep a table's primary key from being a key, as they may hold NULL.
    fn nullable_primary_key(&mut self, _table: &TableName) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// False if the table was not captured.
    fn delete_trandata(&mut self, table: &TableName) -> Result<bool>;

    /// Installs what it takes to capture changes of schema, and new tables among `tables`, for the
    /// Extract that is registered as `name`. Returns what the operator should know, in whole sentences.
    fn follow_ddl(&mut self, _name: &str, _tables: &Selection) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// False if the source keeps its log by rules of its own, so that registering means nothing.
    fn keeps_log_for_extracts(&self) -> bool {
        true
    }

    /// Makes the source keep its log under `name` from now on. False if it already does.
    fn register(&mut self, name: &str) -> Result<bool>;

    /// The node that this database is to the Extract that is registered as `name`.
    fn node(&mut self, _name: &str) -> Result<Node> {
        Ok(Node::UNKNOWN)
    }

    /// Lets that log go. False if `name` was not registered.
    fn unregister(&mut self, name: &str) -> Result<bool>;

    /// Whether any Extract, of any home, may be relying on what this database logs.
    fn has_registrations(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Stops logging a table, and gives it back the `value_before` of its ADD TRANDATA where nothing
    /// else can have come to rely on the new one.
    fn withdraw_table(&mut self, table: &TableName, _value_before: Option<&str>) -> Result<()> {
        self.delete_trandata(table).map(drop)
    }

    /// Removes what capture keeps in the database, if no table is logged and nobody is registered.
    fn withdraw(&mut self) -> Result<()> {
        Ok(())
    }

    /// From now on, CSNs are those of the Extract that has reached `position`. That matters only
    /// where they are numbered anew after a failover, or where the log does not show commits.
    fn number_after(&mut self, _position: &SourcePosition) {}

    /// `None` if `name` is not registered.
    fn retention(&mut self, name: &str) -> Result<Option<Retention>>;

    /// Where an Extract that is registered as `name` can begin. A position that the source has let
    /// go is refused with the alternatives. An engine that needs no REGISTER EXTRACT registers here.
    fn locate(&mut self, name: &str, at: StartAt) -> Result<StartPoint>;

    /// The place in the log that has exactly the transactions of a GTID set before it.
    fn csn_after_gtids(&mut self, _set: &str) -> Result<Csn> {
        Err(crate::Error::fatal(NoGtids(self.database().engine.clone())))
    }

    /// The place before the first commit at `time` or later. `None` if the log cannot be searched.
    fn csn_at_time(&mut self, _time: Timestamp) -> Result<Option<Csn>> {
        Ok(None)
    }

    /// `None` stands for the engine's default checkpoint table.
    fn checkpoint_table(&mut self, name: Option<TableName>) -> Result<CheckpointTable<'_>>;

    fn heartbeats(&mut self) -> Heartbeats<'_>;
}

#[derive(Debug, thiserror::Error)]
#[error("{0} has no GTIDs. Give the position with BEGIN, LSN or CSN.")]
struct NoGtids(String);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TrandataRequest {
    /// ALLCOLS
    pub all_columns: bool,
    /// `COLS (...)`: columns that every before image must have, as the operator typed them.
    pub columns: Vec<String>,
    /// NOKEY: `columns` take the place of the table's key.
    pub no_key: bool,
}

/// What a source logs of the old row, for an update or delete.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Logging {
    /// The columns that tell rows apart. Empty for a keyless table.
    pub key: Vec<String>,
    pub all_columns: bool,
    /// The engine's name for the setting, and its value: `REPLICA IDENTITY` and `FULL`.
    pub setting: &'static str,
    pub value: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrandataChange {
    /// The value that `Logging::setting` had before.
    pub value_before: String,
    pub logging: Logging,
    /// What else was done, or what the operator should know, in whole sentences.
    pub notices: Vec<String>,
    /// What holds for every such table, and so is said once for a command.
    pub caveat: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StartAt {
    Now,
    /// For an Extract that passes over what was committed before this time: the oldest position that
    /// the source keeps for it. An engine that merges transactions must part them at the time itself.
    Before(Timestamp),
    /// The first transaction read is the one with this CSN, or else the next.
    Csn(Csn),
}

/// A place to begin capture at.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StartPoint {
    pub registration: Registration,
    pub position: SourcePosition,
    /// The source's time at `position`, where it knows that.
    pub time: Option<Timestamp>,
    /// The first contents of [`crate::CaptureSetup::memo_file`].
    pub memo: Memo,
}

/// What a connector must remember of a source's tables. Only that connector looks inside.
pub type Memo = serde_json::Value;
