//! Reading a source's committed changes.
//!
//! A capture gives every transaction after its starting position once, whole and in commit order,
//! as the records that a trail stores. If it cannot be sure of that, it fails: a gap, another
//! database at the address, or a change that it does not understand is never passed over.

use std::path::PathBuf;
use std::time::Duration;

use ogg_core::checkpoint::{Registration, Retention};
use ogg_core::position::{Csn, SourcePosition};
use ogg_core::process::OpenTransaction;
use ogg_core::schema::DatabaseDef;
use ogg_core::trail::Record;

use crate::{ListedTable, Result, Selection};

#[derive(Debug, Clone)]
pub struct CaptureSetup {
    pub registration: Registration,
    pub resume: SourcePosition,
    /// CSNs, in order, of transactions after `resume` that some trail already ends with. An engine
    /// that chooses where its transactions end must end one at each of these again.
    pub cuts: Vec<Csn>,
    /// Changes to other tables may be left out, and troubles with them are not errors. Those to a
    /// heartbeat seed table come as `Heartbeat` records, whatever this says. Tables of versions
    /// are always captured.
    pub tables: Selection,
    /// Whether changes of schema come as `Ddl` records: those to a table that `tables` takes before
    /// or after them, and those to other objects.
    pub follows_ddl: bool,
    /// For large transactions that the source sends before they commit.
    pub spill_folder: PathBuf,
    /// A state file with the group's [`crate::Memo`], which the capture keeps up to date.
    pub memo_file: PathBuf,
}

#[derive(Debug)]
pub enum Event<'a> {
    /// A `Table` before the first use of its id and whenever its shape changes; and for each
    /// transaction a `Begin`, any number of `Row`, `Truncate`, `Ddl` and `Heartbeat`, and a `Commit`.
    Record(Record<'a>),
    /// Comes before the changes that it speaks of.
    Replicated(crate::Mark),
    /// Between transactions: the log holds nothing more of interest before this position.
    Reached(SourcePosition),
    /// As `Reached`. Acknowledging it at once spares the source from reading the backlog again.
    BacklogEnd(SourcePosition),
    /// Changes that are yet to be passed can no longer be given. This says which, in whole sentences.
    Lost(String),
    /// Nothing came within the time allowed.
    Idle,
    /// The same, but the source is working through a backlog.
    Busy,
}

#[derive(Debug, Clone)]
pub struct Survey {
    pub tables: Vec<ListedTable>,
    pub retention: Retention,
    /// What the operator should know, in whole sentences. Each is logged when it first appears.
    pub notices: Vec<String>,
}

pub trait Capture {
    fn database(&self) -> &DatabaseDef;

    /// Waits up to about `wait`, and returns as soon as there is something. After an error the
    /// capture is dropped, and an open transaction with it.
    fn next(&mut self, wait: Duration) -> Result<Event<'_>>;

    /// The open transaction's further rows are not wanted, so they need not be decoded or given.
    fn pass_over_rows(&mut self) {}

    /// Everything before `position` is in synced trails and a saved checkpoint, so the source may
    /// let it go. This can be called in the middle of a later transaction.
    fn acknowledge(&mut self, position: &SourcePosition) -> Result<()>;

    /// Looks at the source's catalog. It is called at the start, and then every few seconds between
    /// transactions, so it must be cheap.
    fn survey(&mut self) -> Result<Survey>;

    /// Oldest first.
    fn open_transactions(&mut self) -> Result<Vec<OpenTransaction>>;
}
