//! Holds a group's statements against its databases, which are only read.

use std::collections::{BTreeMap, HashSet};
use std::error::Error;
use std::slice;
use std::sync::Arc;

use ogg_connectors::{Apply, CheckpointKey, ListedTable, SnapshotRequest};
use ogg_core::credentials;
use ogg_core::login::{Login, LoginSpec};
use ogg_core::names::{Group, GroupKind, TableName};
use ogg_core::pattern::TablePattern;
use ogg_core::schema::{DatabaseDef, TableDef};
use ogg_core::selection::Selection;
use ogg_mapping::{Environment, LazyConnection, Mapper, MappingError, Router, Tables};
use ogg_params::{
    Checked, Class, ExtractParams, Finding, GroupParams, Location, MapSpec, ReplicatParams,
};

use crate::{Checker, coverage, types};

/// A snapshot holds a lock on each table that it has described.
const TABLES_A_SNAPSHOT: usize = 50;

const MAPS_AT_ONCE: usize = 100;

type Outcome<T> = Result<T, Box<dyn Error>>;

struct Check<'a> {
    checker: &'a Checker<'a>,
    login_at: Option<Location>,
    group: Option<Group>,
    findings: Vec<Finding>,
    /// A fault of a wildcard statement comes up again with each table.
    told: HashSet<String>,
    /// What reading the file has said. A faulty expression fails again with each table.
    said: HashSet<String>,
}

struct Source {
    login: Login,
    who: String,
    database: DatabaseDef,
    tables: Vec<ListedTable>,
}

/// Returns the findings, and what was and was not checked.
pub fn check(
    checker: &Checker<'_>,
    checked: &Checked,
    params: &GroupParams,
) -> (Vec<Finding>, String) {
    let kind = match params {
        GroupParams::Extract(_) => GroupKind::Extract,
        GroupParams::Replicat(_) => GroupKind::Replicat,
    };
    let mut check = Check {
        checker,
        login_at: checked.login_at.clone(),
        group: checked.group.clone().map(|name| Group { kind, name }),
        findings: Vec::new(),
        told: HashSet::new(),
        said: checked.findings(Vec::new()).into_iter().map(|finding| finding.text).collect(),
    };
    let scope = match params {
        GroupParams::Extract(params) => check.extract(params),
        GroupParams::Replicat(params) => check.replicat(params),
    };
    (check.findings, scope.unwrap_or_else(|| "No table was checked, for lack of a login.".into()))
}

impl Check<'_> {
    fn extract(&mut self, params: &ExtractParams) -> Option<String> {
        let own = self.own(&params.login, Source::open);
        let source = own.or_else(|| self.session_source())?;
        self.findings.extend(coverage::check(params, &source.database, &source.tables));

        let environment = self.environment();
        let mut connection = LazyConnection::new(Some(source.login.clone()));

        for trail in &params.trails {
            let specs = trail.tables.iter().filter(|spec| !spec.is_plain());
            let statements = specs.map(|spec| (&spec.pattern, &spec.at));
            let tables = Tables::new(trail, environment.clone());

            for (table, at) in self.definitions(&source, statements, &trail.excluded) {
                if let Err(error) = tables.resolve(&source.database, &table, &mut connection) {
                    self.fault(&error, at);

                    for spec in tables.statements(&source.database, &table) {
                        let faults = Mapper::faults_of(
                            &spec.clauses,
                            Some(&table),
                            None,
                            &environment,
                            &mut connection,
                        );
                        faults.iter().for_each(|fault| self.fault(fault, &spec.at));
                    }
                }
            }
        }
        Some(format!("Tables, columns and types were checked as {}.", source.who))
    }

    fn replicat(&mut self, params: &ReplicatParams) -> Option<String> {
        // No checkpoint row is asked for. Naming a table spares the search for the default one.
        let group = self.group.as_ref().map(|it| it.name.clone()).or("CHECK".parse().ok())?;
        let key = CheckpointKey { table: "*.*".parse().ok(), group, key: 0, home: String::new() };
        let mut target =
            self.own(&params.login, |login| Ok(ogg_connectors::apply(&login, key)?))?;

        // The router stops at the first fault, so after one it is given each MAP alone.
        let mut part = ReplicatParams { maps: Vec::new(), ..params.clone() };
        let environment = self.environment();
        let mut check_targets = |maps: &[MapSpec], target: &mut dyn Apply| {
            part.maps = maps.to_vec();
            Router::new(&part, environment.clone()).check_targets(target)
        };

        for maps in params.maps.chunks(MAPS_AT_ONCE) {
            for map in check_targets(maps, &mut *target).map_or(maps, |()| &[]) {
                if let Err(error) = check_targets(slice::from_ref(map), &mut *target) {
                    self.fault(&error, &map.at);
                    self.each_part(map, None, &mut *target);
                }
            }
        }
        // On the target's host, a DBLOGIN is most often to the target.
        let own = credentials::resolve(self.checker.home, &params.login).ok()?;
        let source = self.session_source().filter(|source| source.login.address != own.address);

        let Some(source) = source else {
            let scope = "The target's tables and columns were checked. After a DBLOGIN to the \
                         source, its columns and types are checked too.";
            return Some(scope.to_owned());
        };
        self.routes(params, &source, &mut *target);
        Some(format!("Tables, columns and types were checked, with {} as the source.", source.who))
    }

    fn routes(&mut self, params: &ReplicatParams, source: &Source, target: &mut dyn Apply) {
        let mut router = Router::new(params, self.environment());
        let selection = Selection::new(params.maps.iter().map(|map| &map.source), []);
        let chosen = coverage::chosen(&selection, &source.database, &source.tables);

        for (map, _) in params.maps.iter().zip(chosen).filter(|(_, tables)| tables.is_empty()) {
            let text = format!("{} matches no table of the source.", map.source);
            self.tell(Class::Warning, Some(&map.at), text);
        }
        let statements = params.maps.iter().map(|map| (&map.source, &map.at));
        let mut part = ReplicatParams { maps: Vec::new(), ..params.clone() };

        for (table, at) in self.definitions(source, statements, &params.excluded) {
            let mut resolved = router.resolve(&source.database, &table, target);

            if let Err(error) = &resolved {
                let told = self.told.len();
                let mut sound = Vec::new();

                for map in selection
                    .find(&source.database, table.names())
                    .into_iter()
                    .map(|it| &params.maps[it])
                {
                    part.maps = vec![map.clone()];

                    match Router::new(&part, self.environment()).resolve(
                        &source.database,
                        &table,
                        target,
                    ) {
                        Ok(mappings) => sound.extend(mappings),
                        Err(error) => {
                            self.fault(&error, &map.at);
                            self.each_part(map, Some(&table), target);
                        }
                    }
                }
                // It lies between statements.
                if self.told.len() == told && !sound.is_empty() {
                    self.fault(error, at);
                }
                resolved = Ok(sound);
            }
            for mapping in resolved.unwrap_or_default() {
                for text in types::narrowings(&mapping.route) {
                    self.tell(Class::MayStop, Some(&mapping.spec.at), text);
                }
            }
        }
    }

    /// The faults that lie behind the first one of a MAP.
    fn each_part(&mut self, map: &MapSpec, source: Option<&TableDef>, mut target: &mut dyn Apply) {
        let (case, environment) = (target.database().name_case, self.environment());

        for spec in [map].into_iter().chain(map.exceptions.as_deref()) {
            let name =
                source.map(|it| spec.target.spell(&it.name, case)).or(spec.target.exact(case));
            let table = name.and_then(|name| target.describe(&name).ok()?);
            let faults =
                Mapper::faults_of(&spec.clauses, source, table.as_ref(), &environment, &mut target);

            faults.iter().for_each(|fault| self.fault(fault, &spec.at));
        }
    }

    /// Logs in as the file says, if it says.
    fn own<T>(&mut self, spec: &LoginSpec, open: impl FnOnce(Login) -> Outcome<T>) -> Option<T> {
        let at = self.login_at.clone()?;
        self.log_in(spec, Some(&at), open)
    }

    fn session_source(&mut self) -> Option<Source> {
        self.log_in(self.checker.source?, None, Source::open)
    }

    fn log_in<T>(
        &mut self,
        spec: &LoginSpec,
        at: Option<&Location>,
        open: impl FnOnce(Login) -> Outcome<T>,
    ) -> Option<T> {
        let opened =
            credentials::resolve(self.checker.home, spec).map_err(Into::into).and_then(open);
        opened.map_err(|error| self.tell(Class::MustChange, at, error.to_string())).ok()
    }

    /// Of each table that one of the `statements` takes, with the first that does.
    fn definitions<'s>(
        &mut self,
        source: &Source,
        statements: impl Iterator<Item = (&'s TablePattern, &'s Location)>,
        excluded: &[TablePattern],
    ) -> Vec<(Arc<TableDef>, &'s Location)> {
        let (patterns, places): (Vec<_>, Vec<_>) = statements.unzip();
        let selection = Selection::new(patterns, excluded);
        let by_statement = coverage::chosen(&selection, &source.database, &source.tables);
        let mut chosen = BTreeMap::new();

        for (tables, at) in by_statement.into_iter().zip(places) {
            for table in tables {
                chosen.entry(&table.name).or_insert(at);
            }
        }
        source.describe(&Vec::from_iter(chosen)).unwrap_or_else(|error| {
            self.tell(
                Class::Warning,
                None,
                format!("The source's columns cannot be read. {error}"),
            );
            Vec::new()
        })
    }

    fn environment(&self) -> Environment {
        ogg_mapping::environment(self.checker.home, self.group.as_ref())
    }

    fn fault(&mut self, error: &MappingError, statement: &Location) {
        let (at, text) = (error.location().unwrap_or(statement), error.to_string());

        let class = match error {
            MappingError::Clause { problem, .. } if self.said.contains(problem) => return,
            // The Extract may leave the column out.
            MappingError::NoColumn { .. } => Class::MayStop,
            _ => Class::MustChange,
        };
        self.tell(
            class,
            Some(at),
            text.strip_prefix(&format!("{at}: ")).unwrap_or(&text).to_owned(),
        );
    }

    fn tell(&mut self, class: Class, at: Option<&Location>, text: String) {
        let finding = Finding::new(class, at.cloned(), text);

        if self.told.insert(finding.to_string()) {
            self.findings.push(finding);
        }
    }
}

impl Source {
    fn open(login: Login) -> Outcome<Self> {
        let mut admin = ogg_connectors::admin(&login)?;
        let (who, database) = (admin.who(), admin.database().clone());
        Ok(Self { login, who, database, tables: admin.tables()? })
    }

    fn describe<T: Copy>(&self, tables: &[(&TableName, T)]) -> Outcome<Vec<(Arc<TableDef>, T)>> {
        let mut definitions = Vec::new();

        for some in tables.chunks(TABLES_A_SNAPSHOT) {
            let request = SnapshotRequest { readers: 1, positioned: false };
            let mut snapshot = ogg_connectors::snapshot(&self.login, request)?;

            for &(name, label) in some {
                let described = snapshot.readers[0].describe(name)?;
                definitions.extend(described.map(|table| (table.definition, label)));
            }
        }
        Ok(definitions)
    }
}
