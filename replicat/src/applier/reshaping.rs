//! What the applier does around a change of schema.

use std::mem;

use ogg_connectors::{CheckpointRow, Durability, SchemaStep};
use ogg_core::ddl::{SchemaChange, Subject};
use ogg_core::names::TableName;
use ogg_core::schema::DatabaseDef;
use ogg_core::stats::DdlCounts;
use ogg_mapping::{MappingError, Routed};

use super::Applier;
use crate::ReplicatError;
use crate::batch::Batch;
use crate::error::Statements;
use crate::writes::Tally;

/// The changes of schema in the open target transaction.
#[derive(Debug, Default)]
pub struct Reshaped {
    pub counts: DdlCounts,
    /// The target tables whose routes a rollback would make wrong.
    tables: Vec<TableName>,
}

impl<'a> Applier<'a> {
    pub fn router(&self) -> &ogg_mapping::Router<'a> {
        &self.router.maps
    }

    /// Whether it is under LATESTWINS.
    pub fn is_two_way(&self) -> bool {
        self.router.conflicts().side.is_some()
    }

    /// The source tables of `change` are mapped afresh when their next rows come.
    pub fn route(
        &mut self,
        source: &DatabaseDef,
        change: &SchemaChange,
        is_repeated: bool,
    ) -> ogg_mapping::Result<Routed> {
        change
            .table()
            .iter()
            .flat_map(|it| it.tables())
            .for_each(|it| self.router.forget_source(it));
        self.router.maps.route(source, change, self.target.as_mut(), is_repeated)
    }

    /// So are all that lead to the target tables of `change`.
    pub fn forget(&mut self, change: &SchemaChange) {
        let tables = match &change.subject {
            Subject::Table(table) => Vec::from_iter(table.tables()),
            Subject::Object(object) => Vec::from_iter(&object.used_by),
            Subject::Unfollowed(_) => Vec::new(),
        };
        for table in tables {
            self.router.forget_target(table);
            self.reshaped.tables.push(table.clone());
        }
    }

    /// Commits all of the open transaction so far. Call `reopen` before its next part.
    pub fn commit_before(&mut self, step: SchemaStep) -> Result<(), ReplicatError> {
        let row = CheckpointRow { step: Some(step), ..self.applied };

        self.target.move_checkpoint(&self.applied, &row)?;
        self.target.flush()?;
        self.handler.keep_discards()?;
        (self.durability, self.applied) = (self.target.commit(Durability::Durable)?, row);

        let tally = self.open.take().unwrap_or_default();
        self.committed(&tally, 0);
        Ok(())
    }

    pub fn reopen(&mut self) -> Result<(), ogg_connectors::Error> {
        self.handler.begin();
        self.target.begin()?;
        self.yield_on_locks()?;
        self.open = Some(Tally::default());

        self.target.move_checkpoint(&self.applied, &self.applied)?;
        self.target.flush()
    }

    pub(super) fn keep_reshaped(&mut self) {
        let counts = mem::take(&mut self.reshaped).counts;

        if counts != DdlCounts::default() {
            self.monitor.count_ddl(counts);
        }
    }

    pub(super) fn undo_reshaped(&mut self) {
        mem::take(&mut self.reshaped).tables.iter().for_each(|it| self.router.forget_target(it));
    }

    /// What would let the target take a row that it has refused, if their definitions differ.
    pub(super) fn advise(
        &mut self,
        batch: &Batch,
        change: usize,
        cause: &MappingError,
    ) -> Statements {
        use MappingError::{NoColumn, NoTarget, RowRefused};

        let may_differ = match cause {
            RowRefused { cause, .. } => cause.fault == ogg_connectors::Fault::Rejected,
            other => matches!(other, NoColumn { .. } | NoTarget { .. }),
        };
        let advice = batch.row(change).filter(|_| may_differ).and_then(|row| {
            let (source, table) = (&row.table.source.database, &row.table.definition);
            self.router.maps.advise(source, table, self.target.as_mut()).ok()
        });
        Statements(advice.unwrap_or_default())
    }
}
