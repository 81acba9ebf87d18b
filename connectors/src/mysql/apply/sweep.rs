//! Deleting any number of a load's rows from a table that no index finds them in, in one pass.
//!
//! The sought rows go to a temporary table with the same columns, so the server makes the same digest
//! of a sought row as of a stored one. Temporary tables do not end the open transaction.

use ogg_core::names::TableName;
use ogg_core::row::Image;

use super::pipeline::Expected;
use super::plan::Work;
use super::writer::Writer;
use crate::checkpoint_table::qualified;
use crate::fill::deletions;
use crate::mysql::binding::Binding;
use crate::mysql::statement::listed;
use crate::mysql::types::MyType;
use crate::{Result, Route, WriteId};

/// It is for the servers that insist on a primary key.
const PLACE: &str = "opengg_place bigint AUTO_INCREMENT PRIMARY KEY";

pub struct Sweep<'s> {
    pub writer: &'s mut Writer,
    pub route: &'s Route,
    pub write: WriteId,
}

impl Sweep<'_> {
    /// Forgets the rows that were sought before.
    pub fn begin(&mut self) -> Result<()> {
        let plan = self.writer.plan(self.route)?;
        let query =
            format!("SELECT {} FROM {} LIMIT 0", listed(plan.matched()), qualified(&plan.name));
        self.create("sought", PLACE, &query).map(drop)
    }

    pub fn seek(&mut self, rows: &[Image<'_>]) -> Result<()> {
        self.writer.send(self.write, self.route, Work::Seek(self.name("sought")), &deletions(rows))
    }

    /// Deletes every row that equals a sought one, and counts them.
    pub fn delete_all(&mut self) -> Result<u64> {
        let equals = self.equals()?;
        self.run(&format!("DELETE t FROM {equals}"), None)
    }

    /// Deletes a row for each of the `sought`. MySQL has no name for a row, so all their equals are
    /// taken out, and those to spare are put back.
    pub fn delete_one_each(&mut self, sought: usize) -> Result<()> {
        let (equals, plan) = (self.equals()?, self.writer.plan(self.route)?);
        let (table, stored) = (qualified(&plan.name), listed(plan.stored()));

        let query = format!("SELECT {stored}, opengg_digest, opengg_copies FROM {equals}");
        let lifted = self.create("lifted", PLACE, &query)?;

        let query = format!(
            "SELECT opengg_place
             FROM (SELECT opengg_place, opengg_copies,
                          row_number() OVER (PARTITION BY opengg_digest ORDER BY opengg_place) AS number
                   FROM {lifted}) AS numbered
             WHERE number > opengg_copies"
        );
        let spare = self.create("spare", "PRIMARY KEY (opengg_place)", &query)?;
        let spared: usize = self.count(&spare)?;

        self.run(&format!("DELETE t FROM {equals}"), Some(sought + spared))?;
        let put_back = format!(
            "INSERT INTO {table} ({stored}) SELECT {stored} FROM {lifted} JOIN {spare} USING (opengg_place)"
        );
        self.run(&put_back, Some(spared)).map(drop)
    }

    /// A join of the table, as `t`, with the digests of the sought rows and how many have each.
    fn equals(&mut self) -> Result<String> {
        let plan = self.writer.plan(self.route)?;
        let (table, digest) = (qualified(&plan.name), digest(plan.matched()));

        let query = format!(
            "SELECT {digest} AS opengg_digest, count(*) AS opengg_copies FROM {} AS t GROUP BY 1",
            self.name("sought")
        );
        let wanted = self.create("wanted", "opengg_digest binary(32) PRIMARY KEY", &query)?;
        Ok(format!("{table} AS t STRAIGHT_JOIN {wanted} ON opengg_digest = {digest}"))
    }

    /// Returns the table's name.
    fn create(&mut self, purpose: &str, columns: &str, query: &str) -> Result<String> {
        let name = self.name(purpose);

        self.run(&format!("DROP TEMPORARY TABLE IF EXISTS {name}"), None)?;
        self.run(&format!("CREATE TEMPORARY TABLE {name} ({columns}) {query}"), None)?;
        Ok(name)
    }

    fn count(&mut self, table: &str) -> Result<usize> {
        let rows = self.writer.client()?.execute(&format!("SELECT count(*) FROM {table}"))?;
        Ok(rows.first().and_then(|row| row.optional(0)).unwrap_or(0))
    }

    /// Gives the number of rows that it has changed, which must be `count` if there is one.
    fn run(&mut self, sql: &str, count: Option<usize>) -> Result<u64> {
        let pipeline = &mut self.writer.pipeline;
        pipeline.settle()?;
        let before = pipeline.changed;

        pipeline.run(sql, Expected::Rows { write: self.write, count })?;
        pipeline.settle().map(|()| pipeline.changed - before)
    }

    fn name(&self, purpose: &str) -> String {
        let database = &self.writer.pipeline.client.database.name;
        qualified(&TableName::new(database, format!("opengg_{purpose}_{}", self.route.id.0)))
    }
}

/// Of a row of `t`. Each cell has a digest of its own, so that no text outgrows a packet.
fn digest(columns: &[Binding]) -> String {
    let cells = columns.iter().map(|Binding { sql_name, column, .. }| {
        let bytes = match column.my_type {
            // These are printed with fewer digits than they have.
            MyType::Float | MyType::Double => format!("CAST(t.{sql_name} + 0e0 AS BINARY)"),
            MyType::Geometry | MyType::Vector => format!("hex(t.{sql_name})"),
            _ => format!("CAST(t.{sql_name} AS BINARY)"),
        };
        format!("coalesce(sha2({bytes}, 256), '-')")
    });
    format!("unhex(sha2(concat({}), 256))", Vec::from_iter(cells).join(", "))
}
