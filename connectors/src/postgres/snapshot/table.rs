//! A table as a snapshot sees it, and its chunks.
//!
//! From version 14 on a chunk is a range of pages, which needs no key and reads the file in order.
//! Older servers would scan the whole table for each, so there it is a range of the key's first
//! column, which the server itself samples and compares.

use std::sync::Arc;

use ogg_core::names::{TableName, quoted, quoted_if_needed};
use ogg_core::schema::{DataType, TableDef};

use super::Native;
use crate::checkpoint_table::qualified;
use crate::postgres::admin::trandata::is_in_use;
use crate::postgres::capture::{Relation, RelationColumn, define};
use crate::postgres::catalog::{Identity, Table};
use crate::postgres::client::Client;
use crate::postgres::error::{PgError, PgResult};
use crate::postgres::sql_text::literal;
use crate::postgres::types::Types;
use crate::{Chunk, SnapshotTable};

const FIRST_WITH_PAGE_RANGES: u32 = 14;
const FIRST_TO_LOG_GENERATED: u32 = 18;
const SAMPLED_PAGES_PER_CHUNK: u64 = 20;

/// A table that was never analyzed is taken to have rows of 100 bytes.
const FACTS: &str = "
    SELECT has_table_privilege($1::oid, 'SELECT')
               AND (SELECT has_schema_privilege(relnamespace, 'USAGE') FROM pg_class WHERE oid = $1),
           (SELECT coalesce(json_agg(attname), '[]') FROM pg_attribute
            WHERE attrelid = $1 AND attgenerated = 'v' AND NOT attisdropped),
           (SELECT string_agg(attnum::text, ',' ORDER BY attnum) FROM pg_attribute
            WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped),
           string_agg(oid || ':' || relfilenode, ' ' ORDER BY oid),
           coalesce(sum(pg_table_size(oid)), 0)::int8,
           coalesce(sum(pages), 0)::int8,
           coalesce(sum(CASE WHEN relpages > 0 AND reltuples >= 0 THEN reltuples / relpages * pages
                             ELSE bytes / 100 END), 0)::int8
    FROM pg_class,
         LATERAL pg_relation_size(oid) AS bytes,
         LATERAL (SELECT bytes / current_setting('block_size')::int AS pages) AS size
    WHERE oid = ANY (ARRAY(SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)))";

pub struct Seen {
    pub public: SnapshotTable,
    pub table: Table,
    pages: u64,
    /// The column that its chunks are ranges of, if it can have more than one.
    split_by: Option<String>,
}

impl Seen {
    pub fn new(client: &mut Client, types: &mut Types, table: Table) -> PgResult<Self> {
        let facts = client.query_one(FACTS, &[&table.oid.to_string()])?;
        check_rights(client, &table, facts.flag(0))?;

        let definition = definition(client, types, &table, &facts.json::<Vec<String>>(1)?)?;
        let split_by = match client.major_version {
            _ if table.partitioned => None,
            FIRST_WITH_PAGE_RANGES.. => Some("ctid".to_owned()),
            _ => leading_key_column(client, types, &table, &definition)?,
        };

        let public = SnapshotTable {
            storage: format!("{} ({}) by {split_by:?}", facts.text(3), facts.text(2)),
            bytes: facts.value(4)?,
            rows: facts.value(6)?,
            native: Native::of(&definition.columns).map(|native| native.format),
            definition: Arc::new(definition),
        };
        Ok(Self { public, table, pages: facts.value(5)?, split_by })
    }

    /// For FROM. Tables that inherit from it are read under their own names.
    pub fn itself(&self) -> String {
        let only = if self.table.partitioned { "" } else { "ONLY " };
        format!("{only}{}", qualified(&self.table.name))
    }

    pub fn split(&self, client: &mut Client, chunk_bytes: u64) -> PgResult<Vec<Chunk>> {
        let count = self.public.bytes.div_ceil(chunk_bytes.max(1)).min(self.pages);

        let bounds = match self.split_by.as_deref().filter(|_| count > 1) {
            None => Vec::new(),
            Some("ctid") => {
                (1..count).map(|at| format!("({},0)", self.pages * at / count)).collect()
            }
            Some(column) => {
                let percent = (100 * count * SAMPLED_PAGES_PER_CHUNK) as f64 / self.pages as f64;
                let quantiles = client.execute(&format!(
                    "SELECT unnest(percentile_disc(ARRAY(SELECT generate_series(1, {count} - 1) / {count}::float8))
                                   WITHIN GROUP (ORDER BY {}))
                     FROM {} TABLESAMPLE SYSTEM ({})",
                    quoted(column),
                    self.itself(),
                    percent.min(100.0)
                ))?;
                let mut bounds: Vec<_> = quantiles.iter().map(|it| it.text(0).to_owned()).collect();
                bounds.dedup();
                bounds
            }
        };
        Ok(Chunk::around(bounds))
    }

    /// What follows WHERE for a chunk's rows.
    pub fn condition(&self, chunk: &Chunk) -> String {
        let column = quoted(self.split_by.as_deref().unwrap_or_default());
        let limit = |operator: &str, bound: &Option<String>| match bound {
            Some(bound) => format!("{column} {operator} {}", literal(bound)),
            None => "true".to_owned(),
        };
        format!("{} AND {}", limit(">=", &chunk.from), limit("<", &chunk.to))
    }
}

/// Describes the table as the log would, and defines it as capture then does.
fn definition(
    client: &mut Client,
    types: &mut Types,
    table: &Table,
    virtual_columns: &[String],
) -> PgResult<TableDef> {
    let key = table.keys().find(|(index, _)| is_in_use(table, index)).or(table.keys().next());
    let key = key.filter(|_| table.identity != Identity::Full).map(|(_, names)| names);
    let logs_generated = client.major_version >= FIRST_TO_LOG_GENERATED;

    let logged = table
        .columns
        .iter()
        .filter(|it| !it.generated || (logs_generated && !virtual_columns.contains(&it.name)))
        .map(|column| RelationColumn {
            name: column.name.clone(),
            type_ref: column.type_ref,
            in_identity: key.as_ref().is_none_or(|key| key.contains(&column.name.as_str())),
        });
    let relation = Relation {
        oid: table.oid,
        name: table.name.clone(),
        full_identity: key.is_none(),
        columns: logged.collect(),
    };

    let definition = define(client, types, &relation, Some(table))?;
    Ok(TableDef { ancestors: table.ancestors.clone(), ..definition })
}

/// Only of a type whose `<` is on our search path, and so agrees with its ORDER BY.
fn leading_key_column(
    client: &mut Client,
    types: &mut Types,
    table: &Table,
    definition: &TableDef,
) -> PgResult<Option<String>> {
    let in_key =
        |name: &&str| definition.key.iter().any(|&at| definition.columns[at].name == *name);
    let Some((index, _)) = table.keys().find(|(_, names)| names.iter().all(in_key)) else {
        return Ok(None);
    };
    let column = &table.columns[table.leading_columns(index)[0]];
    let its_type = types.resolve(client, column.type_ref)?;

    Ok((its_type.data_type() != DataType::Other && !its_type.is_enum).then(|| column.name.clone()))
}

/// Fails unless this login sees every row of the table.
fn check_rights(client: &Client, table: &Table, may_select: bool) -> PgResult<()> {
    let (name @ TableName { schema, .. }, role) = (&table.name, client.role());

    let (problem, grant) = if !may_select {
        let schema = quoted_if_needed(schema);
        (
            format!("{} may not read table {name}", client.user),
            format!("GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT SELECT ON {name} TO {role}"),
        )
    } else if table.row_security {
        (
            format!("Row security on table {name} would hide rows from {}", client.user),
            format!("ALTER ROLE {role} BYPASSRLS"),
        )
    } else {
        return Ok(());
    };
    Err(PgError::MissingRight { problem, grant })
}
