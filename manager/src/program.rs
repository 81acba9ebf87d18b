//! Starting OpenGG's other programs, and holding on to a process that someone else started.

use std::env;
use std::fs;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use ogg_core::files::{self, FileError, OnFile};
use ogg_core::home::Home;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

/// Prepares the program that lies beside this one. It gets none of the caller's pipes: its standard
/// error goes to the file `output`, where it can still be read if the program dies at once.
pub fn command(home: &Home, program: &str, output: &Path) -> Result<Command, FileError> {
    let this = env::current_exe().on_file("find", Path::new(program))?;
    let output = files::private()
        .write(true)
        .create(true)
        .truncate(true)
        .open(output)
        .on_file("create", output)?;

    let mut command = Command::new(this.with_file_name(program));
    command.current_dir(home.root()).env("OGG_HOME", home.root());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(output);
    Ok(command)
}

pub fn spawn(command: &mut Command) -> Result<std::process::Child, FileError> {
    command.spawn().on_file("run", Path::new(command.get_program()))
}

/// Why a program ended, in its own words if it left any.
pub fn last_words(output: &Path, status: io::Result<ExitStatus>) -> String {
    let said = fs::read_to_string(output).unwrap_or_default();

    match (said.trim(), status) {
        ("", Ok(status)) => format!("Its process ended with {status}."),
        ("", Err(error)) => format!("Its process was lost: {error}."),
        (said, _) => said.strip_prefix("ERROR: ").unwrap_or(said).to_owned(),
    }
}

/// One process. Unlike its id, this never comes to mean another.
#[derive(Debug)]
pub struct ProcessHandle(OwnedFd);

impl ProcessHandle {
    /// It fails for a process that is gone, and for the id 0 that one in another container shows.
    pub fn open(pid: u32) -> io::Result<Self> {
        let pid = i32::try_from(pid).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::NotFound)?;
        Ok(Self(pidfd_open(pid, PidfdFlags::empty())?))
    }

    /// Whether it has ended. It waits up to `limit` for that, and costs nothing meanwhile.
    pub fn has_ended_within(&self, limit: Duration) -> bool {
        let limit = PollTimeout::try_from(limit).unwrap_or(PollTimeout::MAX);
        poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], limit)
            .is_ok_and(|ready| ready > 0)
    }

    pub fn kill(&self) -> io::Result<()> {
        Ok(pidfd_send_signal(&self.0, Signal::KILL)?)
    }
}
