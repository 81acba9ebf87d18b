//! Reading rows under an imported snapshot.
//!
//! TRUNCATE and most rewrites show an older snapshot an empty table. Locking every table for a whole
//! load would prevent that, but queue the application behind any DDL for hours. So each read locks
//! its table, proves that it is still the one that the snapshot knows, and lets it go again.

use std::collections::HashMap;
use std::sync::Arc;

use ogg_core::names::{TableName, quoted};
use ogg_core::row::{Cell, Image};
use ogg_core::schema::{Column, DataType, Derivation};
use postgres_protocol::message::frontend;

use super::table::Seen;
use super::{Native, SnapshotError};
use crate::postgres::capture::push_value;
use crate::postgres::catalog;
use crate::postgres::client::{BINARY_COPY_HEADER, Client, Fields};
use crate::postgres::error::{PgError, PgResult, ServerError};
use crate::postgres::sql_text::literal;
use crate::postgres::types::Types;
use crate::snapshot::Batcher;
use crate::{Chunk, NativeRows, NativeSink, Reader, Result, RowSink, SnapshotTable};

/// Going back to a savepoint releases the locks that were taken since.
const UNLOCK: &str = "ROLLBACK TO unlocked";
const NO_SUCH_TABLE_OR_SCHEMA: [&str; 2] = ["42P01", "3F000"];
const BINARY_COPY_TRAILER: &[u8] = &[0xFF, 0xFF];

/// The catalog's tables show the snapshot, and its functions the present.
const IS_UNCHANGED: &str = "
    SELECT to_regclass($2) = $1::oid
       AND NOT EXISTS (
           SELECT FROM pg_class
           WHERE oid = ANY (ARRAY(SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)))
             AND relfilenode <> coalesce(pg_relation_filenode(oid), 0))
       AND NOT EXISTS (
           SELECT FROM pg_attribute
           WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
             AND attname <> (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3])";

pub struct PostgresReader {
    client: Client,
    types: Types,
    seen: HashMap<TableName, Arc<Seen>>,
}

impl PostgresReader {
    /// The client's transaction has its snapshot.
    pub fn new(mut client: Client) -> PgResult<Self> {
        client.execute("SAVEPOINT unlocked")?;
        Ok(Self { client, types: Types::default(), seen: HashMap::new() })
    }

    fn find(&mut self, name: &TableName) -> PgResult<Option<Arc<Seen>>> {
        if let Some(seen) = self.seen.get(name) {
            return Ok(Some(seen.clone()));
        }
        let Some(table) = catalog::describe(&mut self.client, name)? else { return Ok(None) };
        let seen = Arc::new(Seen::new(&mut self.client, &mut self.types, table)?);

        self.client.execute(UNLOCK)?;
        self.seen.insert(name.clone(), seen.clone());
        Ok(Some(seen))
    }

    /// Locks the table, and fails if the snapshot can no longer see its rows.
    fn lock(&mut self, table: &SnapshotTable) -> Result<Arc<Seen>> {
        let name = &table.definition.name;
        let outdated = || SnapshotError::Outdated(name.clone());
        let seen = self.find(name)?.filter(|seen| seen.public.storage == table.storage);
        let seen = seen.ok_or_else(outdated)?;

        match self.client.execute(&format!("LOCK TABLE {} IN ACCESS SHARE MODE", seen.itself())) {
            Err(error) if NO_SUCH_TABLE_OR_SCHEMA.iter().any(|state| error.is(state)) => {
                return Err(outdated().into());
            }
            outcome => outcome?,
        };
        let values = [&seen.table.oid.to_string(), &crate::checkpoint_table::qualified(name)];

        match self.client.query_one(IS_UNCHANGED, &values.map(String::as_str))?.flag(0) {
            true => Ok(seen),
            false => Err(outdated().into()),
        }
    }

    /// Runs a query or a COPY, gives each of its rows to `take` as it comes, and unlocks.
    fn stream(&mut self, sql: &str, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let wire = &mut self.client.wire;
        frontend::query(&format!("{sql}; {UNLOCK}"), &mut wire.output).map_err(PgError::from)?;
        wire.flush().map_err(PgError::from)?;

        loop {
            let message = wire.receive()?;
            let body = wire.body(message);

            match message.tag {
                b'D' | b'd' => take(body)?,
                b'E' => return Err(PgError::Server(Box::new(ServerError::parse(body))).into()),
                b'Z' => return Ok(()),
                _ => {}
            }
        }
    }

    fn select(&mut self, seen: &Seen, condition: &str, sink: RowSink<'_>) -> Result<()> {
        let columns = seen.public.definition.columns.iter();
        let logged: Vec<&Column> =
            columns.filter(|it| it.derivation != Derivation::GeneratedUnlogged).collect();
        let names: Vec<_> = logged.iter().map(|column| quoted(&column.name)).collect();

        let sql =
            format!("SELECT {} FROM {} AS t WHERE {condition}", names.join(", "), seen.itself());
        let mut batcher = Batcher::new(sink);

        self.stream(&sql, |row| {
            let mut fields = Fields(row);
            fields.u16()?;

            for column in &logged {
                match fields.u32()? {
                    u32::MAX => batcher.images.push(Cell::Null),
                    length => {
                        let text = fields.bytes(length as usize)?;
                        push_value(text, column.data_type, &mut batcher.images)?;
                    }
                }
            }
            batcher.end_row()
        })?;
        batcher.flush()
    }
}

impl Reader for PostgresReader {
    fn describe(&mut self, name: &TableName) -> Result<Option<SnapshotTable>> {
        Ok(self.find(name)?.map(|seen| seen.public.clone()))
    }

    fn split(&mut self, table: &SnapshotTable, chunk_bytes: u64) -> Result<Vec<Chunk>> {
        if table.bytes <= chunk_bytes {
            return Ok(vec![Chunk::WHOLE]);
        }
        let chunks = self.lock(table)?.split(&mut self.client, chunk_bytes)?;

        self.client.execute(UNLOCK)?;
        Ok(chunks)
    }

    fn read(&mut self, table: &SnapshotTable, chunk: &Chunk, sink: RowSink<'_>) -> Result<()> {
        let seen = self.lock(table)?;
        self.select(&seen, &seen.condition(chunk), sink)
    }

    fn read_native(
        &mut self,
        table: &SnapshotTable,
        chunk: &Chunk,
        sink: NativeSink<'_>,
    ) -> Result<()> {
        let seen = self.lock(table)?;
        let native = Native::of(&table.definition.columns);
        let native = native.ok_or(PgError::Protocol("a table without a stored column"))?;

        let sql = format!(
            "COPY (SELECT {} FROM {} WHERE {}) TO STDOUT {}",
            native.names,
            seen.itself(),
            seen.condition(chunk),
            native.options()
        );
        let mut rows = NativeRows::default();
        let mut header = if native.is_binary { BINARY_COPY_HEADER } else { &[] };

        // Each message is one row. The first has the header before it.
        self.stream(&sql, |row| match row.strip_prefix(std::mem::take(&mut header)) {
            Some(BINARY_COPY_TRAILER) => Ok(()),
            Some(row) => rows.push(row, sink),
            None => Err(PgError::Protocol("a binary COPY with an unknown header").into()),
        })?;
        rows.flush(sink)
    }

    fn fetch(
        &mut self,
        table: &SnapshotTable,
        by: &[usize],
        keys: &[Image<'_>],
        sink: RowSink<'_>,
    ) -> Result<()> {
        let columns = &table.definition.columns;
        let wanted: Vec<_> = keys.iter().filter_map(|&key| key_sql(columns, by, key)).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let seen = self.lock(table)?;
        let mut comparisons = Vec::new();

        for (&at, number) in by.iter().zip(1..) {
            let name = &columns[at].name;
            let attribute = seen.table.columns.iter().find(|it| it.name == *name);
            let attribute = attribute.ok_or(SnapshotError::Outdated(seen.table.name.clone()))?;
            let found = self.types.resolve(&mut self.client, attribute.type_ref)?;

            comparisons.push(format!(
                "t.{0}::{1} {2} wanted.column{number}::{1}",
                quoted(name),
                found.plain_sql,
                found.equals_sql
            ));
        }
        let condition = format!(
            "EXISTS (SELECT FROM (VALUES {}) AS wanted WHERE {})",
            wanted.join(", "),
            comparisons.join(" AND ")
        );
        self.select(&seen, &condition, sink)
    }
}

/// A row of VALUES. `None` for a key that no row can have.
fn key_sql(columns: &[Column], by: &[usize], key: Image<'_>) -> Option<String> {
    let cells = by.iter().map(|&at| match (key.cells().nth(at)?, columns[at].data_type) {
        (Cell::Value(bytes), DataType::Binary) => Some(format!(r"'\x{}'", hex::encode(bytes))),
        (Cell::Value(text), _) => {
            str::from_utf8(text).ok().filter(|it| !it.contains('\0')).map(literal)
        }
        (Cell::Null | Cell::Absent, _) => None,
    });
    Some(format!("({})", cells.collect::<Option<Vec<_>>>()?.join(", ")))
}
