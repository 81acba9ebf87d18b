//! Resolves the MAP statements for each source table, when its first change comes.
//!
//! Every MAP that matches applies, but a row reaches each target table only once. A partition goes
//! to the target that its own name leads to, and failing that, to the one for an ancestor's name.

use std::collections::HashMap;
use std::slice;
use std::sync::Arc;

use ogg_connectors::{Apply, RouteId, Selection, TargetTable};
use ogg_core::names::{NameCase, TableName};
use ogg_core::schema::{DatabaseDef, TableDef};
use ogg_params::{MapSpec, ReplicatParams};

use crate::error::MappingError;
use crate::mapping::Mapping;

type Resolved<T> = Result<T, Box<MappingError>>;

pub struct Router<'a> {
    params: &'a ReplicatParams,
    resolved: Vec<Arc<Mapping>>,
    route_count: u32,
    /// For each target that a wildcard led to, the source's names that did.
    claimed: HashMap<TableName, Vec<TableName>>,
}

impl<'a> Router<'a> {
    pub fn new(params: &'a ReplicatParams) -> Self {
        Self { params, resolved: Vec::new(), route_count: 0, claimed: HashMap::new() }
    }

    /// Looks at the target tables that the MAPs can be seen to lead to, so that a missing table or
    /// right fails the start rather than the first change.
    pub fn check_targets(&self, target: &mut dyn Apply) -> Resolved<()> {
        let case = target.database().name_case;
        let case_blind = DatabaseDef { name_case: NameCase::Ignored, ..target.database().clone() };
        let doubtful = target.doubtful_tables().map_err(MappingError::Refused)?;

        for spec in &self.params.maps {
            if let Some(name) = spec.target.exact(case) {
                let missing =
                    || MappingError::NoTarget { at: spec.at.clone(), target: name.clone() };
                describe(target, &name)?.ok_or_else(missing)?;
                continue;
            }
            let selection = self.selection(spec);

            for table in &doubtful {
                // The source table that would come here, if it had the same name.
                let schema = spec.source.schema.spell(&table.schema, NameCase::Ignored);
                let source = TableName::new(schema, &table.table);

                if selection.includes(&case_blind, [&source])
                    && spec.target.spell(&source, case) == *table
                {
                    describe(target, table)?;
                }
            }
        }
        Ok(())
    }

    pub fn resolve(
        &mut self,
        source: &DatabaseDef,
        table: &Arc<TableDef>,
        target: &mut dyn Apply,
    ) -> Resolved<Vec<Arc<Mapping>>> {
        let mut found: Vec<Mapping> = Vec::new();

        for spec in &self.params.maps {
            if !self.selection(spec).includes(source, table.names()) {
                continue;
            }
            let (name, described) = self.find_target(spec, source, table, target)?;

            if found.iter().all(|earlier| earlier.route.target.name != described.name) {
                self.route_count += 1;
                found.push(Mapping::new(
                    RouteId(self.route_count),
                    spec,
                    table,
                    name,
                    described,
                    source.engine == target.database().engine,
                )?);
            }
        }
        // A row that is written to a partition is thereby in its ancestors.
        let covered: Vec<_> =
            found.iter().flat_map(|mapping| mapping.route.target.ancestors.clone()).collect();
        found.retain(|mapping| !covered.contains(&mapping.route.target.name));

        let found: Vec<_> = found.into_iter().map(Arc::new).collect();
        self.resolved.extend(found.iter().cloned());
        Ok(found)
    }

    /// Whether MAPEXCLUDE or SCHEMAEXCLUDE names the table.
    pub fn excludes(&self, source: &DatabaseDef, table: &TableDef) -> bool {
        let excluded = Selection { included: self.params.excluded.clone(), excluded: Vec::new() };
        excluded.includes(source, table.names())
    }

    /// Whether the target of `mapping` may also hold rows of a table that is not among `truncated`.
    pub fn is_shared(
        &self,
        mapping: &Mapping,
        source: &DatabaseDef,
        truncated: &[&TableDef],
        database: &DatabaseDef,
    ) -> bool {
        let target = &mapping.route.target.name;
        let names = || truncated.iter().flat_map(|table| table.names());

        let named_by_another = self.params.maps.iter().any(|spec| {
            let covered = !spec.source.has_wildcard()
                && names().any(|name| spec.source.matches(&source.name, name, source.name_case));
            !covered
                && !spec.target.has_wildcard()
                && spec.target.matches(&database.name, target, database.name_case)
        });
        let mut resolved = self.resolved.iter().filter(|it| it.flow.target == *target);

        named_by_another
            || resolved.any(|other| {
                names().all(|name| {
                    name != other.through_ancestor.as_ref().unwrap_or(&other.flow.source)
                })
            })
    }

    fn selection(&self, spec: &MapSpec) -> Selection {
        Selection {
            included: slice::from_ref(&spec.source).to_vec(),
            excluded: self.params.excluded.clone(),
        }
    }

    /// The name of the table that `spec` takes it by, and the target that this leads to.
    fn find_target<'t>(
        &mut self,
        spec: &MapSpec,
        source: &DatabaseDef,
        table: &'t TableDef,
        target: &mut dyn Apply,
    ) -> Resolved<(&'t TableName, TargetTable)> {
        let target_case = target.database().name_case;
        let matching =
            table.names().filter(|name| spec.source.matches(&source.name, name, source.name_case));

        for name in matching {
            let mut described = describe(target, &spec.target.spell(name, target_case))?;

            // Where the source's case means nothing, the name is as good as one without quotes.
            if described.is_none()
                && (source.name_case, target_case) == (NameCase::Ignored, NameCase::FoldsToLower)
            {
                let folded = TableName::new(
                    name.schema.to_ascii_lowercase(),
                    name.table.to_ascii_lowercase(),
                );
                described = describe(target, &spec.target.spell(&folded, target_case))?;
            }
            if let Some(described) = described {
                self.claim(spec, name, &described.name)?;
                return Ok((name, described));
            }
        }
        let target = spec.target.spell(&table.name, target_case);
        Err(MappingError::NoTarget { at: spec.at.clone(), target }.into())
    }

    /// Refuses two source tables that only the target's blindness to case would bring together.
    fn claim(&mut self, spec: &MapSpec, source: &TableName, target: &TableName) -> Resolved<()> {
        if !spec.target.table.has_wildcard() {
            return Ok(());
        }
        let earlier = self.claimed.entry(target.clone()).or_default();
        let rival = earlier
            .iter()
            .find(|it| it.table != source.table && it.table.eq_ignore_ascii_case(&source.table));

        if let Some(first) = rival {
            let (at, first, second, target) =
                (spec.at.clone(), first.clone(), source.clone(), target.clone());
            return Err(MappingError::NamesCollide { at, first, second, target }.into());
        }
        earlier.push(source.clone());
        Ok(())
    }
}

fn describe(target: &mut dyn Apply, name: &TableName) -> Resolved<Option<TargetTable>> {
    Ok(target.describe(name).map_err(MappingError::Refused)?)
}
