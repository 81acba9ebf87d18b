//! Finding, ahead of a load, the first row of each column whose value the target cannot hold.

use ogg_core::names::{TableName, quoted};

use super::{Mending, Problem};
use crate::checkpoint_table::{Sql, Statement, cell, qualified};
use crate::{Result, TableOutline};

pub(crate) struct Search<'a> {
    pub column: &'a str,
    /// It holds for an odd value.
    pub condition: String,
    /// The words for such a value.
    pub what: String,
    pub remedy: &'static str,
}

/// Reads the table once, and again as far as needed after each find.
pub(crate) fn first_rows(
    sql: &mut dyn Sql,
    table: &TableName,
    key: &[&str],
    mut searches: Vec<Search<'_>>,
) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();

    while !searches.is_empty() {
        let cases =
            searches.iter().enumerate().map(|(at, it)| format!("WHEN {} THEN {at} ", it.condition));
        let which = format!("CASE {}END", String::from_iter(cases));
        let others = String::from_iter(key.iter().map(|name| format!(", {}", quoted(name))));

        let query = format!(
            "SELECT {which}{others} FROM {} WHERE {which} IS NOT NULL LIMIT 1",
            qualified(table)
        );
        let Some(row) = sql.run(&Statement { sql: query, values: Vec::new() })?.pop() else {
            break;
        };
        let Some(at) = cell::<usize>(&row, 0).filter(|&at| at < searches.len()) else { break };

        let cells = key.iter().zip(&row[1..]).map(|(name, value)| {
            format!("{name} = {}", value.as_deref().unwrap_or("NULL").escape_debug())
        });
        let place = match key {
            [] => "some row".to_owned(),
            _ => format!("the row with {}", Vec::from_iter(cells).join(", ")),
        };
        let Search { column, what, remedy, .. } = searches.remove(at);
        let cause = format!(
            "Column {column} of {table} has {what} in {place}, which the target cannot hold."
        );
        problems.push(Problem::new(cause, remedy));
    }
    Ok(problems)
}

/// The columns of its primary key, or else of another.
pub(crate) fn key_of(table: &TableOutline) -> Vec<&str> {
    let key = table.indexes.iter().filter(|it| it.unique).min_by_key(|it| !it.primary);
    key.iter().flat_map(|it| &it.columns).map(|&at| table.columns[at].name.as_str()).collect()
}

/// `None` if it is left to BADVALUES.
pub(crate) fn remedy(is_key: bool, mending: Mending) -> Option<&'static str> {
    match mending {
        _ if is_key => Some(
            "BADVALUES never changes a key. Mend the source's values, or create the target's table \
             yourself, with a column that holds them.",
        ),
        Mending::Nothing => {
            Some("Mend the source's values, or add BADVALUES NULL or BADVALUES NEAREST.")
        }
        Mending::Null | Mending::Nearest => None,
    }
}
