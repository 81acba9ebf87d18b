//! REPAIR: finds the rows that differ while the stream goes on, then holds it to mend them.
//!
//! By then those rows may have changed, so they are compared again, and what is written comes only
//! from the moment in which Replicat stands still. So a repair never races the stream.

use std::collections::BTreeMap;

use ogg_core::pattern::TablePattern;

use super::baseline::Baseline;
use super::error::VerifyError;
use super::findings::Findings;
use super::mend::mend;
use super::moment::Moment;
use super::outcome::Verified;
use super::plan::{Comparison, Plan};
use super::{Recheck, Session, Survey, backlog};
use crate::Result;

pub fn repair(session: &Session<'_>, patterns: &[TablePattern]) -> Result<Verified> {
    let first = Moment::take(session)?;
    if first.is_behind {
        return mend_in(session, patterns, first, None);
    }
    let survey = Survey::take(session, patterns, first)?;
    survey.remember(session, patterns)?;

    match survey.tables.keys().any(|table| survey.differs(table)) {
        true => mend_in(session, patterns, Moment::take(session)?, Some(survey)),
        false => Ok(survey.into_outcome()),
    }
}

fn mend_in(
    session: &Session<'_>,
    patterns: &[TablePattern],
    mut moment: Moment,
    survey: Option<Survey>,
) -> Result<Verified> {
    let is_behind = moment.is_behind;
    // First, since tables that are not defined alike cannot even be compared.
    let owes_schema_changes = is_behind && backlog::has_schema_changes(session, &moment)?;
    let mut plan = session.plan(&mut moment, patterns)?;

    if is_behind {
        require_overtaking(session, patterns, &plan, &moment)?;
    } else if let Some(survey) = &survey {
        plan.comparisons.retain(|comparison| survey.differs(comparison.name()));
    }
    let none = BTreeMap::new();
    let (baseline, differed) =
        survey.as_ref().map_or((None, &none), |it| (Some(&it.baseline), &it.tables));
    let Recheck { tables, listing, .. } =
        session.recheck(&mut moment, &plan.comparisons, baseline, differed)?;

    spare_appended_rows(session, &tables, is_behind)?;
    session.work.meter.stage("Repairing rows");

    if owes_schema_changes {
        backlog::keep_schema_changes(session, moment.places[0].csn)?;
    }
    // A Replicat that is left stopped could not be repaired again, unlike one that abends anew.
    mend(&mut moment, &tables).inspect_err(|_| {
        if owes_schema_changes {
            _ = session.work.start(&session.streams[0].group());
        }
    })?;

    // What was mended is equal now, and all that changed before now is in the trail since the survey.
    if patterns.is_empty() {
        let mut baseline =
            baseline.cloned().unwrap_or_else(|| Baseline::new(moment.places.clone()));
        plan.comparisons.iter().for_each(|comparison| baseline.add(comparison));
        baseline.pin(session)?;
        baseline.save(session)?;
    }
    drop(moment);

    if is_behind {
        crate::copy::restore_stamps(&session.streams[0])?;
        session.work.start(&session.streams[0].group())?;
    }
    let surveyed = survey.map(|it| it.into_outcome().tables).unwrap_or_default();
    let mut outcomes: BTreeMap<_, _> =
        surveyed.into_iter().map(|it| (it.target.clone(), it)).collect();

    for (comparison, findings) in tables {
        let mut outcome = findings.outcome;

        if let Some(whole) = outcomes.get(comparison.name()) {
            (outcome.rows, outcome.kept) = (whole.rows, whole.kept);
        }
        outcomes.insert(outcome.target.clone(), outcome);
    }
    Ok(Verified {
        tables: outcomes.into_values().collect(),
        not_compared: plan.not_compared,
        listing,
        repaired: true,
        restarted: is_behind,
        ..Verified::default()
    })
}

/// The rows that APPEND has kept cannot be told from strays. Nor can they from those that the backlog
/// of a Replicat which `is_behind` would delete or change, or that have stopped it by having a new key.
fn spare_appended_rows(
    session: &Session<'_>,
    tables: &[(&Comparison, Findings)],
    is_behind: bool,
) -> Result<()> {
    for (comparison, Findings { outcome, .. }) in
        tables.iter().filter(|it| session.is_appended(it.0))
    {
        let table = comparison.name().clone();

        if outcome.extra > 0 {
            return Err(VerifyError::Appended(table).into());
        }
        if is_behind && session.keeps_rows(comparison) && outcome.kept + outcome.changed > 0 {
            return Err(VerifyError::AppendedAndBehind(table).into());
        }
    }
    Ok(())
}

/// Replicat will pass over its backlog, so the repair must do all that the backlog would have done.
fn require_overtaking(
    session: &Session<'_>,
    patterns: &[TablePattern],
    plan: &Plan,
    moment: &Moment,
) -> Result<()> {
    let obstacle = if !patterns.is_empty() {
        "Leave TABLE out.".to_owned()
    } else if let Some(table) = plan.not_compared.first() {
        format!(
            "{table} needs every change, so that cannot be done. Mend the row that the report names, \
             and start the group."
        )
    } else if moment.places[0].lineage.is_none() {
        "Its trail is still empty. Try again when Extract has written to it.".to_owned()
    } else {
        return Ok(());
    };
    Err(VerifyError::CannotOvertake { replicat: session.work.replicat.clone(), obstacle }.into())
}
