//! An Extract's run: open the trails, settle where the source goes on, and copy. After a passing
//! fault at either end it does all that again, from what the trails last confirmed.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use ogg_connectors::merges_transactions;
use ogg_core::checkpoint::{ExtractProgress, ExtractSource, OutputTrail, SourcePoint};
use ogg_core::message::{Code, Message};
use ogg_core::position::Csn;
use ogg_core::process::{Activity, Outage, PATIENCE, Pace, Process};
use ogg_core::time::Timestamp;
use ogg_mapping::Revision;
use ogg_params::{ExtractParams, TrailParams};
use ogg_pump::{Connection, Route};

use crate::actions::Actions;
use crate::copy::Copier;
use crate::error::{ExtractError, Result};
use crate::output::{self, Output, Standing};
use crate::sink::Sink;
use crate::source::{Definition, Place, Source};

pub struct Extract<'a> {
    process: &'a Process<ExtractProgress>,
    params: &'a ExtractParams,
    source: &'a dyn Source,
    /// Never ahead of what every trail has confirmed.
    progress: ExtractProgress,
    /// These two are in the order of `progress.trails`.
    named: Vec<&'a TrailParams>,
    counted: Vec<Option<Place>>,
    has_started: bool,
    has_read: bool,
    outage: Outage,
    is_waiting: bool,
}

impl<'a> Extract<'a> {
    pub fn new(
        process: &'a Process<ExtractProgress>,
        params: &'a ExtractParams,
        source: &'a dyn Source,
    ) -> Result<Self> {
        let mut progress = process.progress();
        progress.skip = process.options.skip.or(progress.skip);
        progress.jumps += u32::from(process.options.skip.is_some());
        let is_added =
            |it: &TrailParams| progress.trails.iter().any(|to| to.is(it.kind(), &it.name));

        if let Some(named) = params.trails.iter().find(|named| !is_added(named)) {
            let (at, kind, trail) = (named.at.clone(), named.kind(), named.name.clone());
            let group = process.group.name.clone();
            return Err(ExtractError::TrailNotAdded { at, kind, trail, group });
        }
        let named = progress.trails.iter().map(|added| parameters_of(added, params));
        let named = named.collect::<Result<Vec<_>>>()?;

        Ok(Self {
            process,
            params,
            source,
            progress,
            counted: vec![None; named.len()],
            named,
            has_started: false,
            has_read: false,
            outage: Outage::default(),
            is_waiting: false,
        })
    }

    /// Returns `Ok` only when asked to stop.
    pub fn run(mut self) -> Result<()> {
        let monitor = &self.process.monitor;
        let mut actions = Actions::new(self.process, self.params)?;

        while !monitor.stop_requested() {
            let Err(error) = self.attempt(&mut actions) else { continue };

            // A database that is away at the start is more often a mistake than an outage.
            let may_wait = match &error {
                ExtractError::Remote(_) => true,
                ExtractError::Source(cause) if cause.is_lock_wait() => true,
                _ => self.has_started,
            };
            if !(error.is_passing() && may_wait) {
                return Err(error);
            }
            self.show_waiting(Some(&error));
            self.start()?;
            self.outage.wait(monitor, &error);
        }
        Ok(actions.sql.stopping(&mut actions.connection)?)
    }

    fn attempt(&mut self, actions: &mut Actions<'a>) -> Result<()> {
        // All hosts are called first, so that one which is down leaves the other trails untouched.
        let connections = self.named.iter().map(|trail| connect(self.process, trail));
        let connections = connections.collect::<Result<Vec<_>>>()?;

        let Some(definition) = self.source.definition(&self.progress.read)? else {
            drop(connections);
            return self.await_source();
        };
        actions.open(&definition)?;
        let outputs = self.open_trails(connections, &definition, actions)?;
        actions.masks.meet(&definition.source.database, &self.source.check_tables()?)?;
        let mut feed = self.source.open(&self.progress.read, self.cuts())?;

        let mut copier = Copier::new(
            self.process,
            self.progress.clone(),
            outputs,
            actions,
            self.params.process.end,
        );
        let ending = copier.prepare(feed.as_mut()).and_then(|()| {
            self.show_waiting(None);
            self.start()?;
            copier.run(feed.as_mut())
        });
        (self.progress, self.counted) = copier.finish();
        ending
    }

    /// Waits for the first file of a pump's source trail.
    fn await_source(&mut self) -> Result<()> {
        let (monitor, mut pace) = (&self.process.monitor, Pace::default());
        self.show_waiting(None);
        self.start()?;
        monitor.live().activity = Activity::AtEof;

        while !monitor.stop_requested() && self.source.definition(&self.progress.read)?.is_none() {
            monitor.pause(PATIENCE);

            if pace.is_due(Instant::now(), || false) {
                self.process.save(self.progress.clone())?;
                pace = Pace::default();
            }
        }
        Ok(())
    }

    /// Recovers the trails, and moves the checkpoint to where they end. Their readers may have what
    /// lies past the old one, so that must not be written again.
    fn open_trails(
        &mut self,
        connections: Vec<Option<Connection>>,
        definition: &Definition,
        actions: &Actions<'_>,
    ) -> Result<Vec<Output<'a>>> {
        let mut progress = self.progress.clone();
        let (mut outputs, mut resumes) = (Vec::new(), Vec::new());

        for (index, connection) in connections.into_iter().enumerate() {
            let (state, named) = (&mut progress.trails[index], self.named[index]);
            let (source, storage) =
                (definition.source.clone(), output::storage(named, definition.key.clone()));
            let (sink, end, last) =
                Sink::open(connection, state, &self.process.group.name, source, storage)?;

            // What a kill kept from the checkpoint would come again under a CSN that no reader knows.
            let may_merge = merges_transactions(&definition.source.database)
                && progress.skip.is_some()
                && matches!(progress.source, ExtractSource::Log(_));
            let last = last.filter(|last| {
                !progress.repositioned || (may_merge && last.csn > progress.read.position.csn)
            });
            let resume = last.as_ref().map_or(&progress.read.position, |last| &last.resume);
            resumes.push((self.source.place(resume.csn, resume)?, resume.clone()));

            state.last = last.or(state.last.take());
            (state.written, state.written_at, state.roll_over) =
                (Some(end), Timestamp::now(), false);

            let written = state.last.as_ref().map(|last| self.source.place(last.csn, &last.resume));
            let standing = Standing { written: written.transpose()?, counted: self.counted[index] };
            outputs.push(Output::new(
                sink,
                state,
                standing,
                definition,
                actions.environment.clone(),
                named,
                &self.params.ddl,
            ));
        }

        if let Some((_, position)) = resumes.into_iter().min_by_key(|(place, _)| *place) {
            progress.read = SourcePoint { position, ..progress.read };
        }
        if !mem::replace(&mut self.has_read, true) {
            progress.startup = progress.read.clone();
        }
        progress.repositioned = false;

        self.process.save(progress.clone())?;
        self.progress = progress;
        Ok(outputs)
    }

    fn cuts(&self) -> Vec<Csn> {
        let ends = self.progress.trails.iter().filter_map(|trail| Some(trail.last.as_ref()?.csn));
        let mut cuts: Vec<_> = ends.filter(|&cut| cut > self.progress.read.position.csn).collect();
        cuts.sort();
        cuts.dedup();
        cuts
    }

    fn start(&mut self) -> Result<()> {
        if !mem::replace(&mut self.has_started, true) {
            // START's ATCSN must outlast a crash, even if no trail has been reached yet.
            self.process.save(self.progress.clone())?;
            Revision::of_extract(self.params).adopt(self.process)?;
            self.process.started()?;
        }
        Ok(())
    }

    /// Tells INFO why the group waits, or that it no longer does.
    fn show_waiting(&mut self, cause: Option<&ExtractError>) {
        let monitor = &self.process.monitor;

        if mem::replace(&mut self.is_waiting, cause.is_some()) && cause.is_none() {
            self.outage.reconnected(monitor);
        }
        let concerns = &mut monitor.live().concerns;
        concerns.retain(|concern| concern.code != Code::RECONNECTING);
        concerns.extend(cause.map(|cause| Message::warning(Code::RECONNECTING, cause)));
    }
}

/// `None` for a local trail.
pub fn connect(
    process: &Process<ExtractProgress>,
    trail: &TrailParams,
) -> Result<Option<Connection>> {
    let Some(remote) = &trail.remote else { return Ok(None) };
    let route =
        Route { host: remote.host.clone(), compress: remote.compress, timeout: remote.timeout };
    let monitor = Arc::clone(&process.monitor);
    let stopping = move || monitor.stop_requested();

    Ok(Some(Connection::new(&process.home, route, trail.name.clone(), stopping)?))
}

fn parameters_of<'a>(added: &OutputTrail, params: &'a ExtractParams) -> Result<&'a TrailParams> {
    let mut named = params.trails.iter().filter(|named| added.is(named.kind(), &named.name));

    match (named.next(), named.next()) {
        (Some(only), None) => Ok(only),
        (None, _) => {
            Err(ExtractError::TrailNotNamed { kind: added.kind, trail: added.name.clone() })
        }
        (_, Some(again)) => {
            Err(ExtractError::TrailNamedTwice { at: again.at.clone(), trail: again.name.clone() })
        }
    }
}
