//! Tables in terms that every engine shares, so that each need only give and take this one form.

use std::ops::RangeInclusive;

use ogg_core::names::TableName;
use ogg_core::schema::DataType;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outline {
    pub tables: Vec<TableOutline>,
    /// What an outline cannot say, such as defaults, foreign keys and views, in whole sentences.
    pub omissions: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableOutline {
    /// Its name in the target.
    pub name: TableName,
    /// A generated column is here as a plain one if its values are logged, and else left out.
    pub columns: Vec<ColumnOutline>,
    /// The primary key first, if there is one.
    pub indexes: Vec<IndexOutline>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnOutline {
    pub name: String,
    pub data_type: DataType,
    /// The source's name for the type, for messages.
    pub native: String,
    pub nullable: bool,
    /// For `Integer`: the values that it can hold.
    pub range: Option<RangeInclusive<i128>>,
    /// For `Decimal`: its digits in all, if they are limited.
    pub digits: Option<u16>,
    /// The source numbers new rows in this column.
    pub counts: bool,
}

/// An index of whole columns, over all rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IndexOutline {
    /// The source's name for it, which need only be unique within its table.
    pub name: String,
    /// Places in `TableOutline::columns`.
    pub columns: Vec<usize>,
    pub unique: bool,
    /// None of its columns is nullable.
    pub primary: bool,
}
