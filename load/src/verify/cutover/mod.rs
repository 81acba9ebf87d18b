//! CUTOVER: whether the application can be switched to the target now, and the last steps for it.
//!
//! The target is shown to equal the source at a moment, and the trail then shows that the source has
//! not changed from that moment to the end of the command. Any doubt is an obstacle.

mod counters;
mod coverage;

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use ogg_connectors::Cutover;
use ogg_core::names::TableName;
use serde::{Deserialize, Serialize};

use super::baseline::{Baseline, changes};
use super::moment::Moment;
use super::outcome::{CutOver, Verified};
use super::plan::{Feed, Plan};
use super::{Recheck, Session};
use crate::job::Work;
use crate::{Limits, Result};
use coverage::Coverage;

/// A sentence names this many tables, and counts the rest.
const NAMED_MAX: usize = 5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CutoverOptions {
    /// How long the source must be seen to write nothing.
    pub quiet: Duration,
    /// For the target to catch up.
    pub timeout: Duration,
    /// The operator has seen to what is not replicated.
    pub ignores_uncopied: bool,
}

pub fn cut_over(work: &Work, options: &CutoverOptions) -> CutOver {
    let began = Instant::now();
    let mut answer = CutOver::default();

    if let Err(error) = check(work, options, &mut answer) {
        answer.obstacles.push(error.to_string());
    }
    CutOver { safe: answer.obstacles.is_empty(), took: began.elapsed(), ..answer }
}

fn check(work: &Work, options: &CutoverOptions, answer: &mut CutOver) -> Result<()> {
    let session = &Session::open(work, Limits::default(), options.timeout, false)?;
    let mut source = ogg_connectors::cutover(&session.streams[0].source)?;
    let source = source.as_mut();

    // A snapshot might wait for open transactions without end.
    answer.obstacles = changes_to_come(source)?;
    if !answer.obstacles.is_empty() {
        return Ok(());
    }
    let mut moment = Moment::take(session)?;
    let taken = Instant::now();
    moment.release();

    let plan = session.plan(&mut moment, &[])?;
    recheck(session, &mut moment, &plan, answer)?;
    moment.stop_reading();

    let Coverage { uncopied, note, bare_schemas } = Coverage::of(session, source, &plan)?;
    answer.notes.extend(note);

    if options.ignores_uncopied {
        answer.notes.extend(uncopied);
    } else if !uncopied.is_empty() {
        answer.obstacles.extend(uncopied);
        answer
            .notes
            .push("Once you have seen to what is not copied, add IGNOREUNCOPIED.".to_owned());
    }

    let counters = counters::of(source, &plan)?;
    if answer.obstacles.is_empty() {
        session.work.meter.stage("Advancing sequences and refreshing views");
        let mut target = ogg_connectors::cutover(&session.streams[0].target)?;
        counters::advance(&counters, &plan, target.as_mut(), answer)?;

        let mut schemas = bare_schemas;
        schemas.extend(own_feeds(&plan).map(|feed| feed.target().name.schema.clone()));
        answer.views_refreshed = target.refresh_views(&Vec::from_iter(schemas))?;
    }

    session.work.meter.stage("Checking that the source is quiet");
    thread::sleep(options.quiet.saturating_sub(taken.elapsed()));
    answer.obstacles.extend(changes_to_come(source)?);

    let (stream, mut patience) = (&session.streams[0], session.patience(&session.streams[0]));
    let now = crate::placing::mark(&work.home, stream, || patience.check())?;
    let written = changes(session, stream, &moment.places[0], now)?;
    let written = BTreeSet::from_iter(written.tables().cloned());

    if !written.is_empty() {
        answer.obstacles.push(format!(
            "The source is not quiet: {} changed just now. Stop the application first.",
            list(&written)
        ));
    } else if counters::of(source, &plan)? != counters {
        let text =
            "The source is not quiet: a sequence moved just now. Stop the application first.";
        answer.obstacles.push(text.to_owned());
    }
    Ok(())
}

/// Those that the source's log does not have yet. No option waives them.
fn changes_to_come(source: &mut dyn Cutover) -> Result<Vec<String>> {
    let open =
        |who| format!("The source has a transaction open that has written: {who}. End it first.");
    let mut obstacles = Vec::from_iter(source.arrears()?.iter().map(ToString::to_string));

    match source.writers() {
        Ok(writers) => obstacles.extend(writers.into_iter().map(open)),
        Err(unseen) => obstacles.push(unseen.to_string()),
    }
    Ok(obstacles)
}

fn own_feeds(plan: &Plan) -> impl Iterator<Item = &Feed> {
    plan.comparisons.iter().flat_map(|it| &it.feeds).filter(|feed| feed.stream == 0)
}

fn recheck(
    session: &Session<'_>,
    moment: &mut Moment,
    plan: &Plan,
    answer: &mut CutOver,
) -> Result<()> {
    let earlier = Baseline::load(session)?;
    let Recheck { tables, listing, unused } =
        session.recheck(moment, &plan.comparisons, earlier.as_ref(), &BTreeMap::new())?;

    answer.notes.push(match (earlier, unused) {
        (None, _) => "Every row was compared, as there has been no full VERIFY.".to_owned(),
        (_, Some(why)) => format!("Every row was compared again, as {why}."),
        (Some(earlier), None) => {
            format!("Only what has changed since the comparison of {} was compared.", earlier.taken)
        }
    });
    if !plan.not_compared.is_empty() {
        let tables = list(&plan.not_compared.iter().cloned().collect());
        answer
            .notes
            .push(format!("Not compared, as their mapping does not just copy rows: {tables}."));
    }

    // The next CUTOVER, after a rehearsal or a no, starts from here.
    let mut baseline = Baseline::new(moment.places.clone());
    let equal = tables.iter().filter(|(_, findings)| findings.outcome.differences() == 0);
    equal.for_each(|(comparison, _)| baseline.add(comparison));
    baseline.pin(session)?;
    baseline.save(session)?;

    let tables = tables.into_iter().map(|(_, findings)| findings.outcome).collect();
    answer.recheck = Verified { tables, listing, ..Verified::default() };

    if !answer.recheck.holds() {
        let replicat = &session.work.replicat;
        answer.obstacles.push(format!("The target differs. VERIFY {replicat}, REPAIR mends it."));
    }
    Ok(())
}

fn list(tables: &BTreeSet<TableName>) -> String {
    let named = Vec::from_iter(tables.iter().take(NAMED_MAX).map(ToString::to_string)).join(", ");

    match tables.len().saturating_sub(NAMED_MAX) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
