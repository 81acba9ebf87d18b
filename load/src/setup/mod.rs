//! Looking at both ends before anything is changed: which tables go where, and all that is in the way.

mod cascades;
mod odd_values;
mod parameters;
mod rehearsal;
mod statements;
mod way_back;

use std::collections::{BTreeMap, BTreeSet};
use std::thread;

use ogg_connectors::{
    Admin, CaptureState, ListedTable, Mending, Placement, Problem, SchemaPlan, SchemaRequest,
    Selection, SnapshotRequest,
};
use ogg_core::home::Home;
use ogg_core::login::Login;
use ogg_core::names::{NameCase, TableName};
use ogg_core::schema::DatabaseDef;
use ogg_params::{ExtractParams, ReplicatParams};
use serde::{Deserialize, Serialize};

pub use parameters::{ParameterFiles, manager_rules};
use statements::Statements;
pub use way_back::{Mirror, skip_load};

use crate::{ExistingRows, Replication, Result, Scope, stream};

#[derive(Debug, Clone, Default)]
pub struct Survey {
    pub tables: Vec<SurveyedTable>,
    pub files: ParameterFiles,
    /// Its `problems` and `omissions` are those of the whole survey.
    pub schema: SchemaPlan,
    basis: Basis,
}

/// What it takes to see whether a survey still holds.
#[derive(Debug, Clone, Default)]
struct Basis {
    chosen: Selection,
    request: SchemaRequest,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SurveyedTable {
    pub source: TableName,
    pub targets: Vec<TableName>,
    /// Its changes are logged already.
    pub is_logged: bool,
    /// ALLCOLS: a clause needs, or may need, the old values of columns outside its key.
    pub all_columns: bool,
    /// The source's estimates of rows and bytes, if they were asked for.
    pub size: Option<(u64, u64)>,
}

/// The two ends of a replication, and what is to pass between them.
pub struct Surveyor<'a> {
    pub home: &'a Home,
    pub replication: &'a Replication,
    pub source: &'a Login,
    pub target: &'a Login,
}

struct Addition<'a> {
    files: ParameterFiles,
    scope: &'a Scope,
    /// In order.
    known: &'a [TableName],
    loading: &'a [TableName],
}

/// The source's tables, as parameter files take them.
struct Choice {
    database: DatabaseDef,
    listed: Vec<ListedTable>,
    files: ParameterFiles,
    params: (ExtractParams, ReplicatParams),
    /// Numbered as the MAPs are.
    mapped: Selection,
}

impl Surveyor<'_> {
    /// For a replication that does not exist yet.
    pub fn survey(&self) -> Result<Survey> {
        self.survey_by(None)
    }

    /// For the tables that `added` brings to a replication with these `files`.
    /// It has the `known` ones already, and an earlier such command has left some `loading`.
    pub fn survey_addition(
        &self,
        files: ParameterFiles,
        scope: &Scope,
        known: &[TableName],
        loading: &[TableName],
    ) -> Result<Survey> {
        self.survey_by(Some(Addition { files, scope, known, loading }))
    }

    /// Whether the source still has the tables that the survey found, and the target would get the
    /// same definitions.
    pub fn still_holds(&self, survey: &Survey) -> Result<bool> {
        let Basis { chosen, request } = &survey.basis;
        let request = &SchemaRequest { logged: self.logged(), ..request.clone() };
        let mut admin = ogg_connectors::admin(self.source)?;
        let mut listed = admin.tables()?;

        listed.retain(|table| {
            chosen.includes(admin.database(), table.names())
                && !matches!(table.capture, CaptureState::Impossible(_))
        });
        let surveyed = BTreeSet::from_iter(survey.tables.iter().map(|it| &it.source));

        Ok(BTreeSet::from_iter(listed.iter().map(|it| &it.name)) == surveyed
            && ogg_connectors::plan_schema(self.source, self.target, request)?
                .has_steps_of(&survey.schema))
    }

    /// The tables that had the engine's default logging until this replication took them.
    fn logged(&self) -> BTreeSet<TableName> {
        let logged = self.replication.logged.iter();
        logged
            .filter(|(_, before)| before.as_deref() == Some("DEFAULT"))
            .map(|it| it.0.clone())
            .collect()
    }

    /// It takes a query or two for each table, so only a dry run asks.
    pub fn measure(&self, survey: &mut Survey) -> Result<()> {
        let request = SnapshotRequest { readers: 1, positioned: false };
        let mut snapshot = ogg_connectors::snapshot(self.source, request)?;

        for table in &mut survey.tables {
            let described = snapshot.readers[0].describe(&table.source)?;
            table.size = described.map(|it| (it.rows, it.bytes));
        }
        Ok(())
    }

    fn survey_by(&self, addition: Option<Addition>) -> Result<Survey> {
        let (admin, target) =
            together(|| ogg_connectors::admin(self.source), || ogg_connectors::schema(self.target));
        let (mut admin, mut target) = match (admin, target) {
            (Ok(admin), Ok(target)) => (admin, target),
            (admin, target) => return Ok(self.survey_one_end(admin, target.map(drop))),
        };
        let (database, listed) = (admin.database().clone(), admin.tables()?);
        let (known, loading) =
            addition.as_ref().map_or((&[][..], &[][..]), |it| (it.known, it.loading));
        let is_addition = addition.is_some();
        let scope = addition.as_ref().map_or(&self.replication.scope, |it| it.scope);

        let mut problems = Vec::new();
        let statements =
            Statements::new(scope, admin.as_ref(), &listed, target.as_ref(), &mut problems)?;
        let chosen = statements.chosen.clone();

        if statements.tables.is_empty() || statements.maps.is_empty() {
            problems.extend(problems.is_empty().then(|| nothing_to_take(&database, is_addition)));
            return Ok(Survey {
                schema: SchemaPlan { problems, ..SchemaPlan::default() },
                ..Survey::default()
            });
        }
        let files = match addition {
            Some(addition) => addition.files.with(&statements, self.replication, &database)?,
            None => ParameterFiles::new(&statements, self.replication),
        };
        let params = files.parse(self.replication)?;
        let choice = Choice { mapped: stream::mapped(&params.1), params, files, database, listed };

        let listed =
            choice.listed.iter().filter(|it| chosen.includes(&choice.database, it.names()));
        let listed = listed.filter(|table| known.binary_search(&table.name).is_err());
        let (unlogged, streamed): (Vec<_>, Vec<_>) =
            listed.partition(|table| matches!(table.capture, CaptureState::Impossible(_)));

        if streamed.is_empty() && problems.is_empty() {
            problems.push(nothing_to_take(&choice.database, is_addition));
        }
        let is_alike = choice.database.engine == target.database().engine;
        let case = target.database().name_case;
        let places = |table| choice.places(table, is_alike, case);
        let mut tables: Vec<_> = streamed
            .iter()
            .map(|it| statements.surveyed(&choice.database, it, &places(it)))
            .collect();

        let mut placed: Vec<_> = streamed.iter().flat_map(|table| places(table)).collect();
        let mut seen = BTreeSet::new();
        placed.retain(|placement| seen.insert(placement.target.clone()));
        let targets: Vec<_> = placed.iter().map(|placement| placement.target.clone()).collect();

        if is_alike {
            placed.extend(unlogged.iter().map(|table| statements.place(&table.name)));
        }
        let renamed_schemas = statements.renamed_schemas();
        let is_stricter = !is_alike && !target.is_lenient();
        let mending =
            if is_stricter { odd_values::mending(&choice.params.1) } else { Mending::Nothing };
        let request = SchemaRequest {
            tables: placed,
            renamed_schemas,
            tables_only: is_addition,
            mending,
            logged: self.logged(),
        };

        let (schema, (of_source, of_target)) = together(
            || ogg_connectors::plan_schema(self.source, self.target, &request),
            || together(|| self.source_problems(&tables), || target.target_problems(&targets)),
        );
        let mut schema = schema.unwrap_or_else(|error| SchemaPlan {
            problems: vec![Problem::of(error)],
            created: targets.clone(),
            ..SchemaPlan::default()
        });

        let as_mended =
            SchemaRequest { mending: odd_values::mending(&choice.params.1), ..request.clone() };
        let found = self.odd_values(as_mended, &mut *target, &tables, &schema.created, is_alike);
        let found = found.unwrap_or_else(|error| vec![Problem::of(error)]);

        // A table that cannot be outlined fails the search as it has failed the plan.
        problems.extend(found.into_iter().filter(|it| !schema.problems.contains(it)));

        let untouched = tables.iter().filter(|table| !loading.contains(&table.source));
        let untouched = untouched.flat_map(|table| &table.targets).collect();

        for found in [of_source, of_target, self.row_problems(untouched, &schema.created)] {
            problems.extend(found.unwrap_or_else(|error| vec![Problem::of(error)]));
        }
        problems.append(&mut schema.problems);

        let rehearsed = self.rehearse(&choice.params, &mut tables, &schema.created, is_alike);
        problems.extend(rehearsed.unwrap_or_else(|error| vec![Problem::of(error)]));

        let mut seen = BTreeSet::new();
        schema.problems = problems.into_iter().filter(|it| seen.insert(it.to_string())).collect();
        schema.omissions.extend(unlogged.into_iter().filter_map(not_copied));

        Ok(Survey { tables, files: choice.files, schema, basis: Basis { chosen, request } })
    }

    /// With one end out of reach, the other is still checked as far as it can be alone.
    fn survey_one_end(
        &self,
        source: ogg_connectors::Result<Box<dyn Admin>>,
        target: ogg_connectors::Result<()>,
    ) -> Survey {
        let of_source = source.and_then(|_| self.source_problems(&[]));
        let of_target =
            target.and_then(|()| ogg_connectors::schema(self.target)?.target_problems(&[]));
        let mut survey = Survey::default();

        for (end, found) in [("source", of_source), ("target", of_target)] {
            survey.schema.problems.extend(found.unwrap_or_else(|error| {
                vec![Problem::new(format!("The {end} cannot be used."), error.to_string())]
            }));
        }
        survey
    }

    fn source_problems(&self, tables: &[SurveyedTable]) -> ogg_connectors::Result<Vec<Problem>> {
        let names: Vec<_> = tables.iter().map(|table| table.source.clone()).collect();
        ogg_connectors::schema(self.source)?.source_problems(&names)
    }

    fn row_problems(
        &self,
        mut existing: BTreeSet<&TableName>,
        created: &[TableName],
    ) -> ogg_connectors::Result<Vec<Problem>> {
        for table in created {
            existing.remove(table);
        }

        if existing.is_empty() || self.replication.existing_rows != ExistingRows::Refuse {
            return Ok(Vec::new());
        }
        let mut fill = ogg_connectors::fill(self.target)?;
        let mut problems = Vec::new();

        for table in existing {
            if fill.has_rows(table)? {
                problems.push(Problem::of(crate::Error::TargetHasRows(table.clone())));
            }
        }
        Ok(problems)
    }
}

impl Choice {
    /// Between like engines a partition goes to a partition. Else all go to one plain table.
    fn places(&self, table: &ListedTable, is_alike: bool, case: NameCase) -> Vec<Placement> {
        let (source, params) = (&self.database, &self.params.1);
        let mut places = BTreeMap::new();

        for map in self.mapped.find(source, table.names()).into_iter().map(|at| &params.maps[at]) {
            let mut names =
                table.names().filter(|it| map.source.matches(&source.name, it, source.name_case));
            let name = if is_alike { names.next() } else { names.last() };

            if let Some(name) = name {
                places.entry(map.target.spell(name, case)).or_insert_with(|| name.clone());
            }
        }
        places.into_iter().map(|(target, source)| Placement { source, target }).collect()
    }
}

fn nothing_to_take(source: &DatabaseDef, is_addition: bool) -> Problem {
    match is_addition {
        true => {
            Problem::new("The replication has those tables already.", "RELOAD loads one again.")
        }
        false => Problem::new(
            format!("Database {} has no table to replicate.", source.name),
            "Check the address after FROM, and the TABLE and EXCLUDE options.",
        ),
    }
}

fn not_copied(table: &ListedTable) -> Option<String> {
    let CaptureState::Impossible(cause) = &table.capture else { return None };
    Some(format!("The rows of {} are not replicated, because {cause}.", table.name))
}

fn together<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|bug| std::panic::resume_unwind(bug)), second)
    })
}
