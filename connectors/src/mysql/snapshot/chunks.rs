//! Chunks as ranges of the first column of the primary key, or of the unique key in its place, by
//! which InnoDB stores the rows.
//!
//! A bound is a canonical value in hexadecimal, and only the server compares it, in the column's own
//! type and collation.

use ogg_core::row::{Cell, Image, ImageBuffer};

use super::reader::select;
use crate::checkpoint_table::qualified;
use crate::mysql::binding::Binding;
use crate::mysql::catalog::{CatalogColumn, Index, Table};
use crate::mysql::client::Client;
use crate::mysql::statement::{Side, Statement};
use crate::mysql::types::MyType;
use crate::{Chunk, Result};

/// Integers with no more room between them than this are cut by arithmetic, without a scan.
const SPREAD_MAX: i128 = 8;

/// ENUM, BIT and others sort in one way and compare in another.
fn leading_column(table: &Table) -> Option<&CatalogColumn> {
    use MyType::*;

    let key = table.key();
    let is_ordered = |index: &&Index| index.method == "BTREE" && !index.has_prefix;
    let index = table.indexes.iter().find(|index| index.columns == key).filter(is_ordered)?;
    let column = &table.columns[*index.columns.first()?];
    let is_text = matches!(column.my_type, Char(_) | VarChar(_));
    // In other character sets, two values can have one spelling in Unicode.
    let is_plain_text = is_text
        && column
            .charset
            .as_ref()
            .is_some_and(|it| it.starts_with("utf8") || it == "latin1" || it == "ascii");

    (is_plain_text
        || matches!(
            column.my_type,
            Integer { .. }
                | Decimal { .. }
                | Binary(_)
                | VarBinary(_)
                | Date
                | DateTime(_)
                | Timestamp(_)
                | Uuid
        ))
    .then_some(column)
}

/// What the bounds depend on.
pub fn storage(table: &Table) -> String {
    let described = |it: &CatalogColumn| {
        format!("{} {} {}", it.name, it.my_type, it.collation.as_deref().unwrap_or(""))
    };
    leading_column(table).map(described).unwrap_or_default()
}

/// Rising bounds that cut about `rows` rows into about `count` chunks.
pub fn bounds(client: &mut Client, table: &Table, rows: u64, count: u64) -> Result<Vec<String>> {
    let Some(column) = leading_column(table) else { return Ok(Vec::new()) };
    let binding = Binding::to_itself(0, column);
    let (name, from) = (&binding.sql_name, qualified(&table.name));

    if let MyType::Integer { .. } = column.my_type {
        let ends = client
            .execute(&format!("SELECT min({name}), max({name}) FROM {from}"))?
            .pop()
            .unwrap_or_default();
        let [first, last] = [0, 1].map(|at| ends.optional::<i128>(at).unwrap_or(0));

        if last - first <= SPREAD_MAX * i128::from(rows) {
            let step = (last - first) as usize / count as usize + 1;
            return Ok((first..=last)
                .step_by(step)
                .skip(1)
                .map(|it| hex::encode(it.to_string()))
                .collect());
        }
    }
    let mut bounds: Vec<Vec<u8>> = Vec::new();

    loop {
        let mut images = ImageBuffer::default();
        let after = images.build(bounds.last().map(|last| Cell::Value(last)));
        let mut statement = Statement::new(format!("SELECT {name} FROM {from}"));

        if !bounds.is_empty() {
            statement.take(Side::Sought, &binding);
            statement = statement.then(&format!(" WHERE {name} > ?"));
        }
        let statement =
            statement.then(&format!(" ORDER BY {name} LIMIT 1 OFFSET {}", rows / count));
        let before = bounds.len();

        select(client, statement, images.get(after), &mut |rows: &[Image<'_>]| {
            if let Some(Cell::Value(bound)) = rows[0].cells().next() {
                bounds.push(bound.to_vec());
            }
            Ok(())
        })?;
        if bounds.len() == before {
            return Ok(bounds.iter().map(hex::encode).collect());
        }
    }
}

/// Narrows a query to a chunk, and pushes the cells that it then takes.
pub fn within(
    mut query: Statement,
    table: &Table,
    chunk: &Chunk,
    images: &mut ImageBuffer,
) -> Statement {
    let Some(column) = leading_column(table) else { return query };
    let ends = [(">=", &chunk.from), ("<", &chunk.to)];
    let ends = ends.into_iter().filter_map(|(operator, bound)| Some((operator, bound.as_ref()?)));

    for (at, (operator, bound)) in ends.enumerate() {
        let binding = Binding::to_itself(at, column);
        query.take(Side::Sought, &binding);
        query = query.then(&format!(
            " {} {} {operator} ?",
            if at == 0 { "WHERE" } else { "AND" },
            binding.sql_name
        ));

        // A bound that is not one of ours is refused as an absent value.
        images.push(hex::decode(bound).as_deref().map_or(Cell::Absent, Cell::Value));
    }
    query
}
