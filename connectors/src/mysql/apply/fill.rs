//! Bulk writes for a load, by the statements that apply uses.

use std::collections::HashSet;

use ogg_core::login::Login;
use ogg_core::names::{TableName, quoted};
use ogg_core::origin::Node;
use ogg_core::row::Image;
use ogg_core::schema::{Column, DatabaseDef};

use super::pipeline::Expected;
use super::plan::Work;
use super::scan::ROWS_MIN;
use super::sweep::Sweep;
use super::writer::Writer;
use crate::checkpoint_table::{MARKER_COLUMN, qualified};
use crate::fill::{deletions, insertions, stage_name};
use crate::mysql::client::in_dialect;
use crate::mysql::error::{MyError, MyResult, code};
use crate::mysql::rights::Rights;
use crate::{
    CheckpointKey, CheckpointTable, Durability, Fill, Ledger, NativeFormat, NativeRows, Result,
    Route, RouteId, TargetTable, WriteId,
};

/// A load does not tell its writes apart.
const WRITE: WriteId = WriteId(0);

pub struct MysqlFill {
    writer: Writer,
    /// The statements that open each transaction.
    mark: Vec<String>,
    may_sweep: bool,
    /// The routes whose deletes are put off.
    put_off: HashSet<RouteId>,
}

impl MysqlFill {
    pub fn connect(login: &Login) -> MyResult<Self> {
        let mut writer = Writer::connect(login)?;
        let client = &mut writer.pipeline.client;

        let anywhere = TableName::new(&client.database.name, "");
        let may_sweep = Rights::of(client)?.has("CREATE TEMPORARY TABLES", &anywhere);
        Ok(Self { writer, mark: Vec::new(), may_sweep, put_off: HashSet::new() })
    }

    fn execute(&mut self, sql: &str) -> Result<()> {
        Ok(self.writer.client()?.execute(sql).map(drop)?)
    }

    /// Whether so many rows are deleted quickest in one pass.
    fn sweeps(&mut self, route: &Route, rows: usize) -> Result<bool> {
        Ok(self.may_sweep && rows >= ROWS_MIN && self.writer.plan(route)?.is_scanned)
    }
}

impl Fill for MysqlFill {
    fn database(&self) -> &DatabaseDef {
        &self.writer.pipeline.client.database
    }

    fn describe(&mut self, name: &TableName) -> Result<Option<TargetTable>> {
        self.writer.describe(name)
    }

    fn has_rows(&mut self, name: &TableName) -> Result<bool> {
        match self.writer.client()?.execute(&format!("SELECT 1 FROM {} LIMIT 1", qualified(name))) {
            Err(error) if error.is(code::NO_SUCH_TABLE) || error.is(code::NO_SUCH_DATABASE) => {
                Ok(false)
            }
            rows => Ok(!rows?.is_empty()),
        }
    }

    fn ledger(&mut self) -> Result<Ledger<'_>> {
        let schema = self.database().name.clone();
        Ok(Ledger::new(self.writer.client()?, &schema))
    }

    fn mark_as(&mut self, owner: &CheckpointKey, origin: Node) -> Result<()> {
        let client = self.writer.client()?;
        let table = super::checkpoint_table_of(owner, client);
        let mark = CheckpointTable::new(client, table).passing_row(owner, origin)?;

        self.mark = mark.iter().map(in_dialect).collect();
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        self.writer.begin()?;
        self.mark.iter().try_for_each(|sql| self.writer.pipeline.run(sql, Expected::Anything))
    }

    fn insert(&mut self, route: &Route, rows: &[Image<'_>]) -> Result<()> {
        self.writer.send(WRITE, route, Work::Insert, &insertions(rows))
    }

    fn native_format(&mut self, _route: &Route) -> Result<Option<NativeFormat>> {
        Ok(None)
    }

    fn insert_native(&mut self, _route: &Route, _rows: &NativeRows) -> Result<()> {
        Err(MyError::Unsupported("A native format of rows").into())
    }

    fn delete(&mut self, route: &Route, keys: &[Image<'_>], more: bool) -> Result<u64> {
        let is_begun = self.put_off.remove(&route.id);

        if is_begun || self.sweeps(route, keys.len())? {
            let mut sweep = Sweep { writer: &mut self.writer, route, write: WRITE };
            if !is_begun {
                sweep.begin()?;
            }
            sweep.seek(keys)?;
            self.put_off.extend(more.then_some(route.id));

            return if more { Ok(0) } else { sweep.delete_all() };
        }
        let key = &route.source.key;
        let by_key =
            key.len() == route.matched.len() && key.iter().all(|it| route.matched.contains(it));
        let rows = deletions(keys);

        self.writer.pipeline.settle()?;
        let before = self.writer.pipeline.changed;
        self.writer.send(
            WRITE,
            route,
            if by_key { Work::DeleteByKey } else { Work::DeleteEqual },
            &rows,
        )?;
        self.writer.pipeline.settle().map(|()| self.writer.pipeline.changed - before)
    }

    fn delete_one_each(&mut self, route: &Route, rows: &[Image<'_>]) -> Result<()> {
        if !self.sweeps(route, rows.len())? {
            return self.writer.send(WRITE, route, Work::Delete, &deletions(rows));
        }
        let mut sweep = Sweep { writer: &mut self.writer, route, write: WRITE };
        sweep.begin()?;
        sweep.seek(rows)?;
        sweep.delete_one_each(rows.len())
    }

    /// Without a sweep, each may read the table.
    fn unindexed_deletes_max(&self) -> u64 {
        if self.may_sweep { u64::MAX } else { 100 }
    }

    fn empty(&mut self, tables: &[&TargetTable]) -> Result<()> {
        self.writer.empty(WRITE, tables)
    }

    fn stage(&mut self, table: &TargetTable) -> Result<TargetTable> {
        let name = stage_name(&table.name);

        // The primary key is for the servers that insist on one, and the other for deletes.
        self.execute(&format!(
            "CREATE TABLE IF NOT EXISTS {} ({MARKER_COLUMN} bigint AUTO_INCREMENT PRIMARY KEY{})
             SELECT {} FROM {} LIMIT 0",
            qualified(&name),
            stage_index(table).unwrap_or_default(),
            stored_columns(table),
            qualified(&table.name)
        ))?;
        Ok(self.describe_stage(table)?.ok_or(MyError::NoSuchTable(name))?)
    }

    fn describe_stage(&mut self, table: &TargetTable) -> Result<Option<TargetTable>> {
        let like = |TargetTable { name, .. }| TargetTable {
            name,
            unique_keys: Vec::new(),
            indexes: Vec::new(),
            ..table.clone()
        };
        Ok(self.describe(&stage_name(&table.name))?.map(like))
    }

    fn take_staged_rows(&mut self, table: &TargetTable) -> Result<()> {
        let (name, stage) = (qualified(&table.name), qualified(&stage_name(&table.name)));
        let columns = stored_columns(table);

        let sql = format!("INSERT INTO {name} ({columns}) SELECT {columns} FROM {stage}");
        self.writer.pipeline.run(&sql, Expected::Rows { write: WRITE, count: None })?;
        self.writer.pipeline.settle()
    }

    fn drop_stage(&mut self, table: &TableName) -> Result<()> {
        self.execute(&format!("DROP TABLE IF EXISTS {}", qualified(&stage_name(table))))
    }

    fn commit(&mut self, wanted: Durability) -> Result<()> {
        let reached = self.writer.commit(wanted)?;

        // InnoDB syncs its log this often by itself.
        if (wanted, reached) == (Durability::Durable, Durability::Visible) {
            self.execute("DO sleep(@@innodb_flush_log_at_timeout + 0.1)")?;
        }
        Ok(())
    }

    fn rollback(&mut self) -> Result<()> {
        self.put_off.clear();
        self.writer.rollback()
    }

    fn analyze(&mut self, table: &TableName) -> Result<()> {
        self.execute(&format!("ANALYZE TABLE {}", qualified(table)))
    }
}

fn stored_columns(table: &TargetTable) -> String {
    let stored = table.columns.iter().filter(|it| it.column.derivation.is_none());
    Vec::from_iter(stored.map(|it| quoted(&it.column.name))).join(", ")
}

/// On the table's first key, unless an index cannot hold that whole.
fn stage_index(table: &TargetTable) -> Option<String> {
    let columns =
        Vec::from_iter(table.unique_keys.first()?.iter().map(|&at| &table.columns[at].column));
    let fits = |column: &&Column| {
        column.derivation.is_none() && !["text", "blob"].iter().any(|it| column.native.contains(it))
    };
    let names = Vec::from_iter(columns.iter().map(|column| quoted(&column.name))).join(", ");

    columns.iter().all(fits).then(|| format!(", KEY ({names})"))
}
