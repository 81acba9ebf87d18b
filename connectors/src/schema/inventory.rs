//! What a database has beside its tables and rows, in terms by which two can be compared.

use ogg_core::names::TableName;

use crate::HeartbeatObject;

#[derive(Debug, Clone, Default)]
pub struct Inventory {
    pub objects: Vec<SchemaObject>,
    /// What this login cannot list, in whole sentences.
    pub unseen: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SchemaObject {
    /// The same word on every engine: `view`, `index`, `foreign key`.
    pub kind: String,
    /// Its schema is empty if it belongs to the database as a whole.
    pub name: TableName,
    /// The table that it is a part of.
    pub table: Option<TableName>,
    /// Tells it from the others of its kind in that table or schema, in lower case. It is the columns
    /// of an index or a key, whose name does not matter, and else the name.
    pub identity: String,
    /// What a copy on the same engine has alike, but for the names of tables and schemas. `None` if
    /// this login may not read it.
    pub definition: Option<String>,
    /// The rest of that, which two servers may print differently. See [`crate::Schema::means_alike`].
    pub expression: String,
    /// The tables, views and functions that it stands on.
    pub needs: Vec<TableName>,
    /// No other engine has an object that answers to it.
    pub is_particular: bool,
}

impl SchemaObject {
    pub(crate) fn new(kind: &str, name: TableName) -> Self {
        Self {
            kind: kind.to_owned(),
            identity: name.table.to_lowercase(),
            name,
            table: None,
            definition: Some(String::new()),
            expression: String::new(),
            needs: Vec::new(),
            is_particular: false,
        }
    }

    /// Without `columns`, it is known by its name.
    pub(crate) fn part(kind: &str, table: TableName, name: &str, columns: &str) -> Self {
        let whole = Self::new(kind, TableName::new(&table.schema, name));
        let identity = if columns.is_empty() { name } else { columns }.to_lowercase();

        Self { table: Some(table), identity, ..whole }
    }

    fn is_ours(&self) -> bool {
        use HeartbeatObject::*;

        let TableName { schema, table: name } = &self.name;
        let of_heartbeats = [LagView, HistoryView, UpdateProcedure, PurgeProcedure];

        [schema, name].iter().any(|it| it.trim_start_matches('_').starts_with("opengg"))
            || of_heartbeats.iter().any(|it| it.name(&self.name) == self.name)
    }
}

impl Inventory {
    /// Leaves out OpenGG's own.
    pub(crate) fn of(mut objects: Vec<SchemaObject>) -> Self {
        objects.retain(|object| !object.is_ours());
        Self { objects, unseen: Vec::new() }
    }
}
