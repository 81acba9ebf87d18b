//! What VERIFY, WAIT and CUTOVER answer.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use ogg_core::names::{GroupName, TableName};
use ogg_core::position::Csn;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waited {
    pub replicat: GroupName,
    /// The target holds every transaction up to this.
    pub csn: Csn,
    pub took: Duration,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Verified {
    /// By name.
    pub tables: Vec<TableOutcome>,
    /// The target tables that are not meant to equal their sources, such as those that keep history.
    pub not_compared: Vec<TableName>,
    /// The file that lists every difference, if there are any.
    pub listing: Option<PathBuf>,
    /// Whether the differences have been mended.
    pub repaired: bool,
    /// Whether Replicat had abended, and was started again.
    pub restarted: bool,
    pub took: Duration,
}

impl Verified {
    pub fn differences(&self) -> u64 {
        self.tables.iter().map(TableOutcome::differences).sum()
    }

    /// Whether the target was right, or has been made so.
    pub fn holds(&self) -> bool {
        self.repaired || self.differences() == 0
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableOutcome {
    pub target: TableName,
    /// How many of the source's rows were compared.
    pub rows: u64,
    pub missing: u64,
    pub extra: u64,
    pub changed: u64,
    /// Those that only the target has, where APPEND allows that. They are no difference.
    #[serde(default)]
    pub kept: u64,
    /// The first few.
    pub examples: Vec<Difference>,
}

impl TableOutcome {
    pub fn differences(&self) -> u64 {
        self.missing + self.extra + self.changed
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// `id = 4711`. A row without a key is named by its first columns.
    pub key: String,
    #[serde(flatten)]
    pub kind: DifferenceKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum DifferenceKind {
    /// The target has this many fewer of the row than the source.
    Missing {
        copies: u64,
    },
    Extra {
        copies: u64,
    },
    Changed {
        columns: Vec<ColumnDifference>,
    },
}

/// Values are shown as in messages: quoted if they are text, and cut short if they are long.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnDifference {
    pub name: String,
    pub source: String,
    pub target: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, copies) = match &self.kind {
            DifferenceKind::Missing { copies } => ("missing", *copies),
            DifferenceKind::Extra { copies } => ("extra", *copies),
            DifferenceKind::Changed { .. } => ("differs", 1),
        };
        write!(f, "{what:<8} {}", self.key)?;

        if copies > 1 {
            write!(f, " ({copies} copies)")?;
        }
        let DifferenceKind::Changed { columns } = &self.kind else { return Ok(()) };

        for (at, ColumnDifference { name, source, target }) in columns.iter().enumerate() {
            let separator = if at == 0 { ':' } else { ';' };
            write!(f, "{separator} {name} is {source} on the source, {target} on the target")?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CutOver {
    /// It is safe to switch exactly if there are no `obstacles`.
    pub safe: bool,
    /// These two are whole sentences.
    pub obstacles: Vec<String>,
    pub notes: Vec<String>,
    pub recheck: Verified,
    pub sequences_advanced: u64,
    pub views_refreshed: Vec<TableName>,
    pub took: Duration,
}
