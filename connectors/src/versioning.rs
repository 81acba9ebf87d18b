//! The triggers and tables that BIDIRECTIONAL puts beside an application's tables.
//!
//! A table's versions are in a table of their own, whose leading columns have the types of its key.
//! A trigger stamps each key that the application writes, after the write and in its transaction.
//! It does not run for replicated rows, and a change of schema never makes it fail the application.

use ogg_core::names::TableName;
use ogg_core::origin::VERSION_COLUMN;
use ogg_core::row::Cell;
use ogg_core::schema::DataType;

use crate::checkpoint_table::MARKER_COLUMN;
use crate::tombstones::Dialect;
use crate::{Problem, Queries, Result};

/// They follow the key, and the marker column follows them.
pub const VERSION_COLUMNS: [&str; 4] =
    [VERSION_COLUMN, "opengg_node", "opengg_seen", "opengg_deleted"];

/// Leaves room for a prefix and a suffix within the shortest limit of any engine.
const READABLE_BYTES_MAX: usize = 48;

/// Each call is harmless when repeated. A `side` is 1 or 2.
pub trait Versioning {
    /// What keeps the database, or these of its tables, from being one of two sides.
    fn problems(&mut self, tables: &[TableName]) -> Result<Vec<Problem>>;

    /// Makes or renews what the table needs, and has its versions logged. False if it has no key.
    fn install(&mut self, table: &TableName, side: u8) -> Result<bool>;

    /// The rows that have lost stay.
    fn remove(&mut self, table: &TableName) -> Result<()>;

    /// Has the counters of these tables give odd numbers on side 1, and even ones on side 2.
    /// Returns what the operator must change where that cannot be done, in whole sentences.
    fn share_counters(&mut self, tables: &[TableName], side: u8) -> Result<Vec<String>>;

    /// Whether the Extract with this registration can tell a Replicat's changes of schema from others.
    fn marks_schema_changes(&mut self, registration: &str) -> Result<bool>;

    /// How many columns the key has in the table's versions. `None` if it has no versions.
    fn key_width(&mut self, table: &TableName) -> Result<Option<usize>>;

    /// For `Tombstones`.
    fn queries(&mut self) -> Result<(&mut dyn Queries, Dialect)>;
}

pub fn versions_of(table: &TableName) -> TableName {
    let name = &table.table;
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';

    if name.len() <= READABLE_BYTES_MAX && name.bytes().all(is_plain) {
        return TableName::new(&table.schema, format!("opengg_v_{name}"));
    }
    TableName::new(&table.schema, format!("opengg_v{}", crate::origin::node_of(name)))
}

/// The table of the rows that have lost a conflict.
pub fn conflicts_beside(table: &TableName) -> TableName {
    TableName::new(&table.schema, "opengg_conflicts")
}

/// A losing row: an object with a string or null for each column. Binary values are in hexadecimal.
pub fn row_as_json<'r>(columns: impl Iterator<Item = (&'r str, (DataType, Cell<'r>))>) -> String {
    let members = columns.filter_map(|(name, (data_type, cell))| {
        let value = match cell {
            Cell::Absent => return None,
            Cell::Null => None,
            Cell::Value(value) => Some(match data_type.resolve(value) {
                (DataType::Binary, bytes) => hex::encode(bytes),
                (_, text) => String::from_utf8_lossy(text).into_owned(),
            }),
        };
        Some((name.to_owned(), serde_json::Value::from(value)))
    });
    serde_json::Value::Object(members.collect()).to_string()
}

/// Of a table of versions that has so many columns.
pub(crate) fn key_width(columns: usize) -> Option<usize> {
    columns.checked_sub(VERSION_COLUMNS.len() + 1)
}

/// `k1, k2`
pub(crate) fn key_columns(width: usize) -> String {
    Vec::from_iter((1..=width).map(|number| format!("k{number}"))).join(", ")
}

/// What follows the name in CREATE TABLE, for a key of these types.
pub(crate) fn version_columns(key_types: &[String]) -> String {
    let key = key_types.iter().zip(1..).map(|(its_type, n)| format!("k{n} {its_type} NOT NULL, "));
    let [version, node, seen, deleted] = VERSION_COLUMNS;

    format!(
        "({}{version} bigint NOT NULL, {node} smallint NOT NULL, {seen} bigint NOT NULL,
          {deleted} smallint NOT NULL, {MARKER_COLUMN} smallint NOT NULL DEFAULT 1, PRIMARY KEY ({}))",
        String::from_iter(key),
        key_columns(key_types.len())
    )
}

/// The same for the table of conflicts, given the types that differ from engine to engine.
pub(crate) fn conflict_columns(id: &str, now: &str, text: &str) -> String {
    format!(
        "(id {id}, resolved_at {now}, table_name {text} NOT NULL, row_key {text} NOT NULL,
          conflict {text} NOT NULL, lost_node smallint NOT NULL, lost_version bigint NOT NULL,
          won_version bigint NOT NULL, lost_row {text}, {MARKER_COLUMN} smallint NOT NULL DEFAULT 1)"
    )
}

/// The assignments that stamp a key again, in an order that suits engines which see each one at once.
/// `old` qualifies the columns, and `greatest` names that function.
pub(crate) fn restamp(old: &str, (greatest, clock): (&str, &str), side: u8, deleted: u8) -> String {
    let [version, node, seen, is_deleted] = VERSION_COLUMNS;

    format!(
        "{seen} = CASE WHEN {old}{node} = {side} THEN {old}{seen} ELSE {old}{version} END,
         {version} = {greatest}({clock}, {old}{version} + 1), {node} = {side}, {is_deleted} = {deleted}"
    )
}
