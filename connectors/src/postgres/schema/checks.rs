//! Everything that would stop a replication later, found before anything is changed.

use std::collections::BTreeSet;

use ogg_core::login::Login;
use ogg_core::names::{TableName, quoted_if_needed};

use super::archive::Entry;
use super::facts::{Choice, Source, Target};
use super::like::shown;
use crate::postgres::admin::{check_logging, trandata::Publication};
use crate::postgres::apply::{PostgresFill, become_replica, replica_role_grant};
use crate::postgres::client::{Client, Purpose, Row};
use crate::postgres::error::{PgError, PgResult};
use crate::postgres::{PUBLICATION, catalog, cutover};
use crate::{Fill, Problem, Result, SchemaPlan, SchemaRequest};

/// Extract keeps one slot, and a snapshot borrows another.
const ROOM: &str = "
    SELECT current_setting('max_replication_slots')::int - count(*)
               >= CASE WHEN bool_or(database = current_database()) THEN 1 ELSE 2 END,
           current_setting('max_wal_senders')::int >= 2,
           has_database_privilege(current_database(), 'CREATE')
    FROM pg_replication_slots";

const SOURCE_TABLES: &str = "
    SELECT n.nspname, c.relname, pg_get_userbyid(c.relowner),
           pg_has_role(c.relowner, 'USAGE') OR c.oid IN (
               SELECT prrelid FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $2),
           has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'),
           row_security_active(c.oid),
           (SELECT extname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
            WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e'),
           NOT EXISTS (SELECT FROM pg_attribute
                       WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '')
    FROM json_to_recordset($1) AS named (schema name, \"table\" name)
    JOIN pg_namespace n ON n.nspname = named.schema
    JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = named.table";

/// Whether each table exists, whether its schema does, and whether this login could make what is not.
const TARGET_TABLES: &str = "
    SELECT named.schema, named.table, c.oid IS NOT NULL, n.oid IS NOT NULL,
           coalesce(has_schema_privilege(n.oid, 'CREATE') AND has_schema_privilege(n.oid, 'USAGE'),
                    has_database_privilege(current_database(), 'CREATE'))
    FROM json_to_recordset($1) AS named (schema name, \"table\" name)
    LEFT JOIN pg_namespace n ON n.nspname = named.schema
    LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = named.table";

const DATABASE: &str = "
    SELECT pg_encoding_to_char(encoding),
           coalesce(to_json(d) ->> 'datlocale', to_json(d) ->> 'daticulocale', datcollate),
           (SELECT string_agg(DISTINCT split_part(setting, '=', 1), ', ')
            FROM pg_db_role_setting, unnest(setconfig) AS setting WHERE setdatabase = d.oid)
    FROM pg_database d WHERE datname = current_database()";

/// A server that was cloned shares all else with its original.
const IDENTITY: &str = "
    SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), current_setting('port'), current_database())";

/// Only a superuser can make these.
const PRIVILEGED_KINDS: [&str; 7] = [
    "ACCESS METHOD",
    "FOREIGN DATA WRAPPER",
    "OPERATOR CLASS",
    "OPERATOR FAMILY",
    "PROCEDURAL LANGUAGE",
    "TEXT SEARCH PARSER",
    "TEXT SEARCH TEMPLATE",
];

fn missing_right(cause: String, grant: String) -> Problem {
    Problem::new(cause, format!("Have an administrator run: {grant};"))
}

/// The error as a problem, unless it is one of the connection.
fn problem_of<T>(outcome: Result<T, impl Into<crate::Error>>) -> Result<Option<Problem>> {
    match outcome.map_err(Into::into) {
        Err(error) if error.is_passing() => Err(error),
        outcome => Ok(outcome.err().map(Problem::of)),
    }
}

fn create_on_database(client: &Client) -> String {
    let database = quoted_if_needed(&client.database.name);
    format!("GRANT CREATE ON DATABASE {database} TO {}", client.role())
}

pub fn of_source(client: &mut Client, login: &Login, tables: &[TableName]) -> Result<Vec<Problem>> {
    let (user, role) = (client.user.clone(), client.role());
    let mut problems = Vec::from_iter(problem_of(check_logging(client))?);
    let room = client.query_one(ROOM, &[])?;

    problems.extend(Client::connect(login, Purpose::Replication).err().map(Problem::of));
    problems.extend(problem_of(cutover::marker_table(client))?);
    if !room.flag(0) || !room.flag(1) {
        problems.push(Problem::new(
            "The source has no room for two more replication slots and their senders.",
            "Drop slots that are not in use, or raise max_replication_slots and max_wal_senders and restart.",
        ));
    }
    match Publication::find(client)? {
        Some(publication) => problems.extend(problem_of(publication.require_ownership(client))?),
        None if room.flag(2) => {}
        None => problems.push(missing_right(
            format!("{user} may not create publication {PUBLICATION} in the source."),
            create_on_database(client),
        )),
    }

    let rows =
        client.query(SOURCE_TABLES, &[&serde_json::json!(tables).to_string(), PUBLICATION])?;
    let name = |row: &Row| TableName::new(row.text(0), row.text(1));
    let those = |test: &dyn Fn(&Row) -> bool| {
        crate::schema::listed(rows.iter().filter(|row| test(row)).map(|row| name(row).to_string()))
    };

    let owners: BTreeSet<_> =
        rows.iter().filter(|row| !row.flag(3)).map(|row| row.text(2)).collect();
    for owner in owners {
        let tables = those(&|row| !row.flag(3) && row.text(2) == owner).unwrap_or_default();
        problems.push(missing_right(
            format!("Only their owner can have the changes of {tables} logged, and {user} is not."),
            format!("GRANT {} TO {role}", quoted_if_needed(owner)),
        ));
    }
    for row in rows.iter().filter(|row| row.flag(3) && !row.flag(4)) {
        let (schema, table) = (quoted_if_needed(row.text(0)), name(row));
        problems.push(missing_right(
            format!("{user} may not read table {table}."),
            format!("GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT SELECT ON {table} TO {role}"),
        ));
    }
    problems.extend(those(&|row| row.flag(5)).map(|tables| {
        let cause = format!("Row security would hide rows of {tables} from {user}.");
        missing_right(cause, format!("ALTER ROLE {role} BYPASSRLS"))
    }));
    problems.extend(those(&|row| !row.text(6).is_empty()).map(|tables| {
        Problem::new(
            format!("An extension makes and fills {tables} by itself."),
            "EXCLUDE such tables, and copy any rows of your own in them separately.",
        )
    }));
    problems.extend(those(&|row| row.flag(7)).map(|tables| {
        Problem::new(
            format!("There is no column to replicate in {tables}, as none takes a value."),
            "Add a column, or EXCLUDE such tables.",
        )
    }));
    Ok(problems)
}

pub fn of_target(client: &mut Client, login: &Login, tables: &[TableName]) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();

    if client.query_one("SHOW transaction_read_only", &[])?.text(0) == "on" {
        problems.push(Problem::new(
            "The target is a standby, or read-only for this login.",
            "Name the primary, or turn default_transaction_read_only off.",
        ));
    }
    let checkpoints = catalog::default_checkpoint_table(client)?;
    let ledger = TableName::new(&checkpoints.schema, crate::ledger::LEDGER_TABLE);
    let all: Vec<_> = tables.iter().chain([&checkpoints, &ledger]).collect();
    let rows = client.query(TARGET_TABLES, &[&serde_json::json!(all).to_string()])?;

    let refused = rows.iter().filter(|row| !row.flag(2) && !row.flag(4));
    for (schema, exists) in refused.map(|row| (row.text(0), row.flag(3))).collect::<BTreeSet<_>>() {
        let schema = quoted_if_needed(schema);
        problems.push(missing_right(
            format!("{} may not create tables in schema {schema} of the target.", client.user),
            match exists {
                true => format!("GRANT USAGE, CREATE ON SCHEMA {schema} TO {}", client.role()),
                false => create_on_database(client),
            },
        ));
    }

    let existing: Vec<_> = rows.iter().filter(|row| row.flag(2)).collect();
    if !existing.is_empty() {
        let mut fill = PostgresFill::connect(login)?;

        for row in existing {
            problems.extend(problem_of(fill.describe(&TableName::new(row.text(0), row.text(1))))?);
        }
    }
    Ok(problems)
}

/// What keeps the target from making these objects, or Replicat from writing to them afterwards.
pub fn of_objects(
    client: &mut Client,
    source: &Source,
    target: &Target,
    entries: &[&Entry],
) -> PgResult<Vec<Problem>> {
    let mut problems = Vec::new();
    let by_superuser = |entry: &Entry| {
        let cause = format!("Only a superuser can create {} in the target.", shown(entry));
        Problem::new(cause, "Have one create it there first.")
    };

    for entry in entries {
        let in_c = entry.kind == "FUNCTION" && entry.sql.contains("\n    LANGUAGE c");
        let is_privileged = match (entry.kind.as_str(), target.extensions.get(&entry.name)) {
            ("EXTENSION", Some(trusted)) => !trusted,
            ("EXTENSION", None) => {
                problems.push(Problem::new(
                    format!("The target's server does not have extension {}.", entry.name),
                    "Install its package there.",
                ));
                false
            }
            (kind, _) => in_c || PRIVILEGED_KINDS.contains(&kind),
        };
        problems.extend((is_privileged && !target.is_superuser).then(|| by_superuser(entry)));

        let roles = source.objects.get(&entry.object).into_iter().flat_map(|object| &object.roles);
        for role in roles.filter(|&role| !target.roles.contains_key(role)) {
            let role = quoted_if_needed(role);
            problems.push(Problem::new(
                format!("The target has no role {role}, which {} names.", shown(entry)),
                format!("Run CREATE ROLE {role}; on the target."),
            ));
        }
    }

    let of_database = entries.iter().find(|it| ["SCHEMA", "EXTENSION"].contains(&&*it.kind));
    if let Some(entry) = of_database.filter(|_| !target.may_create) {
        let cause = format!("{} may not create {} in the target.", target.user, shown(entry));
        problems.push(missing_right(cause, create_on_database(client)));
    }

    let mut parts =
        entries.iter().filter_map(|entry| Some((entry, source.chosen_table_of(entry)?)));
    if let Some((_, table)) = parts.clone().find(|(_, table)| table.forces_row_security)
        && !target.bypasses_row_security
    {
        problems.push(missing_right(
            format!(
                "Row security on {} would hide the target's rows from {}.",
                table.name, target.user
            ),
            format!("ALTER ROLE {} BYPASSRLS", client.role()),
        ));
    }

    // A table that this login may not read yet is not in the dump.
    let unread = source.tables.values().filter(|it| it.choice == Choice::Chosen && !it.readable);
    let unread = unread.filter(|table| table.reacts).map(|table| &table.name).min();
    let reacting = parts.find(|(entry, _)| reacts(entry)).map(|(entry, _)| shown(entry));

    if let Some(object) =
        reacting.or_else(|| unread.map(|table| format!("a trigger or foreign key on {table}")))
        && !become_replica(client)?
    {
        problems.push(missing_right(
            format!(
                "The target will have {object}. It must not run for replicated rows, and {} may not switch it off.",
                target.user
            ),
            replica_role_grant(client),
        ));
    }
    Ok(problems)
}

/// Whether it would act on a row that is written, other than by a check that can wait for the commit.
fn reacts(entry: &Entry) -> bool {
    let has = |words: &str| entry.sql.contains(words);

    match entry.kind.as_str() {
        "TRIGGER" | "RULE" => true,
        "FK CONSTRAINT" => !has(" DEFERRABLE") || has(" ON DELETE ") || has(" ON UPDATE "),
        _ => false,
    }
}

/// Two addresses may lead to one database.
pub fn of_sameness(
    source: &mut Client,
    target: &mut Client,
    request: &SchemaRequest,
) -> PgResult<Option<Problem>> {
    let Some(staying) = request.tables.iter().find(|table| table.source == table.target) else {
        return Ok(None);
    };
    let (from, to) = (source.query_one(IDENTITY, &[])?, target.query_one(IDENTITY, &[])?);

    Ok((from.text(0) == to.text(0)).then(|| Problem::own_source(&staying.source)))
}

/// What belongs to the databases themselves, which are not ours to make.
pub fn of_databases(
    source: &mut Client,
    target: &mut Client,
    plan: &mut SchemaPlan,
) -> Result<(), PgError> {
    let (from, to) = (source.query_one(DATABASE, &[])?, target.query_one(DATABASE, &[])?);

    if from.text(0) != to.text(0) && !["UTF8", "SQL_ASCII"].contains(&to.text(0)) {
        plan.problems.push(Problem::new(
            format!(
                "The target's encoding, {}, cannot hold all text in {}.",
                to.text(0),
                from.text(0)
            ),
            "Create the target database with ENCODING 'UTF8'.",
        ));
    }
    if from.text(1) != to.text(1) {
        let (from, to) = (from.text(1), to.text(1));
        plan.omissions.push(format!("The source sorts text by {from}, and the target by {to}."));
    }
    if !from.text(2).is_empty() && from.text(2) != to.text(2) {
        plan.omissions.push(format!("Left out: the database's own settings of {}.", from.text(2)));
    }
    Ok(())
}
