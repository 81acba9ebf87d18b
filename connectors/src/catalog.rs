//! A database's tables as set-up sees them, and the choice of tables by pattern.

use ogg_core::names::TableName;
use ogg_core::pattern::TablePattern;
use ogg_core::schema::DatabaseDef;

/// A table that holds rows. Lists never include the engine's own tables, or OpenGG's.
///
/// A partitioned table is not listed itself: it is an ancestor of its partitions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedTable {
    pub name: TableName,
    /// Nearest first.
    pub ancestors: Vec<TableName>,
    pub capture: CaptureState,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CaptureState {
    Captured,
    /// ADD TRANDATA would capture it.
    NotEnabled,
    /// Why it cannot be captured, as a clause such as `it is unlogged`.
    Impossible(String),
}

impl ListedTable {
    /// Its own name, then those of its ancestors.
    pub fn names(&self) -> impl Iterator<Item = &TableName> {
        std::iter::once(&self.name).chain(&self.ancestors)
    }

    pub fn is_matched_by(&self, pattern: &TablePattern, database: &DatabaseDef) -> bool {
        self.names().any(|name| pattern.matches(&database.name, name, database.name_case))
    }
}

/// The tables that an Extract is to capture.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    pub included: Vec<TablePattern>,
    /// These narrow the wildcards among `included`. A table that is named outright stays in.
    pub excluded: Vec<TablePattern>,
}

impl Selection {
    /// `names` are a table's own, then those of its ancestors. The first that is named outright, or
    /// excluded, decides.
    pub fn includes<'a>(
        &self,
        database: &DatabaseDef,
        names: impl IntoIterator<Item = &'a TableName>,
    ) -> bool {
        let mut matched = false;

        for name in names {
            let matches = |it: &&TablePattern| it.matches(&database.name, name, database.name_case);

            for pattern in self.included.iter().filter(matches) {
                if !pattern.has_wildcard() {
                    return true;
                }
                matched = true;
            }
            if self.excludes(database, name) {
                return false;
            }
        }
        matched
    }

    pub fn excludes(&self, database: &DatabaseDef, name: &TableName) -> bool {
        self.excluded
            .iter()
            .any(|pattern| pattern.matches(&database.name, name, database.name_case))
    }
}
