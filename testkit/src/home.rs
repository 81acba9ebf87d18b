//! Drives the product as an operator does: commands into `ggsci`, parameter files in `dirprm`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use nix::sys::signal::Signal;

use crate::command::{Outcome, execute};
use crate::database::{Database, commit_marker};
use crate::groups::{ExtractGroup, ReplicatGroup};
use crate::port::Port;
use crate::process::{PROGRAMS, Process};
use crate::scratch::{Account, Scratch};
use crate::wait::{PATIENCE, assert_matches, holds_within, matches, wait_for};

const LOG_TAIL_LINES: usize = 25;

/// `OGG_BIN`, or else where Cargo has built the programs for this test or benchmark.
pub(crate) fn programs_folder() -> PathBuf {
    if let Some(folder) = env::var_os("OGG_BIN") {
        return fs::canonicalize(folder).expect("OGG_BIN to name a folder");
    }
    let ours = env::current_exe().expect("to know our own program");
    let folder = ours.ancestors().skip(1).find(|folder| !folder.ends_with("deps"));
    folder.expect("a program lies in a folder").to_owned()
}

pub fn program(name: &str) -> PathBuf {
    let path = programs_folder().join(name);
    assert!(path.exists(), "{} is missing: run cargo build", path.display());
    path
}

/// A home in a temporary folder. Dropping it kills the processes that work in it, and no others.
#[derive(Debug)]
pub struct Home {
    folder: Scratch,
    port: Port,
    environment: Vec<(String, OsString)>,
}

impl Home {
    /// An empty folder.
    pub fn empty() -> Self {
        let folder = Scratch::hosting(&PROGRAMS, Signal::SIGKILL, Account::Ours);
        Self { folder, port: Port::reserve(), environment: Vec::new() }
    }

    /// With its subdirectories, and Manager running.
    pub fn start() -> Self {
        Self::empty().with_manager("")
    }

    /// With EXT1 and REP1 running, for every table of the source's schema.
    #[track_caller]
    pub fn replicating(source: &dyn Database, target: &dyn Database) -> Self {
        let home = Self::start();
        home.add_groups(source, target);
        home.ggsci("START ER *");
        home
    }

    /// Sets a variable for every program that is started from now on.
    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Creates the subdirectories and starts Manager, with `parameters` after its PORT.
    #[track_caller]
    pub fn with_manager(self, parameters: &str) -> Self {
        self.ggsci("CREATE SUBDIRS");
        self.params("mgr", &format!("PORT {}\n{parameters}", self.port));
        self.ggsci("START MANAGER");
        self
    }

    /// Copies the files of another home over ours, as `cp -r` would.
    pub fn copy_from(&self, other: &Self) {
        Account::Ours.copy_into(other.path(), self.path());
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Reserved for Manager.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// Makes the folders on the way.
    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        let path = self.path().join(file);
        fs::create_dir_all(path.parent().expect("it is in the home")).expect("to make a folder");
        fs::write(path, contents).expect("to write in the home");
    }

    /// Empty if the file is missing.
    pub fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path().join(file)).unwrap_or_default()).into_owned()
    }

    /// The names in a folder of the home, in order.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path().join(folder)).expect("to list a folder").flatten();
        let mut names =
            Vec::from_iter(entries.map(|entry| entry.file_name().display().to_string()));
        names.sort();
        names
    }

    pub fn params(&self, group: &str, text: &str) {
        self.write(&format!("dirprm/{group}.prm"), format!("{text}\n"));
    }

    /// One of our programs, set to run in this home and out of the reach of the developer's own.
    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.current_dir(self.path()).env_clear().env("HOME", self.path());
        let folders = ["PATH", "PG_BIN"].map(|name| Some((name, env::var_os(name)?)));
        command.envs(folders.into_iter().flatten()).envs(self.environment.clone());
        command
    }

    #[track_caller]
    pub fn run(&self, name: &str, arguments: &[&str], input: impl Into<Vec<u8>>) -> Outcome {
        let mut command = self.command(name);
        command.args(arguments);

        let outcome = execute(command, input, PATIENCE * 2);
        assert!(!outcome.text.contains("panicked at"), "{name} panicked:\n{}", outcome.text);
        outcome
    }

    /// Gives each line to one `ggsci` as a `-c` command. It stops at the first error.
    #[track_caller]
    pub fn try_ggsci(&self, commands: &str) -> Outcome {
        let lines = commands.lines().map(str::trim).filter(|line| !line.is_empty());
        self.run("ggsci", &Vec::from_iter(lines.flat_map(|line| ["-c", line])), "")
    }

    /// The output of commands that must succeed.
    #[track_caller]
    pub fn ggsci(&self, commands: &str) -> String {
        self.try_ggsci(commands).expect_success(commands)
    }

    /// The output of commands that must end in an error.
    #[track_caller]
    pub fn ggsci_fails(&self, commands: &str) -> String {
        let Outcome { status, text } = self.try_ggsci(commands);
        assert_eq!(status, Some(1), "the status of: {commands}\n{text}");
        text
    }

    /// Waits for the output to match: checkpoints, counters and statuses follow what they report.
    #[track_caller]
    pub fn shows(&self, commands: &str, pattern: &str) -> String {
        let mut seen = String::new();
        holds_within(PATIENCE, || {
            seen = self.try_ggsci(commands).text;
            matches(pattern, &seen)
        });
        assert_matches(pattern, &seen);
        seen
    }

    pub fn log(&self) -> String {
        self.read("ggserr.log")
    }

    /// The ERROR lines of `ggserr.log`.
    pub fn errors(&self) -> String {
        Vec::from_iter(self.log().lines().filter(|line| line.contains(" ERROR "))).join("\n")
    }

    /// Waits for `ggserr.log` to match.
    #[track_caller]
    pub fn logs(&self, pattern: &str) {
        wait_for(&format!("/{pattern}/ in ggserr.log"), || matches(pattern, &self.log()));
    }

    /// Waits for the group to abend, and gives the errors.
    #[track_caller]
    pub fn abends(&self, group: &str) -> String {
        self.shows("INFO ALL", &format!(r"ABENDED\s+{}\b", group.to_uppercase()));
        self.errors()
    }

    /// Adds EXT1 and REP1, for every table of the source's schema.
    #[track_caller]
    pub fn add_groups(&self, source: &dyn Database, target: &dyn Database) {
        ExtractGroup::of(source).add(self);
        ReplicatGroup::of(source, target).add(self);
    }

    /// Like [`crate::catch_up`], but fails as soon as any group is ABENDED.
    #[track_caller]
    pub fn catch_up(&self, source: &dyn Database, target: &dyn Database) {
        let (arrived, mut session) = (commit_marker(source), target.session());

        wait_for("the marker row", || {
            holds_within(PATIENCE / 100, || session.run(&arrived) == "1") || {
                let groups = self.ggsci("INFO ALL");
                assert!(!groups.contains("ABENDED"), "{groups}\n{}", self.errors());
                false
            }
        });
    }

    pub fn processes(&self) -> Vec<Process> {
        Process::all_in(self.path())
    }

    /// The one process of a program such as `replicat`.
    #[track_caller]
    pub fn process(&self, program: &str) -> Process {
        let mut processes = self.processes();
        processes.retain(|process| process.program == program);

        assert_eq!(processes.len(), 1, "expected one {program}, found {processes:?}");
        processes.remove(0)
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        if thread::panicking() {
            print_tail("ggserr.log", &self.log());
        }
    }
}

/// Shows the end of a log that is about to be removed.
pub(crate) fn print_tail(title: &str, log: &str) {
    let skipped = log.lines().count().saturating_sub(LOG_TAIL_LINES);

    eprintln!("{title} ends with:");
    log.lines().skip(skipped).for_each(|line| eprintln!("    {line:.600}"));
}
