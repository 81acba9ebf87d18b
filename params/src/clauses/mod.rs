//! TABLE and MAP statements, and their clauses.
//!
//! Only their form is checked here. Names and types are checked by `ogg-mapping`, against each
//! definition of a table, so whatever can fail there keeps its `Location`.

mod columns;
mod conflicts;
pub(crate) mod errors;
mod events;
mod filters;
mod others;
mod scan;
mod sql;

use std::fmt;
use std::sync::Arc;

pub use columns::{Assignment, ColumnChoice, ColumnMap, ColumnMatch};
pub use conflicts::{ColumnSet, ConflictRules, Method, Resolution};
pub use events::EventAction;
pub use filters::Filter;
use ogg_core::pattern::TablePattern;
pub use scan::Located;
pub(crate) use scan::table_name;
pub use sql::{Frequency, OnError, SqlExec, SqlTiming, StandaloneSql};

use crate::catalogue::{self, FileKind};
use crate::error::{Location, SyntaxError};
use crate::error_rules::ErrorRules;
use crate::file::{Settings, Statement};
use crate::statement::with_syntax;
use crate::suggest::did_you_mean;
use crate::switches::Switches;

pub(crate) use {columns::column_match, sql::standalone as standalone_sql};

const COMMON_CLAUSES: [&str; 13] = [
    "TARGET",
    "COLMAP",
    "KEYCOLS",
    "COLS",
    "COLSEXCEPT",
    "WHERE",
    "FILTER",
    "SQLEXEC",
    "EVENTACTIONS",
    "TRIMSPACES",
    "NOTRIMSPACES",
    "TRIMVARSPACES",
    "NOTRIMVARSPACES",
];
const TABLE_CLAUSES: [&str; 2] = ["TOKENS", "GETBEFORECOLS"];
const MAP_CLAUSES: [&str; 11] = [
    "COMPARECOLS",
    "RESOLVECONFLICT",
    "INSERTALLRECORDS",
    "NOINSERTALLRECORDS",
    "EXCEPTIONSONLY",
    "MAPEXCEPTION",
    "REPERROR",
    "HANDLECOLLISIONS",
    "NOHANDLECOLLISIONS",
    "INSERTMISSINGUPDATES",
    "NOINSERTMISSINGUPDATES",
];

/// What follows a clause's name, for the error of one that is written otherwise.
fn syntax_of(clause: &str) -> Option<&'static str> {
    Some(match clause {
        "COLMAP" => "([USEDEFAULTS,] column = value, ...)",
        "KEYCOLS" | "COLS" | "COLSEXCEPT" => "(column, ...)",
        "WHERE" => "(condition)",
        "FILTER" => "([{ON | IGNORE} {INSERT | UPDATE | DELETE},] condition [, RAISEERROR n])",
        "TOKENS" => "(name = value, ...)",
        "SQLEXEC" => {
            "({ID name, QUERY 'sql' | SPNAME routine}, {PARAMS (name = value, ...) | NOPARAMS})"
        }
        "EVENTACTIONS" => "(action, ...)",
        "GETBEFORECOLS" | "COMPARECOLS" => conflicts::COLUMN_SETS,
        "RESOLVECONFLICT" => conflicts::RESOLUTIONS,
        "REPERROR" => "(error, response)",
        _ => return None,
    })
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableSpec {
    pub pattern: TablePattern,
    /// The name that the table has in the trail, if not its own.
    pub target: Option<TablePattern>,
    pub clauses: Arc<Clauses>,
    pub switches: Switches,
    pub at: Location,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MapSpec {
    pub source: TablePattern,
    pub target: TablePattern,
    pub clauses: Arc<Clauses>,
    pub switches: Switches,
    pub errors: ErrorRules,
    /// EXCEPTIONSONLY: it takes only the rows that another MAP of its source fails on.
    pub exceptions_only: bool,
    /// MAPEXCEPTION
    pub exceptions: Option<Arc<MapSpec>>,
    pub at: Location,
}

/// Shown in one canonical spelling, which is empty for a statement with no clause.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Clauses {
    pub column_map: Option<ColumnMap>,
    /// The COLMATCH rules above the statement.
    pub column_matches: Arc<[ColumnMatch]>,
    /// KEYCOLS, which names columns of the output.
    pub key: Option<Vec<Located<ogg_expression::Name>>>,
    pub columns: Option<ColumnChoice>,
    /// WHERE and FILTER. A change must pass them all.
    pub filters: Vec<Filter>,
    pub tokens: Vec<Assignment>,
    pub sql: Vec<SqlExec>,
    pub events: Vec<EventAction>,
    pub conflicts: ConflictRules,
}

/// What a file has besides the statements that its group keeps.
#[derive(Default)]
pub(crate) struct ClauseSettings {
    column_matches: Arc<[ColumnMatch]>,
    pub standalone: Vec<StandaloneSql>,
    /// The TABLE statements of a Replicat.
    pub watched: Vec<TableSpec>,
}

/// A statement as far as it has been read.
struct Draft {
    is_map: bool,
    is_exception: bool,
    source: TablePattern,
    target: Option<TablePattern>,
    clauses: Clauses,
    switches: Switches,
    errors: ErrorRules,
    exceptions_only: bool,
    exceptions: Option<Arc<MapSpec>>,
}

pub(crate) fn table(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let homeless = statement.cursor.error(
        "A TABLE is written to the EXTTRAIL above it, and this one has none. Put a line such as \
         EXTTRAIL ./dirdat/aa before it.",
    );
    let Draft { source, target, clauses, switches, .. } = Draft::read(settings, statement)?;
    let at = statement.at.clone();
    let spec = TableSpec { pattern: source, target, clauses: clauses.into(), switches, at };

    match (statement.kind, settings.group.trails.last_mut()) {
        (FileKind::Replicat, _) if spec.clauses.events.is_empty() => {
            statement.ignored("TABLE", "A Replicat takes it only for its EVENTACTIONS.");
        }
        (FileKind::Replicat, _) => settings.clauses.watched.push(spec),
        (_, Some(trail)) => trail.tables.push(spec),
        (_, None) => statement.refuse(homeless),
    }
    Ok(())
}

pub(crate) fn map(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let spec = Draft::read(settings, statement)?.into_map(statement)?;
    settings.group.maps.push(spec);
    Ok(())
}

impl Draft {
    /// Reads up to and including the semicolon.
    fn read(
        settings: &mut Settings,
        statement: &mut Statement<'_, '_>,
    ) -> Result<Self, SyntaxError> {
        statement.cursor.span_lines();
        let source = settings.group.source_table(statement)?;
        let column_matches = settings.clauses.column_matches.clone();
        let clauses = Clauses { column_matches, ..Clauses::default() };

        let mut draft = Self::new(source, clauses, settings.switches.for_statement());
        draft.is_map = statement.name == "MAP";
        draft.errors = settings.errors.clone();
        let mut broken = None;

        while !statement.cursor.accept_symbol(';') {
            let start = *statement.cursor;
            let Err(error) = draft.read_clause(statement) else { continue };
            statement.notes.faults.extend(broken.replace(error));

            if !scan::skip_clause(statement, start) {
                break;
            }
        }
        // What is left of the statement would only give errors that are none.
        broken.map_or(Ok(()), Err)?;

        events::check(&draft.clauses, statement);
        sql::add_database_functions(&mut draft.clauses);
        Ok(draft)
    }

    fn new(source: TablePattern, clauses: Clauses, switches: Switches) -> Self {
        Self {
            is_map: true,
            is_exception: false,
            source,
            target: None,
            clauses,
            switches,
            errors: ErrorRules::default(),
            exceptions_only: false,
            exceptions: None,
        }
    }

    fn keywords(&self) -> Vec<&'static str> {
        [&COMMON_CLAUSES[..], if self.is_map { &MAP_CLAUSES[..] } else { &TABLE_CLAUSES }].concat()
    }

    fn read_clause(&mut self, statement: &mut Statement<'_, '_>) -> Result<(), SyntaxError> {
        let Some(keyword) = statement.cursor.accept_any(&self.keywords()) else {
            return if others::pass_over(statement)? { Ok(()) } else { Err(self.stray(statement)) };
        };
        statement.notes.clauses.push(keyword);
        self.read_known(keyword, statement).map_err(|error| match syntax_of(keyword) {
            Some(syntax) => with_syntax(error, &format!("{keyword} {syntax}")),
            None => error,
        })
    }

    fn read_known(
        &mut self,
        keyword: &'static str,
        statement: &mut Statement<'_, '_>,
    ) -> Result<(), SyntaxError> {
        let twice = statement.cursor.error(format_args!(
            "The statement has such a clause as {keyword} already. Join the two."
        ));
        let clauses = &mut self.clauses;

        let is_repeated = match keyword {
            "TARGET" => self.target.replace(table_name(statement)?).is_some(),
            "COLMAP" => clauses.column_map.replace(ColumnMap::read(statement)?).is_some(),
            "KEYCOLS" => clauses.key.replace(columns::names(statement)?).is_some(),
            "COLS" | "COLSEXCEPT" => {
                clauses.columns.replace(ColumnChoice::read(keyword, statement)?).is_some()
            }
            "MAPEXCEPTION" if !self.is_exception => {
                let spec = self.read_exceptions(statement)?;
                self.exceptions.replace(spec.into()).is_some()
            }
            "MAPEXCEPTION" => true,
            _ => self.read_repeatable(keyword, statement).map(|()| false)?,
        };
        if is_repeated { Err(twice) } else { Ok(()) }
    }

    fn read_repeatable(
        &mut self,
        keyword: &'static str,
        statement: &mut Statement<'_, '_>,
    ) -> Result<(), SyntaxError> {
        let clauses = &mut self.clauses;

        match keyword {
            "WHERE" | "FILTER" => clauses.filters.push(Filter::read(statement, self.is_map)?),
            "TOKENS" => clauses.tokens.extend(columns::assignments(statement, "a token")?),
            "SQLEXEC" => sql::add_clause(&mut clauses.sql, statement)?,
            "EVENTACTIONS" => clauses.events.extend(events::read(statement)?),
            "REPERROR" => errors::read_rule(&mut self.errors, statement.cursor)?,
            "HANDLECOLLISIONS"
            | "NOHANDLECOLLISIONS"
            | "INSERTMISSINGUPDATES"
            | "NOINSERTMISSINGUPDATES" => errors::set_switch(&mut self.errors, keyword),
            "GETBEFORECOLS" | "COMPARECOLS" => clauses.conflicts.read_column_sets(statement)?,
            "RESOLVECONFLICT" => clauses.conflicts.read_resolutions(statement)?,
            "EXCEPTIONSONLY" => self.exceptions_only = true,
            switch => self.switches.set(switch),
        }
        Ok(())
    }

    fn read_exceptions(&self, statement: &mut Statement<'_, '_>) -> Result<MapSpec, SyntaxError> {
        let mut draft = Self::new(self.source.clone(), Clauses::default(), Switches::default());
        (draft.is_exception, draft.exceptions_only) = (true, true);

        scan::list(statement, |statement| draft.read_clause(statement))?;
        sql::add_database_functions(&mut draft.clauses);
        draft.into_map(statement)
    }

    fn into_map(self, statement: &Statement<'_, '_>) -> Result<MapSpec, SyntaxError> {
        let Self { source, target, clauses, switches, errors, exceptions_only, exceptions, .. } =
            self;
        let target = target.ok_or_else(|| {
            statement.cursor.error("A MAP needs a TARGET. Add one, such as: TARGET public.*")
        })?;
        let (clauses, at) = (clauses.into(), statement.at.clone());

        // The rules of a MAP hold for its MAPEXCEPTION too, wherever they stand in it.
        let exceptions = exceptions.map(|spec| {
            Arc::new(MapSpec { errors: errors.then(&spec.errors), ..MapSpec::clone(&spec) })
        });
        Ok(MapSpec { source, target, clauses, switches, errors, exceptions_only, exceptions, at })
    }

    /// The error for what stands where a clause should.
    fn stray(&self, statement: &Statement<'_, '_>) -> SyntaxError {
        let (cursor, name) = (&*statement.cursor, statement.name);
        let next = cursor.peek().unwrap_or_default();
        let mut foreign = TABLE_CLAUSES.iter().chain(&MAP_CLAUSES);
        let is_parameter = catalogue::find(next, statement.kind).is_some();

        if is_parameter
            && cursor.follows_comma()
            && !["TABLE", "MAP"].contains(&&*next.to_uppercase())
        {
            cursor.error_ahead(format_args!(
                "{next} is a parameter, and no clause. Put it on a line of its own, outside {name}."
            ))
        } else if cursor.is_done() || is_parameter {
            cursor.error(format_args!("{name} must end with a semicolon. Add one."))
        } else if let Some(clause) = foreign.find(|it| it.eq_ignore_ascii_case(next)) {
            let home = if self.is_map { "TABLE" } else { "MAP" };
            cursor.error_ahead(format_args!("{clause} is a clause of {home}, not of {name}."))
        } else {
            let mut error = cursor.expected("a clause or a semicolon");
            error.text += &did_you_mean(next, self.keywords().into_iter().chain(others::names()));
            error
        }
    }
}

impl TableSpec {
    /// Whether it writes every change of its tables to the trail, under their own names and shapes.
    pub fn is_plain(&self) -> bool {
        let Switches { truncates, replicates, update_befores, duplicate_targets, .. } =
            self.switches;
        let idle = Switches {
            truncates,
            replicates,
            update_befores,
            duplicate_targets,
            ..Switches::default()
        };
        let Clauses { key, events, .. } = &*self.clauses;

        self.target.is_none()
            && self.switches == idle
            && key.is_none()
            && events.is_empty()
            && self.clauses.shaping().next().is_none()
    }
}

impl Clauses {
    /// Those that decide which rows and values arrive, in their canonical spelling.
    pub fn shaping(&self) -> impl Iterator<Item = String> {
        let matches = self.column_matches.iter().map(ToString::to_string);
        let columns = self.columns.iter().map(ToString::to_string);
        let filters = self.filters.iter().map(ToString::to_string);
        let sql = self.sql.iter().map(ToString::to_string);

        matches
            .chain(columns)
            .chain(sql)
            .chain(filters)
            .chain(self.column_map.iter().map(ToString::to_string))
    }
}

impl fmt::Display for Clauses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut all: Vec<_> = self.shaping().collect();
        all.extend(self.key.iter().map(|key| scan::spell("KEYCOLS", key)));
        all.extend((!self.tokens.is_empty()).then(|| scan::spell("TOKENS", &self.tokens)));
        all.extend((!self.events.is_empty()).then(|| scan::spell("EVENTACTIONS", &self.events)));

        f.write_str(&all.join(", "))
    }
}
