//! Outlines as MySQL's tables, with the types that lose nothing, or else the widest that there are.
//!
//! Text is compared byte for byte, so keys that differ on the source differ here.

use std::collections::HashSet;

use ogg_core::names::quoted;
use ogg_core::schema::DataType;

use super::begin_plan;
use super::outline::range;
use crate::checkpoint_table::qualified;
use crate::mysql::client::{Client, Flavor, literal};
use crate::mysql::error::MyResult;
use crate::mysql::types::MyType;
use crate::{ColumnDefault, ColumnOutline, IndexOutline, Problem, SchemaPlan, Step, TableOutline};

const NAME_CHARS_MAX: usize = 64;
const KEY_BYTES_MAX: usize = 3072;
pub const KEY_COLUMNS_MAX: usize = 16;
/// What a key column takes at most, unless it is text or binary.
const FIXED_BYTES_MAX: usize = 40;
const BYTES_PER_CHAR: usize = 4;
/// A row's varchar columns together, with room for the others within the server's 65,535 bytes.
const ROW_CHARS_MAX: u32 = 12_000;
/// What InnoDB has for a row within its page. Text of more characters than these can move off the
/// page, and then takes no more than any column of a fixed size.
const PAGE_ROW_BYTES_MAX: usize = 8000;
const PAGE_BOUND_CHARS_MAX: u32 = 63;
const DIGITS_MAX: u16 = 65;
const SCALE_MAX: i16 = 30;

pub fn plan(client: &mut Client, tables: &[TableOutline]) -> MyResult<SchemaPlan> {
    let (mut plan, is_new) = begin_plan(client, &Vec::from_iter(tables.iter().map(|it| &it.name)))?;

    for (table, _) in tables.iter().zip(is_new).filter(|(_, is_new)| *is_new) {
        plan_table(table, client.flavor, &mut plan);
    }
    Ok(plan)
}

/// Adds the step that makes the table, and the one that makes its indexes, in their order.
pub fn plan_table(table: &TableOutline, flavor: Flavor, plan: &mut SchemaPlan) {
    let collation = match flavor {
        Flavor::MariaDb => "utf8mb4_nopad_bin",
        Flavor::MySql => "utf8mb4_0900_bin",
    };

    let name = &table.name;
    plan.problems.extend(name_problems(table));

    let (indexes, too_wide): (Vec<_>, Vec<_>) =
        table.indexes.iter().partition(|it| it.columns.len() <= KEY_COLUMNS_MAX);
    let too_wide = too_wide.iter().map(|index| format!("{name}.{}", index.name));
    plan.omissions.extend(crate::schema::left_out("as they have too many columns", too_wide));

    let types = types(table, &indexes);
    let primary = indexes.iter().find(|index| index.primary);
    let mut parts = Vec::new();

    for (at, (column, my_type)) in table.columns.iter().zip(&types).enumerate() {
        let Some(my_type) = my_type else {
            plan.problems.push(Problem::mixed_types(column, name));
            continue;
        };
        let counts = column.counts
            && matches!(my_type, MyType::Integer { .. })
            && primary.is_some_and(|it| it.columns.first() == Some(&at));

        parts.push(format!(
            "{} {my_type}{}{}{}{}",
            quoted(&column.name),
            if column.data_type == DataType::Boolean { "(1)" } else { "" },
            if column.nullable { "" } else { " NOT NULL" },
            if counts { " AUTO_INCREMENT" } else { "" },
            default(column, my_type),
        ));
    }
    parts.extend(primary.map(|index| format!("PRIMARY KEY ({})", table.column_list(index))));

    let sql = format!(
        "CREATE TABLE {} ({}) ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARSET = utf8mb4 COLLATE = {collation}",
        qualified(name),
        parts.join(", ")
    );
    plan.before_rows.push(Step::new(format!("table {name}"), Some(name.clone()), sql));
    plan.indexes.extend(index_step(table, &indexes, &types));
}

/// The text columns that an index keeps shorter than the source's, as they would be made.
pub fn narrowed_keys(table: &TableOutline) -> Vec<ColumnOutline> {
    let indexes =
        Vec::from_iter(table.indexes.iter().filter(|it| it.columns.len() <= KEY_COLUMNS_MAX));
    let made = table.columns.iter().zip(types(table, &indexes));

    let texts = made.filter_map(|(column, my_type)| {
        let data_type = my_type.filter(|it| matches!(it, MyType::VarChar(_)))?.data_type();
        Some(ColumnOutline { data_type, ..column.clone() })
    });
    texts.collect()
}

/// The brackets make it an expression, as which alone MySQL takes a default for long text.
fn default(column: &ColumnOutline, my_type: &MyType) -> String {
    match (&column.default, column.data_type) {
        (Some(ColumnDefault::Value(value)), _) if matches!(my_type, MyType::Text(_)) => {
            format!(" DEFAULT ({})", literal(value))
        }
        (Some(ColumnDefault::Value(value)), _) => format!(" DEFAULT {}", literal(value)),
        (Some(ColumnDefault::Now), DataType::Timestamp { precision }) => {
            format!(" DEFAULT CURRENT_TIMESTAMP({precision})")
        }
        (Some(ColumnDefault::Now), DataType::TimestampTz { precision }) => {
            format!(" DEFAULT (utc_timestamp({precision}))")
        }
        _ => String::new(),
    }
}

fn name_problems(table: &TableOutline) -> Vec<Problem> {
    let (mut seen, mut problems) = (HashSet::new(), Vec::new());
    let is_legal = |name: &str| {
        name.chars().count() <= NAME_CHARS_MAX
            && !name.ends_with(' ')
            && name.chars().all(|c| c.len_utf8() < 4)
    };

    for name in
        table.columns.iter().map(|it| &it.name).filter(|name| !seen.insert(name.to_lowercase()))
    {
        let cause = format!(
            "Column {name} of {} would collide with another, as the target ignores letter case in their names.",
            table.name
        );
        problems.push(Problem::new(cause, "Rename one of them, or leave the table out."));
    }
    for name in table
        .columns
        .iter()
        .map(|it| &it.name)
        .chain([&table.name.table])
        .filter(|it| !is_legal(it))
    {
        let cause = format!(
            "The name {} in {} is too long for the target, or has a character that it refuses.",
            quoted(name),
            table.name
        );
        problems.push(Problem::new(cause, "Rename it, or leave the table out."));
    }
    problems
}

/// All but the primary key, in one pass over the table.
fn index_step(
    table: &TableOutline,
    indexes: &[&IndexOutline],
    types: &[Option<MyType>],
) -> Option<Step> {
    let mut taken = HashSet::from(["primary".to_owned()]);

    let additions =
        indexes.iter().filter(|index| !index.primary).enumerate().map(|(number, index)| {
            let share = share_bytes(table, index);
            let parts = index.columns.iter().map(|&at| {
                let prefix = match types[at] {
                    Some(MyType::Text(_)) => Some(share / BYTES_PER_CHAR),
                    Some(MyType::VarChar(chars)) => {
                        Some(share / BYTES_PER_CHAR).filter(|&it| it < chars as usize)
                    }
                    Some(MyType::Blob(_)) => Some(share),
                    Some(MyType::VarBinary(bytes)) => Some(share).filter(|&it| it < bytes as usize),
                    _ => None,
                };
                quoted(&table.columns[at].name)
                    + &prefix.map(|it| format!("({it})")).unwrap_or_default()
            });
            let mut name = String::from_iter(index.name.chars().take(NAME_CHARS_MAX - 4));
            if !taken.insert(name.to_lowercase()) {
                name += &format!("_{number}");
            }
            format!(
                "ADD {}INDEX {} ({})",
                if index.unique { "UNIQUE " } else { "" },
                quoted(&name),
                Vec::from_iter(parts).join(", ")
            )
        });
    let additions = Vec::from_iter(additions);
    let sql = format!("ALTER TABLE {} {}", qualified(&table.name), additions.join(", "));

    (!additions.is_empty())
        .then(|| Step::new(format!("the indexes of {}", table.name), Some(table.name.clone()), sql))
}

/// The bytes that an index has for each of its text and binary columns.
fn share_bytes(table: &TableOutline, index: &IndexOutline) -> usize {
    let is_long = |&&at: &&usize| {
        matches!(
            table.columns[at].data_type,
            DataType::Text { .. }
                | DataType::Binary
                | DataType::Json
                | DataType::Other
                | DataType::Uuid
        )
    };
    let long = index.columns.iter().filter(is_long).count();
    (KEY_BYTES_MAX - FIXED_BYTES_MAX * (index.columns.len() - long)) / long.max(1)
}

fn types(table: &TableOutline, indexes: &[&IndexOutline]) -> Vec<Option<MyType>> {
    let mut chars_left = ROW_CHARS_MAX;
    let mut page_left =
        PAGE_ROW_BYTES_MAX.saturating_sub(table.columns.len() * (FIXED_BYTES_MAX + 1));

    let types = table.columns.iter().enumerate().map(|(at, column)| {
        let keys = indexes.iter().filter(|index| index.unique && index.columns.contains(&at));
        let key_bytes = keys.map(|index| share_bytes(table, index) as u32).min();
        let mut chosen = type_for(column, key_bytes, chars_left);

        if let Some(MyType::VarChar(chars @ ..=PAGE_BOUND_CHARS_MAX)) = chosen {
            let beyond_fixed = (chars as usize * BYTES_PER_CHAR).saturating_sub(FIXED_BYTES_MAX);

            match page_left.checked_sub(beyond_fixed) {
                Some(left) => page_left = left,
                None if key_bytes.is_none() => chosen = Some(MyType::Text(4)),
                None => {}
            }
        }
        if let Some(MyType::VarChar(chars)) = chosen {
            chars_left = chars_left.saturating_sub(chars);
        }
        chosen
    });
    types.collect()
}

/// A column of a key can have only `key_bytes`.
fn type_for(column: &ColumnOutline, key_bytes: Option<u32>, chars_left: u32) -> Option<MyType> {
    let key_chars = key_bytes.map(|bytes| bytes / BYTES_PER_CHAR as u32);
    let text = |chars_max: Option<u32>| match (key_chars, chars_max) {
        (Some(limit), _) => MyType::VarChar(chars_max.unwrap_or(limit).min(limit)),
        (None, Some(chars)) if chars <= chars_left => MyType::VarChar(chars),
        (None, _) => MyType::Text(4),
    };

    Some(match column.data_type {
        DataType::Boolean => MyType::Integer { bytes: 1, unsigned: false },
        DataType::Integer => integer_for(column),
        DataType::Decimal { scale } => {
            let (precision, scale) = decimal_for(column.digits, scale);
            MyType::Decimal { precision, scale }
        }
        DataType::Float32 => MyType::Float,
        DataType::Float64 => MyType::Double,
        DataType::Text { chars_max, .. } => text(chars_max),
        // MySQL's own JSON would reorder keys and round numbers.
        DataType::Json | DataType::Other => text(None),
        DataType::Binary => key_bytes.map_or(MyType::Blob(4), MyType::VarBinary),
        DataType::Date => MyType::Date,
        DataType::Time { precision } => MyType::Time(precision),
        // TIMESTAMP holds only the years from 1970 to 2038.
        DataType::Timestamp { precision } | DataType::TimestampTz { precision } => {
            MyType::DateTime(precision)
        }
        DataType::Uuid => MyType::Char(36),
        DataType::Any => return None,
    })
}

fn integer_for(column: &ColumnOutline) -> MyType {
    let wanted = column.range.clone().unwrap_or(i64::MIN.into()..=i64::MAX.into());
    let candidates = [1, 2, 3, 4, 8]
        .into_iter()
        .flat_map(|bytes| [false, true].map(|unsigned| MyType::Integer { bytes, unsigned }));
    let holds = |it: &MyType| {
        range(it).is_some_and(|it| it.contains(wanted.start()) && it.contains(wanted.end()))
    };

    { candidates }.find(holds).unwrap_or(MyType::Decimal { precision: DIGITS_MAX as u8, scale: 0 })
}

/// The digits and places of the column for another engine's decimal.
pub fn decimal_for(digits: Option<u16>, scale: Option<i16>) -> (u8, u8) {
    let (digits, scale) = digits.zip(scale).unwrap_or((DIGITS_MAX, SCALE_MAX));
    let whole = (i32::from(digits) - i32::from(scale)).max(0);
    let scale = i32::from(scale.clamp(0, SCALE_MAX));

    ((whole + scale).clamp(1, DIGITS_MAX.into()) as u8, scale as u8)
}
