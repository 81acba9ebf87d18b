//! Setting up the replication that leads back, and CUTOVER's REVERSE, which keeps only that one.

use ogg_connectors::Problem;
use ogg_core::home::Home;
use ogg_core::login::Login;
use ogg_load::setup::{Mirror, ParameterFiles, skip_load};
use ogg_load::{Replication, ReplicationName, Scope, Stage, Stream};

use super::{create, set_up};
use crate::commands::Context;
use crate::error::{Error, Result};
use crate::job::Controls;
use crate::{CutOver, LoadOptions};

const SUFFIX: &str = "_back";

/// A replication that is loaded, with what the way back needs to know of it.
pub struct Forth {
    pub replication: Replication,
    pub source: Login,
    pub target: Login,
    pub mirror: Mirror,
}

impl Forth {
    pub fn read(home: &Home, name: &ReplicationName) -> Result<Self> {
        let replication = super::find(home, name)?;
        super::require_set_up(&replication)?;

        let Stream { source, target, .. } = Stream::read(home, &replication.replicat)?;
        let files = ParameterFiles::read(home, &replication)?;
        let mut mirror = Mirror::of(&replication, &files, &source, Some(&target))?;

        mirror
            .problems
            .extend(ogg_connectors::schema(&target)?.source_problems(&mirror.targets())?);
        mirror
            .problems
            .extend(ogg_connectors::schema(&source)?.target_problems(&mirror.sources())?);
        Ok(Self { replication, source, target, mirror })
    }

    /// The record of the way back, which is not saved if it is new.
    pub fn back(&self, home: &Home) -> Result<Replication> {
        let Replication { name, source, target, partner, .. } = &self.replication;
        let other = match name.as_str().strip_suffix(SUFFIX).filter(|it| !it.is_empty()) {
            Some(stem) => stem.to_owned(),
            None => format!("{}{SUFFIX}", name.as_str()),
        };
        let other = other.parse().map_err(|_| Error::NoNameLeft("replication"))?;
        let name = partner.clone().unwrap_or(other);
        let addresses = [target.clone(), source.clone()];

        match Replication::find(home, name.as_str())? {
            Some(known) if known.stage == Stage::Deleting => Err(Error::HalfDeleted(name)),
            Some(known) if [&known.source, &known.target] == addresses.each_ref() => Ok(known),
            Some(_) => Err(Error::ReplicationExists(name)),
            None => {
                create::propose(home, name, addresses, Scope::default(), LoadOptions::default())
            }
        }
    }

    /// Makes what is missing of `back`, whose Extract begins now. Its groups are left stopped.
    pub fn set_up(&self, context: &Context, back: &mut Replication) -> Result<()> {
        let (home, logins) = (&context.home, [self.target.clone(), self.source.clone()]);
        let mut survey = self.mirror.survey(back);

        if back.stage == Stage::Streaming {
            // The files may have been edited, so they only gain the tables that are new.
            survey.tables.retain(|table| back.tables.binary_search(&table.source).is_err());
            let admin = ogg_connectors::admin(&self.target)?;
            let files = ParameterFiles::read(home, back)?;
            let files = files.with_way_back(back, &survey.tables, admin.database())?;

            set_up::log_tables(context, back, &survey.tables)?;
            files.write(home, back)?;
            set_up::note_tables(back, &survey.tables);
            return Ok(back.save(home)?);
        }
        set_up::whole(context, back, &logins, survey)?;
        Ok(skip_load(home, back)?)
    }
}

/// Runs `cut_over`, and if that says yes, has the old source follow the new one from then on.
pub fn reverse(
    context: &Context,
    name: &str,
    cut_over: impl FnOnce() -> Result<CutOver>,
) -> Result<CutOver> {
    let home = &context.home;
    let found =
        Replication::find(home, name)?.ok_or_else(|| Error::NoSuchReplication(name.to_owned()))?;
    let mut forth = Forth::read(home, &found.name)?;

    if found.partner.is_some() {
        forth
            .mirror
            .problems
            .push(Problem::new("The replication runs both ways already.", "Leave REVERSE out."));
    }
    if !forth.mirror.problems.is_empty() {
        let obstacles = forth.mirror.problems.iter().map(ToString::to_string).collect();
        return Ok(CutOver { obstacles, ..CutOver::default() });
    }
    forth.back(home)?;
    super::delete::spare_other_readers(home, &found)?;
    let mut answer = cut_over()?;

    if !answer.safe {
        return Ok(answer);
    }
    context.show_stage("Turning the replication around");
    let claim = super::claim_setup(home)?;
    let mut back = forth.back(home)?;

    // The heartbeat tables are handed on, so that they outlast the replication that made them.
    for (end, &is_owned) in found.owns_heartbeats.iter().rev().enumerate() {
        back.owns_heartbeats[end] |= is_owned;
    }
    forth.set_up(context, &mut back)?;
    Replication { owns_heartbeats: [false; 2], ..super::find(home, &found.name)? }.save(home)?;
    drop(claim);

    super::delete::delete(context, &found.name, false)?;
    back.groups().iter().try_for_each(|group| Controls::start_group(home, group).map(drop))?;

    answer.notes.push(format!(
        "Replication {} is deleted. Its old source now follows its old target, as replication {}.",
        found.name, back.name
    ));
    Ok(answer)
}
