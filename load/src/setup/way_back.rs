//! The replication that leads from another's target back to its source, table for table.
//!
//! It is never loaded: it begins where both ends are equal.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use ogg_connectors::{CaptureState, Counter, Problem};
use ogg_core::home::Home;
use ogg_core::login::Login;
use ogg_core::names::{NameCase, TableName, as_pattern};
use ogg_core::schema::DatabaseDef;

use super::{ParameterFiles, Survey, SurveyedTable};
use crate::stopped::Stopped;
use crate::{Replication, Result, Stage, stream};

/// How a replication's tables pair up.
pub struct Mirror {
    /// Each of the source's, with the target's.
    pub pairs: Vec<(TableName, TableName)>,
    /// What keeps changes from going back.
    pub problems: Vec<Problem>,
    /// The target's tables whose changes are logged already, and those that are none of the pairs.
    logged: BTreeSet<TableName>,
    strangers: Vec<TableName>,
}

impl Mirror {
    /// The target's tables need not exist yet.
    pub fn of(
        replication: &Replication,
        files: &ParameterFiles,
        source: &Login,
        target: Option<&Login>,
    ) -> Result<Self> {
        let (extract, replicat) = files.parse(replication)?;
        let (captured, mapped) = (stream::selection(&extract), stream::mapped(&replicat));
        let mut source = ogg_connectors::admin(source)?;
        let mut target = target.map(ogg_connectors::admin).transpose()?;

        let existing = target.as_mut().map_or(Ok(Vec::new()), |it| it.tables())?;
        let mut unpaired = BTreeMap::from_iter(existing.iter().map(|it| (&it.name, it)));
        let case = target.as_ref().map_or(NameCase::Ignored, |it| it.database().name_case);
        let (listed, database) = (source.tables()?, source.database());
        let (mut pairs, mut problems, mut logged) = (Vec::new(), Vec::new(), BTreeSet::new());

        for table in listed.iter().filter(|it| !matches!(it.capture, CaptureState::Impossible(_))) {
            let name = &table.name;
            let specs = captured.find(database, table.names());
            let maps = mapped.find(database, table.names());
            let Some(map) =
                maps.first().filter(|_| !specs.is_empty()).map(|&at| &replicat.maps[at])
            else {
                continue;
            };
            let mut statements = extract.trails.iter().flat_map(|trail| &trail.tables).enumerate();
            let is_plain = statements.all(|(at, spec)| spec.is_plain() || !specs.contains(&at))
                && maps.iter().all(|&at| replicat.maps[at].clauses.to_string().is_empty());

            let spelled = map.target.spell(name, case);
            let lower = TableName::new(spelled.schema.to_lowercase(), spelled.table.to_lowercase());
            let twin = unpaired.remove(&spelled).or_else(|| unpaired.remove(&lower));

            if !is_plain {
                problems.push(Problem::new(
                    format!("The rows of {name} are filtered or reshaped, which cannot be undone on the way back."),
                    "Leave its clauses out, or write the groups of the other direction yourself.",
                ));
            } else if twin.is_none() && target.is_some() {
                problems.push(Problem::new(
                    format!("The target has no table of its own for {name}."),
                    "Add it with ALTER REPLICATION. A partition needs a partition on the other side.",
                ));
            }
            logged.extend(
                twin.filter(|it| it.capture == CaptureState::Captured).map(|it| it.name.clone()),
            );
            pairs.push((name.clone(), twin.map_or(spelled, |it| it.name.clone())));
        }
        Ok(Self { pairs, problems, logged, strangers: unpaired.into_keys().cloned().collect() })
    }

    pub fn sources(&self) -> Vec<TableName> {
        self.pairs.iter().map(|(source, _)| source.clone()).collect()
    }

    pub fn targets(&self) -> Vec<TableName> {
        self.pairs.iter().map(|(_, target)| target.clone()).collect()
    }

    /// Makes the target's counters go on after those of the source's tables and schemas.
    pub fn advance_counters(&self, source: &Login, target: &Login) -> Result<()> {
        let twins = BTreeMap::from_iter(self.pairs.iter().map(|(source, target)| (source, target)));
        let schemas =
            BTreeMap::from_iter(twins.iter().map(|(from, to)| (&from.schema, &to.schema)));
        let twin = |name: TableName| match twins.get(&name) {
            Some(&twin) => Some(twin.clone()),
            None => Some(TableName::new(*schemas.get(&name.schema)?, name.table)),
        };
        let names = Vec::from_iter(schemas.keys().map(|&schema| schema.clone()));
        let mut target = ogg_connectors::cutover(target)?;

        for Counter { sequence, column, last } in
            ogg_connectors::cutover(source)?.counters(&names)?
        {
            let column = column.and_then(|(table, column)| Some((twin(table)?, column)));
            target.advance(&Counter { sequence: sequence.and_then(twin), column, last })?;
        }
        Ok(())
    }

    /// What setting `back` up takes. A table that the target gets later is captured too.
    ///
    /// As one of two directions it applies no change of schema until `with_schema_changes`. Its
    /// Extract follows them in any case, which is what has a new table logged from its first row.
    pub fn survey(&self, back: &Replication) -> Survey {
        let (mut files, is_two_way) = (ParameterFiles::headings(back), back.partner.is_some());
        let mut schemas = BTreeMap::<_, Vec<_>>::new();

        for (source, target) in &self.pairs {
            schemas.entry(&target.schema).or_default().push((source, target));
        }
        if is_two_way {
            files.extract += "DDL INCLUDE MAPPED\n";
            files.replicat += "DDL EXCLUDE ALL\n";
        }
        for table in self.strangers.iter().filter(|it| schemas.contains_key(&it.schema)) {
            _ = writeln!(files.extract, "TABLEEXCLUDE {table}");
        }
        _ = writeln!(files.extract, "EXTTRAIL {}", back.trail);
        files.replicat += "GETTRUNCATES\n";

        for (schema, pairs) in schemas {
            let other = &pairs[0].0.schema;
            let [from, to] = [schema, other].map(|it| as_pattern(it));
            _ = writeln!(files.extract, "TABLE {from}.*;");

            // A wildcard stays right when a table is dropped or renamed.
            if is_two_way
                && pairs.iter().all(|it| it.0.schema == *other && it.0.table == it.1.table)
            {
                _ = writeln!(files.replicat, "MAP {from}.*, TARGET {to}.*;");
                continue;
            }
            for (source, target) in pairs {
                _ = writeln!(files.replicat, "MAP {target}, TARGET {source};");
            }
        }
        let tables = self.pairs.iter().map(|(source, target)| SurveyedTable {
            source: target.clone(),
            targets: vec![source.clone()],
            is_logged: self.logged.contains(target),
            all_columns: is_two_way,
            size: None,
        });
        Survey { tables: tables.collect(), files, ..Survey::default() }
    }
}

impl ParameterFiles {
    /// Adds the statements that the way back lacks for these tables of its `source`.
    pub fn with_way_back(
        mut self,
        back: &Replication,
        tables: &[SurveyedTable],
        source: &DatabaseDef,
    ) -> Result<Self> {
        let (extract, replicat) = self.parse(back)?;
        let (captured, mapped) = (stream::selection(&extract), stream::mapped(&replicat));

        for SurveyedTable { source: name, targets, .. } in tables {
            if !captured.includes(source, [name]) {
                _ = writeln!(self.extract, "\nTABLE {name};");
            }
            let is_mapped = mapped.includes(source, [name]);

            // The schema's wildcard would take it to a table of its own name.
            if is_mapped
                && name.table != targets[0].table
                && !self.replicat.contains(&format!("MAP {name},"))
            {
                _ = writeln!(self.replicat, "\nMAPEXCLUDE {name} -- it has a MAP of its own");
            } else if is_mapped {
                continue;
            }
            _ = writeln!(self.replicat, "\nMAP {name}, TARGET {};", targets[0]);
        }
        Ok(self)
    }
}

/// Lets the Replicat of a replication that has just been set up run without a load.
pub fn skip_load(home: &Home, replication: &mut Replication) -> Result<()> {
    let mut replicat = Stopped::claim(home, &replication.replicat)?;
    replicat.checkpoint.progress.awaits_load = None;
    replicat.save()?;

    replication.stage = Stage::Streaming;
    Ok(replication.save(home)?)
}
