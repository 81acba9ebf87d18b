//! Adding a table to a replication, and loading one again, while the others flow.

use ogg_connectors::SchemaPlan;
use ogg_core::ddl::Turnover;
use ogg_core::home::Home;
use ogg_core::message::{Code, Message};
use ogg_core::names::{GroupName, TableName};
use ogg_core::pattern::TablePattern;
use ogg_load::copy::{Plan, give_up_reload, mark_loading, spare_foreign_rows};
use ogg_load::setup::{ParameterFiles, Surveyor};
use ogg_load::{ExistingRows, Replication, ReplicationName, Scope, Stream};

use super::{create, set_up};
use crate::commands::{Context, jobs};
use crate::error::{Error, Result};
use crate::job::Controls;
use crate::{LoadOptions, ReplicationReply};

pub fn add(
    context: &Context,
    name: &ReplicationName,
    mut scope: Scope,
    options: LoadOptions,
) -> Result<ReplicationReply> {
    let home = &context.home;
    let claim = super::claim_setup(home)?;
    let mut replication = super::find(home, name)?;
    super::require_set_up(&replication)?;

    let stream = loaded_stream(home, name, &replication.replicat)?;
    let loading = ordered_loads(home, &stream)?;
    scope.renamed.splice(..0, replication.scope.renamed.iter().cloned());

    // The tables that it has already are no concern of this command's, unless it was interrupted.
    let mut known = Turnover::load(home, &replication.replicat)?.applied_to(&replication.tables);
    known.retain(|table| !loading.contains(table));
    let existing_rows = options.existing_rows.unwrap_or(ExistingRows::Refuse);
    let surveyed = Replication { existing_rows, ..replication.clone() };

    context.show_stage("Checking the source and the target");
    let surveyor =
        Surveyor { home, replication: &surveyed, source: &stream.source, target: &stream.target };
    let files = ParameterFiles::read(home, &replication)?;
    let survey = surveyor.survey_addition(files, &scope, &known, &loading)?;

    if let Some(reply) = create::stop_short(&surveyor, &survey, options)? {
        return Ok(reply);
    }
    context.go_on()?;
    context.show_stage("Setting up");
    super::stop_load(home, &replication.replicat)?;

    // Replicat passes over the tables before any of their changes can reach it.
    let tables: Vec<_> = survey.tables.iter().map(|table| table.source.clone()).collect();
    let omissions = survey.schema.omissions.clone();
    mark_loading(home, &Controls, &replication.replicat, &tables, survey.schema)?;

    let [extract, replicat] = replication.groups();
    set_up::note_tables(&mut replication, &survey.tables);
    replication.save(home)?;

    // Extract never runs on under older parameters than the load will read, whatever is killed.
    let logged = set_up::log_tables(context, &mut replication, &survey.tables)
        .and_then(|()| Controls::stop_group(home, &extract))
        .and_then(|_| Ok(survey.files.write(home, &replication)?))
        .and_then(|()| Controls::start_group(home, &extract));

    replication.save(home)?;
    if let Err(error) = logged {
        _ = Controls::start_group(home, &replicat);
        return Err(error);
    }
    omissions.iter().for_each(|text| context.tell(Message::warning(Code::NOT_COPIED, text)));
    drop(claim);

    let options = LoadOptions { existing_rows: None, ..options };
    super::load(context, replication.name, &replication.replicat, options)
}

pub fn reload(
    context: &Context,
    name: ReplicationName,
    patterns: &[TablePattern],
    options: LoadOptions,
) -> Result<ReplicationReply> {
    let home = &context.home;
    let replicat = jobs::replicat_named(home, name.as_str())?;
    let claim = super::claim_setup(home)?;

    Replication::of_replicat(home, &replicat)?.iter().try_for_each(super::require_set_up)?;
    let stream = loaded_stream(home, &name, &replicat)?;
    let tables = replicated(&stream, &name, patterns)?;
    let loading = ordered_loads(home, &stream)?;

    let is_new = !tables.iter().all(|table| loading.contains(table))
        || Plan::load(home, &replicat)?.is_some_and(|plan| plan.is_given_up());

    if is_new && options.existing_rows != Some(ExistingRows::Replace) {
        spare_foreign_rows(home, &replicat, &tables)?;
    }
    let options = LoadOptions { existing_rows: None, ..options };
    super::change_options(home, &replicat, options)?;

    if is_new {
        super::stop_load(home, &replicat)?;
        mark_loading(home, &Controls, &replicat, &tables, SchemaPlan::default())?;
    }
    drop(claim);
    super::load(context, name, &replicat, options)
}

pub fn abandon_reload(
    context: &Context,
    name: ReplicationName,
    options: LoadOptions,
) -> Result<ReplicationReply> {
    let home = &context.home;
    let replicat = jobs::replicat_named(home, name.as_str())?;
    let claim = super::claim_setup(home)?;

    Replication::of_replicat(home, &replicat)?.iter().try_for_each(super::require_set_up)?;
    loaded_stream(home, &name, &replicat)?;
    super::stop_load(home, &replicat)?;

    if Stream::read(home, &replicat)?.progress.passed_over().next().is_some() {
        give_up_reload(home, &replicat)?;
        let text =
            "The reload is given up. Its tables keep their rows, and catch up with the source.";
        context.tell(Message::info(Code::LOAD_NOTICE, text));
    }
    drop(claim);
    super::load(context, name, &replicat, options)
}

/// The tables that an earlier command has left LOADING. Those that Replicat has marked have passed no check.
fn ordered_loads(home: &Home, stream: &Stream) -> Result<Vec<TableName>> {
    let plan = Plan::load(home, &stream.replicat)?.unwrap_or_default();
    Ok(stream.progress.passed_over().filter(|table| plan.is_ordered(table)).collect())
}

fn loaded_stream(home: &Home, name: &ReplicationName, replicat: &GroupName) -> Result<Stream> {
    let stream = Stream::read(home, replicat)?;
    stream.extract()?;

    match stream.progress.awaits_load {
        Some(_) => Err(Error::FirstLoadUnfinished(name.clone())),
        None => Ok(stream),
    }
}

/// Each pattern must match a table that is captured and mapped.
fn replicated(
    stream: &Stream,
    name: &ReplicationName,
    patterns: &[TablePattern],
) -> Result<Vec<TableName>> {
    let mut admin = ogg_connectors::admin(&stream.source)?;
    let (listed, source) = (admin.tables()?, admin.database());
    let mut tables = stream.replicated(source, listed);

    tables.retain(|table| patterns.iter().any(|pattern| table.is_matched_by(pattern, source)));
    let unmatched =
        patterns.iter().find(|it| !tables.iter().any(|table| table.is_matched_by(it, source)));

    match unmatched {
        Some(pattern) => {
            Err(Error::NotReplicated { name: name.clone(), pattern: Box::new(pattern.clone()) })
        }
        None => Ok(tables.into_iter().map(|table| table.name).collect()),
    }
}
