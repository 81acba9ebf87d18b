//! Why a job fails. Each text names the object, the cause and the remedy.

use ogg_core::control::ControlError;
use ogg_core::credentials::LoginError;
use ogg_core::files::FileError;
use ogg_core::hold::HoldError;
use ogg_core::names::{Group, GroupName, TableName};
use ogg_core::state_file::StateError;
use ogg_core::trail::{TrailError, TrailName};
use ogg_mapping::MappingError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Control(#[from] ControlError),
    #[error(transparent)]
    Login(#[from] LoginError),
    #[error(transparent)]
    Database(#[from] ogg_connectors::Error),
    #[error(transparent)]
    Parameters(#[from] ogg_params::ParamError),
    #[error(transparent)]
    Trail(#[from] TrailError),
    #[error(transparent)]
    Hold(#[from] HoldError),
    #[error(transparent)]
    Mapping(#[from] Box<MappingError>),
    #[error(transparent)]
    Verify(#[from] crate::verify::VerifyError),
    /// In the words of START or STOP.
    #[error("{0}")]
    Group(String),

    #[error("REPLICAT {0} does not exist. INFO ALL lists the groups.")]
    NoSuchReplicat(GroupName),
    #[error(
        "No Extract of this home writes trail {trail} from a database, so the source of REPLICAT \
         {replicat} is not known here. Run this in a home that has both groups."
    )]
    SourceUnknown { replicat: GroupName, trail: TrailName },
    #[error("REPLICAT {0} has no job to do. GGSCI gives it one, with REPLICATE or VERIFY.")]
    NoJob(GroupName),
    #[error("A job of REPLICAT {0} is already running.")]
    JobRunning(GroupName),

    #[error(transparent)]
    Syntax(#[from] ogg_params::SyntaxError),
    #[error("The options do not make a valid parameter file. {0}")]
    Draft(String),
    #[error("Table {table} cannot be loaded. {cause}")]
    InTable { table: TableName, cause: Box<Error> },

    #[error(
        "Table {0} of the target has rows already. Empty it, or add REPLACE to have them deleted, or \
         APPEND to keep them beside the source's."
    )]
    TargetHasRows(TableName),
    #[error(
        "Table {table} of the target refused the source's rows, and is as it was. If a row of its own \
         has a key that the source has too, change or delete either. {cause}"
    )]
    NotAppended { table: TableName, cause: ogg_connectors::Error },
    #[error(
        "Extract was positioned anew after table {0} of the target got its rows, which under APPEND \
         cannot be told from its own. Restore it to those, DELETE REPLICATION, and begin anew."
    )]
    CannotRedoAppended(TableName),
    #[error(
        "The staging table for {0} has been dropped. Give the same command again to copy its rows anew."
    )]
    StageGone(TableName),
    #[error(
        "Table {table} has no earlier rows in step with the stream to go back to. Finish its load, or \
         take it out of the MAP statements of REPLICAT {replicat} and give this command again."
    )]
    NoWayBack { table: TableName, replicat: GroupName },
    #[error(
        "The target is the source's own database, so table {0} would be loaded into itself. DELETE \
         REPLICATION, and give another target or rename the schema with SCHEMA."
    )]
    OwnSource(TableName),
    #[error("Extract was positioned anew during the load, so its trail may lack changes.")]
    ExtractMoved,
    #[error(
        "REPLICAT {0} must get past the changes of an earlier Extract before the reload can end. \
         INFO REPLICAT {0} shows whether it runs."
    )]
    InEarlierLog(GroupName),
    #[error(
        "The target may have rows that this source does not account for, as {0}. RELOAD would \
         delete them. Add REPLACE to allow that, or mend single rows with VERIFY and REPAIR."
    )]
    ForeignRows(String),
    #[error("The source gave a snapshot without a position, so a load cannot be tied to its log.")]
    NoPosition,
    #[error("{0} was stopped, and the load needs its trail. Give the same command again to go on.")]
    ExtractStopped(Group),
    #[error(
        "REPLICAT {0} was started while the load needed it stopped. Give the same command again."
    )]
    StartedMeanwhile(GroupName),
    #[error(
        "GETTRUNCATES is in force for REPLICAT {0}, and a TRUNCATE could take rows from one side \
         that the other keeps. Take it out, and give the same command again."
    )]
    TruncatesBothWays(GroupName),
    #[error(
        "File {0} is gone, and the target has a part of that snapshot. Another one would repeat its \
         rows. Put the file back, or DELETE REPLICATION, clear the target and begin anew."
    )]
    SnapshotGone(std::path::PathBuf),
    #[error("The target has been set back to an earlier point of the load.")]
    TargetSetBack,
    #[error("A table that is being loaded has changed its definition.")]
    Reshaped,
    #[error("Table {0} has had a key that the target cannot look for, and is copied again.")]
    KeyRefused(TableName),
}

impl Error {
    /// Whether the same work may well succeed in a moment.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Database(cause) => cause.is_passing(),
            Self::Mapping(cause) => {
                matches!(&**cause, MappingError::Refused(it) if it.is_passing())
            }
            Self::InTable { cause, .. } => cause.is_passing(),
            other => {
                matches!(other, Self::ExtractMoved | Self::InEarlierLog(_) | Self::TargetSetBack)
            }
        }
    }

    /// Whether the target has refused a value, be it only one to look for. SQL's class 22 is for those.
    pub(crate) fn is_about_data(&self) -> bool {
        match self {
            Self::Database(cause) => {
                cause.is_about_data() || cause.sqlstate().is_some_and(|it| it.starts_with("22"))
            }
            Self::InTable { cause, .. } => cause.is_about_data(),
            _ => false,
        }
    }

    pub(crate) fn in_table(self, table: &TableName) -> Self {
        Self::InTable { table: table.clone(), cause: Box::new(self) }
    }
}
