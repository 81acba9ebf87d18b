//! The CHECKPOINTTABLE commands, and a Replicat's row as other commands need it.

use ogg_connectors::{Admin, CheckpointTable};
use ogg_core::checkpoint::{Checkpoint, ReplicatProgress};
use ogg_core::home::Home;
use ogg_core::pattern::TablePattern;
use ogg_params::Globals;

use super::Context;
use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::registry::Registry;
use crate::{
    CheckpointOwner, CheckpointRowInfo, CheckpointTableAction, CheckpointTableResult, Reply,
};

/// The table that was named, or else that of GLOBALS. `None` stands for the target's default.
pub fn choose(home: &Home, named: Option<TablePattern>) -> Result<Option<TablePattern>> {
    let table = match named {
        None => Globals::load(&home.globals())?.params.checkpoint_table,
        named => named,
    };
    match table {
        Some(table) if table.has_wildcard() => Err(Error::WildCheckpointTable(Box::new(table))),
        table => Ok(table),
    }
}

pub fn act(
    context: &Context,
    action: CheckpointTableAction,
    named: Option<TablePattern>,
) -> Result<Reply> {
    let home = &context.home;
    let pattern = choose(home, named)?;
    let mut admin = context.database()?;
    let mut table = open(&mut *admin, pattern.as_ref())?;

    let result = match action {
        CheckpointTableAction::Add => CheckpointTableResult::Created(table.create()?.into()),
        CheckpointTableAction::Info => CheckpointTableResult::Rows(owners(&mut table)?),
        CheckpointTableAction::Delete { force } => {
            for owner in owners(&mut table)? {
                let (table, group) = (table.name().clone(), owner.group.clone());

                match standing(home, &owner)? {
                    Owner::Here => return Err(Error::CheckpointTableInUse { table, group }),
                    Owner::Elsewhere if !force => {
                        return Err(Error::CheckpointTableShared {
                            table,
                            group,
                            home: owner.home,
                        });
                    }
                    Owner::Elsewhere | Owner::Deleted => {}
                }
            }
            context.go_on()?;
            table.remove()?;
            CheckpointTableResult::Deleted
        }
        CheckpointTableAction::Cleanup => {
            let mut removed = Vec::new();

            for owner in owners(&mut table)? {
                if standing(home, &owner)? == Owner::Deleted {
                    context.go_on()?;
                    table.delete(&owner.group, owner.key)?;
                    Registry::update(home, &HomeLock::take(home)?, |registry| {
                        registry.rows_left.remove(&(owner.group.clone(), owner.key))
                    })?;
                    removed.push(owner);
                }
            }
            CheckpointTableResult::CleanedUp(removed)
        }
    };
    Ok(Reply::CheckpointTable { table: table.name().clone(), result })
}

/// `None` if this database has no such row, as when it is not the Replicat's target.
pub fn read_row(
    admin: &mut dyn Admin,
    checkpoint: &Checkpoint<ReplicatProgress>,
) -> Result<Option<CheckpointRowInfo>> {
    let mut table = open(admin, checkpoint.progress.checkpoint_table.as_ref())?;

    if !table.exists()? {
        return Ok(None);
    }
    Ok(table.read(&checkpoint.group, checkpoint.progress.key)?.map(|row| CheckpointRowInfo {
        table: table.name().clone(),
        position: row.read.position,
        last_csn: row.applied.map(|applied| applied.csn),
    }))
}

/// False if the session's database has no such row.
pub fn delete_row(context: &Context, checkpoint: &Checkpoint<ReplicatProgress>) -> Result<bool> {
    let (mut admin, progress) = (context.database()?, &checkpoint.progress);

    if read_row(&mut *admin, checkpoint)?.is_none() {
        return Ok(false);
    }
    open(&mut *admin, progress.checkpoint_table.as_ref())?
        .delete(&checkpoint.group, progress.key)?;
    Ok(true)
}

fn open<'a>(
    admin: &'a mut dyn Admin,
    pattern: Option<&TablePattern>,
) -> Result<CheckpointTable<'a>> {
    let database = admin.database();
    let name = pattern.and_then(|pattern| pattern.exact(database.name_case));

    if let Some((pattern, name)) = pattern.zip(name.as_ref())
        && !pattern.matches(&database.name, name, database.name_case)
    {
        return Err(Error::OtherDatabase {
            table: Box::new(pattern.clone()),
            database: database.name.clone(),
        });
    }
    Ok(admin.checkpoint_table(name)?)
}

fn owners(table: &mut CheckpointTable) -> Result<Vec<CheckpointOwner>> {
    let owners = table.owners()?.into_iter();
    Ok(owners.map(|(group, key, home)| CheckpointOwner { group, key, home }).collect())
}

#[derive(PartialEq)]
enum Owner {
    Here,
    /// It was of this home, and is no more.
    Deleted,
    Elsewhere,
}

fn standing(home: &Home, owner: &CheckpointOwner) -> Result<Owner> {
    let checkpoint = Checkpoint::<ReplicatProgress>::load(home, &owner.group)?;
    let row = (owner.group.clone(), owner.key);

    Ok(match checkpoint {
        Some(checkpoint) if checkpoint.progress.key == owner.key => Owner::Here,
        _ if Registry::load(home)?.is_some_and(|it| it.rows_left.contains(&row)) => Owner::Deleted,
        _ => Owner::Elsewhere,
    })
}
