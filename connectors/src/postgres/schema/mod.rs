//! Checks, plans and steps for PostgreSQL.
//!
//! A step commits together with its entry in the ledger, so it takes effect exactly once.

mod access;
mod archive;
mod checks;
mod choose;
mod dormant;
mod dump;
mod facts;
mod inventory;
mod like;
mod odd_values;
mod outline;
pub(super) mod outlined;
pub(super) mod rename;
pub(super) mod views;

use std::sync::Arc;

use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::position::Identity;
use ogg_core::schema::{DatabaseDef, TableDef};

use super::catalog;
use super::client::{Client, Purpose};
use super::error::PgResult;
use crate::schema::limits::{self, Limit, Measures};
use crate::{
    ColumnOutline, Fault, Inventory, Ledger, Outline, Problem, Result, Schema, SchemaObject,
    SchemaPlan, SchemaRequest, Step, TableOutline,
};

/// A function may come before the tables that it uses. An index is built fastest in memory.
const SESSION: &str = "
    SET check_function_bodies = off;
    SELECT set_config('maintenance_work_mem', '256MB', false)
    WHERE pg_size_bytes(current_setting('maintenance_work_mem')) < pg_size_bytes('256MB');
    SELECT set_config('synchronous_commit', 'local', false)
    WHERE current_setting('synchronous_commit') = 'off'";

pub struct PostgresSchema {
    login: Login,
    client: Client,
    ledger_schema: String,
}

impl PostgresSchema {
    pub fn connect(login: &Login) -> PgResult<Self> {
        let mut client = Client::connect(login, Purpose::Queries)?;
        client.execute(SESSION)?;

        let ledger_schema = catalog::default_checkpoint_table(&mut client)?.schema;
        Ok(Self { login: login.clone(), client, ledger_schema })
    }

    fn try_step(&mut self, owner: &str, step: &Step) -> Result<()> {
        self.client.execute("BEGIN")?;

        match Ledger::new(&mut self.client, &self.ledger_schema).add(owner, &step.ledger_item(), "")
        {
            Err(error) if error.fault == Fault::Duplicate => self.client.execute("ROLLBACK")?,
            outcome => {
                outcome?;
                self.client.execute(&format!("{}\n;COMMIT", step.sql))?
            }
        };
        Ok(())
    }
}

impl Schema for PostgresSchema {
    fn database(&self) -> &DatabaseDef {
        &self.client.database
    }

    fn source_problems(&mut self, tables: &[TableName]) -> Result<Vec<Problem>> {
        checks::of_source(&mut self.client, &self.login, tables)
    }

    fn target_problems(&mut self, tables: &[TableName]) -> Result<Vec<Problem>> {
        checks::of_target(&mut self.client, &self.login, tables)
    }

    /// The other engines have one schema for each database.
    fn schema_for(&self, source: &DatabaseDef, schema: &str) -> String {
        if source.engine == self.client.database.engine { schema } else { "public" }.to_owned()
    }

    fn odd_values(
        &mut self,
        request: &SchemaRequest,
        target: &dyn Schema,
        has: &[Arc<TableDef>],
    ) -> Result<Vec<Problem>> {
        match crate::mysql::is_engine_of(target.database()) {
            true => odd_values::find(&mut self.client, request, has),
            false => Ok(Vec::new()),
        }
    }

    fn columns_for(&mut self, table: &TableOutline, is_new: bool) -> Result<Vec<ColumnOutline>> {
        if is_new { Ok(Vec::new()) } else { crate::schema::columns_of(self, &table.name) }
    }

    fn first_beyond(
        &mut self,
        table: &TableName,
        key: &[&str],
        limits: &[Limit<'_>],
    ) -> Result<Vec<Problem>> {
        let measures = Measures {
            chars: "char_length({}::text)",
            microseconds: Some("extract(microseconds FROM {})::bigint"),
            has_exact_numbers: true,
        };
        limits::first_beyond(&mut self.client, &measures, table, key, limits)
    }

    fn outline(&mut self, request: &SchemaRequest) -> Result<Outline> {
        Ok(outline::give(&mut self.client, request)?)
    }

    fn plan_outlined(&mut self, tables: &[TableOutline]) -> Result<SchemaPlan> {
        Ok(outlined::plan(&mut self.client, tables)?)
    }

    fn plan_like(&mut self, source: &Login, request: &SchemaRequest) -> Result<SchemaPlan> {
        // The checks try settings out, which the steps must not run under.
        let mut client = Client::connect(&self.login, Purpose::Queries)?;
        Ok(like::plan(&mut client, source, request)?)
    }

    fn inventory(&mut self, _tables: &[TableName]) -> Result<Inventory> {
        Ok(inventory::take(&mut self.client)?)
    }

    fn means_alike(
        &mut self,
        source: &SchemaObject,
        own: &SchemaObject,
        names: &SchemaRequest,
    ) -> Result<bool> {
        let wanted = rename::Renamer::new(names, &[]).sql(&source.expression);
        inventory::means_alike(&mut self.client, &wanted, own)
    }

    fn set_beacon(&mut self) -> Result<u64> {
        let beacon = Identity::random().0 >> 1;
        self.client.execute(&format!("SELECT pg_advisory_lock({beacon})"))?;
        Ok(beacon)
    }

    fn sees_beacon(&mut self, beacon: u64) -> Result<bool> {
        let is_taken = "SELECT NOT pg_try_advisory_xact_lock($1::int8)";
        Ok(self.client.query_one(is_taken, &[&beacon.to_string()])?.flag(0))
    }

    fn run(&mut self, owner: &str, step: &Step) -> Result<()> {
        self.try_step(owner, step).map_err(|error| {
            // This fails only if the connection is lost, which the first error says too.
            _ = self.client.execute("ROLLBACK");
            step.failed(error)
        })
    }
}
