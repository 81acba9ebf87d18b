//! Follows the trail on one connection: collects a batch, applies it, and does what is due after it.
//!
//! The collector may be a batch ahead of the target. Whenever the target has lost what it was given,
//! or another has moved its checkpoint, the collector goes back to that checkpoint.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use ogg_connectors::{Durability, Publish};
use ogg_core::checkpoint::{Skip, TaskState};
use ogg_core::message::{Code, Message};
use ogg_core::position::TrailPosition;
use ogg_core::process::{Activity, Order, PATIENCE};
use ogg_core::stats::{Counts, Flow};
use ogg_core::time::Timestamp;
use ogg_mapping::{Events, Watch};

use super::{Replicat, standing};
use crate::ReplicatError;
use crate::applier::{Applier, Outcome};
use crate::batch::Batch;
use crate::collector::{Collected, Collector, PassedOver, Skips};
use crate::ddl::Follower;
use crate::echoes::Echoes;

/// If the rest of a large transaction takes longer than this to come, its locks are given up.
const STARVED_AFTER: Duration = Duration::from_secs(30);

/// While the target is busy, the trail is looked at this often.
const READ_AHEAD_PAUSE: Duration = Duration::from_millis(10);

pub struct Course<'a, 'r> {
    run: &'r mut Replicat<'a>,
    applier: &'r mut Applier<'a>,
    collector: Collector<'a>,
    batch: Batch,
    last_work: Instant,
    /// The first parts of the open transaction were rolled back, as the rest did not come.
    is_starved: bool,
    /// The hold that the collector keeps to.
    obeyed: Option<Order>,
    /// The end of the last transaction whose events have discarded rows.
    discarded_up_to: Option<TrailPosition>,
}

impl<'a, 'r> Course<'a, 'r> {
    pub fn new(run: &'r mut Replicat<'a>, applier: &'r mut Applier<'a>) -> Self {
        let (params, progress) = (run.params, &run.progress);
        let mut collector = Collector::new(
            &params.process,
            &progress.trail,
            applier.applied(),
            skips(run, applier),
        );

        collector.loading.set(&progress.loading);
        collector.group_operations =
            params.process.group_operations.or_else(|| applier.target().outlet()?.batch_changes());
        collector.schema_behind = progress.schema_behind;
        collector.echoes = Echoes::new(params);
        collector.watch = Watch::of_replicat(params, run.environment(applier.target()));

        Self {
            run,
            applier,
            collector,
            batch: Batch::default(),
            last_work: Instant::now(),
            is_starved: false,
            obeyed: None,
            discarded_up_to: None,
        }
    }

    /// Returns `Ok` only when asked to stop.
    pub fn follow(mut self) -> Result<(), ReplicatError> {
        while !self.run.process.monitor.stop_requested() {
            self.obey_hold()?;
            let collected = self.collect()?;
            let events = self.take_events(collected)?;

            if self.apply(collected)? == Outcome::Rewind {
                self.rewind();
                continue;
            }
            if collected == Collected::UpToSchemaChange {
                self.change_schema()?;
            }
            if let Some(events) = events {
                self.perform(events)?;
            }
            self.keep_house()?;
            self.show(collected);
            self.save_if_due(collected)?;
            self.await_more(collected)?;
        }
        self.report();
        Ok(())
    }

    fn has_work(&self) -> bool {
        !self.batch.transactions.is_empty()
    }

    fn rewind(&mut self) {
        self.collector.rewind(self.applier.applied(), skips(self.run, self.applier));
    }

    fn obey_hold(&mut self) -> Result<(), ReplicatError> {
        let order = self.run.process.gate.order()?;

        if order != self.obeyed && !self.applier.is_between_parts() {
            if self.obeyed.is_some() {
                self.applier.reload()?;
            }
            (self.obeyed, self.is_starved) = (order, false);
            self.collector.limit = order.map(|order| order.limit);
            self.rewind();
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<Collected, ReplicatError> {
        let collected = self.collector.collect(&mut self.batch)?;
        let mut shared = self.applier.target().shared();

        if let Some(target) = &mut shared {
            target.set_origin(self.collector.source_node());
        }
        if collected == Collected::UpToStranger {
            self.collector.meet(shared.map_or(Ok(Vec::new()), |it| it.nodes())?);
        }
        Ok(collected)
    }

    fn take_events(&mut self, collected: Collected) -> Result<Option<Events<'a>>, ReplicatError> {
        let events = self.collector.events.take_if(|_| collected == Collected::UpToEvents);
        let Some(events) = events else { return Ok(None) };

        if self.applier.is_between_parts() && events.withholds_transaction() {
            self.applier.roll_back()?;
        }
        // Before the commit, so that no kill loses them, and only once if the batch is read again.
        let end = Some(self.collector.reached().read.position);

        if mem::replace(&mut self.discarded_up_to, end) != end {
            self.run.discards.keep_events(&events)?;
        }
        Ok(Some(events))
    }

    fn apply(&mut self, collected: Collected) -> Result<Outcome, ReplicatError> {
        if collected == Collected::Abandoned {
            self.is_starved = false;
            self.applier.roll_back()?;
            return Ok(Outcome::Applied);
        }
        if self.has_work() && mem::take(&mut self.is_starved) {
            return Ok(Outcome::Rewind);
        }
        let Self { collector, applier, batch, .. } = self;

        if matches!(collected, Collected::Some | Collected::All) && batch.is_of_backlog() {
            reading_ahead(collector, || applier.apply(batch))
        } else {
            applier.apply(batch)
        }
    }

    fn change_schema(&mut self) -> Result<(), ReplicatError> {
        let Some(due) = &self.collector.due.take() else { return Ok(()) };
        let (Replicat { process, params, discards, progress, .. }, applier) =
            (&mut *self.run, &mut *self.applier);

        Follower { process, params: &params.ddl, discards, progress, applier, due }.follow()?;

        self.collector.loading.set(&self.run.progress.loading);
        self.collector.note_step(self.applier.applied().step);
        Ok(())
    }

    fn perform(&mut self, events: Events<'_>) -> Result<(), ReplicatError> {
        self.run.save(self.applier)?;

        let Replicat { process, discards, .. } = *self.run;
        let mut discarded = BTreeMap::<_, Counts>::new();

        for (_, table, _) in events.discarded() {
            discarded.entry(&table.name).or_default().discards += 1;
        }
        for (table, counts) in discarded {
            let flow = Flow { output: None, source: table.clone(), target: table.clone() };

            process.monitor.count([(&flow, counts)]);
            process.log(&discards.warning(&flow, counts.discards));
        }
        Ok(events.perform(process)?)
    }

    fn keep_house(&mut self) -> Result<(), ReplicatError> {
        let is_between_parts = self.applier.is_between_parts();

        if !is_between_parts {
            self.run.sql.run_due(&mut self.applier.target())?;

            // Whoever has set a marker is waiting to read what came before it.
            let is_awaited = self.batch.heartbeats.iter().any(|(_, beat)| beat.is_marker());
            self.applier.publish(if is_awaited { Publish::All } else { Publish::Due })?;
        }

        if self.has_work() {
            self.last_work = Instant::now();
        } else if !is_between_parts {
            self.applier.move_to(self.collector.reached(), Durability::Visible)?;
        } else if self.last_work.elapsed() > STARVED_AFTER {
            self.applier.roll_back()?;
            self.is_starved = true;
        }
        Ok(())
    }

    fn show(&self, collected: Collected) {
        let (read, progress) = (self.applier.applied().read, &self.run.progress);
        let is_between_parts = self.applier.is_between_parts();
        let mut live = self.run.process.monitor.live();

        if is_between_parts {
            live.records_in_transaction += self.batch.changes.len() as u64;
        } else {
            live.records_in_transaction = 0;
        }
        if self.batch.transactions.last().is_some_and(|last| last.after.is_some()) {
            live.last_lag = read.time.map(|committed| Timestamp::now().since(committed));
        }
        live.activity = match collected {
            Collected::UpToLimit => Activity::Held,
            Collected::UpToDeferred => Activity::Deferring,
            Collected::All if !self.has_work() && !is_between_parts => Activity::AtEof,
            _ => Activity::Processing,
        };
        live.concerns = Vec::from_iter(progress.skip.map(Skip::concern));
        live.trails = vec![(progress.trail.clone(), read)];
    }

    fn save_if_due(&mut self, collected: Collected) -> Result<(), ReplicatError> {
        let skips_end = collected == Collected::UpToSkipsEnd;
        if skips_end {
            self.run.progress.skip = None;
        }
        let has_moved = || self.applier.applied().read != self.run.progress.read;
        let is_due = skips_end || self.run.pace.is_due(Instant::now(), has_moved);

        if is_due && !self.applier.is_between_parts() {
            self.run.save(self.applier)?;
            self.report();
        }
        Ok(())
    }

    /// Stands at a hold, ends the run or waits, if the trail has no more to give just now.
    fn await_more(&mut self, collected: Collected) -> Result<(), ReplicatError> {
        let process = self.run.process;
        let is_idle = collected == Collected::All && !self.has_work();
        let is_task = self.run.progress.task.is_some();

        if let Some(order) = self.obeyed.filter(|_| collected == Collected::UpToLimit) {
            let applied = self.applier.applied();
            self.applier.move_to(applied, Durability::Durable)?;
            process.gate.stand(order, standing(applied));
        } else if let Some(end) = self.run.params.process.end
            && (collected == Collected::UpToEnd || (is_idle && end.is_runtime))
        {
            process.reach_end(end.time);
        } else if is_idle && is_task && self.collector.has_read_a_whole_load() {
            self.run.progress.task = Some(TaskState::Finished);
            process.log(&Message::info(Code::LOAD_NOTICE, "The load is applied."));
            process.monitor.request_stop();
        } else if collected == Collected::UpToDeferred {
            process.monitor.pause(PATIENCE);
        } else if is_idle {
            self.collector.wait(PATIENCE);
        }
        Ok(())
    }

    fn report(&mut self) {
        let PassedOver { applied_before, skipped } = mem::take(&mut self.collector.passed_over);

        if applied_before > 0 {
            let text = format!(
                "Passed over {applied_before} transactions that were applied before. NOFILTERDUPTRANSACTIONS would apply them again."
            );
            self.run.process.log(&Message::info(Code::DUPLICATES_SKIPPED, text));
        }
        if skipped > 0 {
            self.run.process.log(&Message::warning(
                Code::TRANSACTIONS_SKIPPED,
                format!("Skipped {skipped} transactions, as asked."),
            ));
        }
    }
}

fn skips(run: &Replicat<'_>, applier: &Applier<'_>) -> Skips {
    let next_transaction = run.skip_at == Some(applier.applied().read.position);
    Skips { range: run.progress.skip, next_transaction }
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
