//! What the event trigger logs for one statement, and the changes that this comes to.
//!
//! They come in an order in which a target can make them: what tables need, then tables with parents
//! before their children, then what was dropped with them.

use std::collections::HashMap;
use std::mem::discriminant;

use ogg_core::ddl::{ObjectChange, ObjectShape, RowEffect, SchemaChange, TableChange, Unfollowed};
use ogg_core::names::TableName;
use ogg_core::schema::{DataType, DatabaseDef};
use serde::Deserialize;

use super::definition::{ColumnDefinition, Definition, Object};
use super::native::{NativeChange, NativeObject, pack};
use super::shape::{Shaper, align_columns, portable_value};
use crate::Selection;
use crate::postgres::sql_text::{name_of, tokens};
use crate::postgres::trust::Code;

/// The bits of a rewrite's reason for a new column's values, and for a change of type.
const NEW_VALUES: u8 = 2;
const CONVERSION: u8 = 4;

pub type TextRow = Vec<Option<String>>;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Table(Box<TableEntry>),
    Object(Box<ObjectEntry>),
    /// Those of a table that CREATE TABLE AS made.
    Rows(u32, Vec<TextRow>),
    /// Of a statement, with whatever else it did.
    End(Vec<Report>),
    /// The trigger could not read what a statement did.
    Failed(String),
}

#[derive(Debug, Deserialize)]
pub struct TableEntry {
    pub oid: u32,
    pub before: Option<Definition>,
    pub after: Option<Definition>,
    pub capture: Option<CaptureTurn>,
    pub is_published: bool,
    is_empty: bool,
    needs: Vec<Object>,
    #[serde(default)]
    code: Vec<Code>,
    #[serde(default)]
    rewrites: Vec<u8>,
    #[serde(default)]
    may_have_using: bool,
    /// A label of an enum in it was renamed.
    #[serde(default)]
    relabelled: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CaptureTurn {
    /// It has rows that the log lacks.
    Resumed,
    /// Publishing it would make its updates fail.
    Barred,
}

#[derive(Debug, Deserialize)]
pub struct ObjectEntry {
    before: Option<Object>,
    after: Option<Object>,
    needs: Vec<Object>,
    #[serde(default)]
    code: Vec<Code>,
    /// Each table's name, then those of its ancestors.
    used_by: Vec<Vec<TableName>>,
}

/// The operation, the kind of object, its schema and the server's name for it.
#[derive(Debug, Deserialize)]
pub struct Report(String, String, Option<String>, Option<String>);

/// The tables that an Extract wants.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub selection: &'a Selection,
    pub database: &'a DatabaseDef,
}

impl Scope<'_> {
    pub fn has<'n>(&self, names: impl IntoIterator<Item = &'n TableName>) -> bool {
        self.selection.includes(self.database, names)
    }

    fn has_schema(&self, schema: &str) -> bool {
        self.selection.included.iter().any(|it| it.schema.matches(schema, self.database.name_case))
    }
}

#[derive(Default)]
pub struct Statement {
    pub tables: Vec<TableEntry>,
    pub objects: Vec<ObjectEntry>,
}

impl Statement {
    pub fn changes(self, reports: Vec<Report>, shaper: &Shaper, scope: Scope) -> Vec<SchemaChange> {
        let follows_tables = |entry: &ObjectEntry| match (&entry.before, &entry.after) {
            // The table's default names it by its new name.
            (Some(before), Some(after)) if before.name.table != after.name.table => false,
            (_, Some(after)) => after.form.is_owned_sequence(),
            (before, None) => !before.as_ref().is_some_and(|it| it.form.is_never_created()),
        };
        let (later, earlier): (Vec<_>, Vec<_>) = self.objects.into_iter().partition(follows_tables);
        let objects =
            |entries: Vec<ObjectEntry>| entries.into_iter().filter_map(|it| it.change(scope));

        let mut changes: Vec<SchemaChange> = objects(earlier).map(Into::into).collect();
        changes.extend(table_changes(self.tables, shaper, scope));
        changes.extend(objects(later).map(Into::into));

        let mut reports: Vec<_> =
            reports.into_iter().filter_map(|it| it.unfollowed(scope)).collect();
        reports.retain(|report| !changes.iter().any(|it| it.names().contains(&&report.name)));
        changes.extend(reports.into_iter().map(Into::into));
        changes
    }
}

fn table_changes(mut entries: Vec<TableEntry>, shaper: &Shaper, scope: Scope) -> Vec<SchemaChange> {
    entries.retain(|entry| entry.definitions().any(|table| scope.has(table.names())));
    entries.sort_by_key(|entry| entry.definitions().next().map(|table| table.ancestors.len()));

    // Each with whether it is a change of columns, or a drop, that takes its partitions along.
    let mut kept: Vec<(TableEntry, RowEffect, Vec<TableName>, bool)> = Vec::new();
    let mut places: HashMap<TableName, usize> = HashMap::new();

    for mut entry in entries {
        if let (Some(before), Some(after)) = (&mut entry.before, &mut entry.after) {
            align_columns(before, after);
        }
        let (effect, mut covered_by) = (entry.effect(), None);
        let ancestors = entry.before.iter().flat_map(|table| &table.ancestors);

        for &place in ancestors.filter_map(|name| places.get(name)) {
            let (ancestor, its_effect, partitions, takes_along) = &mut kept[place];
            partitions.extend(entry.definitions().map(|table| table.name.clone()));
            partitions.dedup();

            if *takes_along && (ancestor.after.is_none() || entry.stays()) {
                ancestor.learn_from(&entry);
                *its_effect = effect.max(*its_effect);
                covered_by = covered_by.or(Some(place));
            }
        }
        if let Some(place) = covered_by {
            let rest = entry.defaults_beyond(&kept[place].0);
            kept.extend(rest.map(|rest| (rest, RowEffect::Kept, Vec::new(), false)));
        } else {
            places.extend(entry.before.iter().map(|table| (table.name.clone(), kept.len())));
            let takes_along = entry.after.is_none() || entry.changes_columns();
            kept.push((entry, effect, Vec::new(), takes_along));
        }
    }

    let mut changes = Vec::new();
    for (entry, rows, partitions, _) in kept {
        let (report, rows) = (entry.report(), rows.max(entry.effect()));
        let change = shaper.change(entry.before, entry.after, entry.needs, entry.is_empty);
        let change =
            TableChange { rows, partitions, native: NativeChange::pack(entry.code), ..change };

        if matters(&change) {
            changes.push(change.into());
        }
        changes.extend(report.map(Into::into));
    }
    changes
}

/// Whether a target has anything to do.
pub fn matters(change: &TableChange) -> bool {
    let (Some(before), Some(after)) = (&change.before, &change.after) else { return true };

    change.rows != RowEffect::Kept
        || (&before.name, &before.ancestors) != (&after.name, &after.ancestors)
        || (&before.columns, &before.parts) != (&after.columns, &after.parts)
        || ["owner", "inherits"].iter().any(|field| before.native[field] != after.native[field])
}

impl TableEntry {
    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.before.iter().chain(&self.after)
    }

    /// Each column as it is, with what it was unless it is new.
    fn columns(&self) -> impl Iterator<Item = (Option<&ColumnDefinition>, &ColumnDefinition)> {
        let both = self.before.iter().zip(&self.after);
        both.flat_map(|(before, after)| {
            after.columns.iter().map(|it| (before.column(it.number), it))
        })
    }

    /// Whether it keeps its name and its parent.
    fn stays(&self) -> bool {
        let both = self.before.as_ref().zip(self.after.as_ref());
        both.is_some_and(|(old, new)| (&old.name, &old.parents) == (&new.name, &new.parents))
    }

    fn changes_columns(&self) -> bool {
        self.before.iter().zip(&self.after).any(|(before, after)| before.columns != after.columns)
    }

    /// A target gives an ancestor's new default to all its partitions, as it must after a change of
    /// type. This is the change that gives a partition its own again.
    fn defaults_beyond(self, ancestor: &Self) -> Option<Self> {
        let mut reached = self.after.clone()?;
        let sql = |column: &ColumnDefinition| column.default.as_ref().map(|it| it.sql.clone());

        for (old, given) in ancestor.columns() {
            let is_given =
                old.is_some_and(|old| (old.type_ref, sql(old)) != (given.type_ref, sql(given)));
            let own = reached
                .columns
                .iter_mut()
                .find(|it| it.name == given.name && it.generated.is_empty());

            if let Some(own) = own.filter(|own| is_given && sql(own) != sql(given)) {
                own.default = given.default.clone();
            }
        }
        let rest = Self { before: Some(reached), capture: None, is_empty: true, ..self };
        rest.changes_columns().then_some(rest)
    }

    /// A partitioned table has no rows of its own to tell these by.
    fn learn_from(&mut self, partition: &Self) {
        self.is_empty &= partition.is_empty;

        for column in self.after.iter_mut().flat_map(|table| &mut table.columns) {
            let namesake = partition.after.as_ref().and_then(|it| it.column_named(&column.name));
            column.fill = column.fill.take().or_else(|| namesake?.fill.clone());
        }
    }

    fn effect(&self) -> RowEffect {
        let is_partitioned = self.definitions().any(|table| table.partition_key.is_some());

        // One that is not published is reloaded when it is.
        if self.after.is_none() || !(self.is_published || is_partitioned) {
            return RowEffect::Kept;
        }
        if self.capture == Some(CaptureTurn::Resumed) {
            return RowEffect::Unlogged;
        }
        if self.is_empty {
            return RowEffect::Kept;
        }
        let reasons = self.rewrites.iter().fold(0, |all, reason| all | reason);
        let has_using = reasons & CONVERSION != 0 && self.may_have_using;

        let columns = self.columns().map(|(before, after)| match before {
            None if !after.generated.is_empty() => RowEffect::Converted,
            None if reasons != 0 => RowEffect::Unlogged,
            None => {
                let is_own = |fill| portable_value(fill, after.base.data_type()).is_none();
                if after.fill.as_deref().is_some_and(is_own) {
                    RowEffect::Converted
                } else {
                    RowEffect::Kept
                }
            }
            Some(before) if before.type_ref == after.type_ref => RowEffect::Kept,
            Some(before) => conversion(before, after, reasons & CONVERSION != 0),
        });
        let least = match reasons & (NEW_VALUES | CONVERSION) != 0 || self.relabelled {
            _ if has_using => RowEffect::Unlogged,
            true if !self.only_widens() => RowEffect::Converted,
            _ => RowEffect::Kept,
        };
        columns.fold(least, RowEffect::max)
    }

    /// Whether its rewrite was for integers alone, whose values no engine changes.
    fn only_widens(&self) -> bool {
        let pairs = self.columns().filter_map(|(before, after)| Some((before?, after)));
        let mut retyped =
            pairs.filter(|(before, after)| before.type_ref != after.type_ref).peekable();
        let is_integer = |column: &ColumnDefinition| column.base.data_type() == DataType::Integer;

        retyped.peek().is_some()
            && retyped.all(|(before, after)| is_integer(before) && is_integer(after))
    }

    fn report(&self) -> Option<Unfollowed> {
        let (before, after) = (self.before.as_ref()?, self.after.as_ref()?);

        let kind = match () {
            () if after.unlogged && !before.unlogged => "LOGGING OF TABLE",
            () if after.row_security != before.row_security => "ROW SECURITY OF TABLE",
            () if after.options != before.options => "STORAGE OF TABLE",
            () => return None,
        };
        Some(Unfollowed { operation: "ALTER".into(), kind: kind.into(), name: after.name.clone() })
    }
}

/// Most conversions depend on the settings of the session that made them, such as its time zone.
fn conversion(before: &ColumnDefinition, after: &ColumnDefinition, rewrote: bool) -> RowEffect {
    use DataType::{Boolean, Decimal, Float32, Float64, Integer, Text, Uuid};
    let (from, to) = (before.base.data_type(), after.base.data_type());

    match (from, to) {
        (Integer, Integer) => RowEffect::Kept,
        _ if !rewrote && discriminant(&from) == discriminant(&to) => RowEffect::Kept,
        _ if !rewrote => RowEffect::Converted,
        (Integer | Decimal { .. }, Integer | Decimal { .. } | Float32 | Float64)
        | (Integer | Decimal { .. } | Boolean | Uuid | Text { .. }, Text { .. })
        | (Float32, Float64) => RowEffect::Converted,
        _ => RowEffect::Unlogged,
    }
}

impl ObjectEntry {
    fn change(self, scope: Scope) -> Option<ObjectChange> {
        let used_by = self.used_by.into_iter().filter(|names| scope.has(names));
        let used_by: Vec<_> = used_by.filter_map(|names| names.into_iter().next()).collect();

        let is_wanted = match (&self.before, &self.after) {
            // The table that owns a sequence brings it.
            (None, Some(new)) => {
                !new.form.is_never_created()
                    && !new.form.is_owned_sequence()
                    && scope.has([&new.name])
            }
            (Some(old), _) => !used_by.is_empty() || scope.has_schema(&old.name.schema),
            (None, None) => false,
        };
        let kind =
            self.before.iter().chain(&self.after).next().filter(|_| is_wanted)?.form.sql_name();
        let shape = |Object { name, owner, form }, needs, code| ObjectShape {
            name,
            native: pack(NativeObject { form, owner, needs, code }),
        };

        Some(ObjectChange {
            kind: kind.to_owned(),
            before: self.before.map(|object| shape(object, Vec::new(), Vec::new())),
            after: self.after.map(|object| shape(object, self.needs, self.code)),
            used_by,
        })
    }
}

impl Report {
    fn unfollowed(self, scope: Scope) -> Option<Unfollowed> {
        let Self(operation, kind, schema, identity) = self;
        let (kind, identity) = (kind.to_uppercase(), identity.unwrap_or_default());

        let name = match tokens(&identity)[..] {
            // The server does not say what a grant is on.
            [] => TableName::new("", "any"),
            [name] => TableName::new("", name_of(name)),
            [schema, ".", ref rest @ ..] if rest.len() == 1 => {
                TableName::new(name_of(schema), name_of(rest[0]))
            }
            _ => TableName::new("", identity.as_str()),
        };
        let is_ours = ["opengg_", ".gg_"].iter().any(|start| identity.contains(start));
        let is_wanted = match kind.as_str() {
            "TABLE" if !name.schema.is_empty() => scope.has([&name]),
            _ => schema.is_none_or(|schema| scope.has_schema(&schema)),
        };
        (is_wanted && !is_ours).then_some(Unfollowed { operation, kind, name })
    }
}
