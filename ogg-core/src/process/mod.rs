//! The life of a group's process, which Extract and Replicat share: lock, report, control socket,
//! checkpoint and exit.
//!
//! A run ends as STOPPED only if it was asked to stop. Every other end, a panic included, leaves
//! the group ABENDED, with the cause in its checkpoint, its report and the event log.

mod arguments;
mod detach;
mod errand;
mod gate;
mod monitor;
mod pace;
mod reporter;
mod retry;
mod silence;
mod status;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, fs, panic, process, thread};

pub use arguments::{Arguments, StartOptions, command_line};
pub use detach::detach;
pub use errand::Errand;
pub use gate::{Gate, Limit, Order, Standing};
pub use monitor::{
    Activity, CollisionSwitch, GroupReply, GroupRequest, Live, Monitor, OpenTransaction,
};
pub use pace::{IDLE_CHECKPOINT_INTERVAL, Pace};
pub use retry::Outage;
pub use silence::Peer;
pub use status::{GroupState, Status};

use crate::checkpoint::{Checkpoint, Phase, Progress};
use crate::control::Server;
use crate::files::FileError;
use crate::home::Home;
use crate::lock::Claim;
use crate::login::Secret;
use crate::message::{Code, Message};
use crate::names::{Group, GroupKind, GroupName};
use crate::report::{EventLog, Report};
use crate::state_file::StateError;
use crate::time::Timestamp;

/// The longest that a loop may block before it looks for a request to stop.
pub const PATIENCE: Duration = Duration::from_millis(100);

/// A command may hold the claim for a moment while it alters the group.
const CLAIM_WAIT: Duration = Duration::from_secs(2);

/// Reads from a parameter file the variables that it sets for its process.
pub type Variables = fn(&Path) -> Vec<(String, Secret)>;

/// The first checkpoint of a task that its parameter file describes in full, and that needs no ADD.
pub type Task<P> = fn(&Path, &GroupName) -> Option<P>;

/// An error that ends a run, with the message number to log it under.
pub trait Abend: Display {
    fn code(&self) -> Code;
}

#[derive(Debug, thiserror::Error)]
enum LaunchError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error("{0} does not exist. Create it with ADD {0}.")]
    NoSuchGroup(Group),
    #[error("{0} is already running.")]
    AlreadyRunning(Group),
}

/// A running group, as its loop sees it.
pub struct Process<P> {
    pub home: Home,
    pub group: Group,
    pub options: StartOptions,
    pub parameter_path: PathBuf,
    pub monitor: Arc<Monitor>,
    /// Only a Replicat heeds it.
    pub gate: Gate,
    checkpoint: Mutex<Checkpoint<P>>,
}

/// The whole of `main` for a group's program. `work` returns `Ok` only when asked to stop.
pub fn run<P: Progress, E: Abend>(
    variables: Variables,
    task: Task<P>,
    work: impl FnOnce(&Process<P>) -> Result<(), E>,
) -> ExitCode {
    let arguments = Arguments::from_command_line(P::KIND);
    let group = Group { kind: P::KIND, name: arguments.group.clone() };
    let launched = Home::enter().map_err(LaunchError::from).and_then(|home| {
        launch(&home, &group, arguments, variables, task).inspect_err(|error| {
            event_log(&home, &group).write(&Message::error(Code::CHECKPOINT_FAILED, error));
        })
    });

    let (process, _server, _claim) = match launched {
        Ok(launched) => launched,
        Err(error) => {
            eprintln!("ERROR: {error}");
            return ExitCode::FAILURE;
        }
    };

    match work(&process) {
        Ok(()) => process.end(None),
        Err(error) => process.end(Some(Message::error(error.code(), error))),
    }
}

fn launch<P: Progress>(
    home: &Home,
    group: &Group,
    arguments: Arguments,
    variables: Variables,
    task: Task<P>,
) -> Result<(Arc<Process<P>>, Server, Claim), LaunchError> {
    let mut new = None;

    if !home.checkpoint(group).exists() {
        // Groups of both kinds share their files' names.
        let is_free = !home.groups()?.iter().any(|other| other.name == group.name);
        let file = arguments.parameter_file.as_deref().filter(|_| is_free);
        let progress = file.and_then(|file| task(file, &group.name));
        let progress = progress.ok_or_else(|| LaunchError::NoSuchGroup(group.clone()))?;

        let (parameter_file, report_file) =
            (arguments.parameter_file.clone(), arguments.report_file.clone());
        new = Some(Checkpoint {
            parameter_file,
            report_file,
            ..Checkpoint::new(group.name.clone(), progress)
        });
    }
    let claim = claim(home, group)?;
    let mut checkpoint = Checkpoint::<P>::load(home, &group.name)?
        .or(new)
        .ok_or_else(|| LaunchError::NoSuchGroup(group.clone()))?;
    claim.mark_running()?;
    checkpoint.begin_run();
    checkpoint.save(home)?;

    let parameter_path =
        arguments.parameter_file.unwrap_or_else(|| checkpoint.parameter_path(home));

    for (name, value) in variables(&parameter_path) {
        // SAFETY: the process has one thread until it listens, below.
        #[allow(unsafe_code)]
        unsafe {
            env::set_var(name, value.reveal());
        }
    }
    let report_path = arguments.report_file.unwrap_or_else(|| checkpoint.report_path(home));
    let report = Report::begin(&report_path, component(group.kind), event_log(home, group))?;
    let process = Arc::new(Process {
        home: home.clone(),
        group: group.clone(),
        options: arguments.options,
        parameter_path,
        monitor: Arc::new(Monitor::new(report)),
        gate: Gate::new(home.gate_file(&group.name))?,
        checkpoint: Mutex::new(checkpoint),
    });

    let server = process.listen()?;
    Ok((process, server, claim))
}

fn claim(home: &Home, group: &Group) -> Result<Claim, LaunchError> {
    let path = home.process_file(group);
    let deadline = Instant::now() + CLAIM_WAIT;

    loop {
        if let Some(claim) = Claim::try_take(&path)? {
            return Ok(claim);
        }
        if Instant::now() > deadline {
            return Err(LaunchError::AlreadyRunning(group.clone()));
        }
        thread::sleep(Duration::from_millis(5));
    }
}

fn component(kind: GroupKind) -> &'static str {
    match kind {
        GroupKind::Extract => "Capture",
        GroupKind::Replicat => "Delivery",
    }
}

fn event_log(home: &Home, group: &Group) -> EventLog {
    EventLog::new(home, &format!("{}, {}.prm", component(group.kind), group.name.lower()))
}

impl<P: Progress> Process<P> {
    /// The checkpoint as it was last saved.
    pub fn progress(&self) -> P {
        self.checkpoint().progress.clone()
    }

    /// Makes `progress` the durable checkpoint.
    pub fn save(&self, progress: P) -> Result<(), FileError> {
        let mut checkpoint = self.checkpoint();
        let reading = progress.reading();

        if let Some(run) = checkpoint.runs.front_mut() {
            (run.source, run.end) = reading;
        }
        checkpoint.lag = self.monitor.current_lag();
        checkpoint.advance(progress);
        checkpoint.save(&self.home)
    }

    /// Echoes the parameter file, in which the caller has masked the passwords, to the report.
    pub fn announce(&self, masked_parameters: &str) {
        self.monitor.report.parameters(masked_parameters);
        self.say([Code::EXTRACT_STARTING, Code::REPLICAT_STARTING], "starting");
    }

    /// Says that the start has succeeded, which START is waiting to hear.
    pub fn started(&self) -> Result<(), FileError> {
        self.enter(Phase::Running)?;
        self.say([Code::EXTRACT_STARTED, Code::REPLICAT_STARTED], "started");
        Ok(())
    }

    /// Asks the loop to stop, because it has come to the `end` that its parameters set.
    pub fn reach_end(&self, end: Timestamp) {
        self.log(&Message::info(Code::END_REACHED, format_args!("Reached the END time, {end}.")));
        self.monitor.request_stop();
    }

    pub fn log(&self, message: &Message) {
        self.monitor.report.message(message);
    }

    /// Answers the control socket and signals, watches for silent servers, and turns a panic into an
    /// abend.
    fn listen(self: &Arc<Self>) -> Result<Server, FileError> {
        let monitor = Arc::clone(&self.monitor);
        // Without a handler a signal ends the process at once, which loses nothing.
        _ = ctrlc::set_handler(move || monitor.request_stop());

        let process = Arc::clone(self);
        panic::set_hook(Box::new(move |panic| {
            let text = format!("OpenGG has a bug, and stops to keep its checkpoint: {panic}");
            process.log(&Message::error(Code::INTERNAL_ERROR, text));
            process.log(&Message::error(Code::PROCESS_ABENDING, "PROCESS ABENDING."));
            process::exit(1);
        }));

        let process = Arc::clone(self);
        thread::spawn(move || {
            silence::watch(&process.monitor);
            process.force_stop();
        });

        let process = Arc::clone(self);
        Server::start(&self.home.socket(&self.group.name), move |request| {
            match request {
                GroupRequest::ForceStop => process.force_stop(),
                GroupRequest::Hold(order) => {
                    return process
                        .gate
                        .receive(order)
                        .map_or(GroupReply::Pending, GroupReply::Held);
                }
                _ => {}
            }
            process.monitor.answer(request)
        })
    }

    /// Ends the process wherever its loop is. That is as safe as a crash, but counts as a stop.
    fn force_stop(self: &Arc<Self>) {
        let process = Arc::clone(self);

        thread::spawn(move || {
            // Time for the reply to go out, and for a loop that is not stuck to stop by itself.
            thread::sleep(2 * PATIENCE);
            process.end(None);
            _ = fs::remove_file(process.home.socket(&process.group.name));
            process::exit(0);
        });
    }

    fn end(&self, abend: Option<Message>) -> ExitCode {
        self.monitor.report_statistics();

        let Some(abend) = abend else {
            _ = self.enter(Phase::Stopped);
            self.say([Code::EXTRACT_STOPPED, Code::REPLICAT_STOPPED], "stopped normally");
            return ExitCode::SUCCESS;
        };
        self.log(&abend);
        self.log(&Message::error(Code::PROCESS_ABENDING, "PROCESS ABENDING."));
        eprintln!("{abend}");

        // If this cannot be saved, the phase that stays also counts as an abend.
        _ = self.enter(Phase::Abended { cause: abend.text });
        ExitCode::FAILURE
    }

    fn enter(&self, phase: Phase) -> Result<(), FileError> {
        let mut checkpoint = self.checkpoint();

        if let Some(run) = checkpoint.runs.front_mut() {
            run.phase = phase;
        }
        checkpoint.save(&self.home)
    }

    fn say(&self, [for_extract, for_replicat]: [Code; 2], what: &str) {
        let code = match self.group.kind {
            GroupKind::Extract => for_extract,
            GroupKind::Replicat => for_replicat,
        };
        self.log(&Message::info(code, format!("{} {what}.", self.group)));
    }

    fn checkpoint(&self) -> MutexGuard<'_, Checkpoint<P>> {
        self.checkpoint.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
