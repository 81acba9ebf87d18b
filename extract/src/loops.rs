//! Which transactions an Extract leaves out whole, as they have been replicated to its source.

use std::collections::BTreeMap;

use ogg_connectors::{Mark, merges_transactions};
use ogg_core::names::TableName;
use ogg_core::schema::{DatabaseDef, TableId};
use ogg_core::trail::Record;
use ogg_params::{ExtractParams, TwoWayParams};

use crate::coverage;
use crate::error::{ExtractError, Result};

pub struct LoopFilter<'a> {
    pub params: &'a TwoWayParams,
    database: Option<DatabaseDef>,
    pub takes_no_replicates: bool,
    /// The filter tables, as the source has numbered them.
    filter_tables: BTreeMap<TableId, TableName>,
}

impl<'a> LoopFilter<'a> {
    pub fn new(params: &'a ExtractParams) -> Self {
        let two_way = &params.process.two_way;
        let takes_no_replicates = two_way.excludes_all_tags
            || coverage::all_specs(params).all(|spec| spec.switches.replicates == Some(false));

        Self {
            params: two_way,
            database: None,
            takes_no_replicates,
            filter_tables: BTreeMap::new(),
        }
    }

    /// Starts afresh, as the source is opened.
    pub fn open(&mut self, database: &DatabaseDef) {
        self.database = Some(database.clone());
        self.filter_tables.clear();
    }

    pub fn drops_marked(&self, mark: &Mark) -> bool {
        self.takes_no_replicates
            || self.params.excluded_tags.contains(&mark.tag)
            || self.is_filter_table(&mark.table)
    }

    /// Takes each record in turn. True if its transaction is to be left out.
    #[inline]
    pub fn drops(&mut self, record: &Record<'_>) -> bool {
        if self.params.filter_tables.is_empty() {
            return false;
        }
        match record {
            Record::Table(id, table) if table.names().any(|it| self.is_filter_table(it)) => {
                self.filter_tables.insert(*id, table.name.clone());
            }
            Record::Table(id, _) => _ = self.filter_tables.remove(id),
            _ => {}
        }
        self.changed_by(record).is_some()
    }

    /// Fails if the application's transaction that `record` is in cannot be left out alone.
    pub fn require_apart(&self, record: &Record<'_>) -> Result<()> {
        match (&self.database, self.changed_by(record)) {
            (Some(database), Some(table)) if merges_transactions(database) => {
                let (table, engine) = (table.clone(), database.engine.clone());
                Err(ExtractError::MergedTransaction { table, engine })
            }
            _ => Ok(()),
        }
    }

    fn changed_by(&self, record: &Record<'_>) -> Option<&TableName> {
        record.changed_tables().iter().find_map(|id| self.filter_tables.get(id))
    }

    fn is_filter_table(&self, table: &TableName) -> bool {
        let Some(DatabaseDef { name, name_case, .. }) = &self.database else { return false };
        self.params.filter_tables.iter().any(|it| it.matches(name, table, *name_case))
    }
}
