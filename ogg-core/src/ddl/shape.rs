//! Definitions of tables and other objects, each with a part that every engine shares and a part
//! that is its own engine's.
//!
//! Mapping renames things, and takes out what must not leave the source, without knowing any engine.
//! So a `Native` value holds no name that has a field here, and does not say whether a column is
//! nullable.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::names::TableName;
use crate::schema::{Column, DataType, Derivation, TableDef};

/// Only the connector of the source's engine looks inside. Where it is null, the shared fields rule.
pub type Native = serde_json::Value;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableShape {
    pub name: TableName,
    /// The partitioned tables that it is a partition of, nearest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<TableName>,
    /// Its rows are in tables of their own.
    pub partitioned: bool,
    pub columns: Vec<ColumnShape>,
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Native::is_null")]
    pub native: Native,
    /// The ids of the columns that `native`, or another column's `native_type`, speaks of. That is
    /// for an engine that has its constraints only as a part of those texts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub native_uses: Vec<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnShape {
    /// The same before and after a change only for the same column.
    pub id: u32,
    pub outline: ColumnOutline,
    #[serde(default, skip_serializing_if = "Derivation::is_none")]
    pub derivation: Derivation,
    /// The ids of the columns that a generated one is computed from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<u32>,
    /// In a column that is added: what the rows from before hold, unless that is NULL. It is
    /// written as a `ColumnDefault::Value` is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fill: Option<String>,
    /// How values are stored and compared.
    #[serde(default, skip_serializing_if = "Native::is_null")]
    pub native_type: Native,
    /// How the database comes by a value that it is not given.
    #[serde(default, skip_serializing_if = "Native::is_null")]
    pub native_default: Native,
}

/// A column in terms that every engine shares.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnOutline {
    pub name: String,
    pub data_type: DataType,
    /// The source's name for the type.
    pub native: String,
    pub nullable: bool,
    /// For `Integer`: the values that it can hold. For a `Time` that is a span: its seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<RangeInclusive<i128>>,
    /// For `Decimal`: its digits in all, if they are limited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digits: Option<u16>,
    /// The source numbers new rows in this column.
    pub counts: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<ColumnDefault>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnDefault {
    /// As text, which every engine reads as a value of the column's type.
    Value(String),
    /// The present, in a `Timestamp` or `TimestampTz` column.
    Now,
}

/// An index or a constraint.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// The same before and after a change only for the same part, which may have been renamed.
    pub id: u64,
    pub name: String,
    pub kind: PartKind,
    /// The ids of every column that it uses, those of its key first and in order.
    pub columns: Vec<u32>,
    /// It is a key or index of just those whole columns, over all rows, as every engine has them.
    pub is_plain: bool,
    #[serde(default, skip_serializing_if = "Native::is_null")]
    pub native: Native,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    PrimaryKey,
    Unique,
    Index,
    ForeignKey { parent: TableName },
    Check,
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectShape {
    pub name: TableName,
    pub native: Native,
}

impl TableShape {
    /// As much as the definition of a table's rows tells.
    pub fn of(table: &TableDef) -> Self {
        let columns = table.columns.iter().enumerate();
        let columns =
            columns.map(|(at, it)| ColumnShape::of(at as u32, it, !table.key.contains(&at)));

        let key = (!table.key.is_empty()).then(|| Part {
            id: 0,
            name: format!("{}_pkey", table.name.table),
            kind: PartKind::PrimaryKey,
            columns: table.key.iter().map(|&at| at as u32).collect(),
            is_plain: true,
            native: Native::Null,
        });
        Self {
            name: table.name.clone(),
            ancestors: Vec::new(),
            partitioned: false,
            columns: columns.collect(),
            parts: Vec::from_iter(key),
            native: Native::Null,
            native_uses: Vec::new(),
        }
    }

    /// Its own name, then those of its ancestors.
    pub fn names(&self) -> impl Iterator<Item = &TableName> {
        std::iter::once(&self.name).chain(&self.ancestors)
    }

    pub fn column(&self, id: u32) -> Option<&ColumnShape> {
        self.columns.iter().find(|column| column.id == id)
    }
}

impl ColumnShape {
    /// A plain column with no default.
    pub fn of(id: u32, column: &Column, nullable: bool) -> Self {
        let outline = ColumnOutline {
            name: column.name.clone(),
            data_type: column.data_type,
            native: column.native.clone(),
            nullable,
            range: None,
            digits: None,
            counts: false,
            default: None,
        };
        Self {
            id,
            outline,
            derivation: Derivation::None,
            uses: Vec::new(),
            fill: None,
            native_type: Native::Null,
            native_default: Native::Null,
        }
    }

    pub fn name(&self) -> &str {
        &self.outline.name
    }

    pub fn has_type_of(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.outline, &other.outline);

        (own.data_type, &own.native, &own.range, own.digits, &self.native_type)
            == (theirs.data_type, &theirs.native, &theirs.range, theirs.digits, &other.native_type)
    }

    pub fn has_default_of(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.outline, &other.outline);

        (&own.default, own.counts, self.derivation, &self.native_default)
            == (&theirs.default, theirs.counts, other.derivation, &other.native_default)
    }

    /// Whether they are the same, whatever rows from before them held.
    pub fn is_defined_as(&self, other: &Self) -> bool {
        self.outline == other.outline && self.has_type_of(other) && self.has_default_of(other)
    }
}
