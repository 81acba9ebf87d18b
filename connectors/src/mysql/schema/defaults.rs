//! The defaults of columns that mean the same on every engine: constants, and the present.

use chrono::NaiveDate;
use ogg_core::schema::DataType;

use crate::ColumnDefault;
use crate::mysql::client::Flavor;
use crate::mysql::types::{MyType, labels};

/// The catalog rounds the default of a FLOAT to this many digits.
const FLOAT_DIGITS_SHOWN: usize = 6;

/// Reads `COLUMN_DEFAULT` of the information schema. MariaDB quotes a text there. MySQL does not,
/// and instead marks what `is_expression`. `None` if it cannot be carried over exactly.
pub fn portable(
    flavor: Flavor,
    my_type: &MyType,
    shown: &str,
    is_expression: bool,
) -> Option<ColumnDefault> {
    let data_type = my_type.data_type();
    let is_stamp = matches!(data_type, DataType::Timestamp { .. } | DataType::TimestampTz { .. });

    if is_stamp && is_now(shown) {
        return Some(ColumnDefault::Now);
    }
    let value = match flavor {
        _ if is_expression => return None,
        _ if matches!(my_type, MyType::Bit(_)) => {
            let bits = shown.strip_prefix("b'")?.strip_suffix('\'')?;
            u64::from_str_radix(bits, 2).ok()?.to_string()
        }
        Flavor::MySql => shown.to_owned(),
        Flavor::MariaDb if is_number(shown) => shown.to_owned(),
        Flavor::MariaDb => unquoted(shown)?,
    };

    let is_exact = match data_type {
        DataType::Integer | DataType::Decimal { .. } | DataType::Float64 => is_number(&value),
        DataType::Float32 => is_number(&value) && value.len() <= FLOAT_DIGITS_SHOWN,
        // The catalog shows a character of four bytes as a question mark, or its text in hex.
        DataType::Text { .. } => !value.contains(['?', '\0']) && !value.starts_with("0x"),
        DataType::Date | DataType::Timestamp { .. } => is_day(value.get(..10)?),
        DataType::Time { .. } => value.contains(':'),
        _ => false,
    };
    is_exact.then_some(ColumnDefault::Value(value))
}

fn is_now(shown: &str) -> bool {
    let name = shown.trim_end_matches(|c: char| c.is_ascii_digit() || "()".contains(c));
    ["current_timestamp", "now"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok_and(f64::is_finite)
}

fn is_day(text: &str) -> bool {
    text.parse::<NaiveDate>().is_ok() && !text.starts_with("0000")
}

/// `None` unless it is one text and nothing else.
fn unquoted(shown: &str) -> Option<String> {
    let [text] = <[String; 1]>::try_from(labels(shown)).ok()?;
    (shown.starts_with('\'') && shown.ends_with('\'')).then_some(text)
}

#[cfg(test)]
mod tests {
    use Flavor::*;

    use super::*;

    #[test]
    fn only_constants_and_the_present_are_carried_over() {
        let value = |text: &str| Some(ColumnDefault::Value(text.to_owned()));

        for (flavor, declared, shown, expected) in [
            (MariaDb, "varchar(9)", r"'it''s \\'", value(r"it's \")),
            (MySql, "varchar(9)", "'now()'", value("'now()'")),
            (MariaDb, "varchar(9)", "'a' collate utf8mb4_bin", None),
            (MariaDb, "varchar(36)", "uuid()", None),
            (MariaDb, "varchar(9)", "'?'", None),
            (MariaDb, "int(11)", "(`a` + 1)", None),
            (MySql, "bit(3)", "b'101'", value("5")),
            (MySql, "float", "1.23457", None),
            (MySql, "datetime", "0000-00-00 00:00:00", None),
            (MariaDb, "datetime(3)", "current_timestamp(3)", Some(ColumnDefault::Now)),
            (MariaDb, "datetime", "(current_timestamp() + interval 1 day)", None),
        ] {
            assert_eq!(
                portable(flavor, &MyType::parse(declared), shown, false),
                expected,
                "{shown}"
            );
        }
    }
}
