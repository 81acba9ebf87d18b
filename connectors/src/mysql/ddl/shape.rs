//! Definitions as the trail carries them, in both directions.

use std::mem::discriminant;

use ogg_core::ddl::{
    ColumnDefault, ColumnShape, Native, Part, PartKind, RowEffect, TableChange, TableShape,
};
use ogg_core::names::TableName;
use ogg_core::schema::{DataType, Derivation};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::column::ColumnSpec;
use super::part::{IndexKind, PartSpec, Rule};
use super::{Alteration, Creation, Dialect, Options, Spec, expression};
use crate::mysql::client::Flavor;
use crate::mysql::schema::{defaults, outline, outlined};
use crate::mysql::sql_text::{ANSI_QUOTES, Tokens};
use crate::mysql::types::MyType;
use crate::{SchemaPlan, TableOutline};

/// A table's name and definition.
pub type Named<'a> = (&'a TableName, &'a Spec);

/// `is_unlogged` if only the source knows the rows afterwards.
pub fn change(
    before: Option<Named<'_>>,
    after: Option<Named<'_>>,
    is_unlogged: bool,
) -> TableChange {
    let mut change = TableChange {
        before: before.map(shape),
        after: after.map(shape),
        ..TableChange::default()
    };
    let is_recast = |(old, new): (&ColumnShape, &ColumnShape)| {
        discriminant(&old.outline.data_type) != discriminant(&new.outline.data_type)
    };
    let mut is_converted = change.changed_columns().into_iter().any(is_recast);

    if let (Some((_, before)), Some((_, after)), Some(shape)) = (before, after, &mut change.after) {
        for (column, shape) in after.columns.iter().zip(&mut shape.columns) {
            if !before.columns.iter().any(|old| old.id == column.id) {
                let fill = fill(column, shape.outline.default.as_ref());
                is_converted |= fill.is_none();
                shape.fill = fill.flatten();
            }
        }
    }
    change.rows = match (is_unlogged, is_converted) {
        (true, _) => RowEffect::Unlogged,
        (false, true) => RowEffect::Converted,
        (false, false) => RowEffect::Kept,
    };
    change
}

/// What a column that is added holds in every row, if that can be told to another engine.
fn fill(column: &ColumnSpec, default: Option<&ColumnDefault>) -> Option<Option<String>> {
    let value = match (default, &column.supply.default) {
        _ if column.supply.generated.is_some() => return None,
        (Some(ColumnDefault::Value(value)), _) => value,
        (None, None) if column.nullable => return Some(None),
        _ => return None,
    };
    let is_quoted = column.supply.default.as_ref().is_some_and(|it| it.starts_with('\''));

    // The server rounds and respells what is not written as it stores it.
    let is_as_stored = match column.storage.my_type() {
        MyType::Integer { .. } | MyType::Bit(_) => value.parse::<i128>().is_ok(),
        MyType::Decimal { scale, .. } => {
            !value.contains(['e', 'E'])
                && value.split_once('.').map_or(0, |it| it.1.len()) <= scale.into()
        }
        MyType::Char(_) | MyType::VarChar(_) | MyType::Text(_) => {
            is_quoted && !value.ends_with(' ')
        }
        MyType::Enum(labels) => is_quoted && labels.contains(value),
        MyType::Date => value.len() == "2000-01-01".len(),
        _ => false,
    };
    is_as_stored.then(|| Some(value.clone()))
}

fn shape((name, spec): Named<'_>) -> TableShape {
    let table = spec.in_catalog(name);
    let ids = |names: Vec<String>| {
        Vec::from_iter(names.iter().filter_map(|it| Some(spec.column(it)?.id)))
    };

    let columns = spec.columns.iter().zip(&table.columns).map(|(column, found)| {
        let mut outline = outline::column(found);
        // A `Spec` has its defaults as MariaDB's catalog has.
        outline.default = (column.supply.default.as_ref())
            .and_then(|it| defaults::portable(Flavor::MariaDb, &found.my_type, it, false));

        ColumnShape {
            id: column.id,
            outline,
            derivation: if found.generated { Derivation::Generated } else { Derivation::None },
            uses: ids(column
                .supply
                .generated
                .as_deref()
                .map(expression::names)
                .unwrap_or_default()),
            fill: None,
            native_type: json!(column.storage),
            native_default: Some(json!(column.supply))
                .filter(|it| *it != json!({}))
                .unwrap_or_default(),
        }
    });
    let parts = spec.parts.iter().map(|part| {
        let mut rule = part.rule.clone();

        let kind = match &mut rule {
            Rule::Index(index) if index.kind == IndexKind::Primary => PartKind::PrimaryKey,
            Rule::Index(index) if index.kind == IndexKind::Unique => PartKind::Unique,
            Rule::Index(_) => PartKind::Index,
            Rule::Reference(key) => PartKind::ForeignKey {
                parent: std::mem::replace(&mut key.parent, TableName::new("", "")),
            },
            Rule::Check(_) => PartKind::Check,
            Rule::Period(_) => PartKind::Other,
        };
        Part {
            id: part.id,
            name: part.name.clone(),
            kind,
            columns: ids(rule.names()),
            is_plain: spec.index_in_catalog(part).is_some_and(|it| outline::crosses(&table, &it)),
            native: json!(rule),
        }
    });
    TableShape {
        name: name.clone(),
        ancestors: Vec::new(),
        partitioned: false,
        columns: columns.collect(),
        parts: parts.collect(),
        native: json!((&spec.options, &spec.partitioning)),
        native_uses: Vec::new(),
    }
}

/// The definition that a source of this engine had. `None` if the shape does not have all of it.
pub fn native_spec(shape: &TableShape) -> Option<Spec> {
    fn read<T: DeserializeOwned>(native: &Native) -> Option<T> {
        T::deserialize(native).ok()
    }
    let columns = shape.columns.iter().map(|column| {
        Some(ColumnSpec {
            id: column.id,
            name: column.name().to_owned(),
            nullable: column.outline.nullable,
            storage: read(&column.native_type)?,
            supply: read::<Option<_>>(&column.native_default)?.unwrap_or_default(),
        })
    });
    let parts = shape.parts.iter().map(|part| {
        let mut rule = read(&part.native)?;

        if let (Rule::Reference(key), PartKind::ForeignKey { parent }) = (&mut rule, &part.kind) {
            key.parent = parent.clone();
        }
        Some(PartSpec { id: part.id, name: part.name.clone(), rule })
    });
    let (options, partitioning) = read(&shape.native)?;
    let (columns, parts) = (columns.collect::<Option<_>>()?, parts.collect::<Option<_>>()?);

    Some(Spec { columns, parts, options, partitioning, last_id: 0 })
}

/// The definition that a load would give the table of another engine. What stands in its way goes
/// into `notes`.
pub fn outlined_spec(shape: &TableShape, flavor: Flavor, notes: &mut SchemaPlan) -> Option<Spec> {
    let (outline, dialect) = (TableOutline::of(shape), Dialect::shown(flavor));
    let tokens = |sql| Tokens::new(sql, "", ANSI_QUOTES, false);
    outlined::plan_table(&outline, flavor, notes);

    let Creation::Own(mut spec) =
        Creation::parse(tokens(&notes.before_rows.last()?.sql), dialect, &Options::default())?
    else {
        return None;
    };
    if let Some(step) = notes.indexes.last() {
        spec = spec.with(
            &Alteration::parse(tokens(&step.sql), dialect)?.clauses,
            &shape.name,
            dialect,
        )?;
    }
    for column in &mut spec.columns {
        column.id = shape.columns.iter().find(|it| it.name() == column.name)?.id;
    }
    let indexes = outline.indexes.iter().filter(|it| it.columns.len() <= outlined::KEY_COLUMNS_MAX);

    for (part, index) in spec.parts.iter_mut().zip(indexes) {
        part.id = shape.parts.iter().find(|it| it.is_plain && it.name == index.name)?.id;
    }
    Some(spec)
}

/// Whether a default of this text gives a column of this type exactly the source's value.
pub fn takes_as_default(data_type: DataType) -> bool {
    use DataType::*;
    matches!(
        data_type,
        Boolean | Integer | Decimal { .. } | Text { .. } | Date | Timestamp { .. } | Uuid | Json
    )
}
