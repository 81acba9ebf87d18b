//! The steps that make what a survey has planned: files, logins, logging, heartbeats and groups.

use std::thread;

use ogg_checkparams::coverage;
use ogg_connectors::{SchemaPlan, TrandataRequest};
use ogg_core::checkpoint::{ExtractProgress, ReplicatProgress, TrailKind};
use ogg_core::home::Home;
use ogg_core::login::Login;
use ogg_core::message::{Code, Message, Severity};
use ogg_core::names::GroupName;
use ogg_load::copy::Plan;
use ogg_load::setup::{Survey, SurveyedTable};
use ogg_load::{Replication, Stage};
use ogg_params::ExtractParams;

use super::{logins, manager_rules};
use crate::commands::{Context, checkpoint_tables, database, define, heartbeat, manager, trails};
use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::{
    AddExtract, Begin, GroupSettings, HeartbeatOptions, HeartbeatReply, HeartbeatRequest, group,
};

pub fn whole(
    context: &Context,
    replication: &mut Replication,
    logins: &[Login; 2],
    survey: Survey,
) -> Result<()> {
    prepare(context, replication, logins, &survey)?;
    complete(context, replication, &survey)
}

pub fn prepare(
    context: &Context,
    replication: &mut Replication,
    logins: &[Login; 2],
    survey: &Survey,
) -> Result<()> {
    let home = &context.home;
    note_tables(replication, &survey.tables);
    replication.save(home)?;

    logins::store(home, &replication.extract, &logins[0])?;
    logins::store(home, &replication.replicat, &logins[1])?;
    survey.files.write(home, replication)?;
    manager_rules::add(home, replication)?;
    manager::start(home)?;

    let mut plan = Plan::default();
    plan.add_schema(survey.schema.clone());
    plan.save(home, &replication.replicat)?;

    // This is the first connection that may write, and so makes a target that is a file.
    let is_database = !ogg_connectors::is_outlet(&logins[1]);
    if is_database {
        ogg_connectors::fill(&logins[1])?;
    }
    let target = context.logged_in_as(&replication.replicat);

    let (source_side, target_side) = thread::scope(|scope| {
        let target_side = scope.spawn(|| {
            is_database
                && has_room_for_heartbeats(context, &target, &survey.schema)
                && add_heartbeats(context, &target, true)
        });
        (prepare_source(context, replication, &survey.tables), target_side.join())
    });
    replication.owns_heartbeats[1] |= target_side.map_err(|_| Error::Bug)?;
    replication.save(home)?;
    source_side
}

pub fn complete(context: &Context, replication: &mut Replication, survey: &Survey) -> Result<()> {
    let (home, omissions) = (&context.home, &survey.schema.omissions);

    add_replicat(home, replication)?;
    omissions.iter().for_each(|text| context.tell(Message::warning(Code::NOT_COPIED, text)));

    replication.stage = Stage::Loading;
    Ok(replication.save(home)?)
}

/// It is saved before a table is logged, so that DELETE REPLICATION knows of each that may be.
pub fn note_tables(replication: &mut Replication, tables: &[SurveyedTable]) {
    replication.tables.extend(tables.iter().map(|table| table.source.clone()));
    replication.tables.sort();
    replication.tables.dedup();

    let unlogged = tables.iter().filter(|table| !table.is_logged);
    replication.logged.extend(unlogged.map(|table| (table.source.clone(), None)));
    replication.logged.sort_by(|left, right| left.0.cmp(&right.0));
    replication.logged.dedup_by(|later, earlier| later.0 == earlier.0);
}

/// ADD TRANDATA. The caller saves the replication, whatever the outcome.
pub fn log_tables(
    context: &Context,
    replication: &mut Replication,
    tables: &[SurveyedTable],
) -> Result<()> {
    let mut admin = context.connect(&logins::of(&replication.extract))?;

    for table in tables {
        context.go_on()?;
        let request =
            TrandataRequest { all_columns: table.all_columns, ..TrandataRequest::default() };
        let change = admin.add_trandata(&table.source, &request)?;

        if let Ok(at) = replication.logged.binary_search_by(|(name, _)| name.cmp(&table.source)) {
            replication.logged[at].1.get_or_insert(change.value_before);
        }
        for notice in change.notices {
            context.tell(Message::info(Code::SOURCE_NOTICE, notice));
        }
        if change.logging.key.is_empty() {
            context.tell(database::keyless(
                &table.source,
                &admin.nullable_primary_key(&table.source)?,
            ));
        }
    }
    Ok(())
}

fn prepare_source(
    context: &Context,
    replication: &mut Replication,
    tables: &[SurveyedTable],
) -> Result<()> {
    let (home, extract) = (&context.home, replication.extract.clone());
    let source = context.logged_in_as(&extract);

    log_tables(context, replication, tables)?;
    replication.owns_heartbeats[0] |= add_heartbeats(context, &source, false);

    if !home.checkpoint(&group::identity::<ExtractProgress>(&extract)).exists() {
        database::register(&source, extract.clone())?;
        follow_ddl(context, &extract)?;
        let settings = described(replication);
        define::add_extract(
            &source,
            AddExtract { group: extract.clone(), begin: Begin::Now, settings },
        )?;
    }
    if group::checkpoint::<ExtractProgress>(home, &extract)?.progress.trails.is_empty() {
        trails::add(&source, TrailKind::Local, replication.trail.clone(), &extract, None, None)?;
    }
    Ok(())
}

/// False if the application has an object with a name that they need, as after GoldenGate.
fn has_room_for_heartbeats(context: &Context, target: &Context, schema: &SchemaPlan) -> bool {
    let names = heartbeat::object_names(target).unwrap_or_default();
    let Some(name) = names.iter().find(|name| schema.makes(name)) else { return true };

    let text = format!(
        "The target gets no heartbeats, as the source has a {name} of its own. Choose other names with \
         GGSCHEMA in GLOBALS, and run ADD HEARTBEATTABLE at both ends."
    );
    context.tell(Message::new(Severity::Warning, Code::HEARTBEAT_JOB_FAILED, text));
    false
}

/// Before capture begins, so that no change of schema comes between.
fn follow_ddl(context: &Context, extract: &GroupName) -> Result<()> {
    let home = &context.home;
    let params = ExtractParams::load(&home.parameters(extract), extract)?.params;
    let tables = coverage::selection(&params, coverage::all_specs(&params));
    let (mut admin, name) = database::registration_of(&context.logged_in_as(extract), extract)?;

    for notice in admin.follow_ddl(&name, &tables)? {
        context.tell(Message::warning(Code::SOURCE_NOTICE, notice));
    }
    Ok(())
}

/// Whether they are new. Those that are there keep their settings, unless beats are lacking that are
/// needed. Replication works without them, so a failure is only told.
fn add_heartbeats(context: &Context, site: &Context, target_only: bool) -> bool {
    let found = heartbeat::carry_out(site, HeartbeatRequest::Info);

    if target_only && found.is_ok() {
        return false;
    }
    let options =
        HeartbeatOptions { target_only: Some(target_only), ..HeartbeatOptions::default() };

    match heartbeat::carry_out(site, HeartbeatRequest::Add(options)) {
        Ok(reply) => matches!(reply, HeartbeatReply::Configured { is_new: true, .. }),
        Err(error) => {
            let end = if target_only { "target" } else { "source" };
            let text = format!(
                "The {end} has no heartbeats until ADD HEARTBEATTABLE succeeds there. {error}"
            );
            context.tell(Message::new(Severity::Warning, Code::HEARTBEAT_JOB_FAILED, text));
            false
        }
    }
}

/// It exists from the start, so that purge keeps its trail, but cannot run before the load is done.
fn add_replicat(home: &Home, replication: &Replication) -> Result<()> {
    let name = replication.replicat.clone();

    if !home.checkpoint(&group::identity::<ReplicatProgress>(&name)).exists() {
        let table = checkpoint_tables::choose(home, None)?;
        let progress = ReplicatProgress {
            awaits_load: Some(replication.name.to_string()),
            ..ReplicatProgress::new(replication.trail.clone(), table)
        };
        define::create(home, &HomeLock::take(home)?, name, progress, &described(replication))?;
    }
    Ok(())
}

fn described(replication: &Replication) -> GroupSettings {
    let description = Some(format!("Replication {}", replication.name));
    GroupSettings { description, ..GroupSettings::default() }
}
