//! Pins: trail files that purge keeps for someone who will read them again, but has no checkpoint.
//!
//! A pin lapses, so that one which is forgotten cannot fill the disk. Whoever reads after that must
//! be ready to find the files gone.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::checkpoint::TrailPoint;
use crate::files::{self, FileError, OnFile};
use crate::home::{Home, Subdir};
use crate::state_file::{self, StateError};
use crate::time::Timestamp;
use crate::trail::TrailName;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    /// As purge names it: `the last VERIFY of REP1`.
    pub keeper: String,
    pub trail: TrailName,
    pub from: TrailPoint,
    pub until: Timestamp,
}

impl Pin {
    /// `path` comes from [`Home::pin`].
    pub fn place(&self, path: &Path) -> Result<(), FileError> {
        state_file::save(path, self)
    }

    pub fn lift(path: &Path) -> Result<(), FileError> {
        files::remove(path).map(drop)
    }

    pub fn in_force(home: &Home) -> Result<Vec<Self>, StateError> {
        let folder = home.subdir(Subdir::Checkpoints);
        let entries = files::if_present(fs::read_dir(&folder).on_file("list", &folder))?;
        let mut pins = Vec::new();

        for entry in entries.into_iter().flatten() {
            let path = entry.on_file("list", &folder)?.path();

            if path.extension().is_some_and(|it| it == "pin") {
                pins.extend(state_file::load::<Self>(&path)?);
            }
        }
        pins.retain(|pin| pin.until > Timestamp::now());
        Ok(pins)
    }
}
