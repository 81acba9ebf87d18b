//! Checks of either end, and the target's schema.
//!
//! DDL commits by itself here, so no step can commit together with a note that it is done. Instead
//! each makes one object, and one that is there already counts as made.

pub(super) mod defaults;
mod inventory;
mod like;
mod odd_values;
pub(super) mod outline;
pub(super) mod outlined;
mod programs;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::position::Identity;
use ogg_core::schema::{DatabaseDef, TableDef};

use super::apply::{MysqlFill, describe};
use super::catalog;
use super::client::{Client, Flavor};
use super::error::{MyError, MyResult};
use super::rights::Rights;
use super::snapshot::LOCKING_RIGHTS;
use super::sql_text::backticked;
use crate::checkpoint_table::DEFAULT_TABLE;
use crate::schema::limits::{self, Limit, Measures};
use crate::{
    CaptureState, ColumnOutline, Inventory, Outline, Problem, Result, Schema, SchemaPlan,
    SchemaRequest, Step, TableOutline,
};

/// A database, table or view, index, routine, or trigger of that name exists.
const ALREADY_MADE: [u16; 5] = [1007, 1050, 1061, 1304, 1359];

const OWN_TABLE_RIGHTS: [&str; 6] = ["CREATE", "DROP", "SELECT", "INSERT", "UPDATE", "DELETE"];
const CREATING_RIGHTS: [&str; 4] = ["CREATE", "ALTER", "INDEX", "REFERENCES"];

pub struct MysqlSchema {
    client: Client,
    login: Login,
}

impl MysqlSchema {
    pub fn connect(login: &Login) -> MyResult<Self> {
        Ok(Self { client: Client::connect(login)?, login: login.clone() })
    }

    /// One problem for each database in which rights are lacking, the one of OpenGG's tables included.
    fn lacking(
        &mut self,
        end: &str,
        needs: impl IntoIterator<Item = (TableName, Vec<&'static str>)>,
    ) -> MyResult<Vec<Problem>> {
        let rights = Rights::of(&mut self.client)?;
        let own =
            (TableName::new(&self.client.database.name, DEFAULT_TABLE), OWN_TABLE_RIGHTS.to_vec());
        let mut lacking = BTreeMap::<_, BTreeSet<_>>::new();

        for (table, needed) in needs.into_iter().chain([own]) {
            for right in needed.into_iter().filter(|right| !rights.has(right, &table)) {
                lacking.entry(table.schema.clone()).or_default().insert(right);
            }
        }
        let problems = lacking.into_iter().map(|(database, rights)| {
            let rights = Vec::from_iter(rights).join(", ");
            let (user, account) = (&self.client.user, self.client.account());

            Problem::of(MyError::MissingRight {
                problem: format!("On the {end}, {user} lacks {rights} in database {database}"),
                grant: format!("GRANT {rights} ON {}.* TO {account}", backticked(&database)),
            })
        });
        Ok(problems.collect())
    }
}

impl Schema for MysqlSchema {
    fn database(&self) -> &DatabaseDef {
        &self.client.database
    }

    fn source_problems(&mut self, tables: &[TableName]) -> Result<Vec<Problem>> {
        let mut admin = crate::admin(&self.login)?;
        let mut problems = Vec::from_iter(admin.check_capture_possible().err().map(Problem::of));
        let wanted = BTreeSet::from_iter(tables);

        for table in admin.tables()?.into_iter().filter(|table| wanted.contains(&table.name)) {
            if let CaptureState::Impossible(why) = table.capture {
                let cause = format!("Table {} cannot be captured, as {why}.", table.name);
                problems.push(Problem::new(cause, "Change that, or leave the table out."));
            }
        }
        for table in catalog::list(&mut self.client)? {
            if !table.transactional && wanted.contains(&table.name) {
                problems.push(Problem::of(MyError::NotTransactional {
                    table: table.name,
                    engine: table.engine,
                }));
            }
        }
        let needed =
            if self.client.flavor == Flavor::MySql { &LOCKING_RIGHTS[..] } else { &["SELECT"] };
        problems.extend(
            self.lacking("source", tables.iter().map(|table| (table.clone(), needed.to_vec())))?,
        );
        Ok(problems)
    }

    fn target_problems(&mut self, tables: &[TableName]) -> Result<Vec<Problem>> {
        let mut problems = Vec::from_iter(MysqlFill::connect(&self.login).err().map(Problem::of));
        let mut needs = Vec::new();

        if self.client.query_one("SELECT @@read_only", &[])?.flag(0) {
            problems.push(Problem::new(
                "The target server is read-only.",
                "Name its primary, or turn read_only off.",
            ));
        }
        for table in tables {
            match describe::describe(&mut self.client, table) {
                Ok(Some(_)) => {}
                Ok(None) => needs.push((
                    table.clone(),
                    [&CREATING_RIGHTS[..], &describe::NEEDED_RIGHTS].concat(),
                )),
                Err(MyError::MissingRight { .. }) => {
                    needs.push((table.clone(), describe::NEEDED_RIGHTS.to_vec()))
                }
                Err(
                    error @ (MyError::NotTransactional { .. } | MyError::UnguardedTrigger { .. }),
                ) => {
                    problems.push(Problem::of(error));
                }
                Err(error) => return Err(error.into()),
            }
        }
        problems.extend(self.lacking("target", needs)?);
        Ok(problems)
    }

    fn schema_for(&self, source: &DatabaseDef, schema: &str) -> String {
        let is_default = schema == source.name || ["public", "main"].contains(&schema);
        if is_default { &self.client.database.name } else { schema }.to_owned()
    }

    fn is_lenient(&self) -> bool {
        true
    }

    fn odd_values(
        &mut self,
        request: &SchemaRequest,
        target: &dyn Schema,
        has: &[Arc<TableDef>],
    ) -> Result<Vec<Problem>> {
        if target.is_lenient() {
            Ok(Vec::new())
        } else {
            odd_values::find(&mut self.client, request, has)
        }
    }

    fn columns_for(&mut self, table: &TableOutline, is_new: bool) -> Result<Vec<ColumnOutline>> {
        match is_new {
            true => Ok(outlined::narrowed_keys(table)),
            false => crate::schema::columns_of(self, &table.name),
        }
    }

    fn first_beyond(
        &mut self,
        table: &TableName,
        key: &[&str],
        limits: &[Limit<'_>],
    ) -> Result<Vec<Problem>> {
        let measures = Measures {
            chars: "char_length({})",
            microseconds: Some("microsecond({})"),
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
        let mut source = Self::connect(source)?;
        let mut plan = like::plan(&mut source.client, &mut self.client, request)?;

        if let Some(staying) = request.tables.iter().find(|table| table.source == table.target)
            && self.sees_beacon(source.set_beacon()?)?
        {
            plan.problems.push(Problem::own_source(&staying.source));
        }
        Ok(plan)
    }

    fn inventory(&mut self, tables: &[TableName]) -> Result<Inventory> {
        Ok(inventory::take(&mut self.client, tables)?)
    }

    fn set_beacon(&mut self) -> Result<u64> {
        let beacon = Identity::random().0;
        self.client.execute(&format!("DO get_lock('opengg_beacon_{beacon}', 0)"))?;
        Ok(beacon)
    }

    fn sees_beacon(&mut self, beacon: u64) -> Result<bool> {
        let is_taken = format!("SELECT is_used_lock('opengg_beacon_{beacon}') IS NOT NULL");
        Ok(self.client.execute(&is_taken)?.iter().any(|row| row.flag(0)))
    }

    fn run(&mut self, _owner: &str, step: &Step) -> Result<()> {
        let outcome = self.client.execute(&format!("SET foreign_key_checks = 0; {}", step.sql));
        self.client.pin_settings()?;

        match outcome {
            Err(error) if !ALREADY_MADE.iter().any(|&code| error.is(code)) => {
                Err(step.failed(error.into()))
            }
            _ => Ok(()),
        }
    }
}

/// Begins a plan for target tables: it makes their databases, and refuses names that would collide.
/// Gives for each table whether it is still to be made.
fn begin_plan(client: &mut Client, tables: &[&TableName]) -> MyResult<(SchemaPlan, Vec<bool>)> {
    let mut plan = SchemaPlan::default();
    let folds = client.database.name_case == ogg_core::names::NameCase::Ignored;
    let mut databases =
        Vec::from_iter(client.execute("SHOW DATABASES")?.iter().map(|it| it.text(0).to_owned()));
    let (mut seen, mut is_new) = (BTreeMap::new(), Vec::new());

    for &table in tables {
        let key = if folds {
            table.to_string().to_lowercase().replace('"', "")
        } else {
            table.to_string()
        };

        if let Some(rival) = seen.insert(key, table).filter(|&rival| rival != table) {
            let cause = format!(
                "Tables {rival} and {table} would be one table in the target, which ignores letter case."
            );
            plan.problems.push(Problem::new(cause, "Rename one of them, or leave it out."));
        }
        if !databases.contains(&table.schema) {
            let sql = format!("CREATE DATABASE {} CHARSET utf8mb4", backticked(&table.schema));
            plan.before_rows.push(Step::new(format!("database {}", table.schema), None, sql));
            databases.push(table.schema.clone());
        }
        let is_missing =
            catalog::columns(client, table)?.is_empty() && !plan.created.contains(table);
        plan.created.extend(is_missing.then(|| table.clone()));
        is_new.push(is_missing);
    }
    Ok((plan, is_new))
}
