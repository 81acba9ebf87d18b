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
mod error;
mod heartbeat;
mod query;
mod roster;
mod slot;
mod types;

use ogg_core::login::Login;

use crate::{Admin, Apply, Capture, CaptureSetup, CheckpointKey, Engine, Result};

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
}
