//! Bulk writes for a load, by the statements that apply uses.

use ogg_core::login::Login;
use ogg_core::names::{TableName, quoted};
use ogg_core::row::Image;
use ogg_core::schema::DatabaseDef;

use super::pipeline::Expected;
use super::plan::Work;
use super::writer::Writer;
use crate::checkpoint_table::{MARKER_COLUMN, qualified};
use crate::fill::{insertions, stage_name};
use crate::mysql::error::{MyError, MyResult, code};
use crate::{
    Durability, Fill, Ledger, NativeFormat, NativeRows, Result, Route, Row, TargetTable, WriteId,
};

/// A load does not tell its writes apart.
const WRITE: WriteId = WriteId(0);

pub struct MysqlFill(Writer);

impl MysqlFill {
    pub fn connect(login: &Login) -> MyResult<Self> {
        Writer::connect(login).map(Self)
    }

    fn execute(&mut self, sql: &str) -> Result<()> {
        Ok(self.0.client()?.execute(sql).map(drop)?)
    }
}

impl Fill for MysqlFill {
    fn database(&self) -> &DatabaseDef {
        &self.0.pipeline.client.database
    }

    fn describe(&mut self, name: &TableName) -> Result<Option<TargetTable>> {
        self.0.describe(name)
    }

    fn has_rows(&mut self, name: &TableName) -> Result<bool> {
        match self.0.client()?.execute(&format!("SELECT 1 FROM {} LIMIT 1", qualified(name))) {
            Err(error) if error.is(code::NO_SUCH_TABLE) || error.is(code::NO_SUCH_DATABASE) => {
                Ok(false)
            }
            rows => Ok(!rows?.is_empty()),
        }
    }

    fn ledger(&mut self) -> Result<Ledger<'_>> {
        let schema = self.database().name.clone();
        Ok(Ledger::new(self.0.client()?, &schema))
    }

    fn begin(&mut self) -> Result<()> {
        self.0.begin()
    }

    fn insert(&mut self, route: &Route, rows: &[Image<'_>]) -> Result<()> {
        self.0.send(WRITE, route, Work::Insert, &insertions(rows))
    }

    fn native_format(&mut self, _route: &Route) -> Result<Option<NativeFormat>> {
        Ok(None)
    }

    fn insert_native(&mut self, _route: &Route, _rows: &NativeRows) -> Result<()> {
        Err(MyError::Unsupported("A native format of rows").into())
    }

    fn delete(&mut self, route: &Route, keys: &[Image<'_>]) -> Result<u64> {
        let key = &route.source.key;
        let by_key =
            key.len() == route.matched.len() && key.iter().all(|it| route.matched.contains(it));
        let rows = Vec::from_iter(keys.iter().map(|&old| Row { old, new: Image::EMPTY }));

        self.0.pipeline.settle()?;
        let before = self.0.pipeline.changed;
        self.0.send(
            WRITE,
            route,
            if by_key { Work::DeleteByKey } else { Work::DeleteEqual },
            &rows,
        )?;
        self.0.pipeline.settle().map(|()| self.0.pipeline.changed - before)
    }

    fn empty(&mut self, tables: &[&TargetTable]) -> Result<()> {
        self.0.empty(WRITE, tables)
    }

    fn stage(&mut self, table: &TargetTable) -> Result<TargetTable> {
        let name = stage_name(&table.name);

        if self.describe(&name)?.is_none() {
            // The key of its own is for the servers that insist on one.
            self.execute(&format!(
                "CREATE TABLE IF NOT EXISTS {} ({MARKER_COLUMN} bigint AUTO_INCREMENT PRIMARY KEY)
                 SELECT {} FROM {} LIMIT 0",
                qualified(&name),
                stored_columns(table),
                qualified(&table.name)
            ))?;
            self.describe(&name)?;
        }
        Ok(TargetTable { name, unique_keys: Vec::new(), indexes: Vec::new(), ..table.clone() })
    }

    fn swap_in(&mut self, table: &TargetTable) -> Result<()> {
        let (name, stage) = (qualified(&table.name), qualified(&stage_name(&table.name)));
        let columns = stored_columns(table);

        self.empty(&[table])?;
        let sql = format!("INSERT INTO {name} ({columns}) SELECT {columns} FROM {stage}");
        self.0.pipeline.run(&sql, Expected::Rows { write: WRITE, count: None })
    }

    fn drop_stage(&mut self, table: &TableName) -> Result<()> {
        self.execute(&format!("DROP TABLE IF EXISTS {}", qualified(&stage_name(table))))
    }

    fn commit(&mut self, wanted: Durability) -> Result<()> {
        let reached = self.0.commit(wanted)?;

        // InnoDB syncs its log this often by itself.
        if (wanted, reached) == (Durability::Durable, Durability::Visible) {
            self.execute("DO sleep(@@innodb_flush_log_at_timeout + 0.1)")?;
        }
        Ok(())
    }

    fn rollback(&mut self) -> Result<()> {
        self.0.rollback()
    }

    fn analyze(&mut self, table: &TableName) -> Result<()> {
        self.execute(&format!("ANALYZE TABLE {}", qualified(table)))
    }
}

fn stored_columns(table: &TargetTable) -> String {
    let stored = table.columns.iter().filter(|it| it.column.derivation.is_none());
    Vec::from_iter(stored.map(|it| quoted(&it.column.name))).join(", ")
}
