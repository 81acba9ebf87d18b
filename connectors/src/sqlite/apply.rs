//! Applying changes. Each is carried out at once, so every failure is reported by its own call.
//!
//! The database's triggers are switched off for this connection. That would silence our capture
//! triggers too, so a target that is itself captured gets temporary copies of them, which still run.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use ogg_core::names::{NameCase, TableName, quoted};
use ogg_core::origin::Node;
use ogg_core::schema::DatabaseDef;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, params_from_iter};

use super::catalog::{Index, LazySchema, OWN_PREFIX, Table};
use super::database::{Database, checkpoint_table_name};
use super::ddl::rebuild::rebuilt;
use super::error::SqliteError;
use super::writer::Writer;
use super::{origin, sifting};
use crate::checkpoint_table::{fenced, move_statement, qualified};
use crate::schema::{ChangePlan, TargetChange};
use crate::{
    Apply, CheckpointKey, CheckpointRow, CheckpointTable, Durability, Heartbeats, Mark, Result,
    Route, RouteId, Row, RowSet, Savepoint, TargetColumn, TargetTable, WriteId, versions_of,
};

const CACHE_KIB: i64 = 64 << 10;

pub(super) struct SqliteApply {
    pub database: Database,
    owner: CheckpointKey,
    checkpoint_table: TableName,
    pub origin: Node,
    /// The open transaction has cut the change log, and must leave its mark there.
    is_captured: bool,
    schema: LazySchema,
    schema_version: Option<i64>,
    writers: HashMap<RouteId, Writer>,
    /// A write of the open transaction has failed.
    spoiled: bool,
    /// It has changed the schema.
    has_altered: bool,
}

impl SqliteApply {
    pub fn new(database: Database, owner: CheckpointKey) -> Result<Self> {
        let connection = &database.connection;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
        connection.pragma_update(None, "cache_size", -CACHE_KIB)?;

        Ok(Self {
            checkpoint_table: checkpoint_table_of(&owner)?,
            schema: LazySchema::default(),
            schema_version: None,
            database,
            owner,
            origin: Node::UNKNOWN,
            is_captured: false,
            writers: HashMap::new(),
            spoiled: false,
            has_altered: false,
        })
    }

    pub fn act_as(&mut self, owner: &CheckpointKey) -> Result<()> {
        (self.checkpoint_table, self.owner) = (checkpoint_table_of(owner)?, owner.clone());
        Ok(())
    }

    fn checkpoint_table(&mut self) -> (CheckpointTable<'_>, &CheckpointKey) {
        (CheckpointTable::new(&mut self.database, self.checkpoint_table.clone()), &self.owner)
    }

    /// A repair is not told its origin, which is that of the Replicat whose row it moves.
    fn mark(&mut self) -> Result<Mark> {
        let origin = match self.origin {
            Node::UNKNOWN => {
                let (mut table, owner) = self.checkpoint_table();
                table.origin(owner)?
            }
            known => known,
        };
        Ok(Mark { table: self.checkpoint_table.clone(), tag: self.owner.key, origin })
    }

    fn leave_mark(&mut self) -> Result<()> {
        let mark = self.mark()?;
        origin::close(&self.database.connection, &mark)
    }

    /// Catches up with any change to the schema.
    fn refresh(&mut self) -> Result<()> {
        let version = Some(self.database.counter("schema_version")?);
        if version == self.schema_version {
            return Ok(());
        }
        self.schema = LazySchema::default();
        self.writers.clear();
        self.copy_capture_triggers()?;
        self.schema_version = version;
        Ok(())
    }

    fn drop_trigger_copies(&self) -> Result<()> {
        let connection = &self.database.connection;
        let mut query = connection.prepare("SELECT name FROM sqlite_temp_master")?;
        let copies: Vec<String> =
            query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;

        for name in copies {
            connection.execute_batch(&format!("DROP TRIGGER IF EXISTS temp.{}", quoted(&name)))?;
        }
        Ok(())
    }

    fn copy_capture_triggers(&mut self) -> Result<()> {
        self.drop_trigger_copies()?;
        let connection = &self.database.connection;
        let ours = "SELECT 1 FROM main.sqlite_master WHERE type = 'trigger' AND instr(name, ?) = 1";

        if !connection.prepare(ours)?.exists([OWN_PREFIX])? {
            return Ok(());
        }
        let schema = self.schema.whole(connection)?;
        let tables = schema.tables();
        let versions = tables.iter().filter_map(|it| schema.table(&versions_of(&it.table_name())));
        let triggers = tables.iter().copied().chain(versions).flat_map(|table| &table.triggers);

        for trigger in triggers.filter(|trigger| trigger.is_ours()) {
            connection.execute_batch(&trigger.sql.replacen("CREATE", "CREATE TEMP", 1))?;
        }
        Ok(())
    }

    pub fn writer(&mut self, route: &Route) -> Result<(&Connection, &mut Writer)> {
        let connection = &self.database.connection;
        let writer = match self.writers.entry(route.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let name = &route.target.name;
                let stored = self.schema.table(connection, name)?;
                let stored = stored.ok_or(SqliteError::NoTable(name.clone()))?;
                unknown.insert(Writer::new(connection, route, stored)?)
            }
        };
        Ok((connection, writer))
    }

    /// Keeps the transaction from committing after a failure.
    pub fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        // SQLite ends the transaction itself after some errors. A write must not then commit alone.
        if self.spoiled {
            return Err(SqliteError::Spoiled.into());
        }
        work(self).inspect_err(|_| self.spoiled = true)
    }
}

fn checkpoint_table_of(owner: &CheckpointKey) -> Result<TableName> {
    checkpoint_table_name(owner.table.as_ref().and_then(|table| table.exact(NameCase::Ignored)))
}

impl Apply for SqliteApply {
    fn database(&self) -> &DatabaseDef {
        &self.database.definition
    }

    fn shared(&mut self) -> Option<&mut dyn crate::SharedTarget> {
        Some(self)
    }

    fn doubtful_tables(&mut self) -> Result<Vec<TableName>> {
        self.refresh()?;
        let tables = self.schema.whole(&self.database.connection)?.tables();
        Ok(tables.into_iter().map(|table| table.table_name()).collect())
    }

    fn sound_tables(&mut self) -> Result<Vec<TableName>> {
        self.refresh()?;
        let tables = self.schema.whole(&self.database.connection)?.tables();
        let stored = tables.into_iter().filter(|table| !table.is_virtual);
        Ok(stored.map(|table| table.table_name()).collect())
    }

    fn describe(&mut self, name: &TableName) -> Result<Option<TargetTable>> {
        self.refresh()?;
        let connection = &self.database.connection;
        let Some(stored) = self.schema.table(connection, name)? else { return Ok(None) };
        if stored.is_virtual {
            return Err(SqliteError::VirtualTarget(stored.table_name()).into());
        }
        let table = Table::inspect(connection, stored)?;

        let rowid = table.rowid_column.map(|column| vec![column]);
        let unique_keys = table.indexes.iter().filter_map(Index::unique_columns);
        let leading = table
            .indexes
            .iter()
            .filter(|index| !index.partial)
            .map(|index| index.terms.iter().map_while(|term| term.column).collect::<Vec<_>>());
        let columns = table.columns.iter().enumerate().map(|(number, column)| TargetColumn {
            column: column.column.clone(),
            nullable: !column.not_null && table.rowid_column != Some(number),
            insert_only: false,
        });

        Ok(Some(TargetTable {
            name: stored.table_name(),
            ancestors: vec![],
            partitioned: false,
            columns: columns.collect(),
            unique_keys: rowid.clone().into_iter().chain(unique_keys).collect(),
            indexes: rowid.into_iter().chain(leading.filter(|list| !list.is_empty())).collect(),
            fires_triggers: false,
        }))
    }

    fn load_checkpoint(&mut self) -> Result<Option<CheckpointRow>> {
        let (mut table, owner) = self.checkpoint_table();
        table.load(owner)
    }

    fn create_checkpoint(&mut self, row: &CheckpointRow) -> Result<()> {
        let (mut table, owner) = self.checkpoint_table();
        table.insert(owner, row)
    }

    fn begin(&mut self) -> Result<()> {
        self.database.require_unmoved()?;

        // The copies of triggers are made outside the transaction, so that they outlast a rollback.
        loop {
            self.refresh()?;
            self.database.run_cached("BEGIN IMMEDIATE")?;

            if Some(self.database.counter("schema_version")?) == self.schema_version {
                self.is_captured = origin::open(&self.database.connection)?;
                return Ok(());
            }
            self.rollback()?;
        }
    }

    fn move_checkpoint(&mut self, from: &CheckpointRow, to: &CheckpointRow) -> Result<()> {
        self.guarded(|apply| {
            let statement =
                move_statement(&apply.checkpoint_table, &apply.owner, from, to, apply.origin);
            let mut update = apply.database.connection.prepare_cached(&statement.sql)?;

            match update.execute(params_from_iter(&statement.values))? {
                1 => Ok(()),
                _ => Err(fenced(&apply.owner)),
            }
        })
    }

    fn write(&mut self, id: WriteId, set: &RowSet<'_>) -> Result<()> {
        let written = self.guarded(|apply| {
            let (connection, writer) = apply.writer(set.route)?;
            writer.write(connection, set)
        });
        written.map_err(|error| error.in_write(id))
    }

    fn truncate(&mut self, id: WriteId, tables: &[&TargetTable]) -> Result<()> {
        let emptied = self.guarded(|apply| {
            tables.iter().try_for_each(|table| {
                apply.database.run_cached(&format!("DELETE FROM {}", qualified(&table.name)))
            })
        });
        emptied.map_err(|error| error.in_write(id))
    }

    fn plan_change(&mut self, change: &TargetChange) -> Result<ChangePlan> {
        self.refresh()?;
        super::ddl::target::plan(&self.database.connection, &mut self.schema, change)
    }

    fn change_schema(&mut self, change: &TargetChange, plan: &ChangePlan) -> Result<()> {
        self.has_altered = true;

        self.guarded(|apply| {
            let mark = apply.mark()?;
            let connection = &apply.database.connection;

            apply.schema_version = None;
            apply.drop_trigger_copies()?;

            origin::change_schema(&apply.database, &mark, rebuilt(&change.change, plan), || {
                let outcome =
                    plan.statements.iter().try_for_each(|it| connection.execute_batch(it));
                connection.pragma_update(None, "legacy_alter_table", false)?;
                Ok(outcome?)
            })?;
            apply.refresh()
        })
    }

    fn savepoint(&mut self, step: Savepoint) -> Result<()> {
        // If SQLite has ended the transaction, the savepoint is gone too, and this fails.
        self.spoiled &= step != Savepoint::RollBack;
        self.guarded(|apply| apply.database.run_cached(step.sql()))?;

        if step == Savepoint::RollBack && self.has_altered {
            self.schema_version = None;
            self.refresh()?;
        }
        Ok(())
    }

    fn find_rows(&mut self, route: &Route, rows: &[Row<'_>]) -> Result<Option<Vec<bool>>> {
        let (connection, writer) = self.writer(route)?;
        writer.has_rows(connection, rows)
    }

    fn has_independent_rows(&mut self, route: &Route) -> Result<bool> {
        let (connection, name) = (&self.database.connection, &route.target.name);
        let Some(stored) = self.schema.table(connection, name)? else { return Ok(false) };

        Ok(sifting::has_independent_rows(&Table::inspect(connection, stored)?, route))
    }

    fn has_row_constraints(&mut self, table: &TargetTable) -> Result<bool> {
        let connection = &self.database.connection;
        let Some(stored) = self.schema.table(connection, &table.name)? else { return Ok(true) };

        sifting::has_row_constraints(connection, stored)
    }

    fn flush(&mut self) -> Result<()> {
        self.guarded(|_| Ok(()))
    }

    fn queries(&mut self) -> Result<&mut dyn crate::Queries> {
        Ok(&mut self.database)
    }

    fn heartbeats(&mut self) -> Option<Heartbeats<'_>> {
        Some(Heartbeats::new(&mut self.database))
    }

    fn commit(&mut self, _wanted: Durability) -> Result<Durability> {
        if self.is_captured {
            self.guarded(Self::leave_mark)?;
        }
        self.guarded(|apply| apply.database.run_cached("COMMIT"))?;
        self.has_altered = false;
        Ok(Durability::Durable)
    }

    fn rollback(&mut self) -> Result<()> {
        if !self.database.connection.is_autocommit() {
            self.database.run_cached("ROLLBACK")?;
        }
        // The number of a version that was taken back is given again.
        if std::mem::take(&mut self.has_altered) {
            self.schema_version = None;
        }
        self.spoiled = false;
        Ok(())
    }
}
