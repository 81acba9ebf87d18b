//! The numbers and years that PostgreSQL holds and MySQL does not, found ahead of a load.

use std::sync::Arc;

use ogg_core::names::quoted;
use ogg_core::schema::{DataType, TableDef};

use super::outline;
use crate::postgres::client::Client;
use crate::schema::odd_values::{Search, first_rows, key_of, remedy};
use crate::{ColumnOutline, Problem, Result, SchemaRequest};

pub fn find(
    client: &mut Client,
    request: &SchemaRequest,
    has: &[Arc<TableDef>],
) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();

    for (table, placement) in outline::give(client, request)?.tables.iter().zip(&request.tables) {
        let (key, target) = (key_of(table), has.iter().find(|it| it.name == placement.target));

        let searches = table.columns.iter().filter_map(|column| {
            let (condition, what) = test(column, target.map(Arc::as_ref))?;
            let remedy = remedy(key.contains(&&*column.name), request.mending)?;
            Some(Search { column: &column.name, condition, what: what.to_owned(), remedy })
        });
        problems.extend(first_rows(client, &placement.source, &key, searches.collect())?);
    }
    Ok(problems)
}

/// A condition that holds for an odd value, and the words for it. In a `target` table that the operator
/// has made, a text column holds any value, and the load judges the digits.
fn test(column: &ColumnOutline, target: Option<&TableDef>) -> Option<(String, &'static str)> {
    use DataType::*;

    if let Some(target) = target
        && let Text { .. } | Binary = target.columns[target.column_named(&column.name)?].data_type
    {
        return None;
    }
    let name = quoted(&column.name);
    let is_endless = format!("{name}::text IN ('NaN', 'Infinity', '-Infinity')");

    Some(match column.data_type {
        Decimal { scale } if target.is_none() => {
            let (digits, scale) = crate::mysql::decimal_for(column.digits, scale);
            let condition = format!(
                "{is_endless} OR abs({name}) >= 1e{} OR {name} <> round({name}, {scale})",
                digits - scale
            );
            (condition, "NaN, infinity or too many digits")
        }
        Decimal { .. } | Float32 | Float64 => (is_endless, "NaN or infinity"),
        Date | Timestamp { .. } | TimestampTz { .. } => (
            format!("{name} < '0001-01-01' OR {name} >= '10000-01-01'"),
            "a year before 1 or after 9999",
        ),
        _ => return None,
    })
}
