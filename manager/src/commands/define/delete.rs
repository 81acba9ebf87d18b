//! DELETE: removing a stopped group. Its parameter file, reports and trail files stay.

use std::fs;

use ogg_core::checkpoint::{CheckpointRowState, ExtractProgress, ReplicatProgress};
use ogg_core::files::{self, OnFile};
use ogg_core::home::Home;
use ogg_core::message::{Code, Message};
use ogg_core::names::{Group, GroupKind, GroupName};
use ogg_core::time::Timestamp;

use crate::commands::{Context, checkpoint_tables, position};
use crate::error::Result;
use crate::home_lock::HomeLock;
use crate::registry::Registry;
use crate::{Groups, Reply, group, hold, source_log};

/// A group whose checkpoint is damaged can be deleted too, as that is the way out.
pub fn delete(context: &Context, groups: &Groups) -> Result<Reply> {
    let deleted = context.for_each(groups.select(&context.home)?, |group| match group.kind {
        GroupKind::Extract => delete_extract(context, group),
        GroupKind::Replicat => delete_replicat(context, group),
    });
    deleted.map(Reply::Deleted)
}

/// The registration stays, because an Extract that is added again can go on from it without a gap.
fn delete_extract(context: &Context, group: &Group) -> Result<()> {
    let (home, name) = (&context.home, &group.name);
    let lock = HomeLock::take(home)?;
    let _claim = group::claim(home, group)?;

    match group::checkpoint::<ExtractProgress>(home, name) {
        Ok(checkpoint) => position::note_let_go(home, &lock, &checkpoint)?,
        Err(_) => Registry::update(home, &lock, |registry| {
            registry.let_go_through(name, Timestamp::now())
        })?,
    }
    let registry = Registry::load(home)?;
    remove(home, group)?;

    if let Some(warning) = registry.and_then(|registry| source_log::left_behind(&registry, name)) {
        context.tell(warning);
    }
    Ok(())
}

fn delete_replicat(context: &Context, group: &Group) -> Result<()> {
    let home = &context.home;
    let checkpoint = {
        let _claim = group::claim(home, group)?;
        let checkpoint = group::checkpoint::<ReplicatProgress>(home, &group.name).ok();

        // DELETE REPLICATION needs these to clear the target.
        if !home.replication(&group.name).exists() {
            crate::job::stop(home, &group.name)?;
            remove_job_files(home, &group.name)?;
        }
        remove(home, group)?;
        checkpoint
    };

    let Some(checkpoint) = checkpoint else {
        let text =
            format!("A row of {group} may remain in its checkpoint table, and does no harm.");
        context.tell(Message::info(Code::CHECKPOINT_ROW_LEFT, text));
        return Ok(());
    };

    let has_no_row = checkpoint.runs.is_empty()
        || checkpoint.progress.row == CheckpointRowState::NotCreated
        || checkpoint_tables::delete_row(context, &checkpoint).unwrap_or(false);

    if !has_no_row {
        Registry::update(home, &HomeLock::take(home)?, |registry| {
            registry.rows_left.insert((checkpoint.group, checkpoint.progress.key))
        })?;
        let text = format!(
            "The row of {group} may remain in its checkpoint table, where it does no harm. To \
             remove it, log in to the target with DBLOGIN and run CLEANUP CHECKPOINTTABLE."
        );
        context.tell(Message::info(Code::CHECKPOINT_ROW_LEFT, text));
    }
    Ok(())
}

/// What loads and comparisons have left. A later Replicat of that name would take it for its own.
pub fn remove_job_files(home: &Home, replicat: &GroupName) -> Result<()> {
    let files = [Home::job, Home::load_plan, Home::verified, Home::differences];

    for path in files.iter().map(|file| file(home, replicat)).chain(home.pins_of(replicat)?) {
        files::remove(&path)?;
    }
    Ok(())
}

/// The process file stays: were it removed, two holders could each claim a file of that name.
fn remove(home: &Home, group: &Group) -> Result<()> {
    let path = home.checkpoint(group);
    fs::remove_file(&path).on_file("remove", &path)?;

    for file in [
        home.memo(&group.name),
        home.revision(&group.name),
        home.masked_tables(&group.name),
        home.table_turnover(&group.name),
    ] {
        files::remove(&file)?;
    }
    files::sync_folder_of(&path)?;
    Ok(hold::lift(home, &group.name)?)
}
