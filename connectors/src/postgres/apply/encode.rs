//! Puts a set of rows on the wire in the form that its statement expects.
//!
//! After a value that does not fit, the connection is still in step: nothing of the call was
//! queued, or its COPY has been ended.

use bytes::{BufMut, BytesMut};
use ogg_core::row::Cell;

use super::copy::Copy;
use super::plan::PlannedColumn;
use super::statement::{Part, Statement};
use crate::Row;
use crate::fit::{Conversion, Misfit};
use crate::postgres::client::{Wire, begin_bind, end_bind, put_call, put_value};
use crate::postgres::error::{PgError, PgResult};
use crate::postgres::types;

/// Dimensions, flags, element type, length and lower bound.
const ARRAY_HEAD_BYTES: usize = 20;
const KEPT_BYTES_MAX: usize = 1 << 20;

#[derive(Default)]
pub struct Encoder {
    /// The encoded values of each input.
    values: Vec<Vec<u8>>,
}

impl Encoder {
    pub fn call(
        &mut self,
        wire: &mut Wire,
        name: &str,
        statement: &Statement,
        columns: &[PlannedColumn],
        rows: &[Row<'_>],
    ) -> PgResult<()> {
        if statement.is_copy() {
            put_call(&mut wire.output, name, std::iter::empty::<Option<&str>>());
            return Copy::send(wire, columns, rows);
        }
        self.gather(statement, columns, rows)?;
        self.put_bind(&mut wire.output, name, statement, columns, rows.len());
        Ok(())
    }

    /// Turns rows into columns.
    fn gather(
        &mut self,
        statement: &Statement,
        columns: &[PlannedColumn],
        rows: &[Row<'_>],
    ) -> PgResult<()> {
        self.values.resize_with(statement.inputs.len().max(self.values.len()), Vec::new);
        self.values.iter_mut().for_each(Vec::clear);
        let (mut old, mut new) = (Vec::new(), Vec::new());

        for row in rows {
            for (cells, image) in [(&mut old, row.old), (&mut new, row.new)] {
                cells.clear();
                cells.extend(image.cells());
            }
            for (input, values) in statement.inputs.iter().zip(&mut self.values) {
                let column = &columns[input.column];
                let cells = if input.part == Part::Old { &old } else { &new };

                match (input.part, cells.get(column.source).copied().unwrap_or(Cell::Absent)) {
                    (Part::HasNew, cell) => {
                        put_value(values, Some(&[u8::from(cell != Cell::Absent)]))
                    }
                    (_, Cell::Absent | Cell::Null) => put_value(values, None),
                    (_, Cell::Value(value)) => with_converted(column, value, |value| {
                        put_head(column, value, values).map(|rest| values.extend_from_slice(rest))
                    })?,
                }
            }
        }
        Ok(())
    }

    fn put_bind(
        &mut self,
        output: &mut BytesMut,
        name: &str,
        statement: &Statement,
        columns: &[PlannedColumn],
        rows: usize,
    ) {
        let binary_types: Vec<_> = statement
            .inputs
            .iter()
            .map(|input| match (input.part, &columns[input.column]) {
                (Part::HasNew, _) => Some(types::BOOL),
                (_, column) => column.binary.map(|_| column.target_type.oid),
            })
            .collect();

        // An array is always binary, if need be as an array of text.
        let binary: Vec<_> =
            binary_types.iter().map(|oid| oid.is_some() || !statement.single).collect();
        let bind = begin_bind(output, name, &binary, binary.len());

        for (oid, values) in binary_types.iter().zip(&mut self.values) {
            if !statement.single {
                let length = (ARRAY_HEAD_BYTES + values.len()) as u32;
                let head = [length, 1, 1, oid.unwrap_or(types::TEXT), rows as u32, 1];
                head.into_iter().for_each(|word| output.put_u32(word));
            }
            output.put_slice(values);
            values.clear();
            values.shrink_to(KEPT_BYTES_MAX);
        }
        end_bind(output, bind);
    }
}

/// Gives `put` the value as the column takes it.
#[inline(always)]
pub fn with_converted(
    column: &PlannedColumn,
    value: &[u8],
    put: impl FnOnce(&[u8]) -> PgResult<()>,
) -> PgResult<()> {
    let converted;

    put(match column.conversion {
        Conversion::None => value,
        conversion => {
            converted = conversion.apply(value).map_err(|cause| misfit(column, value, cause))?;
            &converted
        }
    })
}

#[cold]
fn misfit(column: &PlannedColumn, value: &[u8], misfit: Misfit) -> PgError {
    PgError::Misfit {
        column: format!("{} ({})", column.name, column.target_type.exact_sql),
        value: Cell::Value(value).shown(column.source_type).to_string(),
        misfit,
    }
}

/// Begins a value as the protocol has it, with its length first. The part that is returned must follow.
#[inline]
pub fn put_head<'v>(
    column: &PlannedColumn,
    value: &'v [u8],
    out: &mut Vec<u8>,
) -> PgResult<&'v [u8]> {
    let start = out.len();
    out.put_u32(0);

    let Some(rest) = column.binary.map_or(Some(value), |form| form.encode(value, out)) else {
        return Err(match column.conversion {
            Conversion::None => PgError::Protocol("a value in another form than its type has"),
            _ => misfit(column, value, Misfit::OutOfRange),
        });
    };
    let length = (out.len() - start - 4 + rest.len()) as u32;
    out[start..][..4].copy_from_slice(&length.to_be_bytes());
    Ok(rest)
}
