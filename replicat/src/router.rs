//! Remembers where each source table goes, from when its first change comes.

use std::sync::Arc;

use ogg_connectors::Apply;
use ogg_core::message::{Code, Message};
use ogg_core::report::Report;
use ogg_core::schema::DatabaseDef;
use ogg_mapping::{Mapping, Result};
use ogg_params::ReplicatParams;

use crate::batch::SourceTable;

pub struct Router<'a> {
    maps: ogg_mapping::Router<'a>,
    report: &'a Report,
    /// By the number of the source table.
    mappings: Vec<Option<Vec<Arc<Mapping>>>>,
}

impl<'a> Router<'a> {
    pub fn new(params: &'a ReplicatParams, report: &'a Report) -> Self {
        Self { maps: ogg_mapping::Router::new(params), report, mappings: Vec::new() }
    }

    pub fn check_targets(&self, target: &mut dyn Apply) -> Result<()> {
        self.maps.check_targets(target)
    }

    /// `None` until `resolve` has been called for the table.
    #[inline]
    pub fn mappings(&self, table: &SourceTable) -> Option<&[Arc<Mapping>]> {
        self.mappings.get(table.number)?.as_deref()
    }

    pub fn resolve(&mut self, table: &SourceTable, target: &mut dyn Apply) -> Result<()> {
        let (source, definition) = (&table.source.database, &table.definition);
        let found = self.maps.resolve(source, definition, target)?;
        found.iter().for_each(|mapping| self.announce(mapping));

        if found.is_empty() && !self.maps.excludes(source, definition) {
            let text = format!(
                "No MAP takes table {}, so its changes are passed over. If that is meant, say so with MAPEXCLUDE.",
                definition.name
            );
            self.report.message(&Message::warning(Code::TABLE_NOT_MAPPED, text));
        }

        self.mappings.resize(self.mappings.len().max(table.number + 1), None);
        self.mappings[table.number] = Some(found);
        Ok(())
    }

    /// Whether the target of `mapping` may also hold rows of a table that is not among `truncated`.
    pub fn is_shared(
        &self,
        mapping: &Mapping,
        truncated: &[Arc<SourceTable>],
        database: &DatabaseDef,
    ) -> bool {
        let tables: Vec<_> = truncated.iter().map(|table| &*table.definition).collect();
        let source = truncated.first().map(|table| &table.source.database);

        source.is_some_and(|source| self.maps.is_shared(mapping, source, &tables, database))
    }

    fn announce(&self, mapping: &Mapping) {
        let (source, target) = (&mapping.flow.source, &mapping.flow.target);
        self.report.text(
            &Message::info(Code::MAP_RESOLVED, format!("MAP resolved: {source} to {target}."))
                .to_string(),
        );

        if mapping.is_indexed() {
            return;
        }
        self.report.message(&match mapping.route.source.key.is_empty() {
            true => Message::warning(
                Code::NO_UNIQUE_KEY,
                format!("Table {source} has no key, so each update or delete reads all of {target}. Add a key or an index to make that quick."),
            ),
            false => Message::warning(
                Code::NO_TARGET_INDEX,
                format!("Target table {target} has no index on the key of {source}, so each update or delete reads all of it. Add one."),
            ),
        });
    }
}
