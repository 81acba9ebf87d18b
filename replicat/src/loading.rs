//! The tables whose changes are passed over, because a load brings them.

use std::collections::HashMap;

use ogg_core::checkpoint::LoadingTable;
use ogg_core::names::TableName;
use ogg_core::position::Csn;

use crate::batch::SourceTable;

#[derive(Debug, Default)]
pub struct Loading {
    through: HashMap<TableName, Option<Csn>>,
    /// That of the transaction that is being read.
    csn: Option<Csn>,
}

impl Loading {
    pub fn new(tables: &[LoadingTable]) -> Self {
        let through = tables.iter().map(|it| (it.table.clone(), it.through)).collect();
        Self { through, csn: None }
    }

    #[inline]
    pub fn enter(&mut self, csn: Csn) {
        self.csn = Some(csn);
    }

    #[inline]
    pub fn covers(&self, table: &SourceTable) -> bool {
        let is_loaded_later = |through: &Option<Csn>| through.is_none() || self.csn <= *through;

        !self.through.is_empty()
            && self.through.get(&table.definition.name).is_some_and(is_loaded_later)
    }
}
