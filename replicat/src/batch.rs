//! A batch: changes as the trail gave them, kept whole so that any run of its transactions can be
//! applied again in another way.

use std::ops::Range;
use std::sync::Arc;

use ogg_connectors::CheckpointRow;
use ogg_core::names::TableName;
use ogg_core::position::TrailPosition;
use ogg_core::row::{ImageBuffer, ImageSpan, Operation, RowChange};
use ogg_core::schema::{SourceDef, TableDef, TableId};
use ogg_core::trail::{Begin, Heartbeat};
use ogg_mapping::{Input, Place};

use crate::cascade::StoredCascade;

/// A batch takes no new transaction past this, and a transaction that passes it goes on in parts.
const BATCH_BYTES_MAX: usize = 64 << 20;

/// Changes to old rows gain from a large batch, as they fold and share pages. Inserts do not.
const INSERTS_BYTES_MAX: usize = 24 << 20;

const BACKLOG_BYTES_MIN: usize = 128 << 10;

/// What a change costs besides its images, here and in folding.
const CHANGE_OVERHEAD_BYTES: usize = 128;

/// What a heartbeat costs by the time that it is a row of history.
const HEARTBEAT_BYTES: usize = 2048;

/// One shape of one source table.
#[derive(Debug)]
pub struct SourceTable {
    /// Counts from zero, and is never used for another shape.
    pub number: usize,
    pub source: Arc<SourceDef>,
    pub definition: Arc<TableDef>,
}

#[derive(Debug, Clone)]
pub struct StoredRow {
    pub table: Arc<SourceTable>,
    pub operation: Operation,
    pub before: ImageSpan,
    pub after: ImageSpan,
    pub tokens: ImageSpan,
    pub position: TrailPosition,
}

#[derive(Debug, Clone)]
pub struct StoredTruncate {
    pub tables: Vec<Arc<SourceTable>>,
    pub emptied_ancestors: Vec<TableName>,
    pub position: TrailPosition,
}

#[derive(Debug, Clone)]
pub enum Change {
    Row(StoredRow),
    Truncate(Box<StoredTruncate>),
    Cascade(Arc<StoredCascade>),
    /// A table has changed its shape, so nothing may be folded across this.
    Barrier,
}

#[derive(Debug, Clone, Copy)]
pub struct Transaction {
    pub begin: Begin,
    /// Whether an earlier batch had its first part.
    pub is_continued: bool,
    pub start: TrailPosition,
    /// The index just past its last change.
    pub changes_end: usize,
    /// The checkpoint once it has been applied. `None` for a part that is not its last.
    pub after: Option<CheckpointRow>,
}

/// Either whole transactions, or one part of a transaction that is too large for one batch.
#[derive(Debug, Default)]
pub struct Batch {
    pub images: ImageBuffer,
    pub changes: Vec<Change>,
    /// About how many of those are inserts.
    pub inserts: usize,
    pub transactions: Vec<Transaction>,
    /// Each with the index of its transaction. They are no changes, so they interrupt no folding.
    pub heartbeats: Vec<(usize, Heartbeat)>,
}

impl Batch {
    fn size_bytes(&self) -> usize {
        self.images.size_bytes()
            + (self.changes.len() + self.transactions.len()) * CHANGE_OVERHEAD_BYTES
            + self.heartbeats.len() * HEARTBEAT_BYTES
    }

    pub fn is_full(&self) -> bool {
        let is_mostly_inserts = self.inserts > self.changes.len() / 4 * 3;
        self.size_bytes() >= if is_mostly_inserts { INSERTS_BYTES_MAX } else { BATCH_BYTES_MAX }
    }

    /// Whether the next batch is best read while this one is applied. A small one is done too soon,
    /// and one that a very large row has taken far past the limit leaves no room.
    pub fn is_of_backlog(&self) -> bool {
        (BACKLOG_BYTES_MIN..BATCH_BYTES_MAX + BATCH_BYTES_MAX / 4).contains(&self.size_bytes())
    }

    pub fn clear(&mut self) {
        self.images.clear();
        self.changes.clear();
        self.inserts = 0;
        self.transactions.clear();
        self.heartbeats.clear();
    }

    /// The indexes of the changes of some of its transactions.
    pub fn changes_of(&self, transactions: &Range<usize>) -> Range<usize> {
        let end_of_first = |count: usize| {
            count.checked_sub(1).map_or(0, |last| self.transactions[last].changes_end)
        };
        end_of_first(transactions.start)..end_of_first(transactions.end)
    }

    pub fn heartbeats_of(&self, transactions: &Range<usize>) -> Vec<&Heartbeat> {
        let within = self.heartbeats.iter().filter(|(at, _)| transactions.contains(at));
        within.map(|(_, beat)| beat).filter(|beat| !beat.is_marker()).collect()
    }

    /// `None` if that change is not to a row.
    pub fn row(&self, change: usize) -> Option<&StoredRow> {
        match &self.changes[change] {
            Change::Row(row) => Some(row),
            _ => None,
        }
    }

    pub fn transaction_of(&self, change: usize) -> usize {
        self.transactions.partition_point(|transaction| transaction.changes_end <= change)
    }

    /// The `row` that is change number `at`, of transaction number `transaction`, as expressions see it.
    #[inline]
    pub fn input(&self, transaction: usize, at: usize, row: &StoredRow) -> Input<'_> {
        let changes = self.changes_of(&(transaction..transaction + 1));
        let Transaction { begin, is_continued, after: end, .. } = &self.transactions[transaction];
        let [before, after, tokens] =
            [row.before, row.after, row.tokens].map(|it| self.images.get(it));

        let place =
            match (at == changes.start && !is_continued, at + 1 == changes.end && end.is_some()) {
                (true, true) => Place::Whole,
                (true, false) => Place::Begin,
                (false, true) => Place::End,
                (false, false) => Place::Middle,
            };
        let change =
            RowChange { table: TableId(0), operation: row.operation, before, after, tokens };
        Input {
            begin: Some(*begin),
            position: Some(row.position),
            place: Some(place),
            ..Input::new(change)
        }
    }

    /// Where the changes begin that belong to none of its transactions yet.
    pub fn open_start(&self) -> usize {
        self.changes_of(&(0..self.transactions.len())).end
    }

    /// Moves those changes to the end of `next`.
    pub fn pass_open_changes(&mut self, next: &mut Self) {
        for mut change in self.changes.drain(self.open_start()..) {
            if let Change::Row(row) = &mut change {
                row.before = next.images.copy(self.images.get(row.before));
                row.after = next.images.copy(self.images.get(row.after));
                row.tokens = next.images.copy(self.images.get(row.tokens));
            }
            next.changes.push(change);
        }
    }
}
