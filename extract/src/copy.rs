//! Extract's loop: copies events into open trails until it is asked to stop or something fails.
//!
//! Trails are flushed as soon as the source has nothing more to say, so a lone commit goes out at
//! once and a backlog in large blocks. The loop does not wait for another host: it notes how far it
//! had read when it asked for confirmation, and that becomes its progress when all have answered.

use std::collections::HashSet;
use std::mem;
use std::time::{Duration, Instant};

use ogg_core::checkpoint::{ExtractProgress, OutputTrail, Skip, SourcePoint, TrailPoint};
use ogg_core::message::{Code, Message};
use ogg_core::position::SourcePosition;
use ogg_core::process::{Activity, PATIENCE, Pace, Process};
use ogg_core::time::Timestamp;
use ogg_core::trail::{Begin, LastCommit, Record, TrailName};
use ogg_mapping::{Events, Watch};
use ogg_params::End;

use crate::actions::Actions;
use crate::adrift::Adrift;
use crate::error::{ExtractError, Result};
use crate::output::Output;
use crate::source::{Event, Feed, Place};

/// In a backlog, readers get what there is at least this often.
const FLUSH_INTERVAL: Duration = Duration::from_millis(50);
const SURVEY_INTERVAL: Duration = Duration::from_secs(5);

/// A stop waits this long for the open transaction to end, and then abandons it.
const STOP_GRACE: Duration = Duration::from_secs(2);

/// A long transaction is interrupted this often, so that every host hears from the group.
const RECORDS_BETWEEN_CHORES: u64 = 1024;

/// How far the loop had come when it asked the trails for confirmation.
struct Question {
    read: SourcePoint,
    lasts: Vec<Option<LastCommit>>,
}

pub struct Copier<'a, 'r> {
    process: &'a Process<ExtractProgress>,
    /// What every trail has confirmed. Only this is ever saved.
    progress: ExtractProgress,
    question: Option<Question>,
    /// The end of the last whole transaction.
    read: SourcePoint,
    outputs: Vec<Output<'a>>,
    actions: &'r mut Actions<'a>,
    end: Option<End>,
    transaction: Option<Begin>,
    records_in_transaction: u64,
    adrift: Adrift,
    /// When the oldest commit that is not yet flushed was written.
    unflushed_since: Option<Instant>,
    pace: Pace,
    surveyed: Instant,
}

impl<'a, 'r> Copier<'a, 'r> {
    pub fn new(
        process: &'a Process<ExtractProgress>,
        progress: ExtractProgress,
        outputs: Vec<Output<'a>>,
        actions: &'r mut Actions<'a>,
        end: Option<End>,
    ) -> Self {
        let mut outputs = outputs;
        outputs.iter_mut().for_each(|it| it.takes_versions = actions.loops.params.takes_versions);

        Self {
            process,
            read: progress.read.clone(),
            progress,
            question: None,
            outputs,
            actions,
            end,
            transaction: None,
            records_in_transaction: 0,
            adrift: Adrift::default(),
            unflushed_since: None,
            pace: Pace::default(),
            surveyed: Instant::now(),
        }
    }

    /// Finds what would make a start fail.
    pub fn prepare(&mut self, feed: &mut dyn Feed) -> Result<()> {
        self.survey(feed)?;

        // What Extract passes over, the source lets go for good.
        if let Some(Skip::BeforeCsn(wanted) | Skip::ThroughCsn(wanted)) = self.process.options.skip
            && let Some(retention) = self.progress.log().and_then(|log| log.retention.as_ref())
            && wanted.number() > retention.newest.number()
        {
            let newest = retention.newest;
            self.progress.skip = None;
            self.save()?;
            return Err(ExtractError::CsnInTheFuture { wanted, newest });
        }
        self.save()
    }

    /// Returns `Ok` only when asked to stop.
    pub fn run(&mut self, feed: &mut dyn Feed) -> Result<()> {
        match self.follow(feed) {
            // After a failed write or sync, the trails must be recovered before anything is saved.
            Err(error @ (ExtractError::Trail(_) | ExtractError::File(_))) => Err(error),
            Err(error @ ExtractError::Remote(_)) => {
                self.process.save(self.progress.clone())?;
                Err(error)
            }
            ending => {
                self.abandon()?;
                self.settle()?;
                // If this is lost, the source only keeps a little more log.
                ending.inspect(|()| _ = feed.acknowledge(&self.progress.read.position))
            }
        }
    }

    /// Lets the trails go. Returns the progress, and how far STATS has counted for each trail.
    pub fn finish(mut self) -> (ExtractProgress, Vec<Option<Place>>) {
        let monitor = &self.process.monitor;
        let counted = self.outputs.iter().map(|output| output.standing.counted).collect();
        self.outputs.iter_mut().for_each(|output| output.report(monitor));

        if monitor.stop_requested() && self.question.is_none() {
            self.outputs.into_iter().for_each(|output| output.sink.close());
        }
        (self.progress, counted)
    }

    fn follow(&mut self, feed: &mut dyn Feed) -> Result<()> {
        let monitor = &self.process.monitor;
        let mut stop_seen = None;

        loop {
            if monitor.stop_requested()
                && (self.transaction.is_none()
                    || stop_seen.get_or_insert_with(Instant::now).elapsed() > STOP_GRACE)
            {
                return Ok(());
            }
            let wait = if self.unflushed_since.is_some() { Duration::ZERO } else { PATIENCE };
            let mut lull = None;

            match feed.next(wait)? {
                Event::Begin(begin, place) => {
                    if let Some(end) = self.end.filter(|end| begin.committed >= end.time) {
                        self.process.reach_end(end.time);
                        return Ok(());
                    }
                    self.begin(begin, place)?;
                    continue;
                }
                Event::Replicated(mark) => {
                    match self.actions.loops.drops_marked(&mark) {
                        true => self.leave_out().map(|()| feed.pass_over_rows())?,
                        false => self.outputs.iter_mut().for_each(|it| it.mark(mark.origin)),
                    }
                    continue;
                }
                Event::Record(Record::Abandon) => self.abandon()?,
                Event::Record(Record::Ddl(change)) if change.is_adrift() => {
                    self.adrift.hold(change)
                }
                Event::Record(record) => {
                    if self.actions.loops.drops(&record) {
                        if self.outputs.iter().any(Output::is_taking_own) {
                            self.actions.loops.require_apart(&record)?;
                        }
                        self.leave_out()?;
                    }
                    let Actions { watch, connection, masks, environment, .. } = &mut *self.actions;
                    self.adrift.give(&mut self.outputs, connection)?;

                    if let (Record::Table(_, table), Some(database)) =
                        (&record, &environment.database)
                    {
                        masks.check(database, table)?;
                    }
                    if watch.as_mut().is_none_or(|watch| watch.take(&record)) {
                        self.outputs.iter_mut().try_for_each(|it| it.take(&record, connection))?;
                    }
                    self.records_in_transaction += u64::from(!record.kind().is_definition());

                    if !self.records_in_transaction.is_multiple_of(RECORDS_BETWEEN_CHORES) {
                        continue;
                    }
                }
                Event::Commit(resume) => self.commit(resume)?,
                Event::Reached(point) => self.read = point,
                Event::BacklogEnd(point) => {
                    self.read = point;
                    self.settle()?;
                    feed.acknowledge(&self.progress.read.position)?;
                }
                Event::Warning(message) => self.process.log(&message),
                Event::Idle => {
                    if let Some(end) = self.end.filter(|end| end.is_runtime && self.is_caught_up())
                    {
                        self.process.reach_end(end.time);
                    }
                    lull = Some(Activity::AtEof);
                }
                Event::Busy => lull = Some(Activity::Processing),
            }
            self.keep_house(feed, lull)?;
        }
    }

    /// A log can fall silent for a moment before it has given all that it had at the last survey.
    fn is_caught_up(&self) -> bool {
        let retention = self.progress.log().and_then(|log| log.retention.as_ref());
        self.transaction.is_none() && retention.is_none_or(|it| it.newest <= self.read.position.csn)
    }

    fn begin(&mut self, begin: Begin, place: Place) -> Result<()> {
        match self.progress.skip {
            Some(skip) if skip.covers(begin.csn, begin.committed) => self.adrift.begin(None),
            ended => {
                if ended.is_some() {
                    // The checkpoint must be past all that was skipped before it drops the skip.
                    self.settle()?;
                    self.progress.skip = None;
                    self.save()?;
                }
                self.outputs.iter_mut().for_each(|output| output.begin(begin, place));
                self.adrift.begin(Some((begin, place)));

                // A transaction that every trail has was acted on when it was written.
                let is_new =
                    self.outputs.iter().any(|output| output.standing.written < Some(place));
                if let Some(watch) = &mut self.actions.watch {
                    watch.begin(is_new.then_some(begin));
                }
            }
        }
        self.transaction = Some(begin);

        if begin.origin.is_some() && self.actions.loops.takes_no_replicates {
            self.leave_out()?;
        }
        Ok(())
    }

    fn commit(&mut self, resume: SourcePosition) -> Result<()> {
        let Some(events) = self.actions.watch.as_mut().and_then(Watch::finish) else {
            return self.write_commit(resume);
        };
        if events.withholds_transaction() {
            self.leave_out()?;
        }
        if !events.aborts() {
            self.write_commit(resume)?;
        }
        self.perform(events)
    }

    fn perform(&mut self, events: Events<'_>) -> Result<()> {
        if events.rolls_over() && !events.aborts() {
            self.outputs.iter_mut().try_for_each(|output| output.sink.roll_over())?;
        }
        self.settle()?;
        Ok(events.perform(self.process)?)
    }

    fn write_commit(&mut self, resume: SourcePosition) -> Result<()> {
        self.adrift.finish(&mut self.outputs, &mut self.actions.connection)?;

        for output in &mut self.outputs {
            if output.commit(&resume)? && self.unflushed_since.is_none() {
                self.unflushed_since = Some(Instant::now());
            }
        }
        let time = self.transaction.take().map_or(self.read.time, |begin| begin.committed);
        self.read = SourcePoint { position: resume, time };
        self.records_in_transaction = 0;
        Ok(())
    }

    fn abandon(&mut self) -> Result<()> {
        (self.transaction, self.records_in_transaction) = (None, 0);
        self.leave_out()
    }

    /// Takes the open transaction out of the trails. It is still read to its end.
    fn leave_out(&mut self) -> Result<()> {
        self.actions.watch.iter_mut().for_each(|watch| watch.begin(None));
        self.adrift.leave_out_carrier();
        self.outputs.iter_mut().try_for_each(Output::abandon)
    }

    /// Does whatever has come due. A `lull` says what the source is doing while it sends nothing.
    #[inline]
    fn keep_house(&mut self, feed: &mut dyn Feed, lull: Option<Activity>) -> Result<()> {
        let now = Instant::now();
        let must_save = self.pace.is_due(now, || self.process.progress().read != self.read);

        if lull.is_some()
            || must_save
            || self.unflushed_since.is_some_and(|it| now - it > FLUSH_INTERVAL)
        {
            // An idle group asks too, which shows both ends that the line is alive.
            self.flush(must_save || self.read != self.progress.read)?;
            self.show(lull);
        }
        if self.process.monitor.rollover.is_requested() {
            self.outputs.iter_mut().try_for_each(|output| output.sink.roll_over())?;
            self.settle()?;
            self.process
                .log(&Message::info(Code::TRAIL_ROLLED_OVER, "The trail goes on in a new file."));
            self.process.monitor.rollover.done();
        }
        if self.process.monitor.list_transactions.is_requested() {
            let open = feed.open_transactions()?;
            self.process.monitor.live().open_transactions = open;
            self.process.monitor.list_transactions.done();
        }
        if self.transaction.is_none() && now - self.surveyed > SURVEY_INTERVAL {
            self.survey(feed)?;
        }
        if self.transaction.is_none() {
            self.actions.sql.run_due(&mut self.actions.connection)?;
        }
        if must_save {
            self.save()?;
            feed.acknowledge(&self.progress.read.position)?;
        }
        Ok(())
    }

    /// Lets readers have all commits. One question is open at a time, so `ask` may have to wait.
    fn flush(&mut self, ask: bool) -> Result<()> {
        self.hear(false)?;
        let ask = ask && self.question.is_none();

        if ask {
            let lasts = self.outputs.iter().map(|output| output.last.clone()).collect();
            self.question = Some(Question { read: self.read.clone(), lasts });
        }
        for output in &mut self.outputs {
            output.sink.flush(ask)?;
            output.report(&self.process.monitor);
        }
        self.hear(false)
    }

    /// Moves `progress` on, if every trail has answered.
    fn hear(&mut self, wait: bool) -> Result<()> {
        if self.question.is_none() {
            return Ok(());
        }
        let marks = self.outputs.iter_mut().map(|output| output.sink.confirmation(wait));
        let marks = marks.collect::<Result<Vec<_>>>()?;

        if let Some(Question { read, lasts }) = self.question.take_if(|_| !marks.contains(&None)) {
            for ((state, written), last) in self.progress.trails.iter_mut().zip(marks).zip(lasts) {
                if mem::replace(&mut state.written, written) != written {
                    state.written_at = Timestamp::now();
                }
                state.last = last;
            }
            self.progress.read = read;
        }
        Ok(())
    }

    /// Saves a checkpoint that covers all that has been read, however long that takes.
    fn settle(&mut self) -> Result<()> {
        self.hear(true)?;
        self.flush(true)?;
        self.hear(true)?;
        self.show(None);
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        self.process.save(self.progress.clone())?;
        self.pace = Pace::default();

        let mut trails = self.outputs.iter_mut().zip(&self.progress.trails);
        trails.try_for_each(|(output, state)| output.sink.release(state.position().seqno))
    }

    /// Tells SEND STATUS and LAG of a flush.
    fn show(&mut self, lull: Option<Activity>) {
        let mut live = self.process.monitor.live();
        let has_written = self.unflushed_since.take().is_some();

        if has_written {
            live.last_lag = Some(Timestamp::now().since(self.read.time));
        }
        let is_at_end = match lull {
            Some(lull) => lull == Activity::AtEof,
            None => live.activity == Activity::AtEof && !has_written,
        };
        live.activity = match is_at_end && self.transaction.is_none() {
            true => Activity::AtEof,
            false => Activity::Processing,
        };
        live.source = Some(self.read.clone());
        live.trails = self.progress.trails.iter().map(write_point).collect();
        live.records_in_transaction = self.records_in_transaction;
    }

    fn survey(&mut self, feed: &mut dyn Feed) -> Result<()> {
        let mut concerns = feed.survey(&mut self.progress.source)?;
        concerns.extend(self.progress.skip.map(Skip::concern));
        let earlier = mem::replace(&mut self.process.monitor.live().concerns, concerns.clone());
        let earlier: HashSet<_> = earlier.into_iter().map(|concern| concern.text).collect();

        concerns
            .iter()
            .filter(|it| !earlier.contains(&it.text))
            .for_each(|concern| self.process.log(concern));
        self.surveyed = Instant::now();
        Ok(())
    }
}

fn write_point(state: &OutputTrail) -> (TrailName, TrailPoint) {
    let (trail, time) = (state.written.map(|mark| mark.trail), Some(state.written_at));
    (state.name.clone(), TrailPoint { trail, position: state.position(), time })
}
