//! SQL that is not the connector's own, as prepared statements.

use ogg_core::names::quoted;
use ogg_core::row::{Cell, ImageBuffer, ImageSpan};
use ogg_core::schema::{Column, DataType, Derivation};

use super::client::{ArgumentType, Arguments, Client, Prepared, Reply};
use super::error::MyResult;
use super::rows::{RowDecoder, data_type};
use super::sql_text::tokens;
use super::values::UTC;
use crate::query::routine::{self, Argument, RoutineError};
use crate::query::{Call, CallStep};
use crate::{Error, Queries, Result};

const PREPARED_MAX: usize = 256;

/// A row for each argument, or one without a mode. A procedure wins over a function of its name.
const ROUTINE: &str = "
    SELECT CONVERT(r.routine_type USING utf8mb4), CONVERT(p.parameter_name USING utf8mb4),
           CONVERT(p.parameter_mode USING utf8mb4), CONVERT(p.data_type USING utf8mb4)
    FROM information_schema.routines r
    LEFT JOIN information_schema.parameters p ON p.specific_schema = r.routine_schema
        AND p.specific_name = r.specific_name AND p.routine_type = r.routine_type AND p.ordinal_position > 0
    WHERE r.routine_schema = $1 AND r.routine_name = $2
    ORDER BY r.routine_type = 'FUNCTION', p.ordinal_position";

impl Client {
    fn prepared(&mut self, sql: &str) -> MyResult<Prepared> {
        if let Some(&known) = self.prepared.get(sql) {
            return Ok(known);
        }
        if self.prepared.len() >= PREPARED_MAX {
            self.prepared.drain().for_each(|(_, statement)| self.wire.close(statement));
        }
        let (statement, _) = self.wire.prepare(&with_question_marks(sql))?;
        self.prepared.insert(sql.to_owned(), statement);
        Ok(statement)
    }

    /// Stores a row if it `wants` one, given how many it has and the bytes of `images`.
    pub fn rows_while(
        &mut self,
        sql: &str,
        values: &[(DataType, Cell<'_>)],
        images: &mut ImageBuffer,
        wants: impl Fn(usize, usize) -> bool,
    ) -> MyResult<Vec<ImageSpan>> {
        let statement = self.prepared(sql)?;
        let mut arguments = Arguments::default();
        let types = Vec::from_iter(
            values.iter().map(|&(its_type, cell)| push(its_type, cell, &mut arguments)),
        );

        self.wire.call(statement, &types, &arguments);
        self.wire.flush()?;
        let (mut decoder, mut rows) = (RowDecoder::default(), Vec::new());

        // A procedure can give several results, and ends with a reply of its own.
        while let Reply::Rows(columns) = self.wire.reply()? {
            let more = loop {
                match self.wire.next_row()? {
                    Ok(_) if !wants(rows.len(), images.size_bytes()) => {}
                    Ok(packet) => {
                        decoder.push(&columns, self.wire.body(packet), images)?;
                        rows.push(images.finish());
                    }
                    Err(more) => break more,
                }
            };
            if !more {
                break;
            }
        }
        Ok(rows)
    }
}

impl Queries for Client {
    fn result_columns(&mut self, sql: &str) -> Result<Vec<Column>> {
        let (statement, columns) = self.wire.prepare(&with_question_marks(sql))?;
        self.wire.close(statement);

        let columns = columns.into_iter().map(|column| Column {
            data_type: data_type(&column),
            name: column.name,
            native: String::new(),
            derivation: Derivation::None,
        });
        Ok(columns.collect())
    }

    fn rows(
        &mut self,
        sql: &str,
        values: &[(DataType, Cell<'_>)],
        _columns: &[Column],
        rows_max: usize,
        images: &mut ImageBuffer,
    ) -> Result<Vec<ImageSpan>> {
        Ok(self.rows_while(sql, values, images, |rows, _| rows < rows_max)?)
    }

    /// A procedure's outputs pass through variables, as only a SELECT can be described before it runs.
    fn call_of(&mut self, routine: &str, names: &[&str]) -> Result<Call> {
        let (own, bare) = (self.database.name.clone(), routine.replace(['"', '`'], ""));
        let (schema, name) = bare.split_once('.').unwrap_or((&own, &bare));

        let mut rows = routine::look_up::<4>(self, ROUTINE, &[schema, name])?;
        let missing = || Error::fatal(RoutineError::Missing(routine.to_owned()));
        let [kind, ..] = rows.first().cloned().ok_or_else(missing)?;
        rows.retain(|[its_kind, _, mode, _]| *its_kind == kind && !mode.is_empty());

        let mut arguments =
            Vec::from_iter(rows.iter().map(|[_, name, mode, _]| Argument::new(name, mode)));
        routine::assign(routine, &mut arguments, names)?;
        let (mut call, mut written, mut values, mut results) = (vec![], vec![], vec![], vec![]);

        for (at, (Argument { name, is_output, value, .. }, [.., data_type])) in
            arguments.into_iter().zip(&rows).enumerate()
        {
            let variable = format!("@opengg_output_{at}");

            match value {
                _ if is_output => {
                    let sql = format!("SET {variable} = {}", value.map_or("NULL", |_| "$1"));
                    call.push(CallStep { sql, values: Vec::from_iter(value) });
                    results.push(format!(
                        "CAST({variable} AS {}) AS {}",
                        cast_for(data_type),
                        quoted(&name)
                    ));
                    written.push(variable);
                }
                Some(value) => {
                    values.push(value);
                    written.push(format!("${}", values.len()));
                }
                None => {
                    let routine = routine.to_owned();
                    return Err(Error::fatal(RoutineError::NoValue { routine, name }));
                }
            }
        }
        let called = format!("{}.{}({})", quoted(schema), quoted(name), written.join(", "));

        call.push(match kind.as_str() {
            "FUNCTION" => CallStep { sql: format!("SELECT {called} AS {}", quoted(name)), values },
            _ => CallStep { sql: format!("CALL {called}"), values },
        });
        if !results.is_empty() {
            call.push(CallStep {
                sql: format!("SELECT {}", results.join(", ")),
                values: Vec::new(),
            });
        }
        Ok(call)
    }

    fn run_script(&mut self, sql: &str) -> Result<()> {
        let outcome = self.execute(sql);
        self.pin_settings()?;
        Ok(outcome.map(drop)?)
    }
}

/// A variable has no type of its own.
fn cast_for(data_type: &str) -> &'static str {
    match data_type {
        _ if data_type.ends_with("blob") || data_type.ends_with("binary") => "BINARY",
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "bit" => "DECIMAL(20)",
        _ => "CHAR",
    }
}

fn push(data_type: DataType, cell: Cell<'_>, arguments: &mut Arguments) -> ArgumentType {
    let Cell::Value(value) = cell else {
        arguments.push_null();
        return ArgumentType::Text;
    };
    let (data_type, value) = data_type.resolve(value);
    let text = || str::from_utf8(value).unwrap_or_default();

    let number = match data_type {
        DataType::Boolean => Some((ArgumentType::Signed, i64::from(value == b"t").to_le_bytes())),
        DataType::Integer => {
            (text().parse().ok().map(|it: i64| (ArgumentType::Signed, it.to_le_bytes()))).or_else(
                || text().parse().ok().map(|it: u64| (ArgumentType::Unsigned, it.to_le_bytes())),
            )
        }
        DataType::Float32 => {
            text().parse::<f32>().ok().map(|it| (ArgumentType::Double, f64::from(it).to_le_bytes()))
        }
        DataType::Float64 => {
            text().parse::<f64>().ok().map(|it| (ArgumentType::Double, it.to_le_bytes()))
        }
        _ => None,
    };
    if let Some((argument_type, bytes)) = number {
        arguments.push_fixed(bytes);
        return argument_type;
    }
    let (argument_type, value) = match data_type {
        DataType::Binary => (ArgumentType::Bytes, value),
        DataType::Integer | DataType::Decimal { .. } => (ArgumentType::Decimal, value),
        DataType::TimestampTz { .. } => {
            (ArgumentType::Text, value.strip_suffix(UTC).unwrap_or(value))
        }
        _ => (ArgumentType::Text, value),
    };
    arguments.push_counted(value);
    argument_type
}

/// `?` in place of `$1`, `$2` and so on, outside quotes and names.
fn with_question_marks(sql: &str) -> String {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());

    tokens(sql)
        .map(|token| if token.strip_prefix('$').is_some_and(is_number) { "?" } else { token })
        .collect()
}
