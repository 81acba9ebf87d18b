//! Adding, altering and deleting groups. A group is its checkpoint file, so each of these is one
//! atomic step: everything is checked and asked first, and nothing is half done.

mod alter;
mod delete;

use ogg_core::checkpoint::{Checkpoint, ExtractProgress, Progress, ReplicatProgress};
use ogg_core::home::Home;
use ogg_core::names::GroupName;
use ogg_core::state_file;

use super::{Context, checkpoint_tables, position};
use crate::error::{Error, Result};
use crate::group::{self, History};
use crate::home_lock::HomeLock;
use crate::{AddExtract, AddReplicat, CheckpointChoice, GroupSettings, Groups, Reply};
pub use alter::{alter, alter_extract, repositioned};
pub use delete::{delete, remove_job_files};

const RUNS_SAVED_BY_DEFAULT: usize = 1;

impl GroupSettings {
    pub(super) fn apply<P>(&self, checkpoint: &mut Checkpoint<P>) {
        let Self { description, parameter_file, report_file } = self.clone();

        checkpoint.description = description.or(checkpoint.description.take());
        checkpoint.parameter_file = parameter_file.or(checkpoint.parameter_file.take());
        checkpoint.report_file = report_file.or(checkpoint.report_file.take());
    }
}

pub fn add_extract(context: &Context, command: AddExtract) -> Result<Reply> {
    let (home, AddExtract { group, begin, settings }) = (&context.home, command);
    require_free(home, &group)?;

    let parameters = settings.parameter_file.clone().unwrap_or_else(|| home.parameters(&group));
    let start = position::in_source(context, &group, &parameters, None, begin)?;
    let progress = ExtractProgress {
        skip: start.skip,
        ..ExtractProgress::new(start.registration, start.point)
    };

    let lock = HomeLock::take(home)?;
    require_free(home, &group)?;
    state_file::save(&home.memo(&group), &start.memo)?;

    create(home, &lock, group, progress, &settings)
}

pub fn add_replicat(context: &Context, command: AddReplicat) -> Result<Reply> {
    let (home, AddReplicat { group, trail, begin, checkpoint, settings }) =
        (&context.home, command);
    let lock = HomeLock::take(home)?;
    require_free(home, &group)?;

    let table = match checkpoint {
        CheckpointChoice::Default => checkpoint_tables::choose(home, None)?,
        CheckpointChoice::Table(table) => checkpoint_tables::choose(home, Some(table))?,
        CheckpointChoice::FileOnly => return Err(Error::NoDbCheckpoint),
    };
    let reader = group::identity::<ReplicatProgress>(&group);
    let start = position::of_new_reader(context, &lock, &reader, &trail, begin)?;
    let mut progress = ReplicatProgress::new(trail, table);

    (progress.read.position, progress.skip) = start;
    progress.startup = progress.read;

    create(home, &lock, group, progress, &settings)
}

fn require_free(home: &Home, name: &GroupName) -> Result<()> {
    home.group_named(name).map_or(Ok(()), |group| Err(Error::GroupExists(group)))
}

pub fn create<P: Progress>(
    home: &Home,
    _: &HomeLock,
    name: GroupName,
    progress: P,
    settings: &GroupSettings,
) -> Result<Reply> {
    require_free(home, &name)?;
    let mut checkpoint = Checkpoint::new(name, progress);
    settings.apply(&mut checkpoint);

    let group = checkpoint.identity();
    let _claim = group::claim(home, &group)?;
    checkpoint.save(home)?;
    Ok(Reply::GroupAdded(group))
}

pub fn clean_up(context: &Context, groups: &Groups, save: Option<usize>) -> Result<Reply> {
    let (home, trim) = (&context.home, History::Trim(save.unwrap_or(RUNS_SAVED_BY_DEFAULT)));
    context.for_each(groups.select(home)?, |group| trim.record(home, group)).map(Reply::CleanedUp)
}
