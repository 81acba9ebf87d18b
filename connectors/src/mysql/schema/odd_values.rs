//! The values that MySQL holds and stricter engines do not, found ahead of a load.

use ogg_core::names::quoted;
use ogg_core::schema::DataType;

use crate::checkpoint_table::qualified;
use crate::mysql::catalog::{self, CatalogColumn};
use crate::mysql::client::Client;
use crate::mysql::error::MyResult;
use crate::{Problem, SchemaRequest};

/// Reads each table that has dates or text once, and names the first such row of each column.
pub fn find(client: &mut Client, request: &SchemaRequest) -> MyResult<Vec<Problem>> {
    let mut problems = Vec::new();

    for placement in &request.tables {
        let Some(table) = catalog::describe(client, &placement.source)? else { continue };
        let mut tests = Vec::from_iter(table.columns.iter().filter_map(|it| Some((it, test(it)?))));
        let key = Vec::from_iter(table.key().into_iter().map(|at| &table.columns[at].name));

        while !tests.is_empty() {
            let conditions =
                Vec::from_iter(tests.iter().map(|(_, (condition, _))| condition.clone()));
            let selected = conditions.iter().cloned().chain(key.iter().map(|name| quoted(name)));
            let sql = format!(
                "SELECT {} FROM {} WHERE {} LIMIT 1",
                Vec::from_iter(selected).join(", "),
                qualified(&table.name),
                conditions.join(" OR ")
            );
            let Some(row) = client.execute(&sql)?.pop() else { break };
            let Some(at) = (0..tests.len()).find(|&at| row.flag(at)) else { break };

            let cells = key
                .iter()
                .zip(tests.len()..)
                .map(|(name, at)| format!("{name} = {}", row.text(at).escape_debug()));
            let place = if key.is_empty() {
                "some row".to_owned()
            } else {
                format!("the row with {}", Vec::from_iter(cells).join(", "))
            };
            let (column, (_, what)) = tests.remove(at);

            problems.push(Problem::new(
                format!(
                    "Column {} of {} has {what} in {place}, which the target cannot hold.",
                    column.name, table.name
                ),
                "Mend the source's values, or say with BADVALUES what is to be stored instead.",
            ));
        }
    }
    Ok(problems)
}

/// A condition that holds for an odd value, and the words for it.
fn test(column: &CatalogColumn) -> Option<(String, &'static str)> {
    let name = quoted(&column.name);

    match column.my_type.data_type() {
        DataType::Date | DataType::Timestamp { .. } | DataType::TimestampTz { .. } => Some((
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
