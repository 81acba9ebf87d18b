//! Markers, sequences, materialized views, and the data that logical replication passes over.

use std::collections::BTreeSet;
use std::path::Path;

use ogg_core::login::Login;
use ogg_core::names::{TableName, quoted_if_needed};
use ogg_core::position::Csn;
use ogg_core::state_file;

use super::admin::{locks, trandata};
use super::client::{Client, Purpose, Row};
use super::ddl;
use super::error::{PgError, PgResult};
use super::roster::Roster;
use super::schema::views::filled_views;
use crate::checkpoint_table::{MARKER_COLUMN, qualified};
use crate::marker::{self, MARKER_TABLE};
use crate::{Counter, Cutover, Problem, Result, Selection, TrandataRequest};

/// Makes the open transaction compute what the application's sessions would.
pub const APPLICATION_SETTINGS: &str = "
    SET LOCAL search_path TO DEFAULT; SET LOCAL TimeZone TO DEFAULT; SET LOCAL DateStyle TO DEFAULT;
    SET LOCAL IntervalStyle TO DEFAULT; SET LOCAL lc_monetary TO DEFAULT; SET LOCAL row_security TO DEFAULT";

/// Where the marker table is, or else where this login can make it.
const MARKER_SCHEMA: &str = "
    SELECT nspname, c.oid IS NOT NULL
    FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = $1
    WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND has_schema_privilege(n.oid, 'USAGE')
      AND coalesce(pg_has_role(c.relowner, 'USAGE'), has_schema_privilege(n.oid, 'CREATE'))
    ORDER BY 2 DESC, nspname = current_user DESC, nspname = 'public' DESC, 1
    LIMIT 1";

/// Each sequence that this login can read, with the column that owns it. `AND` can narrow it.
macro_rules! sequences {
    ($condition:literal) => {
        concat!(
            "SELECT n.nspname, c.relname, s.seqstart, s.seqincrement, tn.nspname, t.relname, a.attname
             FROM pg_sequence s
             JOIN pg_class c ON c.oid = s.seqrelid
             JOIN pg_namespace n ON n.oid = c.relnamespace
             LEFT JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = c.oid
                                  AND d.refclassid = d.classid AND d.deptype IN ('a', 'i')
             LEFT JOIN pg_class t ON t.oid = d.refobjid
             LEFT JOIN pg_namespace tn ON tn.oid = t.relnamespace
             LEFT JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum = d.refobjsubid
             WHERE c.relpersistence <> 't' AND ",
            $condition
        )
    };
}

const READABLE_SEQUENCES: &str = sequences!(
    "has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') ORDER BY 1, 2"
);
const ONE_SEQUENCE: &str = sequences!(
    "((tn.nspname, t.relname, a.attname) = ($1, $2, $3) OR (n.nspname, c.relname) = ($4, $5))
     ORDER BY (tn.nspname, t.relname, a.attname) = ($1, $2, $3) DESC NULLS LAST LIMIT 1"
);
const SEQUENCES_PER_QUERY: usize = 200;

/// Unlogged tables, and sequences that this login cannot read, also in a schema without tables.
const OUT_OF_REACH: &str = "
    SELECT n.nspname, c.relname, c.relkind = 'S', has_table_privilege(c.oid, 'SELECT') AND NOT row_security_active(c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE (n.nspname IN (SELECT json_array_elements_text($1))
           OR n.nspname !~ '^pg_' AND n.oid NOT IN (SELECT relnamespace FROM pg_class WHERE relkind = 'r'))
      AND CASE c.relkind WHEN 'r' THEN c.relpersistence = 'u'
                         WHEN 'S' THEN NOT (has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')) END
      AND NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attname = $2)
    ORDER BY 1, 2";

/// Statements are left out, as they may hold secrets.
const WRITERS: &str = "
    SELECT description FROM (
        SELECT concat('a transaction (pid ', pid, ', user ', usename, ', name ' || nullif(application_name, ''), ')'),
               backend_xid
        FROM pg_stat_activity
        WHERE datname = current_database() AND backend_xid IS NOT NULL
          AND usename IS NOT NULL AND application_name <> 'OpenGG'
        UNION ALL
        SELECT format('the prepared transaction %L', gid), transaction
        FROM pg_prepared_xacts WHERE database = current_database()
    ) AS open (description, xid)
    ORDER BY age(xid) DESC";

pub struct PostgresCutover {
    client: Client,
}

impl PostgresCutover {
    pub fn connect(login: &Login) -> PgResult<Self> {
        let mut client = Client::connect(login, Purpose::Queries)?;

        // Only what is flushed is streamed, and a sequence must stay advanced after a crash.
        client.execute("SET synchronous_commit = local")?;
        Ok(Self { client })
    }

    /// Where each of these rows of `sequences!` would go on from.
    fn last_values(&mut self, sequences: &[Row]) -> PgResult<Vec<i128>> {
        let each = sequences.iter().enumerate().map(|(at, row)| {
            format!("SELECT {at}, last_value, is_called FROM {}", qualified(&name_at(row, 0)))
        });
        let sql = format!("{} ORDER BY 1", each.collect::<Vec<_>>().join(" UNION ALL "));

        let last = |(state, sequence): (&Row, &Row)| {
            let not_given = if state.flag(2) { 0 } else { sequence.value::<i128>(3)? };
            Ok(state.value::<i128>(1)? - not_given)
        };
        self.client.execute(&sql)?.iter().zip(sequences).map(last).collect()
    }
}

/// The marker table, and whether it exists.
pub fn marker_table(client: &mut Client) -> PgResult<(TableName, bool)> {
    match client.query(MARKER_SCHEMA, &[MARKER_TABLE])?.pop() {
        Some(row) => Ok((TableName::new(row.text(0), MARKER_TABLE), row.flag(1))),
        None => Err(PgError::MissingRight {
            problem: format!("{} may create OpenGG's marker table in no schema", client.user),
            grant: format!("CREATE SCHEMA AUTHORIZATION {}", client.role()),
        }),
    }
}

/// The oldest first.
pub fn open_writers(client: &mut Client) -> PgResult<Vec<String>> {
    Ok(client.query(WRITERS, &[])?.iter().map(|row| row.text(0).to_owned()).collect())
}

fn name_at(row: &Row, column: usize) -> TableName {
    TableName::new(row.text(column), row.text(column + 1))
}

impl Cutover for PostgresCutover {
    fn mark(&mut self) -> Result<Csn> {
        let client = &mut self.client;

        // Keeps two first calls apart. It goes with the session if this fails.
        client.execute("SELECT pg_advisory_lock(hashtext('opengg_marker'))")?;
        let (table, exists) = marker_table(client)?;
        if !exists || trandata::find(client, &table)?.is_none() {
            marker::create(client, &table)?;
            trandata::add(
                client,
                &table,
                &TrandataRequest::default(),
                locks::PATIENCE,
                |_| Ok(()),
            )?;
        }

        // The insert position lies after every commit that has returned, asynchronous ones too.
        let present = client
            .query_one("SELECT pg_current_wal_insert_lsn(), pg_advisory_unlock_all()", &[])?;
        marker::mark(client, &table)?;
        Ok(present.value(0)?)
    }

    fn unsettled(
        &mut self,
        tables: &Selection,
        memo_file: Option<&Path>,
    ) -> Result<BTreeSet<TableName>> {
        let memo = memo_file.map(state_file::load::<Roster>).transpose().map_err(PgError::from)?;

        Ok(match memo.flatten().and_then(|roster| roster.sightings) {
            Some(sightings) => sightings.untold(&mut self.client, tables)?,
            None => ddl::install::unsettled(&mut self.client, tables)?,
        })
    }

    fn remove_marker(&mut self) -> Result<()> {
        match marker_table(&mut self.client) {
            Ok((table, true)) => {
                self.client.execute(&format!("DROP TABLE {}", qualified(&table)))?
            }
            Ok(_) | Err(PgError::MissingRight { .. }) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        Ok(())
    }

    fn counters(&mut self, _schemas: &[String]) -> Result<Vec<Counter>> {
        let mut counters = Vec::new();

        for sequences in self.client.query(READABLE_SEQUENCES, &[])?.chunks(SEQUENCES_PER_QUERY) {
            for (row, last) in sequences.iter().zip(self.last_values(sequences)?) {
                let column = Some((name_at(row, 4), row.text(6).to_owned()));
                let column = column.filter(|(_, name)| !name.is_empty());

                if last + row.value::<i128>(3)? != row.value(2)? {
                    counters.push(Counter { sequence: Some(name_at(row, 0)), column, last });
                }
            }
        }
        Ok(counters)
    }

    fn advance(&mut self, counter: &Counter) -> Result<bool> {
        let nothing = TableName::new("", "");
        let (table, column) = counter.column.clone().unwrap_or((nothing.clone(), String::new()));
        let named = counter.sequence.clone().unwrap_or(nothing);

        let values = [&table.schema, &table.table, &column, &named.schema, &named.table];
        let found = self.client.query(ONE_SEQUENCE, &values.map(String::as_str))?;
        let Some(sequence) = found.first() else { return Ok(false) };

        // No sequence reaches as far as MySQL's `bigint unsigned`.
        if i64::try_from(counter.last).is_err() {
            return Ok(false);
        }
        let last = self.last_values(&found)?.pop().unwrap_or_default();
        let (distance, step) = (counter.last - last, sequence.value::<i128>(3)?);

        if distance.signum() == step.signum() {
            // In whole steps, so that the sequences of a two-way pair keep their own numbers.
            let steps = (distance + step - step.signum()) / step;
            let values = [&qualified(&name_at(sequence, 0)), &(last + steps * step).to_string()];
            self.client
                .query("SELECT setval($1, $2), txid_current()", &values.map(String::as_str))?;
        }
        Ok(true)
    }

    fn refresh_views(&mut self, schemas: &[String]) -> Result<Vec<TableName>> {
        let views = filled_views(&mut self.client, schemas)?;

        for view in &views {
            let refresh =
                format!("{APPLICATION_SETTINGS}; REFRESH MATERIALIZED VIEW {}", qualified(view));
            self.client.transaction(|client| client.execute(&refresh))?;
        }
        Ok(views)
    }

    fn uncopied(&mut self, schemas: &[String]) -> Result<Vec<Problem>> {
        let client = &mut self.client;
        let mut found = Vec::new();

        if !client.query("SELECT FROM pg_largeobject_metadata LIMIT 1", &[])?.is_empty() {
            found.push(Problem::new(
                "The source has large objects, which its log does not carry.",
                "Copy them with pg_dump --data-only --blobs --exclude-schema='*'.",
            ));
        }

        let schemas = serde_json::json!(schemas).to_string();
        for row in client.query(OUT_OF_REACH, &[&schemas, MARKER_COLUMN])? {
            let name = name_at(&row, 0);
            let any_row = format!("SELECT FROM ONLY {} LIMIT 1", qualified(&name));

            if row.flag(2) {
                found.push(Problem::new(
                    format!("{} may not read sequence {name}.", client.user),
                    format!(
                        "Run GRANT USAGE ON SCHEMA {} TO {role}; GRANT SELECT ON {name} TO {role};",
                        quoted_if_needed(&name.schema),
                        role = client.role()
                    ),
                ));
            } else if !row.flag(3) || !client.execute(&any_row)?.is_empty() {
                found.push(Problem::new(
                    format!("Table {name} is unlogged, so its rows are not copied."),
                    "Copy them yourself, or make it LOGGED on both ends and add it to the replication.",
                ));
            }
        }
        Ok(found)
    }

    fn writers(&mut self) -> Result<Vec<String>> {
        Ok(open_writers(&mut self.client)?)
    }
}
