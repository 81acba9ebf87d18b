//! Makes a target's table anew with its rows, for the changes that ALTER TABLE cannot make.

use ogg_core::ddl::SchemaChange;
use ogg_core::names::{TableName, quoted};

use super::definition::Frame;
use crate::schema::ChangePlan;
use crate::sqlite::catalog::{Stored, Table};
use crate::sqlite::sql_text::{Fragment, listed};
use crate::sqlite::versioning;

/// The table's name while its rows are copied.
const SET_ASIDE: &str = "_opengg_rebuilt";

/// The names before and after of the table that `plan` makes anew, if it does.
pub fn rebuilt<'c>(
    change: &'c SchemaChange,
    plan: &ChangePlan,
) -> Option<(&'c TableName, &'c TableName)> {
    let change = change.table().filter(|_| plan.statements.contains(&drop_of_old()))?;
    Some((&change.before.as_ref()?.name, &change.after.as_ref()?.name))
}

fn drop_of_old() -> String {
    format!("DROP TABLE {SET_ASIDE}")
}

/// A table as it is to be.
pub struct Draft {
    pub columns: Vec<DraftColumn>,
    pub frame: Frame,
}

pub struct DraftColumn {
    pub name: String,
    /// What follows the name.
    pub declaration: String,
    /// An expression over the old rows. `None` leaves the column to its default.
    pub value: Option<String>,
}

impl Draft {
    /// As it is.
    pub fn of(stored: &Stored, table: &Table) -> Self {
        let (declarations, frame) = Frame::of(stored, table);

        let columns =
            table.columns.iter().zip(declarations).map(|(column, declaration)| DraftColumn {
                name: column.column.name.clone(),
                declaration,
                value: Some(column.quoted()),
            });
        Self { columns: columns.collect(), frame }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))
    }

    pub fn create_sql(&self, table: &str) -> String {
        let columns = self
            .columns
            .iter()
            .map(|it| format!("{} {}", quoted(&it.name), it.declaration).trim_end().to_owned());
        let items = Vec::from_iter(columns.chain(self.frame.constraints.iter().cloned()));
        let sql = format!(
            "CREATE TABLE {} (\n    {}\n) {}",
            quoted(table),
            items.join(",\n    "),
            self.frame.options
        );

        sql.trim_end().to_owned()
    }

    /// Its own triggers are made again, and so are its indexes but for those in `dropped`. Under the
    /// old rules a rename leaves alone the views and foreign keys that name the table.
    pub fn rebuild(&self, stored: &Stored, dropped: &[String]) -> Vec<String> {
        let name = quoted(&stored.name);
        let is_stored =
            |column: &&DraftColumn| Fragment::new(&column.declaration).after("AS").is_none();
        let copied = self
            .columns
            .iter()
            .filter(is_stored)
            .filter_map(|it| Some((quoted(&it.name), it.value.as_ref()?)));
        let (columns, values): (Vec<_>, Vec<_>) = copied.unzip();

        let mut statements = vec![
            "PRAGMA legacy_alter_table = ON".to_owned(),
            format!("ALTER TABLE {name} RENAME TO {SET_ASIDE}"),
            "PRAGMA legacy_alter_table = OFF".to_owned(),
            self.create_sql(&stored.name),
        ];
        statements.extend((!columns.is_empty()).then(|| {
            format!(
                "INSERT OR ABORT INTO {name} ({}) SELECT {} FROM {SET_ASIDE}",
                listed(columns),
                listed(values)
            )
        }));
        statements.push(drop_of_old());

        let names = Vec::from_iter(self.columns.iter().map(|it| quoted(&it.name)));
        let triggers = stored.triggers.iter().filter(|it| !versioning::would_fail(it, &names));
        let objects =
            stored.indexes.iter().filter(|it| !dropped.contains(&it.name)).chain(triggers);
        statements.extend(objects.filter(|it| !it.is_ours()).map(|it| it.sql.clone()));
        statements
    }
}
