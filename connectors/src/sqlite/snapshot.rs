//! Snapshots: read transactions that all begin while nobody can write.
//!
//! The change log shows no commits, so a positioned snapshot leaves a cut in it, at which every
//! capture ends a transaction. A chunk is a range of the key's first column, as a rowid that is not
//! the key can change without a trace.

use std::sync::Arc;

use ogg_core::login::Login;
use ogg_core::names::{TableName, quoted};
use ogg_core::row::{Cell, Image};
use ogg_core::schema::{Derivation, TableDef};
use rusqlite::types::ValueRef;
use rusqlite::{OptionalExtension, Rows, params_from_iter};

use super::catalog::{LazySchema, Table};
use super::change_log;
use super::database::Database;
use super::error::SqliteError;
use super::sql_text::{joined, listed};
use super::value::{self, Affinity, pack_columns, unpack};
use crate::checkpoint_table::qualified;
use crate::snapshot::Batcher;
use crate::{Chunk, NativeSink, Reader, Result, RowSink, Snapshot, SnapshotRequest, SnapshotTable};

const SAMPLED_ROWS: i64 = 100;
const COUNTED_ROWS_MAX: i64 = 100_000;

pub(super) fn take(login: &Login, request: SnapshotRequest) -> Result<Snapshot> {
    let keeper = Database::open(login)?;
    let databases = (0..request.readers.max(1)).map(|_| Database::open(login));
    let databases = databases.collect::<Result<Vec<_>>>()?;

    // A transaction takes its view when it first reads.
    let begin = || {
        databases.iter().try_for_each(|database| {
            database.run_cached("BEGIN")?;
            database.counter("schema_version").map(drop)
        })
    };
    let csn = match (request.positioned, databases.len()) {
        (false, 1) => begin().map(|()| None)?,
        (false, _) => keeper.write(|_| begin().map(|()| None))?,
        (true, _)
            if !keeper.is_in_wal_mode()? || change_log::identity(&keeper.connection)?.is_none() =>
        {
            return Err(SqliteError::NotCaptured(keeper.path).into());
        }
        (true, _) => keeper.write(|connection| {
            begin()?;
            super::ddl::followers::catch_up(&keeper, None)?;
            change_log::cut(connection).map(Some)
        })?,
    };

    let readers = databases.into_iter().map(|database| {
        Box::new(SqliteReader { database, schema: LazySchema::default() }) as Box<dyn Reader>
    });
    Ok(Snapshot { readers: readers.collect(), database: keeper.definition, csn })
}

struct SqliteReader {
    database: Database,
    schema: LazySchema,
}

impl SqliteReader {
    fn inspect(&mut self, name: &TableName) -> Result<Table> {
        let connection = &self.database.connection;
        let stored = self.schema.table(connection, name)?;

        Table::inspect(connection, stored.ok_or_else(|| SqliteError::NoTable(name.clone()))?)
    }

    /// Its rows and bytes. A large table is judged by its rowids, and by the size of the file.
    fn estimate(&self, table: &Table, definition: &TableDef) -> Result<(i64, i64)> {
        let name = qualified(&definition.name);
        let number =
            |sql: &str| self.database.connection.query_row(sql, [], |row| row.get::<_, i64>(0));

        let mut sample = self
            .database
            .connection
            .prepare(&format!("{} LIMIT {SAMPLED_ROWS}", select(definition)))?;
        let (width, mut packed) = (sample.column_count(), Vec::new());
        let sizes = sample.query_map([], |row| {
            packed.clear();
            pack_columns(&mut packed, row, 0..width)?;
            Ok(packed.len() as i64)
        })?;
        let sizes = sizes.collect::<Result<Vec<_>, _>>()?;
        let row_bytes = (sizes.iter().sum::<i64>() / sizes.len().max(1) as i64).max(1);

        let mut rows = number(&format!(
            "SELECT count(*) FROM (SELECT 1 FROM {name} LIMIT {COUNTED_ROWS_MAX})"
        ))?;
        if rows == COUNTED_ROWS_MAX {
            let mut most = self.database.counter("page_count")?
                * self.database.counter("page_size")?
                / row_bytes;

            if let Some(rowid) =
                table.locator().filter(|it| it.is_rowid).and_then(|mut it| it.names.pop())
            {
                most = number(&format!(
                    "SELECT CAST(min({most} * 4, 1.0 + (SELECT max({rowid}) FROM {name})
                                                     - (SELECT min({rowid}) FROM {name})) AS INTEGER)"
                ))?;
            }
            rows = rows.max(most);
        }
        Ok((rows, rows * row_bytes))
    }
}

impl Reader for SqliteReader {
    fn describe(&mut self, name: &TableName) -> Result<Option<SnapshotTable>> {
        let connection = &self.database.connection;
        let Some(stored) = self.schema.table(connection, name)? else { return Ok(None) };
        let table = Table::inspect(connection, stored)?;
        let definition = table.definition(stored);
        let (rows, bytes) = self.estimate(&table, &definition)?;

        Ok(Some(SnapshotTable {
            definition: Arc::new(definition),
            rows: rows.unsigned_abs(),
            bytes: bytes.unsigned_abs(),
            storage: leading_term(&table).unwrap_or_default(),
            native: None,
        }))
    }

    fn split(&mut self, table: &SnapshotTable, chunk_bytes: u64) -> Result<Vec<Chunk>> {
        let name = &table.definition.name;
        let count = table.bytes.div_ceil(chunk_bytes.max(1));
        let Some(term) = leading_term(&self.inspect(name)?).filter(|_| count > 1) else {
            return Ok(vec![Chunk::WHOLE]);
        };
        let mut bounds: Vec<Vec<u8>> = Vec::new();

        loop {
            let after = bounds.last().map_or(String::new(), |_| format!("WHERE {term} > ?"));
            let mut next = self.database.connection.prepare_cached(&format!(
                "SELECT {term} FROM {} {after} ORDER BY 1 LIMIT 1 OFFSET {}",
                qualified(name),
                table.rows / count
            ))?;
            let last = params_from_iter(bounds.last().into_iter().flat_map(|bound| unpack(bound)));
            let mut bound = Vec::new();

            match next.query_row(last, |row| pack_columns(&mut bound, row, 0..1)).optional()? {
                Some(()) => bounds.push(bound),
                None => return Ok(Chunk::around(bounds.iter().map(hex::encode))),
            }
        }
    }

    fn read(&mut self, table: &SnapshotTable, chunk: &Chunk, sink: RowSink<'_>) -> Result<()> {
        let term = leading_term(&self.inspect(&table.definition.name)?).unwrap_or_default();
        let (mut sql, mut bounds) = (format!("{} WHERE 1", select(&table.definition)), Vec::new());

        for (operator, bound) in [(">=", &chunk.from), ("<", &chunk.to)] {
            if let Some(bound) = bound {
                sql.push_str(&format!(" AND {term} {operator} ?"));
                bounds.extend(hex::decode(bound).map_err(|_| SqliteError::Damaged)?);
            }
        }
        let mut query = self.database.connection.prepare_cached(&sql)?;
        let mut batcher = Batcher::new(sink);

        give(query.query(params_from_iter(unpack(&bounds)))?, &table.definition, &mut batcher)?;
        batcher.flush()
    }

    fn read_native(&mut self, _: &SnapshotTable, _: &Chunk, _: NativeSink<'_>) -> Result<()> {
        Err(SqliteError::NoNativeRows.into())
    }

    /// The keys go into a table of this connection's own, so that a row that two of them find comes
    /// once, and a table without an index is read once.
    fn fetch(
        &mut self,
        table: &SnapshotTable,
        by: &[usize],
        keys: &[Image<'_>],
        sink: RowSink<'_>,
    ) -> Result<()> {
        let inspected = self.inspect(&table.definition.name)?;
        let (connection, definition) = (&self.database.connection, &table.definition);
        let wanted = format!("temp.opengg_wanted{}", by.len());

        connection.execute_batch(&format!(
            "CREATE TABLE IF NOT EXISTS {wanted} ({}); DELETE FROM {wanted}",
            listed(by.iter().zip(1..).map(|(_, number)| format!("key{number}")))
        ))?;
        let mut insert = connection.prepare_cached(&format!(
            "INSERT INTO {wanted} VALUES ({})",
            listed(by.iter().map(|_| "?"))
        ))?;
        let mut scratch = Vec::new();

        for key in keys {
            for (&at, number) in by.iter().zip(1usize..) {
                let data_type = definition.columns[at].data_type;
                let value = match key.cells().nth(at) {
                    Some(Cell::Value(bytes)) => {
                        value::stored(data_type, bytes, Affinity::None, &mut scratch).ok()
                    }
                    _ => None,
                };
                insert.raw_bind_parameter(number, value.unwrap_or(ValueRef::Null))?;
            }
            insert.raw_execute()?;
        }

        let terms = joined(by.iter().map(|&at| inspected.key_term(at)), ", ");
        let sql = format!("{} WHERE ({terms}) IN (SELECT * FROM {wanted})", select(definition));
        let mut batcher = Batcher::new(sink);

        give(connection.prepare_cached(&sql)?.query([])?, definition, &mut batcher)?;
        batcher.flush()
    }
}

/// The first column of the key, as its index orders it.
fn leading_term(table: &Table) -> Option<String> {
    Some(table.key_term(*table.key().first()?))
}

fn select(definition: &TableDef) -> String {
    let logged =
        definition.columns.iter().filter(|it| it.derivation != Derivation::GeneratedUnlogged);
    format!(
        "SELECT {} FROM {}",
        listed(logged.map(|it| quoted(&it.name))),
        qualified(&definition.name)
    )
}

fn give(mut rows: Rows<'_>, definition: &TableDef, batcher: &mut Batcher<'_>) -> Result<()> {
    while let Some(row) = rows.next()? {
        let mut place = 0;

        for column in &definition.columns {
            if column.derivation == Derivation::GeneratedUnlogged {
                batcher.images.push(Cell::Absent);
            } else {
                value::push(&mut batcher.images, row.get_ref(place)?);
                place += 1;
            }
        }
        batcher.end_row()?;
    }
    Ok(())
}
