//! Versions on MySQL and MariaDB.
//!
//! The trigger runs for an update that changes nothing too, which the binlog leaves out. A version
//! must not come without its row, so that trigger compares every column.

use ogg_core::login::Login;
use ogg_core::names::{TableName, quoted};

use super::apply::describe::GUARD;
use super::catalog::{self, CatalogColumn, Table};
use super::client::Client;
use super::error::MyResult;
use super::rights::Rights;
use crate::checkpoint_table::qualified;
use crate::tombstones::Dialect;
use crate::versioning::{conflict_columns, key_columns, key_width, restamp, version_columns};
use crate::{Problem, Queries, Result, VERSION_COLUMNS, Versioning, conflicts_beside, versions_of};

const CLOCK: &str = "timestampdiff(MICROSECOND, '1970-01-01', utc_timestamp(6))";
const STORAGE: &str = "ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARSET = utf8mb4";
const EVENTS: [&str; 3] = ["INSERT", "UPDATE", "DELETE"];
const UNKNOWN_COLUMN: u16 = 1054;

const CASCADING_KEYS: &str = "
    SELECT constraint_schema, table_name, constraint_name FROM information_schema.referential_constraints
    WHERE delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL')";

pub struct MysqlVersioning(Client);

impl MysqlVersioning {
    pub fn connect(login: &Login) -> MyResult<Self> {
        let mut client = Client::connect(login)?;
        client.execute("SET lock_wait_timeout = 5")?;
        Ok(Self(client))
    }

    /// A server with a binlog takes triggers only from a login that it trusts.
    fn distrust(&mut self) -> MyResult<Option<Problem>> {
        const IS_WARY: &str = "SELECT @@log_bin AND NOT @@log_bin_trust_function_creators";
        const TRUSTED: [&str; 3] = ["SUPER", "SET_USER_ID", "SET_ANY_DEFINER"];

        let (is_wary, rights) = (self.0.query_one(IS_WARY, &[])?.flag(0), Rights::of(&mut self.0)?);

        Ok((is_wary && !TRUSTED.iter().any(|right| rights.has_global(right))).then(|| {
            Problem::new(
                format!("{} may not create triggers, as the server has a binlog.", self.0.user),
                "Have an administrator run SET GLOBAL log_bin_trust_function_creators = 1; or \
                 grant the login SUPER.",
            )
        }))
    }

    fn drop_triggers(&mut self, table: &TableName) -> MyResult<()> {
        let names = EVENTS.map(|event| qualified(&trigger(table, event)));
        let drops = names.map(|name| format!("DROP TRIGGER IF EXISTS {name}"));
        self.0.execute(&drops.join("; ")).map(drop)
    }
}

fn trigger(table: &TableName, event: &str) -> TableName {
    let TableName { schema, table } = versions_of(table);
    TableName::new(schema, format!("{table}_{}", event[..1].to_lowercase()))
}

/// Whether a trigger of the table is one of these, which do nothing for replicated rows.
pub fn is_stamping(table: &TableName, name: &str) -> bool {
    EVENTS.iter().any(|event| trigger(table, event).table == name)
}

fn full_type(column: &CatalogColumn) -> String {
    match &column.collation {
        Some(collation) => format!("{} COLLATE {collation}", column.declared),
        None => column.declared.clone(),
    }
}

/// A column that is gone ends the trigger, and leaves the change without a version.
fn trigger_body(table: &Table, key: &[&CatalogColumn], event: &str, side: u8) -> String {
    let versions = qualified(&versions_of(&table.name));

    let stamp = |row: &str, deleted: u8| {
        let values = Vec::from_iter(key.iter().map(|it| format!("{row}.{}", quoted(&it.name))));
        let spelled =
            values.iter().zip(1..).map(|(value, number)| format!("k{number} = {value}, "));

        format!(
            "INSERT INTO {versions} ({}, {}) VALUES ({}, {CLOCK}, {side}, 0, {deleted})
             ON DUPLICATE KEY UPDATE {}{};",
            key_columns(key.len()),
            VERSION_COLUMNS.join(", "),
            values.join(", "),
            String::from_iter(spelled),
            restamp("", ("greatest", CLOCK), side, deleted),
        )
    };
    let differ = |columns: &[&CatalogColumn]| {
        let same = columns.iter().map(|column| quoted(&column.name)).map(|it| {
            format!(
                "OLD.{it} <=> NEW.{it} AND CAST(OLD.{it} AS BINARY) <=> CAST(NEW.{it} AS BINARY)"
            )
        });
        format!("NOT ({})", Vec::from_iter(same).join(" AND "))
    };
    let stored = Vec::from_iter(table.columns.iter().filter(|column| !column.generated));

    let work = match event {
        "INSERT" => stamp("NEW", 0),
        "DELETE" => stamp("OLD", 1),
        _ => format!(
            "IF {} THEN IF {} THEN {} END IF; {} END IF;",
            differ(&stored),
            differ(key),
            stamp("OLD", 1),
            stamp("NEW", 0)
        ),
    };
    // The guard comes first, as it is all that a replicated row should cost.
    format!(
        "IF {GUARD} IS NULL THEN
             BEGIN DECLARE EXIT HANDLER FOR {UNKNOWN_COLUMN} BEGIN END; {work} END;
         END IF"
    )
}

impl Versioning for MysqlVersioning {
    fn problems(&mut self, tables: &[TableName]) -> Result<Vec<Problem>> {
        let keys = self.0.execute(CASCADING_KEYS)?;

        let problems = keys.iter().filter_map(|row| {
            let table = Some(TableName::new(row.text(0), row.text(1))).filter(|it| tables.contains(it))?;
            Some(Problem::new(
                format!("Foreign key {} changes rows of {table} without running their triggers, so they would get no versions.", row.text(2)),
                "Make it RESTRICT, or replicate one way.",
            ))
        });
        Ok(problems.chain(self.distrust()?).collect())
    }

    fn install(&mut self, name: &TableName, side: u8) -> Result<bool> {
        let Some(table) = catalog::describe(&mut self.0, name)? else { return Ok(false) };
        let mut places = table.key();
        places.sort_unstable();

        if places.is_empty() {
            return Ok(false);
        }
        let key = Vec::from_iter(places.iter().map(|&at| &table.columns[at]));
        let types = Vec::from_iter(key.iter().map(|column| full_type(column)));
        let versions = versions_of(name);
        let earlier =
            Vec::from_iter(catalog::columns(&mut self.0, &versions)?.iter().map(full_type));

        if !earlier.is_empty() && earlier.split_last_chunk::<5>().is_none_or(|it| it.0 != types) {
            self.remove(name)?;
        }
        let now = "timestamp(6) NOT NULL DEFAULT current_timestamp(6)";

        self.0.execute(&format!(
            "CREATE TABLE IF NOT EXISTS {} {} {STORAGE}; CREATE TABLE IF NOT EXISTS {} {} {STORAGE}",
            qualified(&versions),
            version_columns(&types),
            qualified(&conflicts_beside(name)),
            conflict_columns("bigint AUTO_INCREMENT PRIMARY KEY", now, "longtext"),
        ))?;
        self.drop_triggers(name)?;

        for event in EVENTS {
            self.0.execute(&format!(
                "CREATE TRIGGER {} AFTER {event} ON {} FOR EACH ROW {}",
                qualified(&trigger(name, event)),
                qualified(name),
                trigger_body(&table, &key, event, side)
            ))?;
        }
        Ok(true)
    }

    fn remove(&mut self, name: &TableName) -> Result<()> {
        self.drop_triggers(name)?;
        self.0.execute(&format!("DROP TABLE IF EXISTS {}", qualified(&versions_of(name))))?;
        Ok(())
    }

    /// The step is a setting of the whole server, which is not ours to change.
    fn share_counters(&mut self, tables: &[TableName], side: u8) -> Result<Vec<String>> {
        let settings = "SELECT @@global.auto_increment_increment, @@global.auto_increment_offset";
        let settings = self.0.query_one(settings, &[])?;

        if [settings.text(0), settings.text(1)] == ["2", &side.to_string()] {
            return Ok(Vec::new());
        }
        for table in tables {
            if catalog::columns(&mut self.0, table)?.iter().any(|column| column.auto_increment) {
                return Ok(vec![format!(
                    "Both sides would give {table} the same numbers, and one of two new rows would \
                     lose. Set auto_increment_increment = 2 and auto_increment_offset = {side} on \
                     its server, or in its application's sessions."
                )]);
            }
        }
        Ok(Vec::new())
    }

    fn marks_schema_changes(&mut self, _registration: &str) -> Result<bool> {
        Ok(true)
    }

    fn key_width(&mut self, table: &TableName) -> Result<Option<usize>> {
        Ok(key_width(catalog::columns(&mut self.0, &versions_of(table))?.len()))
    }

    fn queries(&mut self) -> Result<(&mut dyn Queries, Dialect)> {
        let dialect = Dialect {
            clock: CLOCK,
            begin: "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN",
            lock: "FOR UPDATE SKIP LOCKED",
            delete_by_key: |table| format!("DELETE {table} FROM {table} FORCE INDEX (PRIMARY)"),
        };
        Ok((&mut self.0, dialect))
    }
}
