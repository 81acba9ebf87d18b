//! The objects of a database, but for those of extensions and those that a partition inherits.

use ogg_core::names::TableName;

use crate::checkpoint_table::qualified;
use crate::postgres::client::Client;
use crate::postgres::error::PgResult;
use crate::{Inventory, Result, SchemaObject};

const PARTICULAR_KINDS: [&str; 4] =
    ["type", "extension", "sequence of column", "default of column"];

const OBJECTS: &str = r"
    WITH found (class, object, kind, namespace, name, part_of, columns, definition, expression) AS (
        SELECT tableoid, oid, CASE relkind WHEN 'f' THEN 'foreign table' ELSE 'view' END,
               relnamespace, relname::text, 0::oid, NULL::int2[],
               concat(relkind, ARRAY(SELECT unnest(reloptions) WHERE relkind = 'v' ORDER BY 1)),
               rtrim(pg_get_viewdef(oid), ';')
        FROM pg_class WHERE relkind IN ('v', 'm', 'f') AND oid >= 16384
        UNION ALL
        SELECT c.tableoid, c.oid, CASE WHEN d.objid IS NULL THEN 'sequence' ELSE 'sequence of column' END,
               relnamespace, relname, coalesce(d.refobjid, 0), ARRAY[d.refobjsubid::int2], '', ''
        FROM pg_class c
        LEFT JOIN pg_depend d ON (d.classid, d.objid, d.refclassid) = (c.tableoid, c.oid, c.tableoid)
                             AND d.deptype IN ('a', 'i')
        WHERE relkind = 'S'
        UNION ALL
        SELECT c.tableoid, c.oid, CASE WHEN indisunique THEN 'unique index' ELSE 'index' END,
               relnamespace, relname, indrelid,
               CASE WHEN indexprs IS NULL AND indpred IS NULL THEN (indkey::int2[])[:indnkeyatts - 1] END,
               concat_ws(' ', (SELECT amname FROM pg_am WHERE oid = relam), indnkeyatts, indoption,
                         ARRAY(SELECT attname FROM unnest(indkey) WITH ORDINALITY AS listed (number, place)
                               LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number ORDER BY place),
                         ARRAY(SELECT concat(opcname, (SELECT collname FROM pg_collation WHERE oid = compared))
                               FROM unnest(indclass::oid[], indcollation::oid[])
                                    WITH ORDINALITY AS listed (class, compared, place)
                               JOIN pg_opclass ON pg_opclass.oid = class ORDER BY place),
                         pg_get_indexdef(c.oid) ~ '\) NULLS NOT DISTINCT', indimmediate, indpred IS NULL),
               concat_ws(', ', pg_get_expr(indexprs, indrelid), pg_get_expr(indpred, indrelid))
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indisvalid AND NOT relispartition
        UNION ALL
        SELECT tableoid, oid, CASE contype WHEN 'f' THEN 'foreign key' ELSE 'check' END,
               connamespace, conname, conrelid, CASE contype WHEN 'f' THEN conkey END,
               CASE contype WHEN 'f' THEN regexp_replace(pg_get_constraintdef(oid), ' NOT VALID$', '') END,
               pg_get_expr(conbin, conrelid)
        FROM pg_constraint WHERE contype IN ('f', 'c') AND conislocal AND conparentid = 0 AND conrelid <> 0
        UNION ALL
        SELECT t.tableoid, t.oid, 'trigger', relnamespace, tgname, tgrelid, NULL,
               concat_ws(' ', tgtype, tgfoid::regproc, encode(tgargs, 'escape'), tgdeferrable, tginitdeferred,
                         tgenabled IN ('O', 'A'), tgoldtable, tgnewtable,
                         ARRAY(SELECT attname FROM pg_attribute
                               WHERE attrelid = tgrelid AND attnum = ANY (tgattr) ORDER BY 1)),
               substring(pg_get_triggerdef(t.oid) FROM ' WHEN \((.*)\) EXECUTE ')
        FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid
        WHERE NOT tgisinternal AND tgname <> 'opengg_versions'
          AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, refclassid) = (t.tableoid, t.oid, t.tableoid))
        UNION ALL
        SELECT r.tableoid, r.oid, 'rule', relnamespace, rulename, ev_class, NULL, pg_get_ruledef(r.oid), ''
        FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class WHERE ev_type <> '1'
        UNION ALL
        SELECT d.tableoid, d.oid, 'default of column', relnamespace, attname, adrelid, NULL, '', pg_get_expr(adbin, adrelid)
        FROM pg_attrdef d
        JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        JOIN pg_class c ON c.oid = adrelid
        WHERE relkind IN ('r', 'p') AND NOT relispartition AND attgenerated = ''
        UNION ALL
        SELECT tableoid, oid, 'setting', relnamespace, 'row security', oid, NULL, relforcerowsecurity::text, ''
        FROM pg_class WHERE relrowsecurity
        UNION ALL
        SELECT p.tableoid, p.oid, 'policy', relnamespace, polname, polrelid, NULL,
               concat_ws(' ', polcmd, polpermissive, relrowsecurity, polqual IS NULL,
                         ARRAY(SELECT rolname FROM pg_roles WHERE oid = ANY (polroles) ORDER BY 1)),
               concat_ws(', ', pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
        FROM pg_policy p JOIN pg_class c ON c.oid = polrelid
        UNION ALL
        SELECT p.tableoid, p.oid, CASE prokind WHEN 'p' THEN 'procedure' ELSE 'function' END,
               pronamespace, proname, 0, NULL,
               concat_ws(' ', oidvectortypes(proargtypes), proargnames, proargmodes, pg_get_expr(proargdefaults, 0),
                         pg_get_function_result(p.oid), provolatile, proisstrict, prosecdef,
                         array_to_string(proconfig, ' '), (SELECT lanname FROM pg_language WHERE oid = prolang),
                         CASE prosrc WHEN '' THEN pg_get_functiondef(p.oid) ELSE prosrc END), ''
        FROM pg_proc p
        WHERE p.oid >= 16384 AND NOT starts_with(proname, 'opengg_v')
          AND prolang NOT IN (SELECT oid FROM pg_language WHERE lanname = 'internal' AND prokind <> 'a')
        UNION ALL
        SELECT t.tableoid, t.oid, 'type', typnamespace, typname, 0, NULL,
               concat_ws(' ', ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
                         ARRAY(SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
                               WHERE attrelid = typrelid AND NOT attisdropped ORDER BY attnum),
                         format_type(nullif(typbasetype, 0), typtypmod), typnotnull,
                         (SELECT count(*) FROM pg_constraint WHERE contypid = t.oid AND contype = 'c')), ''
        FROM pg_type t
        WHERE typtype IN ('d', 'e', 'r') OR typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c')
        UNION ALL
        SELECT tableoid, oid, 'extension', 0, extname, 0, NULL, '', '' FROM pg_extension
        UNION ALL
        SELECT tableoid, oid, 'event trigger', 0, evtname, 0, NULL, concat_ws(' ', evtevent, evtfoid::regproc, evttags), ''
        FROM pg_event_trigger
    )
    SELECT kind, coalesce(n.nspname, ''), name, t.relname, t.relkind IN ('r', 'p'), definition,
           (SELECT string_agg(attname, ',' ORDER BY place)
            FROM unnest(columns) WITH ORDINALITY AS listed (number, place)
            JOIN pg_attribute ON attrelid = part_of AND attnum = number),
           (SELECT coalesce(json_agg(json_build_array(nspname, needed.name)), '[]')
            FROM (SELECT class, object
                  UNION ALL
                  SELECT tableoid, oid FROM pg_rewrite WHERE kind = 'view' AND ev_class = object AND ev_type = '1'
                 ) AS itself (class, object)
            JOIN pg_depend d ON (d.classid, d.objid) = (itself.class, itself.object)
            JOIN LATERAL (
                SELECT relnamespace, relname FROM pg_class WHERE (tableoid, oid) = (refclassid, refobjid)
                UNION ALL SELECT typnamespace, typname FROM pg_type WHERE (tableoid, oid) = (refclassid, refobjid)
                UNION ALL SELECT pronamespace, proname FROM pg_proc WHERE (tableoid, oid) = (refclassid, refobjid)
            ) AS needed (namespace, name) ON true
            JOIN pg_namespace ON pg_namespace.oid = needed.namespace),
           expression
    FROM found
    LEFT JOIN pg_namespace n ON n.oid = namespace
    LEFT JOIN pg_class t ON t.oid = part_of
    WHERE object >= 16384 AND coalesce(n.nspname, '') !~ '^pg_'
      AND NOT EXISTS (SELECT FROM pg_depend WHERE deptype = 'e' AND (classid, objid) = (class, object))
      AND NOT EXISTS (SELECT FROM pg_depend WHERE deptype = 'e' AND (classid, objid) = (t.tableoid, t.oid))";

pub fn take(client: &mut Client) -> PgResult<Inventory> {
    let mut objects = Vec::new();

    for row in client.query(OBJECTS, &[])? {
        let (kind, schema, name) = (row.text(0), row.text(1), row.text(2));
        let whole = TableName::new(schema, row.text(3));
        let needs = row.json::<Vec<[String; 2]>>(7)?.into_iter();
        let mut needs = Vec::from_iter(needs.map(|[schema, name]| TableName::new(schema, name)));

        let object = if row.flag(4) {
            SchemaObject::part(kind, whole, name, row.text(6))
        } else {
            needs.extend(Some(whole).filter(|view| !view.table.is_empty()));
            SchemaObject::new(kind, TableName::new(schema, name))
        };
        let (definition, expression) = (Some(row.text(5).to_owned()), row.text(8).to_owned());
        let is_particular = PARTICULAR_KINDS.contains(&kind);
        objects.push(SchemaObject { definition, expression, needs, is_particular, ..object });
    }
    Ok(Inventory::of(objects))
}

/// An expression is printed differently from version to version, and even after a restore. So this
/// server is made to read both, and to print them itself.
pub fn means_alike(client: &mut Client, wanted: &str, own: &SchemaObject) -> Result<bool> {
    let query = |expression: &str| match own.table.as_ref().map(qualified) {
        None => expression.to_owned(),
        Some(it) if own.kind == "trigger" => {
            format!("SELECT {expression} FROM {it} AS old, {it} AS new")
        }
        Some(table) => format!("SELECT ROW({expression}) IS NULL FROM {table}"),
    };
    client.execute("BEGIN")?;
    let printed = [wanted, &own.expression].map(|it| reprinted(client, &query(it)));

    match (client.execute("ROLLBACK"), printed) {
        (Err(lost), _) => Err(lost.into()),
        (_, [Ok(wanted), Ok(own)]) => Ok(wanted == own),
        // One of them names what this database does not have.
        _ => Ok(false),
    }
}

/// The first printing may be read as yet another expression, but the second stays as it is.
fn reprinted(client: &mut Client, query: &str) -> PgResult<String> {
    (0..2).try_fold(query.to_owned(), |query, _| {
        client.execute(&format!("CREATE TEMPORARY VIEW opengg_compared AS {query}"))?;
        let printed =
            client.execute("SELECT pg_get_viewdef('pg_temp.opengg_compared'::regclass)")?;

        client.execute("DROP VIEW pg_temp.opengg_compared")?;
        Ok(printed.first().map_or("", |row| row.text(0)).to_owned())
    })
}
