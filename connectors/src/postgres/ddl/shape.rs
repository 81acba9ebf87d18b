//! From two definitions of a table to the change between them.
//!
//! The earlier one was printed when it was stored, and things that it names may have been renamed
//! since. So what is the same is told by OIDs, and takes its text from the later one.

use ogg_core::ddl::{ColumnDefault, ColumnShape, Native, Part, PartKind, TableChange, TableShape};
use ogg_core::schema::{DataType, Derivation};

use super::definition::{ColumnDefinition, Definition, Object, PartDefinition, PartForm};
use super::native::{NativeDefault, NativePart, NativeTable, NativeType, pack};
use crate::postgres::sql_text::{inside, tokens};

/// Sets a primary key apart from the index that it was made of, as other engines have no such step.
pub const PRIMARY_KEY_BIT: u64 = 1 << 32;

pub struct Shaper {
    pub logs_generated_columns: bool,
}

impl Shaper {
    /// Its rows count as kept.
    pub fn change(
        &self,
        mut before: Option<Definition>,
        mut after: Option<Definition>,
        needs: Vec<Object>,
        is_empty: bool,
    ) -> TableChange {
        if let (Some(before), Some(after)) = (&mut before, &mut after) {
            align_columns(before, after);
            align_parts(before, after);

            if before.parents == after.parents {
                before.ancestors = after.ancestors.clone();
                (before.inherits, before.bound) = (after.inherits.clone(), after.bound.clone());
            }
        }
        let shape = |table: Definition, needs| self.table(table, needs, is_empty);

        TableChange {
            before: before.map(|table| shape(table, Vec::new())),
            after: after.map(|table| shape(table, needs)),
            ..TableChange::default()
        }
    }

    fn table(&self, table: Definition, needs: Vec<Object>, is_empty: bool) -> TableShape {
        TableShape {
            partitioned: table.partition_key.is_some(),
            columns: table.columns.into_iter().map(|it| self.column(it)).collect(),
            parts: table.parts.into_iter().map(part).collect(),
            native_uses: Vec::new(),
            native: pack(NativeTable {
                bound: table.bound,
                partition_key: table.partition_key,
                inherits: table.inherits,
                owner: Some(table.owner),
                options: table.options,
                needs,
                is_empty,
                own_not_nulls: table.own_not_nulls,
            }),
            name: table.name,
            ancestors: table.ancestors,
        }
    }

    fn column(&self, column: ColumnDefinition) -> ColumnShape {
        let ColumnDefinition { number, default, generated, identity, sequence, .. } = column;
        let mut outline = column.base.outline(column.name, column.nullable, sequence.is_some());

        let derivation = match generated.as_str() {
            "" => Derivation::None,
            "s" if self.logs_generated_columns => Derivation::Generated,
            _ => Derivation::GeneratedUnlogged,
        };
        let uses = default.iter().filter(|_| !derivation.is_none()).flat_map(|it| &it.uses);
        let uses = uses.filter(|&&used| used != number).map(|&used| used as u32).collect();

        let (sql, calls) = default.map(|it| (it.sql, it.calls)).unzip();
        let plain_default = sql.as_deref().filter(|_| derivation.is_none());
        outline.default = plain_default.and_then(|sql| portable_default(sql, outline.data_type));

        let calls = calls.unwrap_or_default();
        let native_default = NativeDefault { sql, calls, generated, identity, sequence };

        ColumnShape {
            id: number as u32,
            derivation,
            uses,
            fill: column.fill.map(|it| portable_value(&it, outline.data_type).unwrap_or(it)),
            outline,
            native_type: pack(NativeType { sql: column.type_sql, collation: column.collation }),
            native_default: match native_default == NativeDefault::default() {
                true => Native::Null,
                false => pack(native_default),
            },
        }
    }
}

pub fn align_columns(before: &mut Definition, after: &mut Definition) {
    for new in &mut after.columns {
        let Some(old) = before.columns.iter_mut().find(|it| it.number == new.number) else {
            continue;
        };
        (old.fill, new.fill) = (None, None);

        if old.type_ref == new.type_ref {
            (old.type_sql, old.base) = (new.type_sql.clone(), new.base.clone());
        }
        if old.default.as_ref().map(|it| it.id) == new.default.as_ref().map(|it| it.id) {
            old.default = new.default.clone();
        }
    }
}

/// An index that is built again, as by REINDEX or a change of type, has a new OID.
fn align_parts(before: &mut Definition, after: &mut Definition) {
    let vanished = |old: &PartDefinition| after.parts.iter().all(|new| new.id != old.id);

    for old in before.parts.iter_mut().filter(|old| vanished(old)) {
        let is_rebuilt = |new: &&PartDefinition| {
            (&new.name, new.kind, &new.sql) == (&old.name, old.kind, &old.sql)
        };

        if let Some(new) = after.parts.iter().find(is_rebuilt) {
            old.id = new.id;
        }
    }
    for old in &mut before.parts {
        if let Some(new) = after.parts.iter().find(|new| (new.id, new.kind) == (old.id, old.kind)) {
            (old.sql, old.calls, old.parent) =
                (new.sql.clone(), new.calls.clone(), new.parent.clone());
        }
    }

    // A check that ONLY the parent has dropped goes from a target's partition too, and must come again.
    if !after.ancestors.is_empty() && before.parents == after.parents {
        let is_own = |id| after.parts.iter().any(|new| new.id == id && !new.inherited);
        before
            .parts
            .retain(|old| !(old.kind == PartForm::Check && old.inherited && is_own(old.id)));
    }
    let all = before.parts.iter().chain(&after.parts);
    let inherited: Vec<_> = all.filter(|part| part.inherited).map(|part| part.id).collect();

    // A child that was created by a change has its parent's checks as its own, and must drop them too.
    let is_child = !before.inherits.is_empty();
    before.parts.retain(|part| !inherited.contains(&part.id) || (is_child && vanished(part)));
    after.parts.retain(|part| !inherited.contains(&part.id));
}

fn part(part: PartDefinition) -> Part {
    let (mut sql, mut after_parent) = (part.sql, String::new());

    let kind = match (part.kind, part.parent) {
        (_, Some(parent)) => {
            let words = tokens(&sql);
            let keyword = words.iter().position(|&it| it == "REFERENCES").unwrap_or_default();
            let rest = words[keyword..].iter().skip_while(|&&it| it != "(");

            after_parent = rest.copied().collect();
            sql = words[..keyword].concat() + "REFERENCES";
            PartKind::ForeignKey { parent }
        }
        (PartForm::PrimaryKey, _) => PartKind::PrimaryKey,
        (PartForm::Unique | PartForm::UniqueIndex, _) => PartKind::Unique,
        (PartForm::Index, _) => PartKind::Index,
        (PartForm::Check, _) => PartKind::Check,
        (PartForm::Exclusion | PartForm::ForeignKey, _) => PartKind::Other,
    };
    let others = part.uses.iter().filter(|used| !part.keys.contains(used));
    let columns: Vec<_> = part.keys.iter().chain(others).filter(|&&number| number > 0).collect();

    Part {
        id: u64::from(part.id) | if kind == PartKind::PrimaryKey { PRIMARY_KEY_BIT } else { 0 },
        name: part.name,
        kind,
        is_plain: part.is_plain && columns.len() == part.keys.len(),
        columns: columns.into_iter().map(|&number| number as u32).collect(),
        native: pack(NativePart {
            form: part.kind,
            sql,
            after_parent,
            calls: part.calls,
            not_valid: part.not_valid,
            deferral: part.deferral,
            is_volatile: part.is_volatile,
        }),
    }
}

/// A constant, with or without a cast, or the present.
fn portable_default(sql: &str, data_type: DataType) -> Option<ColumnDefault> {
    let is_time = matches!(data_type, DataType::Timestamp { .. } | DataType::TimestampTz { .. });

    let value = match tokens(sql)[..] {
        ["now", "(", ")"] | ["CURRENT_TIMESTAMP"] if is_time => return Some(ColumnDefault::Now),
        [constant, ":", ":", ..] => inside(constant, '\'')?,
        ["true" | "false"] => sql.to_owned(),
        _ => sql.parse::<f64>().ok().map(|_| sql.to_owned())?,
    };
    portable_value(&value, data_type).map(ColumnDefault::Value)
}

/// `None` unless every engine reads it as the same value.
pub fn portable_value(text: &str, data_type: DataType) -> Option<String> {
    let has_only = |more: &str| text.chars().all(|c| c.is_ascii_digit() || more.contains(c));

    let is_portable = match data_type {
        DataType::Boolean => {
            return Some(if text.starts_with(['t', '1']) { "1" } else { "0" }.into());
        }
        DataType::Text { .. } | DataType::Uuid => true,
        DataType::Integer | DataType::Decimal { .. } | DataType::Float64 => has_only("-."),
        DataType::Date | DataType::Time { .. } | DataType::Timestamp { .. } => has_only("-: ."),
        _ => false,
    };
    is_portable.then(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_constants_and_the_present_cross_engines() {
        let value = |text: &str| Some(ColumnDefault::Value(text.to_owned()));
        let moment = DataType::TimestampTz { precision: 6 };

        assert_eq!(portable_default("'it''s'::text", DataType::TEXT), value("it's"));
        assert_eq!(portable_default("'-3'::integer", DataType::Integer), value("-3"));
        assert_eq!(portable_default("false", DataType::Boolean), value("0"));
        assert_eq!(portable_default("now()", moment), Some(ColumnDefault::Now));
        assert_eq!(portable_default("('a'::text || 'b'::text)", DataType::TEXT), None);
        assert_eq!(portable_default("NULL::character varying", DataType::TEXT), None);
        assert_eq!(portable_default("'infinity'::date", DataType::Date), None);
    }
}
