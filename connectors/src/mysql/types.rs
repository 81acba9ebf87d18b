//! MySQL's and MariaDB's types in OpenGG's terms.
//!
//! A `MyType` holds only what both the catalog and the binlog tell, so the two give equal ones.

use std::fmt;

use ogg_core::schema::DataType;
use serde::{Deserialize, Serialize};

const INTEGERS: [(&str, u8); 5] =
    [("tinyint", 1), ("smallint", 2), ("mediumint", 3), ("int", 4), ("bigint", 8)];

/// Of `text` and `blob`, by the bytes of their length less one.
const SIZES: [&str; 4] = ["tiny", "", "medium", "long"];

const SHAPES: [&str; 9] = [
    "geometry",
    "point",
    "linestring",
    "polygon",
    "multipoint",
    "multilinestring",
    "multipolygon",
    "geometrycollection",
    "geomcollection",
];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum MyType {
    Integer {
        bytes: u8,
        unsigned: bool,
    },
    Decimal {
        precision: u8,
        scale: u8,
    },
    Float,
    Double,
    /// So many bits, read as an unsigned number.
    Bit(u8),
    Year,
    Date,
    /// These three keep so many decimal places of a second.
    Time(u8),
    DateTime(u8),
    Timestamp(u8),
    /// These two hold so many characters.
    Char(u32),
    VarChar(u32),
    /// Its length takes so many bytes, from 1 to 4.
    Text(u8),
    Binary(u32),
    VarBinary(u32),
    Blob(u8),
    Enum(Vec<String>),
    Set(Vec<String>),
    /// MySQL's parsed kind. MariaDB's JSON is text.
    Json,
    Geometry,
    Vector,
    Uuid,
    Inet4,
    Inet6,
    Unknown(String),
}

impl MyType {
    /// Reads `COLUMN_TYPE` of the information schema, such as `int(10) unsigned zerofill`.
    pub fn parse(declared: &str) -> Self {
        let (name, rest) = declared.split_once(['(', ' ']).unwrap_or((declared, ""));
        let sizes = rest.split_once(')').map_or("", |(sizes, _)| sizes);
        let size = |at| sizes.split(',').nth(at).and_then(|it| it.parse::<u32>().ok()).unwrap_or(0);
        let small = |at| size(at) as u8;
        let sized = |kind| {
            let size = name.strip_suffix(kind)?;
            SIZES.iter().position(|known| *known == size).map(|at| at as u8 + 1)
        };

        if let Some(&(_, bytes)) = INTEGERS.iter().find(|known| known.0 == name) {
            return Self::Integer { bytes, unsigned: rest.contains("unsigned") };
        }
        match name {
            "decimal" => Self::Decimal { precision: small(0), scale: small(1) },
            "float" => Self::Float,
            "double" => Self::Double,
            "bit" => Self::Bit(small(0)),
            "year" => Self::Year,
            "date" => Self::Date,
            "time" => Self::Time(small(0)),
            "datetime" => Self::DateTime(small(0)),
            "timestamp" => Self::Timestamp(small(0)),
            "char" => Self::Char(size(0)),
            "varchar" => Self::VarChar(size(0)),
            "binary" => Self::Binary(size(0)),
            "varbinary" => Self::VarBinary(size(0)),
            "enum" => Self::Enum(labels(rest)),
            "set" => Self::Set(labels(rest)),
            "json" => Self::Json,
            "vector" => Self::Vector,
            "uuid" => Self::Uuid,
            "inet4" => Self::Inet4,
            "inet6" => Self::Inet6,
            _ if SHAPES.contains(&name) => Self::Geometry,
            _ => (sized("text").map(Self::Text).or(sized("blob").map(Self::Blob)))
                .unwrap_or_else(|| Self::Unknown(declared.to_owned())),
        }
    }

    pub fn data_type(&self) -> DataType {
        match *self {
            Self::Integer { .. } | Self::Bit(_) | Self::Year => DataType::Integer,
            Self::Decimal { scale, .. } => DataType::Decimal { scale: Some(scale.into()) },
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Date => DataType::Date,
            Self::Time(precision) => DataType::Time { precision },
            Self::DateTime(precision) => DataType::Timestamp { precision },
            Self::Timestamp(precision) => DataType::TimestampTz { precision },
            Self::Char(chars) => DataType::Text { chars_max: Some(chars), padded: true },
            Self::VarChar(chars) => DataType::Text { chars_max: Some(chars), padded: false },
            Self::Text(_) | Self::Enum(_) | Self::Set(_) => DataType::TEXT,
            Self::Binary(_) | Self::VarBinary(_) | Self::Blob(_) => DataType::Binary,
            Self::Geometry | Self::Vector => DataType::Binary,
            Self::Json => DataType::Json,
            Self::Uuid => DataType::Uuid,
            Self::Inet4 | Self::Inet6 | Self::Unknown(_) => DataType::Other,
        }
    }
}

/// As SQL writes it. This is a column's `native`.
impl fmt::Display for MyType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = |bytes: &u8| SIZES.get(usize::from(*bytes).wrapping_sub(1)).unwrap_or(&"long");
        let listed = |labels: &[String]| {
            Vec::from_iter(labels.iter().map(|label| super::client::literal(label))).join(",")
        };

        match self {
            Self::Integer { bytes, unsigned } => {
                let name = INTEGERS.iter().find(|it| it.1 == *bytes).map_or("bigint", |it| it.0);
                write!(f, "{name}{}", if *unsigned { " unsigned" } else { "" })
            }
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Bit(bits) => write!(f, "bit({bits})"),
            Self::Year => f.write_str("year"),
            Self::Date => f.write_str("date"),
            Self::Time(precision) => write!(f, "time({precision})"),
            Self::DateTime(precision) => write!(f, "datetime({precision})"),
            Self::Timestamp(precision) => write!(f, "timestamp({precision})"),
            Self::Char(chars) => write!(f, "char({chars})"),
            Self::VarChar(chars) => write!(f, "varchar({chars})"),
            Self::Text(bytes) => write!(f, "{}text", size(bytes)),
            Self::Binary(bytes) => write!(f, "binary({bytes})"),
            Self::VarBinary(bytes) => write!(f, "varbinary({bytes})"),
            Self::Blob(bytes) => write!(f, "{}blob", size(bytes)),
            Self::Enum(labels) => write!(f, "enum({})", listed(labels)),
            Self::Set(labels) => write!(f, "set({})", listed(labels)),
            Self::Json => f.write_str("json"),
            Self::Geometry => f.write_str("geometry"),
            Self::Vector => f.write_str("vector"),
            Self::Uuid => f.write_str("uuid"),
            Self::Inet4 => f.write_str("inet4"),
            Self::Inet6 => f.write_str("inet6"),
            Self::Unknown(declared) => f.write_str(declared),
        }
    }
}

/// The texts in `'a','it''s','c\\d')`.
pub fn labels(list: &str) -> Vec<String> {
    let mut labels = Vec::new();
    let mut chars = list.chars().peekable();

    while chars.any(|c| c == '\'') {
        let mut label = String::new();

        while let Some(c) = chars.next() {
            label.push(match c {
                '\'' if chars.next_if_eq(&'\'').is_none() => break,
                '\\' => match chars.next().unwrap_or(c) {
                    '0' => '\0',
                    'n' => '\n',
                    'r' => '\r',
                    plain => plain,
                },
                _ => c,
            });
        }
        labels.push(label);
    }
    labels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declaration_keeps_only_what_the_binlog_also_tells() {
        for (declared, native) in [
            ("int(10) unsigned zerofill", "int unsigned"),
            ("tinyint(1)", "tinyint"),
            ("float(7,4)", "float"),
            ("decimal(65,30) unsigned", "decimal(65,30)"),
            ("datetime", "datetime(0)"),
            ("mediumtext", "mediumtext"),
            ("blob", "blob"),
            ("point", "geometry"),
            (r"enum('it''s','a,b)','c\\d','')", r"enum('it''s','a,b)','c\\d','')"),
        ] {
            assert_eq!(MyType::parse(declared).to_string(), native);
            assert_eq!(MyType::parse(native), MyType::parse(declared));
        }
    }
}
