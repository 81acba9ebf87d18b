//! What PostgreSQL's catalog says about tables. These queries take no lock on any of them.

use ogg_core::names::{TableName, quoted_if_needed};
use serde::{Deserialize, Serialize};

use super::PUBLICATION;
use super::client::Client;
use super::error::{PgError, PgResult, sqlstate};
use super::types::TypeRef;
use crate::checkpoint_table::{DEFAULT_TABLE, MARKER_COLUMN};
use crate::{CaptureState, ListedTable};

/// The ancestors of the table `c`, nearest first, as JSON.
macro_rules! ancestors {
    () => {
        "CASE WHEN NOT c.relispartition THEN '[]' ELSE (
            SELECT coalesce(json_agg(json_build_object('schema', pn.nspname, 'table', p.relname) ORDER BY a.n), '[]')
            FROM pg_partition_ancestors(c.oid) WITH ORDINALITY AS a (oid, n)
            JOIN pg_class p ON p.oid = a.oid AND p.oid <> c.oid
            JOIN pg_namespace pn ON pn.oid = p.relnamespace
        ) END"
    };
}

const LIST_TABLES: &str = concat!(
    "SELECT c.oid, n.nspname, c.relname, ",
    ancestors!(),
    ",
        CASE
            WHEN c.relkind = 'm' THEN 'it is a materialized view, whose changes are not logged'
            WHEN c.relkind = 'f' THEN 'it is a foreign table'
            WHEN c.relpersistence = 'u' THEN $3
        END,
        r.oid,
        c.relreplident = 'f' OR EXISTS (
            SELECT FROM pg_index i
            WHERE i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
              AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END),
        c.relreplident = 'f',
        EXISTS (
            SELECT FROM pg_attribute a
            WHERE a.attrelid = c.oid AND a.attgenerated = 'v' AND NOT a.attisdropped),
        c.xmin
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_publication_rel r
        ON r.prrelid = c.oid AND r.prpubid = (SELECT oid FROM pg_publication WHERE pubname = $1)
    WHERE c.relkind IN ('r', 'm', 'f')
      AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
      AND NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attname = $2)
    ORDER BY n.nspname, c.relname"
);

const COLUMN_TYPES: &str = "
    SELECT attrelid, json_agg(json_build_object(
        'number', attnum, 'name', attname, 'sql', format_type(atttypid, atttypmod)) ORDER BY attnum)
    FROM pg_attribute
    WHERE attrelid = ANY (string_to_array($1, ',')::oid[]) AND attnum > 0 AND NOT attisdropped
    GROUP BY attrelid";

/// `WHERE` and a condition on `c` and `n` complete it.
macro_rules! describe_table {
    ($condition:literal) => {
        concat!(
            "SELECT json_build_object(
                'oid', c.oid::int8,
                'name', json_build_object('schema', n.nspname, 'table', c.relname),
                'ancestors', ", ancestors!(), ",
                'partitioned', c.relkind = 'p',
                'identity', c.relreplident,
                'owner', pg_get_userbyid(c.relowner),
                'owned', pg_has_role(c.relowner, 'USAGE'),
                'writable', has_schema_privilege(n.oid, 'USAGE')
                    AND has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(c.oid, 'INSERT')
                    AND has_table_privilege(c.oid, 'UPDATE') AND has_table_privilege(c.oid, 'DELETE'),
                'unlogged', c.relpersistence = 'u' OR (c.relkind = 'p' AND EXISTS (
                    SELECT FROM pg_partition_tree(c.oid) JOIN pg_class p ON p.oid = relid
                    WHERE p.relpersistence = 'u')),
                'row_security', row_security_active(c.oid),
                'reacts', c.relhastriggers OR c.relhasrules OR c.relkind = 'p',
                'columns', (
                    SELECT coalesce(json_agg(json_build_object(
                        'number', a.attnum,
                        'name', a.attname,
                        'type_ref', json_build_array(a.atttypid::int8, a.atttypmod),
                        'nullable', NOT a.attnotnull OR EXISTS (
                            SELECT FROM pg_constraint k
                            WHERE k.conrelid = c.oid AND k.contype = 'n' AND NOT k.convalidated
                              AND k.conkey[1] = a.attnum),
                        'generated', a.attgenerated <> '',
                        'identity_always', a.attidentity = 'a') ORDER BY a.attnum), '[]')
                    FROM pg_attribute a
                    WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
                'indexes', (
                    SELECT coalesce(json_agg(json_build_object(
                        'name', ic.relname,
                        'columns', (i.indkey::int2[])[0:i.indnkeyatts - 1],
                        'unique', i.indisunique AND i.indimmediate,
                        'primary', i.indisprimary,
                        'is_identity', i.indisreplident)
                        ORDER BY i.indisprimary DESC, i.indnkeyatts, ic.relname), '[]')
                    FROM pg_index i
                    JOIN pg_class ic ON ic.oid = i.indexrelid
                    JOIN pg_am am ON am.oid = ic.relam
                    WHERE i.indrelid = c.oid AND i.indisvalid AND i.indpred IS NULL AND am.amname = 'btree'))
            FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
            WHERE c.relkind IN ('r', 'p') AND ",
            $condition
        )
    };
}

const DESCRIBE_BY_NAME: &str = describe_table!("n.nspname = $1 AND c.relname = $2");
const DESCRIBE_BY_OID: &str = describe_table!("c.oid = $1");

/// A table in a listing.
#[derive(Debug, Clone)]
pub struct Listing {
    pub oid: u32,
    pub table: ListedTable,
    /// Without a replica identity, a published table refuses updates and deletes.
    pub has_identity: bool,
    /// With both of these, it refuses them too.
    pub has_full_identity: bool,
    pub has_virtual_column: bool,
    /// The OID of its row in our publication, which is new each time that it is published.
    pub entry: Option<u32>,
    /// Changes when the table is rewritten or gains a column.
    pub version: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnType {
    pub number: i16,
    pub name: String,
    pub sql: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Table {
    pub oid: u32,
    pub name: TableName,
    pub ancestors: Vec<TableName>,
    pub partitioned: bool,
    pub identity: Identity,
    pub owner: String,
    pub owned: bool,
    pub writable: bool,
    /// It, or a partition of it.
    pub unlogged: bool,
    pub row_security: bool,
    /// It, or a partition of it, may have triggers, rules or foreign keys.
    pub reacts: bool,
    pub columns: Vec<Attribute>,
    /// The primary key first, then the narrowest.
    pub indexes: Vec<Index>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Identity {
    #[serde(rename = "d")]
    Default,
    #[serde(rename = "i")]
    Index,
    #[serde(rename = "f")]
    Full,
    #[serde(rename = "n")]
    Nothing,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Attribute {
    pub number: i16,
    pub name: String,
    pub type_ref: TypeRef,
    pub nullable: bool,
    pub generated: bool,
    pub identity_always: bool,
}

/// A valid B-tree index over all rows.
#[derive(Debug, Clone, Deserialize)]
pub struct Index {
    pub name: String,
    /// Zero stands for an expression.
    pub columns: Vec<i16>,
    /// At every moment: a deferrable constraint does not count.
    pub unique: bool,
    pub primary: bool,
    pub is_identity: bool,
}

impl Table {
    /// The places in `columns` of an index's leading columns, up to its first expression.
    pub fn leading_columns(&self, index: &Index) -> Vec<usize> {
        let place = |number: &i16| self.columns.iter().position(|column| column.number == *number);
        index.columns.iter().map_while(place).collect()
    }

    pub fn unique_indexes(&self) -> impl Iterator<Item = (&Index, Vec<usize>)> {
        let unique = self.indexes.iter().filter(|index| index.unique);
        let with_columns = unique.map(|index| (index, self.leading_columns(index)));
        with_columns.filter(|(index, columns)| columns.len() == index.columns.len())
    }

    /// The indexes that can stand for a row in the log, best first, each with its columns' names.
    /// A generated column cannot: it is not always logged, and a target computes its own.
    pub fn keys(&self) -> impl Iterator<Item = (&Index, Vec<&str>)> {
        self.unique_indexes().filter_map(|(index, columns)| {
            let names = columns.into_iter().map(|place| {
                let column = &self.columns[place];
                let usable = !column.nullable && !column.generated;
                usable.then_some(column.name.as_str())
            });
            Some((index, names.collect::<Option<_>>()?))
        })
    }
}

pub fn list(client: &mut Client) -> PgResult<Vec<Listing>> {
    let rows = client.query(LIST_TABLES, &[PUBLICATION, MARKER_COLUMN, CaptureState::UNLOGGED])?;

    rows.iter()
        .map(|row| {
            let entry = row.optional(5);
            let capture = match (row.text(4), entry.is_some()) {
                ("", true) => CaptureState::Captured,
                ("", false) => CaptureState::NotEnabled,
                (reason, _) => CaptureState::Impossible(reason.to_owned()),
            };
            let name = TableName::new(row.text(1), row.text(2));
            let table = ListedTable { name, ancestors: row.json(3)?, capture };

            Ok(Listing {
                oid: row.value(0)?,
                table,
                has_identity: row.flag(6),
                has_full_identity: row.flag(7),
                has_virtual_column: row.flag(8),
                entry,
                version: row.value(9)?,
            })
        })
        .collect()
}

/// The columns of each of the tables that still exists.
pub fn column_types(client: &mut Client, oids: &[u32]) -> PgResult<Vec<(u32, Vec<ColumnType>)>> {
    if oids.is_empty() {
        return Ok(Vec::new());
    }
    let oids: Vec<_> = oids.iter().map(u32::to_string).collect();
    let rows = client.query(COLUMN_TYPES, &[&oids.join(",")])?;

    rows.iter().map(|row| Ok((row.value(0)?, row.json(1)?))).collect()
}

pub fn describe(client: &mut Client, name: &TableName) -> PgResult<Option<Table>> {
    client
        .query(DESCRIBE_BY_NAME, &[&name.schema, &name.table])?
        .first()
        .map(|row| row.json(0))
        .transpose()
}

/// Whether a table is no partition, and has no generated column.
pub fn is_plain(client: &mut Client, oid: u32) -> PgResult<bool> {
    const IS_PLAIN: &str = "
        SELECT FROM pg_class c
        WHERE c.oid = $1 AND NOT c.relispartition
          AND NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attgenerated <> '')";

    Ok(!client.query(IS_PLAIN, &[&oid.to_string()])?.is_empty())
}

pub fn describe_oid(client: &mut Client, oid: u32) -> PgResult<Option<Table>> {
    client.query(DESCRIBE_BY_OID, &[&oid.to_string()])?.first().map(|row| row.json(0)).transpose()
}

/// The checkpoint table of a Replicat that names none: in the login's own schema, else in `public`.
/// Once the login has tables of ours in `public`, a schema that comes later does not move it.
pub fn default_checkpoint_table(client: &mut Client) -> PgResult<TableName> {
    const SCHEMA: &str = "
        SELECT coalesce((
            SELECT nspname FROM pg_namespace n
            WHERE nspname IN (current_user, 'public')
            ORDER BY EXISTS (SELECT FROM pg_class
                             WHERE relname IN ($1, $2, $3) AND relnamespace = n.oid
                               AND (nspname = current_user OR pg_get_userbyid(relowner) = current_user)) DESC,
                     nspname = 'public'
            LIMIT 1), 'public')";
    let ours = [DEFAULT_TABLE, crate::ledger::LEDGER_TABLE, crate::heartbeat::DEFAULT_TABLE];

    Ok(TableName::new(client.query_one(SCHEMA, &ours)?.text(0), DEFAULT_TABLE))
}

/// Adds the remedy when a login may not create or use its checkpoint or heartbeat tables.
pub fn explain_checkpoint_refusal(client: &Client, error: PgError) -> PgError {
    let PgError::Server(refusal) = &error else { return error };
    if !error.is(sqlstate::NO_PRIVILEGE) {
        return error;
    }
    let grant =
        match refusal.message.split_once(" for ").and_then(|(_, object)| object.split_once(' ')) {
            Some(("schema", schema)) => {
                format!("USAGE, CREATE ON SCHEMA {}", quoted_if_needed(schema))
            }
            Some(("table", table)) => {
                format!("SELECT, INSERT, UPDATE, DELETE ON {}", quoted_if_needed(table))
            }
            _ => return error,
        };
    PgError::MissingRight {
        problem: format!(
            "{} cannot create or use a table of OpenGG's own: {}",
            client.user, refusal.message
        ),
        grant: format!("GRANT {grant} TO {}", client.role()),
    }
}
