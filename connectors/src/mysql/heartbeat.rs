//! What is particular to MySQL and MariaDB about the heartbeat tables.

use ogg_core::names::TableName;
use ogg_core::schema::DatabaseDef;

use super::client::{Client, in_dialect};
use super::rights::Rights;
use crate::Result;
use crate::checkpoint_table::{Statement, qualified};
use crate::heartbeat::{Dialect, HeartbeatSql, Procedures};

const NOW: &str = "utc_timestamp(6)";

const CREATING_RIGHTS: [&str; 8] =
    ["CREATE", "CREATE VIEW", "CREATE ROUTINE", "DROP", "SELECT", "INSERT", "UPDATE", "DELETE"];

const DESCRIBE: &str = "
    SELECT CONVERT(group_concat(column_name) USING utf8mb4)
    FROM information_schema.columns WHERE table_schema = $1 AND table_name = $2
    HAVING count(*) > 0 AND NOT EXISTS (
        SELECT 1 FROM information_schema.views WHERE table_schema = $1 AND table_name = $2)
    UNION ALL
    SELECT CONVERT(view_definition USING utf8mb4)
    FROM information_schema.views WHERE table_schema = $1 AND table_name = $2
    UNION ALL
    SELECT CONVERT(routine_definition USING utf8mb4)
    FROM information_schema.routines WHERE routine_schema = $1 AND routine_name = $2";

const DIALECT: Dialect = Dialect {
    name: qualified,
    now: NOW,
    seconds_between: |from, to| format!("timestampdiff(MICROSECOND, {from}, {to}) * 0.000001"),
    describe: DESCRIBE,
    begin: &["SET lock_wait_timeout = 5, innodb_lock_wait_timeout = 5", "START TRANSACTION"],
    // MySQL's shortest wait is one second.
    impatient: &[
        "SET lock_wait_timeout = version() NOT LIKE '%MariaDB%'",
        "SET innodb_lock_wait_timeout = @@lock_wait_timeout",
    ],
    patient: &["SET lock_wait_timeout = DEFAULT, innodb_lock_wait_timeout = DEFAULT"],
    procedures: Some(Procedures {
        create: |name, body| format!("CREATE PROCEDURE {name}() SQL SECURITY INVOKER {body}"),
        days_ago: |days| format!("{NOW} - INTERVAL {days} DAY"),
    }),
};

impl HeartbeatSql for Client {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn definition(&self) -> &DatabaseDef {
        &self.database
    }

    fn schema(&mut self, wanted: Option<String>) -> Result<String> {
        Ok(wanted.unwrap_or_else(|| self.database.name.clone()))
    }

    fn check_may_create(&mut self, set: &TableName) -> Result<()> {
        Ok(Rights::of(self)?.require(self, &CREATING_RIGHTS, set)?)
    }

    fn run_all(&mut self, statements: &[Statement]) -> Result<()> {
        let all = Vec::from_iter(statements.iter().map(in_dialect));
        Ok(self.execute(&all.join(";\n")).map(drop)?)
    }
}
