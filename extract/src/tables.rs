//! The tables that one trail takes: how each is mapped, and its number in the trail.
//!
//! A table keeps the number that its source gave it. One that is written under several names gets
//! further numbers, which nothing else in the trail has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ogg_core::row::{Image, ImageBuffer, RowChange};
use ogg_core::schema::{DatabaseDef, TableDef, TableId};
use ogg_core::stats::Flow;
use ogg_core::trail::{Begin, Cascade, Truncate};
use ogg_mapping::{Captured, Connection, Sources, Tables, check_chain};

use crate::error::Result;
use crate::tally::Tally;

/// One way of a source table into the trail.
pub struct Way {
    pub id: TableId,
    pub captured: Captured,
    /// Its place in the `Tally`.
    pub counter: usize,
}

impl Way {
    #[inline]
    pub fn takes(&self, transaction: Begin) -> bool {
        transaction.origin.is_none() || self.captured.mapper.takes_replicates()
    }
}

pub struct TrailTables<'a> {
    pub statements: Tables<'a>,
    trail: String,
    /// By the source's number.
    ways: BTreeMap<TableId, Vec<Way>>,
    taken: BTreeSet<TableId>,
    /// Those that cascades can come to, whether or not the trail takes them.
    cascading: BTreeMap<TableId, Arc<TableDef>>,
}

impl<'a> TrailTables<'a> {
    pub fn new(statements: Tables<'a>, trail: String) -> Self {
        let (ways, taken, cascading) = Default::default();
        Self { statements, trail, ways, taken, cascading }
    }

    #[inline]
    pub fn ways(&self, id: TableId) -> &[Way] {
        self.ways.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn forget(&mut self, id: TableId) {
        for earlier in self.ways.remove(&id).unwrap_or_default() {
            self.taken.remove(&earlier.id);
        }
    }

    pub fn define(
        &mut self,
        id: TableId,
        database: &DatabaseDef,
        table: &Arc<TableDef>,
        connection: &mut dyn Connection,
        tally: &mut Tally,
    ) -> Result<&[Way]> {
        self.forget(id);

        if !table.cascading_keys.is_empty() {
            self.cascading.insert(id, table.clone());
        }
        let found = self.statements.resolve(database, table, connection)?;

        let ways = found.into_iter().map(|captured| {
            let mut free = [id].into_iter().chain((0..=u32::MAX).rev().map(TableId));
            let id = free.find(|&it| self.taken.insert(it)).unwrap_or(id);

            let (output, target) = (Some(self.trail.clone()), captured.mapper.output.name.clone());
            let counter = tally.counter(Flow { output, source: table.name.clone(), target });
            Way { id, captured, counter }
        });
        let ways = ways.collect();
        Ok(self.ways.entry(id).or_insert(ways))
    }

    /// What a cascade of the source is in this trail.
    pub fn cascade<'i>(
        &self,
        Cascade { change, tables }: &Cascade<'_>,
        images: &'i mut ImageBuffer,
    ) -> Result<Vec<Cascade<'i>>> {
        let ways = |&id| self.ways(id).iter().filter(|way| way.captured.mapper.takes_cascades());

        let chain = tables.iter().filter_map(|id| {
            Some((&**self.cascading.get(id)?, ways(id).next().map(|way| &way.captured.mapper)))
        });
        check_chain(&Vec::from_iter(chain))?;

        let mapped = Vec::from_iter(ways(&change.table).map(|way| {
            let mapper = &way.captured.mapper;
            (way.id, [change.before, change.after].map(|it| mapper.map_cascade(it, images)))
        }));
        let mut further = Vec::from_iter(tables.iter().skip(1).flat_map(ways).map(|way| way.id));

        let own = mapped.into_iter().map(|(table, spans)| {
            let [before, after] = spans.map(|span| images.get(span));
            let tables = [table].into_iter().chain(further.drain(..)).collect();
            let (operation, tokens) = (change.operation, Image::EMPTY);

            Cascade { change: RowChange { table, operation, before, after, tokens }, tables }
        });
        Ok(own.collect())
    }

    /// What a truncate of the source is in this trail, if anything.
    pub fn truncate(
        &self,
        truncate: &Truncate,
        begin: Begin,
        database: &DatabaseDef,
        tally: &mut Tally,
    ) -> Result<Option<Truncate>> {
        let ways = truncate.tables.iter().flat_map(|&id| self.ways(id));
        let ways: Vec<_> =
            ways.filter(|way| way.captured.takes_truncates && way.takes(begin)).collect();
        let truncated = Sources::new(database, ways.iter().map(|way| &way.captured.matched));
        let mut emptied_ancestors = truncate.emptied_ancestors.clone();

        for Way { captured, counter, .. } in &ways {
            let Captured { matched, renamed, .. } = captured;
            self.statements.check_truncate(captured, &truncated)?;

            if truncate.emptied_ancestors.contains(matched) && !emptied_ancestors.contains(renamed)
            {
                emptied_ancestors.push(renamed.clone());
            }
            tally.open(*counter).truncates += 1;
        }
        let tables: Vec<_> = ways.iter().map(|way| way.id).collect();
        Ok((!tables.is_empty()).then_some(Truncate { tables, emptied_ancestors }))
    }
}
