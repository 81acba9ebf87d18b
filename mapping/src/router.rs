//! Resolves a Replicat's MAP statements for each source table.
//!
//! Every MAP that matches applies, but one that names the table outright comes before a wildcard,
//! and a row reaches each target table only once. A partition goes to the target that its own name
//! leads to, and failing that, to the one for an ancestor's name.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use ogg_connectors::{Apply, TargetTable};
use ogg_core::checkpoint::ReplicatProgress;
use ogg_core::names::{NameCase, TableName};
use ogg_core::process::Process;
use ogg_core::schema::{DatabaseDef, TableDef};
use ogg_core::selection::Selection;
use ogg_expression::Environment;
use ogg_params::{MapSpec, ReplicatParams, Switches};

use crate::mapping::Match;
use crate::sharing::neighbours::Neighbours;
use crate::sharing::{Sources, Targets};
use crate::{Mapping, MappingError, Result, events, lookups, shape};

/// So that a long file starts quickly, the clauses of MAPs past this many wait for their first change.
const CHECKED_AT_START_MAX: usize = 200;

pub struct Router<'a> {
    neighbours: Option<Neighbours>,
    pub(crate) params: &'a ReplicatParams,
    pub(crate) sources: Selection,
    /// Made when first needed.
    targets: OnceLock<Targets>,
    pub(crate) environment: Environment,
    /// For each target that a wildcard led to, the source's names that did.
    pub(crate) claimed: HashMap<TableName, Vec<TableName>>,
}

impl<'a> Router<'a> {
    pub fn new(params: &'a ReplicatParams, environment: Environment) -> Self {
        let sources = Selection::new(params.maps.iter().map(|spec| &spec.source), &params.excluded);
        Self {
            params,
            sources,
            targets: OnceLock::new(),
            environment,
            neighbours: None,
            claimed: HashMap::new(),
        }
    }

    /// From now on, a truncate or a drop also minds the other Replicats that write to the target of `process`.
    pub fn mind_neighbours(&mut self, process: &Process<ReplicatProgress>) {
        self.neighbours = Some(Neighbours::of(process, self.params));
    }

    /// Looks at the target tables that the MAPs can be seen to lead to, so that a missing table,
    /// column or right fails the start rather than the first change.
    pub fn check_targets(&self, mut target: &mut dyn Apply) -> Result<()> {
        self.check_replicates()?;

        let case = target.database().name_case;
        let case_blind = DatabaseDef { name_case: NameCase::Ignored, ..target.database().clone() };
        let folded = |name: &TableName| {
            if case == NameCase::Ignored { lower_case(name) } else { name.clone() }
        };

        let sound = target.sound_tables().map_err(MappingError::Refused)?;
        let sound: HashSet<_> = sound.iter().map(folded).collect();
        let mut doubtful = target.doubtful_tables().map_err(MappingError::Refused)?;
        doubtful.retain(|table| !sound.contains(&folded(table)));
        let mut checks_left = CHECKED_AT_START_MAX;

        for (number, map) in self.params.maps.iter().enumerate() {
            for spec in [map].into_iter().chain(map.exceptions.as_deref()) {
                let has_names = spec.clauses.column_map.is_some() || !spec.clauses.sql.is_empty();
                let checks_clauses = has_names && checks_left > 0;

                if checks_clauses {
                    checks_left -= 1;
                    spec.clauses
                        .sql
                        .iter()
                        .try_for_each(|it| lookups::check(it, &mut target).map(drop))?;
                }
                match spec.target.exact(case) {
                    _ if events::drops_records(&spec.clauses) => {}
                    Some(name) if !checks_clauses && sound.contains(&folded(&name)) => {}
                    // The trail may be about to create it, or have dropped it.
                    Some(name)
                        if self.params.ddl.is_asked_for() && describe(target, &name)?.is_none() => {
                    }
                    Some(name) => check_target(spec, name, target)?,
                    None => {
                        let is_reached = |table: &&TableName| {
                            // The source table that would come here, if it had the same name.
                            let schema = spec.source.schema.spell(&table.schema, NameCase::Ignored);
                            let source = TableName::new(schema, &table.table);

                            spec.target.spell(&source, case) == **table
                                && self.sources.find(&case_blind, [&source]).contains(&number)
                        };
                        doubtful
                            .iter()
                            .filter(is_reached)
                            .try_for_each(|it| describe(target, it).map(drop))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn check_replicates(&self) -> Result<()> {
        let differ = |maps: &&[MapSpec]| maps[0].switches.replicates != maps[1].switches.replicates;

        match self.params.maps.windows(2).find(differ) {
            Some(maps) => Err(MappingError::MixedReplicates { at: maps[1].at.clone() }.into()),
            None => Ok(()),
        }
    }

    pub fn resolve(
        &mut self,
        source: &DatabaseDef,
        table: &Arc<TableDef>,
        target: &mut dyn Apply,
    ) -> Result<Vec<Arc<Mapping>>> {
        let maps = &self.params.maps;
        let (for_exceptions, numbers): (Vec<_>, Vec<_>) = self
            .sources
            .find(source, table.names())
            .into_iter()
            .partition(|&at| maps[at].exceptions_only);
        let mut found: Vec<Mapping> = Vec::new();

        for number in numbers.into_iter().filter(|&at| !events::drops_records(&maps[at].clauses)) {
            let spec = &maps[number];
            let (matched, described) = self.find_target(spec, source, table, target)?;
            let is_rival = |earlier: &&Mapping| {
                let name = &earlier.route.target.name;
                *name == described.name
                    || (!earlier.mapper.is_plain() && described.ancestors.contains(name))
            };

            if !found.iter().filter(is_rival).all(|earlier| adds_to(&earlier.spec, spec)) {
                continue;
            }
            let mut mapping = Mapping::new(spec, matched, described, &self.environment, target)?;
            let next = for_exceptions.iter().min_by_key(|&&at| (at < number, at.abs_diff(number)));

            if let Some(spec) = spec.exceptions.as_deref().or(next.map(|&at| &maps[at])) {
                let (matched, described) = self.find_target(spec, source, table, target)?;
                let exceptions = Mapping::new(spec, matched, described, &self.environment, target)?;
                mapping.exceptions = Some(exceptions.into());
            }
            found.push(mapping);
        }
        // A row that is written to a partition is thereby in its ancestors.
        let covered: Vec<_> =
            found.iter().flat_map(|mapping| mapping.route.target.ancestors.clone()).collect();
        found.retain(|mapping| !covered.contains(&mapping.route.target.name));

        for mapping in &found {
            mapping.mapper.check_shared_cascades(|| {
                self.sharer(mapping, &Sources::new(source, table.names()), target.database())
            })?;
        }
        Ok(found.into_iter().map(Arc::new).collect())
    }

    /// In words, whatever else may put rows in the target of `mapping`.
    fn sharer(
        &self,
        mapping: &Mapping,
        own: &Sources<'_>,
        database: &DatabaseDef,
    ) -> Result<Option<String>> {
        let target = &mapping.flow.target;

        match self.other_source(own, database, target) {
            None => self.outsider(&mapping.spec, target, mapping.label(), own.database, database),
            found => Ok(found),
        }
    }

    /// Those of them whose rows come through other groups.
    pub(crate) fn outsider(
        &self,
        spec: &MapSpec,
        target: &TableName,
        label: Option<&str>,
        source: &DatabaseDef,
        database: &DatabaseDef,
    ) -> Result<Option<String>> {
        Ok(match (label, &self.neighbours) {
            (Some(column), _) => Some(format!("other sources, which column {column} tells apart")),
            (None, Some(neighbours)) => {
                neighbours.rival(spec, target, source, database)?.map(|(name, _)| name)
            }
            (None, None) => None,
        })
    }

    /// Whether a MAP or an exclusion speaks of the table, even if none of its rows are applied.
    pub fn is_known(&self, source: &DatabaseDef, table: &TableDef) -> bool {
        let is_ordinary = |&at: &usize| !self.params.maps[at].exceptions_only;

        table.names().any(|name| self.sources.excludes(source, name))
            || self.sources.find(source, table.names()).iter().any(is_ordinary)
    }

    /// Fails if the target of `mapping`, in `database`, may hold rows that `truncated` did not have.
    pub fn check_truncate(
        &self,
        mapping: &Mapping,
        truncated: &Sources<'_>,
        database: &DatabaseDef,
    ) -> Result<()> {
        let (table, target) = (mapping.flow.source.clone(), mapping.flow.target.clone());

        if mapping.through_ancestor.as_ref().is_some_and(|it| !truncated.has(it)) {
            return Err(MappingError::PartialTruncate { table, target }.into());
        }
        if let Some(other) = self.other_source(truncated, database, &target) {
            return Err(MappingError::SharedTruncate { table, target, other }.into());
        }
        if let Some(neighbours) = &self.neighbours {
            neighbours.check_truncate(mapping, truncated.database, database)?;
        }
        match mapping.label().map(str::to_owned) {
            Some(column) => Err(MappingError::LabelledTruncate { table, target, column }.into()),
            None => Ok(()),
        }
    }

    pub(crate) fn other_source(
        &self,
        own: &Sources<'_>,
        database: &DatabaseDef,
        target: &TableName,
    ) -> Option<String> {
        let targets = self.targets.get_or_init(|| {
            let maps = self.params.maps.iter().enumerate();
            let writing =
                maps.filter(|(_, it)| !it.exceptions_only && !events::drops_records(&it.clauses));
            Targets::new(&self.sources, writing.map(|(at, spec)| (at, Some(&spec.target))))
        });
        targets.other_source(&self.sources, own, database, target)
    }

    /// The name of the table that `spec` takes it by, and the target that this leads to.
    fn find_target<'t>(
        &mut self,
        spec: &MapSpec,
        source: &'t DatabaseDef,
        table: &'t Arc<TableDef>,
        target: &mut dyn Apply,
    ) -> Result<(Match<'t>, TargetTable)> {
        let target_case = target.database().name_case;
        let is_matched =
            |name: &&TableName| spec.source.matches(&source.name, name, source.name_case);
        let mut matching = Vec::from_iter(table.names().filter(is_matched));

        // An outlet takes any name, and its consumers care for tables rather than partitions.
        if target.outlet().is_some() {
            matching.reverse();
        }

        for name in matching {
            let mut described = describe(target, &spec.target.spell(name, target_case))?;

            // Where the source's case means nothing, the name is as good as one without quotes.
            if described.is_none()
                && (source.name_case, target_case) == (NameCase::Ignored, NameCase::FoldsToLower)
            {
                described = describe(target, &spec.target.spell(&lower_case(name), target_case))?;
            }
            if let Some(described) = described {
                self.claim(spec, name, &described.name)?;
                return Ok((Match { database: source, table, name }, described));
            }
        }
        let target = spec.target.spell(&table.name, target_case);
        Err(MappingError::NoTarget { at: spec.at.clone(), target }.into())
    }

    /// Refuses two source tables that only the target's blindness to case would bring together.
    fn claim(&mut self, spec: &MapSpec, source: &TableName, target: &TableName) -> Result<()> {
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

/// Whether `later` applies too, though `earlier` leads the same table to the same target.
fn adds_to(earlier: &MapSpec, later: &MapSpec) -> bool {
    let effect =
        |spec: &MapSpec| (spec.clauses.to_string(), Switches { truncates: None, ..spec.switches });

    later.switches.duplicate_targets
        || (!later.source.has_wildcard() && effect(earlier) != effect(later))
        || (later.source.repeats(&earlier.source) && share_changes(earlier, later))
}

/// Whether each takes a part of the changes, by its operations or by its filters.
fn share_changes(one: &MapSpec, other: &MapSpec) -> bool {
    let [a, b] = [one.switches, other.switches];
    let overlap = (a.inserts && b.inserts) || (a.updates && b.updates) || (a.deletes && b.deletes);

    let [first, second] =
        [one, other].map(|it| Vec::from_iter(it.clauses.filters.iter().map(ToString::to_string)));

    !overlap || (!first.is_empty() && !second.is_empty() && first != second)
}

fn check_target(spec: &MapSpec, name: TableName, target: &mut dyn Apply) -> Result<()> {
    let Some(table) = describe(target, &name)? else {
        return Err(MappingError::NoTarget { at: spec.at.clone(), target: name }.into());
    };
    if target.outlet().is_some() {
        return Ok(());
    }
    shape::assignments(&spec.clauses)
        .try_for_each(|it| shape::find_target_column(it, &table).map(drop))
}

pub(crate) fn describe(target: &mut dyn Apply, name: &TableName) -> Result<Option<TargetTable>> {
    Ok(target.describe(name).map_err(MappingError::Refused)?)
}

pub(crate) fn lower_case(name: &TableName) -> TableName {
    TableName::new(name.schema.to_ascii_lowercase(), name.table.to_ascii_lowercase())
}
