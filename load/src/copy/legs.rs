//! The tables of a load as one snapshot shows them, each with its ways to the target.

use std::collections::BTreeSet;

use ogg_connectors::{
    CaptureState, ListedTable, Reader, SnapshotRequest, SnapshotTable, TargetTable,
};

use ogg_core::names::TableName;
use ogg_core::schema::DatabaseDef;
use ogg_mapping::Passage;

use super::Load;
use crate::{Error, Result};

/// A source table on its way. It has at least one passage.
pub struct Leg {
    pub table: SnapshotTable,
    pub passages: Vec<Passage>,
    /// See `TablePlan::mapping`.
    pub mapping: Option<u64>,
    /// One of its targets gets the rows of another table too.
    shares_target: bool,
    /// The trail has another table's changes under one of its names there.
    shares_name: bool,
}

/// What Replicat must pass over as well, for a reload.
pub struct Tied {
    /// The reload's own, to which the others are tied.
    pub asked: Vec<TableName>,
    pub tables: Vec<TableName>,
    /// Those that a TABLE gives to any of the reload's tables.
    pub names_in_trail: Vec<TableName>,
}

impl Leg {
    pub fn name(&self) -> &TableName {
        &self.table.definition.name
    }

    pub fn names_in_trail(&self) -> impl Iterator<Item = &TableName> {
        self.passages.iter().map(Passage::name_in_trail)
    }

    pub fn targets(&self) -> impl Iterator<Item = &TargetTable> {
        self.passages.iter().map(|passage| &passage.route().target)
    }

    pub fn target_names(&self) -> Vec<TableName> {
        self.targets().map(|target| target.name.clone()).collect()
    }

    /// Whether a changed row, and no other, is found in every target by its key. A key that a filter
    /// keeps out may be that of a row from elsewhere.
    pub fn is_found_by_key(&self) -> bool {
        self.passages.iter().all(|passage| {
            passage.mirrors()
                && passage.carries_keys()
                && !(self.shares_target && passage.filters())
        })
    }

    /// Whether a whole copy of it can be given its changes from the trail alone.
    pub fn can_replay(&self) -> bool {
        let has_whole_rows = |it: &Passage| it.table_in_trail().key.is_empty() && !it.has_tokens();

        self.table.definition.key.is_empty()
            && !self.shares_name
            && self.passages.iter().all(has_whole_rows)
    }

    /// Whether emptying one of `tables` takes rows of this one.
    fn lies_in(&self, tables: &BTreeSet<TableName>) -> bool {
        let mut names = self.targets().flat_map(|it| [&it.name].into_iter().chain(&it.ancestors));
        names.any(|name| tables.contains(name))
    }
}

/// Adds to `targets` those of every leg that has rows in one of them, and gives the places of those
/// legs. Tables that share a target can only be emptied together.
pub fn entangled(legs: &[Leg], targets: &mut BTreeSet<TableName>) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();

    loop {
        let known = found.len();

        for (at, leg) in legs.iter().enumerate() {
            if leg.lies_in(targets) && found.insert(at) {
                targets.extend(leg.target_names());
            }
        }
        if found.len() == known {
            return found;
        }
    }
}

/// The names that are in more than one of `lists`.
fn shared<'n>(
    lists: impl Iterator<Item = impl Iterator<Item = &'n TableName>>,
) -> BTreeSet<TableName> {
    let mut seen = BTreeSet::new();
    lists.flat_map(BTreeSet::from_iter).filter(|&name| !seen.insert(name)).cloned().collect()
}

impl Load<'_> {
    /// The tables that this load is for. Call it after the snapshot is taken, so that no table that
    /// is in it is missed.
    pub(super) fn legs(&self, source: &DatabaseDef, reader: &mut dyn Reader) -> Result<Vec<Leg>> {
        let legs = self.resolve(source, reader, |name| self.is_wanted(name))?;
        let mut legs = legs.into_iter().collect::<Result<Vec<_>>>()?;
        let targets = shared(legs.iter().map(|leg| leg.targets().map(|it| &it.name)));
        let names = shared(legs.iter().map(Leg::names_in_trail));

        for leg in &mut legs {
            let shares_target = leg.targets().any(|it| targets.contains(&it.name));
            let shares_name = leg.names_in_trail().any(|it| names.contains(it));
            (leg.shares_target, leg.shares_name) = (shares_target, shares_name);
        }
        Ok(legs)
    }

    pub(super) fn is_wanted(&self, table: &TableName) -> bool {
        match &self.reloading {
            Some(tables) => tables.contains(table),
            None => !self.plan.left_out.contains(table),
        }
    }

    /// The tables that cannot flow while those of a reload are being loaded.
    pub(super) fn tied_tables(&self) -> Result<Tied> {
        let request = SnapshotRequest { readers: 1, positioned: false };
        let mut snapshot = ogg_connectors::snapshot(&self.stream.source, request)?;

        // A table that cannot be mapped has no rows in any target.
        let all = self.resolve(&snapshot.database, snapshot.readers[0].as_mut(), |_| true)?;
        let legs: Vec<_> = all.into_iter().flatten().collect();

        let asked = legs.iter().filter(|leg| {
            leg.names_in_trail()
                .chain(leg.table.definition.names())
                .any(|name| self.is_wanted(name))
        });
        let sharing = entangled(&legs, &mut asked.clone().flat_map(Leg::target_names).collect());

        // Replicat finds the rows that a cascade reaches through the rows of the table before.
        let follows = |leg: &Leg| {
            leg.table.definition.cascading_keys.iter().any(|key| self.is_wanted(&key.parent))
        };
        let tied = legs.iter().enumerate().filter(|(at, leg)| sharing.contains(at) || follows(leg));
        let is_new = |name: &&TableName| !self.is_wanted(name);

        let tables = tied.clone().map(|(_, leg)| leg.name());
        let renamed = tied.flat_map(|(_, leg)| leg.names_in_trail().filter(|it| *it != leg.name()));

        Ok(Tied {
            asked: asked.map(|leg| leg.name().clone()).collect(),
            tables: tables.filter(is_new).cloned().collect(),
            names_in_trail: renamed.filter(is_new).cloned().collect(),
        })
    }

    /// Of the tables whose changes reach the target, those that are wanted, each with its own outcome.
    fn resolve(
        &self,
        source: &DatabaseDef,
        reader: &mut dyn Reader,
        is_wanted: impl Fn(&TableName) -> bool,
    ) -> Result<Vec<Result<Leg>>> {
        let (home, stream) = (&self.work.home, &self.stream);
        let mut passages = stream.passages(home)?;
        let mut target = ogg_connectors::apply(&stream.target, self.checkpoint_key())?;
        let digest = stream.mapping_digest();

        let listed = ogg_connectors::admin(&stream.source)?.tables()?;
        let bare = self.without_partitions(&listed, reader)?;

        let mut leg = |name: &TableName| -> Result<Option<Leg>> {
            let Some(table) = reader.describe(name)? else { return Ok(None) };
            let passages = passages.resolve(source, &table.definition, target.as_mut())?;
            let is_plain = passages.iter().all(Passage::is_plain);

            Ok((!passages.is_empty()).then(|| Leg {
                mapping: (!is_plain).then_some(digest),
                shares_target: false,
                shares_name: false,
                table,
                passages,
            }))
        };
        let mut legs = Vec::new();

        for listed in streamed(listed).into_iter().chain(bare) {
            if stream.captures(source, &listed) && is_wanted(&listed.name) {
                match leg(&listed.name) {
                    Err(error) if error.is_passing() || !matches!(error, Error::Mapping(_)) => {
                        return Err(error);
                    }
                    outcome => legs.extend(outcome.transpose()),
                }
            }
        }
        Ok(legs)
    }

    /// The reload's partitioned tables that have lost their last partition. Nothing else would lead
    /// to their targets, which still have its rows.
    fn without_partitions(
        &self,
        listed: &[ListedTable],
        reader: &mut dyn Reader,
    ) -> Result<Vec<ListedTable>> {
        let known = BTreeSet::from_iter(listed.iter().flat_map(ListedTable::names));
        let mut tables = Vec::new();

        for name in self.reloading.iter().flatten().filter(|it| !known.contains(it)) {
            tables.extend(reader.describe(name)?.map(|table| ListedTable {
                name: name.clone(),
                ancestors: table.definition.ancestors.clone(),
                capture: CaptureState::Captured,
            }));
        }
        Ok(tables)
    }
}

/// Extract takes a new partition of a captured table on by itself, and may not have done so yet.
pub(crate) fn streamed(mut tables: Vec<ListedTable>) -> Vec<ListedTable> {
    let captured = tables.iter().filter(|table| table.capture == CaptureState::Captured);
    let roots: BTreeSet<_> = captured.filter_map(|table| table.ancestors.last().cloned()).collect();

    tables.retain(|table| match table.capture {
        CaptureState::Captured => true,
        CaptureState::NotEnabled => table.ancestors.last().is_some_and(|it| roots.contains(it)),
        CaptureState::Impossible(_) => false,
    });
    tables
}
