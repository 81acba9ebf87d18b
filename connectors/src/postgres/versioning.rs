//! Versions on PostgreSQL. The replica role keeps the trigger from running for replicated rows.

use ogg_core::login::Login;
use ogg_core::names::{TableName, quoted};

use super::admin::{locks, trandata};
use super::apply::{become_replica, replica_role_grant};
use super::catalog;
use super::client::{Client, Purpose};
use super::ddl::install;
use super::error::{PgError, PgResult};
use crate::checkpoint_table::qualified;
use crate::tombstones::Dialect;
use crate::versioning::{conflict_columns, key_columns, key_width, restamp, version_columns};
use crate::{Problem, Queries, Result, TrandataRequest, VERSION_COLUMNS, Versioning};
use crate::{conflicts_beside, versions_of};

const TRIGGER: &str = "opengg_versions";
const CLOCK: &str = "(date_part('epoch', clock_timestamp()) * 1e6)::int8";

/// Takes a table, and gives the name and full type of each column.
const COLUMNS: &str = "
    SELECT attname, concat(format_type(atttypid, atttypmod), ' COLLATE ' || (
        SELECT format('%I.%I', nspname, collname)
        FROM pg_collation c JOIN pg_namespace n ON n.oid = collnamespace WHERE c.oid = attcollation))
    FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum";

/// Those that number a column of the tables or their ancestors, or that a default draws on.
const SEQUENCES: &str = "
    WITH named AS (SELECT to_regclass(name) AS oid FROM json_array_elements_text($1) AS name),
         tables AS (SELECT oid FROM named UNION SELECT relid FROM named, pg_partition_ancestors(oid))
    SELECT seqrelid::regclass::text, seqincrement FROM pg_sequence
    WHERE seqrelid IN (
        SELECT objid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid IN (TABLE tables)
        UNION
        SELECT refobjid FROM pg_depend d JOIN pg_attrdef a ON (a.tableoid, a.oid) = (d.classid, d.objid)
        WHERE refclassid = 'pg_class'::regclass AND adrelid IN (TABLE tables))
    ORDER BY 1";

pub struct PostgresVersioning(Client);

impl PostgresVersioning {
    pub fn connect(login: &Login) -> PgResult<Self> {
        Client::connect(login, Purpose::Queries).map(Self)
    }

    fn columns(&mut self, table: &TableName) -> PgResult<Vec<(String, String)>> {
        let rows = self.0.query(COLUMNS, &[&qualified(table)])?;
        Ok(rows.iter().map(|row| (row.text(0).to_owned(), row.text(1).to_owned())).collect())
    }

    /// The ALTER keeps others from drawing a number until the next one has the side's parity.
    fn interleave(&mut self, sequence: &str, side: u8) -> PgResult<()> {
        let steps = format!(
            "SET LOCAL lock_timeout = '5s'; ALTER SEQUENCE {sequence} INCREMENT BY 2;
             SELECT setval(tableoid::regclass, last_value + 1, is_called) FROM {sequence}
             WHERE abs(last_value % 2) <> {side} % 2"
        );
        self.0.transaction(|client| client.execute(&steps)).map(drop)
    }
}

/// The other side's versions are written by Replicat. They are half of its rows, which the server
/// would send one by one to an Extract that drops them.
fn publish(client: &mut Client, versions: &TableName, side: u8) -> PgResult<()> {
    let [_, node, ..] = VERSION_COLUMNS;

    if client.major_version >= 15 {
        return trandata::add_some(client, versions, &format!("({node} = {side})"));
    }
    trandata::add(client, versions, &TrandataRequest::default(), locks::PATIENCE, |_| Ok(()))
        .map(drop)
}

/// The key is read in a block of its own, so that a renamed column fails no write.
fn function_body(versions: &str, key: &[(String, String)], side: u8) -> String {
    let each = |part: &dyn Fn(usize, &str) -> String| {
        Vec::from_iter(key.iter().zip(1..).map(|((name, _), number)| part(number, &quoted(name))))
    };
    let stamp = |row: &str, deleted: u8| {
        format!(
            "INSERT INTO {versions} AS v ({keys}, {}) VALUES ({}, {CLOCK}, {side}, 0, {deleted})
             ON CONFLICT ({keys}) DO UPDATE SET {}, {};",
            VERSION_COLUMNS.join(", "),
            each(&|n, _| format!("{row}{n}")).join(", "),
            // A version finds its change by the key's spelling, of which a type may have several.
            each(&|n, _| format!("k{n} = excluded.k{n}")).join(", "),
            restamp("v.", ("greatest", "excluded.opengg_version"), side, deleted),
            keys = key_columns(key.len()),
        )
    };
    let variables =
        each(&|n, _| format!("old{n} {versions}.k{n}%TYPE; new{n} {versions}.k{n}%TYPE;"));

    format!(
        "DECLARE {}
         BEGIN
             BEGIN {} EXCEPTION WHEN undefined_column OR data_exception THEN RETURN NULL; END;
             IF TG_OP = 'DELETE' OR TG_OP = 'UPDATE' AND ({}) THEN {} END IF;
             IF TG_OP <> 'DELETE' THEN {} END IF;
             RETURN NULL;
         END",
        variables.join(" "),
        [
            format!(
                "IF TG_OP <> 'INSERT' THEN {} END IF;",
                each(&|n, it| format!("old{n} := OLD.{it};")).join(" ")
            ),
            format!(
                "IF TG_OP <> 'DELETE' THEN {} END IF;",
                each(&|n, it| format!("new{n} := NEW.{it};")).join(" ")
            ),
        ]
        .join(" "),
        each(&|n, _| format!("old{n}::text <> new{n}::text")).join(" OR "),
        stamp("old", 1),
        stamp("new", 0),
    )
}

impl Versioning for PostgresVersioning {
    fn problems(&mut self, _tables: &[TableName]) -> Result<Vec<Problem>> {
        let client = &mut self.0;
        let cause =
            format!("{} may not keep triggers from running for replicated rows.", client.user);
        let problem = Problem::new(cause, format!("Run {}", replica_role_grant(client)));

        Ok(Vec::from_iter((!become_replica(client)?).then_some(problem)))
    }

    fn install(&mut self, name: &TableName, side: u8) -> Result<bool> {
        let table =
            catalog::describe(&mut self.0, name)?.ok_or(PgError::NoSuchTable(name.clone()))?;
        let Some((_, key_names)) = table.keys().next() else { return Ok(false) };

        let mut key = self.columns(name)?;
        key.retain(|(column, _)| key_names.contains(&column.as_str()));
        let types = Vec::from_iter(key.iter().map(|(_, its_type)| its_type.clone()));

        let versions = versions_of(name);
        let (sql_name, target) = (qualified(&versions), qualified(name));
        let earlier = Vec::from_iter(self.columns(&versions)?.into_iter().map(|it| it.1));

        if !earlier.is_empty() && earlier.split_last_chunk::<5>().is_none_or(|it| it.0 != types) {
            self.remove(name)?;
        }
        let client = &mut self.0;
        let id = "bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY";

        // Room on each page lets a version be replaced without a write to the index.
        client.execute(&format!(
            "CREATE TABLE IF NOT EXISTS {sql_name} {} WITH (fillfactor = 70);
             CREATE TABLE IF NOT EXISTS {} {}",
            version_columns(&types),
            qualified(&conflicts_beside(name)),
            conflict_columns(id, "timestamptz NOT NULL DEFAULT now()", "text"),
        ))?;
        publish(client, &versions, side)?;

        let steps = format!(
            "CREATE OR REPLACE FUNCTION {sql_name}() RETURNS trigger LANGUAGE plpgsql
             SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS '{}';
             REVOKE ALL ON FUNCTION {sql_name}() FROM PUBLIC;
             DROP TRIGGER IF EXISTS {TRIGGER} ON {target};
             CREATE TRIGGER {TRIGGER} AFTER INSERT OR UPDATE OR DELETE ON {target}
             FOR EACH ROW EXECUTE FUNCTION {sql_name}()",
            function_body(&sql_name, &key, side).replace('\'', "''"),
        );
        locks::on_table(client, &table, locks::PATIENCE, |client| client.execute(&steps))?;
        Ok(true)
    }

    fn remove(&mut self, name: &TableName) -> Result<()> {
        let versions = qualified(&versions_of(name));
        let steps = format!(
            "DROP FUNCTION IF EXISTS {versions}() CASCADE; DROP TABLE IF EXISTS {versions}"
        );

        match catalog::describe(&mut self.0, name)? {
            Some(table) => {
                locks::on_table(&mut self.0, &table, locks::PATIENCE, |it| it.execute(&steps))?
            }
            None => self.0.execute(&steps)?,
        };
        Ok(())
    }

    fn share_counters(&mut self, tables: &[TableName], side: u8) -> Result<Vec<String>> {
        let names = serde_json::json!(Vec::from_iter(tables.iter().map(qualified))).to_string();
        let mut advice = Vec::new();

        for row in self.0.query(SEQUENCES, &[&names])? {
            let (sequence, step) = (row.text(0), row.text(1));

            let obstacle = match ["1", "2"].contains(&step).then(|| self.interleave(sequence, side))
            {
                Some(Ok(())) => continue,
                Some(Err(error @ PgError::Server(_))) => error.to_string(),
                Some(Err(error)) => return Err(error.into()),
                None => format!("It steps by {step}."),
            };
            advice.push(format!(
                "Sequence {sequence} was left as it is. {obstacle} Give each side its own numbers \
                 with ALTER SEQUENCE."
            ));
        }
        Ok(advice)
    }

    /// Only the event trigger writes them in their own transactions.
    fn marks_schema_changes(&mut self, registration: &str) -> Result<bool> {
        Ok(install::since(&mut self.0, registration)?.is_some())
    }

    fn key_width(&mut self, table: &TableName) -> Result<Option<usize>> {
        Ok(key_width(self.columns(&versions_of(table))?.len()))
    }

    fn queries(&mut self) -> Result<(&mut dyn Queries, Dialect)> {
        let dialect = Dialect {
            clock: CLOCK,
            begin: "BEGIN ISOLATION LEVEL READ COMMITTED",
            lock: "FOR UPDATE SKIP LOCKED",
            delete_by_key: |table| format!("DELETE FROM {table}"),
        };
        Ok((&mut self.0, dialect))
    }
}
