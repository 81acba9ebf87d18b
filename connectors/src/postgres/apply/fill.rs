//! Bulk writes: apply's own statements without a checkpoint, and native rows passed through to COPY.
//!
//! One COPY stays open for as long as native rows keep coming for the same route.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::BufMut;
use ogg_core::login::Login;
use ogg_core::names::{TableName, quoted};
use ogg_core::origin::Node;
use ogg_core::row::Image;
use ogg_core::schema::DatabaseDef;
use postgres_protocol::message::frontend;

use super::pipeline::Expected;
use super::plan::Plan;
use super::statement::{self, Statement};
use super::{PostgresApply, itself};
use crate::checkpoint_table::{MARKER_COLUMN, qualified};
use crate::fill::{deletions, insertions, stage_name};
use crate::heartbeat::HeartbeatSql;
use crate::postgres::client::{
    BINARY_COPY_HEADER, Client, Wire, begin_message, end_message, put_call,
};
use crate::postgres::error::{PgError, PgResult};
use crate::postgres::snapshot::Native;
use crate::postgres::{catalog, origin};
use crate::{
    Action, Apply, CheckpointKey, CheckpointTable, Durability, Fill, Ledger, NativeFormat,
    NativeRows, Result, Route, RouteId, RowSet, TargetTable, WriteId,
};

const WRITE: WriteId = WriteId(0);

/// Whether a table outside those named has a foreign key to one of them, which rules TRUNCATE out.
const IS_REFERENCED: &str = "
    WITH named AS (SELECT to_regclass(name) AS oid FROM json_array_elements_text($1) AS name),
         family AS (SELECT oid FROM named UNION SELECT relid FROM named, pg_partition_tree(oid))
    SELECT FROM pg_constraint
    WHERE confrelid IN (TABLE family) AND conrelid NOT IN (TABLE family)";

pub struct PostgresFill {
    apply: PostgresApply,
    copy: Option<OpenCopy>,
    /// What opens each transaction.
    mark: Vec<crate::checkpoint_table::Statement>,
    /// The routes whose deletes are put off, each to a temporary table.
    put_off: HashSet<RouteId>,
}

struct OpenCopy {
    route: RouteId,
    is_binary: bool,
    rows: usize,
    /// The insert of the same columns, by which errors name them.
    statement: Arc<Statement>,
}

impl PostgresFill {
    pub fn connect(login: &Login) -> PgResult<Self> {
        let apply = PostgresApply::connect(login, CheckpointKey::nobody())?;
        Ok(Self { apply, copy: None, mark: Vec::new(), put_off: HashSet::new() })
    }

    fn plan(&self, route: &Route) -> PgResult<Plan> {
        Ok(Plan::new(route, self.apply.describer.details_of(route)?))
    }

    fn begin_copy(&mut self, route: &Route) -> Result<OpenCopy> {
        let native = native_of(route).ok_or(PgError::TargetAltered)?;
        let mut plan = self.plan(route)?;
        let statement = plan.statement(Action::Insert, &[]);
        let sql = format!("COPY {} ({}) FROM STDIN {}", plan.table, native.names, native.options());

        self.apply.plans.insert(route.id, plan);
        self.apply.written.insert(route.id);
        let name = self.apply.pipeline.prepare(&sql)?;

        let wire = &mut self.apply.pipeline.client.wire;
        put_call(&mut wire.output, &name, std::iter::empty::<Option<&str>>());
        if native.is_binary {
            put_copy_data(wire, BINARY_COPY_HEADER);
        }
        Ok(OpenCopy { route: route.id, is_binary: native.is_binary, rows: 0, statement })
    }

    /// The connection, ready for a further statement.
    fn between_copies(&mut self) -> Result<&mut PostgresApply> {
        if let Some(OpenCopy { is_binary, rows: count, statement, .. }) = self.copy.take() {
            let pipeline = &mut self.apply.pipeline;
            if is_binary {
                put_copy_data(&mut pipeline.client.wire, &(-1i16).to_be_bytes());
            }
            frontend::copy_done(&mut pipeline.client.wire.output);
            pipeline.sent(Expected::Rows { write: WRITE, count, statement })?;
            self.apply.flush()?;
        }
        Ok(&mut self.apply)
    }

    /// The connection, with every reply read.
    fn settled(&mut self) -> Result<&mut Client> {
        self.between_copies()?.flush()?;
        Ok(&mut self.apply.pipeline.client)
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        Ok(self.settled()?.execute(sql).map(drop)?)
    }

    /// Runs a statement once for all `keys`, and gives the count that it returns, if any.
    fn call(&mut self, plan: &Plan, statement: &Statement, keys: &[Image<'_>]) -> Result<u64> {
        if let Some(planner) = statement.planner {
            self.run(planner.settings())?;
            self.apply.planner = Some(planner);
        }
        let PostgresApply { pipeline, encoder, .. } = &mut self.apply;
        let client = &mut pipeline.client;

        frontend::parse("", &statement.sql, [], &mut client.wire.output).map_err(PgError::from)?;
        let sent = encoder.call(&mut client.wire, "", statement, &plan.columns, &deletions(keys));
        let answer = client.sync();

        Ok(sent.and(answer)?.pop().map_or(Ok(0), |row| row.value(0))?)
    }
}

impl Fill for PostgresFill {
    fn database(&self) -> &DatabaseDef {
        self.apply.database()
    }

    fn describe(&mut self, name: &TableName) -> Result<Option<TargetTable>> {
        self.settled()?;
        self.apply.describe(name)
    }

    fn has_rows(&mut self, name: &TableName) -> Result<bool> {
        let client = self.settled()?;
        let Some(table) = catalog::describe(client, name)? else { return Ok(false) };
        let only = if table.partitioned { "" } else { "ONLY" };

        Ok(!client.execute(&format!("SELECT FROM {only} {} LIMIT 1", qualified(name)))?.is_empty())
    }

    fn ledger(&mut self) -> Result<Ledger<'_>> {
        let schema = self.apply.checkpoint_table.schema.clone();
        Ok(Ledger::new(self.settled()?, &schema))
    }

    fn mark_as(&mut self, owner: &CheckpointKey, node: Node) -> Result<()> {
        let client = self.settled()?;

        if !origin::nodes(client, None)?.is_empty() {
            let table = super::checkpoint_table_of(owner, client)?;
            let mark = CheckpointTable::new(client, table).passing_row(owner, node)?;

            origin::publish_marks(client)?;
            self.mark = mark;
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        self.apply.begin()?;

        if !self.mark.is_empty() {
            self.apply.flush()?;
            self.apply.pipeline.client.run_all(&self.mark)?;
        }
        Ok(())
    }

    fn insert(&mut self, route: &Route, rows: &[Image<'_>]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let set = RowSet { route, action: Action::Insert, rows: &insertions(rows) };
        self.between_copies()?.write(WRITE, &set)
    }

    fn native_format(&mut self, route: &Route) -> Result<Option<NativeFormat>> {
        Ok(native_of(route).map(|native| native.format))
    }

    fn insert_native(&mut self, route: &Route, rows: &NativeRows) -> Result<()> {
        let mut copy = match self.copy.take_if(|copy| copy.route == route.id) {
            Some(copy) => copy,
            None => {
                self.between_copies()?;
                self.begin_copy(route)?
            }
        };
        copy.rows += rows.len();
        self.copy = Some(copy);

        let wire = &mut self.apply.pipeline.client.wire;
        put_copy_data(wire, rows.bytes());
        Ok(wire.flush().map_err(PgError::from)?)
    }

    fn delete(&mut self, route: &Route, keys: &[Image<'_>], more: bool) -> Result<u64> {
        let plan = self.plan(route)?;

        if plan.unique || !(more || self.put_off.contains(&route.id)) {
            return self.call(&plan, &statement::purge(&plan), keys);
        }
        let kept = format!("pg_temp.opengg_deletes_{}", route.id.0);
        let (keep, delete) = statement::purge_by_way_of(&plan, &kept);

        if self.put_off.insert(route.id) {
            self.run(&format!(r#"CREATE TABLE {kept} (cells text COLLATE "C")"#))?;
        }
        self.call(&plan, &keep, keys)?;
        if more {
            return Ok(0);
        }
        self.put_off.remove(&route.id);
        self.run(&format!("ANALYZE {kept}"))?;

        let count = self.settled()?.execute(&delete)?.pop().unwrap_or_default().value(0)?;
        self.run(&format!("DROP TABLE {kept}")).map(|()| count)
    }

    fn delete_one_each(&mut self, route: &Route, rows: &[Image<'_>]) -> Result<()> {
        let set = RowSet { route, action: Action::Delete, rows: &deletions(rows) };
        self.between_copies()?.write(WRITE, &set)
    }

    fn unindexed_deletes_max(&self) -> u64 {
        u64::MAX
    }

    fn empty(&mut self, tables: &[&TargetTable]) -> Result<()> {
        if tables.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = tables.iter().map(|table| qualified(&table.name)).collect();
        let names = serde_json::json!(names).to_string();

        if self.settled()?.query(IS_REFERENCED, &[&names])?.is_empty() {
            return self.apply.truncate(WRITE, tables);
        }
        self.empty_gently(tables)
    }

    /// TRUNCATE would be quicker, but makes readers wait, and shows older snapshots no rows at all.
    fn empty_gently(&mut self, tables: &[&TargetTable]) -> Result<()> {
        tables.iter().try_for_each(|table| self.run(&format!("DELETE FROM {}", itself(table))))
    }

    fn stage(&mut self, table: &TargetTable) -> Result<TargetTable> {
        let stage = stage_name(&table.name);

        self.run(&format!(
            "CREATE TABLE IF NOT EXISTS {} (
                 LIKE {} INCLUDING DEFAULTS INCLUDING GENERATED INCLUDING IDENTITY,
                 {MARKER_COLUMN} integer
             )",
            qualified(&stage),
            qualified(&table.name)
        ))?;
        Ok(self.describe(&stage)?.ok_or(PgError::NoSuchTable(stage))?)
    }

    fn take_staged_rows(&mut self, table: &TargetTable) -> Result<()> {
        let stored = table.columns.iter().filter(|it| it.column.derivation.is_none());
        let names = stored.map(|it| quoted(&it.column.name)).collect::<Vec<_>>().join(", ");

        self.run(&format!(
            "INSERT INTO {} ({names}) OVERRIDING SYSTEM VALUE SELECT {names} FROM {}",
            qualified(&table.name),
            qualified(&stage_name(&table.name))
        ))
    }

    fn drop_stage(&mut self, table: &TableName) -> Result<()> {
        self.run(&format!("DROP TABLE IF EXISTS {}", qualified(&stage_name(table))))
    }

    fn commit(&mut self, wanted: Durability) -> Result<()> {
        self.between_copies()?.commit(wanted).map(drop)
    }

    fn rollback(&mut self) -> Result<()> {
        // What is still under way may fail, which no longer matters.
        _ = self.between_copies();
        self.put_off.clear();
        self.apply.rollback()
    }

    fn analyze(&mut self, table: &TableName) -> Result<()> {
        self.run(&format!("ANALYZE {}", qualified(table)))?;
        Ok(crate::postgres::ddl::validate_foreign_keys(self.settled()?, table)?)
    }
}

/// `None` unless the route writes each stored column of the source, and no other.
fn native_of(route: &Route) -> Option<Native> {
    let pairs = || route.source.columns.iter().zip(&route.columns);
    let is_whole = pairs().all(|(source, target)| source.derivation.is_none() == target.is_some());
    let written = pairs().filter_map(|(_, target)| Some(&route.target.columns[(*target)?].column));

    Native::of(written).filter(|_| is_whole)
}

fn put_copy_data(wire: &mut Wire, bytes: &[u8]) {
    let message = begin_message(&mut wire.output, b'd');
    wire.output.put_slice(bytes);
    end_message(&mut wire.output, message);
}
