//! One trail of an Extract: it takes the changes of its own tables, and each transaction only once.
//!
//! A transaction with nothing for this trail leaves no trace in it.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use ogg_connectors::Selection;
use ogg_core::checkpoint::{OutputTrail, TrailPoint};
use ogg_core::names::GroupName;
use ogg_core::position::SourcePosition;
use ogg_core::process::Monitor;
use ogg_core::schema::{SourceDef, TableDef, TableId};
use ogg_core::stats::{Counts, Flow};
use ogg_core::time::Timestamp;
use ogg_core::trail::{
    Begin, LastCommit, Record, TrailError, TrailName, TrailWriter, Truncate, WriterSetup,
};
use ogg_params::{ExtractParams, TrailParams};

use crate::coverage;

const MEGABYTE: u64 = 1_000_000;

struct Table {
    flow: Flow,
    takes_truncates: bool,
    /// Operations of the open transaction, and committed ones that STATS has not been told of.
    open: Counts,
    committed: Counts,
}

pub struct Output {
    /// Up to date as of the last `sync`.
    pub state: OutputTrail,
    writer: TrailWriter,
    source: Arc<SourceDef>,
    selection: Selection,
    truncate_selection: Selection,
    tables: BTreeMap<TableId, Table>,
    /// The tables whose `open` counts are not zero, and those whose `committed` counts are not.
    touched: Vec<TableId>,
    uncounted: Vec<TableId>,
    /// `None` outside a transaction, and in one that this trail already has.
    transaction: Option<Begin>,
}

impl Output {
    /// Also returns the trail's last transaction, if that lies past its checkpoint.
    pub fn open(
        state: OutputTrail,
        group: &GroupName,
        source: Arc<SourceDef>,
        params: &ExtractParams,
        trail: &TrailParams,
    ) -> Result<(Self, Option<LastCommit>), TrailError> {
        let (writer, last_commit) = TrailWriter::open(WriterSetup {
            trail: state.name.clone(),
            writer: group.clone(),
            source: source.clone(),
            file_bytes_max: u64::from(state.megabytes) * MEGABYTE,
            checkpoint: state.written,
            first_seqno: state.first_seqno,
            roll_over: state.roll_over,
            storage: trail.storage.clone(),
        })?;
        // A truncate is captured unless told otherwise: it is for Replicat to ask what to do with it.
        let truncating = trail.tables.iter().filter(|spec| spec.truncates != Some(false));

        let output = Self {
            state: OutputTrail { roll_over: false, ..state },
            writer,
            source,
            selection: coverage::selection(params, &trail.tables),
            truncate_selection: coverage::selection(params, truncating),
            tables: BTreeMap::new(),
            touched: Vec::new(),
            uncounted: Vec::new(),
            transaction: None,
        };
        Ok((output, last_commit))
    }

    pub fn define(&mut self, id: TableId, table: &Arc<TableDef>) -> Result<(), TrailError> {
        let earlier = self.tables.remove(&id);
        if !self.selection.includes(&self.source.database, table.names()) {
            return Ok(());
        }
        let (open, committed) = earlier.map(|it| (it.open, it.committed)).unwrap_or_default();
        let output = Some(self.state.name.to_string());
        let flow = Flow { output, source: table.name.clone(), target: table.name.clone() };
        let takes_truncates =
            self.truncate_selection.includes(&self.source.database, table.names());

        self.tables.insert(id, Table { flow, takes_truncates, open, committed });
        self.writer.append(&Record::Table(id, table.clone()))
    }

    pub fn begin(&mut self, begin: Begin) {
        self.transaction =
            Some(begin).filter(|_| self.state.last_csn.is_none_or(|last| last < begin.csn));
    }

    /// Takes a `Row` or a `Truncate` of its own tables, and every `Heartbeat`.
    #[inline]
    pub fn change(&mut self, record: &Record<'_>) -> Result<(), TrailError> {
        let Some(begin) = self.transaction else { return Ok(()) };

        match record {
            Record::Row(row) if self.count(row.table, |counts| counts.count(row.operation)) => {
                self.append(begin, record)
            }
            Record::Truncate(truncate) => self.truncate(begin, truncate),
            Record::Heartbeat(_) => self.append(begin, record),
            _ => Ok(()),
        }
    }

    /// Returns whether anything was written.
    #[inline]
    pub fn commit(&mut self, resume: &SourcePosition) -> Result<bool, TrailError> {
        let Some(begin) = self.transaction.take().filter(|_| self.writer.in_transaction()) else {
            return Ok(false);
        };
        self.writer.append(&Record::Commit(resume.clone()))?;
        self.state.last_csn = Some(begin.csn);

        for id in self.touched.drain(..) {
            if let Some(table) = self.tables.get_mut(&id) {
                self.uncounted.extend((table.committed.operations() == 0).then_some(id));
                table.committed += mem::take(&mut table.open);
            }
        }
        Ok(true)
    }

    /// Takes back the open transaction, if there is one. The source will send it again.
    pub fn abandon(&mut self) -> Result<(), TrailError> {
        self.transaction = None;
        self.touched.clear();
        self.tables.values_mut().for_each(|table| table.open = Counts::default());

        if self.writer.in_transaction() { self.writer.append(&Record::Abandon) } else { Ok(()) }
    }

    pub fn roll_over(&mut self) -> Result<(), TrailError> {
        self.writer.roll_over()
    }

    /// Makes all commits durable, and visible to readers and to STATS.
    pub fn sync(&mut self, monitor: &Monitor) -> Result<(), TrailError> {
        let written = Some(self.writer.sync()?.mark());

        if mem::replace(&mut self.state.written, written) != written {
            self.state.written_at = Timestamp::now();
        }
        let tables = self.uncounted.iter().filter_map(|id| self.tables.get(id));
        monitor.count(tables.map(|table| (&table.flow, table.committed)));

        for id in self.uncounted.drain(..) {
            self.tables.entry(id).and_modify(|table| table.committed = Counts::default());
        }
        Ok(())
    }

    pub fn write_point(&self) -> (TrailName, TrailPoint) {
        let OutputTrail { name, written, written_at, .. } = &self.state;
        let trail = written.map(|mark| mark.trail);

        (
            name.clone(),
            TrailPoint { trail, position: self.state.position(), time: Some(*written_at) },
        )
    }

    fn truncate(&mut self, begin: Begin, truncate: &Truncate) -> Result<(), TrailError> {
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
    fn append(&mut self, begin: Begin, record: &Record<'_>) -> Result<(), TrailError> {
        if !self.writer.in_transaction() {
            self.writer.append(&Record::Begin(begin))?;
        }
        self.writer.append(record)
    }
}
