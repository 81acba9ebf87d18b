//! One statement, compiled for one definition of a source table.
//!
//! What a statement leaves out or masks is in no image of its output. A cell that the log lacks is
//! never taken for NULL or for a default: it stays absent where that leaves a column alone, and is
//! an error where a whole row is needed.

mod bad_values;
mod build;
mod faults;
mod images;
mod spaces;

use std::sync::Arc;

use ogg_connectors::Mend;
use ogg_core::message::Message;
use ogg_core::row::{Image, ImageBuffer, ImageSpan, Operation, RowChange};
use ogg_core::schema::{TableDef, TableId};
use ogg_expression::{Input, Row, Scratch, Side};
use ogg_params::{Location, Switches};

pub(crate) use build::Statement;

use crate::compile::{Fault, Formula};
use crate::filters::{Filters, Refusal};
use crate::lookups::{Connection, Lookup, Memory, Miss};
use crate::shape::Output;
use crate::{MappingError, Result};

#[derive(Debug, Clone)]
pub struct Mapper {
    pub source: Arc<TableDef>,
    pub output: Arc<TableDef>,
    pub(crate) outputs: Vec<Output>,
    at: Location,
    /// The source columns that no message may show.
    masked: Vec<usize>,
    /// The output has the source's cells in the source's order, so images need only be copied.
    keeps_images: bool,
    is_plain: bool,
    /// For each output column, under BADVALUES. Empty if none can have a bad value.
    mends: Vec<Option<Mend>>,
    /// For each output column, whether a before image has it.
    in_before: Vec<bool>,
    pub(crate) filters: Filters,
    /// The first `early_lookups` of them run before the filters.
    lookups: Vec<Lookup>,
    early_lookups: usize,
    tokens: Vec<(String, Formula)>,
    pub(crate) switches: Switches,
    /// It records rows that have failed, with as much of them as there is.
    is_for_exceptions: bool,
}

/// A change of the output table, in the buffer that it was mapped into.
#[derive(Debug, Clone, Copy)]
pub struct Mapped {
    pub operation: Operation,
    pub before: ImageSpan,
    pub after: ImageSpan,
    pub tokens: ImageSpan,
}

impl Mapped {
    #[inline]
    pub fn change<'i>(&self, table: TableId, images: &'i ImageBuffer) -> RowChange<'i> {
        let [before, after, tokens] =
            [self.before, self.after, self.tokens].map(|it| images.get(it));
        RowChange { table, operation: self.operation, before, after, tokens }
    }
}

/// One thread's room to map in. It serves any number of mappers.
#[derive(Debug, Default)]
pub struct Room {
    scratch: Scratch,
    memory: Memory,
    pub(crate) spare: ImageBuffer,
}

impl Room {
    /// After a rollback, what a SQLEXEC did must be done again.
    pub fn forget_results(&mut self) {
        self.memory.results.clear();
    }

    /// The failures that ERROR REPORT has passed over.
    pub fn take_notices(&mut self) -> Vec<Message> {
        std::mem::take(&mut self.memory.notices)
    }
}

/// Why a change cannot be mapped, before its row is named.
enum Stop<'m> {
    Refusal(Refusal<'m>),
    Failed(Box<MappingError>),
}

type Step<'m, T> = std::result::Result<T, Stop<'m>>;

impl<'m> From<Fault<'m>> for Stop<'m> {
    fn from(fault: Fault<'m>) -> Self {
        Self::Refusal(Refusal::Fault(fault))
    }
}

impl Mapper {
    /// Whether every change comes out as it went in, so that `map` need not be called.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// False under IGNOREREPLICATES.
    #[inline]
    pub fn takes_replicates(&self) -> bool {
        self.switches.replicates != Some(false)
    }

    /// Whether an output column has its old value in each before image that the source logs whole.
    pub fn has_old_value(&self, column: usize) -> bool {
        self.keeps_images || self.in_before[column]
    }

    /// Whether it has a SQLEXEC, which must see all changes before it.
    #[inline]
    pub fn runs_sql(&self) -> bool {
        !self.lookups.is_empty()
    }

    /// Whether some changes come out as another kind, so that they cannot be folded by key.
    pub fn converts(&self) -> bool {
        let it = &self.switches;
        it.insert_all_records
            || it.insert_updates
            || it.insert_deletes
            || it.update_deletes
            || it.update_inserts
    }

    /// Whether all that comes out are inserts.
    pub fn only_inserts(&self) -> bool {
        let taken = [Operation::Insert, Operation::Update, Operation::Delete];
        let crosses = !self.filters.is_empty() && self.switches.updates;

        taken
            .into_iter()
            .filter(|&it| self.takes(it))
            .all(|it| self.convert(it) == Operation::Insert)
            && (!crosses || self.convert(Operation::Update) == Operation::Insert)
    }

    /// Whether the output is meant to equal the source's rows as they stand, filtered and mapped.
    pub fn mirrors(&self) -> bool {
        let Switches { inserts, updates, deletes, .. } = self.switches;
        inserts && updates && deletes && !self.converts() && self.filters.choose_rows()
    }

    /// Adds what a change comes to, which is at most two changes, to `images`.
    #[inline]
    pub fn map(
        &self,
        input: Input<'_>,
        room: &mut Room,
        connection: &mut dyn Connection,
        images: &mut ImageBuffer,
    ) -> Result<[Option<Mapped>; 2]> {
        if !self.takes(input.change.operation) {
            return Ok([None; 2]);
        }
        let mut mapped = self.try_map(&input, room, connection, images).map_err(|stop| {
            images.finish();
            self.explain(stop, &input.change)
        })?;

        if !self.mends.is_empty() || self.minds_spaces() {
            for image in mapped.iter_mut().flatten().flat_map(|it| [&mut it.before, &mut it.after])
            {
                let trimmed = self.trim(*image, images, &mut room.spare);
                *image = self.mend(trimmed, images, &mut room.spare);
            }
        }
        Ok(mapped)
    }

    /// The output's before image for a source's, whatever the filters and switches say.
    pub(crate) fn map_key(
        &self,
        change: RowChange<'_>,
        room: &mut Room,
        images: &mut ImageBuffer,
    ) -> Result<ImageSpan> {
        let row = room.scratch.row(Input::new(change));

        let key = self.old_image(&row, &change, images).map_err(|fault| {
            images.finish();
            self.explain(fault.into(), &change)
        })?;
        let key = self.trim(key, images, &mut room.spare);
        Ok(self.mend(key, images, &mut room.spare))
    }

    #[inline]
    fn try_map(
        &self,
        input: &Input<'_>,
        Room { scratch, memory, .. }: &mut Room,
        connection: &mut dyn Connection,
        images: &mut ImageBuffer,
    ) -> Step<'_, [Option<Mapped>; 2]> {
        let (change, row) = (&input.change, scratch.row(*input));
        let needs_only_key = self.runs_sql()
            && self.tokens.is_empty()
            && self.convert(change.operation) == Operation::Delete
            && !self.key_varies();
        let mut results = Vec::new();
        let mut look_up = |row: &Row<'_>, results: &mut Vec<Vec<u8>>, count: usize| {
            self.lookups[results.len()..count].iter().try_for_each(|lookup| {
                if needs_only_key
                    && !lookup.clause.before_filter
                    && lookup.is_query_without_input(row)
                {
                    results.push(Vec::new());
                    return Ok(());
                }
                let found =
                    lookup.run(&row.with_lookups(&views(results)), input, connection, memory);
                results.push(found.map_err(|miss| match miss {
                    Miss::Parameter(fault) => fault.into(),
                    Miss::Failed(error) => Stop::Failed(error),
                })?);
                Step::Ok(())
            })
        };

        look_up(&row, &mut results, self.early_lookups)?;
        let has_before = !change.before.is_empty();
        let verdict = self
            .filters
            .apply(&row.with_lookups(&views(&results)), change.operation, has_before)
            .map_err(Stop::Refusal)?;

        let Some(operation) = verdict.filter(|&it| self.takes(it)) else { return Ok([None; 2]) };
        let row = if operation == Operation::Delete { row.on(Side::Before) } else { row };
        look_up(&row, &mut results, self.lookups.len())?;

        // The row is on the target under the key that was looked up for its old values.
        let mut old_results = Vec::new();
        let looks_back =
            self.runs_sql() && operation == Operation::Update && has_before && self.key_varies();
        if looks_back {
            look_up(&row.on(Side::Before), &mut old_results, self.lookups.len())?;
        }
        let (found, old_found) = (views(&results), views(&old_results));
        let row = row.with_lookups(&found);
        let old = if looks_back { row.with_lookups(&old_found) } else { row }.on(Side::Before);

        Ok(self.emit(operation, &row, &old, change, images)?)
    }

    #[inline]
    fn takes(&self, operation: Operation) -> bool {
        takes(&self.switches, operation)
    }

    #[inline]
    fn convert(&self, operation: Operation) -> Operation {
        let switches = &self.switches;

        match operation {
            _ if switches.insert_all_records => Operation::Insert,
            Operation::Update if switches.insert_updates => Operation::Insert,
            Operation::Delete if switches.insert_deletes => Operation::Insert,
            Operation::Delete if switches.update_deletes => Operation::Update,
            Operation::Insert if switches.update_inserts => Operation::Update,
            _ => operation,
        }
    }

    fn key_varies(&self) -> bool {
        self.output.key.iter().any(|&column| self.outputs[column].varies())
    }

    #[cold]
    fn explain(&self, stop: Stop<'_>, change: &RowChange<'_>) -> Box<MappingError> {
        match stop {
            Stop::Refusal(refusal) => {
                MappingError::of_row(refusal, &self.source, &self.masked, change)
            }
            Stop::Failed(error) => error,
        }
    }
}

#[inline]
pub(crate) fn takes(switches: &Switches, operation: Operation) -> bool {
    match operation {
        Operation::Insert => switches.inserts,
        Operation::Update => switches.updates,
        Operation::Delete => switches.deletes,
    }
}

#[inline]
fn views(results: &[Vec<u8>]) -> Vec<Image<'_>> {
    results.iter().map(|bytes| Image::parse(bytes).unwrap_or_default()).collect()
}
