//! Removing the versions of deleted keys. The caller knows when that is safe.
//!
//! Only the very versions that were found are removed, so a key that has been written since keeps
//! its own. No lock is ever waited for.

use ogg_core::names::TableName;
use ogg_core::row::{ImageBuffer, ImageSpan};
use ogg_core::schema::Column;

use crate::checkpoint_table::qualified;
use crate::versioning::key_columns;
use crate::{Queries, Result, VERSION_COLUMNS, Versioning, versions_of};

/// A key's next version is the clock's, which must then be the higher even if it was set back.
const KEPT_MICROSECONDS: i64 = 3_600_000_000;

const ROWS_PER_TRANSACTION: usize = 128;

/// What differs from engine to engine.
pub struct Dialect {
    /// In microseconds.
    pub clock: &'static str,
    /// Begins a transaction that locks no more than the rows that it finds.
    pub begin: &'static str,
    /// Has a query lock its rows, and leave out those that others have locked.
    pub lock: &'static str,
    /// What comes before WHERE in a DELETE that finds rows by their keys alone.
    pub delete_by_key: fn(&str) -> String,
}

/// Some of one table's, as they were when they were found.
pub struct Tombstones {
    table: String,
    /// Those of the key, then the version.
    columns: Vec<Column>,
    images: ImageBuffer,
    rows: Vec<ImageSpan>,
}

impl Tombstones {
    /// Up to `rows_max` that node `side` has written, and that are old by this database's clock.
    pub fn find(
        database: &mut dyn Versioning,
        table: &TableName,
        side: u8,
        rows_max: usize,
    ) -> Result<Option<Self>> {
        let Some(width) = database.key_width(table)? else { return Ok(None) };
        let (queries, Dialect { clock, .. }) = database.queries()?;
        let [version, node, _, deleted] = VERSION_COLUMNS;

        let table = qualified(&versions_of(table));
        let sql = format!(
            "SELECT {}, {version} FROM {table}
             WHERE {deleted} = 1 AND {node} = {side} AND {version} < (SELECT {clock} - {KEPT_MICROSECONDS})
             LIMIT {rows_max}",
            key_columns(width)
        );
        let (columns, mut images) = (queries.result_columns(&sql)?, ImageBuffer::default());
        let rows = queries.rows(&sql, &[], &columns, rows_max, &mut images)?;

        Ok((!rows.is_empty()).then_some(Self { table, columns, images, rows }))
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    /// Returns how many it has removed. After an error the connection must be closed.
    pub fn remove(&self, database: &mut dyn Versioning) -> Result<usize> {
        let (queries, dialect) = database.queries()?;
        let names = Vec::from_iter(self.columns.iter().map(|it| it.name.as_str())).join(", ");
        let select = format!("SELECT {names} FROM {}", self.table);
        let (delete, mut removed) = ((dialect.delete_by_key)(&self.table), 0);

        for rows in self.rows.chunks(ROWS_PER_TRANSACTION) {
            queries.run_script(dialect.begin)?;
            let lock = [select.as_str(), dialect.lock];
            let (images, locked) = self.run(queries, lock, &self.images, rows)?;

            if !locked.is_empty() {
                self.run(queries, [&delete, ""], &images, &locked)?;
            }
            queries.run_script("COMMIT")?;
            removed += locked.len();
        }
        Ok(removed)
    }

    /// Runs the statement that has, between `head` and `tail`, the condition of being one of `rows`.
    fn run(
        &self,
        queries: &mut dyn Queries,
        [head, tail]: [&str; 2],
        images: &ImageBuffer,
        rows: &[ImageSpan],
    ) -> Result<(ImageBuffer, Vec<ImageSpan>)> {
        let (mut values, mut conditions) = (Vec::new(), Vec::new());

        for &row in rows {
            let equalities =
                self.columns.iter().zip(images.get(row).cells()).map(|(column, cell)| {
                    values.push((column.data_type, cell));
                    format!("{} = ${}", column.name, values.len())
                });
            conditions.push(Vec::from_iter(equalities).join(" AND "));
        }
        let sql = format!("{head} WHERE {} {tail}", conditions.join(" OR "));
        let mut found = ImageBuffer::default();
        let spans = queries.rows(&sql, &values, &self.columns, rows.len(), &mut found)?;

        Ok((found, spans))
    }
}
