//! The event that describes a table ahead of its rows. It alone says how those rows are laid out.

use ogg_core::names::TableName;

use super::error::BinlogResult;
use super::fields::{EventFields, Fields, malformed, utf8};

/// Of the table's id, with which a map and an event of rows both begin. Two bytes of flags follow.
pub const ID_BYTES: usize = 6;

/// How a column's values are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Integer {
        bytes: u8,
    },
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Bit {
        bits: u16,
    },
    Year,
    Date,
    Time {
        precision: u8,
    },
    DateTime {
        precision: u8,
    },
    Timestamp {
        precision: u8,
    },
    /// CHAR and BINARY, without their padding.
    Fixed {
        bytes_max: u16,
    },
    Variable {
        bytes_max: u16,
        is_compressed: bool,
    },
    Blob {
        length_bytes: u8,
        is_compressed: bool,
    },
    Json {
        length_bytes: u8,
    },
    Geometry {
        length_bytes: u8,
    },
    Vector {
        length_bytes: u8,
    },
    Enum {
        bytes: u8,
    },
    Set {
        bytes: u8,
    },
    /// By its number. The columns after such a one cannot be read either.
    Unknown(u8),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoggedColumn<'a> {
    pub storage: Storage,
    pub name: &'a str,
    pub is_unsigned: bool,
    pub collation: Option<u16>,
    /// Of an ENUM or SET, in its character set.
    pub labels: Vec<&'a [u8]>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableMap<'a> {
    pub columns: Vec<LoggedColumn<'a>>,
    /// The primary key, or the unique key that the server takes for it.
    pub key: Vec<usize>,
    /// False unless `binlog_row_metadata` was FULL.
    pub has_names: bool,
}

/// Splits a map into the bytes that name its table, and those that describe it.
#[inline]
pub fn split(map: &[u8]) -> BinlogResult<(&[u8], &[u8])> {
    let mut fields = Fields(map);
    fields.bytes(ID_BYTES + 2)?;
    let start = fields.0;

    for _schema_then_table in 0..2 {
        fields.prefixed(1)?;
        fields.bytes(1)?;
    }
    Ok(start.split_at(start.len() - fields.0.len()))
}

pub fn table_name(name: &[u8]) -> BinlogResult<TableName> {
    let mut fields = Fields(name);
    let (schema, _, table) = (fields.prefixed(1)?, fields.bytes(1)?, fields.prefixed(1)?);

    Ok(TableName::new(utf8(schema)?, utf8(table)?))
}

impl<'a> TableMap<'a> {
    pub fn parse(description: &'a [u8], is_mariadb: bool) -> BinlogResult<Self> {
        let mut fields = Fields(description);
        let (types, mut details) = (fields.counted()?, Fields(fields.counted()?));
        let _nullable = fields.bitmap(types.len())?;
        let mut map = Self { columns: Vec::new(), key: Vec::new(), has_names: false };

        for &kind in types {
            let storage = Storage::parse(kind, &mut details)?;
            let (name, labels) = ("", Vec::new());
            let column =
                LoggedColumn { storage, name, is_unsigned: false, collation: None, labels };
            map.columns.push(column);

            if let Storage::Unknown(_) = storage {
                return Ok(map);
            }
        }
        while !fields.is_empty() {
            map.learn(fields.u8()?, Fields(fields.counted()?), is_mariadb)?;
        }
        Ok(map)
    }

    /// Most kinds of metadata have an entry for each column of certain types only.
    fn learn(&mut self, kind: u8, mut fields: Fields<'a>, is_mariadb: bool) -> BinlogResult<()> {
        use Storage::*;

        let is_meant = |storage: Storage| match (kind, storage) {
            (1, Integer { .. } | Float | Double | Decimal { .. } | Year) => true,
            (2 | 3, Fixed { .. } | Variable { .. } | Blob { .. } | Vector { .. }) => true,
            (2 | 3, Geometry { .. }) => is_mariadb,
            (5 | 10 | 11, Set { .. }) | (6 | 10 | 11, Enum { .. }) => true,
            _ => matches!(kind, 4 | 8 | 9),
        };
        let mut columns: Vec<_> =
            self.columns.iter_mut().filter(|it| is_meant(it.storage)).collect();

        match kind {
            1 => {
                let bits = fields.bytes(columns.len().div_ceil(8))?;

                for (index, column) in columns.into_iter().enumerate() {
                    column.is_unsigned = bits[index / 8] & (0x80 >> (index % 8)) != 0;
                }
            }
            // The usual collation, then the exceptions.
            2 | 10 => {
                let usual = fields.packed()? as u16;
                columns.iter_mut().for_each(|column| column.collation = Some(usual));

                while !fields.is_empty() {
                    match columns.get_mut(fields.packed()?) {
                        Some(column) => column.collation = Some(fields.packed()? as u16),
                        None => return malformed("a character set belongs to no column"),
                    }
                }
            }
            3 | 11 => {
                for column in columns {
                    column.collation = Some(fields.packed()? as u16);
                }
            }
            4 => {
                for column in columns {
                    column.name = utf8(fields.counted()?)?;
                }
                self.has_names = true;
            }
            5 | 6 => {
                for column in columns {
                    for _ in 0..fields.packed()? {
                        column.labels.push(fields.counted()?);
                    }
                }
            }
            8 | 9 => {
                while !fields.is_empty() {
                    match fields.packed()? {
                        index if index < columns.len() => self.key.push(index),
                        _ => return malformed("a key has a column that its table lacks"),
                    }
                    let _prefix_length = (kind == 9).then(|| fields.packed()).transpose()?;
                }
            }
            // The rest, such as visibility, has no bearing on values.
            _ => return Ok(()),
        }
        if fields.is_empty() { Ok(()) } else { malformed("metadata is left over") }
    }
}

impl Storage {
    /// Those ahead of a string, which give its length.
    #[inline]
    pub fn length_bytes(self) -> usize {
        match self {
            Self::Blob { length_bytes, .. } => length_bytes.into(),
            Self::Fixed { bytes_max: 256.. } | Self::Variable { bytes_max: 256.., .. } => 2,
            _ => 1,
        }
    }

    fn parse(kind: u8, details: &mut Fields<'_>) -> BinlogResult<Self> {
        let mut up_to = |most: u8| match details.u8()? {
            number if number <= most => Ok(number),
            _ => malformed("a column's size is out of range"),
        };

        Ok(match kind {
            1 => Self::Integer { bytes: 1 },
            2 => Self::Integer { bytes: 2 },
            9 => Self::Integer { bytes: 3 },
            3 => Self::Integer { bytes: 4 },
            8 => Self::Integer { bytes: 8 },
            4 => up_to(4).map(|_| Self::Float)?,
            5 => up_to(8).map(|_| Self::Double)?,
            246 => Self::Decimal { precision: up_to(65)?, scale: up_to(38)? },
            16 => Self::Bit { bits: (up_to(7)? + 8 * up_to(8)?).into() },
            13 => Self::Year,
            10 | 14 => Self::Date,
            17 => Self::Timestamp { precision: up_to(6)? },
            18 => Self::DateTime { precision: up_to(6)? },
            19 => Self::Time { precision: up_to(6)? },
            252 | 140 => Self::Blob { length_bytes: up_to(4)?, is_compressed: kind == 140 },
            245 => Self::Json { length_bytes: up_to(4)? },
            255 => Self::Geometry { length_bytes: up_to(4)? },
            242 => Self::Vector { length_bytes: up_to(4)? },
            15 | 141 => Self::Variable { bytes_max: details.u16()?, is_compressed: kind == 141 },
            254 => match details.array()? {
                [247, bytes @ (1 | 2)] => Self::Enum { bytes },
                [248, bytes @ 1..=8] => Self::Set { bytes },
                // Two more bits of the length are folded into the type, inverted.
                [real, low] if real | 0x30 == 254 => {
                    Self::Fixed { bytes_max: u16::from(!real & 0x30) << 4 | u16::from(low) }
                }
                [real, _] => Self::Unknown(real),
            },
            _ => Self::Unknown(kind),
        })
    }
}
