//! What a load remembers. The home has the plan: schema steps, and each table's chunks. The target's
//! ledger says which of those are done, so a target that is set back takes that record back too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use ogg_connectors::{Chunk, Fill, Ledger, SchemaPlan, SnapshotTable};
use ogg_core::checkpoint::{ReplicatProgress, TrailPoint};
use ogg_core::files::{self, FileError, OnFile};
use ogg_core::home::Home;
use ogg_core::names::{GroupName, TableName};
use ogg_core::pin::Pin;
use ogg_core::position::{Csn, Identity};
use ogg_core::state_file::{self, StateError};
use serde::{Deserialize, Serialize};

use super::course::Course;
use super::legs::Leg;
use super::reshaped::Defined;
use super::way_back::{self, WayBack};
use super::{Loaded, LoadedTable};
use crate::Result;

pub(super) const PIN: &str = "load";

/// The ledger's item for the position that all chunks have been brought to.
pub(super) const ROWS_ITEM: &str = "rows";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub(super) schema: SchemaPlan,
    pub(super) tables: Vec<TablePlan>,
    /// Extract's, under which the positions below were taken.
    pub(super) course: Option<Course>,
    /// No chunk is from an earlier snapshot than this. `None` if none may be kept.
    pub(super) since: Option<Csn>,
    /// A place in the trail before which all is in that snapshot.
    pub(super) trail_from: TrailPoint,
    /// Set once every table has all its rows, as they were at this position.
    pub(super) rows_at: Option<Csn>,
    /// Target tables that may have rows of their own, which must never be touched.
    pub(super) appended: BTreeSet<TableName>,
    /// The source tables whose reload an operator's command has vouched for. Any other must not
    /// delete rows that came from elsewhere.
    pub(super) ordered: BTreeSet<TableName>,
    pub(super) way_back: WayBack,
    /// In a reload that follows changes of schema.
    pub(super) defined: Option<Defined>,
    /// The source tables that the first load leaves to a later one, as their definitions have changed.
    pub(super) left_out: BTreeSet<TableName>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct TablePlan {
    /// New whenever the table is cut into chunks, so no older entry of the ledger is taken for it.
    pub id: Identity,
    pub table: SnapshotTable,
    pub names_in_trail: Vec<TableName>,
    pub targets: Vec<TableName>,
    /// Changes with whatever shapes its rows on their way. `None` if nothing does.
    pub mapping: Option<u64>,
    pub chunks: Vec<Chunk>,
    /// Its rows cannot be mended.
    #[serde(default)]
    pub is_given_up: bool,
}

impl Plan {
    pub fn load(home: &Home, replicat: &GroupName) -> Result<Option<Self>, StateError> {
        state_file::load(&home.load_plan(replicat))
    }

    pub fn save(&self, home: &Home, replicat: &GroupName) -> Result<(), FileError> {
        state_file::save(&home.load_plan(replicat), self)
    }

    /// Adds steps for tables that no earlier step creates.
    pub fn add_schema(&mut self, more: SchemaPlan) {
        if !more.created.iter().any(|table| self.schema.created.contains(table)) {
            self.schema.before_rows.extend(more.before_rows);
            self.schema.indexes.extend(more.indexes);
            self.schema.after_rows.extend(more.after_rows);
            self.schema.created.extend(more.created);
        }
    }

    /// Whether the reload that it is for has been given up.
    pub fn is_given_up(&self) -> bool {
        self.way_back.is_taken
    }

    /// Whether a command has asked for this table's rows, and not only Replicat.
    pub fn is_ordered(&self, table: &TableName) -> bool {
        self.ordered.contains(table)
    }

    /// The source tables that have been begun.
    pub fn table_names(&self) -> impl Iterator<Item = &TableName> {
        self.tables.iter().map(TablePlan::name)
    }

    /// The position of all the rows, if they are all there.
    pub(super) fn complete_at(&self, done: &Done) -> Option<Csn> {
        let is_mended = |csn: &Csn| done.0.get(ROWS_ITEM) == Some(&csn.to_string());
        self.rows_at
            .filter(is_mended)
            .filter(|_| self.tables.iter().all(|table| done.is_complete(table)))
    }

    pub(super) fn summary(&self, csn: Csn, done: &Done) -> Loaded {
        let sum = |table: &TablePlan| LoadedTable {
            name: table.name().clone(),
            rows: done.rows(table),
            bytes: done.chunks_of(table).map(|(_, tally)| tally.bytes).sum(),
        };
        Loaded { csn: Some(csn), tables: self.tables.iter().map(sum).collect() }
    }
}

impl TablePlan {
    pub fn new(leg: &Leg, chunks: Vec<Chunk>) -> Self {
        Self {
            id: Identity::random(),
            table: leg.table.clone(),
            names_in_trail: leg.names_in_trail().cloned().collect(),
            targets: leg.target_names(),
            mapping: leg.mapping,
            chunks,
            is_given_up: false,
        }
    }

    /// Whether its chunks, and the rows that they gave, are still those of `leg`. A table that was
    /// rewritten may have had its values converted, which the log does not tell.
    pub fn is_for(&self, leg: &Leg) -> bool {
        !self.is_given_up
            && self.table.definition == leg.table.definition
            && self.table.storage == leg.table.storage
            && self.targets == leg.target_names()
            && self.mapping == leg.mapping
    }

    pub fn name(&self) -> &TableName {
        &self.table.definition.name
    }

    /// What all of its items in the ledger begin with.
    pub fn prefix(&self) -> String {
        format!("table {} ", self.id)
    }

    pub fn chunk_item(&self, number: usize) -> String {
        format!("{}chunk {number}", self.prefix())
    }

    /// Its value is the position of the rows in the table itself, once they have left the stage.
    pub fn live_item(&self) -> String {
        format!("{}live", self.prefix())
    }
}

/// The value of a chunk's item.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub rows: u64,
    pub bytes: u64,
    /// That of its snapshot. In a keyless table, the latest holds for all finished chunks.
    pub csn: Option<Csn>,
    /// The rows that those have gained since they were copied.
    pub gained: i64,
    /// The rows that it has in its targets. After mending, only the sum of all chunks holds.
    #[serde(default)]
    pub stored: i64,
}

/// The ledger as it was read.
pub(super) struct Done(BTreeMap<String, String>);

impl Done {
    pub fn read(fill: &mut dyn Fill, owner: &str) -> Result<Self> {
        Ok(Self(fill.ledger()?.entries(owner)?))
    }

    pub fn has_chunk(&self, table: &TablePlan, number: usize) -> bool {
        self.0.contains_key(&table.chunk_item(number))
    }

    pub fn is_begun(&self, table: &TablePlan) -> bool {
        (0..table.chunks.len()).any(|number| self.has_chunk(table, number))
    }

    pub fn is_complete(&self, table: &TablePlan) -> bool {
        (0..table.chunks.len()).all(|number| self.has_chunk(table, number))
    }

    pub fn live_at(&self, table: &TablePlan) -> Option<Csn> {
        serde_json::from_str(self.0.get(&table.live_item())?).ok()
    }

    /// That of a keyless table's finished chunks.
    pub fn position(&self, table: &TablePlan) -> Option<Csn> {
        self.chunks_of(table).filter_map(|(_, tally)| tally.csn).max()
    }

    pub fn rows(&self, table: &TablePlan) -> u64 {
        self.chunks_of(table).map(|(_, it)| it.rows as i64 + it.gained).sum::<i64>() as u64
    }

    pub fn stored(&self, table: &TablePlan) -> i64 {
        self.chunks_of(table).map(|(_, tally)| tally.stored).sum()
    }

    /// The finished ones, with their numbers.
    pub fn chunks_of(&self, table: &TablePlan) -> impl Iterator<Item = (usize, Tally)> {
        let tally = |at| serde_json::from_str(self.0.get(&table.chunk_item(at))?).ok();
        (0..table.chunks.len()).filter_map(move |at| Some((at, tally(at)?)))
    }
}

/// Removes all that a load has noted or staged, in the target and in the home.
pub(super) fn forget(
    home: &Home,
    replicat: &GroupName,
    progress: &ReplicatProgress,
    fill: &mut dyn Fill,
) -> Result<()> {
    let Some(plan) = Plan::load(home, replicat)? else { return Ok(()) };

    let reloaded = plan.tables.iter().filter(|_| !progress.loading.is_empty());

    for target in reloaded.flat_map(|table| &table.targets).chain(&plan.appended) {
        fill.drop_stage(target)?;
    }
    fill.ledger()?.clear(&Ledger::owner(replicat, progress), "")?;

    for pin in [PIN, way_back::PIN] {
        Pin::lift(&home.pin(replicat, pin))?;
    }
    let path = home.load_plan(replicat);
    fs::remove_file(&path).on_file("remove", &path)?;
    Ok(files::sync_folder_of(&path)?)
}
