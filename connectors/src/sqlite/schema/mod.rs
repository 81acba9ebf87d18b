//! Checks, plans and steps for SQLite. A target's file need not exist until its first row is due.
//!
//! A step commits together with its entry in the ledger, so it takes effect exactly once.

mod inventory;
mod like;
mod odd_values;
pub(super) mod outline;

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use nix::unistd::{AccessFlags, access};
use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::schema::{DatabaseDef, TableDef};

use super::catalog::Schema as Catalog;
use super::database::{self, Database, SCHEMA, is_main};
use super::error::SqliteError;
use crate::schema::limits::{self, Limit, Measures};
use crate::{
    Fault, Inventory, Ledger, Outline, Problem, Result, Schema, SchemaPlan, SchemaRequest, Step,
    TableOutline,
};

/// An index is built fastest in memory.
const CACHE_KIB: i64 = 128 << 10;

pub(super) struct SqliteSchema {
    login: Login,
    definition: DatabaseDef,
    /// Opened when it is first needed.
    database: Option<Database>,
}

/// The names of a target's tables, views, indexes and triggers, in lower case.
struct Taken(HashSet<String>);

impl Taken {
    fn has(&self, name: &str) -> bool {
        self.0.contains(&name.to_ascii_lowercase())
    }
}

impl SqliteSchema {
    pub fn new(login: &Login) -> Self {
        let definition = database::definition(database::path_of(login));
        Self { login: login.clone(), definition, database: None }
    }

    fn open(&mut self) -> Result<&mut Database> {
        let database = self.database.take().map_or_else(|| Database::open(&self.login), Ok)?;
        Ok(self.database.insert(database))
    }

    fn exists(&self) -> bool {
        database::path_of(&self.login).exists()
    }

    fn taken(&mut self) -> Result<Taken> {
        if !self.exists() {
            return Ok(Taken(HashSet::new()));
        }
        let mut query = self.open()?.connection.prepare("SELECT lower(name) FROM sqlite_master")?;
        Ok(Taken(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?))
    }

    /// Fails unless the file is a database that this user can write.
    fn writable_catalog(&mut self) -> Result<Catalog> {
        let database = self.open()?;

        match database.connection.is_readonly(SCHEMA)? {
            true => Err(SqliteError::ReadOnly(database.path.clone()).into()),
            false => database.read(Catalog::read),
        }
    }
}

impl Schema for SqliteSchema {
    fn database(&self) -> &DatabaseDef {
        &self.definition
    }

    fn source_problems(&mut self, _tables: &[TableName]) -> Result<Vec<Problem>> {
        Ok(Vec::from_iter(self.writable_catalog().err().map(Problem::of)))
    }

    fn target_problems(&mut self, tables: &[TableName]) -> Result<Vec<Problem>> {
        let elsewhere = tables.iter().find(|table| !is_main(table)).map(|table| {
            Problem::new(
                format!("A SQLite database has no schema for {table}."),
                "Map its tables to schema main.",
            )
        });
        let mut problems = Vec::from_iter(elsewhere);

        if !self.exists() {
            let path = database::path_of(&self.login);
            let folder =
                path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());

            problems.extend(access(folder, AccessFlags::W_OK).err().map(|_| {
                let cause = format!("The SQLite database {} cannot be created.", path.display());
                Problem::new(cause, "Make its folder, and let this user write there.")
            }));
            return Ok(problems);
        }
        match self.writable_catalog() {
            Err(error) => problems.push(Problem::of(error)),
            Ok(catalog) => {
                let stored = tables.iter().filter_map(|table| catalog.table(table));
                let refused = stored.filter(|table| table.is_virtual);
                problems.extend(
                    refused.map(|it| Problem::of(SqliteError::VirtualTarget(it.table_name()))),
                );
            }
        }
        Ok(problems)
    }

    fn schema_for(&self, _source: &DatabaseDef, _schema: &str) -> String {
        SCHEMA.to_owned()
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
            odd_values::find(self.open()?, request, has)
        }
    }

    fn first_beyond(
        &mut self,
        table: &TableName,
        key: &[&str],
        limits: &[Limit<'_>],
    ) -> Result<Vec<Problem>> {
        let measures =
            Measures { chars: "length({})", microseconds: None, has_exact_numbers: false };
        limits::first_beyond(self.open()?, &measures, table, key, limits)
    }

    fn outline(&mut self, request: &SchemaRequest) -> Result<Outline> {
        self.open()?.read(|connection| outline::give(connection, request))
    }

    fn plan_outlined(&mut self, tables: &[TableOutline]) -> Result<SchemaPlan> {
        Ok(outline::take(tables, &self.taken()?))
    }

    fn plan_like(&mut self, source: &Login, request: &SchemaRequest) -> Result<SchemaPlan> {
        let taken = self.taken()?;
        Database::open(source)?.read(|connection| like::plan(connection, request, &taken))
    }

    fn is_lenient(&self) -> bool {
        true
    }

    fn inventory(&mut self, _tables: &[TableName]) -> Result<Inventory> {
        self.open()?.read(inventory::take)
    }

    /// The file's own identity serves.
    fn set_beacon(&mut self) -> Result<u64> {
        let file = fs::metadata(&self.open()?.path).map_err(crate::Error::fatal)?;
        Ok(file.ino() ^ file.dev().rotate_left(40))
    }

    fn sees_beacon(&mut self, beacon: u64) -> Result<bool> {
        Ok(self.exists() && self.set_beacon()? == beacon)
    }

    fn run(&mut self, owner: &str, step: &Step) -> Result<()> {
        let database = self.open()?;
        database.connection.pragma_update(None, "cache_size", -CACHE_KIB)?;

        let outcome = database.write_with_sql(|database| {
            match Ledger::new(database, SCHEMA).add(owner, &step.ledger_item(), "") {
                Err(error) if error.fault == Fault::Duplicate => Ok(()),
                outcome => {
                    outcome.and_then(|()| Ok(database.connection.execute_batch(&step.sql)?))
                }
            }
        });
        outcome.map_err(|error| step.failed(error))
    }
}
