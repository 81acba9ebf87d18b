//! Extract's loop: recover the trails, then copy events into them until asked to stop.
//!
//! Trails are synced as soon as the source has nothing more to say, so a lone commit goes out at
//! once and a backlog in large blocks. The checkpoint follows at leisure.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ogg_connectors::{Capture, CaptureSetup, Event};
use ogg_core::checkpoint::{ExtractProgress, SourcePoint};
use ogg_core::login::Login;
use ogg_core::message::{Code, Message};
use ogg_core::position::SourcePosition;
use ogg_core::process::{Activity, Outage, PATIENCE, Pace, Process};
use ogg_core::schema::SourceDef;
use ogg_core::time::Timestamp;
use ogg_core::trail::{Begin, Record};
use ogg_params::ExtractParams;

use crate::output::Output;
use crate::{ExtractError, coverage};

/// In a backlog, readers get what there is at least this often.
const SYNC_INTERVAL: Duration = Duration::from_millis(50);
const SURVEY_INTERVAL: Duration = Duration::from_secs(5);

/// A stop waits this long for the open transaction to end, and then abandons it.
const STOP_GRACE: Duration = Duration::from_secs(2);

pub struct Extract<'a> {
    process: &'a Process<ExtractProgress>,
    params: &'a ExtractParams,
    login: Login,
    /// `read` is the end of the last whole transaction. `trails` is kept by `outputs`.
    progress: ExtractProgress,
    outputs: Vec<Output>,
    transaction: Option<Begin>,
    records_in_transaction: u64,
    /// When the oldest commit that is not yet synced was written.
    unsynced_since: Option<Instant>,
    pace: Pace,
    surveyed: Instant,
}

impl<'a> Extract<'a> {
    /// Opens the trails, and settles where the source goes on.
    pub fn recover(
        process: &'a Process<ExtractProgress>,
        login: Login,
        params: &'a ExtractParams,
    ) -> Result<Self, ExtractError> {
        let mut progress = process.progress();
        let group = &process.group.name;

        if let Some(named) = params
            .trails
            .iter()
            .find(|it| !progress.trails.iter().any(|added| added.name.is_same_trail(&it.name)))
        {
            let (at, trail) = (named.at.clone(), named.name.clone());
            return Err(ExtractError::TrailNotAdded { at, trail, group: group.clone() });
        }
        let database = ogg_connectors::admin(&login)?.database().clone();
        let source = Arc::new(SourceDef { database, lineage: progress.lineage });
        let (mut outputs, mut resumes) = (Vec::new(), Vec::new());

        for state in progress.trails.iter().cloned() {
            let named = params.trails.iter().find(|named| named.name.is_same_trail(&state.name));
            let named = named.ok_or_else(|| ExtractError::TrailNotNamed(state.name.clone()))?;
            let (mut output, last_commit) =
                Output::open(state, group, source.clone(), params, named)?;

            resumes.push(match last_commit.filter(|_| !progress.repositioned) {
                Some(last) => {
                    output.state.last_csn = Some(last.csn);
                    last.resume
                }
                None => progress.read.position.clone(),
            });
            outputs.push(output);
        }

        if let Some(earliest) = resumes.into_iter().min_by_key(|resume| resume.csn) {
            progress.read.position = earliest;
        }
        progress.startup = progress.read.clone();
        progress.repositioned = false;
        progress.skip = process.options.skip.or(progress.skip);

        let mut extract = Self {
            process,
            params,
            login,
            progress,
            outputs,
            transaction: None,
            records_in_transaction: 0,
            unsynced_since: None,
            pace: Pace::default(),
            surveyed: Instant::now(),
        };
        extract.save()?;
        Ok(extract)
    }

    pub fn run(mut self) -> Result<(), ExtractError> {
        let monitor = &self.process.monitor;
        let mut connection = Ok(self.connect()?);
        let mut outage = Outage::default();
        self.process.started()?;

        loop {
            let ending = connection.and_then(|mut capture| self.follow(capture.as_mut()));

            match ending {
                // After a failed write or sync, the trails must be recovered before anything is saved.
                Err(error @ (ExtractError::Trail(_) | ExtractError::File(_))) => return Err(error),
                Err(error) => {
                    self.abandon()?;
                    self.save()?;

                    if !error.is_passing() {
                        return Err(error);
                    }
                    outage.wait(monitor, &error);
                }
                Ok(()) => return Ok(()),
            }
            if monitor.stop_requested() {
                return Ok(());
            }
            connection = self.connect().inspect(|_| outage.reconnected(monitor));
        }
    }

    fn connect(&mut self) -> Result<Box<dyn Capture>, ExtractError> {
        let resume = self.progress.read.position.clone();
        let mut cuts: Vec<_> =
            self.outputs.iter().filter_map(|output| output.state.last_csn).collect();
        cuts.retain(|&cut| cut > resume.csn);
        cuts.sort();
        cuts.dedup();

        let registration = self.progress.registration.clone();
        let tables = coverage::selection(self.params, coverage::all_specs(self.params));
        let mut capture = ogg_connectors::capture(
            &self.login,
            CaptureSetup { registration, resume, cuts, tables },
        )?;

        self.survey(capture.as_mut())?;
        self.save()?;
        Ok(capture)
    }

    /// Returns `Ok` only when asked to stop.
    fn follow(&mut self, capture: &mut dyn Capture) -> Result<(), ExtractError> {
        let monitor = &self.process.monitor;
        let mut stop_seen = None;

        loop {
            if monitor.stop_requested()
                && (self.transaction.is_none()
                    || stop_seen.get_or_insert_with(Instant::now).elapsed() > STOP_GRACE)
            {
                self.abandon()?;
                self.save()?;
                // If this is lost, the source only keeps a little more log.
                _ = capture.acknowledge(&self.progress.read.position);
                return Ok(());
            }

            let wait = if self.unsynced_since.is_some() { Duration::ZERO } else { PATIENCE };
            let idle = match capture.next(wait)? {
                Event::Record(Record::Commit(resume)) => self.commit(resume).map(|()| false)?,
                Event::Record(record) => {
                    self.take(&record)?;
                    continue;
                }
                Event::Reached(position) => {
                    self.progress.read = SourcePoint { position, time: Timestamp::now() };
                    false
                }
                Event::Idle => true,
            };
            self.keep_house(capture, idle)?;
        }
    }

    #[inline]
    fn take(&mut self, record: &Record<'_>) -> Result<(), ExtractError> {
        match record {
            Record::Table(id, table) => {
                self.outputs.iter_mut().try_for_each(|output| output.define(*id, table))?
            }
            Record::Begin(begin) => self.begin(*begin)?,
            Record::Heartbeat(heartbeat) => {
                let stamped =
                    Record::Heartbeat(heartbeat.extracted_by(&self.process.group.name).into());
                self.outputs.iter_mut().try_for_each(|output| output.change(&stamped))?
            }
            change => {
                self.records_in_transaction += 1;
                self.outputs.iter_mut().try_for_each(|output| output.change(change))?;
            }
        }
        Ok(())
    }

    fn begin(&mut self, begin: Begin) -> Result<(), ExtractError> {
        match self.progress.skip {
            Some(skip) if skip.covers(begin.csn, begin.committed) => {}
            ended => {
                if ended.is_some() {
                    self.progress.skip = None;
                    self.save()?;
                }
                self.outputs.iter_mut().for_each(|output| output.begin(begin));
            }
        }
        self.transaction = Some(begin);
        Ok(())
    }

    fn commit(&mut self, resume: SourcePosition) -> Result<(), ExtractError> {
        for output in &mut self.outputs {
            if output.commit(&resume)? && self.unsynced_since.is_none() {
                self.unsynced_since = Some(Instant::now());
            }
        }
        let time = self.transaction.take().map_or(self.progress.read.time, |begin| begin.committed);
        self.progress.read = SourcePoint { position: resume, time };
        self.records_in_transaction = 0;
        Ok(())
    }

    fn abandon(&mut self) -> Result<(), ExtractError> {
        (self.transaction, self.records_in_transaction) = (None, 0);
        Ok(self.outputs.iter_mut().try_for_each(Output::abandon)?)
    }

    /// Does whatever has come due.
    #[inline]
    fn keep_house(&mut self, capture: &mut dyn Capture, idle: bool) -> Result<(), ExtractError> {
        let now = Instant::now();

        if idle || self.unsynced_since.is_some_and(|since| now - since > SYNC_INTERVAL) {
            self.sync(idle)?;
        }
        if self.process.monitor.rollover_requested() {
            self.outputs.iter_mut().try_for_each(Output::roll_over)?;
            self.save()?;
            self.process
                .log(&Message::info(Code::TRAIL_ROLLED_OVER, "The trail goes on in a new file."));
            self.process.monitor.rollover_done();
        }
        if self.transaction.is_none() && now - self.surveyed > SURVEY_INTERVAL {
            self.survey(capture)?;
        }
        if self.pace.is_due(now, || self.process.progress().read != self.progress.read) {
            self.save()?;
            capture.acknowledge(&self.progress.read.position)?;
        }
        Ok(())
    }

    fn sync(&mut self, idle: bool) -> Result<(), ExtractError> {
        let monitor = &self.process.monitor;
        self.outputs.iter_mut().try_for_each(|output| output.sync(monitor))?;

        let mut live = monitor.live();
        if self.unsynced_since.take().is_some() {
            live.last_lag = Some(Timestamp::now().since(self.progress.read.time));
        }
        live.activity =
            if idle && self.transaction.is_none() { Activity::AtEof } else { Activity::Processing };
        live.source = Some(self.progress.read.clone());
        live.trails = self.outputs.iter().map(Output::write_point).collect();
        live.records_in_transaction = self.records_in_transaction;
        Ok(())
    }

    fn save(&mut self) -> Result<(), ExtractError> {
        let was_idle = self.process.monitor.live().activity == Activity::AtEof;
        self.sync(was_idle && self.unsynced_since.is_none())?;

        self.progress.trails = self.outputs.iter().map(|output| output.state.clone()).collect();
        self.process.save(self.progress.clone())?;
        self.pace = Pace::default();
        Ok(())
    }

    fn survey(&mut self, capture: &mut dyn Capture) -> Result<(), ExtractError> {
        let survey = capture.survey()?;
        let mut concerns = coverage::check(self.params, capture.database(), &survey.tables)?;
        concerns.extend(
            survey.notices.iter().map(|notice| Message::warning(Code::SOURCE_NOTICE, notice)),
        );

        let earlier =
            std::mem::replace(&mut self.process.monitor.live().concerns, concerns.clone());
        let earlier: HashSet<_> = earlier.into_iter().map(|concern| concern.text).collect();
        concerns
            .iter()
            .filter(|it| !earlier.contains(&it.text))
            .for_each(|concern| self.process.log(concern));

        self.progress.recovery = survey.retention.oldest;
        self.progress.retention = Some(survey.retention);
        self.surveyed = Instant::now();
        Ok(())
    }
}
