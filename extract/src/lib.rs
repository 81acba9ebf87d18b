//! Extract: moves a source's committed transactions into trails. It knows no engine.
//!
//! The order is always: sync the trails, save the checkpoint, acknowledge to the source. Readers may
//! go on as soon as the first is done, so a restart resumes after whatever its trails end with.

mod coverage;
mod error;
mod output;
mod run;

use std::process::ExitCode;

use ogg_core::checkpoint::ExtractProgress;
use ogg_core::credentials;
use ogg_core::process::{self, Process};
use ogg_params::ExtractParams;

use error::ExtractError;
use run::Extract;

/// The program `extract`.
pub fn main() -> ExitCode {
    process::run(extract)
}

fn extract(process: &Process<ExtractProgress>) -> Result<(), ExtractError> {
    let parsed = ExtractParams::load(&process.parameter_path, &process.group.name)?;
    process.announce(&parsed.masked_text);
    parsed.notices.iter().for_each(|notice| process.log(notice));

    let login = credentials::resolve(&process.home, &parsed.params.login)?;
    Extract::recover(process, login, &parsed.params)?.run()
}
