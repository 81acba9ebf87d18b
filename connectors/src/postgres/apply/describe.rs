//! Target tables, and whether this login can write them without setting off their side effects.
//!
//! The source has already run its triggers and cascades. The replica role keeps the target's from
//! running. Without that role, only tables that have none are accepted.

use std::collections::HashMap;

use ogg_core::names::{TableName, quoted_if_needed};
use ogg_core::schema::{Column, Derivation};

use crate::checkpoint_table::MARKER_COLUMN;
use crate::postgres::catalog::{self, Attribute, Table};
use crate::postgres::client::Client;
use crate::postgres::error::{PgError, PgResult, sqlstate};
use crate::postgres::trust::{Code, Trust};
use crate::postgres::types::{PgType, Types};
use crate::{Route, TargetColumn, TargetTable};

/// What would run for a row written to the table or its partitions, and whether its owner has asked
/// for that even on a replica. A deferred check is no side effect: it waits for the commit.
const REACTIONS: &str = "
    WITH family AS (SELECT $1::oid AS oid UNION SELECT relid FROM pg_partition_tree($1::oid))
    SELECT CASE WHEN k.contype = 'f' THEN format('foreign key %I, which cascades or cannot be deferred', k.conname)
                ELSE format('trigger %I', t.tgname) END,
           t.tgenabled <> 'O'
    FROM family JOIN pg_trigger t ON t.tgrelid = family.oid
    LEFT JOIN pg_constraint k ON k.oid = t.tgconstraint
    WHERE t.tgenabled IN ('A', $2) AND NOT (t.tgisinternal AND t.tgdeferrable AND k.contype <> 't')
    UNION ALL
    SELECT format('rule %I', r.rulename), r.ev_enabled <> 'O'
    FROM family JOIN pg_rewrite r ON r.ev_class = family.oid
    WHERE r.ev_enabled IN ('A', $2)";

/// A table that the login cannot write at all is taken to be none of its business. So is an unlogged
/// one that has never held a row, as the copy of a source's.
const DOUBTFUL_TABLES: &str = "
    SELECT n.nspname, c.relname
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind = 'r' AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
      AND has_table_privilege(c.oid, 'INSERT, UPDATE, DELETE')
      AND (NOT pg_has_role(c.relowner, 'USAGE') OR c.relforcerowsecurity
           OR (c.relpersistence = 'u' AND pg_relation_size(c.oid) > 0)
           OR (NOT $1 AND (c.relhastriggers OR c.relhasrules)))
      AND NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attname = $2)";

const SOUND_TABLES: &str = "
    SELECT n.nspname, c.relname
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind = 'r' AND n.nspname !~ '^pg_' AND has_schema_privilege(n.oid, 'USAGE')
      AND pg_has_role(c.relowner, 'USAGE') AND NOT c.relforcerowsecurity AND c.relpersistence = 'p'
      AND ($1 OR NOT (c.relhastriggers OR c.relhasrules))";

/// A domain can bring a default of its own.
pub const NULL_BY_DEFAULT: &str = "
    SELECT a.attname FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    WHERE a.attrelid = to_regclass($1) AND a.attnum > 0
      AND NOT a.atthasdef AND a.attidentity = '' AND t.typdefault IS NULL";

/// An index on an expression counts, as that can fail.
pub const HAS_ROW_CONSTRAINTS: &str = "
    SELECT c.relkind <> 'r' OR c.relispartition
        OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('c', 'x'))
        OR (SELECT count(*) FROM pg_index WHERE indrelid = c.oid AND indisunique) > 1
        OR EXISTS (SELECT FROM pg_index
                   WHERE indrelid = c.oid AND (indexprs IS NOT NULL OR indpred IS NOT NULL))
        OR EXISTS (SELECT FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
                   WHERE a.attrelid = c.oid AND (a.attgenerated <> '' OR t.typtype IN ('d', 'e')))
    FROM pg_class c WHERE c.oid = $1::regclass";

pub const HAS_INDEPENDENT_ROWS: &str = "
    SELECT c.relkind = 'r'
       AND (SELECT count(*) FROM pg_index WHERE indrelid = c.oid AND (indisunique OR indisexclusion)) = 1
       AND NOT EXISTS (
           SELECT FROM pg_index i
           CROSS JOIN unnest(i.indkey::int2[], i.indcollation::oid[]) AS key (number, collation_id)
           LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = key.number
           LEFT JOIN pg_collation k ON k.oid = key.collation_id
           WHERE i.indrelid = c.oid AND i.indisunique
             AND (a.atttypid = ANY ('{int2, int4, int8, uuid, bytea, date, text, varchar}'::regtype[])
                  AND k.collisdeterministic IS NOT FALSE) IS NOT TRUE)
    FROM pg_class c WHERE c.oid = $1::regclass";

/// Takes the names of tables with their `Described::shape`, and gives a row for each that differs.
pub const ALTERED_TABLES: &str = "
    SELECT FROM json_each_text($1) AS described (name, shape)
    WHERE shape IS DISTINCT FROM (
        SELECT string_agg(concat_ws(' ', attrelid, attname, atttypid, atttypmod), ' ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = to_regclass(name) AND attnum > 0 AND NOT attisdropped)";

pub struct Described {
    table: TargetTable,
    pub types: Vec<PgType>,
    pub shape: String,
    /// That of its defaults, if the login may not run all.
    code: Vec<Code>,
}

pub struct Describer {
    pub is_replica: bool,
    trust: Trust,
    types: Types,
    described: HashMap<TableName, Described>,
}

impl Describer {
    pub fn new(is_replica: bool, trust: Trust) -> Self {
        Self { is_replica, trust, types: Types::default(), described: HashMap::new() }
    }

    /// Those of a route's target. Fails if it leaves a column to a default that must not run.
    pub fn details_of(&self, route: &Route) -> PgResult<&Described> {
        let table = &route.target;
        let described = self.described.get(&table.name).filter(|it| it.table == *table);
        let described = described.ok_or(PgError::TargetAltered)?;

        let written = || route.columns.iter().flatten().map(|&at| &table.columns[at].column.name);
        let runs = |code: &&Code| written().all(|name| Some(name) != code.default_of.as_ref());

        self.trust.require(&table.name, described.code.iter().filter(runs))?;
        Ok(described)
    }

    /// After one of them may have been renamed.
    pub fn read_types_again(&mut self, client: &mut Client) -> PgResult<()> {
        self.types = Types::default();

        for its_type in self.described.values_mut().flat_map(|it| &mut it.types) {
            *its_type = self.types.resolve(client, its_type.type_ref())?;
        }
        Ok(())
    }

    pub fn doubtful_tables(&self, client: &mut Client) -> PgResult<Vec<TableName>> {
        let rows = client.query(DOUBTFUL_TABLES, &[&self.is_replica.to_string(), MARKER_COLUMN])?;
        Ok(rows.iter().map(|row| TableName::new(row.text(0), row.text(1))).collect())
    }

    pub fn sound_tables(&self, client: &mut Client) -> PgResult<Vec<TableName>> {
        let rows = client.query(SOUND_TABLES, &[&self.is_replica.to_string()])?;
        Ok(rows.iter().map(|row| TableName::new(row.text(0), row.text(1))).collect())
    }

    pub fn describe(
        &mut self,
        client: &mut Client,
        name: &TableName,
    ) -> PgResult<Option<TargetTable>> {
        let Some(table) = catalog::describe(client, name)? else { return Ok(None) };
        check_rights(client, &table)?;
        if table.unlogged {
            return Err(PgError::UnloggedTarget(table.name));
        }
        let code = match self.trust.is_limited() {
            true => Code::of_table(client, table.oid)?,
            false => Vec::new(),
        };
        self.trust.require(&table.name, code.iter().filter(|it| it.default_of.is_none()))?;
        let fires_triggers = table.reacts && self.fires_triggers(client, &table)?;

        let types = table.columns.iter().map(|column| self.types.resolve(client, column.type_ref));
        let types = types.collect::<PgResult<Vec<_>>>()?;

        let columns = table.columns.iter().zip(&types).map(|(column, its_type)| TargetColumn {
            column: Column {
                name: column.name.clone(),
                data_type: its_type.data_type(),
                native: its_type.exact_sql.clone(),
                derivation: if column.generated { Derivation::Generated } else { Derivation::None },
            },
            nullable: column.nullable,
            insert_only: column.identity_always,
        });
        let indexes = table.indexes.iter().map(|index| table.leading_columns(index));

        let shape = table.columns.iter().map(|Attribute { name, type_ref, .. }| {
            format!("{} {name} {} {}", table.oid, type_ref.0, type_ref.1)
        });
        let shape = shape.collect::<Vec<_>>().join(" ");

        let target = TargetTable {
            columns: columns.collect(),
            unique_keys: table.unique_indexes().map(|(_, columns)| columns).collect(),
            indexes: indexes.filter(|columns| !columns.is_empty()).collect(),
            name: table.name,
            ancestors: table.ancestors,
            partitioned: table.partitioned,
            fires_triggers,
        };
        self.described
            .insert(target.name.clone(), Described { table: target.clone(), types, shape, code });
        Ok(Some(target))
    }

    /// Fails if anything would run that was not asked to.
    fn fires_triggers(&self, client: &mut Client, table: &Table) -> PgResult<bool> {
        let enabled_for_us = if self.is_replica { "R" } else { "O" };
        let reactions = client.query(REACTIONS, &[&table.oid.to_string(), enabled_for_us])?;

        let Some(unwanted) = reactions.iter().find(|reaction| !reaction.flag(1)) else {
            return Ok(!reactions.is_empty());
        };
        Err(PgError::MissingRight {
            problem: format!(
                "Target table {} has {}. It must not run for replicated rows, and {} may not switch it off",
                table.name,
                unwanted.text(0),
                client.user
            ),
            grant: replica_role_grant(client),
        })
    }
}

/// False if this login may not. One that may not set the role can still have been given it.
pub fn become_replica(client: &mut Client) -> PgResult<bool> {
    match client.execute("SET session_replication_role = replica") {
        Err(error) if !error.is(sqlstate::NO_PRIVILEGE) => Err(error),
        _ => Ok(client.query_one("SHOW session_replication_role", &[])?.text(0) == "replica"),
    }
}

pub fn replica_role_grant(client: &Client) -> String {
    match client.major_version {
        15.. => format!("GRANT SET ON PARAMETER session_replication_role TO {}", client.role()),
        _ => format!("ALTER ROLE {} SET session_replication_role = replica", client.role()),
    }
}

fn check_rights(client: &Client, table: &Table) -> PgResult<()> {
    let (name, role) = (&table.name, client.role());

    if !table.writable {
        let schema = quoted_if_needed(&name.schema);
        return Err(PgError::MissingRight {
            problem: format!("{} may not write target table {name}", client.user),
            grant: format!(
                "GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON {name} TO {role}"
            ),
        });
    }
    if table.row_security {
        return Err(PgError::MissingRight {
            problem: format!(
                "Row security on target table {name} would hide rows from {}",
                client.user
            ),
            grant: format!("ALTER ROLE {role} BYPASSRLS"),
        });
    }
    Ok(())
}
