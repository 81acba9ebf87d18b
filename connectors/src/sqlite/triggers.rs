//! The capture triggers. Invariant: no row changes unless the log has just recorded how it was.
//!
//! AFTER triggers cannot promise that: they miss the rows that REPLACE removes, and an
//! application's newer trigger runs first, so it can change the row again or keep them from running.
//! But SQLite runs the oldest trigger last, so our BEFORE triggers, made the oldest, see the table
//! just as each write finds it. They log each row that the write may touch. What came of it is
//! worked out when the log is read.
//!
//! An entry's values are the locator that the write aims at, then the locator and columns of a row
//! that is there. `top` is the highest rowid, by which an automatic rowid is found later.
//! The SQL runs in the application's library, so it uses nothing recent, and nothing that can fail.

use ogg_core::names::quoted;

use super::catalog::{Index, OWN_PREFIX, Object, ROWID_NAMES, Stored, Table, TableColumn};
use super::change_log::{Kind, WIDTH, value_columns};
use super::shape::Shape;
use super::sql_text::{Fragment, any_of, joined, listed};

/// The first so many of a shape's triggers must be the oldest of their table.
pub(super) const BEFORE_COUNT: usize = 3;

/// Both of an entry's locators lie in its first row.
const LOCATOR_COLUMNS_MAX: usize = WIDTH / 2;

/// Without it, a table named `new` or `old` would hide the trigger's rows.
const ALIAS: &str = "_opengg_row";

/// Writes the statements that append entries of one shape.
pub(super) struct Entries {
    pub shape: u32,
    /// Quoted, as are the names that follow.
    pub table: String,
    pub is_rowid: bool,
    pub locator: Vec<String>,
    pub columns: Vec<String>,
}

impl Entries {
    pub fn of(shape: &Shape) -> Self {
        Self {
            shape: shape.id,
            table: quoted(&shape.name().table),
            is_rowid: shape.locator.is_rowid,
            locator: shape.locator.names.clone(),
            columns: shape.logged_columns(),
        }
    }

    fn append(&self, kind: Kind, values: &[String]) -> String {
        let top = match self.is_rowid {
            true => format!("(SELECT max({}) FROM {})", self.locator[0], self.table),
            false => "NULL".into(),
        };
        format!(
            "INSERT INTO _opengg_log (stamp, at, shape, kind, top, {})
  SELECT random(), julianday('now'), {}, {}, {top}, {}",
            value_columns(values.len()),
            self.shape,
            kind as u8,
            listed(values),
        )
    }

    /// The locator of a trigger's NEW or OLD.
    fn locator_of(&self, row: &str) -> Vec<String> {
        self.locator.iter().map(|name| format!("{row}.{name}")).collect()
    }

    /// Appends an entry for each row that meets `condition`.
    pub fn rows(&self, kind: Kind, aim: Option<&[String]>, condition: &str) -> String {
        let nowhere = vec!["NULL".to_owned(); self.locator.len()];
        let values = [aim.unwrap_or(&nowhere), &self.locator, &self.columns].concat();
        let rows = format!("FROM {} AS {ALIAS}", self.table);

        if values.len() <= WIDTH {
            return format!("{}\n  {rows} WHERE {condition};", self.append(kind, &values));
        }

        let parts = (0..values.len().div_ceil(WIDTH)).map(|part| format!("{part} AS _opengg_part"));
        let by_part = (0..WIDTH).map(|place| {
            let values = values.iter().skip(place).step_by(WIDTH).enumerate();
            let branches = values.map(|(part, value)| format!("WHEN {part} THEN {value}"));
            format!("CASE _opengg_part {} END", joined(branches, " "))
        });
        format!(
            "{}\n  {rows} CROSS JOIN (SELECT {}) WHERE {condition}\n  ORDER BY {}, _opengg_part;",
            self.append(kind, &by_part.collect::<Vec<_>>()),
            joined(parts, " UNION ALL SELECT "),
            listed(self.locator_of(ALIAS).iter().map(|name| format!("{name} COLLATE BINARY"))),
        )
    }
}

/// The triggers of a shape, or a clause that says why there can be none.
pub(super) fn write(shape: &Shape, stored: &Stored, table: &Table) -> Result<Vec<Object>, String> {
    let locator = &shape.locator;
    if locator.names.len() > LOCATOR_COLUMNS_MAX {
        return Err(format!("it has no rowid, and over {LOCATOR_COLUMNS_MAX} columns in its key"));
    }
    let unique = table.indexes.iter().filter(|index| index.unique);
    let unique: Vec<_> = unique.map(|i| Unique::new(i, stored, table)).collect::<Result<_, _>>()?;

    let entries = Entries::of(shape);
    let aim = entries.locator_of("NEW");
    let is_old = locator.finds(|_, name| format!("OLD.{name}"));
    let obstacles = |condition: String| entries.rows(Kind::Obstacle, None, &condition);

    let (mut insert, mut update) = (Vec::new(), Vec::new());
    if let (true, [rowid]) = (locator.is_rowid, &locator.names[..]) {
        insert.push(obstacles(format!("{rowid} = NEW.{rowid}")));
        update.push(obstacles(format!(
            "NEW.{rowid} <> OLD.{rowid} AND {rowid} = NEW.{rowid} AND {}",
            old_row_exists(&entries.table, &is_old)
        )));
    }
    for index in &unique {
        insert.push(obstacles(index.conflicts(&[Guess::New])));

        let current = Guess::Current { table: &entries.table, is_old: &is_old };
        let guesses = &[Guess::New, current][..index.inputs.len().clamp(1, 2)];
        update.push(obstacles(format!(
            "{} AND {} AND NOT ({is_old}) AND {}",
            index.is_changed(),
            index.conflicts(guesses),
            old_row_exists(&entries.table, &is_old),
        )));
    }
    insert.push(entries.append(Kind::Insert, &aim) + ";");
    update.push(entries.rows(Kind::Update, Some(&aim), &is_old));

    let trigger = |event: &str, condition: &str, body: &[String]| {
        let name = format!("{OWN_PREFIX}{}_{}", shape.id, event.to_lowercase().replace(' ', "_"));
        let sql = format!(
            "CREATE TRIGGER {name} {event} ON {}\nWHEN {condition}EXISTS (SELECT 1 FROM _opengg_readers) BEGIN\n {}\nEND",
            entries.table,
            joined(body, "\n "),
        );
        Object { name, sql }
    };
    let mut triggers = vec![
        trigger("BEFORE INSERT", "", &insert),
        trigger("BEFORE UPDATE", "", &update),
        trigger("BEFORE DELETE", "", &[entries.rows(Kind::Delete, None, &is_old)]),
    ];

    // SQLite computes a rowid such as random() anew after the BEFORE triggers.
    if let (true, [rowid]) = (locator.is_rowid, &aim[..]) {
        let unforeseen = format!(
            "NOT EXISTS (SELECT 1 FROM _opengg_log WHERE id = (SELECT max(id) FROM _opengg_log)
  AND shape = {} AND kind = {} AND (v1 = {rowid} OR coalesce(top < {rowid}, 1)))\nAND ",
            shape.id,
            Kind::Insert as u8,
        );
        let body = entries.append(Kind::Inserted, &aim) + ";";
        triggers.push(trigger("AFTER INSERT", &unforeseen, &[body]));
    }
    Ok(triggers)
}

/// An application's trigger may have removed the row that an update was about to change.
fn old_row_exists(table: &str, is_old: &str) -> String {
    format!("EXISTS (SELECT 1 FROM {table} AS {ALIAS} WHERE {is_old})")
}

/// A way to tell what a write will store. A wrong guess only logs a row that then does not change.
#[derive(Clone, Copy)]
enum Guess<'a> {
    New,
    /// NEW lacks what an application's trigger has just done to the columns that are not set.
    Current {
        table: &'a str,
        is_old: &'a str,
    },
}

impl Guess<'_> {
    fn value(self, column: &TableColumn) -> String {
        let name = column.quoted();
        let new = match &column.default {
            // OR REPLACE turns such a NULL into the default.
            Some(default) if column.not_null => format!("coalesce(NEW.{name}, {default})"),
            _ => format!("NEW.{name}"),
        };
        match self {
            Self::New => new,
            Self::Current { table, is_old } => format!(
                "CASE WHEN NEW.{name} IS OLD.{name} COLLATE BINARY \
                 THEN (SELECT {name} FROM {table} AS {ALIAS} WHERE {is_old}) ELSE {new} END"
            ),
        }
    }
}

/// A unique index, by which OR REPLACE can remove a row.
struct Unique<'a> {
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

impl<'a> Unique<'a> {
    fn new(index: &'a Index, stored: &'a Stored, table: &'a Table) -> Result<Self, String> {
        let sql = stored.indexes.iter().find(|object| object.name == index.name);
        let (texts, rest) = Fragment::new(sql.map_or("", |object| &object.sql)).list();
        let condition = rest.after("WHERE");

        let mut inputs = Inputs::new(stored, table);
        let mut terms = Vec::new();
        let mut plain = Vec::new();

        for (number, term) in index.terms.iter().enumerate() {
            let indexed = match term.column {
                Some(column) => {
                    plain.push(column);
                    inputs.add_inputs_of(column);
                    Indexed::Column(&table.columns[column])
                }
                None => {
                    let expression = texts.get(number).cloned().unwrap_or_default().unordered();
                    inputs.add_mentioned(&expression);
                    Indexed::Expression(expression)
                }
            };
            terms.push((indexed, term.collation.as_str()));
        }
        if inputs.has_rowid() {
            return Err(format!(
                "its unique index {} is computed from the rowid, which a trigger does not know in time",
                index.name
            ));
        }

        condition.iter().for_each(|condition| inputs.add_mentioned(condition));
        let condition_is_foreseeable = !inputs.has_rowid()
            && !condition.iter().any(|c| ROWID_NAMES.iter().any(|name| c.mentions(name)));
        plain.into_iter().for_each(|column| inputs.used[column] = true);

        let used = table.columns.iter().zip(inputs.used);
        let inputs = used.filter_map(|(column, used)| used.then_some(column)).collect();
        Ok(Self { terms, condition, condition_is_foreseeable, inputs })
    }

    /// Naming each input also makes SQLite load it before it computes NEW's generated columns.
    fn is_changed(&self) -> String {
        if self.inputs.is_empty() || !self.condition_is_foreseeable {
            let named = self.inputs.iter().map(|column| format!("NEW.{} ISNULL", column.quoted()));
            return any_of(named.chain(["1".into()]));
        }
        any_of(self.inputs.iter().map(|column| {
            let name = column.quoted();
            format!(
                "NEW.{name} IS NOT OLD.{name} COLLATE BINARY OR typeof(NEW.{name}) <> typeof(OLD.{name})"
            )
        }))
    }

    /// A condition that finds the rows which the new row would clash with.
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
            let (term, values) = match indexed {
                Indexed::Column(column) => {
                    (column.quoted(), listed(guesses.iter().map(|guess| guess.value(column))))
                }
                Indexed::Expression(expression) => {
                    let term = format!("({})", expression.unqualified());
                    let rows = self.new_rows(guesses);
                    let values =
                        listed(rows.map(|row| format!("(SELECT {term} FROM {row}{covered})")));
                    (term, values)
                }
            };
            let collation = quoted(collation);

            conditions.push(match (indexed, guesses) {
                (Indexed::Column(_), [_]) => format!("{term} COLLATE {collation} = {values}"),
                _ => format!("{term} COLLATE {collation} IN ({values})"),
            });
        }
        joined(conditions, " AND ")
    }

    /// Subqueries that stand for the new row. NEW has no affinities, and only a CAST lends one, which
    /// in turn spoils a value of another type. So each guess is tried both ways.
    fn new_rows(&self, guesses: &[Guess<'_>]) -> impl Iterator<Item = String> {
        let ways = guesses.iter().flat_map(|guess| [(guess, false), (guess, true)]);

        ways.map(|(guess, cast)| {
            let values = self.inputs.iter().map(|column| {
                let value = guess.value(column);
                match column.affinity.cast_type().filter(|_| cast) {
                    Some(name) => format!("CAST({value} AS {name}) AS {}", column.quoted()),
                    None => format!("{value} AS {}", column.quoted()),
                }
            });
            let none = self.inputs.is_empty().then(|| "1".to_owned());
            format!("(SELECT {})", listed(values.chain(none)))
        })
    }
}

/// The columns that some expressions depend on, directly or through generated columns.
struct Inputs<'a> {
    table: &'a Table,
    definitions: Vec<Fragment<'a>>,
    used: Vec<bool>,
}

impl<'a> Inputs<'a> {
    fn new(stored: &'a Stored, table: &'a Table) -> Self {
        let definitions = Fragment::new(&stored.sql).list().0;
        Self { table, definitions, used: vec![false; table.columns.len()] }
    }

    fn add_mentioned(&mut self, expression: &Fragment<'_>) {
        for (number, column) in self.table.columns.iter().enumerate() {
            if !self.used[number] && expression.mentions(&column.column.name) {
                self.used[number] = true;
                self.add_inputs_of(number);
            }
        }
    }

    fn add_inputs_of(&mut self, column: usize) {
        let generated = self.definitions.get(column).and_then(|definition| definition.after("AS"));

        for expression in generated.map(|rest| rest.list().0).unwrap_or_default() {
            self.add_mentioned(&expression);
        }
    }

    fn has_rowid(&self) -> bool {
        self.table.rowid_column.is_some_and(|column| self.used[column])
    }
}
