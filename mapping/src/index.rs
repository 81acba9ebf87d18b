//! Finds the statements that take a table, in time that does not grow with those that name others.

use std::collections::HashMap;

use ogg_core::names::{NameCase, TableName};
use ogg_core::pattern::TablePattern;
use ogg_core::schema::{DatabaseDef, TableDef};

pub(crate) struct Index<'a> {
    patterns: Vec<&'a TablePattern>,
    excluded: Vec<&'a TablePattern>,
    /// The statements with no wildcard, by their table's name in lower case.
    named: HashMap<TableName, Vec<usize>>,
    wildcards: Vec<usize>,
}

impl<'a> Index<'a> {
    pub fn new(
        patterns: impl IntoIterator<Item = &'a TablePattern>,
        excluded: impl IntoIterator<Item = &'a TablePattern>,
    ) -> Self {
        let patterns = Vec::from_iter(patterns);
        let (mut named, mut wildcards) = (HashMap::<_, Vec<_>>::new(), Vec::new());

        for (number, pattern) in patterns.iter().enumerate() {
            match pattern.exact(NameCase::Kept) {
                Some(name) => named.entry(lower_case(&name)).or_default().push(number),
                None => wildcards.push(number),
            }
        }
        Self { patterns, excluded: Vec::from_iter(excluded), named, wildcards }
    }

    /// The numbers of the statements: first those that name it outright, then the wildcards.
    pub fn find(&self, database: &DatabaseDef, table: &TableDef) -> Vec<usize> {
        let named = table.names().filter_map(|name| self.named.get(&lower_case(name))).flatten();
        let mut found: Vec<_> = named.copied().collect();

        found.sort_unstable();
        found.dedup();
        found.extend(&self.wildcards);
        found.retain(|&number| self.takes(number, database, table.names()));
        found
    }

    /// `names` are a table's own, then those of its ancestors. An exclusion narrows wildcards, and
    /// keeps a partition out of what is said of its ancestors.
    pub fn takes<'n>(
        &self,
        number: usize,
        database: &DatabaseDef,
        names: impl IntoIterator<Item = &'n TableName>,
    ) -> bool {
        let (pattern, mut matched) = (self.patterns[number], false);

        for name in names {
            matched |= pattern.matches(&database.name, name, database.name_case);

            if matched && !pattern.has_wildcard() {
                return true;
            }
            if self.excludes(database, name) {
                return false;
            }
        }
        matched
    }

    pub fn excludes(&self, database: &DatabaseDef, name: &TableName) -> bool {
        self.excluded.iter().any(|it| it.matches(&database.name, name, database.name_case))
    }
}

pub(crate) fn lower_case(name: &TableName) -> TableName {
    TableName::new(name.schema.to_ascii_lowercase(), name.table.to_ascii_lowercase())
}
