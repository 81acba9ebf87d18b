//! One trail of an Extract: it takes the changes of its own tables, and each transaction only once.
//!
//! A transaction with nothing for this trail leaves no trace in it.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use ogg_connectors::Selection;
use ogg_core::checkpoint::OutputTrail;
use ogg_core::position::SourcePosition;
use ogg_core::process::Monitor;
use ogg_core::schema::{SourceDef, TableDef, TableId};
use ogg_core::stats::{Counts, Flow};
use ogg_core::trail::{Begin, LastCommit, Record, Storage, Truncate};
use ogg_core::wallet::KeyName;
use ogg_params::{ExtractParams, TrailParams};

use crate::coverage;
use crate::error::Result;
use crate::sink::Sink;
use crate::source::{Definition, Place};

struct Table {
    flow: Flow,
    takes_truncates: bool,
    /// Operations of the open transaction, and committed ones that STATS has not been told of.
    open: Counts,
    committed: Counts,
}

/// How far a trail had come when it was opened.
#[derive(Debug, Clone, Copy, Default)]
pub struct Standing {
    /// The last transaction in the trail.
    pub written: Option<Place>,
    /// The last one in STATS, which is later if some were lost on the way to another host.
    pub counted: Option<Place>,
}

/// What a pump reads encrypted stays so, unless its parameters say otherwise.
pub fn storage(trail: &TrailParams, source_key: Option<KeyName>) -> Storage {
    let stated = trail.storage.clone();
    if trail.encryption_stated { stated } else { Storage { key: source_key, ..stated } }
}

pub struct Output<'a> {
    pub sink: Sink,
    /// The last transaction that the sink was given.
    pub last: Option<LastCommit>,
    pub standing: Standing,
    params: &'a TrailParams,
    storage: Storage,
    source: Arc<SourceDef>,
    /// The trail has yet to be told of `source`, which must wait for the end of a transaction.
    source_is_new: bool,
    selection: Selection,
    truncate_selection: Selection,
    tables: BTreeMap<TableId, Table>,
    /// The tables whose `open` counts are not zero, and those whose `committed` counts are not.
    touched: Vec<TableId>,
    uncounted: Vec<TableId>,
    /// `None` outside a transaction, and in one that this trail already has.
    transaction: Option<(Begin, Place)>,
    /// The sink has been given the transaction's `Begin`.
    has_begun: bool,
}

impl<'a> Output<'a> {
    pub fn new(
        sink: Sink,
        state: &OutputTrail,
        standing: Standing,
        definition: &Definition,
        params: &ExtractParams,
        trail: &'a TrailParams,
    ) -> Self {
        // A truncate is captured unless told otherwise: it is for Replicat to ask what to do with it.
        let truncating = trail.tables.iter().filter(|spec| spec.switches.truncates != Some(false));

        Self {
            sink,
            last: state.last.clone(),
            standing,
            params: trail,
            storage: storage(trail, definition.key.clone()),
            source: definition.source.clone(),
            source_is_new: false,
            selection: coverage::selection(params, &trail.tables),
            truncate_selection: coverage::selection(params, truncating),
            tables: BTreeMap::new(),
            touched: Vec::new(),
            uncounted: Vec::new(),
            transaction: None,
            has_begun: false,
        }
    }

    pub fn begin(&mut self, begin: Begin, place: Place) {
        self.transaction = Some((begin, place)).filter(|_| self.standing.written < Some(place));
    }

    /// Takes definitions, the changes of its own tables, and every heartbeat.
    #[inline]
    pub fn take(&mut self, record: &Record<'_>) -> Result<()> {
        match (record, self.transaction) {
            (Record::Row(row), Some((begin, _)))
                if self.count(row.table, |counts| counts.count(row.operation)) =>
            {
                self.append(begin, record)
            }
            (Record::Truncate(truncate), Some((begin, _))) => self.truncate(begin, truncate),
            (Record::Heartbeat(_), Some((begin, _))) => self.append(begin, record),
            (Record::Table(id, table), _) => self.define(*id, table),
            (Record::Header(header), _) => {
                let wanted = storage(self.params, Storage::like(header).key);
                let is_new = mem::replace(&mut self.storage, wanted.clone()) != wanted;
                if is_new { self.sink.store_as(wanted) } else { Ok(()) }
            }
            (Record::Source(source), _) => {
                self.source_is_new |= mem::replace(&mut self.source, source.clone()) != *source;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Returns whether anything was written.
    #[inline]
    pub fn commit(&mut self, resume: &SourcePosition) -> Result<bool> {
        let (Some((begin, place)), true) =
            (self.transaction.take(), mem::take(&mut self.has_begun))
        else {
            return Ok(false);
        };
        let is_first_time = self.standing.counted < Some(place);
        self.standing.counted = self.standing.counted.max(Some(place));

        for id in self.touched.drain(..) {
            let Some(table) = self.tables.get_mut(&id) else { continue };
            let counts = mem::take(&mut table.open);

            if is_first_time {
                self.uncounted.extend((table.committed.operations() == 0).then_some(id));
                table.committed += counts;
            }
        }

        self.sink.append(&Record::Commit(resume.clone()))?;
        self.last = Some(LastCommit { csn: begin.csn, resume: resume.clone() });
        Ok(true)
    }

    /// Takes back the open transaction, if there is one. The source will send it again.
    pub fn abandon(&mut self) -> Result<()> {
        self.transaction = None;
        self.touched.clear();
        self.tables.values_mut().for_each(|table| table.open = Counts::default());

        if mem::take(&mut self.has_begun) { self.sink.append(&Record::Abandon) } else { Ok(()) }
    }

    /// Adds the transactions that have been committed to STATS.
    pub fn report(&mut self, monitor: &Monitor) {
        let tables = self.uncounted.iter().filter_map(|id| self.tables.get(id));
        monitor.count(tables.map(|table| (&table.flow, table.committed)));

        for id in self.uncounted.drain(..) {
            self.tables.entry(id).and_modify(|table| table.committed = Counts::default());
        }
    }

    fn define(&mut self, id: TableId, table: &Arc<TableDef>) -> Result<()> {
        let earlier = self.tables.remove(&id);
        if !self.selection.includes(&self.source.database, table.names()) {
            return Ok(());
        }
        let (open, committed) = earlier.map(|it| (it.open, it.committed)).unwrap_or_default();
        let output = Some(self.params.name.to_string());
        let flow = Flow { output, source: table.name.clone(), target: table.name.clone() };
        let takes_truncates =
            self.truncate_selection.includes(&self.source.database, table.names());

        self.tables.insert(id, Table { flow, takes_truncates, open, committed });
        self.sink.append(&Record::Table(id, table.clone()))
    }

    fn truncate(&mut self, begin: Begin, truncate: &Truncate) -> Result<()> {
        let mut tables = truncate.tables.clone();
        tables.retain(|id| self.tables.get(id).is_some_and(|table| table.takes_truncates));
        tables.iter().for_each(|&id| _ = self.count(id, |counts| counts.truncates += 1));

        if tables.is_empty() {
            return Ok(());
        }
        self.append(begin, &Record::Truncate(Truncate { tables, ..truncate.clone() }))
    }

    /// False if the table is not one of this trail's.
    #[inline]
    fn count(&mut self, id: TableId, add: impl FnOnce(&mut Counts)) -> bool {
        let Some(table) = self.tables.get_mut(&id) else { return false };

        if table.open.operations() == 0 {
            self.touched.push(id);
        }
        add(&mut table.open);
        true
    }

    #[inline]
    fn append(&mut self, begin: Begin, record: &Record<'_>) -> Result<()> {
        if !mem::replace(&mut self.has_begun, true) {
            if mem::take(&mut self.source_is_new) {
                self.sink.append(&Record::Source(self.source.clone()))?;
            }
            self.sink.append(&Record::Begin(begin))?;
        }
        self.sink.append(record)
    }
}
