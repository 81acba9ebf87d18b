//! The search for values that a stricter target, or a narrower column, cannot hold, ahead of the load.

use std::collections::BTreeSet;

use ogg_connectors::{Mending, Problem, Schema, SchemaRequest, SnapshotRequest};
use ogg_core::names::TableName;
use ogg_params::{BadValues, ReplicatParams};

use super::{SurveyedTable, Surveyor};

/// That of the last MAP, as a table that is added gets its own at the end.
pub fn mending(params: &ReplicatParams) -> Mending {
    match params.maps.last().map(|map| map.switches.bad_values) {
        Some(BadValues::Null) => Mending::Null,
        Some(BadValues::Nearest) => Mending::Nearest,
        Some(BadValues::Abend) | None => Mending::Nothing,
    }
}

impl Surveyor<'_> {
    pub(super) fn odd_values(
        &self,
        mut request: SchemaRequest,
        target: &mut dyn Schema,
        tables: &[SurveyedTable],
        created: &[TableName],
        is_alike: bool,
    ) -> ogg_connectors::Result<Vec<Problem>> {
        if ogg_connectors::is_outlet(self.target) {
            return Ok(Vec::new());
        }
        // A clause may leave the column out, or compute another value for it.
        let plain = BTreeSet::from_iter(
            tables.iter().filter(|it| !it.all_columns).flat_map(|it| &it.targets),
        );
        let shaped =
            BTreeSet::from_iter(tables.iter().filter(|it| it.all_columns).map(|it| &it.source));
        request.tables.retain(|it| plain.contains(&it.target) && !shaped.contains(&it.source));

        let mut problems = request.values_beyond_limits(self.source, target, created)?;
        if is_alike {
            return Ok(problems);
        }

        // A target that cannot be read is another problem, and is listed as that.
        let snapshot = ogg_connectors::snapshot(
            self.target,
            SnapshotRequest { readers: 1, positioned: false },
        );
        let mut existing = Vec::new();

        if let Ok(mut snapshot) = snapshot {
            let described = request
                .tables
                .iter()
                .filter_map(|it| snapshot.readers[0].describe(&it.target).ok()?);
            existing.extend(described.map(|table| table.definition));
        }
        problems
            .extend(ogg_connectors::schema(self.source)?.odd_values(&request, target, &existing)?);
        Ok(problems)
    }
}
