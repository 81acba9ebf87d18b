//! Extract: moves a source's committed transactions into trails, on this host or on others. It
//! knows no engine. A pump is an Extract whose source is a trail.
//!
//! The order is always: sync the trails, save the checkpoint, acknowledge to the source. Readers may
//! go on as soon as the first is done, so a restart resumes after whatever its trails end with.

mod actions;
mod adrift;
mod copy;
mod coverage;
mod ddl;
mod error;
mod loops;
mod output;
mod run;
mod sink;
mod source;
mod tables;
mod tally;
mod task;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use ogg_core::checkpoint::{ExtractProgress, ExtractSource, TableLoad};
use ogg_core::credentials;
use ogg_core::files::OnFile;
use ogg_core::home::Subdir;
use ogg_core::names::GroupName;
use ogg_core::process::{self, Process};
use ogg_params::{ExtractParams, FileKind, describes_task};

use error::{ExtractError, Result};
use run::Extract;
use source::{Log, Source, Trail};

/// The program `extract`.
pub fn main() -> ExitCode {
    let task = |file: &Path, _: &GroupName| {
        describes_task(file, FileKind::Extract)
            .then(|| ExtractProgress::of_task(TableLoad::default()))
    };
    process::run(ogg_params::variables_set_in, task, extract)
}

fn extract(process: &Process<ExtractProgress>) -> Result<()> {
    let (path, group) = (&process.parameter_path, &process.group.name);
    let source = process.progress().source;

    let loaded = match source {
        ExtractSource::Log(_) | ExtractSource::Tables(_) => ExtractParams::load(path, group),
        ExtractSource::Trail(_) => ExtractParams::load_for_pump(path, group),
    };
    let Some(params) = &ogg_checkparams::begin(process, loaded, |it| &it.process)? else {
        return Ok(());
    };

    let source: Box<dyn Source> = match source {
        ExtractSource::Tables(state) => return task::run(process, params, state),
        _ if params.is_for_task() => {
            return Err(ExtractError::NotATask(group.clone()));
        }
        ExtractSource::Log(state) => {
            let login = credentials::resolve(&process.home, &params.login)?;
            let spill_folder = params.cache_directory.clone();
            let spill_folder =
                spill_folder.unwrap_or_else(|| process.home.subdir(Subdir::Temporary));

            // Now, rather than when the first large transaction comes.
            fs::create_dir_all(&spill_folder).on_file("create", &spill_folder)?;
            let memo_file = process.home.memo(group);
            Box::new(Log { group, params, login, spill_folder, memo_file, state })
        }
        ExtractSource::Trail(name) => Box::new(Trail { group, params, name }),
    };
    Extract::new(process, params, source.as_ref())?.run()
}
