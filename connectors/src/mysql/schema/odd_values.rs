//! The values that MySQL holds and stricter engines do not, found ahead of a load.

use std::sync::Arc;

use ogg_core::names::quoted;
use ogg_core::schema::{DataType, TableDef};

use super::outline::has_day;
use crate::mysql::catalog::{self, CatalogColumn};
use crate::mysql::client::Client;
use crate::schema::odd_values::{Search, first_rows};
use crate::{Mending, Problem, Result, SchemaRequest};

/// Reads each table that has dates or text once, and names the first such row of each column.
pub fn find(
    client: &mut Client,
    request: &SchemaRequest,
    has: &[Arc<TableDef>],
) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();

    for placement in &request.tables {
        let Some(table) = catalog::describe(client, &placement.source)? else { continue };
        let key = Vec::from_iter(table.key().into_iter().map(|at| &*table.columns[at].name));
        let target = has.iter().find(|it| it.name == placement.target);
        let at_risk =
            table.columns.iter().filter(|it| !target.is_some_and(|target| holds(target, it)));
        let searches = at_risk.filter_map(|column| {
            let remedy = remedy(column, key.contains(&&*column.name), request.mending)?;
            let (condition, what) = test(column)?;
            Some(Search { column: &column.name, condition, what: what.to_owned(), remedy })
        });
        problems.extend(first_rows(client, &table.name, &key, searches.collect())?);
    }
    Ok(problems)
}

/// Whether the operator has given the column a type that takes its odd values.
fn holds(target: &TableDef, column: &CatalogColumn) -> bool {
    target.column_named(&column.name).is_some_and(|at| match target.columns[at].data_type {
        DataType::Text { .. } => has_day(column),
        to => to == DataType::Binary,
    })
}

/// `None` if BADVALUES takes care of the column's odd values.
fn remedy(column: &CatalogColumn, is_key: bool, mending: Mending) -> Option<&'static str> {
    let takes_null = column.nullable || has_day(column);

    match mending {
        _ if is_key => Some(
            "BADVALUES never changes a key. Mend the source's values, or create the target's table \
             yourself, with a text column for such dates and a binary one for NULs.",
        ),
        Mending::Nothing if has_day(column) => {
            Some("Mend the source's values, or add BADVALUES NULL to store NULL for them.")
        }
        Mending::Null if takes_null => None,
        Mending::Nothing | Mending::Null => {
            Some("Mend the source's values, or add BADVALUES NEAREST to leave the NULs out.")
        }
        Mending::Nearest => None,
    }
}

/// A condition that holds for an odd value, and the words for it.
fn test(column: &CatalogColumn) -> Option<(String, &'static str)> {
    let name = quoted(&column.name);

    match column.my_type.data_type() {
        _ if has_day(column) => Some((
            format!(
                "({name} IS NOT NULL AND (year({name}) > 0 AND month({name}) > 0
                     AND day({name}) BETWEEN 1 AND day(last_day({name}))) IS NOT TRUE)"
            ),
            "a date that does not exist",
        )),
        DataType::Text { .. } if column.charset.as_deref().is_some_and(is_wide) => Some((
            format!("locate(x'00', CAST(CONVERT({name} USING utf8mb4) AS BINARY)) > 0"),
            "a NUL character",
        )),
        DataType::Text { .. } => {
            Some((format!("locate(x'00', CAST({name} AS BINARY)) > 0"), "a NUL character"))
        }
        _ => None,
    }
}

/// Its other characters have zero bytes too.
fn is_wide(charset: &str) -> bool {
    ["ucs2", "utf16", "utf32"].iter().any(|wide| charset.starts_with(wide))
}
