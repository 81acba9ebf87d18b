//! A route in MySQL's terms, and the statements that write by it.

use ogg_core::names::TableName;
use ogg_core::row::{Cell, Image};

use super::describe::Described;
use crate::Route;
use crate::checkpoint_table::qualified;
use crate::mysql::binding::Binding;
use crate::mysql::error::{MyError, MyResult};
use crate::mysql::statement::{Side, Statement, listed};

/// For each column of a plan, whether a row has a new value for it.
pub type Presence = Vec<bool>;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Work {
    Insert,
    Update(Presence),
    /// An update that also sets the matched columns.
    Move(Presence),
    /// One row for each that is given.
    Delete,
    /// All the rows with these keys, by the target's own equality.
    DeleteByKey,
    /// All the rows with these very values.
    DeleteEqual,
    /// Adds the matched columns to the table with this name in SQL.
    Seek(String),
    /// Reads those of these keys that the table has.
    Find,
    /// Reads and locks a whole row. The next two take that row as their `old`.
    Lift,
    DeleteLifted,
    PutBack(Presence),
}

pub struct Plan {
    pub name: TableName,
    /// The shape of the target table that all this holds for.
    pub shape: Vec<u8>,
    pub unique: bool,
    /// No index finds a row.
    pub is_scanned: bool,
    pub runs_statements: bool,
    /// In the order of an image.
    columns: Vec<Binding>,
    matched: Vec<Binding>,
    /// The target's stored columns, as `Work::Lift` gives them.
    stored: Vec<Binding>,
}

impl Plan {
    pub fn new(route: &Route, described: &Described) -> MyResult<Self> {
        let table = &described.table;
        let mut columns = Vec::new();

        for (source, target) in route.columns.iter().enumerate() {
            let Some(target) = target.map(|at| &route.target.columns[at].column) else { continue };
            let to = table.columns.iter().find(|column| column.definition() == *target);
            let to = to.ok_or(MyError::TargetAltered)?;
            columns.push(Binding::new(
                source,
                &route.source.columns[source],
                to,
                route.same_engine,
            ));
        }
        let stored = table.columns.iter().filter(|column| !column.generated).enumerate();
        let is_matched =
            |at: &usize| route.matched.iter().any(|&it| route.columns[it] == Some(*at));
        let is_indexed =
            route.target.indexes.iter().any(|index| index.first().is_some_and(is_matched));

        Ok(Self {
            is_scanned: !route.unique && !is_indexed,
            name: table.name.clone(),
            shape: described.shape.clone(),
            unique: route.unique,
            runs_statements: described.runs_statements,
            matched: columns
                .iter()
                .filter(|it| route.matched.contains(&it.source))
                .cloned()
                .collect(),
            stored: stored.map(|(at, column)| Binding::to_itself(at, column)).collect(),
            columns,
        })
    }

    pub fn matched(&self) -> &[Binding] {
        &self.matched
    }

    pub fn stored(&self) -> &[Binding] {
        &self.stored
    }

    pub fn presence<'a>(&'a self, new: Image<'a>) -> impl Iterator<Item = bool> + 'a {
        let mut cells = new.padded().enumerate();

        self.columns.iter().map(move |column| {
            cells.find(|(at, _)| *at == column.source).is_some_and(|(_, cell)| cell != Cell::Absent)
        })
    }

    /// Whether a row can be made anew from this image alone.
    pub fn is_whole(&self, new: Image<'_>) -> bool {
        self.columns.len() == self.stored.len() && self.presence(new).all(|present| present)
    }

    pub fn statement(&self, work: &Work) -> Statement {
        let table = qualified(&self.name);
        let delete = Statement::new(format!("DELETE FROM {table}"));

        match work {
            Work::Insert => insert(&table, self.columns.iter().map(|it| (Side::New, it))),
            Work::Seek(sought) => insert(sought, self.matched.iter().map(|it| (Side::Sought, it))),
            Work::PutBack(presence) => {
                let given = Vec::from_iter(self.present(presence));
                let new =
                    |old: &Binding| given.iter().find(|it| it.sql_name == old.sql_name).copied();
                let columns = self
                    .stored
                    .iter()
                    .map(|old| new(old).map_or((Side::Old, old), |it| (Side::New, it)));
                insert(&table, columns)
            }
            Work::Update(presence) => self.update(&table, presence, false),
            Work::Move(presence) => self.update(&table, presence, true),
            Work::Delete if self.unique => delete.where_among(&self.matched),
            Work::Delete => self.for_one_row(delete),
            Work::DeleteByKey => delete.where_among(&self.matched),
            Work::DeleteEqual => delete.where_exactly(&self.matched),
            Work::DeleteLifted => delete.where_exactly(&self.stored).then(" LIMIT 1"),
            Work::Find => Statement::new(format!("SELECT {} FROM {table}", listed(&self.matched)))
                .where_among(&self.matched),
            Work::Lift => {
                let select =
                    Statement::new(format!("SELECT {} FROM {table}", listed(&self.stored)));
                self.for_one_row(select).then(" FOR UPDATE")
            }
        }
    }

    fn present<'a>(&'a self, presence: &'a [bool]) -> impl Iterator<Item = &'a Binding> {
        self.columns.iter().zip(presence).filter(|(_, present)| **present).map(|(column, _)| column)
    }

    fn update(&self, table: &str, presence: &[bool], moves: bool) -> Statement {
        let mut statement = Statement::new(String::new());
        let mut settings = Vec::new();

        let is_set =
            |column: &&Binding| moves || self.matched.iter().all(|it| it.source != column.source);
        let changed = Vec::from_iter(self.present(presence).filter(is_set));

        for column in &changed {
            settings.push(format!("{} = {}", column.sql_name, column.placeholder()));
            statement.take(Side::New, column);
        }
        for Binding { sql_name, .. } in self.stored.iter().filter(|it| it.column.stamped_on_update)
        {
            if changed.iter().all(|it| it.sql_name != *sql_name) {
                settings.push(format!("{sql_name} = {sql_name}"));
            }
        }
        // With nothing to change, the row must still be found.
        if let (true, Some(Binding { sql_name, .. })) = (settings.is_empty(), self.columns.first())
        {
            settings.push(format!("{sql_name} = {sql_name}"));
        }
        self.for_one_row(statement.then(&format!("UPDATE {table} SET {}", settings.join(", "))))
    }

    fn for_one_row(&self, statement: Statement) -> Statement {
        match self.unique {
            true => statement.where_equal(&self.matched),
            false => statement.where_exactly(&self.matched).then(" LIMIT 1"),
        }
    }
}

fn insert<'a>(
    table: &str,
    columns: impl Iterator<Item = (Side, &'a Binding)> + Clone,
) -> Statement {
    let names = listed(columns.clone().map(|(_, column)| column));
    let mut statement = Statement::new(format!("INSERT INTO {table} ({names}) VALUES "));

    columns.for_each(|(side, column)| statement.take(side, column));
    statement.with_tuples("")
}
