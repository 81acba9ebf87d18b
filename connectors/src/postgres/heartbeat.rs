//! What is particular to PostgreSQL about the heartbeat tables.

use ogg_core::schema::DatabaseDef;
use postgres_protocol::message::frontend;

use super::catalog;
use super::client::{Client, put_call};
use super::error::PgError;
use crate::Result;
use crate::checkpoint_table::{Sql, Statement, qualified};
use crate::heartbeat::{Dialect, HeartbeatSql, Procedures};

const NOW: &str = "(clock_timestamp() AT TIME ZONE 'UTC')";

const DESCRIBE: &str = "
    SELECT coalesce(pg_get_viewdef(c.oid),
                    (SELECT string_agg(attname, ' ') FROM pg_attribute WHERE attrelid = c.oid))
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = $1 AND c.relname = $2
    UNION ALL
    SELECT p.prosrc
    FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
    WHERE n.nspname = $1 AND p.proname = $2";

const DIALECT: Dialect = Dialect {
    name: qualified,
    now: NOW,
    seconds_between: |from, to| format!("round(extract(epoch FROM {to} - {from})::numeric, 6)"),
    describe: DESCRIBE,
    begin: &["BEGIN", "SET LOCAL lock_timeout = '5s'"],
    impatient: &["SET LOCAL lock_timeout = '5ms'"],
    patient: &["SET LOCAL lock_timeout = 0"],
    procedures: Some(Procedures {
        create: |name, body| {
            format!(
                "CREATE PROCEDURE {name}() LANGUAGE sql SECURITY INVOKER
                 SET search_path = pg_catalog, pg_temp AS '{}'",
                body.replace('\'', "''")
            )
        },
        days_ago: |days| format!("{NOW} - {days} * interval '1 day'"),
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
        wanted.map_or_else(|| Ok(catalog::default_checkpoint_table(self)?.schema), Ok)
    }

    fn run_all(&mut self, statements: &[Statement]) -> Result<()> {
        let Some((last, others)) = statements.split_last() else { return Ok(()) };

        for Statement { sql, values } in others {
            frontend::parse("", sql, [], &mut self.wire.output).map_err(PgError::from)?;
            put_call(&mut self.wire.output, "", values.iter().map(Option::as_ref));
        }
        self.run(last).map(drop)
    }
}
