//! Why an Extract abends.

use ogg_core::checkpoint::TrailKind;
use ogg_core::credentials::LoginError;
use ogg_core::files::FileError;
use ogg_core::message::Code;
use ogg_core::names::{GroupName, TableName};
use ogg_core::position::Csn;
use ogg_core::process::Abend;
use ogg_core::trail::{TrailError, TrailName};
use ogg_mapping::MappingError;
use ogg_params::{Finding, Location, ParamError};
use ogg_pump::SendError;

pub type Result<T> = std::result::Result<T, ExtractError>;

#[derive(Debug, thiserror::Error)]
pub enum ExtractError {
    #[error(transparent)]
    Parameters(#[from] ParamError),
    #[error(transparent)]
    Login(#[from] LoginError),
    #[error(transparent)]
    Source(#[from] ogg_connectors::Error),
    #[error(transparent)]
    SourceTrail(TrailError),
    #[error(transparent)]
    Remote(#[from] SendError),
    #[error(transparent)]
    Trail(#[from] TrailError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Mapping(#[from] Box<MappingError>),

    #[error(
        "{at}: trail {trail} has not been added to this group. Run ADD {kind} {trail}, EXTRACT {group}."
    )]
    TrailNotAdded { at: Location, kind: TrailKind, trail: TrailName, group: GroupName },

    #[error(
        "Trail {trail} was added to this group, but the parameter file does not name it, so it would \
         miss changes. Add {kind} {trail} to the file, or run DELETE {kind} {trail}."
    )]
    TrailNotNamed { kind: TrailKind, trail: TrailName },

    #[error("{at}: trail {trail} is named a second time. Give each trail a name of its own.")]
    TrailNamedTwice { at: Location, trail: TrailName },

    #[error(
        "A trail of this pump ends with a transaction that no pump wrote, so there is no telling \
         where to go on. Position the group with ALTER ..., EXTSEQNO n."
    )]
    ForeignCommit,

    #[error(
        "The source has only reached CSN {newest}, so starting at {wanted} would throw away the \
         transactions that are yet to come. Correct ATCSN or AFTERCSN."
    )]
    CsnInTheFuture { wanted: Csn, newest: Csn },

    #[error(
        "The application has changed {table}, which FILTERTABLE names, but {engine} does not show \
         where transactions end, so others could be left out with that one. Name only checkpoint \
         tables there, and choose other rows with FILTER."
    )]
    MergedTransaction { table: TableName, engine: String },

    #[error(
        "SOURCEISTABLE, EXTFILE, RMTFILE and RMTTASK are for a load task. Write EXTTRAIL or RMTTRAIL, \
         or delete the group and run ADD EXTRACT {0}, SOURCEISTABLE."
    )]
    NotATask(GroupName),

    #[error(
        "{at}: the files of {trail} were written by {writer}. Choose another name, or remove them."
    )]
    ForeignFiles { at: Location, trail: TrailName, writer: GroupName },

    #[error(
        "The load was interrupted when only some of its files had all of it, and the others cannot \
         get the same snapshot. Delete the task, add it again, and load with PURGE."
    )]
    LoadedInPart,

    #[error("{0}")]
    NotCaptured(Box<Finding>),
}

impl ExtractError {
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Source(error) => error.is_passing(),
            Self::Remote(error) => error.is_passing(),
            Self::Mapping(error) => error.is_passing(),
            _ => false,
        }
    }
}

impl Abend for ExtractError {
    fn code(&self) -> Code {
        match self {
            Self::Parameters(_)
            | Self::TrailNotAdded { .. }
            | Self::MergedTransaction { .. }
            | Self::NotATask(_)
            | Self::ForeignFiles { .. }
            | Self::TrailNotNamed { .. }
            | Self::TrailNamedTwice { .. } => Code::BAD_PARAMETERS,
            Self::Login(_) | Self::Source(_) => Code::DATABASE_FAILED,
            Self::Trail(_) | Self::SourceTrail(_) | Self::ForeignCommit | Self::LoadedInPart => {
                Code::TRAIL_FAILED
            }
            Self::Remote(_) => Code::REMOTE_TRAIL_FAILED,
            Self::CsnInTheFuture { .. } => Code::CHECKPOINT_FAILED,
            Self::Mapping(_) => Code::MAPPING_FAILED,
            Self::File(_) => Code::FILE_FAILED,
            Self::NotCaptured(_) => Code::TABLE_NOT_CAPTURED,
        }
    }
}
