//! A database's tables, indexed so that a file which names each of them takes linear time.

use std::collections::HashMap;

use ogg_connectors::{ListedTable, Selection};
use ogg_core::names::NameCase;
use ogg_core::pattern::TablePattern;
use ogg_core::schema::DatabaseDef;

pub(crate) struct Listing<'a> {
    database: &'a DatabaseDef,
    all: Vec<&'a ListedTable>,
    /// By its own name and by each ancestor's, in lower case and without the schema.
    by_name: HashMap<String, Vec<&'a ListedTable>>,
}

impl<'a> Listing<'a> {
    pub fn new(database: &'a DatabaseDef, tables: &'a [ListedTable]) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();

        for table in tables {
            for name in table.names() {
                by_name.entry(name.table.to_ascii_lowercase()).or_default().push(table);
            }
        }
        by_name.values_mut().for_each(Vec::dedup);
        Self { database, all: tables.iter().collect(), by_name }
    }

    /// The tables that a statement for `pattern` takes.
    pub fn chosen(
        &self,
        pattern: &TablePattern,
        excluded: &[TablePattern],
    ) -> Vec<&'a ListedTable> {
        let name = pattern.table.spell("", NameCase::Kept).to_ascii_lowercase();
        let candidates = match pattern.table.has_wildcard() {
            true => &self.all[..],
            false => self.by_name.get(&name).map_or(&[][..], Vec::as_slice),
        };
        let selection = Selection { included: vec![pattern.clone()], excluded: excluded.to_vec() };

        candidates
            .iter()
            .copied()
            .filter(|it| selection.includes(self.database, it.names()))
            .collect()
    }
}
