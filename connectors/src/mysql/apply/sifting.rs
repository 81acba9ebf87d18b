//! What a table has and allows, so that Replicat can keep a few bad rows from slowing all the others.
//!
//! When in doubt, each answer is the one that costs only speed.

use std::mem;

use foldhash::HashMap;
use ogg_core::row::{Cell, ImageBuffer};
use ogg_core::schema::DataType;

use super::pipeline::Lifted;
use super::plan::Work;
use super::writer::Writer;
use crate::mysql::catalog::{self, CatalogColumn, Index, Table};
use crate::mysql::client::literal;
use crate::mysql::types::MyType;
use crate::{Result, Route, Row, TargetTable, WriteId};

/// These compare by code point, and count spaces at the end.
const EXACT_COLLATIONS: [&str; 2] = ["utf8mb4_nopad_bin", "utf8mb4_0900_bin"];

pub fn find_rows(
    writer: &mut Writer,
    route: &Route,
    rows: &[Row<'_>],
) -> Result<Option<Vec<bool>>> {
    if !route.unique {
        return Ok(None);
    }
    writer.pipeline.settle()?;
    writer.pipeline.lifted = Lifted::default();
    writer.send(WriteId(0), route, Work::Find, rows)?;

    let mut sought = ImageBuffer::default();
    let spans = Vec::from_iter(rows.iter().map(|row| {
        sought.build(route.matched.iter().map(|&at| match row.old.cell(at) {
            Cell::Value(value) => Cell::Value(route.source.columns[at].data_type.resolve(value).1),
            other => other,
        }))
    }));
    writer.pipeline.settle()?;

    let Lifted { images, rows: keys } = mem::take(&mut writer.pipeline.lifted);
    let mut is_sought =
        HashMap::from_iter(keys.iter().map(|&key| (images.get(key).bytes(), false)));

    let found =
        Vec::from_iter(spans.into_iter().map(|key| {
            is_sought.get_mut(sought.get(key).bytes()).map(|mark| *mark = true).is_some()
        }));
    // A key that comes back in another spelling cannot be told from one that is missing.
    Ok(is_sought.into_values().all(|mark| mark).then_some(found))
}

/// The table is read again, as the shape that each commit checks has no indexes.
pub fn has_independent_rows(writer: &mut Writer, route: &Route) -> Result<bool> {
    let Some(table) = catalog::describe(writer.client()?, &route.target.name)? else {
        return Ok(false);
    };
    let unique = Vec::from_iter(table.indexes.iter().filter(|index| index.unique));

    Ok(matches!(unique[..], [Index { has_prefix: false, has_expression: false, .. }])
        && has_exact_keys(route, &table))
}

/// Whether two of the source's keys are one key of the table only if they have the same bytes.
pub fn has_exact_keys(route: &Route, table: &Table) -> bool {
    route.matched.iter().all(|&at| {
        let name = route.columns[at].map(|to| &route.target.columns[to].column.name);
        let column = table.columns.iter().find(|column| Some(&column.name) == name);
        column.is_some_and(|it| compares_bytes(route.source.columns[at].data_type, it))
    })
}

pub fn has_row_constraints(writer: &mut Writer, target: &TargetTable) -> Result<bool> {
    let described = writer.details_of(target)?;
    let (columns, indexes) = (&described.table.columns, &described.table.indexes);

    if described.has_triggers
        || columns.iter().any(is_narrower_than_its_type)
        || indexes.iter().any(|index| index.has_expression)
        || indexes.iter().filter(|index| index.unique).count() > 1
    {
        return Ok(true);
    }
    let [schema, table] = [&target.name.schema, &target.name.table].map(|part| literal(part));
    let is_its = format!("table_schema = {schema} AND table_name = {table}");

    let found = writer.client()?.execute(&format!(
        "SELECT 1 FROM information_schema.table_constraints
         WHERE {is_its} AND constraint_type = 'CHECK'
         UNION ALL
         SELECT 1 FROM information_schema.partitions WHERE {is_its} AND partition_name IS NOT NULL"
    ))?;
    Ok(!found.is_empty())
}

/// Whether two values of the source are one key of this column only if they have the same bytes.
fn compares_bytes(source: DataType, column: &CatalogColumn) -> bool {
    match (source, &column.my_type) {
        (DataType::Integer, MyType::Integer { .. })
        | (DataType::Binary, MyType::Binary(_) | MyType::VarBinary(_))
        | (DataType::Date, MyType::Date)
        | (DataType::Uuid, MyType::Uuid) => true,
        (DataType::Text { padded: false, .. } | DataType::Uuid, MyType::VarChar(_)) => {
            column.collation.as_deref().is_some_and(|it| EXACT_COLLATIONS.contains(&it))
        }
        _ => false,
    }
}

/// Whether it may refuse a value from another column that has the same `MyType`.
fn is_narrower_than_its_type(column: &CatalogColumn) -> bool {
    let by_type = match column.my_type {
        MyType::Float | MyType::Double => column.declared.contains(['(', ' ']),
        MyType::Decimal { .. } => column.declared.contains("unsigned"),
        MyType::Enum(_) | MyType::Geometry | MyType::Vector | MyType::Unknown(_) => true,
        _ => false,
    };
    by_type || column.generated || column.charset.as_ref().is_some_and(|it| it != "utf8mb4")
}
