//! The SQL that changes a set of rows. Values are always parameters, and names always quoted.
//!
//! In each statement `t` is the target table and `u` the rows that were sent: one array for each
//! input, or plain values for a single row, so that the server's errors can name the column.

use ogg_core::names::quoted;
use ogg_core::schema::Column;

use super::plan::{Plan, PlannedColumn};
use crate::Action;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Presence {
    Never,
    Sometimes,
    Always,
}

/// All that a statement's text depends on, besides its plan.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    pub action: Action,
    pub single: bool,
    pub presence: Vec<Presence>,
}

/// Settings under which the planner has only the plan that we want, whatever the statistics say.
/// Each statement is planned once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Planner {
    /// One index lookup for each row.
    Lookups,
    /// One walk along the index for all the keys, which visits each of its pages once.
    Walk,
    /// One pass over the candidates, joined by hash or sort.
    OnePass,
}

impl Planner {
    pub fn settings(self) -> &'static str {
        match self {
            Self::Lookups => {
                "SELECT set_config('enable_seqscan', 'off', true), set_config('enable_nestloop', 'on', true),
                        set_config('enable_bitmapscan', 'off', true), set_config('enable_hashjoin', 'off', true),
                        set_config('enable_mergejoin', 'off', true)"
            }
            Self::Walk => {
                "SELECT set_config('enable_seqscan', 'off', true), set_config('enable_nestloop', 'off', true),
                        set_config('enable_bitmapscan', 'off', true), set_config('enable_hashjoin', 'on', true),
                        set_config('enable_mergejoin', 'off', true)"
            }
            Self::OnePass => {
                "SELECT set_config('enable_seqscan', 'off', true), set_config('enable_nestloop', 'off', true),
                        set_config('enable_bitmapscan', 'on', true), set_config('enable_hashjoin', 'on', true),
                        set_config('enable_mergejoin', 'on', true)"
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Old,
    New,
    /// Whether there is a new value.
    HasNew,
}

#[derive(Debug, Clone)]
pub struct Input {
    pub part: Part,
    /// Its place in the plan's columns.
    pub column: usize,
    name: String,
}

#[derive(Debug)]
pub struct Statement {
    pub sql: String,
    /// The parameters, or the columns of a COPY.
    pub inputs: Vec<Input>,
    pub single: bool,
    /// `None` for a COPY.
    pub planner: Option<Planner>,
}

impl Statement {
    pub fn is_copy(&self) -> bool {
        self.planner.is_none()
    }

    /// The row of a COPY that the context of a server's error points to.
    pub fn row_named_in(&self, context: &str) -> Option<usize> {
        let (_, rest) = context.split_once(", line ").filter(|_| self.is_copy())?;
        let line: usize = rest.split([',', ':']).next()?.parse().ok()?;
        line.checked_sub(1)
    }

    /// The column that the context of a server's error points to.
    pub fn column_named_in(&self, context: &str) -> Option<String> {
        let number = context.split_once("parameter $").map(|(_, rest)| rest.split(' ').next());
        let number = number.flatten().and_then(|digits| digits.parse::<usize>().ok());

        let input = match number {
            _ if self.is_copy() => {
                let named = context.split_once(", column ")?.1;
                let ends_name = |rest: &str| rest.is_empty() || rest.starts_with(':');
                self.inputs.iter().find(|it| named.strip_prefix(&it.name).is_some_and(ends_name))
            }
            number => self.inputs.get(number?.checked_sub(1)?),
        };
        input.map(|input| input.name.clone())
    }
}

pub fn build(plan: &Plan, shape: &Shape) -> Statement {
    let mut builder = Builder::new(plan, shape);

    if plan.is_walked && !shape.single {
        builder.planner = Planner::Walk;
    }
    let sql = match shape.action {
        Action::Insert => builder.copy(),
        Action::Delete => builder.delete(),
        Action::Update | Action::Move if builder.can_update() => builder.update(),
        Action::Update | Action::Move | Action::Rewrite => builder.rewrite(),
    };
    let planner = Some(builder.planner).filter(|_| shape.action != Action::Insert);
    Statement { sql, inputs: builder.inputs, single: shape.single, planner }
}

/// A query for one text, with a `t` for each sent row that the table has and an `f` for each other.
pub fn find(plan: &Plan) -> Statement {
    let shape = Shape { action: Action::Delete, single: false, presence: Vec::new() };
    let mut builder = Builder::new(plan, &shape);
    let matched = builder.matched();
    let table = &plan.table_itself;

    let answer = match &matched[..] {
        // One pass through the index, into a hash table, which each of these types can have.
        [(_, column, old)] if column.binary.is_some() => {
            let (name, its_type) = (&column.sql_name, &column.target_type.plain_sql);
            let is_sent = compare(column, &format!("ANY ($1::{its_type}[])"));
            let found = format!("SELECT t.{name}::{its_type} FROM {table} AS t WHERE {is_sent}");

            format!("CASE WHEN u.{old} IN ({found}) THEN 't' ELSE 'f' END")
        }
        _ => {
            let equals =
                matched.iter().map(|(_, column, old)| compare(column, &format!("u.{old}")));
            format!(
                "coalesce((SELECT 't' FROM {table} AS t WHERE {} LIMIT 1), 'f')",
                list(equals, " AND ")
            )
        }
    };
    let sql = format!("SELECT string_agg({answer}, '') FROM ({}) AS u", builder.sent_rows());
    Statement { sql, inputs: builder.inputs, single: false, planner: Some(Planner::Lookups) }
}

/// Locks the row of each sent key, and gives its columns `selected` and then the key's place.
pub fn lock(plan: &Plan, selected: &[Column]) -> Statement {
    let shape = Shape { action: Action::Delete, single: false, presence: Vec::new() };
    let mut builder = Builder::new(plan, &shape);

    if plan.is_walked {
        builder.planner = Planner::Walk;
    }
    let Matching { with, condition } = builder.matching();

    let sql = format!(
        "WITH {with}
         SELECT {}, u.place
         FROM (SELECT *, row_number() OVER () - 1 AS place FROM u) AS u, {} AS t
         WHERE {condition} FOR NO KEY UPDATE OF t",
        list(selected.iter().map(|column| format!("t.{}", quoted(&column.name))), ", "),
        plan.table_itself
    );
    Statement { sql, inputs: builder.inputs, single: false, planner: Some(builder.planner) }
}

/// Deletes every row that matches a sent one, however many do, and counts them.
pub fn purge(plan: &Plan) -> Statement {
    let shape = Shape { action: Action::Delete, single: false, presence: Vec::new() };
    let mut builder = Builder::new(plan, &shape);

    let delete = if plan.unique { builder.delete() } else { builder.delete_all_alike() };
    let sql = format!("WITH gone AS ({delete} RETURNING 1) SELECT count(*) FROM gone");
    Statement { sql, inputs: builder.inputs, single: false, planner: Some(builder.planner) }
}

/// The two halves of a `purge` that is not by a unique key, for more rows than one call takes. The
/// first keeps the sent rows in the table `kept`, and the second reads the plan's table only once.
pub fn purge_by_way_of(plan: &Plan, kept: &str) -> (Statement, String) {
    let shape = Shape { action: Action::Delete, single: false, presence: Vec::new() };
    let mut builder = Builder::new(plan, &shape);
    let (sent_cells, stored_cells) = compared_cells(&builder.matched());

    let sql = format!(
        "INSERT INTO {kept} SELECT ROW({sent_cells})::text FROM ({}) AS cells",
        builder.sent_rows()
    );
    let delete = format!(
        r#"WITH gone AS (
               DELETE FROM {} AS t
               WHERE ROW({stored_cells})::text COLLATE "C" IN (TABLE {kept}) RETURNING 1)
           SELECT count(*) FROM gone"#,
        plan.table_itself
    );
    let planner = Some(Planner::OnePass);
    (Statement { sql, inputs: builder.inputs, single: false, planner }, delete)
}

struct Builder<'a> {
    plan: &'a Plan,
    shape: &'a Shape,
    planner: Planner,
    inputs: Vec<Input>,
}

/// How `t` is joined to `u`.
struct Matching {
    /// Common table expressions that end by defining `u`.
    with: String,
    condition: String,
}

impl<'a> Builder<'a> {
    fn new(plan: &'a Plan, shape: &'a Shape) -> Self {
        let planner = if plan.unique { Planner::Lookups } else { Planner::OnePass };
        Self { plan, shape, planner, inputs: Vec::new() }
    }

    fn copy(&mut self) -> String {
        (0..self.plan.columns.len()).for_each(|column| _ = self.input(Part::New, column));
        let names = list(self.plan.columns.iter().map(|column| column.sql_name.clone()), ", ");

        let format = if all_binary(&self.plan.columns) { "binary" } else { "text" };

        format!("COPY {} ({names}) FROM STDIN (FORMAT {format})", self.plan.table)
    }

    fn delete(&mut self) -> String {
        let Matching { with, condition } = self.matching();
        format!("WITH {with} DELETE FROM {} AS t USING u WHERE {condition}", self.plan.table_itself)
    }

    fn delete_all_alike(&mut self) -> String {
        let (sent_cells, stored_cells) = compared_cells(&self.matched());

        format!(
            r#"DELETE FROM {} AS t
               WHERE ROW({stored_cells})::text COLLATE "C" IN (
                   SELECT ROW({sent_cells})::text COLLATE "C" FROM ({}) AS cells)"#,
            self.plan.table_itself,
            self.sent_rows()
        )
    }

    fn update(&mut self) -> String {
        let assignments = self
            .assigned()
            .map(|(at, column)| format!("{} = {}", column.sql_name, self.new_value(at)));
        let assignments = list(assignments, ", ");
        let Matching { with, condition } = self.matching();

        format!(
            "WITH {with} UPDATE {} AS t SET {assignments} FROM u WHERE {condition}",
            self.plan.table_itself
        )
    }

    /// Counting `lifted` makes the delete finish before the first row goes back in.
    fn rewrite(&mut self) -> String {
        let Plan { table, table_itself, columns, own_columns, .. } = self.plan;
        let names =
            list(columns.iter().map(|column| &column.sql_name).chain(own_columns).cloned(), ", ");

        let kept = own_columns.iter().map(|name| format!("t.{name}"));
        let values = (0..columns.len()).map(|at| self.new_value(at)).chain(kept);
        let values =
            list(values.enumerate().map(|(at, value)| format!("{value} AS value{at}")), ", ");
        let Matching { with, condition } = self.matching();

        format!(
            "WITH {with},
             lifted AS (DELETE FROM {table_itself} AS t USING u WHERE {condition} RETURNING {values})
             INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE
             SELECT * FROM lifted WHERE (SELECT count(*) FROM lifted) > 0"
        )
    }

    /// The columns that an update in place would set.
    fn assigned(&self) -> impl Iterator<Item = (usize, &'a PlannedColumn)> + use<'a> {
        let shape = self.shape;

        self.plan.columns.iter().enumerate().filter(move |(at, column)| {
            shape.presence[*at] != Presence::Never
                && (shape.action == Action::Move || !column.matched)
        })
    }

    fn can_update(&self) -> bool {
        self.assigned().next().is_some() && self.assigned().all(|(_, column)| !column.insert_only)
    }

    fn new_value(&mut self, at: usize) -> String {
        let present = format!("t.{}", self.plan.columns[at].sql_name);

        match self.shape.presence[at] {
            Presence::Never => present,
            Presence::Always => format!("u.{}", self.input(Part::New, at)),
            Presence::Sometimes => {
                let (has_new, new) = (self.input(Part::HasNew, at), self.input(Part::New, at));
                format!("CASE WHEN u.{has_new} THEN u.{new} ELSE {present} END")
            }
        }
    }

    /// The matched columns, each with its place and the name of its input.
    fn matched(&mut self) -> Vec<(usize, &'a PlannedColumn, String)> {
        let matched = self.plan.columns.iter().enumerate().filter(|(_, column)| column.matched);
        matched.map(|(at, column)| (at, column, self.input(Part::Old, at))).collect()
    }

    /// Comes last, as it lists all the inputs.
    fn matching(&mut self) -> Matching {
        let matched = self.matched();

        if self.plan.unique { self.by_key(&matched) } else { self.by_exact_image(&matched) }
    }

    /// `= ANY` can use the index but cannot be merge-joined. With plain `=`, a table that is thought
    /// to be tiny would be read whole through its index, and `u` again for each of its rows.
    fn by_key(&self, matched: &[(usize, &PlannedColumn, String)]) -> Matching {
        let comparisons = matched.iter().map(|(at, column, old)| {
            let equal = compare(column, &format!("u.{old}"));

            if self.planner == Planner::Walk {
                // The key is the last input.
                let (number, its_type) = (self.inputs.len(), &column.target_type.plain_sql);
                let keys = format!("ANY (${number}::{}[]::{its_type}[])", column.sent_as());
                format!("{equal} AND {}", compare(column, &keys))
            } else if self.plan.index_column == Some(*at) && !self.shape.single {
                compare(column, &format!("ANY (ARRAY[u.{old}])"))
            } else {
                equal
            }
        });
        Matching {
            with: format!("u AS ({})", self.sent_rows()),
            condition: list(comparisons, " AND "),
        }
    }

    /// Rows are compared as text, which is exact, works for every type, and makes NULL equal NULL.
    /// Equal rows are numbered on both sides, so that each sent row takes a different one.
    fn by_exact_image(&self, matched: &[(usize, &PlannedColumn, String)]) -> Matching {
        let (sent_cells, stored_cells) = compared_cells(matched);

        let indexed = matched.iter().find(|(at, ..)| self.plan.index_column == Some(*at));
        let narrowed = indexed.map_or("true".to_owned(), |(_, column, old)| {
            let among_sent = compare(column, &format!("ANY (ARRAY(SELECT {old} FROM sent))"));
            format!("{among_sent} OR t.{} IS NULL", column.sql_name)
        });

        let with = format!(
            r#"sent AS MATERIALIZED (
                   SELECT *, ROW({sent_cells})::text COLLATE "C" AS image FROM ({sent_rows}) AS cells),
               stored AS (
                   SELECT t.tableoid AS part, t.ctid AS place, ROW({stored_cells})::text COLLATE "C" AS image
                   FROM {table} AS t WHERE {narrowed}),
               u AS MATERIALIZED (
                   SELECT *
                   FROM (SELECT *, row_number() OVER (PARTITION BY image) AS copy FROM sent) AS wanted
                   JOIN (SELECT *, row_number() OVER (PARTITION BY image) AS copy
                         FROM stored WHERE image IN (SELECT image FROM sent)) AS found
                   USING (image, copy))"#,
            sent_rows = self.sent_rows(),
            table = self.plan.table_itself,
        );
        let condition = "t.ctid = ANY (ARRAY(SELECT place FROM u)) AND t.ctid = u.place AND t.tableoid = u.part";
        Matching { with, condition: condition.to_owned() }
    }

    fn sent_rows(&self) -> String {
        let cells = self.inputs.iter().zip(1..).map(|(input, number)| {
            let column = &self.plan.columns[input.column];
            let (its_type, sent_as) = match input.part {
                Part::HasNew => ("bool", "bool"),
                _ => (&*column.target_type.plain_sql, column.sent_as()),
            };
            match self.shape.single {
                true => format!("${number}::{its_type} AS input{number}"),
                false => format!("unnest(${number}::{sent_as}[])::{its_type} AS input{number}"),
            }
        });
        format!("SELECT {}", list(cells, ", "))
    }

    /// Adds an input, and returns its name in `u`.
    fn input(&mut self, part: Part, column: usize) -> String {
        self.inputs.push(Input { part, column, name: self.plan.columns[column].name.clone() });
        format!("input{}", self.inputs.len())
    }
}

/// The matched cells of a sent row and of `t`, of the same types.
fn compared_cells(matched: &[(usize, &PlannedColumn, String)]) -> (String, String) {
    let sent =
        matched.iter().map(|(_, column, old)| format!("{old}::{}", column.target_type.exact_sql));
    let stored = matched.iter().map(|(_, column, _)| format!("t.{}", column.sql_name));

    (list(sent, ", "), list(stored, ", "))
}

/// One COPY cannot mix the two forms.
pub fn all_binary(columns: &[PlannedColumn]) -> bool {
    columns.iter().all(|column| column.binary.is_some())
}

/// The cast lets a domain be compared as the type that it is built on.
fn compare(column: &PlannedColumn, value: &str) -> String {
    format!(
        "t.{}::{} {} {value}",
        column.sql_name, column.target_type.plain_sql, column.target_type.equals_sql
    )
}

fn list(items: impl Iterator<Item = String>, separator: &str) -> String {
    items.collect::<Vec<_>>().join(separator)
}
