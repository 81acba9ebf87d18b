//! Batched apply through prepared statements, which are sent without waiting for replies.
//!
//! MariaDB takes a set of inserts or updates as one statement with many rows of values. Otherwise
//! inserts, and deletes by key, go hundreds of rows to a statement, and the rest one by one. No
//! upsert or REPLACE stands in for an update, and all row counts are checked before COMMIT is sent.

pub mod describe;
mod fill;
mod lookup;
mod pipeline;
mod plan;
mod scan;
mod shared;
mod sifting;
mod sweep;
mod writer;

pub use fill::MysqlFill;
use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::origin::Node;
use ogg_core::schema::DatabaseDef;
use pipeline::Expected;
use writer::Writer;

use super::catalog;
use super::client::in_dialect;
use super::ddl::target::Changer;
use super::error::{MyError, MyResult};
use crate::checkpoint_table::move_statement;
use crate::schema::{ChangePlan, TargetChange};
use crate::{
    Apply, CheckpointKey, CheckpointRow, CheckpointTable, Durability, Heartbeats, Mark, Queries,
    Result, Route, Row, RowSet, Savepoint, TargetTable, WriteId,
};

pub struct MysqlApply {
    writer: Writer,
    owner: CheckpointKey,
    checkpoint_table: TableName,
    origin: Node,
    /// Where the checkpoint was last moved to.
    moved_to: CheckpointRow,
    changer: Changer,
}

impl MysqlApply {
    pub fn connect(login: &Login, owner: CheckpointKey) -> MyResult<Self> {
        let writer = Writer::connect(login)?;
        let checkpoint_table = checkpoint_table_of(&owner, &writer.pipeline.client);

        Ok(Self {
            writer,
            changer: Changer::new(&owner),
            owner,
            checkpoint_table,
            origin: Node::UNKNOWN,
            moved_to: CheckpointRow::default(),
        })
    }
}

fn checkpoint_table_of(owner: &CheckpointKey, client: &super::client::Client) -> TableName {
    let any = TableName::new("*", "*");
    let named = owner.table.as_ref().map(|name| name.spell(&any, client.database.name_case));
    catalog::checkpoint_table(client, named)
}

impl Apply for MysqlApply {
    fn database(&self) -> &DatabaseDef {
        &self.writer.pipeline.client.database
    }

    fn shared(&mut self) -> Option<&mut dyn crate::SharedTarget> {
        Some(self)
    }

    fn doubtful_tables(&mut self) -> Result<Vec<TableName>> {
        Ok(describe::sorted_tables(self.writer.client()?)?.doubtful)
    }

    fn sound_tables(&mut self) -> Result<Vec<TableName>> {
        Ok(describe::sorted_tables(self.writer.client()?)?.sound)
    }

    fn describe(&mut self, name: &TableName) -> Result<Option<TargetTable>> {
        self.writer.describe(name)
    }

    fn load_checkpoint(&mut self) -> Result<Option<CheckpointRow>> {
        let client = self.writer.client()?;
        self.changer.await_forerunner(client)?;

        if let Some(table) = catalog::describe(client, &self.checkpoint_table)?
            && !table.transactional
        {
            return Err(
                MyError::NotTransactional { table: table.name, engine: table.engine }.into()
            );
        }
        CheckpointTable::new(client, self.checkpoint_table.clone()).load(&self.owner)
    }

    fn create_checkpoint(&mut self, row: &CheckpointRow) -> Result<()> {
        self.begin()?;
        CheckpointTable::new(self.writer.client()?, self.checkpoint_table.clone())
            .insert(&self.owner, row)?;
        self.moved_to = *row;
        self.commit(Durability::Durable).map(drop)
    }

    fn begin(&mut self) -> Result<()> {
        self.writer.begin()
    }

    fn move_checkpoint(&mut self, from: &CheckpointRow, to: &CheckpointRow) -> Result<()> {
        let statement = move_statement(&self.checkpoint_table, &self.owner, from, to, self.origin);
        self.moved_to = *to;
        self.writer
            .pipeline
            .run(&in_dialect(&statement), Expected::CheckpointMoved(self.owner.clone()))?;

        match (from.read != to.read)
            .then(|| self.changer.take_cleanup(&self.writer.pipeline.client))
            .flatten()
        {
            Some(cleanup) => self.writer.pipeline.run(&cleanup, Expected::Anything),
            None => Ok(()),
        }
    }

    fn write(&mut self, id: WriteId, set: &RowSet<'_>) -> Result<()> {
        self.writer.write(id, set)
    }

    fn truncate(&mut self, id: WriteId, tables: &[&TargetTable]) -> Result<()> {
        self.writer.empty(id, tables)
    }

    fn commits_schema_changes(&self) -> bool {
        true
    }

    fn plan_change(&mut self, change: &TargetChange) -> Result<ChangePlan> {
        self.changer.plan(self.writer.client()?, change)
    }

    /// It plans again, as what remains to be done depends on what a forerunner did.
    fn change_schema(&mut self, change: &TargetChange, _plan: &ChangePlan) -> Result<()> {
        self.writer.forget(&change.change.names())?;
        let mark =
            Mark { table: self.checkpoint_table.clone(), tag: self.owner.key, origin: self.origin };
        self.changer.make(self.writer.client()?, change, &mark)
    }

    fn savepoint(&mut self, step: Savepoint) -> Result<()> {
        match step {
            Savepoint::RollBack => self.writer.undo(step.sql()),
            _ => self.writer.pipeline.run(step.sql(), Expected::Anything),
        }
    }

    fn find_rows(&mut self, route: &Route, rows: &[Row<'_>]) -> Result<Option<Vec<bool>>> {
        sifting::find_rows(&mut self.writer, route, rows)
    }

    fn has_independent_rows(&mut self, route: &Route) -> Result<bool> {
        sifting::has_independent_rows(&mut self.writer, route)
    }

    fn has_row_constraints(&mut self, table: &TargetTable) -> Result<bool> {
        sifting::has_row_constraints(&mut self.writer, table)
    }

    fn flush(&mut self) -> Result<()> {
        self.writer.pipeline.settle()
    }

    fn heartbeats(&mut self) -> Option<Heartbeats<'_>> {
        Some(Heartbeats::new(&mut self.writer.pipeline.client))
    }

    fn queries(&mut self) -> Result<&mut dyn Queries> {
        Ok(self.writer.client()?)
    }

    fn commit(&mut self, wanted: Durability) -> Result<Durability> {
        let reached = self.writer.commit(wanted)?;

        if (wanted, reached) != (Durability::Durable, Durability::Visible) {
            return Ok(reached);
        }
        // This write's sync of InnoDB's log takes the commit before it along.
        let row = self.moved_to;
        self.begin()?;
        self.move_checkpoint(&row, &row)?;
        self.writer.commit(Durability::Visible).map(|_| wanted)
    }

    fn rollback(&mut self) -> Result<()> {
        self.writer.rollback()
    }
}
