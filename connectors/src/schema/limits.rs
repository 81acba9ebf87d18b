//! Finding, ahead of a load, the values that are too big for a column which is narrower than the source's.
//!
//! Only what is sure to stop the load is looked for, and only where the two declarations differ.

use ogg_core::login::Login;
use ogg_core::names::{TableName, quoted};
use ogg_core::schema::DataType;

use super::odd_values::{Search, first_rows, key_of};
use super::{Mending, Problem, Schema, SchemaRequest};
use crate::checkpoint_table::Sql;
use crate::{ColumnOutline, Result};

/// What a target's column asks of the values of a source's `column`.
pub struct Limit<'a> {
    column: &'a str,
    bound: Bound,
    remedy: &'static str,
}

#[derive(Clone, Copy)]
enum Bound {
    NotNull,
    Chars(u32),
    AtLeast(i128),
    AtMost(i128),
    WholeDigits(usize),
    Places(i16),
    SecondPlaces(u8),
}

/// How a source measures the column that stands for `{}`.
pub(crate) struct Measures {
    pub chars: &'static str,
    pub microseconds: Option<&'static str>,
    /// Whether it compares decimals exactly, and keeps no text among its numbers.
    pub has_exact_numbers: bool,
}

impl SchemaRequest {
    /// Names the first such row of each column. The tables that are yet to be `created` count too, where
    /// the target has no type as wide as the source's.
    pub fn values_beyond_limits(
        &self,
        source: &Login,
        target: &mut dyn Schema,
        created: &[TableName],
    ) -> Result<Vec<Problem>> {
        let (mut source, mut problems) = (crate::schema(source)?, Vec::new());
        let narrows_new_tables = source.database().engine != target.database().engine
            && crate::mysql::is_engine_of(target.database());

        let mut request = SchemaRequest { tables_only: true, ..self.clone() };
        request.tables.retain(|it| narrows_new_tables || !created.contains(&it.target));

        for (table, placement) in source.outline(&request)?.tables.iter().zip(&request.tables) {
            let is_new = created.contains(&table.name);
            // A table that cannot be read is another problem, and is listed as that.
            let room = target.columns_for(table, is_new).unwrap_or_default();
            let (key, mut limits) = (key_of(table), Vec::new());

            for from in &table.columns {
                let Some(to) = counterpart(from, &room) else { continue };
                let is_key = key.contains(&&*from.name);

                limits.extend(bounds(from, to).into_iter().filter_map(|bound| {
                    let is_mendable = !is_key && bound.is_mendable();
                    let is_mended = match request.mending {
                        Mending::Nothing => false,
                        Mending::Null => to.nullable,
                        Mending::Nearest => true,
                    };
                    let remedy = remedy(is_new, is_mendable);
                    (!(is_mendable && is_mended)).then_some(Limit {
                        column: &from.name,
                        bound,
                        remedy,
                    })
                }));
            }
            problems.extend(source.first_beyond(&placement.source, &key, &limits)?);
        }
        Ok(problems)
    }
}

fn counterpart<'a>(from: &ColumnOutline, room: &'a [ColumnOutline]) -> Option<&'a ColumnOutline> {
    let alike = || room.iter().find(|it| it.name.to_lowercase() == from.name.to_lowercase());
    room.iter().find(|it| it.name == from.name).or_else(alike)
}

fn remedy(is_new: bool, is_mendable: bool) -> &'static str {
    match (is_new, is_mendable) {
        (true, _) => {
            "The target's keys take no more. Mend the source's values, or create the target's table \
             yourself, with a key on a prefix of that column."
        }
        (false, true) => {
            "Widen the target's column, mend the source's values, or add BADVALUES NEAREST."
        }
        (false, false) => "Change the target's column, or mend the source's values.",
    }
}

/// Those that `to` sets, and `from` does not.
fn bounds(from: &ColumnOutline, to: &ColumnOutline) -> Vec<Bound> {
    use DataType::*;

    let mut bounds = Vec::new();
    let whole_digits = |column: &ColumnOutline| match column.data_type {
        Decimal { scale } => usize::try_from(i32::from(column.digits?) - i32::from(scale?)).ok(),
        _ => column.range.as_ref().map(|it| it.end().to_string().len()),
    };

    // A row whose fields are all NULL passes for NULL in SQL.
    if from.nullable && !to.nullable && from.data_type != Other {
        bounds.push(Bound::NotNull);
    }
    match (from.data_type, to.data_type) {
        (Text { chars_max: had, .. }, Text { chars_max: Some(chars), .. })
            if had.is_none_or(|had| had > chars) =>
        {
            bounds.push(Bound::Chars(chars));
        }
        (Integer | Decimal { .. }, Integer) => {
            if let Some((&least, &most)) = to.range.as_ref().map(|it| (it.start(), it.end())) {
                let had = from.range.clone().unwrap_or(i128::MIN..=i128::MAX);

                bounds.extend((*had.start() < least).then_some(Bound::AtLeast(least)));
                bounds.extend((*had.end() > most).then_some(Bound::AtMost(most)));
            }
        }
        (Integer | Decimal { .. }, Decimal { .. }) => {
            let digits =
                whole_digits(to).filter(|&it| whole_digits(from).is_none_or(|had| had > it));
            bounds.extend(digits.map(Bound::WholeDigits));
        }
        (
            Time { precision: had } | Timestamp { precision: had } | TimestampTz { precision: had },
            Time { precision } | Timestamp { precision } | TimestampTz { precision },
        ) if had > precision => bounds.push(Bound::SecondPlaces(precision)),
        _ => {}
    }
    if let (Decimal { scale: had }, Decimal { scale: Some(places) }) =
        (from.data_type, to.data_type)
        && had.is_none_or(|had| had > places)
    {
        bounds.push(Bound::Places(places));
    }
    bounds
}

impl Bound {
    /// By BADVALUES, outside a key.
    fn is_mendable(self) -> bool {
        !matches!(self, Self::NotNull | Self::AtLeast(_) | Self::AtMost(_))
    }

    /// A condition that holds for a value beyond it, and the words for such a value.
    fn test(self, name: &str, measures: &Measures) -> Option<(String, String)> {
        let measured = |measure: &str| measure.replace("{}", name);
        let number = measured(if measures.has_exact_numbers { "{}" } else { "({} + 0)" });

        Some(match self {
            Self::NotNull => (format!("{name} IS NULL"), "NULL".to_owned()),
            Self::Chars(chars) => (
                format!("{} > {chars}", measured(measures.chars)),
                format!("more than {chars} characters"),
            ),
            Self::AtLeast(least) => {
                (format!("{number} < {least}"), format!("a number below {least}"))
            }
            Self::AtMost(most) => (format!("{number} > {most}"), format!("a number above {most}")),
            Self::WholeDigits(_) | Self::Places(_) if !measures.has_exact_numbers => return None,
            Self::WholeDigits(digits) => {
                let beyond = format!("1{}", "0".repeat(digits));
                (
                    format!(
                        "({name} >= {beyond} OR {name} <= -{beyond}) AND CAST({name} AS char(3)) <> 'NaN'"
                    ),
                    format!("more than {digits} digits before the point"),
                )
            }
            Self::Places(places) => (
                format!("{name} <> round({name}, {places})"),
                format!("more than {places} decimal places"),
            ),
            Self::SecondPlaces(places) => {
                let unit = 10_u32.pow(6_u32.saturating_sub(places.into()));
                (
                    format!("{} % {unit} <> 0", measured(measures.microseconds?)),
                    format!("seconds with more than {places} decimal places"),
                )
            }
        })
    }
}

pub(crate) fn first_beyond(
    sql: &mut dyn Sql,
    measures: &Measures,
    table: &TableName,
    key: &[&str],
    limits: &[Limit<'_>],
) -> Result<Vec<Problem>> {
    let searches = limits.iter().filter_map(|&Limit { column, bound, remedy }| {
        let (condition, what) = bound.test(&quoted(column), measures)?;
        Some(Search { column, condition, what, remedy })
    });
    first_rows(sql, table, key, searches.collect())
}
