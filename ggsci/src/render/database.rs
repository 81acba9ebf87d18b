//! Replies to the commands that need DBLOGIN.

use ogg_core::message::{Code, Message};
use ogg_core::names::TableName;
use ogg_manager::{
    CheckpointOwner, CheckpointTableResult, Effect, Logging, RegistrationChange, TrandataAdded,
};

use super::page::{Page, counted};

const LOGGING: &str = "Logging of supplemental log data is";

pub fn tables(page: &mut Page, tables: &[TableName]) {
    tables.iter().for_each(|table| page.line(table));
    page.heading(format!(
        "Found {} matching list criteria.",
        counted(tables.len() as u64, "table")
    ));
}

pub fn trandata_added(page: &mut Page, table: &TableName, added: &TrandataAdded) {
    let TrandataAdded { value_before, logging: Logging { setting, value, .. } } = added;

    page.line(if value_before == value {
        format!("{LOGGING} enabled for table {table} with {setting} set to {value}")
    } else {
        format!(
            "{LOGGING} enabled for table {table}. {setting} was {value_before} and is changed to {value}"
        )
    });
}

pub fn trandata(page: &mut Page, table: &TableName, logging: &Option<Logging>) {
    let Some(Logging { key, all_columns, setting, value }) = logging else {
        return page.line(format!("{LOGGING} disabled for table {table}."));
    };
    let columns = if *all_columns { "ALL".to_owned() } else { key.join(", ") };

    page.line(format!("{LOGGING} enabled for table {table} with {setting} set to {value}"));
    page.line(format!("Columns supplementally logged for table {table}: {columns}."));
}

pub fn trandata_deleted(page: &mut Page, table: &TableName, effect: &Effect) {
    let already = if *effect == Effect::Unchanged { "already " } else { "" };
    page.line(format!("{LOGGING} {already}disabled for table {table}."));
}

pub fn registered(page: &mut Page, change: &RegistrationChange) {
    let RegistrationChange { group, name, holder, database, effect } = change;
    let Some(holder) = holder.as_deref().map(str::to_lowercase) else {
        return page
            .line(format!("EXTRACT {group} needs no registration with database {database}."));
    };

    match effect {
        Effect::Changed => page.line(Message::info(
            Code::EXTRACT_REGISTERED,
            format!(
                "Successfully created {holder} {name} for EXTRACT {group} in database {database}."
            ),
        )),
        Effect::Unchanged => {
            page.line(format!("EXTRACT {group} is already registered with database {database}."));
        }
    }
}

pub fn unregistered(page: &mut Page, change: &RegistrationChange) {
    let RegistrationChange { group, database, effect, .. } = change;
    let state = if *effect == Effect::Changed { "no longer" } else { "not" };

    page.line(format!("EXTRACT {group} is {state} registered with database {database}."));
}

pub fn checkpoint_table(page: &mut Page, table: &TableName, result: &CheckpointTableResult) {
    let (line, rows): (String, &[CheckpointOwner]) = match result {
        CheckpointTableResult::Created(Effect::Changed) => {
            (format!("Successfully created checkpoint table {table}."), &[])
        }
        CheckpointTableResult::Created(Effect::Unchanged) => {
            (format!("Checkpoint table {table} already exists."), &[])
        }
        CheckpointTableResult::Deleted => {
            (format!("Successfully deleted checkpoint table {table}."), &[])
        }
        CheckpointTableResult::Rows(rows) => {
            (format!("Checkpoint table {table} has {}.", counted(rows.len() as u64, "row")), rows)
        }
        CheckpointTableResult::CleanedUp(rows) => {
            let count = counted(rows.len() as u64, "row");
            (format!("Removed {count} from checkpoint table {table}."), rows)
        }
    };

    page.line(line);
    for CheckpointOwner { group, key, home } in rows {
        page.line(format!("  {group:<8}  Key {key}  Home {home}"));
    }
}
