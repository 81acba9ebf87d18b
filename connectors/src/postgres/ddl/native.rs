//! What a change says in PostgreSQL's own terms, for a PostgreSQL target alone.

use ogg_core::ddl::Native;
use ogg_core::names::TableName;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::definition::{Object, ObjectForm, OwnedSequence, PartForm};
use crate::postgres::trust::Code;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NativeChange {
    /// What the table runs for each row.
    pub code: Vec<Code>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NativeTable {
    pub bound: Option<String>,
    pub partition_key: Option<String>,
    pub inherits: Vec<TableName>,
    pub owner: Option<String>,
    pub options: Vec<String>,
    /// What the target must have first, in order.
    pub needs: Vec<Object>,
    /// The source has no row in it, so no value has to be converted.
    pub is_empty: bool,
    /// The numbers of the columns whose NOT NULL does not reach the tables that inherit from it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own_not_nulls: Vec<u32>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct NativeType {
    pub sql: String,
    pub collation: Option<String>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NativeDefault {
    pub sql: Option<String>,
    pub calls: Vec<String>,
    pub generated: String,
    pub identity: String,
    pub sequence: Option<OwnedSequence>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NativePart {
    pub form: PartForm,
    /// For a foreign key, up to the name of its parent.
    pub sql: String,
    pub after_parent: String,
    pub calls: Vec<String>,
    pub not_valid: bool,
    pub deferral: usize,
    pub is_volatile: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NativeObject {
    pub form: ObjectForm,
    pub owner: Option<String>,
    pub needs: Vec<Object>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub code: Vec<Code>,
}

impl NativeChange {
    /// A change of schema runs no default.
    pub fn pack(mut code: Vec<Code>) -> Native {
        code.retain(|it| it.default_of.is_none());
        if code.is_empty() { Native::Null } else { pack(Self { code }) }
    }
}

pub fn pack(value: impl Serialize) -> Native {
    serde_json::json!(value)
}

/// `None` where the shared fields rule.
pub fn unpack<T: DeserializeOwned>(native: &Native) -> Option<T> {
    T::deserialize(native).ok()
}
