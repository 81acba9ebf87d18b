//! MySQL 8 and later, and MariaDB 10.6 and later: capture from the binlog, and batched apply.
//!
//! A MySQL database is a schema to OpenGG. The one that the address names holds OpenGG's own tables.

mod admin;
mod apply;
mod binding;
mod capture;
mod catalog;
mod client;
mod cutover;
mod ddl;
mod error;
mod extracted;
mod heartbeat;
mod origin;
mod query;
mod rights;
mod rows;
mod schema;
mod snapshot;
mod sql_text;
mod statement;
mod types;
mod values;
mod versioning;

use ogg_core::login::Login;
pub(crate) use schema::outlined::decimal_for;

use crate::{Admin, Among, Apply, Capture, CaptureSetup, CheckpointKey, Engine, Result, Selection};

pub(crate) struct Mysql;

pub(crate) fn is_engine_of(database: &ogg_core::schema::DatabaseDef) -> bool {
    ["MariaDB", "MySQL"].contains(&database.engine.as_str())
}

impl Engine for Mysql {
    fn admin(&self, login: &Login) -> Result<Box<dyn Admin>> {
        Ok(Box::new(admin::MysqlAdmin::connect(login)?))
    }

    fn capture(&self, login: &Login, setup: CaptureSetup) -> Result<Box<dyn Capture>> {
        Ok(Box::new(capture::BinlogCapture::start(login, setup)?))
    }

    fn apply(&self, login: &Login, checkpoint: CheckpointKey) -> Result<Box<dyn Apply>> {
        Ok(Box::new(apply::MysqlApply::connect(login, checkpoint)?))
    }

    fn fill(&self, login: &Login) -> Result<Box<dyn crate::Fill>> {
        Ok(Box::new(apply::MysqlFill::connect(login)?))
    }

    fn snapshot(&self, login: &Login, request: crate::SnapshotRequest) -> Result<crate::Snapshot> {
        snapshot::take(login, request, None, Among::Any(Vec::new()))
    }

    fn snapshot_for(
        &self,
        login: &Login,
        readers: usize,
        tables: &Selection,
        among: Among<'_>,
    ) -> Result<crate::Snapshot> {
        let request = crate::SnapshotRequest { readers, positioned: true };
        snapshot::take(login, request, Some(tables), among)
    }

    fn schema(&self, login: &Login) -> Result<Box<dyn crate::Schema>> {
        Ok(Box::new(schema::MysqlSchema::connect(login)?))
    }

    fn versioning(&self, login: &Login) -> Result<Box<dyn crate::Versioning>> {
        Ok(Box::new(versioning::MysqlVersioning::connect(login)?))
    }

    fn cutover(&self, login: &Login) -> Result<Box<dyn crate::Cutover>> {
        Ok(Box::new(cutover::MysqlCutover::connect(login)?))
    }
}
