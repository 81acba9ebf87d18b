//! Replicat's loop: find the checkpoint row, then apply batches until asked to stop.
//!
//! A target's crash can take back commits that were only visible. So the checkpoint file, which
//! purge relies on, follows only positions that a durable commit has covered.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use ogg_connectors::{Apply, CheckpointKey, CheckpointRow, Durability, Publish};
use ogg_core::checkpoint::{CheckpointRowState, ReplicatProgress, Skip, TaskState};
use ogg_core::login::Login;
use ogg_core::message::{Code, Message};
use ogg_core::position::TrailPosition;
use ogg_core::process::{Activity, Outage, PATIENCE, Pace, Process, Standing};
use ogg_core::stats::{Counts, Flow};
use ogg_core::time::Timestamp;
use ogg_mapping::{Environment, Events, Revision, Standalone, Watch};
use ogg_params::ReplicatParams;

use crate::ReplicatError;
use crate::applier::{Applier, Outcome};
use crate::batch::Batch;
use crate::collector::{Collected, Collector, PassedOver, Skips};
use crate::ddl::Follower;
use crate::discards::DiscardFile;
use crate::echoes::Echoes;
use crate::heartbeats::HeartbeatWriter;
use crate::loading;
use crate::router::Router;

/// If the rest of a large transaction takes longer than this to come, its locks are given up.
const STARVED_AFTER: Duration = Duration::from_secs(30);

/// While the target is busy, the trail is looked at this often.
const READ_AHEAD_PAUSE: Duration = Duration::from_millis(10);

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
                let ending = self.follow(&mut applier);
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
            (row.read, row.step) = (self.progress.read, None);
        }
        if options.apply_duplicates {
            row.applied = None;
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

    /// Returns `Ok` only when asked to stop.
    fn follow(&mut self, applier: &mut Applier<'a>) -> Result<(), ReplicatError> {
        let steering = &self.params.process;
        let mut collector =
            Collector::new(steering, &self.progress.trail, applier.applied(), self.skips(applier));
        collector.loading.set(&self.progress.loading);
        collector.group_operations =
            steering.group_operations.or_else(|| applier.target().outlet()?.batch_changes());
        collector.schema_behind = self.progress.schema_behind;
        collector.echoes = Echoes::new(self.params);
        collector.watch = Watch::of_replicat(self.params, self.environment(applier.target()));
        let mut batch = Batch::default();
        let mut last_work = Instant::now();
        let mut starved = false;
        let mut obeyed = None;
        let mut discarded_up_to = None;

        while !self.process.monitor.stop_requested() {
            let order = self.process.gate.order()?;

            if order != obeyed && !applier.is_between_parts() {
                if obeyed.is_some() {
                    applier.reload()?;
                }
                (obeyed, starved) = (order, false);
                collector.limit = order.map(|order| order.limit);
                collector.rewind(applier.applied(), self.skips(applier));
            }
            let collected = collector.collect(&mut batch)?;

            if let Some(target) = applier.target().shared() {
                target.set_origin(collector.source_node());
            }
            if collected == Collected::UpToStranger {
                collector.meet(applier.target().shared().map_or(Ok(Vec::new()), |it| it.nodes())?);
            }
            let has_work = !batch.transactions.is_empty();
            let events = collector.events.take_if(|_| collected == Collected::UpToEvents);

            if applier.is_between_parts()
                && events.as_ref().is_some_and(Events::withholds_transaction)
            {
                applier.roll_back()?;
            }

            // Before the commit, so that no kill loses them, and only once if the batch is read again.
            if let Some(events) = &events {
                let end = Some(collector.reached().read.position);

                if mem::replace(&mut discarded_up_to, end) != end {
                    self.discards.keep_events(events)?;
                }
            }

            let outcome = if collected == Collected::Abandoned {
                starved = false;
                applier.roll_back().map(|()| Outcome::Applied)?
            } else if has_work && mem::take(&mut starved) {
                Outcome::Rewind
            } else if matches!(collected, Collected::Some | Collected::All) && batch.is_of_backlog()
            {
                reading_ahead(&mut collector, || applier.apply(&batch))?
            } else {
                applier.apply(&batch)?
            };
            if outcome == Outcome::Rewind {
                collector.rewind(applier.applied(), self.skips(applier));
                continue;
            }

            if let Some(due) = &collector.due.take_if(|_| collected == Collected::UpToSchemaChange)
            {
                let Self { process, params, discards, progress, .. } = self;
                Follower { process, params: &params.ddl, discards, progress, applier, due }
                    .follow()?;

                collector.loading.set(&self.progress.loading);
                collector.note_step(applier.applied().step);
            }
            if let Some(events) = events {
                self.perform(events, applier)?;
            }
            if !applier.is_between_parts() {
                self.sql.run_due(&mut applier.target())?;

                // Whoever has set a marker is waiting to read what came before it.
                let is_awaited = batch.heartbeats.iter().any(|(_, beat)| beat.is_marker());
                applier.publish(if is_awaited { Publish::All } else { Publish::Due })?;
            }

            if has_work {
                last_work = Instant::now();
            } else if !applier.is_between_parts() {
                applier.move_to(collector.reached(), Durability::Visible)?;
            } else if applier.is_between_parts() && last_work.elapsed() > STARVED_AFTER {
                starved = applier.roll_back().map(|()| true)?;
            }
            self.show(applier, &batch, collected);

            let skips_end = collected == Collected::UpToSkipsEnd;
            if skips_end {
                self.progress.skip = None;
            }
            let is_due =
                self.pace.is_due(Instant::now(), || applier.applied().read != self.progress.read);

            if (skips_end || is_due) && !applier.is_between_parts() {
                self.save(applier)?;
                self.report(mem::take(&mut collector.passed_over));
            }
            let is_idle = collected == Collected::All && !has_work;

            if let Some(order) = obeyed.filter(|_| collected == Collected::UpToLimit) {
                applier.move_to(applier.applied(), Durability::Durable)?;
                self.process.gate.stand(order, standing(applier.applied()));
            } else if let Some(end) = steering.end
                && (collected == Collected::UpToEnd || (is_idle && end.is_runtime))
            {
                self.process.reach_end(end.time);
            } else if is_idle && self.progress.task.is_some() && collector.has_read_a_whole_load() {
                self.progress.task = Some(TaskState::Finished);
                self.process.log(&Message::info(Code::LOAD_NOTICE, "The load is applied."));
                self.process.monitor.request_stop();
            } else if collected == Collected::UpToDeferred {
                self.process.monitor.pause(PATIENCE);
            } else if is_idle {
                collector.wait(PATIENCE);
            }
        }
        self.report(collector.passed_over);
        Ok(())
    }

    fn perform(
        &mut self,
        events: Events<'_>,
        applier: &mut Applier<'_>,
    ) -> Result<(), ReplicatError> {
        self.save(applier)?;

        let mut discarded = BTreeMap::<_, Counts>::new();

        for (_, table, _) in events.discarded() {
            discarded.entry(&table.name).or_default().discards += 1;
        }
        for (table, counts) in discarded {
            let flow = Flow { output: None, source: table.clone(), target: table.clone() };

            self.process.monitor.count([(&flow, counts)]);
            self.process.log(&self.discards.warning(&flow, counts.discards));
        }
        Ok(events.perform(self.process)?)
    }

    fn skips(&self, applier: &Applier<'_>) -> Skips {
        let next_transaction = self.skip_at == Some(applier.applied().read.position);
        Skips { range: self.progress.skip, next_transaction }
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

    fn show(&self, applier: &Applier<'_>, batch: &Batch, collected: Collected) {
        let read = applier.applied().read;
        let mut live = self.process.monitor.live();

        if applier.is_between_parts() {
            live.records_in_transaction += batch.changes.len() as u64;
        } else {
            live.records_in_transaction = 0;
        }
        if batch.transactions.last().is_some_and(|last| last.after.is_some()) {
            live.last_lag = read.time.map(|committed| Timestamp::now().since(committed));
        }
        let caught_up = collected == Collected::All
            && batch.transactions.is_empty()
            && !applier.is_between_parts();
        live.activity = match collected {
            Collected::UpToLimit => Activity::Held,
            Collected::UpToDeferred => Activity::Deferring,
            _ if caught_up => Activity::AtEof,
            _ => Activity::Processing,
        };
        live.concerns = Vec::from_iter(self.progress.skip.map(Skip::concern));
        live.trails = vec![(self.progress.trail.clone(), read)];
    }

    fn report(&self, PassedOver { applied_before, skipped }: PassedOver) {
        if applied_before > 0 {
            let text = format!(
                "Passed over {applied_before} transactions that were applied before. NOFILTERDUPTRANSACTIONS would apply them again."
            );
            self.process.log(&Message::info(Code::DUPLICATES_SKIPPED, text));
        }
        if skipped > 0 {
            self.process.log(&Message::warning(
                Code::TRANSACTIONS_SKIPPED,
                format!("Skipped {skipped} transactions, as asked."),
            ));
        }
    }
}

/// Reads the next batch while the target works on this one.
fn reading_ahead<T>(collector: &mut Collector<'_>, apply: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_applying, applied) = mpsc::channel::<()>();

        scope.spawn(move || {
            while collector.read_ahead()
                && applied.recv_timeout(READ_AHEAD_PAUSE) == Err(RecvTimeoutError::Timeout)
            {
            }
        });
        apply()
    })
}

fn standing(row: CheckpointRow) -> Standing {
    Standing { read: row.read, applied: row.applied.map(|it| (it.lineage, it.csn)) }
}
