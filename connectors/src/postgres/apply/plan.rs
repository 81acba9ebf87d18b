//! A route in PostgreSQL's terms, with the statements that it has needed so far.

use std::collections::HashMap;
use std::sync::Arc;

use ogg_core::names::quoted;
use ogg_core::row::Cell;
use ogg_core::schema::DataType;

use super::binary::Form;
use super::describe::Described;
use super::statement::{self, Presence, Shape, Statement};
use crate::fit::Conversion;
use crate::postgres::types::{self, PgType};
use crate::{Action, Route, Row};

/// A wide table with many large columns could otherwise collect shapes without end.
const SHAPES_MAX: usize = 64;

/// The server works on one statement while we encode the next, and both stay within their caches.
const STATEMENT_ROWS_MAX: usize = 4096;
const STATEMENT_CELLS_MAX: usize = 64 << 10;

/// A walk copies each sent row once more.
const WALKED_COLUMNS_MAX: usize = 24;

/// A source column and the target column that it goes to.
#[derive(Debug)]
pub struct PlannedColumn {
    /// Its place in an image.
    pub source: usize,
    pub source_type: DataType,
    pub conversion: Conversion,
    /// `None` if its values travel as text.
    pub binary: Option<Form>,
    pub name: String,
    pub sql_name: String,
    pub target_type: PgType,
    pub matched: bool,
    pub insert_only: bool,
}

impl PlannedColumn {
    /// The type of the elements of an array of its values.
    pub fn sent_as(&self) -> &str {
        if self.binary.is_some() { &self.target_type.plain_sql } else { "text" }
    }
}

#[derive(Debug)]
pub struct Plan {
    /// For COPY and INSERT.
    pub table: String,
    /// For UPDATE, DELETE and SELECT.
    pub table_itself: String,
    /// In the order of an image.
    pub columns: Vec<PlannedColumn>,
    /// The stored columns that only the target has.
    pub own_columns: Vec<String>,
    pub unique: bool,
    /// The shape of the target table that all this holds for.
    pub shape: String,
    /// Which of `columns` leads an index that finds matched rows.
    pub index_column: Option<usize>,
    /// Whether one walk along that index finds a set of rows: its one column is all that is matched,
    /// and can be hashed. Each partition would be searched for every key.
    pub is_walked: bool,
    statements: HashMap<Shape, Arc<Statement>>,
}

impl Plan {
    pub fn new(route: &Route, described: &Described) -> Self {
        let target_types = &described.types;
        let targets = &route.target.columns;
        let mapped = || {
            route
                .columns
                .iter()
                .enumerate()
                .filter_map(|(source, target)| Some((source, (*target)?)))
        };

        let columns: Vec<_> = mapped()
            .map(|(source, target)| {
                let (from, to) = (&route.source.columns[source], &targets[target].column);
                let conversion = if route.same_engine && from.native == to.native {
                    Conversion::None
                } else if target_types[target].oid == types::JSONB {
                    Conversion::ToParsedJson { from: from.data_type }
                } else if to.data_type == DataType::Other && target_types[target].may_alter_values()
                {
                    Conversion::Unsafe
                } else {
                    Conversion::Checked { from: from.data_type, to: to.data_type }
                };
                let binary = Form::of(&target_types[target]).filter(|&form| {
                    // The server checks a binary numeric as it does a written one.
                    let is_exact =
                        matches!(from.data_type, DataType::Integer | DataType::Decimal { .. });

                    form == Form::Verbatim
                        || matches!(conversion, Conversion::None)
                        || (form == Form::Numeric && is_exact)
                });

                PlannedColumn {
                    binary,
                    source,
                    source_type: from.data_type,
                    conversion,
                    name: to.name.clone(),
                    sql_name: quoted(&to.name),
                    target_type: target_types[target].clone(),
                    matched: route.matched.contains(&source),
                    insert_only: targets[target].insert_only,
                }
            })
            .collect();

        let matched_place = |target: &usize| {
            mapped().position(|(_, it)| it == *target).filter(|&place| columns[place].matched)
        };
        let fully_matched = route
            .target
            .unique_keys
            .iter()
            .filter(|key| key.iter().all(|it| matched_place(it).is_some()));
        let index_column = fully_matched
            .chain(&route.target.indexes)
            .find_map(|index| matched_place(index.first()?))
            .filter(|&place| !columns[place].target_type.is_array);

        let is_walked = route.unique
            && columns.len() <= WALKED_COLUMNS_MAX
            && route.matched.len() == 1
            && !route.target.partitioned
            && index_column.is_some_and(|place| Form::of(&columns[place].target_type).is_some());

        let own_columns = targets.iter().enumerate().filter(|(place, target)| {
            target.column.derivation.is_none() && !route.columns.contains(&Some(*place))
        });

        Self {
            table: crate::checkpoint_table::qualified(&route.target.name),
            table_itself: super::itself(&route.target),
            own_columns: own_columns.map(|(_, target)| quoted(&target.column.name)).collect(),
            columns,
            unique: route.unique,
            shape: described.shape.clone(),
            index_column,
            is_walked,
            statements: HashMap::new(),
        }
    }

    pub fn statement_rows_max(&self) -> usize {
        (STATEMENT_CELLS_MAX / self.columns.len().max(1)).min(STATEMENT_ROWS_MAX)
    }

    pub fn statement(&mut self, action: Action, rows: &[Row<'_>]) -> Arc<Statement> {
        let shape = match action {
            Action::Insert => Shape { action, single: false, presence: Vec::new() },
            Action::Delete => Shape { action, single: rows.len() == 1, presence: Vec::new() },
            _ => Shape { action, single: rows.len() == 1, presence: self.presence(rows) },
        };
        if let Some(known) = self.statements.get(&shape) {
            return known.clone();
        }
        if self.statements.len() >= SHAPES_MAX {
            self.statements.clear();
        }
        let statement = Arc::new(statement::build(self, &shape));
        self.statements.insert(shape, statement.clone());
        statement
    }

    /// For each of `columns`, whether the rows have a new value for it.
    fn presence(&self, rows: &[Row<'_>]) -> Vec<Presence> {
        let mut counts = vec![0; self.columns.last().map_or(0, |last| last.source + 1)];

        for row in rows {
            for (count, cell) in counts.iter_mut().zip(row.new.cells()) {
                *count += usize::from(cell != Cell::Absent);
            }
        }
        let presence = self.columns.iter().map(|column| match counts[column.source] {
            0 => Presence::Never,
            count if count == rows.len() => Presence::Always,
            _ => Presence::Sometimes,
        });
        presence.collect()
    }
}
