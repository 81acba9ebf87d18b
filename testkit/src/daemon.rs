//! A database server's process, with its folder and its log.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use nix::sys::signal::Signal;

use crate::process::signal;
use crate::scratch::Scratch;
use crate::wait::wait_for;

#[derive(Debug)]
pub(crate) struct Daemon {
    title: String,
    data: Scratch,
    /// What ends it at once.
    last_signal: Signal,
    running: Mutex<Option<Child>>,
}

impl Daemon {
    pub fn new(title: String, data: Scratch, last_signal: Signal) -> Self {
        Self { title, data, last_signal, running: None.into() }
    }

    pub fn folder(&self) -> &Path {
        self.data.path()
    }

    pub fn log(&self) -> String {
        let bytes = fs::read(self.folder().join("log")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Returns once `is_ready` holds of the new process's id.
    pub fn start(&self, mut command: Command, is_ready: impl Fn(u32) -> bool) {
        let mut running = self.running();
        assert!(running.is_none(), "the server is running");

        let log = File::options().create(true).append(true).open(self.folder().join("log"));
        command.env_clear().current_dir(self.folder());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.expect("to open the log"));
        let process = running.insert(command.spawn().expect("to start the server"));

        wait_for(&format!("{} to start", self.title), || {
            let ended = process.try_wait().expect("to ask about our own child");
            assert!(ended.is_none(), "{} did not start:\n{}", self.title, self.log());
            is_ready(process.id())
        });
    }

    pub fn end(&self, how: Signal) {
        let mut running = self.running();

        if let Some(process) = running.as_mut()
            && process.try_wait().expect("to ask about our own child").is_none()
        {
            signal(process.id(), how);
            wait_for(&format!("{} to stop", self.title), || {
                !matches!(process.try_wait(), Ok(None))
            });
        }
        *running = None;
    }

    fn running(&self) -> MutexGuard<'_, Option<Child>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if thread::panicking() {
            crate::home::print_tail(&format!("The log of {}", self.title), &self.log());
        }
        self.end(self.last_signal);
    }
}
