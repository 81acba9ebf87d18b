//! What WAIT and CUTOVER need of a database, beside its rows.

use std::collections::BTreeSet;
use std::path::Path;

use ogg_core::names::TableName;
use ogg_core::position::Csn;
use serde::{Deserialize, Serialize};

use crate::{Among, CaptureState, ListedTable, Problem, Result, Selection};

pub trait Cutover: Send {
    /// On a source: commits a marker, which every capture of the database gives as a transaction with
    /// one `Heartbeat` that `is_marker`. Returns a CSN that is below the marker's, and at least that
    /// of every transaction and snapshot from before the call. So a Replicat that has applied a
    /// greater one has all of those. The first call makes a small table of ours. On a read-only
    /// replica nothing is written, and captures give such markers by themselves.
    fn mark(&mut self) -> Result<Csn>;

    /// The same, with a CSN that can be compared with an Extract's even after a failover.
    fn mark_among(&mut self, _among: Among<'_>) -> Result<Csn> {
        self.mark()
    }

    /// For an Extract that follows DDL: the tables whose creation or change it has yet to place in the
    /// log, so that a marker could overtake it. Its memo is `None` if it runs in another home.
    fn unsettled(
        &mut self,
        _tables: &Selection,
        _memo_file: Option<&Path>,
    ) -> Result<BTreeSet<TableName>> {
        Ok(BTreeSet::new())
    }

    /// Drops that table, if it is there.
    fn remove_marker(&mut self) -> Result<()>;

    /// On a source: the sequences and self-numbering columns that have given out a number. Where
    /// a server's other schemas belong to other applications, only those in `schemas`.
    fn counters(&mut self, schemas: &[String]) -> Result<Vec<Counter>>;

    /// On a target: makes the counter of that column, or else of that name, go on after `last`.
    /// It is never moved back. False if there is no such counter here.
    fn advance(&mut self, counter: &Counter) -> Result<bool>;

    /// On a target: refreshes the materialized views that lie in these schemas or read from them,
    /// each after those that it reads, and names them.
    fn refresh_views(&mut self, schemas: &[String]) -> Result<Vec<TableName>>;

    /// On a source: the data that no replication of these schemas can carry, such as large objects
    /// and the rows of unlogged tables.
    fn uncopied(&mut self, schemas: &[String]) -> Result<Vec<Problem>>;

    /// On a source: why it may lack what the application has committed, as a replica that is behind.
    fn arrears(&mut self) -> Result<Vec<Problem>> {
        Ok(Vec::new())
    }

    /// On a source: who has written and not yet committed, each in a few words. OpenGG's own sessions
    /// are left out. It fails if this login cannot see them.
    fn writers(&mut self) -> Result<Vec<String>>;
}

/// A problem for each of `tables` that cannot be captured.
pub(crate) fn uncapturable(tables: Vec<ListedTable>) -> Vec<Problem> {
    let problems = tables.into_iter().filter_map(|table| {
        let CaptureState::Impossible(cause) = table.capture else { return None };
        Some(Problem::new(
            format!("The rows of {} are not copied, as {cause}.", table.name),
            "Fill or rebuild it in the target yourself.",
        ))
    });
    problems.collect()
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counter {
    /// The sequence, where it is an object with a name.
    pub sequence: Option<TableName>,
    /// The table and column that it numbers.
    pub column: Option<(TableName, String)>,
    /// The furthest number that it may have given out.
    pub last: i128,
}
