//! Numbered messages. A number keeps its meaning for good, because alerts are keyed on it.
//!
//! Where GoldenGate has a number for the same event, we use it. Our own are from 70000 up.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::time::Timestamp;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Info => "INFO",
            Self::Warning => "WARNING",
            Self::Error => "ERROR",
        })
    }
}

/// Shown as `OGG-01668`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Code(u32);

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OGG-{:05}", self.0)
    }
}

macro_rules! catalogue {
    ($($number:literal $name:ident $meaning:literal,)*) => {
        impl Code {
            $(#[doc = $meaning] pub const $name: Self = Self($number);)*

            /// Every number in order, with its meaning.
            pub const CATALOGUE: &[(Self, &str)] = &[$((Self::$name, $meaning)),*];
        }
    };
}

catalogue! {
    946 GROUP_ABENDED "Manager found that a group has abended.",
    947 LAG_CRITICAL "A group's lag is over the critical limit.",
    948 LAG_INFO "A group's lag is over the limit for information.",
    957 TRAIL_FILE_PURGED "Manager purged a trail file.",
    963 COMMAND_RECEIVED "A process received a command.",
    965 GROUP_RESTARTED "Manager restarted a group after an abend.",
    975 GROUP_STARTING "Manager is starting a group.",
    983 MANAGER_STARTED "Manager started.",
    987 GGSCI_COMMAND "An operator gave a command.",
    991 EXTRACT_STOPPED "An Extract stopped normally.",
    992 EXTRACT_STARTING "An Extract is starting.",
    993 EXTRACT_STARTED "An Extract started.",
    994 REPLICAT_STOPPED "A Replicat stopped normally.",
    995 REPLICAT_STARTING "A Replicat is starting.",
    996 REPLICAT_STARTED "A Replicat started.",
    1296 MAPPING_FAILED "A change cannot be applied to its target table.",
    1668 PROCESS_ABENDING "A process is abending. The message before gives the cause.",
    6439 NO_UNIQUE_KEY "A table has no key, so its rows are matched by all columns, which is slow.",
    6506 MAP_RESOLVED "A MAP was resolved to a source and a target table.",
    6594 DUPLICATES_SKIPPED "Replicat is passing over transactions that it has already applied.",
    14000 HEARTBEAT_TABLE_CREATED "The heartbeat table was created.",
    14001 HEARTBEAT_SEED_CREATED "The heartbeat seed table was created.",
    14003 HEARTBEAT_SEED_POPULATED "The heartbeat seed table was given its row.",
    14004 HEARTBEAT_UPDATE_PROCEDURE_CREATED "The procedure that makes a heartbeat was created.",
    14005 HEARTBEAT_UPDATE_JOB_CREATED "Manager was given the job of making heartbeats.",
    14016 HEARTBEAT_HISTORY_CREATED "The heartbeat history table was created.",
    14017 HEARTBEAT_PURGE_PROCEDURE_CREATED "The procedure that purges heartbeat history was created.",
    14018 HEARTBEAT_PURGE_JOB_CREATED "Manager was given the job of purging heartbeat history.",
    14023 HEARTBEAT_LAG_VIEW_CREATED "The lag view was created.",
    14024 HEARTBEAT_HISTORY_VIEW_CREATED "The lag history view was created.",
    14032 HEARTBEAT_SEED_LOGGED "The source now logs the changes of the heartbeat seed table.",
    25355 EXTRACT_REGISTERED "The source now keeps its log for an Extract.",
    70001 FILE_FAILED "A file cannot be read or written.",
    70002 BAD_PARAMETERS "A parameter file is missing or wrong.",
    70003 TRAIL_FAILED "A trail is damaged, missing or in use.",
    70004 DATABASE_FAILED "A database refused a login or a request.",
    70005 RECONNECTING "A connection was lost, and the group is trying again.",
    70006 RECONNECTED "A connection is back.",
    70007 TABLE_NOT_CAPTURED "A table that a TABLE parameter matches is not being captured.",
    70008 SOURCE_NOTICE "Something about the source that the operator should know.",
    70009 CHECKPOINT_FAILED "A group's checkpoint is missing, damaged or contested.",
    70010 TRANSACTIONS_SKIPPED "Transactions were passed over at the operator's request.",
    70011 TRAIL_ROLLED_OVER "A trail went on in a new file at the operator's request.",
    70012 NO_TARGET_INDEX "A target table has no index on the key, which makes changes to it slow.",
    70013 BATCH_NARROWED "A batch failed, and Replicat is looking for the change at fault.",
    70014 INTERNAL_ERROR "OpenGG has a bug. Please report it with this message.",
    70015 PARAMETER_IGNORED "A parameter tunes something that OpenGG does not have.",
    70016 MANAGER_STOPPED "Manager stopped.",
    70017 TABLE_NOT_MAPPED "The trail has changes to a table that no MAP takes.",
    70018 END_REACHED "A group stops, as its END parameter asks.",
    70019 PARAMETERS_CHECKED "A group has checked its parameters, as CHECKPARAMS asks, and stops.",
    70020 SERVER_SILENT "A group has waited long for a database server to answer.",
    70021 SILENCE_ENDED "A group no longer waits for a silent server.",
    70040 TARGET_NOTICE "Something about the target that the operator should know.",
    70050 RELOAD_NEEDED "A table's filter or columns have changed, and its target needs a reload.",
    70051 EVENT_ACTION "A change has fired EVENTACTIONS.",
    70052 SQLEXEC_FAILED "A SQLEXEC has failed, and ERROR REPORT lets the row go on.",
    70053 COLUMNS_NOT_MAPPED "A COLMAP leaves source columns out without naming them.",
    70080 ROWS_DISCARDED "Replicat has left rows out, as REPERROR or HANDLECOLLISIONS allows.",
    70081 TRANSACTION_RETRIED "Replicat will try a transaction again, as REPERROR asks.",
    70090 GIVING_WAY "Replicat keeps giving way to an application's locks on its target.",
    70091 TOMBSTONES_PURGED "Manager removed the versions of keys that both sides have deleted.",
    70092 TOMBSTONES_KEPT "Manager cannot remove the versions of deleted keys, and will try again.",
    70100 DDL_FOLLOWED "A change of schema was captured, applied or excluded.",
    70101 DDL_NOT_FOLLOWED "The source has changed its schema in a way that the target has not.",
    70102 DDL_DROPPED "A table or column was dropped on the target, with its data, or set aside.",
    70103 DDL_REFUSED "The target has refused a change of schema, and DDLERROR lets Replicat go on.",
    70104 DDL_RELOAD "A change of schema has rewritten rows without logging them.",
    70201 RESTARTS_EXHAUSTED "Manager has restarted a group as often as AUTORESTART allows.",
    70202 GROUP_ADOPTED "Manager is watching a group that it did not start.",
    70203 GROUP_DOWN "A group is not running.",
    70204 GROUP_UP "A group is running.",
    70205 SOURCE_LOG_RETAINED "A source is keeping a dangerous amount of log for an Extract.",
    70206 TRAIL_DISK_LOW "The disk that holds a trail is nearly full.",
    70207 REGISTRATION_LEFT "A source is keeping its log for an Extract that does not exist.",
    70208 PURGE_FAILED "Trail files that may be due are kept, because of an error.",
    70209 GROUP_REPOSITIONED "An operator moved a group's read position.",
    70210 REGISTRATION_LOST "A source no longer keeps its log for an Extract.",
    70211 TRAIL_FILES_LEFT "A trail has lost its writer, and its files remain.",
    70212 CHECKPOINT_ROW_LEFT "The row of a deleted Replicat remains in its checkpoint table.",
    70213 SUPERVISION_FAILED "Manager could not start, watch or stop a group, or do one of its checks.",
    70214 POSITION_SKIPS "A group was given a position at which it may pass over changes.",
    70400 REMOTE_TRAIL_FAILED "A remote host cannot be trusted, or refuses a trail.",
    70401 PORT_OPENED "Manager is listening for its peers.",
    70402 PORT_CLOSED "Manager has no peer left, and has closed its port.",
    70403 PEER_CONNECTED "A peer has begun to send a trail.",
    70404 PEER_DISCONNECTED "A peer has stopped sending a trail.",
    70405 CONNECTION_REFUSED "Manager turned a connection to its port away.",
    70420 CONSOLE_OPENED "Manager is serving the console.",
    70421 CONSOLE_CLOSED "Manager has stopped serving the console.",
    70422 CONSOLE_FAILED "Manager cannot serve the console.",
    70423 CONSOLE_COMMAND "An operator changed something, or downloaded a file, over HTTP.",
    70450 HEARTBEAT_JOB_FAILED "A heartbeat job of Manager's fails, and is being tried again.",
    70451 HEARTBEAT_JOB_RECOVERED "A heartbeat job of Manager's works again.",
    70452 HEARTBEAT_NOT_RECORDED "Replicat applies its data, but cannot write heartbeats.",
    70453 HEARTBEAT_JOBS_WAITING "The heartbeat jobs wait for Manager to be started.",
    70500 KEY_STILL_NEEDED "An operator deleted a master key that trail files need.",
    70600 JOB_STARTED "A load or VERIFY has started.",
    70601 JOB_ENDED "A load or VERIFY is done, or was stopped.",
    70602 JOB_FAILED "A load or VERIFY has failed.",
    70603 LOAD_NOTICE "A load has reached a stage, or has something to say about a table.",
    70604 NOT_COPIED "Something of the source's is not copied to the target.",
    70605 REPLICATION_LEFTOVER "Something of a deleted replication remains in a database.",
    70650 VERIFIED "A VERIFY has found the target equal to its source.",
    70651 ROWS_DIFFER "A VERIFY has found rows that differ, or has repaired them.",
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub time: Timestamp,
    pub severity: Severity,
    pub code: Code,
    pub text: String,
}

impl Message {
    pub fn new(severity: Severity, code: Code, text: impl fmt::Display) -> Self {
        Self { time: Timestamp::now(), severity, code, text: text.to_string() }
    }

    pub fn info(code: Code, text: impl fmt::Display) -> Self {
        Self::new(Severity::Info, code, text)
    }

    pub fn warning(code: Code, text: impl fmt::Display) -> Self {
        Self::new(Severity::Warning, code, text)
    }

    pub fn error(code: Code, text: impl fmt::Display) -> Self {
        Self::new(Severity::Error, code, text)
    }

    /// One line, with `origin` before the text. Names and values in the text cannot start another.
    pub fn line(&self, origin: &str) -> String {
        let text = self.text.replace(char::is_control, " ");
        format!("{}  {:<8}{}  {origin}{text}", self.time, self.severity, self.code)
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.line(""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_number_is_used_twice() {
        assert!(Code::CATALOGUE.is_sorted_by(|left, right| left.0 < right.0));
    }

    #[test]
    fn a_message_stays_on_one_line() {
        let line = Message::error(Code::PROCESS_ABENDING, "a\nb").to_string();
        assert!(line.ends_with("  ERROR   OGG-01668  a b"), "{line}");
    }
}
