//! The Manager process: supervision, purge, periodic reports, and the port that peers send to.
//!
//! It holds nothing that replication cannot recover. Groups outlive it, and all that it knows of them
//! can be read again from the home, so it may be killed at any moment. When idle, every thread is
//! blocked.

mod console;
mod heartbeats;
mod jobs;
mod launch;
mod loads;
mod port;
mod reports;
mod restarts;
mod supervisor;
mod tombstones;
mod watch;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use nix::unistd::gethostname;
use ogg_core::control::Server;
use ogg_core::home::Home;
use ogg_core::lock::{self, Claim};
use ogg_core::message::{Code, Message};
use ogg_core::report::{EventLog, Report};
use ogg_core::time::Timestamp;
use ogg_params::{HttpParams, ManagerParams, ParamError, Parsed};
use ogg_pump::{Inflow, Receiver};
use serde::Serialize;

pub use self::console::Console;
use self::console::{ConsoleSlot, OpenConsole};
use self::launch::Options;
pub use self::launch::command_line;
use self::port::Port;
use self::supervisor::Supervisor;
use crate::error::{Error, Result};
use crate::link::{self, ManagerRequest};
use crate::purge::Purger;
use crate::{Child, Effect, ManagerInfo, Outcome, PerGroup, PurgeReport, home_lock, wait};

/// A Manager that has just ended may have the claim a moment longer.
const CLAIM_WAIT: Duration = Duration::from_secs(2);

/// What every part of the process shares.
struct Manager {
    home: Home,
    params: ManagerParams,
    parameter_path: PathBuf,
    /// The same file as it was last read. Only its restart and purge rules count.
    rules: Mutex<Arc<ManagerParams>>,
    log: Arc<Log>,
    receiver: Receiver,
    supervisor: Supervisor,
    purger: Purger,
    console: ConsoleSlot,
    heartbeats: heartbeats::Running,
}

#[derive(Debug)]
struct Log {
    report: Report,
    to_stderr: bool,
}

impl Log {
    fn write(&self, message: &Message) {
        self.report.message(message);

        if self.to_stderr {
            _ = writeln!(io::stderr(), "{message}");
        }
    }
}

enum Shutdown {
    Command,
    Signal,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ManagerReply {
    Started(PerGroup<Effect>),
    Children(Vec<Child>),
    Purge(Outcome<PurgeReport>),
    Tried(Outcome<()>),
    Inflows(Vec<Inflow>),
    Console(Outcome<Option<String>>),
    Done,
}

/// The whole of `mgr`.
pub fn main(console: OpenConsole) -> ExitCode {
    let options = Options::from_command_line();

    if !options.foreground {
        ogg_core::process::detach();
    }
    match Home::enter().map_err(Error::from).and_then(|home| run(home, &options, console)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            _ = writeln!(io::stderr(), "ERROR: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(home: Home, options: &Options, console: OpenConsole) -> Result<()> {
    home_lock::complete_home(&home)?;
    let claim = claim(&home)?;

    let (end, shutdown) = mpsc::channel();
    let on_signal = end.clone();
    // Without a handler a signal ends the process at once, which loses nothing.
    _ = ctrlc::set_handler(move || _ = on_signal.send(Shutdown::Signal));

    let manager = Arc::new(Manager::configure(home, options, console)?);
    let (home, port) = (&manager.home, manager.params.port);
    let answering = Arc::clone(&manager);
    let server =
        Server::start(&home.manager_socket(), move |request| answering.answer(request, &end))?;
    manager.receiver.refresh().map_err(|error| Error::Port(error.to_string()))?;

    manager
        .log
        .write(&Message::info(Code::MANAGER_STARTED, format!("Manager started (port {port}).")));
    jobs::begin(&manager);
    manager.start_heartbeats();

    let host = gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let info = link::THIS_MANAGER.get_or_init(|| ManagerInfo {
        pid: process::id(),
        host,
        port,
        started: Timestamp::now(),
    });
    _ = manager.serve_console(&manager.params.http);
    link::publish(home, &claim, info)?;

    let shutdown = shutdown.recv();
    manager.supervisor.close();
    manager.stop_heartbeats();
    _ = manager.serve_console(&HttpParams::default());

    if options.foreground && matches!(shutdown, Ok(Shutdown::Signal)) {
        manager.stop_groups()?;
    }
    manager.log.write(&Message::info(Code::MANAGER_STOPPED, "Manager stopped."));
    drop(server);
    Ok(())
}

fn claim(home: &Home) -> Result<Claim> {
    let path = home.manager_process_file();
    let claim = wait::until(CLAIM_WAIT, || match lock::running_process(&path)? {
        Some(_) => Err(Error::ManagerRunning),
        None => Ok(Claim::try_take(&path)?),
    })?;

    claim.ok_or(Error::ManagerRunning)
}

impl Manager {
    /// A home without `mgr.prm` runs on the defaults. Another file that was named must exist.
    fn configure(home: Home, options: &Options, console: OpenConsole) -> Result<Self> {
        let report_path = options.report_file.clone().unwrap_or_else(|| home.manager_report());
        let report =
            Report::begin(&report_path, "Manager", EventLog::new(&home, "Manager, mgr.prm"))?;
        let usual = home.manager_parameters();

        let parsed = match ManagerParams::load(options.parameter_file.as_ref().unwrap_or(&usual)) {
            Err(ParamError::Missing(path)) if path == usual => Parsed {
                params: ManagerParams::default(),
                masked_text: String::new(),
                notices: Vec::new(),
            },
            loaded => loaded.inspect_err(|error| {
                report.message(&Message::error(Code::BAD_PARAMETERS, error))
            })?,
        };
        report.parameters(&parsed.masked_text);

        let log = Arc::new(Log { report, to_stderr: options.foreground });
        parsed.notices.iter().for_each(|notice| log.write(notice));

        let purger = Purger::new(home.clone());
        let rules = parsed.params.access_rules.clone();
        let port = Port { home: home.clone(), rules, log: Arc::clone(&log) };
        let receiver = Receiver::new(home.clone(), parsed.params.port, port);

        Ok(Self {
            home,
            rules: Mutex::new(Arc::new(parsed.params.clone())),
            params: parsed.params,
            parameter_path: options.parameter_file.clone().unwrap_or(usual),
            log,
            supervisor: Supervisor::default(),
            heartbeats: heartbeats::Running::default(),
            receiver,
            purger,
            console: ConsoleSlot::new(console),
        })
    }

    fn rules(&self) -> Arc<ManagerParams> {
        Arc::clone(&self.rules.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn reload_rules(self: &Arc<Self>) -> Result<()> {
        let params = ManagerParams::load(&self.parameter_path)?.params;

        *self.rules.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(params);
        self.schedule_purges();
        Ok(())
    }

    fn answer(self: &Arc<Self>, request: ManagerRequest, end: &Sender<Shutdown>) -> ManagerReply {
        match request {
            ManagerRequest::Start { groups, options } => {
                ManagerReply::Started(wait::all_at_once(groups, |group| self.start(group, options)))
            }
            ManagerRequest::Children => {
                ManagerReply::Children(self.supervisor.children(&self.home))
            }
            ManagerRequest::Purge { remove: true } => {
                ManagerReply::Purge(self.purge(&self.rules().purge_rules).into())
            }
            ManagerRequest::Purge { remove: false } => {
                let rules = &self.rules().purge_rules;
                ManagerReply::Purge(self.purger.explain(rules, rules).into())
            }
            ManagerRequest::PurgeBy { task, remove } => {
                ManagerReply::Purge(self.purge_by(&task, remove).into())
            }
            ManagerRequest::Console { reload: true } => {
                ManagerReply::Console(self.reload_console().into())
            }
            ManagerRequest::Console { reload: false } => {
                ManagerReply::Console(Outcome::Ok(self.console.link()))
            }
            ManagerRequest::ReloadHeartbeats => {
                self.start_heartbeats();
                ManagerReply::Done
            }
            ManagerRequest::PeersChanged => ManagerReply::Tried(self.receiver.refresh().into()),
            ManagerRequest::ReloadRules => ManagerReply::Tried(self.reload_rules().into()),
            ManagerRequest::Inflows => ManagerReply::Inflows(self.receiver.inflows()),
            ManagerRequest::WatchJob(replicat) => {
                self.watch_job(replicat);
                ManagerReply::Done
            }
            ManagerRequest::Stop => {
                _ = end.send(Shutdown::Command);
                ManagerReply::Done
            }
        }
    }
}
