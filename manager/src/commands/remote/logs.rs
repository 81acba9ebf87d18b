//! The ends of the event log, of reports and of discard files.

use std::path::PathBuf;

use ogg_core::checkpoint::ReplicatProgress;
use ogg_core::home::Home;
use ogg_core::report::aged_path;
use ogg_params::{Discards, ReplicatParams};

use crate::commands::view::{EndOfFile, end_of_file};
use crate::error::Result;
use crate::group::{self, Standing};
use crate::{LogFile, RemoteReply};

const END_BYTES: u64 = 1 << 20;

/// A file that does not exist is empty.
pub fn end_of(home: &Home, log: &LogFile) -> Result<RemoteReply> {
    let EndOfFile { text, is_cut } =
        end_of_file(&path_of(home, log)?, END_BYTES)?.unwrap_or_default();
    Ok(RemoteReply::Log { text, is_cut })
}

fn path_of(home: &Home, log: &LogFile) -> Result<PathBuf> {
    Ok(match log {
        LogFile::Events => home.event_log(),
        LogFile::Report(group, age) => {
            let current = Standing::read(home, group)?.report_path;
            age.map(|age| aged_path(home, &current, age)).unwrap_or(current)
        }
        LogFile::Discards(name) => {
            let parameters =
                group::checkpoint::<ReplicatProgress>(home, name)?.parameter_path(home);

            match ReplicatParams::load(&parameters, name).map(|parsed| parsed.params.discards) {
                Ok(Discards::Named { path, .. }) => path,
                _ => home.discards(name),
            }
        }
    })
}
