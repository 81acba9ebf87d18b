//! TABLE and MAP statements, and their clauses.

use ogg_core::pattern::TablePattern;

use crate::catalogue;
use crate::error::{Location, SyntaxError};
use crate::file::{Settings, Statement};
use crate::suggest::did_you_mean;
use crate::switches::Switches;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableSpec {
    pub pattern: TablePattern,
    pub switches: Switches,
    pub at: Location,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MapSpec {
    pub source: TablePattern,
    pub target: TablePattern,
    pub switches: Switches,
    pub at: Location,
}

pub(crate) fn table(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let (group, switches) = (&mut settings.group, settings.switches.for_statement());
    statement.cursor.span_lines();
    let pattern = group.source_table(statement)?;

    let Some(trail) = group.trails.last_mut() else {
        return Err(statement.cursor.error(
            "A TABLE is written to the EXTTRAIL above it, and this one has none. Put a line \
             such as EXTTRAIL ./dirdat/aa before it.",
        ));
    };
    trail.tables.push(TableSpec { pattern, switches, at: statement.at.clone() });
    clauses(statement)
}

pub(crate) fn map(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let (group, switches) = (&mut settings.group, settings.switches.for_statement());
    statement.cursor.span_lines();
    let source = group.source_table(statement)?;

    refuse_clause(statement)?;
    statement.cursor.keyword(&["TARGET"])?;
    let target = table_name(statement)?;

    group.maps.push(MapSpec { source, target, switches, at: statement.at.clone() });
    clauses(statement)
}

pub(crate) fn table_name(statement: &mut Statement<'_, '_>) -> Result<TablePattern, SyntaxError> {
    let word = statement.cursor.peek().unwrap_or_default();
    let mut outside_quotes = word.split('"').step_by(2);

    // Taken as names, these would match nothing, and so lose a table in silence.
    let cause = if word.starts_with(['?', '#']) {
        "Variables and macros are not supported."
    } else if outside_quotes.any(|part| part.contains(['\'', '`', '“', '”', '‘', '’'])) {
        "Only plain double quotes can stand around a name."
    } else {
        return statement.cursor.parse("a table name");
    };
    Err(statement.cursor.error_ahead(format_args!(
        "{cause} Write the name out, as in public.orders or public.\"Order Lines\"."
    )))
}

/// Reads what follows the names in a TABLE or MAP, up to and including the semicolon.
fn clauses(statement: &mut Statement<'_, '_>) -> Result<(), SyntaxError> {
    refuse_clause(statement)?;
    let (cursor, name) = (&mut *statement.cursor, statement.name);
    let next = cursor.peek().unwrap_or_default();

    if cursor.accept_symbol(';') {
        Ok(())
    } else if cursor.is_done() || catalogue::find(next, statement.kind).is_some() {
        Err(cursor.error(format_args!("{name} must end with a semicolon. Add one.")))
    } else if next.eq_ignore_ascii_case("TARGET") {
        Err(cursor.error_ahead("TARGET is not supported here. Each MAP of Replicat takes one."))
    } else {
        let mut error = cursor.expected("a semicolon");
        error.text += &did_you_mean(next, catalogue::CLAUSES.split(' '));
        Err(error)
    }
}

fn refuse_clause(statement: &mut Statement<'_, '_>) -> Result<(), SyntaxError> {
    let Some(next) = statement.cursor.peek() else { return Ok(()) };

    match catalogue::CLAUSES.split(' ').find(|clause| clause.eq_ignore_ascii_case(next)) {
        Some(clause) => Err(statement.cursor.error_ahead(format_args!(
            "The {clause} clause of {} is not supported. Remove it if every row should be \
             replicated whole, into columns of the same name.",
            statement.name
        ))),
        None => Ok(()),
    }
}
