//! Bulk writes, which are apply's own without a checkpoint.

use ogg_core::login::Login;
use ogg_core::names::{TableName, quoted};
use ogg_core::origin::Node;
use ogg_core::row::Image;
use ogg_core::schema::DatabaseDef;

use super::apply::SqliteApply;
use super::catalog::{Schema, Table};
use super::database::{Database, SCHEMA};
use super::error::SqliteError;
use super::sql_text::listed;
use crate::checkpoint_table::{MARKER_COLUMN, qualified};
use crate::fill::{deletions, insertions, stage_name};
use crate::{
    Action, Apply, CheckpointKey, Durability, Fill, Ledger, NativeFormat, NativeRows, Result,
    Route, RowSet, TargetTable, WriteId,
};

const WRITE: WriteId = WriteId(0);

/// Statistics from a sample are as good for the planner, and take no time.
const ANALYZED_ROWS_MAX: i64 = 1000;

pub(super) struct SqliteFill {
    apply: SqliteApply,
}

impl SqliteFill {
    /// Creates the file if there is none.
    pub fn connect(login: &Login) -> Result<Self> {
        Ok(Self { apply: SqliteApply::new(Database::create(login)?, CheckpointKey::nobody())? })
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        self.apply.guarded(|apply| Ok(apply.database.connection.execute_batch(sql)?))
    }
}

impl Fill for SqliteFill {
    fn database(&self) -> &DatabaseDef {
        self.apply.database()
    }

    fn writers_max(&self) -> usize {
        1
    }

    fn describe(&mut self, name: &TableName) -> Result<Option<TargetTable>> {
        self.apply.describe(name)
    }

    fn has_rows(&mut self, name: &TableName) -> Result<bool> {
        let connection = &self.apply.database.connection;
        let any_row = format!("SELECT 1 FROM {}", qualified(name));

        Ok(connection.table_exists(Some(SCHEMA), &*name.table)?
            && connection.prepare(&any_row)?.exists([])?)
    }

    fn ledger(&mut self) -> Result<Ledger<'_>> {
        self.apply.flush()?;
        Ok(Ledger::new(&mut self.apply.database, SCHEMA))
    }

    fn mark_as(&mut self, owner: &CheckpointKey, origin: Node) -> Result<()> {
        self.apply.origin = origin;
        self.apply.act_as(owner)
    }

    fn begin(&mut self) -> Result<()> {
        self.apply.begin()
    }

    fn insert(&mut self, route: &Route, rows: &[Image<'_>]) -> Result<()> {
        self.apply.write(WRITE, &RowSet { route, action: Action::Insert, rows: &insertions(rows) })
    }

    fn native_format(&mut self, _route: &Route) -> Result<Option<NativeFormat>> {
        Ok(None)
    }

    fn insert_native(&mut self, _route: &Route, _rows: &NativeRows) -> Result<()> {
        Err(SqliteError::NoNativeRows.into())
    }

    fn delete(&mut self, route: &Route, keys: &[Image<'_>], _more: bool) -> Result<u64> {
        self.apply.guarded(|apply| {
            let (connection, writer) = apply.writer(route)?;
            writer.purge(connection, keys)
        })
    }

    fn delete_one_each(&mut self, route: &Route, rows: &[Image<'_>]) -> Result<()> {
        self.apply.write(WRITE, &RowSet { route, action: Action::Delete, rows: &deletions(rows) })
    }

    /// About ten calls, each of which reads the table.
    fn unindexed_deletes_max(&self) -> u64 {
        2_000_000
    }

    fn empty(&mut self, tables: &[&TargetTable]) -> Result<()> {
        self.apply.truncate(WRITE, tables)
    }

    fn stage(&mut self, table: &TargetTable) -> Result<TargetTable> {
        let stage = stage_name(&table.name);
        let inspected = self.apply.database.read(|connection| {
            let schema = Schema::read_one(connection, &table.name)?;
            let stored =
                schema.table(&table.name).ok_or(SqliteError::NoTable(table.name.clone()))?;
            Table::inspect(connection, stored)
        })?;

        let columns = inspected.columns.iter().map(|column| {
            let its_type = column.affinity.cast_type().unwrap_or_default();
            format!(
                "{} {its_type} DEFAULT {}",
                column.quoted(),
                column.default.as_deref().unwrap_or("NULL")
            )
        });
        let columns = listed(columns);

        self.run(&format!(
            "CREATE TABLE IF NOT EXISTS {} ({columns}, {MARKER_COLUMN})",
            qualified(&stage)
        ))?;
        Ok(self.describe(&stage)?.ok_or(SqliteError::NoTable(stage))?)
    }

    fn take_staged_rows(&mut self, table: &TargetTable) -> Result<()> {
        let stored = table.columns.iter().filter(|it| it.column.derivation.is_none());
        let names = listed(stored.map(|it| quoted(&it.column.name)));

        self.run(&format!(
            "INSERT OR ABORT INTO {} ({names}) SELECT {names} FROM {}",
            qualified(&table.name),
            qualified(&stage_name(&table.name))
        ))
    }

    fn drop_stage(&mut self, table: &TableName) -> Result<()> {
        self.run(&format!("DROP TABLE IF EXISTS {}", qualified(&stage_name(table))))
    }

    fn commit(&mut self, wanted: Durability) -> Result<()> {
        self.apply.commit(wanted).map(drop)
    }

    fn rollback(&mut self) -> Result<()> {
        self.apply.rollback()
    }

    fn analyze(&mut self, table: &TableName) -> Result<()> {
        self.run(&format!(
            "PRAGMA analysis_limit = {ANALYZED_ROWS_MAX}; ANALYZE {}",
            qualified(table)
        ))
    }
}
