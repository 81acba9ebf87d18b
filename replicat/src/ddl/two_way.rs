//! Changes of schema under LATESTWINS, where either side may make them.
//!
//! One that would leave the sides with other rows or columns stops Replicat, unless DDLOPTIONS
//! NORELOAD says that the operator sees to that. What the target has already is passed over, as a load
//! makes tables and their indexes without a mark of origin.

use std::collections::BTreeSet;

use ogg_connectors::TargetTable;
use ogg_core::ddl::{
    ColumnShape, Part, PartKind, RowEffect, SchemaChange, Subject, TableChange, TableShape,
};
use ogg_core::message::Code;
use ogg_mapping::Delivery;

use super::{Follower, Result};
use crate::ReplicatError;

impl Follower<'_, '_> {
    /// A reload by itself would overwrite what the target has written and not yet sent.
    pub(super) fn stop_for_reload(&self, cause: &str) -> ReplicatError {
        let cause = format!(
            "{cause} Both sides write, so it is not reloaded by itself. Stop writing to it on the \
             target, and add DDLOPTIONS NORELOAD until you have run RELOAD for it."
        );
        self.stop(cause, &[])
    }

    /// Whether the change only makes a table, or another engine's indexes, that the target has.
    pub(super) fn is_redundant(&mut self, delivery: &Delivery) -> Result<bool> {
        let change = delivery.change.as_ref().and_then(SchemaChange::table);
        let Some(change @ TableChange { after: Some(after), rows: RowEffect::Kept, .. }) =
            change.filter(|_| self.applier.is_two_way())
        else {
            return Ok(false);
        };
        let Some(table) = self.applier.target().describe(&after.name)? else { return Ok(false) };

        Ok(match change.before {
            None => has_columns_of(&table, after),
            Some(_) => {
                let added = change.added_parts();
                let has = |part: &&Part| has_index_for(&table, after, part);
                !delivery.same_engine && only_adds_parts(change) && added.iter().all(has)
            }
        })
    }

    /// Whether the target has refused something new only because it has that already.
    pub(super) fn has_already(
        &mut self,
        change: &SchemaChange,
        cause: &ogg_connectors::Error,
    ) -> Result<bool> {
        if !(self.applier.is_two_way() && cause.is_name_taken()) {
            return Ok(false);
        }
        let Some(change @ TableChange { after: Some(after), .. }) = change.table() else {
            return Ok(matches!(&change.subject, Subject::Object(it) if it.before.is_none()));
        };
        let Some(table) = self.applier.target().describe(&after.name)? else { return Ok(false) };

        // The name may be that of another index. Only a plain one can be told by more.
        let has = |part: &&Part| !part.is_plain || has_index_for(&table, after, part);
        Ok(only_adds_parts(change) && change.added_parts().iter().all(has))
    }

    /// For a change that DDL excludes. It may be the echo of one that the target has made, which the
    /// source could not mark, and then the target's table is no longer as the change found it.
    pub(super) fn require_alike(&mut self) -> Result<()> {
        let change = &*self.due.change;
        let Some(TableChange { before: Some(_), rows, .. }) =
            change.table().filter(|_| self.applier.is_two_way())
        else {
            return Ok(());
        };
        if !self.params.no_reload {
            self.require_made(*rows)?;
        }
        let text =
            format!("This change is not followed, so see that both sides have it: {change}.");
        self.warn(Code::DDL_NOT_FOLLOWED, text);
        Ok(())
    }

    fn require_made(&mut self, rows: RowEffect) -> Result<()> {
        let (change, source) = (&*self.due.change, &self.due.source.database);
        let routed = self.applier.route(source, change, false);
        let routed = routed.map_err(|cause| self.stop(cause, &[]))?;

        for mapped in routed.deliveries.iter().filter_map(|it| it.change.as_ref()?.table()) {
            let (Some(before), after) = (&mapped.before, mapped.after.as_ref()) else { continue };
            let Some(table) = self.applier.target().describe(&before.name)? else { continue };
            let is_kept = |it: &TableShape| it.name == before.name && has_columns_of(&table, it);
            let is_typed = |it: &TableShape| is_kept(it) && has_types_of(&table, it);
            let is_echo = after.is_some_and(is_typed) && !is_typed(before);

            if rows == RowEffect::Unlogged && !is_echo {
                let cause =
                    format!("The log lacks what this change has done to the rows: {change}.");
                return Err(self.stop_for_reload(&cause));
            }
            if is_kept(before) && !after.is_some_and(is_kept) {
                let cause = format!(
                    "Both sides write, and this change of schema is not followed: {change}. Make it on \
                     the target too."
                );
                return Err(self.stop(cause, &[]));
            }
        }
        Ok(())
    }
}

/// A new primary key also makes its columns NOT NULL.
fn only_adds_parts(change: &TableChange) -> bool {
    let (Some(before), Some(after)) = (&change.before, &change.after) else { return false };
    let added = change.added_parts();

    let is_keyed = |&(old, new): &(&ColumnShape, &ColumnShape)| {
        (old.name() == new.name() && old.has_type_of(new) && old.has_default_of(new))
            && added
                .iter()
                .any(|it| it.kind == PartKind::PrimaryKey && it.columns.contains(&new.id))
    };
    before.name == after.name
        && change.rows == RowEffect::Kept
        && change.added_columns().len() + change.dropped_columns().len() == 0
        && change.changed_columns().iter().all(is_keyed)
        && change.dropped_parts().is_empty()
        && !added.is_empty()
}

fn has_types_of(table: &TargetTable, shape: &TableShape) -> bool {
    shape.columns.iter().all(|ColumnShape { outline, .. }| {
        let mut columns = table.columns.iter().map(|it| &it.column);
        columns.any(|it| it.name == outline.name && it.native == outline.native)
    })
}

/// By their names, in any letter case.
fn has_columns_of(table: &TargetTable, shape: &TableShape) -> bool {
    let stored = table.columns.iter().filter(|it| it.column.derivation.is_none());
    let wanted = shape.columns.iter().filter(|it| it.derivation.is_none());

    BTreeSet::from_iter(stored.map(|it| it.column.name.to_lowercase()))
        == BTreeSet::from_iter(wanted.map(|it| it.name().to_lowercase()))
}

fn has_index_for(table: &TargetTable, shape: &TableShape, part: &Part) -> bool {
    let wanted =
        part.columns.iter().filter_map(|&id| Some(shape.column(id)?.name().to_lowercase()));
    let indexes = if part.kind == PartKind::Index { &table.indexes } else { &table.unique_keys };

    indexes.iter().any(|index| {
        index.iter().map(|&at| table.columns[at].column.name.to_lowercase()).eq(wanted.clone())
    })
}
