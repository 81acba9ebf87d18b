//! Which of a server's tables can be captured. The binlog has them all, so none needs enabling.

use std::collections::BTreeSet;

use ogg_core::names::TableName;

use super::settings::Filters;
use crate::mysql::capture::error::{BinlogError, BinlogResult};
use crate::mysql::capture::remembered::{Remembered, refusal_of_kind};
use crate::mysql::catalog::{self, SYSTEM_SCHEMAS};
use crate::mysql::client::Client;
use crate::mysql::error::MyError;
use crate::mysql::snapshot::ticks;
use crate::{CaptureState, ListedTable};

/// Of the tables that gh-ost and pt-online-schema-change work with.
const SHADOW_SUFFIXES: [&str; 5] = ["_gho", "_ghc", "_del", "_new", "_old"];

/// As far as its name tells.
pub fn is_of_application(name: &TableName) -> bool {
    let is_transient =
        ["opengg_stage_", ticks::TABLE_PREFIX].iter().any(|it| name.table.starts_with(it));
    !SYSTEM_SCHEMAS.contains(&name.schema.as_str()) && !is_transient
}

/// The table that an online schema change would keep this one beside.
pub fn shadowed_by(name: &TableName) -> Option<TableName> {
    let rest = name.table.strip_prefix('_')?;
    let table = SHADOW_SUFFIXES.iter().find_map(|suffix| rest.strip_suffix(suffix))?;
    Some(TableName::new(&name.schema, table))
}

pub fn list(client: &mut Client) -> BinlogResult<Vec<ListedTable>> {
    let (tables, filters) = (catalog::list(client)?, Filters::read(client)?);
    let names = BTreeSet::from_iter(tables.iter().map(|table| &table.name));

    let listed = tables.iter().filter(|table| is_of_application(&table.name)).map(|table| {
        let shadowed = shadowed_by(&table.name).filter(|other| names.contains(other));
        let refusal = refusal_of_kind(&table.engine, table.versioned)
            .or_else(|| filters.refusal(&table.name))
            .or(shadowed.map(|it| format!("its name is that of an online schema change of {it}")));

        ListedTable {
            name: table.name.clone(),
            ancestors: Vec::new(),
            capture: refusal.map_or(CaptureState::Captured, CaptureState::Impossible),
        }
    });
    Ok(listed.collect())
}

/// Fails unless the table's changes, and all that can cascade to it, can be captured exactly.
pub fn require_exact(client: &mut Client, name: &TableName) -> BinlogResult<Remembered> {
    let table =
        Remembered::read(client, name)?.ok_or_else(|| MyError::NoSuchTable(name.clone()))?;
    let refuse = |reason| Err(BinlogError::CannotCapture(name.clone(), reason));
    let filters = Filters::read(client)?;

    if let Some(reason) = table.refusal().or_else(|| filters.refusal(name)) {
        return refuse(reason);
    }
    let (mut keys, mut seen) = (table.unlogged_keys().to_vec(), BTreeSet::from([name.clone()]));

    while let Some(key) = keys.pop() {
        if !seen.insert(key.parent.clone()) {
            continue;
        }
        let reason = match Remembered::read(client, &key.parent)? {
            Some(parent) => {
                keys.extend_from_slice(parent.unlogged_keys());
                parent.refusal().or_else(|| filters.refusal(&key.parent))
            }
            None => Some("it is missing, or this login lacks SELECT on it".to_owned()),
        };
        if let Some(reason) = reason {
            return refuse(format!(
                "foreign key {} changes its rows unlogged, and those changes cannot be derived from \
                 table {}: {reason}",
                key.name, key.parent
            ));
        }
    }
    Ok(table)
}
