//! A table as one table map describes it.
//!
//! Columns, their order and their types come from the map, so they are those of the rows that follow
//! it. The catalog adds only what no map tells, and only to a column of the same name and storage.

use std::sync::Arc;

use ogg_core::names::TableName;
use ogg_core::schema::{Column, Derivation, TableDef};

use super::charset::{BINARY_COLLATION, Charsets};
use super::error::{BinlogError, BinlogResult};
use super::fields::malformed;
use super::remembered::Remembered;
use super::table_map::{LoggedColumn, Storage, TableMap};
use super::value::Form;
use crate::mysql::types::MyType;

/// The columns behind MariaDB's long unique keys and MySQL's functional indexes begin so.
const HIDDEN_PREFIXES: [&str; 2] = ["DB_ROW_HASH_", "!hidden!"];

#[derive(Debug)]
pub struct Shape {
    pub definition: Arc<TableDef>,
    /// For each logged column: its form, and whether the definition has it.
    pub forms: Vec<(Form, bool)>,
}

impl Shape {
    pub fn new(
        name: TableName,
        map: &TableMap<'_>,
        remembered: Option<&Remembered>,
        charsets: &mut Charsets,
    ) -> BinlogResult<Self> {
        if let Some(Storage::Unknown(kind)) = map.columns.last().map(|column| column.storage) {
            let reason = format!("its column number {} is of type {kind}", map.columns.len());
            return Err(BinlogError::CannotCapture(name, reason));
        }
        if !map.has_names {
            return Err(BinlogError::NoMetadata(name));
        }
        let known = remembered.map_or(&[][..], |it| &it.table.columns);
        let (mut columns, mut forms) = (Vec::new(), Vec::new());

        for logged in &map.columns {
            let known = known.iter().find(|column| column.name == logged.name);
            let form = form(logged, known.map(|column| &column.my_type), charsets)?;
            let is_shown =
                known.is_some() || !HIDDEN_PREFIXES.iter().any(|it| logged.name.starts_with(it));

            columns.extend(is_shown.then(|| Column {
                name: logged.name.to_owned(),
                data_type: form.my_type.data_type(),
                native: form.my_type.to_string(),
                derivation: known.map_or(Derivation::None, |it| it.definition().derivation),
            }));
            forms.push((form, is_shown));
        }
        let position = |name: &str| columns.iter().position(|column| column.name == name);

        // A table whose map has no key had none then, whatever it has now.
        let logged_key = map.key.iter().map(|&at| position(map.columns[at].name));
        let logged_key = logged_key.collect::<Option<Vec<_>>>().unwrap_or_default();
        let key =
            remembered.and_then(|it| it.key_like(&logged_key, position)).unwrap_or(logged_key);

        let cascading_keys = remembered.map_or(Ok(Vec::new()), |it| it.cascading_keys(&columns))?;
        let ancestors = Vec::new();
        let definition =
            TableDef { name, ancestors, columns, key, full_before: true, cascading_keys };

        Ok(Self { definition: definition.into(), forms })
    }
}

fn form(
    logged: &LoggedColumn<'_>,
    known: Option<&MyType>,
    charsets: &mut Charsets,
) -> BinlogResult<Form> {
    let has_labels = matches!(logged.storage, Storage::Enum { .. } | Storage::Set { .. });
    let collation = logged.collation.filter(|&it| it != BINARY_COLLATION || has_labels);
    let charset = collation.map(|collation| charsets.of_collation(collation)).transpose()?;
    let char_bytes = charset.map(|charset| charsets.char_bytes_max(charset).max(1) as u32);

    let mut labels = || {
        let Some(charset) = charset else { return malformed("labels have no character set") };
        let decode = |label: &&[u8]| {
            Ok(String::from_utf8_lossy(charsets.decode_sql(charset, label, &mut Vec::new())?)
                .into())
        };
        logged.labels.iter().map(decode).collect()
    };
    let my_type = match (logged.storage, char_bytes) {
        (Storage::Integer { bytes }, _) => MyType::Integer { bytes, unsigned: logged.is_unsigned },
        (Storage::Float, _) => MyType::Float,
        (Storage::Double, _) => MyType::Double,
        (Storage::Decimal { precision, scale }, _) => MyType::Decimal { precision, scale },
        (Storage::Bit { bits }, _) => MyType::Bit(bits as u8),
        (Storage::Year, _) => MyType::Year,
        (Storage::Date, _) => MyType::Date,
        (Storage::Time { precision }, _) => MyType::Time(precision),
        (Storage::DateTime { precision }, _) => MyType::DateTime(precision),
        (Storage::Timestamp { precision }, _) => MyType::Timestamp(precision),
        (Storage::Fixed { bytes_max }, Some(each)) => MyType::Char(u32::from(bytes_max) / each),
        (Storage::Fixed { bytes_max }, None) => match (known, bytes_max) {
            (Some(known @ (MyType::Uuid | MyType::Inet6)), 16) => known.clone(),
            (Some(MyType::Inet4), 4) => MyType::Inet4,
            _ => MyType::Binary(bytes_max.into()),
        },
        (Storage::Variable { bytes_max, is_compressed }, each) => {
            // A compressed value has a byte ahead of it.
            let bytes = u32::from(bytes_max.saturating_sub(is_compressed.into()));
            each.map_or(MyType::VarBinary(bytes), |each| MyType::VarChar(bytes / each))
        }
        (Storage::Blob { length_bytes, .. }, Some(_)) => MyType::Text(length_bytes),
        (Storage::Blob { length_bytes, .. }, None) => MyType::Blob(length_bytes),
        (Storage::Json { .. }, _) => MyType::Json,
        (Storage::Geometry { .. }, _) => MyType::Geometry,
        (Storage::Vector { .. }, _) => MyType::Vector,
        (Storage::Enum { .. }, _) => MyType::Enum(labels()?),
        (Storage::Set { .. }, _) => MyType::Set(labels()?),
        (Storage::Unknown(_), _) => return malformed("a column is of an unknown type"),
    };
    // MariaDB logs its VECTOR as VARBINARY.
    let is_vector = known == Some(&MyType::Vector) && matches!(my_type, MyType::VarBinary(_));
    let my_type = if is_vector { MyType::Vector } else { my_type };

    Ok(Form { storage: logged.storage, my_type, charset })
}
