//! SQLEXEC on SQLite, whose results have a type for each value.

use ogg_core::row::{Cell, ImageBuffer, ImageSpan};
use ogg_core::schema::{Column, DataType, Derivation};
use rusqlite::params_from_iter;
use rusqlite::types::ValueRef;

use super::database::Database;
use super::value;
use crate::{Queries, Result};

impl Queries for Database {
    fn result_columns(&mut self, sql: &str) -> Result<Vec<Column>> {
        let query = self.connection.prepare_cached(sql)?;

        let columns = query.column_names().map(|name| Column {
            name: name.to_owned(),
            data_type: DataType::Any,
            native: String::new(),
            derivation: Derivation::None,
        });
        Ok(columns.collect())
    }

    fn rows(
        &mut self,
        sql: &str,
        values: &[(DataType, Cell<'_>)],
        columns: &[Column],
        rows_max: usize,
        images: &mut ImageBuffer,
    ) -> Result<Vec<ImageSpan>> {
        let mut query = self.connection.prepare_cached(sql)?;
        let mut rows = query.query(params_from_iter(values.iter().map(bound)))?;
        let mut stored = Vec::new();

        while stored.len() < rows_max
            && let Some(row) = rows.next()?
        {
            let cells = (0..columns.len()).map(|column| row.get_ref(column));
            let cells = cells.collect::<rusqlite::Result<Vec<_>>>()?;
            cells.into_iter().for_each(|cell| value::push(images, cell));
            stored.push(images.finish());
        }
        Ok(stored)
    }

    fn run_script(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }
}

fn bound<'v>(&(data_type, cell): &(DataType, Cell<'v>)) -> ValueRef<'v> {
    let Cell::Value(value) = cell else { return ValueRef::Null };
    let (data_type, value) = data_type.resolve(value);
    let text = || str::from_utf8(value).unwrap_or_default();

    let typed = match data_type {
        DataType::Binary => Some(ValueRef::Blob(value)),
        DataType::Boolean => Some(ValueRef::Integer((value == b"t").into())),
        DataType::Integer | DataType::Decimal { .. } => text().parse().ok().map(ValueRef::Integer),
        DataType::Float32 | DataType::Float64 => text().parse().ok().map(ValueRef::Real),
        _ => None,
    };
    typed.unwrap_or(ValueRef::Text(value))
}
