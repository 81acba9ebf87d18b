//! The encoder that all outlets share: from an event to its bytes.
//!
//! Whatever follows from a table is worked out once, in its `Layout` and `Envelope`, and whatever
//! follows from a transaction once, in the `Stamp`. A cell is only copied or rewritten in place.

mod envelope;
pub mod epoch;
mod flat;
pub mod form;
pub mod logical;
mod schema;
mod stamp;
#[cfg(test)]
pub mod tests;

use std::mem;

pub use envelope::Envelope;
pub use flat::FlatTable;
pub use stamp::Stamp;

use form::{Form, Misfit};
use logical::{Logical, Modes};
use ogg_core::names::TableName;
use ogg_core::row::{Cell, Image, Operation};
use ogg_core::schema::{DataType, Derivation};

use super::error::OutletError;
use crate::{EventKind, Route};

/// Debezium's stand-in for a value that an update left alone and the log does not have.
const UNAVAILABLE: &[u8] = b"__debezium_unavailable_value";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Debezium,
    GoldenGate,
    Csv,
    Parquet,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Style {
    pub format: Format,
    /// Debezium's schema block.
    pub schema: bool,
    /// Every column is declared and written as text.
    pub all_text: bool,
    pub modes: Modes,
    /// GoldenGate's two optional fields.
    pub primary_keys: bool,
    pub tokens: bool,
}

impl EventKind {
    /// Debezium's.
    #[inline]
    fn letter(self) -> u8 {
        match self {
            Self::Changed(Operation::Insert) => b'c',
            Self::Changed(Operation::Update) => b'u',
            Self::Changed(Operation::Delete) => b'd',
            Self::Loaded => b'r',
            Self::Truncated => b't',
        }
    }

    #[inline]
    pub(super) fn has_after(self) -> bool {
        !matches!(self, Self::Changed(Operation::Delete) | Self::Truncated)
    }
}

/// A column of the output.
#[derive(Debug, Clone)]
pub struct Field {
    pub name: String,
    /// `"name":`
    label: Box<[u8]>,
    /// Its place in an image.
    pub column: usize,
    pub is_key: bool,
    form: Form,
    /// What stands for `form` in JSON.
    pub logical: Option<Logical>,
    /// Each value says what type it has.
    is_tagged: bool,
    as_text: bool,
    /// The output declares the column's type, so each value must have it.
    is_declared: bool,
}

impl Field {
    /// The form that the output declares for it.
    pub fn declared(&self) -> Form {
        if self.as_text { Form::Text } else { self.form }
    }

    /// A value's own form and bytes.
    #[inline]
    fn resolve<'v>(&self, value: &'v [u8]) -> Result<(Form, &'v [u8]), Misfit> {
        if !self.is_tagged || (self.is_declared && self.form == Form::Mixed) {
            return Ok((self.form, value));
        }
        let (form, value) = Form::untag(value);
        if self.is_declared && form != self.form { Err(Misfit::Type) } else { Ok((form, value)) }
    }

    #[cfg(feature = "kafka")]
    #[inline]
    pub fn write_text(&self, value: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
        let (form, value) = self.resolve(value)?;
        form.write_text(value, out)
    }

    #[inline]
    fn write_json(&self, value: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
        if let Some(logical) = self.logical {
            return logical.write_json(value, out);
        }
        let (form, value) = self.resolve(value)?;

        // Text and bytes are both strings, so the one that a column is not meant for is marked.
        let mark: &[u8] = match (form, self.form) {
            _ if self.as_text => return form.write_json_string(value, out),
            _ if self.is_declared && !form.is_in_range(value) => return Err(Misfit::Type),
            (Form::Text, Form::Binary) => b"{\"text\":",
            (Form::Binary, meant) if meant != Form::Binary => b"{\"base64\":",
            _ => return form.write_json(value, out),
        };
        out.extend_from_slice(mark);
        form.write_json(value, out)?;
        out.push(b'}');
        Ok(())
    }

    #[cold]
    pub fn misfit(&self, misfit: Misfit) -> OutletError {
        OutletError::Misfit { column: self.name.clone(), misfit }
    }

    /// The form in which `UNAVAILABLE` can stand for one of its values, if there is one.
    fn stand_in(&self) -> Option<Form> {
        match self.declared() {
            _ if self.logical.is_some() => None,
            Form::Binary => Some(Form::Binary),
            // It is a string in every format, and can be long enough to be stored apart.
            Form::Decimal(None) => Some(Form::Text),
            form => form.is_free_text().then_some(Form::Text),
        }
    }
}

/// The columns of one route's events.
#[derive(Debug, Clone)]
pub struct Layout {
    pub table: TableName,
    /// In the order of their columns.
    pub fields: Vec<Field>,
}

impl Layout {
    pub fn new(route: &Route, style: Style) -> Self {
        let is_flat = matches!(style.format, Format::Csv | Format::Parquet);
        let columns = route.source.columns.iter().enumerate();
        let logged = columns.filter(|(_, it)| it.derivation != Derivation::GeneratedUnlogged);

        let fields = logged.map(|(at, column)| {
            let is_tagged = column.data_type == DataType::Any;

            Field {
                name: column.name.clone(),
                label: format!("{}:", quoted(&column.name)).into_bytes().into(),
                column: at,
                is_key: route.source.key.contains(&at),
                form: if is_tagged && style.all_text { Form::Mixed } else { Form::of(column) },
                logical: Logical::of(column, style.modes),
                is_tagged,
                as_text: style.all_text,
                is_declared: is_flat || style.schema || style.all_text,
            }
        });
        Self { table: route.target.name.clone(), fields: fields.collect() }
    }

    pub fn key(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.is_key)
    }

    /// Each field with its cell of `image`, or with that of `older` where that one is absent.
    #[inline]
    pub fn cells<'a>(
        &'a self,
        image: Image<'a>,
        older: Image<'a>,
    ) -> impl Iterator<Item = (&'a Field, Cell<'a>)> {
        let (mut cells, mut older, mut next) = (image.cells(), older.cells(), 0);

        self.fields.iter().map(move |field| {
            let passed = field.column - mem::replace(&mut next, field.column + 1);
            let [cell, older] = [cells.nth(passed), older.nth(passed)];

            (field, cell.unwrap_or(Cell::Absent).or(older.unwrap_or(Cell::Absent)))
        })
    }

    /// Whether an update gives its row another key. Where a table has none, the whole row is the key.
    #[inline]
    pub fn moves_key(&self, before: Image<'_>, after: Image<'_>) -> bool {
        if before.is_empty() {
            return false;
        }
        let is_keyless = self.key().next().is_none();
        let mut pairs = self.cells(before, after).zip(self.cells(after, before));

        pairs.any(|((field, old), (_, new))| (field.is_key || is_keyless) && old != new)
    }
}

/// As a JSON string.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
