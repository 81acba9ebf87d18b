//! SQLite, which has no log to read: triggers keep one in the database itself.
//!
//! `triggers` says what is logged and `history` how that becomes changes. `docs/sqlite.md` is the
//! operator's view.

mod admin;
mod apply;
mod capture;
mod catalog;
mod change_log;
mod conflicts;
mod cutover;
mod database;
mod ddl;
mod entries;
mod error;
mod fill;
mod heartbeat;
mod history;
mod install;
mod matching;
mod origin;
mod query;
mod schema;
mod shape;
mod shared;
mod sifting;
mod sightings;
mod snapshot;
mod sql_text;
mod triggers;
mod value;
mod versioning;
mod watch;
mod writer;

use ogg_core::login::Login;

use crate::{
    Admin, Apply, Capture, CaptureSetup, CheckpointKey, Cutover, Engine, Fill, Result, Schema,
    Snapshot, SnapshotRequest,
};
use database::Database;

pub(crate) const NAME: &str = "SQLite";

pub(crate) struct Sqlite;

impl Engine for Sqlite {
    fn admin(&self, login: &Login) -> Result<Box<dyn Admin>> {
        Ok(Box::new(admin::SqliteAdmin::new(Database::open(login)?)))
    }

    fn capture(&self, login: &Login, setup: CaptureSetup) -> Result<Box<dyn Capture>> {
        Ok(Box::new(capture::SqliteCapture::start(Database::open(login)?, setup)?))
    }

    fn apply(&self, login: &Login, checkpoint: CheckpointKey) -> Result<Box<dyn Apply>> {
        Ok(Box::new(apply::SqliteApply::new(Database::open(login)?, checkpoint)?))
    }

    fn snapshot(&self, login: &Login, request: SnapshotRequest) -> Result<Snapshot> {
        snapshot::take(login, request)
    }

    fn fill(&self, login: &Login) -> Result<Box<dyn Fill>> {
        Ok(Box::new(fill::SqliteFill::connect(login)?))
    }

    fn schema(&self, login: &Login) -> Result<Box<dyn Schema>> {
        Ok(Box::new(schema::SqliteSchema::new(login)))
    }

    fn versioning(&self, login: &Login) -> Result<Box<dyn crate::Versioning>> {
        Ok(Box::new(versioning::SqliteVersioning::new(login)))
    }

    fn cutover(&self, login: &Login) -> Result<Box<dyn Cutover>> {
        Ok(Box::new(cutover::SqliteCutover { database: Database::open(login)? }))
    }
}
