//! Writing changes to a target, a set of rows at a time.
//!
//! Work is done in the order given, inside one target transaction whose first write moves the
//! checkpoint row. A connector may send work on ahead, and report a failure from a later call;
//! `commit` never commits after one. The target's own triggers and cascades do not run.
//! A value is stored exactly or the write fails, naming the column.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ogg_core::names::TableName;
use ogg_core::row::Image;
use ogg_core::schema::{Column, DatabaseDef, TableDef};

use crate::schema::{ChangePlan, TargetChange};
use crate::{CheckpointRow, Heartbeats, Outlet, Queries, Result};

pub trait Apply: Send {
    fn database(&self) -> &DatabaseDef;

    /// Present if the target has no tables, and wants every change as an event, unfolded and in
    /// order. It then describes any name, as a table without columns.
    fn outlet(&mut self) -> Option<&mut dyn Outlet> {
        None
    }

    /// Present if the target is a database, which others can write too.
    fn shared(&mut self) -> Option<&mut dyn crate::SharedTarget> {
        None
    }

    /// The tables that `describe` might refuse, so that a start need not look at all the others.
    fn doubtful_tables(&mut self) -> Result<Vec<TableName>>;

    /// Tables that exist and that `describe` would not refuse, as far as one look can tell.
    fn sound_tables(&mut self) -> Result<Vec<TableName>> {
        Ok(Vec::new())
    }

    /// The columns that are known to be NULL when an insert leaves them out.
    fn null_by_default(&mut self, _table: &TargetTable) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The table, or partitioned table, that the engine takes `name` for. Fails, with the grant that
    /// is needed, if this login cannot write it or keep its triggers and cascades from running.
    /// It can be called inside a transaction, once that has been flushed.
    fn describe(&mut self, name: &TableName) -> Result<Option<TargetTable>>;

    /// Reads this group's row, after any transaction of a forerunner that might still change it.
    /// The default checkpoint table is created if it is missing.
    fn load_checkpoint(&mut self) -> Result<Option<CheckpointRow>>;

    /// Makes this group's row, durably.
    fn create_checkpoint(&mut self, row: &CheckpointRow) -> Result<()>;

    fn begin(&mut self) -> Result<()>;

    /// Fails with `Fault::Fenced` unless the row is still at `from`.
    fn move_checkpoint(&mut self, from: &CheckpointRow, to: &CheckpointRow) -> Result<()>;

    /// Fails with `Fault::RowMissing` unless each row of the set changes exactly one of the target.
    fn write(&mut self, id: WriteId, set: &RowSet<'_>) -> Result<()>;

    /// Empties these tables together.
    fn truncate(&mut self, id: WriteId, tables: &[&TargetTable]) -> Result<()>;

    /// Empties a table that is about to be reloaded, whatever foreign keys refer to it.
    fn clear(&mut self, table: &TargetTable) -> Result<()> {
        self.truncate(WriteId(0), &[table])
    }

    /// Whether a change of schema commits by itself. It is then planned and made outside any
    /// transaction, and after a crash it is given again, with nothing in between.
    fn commits_schema_changes(&self) -> bool {
        false
    }

    /// How this target would make a change of schema. It only reads, and is called after a flush.
    fn plan_change(&mut self, _change: &TargetChange) -> Result<ChangePlan> {
        Err(crate::schema::refused(&self.database().engine))
    }

    /// Makes the change, and waits for the outcome. If the table's rows are in its way, the error is
    /// one about data. `describe` then gives what it has made, until that is rolled back.
    fn change_schema(&mut self, _change: &TargetChange, _plan: &ChangePlan) -> Result<()> {
        Err(crate::schema::refused(&self.database().engine))
    }

    /// After `Savepoint::RollBack` the failure of a write since the savepoint is forgotten, and
    /// the transaction can go on. There is one savepoint at a time.
    fn savepoint(&mut self, step: Savepoint) -> Result<()>;

    /// For each of `rows`, whether the table has a row with its old key. `None` if the engine does
    /// not say. It only saves the caller a search, so it may be wrong. It can fail as a write does.
    fn find_rows(&mut self, _route: &Route, _rows: &[Row<'_>]) -> Result<Option<Vec<bool>>> {
        Ok(None)
    }

    /// True only if changes to rows with different keys can be made in any order: no other constraint
    /// compares rows, and keys are equal only if their bytes are.
    fn has_independent_rows(&mut self, _route: &Route) -> Result<bool> {
        Ok(false)
    }

    /// False only if the table takes every row whose values have its columns' types, whose key is
    /// its own, and that has no NULL in a column that is not nullable.
    fn has_row_constraints(&mut self, _table: &TargetTable) -> Result<bool> {
        Ok(true)
    }

    /// Waits for all work so far, and reports the first failure.
    fn flush(&mut self) -> Result<()>;

    /// It can be called inside a transaction, once that has been flushed. An outlet has none.
    fn heartbeats(&mut self) -> Option<Heartbeats<'_>>;

    /// It can be called inside a transaction, once that has been flushed.
    fn queries(&mut self) -> Result<&mut dyn Queries>;

    /// Returns how durable the commit is, which is at least what was asked for.
    fn commit(&mut self, wanted: Durability) -> Result<Durability>;

    /// Harmless when no transaction is open.
    fn rollback(&mut self) -> Result<()>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Visible, but a crash of the target can take it back, checkpoint and all.
    Visible,
    /// This commit and all before it survive a crash.
    Durable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Savepoint {
    Set,
    Release,
    /// The savepoint stays set.
    RollBack,
}

impl Savepoint {
    pub fn sql(self) -> &'static str {
        match self {
            Self::Set => "SAVEPOINT opengg",
            Self::Release => "RELEASE SAVEPOINT opengg",
            Self::RollBack => "ROLLBACK TO SAVEPOINT opengg",
        }
    }
}

/// The caller's tag for a write, which comes back in its error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WriteId(pub usize);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TargetTable {
    pub name: TableName,
    /// The partitioned tables that it is a partition of.
    pub ancestors: Vec<TableName>,
    pub partitioned: bool,
    pub columns: Vec<TargetColumn>,
    /// Sets of column indexes that no two rows can share at any moment, unless one is NULL.
    pub unique_keys: Vec<Vec<usize>>,
    /// The leading columns of each index that can find rows by equality, the unique ones included.
    pub indexes: Vec<Vec<usize>>,
    /// It has triggers that are meant to fire for replicated rows, so must get each change in turn.
    pub fires_triggers: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TargetColumn {
    pub column: Column,
    pub nullable: bool,
    /// The engine lets an insert give it a value, but not an update.
    pub insert_only: bool,
}

/// Never used for two different routes on one connection, so statements can be cached under it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RouteId(pub u32);

impl RouteId {
    pub fn unused() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Self(COUNT.fetch_add(1, Relaxed))
    }
}

/// How the rows of one source table go into one target table.
#[derive(Debug, Clone)]
pub struct Route {
    pub id: RouteId,
    /// Describes the cells of the images.
    pub source: Arc<TableDef>,
    /// Whether the source's engine is the target's, so that equal native types need no checks.
    pub same_engine: bool,
    pub target: TargetTable,
    /// For each source column, the index of the target column that it is written to.
    pub columns: Vec<Option<usize>>,
    /// The source columns, in order, that find a row. Each of them has a target column.
    pub matched: Vec<usize>,
    /// Whether `matched` is a key on both sides, and is compared with the target's own equality.
    /// Otherwise cells are compared exactly, NULL matches NULL, and of several equal rows each row
    /// of a set takes a different one.
    pub unique: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Action {
    Insert,
    /// Changes rows in place and leaves their matched columns alone. No row is named twice.
    Update,
    /// Changes one row in place, its matched columns included.
    Move,
    /// Lifts all the rows out, then puts them back changed, so that keys and unique values can
    /// pass between them. Columns that `new` lacks keep their values.
    Rewrite,
    Delete,
}

#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    /// Has a cell for each matched column. Empty for an insert.
    pub old: Image<'a>,
    /// An absent cell leaves its column as it is. An insert has none that would be written.
    /// Empty for a delete.
    pub new: Image<'a>,
}

#[derive(Debug, Clone, Copy)]
pub struct RowSet<'a> {
    pub route: &'a Route,
    pub action: Action,
    /// Never empty.
    pub rows: &'a [Row<'a>],
}
