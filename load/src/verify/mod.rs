//! VERIFY, REPAIR, WAIT and CUTOVER: proof that a target equals its source, while both go on.
//!
//! All comparing happens in a `Moment`, whose snapshots hold the same transactions. VERIFY compares
//! everything in one. REPAIR and CUTOVER take another, and compare only the rows that differed or
//! that the trail has changed in between.

mod backlog;
mod baseline;
mod compare;
mod cutover;
mod error;
mod findings;
mod form;
mod mend;
mod moment;
mod outcome;
mod pairing;
mod peers;
mod plan;
mod repair;
mod scan;
mod scope;
mod spelling;
mod wait;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use ogg_core::home::Subdir;
use ogg_core::message::{Code, Message};
use ogg_core::names::TableName;
use ogg_core::pattern::TablePattern;
use serde::{Deserialize, Serialize};

pub use cutover::{CutoverOptions, cut_over};
pub use error::{Down, VerifyError};
pub use outcome::{
    ColumnDifference, CutOver, Difference, DifferenceKind, TableOutcome, Verified, Waited,
};
pub use wait::wait;

use crate::job::Work;
use crate::spool::Spool;
use crate::{ExistingRows, Limits, Replication, Result, Stream};
use baseline::Baseline;
use findings::{Examiner, Findings};
use moment::Moment;
pub(crate) use peers::other_writer;
use plan::{Comparison, Plan};
use scope::Scope;
use wait::Patience;

/// Readers for each database, unless more are asked for.
const READERS_MAX: usize = 4;

/// How often in a row a snapshot may be lost, as to a TRUNCATE, before any table is finished.
const SETBACKS_MAX: usize = 3;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct VerifyOptions {
    /// Of the source or of the target. None at all stands for every table.
    pub tables: Vec<TablePattern>,
    pub repair: bool,
    /// The rows that APPEND has kept count as extra, and a repair deletes them.
    #[serde(default)]
    pub strict: bool,
    pub limits: Limits,
    /// For the target to catch up.
    pub timeout: Duration,
}

pub fn verify(work: &Work, options: &VerifyOptions) -> Result<Verified> {
    let began = Instant::now();
    let mut session = Session::open(work, options.limits, options.timeout, options.repair)?;

    if options.strict {
        session.appending.clear();
    }

    let mut verified = match options.repair {
        true => repair::repair(&session, &options.tables)?,
        false => {
            let survey = Survey::take(&session, &options.tables, Moment::take(&session)?)?;
            survey.remember(&session, &options.tables)?;
            survey.into_outcome()
        }
    };
    verified.took = began.elapsed();
    session.log(&verified);
    Ok(verified)
}

/// What one command works with.
struct Session<'a> {
    work: &'a Work,
    /// That of the job's Replicat, then those of the others that write its tables.
    streams: Vec<Stream>,
    /// The replications among them that keep the target's own rows, by their places in `streams`.
    appending: BTreeMap<usize, Replication>,
    readers: usize,
    timeout: Duration,
    repairs: bool,
    spill_folder: PathBuf,
}

impl<'a> Session<'a> {
    fn open(work: &'a Work, limits: Limits, timeout: Duration, repairs: bool) -> Result<Self> {
        let home = &work.home;
        let mut streams = vec![Stream::read(home, &work.replicat)?];

        // Before its checkpoint is read, which would shut Replicat out.
        if ogg_connectors::is_outlet(&streams[0].target) {
            return Err(VerifyError::Outlet(work.replicat.clone()).into());
        }
        streams.extend(peers::peers(home, &streams[0], repairs, |_| true)?);

        for stream in &streams {
            if wait::is_load_under_way(home, &stream.replicat)? {
                return Err(VerifyError::Loading(stream.replicat.clone()).into());
            }
        }
        let mut appending = BTreeMap::new();

        for (at, stream) in streams.iter().enumerate() {
            let replication = Replication::of_replicat(home, &stream.replicat)?;
            appending.extend(
                replication
                    .filter(|it| it.existing_rows == ExistingRows::Append)
                    .map(|it| (at, it)),
            );
        }
        let usual = Replication::of_replicat(home, &work.replicat)?.map(|it| it.limits);
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let workers = limits.workers.or(usual.and_then(|it| it.workers));
        let readers = workers.map_or((cores / 2).clamp(1, READERS_MAX), NonZero::get);
        work.meter.limit(limits.bytes_per_second);

        Ok(Self {
            work,
            streams,
            appending,
            readers,
            timeout,
            repairs,
            spill_folder: home.subdir(Subdir::Temporary),
        })
    }

    fn patience(&'a self, stream: &'a Stream) -> Patience<'a> {
        Patience::new(&self.work.home, stream, self.timeout)
    }

    /// Whether no row may be deleted from its target just because the source lacks it.
    fn is_appended(&self, comparison: &Comparison) -> bool {
        comparison.feeds.iter().any(|feed| self.appending.contains_key(&feed.stream))
    }

    /// Whether such rows are even to be expected.
    fn keeps_rows(&self, comparison: &Comparison) -> bool {
        comparison.feeds.iter().any(|feed| {
            let replication = self.appending.get(&feed.stream);
            replication.is_some_and(|it| !it.own_targets.contains(&feed.target().name))
        })
    }

    /// The comparisons that `patterns` choose.
    fn plan(&self, moment: &mut Moment, patterns: &[TablePattern]) -> Result<Plan> {
        let mut plan = Plan::new(&self.work.home, &self.streams, moment)?;
        let names_none = |pattern: &&TablePattern| {
            !plan.comparisons.iter().any(|it| it.is_named_by(pattern, moment))
        };

        if let Some(pattern) = patterns.iter().find(names_none).cloned() {
            return Err(
                VerifyError::NoSuchTable { replicat: self.work.replicat.clone(), pattern }.into()
            );
        }
        if !patterns.is_empty() {
            plan.comparisons
                .retain(|it| patterns.iter().any(|pattern| it.is_named_by(pattern, moment)));
            plan.not_compared.clear();
        }
        Ok(plan)
    }

    fn begin_comparing<'c>(&self, whole: impl Iterator<Item = &'c Comparison>) {
        let tables =
            whole.flat_map(|it| it.feeds.iter().map(|feed| &feed.table).chain([&it.target]));
        self.work.meter.measured_stage("Comparing rows", 0, tables.map(|table| table.bytes).sum());
    }

    /// Compares `comparisons` as far as `baseline` does not vouch for them. Also returns why it was
    /// of no use, if it was not.
    fn recheck<'c>(
        &self,
        moment: &mut Moment,
        comparisons: &'c [Comparison],
        baseline: Option<&Baseline>,
        differed: &BTreeMap<TableName, Findings>,
    ) -> Result<Recheck<'c>> {
        let changes = baseline.map(|it| it.changes_until(self, &moment.places)).transpose()?;
        let (mut scopes, mut spool) = (Vec::new(), Spool::new(&self.spill_folder)?);

        for comparison in comparisons {
            scopes.push(match (baseline, &changes) {
                (Some(baseline), Some(Ok(changes))) if baseline.covers(comparison) => {
                    Scope::since(comparison, changes, differed.get(comparison.name()), &mut spool)?
                }
                _ => Scope::Whole,
            });
        }
        let whole = comparisons.iter().zip(&scopes).filter(|(_, it)| matches!(it, Scope::Whole));
        self.begin_comparing(whole.map(|(comparison, _)| comparison));

        let mut examiner = Examiner::new(self)?;
        let mut tables = Vec::new();

        for (comparison, scope) in comparisons.iter().zip(scopes) {
            tables.push((comparison, examiner.examine(self, moment, comparison, scope)?));
        }
        Ok(Recheck { tables, listing: examiner.finish()?, unused: changes.and_then(Result::err) })
    }

    /// Names no row, as others than the home's owner may read the log.
    fn log(&self, verified: &Verified) {
        let (replicat, count) = (&self.work.replicat, verified.differences());
        let tables = verified.tables.len();

        self.work.report.message(&match count {
            0 => Message::info(Code::VERIFIED, format!("{tables} tables of {replicat} are equal.")),
            _ => {
                let verb = if verified.repaired { "were repaired" } else { "differ" };
                Message::warning(Code::ROWS_DIFFER, format!("{count} rows of {replicat} {verb}."))
            }
        });
    }
}

struct Recheck<'a> {
    tables: Vec<(&'a Comparison, Findings)>,
    listing: Option<PathBuf>,
    /// Why the baseline was of no use, as a clause.
    unused: Option<String>,
}

/// A comparison of every row, during which the stream goes on.
struct Survey {
    /// It has every table that was compared, whether equal or not.
    baseline: Baseline,
    tables: BTreeMap<TableName, Findings>,
    not_compared: Vec<TableName>,
    listing: Option<PathBuf>,
}

impl Survey {
    /// If a snapshot is lost, the tables that are left are compared in a later moment. The baseline
    /// stays at the first, from which the trail covers them all.
    fn take(session: &Session<'_>, patterns: &[TablePattern], mut moment: Moment) -> Result<Self> {
        let baseline = Baseline::new(moment.places.clone());
        if patterns.is_empty() {
            baseline.pin(session)?;
        }
        let mut survey =
            Self { baseline, tables: BTreeMap::new(), not_compared: Vec::new(), listing: None };
        let mut examiner = Examiner::new(session)?;
        let mut setbacks = 0;

        loop {
            moment.release();
            let done_before = survey.tables.len();

            match survey.go_on(session, patterns, &mut moment, &mut examiner) {
                Ok(()) => return Ok(Self { listing: examiner.finish()?, ..survey }),
                Err(error) if error.is_passing() && setbacks < SETBACKS_MAX => {
                    setbacks = if survey.tables.len() > done_before { 0 } else { setbacks + 1 };
                    session.work.report.text(&format!("{error} Taking new snapshots."));
                }
                Err(error) => return Err(error),
            }
            drop(moment);
            moment = Moment::take(session)?;
        }
    }

    fn go_on(
        &mut self,
        session: &Session<'_>,
        patterns: &[TablePattern],
        moment: &mut Moment,
        examiner: &mut Examiner,
    ) -> Result<()> {
        let Plan { mut comparisons, not_compared, .. } = session.plan(moment, patterns)?;
        comparisons.retain(|comparison| !self.tables.contains_key(comparison.name()));
        self.not_compared = not_compared;
        session.begin_comparing(comparisons.iter());

        for comparison in &comparisons {
            let findings = examiner.examine(session, moment, comparison, Scope::Whole)?;
            self.tables.insert(comparison.name().clone(), findings);
            self.baseline.add(comparison);
        }
        Ok(())
    }

    fn differs(&self, table: &TableName) -> bool {
        self.tables.get(table).is_some_and(|findings| findings.outcome.differences() > 0)
    }

    /// Tells CUTOVER which tables are equal. A survey of some tables can only take that back.
    fn remember(&self, session: &Session<'_>, patterns: &[TablePattern]) -> Result<()> {
        let baseline = match patterns {
            [] => Some(self.baseline.clone()),
            _ => Baseline::load(session)?,
        };
        let Some(mut baseline) = baseline else { return Ok(()) };

        baseline.tables.retain(|(table, _)| !self.differs(table));
        baseline.save(session)
    }

    fn into_outcome(self) -> Verified {
        let tables = self.tables.into_values().map(|findings| findings.outcome).collect();
        Verified {
            tables,
            not_compared: self.not_compared,
            listing: self.listing,
            ..Verified::default()
        }
    }
}
