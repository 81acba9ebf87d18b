//! The processes that work in a home, as the kernel sees them.

use std::fs;
use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::wait::wait_for;

pub(crate) const PROGRAMS: [&str; 6] = ["ggsci", "mgr", "extract", "replicat", "loader", "logdump"];

/// The unit of the times in `/proc`, which Linux keeps fixed.
const CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process {
    /// Such as `mgr`.
    pub program: String,
    pub id: u32,
}

impl Process {
    /// Those of our programs that have `home` as their working directory, by name.
    pub(crate) fn all_in(home: &Path) -> Vec<Self> {
        let ours = |entry: fs::DirEntry| {
            let id = entry.file_name().to_str()?.parse().ok()?;
            fs::read_link(entry.path().join("cwd")).ok().filter(|folder| folder == home)?;

            let program = fs::read_to_string(entry.path().join("comm")).ok()?.trim().to_owned();
            PROGRAMS.contains(&program.as_str()).then_some(Self { program, id })
        };

        let entries = fs::read_dir("/proc").expect("to list /proc").flatten();
        let mut processes: Vec<_> = entries.filter_map(ours).collect();
        processes.sort();
        processes
    }

    /// Does nothing if the process has ended.
    pub fn signal(&self, which: Signal) {
        signal(self.id, which);
    }

    /// Sends SIGKILL, and returns once the process has let go of its files and locks.
    pub fn kill(&self) {
        self.signal(Signal::SIGKILL);
        wait_for("a killed process to end", || !self.is_running());
    }

    /// An ended process that nobody has waited for keeps one thread, as a zombie.
    pub fn is_running(&self) -> bool {
        fs::read_to_string(format!("/proc/{}/status", self.id))
            .is_ok_and(|status| !(status.contains("State:\tZ") && status.contains("Threads:\t1\n")))
    }

    pub fn resident_bytes(&self) -> u64 {
        self.memory("VmRSS")
    }

    pub fn peak_resident_bytes(&self) -> u64 {
        self.memory("VmHWM")
    }

    /// `None` if the process has ended.
    pub fn try_peak_resident_bytes(&self) -> Option<u64> {
        bytes_in(&fs::read_to_string(format!("/proc/{}/status", self.id)).ok()?, "VmHWM")
    }

    /// In user and kernel mode, by all threads.
    pub fn cpu_time(&self) -> Duration {
        let stat = self.read("stat");
        let times = stat.split(' ').skip(13).take(2);
        CLOCK_TICK * times.map(|ticks| ticks.parse::<u32>().expect("a number")).sum::<u32>()
    }

    /// As `ps` shows it to everyone.
    pub fn command_line(&self) -> String {
        self.read("cmdline").replace('\0', " ")
    }

    fn memory(&self, field: &str) -> u64 {
        bytes_in(&self.read("status"), field).unwrap_or_else(|| panic!("{self:?} has ended"))
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.id))
            .unwrap_or_else(|why| panic!("{self:?} has ended: {why}"))
    }
}

fn bytes_in(status: &str, field: &str) -> Option<u64> {
    let line = status.lines().find(|line| line.starts_with(field))?;
    Some(line.split_whitespace().nth(1)?.parse::<u64>().ok()? * 1024)
}

pub(crate) fn signal(id: u32, which: Signal) {
    let sent = kill(Pid::from_raw(id.cast_signed()), which);
    assert!(matches!(sent, Ok(()) | Err(Errno::ESRCH)), "cannot signal {id}: {sent:?}");
}
