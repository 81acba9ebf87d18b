//! A copy of a schema of the same engine, from the server's own SHOW CREATE. No dump program is needed.

use std::collections::BTreeMap;

use ogg_core::names::TableName;

use super::{begin_plan, programs};
use crate::mysql::client::Client;
use crate::mysql::error::MyResult;
use crate::mysql::sql_text::{backticked, name_of, tokens};
use crate::{SchemaPlan, SchemaRequest, Step};

/// The mode in which definitions are shown whole, with backticks, and are read again.
pub const PLAIN_MODE: &str = "NO_ENGINE_SUBSTITUTION";

/// Where the source's databases are in the target.
pub struct Renames(pub BTreeMap<String, String>);

impl Renames {
    fn of(request: &SchemaRequest) -> Self {
        let placed =
            request.tables.iter().map(|it| (it.source.schema.clone(), it.target.schema.clone()));
        Self(placed.chain(request.renamed_schemas.clone()).collect())
    }

    pub fn schema<'a>(&'a self, source: &'a str) -> &'a str {
        self.0.get(source).map_or(source, String::as_str)
    }

    /// Renames each database that qualifies a name. `is_object` tells such a name from a column's,
    /// as a table can be called like its database.
    pub fn apply(&self, sql: &str, is_object: impl Fn(&TableName) -> bool) -> String {
        let tokens = Vec::from_iter(tokens(sql));

        let renamed = tokens.iter().enumerate().map(|(at, &token)| {
            match (self.0.get(&name_of(token)), &tokens[at + 1..]) {
                (Some(new), [".", name, ..])
                    if (at == 0 || tokens[at - 1] != ".")
                        && is_object(&TableName::new(name_of(token), name_of(name))) =>
                {
                    backticked(new)
                }
                _ => token.to_owned(),
            }
        });
        renamed.collect()
    }
}

/// A step's statements: a definition, in its database and under the mode that it was written for.
pub fn in_context(schema: &str, mode: &str, definition: &str) -> String {
    format!("USE {}; SET sql_mode = '{mode}'; {definition}", backticked(schema))
}

pub fn show_create(
    source: &mut Client,
    kind: &str,
    name: &TableName,
) -> MyResult<crate::mysql::client::Row> {
    let (schema, object) = (backticked(&name.schema), backticked(&name.table));
    Ok(source
        .execute(&format!("USE {schema}; SHOW CREATE {kind} {object}"))?
        .pop()
        .unwrap_or_default())
}

/// SHOW CREATE has a question mark for a default's characters of four bytes, and its raw bytes are no
/// text. Such a default is asked for in hex.
fn with_exact_defaults(
    source: &mut Client,
    table: &TableName,
    definition: &str,
    plan: &mut SchemaPlan,
) -> MyResult<String> {
    let mut tokens = Vec::from_iter(tokens(definition).map(str::to_owned));
    let mut column = String::new();

    for at in 3..tokens.len() {
        if tokens[at - 3..at] == ["\n", " ", " "] {
            column.clone_from(&tokens[at]);
        }
        if tokens[at - 2..at] != ["DEFAULT", " "]
            || !tokens[at].starts_with('\'')
            || !tokens[at].contains(['?', char::REPLACEMENT_CHARACTER])
        {
            continue;
        }
        // Without a row, only a column that takes NULL tells its default.
        let name = format!("{}.{}", backticked(&table.schema), backticked(&table.table));
        let default = source.execute(&format!(
            "SELECT charset(t.{column}), hex(default(t.{column}))
             FROM (SELECT 1) one LEFT JOIN {name} t ON 1 LIMIT 1"
        ))?;

        match default.first().filter(|row| !row.is_null(1)) {
            Some(row) => tokens[at] = format!("_{} x'{}'", row.text(0), row.text(1)),
            None => plan.omissions.push(format!(
                "The source shows the default of {table}.{} as {}, which may stand for other \
                 characters. If so, set it on the target.",
                name_of(&column),
                tokens[at]
            )),
        }
    }
    Ok(tokens.concat())
}

pub fn plan(
    source: &mut Client,
    target: &mut Client,
    request: &SchemaRequest,
) -> MyResult<SchemaPlan> {
    let (mut plan, is_new) =
        begin_plan(target, &Vec::from_iter(request.tables.iter().map(|it| &it.target)))?;
    let renames = Renames::of(request);
    source.execute(&format!("SET sql_mode = '{PLAIN_MODE}'"))?;

    let mut copier = programs::Copier::new(source, target, &renames, request)?;
    copier.sequences(&mut plan)?;

    for (placement, _) in request.tables.iter().zip(is_new).filter(|(_, is_new)| *is_new) {
        let (from, to) = (&placement.source, &placement.target);
        let definition = show_create(copier.source, "TABLE", from)?;
        let definition = with_exact_defaults(copier.source, from, definition.text(1), &mut plan)?;
        let definition = renames.apply(&definition, |_| true).replacen(
            &backticked(&from.table),
            &backticked(&to.table),
            1,
        );

        let sql = in_context(&to.schema, PLAIN_MODE, &definition);
        plan.before_rows.push(Step::new(format!("table {to}"), Some(to.clone()), sql));
        copier.triggers(placement, &mut plan)?;
    }
    if !request.tables_only {
        copier.routines_and_views(&mut plan)?;
    }
    copier.finish(&mut plan);
    plan.omissions.extend(programs::unseen(source, request)?);
    Ok(plan)
}
