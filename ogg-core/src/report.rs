//! Where messages go: the home's `ggserr.log`, and the report of the process that raised them.
//!
//! Both are bounded. Failing to write either never stops replication.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::files::{self, FileError, OnFile};
use crate::home::Home;
use crate::message::Message;
use crate::time::Timestamp;

/// At this size `ggserr.log` becomes `ggserr.log.1`, and the oldest of those is dropped.
const EVENT_LOG_BYTES_MAX: u64 = 10_000_000;
const OLD_EVENT_LOGS: u32 = 5;
const AGED_FILES: u32 = 10;
const RULE_WIDTH: usize = 71;

/// `ggserr.log`, which every process of a home appends whole lines to.
#[derive(Debug, Clone)]
pub struct EventLog {
    home: Home,
    origin: String,
}

impl EventLog {
    /// `component` says who is writing, such as `Capture, ext1.prm`.
    pub fn new(home: &Home, component: &str) -> Self {
        Self { home: home.clone(), origin: format!("OpenGG {component}:  ") }
    }

    pub fn write(&self, message: &Message) {
        _ = self.append(&(message.line(&self.origin) + "\n"));
    }

    fn append(&self, line: &str) -> io::Result<()> {
        let path = self.home.event_log();
        let mut file = files::private().append(true).create(true).open(&path)?;
        file.write_all(line.as_bytes())?;
        let ours = file.metadata()?;

        if ours.len() >= EVENT_LOG_BYTES_MAX {
            file.lock()?;
            // Another process may have done it while we waited for the lock.
            if fs::metadata(&path)?.ino() == ours.ino() {
                let numbered = |number: u32| path.with_added_extension(number.to_string());
                shift(&path, (1..=OLD_EVENT_LOGS).map(numbered).collect());
            }
        }
        Ok(())
    }
}

/// The name that `path` has after it is aged: `EXT1.rpt` becomes `EXT10.rpt`, then `EXT11.rpt`.
/// Where a group EXT10 has that name for its own file, it is `EXT1.0.rpt`.
pub fn aged_path(home: &Home, path: &Path, age: u32) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    let namesake = format!("{}{age}", name.display()).parse();
    let is_taken = namesake.is_ok_and(|it| home.group_named(&it).is_some());

    name.push(if is_taken { format!(".{age}") } else { age.to_string() });
    path.with_file_name(name).with_added_extension(path.extension().unwrap_or_default())
}

/// Ages `path` and its forerunners, and makes it anew.
pub fn create_aged(home: &Home, path: &Path) -> Result<File, FileError> {
    if path.exists() {
        shift(path, (0..AGED_FILES).map(|age| aged_path(home, path, age)).collect());
    }
    files::private().append(true).create(true).open(path).on_file("create", path)
}

/// Moves `newest` to the first of `older`, and each of those one place on.
fn shift(newest: &Path, mut older: Vec<PathBuf>) {
    older.insert(0, newest.to_owned());

    for pair in older.windows(2).rev() {
        _ = fs::rename(&pair[0], &pair[1]);
    }
}

/// The report of one run of a process. Its messages go to the event log too.
#[derive(Debug)]
pub struct Report {
    path: PathBuf,
    title: String,
    file: Mutex<File>,
    events: EventLog,
}

impl Report {
    /// Ages the last report, and begins one with a banner for `title`, such as `Capture`.
    pub fn begin(path: &Path, title: &str, events: EventLog) -> Result<Self, FileError> {
        let file = Mutex::new(create_aged(&events.home, path)?);
        let report = Self { path: path.to_owned(), title: title.to_owned(), file, events };
        report.banner("Starting");
        Ok(report)
    }

    /// Ages this report, and goes on in a new one.
    pub fn roll_over(&self) {
        if let Ok(file) = create_aged(&self.events.home, &self.path) {
            *self.file() = file;
            self.banner("Continuing");
        }
    }

    fn file(&self) -> MutexGuard<'_, File> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn banner(&self, event: &str) {
        let rule = "*".repeat(RULE_WIDTH);
        let centred = |text: String| format!("{text:^RULE_WIDTH$}").trim_end().to_owned();

        self.text(&format!(
            "{rule}\n{}\n{}\n\n{}\n{rule}\n\nOperating System: {} {}\nProcess id: {}\n",
            centred(format!("OpenGG {}", self.title)),
            centred(format!("Version {}", crate::VERSION)),
            centred(format!("{event} at {}", Timestamp::now())),
            std::env::consts::OS,
            std::env::consts::ARCH,
            std::process::id(),
        ));
    }

    /// Shows the parameter file, in which the caller has masked the passwords.
    pub fn parameters(&self, masked_text: &str) {
        self.heading("Running with the following parameters");
        self.text(masked_text.trim_end());
        self.heading("Run Time Messages");
    }

    pub fn heading(&self, title: &str) {
        let (rule, inner) = ("*".repeat(RULE_WIDTH), RULE_WIDTH - 4);
        self.text(&format!("\n{rule}\n**{title:^inner$}**\n{rule}\n"));
    }

    /// Adds lines to the report alone.
    pub fn text(&self, lines: &str) {
        _ = self.file().write_all(format!("{lines}\n").as_bytes());
    }

    pub fn message(&self, message: &Message) {
        self.text(&message.to_string());
        self.events.write(message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::Code;

    #[test]
    fn ten_old_reports_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let (home, path) = (Home::at(folder.path()).unwrap(), folder.path().join("EXT1.rpt"));
        (0..13).for_each(|run| write!(create_aged(&home, &path).unwrap(), "{run}").unwrap());

        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        assert_eq!(["EXT1.rpt", "EXT10.rpt", "EXT19.rpt"].map(read), ["12", "11", "2"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 11);
    }

    #[test]
    fn aging_spares_the_report_of_a_group_with_a_longer_name() {
        let folder = tempfile::tempdir().unwrap();
        let (home, path) = (Home::at(folder.path()).unwrap(), folder.path().join("REP1.rpt"));

        fs::create_dir(folder.path().join("dirchk")).unwrap();
        fs::write(folder.path().join("dirchk/REP10.cpr"), "").unwrap();
        fs::write(folder.path().join("REP10.rpt"), "its own").unwrap();
        (0..13).for_each(|run| write!(create_aged(&home, &path).unwrap(), "{run}").unwrap());

        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        assert_eq!(["REP10.rpt", "REP1.0.rpt", "REP11.rpt"].map(read), ["its own", "11", "10"]);
    }

    #[test]
    fn the_event_log_is_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path()).unwrap();
        let log = EventLog::new(&home, "Manager");

        for _ in 0..2 * OLD_EVENT_LOGS {
            File::create(home.event_log()).unwrap().set_len(EVENT_LOG_BYTES_MAX).unwrap();
            log.write(&Message::info(Code::MANAGER_STARTED, "full"));
        }
        log.write(&Message::info(Code::MANAGER_STARTED, "fresh"));

        assert_eq!(fs::read_to_string(home.event_log()).unwrap().lines().count(), 1);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count() as u32, OLD_EVENT_LOGS + 1);
    }
}
