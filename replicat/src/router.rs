//! Resolves the MAP statements for each source table, when its first change comes.
//!
//! Every MAP that matches applies, but a row reaches each target table only once. A partition goes
//! to the target that its own name leads to, and failing that, to the one for an ancestor's name.

use std::collections::HashMap;
use std::slice;
use std::sync::Arc;

use ogg_connectors::{Apply, RouteId, Selection, TargetTable};
use ogg_core::message::{Code, Message};
use ogg_core::names::{NameCase, TableName};
use ogg_core::report::Report;
use ogg_core::schema::DatabaseDef;
use ogg_params::{MapSpec, ReplicatParams};

use crate::batch::SourceTable;
use crate::error::MappingError;
use crate::mapping::Mapping;

type Resolved<T> = Result<T, Box<MappingError>>;

pub struct Router<'a> {
    params: &'a ReplicatParams,
    report: &'a Report,
    /// By the number of the source table.
    mappings: Vec<Option<Vec<Arc<Mapping>>>>,
    route_count: u32,
    /// For each target that a wildcard led to, the source's names that did.
    claimed: HashMap<TableName, Vec<TableName>>,
}

impl<'a> Router<'a> {
    pub fn new(params: &'a ReplicatParams, report: &'a Report) -> Self {
        Self { params, report, mappings: Vec::new(), route_count: 0, claimed: HashMap::new() }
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

    /// `None` until `resolve` has been called for the table.
    #[inline]
    pub fn mappings(&self, table: &SourceTable) -> Option<&[Arc<Mapping>]> {
        self.mappings.get(table.number)?.as_deref()
    }

    pub fn resolve(&mut self, table: &SourceTable, target: &mut dyn Apply) -> Resolved<()> {
        let mut found: Vec<Mapping> = Vec::new();

        for spec in &self.params.maps {
            if !self.selection(spec).includes(&table.source.database, table.definition.names()) {
                continue;
            }
            let (name, described) = self.find_target(spec, table, target)?;

            if found.iter().all(|earlier| earlier.route.target.name != described.name) {
                self.route_count += 1;
                found.push(Mapping::new(
                    RouteId(self.route_count),
                    spec,
                    table,
                    name,
                    described,
                    target.database(),
                )?);
            }
        }
        // A row that is written to a partition is thereby in its ancestors.
        let covered: Vec<_> =
            found.iter().flat_map(|mapping| mapping.route.target.ancestors.clone()).collect();
        found.retain(|mapping| !covered.contains(&mapping.route.target.name));
        found.iter().for_each(|mapping| self.announce(mapping));

        let excluded = Selection { included: self.params.excluded.clone(), excluded: Vec::new() };
        if found.is_empty() && !excluded.includes(&table.source.database, table.definition.names())
        {
            let text = format!(
                "No MAP takes table {}, so its changes are passed over. If that is meant, say so with MAPEXCLUDE.",
                table.definition.name
            );
            self.report.message(&Message::warning(Code::TABLE_NOT_MAPPED, text));
        }

        self.mappings.resize(self.mappings.len().max(table.number + 1), None);
        self.mappings[table.number] = Some(found.into_iter().map(Arc::new).collect());
        Ok(())
    }

    /// Whether the target of `mapping` may also hold rows of a table that is not among `truncated`.
    pub fn is_shared(
        &self,
        mapping: &Mapping,
        truncated: &[Arc<SourceTable>],
        database: &DatabaseDef,
    ) -> bool {
        let target = &mapping.route.target.name;
        let Some(source) = truncated.first().map(|table| &table.source.database) else {
            return false;
        };
        let names = || truncated.iter().flat_map(|table| table.definition.names());

        let named_by_another = self.params.maps.iter().any(|spec| {
            let covered = !spec.source.has_wildcard()
                && names().any(|name| spec.source.matches(&source.name, name, source.name_case));
            !covered
                && !spec.target.has_wildcard()
                && spec.target.matches(&database.name, target, database.name_case)
        });
        let mut resolved =
            self.mappings.iter().flatten().flatten().filter(|it| it.flow.target == *target);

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
        table: &'t SourceTable,
        target: &mut dyn Apply,
    ) -> Resolved<(&'t TableName, TargetTable)> {
        let source = &table.source.database;
        let target_case = target.database().name_case;
        let matching = table
            .definition
            .names()
            .filter(|name| spec.source.matches(&source.name, name, source.name_case));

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
        let target = spec.target.spell(&table.definition.name, target_case);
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

    fn announce(&self, mapping: &Mapping) {
        let (source, target) = (&mapping.flow.source, &mapping.flow.target);
        self.report.text(
            &Message::info(Code::MAP_RESOLVED, format!("MAP resolved: {source} to {target}."))
                .to_string(),
        );

        if mapping.is_indexed() {
            return;
        }
        self.report.message(&match mapping.route.source.key.is_empty() {
            true => Message::warning(
                Code::NO_UNIQUE_KEY,
                format!("Table {source} has no key, so each update or delete reads all of {target}. Add a key or an index to make that quick."),
            ),
            false => Message::warning(
                Code::NO_TARGET_INDEX,
                format!("Target table {target} has no index on the key of {source}, so each update or delete reads all of it. Add one."),
            ),
        });
    }
}

fn describe(target: &mut dyn Apply, name: &TableName) -> Resolved<Option<TargetTable>> {
    Ok(target.describe(name).map_err(MappingError::Refused)?)
}
