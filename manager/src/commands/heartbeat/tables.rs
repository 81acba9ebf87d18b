//! ADD, ALTER, INFO and DELETE HEARTBEATTABLE. Each is harmless when repeated.

use ogg_connectors::{HeartbeatObject, HeartbeatSettings, TrandataRequest};
use ogg_core::credentials;
use ogg_core::message::{Code, Message};
use ogg_core::names::{GroupName, quoted};

use super::{Context, Site};
use crate::error::{Error, Result};
use crate::heartbeat_jobs::{self, Job};
use crate::link::{self, ManagerRequest};
use crate::{HeartbeatOptions, HeartbeatReply, source_log};

/// What a command has made, in the order in which GoldenGate tells of it.
#[derive(Default)]
struct Made {
    objects: Vec<HeartbeatObject>,
    logging: bool,
    seed_row: bool,
    update_job: bool,
    purge_job: bool,
}

pub fn add(context: &Context, options: HeartbeatOptions) -> Result<HeartbeatReply> {
    options.check()?;
    let mut site = Site::of_session(context)?;
    let objects = site.admin.heartbeats().create(&site.table)?;

    configure(context, site, options, Made { objects, ..Made::default() })
}

pub fn alter(context: &Context, options: HeartbeatOptions) -> Result<HeartbeatReply> {
    options.check()?;
    let mut site = Site::of_session(context)?;
    site.admin.heartbeats().require(&site.table)?;
    site.admin.heartbeats().require_seed(&site.table)?;

    configure(context, site, options, Made::default())
}

fn configure(
    context: &Context,
    mut site: Site,
    options: HeartbeatOptions,
    mut made: Made,
) -> Result<HeartbeatReply> {
    let before = site.admin.heartbeats().seed(&site.table)?.map(|seed| seed.settings);
    let old = before.unwrap_or_default();
    let settings = HeartbeatSettings {
        frequency_seconds: options.frequency_seconds.unwrap_or(old.frequency_seconds),
        retention_days: options.retention_days.unwrap_or(old.retention_days),
        purge_frequency_days: options.purge_frequency_days.unwrap_or(old.purge_frequency_days),
        target_only: options.target_only.unwrap_or(old.target_only),
    };
    let seed = HeartbeatObject::Seed.name(&site.table);

    // The row comes first, so that targets hear nothing of a seed that is new.
    if before != Some(settings) {
        site.admin.heartbeats().configure(&site.table, &settings)?;
    }
    if settings.target_only {
        site.admin.delete_trandata(&seed)?;
    } else {
        made.logging = start_logging(context, &mut site).map_err(|cause| {
            // If this fails too, the same command still completes what is left.
            _ = site.admin.heartbeats().remove(&site.table, &made.objects);
            Error::SeedNotLogged { seed, cause }
        })?;
    }

    let login = context.login.as_ref().ok_or(Error::NotLoggedIn)?;
    let database = &site.admin.database().name;
    made.seed_row = before.is_none();
    made.purge_job = heartbeat_jobs::add(&context.home, database, &site.table, login)?;
    made.update_job = !settings.target_only && (made.purge_job || made.seed_row || old.target_only);
    tell(context, &site, &made);

    if !wake_manager(context)? {
        let text = "Manager runs the heartbeat jobs, and it is down. Start it with START MANAGER.";
        context.tell(Message::warning(Code::HEARTBEAT_JOBS_WAITING, text));
    }
    Ok(HeartbeatReply::Configured { table: site.table, settings, is_new: made.seed_row })
}

/// False if the seed table was logged already.
fn start_logging(context: &Context, site: &mut Site) -> ogg_connectors::Result<bool> {
    let seed = HeartbeatObject::Seed.name(&site.table);
    let is_new = site.admin.trandata(&seed)?.is_none();

    for notice in site.admin.add_trandata(&seed, &TrandataRequest::default())?.notices {
        context.tell(Message::info(Code::SOURCE_NOTICE, notice));
    }
    Ok(is_new)
}

fn tell(context: &Context, site: &Site, made: &Made) {
    use HeartbeatObject::*;
    const UPDATE: &str = " to update the heartbeat tables";
    const PURGE: &str = " to purge the heartbeat history table";

    let name = |object: HeartbeatObject| quoted(&object.name(&site.table).table.to_uppercase());
    let created = |object, code, what: &str, purpose: &str| {
        let text = format!("created {what} [{}]{purpose}", name(object));
        (made.objects.contains(&object), code, text)
    };
    let logged = format!("added supplemental logging for heartbeat seed table [{}]", name(Seed));
    let populated = format!("populated heartbeat seed table with [{}]", site.admin.database().name);
    let job = |name, purpose| format!("created scheduler job [\"{name}\"]{purpose}");

    let steps = [
        created(Seed, Code::HEARTBEAT_SEED_CREATED, "heartbeat seed table", ""),
        (made.logging, Code::HEARTBEAT_SEED_LOGGED, logged),
        created(Table, Code::HEARTBEAT_TABLE_CREATED, "heartbeat table", ""),
        created(History, Code::HEARTBEAT_HISTORY_CREATED, "heartbeat history table", ""),
        created(LagView, Code::HEARTBEAT_LAG_VIEW_CREATED, "heartbeat lag view", ""),
        created(
            HistoryView,
            Code::HEARTBEAT_HISTORY_VIEW_CREATED,
            "heartbeat lag history view",
            "",
        ),
        (made.seed_row, Code::HEARTBEAT_SEED_POPULATED, populated),
        created(UpdateProcedure, Code::HEARTBEAT_UPDATE_PROCEDURE_CREATED, "procedure", UPDATE),
        created(PurgeProcedure, Code::HEARTBEAT_PURGE_PROCEDURE_CREATED, "procedure", PURGE),
        (made.update_job, Code::HEARTBEAT_UPDATE_JOB_CREATED, job(heartbeat_jobs::UPDATE, UPDATE)),
        (made.purge_job, Code::HEARTBEAT_PURGE_JOB_CREATED, job(heartbeat_jobs::PURGE, PURGE)),
    ];
    for (_, code, text) in steps.into_iter().filter(|(done, ..)| *done) {
        context.tell(Message::info(code, format!("Successfully {text}.")));
    }
}

pub fn info(context: &Context) -> Result<HeartbeatReply> {
    let Site { mut admin, table } = Site::of_session(context)?;
    let objects = admin.heartbeats().require(&table)?;
    let seed = admin.heartbeats().seed(&table)?;

    let is_ours = |job: &Job| job.table == table && job.database == admin.database().name;
    let jobs = heartbeat_jobs::load(&context.home)?.iter().any(is_ours);

    Ok(HeartbeatReply::Info { table, objects, seed, jobs })
}

pub fn delete(context: &Context) -> Result<HeartbeatReply> {
    let home = &context.home;
    let Site { mut admin, table } = Site::of_session(context)?;
    let login = credentials::resolve(home, context.login.as_ref().ok_or(Error::NotLoggedIn)?)?;

    let mut jobs = heartbeat_jobs::load(home)?;
    jobs.retain(|job| job.table == table && job.database == admin.database().name);

    // Tables that were dropped by hand may have left their jobs behind.
    let objects = match jobs.iter().any(|job| job.logs_in_as(home, &login)) {
        true => admin.heartbeats().objects(&table)?,
        false => admin.heartbeats().require(&table)?,
    };
    let settings = admin.heartbeats().seed(&table).ok().flatten().map(|seed| seed.settings);
    let seed = HeartbeatObject::Seed.name(&table);

    if let Some(settings) = settings {
        // This tells the targets that no more beats will come.
        let paused = HeartbeatSettings { frequency_seconds: 0, ..settings };
        admin.heartbeats().configure(&table, &paused)?;
    }
    let was_logged = objects.contains(&HeartbeatObject::Seed) && admin.delete_trandata(&seed)?;

    if let Err(error) = admin.heartbeats().remove(&table, &objects) {
        if was_logged {
            admin.add_trandata(&seed, &TrandataRequest::default())?;
        }
        settings.iter().try_for_each(|it| admin.heartbeats().configure(&table, it))?;
        return wake_manager(context).and(Err(error.into()));
    }

    // A database can be spelled in many ways, and another can have the same name.
    let has_lost_tables = |job: &Job| {
        let found =
            source_log::connect(home, &job.login).map(|mut it| it.heartbeats().objects(&table));
        matches!(found, Ok(Ok(objects)) if objects.is_empty())
    };
    jobs.retain(|job| job.logs_in_as(home, &login) || has_lost_tables(job));
    heartbeat_jobs::remove(home, &jobs)?;
    wake_manager(context)?;

    Ok(HeartbeatReply::Deleted { table, objects })
}

pub fn delete_entries(context: &Context, group: &GroupName) -> Result<HeartbeatReply> {
    let Site { mut admin, table } = Site::of_session(context)?;
    admin.heartbeats().require(&table)?;

    Ok(HeartbeatReply::EntriesDeleted(admin.heartbeats().forget(&table, group)?))
}

/// False if it is down.
fn wake_manager(context: &Context) -> Result<bool> {
    match link::ask(&context.home, &ManagerRequest::ReloadHeartbeats) {
        Err(Error::ManagerDown) => Ok(false),
        answer => answer.map(|()| true),
    }
}
