//! A change of schema, as definitions from before and after it.
//!
//! The text of a statement never travels: its meaning depends on the session that ran it, and it may
//! hold rows. Each target makes statements of its own from what differs between the two definitions.

mod shape;
mod summary;
mod turnover;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;

use serde::{Deserialize, Serialize};
pub use shape::{
    ColumnDefault, ColumnOutline, ColumnShape, Native, ObjectShape, Part, PartKind, TableShape,
};
pub use turnover::Turnover;

use crate::names::TableName;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SchemaChange {
    pub subject: Subject,
    /// What the schemas that `Native` values name are called by now. A source leaves it empty.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub renamed_schemas: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Table(Box<TableChange>),
    Object(Box<ObjectChange>),
    Unfollowed(Unfollowed),
}

/// With no `before` the table is created, and with no `after` it is dropped.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableChange {
    pub before: Option<TableShape>,
    pub after: Option<TableShape>,
    pub rows: RowEffect,
    /// The partitions under it, at any depth, which the change reaches too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<TableName>,
    /// Another table, or a pattern of them, whose rows may be in the trail under the same name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_with: Option<String>,
    /// It was noticed after the fact, so it is no part of the transaction that it travels in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adrift: bool,
    /// What its own engine must know of it, however its definitions are mapped.
    #[serde(default, skip_serializing_if = "Native::is_null")]
    pub native: Native,
}

/// What a change did to the table's rows, beyond what the log has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowEffect {
    /// Every value is as it was, and each added column holds its `fill`.
    #[default]
    Kept,
    /// The same change gives the same rows, but only on the same engine.
    Converted,
    /// Only the source knows them.
    Unlogged,
}

/// A change to something that is no table, and that only its own engine understands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectChange {
    /// As SQL names it, such as `TYPE`.
    pub kind: String,
    pub before: Option<ObjectShape>,
    pub after: Option<ObjectShape>,
    /// Tables that need it.
    pub used_by: Vec<TableName>,
}

/// A change that no target can be given, so that it can at least be named.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unfollowed {
    /// As SQL names them, such as `CREATE` and `TRIGGER`.
    pub operation: String,
    pub kind: String,
    pub name: TableName,
}

impl Unfollowed {
    /// A table has been given a name that is not replicated.
    pub fn departure(name: TableName) -> Self {
        Self { operation: "RENAME".to_owned(), kind: "TABLE".to_owned(), name }
    }

    pub fn is_departure(&self) -> bool {
        (self.operation.as_str(), self.kind.as_str()) == ("RENAME", "TABLE")
    }
}

impl From<Subject> for SchemaChange {
    fn from(subject: Subject) -> Self {
        Self { subject, renamed_schemas: BTreeMap::new() }
    }
}

impl From<TableChange> for SchemaChange {
    fn from(change: TableChange) -> Self {
        Subject::Table(change.into()).into()
    }
}

impl From<ObjectChange> for SchemaChange {
    fn from(change: ObjectChange) -> Self {
        Subject::Object(change.into()).into()
    }
}

impl From<Unfollowed> for SchemaChange {
    fn from(change: Unfollowed) -> Self {
        Subject::Unfollowed(change).into()
    }
}

impl SchemaChange {
    pub fn table(&self) -> Option<&TableChange> {
        match &self.subject {
            Subject::Table(change) => Some(change),
            Subject::Object(_) | Subject::Unfollowed(_) => None,
        }
    }

    pub fn is_adrift(&self) -> bool {
        self.table().is_some_and(|change| change.adrift)
    }

    /// What it changes, as that is called before and after. There is at least one.
    pub fn names(&self) -> Vec<&TableName> {
        let mut names: Vec<_> = match &self.subject {
            Subject::Table(change) => change.shapes().map(|it| &it.name).collect(),
            Subject::Object(it) => it.before.iter().chain(&it.after).map(|it| &it.name).collect(),
            Subject::Unfollowed(change) => vec![&change.name],
        };
        names.dedup();
        names
    }

    /// Whether it says enough to be read without further checks.
    pub(crate) fn is_sound(&self) -> bool {
        !self.names().is_empty()
    }
}

impl TableChange {
    /// The definition before, then the one after.
    pub fn shapes(&self) -> impl DoubleEndedIterator<Item = &TableShape> {
        self.before.iter().chain(&self.after)
    }

    /// Every table whose definition or rows it may touch, by all its names.
    pub fn tables(&self) -> impl Iterator<Item = &TableName> {
        self.shapes().map(|it| &it.name).chain(&self.partitions)
    }

    /// The names before and after, if they differ.
    pub fn renamed(&self) -> Option<(&TableName, &TableName)> {
        let (before, after) = (self.before.as_ref()?, self.after.as_ref()?);
        (before.name != after.name).then_some((&before.name, &after.name))
    }

    /// Whether rows from after it would not fit the table as it was, or would differ from its own.
    pub fn reshapes_rows(&self) -> bool {
        let (Some(before), Some(after)) = (&self.before, &self.after) else { return true };

        !before.names().eq(after.names())
            || before.columns != after.columns
            || self.rows != RowEffect::Kept
            || !self.dropped_parts().is_empty()
    }

    /// This and the five below are empty for a table that is created or dropped.
    pub fn dropped_columns(&self) -> Vec<&ColumnShape> {
        self.compare(|before, after| lacking(&before.columns, &after.columns, |it| it.id))
    }

    pub fn added_columns(&self) -> Vec<&ColumnShape> {
        self.compare(|before, after| lacking(&after.columns, &before.columns, |it| it.id))
    }

    /// Each as it was and as it is.
    pub fn changed_columns(&self) -> Vec<(&ColumnShape, &ColumnShape)> {
        let mut pairs =
            self.compare(|before, after| paired(&before.columns, &after.columns, |it| it.id));

        pairs.retain(|(before, after)| !before.is_defined_as(after));
        pairs
    }

    pub fn dropped_parts(&self) -> Vec<&Part> {
        self.compare(|before, after| lacking(&before.parts, &after.parts, |it| it.id))
    }

    pub fn added_parts(&self) -> Vec<&Part> {
        self.compare(|before, after| lacking(&after.parts, &before.parts, |it| it.id))
    }

    /// Each as it was and as it is. Its `native` may differ only because a column was renamed.
    pub fn changed_parts(&self) -> Vec<(&Part, &Part)> {
        let mut pairs =
            self.compare(|before, after| paired(&before.parts, &after.parts, |it| it.id));

        pairs.retain(|(before, after)| before != after);
        pairs
    }

    fn compare<'a, T>(&'a self, with: impl Fn(&'a TableShape, &'a TableShape) -> Vec<T>) -> Vec<T> {
        let shapes = self.before.as_ref().zip(self.after.as_ref());
        shapes.map_or_else(Vec::new, |(before, after)| with(before, after))
    }
}

/// Those of `these` that `others` lack.
fn lacking<'a, T, Id: Eq + Hash>(these: &'a [T], others: &[T], id: fn(&T) -> Id) -> Vec<&'a T> {
    let known: HashSet<_> = others.iter().map(id).collect();
    these.iter().filter(|it| !known.contains(&id(it))).collect()
}

/// In the order of `after`.
fn paired<'a, T, Id: Eq + Hash>(
    before: &'a [T],
    after: &'a [T],
    id: fn(&T) -> Id,
) -> Vec<(&'a T, &'a T)> {
    let earlier: HashMap<_, _> = before.iter().map(|it| (id(it), it)).collect();
    after.iter().filter_map(|it| Some((*earlier.get(&id(it))?, it))).collect()
}
