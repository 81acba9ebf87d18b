//! BIDIRECTIONAL: a replication and its way back, which are partners, under LATESTWINS.
//!
//! No side may stamp a version before its Extract carries versions, or the two could judge one
//! conflict differently. So the triggers come after the groups' parameters, and after their Extracts.

use ogg_connectors::TrandataRequest;
use ogg_core::checkpoint::{ExtractProgress, ReplicatProgress};
use ogg_core::home::Home;
use ogg_core::login::{Login, Secret};
use ogg_core::message::{Code, Message};
use ogg_core::names::TableName;
use ogg_load::setup::{Mirror, ParameterFiles};
use ogg_load::{ExistingRows, Replication, ReplicationName, Scope, Stream};

use super::way_back::Forth;
use super::{create, delete, find, logins};
use crate::commands::Context;
use crate::error::{Error, Result};
use crate::job::Controls;
use crate::{LoadOptions, Problem, ReplicationReply, ReplicationRequest, group};

type Next<'a> = &'a dyn Fn(ReplicationRequest) -> Result<ReplicationReply>;

/// Carries a command out for both directions, where it concerns both. `one_way` does it for one.
pub fn carry_out(
    context: &Context,
    request: ReplicationRequest,
    one_way: Next<'_>,
) -> Result<ReplicationReply> {
    use ReplicationRequest::*;

    let home = &context.home;
    let partner = |name: &ReplicationName| -> Result<_> {
        let partner = Replication::find(home, name.as_str())?.and_then(|it| it.partner);
        Ok(partner.filter(|it| Replication::find(home, it.as_str()).is_ok_and(|it| it.is_some())))
    };

    match &request {
        Replicate { options, .. } | Resume { options, .. }
            if options.bidirectional && leaves_sides_unequal(options) =>
        {
            Ok(unequal_sides())
        }
        AddTables { name, options, .. }
            if leaves_sides_unequal(options) && partner(name)?.is_some() =>
        {
            Ok(unequal_sides())
        }
        Replicate { name, source, target, scope, options } if options.bidirectional => {
            if let Some(problems) = check_first(context, name, [source, target], scope, *options)? {
                return Ok(problems);
            }
            join_after(context, &name.clone(), one_way(request)?)
        }
        // A Replicat that has stopped for want of versions cannot be started first.
        Resume { name, options } if options.bidirectional && partner(name)?.is_some() => {
            join(context, name)?;
            one_way(request)
        }
        Resume { name, options } if options.bidirectional => {
            join_after(context, &name.clone(), one_way(request)?)
        }
        AddTables { name, .. } if partner(name)?.is_some() => {
            join_after(context, &name.clone(), one_way(request)?)
        }
        Resume { name, .. } => {
            if let Some(name) = partner(name)? {
                one_way(Resume { name, options: LoadOptions::default() })?;
            }
            one_way(request)
        }
        Stop(name) => {
            match (partner(name)?.map(|it| one_way(Stop(it))).transpose()?, one_way(request)?) {
                (
                    Some(ReplicationReply::Stopped { groups: others, .. }),
                    ReplicationReply::Stopped { job, mut groups },
                ) => {
                    groups.extend(others);
                    Ok(ReplicationReply::Stopped { job, groups })
                }
                (_, reply) => Ok(reply),
            }
        }
        Delete { name, abandon } => {
            let Some(partner) = partner(name)? else { return one_way(request) };

            for each in [name, &partner] {
                delete::spare_other_readers(home, &find(home, each)?)?;
            }
            for each in [name, &partner] {
                one_way(Stop(each.clone()))?;
            }
            for each in [name, &partner] {
                remove_versions(home, each)
                    .or_else(|error| if *abandon { Ok(()) } else { Err(error) })?;
            }
            one_way(Delete { name: partner, abandon: *abandon })?;
            one_way(request)
        }
        _ => one_way(request),
    }
}

fn leaves_sides_unequal(options: &LoadOptions) -> bool {
    options.no_wait || options.existing_rows == Some(ExistingRows::Append)
}

fn unequal_sides() -> ReplicationReply {
    let cause = "BIDIRECTIONAL begins when the load has made both sides equal.";
    ReplicationReply::Problems(vec![Problem::new(cause, "Leave NOWAIT and APPEND out.")])
}

/// What would keep a new replication from running both ways, found before anything is made.
fn check_first(
    context: &Context,
    name: &ReplicationName,
    addresses: [&Secret; 2],
    scope: &Scope,
    options: LoadOptions,
) -> Result<Option<ReplicationReply>> {
    let home = &context.home;
    let mut problems = Vec::new();

    if Replication::find(home, name.as_str())?.is_none() {
        let dry = LoadOptions { dry_run: true, ..options };
        let addresses = addresses.map(Secret::clone);

        let plan = match create::replicate(
            context,
            name.clone(),
            addresses.clone(),
            scope.clone(),
            dry,
        )? {
            ReplicationReply::Planned(plan) => plan,
            other => return Ok(Some(other)),
        };
        let [source, target] = logins::resolve(home, addresses)?;
        let draft =
            create::propose(home, name.clone(), [plan.source, plan.target], scope.clone(), dry)?;
        let mirror = Mirror::of(&draft, &plan.files, &source, None)?;

        problems.extend(ogg_connectors::versioning(&source)?.problems(&mirror.sources())?);
        problems.extend(ogg_connectors::schema(&source)?.target_problems(&mirror.sources())?);
        problems.extend(mirror.problems);
        problems.extend(ogg_connectors::versioning(&target)?.problems(&[])?);
        problems.extend(ogg_connectors::schema(&target)?.source_problems(&[])?);
    }
    Ok((!problems.is_empty()).then_some(ReplicationReply::Problems(problems)))
}

/// Joins the two directions if `reply` says that the load is done.
fn join_after(
    context: &Context,
    name: &ReplicationName,
    reply: ReplicationReply,
) -> Result<ReplicationReply> {
    let ReplicationReply::Loaded { loaded, .. } = reply else { return Ok(reply) };
    join(context, name)?;

    let (home, forth) = (&context.home, find(&context.home, name)?);
    let back = find(home, forth.partner.as_ref().ok_or(Error::Bug)?)?;
    let groups =
        crate::commands::info::summaries(context, [forth.groups(), back.groups()].concat())?;

    Ok(ReplicationReply::Loaded { name: name.clone(), loaded, groups })
}

/// Makes or renews all that both directions need, and leaves them running.
fn join(context: &Context, name: &ReplicationName) -> Result<()> {
    let home = &context.home;
    context.show_stage("Setting up both directions");
    let claim = super::claim_setup(home)?;

    let mut forth = Forth::read(home, name)?;
    let (sources, targets) = (forth.mirror.sources(), forth.mirror.targets());
    let mut problems = forth.mirror.problems.clone();

    for (login, tables) in [(&forth.source, &sources), (&forth.target, &targets)] {
        problems.extend(ogg_connectors::versioning(login)?.problems(tables)?);
    }
    if !problems.is_empty() {
        let causes = Vec::from_iter(problems.iter().map(Problem::to_string)).join(" ");
        return Err(Error::OneWayOnly { name: name.clone(), causes });
    }
    let mut back = Replication { partner: Some(name.clone()), ..forth.back(home)? };
    let side = side_of_source(&forth.replication, &back);
    forth.replication.partner = Some(back.name.clone());
    forth.replication.save(home)?;

    super::halt(home, &forth.replication)?;
    super::halt(home, &back)?;
    forth.set_up(context, &mut back)?;
    follow_schema_back(home, &forth, &back)?;
    add_parameters(home, &forth.replication, &back, 3 - side)?;
    add_parameters(home, &back, &forth.replication, side)?;

    install(context, &forth.target, &targets, 3 - side)?;
    install(context, &forth.source, &sources, side)?;
    share_counters(context, &forth, side)?;
    drop(claim);

    let groups = [forth.replication.groups(), back.groups()].concat();
    groups.iter().try_for_each(|group| Controls::start_group(home, group).map(drop))
}

/// The first replication's source is side 1.
fn side_of_source(replication: &Replication, partner: &Replication) -> u8 {
    if replication.created <= partner.created { 1 } else { 2 }
}

/// A way back that is not yet paired is to follow changes of schema, unless one of them could echo.
fn follow_schema_back(home: &Home, forth: &Forth, back: &Replication) -> Result<()> {
    for (login, replication) in [(&forth.source, &forth.replication), (&forth.target, back)] {
        let progress = group::checkpoint::<ExtractProgress>(home, &replication.extract)?.progress;
        let Some(log) = progress.log() else { return Ok(()) };

        if !ogg_connectors::versioning(login)?.marks_schema_changes(&log.registration.name)? {
            return Ok(());
        }
    }
    Ok(ParameterFiles::read(home, back)?.with_schema_changes(back)?.write(home, back)?)
}

fn add_parameters(
    home: &Home,
    replication: &Replication,
    partner: &Replication,
    side_of_target: u8,
) -> Result<()> {
    let tag = group::checkpoint::<ReplicatProgress>(home, &partner.replicat)?.progress.key;
    let files = ParameterFiles::read(home, replication)?;
    let files = files.paired(replication, (&partner.replicat, tag), side_of_target)?;

    Ok(files.write(home, replication)?)
}

fn install(context: &Context, login: &Login, tables: &[TableName], side: u8) -> Result<()> {
    let (mut admin, mut versioning) =
        (ogg_connectors::admin(login)?, ogg_connectors::versioning(login)?);
    let whole_rows = TrandataRequest { all_columns: true, ..TrandataRequest::default() };

    for table in tables {
        context.go_on()?;
        admin.add_trandata(table, &whole_rows)?;

        if !versioning.install(table, side)? && side == 1 {
            let text = format!(
                "Table {table} has no key, so no rule covers it. A conflict there stops Replicat."
            );
            context.tell(Message::warning(Code::NO_UNIQUE_KEY, text));
        }
    }
    Ok(())
}

/// The source's counters take their own numbers first, so that none is handed out past the point
/// at which the target's begin.
fn share_counters(context: &Context, forth: &Forth, side: u8) -> Result<()> {
    let (sources, targets) = (forth.mirror.sources(), forth.mirror.targets());
    let mut advice = Vec::new();
    let mut share = |login, tables: &[TableName], side| -> Result<()> {
        let said = ogg_connectors::versioning(login)?.share_counters(tables, side)?;
        advice.extend(said.iter().map(|text| format!("On node {side}: {text}")));
        Ok(())
    };
    share(&forth.source, &sources, side)?;
    forth.mirror.advance_counters(&forth.source, &forth.target)?;
    share(&forth.target, &targets, 3 - side)?;

    advice.iter().for_each(|text| context.tell(Message::warning(Code::SOURCE_NOTICE, text)));
    Ok(())
}

/// From the replication's source.
fn remove_versions(home: &Home, name: &ReplicationName) -> Result<()> {
    let replication = find(home, name)?;

    if !home.checkpoint(&replication.groups()[1]).exists() {
        return Ok(());
    }
    let stream = Stream::read(home, &replication.replicat)?;
    let (mut admin, mut versioning) =
        (ogg_connectors::admin(&stream.source)?, ogg_connectors::versioning(&stream.source)?);
    let (listed, database) = (admin.tables()?, admin.database());

    let mut tables =
        Vec::from_iter(stream.replicated(database, listed).into_iter().map(|it| it.name));
    tables.extend(replication.tables);
    tables.sort();
    tables.dedup();
    Ok(tables.iter().try_for_each(|table| versioning.remove(table))?)
}
