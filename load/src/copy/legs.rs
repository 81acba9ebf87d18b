//! The tables of a load as one snapshot shows them, each with its ways to the target.

use std::collections::BTreeSet;
use std::fs;

use ogg_connectors::{CaptureState, ListedTable, Reader, SnapshotTable, TargetTable};
use ogg_core::files::OnFile;
use ogg_core::names::TableName;
use ogg_core::schema::DatabaseDef;
use ogg_mapping::{Passage, Passages};

use super::Load;
use crate::verify::Stream;
use crate::{Error, Result};

/// A source table on its way. It has at least one passage.
pub struct Leg {
    pub table: SnapshotTable,
    pub passages: Vec<Passage>,
    /// See `TablePlan::mapping`.
    pub mapping: String,
    /// The trail has every change to it, under its own name and key.
    pub is_captured_whole: bool,
}

impl Leg {
    pub fn name(&self) -> &TableName {
        &self.table.definition.name
    }

    pub fn targets(&self) -> impl Iterator<Item = &TargetTable> {
        self.passages.iter().map(|passage| &passage.route().target)
    }

    pub fn target_names(&self) -> Vec<TableName> {
        self.targets().map(|target| target.name.clone()).collect()
    }

    /// Whether a changed row can be found in every target by its key.
    pub fn is_found_by_key(&self) -> bool {
        self.passages.iter().all(|passage| passage.mirrors() && passage.carries_keys())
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

impl Load<'_> {
    /// Every table whose changes reach the target. Call it after the snapshot is taken, so that no
    /// table that is in it is missed.
    pub(super) fn legs(&self, source: &DatabaseDef, reader: &mut dyn Reader) -> Result<Vec<Leg>> {
        let (home, pair) = (&self.work.home, &self.pair);
        let mut passages = Passages::new(home, &pair.extract_params, &pair.replicat_params)?;
        let mut target = ogg_connectors::apply(&pair.target, self.checkpoint_key())?;
        let (selection, parameters) = (pair.selection(), self.parameters_digest()?);
        let mut legs = Vec::new();

        for listed in ogg_connectors::admin(&pair.source)?.tables()? {
            if !selection.includes(source, listed.names()) || !is_streamed(&listed) {
                continue;
            }
            let Some(table) = reader.describe(&listed.name)? else { continue };
            let passages = passages.resolve(source, &table.definition, target.as_mut())?;
            let is_plain = passages.iter().all(Passage::is_plain);
            let mapping = if is_plain { String::new() } else { parameters.clone() };

            let is_captured_whole =
                !Stream::alters(&pair.extract_params, source, &table.definition);

            if !passages.is_empty() {
                legs.push(Leg { table, passages, mapping, is_captured_whole });
            }
        }
        Ok(legs)
    }

    /// The same, of the tables that this load is for.
    pub(super) fn wanted_legs(
        &self,
        source: &DatabaseDef,
        reader: &mut dyn Reader,
    ) -> Result<Vec<Leg>> {
        let legs = self.legs(source, reader)?;
        let Some(wanted) = &self.reloading else { return Ok(legs) };

        let asked = legs.iter().filter(|leg| wanted.contains(leg.name()));
        let sharing = entangled(&legs, &mut asked.flat_map(Leg::target_names).collect());

        // Replicat finds the rows that a cascade reaches through the rows of the table before.
        let follows = |leg: &Leg| {
            leg.table.definition.cascading_keys.iter().any(|key| wanted.contains(&key.parent))
        };
        let tied = legs.iter().enumerate().filter(|(at, leg)| sharing.contains(at) || follows(leg));
        let others: Vec<_> =
            tied.map(|(_, leg)| leg.name()).filter(|it| !wanted.contains(it)).collect();

        if !others.is_empty() {
            return Err(Error::TargetShared(others.into_iter().cloned().collect()));
        }
        Ok(legs.into_iter().filter(|leg| wanted.contains(leg.name())).collect())
    }

    fn parameters_digest(&self) -> Result<String> {
        let home = &self.work.home;
        let mut digest = 0;

        for path in
            [self.pair.extract.parameter_path(home), self.pair.replicat.parameter_path(home)]
        {
            digest = crc32c::crc32c_append(digest, &fs::read(&path).on_file("read", &path)?);
        }
        Ok(format!("{digest:08x}"))
    }
}

/// Extract takes a new partition on by itself, and may not have done so yet.
fn is_streamed(table: &ListedTable) -> bool {
    match table.capture {
        CaptureState::Captured => true,
        CaptureState::NotEnabled => !table.ancestors.is_empty(),
        CaptureState::Impossible(_) => false,
    }
}
