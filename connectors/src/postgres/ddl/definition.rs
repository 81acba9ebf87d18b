//! Definitions as `sql/parts.sql` and `sql/definitions.sql` read them from the catalog.

use ogg_core::names::TableName;
use serde::{Deserialize, Serialize};

use crate::checkpoint_table::qualified;
use crate::postgres::catalog::{Attribute, Identity, Index, Table};
use crate::postgres::client::Client;
use crate::postgres::error::PgResult;
use crate::postgres::types::{PgType, TypeRef};

pub const PARTS: &str = include_str!("sql/parts.sql");

const WHOLE: &str = concat!(
    "WITH parts AS (",
    include_str!("sql/parts.sql"),
    ") SELECT definition || jsonb_build_object('parts', (
           SELECT coalesce(jsonb_agg(definition ORDER BY definition -> 'id'), '[]')
           FROM parts WHERE part <> 'table'))
       FROM parts WHERE part = 'table'"
);

#[derive(Debug, Clone, Deserialize)]
pub struct Definition {
    pub name: TableName,
    pub ancestors: Vec<TableName>,
    /// Its parents, if it is no partition.
    pub inherits: Vec<TableName>,
    /// The OIDs of its parents of either kind.
    pub parents: Vec<u32>,
    pub bound: Option<String>,
    pub partition_key: Option<String>,
    pub owner: String,
    pub unlogged: bool,
    pub row_security: bool,
    pub options: Vec<String>,
    #[serde(default)]
    pub own_not_nulls: Vec<u32>,
    pub columns: Vec<ColumnDefinition>,
    pub parts: Vec<PartDefinition>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct ColumnDefinition {
    pub number: i16,
    pub name: String,
    pub type_ref: TypeRef,
    pub type_sql: String,
    pub collation: Option<String>,
    /// The type under any domains.
    pub base: PgType,
    pub nullable: bool,
    /// `s` for stored, `v` for virtual, or empty.
    pub generated: String,
    /// `a` for always, `d` for by default, or empty.
    pub identity: String,
    pub inherited: bool,
    /// Or the expression that generates it.
    pub default: Option<Expression>,
    pub sequence: Option<OwnedSequence>,
    /// What rows hold that were written before the column was added.
    pub fill: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Expression {
    pub id: u32,
    pub sql: String,
    pub uses: Vec<i16>,
    pub calls: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnedSequence {
    pub name: TableName,
    pub options: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct PartDefinition {
    pub id: u32,
    pub name: String,
    pub kind: PartForm,
    /// What follows its name, or for an index its table's.
    pub sql: String,
    /// Zero stands for an expression.
    pub keys: Vec<i16>,
    pub uses: Vec<i16>,
    /// The signatures of the user's functions in it.
    pub calls: Vec<String>,
    pub is_plain: bool,
    /// It comes and goes with a part of a parent.
    pub inherited: bool,
    #[serde(default)]
    pub not_valid: bool,
    /// 1 if it is deferrable, and 2 if it is deferred at first too.
    #[serde(default)]
    pub deferral: usize,
    #[serde(default)]
    pub is_volatile: bool,
    pub parent: Option<TableName>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PartForm {
    Index,
    #[serde(rename = "unique index")]
    UniqueIndex,
    #[serde(rename = "primary key")]
    PrimaryKey,
    Unique,
    #[serde(rename = "foreign key")]
    ForeignKey,
    Check,
    Exclusion,
}

impl PartForm {
    pub fn is_index(self) -> bool {
        matches!(self, Self::Index | Self::UniqueIndex)
    }

    pub fn is_unique(self) -> bool {
        matches!(self, Self::UniqueIndex | Self::PrimaryKey | Self::Unique)
    }
}

/// Something that is no table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub name: TableName,
    pub owner: Option<String>,
    #[serde(flatten)]
    pub form: ObjectForm,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum ObjectForm {
    Enum {
        labels: Vec<Member>,
    },
    Composite {
        fields: Vec<Member>,
    },
    Domain {
        base: String,
        not_null: bool,
        default: Option<String>,
        checks: Vec<Member>,
    },
    Sequence {
        options: Vec<String>,
        is_owned: bool,
    },
    Extension,
    View,
    #[serde(rename = "materialized view")]
    MaterializedView,
    /// The first copy of a schema has it, without rows. Once it is logged it counts as dropped, and
    /// as a new table.
    #[serde(rename = "unlogged table")]
    UnloggedTable,
}

/// A label, a field or a check.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub id: u32,
    pub name: String,
    #[serde(default)]
    pub sql: String,
}

impl ObjectForm {
    pub fn sql_name(&self) -> &'static str {
        match self {
            Self::Enum { .. } | Self::Composite { .. } => "TYPE",
            Self::Domain { .. } => "DOMAIN",
            Self::Sequence { .. } => "SEQUENCE",
            Self::Extension => "EXTENSION",
            Self::View => "VIEW",
            Self::MaterializedView => "MATERIALIZED VIEW",
            Self::UnloggedTable => "TABLE",
        }
    }

    /// Whether it is only followed out of the way, by a drop or a rename.
    pub fn is_never_created(&self) -> bool {
        matches!(self, Self::View | Self::MaterializedView | Self::UnloggedTable)
    }

    pub fn is_owned_sequence(&self) -> bool {
        matches!(self, Self::Sequence { is_owned: true, .. })
    }
}

impl Definition {
    /// For a table of which only the name is known.
    pub fn bare(name: TableName) -> Self {
        Self {
            name,
            ancestors: Vec::new(),
            inherits: Vec::new(),
            parents: Vec::new(),
            bound: None,
            partition_key: None,
            owner: String::new(),
            unlogged: false,
            row_security: false,
            options: Vec::new(),
            own_not_nulls: Vec::new(),
            columns: Vec::new(),
            parts: Vec::new(),
        }
    }

    pub fn read(client: &mut Client, oid: u32) -> PgResult<Option<Self>> {
        client.query(WHOLE, &[&oid.to_string()])?.first().map(|row| row.json(0)).transpose()
    }

    pub fn read_named(client: &mut Client, name: &TableName) -> PgResult<Option<Self>> {
        let oid = client.query_one("SELECT to_regclass($1)::oid", &[&qualified(name)])?.optional(0);
        oid.map_or(Ok(None), |oid| Self::read(client, oid))
    }

    /// Its own name, then those of its ancestors.
    pub fn names(&self) -> impl Iterator<Item = &TableName> {
        std::iter::once(&self.name).chain(&self.ancestors)
    }

    pub fn column(&self, number: i16) -> Option<&ColumnDefinition> {
        self.columns.iter().find(|column| column.number == number)
    }

    pub fn column_named(&self, name: &str) -> Option<&ColumnDefinition> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// What capture would otherwise ask today's catalog for. Rights and identity are left blank.
    pub fn to_table(&self, oid: u32) -> Table {
        let columns = self.columns.iter().map(|column| Attribute {
            number: column.number,
            name: column.name.clone(),
            type_ref: column.type_ref,
            nullable: column.nullable,
            generated: !column.generated.is_empty(),
            identity_always: column.identity == "a",
        });
        let keys = self.parts.iter().filter(|part| part.is_plain && part.kind.is_unique());
        let indexes = keys.map(|key| Index {
            name: key.name.clone(),
            columns: key.keys.clone(),
            unique: true,
            primary: key.kind == PartForm::PrimaryKey,
            is_identity: false,
        });
        let mut indexes: Vec<_> = indexes.collect();
        indexes.sort_by_key(|it| (!it.primary, it.columns.len(), it.name.clone()));

        Table {
            oid,
            name: self.name.clone(),
            ancestors: self.ancestors.clone(),
            partitioned: self.partition_key.is_some(),
            identity: Identity::Default,
            owner: self.owner.clone(),
            owned: false,
            writable: false,
            unlogged: self.unlogged,
            row_security: false,
            reacts: false,
            columns: columns.collect(),
            indexes,
        }
    }
}
