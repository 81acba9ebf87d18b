//! What the source has that no stream brings to the target.
//!
//! A table that the operator chose to leave out is only noted. One that cannot be captured is for
//! its engine to judge even if it is excluded, as REPLICATE excludes those by itself.

mod objects;
mod renames;

use std::collections::BTreeSet;

use ogg_connectors::{CaptureState, Cutover, Selection};

use super::list;
use crate::verify::Session;
use crate::verify::plan::Plan;
use crate::{Replication, Result};

pub struct Coverage {
    /// These two are whole sentences.
    pub uncopied: Vec<String>,
    pub note: Option<String>,
    /// The source's schemas that are wanted, though none of their tables is carried.
    pub bare_schemas: BTreeSet<String>,
}

impl Coverage {
    pub fn of(session: &Session<'_>, source: &mut dyn Cutover, plan: &Plan) -> Result<Self> {
        let stream = &session.streams[0];
        let replication = Replication::of_replicat(&session.work.home, &stream.replicat)?;
        let wants_all = replication.is_some_and(|it| it.scope.tables.is_empty());
        let excluded = stream.extracts().flat_map(|params| &params.excluded);
        let excluded = excluded.chain(&stream.replicat_params.excluded);
        let excluded = Selection::new([], excluded);

        let mut admin = ogg_connectors::admin(&stream.source)?;
        let (tables, database) = (admin.tables()?, admin.database());
        let carried_schemas = BTreeSet::from_iter(plan.carried.iter().map(|it| it.schema.clone()));
        let mut schemas = carried_schemas.clone();
        let (mut forgotten, mut left_out) = (BTreeSet::new(), BTreeSet::new());

        for table in tables.iter().filter(|table| !plan.carried.contains(&table.name)) {
            let is_named = admin.named_schema().is_none_or(|it| it == table.name.schema);
            let is_chosen = wants_all && is_named || stream.captures(database, table);
            let is_excluded = table.names().any(|name| excluded.excludes(database, name));

            if matches!(table.capture, CaptureState::Impossible(_)) {
                schemas.extend((is_chosen || is_excluded).then(|| table.name.schema.clone()));
            } else if is_chosen && !is_excluded {
                forgotten.insert(table.name.clone());
            } else if is_named {
                left_out.insert(table.name.clone());
            }
        }

        let by_engine = source.uncopied(&Vec::from_iter(schemas.iter().cloned()))?;
        let mut uncopied = Vec::from_iter(by_engine.iter().map(ToString::to_string));

        if !forgotten.is_empty() {
            uncopied.push(format!(
                "Not replicated, though not excluded: {}. Replicate them, or exclude them with TABLEEXCLUDE.",
                list(&forgotten)
            ));
        }
        let of_carried = tables.iter().filter(|table| plan.carried.contains(&table.name));
        let of_carried = BTreeSet::from_iter(of_carried.flat_map(|table| table.names()));
        let logged = tables.iter().filter(|it| !matches!(it.capture, CaptureState::Impossible(_)));

        let absent = logged.flat_map(|table| table.names()).filter(|it| !of_carried.contains(it));
        uncopied.extend(objects::lacking(stream, plan, &absent.cloned().collect())?);

        let note = (!left_out.is_empty())
            .then(|| format!("Left out, as the parameters ask: {}.", list(&left_out)));

        Ok(Self { uncopied, note, bare_schemas: &schemas - &carried_schemas })
    }
}
