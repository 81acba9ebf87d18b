//! Markers and counters, and the rows that triggers cannot capture.

use ogg_core::names::TableName;
use ogg_core::position::Csn;
use rusqlite::params;

use super::catalog::{Schema, Table};
use super::change_log::{self, csn};
use super::database::{Database, SCHEMA};
use super::install::{self, Witness};
use super::shape::Shapes;
use super::sql_text::Fragment;
use crate::checkpoint_table::qualified;
use crate::cutover::uncapturable;
use crate::marker::{self, MARKER_TABLE};
use crate::{Counter, Cutover, Problem, Result};

pub(super) struct SqliteCutover {
    pub database: Database,
}

fn marker_table() -> TableName {
    TableName::new(SCHEMA, MARKER_TABLE)
}

impl Cutover for SqliteCutover {
    fn mark(&mut self) -> Result<Csn> {
        self.database.write_with_sql(|database| {
            super::ddl::followers::catch_up(database, None)?;
            marker::create(database, &marker_table())?;

            let shapes = Shapes::read(&database.connection)?;
            install::renew(&database.connection, &shapes, &marker_table(), Witness::Operator)?;

            let present = change_log::mark(&database.connection, None)?;
            marker::mark(database, &marker_table())?;
            Ok(csn(present))
        })
    }

    fn remove_marker(&mut self) -> Result<()> {
        self.database.write(|connection| {
            install::remove(connection, &Shapes::read(connection)?, &marker_table())?;
            Ok(connection
                .execute_batch(&format!("DROP TABLE IF EXISTS {}", qualified(&marker_table())))?)
        })
    }

    /// Every INTEGER PRIMARY KEY numbers new rows. With AUTOINCREMENT, deleted rows count too.
    fn counters(&mut self, _schemas: &[String]) -> Result<Vec<Counter>> {
        self.database.read(|connection| {
            let mut counters = Vec::new();

            for stored in Schema::read(connection)?.tables().into_iter().filter(|it| !it.is_virtual)
            {
                let table = Table::inspect(connection, stored)?;
                let Some(column) = table.rowid_column.map(|at| &table.columns[at]) else {
                    continue;
                };

                let name = stored.table_name();
                let mut highest =
                    format!("SELECT max({}) AS last FROM {}", column.quoted(), qualified(&name));
                if remembers_numbers(&stored.sql) {
                    highest.push_str(" UNION ALL SELECT seq FROM sqlite_sequence WHERE name = ?1");
                }
                let sql = format!("SELECT max(last) FROM ({highest}) WHERE ?1 NOT NULL");
                let last: Option<i64> =
                    connection.query_row(&sql, [&stored.name], |row| row.get(0))?;

                let column = Some((name, column.column.name.clone()));
                counters.extend(last.map(|last| Counter {
                    sequence: None,
                    column,
                    last: last.into(),
                }));
            }
            Ok(counters)
        })
    }

    fn advance(&mut self, counter: &Counter) -> Result<bool> {
        let Some((name, column)) = &counter.column else { return Ok(false) };
        let last = i64::try_from(counter.last).unwrap_or(i64::MAX);

        self.database.write(|connection| {
            let schema = Schema::read(connection)?;
            let Some(stored) = schema.table(name).filter(|it| !it.is_virtual) else {
                return Ok(false);
            };
            let table = Table::inspect(connection, stored)?;
            let counts = table
                .rowid_column
                .is_some_and(|at| table.columns[at].column.name.eq_ignore_ascii_case(column));

            if counts && remembers_numbers(&stored.sql) {
                let raise = "UPDATE sqlite_sequence SET seq = max(seq, ?2) WHERE name = ?1";
                if connection.execute(raise, params![stored.name, last])? == 0 {
                    connection.execute(
                        "INSERT INTO sqlite_sequence VALUES (?, ?)",
                        params![stored.name, last],
                    )?;
                }
            }
            Ok(counts)
        })
    }

    /// SQLite has none.
    fn refresh_views(&mut self, _schemas: &[String]) -> Result<Vec<TableName>> {
        Ok(Vec::new())
    }

    fn uncopied(&mut self, _schemas: &[String]) -> Result<Vec<Problem>> {
        let tables =
            self.database.read(|connection| Shapes::read(connection)?.listed(connection))?;
        Ok(uncapturable(tables))
    }

    fn writers(&mut self) -> Result<Vec<String>> {
        match self.database.write(|_| Ok(())) {
            Err(error) if error.is_passing() => {
                Ok(vec!["a connection that SQLite does not name".into()])
            }
            outcome => outcome.map(|()| Vec::new()),
        }
    }
}

fn remembers_numbers(table_sql: &str) -> bool {
    Fragment::new(table_sql).has_keyword("AUTOINCREMENT")
}
