//! Checking both ends of a replication, and giving the target the source's schema.
//!
//! Planning only reads. Its result is a list of steps, which the caller stores before it runs the
//! first: a second plan would take the half-made tables for the target's own. Between like engines
//! the steps are the source's own definitions; otherwise they are made from an `Outline`.

mod change;
mod inventory;
pub(crate) mod limits;
pub(crate) mod odd_values;
mod outline;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

pub(crate) use change::refused;
pub use change::{ChangePlan, TargetChange};
pub use inventory::{Inventory, SchemaObject};
use limits::Limit;
pub use ogg_core::ddl::{ColumnDefault, ColumnOutline};
use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::schema::{DatabaseDef, TableDef};
pub(crate) use outline::{IndexNames, Omitted};
pub use outline::{IndexOutline, Outline, TableOutline};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub trait Schema: Send {
    fn database(&self) -> &DatabaseDef;

    /// Everything that keeps this login from capturing and reading these tables.
    fn source_problems(&mut self, tables: &[TableName]) -> Result<Vec<Problem>>;

    /// Everything that keeps it from creating these tables, or writing those that exist, and from
    /// keeping OpenGG's own. Rows that a table already has are for the caller to judge.
    fn target_problems(&mut self, tables: &[TableName]) -> Result<Vec<Problem>>;

    /// The schema of this target in which a source's `schema` belongs, unless the operator names one.
    fn schema_for(&self, source: &DatabaseDef, schema: &str) -> String;

    /// Whether this target holds days that do not exist, and NUL in text.
    fn is_lenient(&self) -> bool {
        false
    }

    /// Looks in the source tables of `request` for values that `target`, of another engine, lacks.
    /// Those that its `mending` covers are no problem, nor those for which a table that the target
    /// already `has` provides a column of text or bytes.
    fn odd_values(
        &mut self,
        _request: &SchemaRequest,
        _target: &dyn Schema,
        _has: &[Arc<TableDef>],
    ) -> Result<Vec<Problem>> {
        Ok(Vec::new())
    }

    /// The columns that this target has for `table`, or will make if it `is_new`. Those that hold any
    /// value may be left out.
    fn columns_for(&mut self, _table: &TableOutline, _is_new: bool) -> Result<Vec<ColumnOutline>> {
        Ok(Vec::new())
    }

    /// Names, by its `key`, the first row of a source table that is beyond each of `limits`.
    fn first_beyond(
        &mut self,
        _table: &TableName,
        _key: &[&str],
        _limits: &[Limit<'_>],
    ) -> Result<Vec<Problem>> {
        Ok(Vec::new())
    }

    /// Describes the source tables of `request` for another engine, under their target names.
    fn outline(&mut self, request: &SchemaRequest) -> Result<Outline>;

    /// Plans those tables in this target, with types that lose nothing.
    fn plan_outlined(&mut self, tables: &[TableOutline]) -> Result<SchemaPlan>;

    /// Plans, in this target, a copy of the schema of a source of the same engine. None of OpenGG's
    /// own objects is in it.
    fn plan_like(&mut self, source: &Login, request: &SchemaRequest) -> Result<SchemaPlan>;

    /// Where a server's other schemas belong to other applications, only of those of `tables`.
    fn inventory(&mut self, tables: &[TableName]) -> Result<Inventory>;

    /// Whether this target reads the `expression` of a source's object as that of its `own`, though
    /// their texts differ. `names` places all that the former may name. Nothing is changed.
    fn means_alike(
        &mut self,
        _source: &SchemaObject,
        _own: &SchemaObject,
        _names: &SchemaRequest,
    ) -> Result<bool> {
        Ok(false)
    }

    /// Sets a sign that lasts as long as this connection, and needs no right.
    fn set_beacon(&mut self) -> Result<u64>;

    /// Whether the connection that has set it reaches the same tables, whatever the two addresses.
    /// Both must be to the same engine.
    fn sees_beacon(&mut self, beacon: u64) -> Result<bool>;

    /// Carries a step out. It is harmless to repeat, whenever it was interrupted: an engine may note
    /// the step under `owner` in the ledger, which must exist.
    fn run(&mut self, owner: &str, step: &Step) -> Result<()>;
}

/// Something that must be mended first. Both parts are whole sentences.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub cause: String,
    pub remedy: String,
}

impl Problem {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into() }
    }

    pub(crate) fn own_source(table: &TableName) -> Self {
        Self::new(
            format!(
                "The target is the source's own database, so table {table} would be loaded into itself."
            ),
            "Give another address after TO, or rename the schema with SCHEMA.",
        )
    }

    /// From an error, whose text ends with its remedy.
    pub fn of(error: impl fmt::Display) -> Self {
        let text = error.to_string();
        match text.split_once(". ") {
            Some((cause, remedy)) => Self::new(format!("{cause}."), remedy),
            None => Self::new(text, ""),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.cause, self.remedy).trim_end())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SchemaRequest {
    /// Between like engines, a partition brings its partitioned tables along. Across engines, name
    /// either partitions or their partitioned table: each becomes one plain table.
    pub tables: Vec<Placement>,
    /// New names of schemas, for the objects in them that `tables` does not place.
    pub renamed_schemas: BTreeMap<String, String>,
    /// Only the tables and what they need, as when one is added. Otherwise also the views, functions
    /// and the like that stand on them or on no table at all.
    pub tables_only: bool,
    pub mending: Mending,
    /// The source tables whose logging OpenGG has set. That setting is no part of their definition.
    pub logged: BTreeSet<TableName>,
}

/// What is stored for a value that the target cannot hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mending {
    #[default]
    Nothing,
    Null,
    /// The nearest value, or else NULL.
    Nearest,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    pub source: TableName,
    pub target: TableName,
}

/// Tables that the target already has are left as they are: no step concerns them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SchemaPlan {
    /// To be run in order.
    pub before_rows: Vec<Step>,
    /// Keys and indexes. Each can run once its `table` has its final rows, in any order, and side by
    /// side on several connections.
    pub indexes: Vec<Step>,
    /// To be run in order, after all the others.
    pub after_rows: Vec<Step>,
    /// The target tables that the steps create.
    pub created: Vec<TableName>,
    /// What the source has and the target will lack, in whole sentences.
    pub omissions: Vec<String>,
    /// With any of these, the plan must not be run.
    pub problems: Vec<Problem>,
}

impl SchemaPlan {
    /// Whether both would make the same, wherever the source's counters stand.
    pub fn has_steps_of(&self, other: &Self) -> bool {
        self.definitions().eq(other.definitions())
    }

    fn definitions(&self) -> impl Iterator<Item = String> {
        let steps = self.before_rows.iter().chain(&self.indexes).chain(&self.after_rows);

        steps.map(|step| match step.sql.rsplit_once(" AUTO_INCREMENT=") {
            Some((head, tail)) => {
                head.to_owned() + tail.trim_start_matches(|c: char| c.is_ascii_digit())
            }
            None => step.sql.clone(),
        })
    }

    /// Whether it may create a table, view or procedure that has this name, in any letter case.
    pub fn makes(&self, name: &TableName) -> bool {
        let is_it = |other: &str| other.eq_ignore_ascii_case(&name.table);
        let is_made_by = |step: &Step| {
            let without_arguments = step.object.split('(').next().unwrap_or_default();
            step.table.as_ref().is_none_or(|it| it.schema == name.schema)
                && without_arguments.rsplit(['.', ' ']).next().is_some_and(is_it)
        };

        self.created.iter().any(|it| it.schema == name.schema && is_it(&it.table))
            || self.before_rows.iter().chain(&self.after_rows).any(is_made_by)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// Tells it from every other step, of any plan.
    pub id: String,
    /// What it makes, for people: `index shop.sale_code_idx`.
    pub object: String,
    /// The target table that it belongs to.
    pub table: Option<TableName>,
    pub sql: String,
}

impl Step {
    pub(crate) fn new(object: String, table: Option<TableName>, sql: String) -> Self {
        Self { id: ogg_core::position::Identity::random().to_string(), object, table, sql }
    }

    pub(crate) fn ledger_item(&self) -> String {
        format!("step {}", self.id)
    }

    /// Names the step in its error.
    pub(crate) fn failed(&self, cause: Error) -> Error {
        Error::new(cause.fault, StepFailed { object: self.object.clone(), cause })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("Cannot create {object} in the target. {cause}")]
struct StepFailed {
    object: String,
    cause: Error,
}

/// The first few of `names`, and how many more there are. `None` if there is none.
pub(crate) fn listed(names: impl IntoIterator<Item = String>) -> Option<String> {
    const SHOWN_MAX: usize = 20;

    let mut names = names.into_iter();
    let shown = names.by_ref().take(SHOWN_MAX).collect::<Vec<_>>().join(", ");

    match names.count() {
        0 => Some(shown).filter(|shown| !shown.is_empty()),
        more => Some(format!("{shown} and {more} more")),
    }
}

/// A sentence of omissions that names them all. `why` is a clause such as `as they need a superuser`.
pub(crate) fn left_out(why: &str, names: impl IntoIterator<Item = String>) -> Option<String> {
    let names: Vec<_> = names.into_iter().collect();
    (!names.is_empty()).then(|| format!("Left out, {why}: {}.", names.join(", ")))
}

/// Those of a table that `schema` has.
pub(crate) fn columns_of(schema: &mut dyn Schema, table: &TableName) -> Result<Vec<ColumnOutline>> {
    let tables = vec![Placement { source: table.clone(), target: table.clone() }];
    let outline = schema.outline(&SchemaRequest { tables, tables_only: true, ..<_>::default() })?;

    Ok(outline.tables.into_iter().flat_map(|table| table.columns).collect())
}

/// Plans the schema for any pairing of engines.
pub fn plan_schema(source: &Login, target: &Login, request: &SchemaRequest) -> Result<SchemaPlan> {
    let (mut from, mut to) = (crate::schema(source)?, crate::schema(target)?);
    if from.database().engine == to.database().engine || crate::is_outlet(target) {
        return to.plan_like(source, request);
    }
    let outline = from.outline(request)?;
    let mut plan = to.plan_outlined(&outline.tables)?;

    plan.omissions.splice(..0, outline.omissions);
    Ok(plan)
}
