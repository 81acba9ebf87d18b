//! MySQL's tables as outlines.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::programs;
use crate::mysql::catalog::{self, CatalogColumn, PRIMARY};
use crate::mysql::client::Client;
use crate::mysql::error::{MyError, MyResult};
use crate::mysql::types::MyType;
use crate::schema::Omitted;
use crate::{ColumnOutline, IndexOutline, Outline, SchemaRequest, TableOutline};

/// 838:59:59
const TIME_SECONDS_MAX: i128 = 3_020_399;

const TABLE_PARTS: &str = "
    SELECT 'defaults and expressions', column_name FROM information_schema.columns
    WHERE table_schema = ? AND table_name = ? AND (column_default <> 'NULL' OR generation_expression <> '')
    UNION ALL
    SELECT IF(constraint_type = 'CHECK', 'constraints', 'foreign keys'), constraint_name
    FROM information_schema.table_constraints
    WHERE table_schema = ? AND table_name = ? AND constraint_type IN ('CHECK', 'FOREIGN KEY')
    UNION ALL
    SELECT 'triggers', trigger_name FROM information_schema.triggers
    WHERE event_object_schema = ? AND event_object_table = ?";

pub fn give(client: &mut Client, request: &SchemaRequest) -> MyResult<Outline> {
    let (mut omitted, mut tables) = (Omitted::default(), Vec::new());

    for placement in &request.tables {
        let name = &placement.source;
        let table =
            catalog::describe(client, name)?.ok_or_else(|| MyError::NoSuchTable(name.clone()))?;
        let mut indexes = Vec::new();

        for index in table.indexes {
            // Whole values are unique if their starts are, but may be too long for an index.
            let is_whole = !index.has_prefix && index.method == "BTREE" || index.name == PRIMARY;

            match is_whole && !index.has_expression {
                true => indexes.push(IndexOutline {
                    primary: index.name == PRIMARY,
                    name: index.name,
                    columns: index.columns,
                    unique: index.unique,
                }),
                false => omitted.add("special indexes", format!("{name}.{}", index.name)),
            }
        }
        for part in client.query(TABLE_PARTS, &[name.schema.as_str(), &name.table].repeat(3))? {
            omitted.add(part.text(0), format!("{name}.{}", part.text(1)));
        }
        let columns = table.columns.iter().map(column).collect();
        tables.push(TableOutline { name: placement.target.clone(), columns, indexes });
    }

    let schemas = BTreeSet::from_iter(request.tables.iter().map(|it| &it.source.schema));
    for schema in schemas.into_iter().filter(|_| !request.tables_only) {
        for (kind, name) in programs::list(client, schema)? {
            omitted.add(&format!("{}s", kind.to_lowercase()), name.to_string());
        }
    }
    Ok(Outline { tables, omissions: omitted.sentences() })
}

fn column(column: &CatalogColumn) -> ColumnOutline {
    ColumnOutline {
        name: column.name.clone(),
        data_type: column.my_type.data_type(),
        native: column.declared.clone(),
        nullable: column.nullable,
        range: range(&column.my_type),
        digits: match column.my_type {
            MyType::Decimal { precision, .. } => Some(precision.into()),
            _ => None,
        },
        counts: column.auto_increment,
    }
}

pub fn range(my_type: &MyType) -> Option<RangeInclusive<i128>> {
    Some(match *my_type {
        MyType::Integer { bytes, unsigned: true } => 0..=(1 << (8 * bytes)) - 1,
        MyType::Integer { bytes, .. } => -(1 << (8 * bytes - 1))..=(1 << (8 * bytes - 1)) - 1,
        MyType::Bit(bits) => 0..=(1 << bits) - 1,
        MyType::Year => 0..=2155,
        MyType::Time(_) => -TIME_SECONDS_MAX..=TIME_SECONDS_MAX,
        _ => return None,
    })
}
