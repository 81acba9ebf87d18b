//! File locks, which the kernel releases however a process ends. They alone tell who runs.
//!
//! A lock file has two independent locks. The *claim* gives one holder the right to change what the
//! file stands for. The *running mark* is added by a process that runs as that thing, and lets
//! anyone learn its process id from the kernel without disturbing it.

use std::fs::File;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

use crate::files::{self, FileError, OnFile};

const CLAIM_BYTE: libc::off_t = 0;
const RUNNING_BYTE: libc::off_t = 1;

/// Held until dropped. Threads of one process exclude each other as processes do.
#[derive(Debug)]
pub struct Claim {
    file: File,
    path: PathBuf,
}

impl Claim {
    /// `None` if someone else holds it. The file is created if it is missing.
    pub fn try_take(path: &Path) -> Result<Option<Self>, FileError> {
        let file = files::private()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
            .on_file("open", path)?;

        match fcntl(&file, FcntlArg::F_OFD_SETLK(&write_lock(CLAIM_BYTE))) {
            Ok(_) => Ok(Some(Self { file, path: path.to_owned() })),
            Err(Errno::EAGAIN | Errno::EACCES) => Ok(None),
            Err(errno) => Err(errno).on_file("lock", path),
        }
    }

    /// Shows this process to `running_process`. It must never open the file a second time, nor ask
    /// about itself: closing any descriptor of the file takes the mark away.
    pub fn mark_running(&self) -> Result<(), FileError> {
        fcntl(&self.file, FcntlArg::F_SETLK(&write_lock(RUNNING_BYTE)))
            .map(drop)
            .on_file("lock", &self.path)
    }

    pub fn file(&self) -> &File {
        &self.file
    }
}

/// Closing the file is not enough: a child that another thread is starting shares the claim until
/// it executes its program. The mark goes first, so that the next holder can set its own.
impl Drop for Claim {
    fn drop(&mut self) {
        let unlock = |byte| libc::flock { l_type: libc::F_UNLCK as _, ..write_lock(byte) };

        fcntl(&self.file, FcntlArg::F_SETLK(&unlock(RUNNING_BYTE))).ok();
        fcntl(&self.file, FcntlArg::F_OFD_SETLK(&unlock(CLAIM_BYTE))).ok();
    }
}

/// The id of the other process that has marked `path`, if there is one.
pub fn running_process(path: &Path) -> Result<Option<u32>, FileError> {
    let Some(file) = files::if_present(File::open(path).on_file("open", path))? else {
        return Ok(None);
    };
    let mut lock = write_lock(RUNNING_BYTE);
    fcntl(&file, FcntlArg::F_GETLK(&mut lock)).on_file("test the lock on", path)?;

    Ok((lock.l_type != libc::F_UNLCK as libc::c_short).then_some(lock.l_pid.unsigned_abs()))
}

/// Whether anybody, in any process, holds the claim on `path`. Never ask of a file that this
/// process has marked.
pub fn is_claimed(path: &Path) -> Result<bool, FileError> {
    let Some(file) = files::if_present(File::open(path).on_file("open", path))? else {
        return Ok(false);
    };
    let mut lock = write_lock(CLAIM_BYTE);
    fcntl(&file, FcntlArg::F_OFD_GETLK(&mut lock)).on_file("test the lock on", path)?;

    Ok(lock.l_type != libc::F_UNLCK as libc::c_short)
}

fn write_lock(byte: libc::off_t) -> libc::flock {
    libc::flock {
        l_type: libc::F_WRLCK as libc::c_short,
        l_whence: libc::SEEK_SET as libc::c_short,
        l_start: byte,
        l_len: 1,
        l_pid: 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_claim_is_free_while_a_copy_of_its_descriptor_lives_on() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let claim = Claim::try_take(file.path()).unwrap().unwrap();
        let _inherited = claim.file().try_clone().unwrap();

        assert!(Claim::try_take(file.path()).unwrap().is_none());
        drop(claim);
        assert!(Claim::try_take(file.path()).unwrap().is_some());
    }
}
