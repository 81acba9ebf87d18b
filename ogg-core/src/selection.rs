//! The choice of tables by patterns and exclusions.
//!
//! Looking a table up takes time that does not grow with the patterns that name other tables or schemas.

use std::collections::HashMap;

use crate::names::{NameCase, TableName};
use crate::pattern::{NamePattern, TablePattern};
use crate::schema::DatabaseDef;

/// Patterns, numbered in the order that they were given.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Patterns {
    all: Vec<TablePattern>,
    /// By schema and table in lower case. A part that has a wildcard is empty.
    by_name: HashMap<TableName, Vec<usize>>,
}

impl Patterns {
    /// Those that match `name`, in no order.
    pub fn matching(&self, database: &DatabaseDef, name: &TableName) -> Vec<usize> {
        let (schema, table) = (name.schema.to_ascii_lowercase(), name.table.to_ascii_lowercase());
        let keys = [(&*schema, &*table), (&schema, ""), ("", &table), ("", "")];

        keys.into_iter()
            .filter_map(|(schema, table)| self.by_name.get(&TableName::new(schema, table)))
            .flatten()
            .copied()
            .filter(|&at| self.all[at].matches(&database.name, name, database.name_case))
            .collect()
    }
}

impl std::ops::Deref for Patterns {
    type Target = [TablePattern];

    fn deref(&self) -> &[TablePattern] {
        &self.all
    }
}

impl FromIterator<TablePattern> for Patterns {
    fn from_iter<I: IntoIterator<Item = TablePattern>>(patterns: I) -> Self {
        let (all, mut by_name) = (Vec::from_iter(patterns), HashMap::<_, Vec<_>>::new());
        let key = |part: &NamePattern| match part.has_wildcard() {
            true => String::new(),
            false => part.spell("", NameCase::Kept).to_ascii_lowercase(),
        };

        for (number, TablePattern { schema, table, .. }) in all.iter().enumerate() {
            by_name.entry(TableName::new(key(schema), key(table))).or_default().push(number);
        }
        Self { all, by_name }
    }
}

/// The tables that a list of statements takes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    pub included: Patterns,
    /// These narrow the wildcards among `included`. A table that is named outright stays in.
    pub excluded: Patterns,
}

impl Selection {
    pub fn new<'a>(
        included: impl IntoIterator<Item = &'a TablePattern>,
        excluded: impl IntoIterator<Item = &'a TablePattern>,
    ) -> Self {
        Self {
            included: included.into_iter().cloned().collect(),
            excluded: excluded.into_iter().cloned().collect(),
        }
    }

    /// The numbers of the patterns that take a table: those that name it outright, then the wildcards.
    ///
    /// `names` are its own, then those of its ancestors. An exclusion also keeps a partition out of
    /// what is said of its ancestors.
    pub fn find<'n>(
        &self,
        database: &DatabaseDef,
        names: impl IntoIterator<Item = &'n TableName>,
    ) -> Vec<usize> {
        let is_wildcard = |number: usize| self.included[number].has_wildcard();
        let mut found = Vec::new();

        for name in names {
            found.extend(self.included.matching(database, name));

            if self.excludes(database, name) {
                found.retain(|&number| !is_wildcard(number));
                break;
            }
        }
        found.sort_unstable_by_key(|&number| (is_wildcard(number), number));
        found.dedup();
        found
    }

    pub fn includes<'n>(
        &self,
        database: &DatabaseDef,
        names: impl IntoIterator<Item = &'n TableName>,
    ) -> bool {
        !self.find(database, names).is_empty()
    }

    pub fn excludes(&self, database: &DatabaseDef, name: &TableName) -> bool {
        !self.excluded.matching(database, name).is_empty()
    }
}
