//! PostgreSQL 12 and later: capture by logical replication with `pgoutput`, and set-based apply.
//!
//! ADD TRANDATA lists a table in the one publication that all Extracts of a database share, and
//! REGISTER EXTRACT makes a slot. Values travel in PostgreSQL's text form under pinned settings,
//! which is OpenGG's canonical form for every type but `bytea`.

mod admin;
mod apply;
mod capture;
mod catalog;
mod client;
mod cutover;
mod ddl;
mod error;
mod heartbeat;
mod origin;
mod query;
mod roster;
mod schema;
mod slot;
mod snapshot;
mod sql_text;
mod trust;
mod types;
mod versioning;

use ogg_core::login::Login;

use crate::{
    Admin, Apply, Capture, CaptureSetup, CheckpointKey, Cutover, Engine, Fill, Result, Schema,
    Snapshot, SnapshotRequest,
};

const PUBLICATION: &str = "opengg";

pub(crate) struct Postgres;

impl Engine for Postgres {
    fn admin(&self, login: &Login) -> Result<Box<dyn Admin>> {
        Ok(Box::new(admin::PostgresAdmin::connect(login)?))
    }

    fn capture(&self, login: &Login, setup: CaptureSetup) -> Result<Box<dyn Capture>> {
        Ok(Box::new(capture::PostgresCapture::start(login, setup)?))
    }

    fn apply(&self, login: &Login, checkpoint: CheckpointKey) -> Result<Box<dyn Apply>> {
        Ok(Box::new(apply::PostgresApply::connect(login, checkpoint)?))
    }

    fn snapshot(&self, login: &Login, request: SnapshotRequest) -> Result<Snapshot> {
        snapshot::take(login, request)
    }

    fn fill(&self, login: &Login) -> Result<Box<dyn Fill>> {
        Ok(Box::new(apply::PostgresFill::connect(login)?))
    }

    fn schema(&self, login: &Login) -> Result<Box<dyn Schema>> {
        Ok(Box::new(schema::PostgresSchema::connect(login)?))
    }

    fn versioning(&self, login: &Login) -> Result<Box<dyn crate::Versioning>> {
        Ok(Box::new(versioning::PostgresVersioning::connect(login)?))
    }

    fn cutover(&self, login: &Login) -> Result<Box<dyn Cutover>> {
        Ok(Box::new(cutover::PostgresCutover::connect(login)?))
    }
}
