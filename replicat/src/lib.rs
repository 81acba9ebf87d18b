//! Replicat: applies a trail to a target, exactly once. It knows no engine.
//!
//! Whole transactions are collected into a batch, each row's changes are folded into one, and the
//! batch commits together with the checkpoint row. That row is the only truth about what has been
//! applied: after any doubt, Replicat reads it again and goes on from there.

mod applier;
mod batch;
mod cascade;
mod collector;
mod discards;
mod error;
mod fold;
mod guard;
mod handler;
mod heartbeats;
mod loading;
mod mapped;
mod router;
mod run;
mod writes;

use std::process::ExitCode;

use ogg_core::checkpoint::ReplicatProgress;
use ogg_core::credentials;
use ogg_core::process::{self, Process};
use ogg_params::ReplicatParams;

use discards::DiscardFile;
use error::ReplicatError;
use run::Replicat;

/// The program `replicat`.
pub fn main() -> ExitCode {
    process::run(ogg_params::variables_set_in, replicat)
}

fn replicat(process: &Process<ReplicatProgress>) -> Result<(), ReplicatError> {
    let loaded = ReplicatParams::load(&process.parameter_path, &process.group.name);
    let Some(params) = ogg_checkparams::begin(process, loaded, |it| &it.process)? else {
        return Ok(());
    };

    if let Some(replication) = process.progress().awaits_load {
        return Err(ReplicatError::AwaitsLoad(replication));
    }
    let login = credentials::resolve(&process.home, &params.login)?;
    let discards = DiscardFile::open(process, &params.discards)?;
    Replicat::new(process, login, &params, &discards).run()
}
