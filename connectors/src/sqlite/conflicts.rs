//! Conditions by which a BEFORE trigger finds the rows that OR REPLACE would remove.
//!
//! They must find every such row, through the unique index itself. Finding one more does no harm:
//! it is logged, and then seen not to have changed.

use ogg_core::names::quoted;

use super::catalog::{Index, ROWID_NAMES, Stored, Table, TableColumn};
use super::sql_text::{Fragment, any_of, joined, listed};

/// A way to tell what a write will store.
#[derive(Clone, Copy)]
enum Guess<'a> {
    New,
    /// Generated columns are computed again. In an update, the columns that are not set come from
    /// this FROM clause, as NEW lacks what an application's trigger has just done to them.
    Settled {
        old_row: Option<&'a str>,
    },
}

impl Guess<'_> {
    /// `within` holds the generated columns that are being computed.
    fn value(self, table: &Table, column: &TableColumn, within: &[&str]) -> String {
        let name = column.quoted();
        let new = match &column.default {
            // OR REPLACE turns such a NULL into the default.
            Some(default) if column.not_null => format!("coalesce(NEW.{name}, {default})"),
            _ => format!("NEW.{name}"),
        };

        match (self, &column.generated_as) {
            (Self::Settled { .. }, Some(expression)) => {
                let within = [within, &[&column.column.name]].concat();
                let inputs = mentioned(table, &Fragment::new(expression));
                let inputs = inputs.filter(|input| !within.contains(&input.column.name.as_str()));
                let values = inputs.map(|input| (input, self.value(table, input, &within)));

                format!("(SELECT {expression} FROM {})", row_of(values))
            }
            (Self::Settled { old_row: Some(old_row) }, None) => format!(
                "CASE WHEN NEW.{name} IS OLD.{name} COLLATE BINARY \
                 THEN (SELECT {name} {old_row}) ELSE {new} END"
            ),
            _ => new,
        }
    }
}

/// A subquery of one row, on which the schema's expressions can be tried.
fn row_of<'a>(values: impl Iterator<Item = (&'a TableColumn, String)>) -> String {
    let named = values.map(|(column, value)| format!("{value} AS {}", column.quoted()));
    format!("(SELECT {})", listed(named.chain(["1".into()])))
}

fn mentioned<'a>(
    table: &'a Table,
    expression: &Fragment<'_>,
) -> impl Iterator<Item = &'a TableColumn> + use<'a> {
    let columns = table.columns.iter().filter(|column| expression.mentions(&column.column.name));
    columns.collect::<Vec<_>>().into_iter()
}

pub(super) struct UniqueIndex<'a> {
    table: &'a Table,
    /// Each with its collation.
    terms: Vec<(Indexed<'a>, &'a str)>,
    /// That of a partial index.
    condition: Option<Fragment<'a>>,
    /// Whether the condition can be tried on a row whose rowid is not known yet.
    condition_is_foreseeable: bool,
    /// The columns that the terms and the condition depend on.
    inputs: Vec<&'a TableColumn>,
}

enum Indexed<'a> {
    Column(&'a TableColumn),
    Expression(Fragment<'a>),
}

impl<'a> UniqueIndex<'a> {
    /// Fails with a clause that says why the index's conflicts cannot be foreseen.
    pub fn new(index: &'a Index, stored: &'a Stored, table: &'a Table) -> Result<Self, String> {
        let sql = stored.indexes.iter().find(|object| object.name == index.name);
        let (texts, rest) = Fragment::new(sql.map_or("", |object| &object.sql)).list();
        let mut unique = Self {
            table,
            terms: vec![],
            condition: rest.after("WHERE"),
            condition_is_foreseeable: true,
            inputs: vec![],
        };

        for (number, term) in index.terms.iter().enumerate() {
            let indexed = match term.column.map(|column| &table.columns[column]) {
                Some(column) => {
                    unique.add_inputs(&Fragment::new(column.generated_as.as_deref().unwrap_or("")));
                    Indexed::Column(column)
                }
                None => {
                    let expression = texts.get(number).cloned().unwrap_or_default().unordered();
                    unique.add_inputs(&expression);
                    Indexed::Expression(expression)
                }
            };
            unique.terms.push((indexed, &term.collation));
        }
        if unique.depends_on_rowid() {
            return Err(format!(
                "its unique index {} is computed from the rowid, which a trigger learns too late",
                index.name
            ));
        }

        if let Some(condition) = unique.condition.clone() {
            unique.add_inputs(&condition);
            unique.condition_is_foreseeable = !unique.depends_on_rowid();

            let is_column =
                |name: &str| table.columns.iter().any(|c| c.column.name.eq_ignore_ascii_case(name));
            if ROWID_NAMES.iter().any(|name| condition.mentions(name) && !is_column(name)) {
                return Err(format!(
                    "its unique index {} has a condition on the rowid",
                    index.name
                ));
            }
        }
        for column in index.terms.iter().filter_map(|term| term.column) {
            unique.add_input(&table.columns[column]);
        }
        Ok(unique)
    }

    /// Adds the columns that an expression depends on, directly or through generated columns.
    fn add_inputs(&mut self, expression: &Fragment<'_>) {
        mentioned(self.table, expression).for_each(|column| self.add_input(column));
    }

    fn add_input(&mut self, column: &'a TableColumn) {
        if !self.has_input(column) {
            self.inputs.push(column);
            self.add_inputs(&Fragment::new(column.generated_as.as_deref().unwrap_or("")));
        }
    }

    fn has_input(&self, column: &TableColumn) -> bool {
        self.inputs.iter().any(|input| std::ptr::eq(*input, column))
    }

    fn depends_on_rowid(&self) -> bool {
        self.table.rowid_column.is_some_and(|column| self.has_input(&self.table.columns[column]))
    }

    /// Finds the rows that are in the way of an insert.
    pub fn blocks_insert(&self) -> String {
        match self.inputs.iter().any(|input| input.generated_as.is_some()) {
            true => self.conflicts(&[Guess::New, Guess::Settled { old_row: None }]),
            false => self.conflicts(&[Guess::New]),
        }
    }

    /// Finds the rows that are in the way of an update. `old_row` is a FROM clause for its row.
    pub fn blocks_update(&self, old_row: &str) -> String {
        // Naming each input also makes SQLite load it before it computes NEW's generated columns.
        let changes = self.inputs.iter().map(|column| {
            let name = column.quoted();
            format!(
                "NEW.{name} IS NOT OLD.{name} COLLATE BINARY \
                 OR typeof(NEW.{name}) <> typeof(OLD.{name})"
            )
        });
        let otherwise = u8::from(!self.condition_is_foreseeable).to_string();
        let conflicts = match self.inputs.len() {
            0 | 1 => self.conflicts(&[Guess::New]),
            _ => self.conflicts(&[Guess::New, Guess::Settled { old_row: Some(old_row) }]),
        };
        format!("{} AND {conflicts}", any_of(changes.chain([otherwise])))
    }

    fn conflicts(&self, guesses: &[Guess<'_>]) -> String {
        let mut conditions = Vec::new();
        let mut covered = String::new();

        if let Some(condition) = self.condition.as_ref().map(Fragment::unqualified) {
            if self.condition_is_foreseeable {
                covered = format!(" WHERE {condition}");
                let rows = self.new_rows(guesses);
                conditions.push(any_of(rows.map(|row| format!("(SELECT 1 FROM {row}{covered})"))));
            }
            conditions.push(format!("({condition})"));
        }

        for (indexed, collation) in &self.terms {
            let (term, values): (_, Vec<_>) = match indexed {
                Indexed::Column(column) => {
                    let values = guesses.iter().map(|guess| guess.value(self.table, column, &[]));
                    (column.quoted(), values.collect())
                }
                Indexed::Expression(expression) => {
                    let term = format!("({})", expression.unqualified());
                    let value = |row| format!("(SELECT {term} FROM {row}{covered})");
                    (term.clone(), self.new_rows(guesses).map(value).collect())
                }
            };
            let collation = quoted(collation);

            conditions.push(match &values[..] {
                [value] => format!("{term} COLLATE {collation} = {value}"),
                values => format!("{term} COLLATE {collation} IN ({})", listed(values)),
            });
        }
        joined(conditions, " AND ")
    }

    /// Subqueries that stand for the new row. NEW has no affinities, and only a CAST lends one, which
    /// in turn would spoil a value of another type. So each guess is tried both ways.
    fn new_rows(&self, guesses: &[Guess<'_>]) -> impl Iterator<Item = String> {
        let ways = guesses.iter().flat_map(|guess| [(guess, false), (guess, true)]);

        ways.map(|(guess, cast)| {
            row_of(self.inputs.iter().map(|&column| {
                let value = guess.value(self.table, column, &[]);
                let value = match column.affinity.cast_type().filter(|_| cast) {
                    Some(name) => format!(
                        "CAST(CASE WHEN typeof({value}) = typeof(CAST({value} AS {name})) \
                         THEN {value} END AS {name})"
                    ),
                    None => value,
                };
                (column, value)
            }))
        })
    }
}
