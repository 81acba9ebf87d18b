//! What a database holds: its schema as text, and one table in detail.

use std::collections::{HashMap, HashSet};

use ogg_core::names::{TableName, quoted};
use ogg_core::schema::{Column, DataType, Derivation, TableDef};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::database::{SCHEMA, in_snapshot, is_main};
use super::sql_text::{Fragment, default_expression, joined};
use super::value::Affinity;
use crate::Result;
use crate::checkpoint_table::MARKER_COLUMN;

/// The names of our own tables, indexes and triggers begin with this.
pub(super) const OWN_PREFIX: &str = "_opengg_";

/// A column can hide any of these. The least likely to be hidden later comes first.
pub(super) const ROWID_NAMES: [&str; 3] = ["_rowid_", "oid", "rowid"];

/// An index or a trigger.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Object {
    pub name: String,
    pub sql: String,
}

impl Object {
    pub fn is_ours(&self) -> bool {
        self.name.starts_with(OWN_PREFIX)
    }
}

/// A table as the schema has it.
#[derive(Debug, Default)]
pub(super) struct Stored {
    pub name: String,
    pub sql: String,
    pub is_virtual: bool,
    pub without_rowid: bool,
    pub strict: bool,
    /// Those made by CREATE INDEX.
    pub indexes: Vec<Object>,
    /// Oldest first.
    pub triggers: Vec<Object>,
}

impl Stored {
    pub fn table_name(&self) -> TableName {
        TableName::new(SCHEMA, &self.name)
    }

    /// Those that are not ours.
    pub fn own_indexes(&self) -> impl Iterator<Item = &Object> {
        self.indexes.iter().filter(|index| !index.is_ours())
    }

    pub fn unique_indexes(&self) -> impl Iterator<Item = &Object> {
        self.indexes.iter().filter(|index| index.sql.starts_with("CREATE UNIQUE"))
    }

    /// Whether it is one of the checkpoint or heartbeat tables, which operators can name freely.
    pub fn is_marked_as_ours(&self) -> bool {
        let defines_marker = |column: &Fragment<'_>| column.mentions(MARKER_COLUMN);
        self.sql.contains(MARKER_COLUMN)
            && Fragment::new(&self.sql).list().0.iter().any(defines_marker)
    }
}

/// The tables, but for SQLite's own, those that store a virtual table, and our change log.
#[derive(Default)]
pub(super) struct Schema(HashMap<String, Stored>);

impl Schema {
    pub fn read(connection: &Connection) -> Result<Self> {
        Self::read_some(connection, None)
    }

    /// With no other table than this one, which among thousands is far quicker.
    pub fn read_one(connection: &Connection, name: &TableName) -> Result<Self> {
        Self::read_some(connection, Some(&name.table))
    }

    fn read_some(connection: &Connection, only: Option<&str>) -> Result<Self> {
        let mut tables = HashMap::new();
        let mut query = connection.prepare(
            "SELECT name, type = 'virtual', wr, strict FROM pragma_table_list(?)
             WHERE schema = 'main' AND type IN ('table', 'virtual')",
        )?;
        let mut rows = query.query([only])?;

        while let Some(row) = rows.next()? {
            let name: String = row.get(0)?;
            let key = name.to_ascii_lowercase();
            let (is_virtual, without_rowid, strict) = (row.get(1)?, row.get(2)?, row.get(3)?);

            if !key.starts_with("sqlite_") && !key.starts_with(OWN_PREFIX) {
                let stored = Stored { name, is_virtual, without_rowid, strict, ..<_>::default() };
                tables.insert(key, stored);
            }
        }

        let mut query = connection.prepare(
            "SELECT lower(tbl_name), type, name, sql FROM main.sqlite_master
             WHERE (?1 IS NULL OR tbl_name = ?1 COLLATE NOCASE) AND sql NOT NULL ORDER BY rowid",
        )?;
        let mut rows = query.query([only])?;

        while let Some(row) = rows.next()? {
            let Some(table) = tables.get_mut(&row.get::<_, String>(0)?) else { continue };
            let object = Object { name: row.get(2)?, sql: row.get(3)? };

            match row.get::<_, String>(1)?.as_str() {
                "index" => table.indexes.push(object),
                "trigger" => table.triggers.push(object),
                _ => table.sql = object.sql,
            }
        }
        Ok(Self(tables))
    }

    pub fn table(&self, name: &TableName) -> Option<&Stored> {
        self.0.get(&name.table.to_ascii_lowercase()).filter(|_| is_main(name))
    }

    /// The application's tables, in order of name.
    pub fn tables(&self) -> Vec<&Stored> {
        let mut tables: Vec<_> =
            self.0.values().filter(|table| !table.is_marked_as_ours()).collect();

        tables.sort_by_key(|table| &table.name);
        tables
    }
}

/// One version of the schema, read as it is asked for. A change of one table then costs no reading
/// of thousands.
#[derive(Default)]
pub(super) struct LazySchema {
    known: Schema,
    /// In lower case.
    asked: HashSet<String>,
    is_whole: bool,
}

impl LazySchema {
    /// Reading so many tables singly costs about as much as reading all.
    const SINGLY_MAX: usize = 8;

    pub fn table(&mut self, connection: &Connection, name: &TableName) -> Result<Option<&Stored>> {
        let key = name.table.to_ascii_lowercase();

        if !self.is_whole && !self.asked.contains(&key) {
            if self.asked.len() >= Self::SINGLY_MAX {
                return Ok(self.whole(connection)?.table(name));
            }
            self.known.0.extend(in_snapshot(connection, |it| Schema::read_one(it, name))?.0);
            self.asked.insert(key);
        }
        Ok(self.known.table(name))
    }

    pub fn whole(&mut self, connection: &Connection) -> Result<&Schema> {
        if !self.is_whole {
            self.known = in_snapshot(connection, Schema::read)?;
            self.is_whole = true;
        }
        Ok(&self.known)
    }
}

#[derive(Debug)]
pub(super) struct TableColumn {
    pub column: Column,
    pub affinity: Affinity,
    pub not_null: bool,
    /// As an expression.
    pub default: Option<String>,
    pub generated_as: Option<String>,
}

impl TableColumn {
    pub fn quoted(&self) -> String {
        quoted(&self.column.name)
    }
}

#[derive(Debug)]
pub(super) struct Index {
    pub name: String,
    pub unique: bool,
    pub primary: bool,
    pub partial: bool,
    pub terms: Vec<Term>,
}

#[derive(Debug)]
pub(super) struct Term {
    /// `None` for an expression.
    pub column: Option<usize>,
    pub collation: String,
}

impl Index {
    /// Its columns, if no two rows can share them.
    pub fn unique_columns(&self) -> Option<Vec<usize>> {
        (self.unique && !self.partial).then(|| self.terms.iter().map(|t| t.column).collect())?
    }
}

/// What names one row: its rowid, or else the columns of its key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Locator {
    pub is_rowid: bool,
    /// Quoted.
    pub names: Vec<String>,
    pub collations: Vec<String>,
}

impl Locator {
    /// A condition that finds the row whose values `value` gives, by their number.
    pub fn finds(&self, value: impl Fn(usize) -> String) -> String {
        let terms = self.names.iter().zip(&self.collations).enumerate();
        let equal = terms.map(|(number, (name, collation))| {
            format!("{name} = {} COLLATE {}", value(number), quoted(collation))
        });
        joined(equal, " AND ")
    }
}

#[derive(Debug)]
pub(super) struct Table {
    pub columns: Vec<TableColumn>,
    /// The INTEGER PRIMARY KEY.
    pub rowid_column: Option<usize>,
    /// The primary key's comes first.
    pub indexes: Vec<Index>,
    without_rowid: bool,
}

impl Table {
    pub fn inspect(connection: &Connection, stored: &Stored) -> Result<Self> {
        let (definitions, _) = Fragment::new(&stored.sql).list();
        let mut primary = Vec::new();
        let mut query = connection.prepare_cached(
            r#"SELECT name, type, "notnull", dflt_value, pk, hidden, cid
               FROM pragma_table_xinfo(?, 'main') ORDER BY cid"#,
        )?;
        let columns = query.query_map([&stored.name], |row| {
            let native: String = row.get(1)?;
            let affinity = Affinity::of(&native, stored.strict);
            let default = row.get::<_, Option<String>>(3)?.as_deref().map(default_expression);
            let derivation = match row.get(5)? {
                2 => Derivation::GeneratedUnlogged,
                3 => Derivation::Generated,
                _ => Derivation::None,
            };
            let number = usize::from(row.get::<_, u16>(6)?);
            let generated_as = definitions.get(number).and_then(|column| column.after("AS"));
            let generated_as = generated_as.map(|rest| rest.list().0[0].unqualified());

            if row.get(4)? {
                primary.push(number);
            }
            let column = Column { name: row.get(0)?, data_type: DataType::Any, native, derivation };
            Ok(TableColumn { column, affinity, not_null: row.get(2)?, default, generated_as })
        })?;
        let columns = columns.collect::<Result<_, _>>()?;

        let indexes = indexes(connection, &stored.name)?;
        let rowid_column = primary.pop().filter(|_| !indexes.iter().any(|index| index.primary));
        Ok(Self { columns, rowid_column, indexes, without_rowid: stored.without_rowid })
    }

    /// The columns that tell rows apart. A primary key that can hold NULL does not.
    pub fn key(&self) -> Vec<usize> {
        let indexed = || self.key_index()?.unique_columns();
        self.rowid_column.map(|column| vec![column]).or_else(indexed).unwrap_or_default()
    }

    /// The table as the trail defines it.
    pub fn definition(&self, stored: &Stored) -> TableDef {
        TableDef {
            name: stored.table_name(),
            ancestors: vec![],
            columns: self.columns.iter().map(|column| column.column.clone()).collect(),
            key: self.key(),
            full_before: true,
            cascading_keys: Vec::new(),
        }
    }

    /// A column for SQL, compared as the key compares it if it is in the key.
    pub fn key_term(&self, column: usize) -> String {
        let terms = self.key_index().into_iter().flat_map(|index| &index.terms);
        let term =
            terms.filter(|_| self.rowid_column.is_none()).find(|it| it.column == Some(column));
        let collation = term.map(|term| format!(" COLLATE {}", quoted(&term.collation)));

        format!("{}{}", self.columns[column].quoted(), collation.unwrap_or_default())
    }

    fn key_index(&self) -> Option<&Index> {
        let fits = |&column: &usize| {
            self.columns[column].not_null && self.columns[column].column.derivation.is_none()
        };
        let is_key = |index: &&Index| index.unique_columns().is_some_and(|c| c.iter().all(fits));

        self.indexes.iter().find(is_key)
    }

    /// `None` if there is no key, and columns hide every name of the rowid.
    pub fn locator(&self) -> Option<Locator> {
        let is_free =
            |name: &str| !self.columns.iter().any(|c| c.column.name.eq_ignore_ascii_case(name));
        let rowid = match self.rowid_column {
            Some(column) => Some(self.columns[column].quoted()),
            None if self.without_rowid => None,
            None => ROWID_NAMES.into_iter().find(|name| is_free(name)).map(str::to_owned),
        };
        if let Some(name) = rowid {
            let collations = vec!["BINARY".into()];
            return Some(Locator { is_rowid: true, names: vec![name], collations });
        }

        let terms = &self.key_index()?.terms;
        Some(Locator {
            is_rowid: false,
            names: self.key().into_iter().map(|column| self.columns[column].quoted()).collect(),
            collations: terms.iter().map(|term| term.collation.clone()).collect(),
        })
    }
}

fn indexes(connection: &Connection, table: &str) -> Result<Vec<Index>> {
    let mut list = connection.prepare_cached(
        r#"SELECT name, "unique", origin = 'pk', partial FROM pragma_index_list(?, 'main')
           ORDER BY origin = 'pk' DESC, name"#,
    )?;
    let mut terms = connection.prepare_cached(
        "SELECT cid, coll FROM pragma_index_xinfo(?, 'main') WHERE key ORDER BY seqno",
    )?;

    let indexes = list.query_map([table], |row| {
        let name: String = row.get(0)?;
        let terms = terms.query_map([&name], |term| {
            Ok(Term { column: term.get::<_, i64>(0)?.try_into().ok(), collation: term.get(1)? })
        })?;
        let terms = terms.collect::<Result<_, _>>()?;

        Ok(Index { name, unique: row.get(1)?, primary: row.get(2)?, partial: row.get(3)?, terms })
    })?;
    Ok(indexes.collect::<Result<_, _>>()?)
}
