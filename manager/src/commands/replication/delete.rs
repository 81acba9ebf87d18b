//! DELETE REPLICATION. The target keeps its tables and rows; all else that REPLICATE made goes.
//!
//! The source's logging is shared by all its Extracts, of any home. So it is taken back only by the
//! last to leave, and until then passed on to another replication of this home, if there is one.

use std::fs;

use ogg_connectors::Admin;
use ogg_core::checkpoint::{Checkpoint, ExtractProgress, ReplicatProgress};
use ogg_core::credentials;
use ogg_core::files::{self, OnFile};
use ogg_core::home::Home;
use ogg_core::message::{Code, Message};
use ogg_load::{Replication, ReplicationName, Stage, Stream};

use super::{logins, manager_rules};
use crate::commands::{Context, checkpoint_tables, database, define, heartbeat};
use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::registry::Registry;
use crate::{HeartbeatRequest, Outcome, ReplicationReply, Reply, heartbeat_jobs};

pub fn delete(
    context: &Context,
    name: &ReplicationName,
    abandon: bool,
) -> Result<ReplicationReply> {
    let home = &context.home;
    let found = super::find(home, name)?;
    let _claim = super::claim_setup(home)?;
    spare_other_readers(home, &found)?;

    let [has_used_source, has_used_target] =
        found.groups().map(|it| logins::is_stored(home, &it.name) || home.checkpoint(&it).exists());
    let Replication { extract, replicat, .. } = found;

    // A source that is away is found out while the replication can still go on.
    if !abandon && has_used_source {
        context.connect(&logins::of(&extract)).map_err(|cause| kept(name, &cause))?;
    }
    crate::job::stop(home, &replicat)?;

    let replication = Replication { stage: Stage::Deleting, ..super::find(home, name)? };
    replication.save(home)?;
    manager_rules::remove(home, &replication)?;
    super::halt(home, &replication)?;

    let leftover = |end: &str, cause: &Error| {
        let text =
            format!("What OpenGG made in the {end} for replication {name} remains there. {cause}");
        context.tell(Message::warning(Code::REPLICATION_LEFTOVER, text));
    };

    if has_used_target {
        clear_target(context, &replication).unwrap_or_else(|cause| leftover("target", &cause));
    }
    if has_used_source {
        match clear_source(context, &replication) {
            Err(cause) if abandon => leftover("source", &cause),
            outcome => outcome.map_err(|cause| kept(name, &cause))?,
        }
    }
    clear_home(context, &replication).map(|()| ReplicationReply::Deleted(replication.name))
}

/// A group that was added to the Extract's trails would wait for changes for ever, and look healthy.
pub fn spare_other_readers(home: &Home, replication: &Replication) -> Result<()> {
    let Replication { name, extract, replicat, .. } = replication;
    let Some(writer) = Checkpoint::<ExtractProgress>::load(home, extract)? else { return Ok(()) };
    let is_fed = |read: &_| writer.progress.local_trails().any(|it| it.name.is_same_trail(read));

    let pumps = crate::group::checkpoints::<ExtractProgress>(home)?;
    let pumps = pumps.iter().filter(|it| it.progress.source_trail().is_some_and(is_fed));
    let replicats = crate::group::checkpoints::<ReplicatProgress>(home)?;
    let others = replicats.iter().filter(|it| it.group != *replicat && is_fed(&it.progress.trail));

    let mut readers = pumps.map(Checkpoint::identity).chain(others.map(Checkpoint::identity));
    readers.next().map_or(Ok(()), |reader| Err(Error::FeedsAnother { name: name.clone(), reader }))
}

fn kept(name: &ReplicationName, cause: &Error) -> Error {
    Error::SourceNotCleared { name: name.clone(), cause: cause.to_string() }
}

fn clear_target(context: &Context, replication: &Replication) -> Result<()> {
    let (home, target) = (&context.home, context.logged_in_as(&replication.replicat));
    let login = credentials::resolve(home, &logins::of(&replication.replicat))?;

    if ogg_connectors::is_outlet(&login) {
        return Ok(ogg_load::copy::discard_snapshot(home, &replication.replicat)?);
    }
    if let Some(checkpoint) = Checkpoint::<ReplicatProgress>::load(home, &replication.replicat)? {
        for text in ogg_load::copy::abandon(home, &checkpoint, &login)? {
            context.tell(Message::warning(Code::REPLICATION_LEFTOVER, text));
        }
        checkpoint_tables::delete_row(&target, &checkpoint)?;
    }
    ogg_connectors::fill(&login)?.ledger()?.drop_if_empty()?;

    let mut admin = target.database()?;
    let mut table = admin.checkpoint_table(None)?;

    // Another Replicat's row means that the database is a target still.
    if table.exists()? && !table.owners()?.is_empty() {
        return Ok(());
    }
    if table.exists()? {
        table.remove()?;
    }
    if replication.owns_heartbeats[1] && !admin.has_registrations()? {
        remove_heartbeats(&target)?;
        // If it once was a source, they were the last of its logged tables.
        admin.withdraw()?;
    }
    Ok(())
}

fn clear_source(context: &Context, replication: &Replication) -> Result<()> {
    let (home, source) = (&context.home, context.logged_in_as(&replication.extract));
    database::unregister(&source, replication.extract.clone())?;
    let mut admin = source.database()?;
    let replication = &with_later_tables(home, replication, admin.as_mut())?;

    if let Some(heir) = heir_of(home, replication, admin.as_mut())? {
        return hand_on(context, replication, heir);
    }
    if admin.has_registrations()? {
        let text = "Another Extract is registered with the source, so its tables stay logged and its \
                    heartbeat tables stay. DELETE TRANDATA and DELETE HEARTBEATTABLE remove those.";
        context.tell(Message::info(Code::REPLICATION_LEFTOVER, text));
        return Ok(());
    }
    if replication.owns_heartbeats[0] {
        remove_heartbeats(&source)?;
    }
    let login = credentials::resolve(home, &logins::of(&replication.extract))?;
    ogg_connectors::cutover(&login)?.remove_marker()?;

    // Extract takes new partitions on by itself.
    let is_ours = |name| replication.logged.iter().find(|(logged, _)| logged == name);
    let listed = admin.tables()?;
    let mut roots = Vec::new();

    for table in listed.iter().filter(|table| is_ours(&table.name).is_some()) {
        roots.extend(table.ancestors.last());
    }
    for table in &listed {
        let before = is_ours(&table.name).map(|(_, before)| before.as_deref());

        if before.is_some() || table.ancestors.last().is_some_and(|root| roots.contains(&root)) {
            admin.withdraw_table(&table.name, before.flatten())?;
        }
    }
    Ok(admin.withdraw()?)
}

/// An Extract that follows DDL turns logging on for new tables, and keeps it for renamed ones.
fn with_later_tables(
    home: &Home,
    replication: &Replication,
    source: &mut dyn Admin,
) -> Result<Replication> {
    let mut replication = replication.clone();

    // A replication that was never set up in full has none.
    if let Ok(stream) = Stream::read(home, &replication.replicat) {
        let listed = source.tables()?;
        let names = stream.replicated(source.database(), listed).into_iter().map(|it| it.name);
        let later = names.filter(|name| !replication.tables.contains(name));

        replication.logged.extend(later.map(|name| (name, None)));
    }
    Ok(replication)
}

/// Another replication of this home that reads the same source.
fn heir_of(
    home: &Home,
    replication: &Replication,
    source: &mut dyn Admin,
) -> Result<Option<Replication>> {
    let registry = Registry::open(home)?;
    let mut others = Replication::all(home)?.into_iter().filter(|it| it.name != replication.name);

    Ok(others.find(|other| match source.keeps_log_for_extracts() {
        true => source.retention(&registry.name_for(&other.extract)).is_ok_and(|it| it.is_some()),
        false => other.source == replication.source,
    }))
}

fn hand_on(context: &Context, replication: &Replication, mut heir: Replication) -> Result<()> {
    heir.logged.extend(replication.logged.iter().cloned());
    heir.logged.sort_by(|left, right| left.0.cmp(&right.0));
    heir.owns_heartbeats[0] |= replication.owns_heartbeats[0];
    heir.save(&context.home)?;

    // The job of the heartbeats may log in by the alias that is about to go.
    let renewal = HeartbeatRequest::Alter(Default::default());
    _ = heartbeat::carry_out(&context.logged_in_as(&heir.extract), renewal);
    Ok(())
}

fn remove_heartbeats(site: &Context) -> Result<()> {
    if heartbeat::carry_out(site, HeartbeatRequest::Info).is_ok() {
        heartbeat::carry_out(site, HeartbeatRequest::Delete)?;
    }
    Ok(())
}

/// Reports stay, as the record of what happened.
fn clear_home(context: &Context, replication: &Replication) -> Result<()> {
    let Replication { extract, replicat, trail, .. } = replication;
    let home = &context.home;

    for group in super::existing_groups(home, replication) {
        let quiet = Context { login: None, ..context.logged_in_as(&group.name) };

        if let Reply::Deleted(mut each) = define::delete(&quiet, &(&group).into())?
            && let Some(Outcome::Error(cause)) = each.pop().map(|it| it.outcome)
        {
            return Err(Error::Step(cause));
        }
    }
    let mut jobs = heartbeat_jobs::load(home)?;
    jobs.retain(|job| [extract, replicat].iter().any(|group| job.login == logins::of(group)));
    heartbeat_jobs::remove(home, &jobs)?;
    _ = crate::link::ask::<()>(home, &crate::link::ManagerRequest::ReloadHeartbeats);

    let lock = HomeLock::take(home)?;
    let mut paths = vec![home.parameters(extract), home.parameters(replicat)];
    define::remove_job_files(home, replicat)?;

    if !crate::commands::trails::in_use(home)?.iter().any(|it| it.is_same_trail(trail)) {
        paths.extend(trail.seqnos()?.into_iter().map(|seqno| trail.file(seqno)));
        paths.push(trail.head_file());
    }
    for path in paths {
        files::remove(&path)?;
    }
    logins::forget(home, &lock, [extract, replicat])?;

    let path = home.replication(replicat);
    fs::remove_file(&path).on_file("remove", &path)?;
    Ok(files::sync_folder_of(&path)?)
}
