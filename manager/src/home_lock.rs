//! The lock under which groups and trails are added, moved and removed, and trail files purged.
//!
//! It is never held while a database is asked, so nobody waits long for it.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::time::Duration;

use ogg_core::files::{self, OnFile};
use ogg_core::home::{Home, Subdir};
use ogg_core::lock::Claim;

use crate::error::{Error, Result};
use crate::{Folder, wait};

pub const LOCK_WAIT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct HomeLock {
    _claim: Claim,
}

impl HomeLock {
    pub fn take(home: &Home) -> Result<Self> {
        complete_home(home)?;
        let path = home.lock_file();
        let claim = wait::until(LOCK_WAIT, || Ok(Claim::try_take(&path)?))?;

        Ok(Self { _claim: claim.ok_or(Error::Busy(path))? })
    }
}

/// Adds the folders that a home lacks. A folder that shows no sign of being one is left alone.
pub fn complete_home(home: &Home) -> Result<()> {
    if ![Subdir::Parameters, Subdir::Checkpoints].iter().any(|&sign| home.subdir(sign).is_dir()) {
        return Err(Error::NotAHome(home.root().to_owned()));
    }
    create_subdirs(home).map(drop)
}

pub fn create_subdirs(home: &Home) -> Result<Vec<Folder>> {
    let create = |subdir| {
        let path = home.subdir(subdir);
        let private = matches!(subdir, Subdir::Processes | Subdir::Credentials | Subdir::Wallet);

        let created =
            match DirBuilder::new().mode(if private { 0o700 } else { 0o777 }).create(&path) {
                Ok(()) => files::sync_folder_of(&path).map(|()| true),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    fs::read_dir(&path).map(|_| false).on_file("use the folder", &path)
                }
                Err(error) => Err(error).on_file("create", &path),
            }?;
        Ok(Folder { path, created })
    };
    Subdir::ALL.into_iter().map(create).collect()
}
