//! REPLICATE: check, set up, load. Nothing is changed before the check has passed.

use std::collections::BTreeSet;

use ogg_connectors::Problem;
use ogg_core::home::Home;
use ogg_core::login::{Login, Secret};
use ogg_core::names::{Group, GroupKind};
use ogg_core::time::Timestamp;
use ogg_load::setup::{Survey, Surveyor};
use ogg_load::{Replication, ReplicationName, Scope, Stage};

use super::{logins, names, set_up};
use crate::commands::{Context, define};
use crate::error::{Error, Result};
use crate::job::Controls;
use crate::{Alter, Begin, GroupSettings, LoadOptions, Proposal, ReplicationReply, home_lock};

const SURVEYS_MAX: usize = 5;

pub fn replicate(
    context: &Context,
    name: ReplicationName,
    addresses: [Secret; 2],
    scope: Scope,
    options: LoadOptions,
) -> Result<ReplicationReply> {
    let home = &context.home;
    let shown = addresses.each_ref().map(|address| ogg_params::mask_secrets(address.reveal()));
    let logins = logins::resolve(home, addresses)?;

    let known = Replication::find(home, name.as_str())?;
    let mut replication = match &known {
        None => propose(home, name, shown, scope, options)?,
        Some(known) if known.stage == Stage::Deleting => return Err(Error::HalfDeleted(name)),
        Some(known)
            if [&known.source, &known.target] != shown.each_ref() || known.scope != scope =>
        {
            return Err(Error::ReplicationExists(name));
        }
        Some(known) => known.clone(),
    };

    if replication.stage != Stage::SettingUp {
        if options.dry_run {
            return super::info::describe(context, Some(&replication.name));
        }
        logins::renew(home, &replication, &logins)?;
        return super::resume(context, &replication.name, options);
    }
    replication.existing_rows = options.existing_rows.unwrap_or(replication.existing_rows);

    context.show_stage("Checking the source and the target");
    let surveyor =
        Surveyor { home, replication: &replication, source: &logins[0], target: &logins[1] };
    let survey = surveyor.survey()?;

    if let Some(reply) = stop_short(&surveyor, &survey, options)? {
        return Ok(reply);
    }
    context.go_on()?;
    context.show_stage("Setting up");
    home_lock::create_subdirs(home)?;
    let claim = super::claim_setup(home)?;

    // The names were chosen before the check, and another command may have taken them since.
    let is_as_surveyed = Replication::find(home, replication.name.as_str())? == known
        && (known.is_some()
            || (names::groups(home, &replication.name)?[0] == replication.extract
                && names::trail(home)? == replication.trail));

    if !is_as_surveyed {
        return Err(Error::Overtaken);
    }
    let problems =
        set_up_as_of_capture(context, &mut replication, &logins, survey).map_err(|cause| {
            Error::SetUpFailed { name: replication.name.clone(), cause: cause.to_string() }
        })?;
    drop(claim);

    if !problems.is_empty() {
        return Ok(ReplicationReply::Problems(problems));
    }
    super::load(context, replication.name, &replication.replicat, options)
}

/// The target is made as the survey saw the source, and the trail brings the changes from where
/// capture begins. So one that comes between the two has both done again. Returns what a later survey
/// finds in the way.
fn set_up_as_of_capture(
    context: &Context,
    replication: &mut Replication,
    logins: &[Login; 2],
    mut survey: Survey,
) -> Result<Vec<Problem>> {
    let (home, [source, target]) = (&context.home, logins);
    let [extract, _] = replication.groups();

    for _ in 0..SURVEYS_MAX {
        let has_begun = home.checkpoint(&extract).exists();
        replication.tables.clear();
        set_up::prepare(context, replication, logins, &survey)?;

        if has_begun {
            begin_anew(context, &extract)?;
        }
        let surveyor = Surveyor { home, replication, source, target };

        if surveyor.still_holds(&survey)? {
            return set_up::complete(context, replication, &survey).map(|()| Vec::new());
        }
        context.show_stage("Checking again, as the source's schema has changed");
        survey = surveyor.survey()?;

        if !survey.schema.problems.is_empty() {
            return Ok(survey.schema.problems);
        }
    }
    let cause = "The source's schema keeps changing, so wait for its migration to end.";
    Err(Error::Step(cause.to_owned()))
}

fn begin_anew(context: &Context, extract: &Group) -> Result<()> {
    let command = Alter {
        groups: extract.into(),
        begin: Some(Begin::Now),
        roll_over: false,
        trail: None,
        source_trail: None,
        settings: GroupSettings::default(),
    };
    Controls::stop_group(&context.home, extract)?;
    define::alter_extract(&context.logged_in_as(&extract.name), extract, &command)
}

pub fn propose(
    home: &Home,
    name: ReplicationName,
    [source, target]: [String; 2],
    scope: Scope,
    options: LoadOptions,
) -> Result<Replication> {
    let namesake = name.as_str().parse().map(|name| Group { kind: GroupKind::Replicat, name });

    if let Some(group) = namesake.ok().filter(|group| home.checkpoint(group).exists()) {
        return Err(Error::GroupExists(group));
    }
    let [extract, replicat] = names::groups(home, &name)?;

    Ok(Replication {
        name,
        created: Timestamp::now(),
        extract,
        replicat,
        trail: names::trail(home)?,
        source,
        target,
        scope,
        existing_rows: options.existing_rows.unwrap_or_default(),
        own_targets: Default::default(),
        limits: options.limits,
        stage: Stage::SettingUp,
        tables: Vec::new(),
        logged: Vec::new(),
        owns_heartbeats: [false; 2],
        partner: None,
    })
}

/// The reply of a command that goes no further than its survey.
pub fn stop_short(
    surveyor: &Surveyor,
    survey: &Survey,
    options: LoadOptions,
) -> Result<Option<ReplicationReply>> {
    if !survey.schema.problems.is_empty() {
        return Ok(Some(ReplicationReply::Problems(survey.schema.problems.clone())));
    }
    if !options.dry_run {
        return Ok(None);
    }
    let mut survey = survey.clone();
    surveyor.measure(&mut survey)?;

    let (Survey { tables, files, schema, .. }, replication) =
        (survey, surveyor.replication.clone());
    let steps = [schema.before_rows, schema.indexes, schema.after_rows].into_iter().flatten();

    // A key takes two steps.
    let mut seen = BTreeSet::new();
    let objects = steps.map(|step| step.object).filter(|it| seen.insert(it.clone())).collect();

    Ok(Some(ReplicationReply::Planned(Box::new(Proposal {
        name: replication.name,
        source: replication.source,
        target: replication.target,
        extract: replication.extract,
        replicat: replication.replicat,
        tables,
        created: schema.created,
        existing_rows: replication.existing_rows,
        objects,
        omissions: schema.omissions,
        files,
    }))))
}
