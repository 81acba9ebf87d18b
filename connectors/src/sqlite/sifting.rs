//! What a table allows, so that Replicat can keep a few bad rows from slowing all the others.
//!
//! When in doubt, each answer is the one that costs only speed.

use ogg_core::schema::DataType;
use rusqlite::Connection;

use super::catalog::{Index, Stored, Table};
use super::sql_text::Fragment;
use super::value::Affinity;
use crate::{Result, Route};

pub(super) fn has_independent_rows(table: &Table, route: &Route) -> bool {
    let is_exact = |&at: &usize| {
        let from = &route.source.columns[at];
        let name = route.columns[at].map(|to| &route.target.columns[to].column.name);
        let Some(to) = table.columns.iter().find(|it| Some(&it.column.name) == name) else {
            return false;
        };

        match (from.data_type, to.affinity) {
            (DataType::Integer | DataType::Binary | DataType::Uuid, _) => true,
            (DataType::Text { .. }, affinity) => affinity == Affinity::Text,
            // Without an affinity, the source can hold both 1 and 1.0, which are one key.
            (DataType::Any, Affinity::Text | Affinity::Numeric) => {
                route.same_engine && from.native == to.column.native && from.native != "ANY"
            }
            _ => false,
        }
    };
    let is_plain = |index: &Index| {
        index.unique_columns().is_some()
            && index.terms.iter().all(|term| term.collation.eq_ignore_ascii_case("BINARY"))
    };

    unique_count(table) == 1
        && table.indexes.iter().filter(|index| index.unique).all(is_plain)
        && route.matched.iter().all(is_exact)
}

pub(super) fn has_row_constraints(connection: &Connection, stored: &Stored) -> Result<bool> {
    let table = Table::inspect(connection, stored)?;
    let encoding: String = connection.query_row("PRAGMA encoding", [], |row| row.get(0))?;
    let computes = |it: &Index| it.partial || it.terms.iter().any(|term| term.column.is_none());

    Ok(stored.strict
        || encoding != "UTF-8"
        || Fragment::new(&stored.sql).mentions("CHECK")
        || unique_count(&table) > 1
        || table.indexes.iter().any(computes)
        || table.columns.iter().any(|it| !it.column.derivation.is_none()))
}

fn unique_count(table: &Table) -> usize {
    table.indexes.iter().filter(|index| index.unique).count() + table.rowid_column.iter().len()
}
