//! The event trigger's life in a source: it comes with the first Extract that follows DDL, serves all
//! of them, and goes with the last.

use std::collections::BTreeSet;

use ogg_core::names::{NameCase, TableName};
use ogg_core::pattern::{NamePattern, TablePattern};
use ogg_core::position::Csn;
use serde_json::json;

use super::SCHEMA;
use super::definition::PARTS;
use super::sightings::selected_name;
use crate::Selection;
use crate::postgres::admin::{locks, trandata::Publication, withdraw};
use crate::postgres::client::{Client, Row};
use crate::postgres::error::{PgError, PgResult, sqlstate};
use crate::postgres::trust::CODE_OF_OBJECT;

/// Two homes may come or go at once.
const TAKE_TURN: &str = "SELECT pg_advisory_xact_lock(hashtext('opengg_ddl'))";

/// Whether the four triggers that report changes work, and whether this login can act for their owner. Only a role that
/// may make event triggers can have made these, so nobody else can pass a schema off as ours.
const STANDING: &str = "
    SELECT count(*) FILTER (WHERE e.evtenabled = 'A' AND p.proowner = n.nspowner) = 4,
           pg_has_role(n.nspowner, 'USAGE')
    FROM pg_namespace n
    LEFT JOIN pg_proc p ON p.proname = 'on_ddl' AND p.pronamespace = n.oid
    LEFT JOIN pg_event_trigger e ON e.evtfoid = p.oid AND e.evtowner = n.nspowner
    WHERE n.nspname = 'opengg_ddl'
    GROUP BY n.nspowner";

const HAS_CODE: &str = "
    SELECT FROM pg_event_trigger
    WHERE evtname = 'opengg_ddl_end' AND obj_description(oid, 'pg_event_trigger') = $1";

/// Whatever is new must belong to the schema's owner too.
const MAKE_WAY_FOR_CODE: &str = "
    DO $$
    DECLARE
        name name;
    BEGIN
        PERFORM set_config('role', pg_get_userbyid(nspowner), true) FROM pg_namespace WHERE nspname = 'opengg_ddl';

        FOR name IN SELECT evtname FROM pg_event_trigger JOIN pg_proc p ON p.oid = evtfoid
                    WHERE pronamespace = 'opengg_ddl'::regnamespace
        LOOP
            EXECUTE format('DROP EVENT TRIGGER %I', name);
        END LOOP;
    END $$";

/// A dump that is restored elsewhere brings the patterns, but no slots.
const FORGET_THE_GONE: &str = "
    DELETE FROM opengg_ddl.patterns
    WHERE registration NOT IN (SELECT slot_name FROM pg_replication_slots WHERE database = current_database())";

const START_AFRESH: &str = "
    DELETE FROM opengg_ddl.parts WHERE NOT EXISTS (TABLE opengg_ddl.patterns);
    DELETE FROM opengg_ddl.objects WHERE NOT EXISTS (TABLE opengg_ddl.patterns);
    DELETE FROM opengg_ddl.marks WHERE NOT EXISTS (TABLE opengg_ddl.patterns);
    DELETE FROM opengg_ddl.changes WHERE NOT EXISTS (TABLE opengg_ddl.patterns)";

const SET_PATTERNS: &str = "
    WITH old AS (DELETE FROM opengg_ddl.patterns WHERE registration = $1 RETURNING since)
    INSERT INTO opengg_ddl.patterns
    SELECT $1, coalesce((SELECT since FROM old LIMIT 1), (SELECT pg_current_wal_insert_lsn())),
           (value ->> 0)::boolean, (value ->> 1)::boolean, value ->> 2, value ->> 3
    FROM json_array_elements($2)";

const SINCE: &str = "SELECT since FROM opengg_ddl.patterns WHERE registration = $1 LIMIT 1";

/// The tables that the trigger published, and whether it gave them FULL identity.
const LISTED: &str = "
    SELECT nspname, relname, bool_or(mark = 'raised')
    FROM opengg_ddl.marks JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
    GROUP BY 1, 2 HAVING bool_or(mark = 'listed')";

const PENDING: &str =
    "SELECT DISTINCT relation FROM opengg_ddl.marks WHERE mark = 'pending' ORDER BY 1";

/// The logged tables that should be published and are not, and whether a lock is all that is in the way.
const UNCAPTURED: &str = "
    SELECT relation::regclass, bool_or(mark = 'pending')
    FROM opengg_ddl.marks JOIN pg_class c ON c.oid = relation
    WHERE mark = 'pending' OR (mark = 'barred' AND relpersistence = 'p' AND opengg_ddl.is_wanted(relation))
    GROUP BY relation ORDER BY relation";

const PRUNE: &str = "
    DELETE FROM opengg_ddl.changes
    WHERE lsn < (SELECT min(restart_lsn - '0/0')::int8 FROM pg_replication_slots
                 WHERE slot_name IN (SELECT registration FROM opengg_ddl.patterns))";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Standing {
    Absent,
    Working,
    /// Dropped in part, or disabled.
    Broken,
    /// This login cannot act for its owner.
    Foreign,
}

fn standing(client: &mut Client) -> PgResult<Standing> {
    Ok(match client.query(STANDING, &[])?.pop().map(|row| (row.flag(0), row.flag(1))) {
        None => Standing::Absent,
        Some((_, false)) => Standing::Foreign,
        Some((true, _)) => Standing::Working,
        Some((false, _)) => Standing::Broken,
    })
}

/// Returns a notice if this login may not.
pub fn follow(client: &mut Client, name: &str, tables: &Selection) -> PgResult<Option<String>> {
    let patterns = patterns(client, tables);

    let outcome = locks::after_open_transactions(client, "follow changes of schema", |client| {
        client.execute(TAKE_TURN)?;

        match standing(client)? {
            Standing::Absent => install(client)?,
            Standing::Working => renew_code(client)?,
            Standing::Broken => return Err(PgError::DdlTriggerBroken),
            Standing::Foreign => return Ok(()),
        }
        client.execute(&format!("{FORGET_THE_GONE}; {START_AFRESH}"))?;
        client.query(SET_PATTERNS, &[name, &patterns])?;
        client.execute("SELECT opengg_ddl.take_stock_of_all()").map(drop)
    });
    match outcome {
        Err(error) if !error.is(sqlstate::NO_PRIVILEGE) => Err(error),
        _ if since(client, name)?.is_some() => Ok(None),
        _ => Ok(Some(format!(
            "{} may not create an event trigger, which takes a superuser. So new, renamed and dropped \
             tables and columns are followed, and other changes of schema are not.",
            client.user
        ))),
    }
}

fn install(client: &mut Client) -> PgResult<()> {
    if Publication::find(client)?.is_none() {
        Publication::create(client)?;
    }
    client.execute(include_str!("sql/tables.sql"))?;
    renew_code(client)
}

/// Gives the trigger this version's functions, unless it has them. They are replaced in place, so a
/// statement that is running them goes on.
fn renew_code(client: &mut Client) -> PgResult<()> {
    let read_parts = format!(
        "CREATE OR REPLACE FUNCTION {SCHEMA}.read_parts(oid)
         RETURNS TABLE (part text, link text, definition jsonb) LANGUAGE plpgsql STABLE AS $parts$
         #variable_conflict use_column
         BEGIN RETURN QUERY {PARTS}; END $parts$;"
    );
    let code_of = format!(
        "CREATE OR REPLACE FUNCTION {SCHEMA}.code_of(oid, oid) RETURNS jsonb LANGUAGE plpgsql STABLE AS $code$
         BEGIN RETURN ({CODE_OF_OBJECT}); END $code$;"
    );
    let code = [
        &read_parts,
        &code_of,
        include_str!("sql/definitions.sql"),
        include_str!("sql/listing.sql"),
        include_str!("sql/trigger.sql"),
        include_str!("sql/activate.sql"),
    ]
    .join("\n");
    let digest = format!("{:08x}", crc32fast::hash(code.as_bytes()));

    if client.query(HAS_CODE, &[&digest])?.is_empty() {
        client.execute(MAKE_WAY_FOR_CODE)?;
        client.execute(&code)?;
        client.execute(&format!(
            "COMMENT ON EVENT TRIGGER opengg_ddl_end IS '{digest}'; RESET ROLE"
        ))?;
    }
    Ok(())
}

/// The first matches nothing, and stands for an Extract that has no other.
fn patterns(client: &Client, tables: &Selection) -> String {
    let case = NameCase::FoldsToLower;
    let like = |part: &NamePattern| {
        let text = part.spell("\0", case).replace('\\', "\\\\").replace('%', "\\%");
        text.replace('_', "\\_").replace('\0', "%").replace('?', "_")
    };
    let is_here = |it: &&TablePattern| {
        it.database.as_ref().is_none_or(|name| name.matches(&client.database.name, case))
    };
    let mut rows = vec![json!([true, false, "", ""])];

    for (patterns, excludes) in [(&tables.included, false), (&tables.excluded, true)] {
        let row = |it: &TablePattern| {
            json!([excludes, it.has_wildcard(), like(&it.schema), like(&it.table)])
        };
        rows.extend(patterns.iter().filter(is_here).map(row));
    }
    json!(rows).to_string()
}

/// Where the trigger began to serve an Extract. `None` if it does not.
pub fn since(client: &mut Client, name: &str) -> PgResult<Option<Csn>> {
    match standing(client)? {
        Standing::Working => Ok(client.query(SINCE, &[name])?.pop().and_then(|it| it.optional(0))),
        Standing::Broken => Err(PgError::DdlTriggerBroken),
        Standing::Absent | Standing::Foreign => Ok(None),
    }
}

/// Whether a table has FULL identity only until it gets a key.
pub fn has_raised_identity(client: &mut Client, oid: u32) -> PgResult<bool> {
    const IS_RAISED: &str = "SELECT FROM opengg_ddl.marks WHERE relation = $1 AND mark = 'raised'";

    Ok(is_genuine(client)? && !client.query(IS_RAISED, &[&oid.to_string()])?.is_empty())
}

/// Whether the trigger's tables are there, and safe to read.
fn is_genuine(client: &mut Client) -> PgResult<bool> {
    Ok(client.query(STANDING, &[])?.pop().is_some_and(|it| it.flag(0)))
}

/// The selected tables that the trigger has left to Extract, or cannot publish as they are.
pub fn unsettled(client: &mut Client, tables: &Selection) -> PgResult<BTreeSet<TableName>> {
    const MARKED: &str =
        "SELECT relation FROM opengg_ddl.marks WHERE mark IN ('pending', 'barred')";
    let marked = if is_genuine(client)? { client.query(MARKED, &[])? } else { Vec::new() };
    let mut names = BTreeSet::new();

    for table in marked {
        names.extend(selected_name(client, table.value(0)?, tables)?);
    }
    Ok(names)
}

/// Does what the trigger could not. Returns a notice for each table that must wait longer.
pub fn settle(client: &mut Client) -> PgResult<Vec<String>> {
    for table in client.query(PENDING, &[])? {
        match client.query("SELECT opengg_ddl.settle($1)", &[table.text(0)]) {
            Err(error) if error.is(sqlstate::LOCK_TIMEOUT) => {}
            outcome => outcome.map(drop)?,
        }
    }
    let notice = |table: &Row| {
        let cause = match table.flag(1) {
            true => "a lock is in the way. It is loaded once that has gone",
            false => {
                "it has a virtual generated column and no key. It is loaded once it has a primary key"
            }
        };
        format!("Table {} is not captured yet, as {cause}.", table.text(0))
    };
    Ok(client.query(UNCAPTURED, &[])?.iter().map(notice).collect())
}

pub fn prune(client: &mut Client) -> PgResult<()> {
    client.query(PRUNE, &[]).map(drop)
}

/// For an Extract whose slot has been dropped.
pub fn leave(client: &mut Client) -> PgResult<()> {
    let mut listed = Vec::new();

    locks::after_open_transactions(client, "remove the event trigger", |client| {
        client.execute(TAKE_TURN)?;

        // Without the triggers as proof, nothing in the schema is touched.
        if standing(client)? != Standing::Working {
            return Ok(());
        }
        client.execute(FORGET_THE_GONE)?;

        if client.execute("TABLE opengg_ddl.patterns LIMIT 1")?.is_empty() {
            listed = client.execute(LISTED)?;
            client.execute(&format!("DROP SCHEMA {SCHEMA} CASCADE"))?;
        }
        Ok(())
    })?;

    if !withdraw::has_registrations(client)? {
        for table in listed {
            let name = TableName::new(table.text(0), table.text(1));
            withdraw::table(client, &name, table.flag(2).then_some("DEFAULT"))?;
        }
    }
    Ok(())
}
