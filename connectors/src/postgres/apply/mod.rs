//! Set-based apply: COPY for inserts, and arrays joined to the table for everything else.
//!
//! A whole batch goes to the server without waiting for replies, and its row counts are checked
//! before COMMIT is sent. Commits are asynchronous unless the caller asks for a durable one.

pub(super) mod binary;
mod copy;
mod describe;
mod encode;
mod fill;
mod pipeline;
mod plan;
mod schema_changes;
mod shared;
mod statement;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::origin::Node;
use ogg_core::schema::{DataType, DatabaseDef};

use super::catalog;
use super::client::{Client, Purpose, put_call};
use super::ddl;
use super::error::{PgError, PgResult};
use super::trust::Trust;
use crate::checkpoint_table::{self, qualified};
use crate::fit::Conversion;
use crate::schema::{ChangePlan, TargetChange};
use crate::{
    Action, Apply, CheckpointKey, CheckpointRow, CheckpointTable, Durability, Heartbeats, Result,
    Route, RouteId, Row, RowSet, Savepoint, TargetTable, WriteId,
};
use describe::Describer;
pub use describe::{become_replica, replica_role_grant};
use encode::Encoder;
pub use fill::PostgresFill;
use pipeline::{Expected, Pipeline};
use plan::Plan;
use statement::Planner;

const SESSION: &str = "
    SET client_min_messages = error;
    SET work_mem = '64MB'";

pub struct PostgresApply {
    pipeline: Pipeline,
    owner: CheckpointKey,
    checkpoint_table: TableName,
    origin: Node,
    describer: Describer,
    plans: HashMap<RouteId, Plan>,
    encoder: Encoder,
    /// What the open transaction's planner settings are for.
    planner: Option<Planner>,
    /// The routes that the open transaction has written by.
    written: BTreeSet<RouteId>,
    /// The server would commit after a wrong row count, which only we see as a failure.
    has_failed: bool,
    changed: schema_changes::Changed,
}

impl PostgresApply {
    pub fn connect(login: &Login, owner: CheckpointKey) -> PgResult<Self> {
        let mut client = Client::connect(login, Purpose::Queries)?;
        client.execute(SESSION)?;

        let is_replica = become_replica(&mut client)?;
        let trust = Trust::of(&mut client)?;

        // Durable means at least on the server's own disk, and on its standbys if it waits for those.
        client.execute(
            "SELECT set_config('synchronous_commit', 'local', false) WHERE current_setting('synchronous_commit') = 'off'",
        )?;

        let checkpoint_table = checkpoint_table_of(&owner, &mut client)?;
        Ok(Self {
            pipeline: Pipeline::new(client),
            owner,
            checkpoint_table,
            origin: Node::UNKNOWN,
            describer: Describer::new(is_replica, trust),
            plans: HashMap::new(),
            encoder: Encoder::default(),
            planner: None,
            written: BTreeSet::new(),
            has_failed: false,
            changed: Default::default(),
        })
    }

    fn holds_for(&mut self, table: &TargetTable, question: &'static str) -> Result<bool> {
        self.flush()?;
        Ok(self.pipeline.client.query_one(question, &[&qualified(&table.name)])?.flag(0))
    }

    /// Values were checked and encoded for the tables as they were described. Asked after the writes,
    /// whose locks keep the tables as they are, this proves that they still were the same.
    fn ask_if_altered(&mut self) -> PgResult<()> {
        let plans = self.written.iter().filter_map(|id| self.plans.get(id));
        let mut shapes = BTreeMap::new();

        for plan in plans {
            if shapes.insert(&plan.table, &plan.shape).is_some_and(|other| *other != plan.shape) {
                return Err(PgError::TargetAltered);
            }
        }
        if shapes.is_empty() {
            return Ok(());
        }
        let name = self.pipeline.prepare(describe::ALTERED_TABLES)?;
        let shapes = serde_json::json!(shapes).to_string();

        put_call(&mut self.pipeline.client.wire.output, &name, std::iter::once(Some(shapes)));
        self.pipeline.sent(Expected::NoTableAltered)
    }
}

impl Apply for PostgresApply {
    fn database(&self) -> &DatabaseDef {
        &self.pipeline.client.database
    }

    fn shared(&mut self) -> Option<&mut dyn crate::SharedTarget> {
        Some(self)
    }

    fn doubtful_tables(&mut self) -> Result<Vec<TableName>> {
        Ok(self.describer.doubtful_tables(&mut self.pipeline.client)?)
    }

    fn sound_tables(&mut self) -> Result<Vec<TableName>> {
        Ok(self.describer.sound_tables(&mut self.pipeline.client)?)
    }

    fn null_by_default(&mut self, table: &TargetTable) -> Result<Vec<String>> {
        let rows =
            self.pipeline.client.query(describe::NULL_BY_DEFAULT, &[&qualified(&table.name)])?;
        Ok(rows.iter().map(|row| row.text(0).to_owned()).collect())
    }

    fn describe(&mut self, name: &TableName) -> Result<Option<TargetTable>> {
        Ok(self.describer.describe(&mut self.pipeline.client, name)?)
    }

    fn load_checkpoint(&mut self) -> Result<Option<CheckpointRow>> {
        let client = &mut self.pipeline.client;
        let row = CheckpointTable::new(client, self.checkpoint_table.clone()).load(&self.owner)?;

        super::origin::publish_marks(client)?;
        Ok(row)
    }

    fn create_checkpoint(&mut self, row: &CheckpointRow) -> Result<()> {
        CheckpointTable::new(&mut self.pipeline.client, self.checkpoint_table.clone())
            .insert(&self.owner, row)
    }

    fn begin(&mut self) -> Result<()> {
        (self.planner, self.has_failed) = (None, false);
        self.written.clear();
        self.pipeline.run("BEGIN", Expected::Anything)?;

        // Under the replica role, constraints that need a trigger are not checked at all.
        if !self.describer.is_replica {
            self.pipeline.run("SET CONSTRAINTS ALL DEFERRED", Expected::Anything)?;
        }
        Ok(())
    }

    fn move_checkpoint(&mut self, from: &CheckpointRow, to: &CheckpointRow) -> Result<()> {
        let statement = checkpoint_table::move_statement(
            &self.checkpoint_table,
            &self.owner,
            from,
            to,
            self.origin,
        );
        let name = self.pipeline.prepare(&statement.sql)?;

        put_call(
            &mut self.pipeline.client.wire.output,
            &name,
            statement.values.iter().map(Option::as_ref),
        );
        Ok(self.pipeline.sent(Expected::CheckpointMoved)?)
    }

    fn write(&mut self, id: WriteId, set: &RowSet<'_>) -> Result<()> {
        let plan = plan_of(&mut self.plans, &self.describer, set.route)?;
        self.written.insert(set.route.id);
        let splits = set.route.unique && matches!(set.action, Action::Update | Action::Delete);

        for rows in set.rows.chunks(if splits { plan.statement_rows_max() } else { usize::MAX }) {
            let statement = plan.statement(set.action, rows);

            if let Some(planner) = statement.planner.filter(|&wanted| self.planner != Some(wanted))
            {
                self.pipeline.run(planner.settings(), Expected::Anything)?;
                self.planner = Some(planner);
            }
            let name = self.pipeline.prepare(&statement.sql)?;
            let wire = &mut self.pipeline.client.wire;

            match self.encoder.call(wire, &name, &statement, &plan.columns, rows) {
                Ok(()) => self.pipeline.sent(Expected::Rows {
                    write: id,
                    count: rows.len(),
                    statement,
                })?,
                Err(error @ PgError::Misfit { .. }) => {
                    // An earlier write may have failed too, and comes first.
                    self.pipeline.sent(Expected::Abandoned)?;
                    self.pipeline.settle(&self.owner)?;
                    return Err(crate::Error::from(error).in_write(id));
                }
                Err(error) => return Err(error.into()),
            }
        }
        if self.pipeline.is_full() { self.flush() } else { Ok(()) }
    }

    fn truncate(&mut self, id: WriteId, tables: &[&TargetTable]) -> Result<()> {
        let names: Vec<_> = tables.iter().map(|table| itself(table)).collect();
        self.pipeline.run(&format!("TRUNCATE {}", names.join(", ")), Expected::Done(id))?;

        if self.pipeline.is_full() { self.flush() } else { Ok(()) }
    }

    /// TRUNCATE refuses a table that another refers to.
    fn clear(&mut self, table: &TargetTable) -> Result<()> {
        Ok(self.pipeline.run(&format!("DELETE FROM {}", itself(table)), Expected::Anything)?)
    }

    fn plan_change(&mut self, change: &TargetChange) -> Result<ChangePlan> {
        Ok(ddl::plan(&mut self.pipeline.client, change)?)
    }

    fn change_schema(&mut self, change: &TargetChange, plan: &ChangePlan) -> Result<()> {
        self.make_change(change, plan)
    }

    fn savepoint(&mut self, step: Savepoint) -> Result<()> {
        if step == Savepoint::RollBack {
            // What is still under way may fail, which no longer matters.
            _ = self.flush();
            (self.planner, self.has_failed) = (None, false);
        }
        Ok(self.pipeline.run(step.sql(), Expected::Anything)?)
    }

    fn find_rows(&mut self, route: &Route, rows: &[Row<'_>]) -> Result<Option<Vec<bool>>> {
        if !route.unique {
            return Ok(None);
        }
        let plan = plan_of(&mut self.plans, &self.describer, route)?;
        let statement = statement::find(plan);

        self.pipeline.run(Planner::Lookups.settings(), Expected::Anything)?;
        self.planner = Some(Planner::Lookups);
        let name = self.pipeline.prepare(&statement.sql)?;
        let wire = &mut self.pipeline.client.wire;

        // A key that does not fit is queued in no part, and its own write will say so.
        if self.encoder.call(wire, &name, &statement, &plan.columns, rows).is_err() {
            return self.flush().map(|()| None);
        }
        self.pipeline.sent(Expected::Anything)?;
        self.flush()?;
        Ok(Some(self.pipeline.last_value.iter().map(|&answer| answer == b't').collect()))
    }

    fn has_independent_rows(&mut self, route: &Route) -> Result<bool> {
        let plan = plan_of(&mut self.plans, &self.describer, route)?;
        let mut key = plan.columns.iter().filter(|column| column.matched);

        // No two such keys become one on their way to the server.
        if !key.all(|it| {
            matches!(it.conversion, Conversion::None)
                || it.binary.is_some()
                || it.source_type == DataType::Integer
        }) {
            return Ok(false);
        }
        self.holds_for(&route.target, describe::HAS_INDEPENDENT_ROWS)
    }

    fn has_row_constraints(&mut self, table: &TargetTable) -> Result<bool> {
        self.holds_for(table, describe::HAS_ROW_CONSTRAINTS)
    }

    fn flush(&mut self) -> Result<()> {
        self.pipeline.settle(&self.owner).inspect_err(|_| self.has_failed = true)
    }

    fn queries(&mut self) -> Result<&mut dyn crate::Queries> {
        Ok(&mut self.pipeline.client)
    }

    fn heartbeats(&mut self) -> Option<Heartbeats<'_>> {
        Some(Heartbeats::new(&mut self.pipeline.client))
    }

    fn commit(&mut self, wanted: Durability) -> Result<Durability> {
        if self.has_failed {
            return Err(PgError::Protocol("a failure in the transaction that was to commit").into());
        }
        self.ask_if_altered()?;
        if wanted == Durability::Visible {
            self.pipeline.run("SET LOCAL synchronous_commit = off", Expected::Anything)?;
        }
        self.flush()?;
        self.written.clear();
        self.pipeline.run("COMMIT", Expected::Committed)?;
        self.flush()?;
        self.end_changes(true)?;
        Ok(wanted)
    }

    fn rollback(&mut self) -> Result<()> {
        // What is still under way may fail, which no longer matters.
        _ = self.flush();
        self.pipeline.client.execute("ROLLBACK")?;

        if self.changed.anything {
            self.written.clear();
            self.end_changes(false)?;
        }

        // If a table was altered, that is why a write failed, and no row is to blame.
        self.ask_if_altered()?;
        self.written.clear();
        self.flush()
    }
}

fn plan_of<'p>(
    plans: &'p mut HashMap<RouteId, Plan>,
    describer: &Describer,
    route: &Route,
) -> PgResult<&'p mut Plan> {
    Ok(match plans.entry(route.id) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => new.insert(Plan::new(route, describer.details_of(route)?)),
    })
}

fn checkpoint_table_of(owner: &CheckpointKey, client: &mut Client) -> PgResult<TableName> {
    match &owner.table {
        Some(name) => Ok(name.spell(&TableName::new("*", "*"), client.database.name_case)),
        None => catalog::default_checkpoint_table(client),
    }
}

/// A table without the ones that inherit from it, whose changes come under their own names.
fn itself(table: &TargetTable) -> String {
    format!("{}{}", if table.partitioned { "" } else { "ONLY " }, qualified(&table.name))
}
