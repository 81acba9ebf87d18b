//! Tables as the information schema describes them. It shows only those that the login has a right on.

use ogg_core::names::TableName;
use ogg_core::schema::{Column, Derivation, TableDef};
use serde::{Deserialize, Serialize};

use super::client::{Client, Row};
use super::error::MyResult;
use super::types::MyType;
use crate::checkpoint_table::{DEFAULT_TABLE, MARKER_COLUMN};

pub const PRIMARY: &str = "PRIMARY";

/// These engines accept FOREIGN KEY, keep only its index, and never cascade.
const ENGINES_WITHOUT_FOREIGN_KEYS: [&str; 9] =
    ["ARCHIVE", "Aria", "BLACKHOLE", "CSV", "HEAP", "MEMORY", "MERGE", "MRG_MYISAM", "MyISAM"];

/// Is followed by further conditions.
const TABLES: &str = "
    SELECT table_schema, table_name, t.engine, e.transactions, table_type = 'SYSTEM VERSIONED'
    FROM information_schema.tables t
    LEFT JOIN information_schema.engines e ON e.engine = t.engine
    WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')";

pub const SYSTEM_SCHEMAS: [&str; 4] = ["mysql", "sys", "information_schema", "performance_schema"];

const COLUMNS: &str = "
    SELECT column_name, column_type, character_set_name, collation_name, is_nullable, extra
    FROM information_schema.columns
    WHERE table_schema = ? AND table_name = ?
    ORDER BY ordinal_position";

const INDEXES: &str = "
    SELECT index_name, non_unique, index_type, column_name, sub_part
    FROM information_schema.statistics
    WHERE table_schema = ? AND table_name = ?
    ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    pub name: TableName,
    /// The storage engine.
    pub engine: String,
    pub transactional: bool,
    /// MariaDB keeps its history in it.
    pub versioned: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub name: TableName,
    pub engine: String,
    pub transactional: bool,
    pub versioned: bool,
    pub columns: Vec<CatalogColumn>,
    /// The primary key first, then by name.
    pub indexes: Vec<Index>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogColumn {
    pub name: String,
    pub my_type: MyType,
    /// The type in full, such as `tinyint(1)` or `point`.
    pub declared: String,
    pub charset: Option<String>,
    pub collation: Option<String>,
    pub nullable: bool,
    pub generated: bool,
    pub auto_increment: bool,
    /// ON UPDATE CURRENT_TIMESTAMP
    pub stamped_on_update: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Index {
    pub name: String,
    pub unique: bool,
    /// `BTREE`, `HASH`, `FULLTEXT` or `SPATIAL`.
    pub method: String,
    /// Up to the first part that is an expression.
    pub columns: Vec<usize>,
    /// Some column is indexed only by its start.
    pub has_prefix: bool,
    pub has_expression: bool,
}

/// The tables of every database, but for the server's own and OpenGG's.
pub fn list(client: &mut Client) -> MyResult<Vec<Listed>> {
    let name = |row: &Row| TableName::new(row.text(0), row.text(1));
    let not_system = format!("table_schema NOT IN ('{}')", SYSTEM_SCHEMAS.join("', '"));
    let marked = client.execute(&format!(
        "SELECT table_schema, table_name FROM information_schema.columns
         WHERE {not_system} AND column_name = '{MARKER_COLUMN}'"
    ))?;
    let ours = std::collections::BTreeSet::from_iter(marked.iter().map(name));

    let rows = client.execute(&format!("{TABLES} AND {not_system}"))?;
    let mut tables = Vec::from_iter(rows.iter().map(listed).filter(|it| !ours.contains(&it.name)));
    tables.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(tables)
}

pub fn ignores_foreign_keys(engine: &str) -> bool {
    ENGINES_WITHOUT_FOREIGN_KEYS.iter().any(|known| known.eq_ignore_ascii_case(engine))
}

fn listed(row: &Row) -> Listed {
    Listed {
        name: TableName::new(row.text(0), row.text(1)),
        engine: row.text(2).to_owned(),
        transactional: row.flag(3),
        versioned: row.flag(4),
    }
}

/// The table that the server takes `name` for.
pub fn describe(client: &mut Client, name: &TableName) -> MyResult<Option<Table>> {
    let [schema, table] = [&name.schema, &name.table].map(|part| super::client::literal(part));
    let found = client
        .execute(&format!("{TABLES} AND table_schema = {schema} AND table_name = {table}"))?;
    let Some(Listed { name, engine, transactional, versioned }) = found.first().map(listed) else {
        return Ok(None);
    };
    let columns = columns(client, &name)?;
    let indexes = indexes(client, &name, &columns)?;

    Ok(Some(Table { name, engine, transactional, versioned, columns, indexes }))
}

/// Empty if there is no such table.
pub fn columns(client: &mut Client, table: &TableName) -> MyResult<Vec<CatalogColumn>> {
    let rows = client.query(COLUMNS, &[&table.schema, &table.table])?;

    let column = |row: &Row| {
        let extra = row.text(5).to_ascii_lowercase();
        CatalogColumn {
            name: row.text(0).to_owned(),
            my_type: MyType::parse(row.text(1)),
            declared: row.text(1).to_owned(),
            charset: row.0.get(2).cloned().flatten(),
            collation: row.0.get(3).cloned().flatten(),
            nullable: row.flag(4),
            generated: extra.contains("virtual generated") || extra.contains("stored generated"),
            auto_increment: extra.contains("auto_increment"),
            stamped_on_update: extra.contains("on update"),
        }
    };
    Ok(rows.iter().map(column).collect())
}

fn indexes(
    client: &mut Client,
    table: &TableName,
    columns: &[CatalogColumn],
) -> MyResult<Vec<Index>> {
    let rows = client.query(INDEXES, &[&table.schema, &table.table])?;
    let position = |part: &Row| columns.iter().position(|column| column.name == part.text(3));

    let index = |parts: &[Row]| Index {
        name: parts[0].text(0).to_owned(),
        unique: !parts[0].flag(1),
        method: parts[0].text(2).to_owned(),
        columns: parts.iter().map_while(position).collect(),
        has_prefix: parts.iter().any(|part| !part.is_null(4)),
        has_expression: parts.iter().any(|part| position(part).is_none()),
    };
    Ok(rows.chunk_by(|left, right| left.text(0) == right.text(0)).map(index).collect())
}

/// `None` stands for the default one.
pub fn checkpoint_table(client: &Client, name: Option<TableName>) -> TableName {
    name.unwrap_or_else(|| TableName::new(&client.database.name, DEFAULT_TABLE))
}

impl Table {
    /// The primary key, or else a unique key over columns that hold no NULL, or else nothing.
    pub fn key(&self) -> Vec<usize> {
        let is_plain = |&at: &usize| !self.columns[at].nullable && !self.columns[at].generated;
        let is_key = |index: &&Index| {
            index.unique
                && !index.has_expression
                && (index.name == PRIMARY
                    || !index.has_prefix && index.columns.iter().all(is_plain))
        };
        self.indexes.iter().find(is_key).map(|index| index.columns.clone()).unwrap_or_default()
    }

    pub fn definition(&self) -> TableDef {
        TableDef {
            name: self.name.clone(),
            ancestors: Vec::new(),
            columns: self.columns.iter().map(CatalogColumn::definition).collect(),
            key: self.key(),
            full_before: true,
            cascading_keys: Vec::new(),
        }
    }
}

impl CatalogColumn {
    pub fn definition(&self) -> Column {
        Column {
            name: self.name.clone(),
            data_type: self.my_type.data_type(),
            native: self.my_type.to_string(),
            derivation: if self.generated { Derivation::Generated } else { Derivation::None },
        }
    }
}
