//! TRANDATA on PostgreSQL: a table's replica identity, and its place in OpenGG's publication.
//!
//! A published table with no usable identity refuses the application's updates and deletes. So both
//! are set in one transaction, which proves before it commits that a delete would still work.

use std::time::Duration;

use ogg_core::names::{TableName, quoted, quoted_if_needed};

use super::locks;
use crate::checkpoint_table::qualified;
use crate::postgres::PUBLICATION;
use crate::postgres::catalog::{self, Identity, Index, Table};
use crate::postgres::client::Client;
use crate::postgres::ddl::install;
use crate::postgres::error::{PgError, PgResult, sqlstate};
use crate::{Logging, TrandataChange, TrandataRequest};

const FIND_PUBLICATION: &str = "
    SELECT pg_get_userbyid(pubowner), pg_has_role(pubowner, 'USAGE'),
           pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT puballtables
               AND (to_json(p) ->> 'pubviaroot') IS DISTINCT FROM 'true',
           to_json(p) ->> 'pubgencols' = 'n'
    FROM pg_publication p
    WHERE pubname = $1";

const IS_PUBLISHED: &str = "
    SELECT FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
    WHERE p.pubname = $1 AND r.prrelid = $2";

const ROW_FILTER: &str = "
    SELECT pg_get_expr(prqual, prrelid) FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
    WHERE p.pubname = $1 AND r.prrelid = $2";

const ANY_SLOT: &str = "SELECT FROM pg_replication_slots WHERE database = current_database()";

const KEY_CAVEAT: &str = "If a captured table's key is dropped, its updates and deletes fail until a \
                          running Extract, or ADD TRANDATA, mends its replica identity.";

pub struct Publication {
    owner: String,
    owned: bool,
    /// It passes on every kind of change, under the name of the partition that it was made in.
    pub complete: bool,
    /// It was made before an upgrade to version 18.
    lacks_generated_columns: bool,
}

impl Publication {
    pub fn find(client: &mut Client) -> PgResult<Option<Self>> {
        Ok(client.query(FIND_PUBLICATION, &[PUBLICATION])?.pop().map(|row| Self {
            owner: row.text(0).to_owned(),
            owned: row.flag(1),
            complete: row.flag(2),
            lacks_generated_columns: row.flag(3),
        }))
    }

    /// It must be older than any slot that reads it.
    pub fn create(client: &mut Client) -> PgResult<()> {
        let options = if client.major_version >= 18 {
            "WITH (publish_generated_columns = stored)"
        } else {
            ""
        };

        match client.execute(&format!("CREATE PUBLICATION {PUBLICATION} {options}")) {
            Err(error) if error.is(sqlstate::NO_PRIVILEGE) => Err(PgError::MissingRight {
                problem: format!(
                    "{} may not create publication {PUBLICATION}, which lists the captured tables",
                    client.user
                ),
                grant: format!(
                    "GRANT CREATE ON DATABASE {} TO {}",
                    quoted_if_needed(&client.database.name),
                    client.role()
                ),
            }),
            outcome => outcome.map(drop),
        }
    }

    pub fn require_ownership(&self, client: &Client) -> PgResult<()> {
        require_ownership(client, &format!("publication {PUBLICATION}"), &self.owner, self.owned)
    }

    fn make_ready(client: &mut Client) -> PgResult<()> {
        let Some(found) = Self::find(client)? else { return Self::create(client) };
        found.require_ownership(client)?;

        if found.lacks_generated_columns {
            client.execute(&format!(
                "ALTER PUBLICATION {PUBLICATION} SET (publish_generated_columns = stored)"
            ))?;
        }
        Ok(())
    }
}

pub fn find(client: &mut Client, name: &TableName) -> PgResult<Option<Logging>> {
    let table = require_table(client, name)?;
    Ok(is_published(client, &table)?.then(|| logging(&table)))
}

/// `check` runs with the table's writers locked out, just before the change commits.
pub fn add(
    client: &mut Client,
    name: &TableName,
    request: &TrandataRequest,
    patience: Duration,
    check: impl Fn(&mut Client) -> PgResult<()>,
) -> PgResult<TrandataChange> {
    let table = require_table(client, name)?;
    let is_raised = request.all_columns && install::has_raised_identity(client, table.oid)?;
    let new_identity = choose_identity(&table, request, is_raised)?;
    let published = is_published(client, &table)?;
    let sql_name = qualified(name);

    if new_identity.is_some() || !published {
        require_ownership(client, &format!("table {name}"), &table.owner, table.owned)?;

        locks::on_table(client, &table, patience, |client| {
            if let Some(identity) = &new_identity {
                client
                    .execute(&format!("ALTER TABLE ONLY {sql_name} REPLICA IDENTITY {identity}"))?;
            }
            if !published {
                // A transaction that is already writing would be captured in part. A slot that is
                // made later waits for those by itself.
                if !client.query(ANY_SLOT, &[])?.is_empty() {
                    client.execute(&format!("LOCK TABLE ONLY {sql_name} IN SHARE MODE"))?;
                }
                Publication::make_ready(client)?;
                client.execute(&format!(
                    "ALTER PUBLICATION {PUBLICATION} ADD TABLE ONLY {sql_name}"
                ))?;
            }
            prove_deletes_work(client, name)?;
            check(client)
        })?;
    }

    let (value_before, logging) = (logging(&table).value, logging(&require_table(client, name)?));
    let caveat = (!published && !logging.all_columns).then_some(KEY_CAVEAT);

    Ok(TrandataChange { value_before, logging, notices: Vec::new(), caveat })
}

/// Publishes only the rows that meet `condition`, which is spelled as the server prints it. It takes
/// version 15, and FULL identity. An update that makes a row meet it is sent as an insert.
pub fn add_some(client: &mut Client, name: &TableName, condition: &str) -> PgResult<()> {
    let whole_rows = TrandataRequest { all_columns: true, ..TrandataRequest::default() };
    add(client, name, &whole_rows, locks::PATIENCE, |_| Ok(()))?;

    let (table, sql_name) = (require_table(client, name)?, qualified(name));
    let oid = table.oid.to_string();

    if client.query_one(ROW_FILTER, &[PUBLICATION, &oid])?.text(0) == condition {
        return Ok(());
    }
    let steps = format!(
        "LOCK TABLE ONLY {sql_name} IN SHARE MODE;
         ALTER PUBLICATION {PUBLICATION} DROP TABLE ONLY {sql_name};
         ALTER PUBLICATION {PUBLICATION} ADD TABLE ONLY {sql_name} WHERE {condition}"
    );
    locks::on_table(client, &table, locks::PATIENCE, |client| {
        client.execute(&steps)?;
        prove_deletes_work(client, name)
    })
}

/// The replica identity stays, as other publications or tools may rely on it.
pub fn delete(client: &mut Client, name: &TableName) -> PgResult<bool> {
    let table = require_table(client, name)?;
    if !is_published(client, &table)? {
        return Ok(false);
    }
    locks::on_table(client, &table, locks::PATIENCE, |client| {
        Publication::make_ready(client)?;
        client.execute(&format!(
            "ALTER PUBLICATION {PUBLICATION} DROP TABLE ONLY {}",
            qualified(name)
        ))
    })?;
    Ok(true)
}

/// What to set the identity to, or `None` to leave it.
fn choose_identity(
    table: &Table,
    request: &TrandataRequest,
    is_raised: bool,
) -> PgResult<Option<String>> {
    let asked = request
        .columns
        .iter()
        .map(|typed| find_column(table, typed))
        .collect::<PgResult<Vec<_>>>()?;
    let fits = |key: &[&str]| {
        let exactly = request.no_key && !asked.is_empty();
        asked.iter().all(|column| key.contains(column))
            && (!exactly || key.iter().all(|it| asked.contains(it)))
    };

    let current = table.keys().find(|(index, _)| is_in_use(table, index));
    let chosen = match current.clone().filter(|_| !request.no_key) {
        Some(current) => Some(current).filter(|(_, key)| fits(key)),
        None => current.into_iter().chain(table.keys()).find(|(_, key)| fits(key)),
    };
    let keyless_by_request = request.all_columns || (request.no_key && asked.is_empty());

    Ok(match chosen.filter(|_| !keyless_by_request) {
        // Said again, it is the operator's, and the event trigger will not take it back.
        _ if table.identity == Identity::Full && !(request.all_columns && is_raised) => None,
        None => Some("FULL".to_owned()),
        Some((index, _)) if is_in_use(table, index) => None,
        Some((index, _)) if index.primary => Some("DEFAULT".to_owned()),
        Some((index, _)) => Some(format!("USING INDEX {}", quoted(&index.name))),
    })
}

pub fn is_in_use(table: &Table, index: &Index) -> bool {
    match table.identity {
        Identity::Default => index.primary,
        Identity::Index => index.is_identity,
        Identity::Full | Identity::Nothing => false,
    }
}

fn find_column<'t>(table: &'t Table, typed: &str) -> PgResult<&'t str> {
    let name = match typed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) => inside.replace("\"\"", "\""),
        None => typed.to_ascii_lowercase(),
    };
    let found = table.columns.iter().find(|column| column.name == name);
    found
        .map(|column| column.name.as_str())
        .ok_or(PgError::NoSuchColumn { table: table.name.clone(), column: name })
}

pub(super) fn logging(table: &Table) -> Logging {
    let all_columns = table.identity == Identity::Full;
    let key = table.keys().find(|(index, _)| all_columns || is_in_use(table, index));

    let value = match (table.identity, &key) {
        (Identity::Default, _) => "DEFAULT".to_owned(),
        (Identity::Full, _) => "FULL".to_owned(),
        (Identity::Index, Some((index, _))) => {
            format!("USING INDEX {}", quoted_if_needed(&index.name))
        }
        (Identity::Index | Identity::Nothing, _) => "NOTHING".to_owned(),
    };
    let key = key.into_iter().flat_map(|(_, columns)| columns).map(str::to_owned).collect();

    Logging { key, all_columns, setting: "REPLICA IDENTITY", value }
}

/// The server checks the identity against every publication as it plans a delete.
fn prove_deletes_work(client: &mut Client, name: &TableName) -> PgResult<()> {
    const IDENTITY_REFUSALS: [&str; 2] = ["42P10", "55000"];
    let probe = format!(
        "SET LOCAL row_security = on; EXPLAIN DELETE FROM ONLY {} WHERE false",
        qualified(name)
    );

    client.execute("SAVEPOINT probe")?;
    match client.execute(&probe) {
        Err(PgError::Server(refusal)) if IDENTITY_REFUSALS.contains(&refusal.sqlstate.as_str()) => {
            Err(PgError::WouldBreakWrites { table: name.clone(), refusal })
        }
        // An owner can have given up the right to delete.
        Err(error) if !error.is(sqlstate::NO_PRIVILEGE) => Err(error),
        _ => client.execute("ROLLBACK TO probe").map(drop),
    }
}

fn is_published(client: &mut Client, table: &Table) -> PgResult<bool> {
    Ok(!client.query(IS_PUBLISHED, &[PUBLICATION, &table.oid.to_string()])?.is_empty())
}

fn require_table(client: &mut Client, name: &TableName) -> PgResult<Table> {
    catalog::describe(client, name)?.ok_or_else(|| PgError::NoSuchTable(name.clone()))
}

fn require_ownership(client: &Client, object: &str, owner: &str, owned: bool) -> PgResult<()> {
    if owned {
        return Ok(());
    }
    Err(PgError::MissingRight {
        problem: format!(
            "Only the owner of {object}, {owner}, can change what it logs, and {} is not",
            client.user
        ),
        grant: format!("GRANT {} TO {}", quoted_if_needed(owner), client.role()),
    })
}
