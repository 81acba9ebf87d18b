//! What REPLICATE has made under one name, as it is stored in `dirchk`.
//!
//! It is saved before anything else is made, and removed after everything else, so whatever is
//! interrupted, the same command knows how to go on and DELETE REPLICATION what to take away.

use std::collections::BTreeSet;
use std::fmt;
use std::num::NonZero;
use std::str::FromStr;

use ogg_core::files::FileError;
use ogg_core::home::Home;
use ogg_core::names::{Group, GroupKind, GroupName, TableName};
use ogg_core::pattern::TablePattern;
use ogg_core::state_file::{self, StateError};
use ogg_core::time::Timestamp;
use ogg_core::trail::TrailName;
use serde::{Deserialize, Serialize};

const NAME_CHARS_MAX: usize = 128;

/// Kept as it was typed, and compared without regard to letter case.
#[derive(Debug, Clone, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ReplicationName(String);

#[derive(Debug, thiserror::Error)]
#[error(
    "A replication's name has 1 to {NAME_CHARS_MAX} characters, and none of * ? \" ' among them."
)]
pub struct BadName;

impl FromStr for ReplicationName {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        let fits = (1..=NAME_CHARS_MAX).contains(&text.chars().count())
            && !text.contains(|c: char| c.is_control() || "*?\"'".contains(c));

        if fits { Ok(Self(text.to_owned())) } else { Err(BadName) }
    }
}

impl TryFrom<String> for ReplicationName {
    type Error = BadName;

    fn try_from(text: String) -> Result<Self, BadName> {
        text.parse()
    }
}

impl ReplicationName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is(&self, name: &str) -> bool {
        self.0.to_lowercase() == name.to_lowercase()
    }
}

impl PartialEq for ReplicationName {
    fn eq(&self, other: &Self) -> bool {
        self.is(&other.0)
    }
}

/// In the form that a command takes, so that a remedy can be pasted.
impl fmt::Display for ReplicationName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.contains(|c: char| c.is_whitespace() || ",;".contains(c)) {
            true => f.pad(&format!("\"{}\"", self.0)),
            false => f.pad(&self.0),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replication {
    pub name: ReplicationName,
    pub created: Timestamp,
    pub extract: GroupName,
    pub replicat: GroupName,
    pub trail: TrailName,
    /// The addresses, with their passwords masked. The logins are in the credential store.
    pub source: String,
    pub target: String,
    pub scope: Scope,
    pub existing_rows: ExistingRows,
    /// Under `ExistingRows::Append`, the target tables that are known to have no rows but the source's.
    #[serde(default)]
    pub own_targets: BTreeSet<TableName>,
    pub limits: Limits,
    pub stage: Stage,
    /// The source's tables that it has taken on, in order.
    pub tables: Vec<TableName>,
    /// The source's tables whose logging was turned on for this replication, each with the engine's
    /// setting from before, once that is known.
    pub logged: Vec<(TableName, Option<String>)>,
    /// Whether the heartbeat tables of the source, and of the target, were made for it.
    pub owns_heartbeats: [bool; 2],
    /// Under BIDIRECTIONAL, the replication of the other direction.
    pub partner: Option<ReplicationName>,
}

/// What REPLICATE was asked to take, and where to. From here on the parameter files rule.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    /// What follows each TABLE, as it was typed. None at all stands for every table.
    pub tables: Vec<String>,
    pub excluded: Vec<TablePattern>,
    /// Schemas, as they were typed: that of the source, then that of the target.
    pub renamed: Vec<(String, String)>,
    /// What follows each MAP, as it was typed.
    pub maps: Vec<String>,
    /// EXACTCASCADES or IGNORECASCADES.
    pub cascades: Option<String>,
    /// What follows BADVALUES.
    pub bad_values: Option<String>,
}

/// What a load does about a target table that is not empty.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExistingRows {
    #[default]
    Refuse,
    /// They are deleted first.
    Replace,
    /// They stay, beside the source's.
    Append,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub workers: Option<NonZero<usize>>,
    /// For all workers together.
    pub bytes_per_second: Option<NonZero<u64>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Its groups and their files may not all exist yet.
    SettingUp,
    Loading,
    Streaming,
    Deleting,
}

impl Replication {
    /// By name.
    pub fn all(home: &Home) -> Result<Vec<Self>, StateError> {
        let mut all = Vec::new();

        for replicat in home.replications()? {
            all.extend(Self::of_replicat(home, &replicat)?);
        }
        all.sort_by_key(|replication| replication.name.0.to_lowercase());
        Ok(all)
    }

    pub fn find(home: &Home, name: &str) -> Result<Option<Self>, StateError> {
        Ok(Self::all(home)?.into_iter().find(|replication| replication.name.is(name)))
    }

    /// `None` for a Replicat that was added by hand.
    pub fn of_replicat(home: &Home, replicat: &GroupName) -> Result<Option<Self>, StateError> {
        state_file::load(&home.replication(replicat))
    }

    /// A command may do this while no job runs, and else only the job.
    pub fn save(&self, home: &Home) -> Result<(), FileError> {
        state_file::save(&home.replication(&self.replicat), self)
    }

    /// The Extract, then the Replicat.
    pub fn groups(&self) -> [Group; 2] {
        [
            Group { kind: GroupKind::Extract, name: self.extract.clone() },
            Group { kind: GroupKind::Replicat, name: self.replicat.clone() },
        ]
    }
}
