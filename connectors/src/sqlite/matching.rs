//! Finding the rows of a table without a key, each by all of its values.
//!
//! Rows are looked up one by one, which is quick where an index helps. Once that has cost as much as
//! reading the whole table would, the rest are found in a single scan.

use std::collections::{HashMap, HashSet};

use rusqlite::{Connection, Rows, StatementStatus, params_from_iter};

use super::catalog::Locator;
use super::error::SqliteError;
use super::sql_text::{joined, listed};
use super::value::{pack_columns, unpack};
use crate::Result;

/// In SQLite's virtual machine steps: what a lookup through an index takes at most, and what it
/// costs to read one row in a scan.
const LOOKUP_STEPS: i64 = 100;
const SCANNED_ROW_STEPS: i64 = 20;

/// More conditions would pass SQLite's limit on nesting. Every column is compared here anyway.
const LOOKUP_COLUMNS_MAX: usize = 200;

pub(super) struct Matcher {
    lookup: String,
    scan: String,
    count: String,
    locator_width: usize,
}

/// The numbers of the rows that are still sought, by their packed values.
type Wanted<'a> = HashMap<&'a [u8], Vec<usize>>;

impl Matcher {
    /// All names are quoted.
    pub fn new(table: &str, locator: &Locator, columns: &[String]) -> Self {
        let scan = format!("SELECT {} FROM {table}", listed(locator.names.iter().chain(columns)));
        let conditions = columns.iter().take(LOOKUP_COLUMNS_MAX).map(|name| format!("{name} IS ?"));

        Self {
            lookup: format!("{scan} WHERE {}", joined(conditions.chain(["1".into()]), " AND ")),
            count: format!("SELECT count(*) FROM {table}"),
            scan,
            locator_width: locator.names.len(),
        }
    }

    /// For each of `rows`, the packed locator of a different row that has exactly its packed values.
    pub fn find(&self, connection: &Connection, rows: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
        let mut wanted = Wanted::new();
        for (number, values) in rows.iter().enumerate() {
            wanted.entry(values).or_default().push(number);
        }
        let mut found = vec![Vec::new(); rows.len()];
        let mut lookup = connection.prepare_cached(&self.lookup)?;
        let (mut excess_steps, mut scan_steps) = (0, None);

        for values in rows {
            if wanted.len() > 1 && excess_steps > 0 {
                if scan_steps.is_none() {
                    let count: i64 = connection.query_row(&self.count, [], |row| row.get(0))?;
                    scan_steps = Some(count * SCANNED_ROW_STEPS);
                }
                if Some(excess_steps) > scan_steps {
                    let mut scan = connection.prepare_cached(&self.scan)?;
                    self.claim(scan.query([])?, wanted, &mut found)?;
                    break;
                }
            }
            let Some(alike) = wanted.remove_entry(values.as_slice()) else { continue };
            let matches =
                lookup.query(params_from_iter(unpack(values).take(LOOKUP_COLUMNS_MAX)))?;

            self.claim(matches, Wanted::from([alike]), &mut found)?;
            let allowed = LOOKUP_STEPS + 4 * lookup.column_count() as i64;
            excess_steps += i64::from(lookup.reset_status(StatementStatus::VmStep)) - allowed;
        }
        Ok(found)
    }

    /// The packed locators of all rows that have exactly the packed values of one of `rows`.
    pub fn find_all(&self, connection: &Connection, rows: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
        let wanted: HashSet<_> = rows.iter().collect();
        let mut scan = connection.prepare_cached(&self.scan)?;
        let (width, mut rows) = (scan.column_count(), scan.query([])?);
        let (mut found, mut values) = (Vec::new(), Vec::new());

        while let Some(row) = rows.next()? {
            values.clear();
            pack_columns(&mut values, row, self.locator_width..width)?;

            if wanted.contains(&values) {
                let mut locator = Vec::new();
                pack_columns(&mut locator, row, 0..self.locator_width)?;
                found.push(locator);
            }
        }
        Ok(found)
    }

    fn claim(
        &self,
        mut rows: Rows<'_>,
        mut wanted: Wanted<'_>,
        found: &mut [Vec<u8>],
    ) -> Result<()> {
        let mut values = Vec::new();

        while !wanted.is_empty() {
            let row = rows.next()?.ok_or(SqliteError::Unmatched(0))?;
            values.clear();
            pack_columns(&mut values, row, self.locator_width..row.as_ref().column_count())?;

            let Some(numbers) = wanted.get_mut(values.as_slice()) else { continue };
            if let Some(number) = numbers.pop() {
                pack_columns(&mut found[number], row, 0..self.locator_width)?;
            }
            if numbers.is_empty() {
                wanted.remove(values.as_slice());
            }
        }
        Ok(())
    }
}
