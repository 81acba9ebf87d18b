//! COPY's own row formats, in which rows pass from one server to another unread.

use ogg_core::names::quoted;
use ogg_core::schema::{Column, DataType};

use crate::NativeFormat;

/// Besides those that have a `DataType`. The binary form of many another type holds OIDs, which mean
/// something else on every server.
const BINARY_TYPES: [&str; 14] = [
    "interval",
    "inet",
    "cidr",
    "macaddr",
    "point",
    "time with time zone",
    "text[]",
    "character varying[]",
    "smallint[]",
    "integer[]",
    "bigint[]",
    "uuid[]",
    "real[]",
    "double precision[]",
];

pub struct Native {
    pub format: NativeFormat,
    pub is_binary: bool,
    /// Quoted, with commas between them.
    pub names: String,
}

impl Native {
    /// `None` if none of the columns is stored.
    pub fn of<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Option<Self> {
        let stored: Vec<_> = columns.into_iter().filter(|it| it.derivation.is_none()).collect();
        let is_binary = stored.iter().all(|it| {
            it.data_type != DataType::Other || BINARY_TYPES.contains(&it.native.as_str())
        });

        let names: Vec<_> = stored.iter().map(|it| quoted(&it.name)).collect();
        let typed = names.iter().zip(&stored).map(|(name, it)| format!("{name} {}", it.native));
        let format =
            format!("PostgreSQL COPY {is_binary} ({})", typed.collect::<Vec<_>>().join(", "));

        (!stored.is_empty()).then(|| Self {
            format: NativeFormat(format),
            is_binary,
            names: names.join(", "),
        })
    }

    pub fn options(&self) -> &'static str {
        if self.is_binary { "(FORMAT binary)" } else { "(FORMAT text)" }
    }
}
