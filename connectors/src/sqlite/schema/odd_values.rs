//! The NULs that SQLite holds in text and stricter engines do not, found ahead of a load.

use std::sync::Arc;

use ogg_core::names::quoted;
use ogg_core::schema::{DataType, TableDef};

use super::outline;
use crate::schema::odd_values::{Search, first_rows, key_of, remedy};
use crate::sqlite::database::Database;
use crate::{ColumnOutline, Problem, Result, SchemaRequest};

pub fn find(
    database: &mut Database,
    request: &SchemaRequest,
    has: &[Arc<TableDef>],
) -> Result<Vec<Problem>> {
    let outline = database.read(|connection| outline::give(connection, request))?;
    let mut problems = Vec::new();

    for (table, placement) in outline.tables.iter().zip(&request.tables) {
        let (key, target) = (key_of(table), has.iter().find(|it| it.name == placement.target));

        let becomes_text = |column: &&ColumnOutline| {
            let own =
                target.and_then(|it| Some(it.columns[it.column_named(&column.name)?].data_type));
            matches!(own.unwrap_or(column.data_type), DataType::Text { .. })
        };
        let searches = table.columns.iter().filter(becomes_text).filter_map(|column| {
            let condition =
                format!("typeof({0}) = 'text' AND instr({0}, char(0)) > 0", quoted(&column.name));
            let remedy = remedy(key.contains(&&*column.name), request.mending)?;
            Some(Search { column: &column.name, condition, what: "a NUL character".into(), remedy })
        });
        problems.extend(first_rows(database, &placement.source, &key, searches.collect())?);
    }
    Ok(problems)
}
