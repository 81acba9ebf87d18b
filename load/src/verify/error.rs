//! Why VERIFY, REPAIR, WAIT or CUTOVER can give no answer.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use ogg_core::names::{Group, GroupName, TableName};
use ogg_core::pattern::TablePattern;

#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    #[error(
        "REPLICAT {0} writes to Kafka or files, which only take changes and have no tables to \
         compare. WAIT tells when they have every change."
    )]
    Outlet(GroupName),
    #[error("{0}")]
    Down(Down),
    #[error(
        "{0} If a row that differs has stopped it, VERIFY {group}, REPAIR mends that and starts it.",
        group = .0.group.name
    )]
    Stopped(Down),
    #[error(
        "The target of REPLICAT {replicat} has not caught up within {} s.{doing} LAG ER * \
         shows which group is behind, and TIMEOUT allows more time.",
        timeout.as_secs()
    )]
    TimedOut { replicat: GroupName, timeout: Duration, doing: String },
    #[error("REPLICAT {0} is still being loaded. WAIT {0} returns when that is done.")]
    Loading(GroupName),
    #[error(
        "The load of REPLICAT {0} is unfinished, and is not running. Give the command that began it again, \
         or RELOAD for a table that a change of schema has left LOADING."
    )]
    LoadDown(GroupName),

    #[error(
        "No Extract of this home feeds REPLICAT {replicat}, so its source is not known here. Copy \
         that Extract's parameter file to {}, and make its first line EXTRACT {replicat}.",
        path.display()
    )]
    SourceElsewhere { replicat: GroupName, path: PathBuf },
    #[error("REPLICAT {peer} may write {table} too, so its rows must be known. {cause}")]
    PeerUnknown { peer: GroupName, table: TableName, cause: Box<crate::Error> },
    #[error(
        "REPLICAT {peer} may write {table} too, whose rows must not be deleted, and its target cannot \
         be looked at. Mend that, or delete the group. {cause}"
    )]
    PeerTargetUnknown { peer: GroupName, table: TableName, cause: Box<crate::Error> },
    #[error(
        "No table of the source is both captured and mapped by REPLICAT {0}. Check TABLE and MAP."
    )]
    NoTables(GroupName),
    #[error("No table that REPLICAT {replicat} reads or writes is called {pattern}.")]
    NoSuchTable { replicat: GroupName, pattern: TablePattern },
    #[error("Target table {0} was changed as VERIFY began. Run it again.")]
    TargetChanged(TableName),
    #[error("A row of {table} cannot be compared. {cause}")]
    Row { table: TableName, cause: String },

    #[error(
        "REPLICAT {replicat} has abended, and REPAIR can get it past that only by bringing all its \
         tables up to date. {obstacle}"
    )]
    CannotOvertake { replicat: GroupName, obstacle: String },
    #[error(
        "REPLICAT {replicat} has abended, and REPAIR cannot bring its tables up to date, as their rows \
         depend on a change of schema that it has yet to make: {change}. Nothing was changed. Mend what \
         its report names and start it, or give RELOAD {replicat}, TABLE with the table that it stopped at."
    )]
    SchemaBehind { replicat: GroupName, change: String },
    #[error(
        "{0} has rows that the source lacks, and APPEND asked to keep such rows, so nothing was \
         repaired. Choose other tables with TABLE, or choose this one and add STRICT to delete them."
    )]
    Appended(TableName),
    #[error(
        "{0} has rows that APPEND may have kept, and they cannot be told from those that Replicat has yet \
         to change or delete, so nothing was repaired. Mend the row that Replicat's report names, and \
         start it. With STRICT, REPAIR deletes or overwrites all such rows."
    )]
    AppendedAndBehind(TableName),
    #[error("The target refused the repair of {table}, so nothing was changed. {cause}")]
    RepairRefused { table: TableName, cause: ogg_connectors::Error },
    #[error(
        "The checkpoint table has no row for REPLICAT {0}, so this may be another target. Correct TARGETDB."
    )]
    NoCheckpointRow(GroupName),
}

/// A group on the way that is not running.
#[derive(Debug)]
pub struct Down {
    pub group: Group,
    /// `None` if it was asked to stop.
    pub abend: Option<String>,
}

impl fmt::Display for Down {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let group = &self.group;

        match &self.abend {
            Some(cause) => write!(f, "{group} has abended, so the target cannot catch up. {cause}"),
            None => {
                write!(f, "{group} is stopped, so the target cannot catch up. START {group} first.")
            }
        }
    }
}
