//! A plan made from the source's own definitions.
//!
//! They are first run in a database in memory. There SQLite itself shows what needs a table that is
//! left out or a function of the application's, and carries the new names of tables through.

use ogg_core::names::{TableName, quoted};
use rusqlite::Connection;

use super::Taken;
use crate::schema::left_out;
use crate::sqlite::catalog::{OWN_PREFIX, Schema};
use crate::sqlite::database::SCHEMA;
use crate::sqlite::error::{SqliteError, cause_of};
use crate::sqlite::sql_text::listed;
use crate::sqlite::versioning::STAMPING_PREFIX;
use crate::{Problem, Result, SchemaPlan, SchemaRequest, Step};

/// The tables that store a virtual table are made by it.
const OBJECTS: &str = r"
    SELECT type, name, tbl_name, sql FROM main.sqlite_master
    WHERE sql NOT NULL AND name NOT LIKE 'sqlite\_%' ESCAPE '\'
      AND tbl_name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')
    ORDER BY type <> 'table', type <> 'index', type <> 'view', rowid";

/// Applications keep the version of their schema in these.
const VERSION_PRAGMAS: [&str; 2] = ["user_version", "application_id"];

struct Object {
    kind: String,
    name: String,
    /// The table or view that it is, or is on.
    table: String,
    sql: String,
}

impl Object {
    fn all(connection: &Connection) -> Result<Vec<Self>> {
        let mut query = connection.prepare(OBJECTS)?;
        let objects = query.query_map([], |row| {
            Ok(Self { kind: row.get(0)?, name: row.get(1)?, table: row.get(2)?, sql: row.get(3)? })
        })?;
        Ok(objects.collect::<Result<_, _>>()?)
    }

    fn shown(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }

    fn is_ours(&self) -> bool {
        self.name.starts_with(OWN_PREFIX)
            || self.name.starts_with(STAMPING_PREFIX)
            || self.sql.contains(crate::checkpoint_table::MARKER_COLUMN)
    }
}

pub fn plan(source: &Connection, request: &SchemaRequest, taken: &Taken) -> Result<SchemaPlan> {
    let mut plan = SchemaPlan::default();
    let scratch = Connection::open_in_memory()?;
    let mut existing = Vec::new();

    rehearse(source, &scratch, request, &mut plan)?;
    rename(&scratch, request, &mut plan);

    for object in Object::all(&scratch)? {
        let table = TableName::new(SCHEMA, &object.table);
        let step = Step::new(object.shown(), Some(table.clone()), object.sql.clone());

        match object.kind.as_str() {
            "table" | "view" if taken.has(&object.name) => existing.push(object.shown()),
            _ if taken.has(&object.table) => {}
            _ if taken.has(&object.name) => plan.problems.push(Problem::new(
                format!("The name of {} is taken in the target.", object.shown()),
                "Rename what has it there.",
            )),
            "table" => {
                plan.before_rows.push(step);
                plan.created.push(table);
            }
            "index" => plan.indexes.push(step),
            "view" => plan.after_rows.push(Step { table: None, ..step }),
            _ => plan.after_rows.push(step),
        }
    }
    if !request.tables_only {
        plan.omissions.extend(left_out("as the target has its own", existing));
    }

    for pragma in VERSION_PRAGMAS.into_iter().filter(|_| taken.0.is_empty()) {
        let value: i64 = source.pragma_query_value(None, pragma, |row| row.get(0))?;
        let sql = format!("PRAGMA {pragma} = {value}");
        plan.after_rows.extend((value != 0).then(|| Step::new(pragma.to_owned(), None, sql)));
    }
    Ok(plan)
}

/// Makes in `scratch` all of the source's objects that the target is to have.
fn rehearse(
    source: &Connection,
    scratch: &Connection,
    request: &SchemaRequest,
    plan: &mut SchemaPlan,
) -> Result<()> {
    let schema = Schema::read(source)?;
    let mut chosen = std::collections::HashSet::new();

    for table in &request.tables {
        let stored =
            schema.table(&table.source).ok_or(SqliteError::NoTable(table.source.clone()))?;
        chosen.insert(stored.name.to_ascii_lowercase());
    }
    let mut objects = Object::all(source)?;
    objects.retain(|object| {
        let is_on_view = schema.table(&TableName::new(SCHEMA, &object.table)).is_none();
        let is_wanted = chosen.contains(&object.table.to_ascii_lowercase())
            || (is_on_view && !request.tables_only);
        is_wanted && !object.is_ours()
    });
    let mut unsupported = Vec::new();

    // A view may read one that was made after it, so views are judged once all are there.
    let (triggers, others): (Vec<_>, Vec<_>) = objects.iter().partition(|it| it.kind == "trigger");
    for object in &others {
        match scratch.execute_batch(&object.sql) {
            Ok(()) => {}
            Err(error) if object.kind == "table" && !object.sql.starts_with("CREATE VIRTUAL") => {
                plan.problems.push(Problem::new(
                    format!(
                        "OpenGG cannot create or write {}: {}.",
                        object.shown(),
                        cause_of(error)
                    ),
                    "Leave it out.",
                ));
            }
            Err(error) => plan
                .omissions
                .extend(left_out(&format!("for {}", cause_of(error)), [object.shown()])),
        }
    }
    for object in others.into_iter().filter(|it| it.kind == "view").chain(triggers) {
        let is_made = object.kind == "view" || scratch.execute_batch(&object.sql).is_ok();

        if !is_made || needs_missing_table(scratch, object) {
            scratch.execute_batch(&format!(
                "DROP {} IF EXISTS {}",
                object.kind,
                quoted(&object.name)
            ))?;
            unsupported.push(object.shown());
        }
    }
    plan.omissions.extend(left_out("as they need a table that is left out", unsupported));
    Ok(())
}

/// SQLite looks into a view or a trigger only as it prepares a statement that uses it.
fn needs_missing_table(scratch: &Connection, object: &Object) -> bool {
    let table = quoted(&object.table);
    let columns = scratch.prepare("SELECT name FROM pragma_table_info(?)").and_then(|mut query| {
        query.query_map([&object.table], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()
    });
    let each_column =
        listed(columns.unwrap_or_default().iter().map(|it| format!("{0} = {0}", quoted(it))));

    let uses = [
        format!("SELECT * FROM {table}"),
        format!("INSERT INTO {table} DEFAULT VALUES"),
        format!("UPDATE {table} SET {each_column}"),
        format!("DELETE FROM {table}"),
    ];
    uses.iter().any(|sql| {
        scratch.prepare(sql).is_err_and(|error| cause_of(error).starts_with("no such table"))
    })
}

fn rename(scratch: &Connection, request: &SchemaRequest, plan: &mut SchemaPlan) {
    for table in
        request.tables.iter().filter(|it| !it.source.table.eq_ignore_ascii_case(&it.target.table))
    {
        let sql = format!(
            "ALTER TABLE {} RENAME TO {}",
            quoted(&table.source.table),
            quoted(&table.target.table)
        );

        plan.problems.extend(scratch.execute_batch(&sql).err().map(|error| {
            let cause =
                format!("{} cannot become {}: {}.", table.source, table.target, cause_of(error));
            Problem::new(cause, "Create the target's table yourself.")
        }));
    }
}
