//! PostgreSQL's tables as outlines, and outlines as its tables.

use std::collections::BTreeSet;

use ogg_core::names::{TableName, quoted, quoted_if_needed};
use ogg_core::schema::DataType;

use super::facts::{Key, PG_CLASS, Target};
use super::like::{adopt, create_schema};
use crate::checkpoint_table::{MARKER_COLUMN, qualified};
use crate::postgres::catalog::{self, Table};
use crate::postgres::client::Client;
use crate::postgres::error::{PgError, PgResult};
use crate::postgres::types::{self, Types};
use crate::schema::{IndexNames, Omitted};
use crate::{
    ColumnOutline, IndexOutline, Outline, Problem, SchemaPlan, SchemaRequest, Step, TableOutline,
};

const NAME_BYTES_MAX: usize = 63;
const VARCHAR_CHARS_MAX: u32 = 10 << 20;

/// Each column: whether a sequence numbers it, whether its values are logged, and its other default.
const COLUMNS: &str = "
    SELECT attname, counts, attgenerated = '' OR (attgenerated = 's' AND $2), atthasdef AND NOT counts
    FROM pg_attribute a,
         LATERAL (SELECT pg_get_serial_sequence(attrelid::regclass::text, attname) IS NOT NULL AS counts) AS sequence
    WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum";

/// Each index, whether it is a plain one, and its columns.
const INDEXES: &str = "
    SELECT c.relname, indisunique, indimmediate, indisprimary,
           indisvalid AND indpred IS NULL AND indexprs IS NULL AND am.amname = 'btree',
           (SELECT coalesce(json_agg(attname ORDER BY place), '[]')
            FROM unnest(indkey) WITH ORDINALITY AS key (attnum, place) JOIN pg_attribute a USING (attnum)
            WHERE attrelid = indrelid AND place <= indnkeyatts)
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = c.relam
    WHERE indrelid = $1
    ORDER BY indisprimary DESC, 1";

const TABLE_PARTS: &str = "
    SELECT CASE contype WHEN 'f' THEN 'foreign keys' ELSE 'constraints' END, conname
    FROM pg_constraint WHERE conrelid = $1 AND contype IN ('f', 'c', 'x')
    UNION ALL SELECT 'triggers', tgname FROM pg_trigger WHERE tgrelid = $1 AND NOT tgisinternal
    UNION ALL SELECT 'rules', rulename FROM pg_rewrite WHERE ev_class = $1
    UNION ALL SELECT 'policies', polname FROM pg_policy WHERE polrelid = $1
    UNION ALL SELECT 'grants', '' FROM pg_class WHERE oid = $1 AND relacl IS NOT NULL";

const OTHER_OBJECTS: &str = "
    SELECT kind, format('%I.%I', nspname, name)
    FROM (SELECT 'views', relname, relnamespace, tableoid, oid FROM pg_class
          WHERE relkind IN ('v', 'm') AND strpos(pg_get_viewdef(oid), $2) = 0
          UNION ALL
          SELECT 'functions', proname, pronamespace, tableoid, oid FROM pg_proc WHERE strpos(prosrc, 'opengg_') = 0
    ) AS object (kind, name, schema, class, id)
    JOIN pg_namespace n ON n.oid = schema
    WHERE nspname IN (SELECT json_array_elements_text($1))
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid) = (class, id) AND deptype IN ('e', 'i'))
    ORDER BY 2";

pub fn give(client: &mut Client, request: &SchemaRequest) -> PgResult<Outline> {
    let (mut types, mut omitted, mut tables) = (Types::default(), Omitted::default(), Vec::new());

    for placement in &request.tables {
        let table = catalog::describe(client, &placement.source)?;
        let table = table.ok_or_else(|| PgError::NoSuchTable(placement.source.clone()))?;
        let mut omit = |kind: &str, part: &str| {
            let name = format!("{}.{part}", table.name).trim_end_matches('.').to_owned();
            omitted.add(kind, name);
        };

        let columns = columns(client, &mut types, &table, &mut omit)?;
        let indexes = indexes(client, &table, &columns, &mut omit)?;
        for part in client.query(TABLE_PARTS, &[&table.oid.to_string()])? {
            omit(part.text(0), part.text(1));
        }
        tables.push(TableOutline { name: placement.target.clone(), columns, indexes });
    }

    if !request.tables_only {
        let schemas: BTreeSet<_> = request.tables.iter().map(|it| &it.source.schema).collect();
        let schemas = serde_json::json!(schemas).to_string();

        for row in client.query(OTHER_OBJECTS, &[&schemas, MARKER_COLUMN])? {
            omitted.add(row.text(0), row.value(1)?);
        }
    }
    Ok(Outline { tables, omissions: omitted.sentences() })
}

fn columns(
    client: &mut Client,
    types: &mut Types,
    table: &Table,
    omit: &mut impl FnMut(&str, &str),
) -> PgResult<Vec<ColumnOutline>> {
    let logs_generated = (client.major_version >= 18).to_string();
    let facts = client.query(COLUMNS, &[&table.oid.to_string(), &logs_generated])?;
    let mut columns = Vec::new();

    for (column, facts) in table.columns.iter().zip(facts) {
        if !facts.flag(2) {
            omit("generated columns", &column.name);
            continue;
        }
        if facts.flag(3) {
            omit("defaults and expressions", &column.name);
        }
        let found = types.resolve(client, column.type_ref)?;
        let bits = [(types::INT2, 15), (types::INT4, 31), (types::INT8, 63)];
        let bits = bits.into_iter().find(|&(oid, _)| oid == found.oid).map(|(_, bits)| bits);
        let digits = found.exact_sql.strip_prefix("numeric(").and_then(|it| it.split(',').next());

        columns.push(ColumnOutline {
            name: column.name.clone(),
            data_type: found.data_type(),
            nullable: column.nullable,
            range: bits.map(|bits| -(1i128 << bits)..=(1 << bits) - 1),
            digits: digits.and_then(|digits| digits.parse().ok()),
            counts: facts.flag(1),
            native: found.exact_sql,
        });
    }
    Ok(columns)
}

fn indexes(
    client: &mut Client,
    table: &Table,
    columns: &[ColumnOutline],
    omit: &mut impl FnMut(&str, &str),
) -> PgResult<Vec<IndexOutline>> {
    let mut indexes = Vec::new();

    for row in client.query(INDEXES, &[&table.oid.to_string()])? {
        let names: Vec<String> = row.json(5)?;
        let places = names.iter().map(|name| columns.iter().position(|it| it.name == *name));

        let Some(columns) = places.collect::<Option<_>>().filter(|_| row.flag(4)) else {
            omit("special indexes", row.text(0));
            continue;
        };
        let immediate = row.flag(2);
        if !immediate {
            omit("deferrable keys", row.text(0));
        }
        let (unique, primary) = (row.flag(1) && immediate, row.flag(3) && immediate);
        indexes.push(IndexOutline { name: row.value(0)?, columns, unique, primary });
    }
    Ok(indexes)
}

pub fn take(client: &mut Client, tables: &[TableOutline]) -> PgResult<SchemaPlan> {
    let target = Target::read(client, false)?;
    let exists = |name: &TableName| target.has(PG_CLASS, &qualified(name));
    let mut plan = SchemaPlan::default();
    let mut index_names = IndexNames::new(tables, NAME_BYTES_MAX);

    let schemas: BTreeSet<_> = tables.iter().map(|table| &table.name.schema).collect();
    for schema in schemas.into_iter().filter(|schema| !target.has_schema(schema)) {
        let object = format!("schema {}", quoted_if_needed(schema));
        plan.before_rows.push(Step::new(object, None, create_schema(schema)));
    }

    for table in tables.iter().filter(|table| !exists(&table.name)) {
        let (name, sql_name) = (&table.name, qualified(&table.name));
        let step = |object, sql| Step::new(object, Some(name.clone()), sql);

        let names = table.columns.iter().map(|column| &column.name).chain([&name.table]);
        plan.problems.extend(names.filter(|it| it.len() > NAME_BYTES_MAX).map(|long| {
            let cause = format!("The name {long} of {name} is longer than PostgreSQL's 63 bytes.");
            Problem::new(cause, "Map it to a shorter one.")
        }));
        let columns = table.columns.iter().map(|column| {
            definition(column).unwrap_or_else(|| {
                plan.problems.push(column.mixes_types(name));
                String::new()
            })
        });
        let columns = columns.collect::<Vec<_>>().join(",\n    ");

        let create = format!("CREATE TABLE {sql_name} (\n    {columns}\n);");
        plan.before_rows.push(step(format!("table {name}"), create));
        plan.created.push(name.clone());

        for index in &table.indexes {
            let index_name = index_names.choose(table, index, exists);
            let object = format!("index {index_name}");
            let create_index = format!(
                "CREATE {}INDEX {} ON {sql_name} ({});",
                if index.unique { "UNIQUE " } else { "" },
                quoted(&index_name.table),
                table.column_list(index)
            );

            plan.indexes.push(step(object.clone(), create_index.clone()));
            if index.primary {
                let key = Key { create_index, primary: true, name: index_name.table };
                plan.after_rows.push(step(object, adopt(name, &key)));
            }
        }
    }
    Ok(plan)
}

/// `None` if no type holds all its values.
fn definition(column: &ColumnOutline) -> Option<String> {
    let fits = |bits: u32| {
        let range = column.range.clone().unwrap_or(i64::MIN.into()..=i64::MAX.into());
        *range.start() >= -(1 << bits) && *range.end() < 1 << bits
    };
    let mut counter = "";

    let its_type = match column.data_type {
        DataType::Integer if fits(63) => {
            if column.counts && !column.nullable {
                counter = " GENERATED BY DEFAULT AS IDENTITY";
            }
            let narrowest = [(15, "smallint"), (31, "integer")].into_iter().find(|it| fits(it.0));
            narrowest.map_or("bigint", |(_, name)| name).to_owned()
        }
        DataType::Integer => "numeric(20)".to_owned(),
        DataType::Decimal { scale } => match column.digits.zip(scale) {
            Some((digits, scale)) => format!("numeric({digits}, {scale})"),
            None => "numeric".to_owned(),
        },
        DataType::Text { chars_max: Some(chars @ 1..=VARCHAR_CHARS_MAX), .. } => {
            format!("varchar({chars})")
        }
        DataType::Text { .. } | DataType::Other => "text".to_owned(),
        DataType::Time { .. } if column.range.is_some() => "interval".to_owned(),
        DataType::Time { precision } => format!("time({precision})"),
        DataType::Timestamp { precision } => format!("timestamp({precision})"),
        DataType::TimestampTz { precision } => format!("timestamptz({precision})"),
        DataType::Boolean => "boolean".to_owned(),
        DataType::Float32 => "real".to_owned(),
        DataType::Float64 => "double precision".to_owned(),
        DataType::Binary => "bytea".to_owned(),
        DataType::Date => "date".to_owned(),
        // `jsonb` would reorder keys, and refuse some texts.
        DataType::Json => "json".to_owned(),
        DataType::Uuid => "uuid".to_owned(),
        DataType::Any => return None,
    };
    let not_null = if column.nullable { "" } else { " NOT NULL" };
    Some(format!("{} {its_type}{not_null}{counter}", quoted(&column.name)))
}
