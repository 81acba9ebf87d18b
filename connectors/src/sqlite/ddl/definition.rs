//! A table's definition as the trail carries it, and what became of it.

use std::collections::BTreeSet;

use ogg_core::ddl::{ColumnShape, Native, Part, PartKind, RowEffect, TableChange, TableShape};
use ogg_core::schema::{DataType, Derivation};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::sqlite::catalog::{OWN_PREFIX, Stored, Table};
use crate::sqlite::schema::outline::declared_column;
use crate::sqlite::sql_text::Fragment;

/// What CREATE TABLE has besides its columns.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub constraints: Vec<String>,
    /// Such as `WITHOUT ROWID`.
    pub options: String,
}

impl Frame {
    /// With what follows each column's name.
    pub fn of(stored: &Stored, table: &Table) -> (Vec<String>, Self) {
        let (mut columns, options) = Fragment::new(&stored.sql).list();
        let constraints = columns.split_off(table.columns.len().min(columns.len()));
        let constraints = constraints.iter().map(Fragment::text).collect();

        (
            columns.iter().map(|it| it.after_first().text()).collect(),
            Self { constraints, options: options.text() },
        )
    }
}

/// Columns and parts are numbered by their places, and typed by their declarations alone.
pub fn describe(stored: &Stored, table: &Table) -> TableShape {
    let (declarations, frame) = Frame::of(stored, table);
    let named_in = |sql: &Fragment<'_>| {
        Vec::from_iter(
            (0_u32..)
                .zip(&table.columns)
                .filter(|(_, it)| sql.mentions(&it.column.name))
                .map(|(id, _)| id),
        )
    };

    let mut native_uses =
        BTreeSet::from_iter(frame.constraints.iter().flat_map(|it| named_in(&Fragment::new(it))));

    for (own, sql) in (0..).zip(&declarations) {
        native_uses.extend(named_in(&Fragment::new(sql)).into_iter().filter(|&id| id != own));
    }
    let columns =
        table.columns.iter().zip(declarations).enumerate().map(|(at, (column, sql))| ColumnShape {
            id: at as u32,
            outline: declared_column(column, table.rowid_column == Some(at)),
            derivation: column.column.derivation,
            uses: column
                .generated_as
                .as_deref()
                .map(|it| named_in(&Fragment::new(it)))
                .unwrap_or_default(),
            fill: None,
            native_type: json!(sql),
            native_default: Native::Null,
        });
    let columns = Vec::from_iter(columns);

    let by_rowid = table.rowid_column.map(|at| Part {
        id: 0,
        name: "pkey".to_owned(),
        kind: PartKind::PrimaryKey,
        columns: vec![at as u32],
        is_plain: true,
        native: Native::Null,
    });
    let indexes = table.indexes.iter().filter(|index| !index.name.starts_with(OWN_PREFIX));

    let indexes = indexes.zip(1..).map(|(index, id)| {
        let mut ids =
            Vec::from_iter(index.terms.iter().filter_map(|it| it.column).map(|at| at as u32));
        let is_plain = ids.len() == index.terms.len() && !index.partial;
        let is_primary =
            index.primary && ids.iter().all(|&id| !columns[id as usize].outline.nullable);
        // One that a constraint has made is part of the table's own text.
        let sql = stored
            .indexes
            .iter()
            .find(|it| it.name == index.name)
            .map(|it| Fragment::new(&it.sql).list_onward());

        for id in sql.iter().filter(|_| !is_plain).flat_map(&named_in) {
            ids.extend((!ids.contains(&id)).then_some(id));
        }
        Part {
            id,
            name: match (&sql, ids.first()) {
                (None, Some(&first)) => format!("{}_key", columns[first as usize].name()),
                _ => index.name.clone(),
            },
            kind: match (is_primary, index.unique) {
                (true, _) => PartKind::PrimaryKey,
                (false, true) => PartKind::Unique,
                (false, false) => PartKind::Index,
            },
            columns: ids,
            is_plain,
            native: json!(sql.map(|it| it.text())),
        }
    });
    let parts = by_rowid.into_iter().chain(indexes).collect();

    TableShape {
        name: stored.table_name(),
        ancestors: Vec::new(),
        partitioned: false,
        columns,
        parts,
        native: json!(frame),
        native_uses: Vec::from_iter(native_uses),
    }
}

pub fn created(table: TableShape, has_rows: bool) -> TableChange {
    let rows = if has_rows { RowEffect::Unlogged } else { RowEffect::Kept };
    TableChange { after: Some(table), rows, ..TableChange::default() }
}

pub fn dropped(table: TableShape) -> TableChange {
    TableChange { before: Some(table), ..TableChange::default() }
}

/// For a table that is still the one that it was: ALTER TABLE leaves each column in its place.
pub fn altered(
    mut before: TableShape,
    mut after: TableShape,
    table: &Table,
    is_unlogged: bool,
) -> TableChange {
    // SQLite carries new names into these texts, in a target as it has here.
    for (old, new) in before.columns.iter_mut().zip(&after.columns) {
        old.native_type = new.native_type.clone();
    }
    (before.native, before.native_uses) = (after.native.clone(), after.native_uses.clone());
    let is_renamed = before.name != after.name
        || before.columns.iter().zip(&after.columns).any(|(old, new)| old.name() != new.name());
    let mut rows = if is_unlogged { RowEffect::Unlogged } else { RowEffect::Kept };

    for (added, column) in after.columns.iter_mut().zip(&table.columns).skip(before.columns.len()) {
        let default = column
            .default
            .as_deref()
            .map(|it| it.strip_prefix('(').and_then(|it| it.strip_suffix(')')).unwrap_or(it));
        let effect;
        (added.fill, effect) = fill(added, default.filter(|it| !it.eq_ignore_ascii_case("NULL")));
        rows = rows.max(effect);
    }
    match_parts(&before, &mut after, is_renamed);
    TableChange { before: Some(before), after: Some(after), rows, ..TableChange::default() }
}

/// For a table that has taken another's name.
pub fn replaced(before: TableShape, mut after: TableShape) -> TableChange {
    let namesake = |column: &ColumnShape| {
        before.columns.iter().find(|it| it.name().eq_ignore_ascii_case(column.name()))
    };
    let new_id = |column: &ColumnShape| column.id + before.columns.len() as u32;
    let ids = Vec::from_iter(
        after.columns.iter().map(|it| namesake(it).map_or(new_id(it), |old| old.id)),
    );

    let own = after.columns.iter_mut().flat_map(|it| it.uses.iter_mut().chain([&mut it.id]));
    let in_parts = after.parts.iter_mut().flat_map(|it| &mut it.columns);

    for id in own.chain(in_parts).chain(&mut after.native_uses) {
        *id = ids[*id as usize];
    }
    match_parts(&before, &mut after, false);
    TableChange {
        before: Some(before),
        after: Some(after),
        rows: RowEffect::Unlogged,
        ..TableChange::default()
    }
}

/// An index's text changes with the names in it.
fn match_parts(before: &TableShape, after: &mut TableShape, is_renamed: bool) {
    let first_free = before.parts.iter().map(|it| it.id + 1).max().unwrap_or(0);
    let mut unmatched = Vec::from_iter(&before.parts);

    for part in &mut after.parts {
        let is_same = |old: &&Part| {
            (&old.kind, &old.columns, old.is_plain) == (&part.kind, &part.columns, part.is_plain)
                && match (old.native.is_null(), part.native.is_null()) {
                    (true, true) => true,
                    _ => old.name == part.name && (is_renamed || old.native == part.native),
                }
        };
        part.id = unmatched
            .iter()
            .position(is_same)
            .map_or(first_free + part.id, |at| unmatched.remove(at).id);
    }
}

/// What an added column holds in the rows from before it.
fn fill(column: &ColumnShape, default: Option<&str>) -> (Option<String>, RowEffect) {
    let Some(default) = default else {
        return match column.derivation {
            Derivation::GeneratedUnlogged => (None, RowEffect::Kept),
            Derivation::None if column.outline.nullable => (None, RowEffect::Kept),
            // SQLite adds such a column only to an empty table, which the target's may no longer be.
            _ => (None, RowEffect::Unlogged),
        };
    };
    let text = default.strip_prefix('\'').and_then(|it| it.strip_suffix('\''));
    let text = text.filter(|it| !it.replace("''", "").contains('\''));
    let is_constant = text.is_some()
        || default.parse::<f64>().is_ok()
        || ["TRUE", "FALSE"].iter().any(|it| default.eq_ignore_ascii_case(it))
        || default
            .to_ascii_lowercase()
            .strip_prefix("x'")
            .is_some_and(|it| it.trim_end_matches('\'').bytes().all(|c| c.is_ascii_hexdigit()));

    match (column.outline.data_type, text) {
        (DataType::Integer, _) if default.parse::<i64>().is_ok() => {
            (Some(default.to_owned()), RowEffect::Kept)
        }
        (DataType::Text { .. }, Some(text)) if text.parse::<f64>().is_err() => {
            (Some(text.replace("''", "'")), RowEffect::Kept)
        }
        _ if is_constant => (None, RowEffect::Converted),
        _ => (None, RowEffect::Unlogged),
    }
}
