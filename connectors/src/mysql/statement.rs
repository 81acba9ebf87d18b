//! SQL whose arguments are cells of rows, and the calls that run it for many rows.

use ogg_core::row::Cell;

use super::binding::Binding;
use super::client::{ARGUMENTS_MAX, ArgumentType, Arguments, Client, Prepared};
use super::error::{MyError, MyResult};
use crate::Row;

/// The server works on one call while we encode the next.
const CALL_BYTES: usize = 128 << 10;

/// A statement is prepared for each of these numbers of rows, as it is needed.
const GROUP_ROWS: [usize; 6] = [512, 128, 32, 8, 2, 1];

/// Where an argument comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The old image, to find a row by.
    Sought,
    Old,
    New,
}

#[derive(Debug, Default)]
pub struct Statement {
    sql: String,
    /// If it can take many rows at once: what follows a tuple of arguments for each.
    after_tuples: Option<&'static str>,
    arguments: Vec<(Side, Binding)>,
    types: Vec<ArgumentType>,
    prepared: Vec<(usize, Prepared)>,
}

/// The first rows of a set, encoded.
#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub rows: usize,
    tuples: usize,
}

/// Names for SQL, with commas between them.
pub fn listed<'a>(columns: impl IntoIterator<Item = &'a Binding>) -> String {
    Vec::from_iter(columns.into_iter().map(|column| column.sql_name.as_str())).join(", ")
}

impl Statement {
    pub fn new(sql: String) -> Self {
        Self { sql, ..Self::default() }
    }

    pub fn then(mut self, sql: &str) -> Self {
        self.sql += sql;
        self
    }

    /// Adds the argument for the next `?`.
    pub fn take(&mut self, side: Side, column: &Binding) {
        self.arguments.push((side, column.clone()));
        self.types.push(column.argument_type);
    }

    pub fn with_tuples(self, after: &'static str) -> Self {
        Self { after_tuples: Some(after), ..self }
    }

    /// By the server's own equality.
    pub fn where_equal(self, columns: &[Binding]) -> Self {
        self.where_all(columns, |column| (format!("{} = ?", column.sql_name), 1))
    }

    pub fn where_exactly(self, columns: &[Binding]) -> Self {
        self.where_all(columns, Binding::is_exactly)
    }

    /// Like `where_equal`, for many rows at once.
    pub fn where_among(mut self, columns: &[Binding]) -> Self {
        columns.iter().for_each(|column| self.take(Side::Sought, column));
        self.then(&format!(" WHERE ({}) IN (", listed(columns))).with_tuples(")")
    }

    fn where_all(
        mut self,
        columns: &[Binding],
        test: impl Fn(&Binding) -> (String, usize),
    ) -> Self {
        for (at, column) in columns.iter().enumerate() {
            let (condition, arguments) = test(column);
            self.sql += &format!(" {} {condition}", if at == 0 { "WHERE" } else { "AND" });
            (0..arguments).for_each(|_| self.take(Side::Sought, column));
        }
        self
    }

    /// Encodes as many of the first `rows` as one call should take, and at least one.
    pub fn encode(
        &self,
        rows: &[Row<'_>],
        in_bulk: bool,
        bytes_max: usize,
        arguments: &mut Arguments,
    ) -> MyResult<Call> {
        let many = |rows: usize| match self.after_tuples {
            _ if in_bulk => rows,
            None => 1,
            Some(_) => {
                let most = rows.min(ARGUMENTS_MAX / self.arguments.len().max(1));
                GROUP_ROWS.into_iter().find(|&group| group <= most).unwrap_or(1)
            }
        };
        let mut wanted = many(rows.len());

        loop {
            arguments.reset(in_bulk);
            let taken =
                self.push_rows(&rows[..wanted], CALL_BYTES.min(bytes_max / 2), arguments)?;

            wanted = match (arguments.size_bytes() <= bytes_max, taken) {
                (true, _) if many(taken) == taken => {
                    return Ok(Call { rows: taken, tuples: if in_bulk { 1 } else { taken } });
                }
                (true, _) => many(taken),
                (false, 1) => return Err(MyError::RowTooLarge(arguments.size_bytes())),
                (false, _) => many(taken - 1),
            };
        }
    }

    /// Stops after the row that passes `bytes_wanted`, and returns how many it took.
    fn push_rows(
        &self,
        rows: &[Row<'_>],
        bytes_wanted: usize,
        arguments: &mut Arguments,
    ) -> MyResult<usize> {
        let (mut old, mut new) = (Vec::new(), Vec::new());
        let cell = |cells: &[_], at: usize| cells.get(at).copied().unwrap_or(Cell::Absent);

        for (count, row) in (1..).zip(rows) {
            old.clear();
            old.extend(row.old.cells());
            new.clear();
            new.extend(row.new.cells());

            for (side, column) in &self.arguments {
                match side {
                    Side::Sought => column.push_sought(cell(&old, column.source), arguments)?,
                    Side::Old => column.push(cell(&old, column.source), arguments)?,
                    Side::New => column.push(cell(&new, column.source), arguments)?,
                }
            }
            if arguments.size_bytes() >= bytes_wanted {
                return Ok(count);
            }
        }
        Ok(rows.len())
    }

    pub fn is_prepared_for(&self, call: Call) -> bool {
        self.prepared.iter().any(|(tuples, _)| *tuples == call.tuples)
    }

    /// Queues a call. Unless it `is_prepared_for` it, no reply may be due.
    pub fn send(&mut self, client: &mut Client, call: Call, arguments: &Arguments) -> MyResult<()> {
        let prepared = match self.prepared.iter().find(|(tuples, _)| *tuples == call.tuples) {
            Some(&(_, prepared)) => prepared,
            None => {
                let (prepared, _) = client.wire.prepare(&self.sql_for(call.tuples))?;
                self.prepared.push((call.tuples, prepared));
                prepared
            }
        };
        client.wire.call(prepared, &self.types, arguments);
        Ok(())
    }

    /// The server keeps only so many prepared statements for all its sessions together.
    pub fn close(self, client: &mut Client) {
        self.prepared.into_iter().for_each(|(_, prepared)| client.wire.close(prepared));
    }

    fn sql_for(&self, tuples: usize) -> String {
        let Some(end) = self.after_tuples else { return self.sql.clone() };
        let places = self.arguments.iter().map(|(side, column)| match side {
            Side::Sought => "?",
            Side::Old | Side::New => column.placeholder(),
        });
        let tuple = format!("({})", Vec::from_iter(places).join(", "));

        format!("{}{}{end}", self.sql, vec![tuple; tuples].join(", "))
    }
}
