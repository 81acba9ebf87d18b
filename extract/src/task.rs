//! A load task: an Extract that reads whole tables into files, and stops by itself.
//!
//! A start goes on with a load that has not finished, so that no crash can write it twice. After one
//! that has, it begins another.

use std::sync::Mutex;
use std::thread;

use ogg_core::checkpoint::{ExtractProgress, ExtractSource, OutputTrail, TableLoad};
use ogg_core::credentials;
use ogg_core::message::{Code, Message};
use ogg_core::names::GroupName;
use ogg_core::position::Seqno;
use ogg_core::process::{PATIENCE, Process};
use ogg_core::trail::TrailError;
use ogg_params::{ExtractParams, TrailParams};
use ogg_pump::{Connection, Errand, TaskStep};

use crate::error::{ExtractError, Result};
use crate::run::{Extract, connect};
use crate::source::Tables;

/// The other host takes up to a minute to notice that the last sender is gone.
const REMOVAL_TRIES: u32 = 700;

pub fn run(
    process: &Process<ExtractProgress>,
    params: &ExtractParams,
    mut state: TableLoad,
) -> Result<()> {
    let login = credentials::resolve(&process.home, &params.login)?;
    let earlier = process.progress();
    let has_same_files = earlier.trails.len() == params.trails.len()
        && earlier
            .trails
            .iter()
            .zip(&params.trails)
            .all(|(was, now)| was.is(now.kind(), &now.name));
    let is_written = TableLoad::is_end(&earlier.read.position);

    // What an interrupted load has written is of no use, unless its files may hold all of it.
    if state.is_finished
        || !has_same_files
        || (!is_written && params.trails.iter().all(is_purged_safely))
    {
        state = TableLoad::default();
        begin_anew(process, params, &state)?;
    }
    let tables = Tables { process, params, login, state: Mutex::new(state) };
    Extract::new(process, params, &tables)?.run()?;

    let (state, mut progress) = (tables.state().clone(), process.progress());
    progress.source = ExtractSource::Tables(state.clone());
    process.save(progress.clone())?;

    process.log(&match (state.is_finished, TableLoad::csn_of(&progress.read.position)) {
        (false, _) => Message::warning(Code::LOAD_NOTICE, "The load was stopped before its end. START finishes it."),
        (true, Some(csn)) => Message::info(
            Code::LOAD_NOTICE,
            format!("The load is complete as of CSN {csn}. Start the Replicat of its changes with AFTERCSN {csn}."),
        ),
        (true, None) => Message::info(
            Code::LOAD_NOTICE,
            "The load is complete. It has no CSN, so a Replicat of changes made meanwhile needs HANDLECOLLISIONS.",
        ),
    });

    // The files of a remote task were only its way there. If they stay, the next load removes them.
    for trail in params.trails.iter().filter(|trail| state.is_finished && task_of(trail).is_some())
    {
        _ = remove_files(process, trail);
    }
    Ok(())
}

fn task_of(trail: &TrailParams) -> Option<&GroupName> {
    trail.load.as_ref()?.task.as_ref()
}

/// Nobody reads a remote task's files before the load is known to be written.
fn is_purged_safely(trail: &TrailParams) -> bool {
    task_of(trail).is_some()
}

fn begin_anew(
    process: &Process<ExtractProgress>,
    params: &ExtractParams,
    state: &TableLoad,
) -> Result<()> {
    let mut progress = ExtractProgress::of_task(state.clone());

    for trail in &params.trails {
        let load = trail.load.clone().unwrap_or_default();

        if let (Some(group), Some(mut host)) = (&load.task, connect(process, trail)?) {
            host.run(Errand::Task(group.clone(), TaskStep::Expect))?;
        }
        if trail.remote.is_none()
            && let Some(header) =
                trail.name.first_header()?.filter(|it| it.writer != process.group.name)
        {
            let (at, trail) = (trail.at.clone(), trail.name.clone());
            return Err(ExtractError::ForeignFiles { at, trail, writer: header.writer });
        }
        if load.purge {
            remove_files(process, trail)?;
        }
        progress.trails.push(OutputTrail::new(
            trail.kind(),
            trail.name.clone(),
            load.megabytes,
            Seqno::default(),
        ));
    }
    Ok(process.save(progress)?)
}

fn remove_files(process: &Process<ExtractProgress>, trail: &TrailParams) -> Result<()> {
    let Some(mut host) = connect(process, trail)? else { return Ok(trail.name.remove_files()?) };

    for _ in 0..REMOVAL_TRIES {
        if host.run(Errand::Remove(process.group.name.clone()))? {
            return Ok(());
        }
        thread::sleep(PATIENCE);
    }
    Err(TrailError::Busy(trail.name.clone()).into())
}

/// The remote tasks that are applying the load.
pub struct Replicats(Vec<(GroupName, Connection)>);

impl Replicats {
    pub fn start(process: &Process<ExtractProgress>, params: &ExtractParams) -> Result<Self> {
        let mut started = Vec::new();

        for (trail, group) in params.trails.iter().filter_map(|it| Some((it, task_of(it)?))) {
            let Some(mut host) = connect(process, trail)? else { continue };

            host.run(Errand::Task(group.clone(), TaskStep::Start))?;
            started.push((group.clone(), host));
        }
        Ok(Self(started))
    }

    /// Each is asked, which also keeps its line open.
    pub fn have_finished(&mut self) -> Result<bool> {
        let mut all = true;

        for (group, host) in &mut self.0 {
            all &= host.run(Errand::Task(group.clone(), TaskStep::Await))?;
        }
        Ok(all)
    }
}
