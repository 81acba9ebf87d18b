//! MySQL 8 and later, and MariaDB 10.6 and later: capture from the binlog, and batched apply.
//!
//! A MySQL database is a schema to OpenGG. The one that the address names holds OpenGG's own tables.

#![allow(dead_code, unused_imports)]

mod catalog;
mod client;
mod error;
mod types;
mod values;

use ogg_core::login::Login;

use crate::{Admin, Apply, Capture, CaptureSetup, CheckpointKey, Engine, Result};
use error::MyError;

pub(crate) struct Mysql;

impl Engine for Mysql {
    fn admin(&self, _login: &Login) -> Result<Box<dyn Admin>> {
        Err(MyError::Unsupported("DBLOGIN").into())
    }

    fn capture(&self, _login: &Login, _setup: CaptureSetup) -> Result<Box<dyn Capture>> {
        Err(MyError::Unsupported("Capture").into())
    }

    fn apply(&self, _login: &Login, _checkpoint: CheckpointKey) -> Result<Box<dyn Apply>> {
        Err(MyError::Unsupported("Apply").into())
    }
}
