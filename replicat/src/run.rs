//! Replicat's run: find the checkpoint row, follow the trail from it, and do both again after an outage.
//!
//! A target's crash can take back commits that were only visible. So the checkpoint file, which
//! purge relies on, follows only positions that a durable commit has covered.

mod course;

use std::mem;

use ogg_connectors::{Apply, CheckpointKey, CheckpointRow, Durability, Publish};
use ogg_core::checkpoint::{CheckpointRowState, ReplicatProgress};
use ogg_core::login::Login;
use ogg_core::message::{Code, Message};
use ogg_core::position::TrailPosition;
use ogg_core::process::{Outage, Pace, Process, Standing};
use ogg_mapping::{Environment, Revision, Standalone};
use ogg_params::ReplicatParams;

use self::course::Course;
use crate::applier::Applier;
use crate::discards::DiscardFile;
use crate::heartbeats::HeartbeatWriter;
use crate::router::Router;
use crate::{ReplicatError, loading};

pub struct Replicat<'a> {
    process: &'a Process<ReplicatProgress>,
    params: &'a ReplicatParams,
    discards: &'a DiscardFile,
    login: Login,
    progress: ReplicatProgress,
    /// SKIPTRANSACTION holds at this position only, so that no reconnect can skip a second one.
    skip_at: Option<TrailPosition>,
    pace: Pace,
    sql: Standalone<'a>,
}

impl<'a> Replicat<'a> {
    pub fn new(
        process: &'a Process<ReplicatProgress>,
        login: Login,
        params: &'a ReplicatParams,
        discards: &'a DiscardFile,
    ) -> Self {
        let mut progress = process.progress();
        progress.skip = process.options.skip.or(progress.skip);

        let (pace, sql) = (Pace::default(), Standalone::new(&params.sql));
        Self { process, params, discards, login, progress, skip_at: None, pace, sql }
    }

    pub fn run(mut self) -> Result<(), ReplicatError> {
        let monitor = &self.process.monitor;
        let started = match self.start() {
            // A repair has just moved the row.
            Err(error) if error.is_fenced() => self.start(),
            started => started,
        };
        let mut outage = Outage::default();
        let Some(started) = self.await_target(started, &mut outage)? else { return Ok(()) };
        let mut connection = Ok(started);

        loop {
            let mut applied = CheckpointRow::default();

            let ending = connection.and_then(|mut applier| {
                let ending = Course::new(&mut self, &mut applier).follow();
                // Also after an abend, what was applied should show in the checkpoint file.
                let saved =
                    applier.roll_back().map_err(Into::into).and_then(|()| self.save(&mut applier));
                let saved = saved.and_then(|()| Ok(applier.publish(Publish::All)?));
                applied = applier.applied();
                ending.and(saved).and_then(|()| Ok(self.sql.stopping(&mut applier.target())?))
            });

            match ending {
                Err(error) if error.is_passing() => outage.wait(monitor, &error),
                Err(error) if error.is_fenced() && self.is_overtaken(applied) => {}
                ending => return ending,
            }
            if monitor.stop_requested() {
                return Ok(());
            }
            connection = self.connect().map(|(target, row)| self.applier(target, row));
            connection = connection.inspect(|_| outage.reconnected(monitor));
        }
    }

    /// A database that is away at a start is more often a mistake than an outage, but one that is
    /// locked is waited for, as is an outlet that is down. `None` if the group is stopped first.
    fn await_target(
        &mut self,
        mut started: Result<Applier<'a>, ReplicatError>,
        outage: &mut Outage,
    ) -> Result<Option<Applier<'a>>, ReplicatError> {
        let monitor = &self.process.monitor;
        let mut has_waited = false;

        while let Err(error) = &started
            && error.is_passing()
            && (error.is_lock_wait() || ogg_connectors::is_outlet(&self.login))
        {
            if !mem::replace(&mut has_waited, true) {
                self.process.started()?;
            }
            outage.wait(monitor, error);

            if monitor.stop_requested() {
                return Ok(None);
            }
            started = self.start().inspect(|_| outage.reconnected(monitor));
        }
        let applier = started?;

        if !has_waited {
            self.process.started()?;
        }
        Ok(Some(applier))
    }

    /// Whether a repair, and not another Replicat, has moved the row from `ours`.
    fn is_overtaken(&mut self, ours: CheckpointRow) -> bool {
        self.connect().is_ok_and(|(_, row)| {
            row.read.position == ours.read.position && row.applied != ours.applied
        })
    }

    /// Carries out what the operator has asked of this run.
    fn start(&mut self) -> Result<Applier<'a>, ReplicatError> {
        let options = self.process.options;
        let (mut target, found) = self.connect()?;
        self.router(target.as_ref()).check_targets(target.as_mut())?;
        Revision::of_replicat(self.params).adopt(self.process)?;

        let mut row = found;
        if self.progress.row == CheckpointRowState::Overruled {
            row.read = self.progress.read;

            // After a rewind, the transaction that was begun is still the first that is not passed over.
            row.step.take_if(|_| row.read.position > found.read.position);
        }
        if options.apply_duplicates {
            (row.applied, row.step) = (None, None);
        }
        let mut applier = self.applier(target, found);
        applier.move_to(row, Durability::Durable)?;

        self.progress.row = CheckpointRowState::Rules;
        self.progress.startup = row.read;
        self.skip_at = options.skip_transaction.then_some(row.read.position);
        self.save(&mut applier)?;

        self.progress.skip.inspect(|skip| self.process.log(&skip.concern()));
        Ok(applier)
    }

    fn connect(&mut self) -> Result<(Box<dyn Apply>, CheckpointRow), ReplicatError> {
        let group = &self.process.group.name;
        let key = CheckpointKey::of(&self.process.home, group, &self.progress);
        let mut target = ogg_connectors::apply(&self.login, key)?;
        self.sql.connected(&mut target.as_mut())?;

        let found = target.load_checkpoint()?;

        if let Some(text) = target.outlet().and_then(|outlet| outlet.warning()) {
            self.process.log(&Message::warning(Code::TARGET_NOTICE, text));
        }
        if found.is_none() {
            loading::refuse_unfinished_load(&self.login, group, &self.progress)?;
        }
        let row = match found {
            Some(row) => row,
            None if self.progress.row == CheckpointRowState::Rules => {
                return Err(ReplicatError::CheckpointRowGone(group.clone()));
            }
            None => {
                let row = CheckpointRow { read: self.progress.read, ..CheckpointRow::default() };
                target.create_checkpoint(&row).map(|()| row)?
            }
        };
        loading::refuse_missed_reloads(&self.login, group, &self.progress)?;
        Ok((target, row))
    }

    fn applier(&self, target: Box<dyn Apply>, row: CheckpointRow) -> Applier<'a> {
        let router = self.router(target.as_ref());
        Applier::new(
            target,
            router,
            HeartbeatWriter::new(self.process),
            self.process,
            self.discards,
            row,
        )
    }

    fn router(&self, target: &dyn Apply) -> Router<'a> {
        Router::new(self.params, self.environment(target), &self.process.monitor.report)
    }

    fn environment(&self, target: &dyn Apply) -> Environment {
        let general = ogg_mapping::environment(&self.process.home, Some(&self.process.group));
        Environment { database: Some(target.database().clone()), ..general }
    }

    fn save(&mut self, applier: &mut Applier<'_>) -> Result<(), ReplicatError> {
        let row = applier.applied();
        applier.move_to(row, Durability::Durable)?;

        self.progress.read = row.read;
        self.progress.last_csn = row.applied.map(|applied| applied.csn);
        let reached = self.progress.last_csn;
        self.progress.loading.retain(|table| table.through.is_none() || table.through > reached);
        self.progress.load_wanted.take_if(|_| self.progress.loading.is_empty());
        self.progress.schema_behind.take_if(|csn| Some(*csn) < reached);
        self.process.save(self.progress.clone())?;
        self.process.monitor.live().durable = Some(standing(row));
        self.pace = Pace::default();
        Ok(())
    }
}

fn standing(row: CheckpointRow) -> Standing {
    Standing { read: row.read, applied: row.applied.map(|it| (it.lineage, it.csn)) }
}
