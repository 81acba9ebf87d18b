//! The statements that leave tables out, and SOURCECATALOG, which completes their names.

use ogg_core::pattern::TablePattern;

use crate::clauses::table_name;
use crate::error::SyntaxError;
use crate::file::{Settings, Statement};
use crate::groups::GroupSettings;

pub(crate) fn source_catalog(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    settings.group.catalog = statement.cursor.peek().map(str::to_owned);

    match statement.name {
        "NOSOURCECATALOG" => Ok(()),
        _ => crate::globals::single_name(statement).map(drop),
    }
}

/// Below a trail, an exclusion holds for that trail alone.
pub(crate) fn exclude(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let group = &mut settings.group;

    let pattern = match statement.name {
        "SCHEMAEXCLUDE" => group.in_catalog(all_of(statement, "a schema", ".*")?),
        "CATALOGEXCLUDE" => all_of(statement, "a database", ".*.*")?,
        _ => group.source_table(statement)?,
    };
    if statement.cursor.accept("NORENAME") {
        statement.ignored("NORENAME", "A table is judged by the name that it has at each change.");
    }
    group.trails.last_mut().map_or(&mut group.excluded, |trail| &mut trail.excluded).push(pattern);
    Ok(())
}

fn all_of(
    statement: &mut Statement<'_, '_>,
    what: &str,
    wildcards: &str,
) -> Result<TablePattern, SyntaxError> {
    let name = statement.cursor.word(what)?;

    format!("{name}{wildcards}").parse().map_err(|_| {
        statement.cursor.error(format_args!("{} takes {what}. Name no table.", statement.name))
    })
}

impl GroupSettings {
    pub fn source_table(
        &self,
        statement: &mut Statement<'_, '_>,
    ) -> Result<TablePattern, SyntaxError> {
        Ok(self.in_catalog(table_name(statement)?))
    }

    fn in_catalog(&self, pattern: TablePattern) -> TablePattern {
        // A name that has three parts already does not parse with a fourth.
        let qualified = |catalog| format!("{catalog}.{pattern}").parse().ok();
        self.catalog.as_ref().and_then(qualified).unwrap_or(pattern)
    }
}
