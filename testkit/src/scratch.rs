//! Temporary folders that take their processes with them.
//!
//! Each has a janitor: a shell that cleans up when its pipe from us closes. The kernel closes that
//! pipe however we end, so a test that is interrupted or killed leaves as little as one that passes.

use std::env;
use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use nix::sys::signal::Signal;
use nix::sys::statvfs::statvfs;
use nix::unistd::{Uid, User};

use crate::home::programs_folder;

const MEMORY_FOLDER: &str = "/dev/shm";
const MEMORY_FREE_BYTES_MIN: u64 = 4 << 30;

/// Where many small files are made and removed quickest: in memory, if there is plenty of room.
pub(crate) fn quick_folder() -> PathBuf {
    let free_bytes =
        statvfs(MEMORY_FOLDER).map_or(0, |it| it.blocks_available() * it.fragment_size());
    if free_bytes >= MEMORY_FREE_BYTES_MIN { MEMORY_FOLDER.into() } else { env::temp_dir() }
}

/// A server's data folder for others to copy. It is made once, and kept with the build.
pub(crate) fn template(installation: &impl Hash, make: impl FnOnce(&Path)) -> PathBuf {
    static MAKING: Mutex<()> = Mutex::new(());
    let _making = MAKING.lock().unwrap_or_else(PoisonError::into_inner);

    let mut hasher = DefaultHasher::new();
    installation.hash(&mut hasher);
    let cache = programs_folder().join("clusters");
    let template = cache.join(format!("{:x}", hasher.finish()));

    if !template.exists() {
        let account = Account::unprivileged();
        let made = Scratch::hosting_in(&quick_folder(), &[], Signal::SIGKILL, account);
        make(made.path());

        fs::create_dir_all(&cache).expect("to make a folder in the build");
        let copy = tempfile::tempdir_in(&cache).expect("to make a folder in the build");
        Account::Ours.copy_into(made.path(), copy.path());

        // Another process may have been quicker.
        let renamed = fs::rename(copy.path(), &template);
        assert!(template.exists(), "cannot make {}: {renamed:?}", template.display());
    }
    template
}

/// Who runs a process or owns a file.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Account {
    Ours,
    Other { user: u32, group: u32 },
}

impl Account {
    /// Database servers refuse to run as root.
    pub fn unprivileged() -> Self {
        if !Uid::effective().is_root() {
            return Self::Ours;
        }
        let nobody = User::from_name("nobody").ok().flatten().expect("a user named nobody");
        Self::Other { user: nobody.uid.as_raw(), group: nobody.gid.as_raw() }
    }

    pub fn command(self, program: &Path) -> Command {
        let mut command = Command::new(program);
        if let Self::Other { user, group } = self {
            command.uid(user).gid(group);
        }
        command.current_dir("/");
        command
    }

    pub fn give(self, path: &Path) {
        if let Self::Other { user, group } = self {
            chown(path, Some(user), Some(group)).expect("root may give a file away");
        }
    }

    /// Copies the contents of one folder into another, which exists, and gives the copies away.
    pub fn copy_into(self, from: &Path, to: &Path) {
        for entry in fs::read_dir(from).expect("to list a folder") {
            let entry = entry.expect("to list a folder");
            let (kind, copy) = (entry.file_type().expect("a type"), to.join(entry.file_name()));

            if kind.is_dir() {
                fs::create_dir_all(&copy).expect("to make a folder");
                self.copy_into(&entry.path(), &copy);
            } else if kind.is_file() {
                fs::copy(entry.path(), &copy).expect("to copy a file");
            } else {
                continue;
            }
            self.give(&copy);
        }
    }
}

#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    janitor: Child,
}

impl Scratch {
    pub fn new() -> Self {
        Self::hosting(&[], Signal::SIGKILL, Account::Ours)
    }

    /// Those of `programs` that have the folder as their working directory end with it, by `signal`.
    pub(crate) fn hosting(programs: &[&str], signal: Signal, owner: Account) -> Self {
        Self::hosting_in(&env::temp_dir(), programs, signal, owner)
    }

    pub(crate) fn hosting_in(
        parent: &Path,
        programs: &[&str],
        signal: Signal,
        owner: Account,
    ) -> Self {
        let mut builder = tempfile::Builder::new();
        builder.prefix("ogg").permissions(Permissions::from_mode(0o700));
        let folder = builder.tempdir_in(parent).expect("a folder");
        let path = fs::canonicalize(folder.keep()).expect("it was just made");
        owner.give(&path);

        let janitor = owner
            .command(Path::new("/bin/bash"))
            .args(["-c", include_str!("janitor.sh"), "janitor"])
            .env_clear()
            .arg(&path)
            .arg(signal.as_str().trim_start_matches("SIG"))
            .args(programs)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0) // Out of the reach of Ctrl-C.
            .spawn()
            .expect("to start a shell");

        Self { path, janitor }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes the janitor's input first.
        self.janitor.wait().expect("to wait for our own child");
    }
}
