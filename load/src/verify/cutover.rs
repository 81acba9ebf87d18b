//! CUTOVER: whether the application can be switched to the target now, and the last steps for it.
//!
//! The target is shown to equal the source at a moment, and the trail then shows that the source has
//! not changed from that moment to the end of the command. Any doubt is an obstacle.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use ogg_connectors::{Counter, Cutover, Selection};
use ogg_core::names::TableName;
use serde::{Deserialize, Serialize};

use super::baseline::{Baseline, changes};
use super::moment::Moment;
use super::outcome::{CutOver, Verified};
use super::plan::{Feed, Plan};
use super::{Recheck, Session};
use crate::job::Work;
use crate::{Limits, Replication, Result};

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

pub fn cut_over(work: &Work, options: &CutoverOptions) -> Result<CutOver> {
    let began = Instant::now();
    let session = Session::open(work, Limits::default(), options.timeout, false)?;
    let mut source = ogg_connectors::cutover(&session.streams[0].source)?;

    // A snapshot might wait for them without end.
    let mut answer = CutOver { obstacles: writers(source.as_mut())?, ..CutOver::default() };

    if answer.obstacles.is_empty() {
        check(&session, options, source.as_mut(), &mut answer)?;
    }
    Ok(CutOver { safe: answer.obstacles.is_empty(), took: began.elapsed(), ..answer })
}

fn check(
    session: &Session<'_>,
    options: &CutoverOptions,
    source: &mut dyn Cutover,
    answer: &mut CutOver,
) -> Result<()> {
    let mut moment = Moment::take(session)?;
    let taken = Instant::now();
    moment.release();

    let plan = session.plan(&mut moment, &[])?;
    let schemas = BTreeMap::from_iter(own_feeds(&plan).map(|feed| {
        (feed.table.definition.name.schema.clone(), feed.target().name.schema.clone())
    }));
    recheck(session, &mut moment, &plan, answer)?;
    moment.stop_reading();

    let uncopied = uncopied(session, source, &plan, &mut answer.notes)?;
    if options.ignores_uncopied {
        answer.notes.extend(uncopied);
    } else if !uncopied.is_empty() {
        answer.obstacles.extend(uncopied);
        answer
            .notes
            .push("Once you have seen to what is not copied, add IGNOREUNCOPIED.".to_owned());
    }

    let counters = source.counters()?;
    if answer.obstacles.is_empty() {
        session.work.meter.stage("Advancing sequences and refreshing views");
        let mut target = ogg_connectors::cutover(&session.streams[0].target)?;
        advance(&counters, &plan, &schemas, target.as_mut(), answer)?;

        let schemas =
            BTreeSet::from_iter(own_feeds(&plan).map(|it| it.target().name.schema.clone()));
        answer.views_refreshed = target.refresh_views(&Vec::from_iter(schemas))?;
    }

    session.work.meter.stage("Checking that the source is quiet");
    thread::sleep(options.quiet.saturating_sub(taken.elapsed()));
    answer.obstacles.extend(writers(source)?);

    let written = changes(session, &session.streams[0], &moment.places[0], source.mark()?)?;
    let written = BTreeSet::from_iter(written.tables().cloned());

    if !written.is_empty() {
        answer.obstacles.push(format!(
            "The source is not quiet: {} changed just now. Stop the application first.",
            list(&written)
        ));
    } else if source.counters()? != counters {
        let text =
            "The source is not quiet: a sequence moved just now. Stop the application first.";
        answer.obstacles.push(text.to_owned());
    }
    Ok(())
}

fn writers(source: &mut dyn Cutover) -> Result<Vec<String>> {
    let open =
        |who| format!("The source has a transaction open that has written: {who}. End it first.");
    Ok(source.writers()?.into_iter().map(open).collect())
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
            .push(format!("Not compared, as they are not meant to equal the source: {tables}."));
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

/// What the source has and the target lacks. Tables that the operator left out are only noted.
fn uncopied(
    session: &Session<'_>,
    source: &mut dyn Cutover,
    plan: &Plan,
    notes: &mut Vec<String>,
) -> Result<Vec<String>> {
    let stream = &session.streams[0];
    let replication = Replication::of_replicat(&session.work.home, &stream.replicat)?;
    let wants_all = replication.is_some_and(|it| it.scope.tables.is_empty());
    let excluded = stream.extracts().flat_map(|params| &params.excluded);
    let excluded = excluded.chain(&stream.replicat_params.excluded).cloned().collect();
    let excluded = Selection { included: Vec::new(), excluded };

    let mut admin = ogg_connectors::admin(&stream.source)?;
    let database = admin.database().clone();
    let tables = admin.tables()?;
    let (mut forgotten, mut left_out) = (BTreeSet::new(), BTreeSet::new());

    for table in tables.iter().filter(|table| !plan.carried.contains(&table.name)) {
        let is_wanted = (wants_all
            || stream.captures(&database, Vec::from_iter(table.names()).into_iter()))
            && !table.names().any(|name| excluded.excludes(&database, name));

        if is_wanted { &mut forgotten } else { &mut left_out }.insert(table.name.clone());
    }
    let schemas =
        BTreeSet::from_iter(plan.carried.iter().chain(&forgotten).map(|it| it.schema.clone()));
    let mut found = Vec::new();

    for uncopied in source.uncopied(&Vec::from_iter(schemas))? {
        if let Some(table) = &uncopied.table {
            forgotten.remove(table);
            left_out.remove(table);
        }
        found.push(uncopied.problem.to_string());
    }
    if !forgotten.is_empty() {
        found.push(format!(
            "Not replicated, though not excluded: {}. Replicate them, or exclude them with TABLEEXCLUDE.",
            list(&forgotten)
        ));
    }
    if !left_out.is_empty() {
        notes.push(format!("Left out, as the parameters ask: {}.", list(&left_out)));
    }
    Ok(found)
}

/// `schemas` gives the target's name of each of the source's.
fn advance(
    counters: &[Counter],
    plan: &Plan,
    schemas: &BTreeMap<String, String>,
    target: &mut dyn Cutover,
    answer: &mut CutOver,
) -> Result<()> {
    let mut lacking = BTreeSet::new();

    for counter in counters {
        let sequence = counter
            .sequence
            .as_ref()
            .and_then(|name| Some(TableName::new(schemas.get(&name.schema)?, &name.table)));
        let mut columns: Vec<_> = target_columns(counter, plan).into_iter().map(Some).collect();

        if counter.column.is_none() && sequence.is_some() {
            columns.push(None);
        }
        for column in columns {
            let counter = Counter { sequence: sequence.clone(), column, last: counter.last };

            match target.advance(&counter)? {
                true => answer.sequences_advanced += 1,
                false => {
                    lacking.extend(counter.sequence.or(counter.column.map(|(table, _)| table)))
                }
            }
        }
    }
    if !lacking.is_empty() {
        answer.notes.push(format!("The target has no sequence to advance for {}.", list(&lacking)));
    }
    Ok(())
}

/// The columns that the values of a self-numbering column are written to.
fn target_columns(counter: &Counter, plan: &Plan) -> BTreeSet<(TableName, String)> {
    let Some((table, column)) = &counter.column else { return BTreeSet::new() };
    let feeds = own_feeds(plan).filter_map(|feed| {
        let depth = feed.table.definition.names().position(|name| name == table)?;
        Some((feed.passage.route(), depth))
    });

    let written = feeds.filter_map(|(route, depth)| {
        let names = route.source.columns.iter().map(|it| &it.name);
        let at = names.clone().position(|name| name == column);
        let at = at.or_else(|| names.clone().position(|name| name.eq_ignore_ascii_case(column)))?;
        let column = &route.target.columns[route.columns[at]?].column.name;

        // The counter of a partitioned table is that of the target's, if that is partitioned too.
        let ancestors = route.target.ancestors.iter().take(depth);
        Some((ancestors.last().unwrap_or(&route.target.name).clone(), column.clone()))
    });
    written.collect()
}

fn list(tables: &BTreeSet<TableName>) -> String {
    let named = Vec::from_iter(tables.iter().take(NAMED_MAX).map(ToString::to_string)).join(", ");

    match tables.len().saturating_sub(NAMED_MAX) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
