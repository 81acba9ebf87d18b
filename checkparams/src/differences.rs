//! Where a file that OpenGG takes still runs otherwise than under GoldenGate, on purpose.
//!
//! Each difference is told once for a file, at the first statement that it bears on.

use ogg_core::names::NameCase;
use ogg_core::pattern::TablePattern;
use ogg_params::{Class, Clauses, Discards, Finding, GroupParams, Location};

const TRUNCATE: &str = "Replicat stops at a TRUNCATE, which GoldenGate drops. Put GETTRUNCATES or \
                        IGNORETRUNCATES above the MAP.";
const SURPLUS_COLUMN: &str = "Replicat stops at a source column that the target lacks, which \
                              GoldenGate drops. COLMAP (USEDEFAULTS) drops it here too.";
const MISFIT: &str = "Replicat stops at a value that the target would round or cut. After a DBLOGIN \
                      to the source, CHECKPARAMS names the columns.";
const UNLOGGED: &str = "The group stops if a filter needs a column that the source does not log, \
                        where GoldenGate discards the row. Run ADD TRANDATA with ALLCOLS.";
const CROSSING: &str = "An update that moves a row into or out of the filter becomes an insert or a \
                        delete, so the target stays equal to the filtered source.";
const UNCAPTURED: &str = "Extract stops if a table that is named outright has no TRANDATA.";
const UNTRUSTED: &str = "The remote Manager takes trails only from its peers. Run ADD PEER there, and \
                         ADD RMTHOST here.";
const NAMED: &str = "A table that is named outright is replicated although an exclusion matches it. \
                     GoldenGate leaves it out, so remove the statement if that is meant.";

/// A TABLE or a MAP.
struct Statement<'a> {
    source: &'a TablePattern,
    clauses: &'a Clauses,
    excluded: &'a [TablePattern],
    at: &'a Location,
}

pub fn find(params: &GroupParams) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut tell = |class, text: &str, places: Vec<&Location>| {
        let others = match places.len() {
            0 | 1 => String::new(),
            2 => " This holds for one more statement.".to_owned(),
            count => format!(" This holds for {} more statements.", count - 1),
        };
        findings.extend(
            places.first().map(|&at| Finding::new(class, at.clone(), text.to_owned() + &others)),
        );
    };

    let statements: Vec<_> = match params {
        GroupParams::Replicat(params) => {
            let maps = || params.maps.iter().filter(|map| !map.exceptions_only);
            let undecided = maps().filter(|map| map.switches.truncates.is_none());
            let unmapped = maps().filter(|map| map.clauses.column_map.is_none());

            tell(Class::MayStop, TRUNCATE, undecided.map(|map| &map.at).collect());
            tell(Class::MayStop, SURPLUS_COLUMN, unmapped.map(|map| &map.at).collect());
            tell(Class::MayStop, MISFIT, maps().map(|map| &map.at).take(1).collect());

            let excluded = &params.excluded;
            maps()
                .map(|map| Statement {
                    source: &map.source,
                    clauses: &map.clauses,
                    excluded,
                    at: &map.at,
                })
                .collect()
        }
        GroupParams::Extract(params) => {
            let remote = params.trails.iter().filter(|trail| trail.remote.is_some());
            tell(Class::MayStop, UNTRUSTED, remote.map(|trail| &trail.at).collect());

            let tables = params.trails.iter().flat_map(|trail| {
                let excluded = &trail.excluded;
                trail.tables.iter().map(|it| Statement {
                    source: &it.pattern,
                    clauses: &it.clauses,
                    excluded,
                    at: &it.at,
                })
            });
            if params.login != Default::default() {
                let named = tables.clone().filter(|table| !table.source.has_wildcard());
                tell(Class::MayStop, UNCAPTURED, named.map(|table| table.at).collect());
            }
            tables.collect()
        }
    };
    let such_as = |test: fn(&Statement<'_>) -> bool| {
        statements.iter().filter(|it| test(it)).map(|it| it.at).collect()
    };
    tell(Class::MayStop, UNLOGGED, such_as(|it| !it.clauses.filters.is_empty()));
    tell(
        Class::Warning,
        CROSSING,
        such_as(|it| it.clauses.filters.iter().any(|it| it.tests_all_operations())),
    );
    tell(Class::Warning, NAMED, such_as(is_named_and_excluded));
    findings.extend(missing_discard_folder(params));
    findings
}

/// A site's files name the folders of its old host.
fn missing_discard_folder(params: &GroupParams) -> Option<Finding> {
    let GroupParams::Replicat(params) = params else { return None };
    let Discards::Named { path, .. } = &params.discards else { return None };
    path.parent().filter(|folder| folder.is_absolute() && !folder.is_dir())?;

    let text = format!(
        "The folder of DISCARDFILE {} does not exist. Create it, or name a file in ./dirrpt.",
        path.display()
    );
    Some(Finding::new(Class::MustChange, None, text))
}

fn is_named_and_excluded(Statement { source, excluded, .. }: &Statement<'_>) -> bool {
    let case = NameCase::Ignored;
    let database = source.database.as_ref().map(|it| it.spell("*", case)).unwrap_or_default();

    source
        .exact(case)
        .is_some_and(|name| excluded.iter().any(|it| it.matches(&database, &name, case)))
}
