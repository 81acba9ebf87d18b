//! Why a job fails. Each text names the object, the cause and the remedy.

use ogg_core::control::ControlError;
use ogg_core::credentials::LoginError;
use ogg_core::files::FileError;
use ogg_core::hold::HoldError;
use ogg_core::names::GroupName;
use ogg_core::state_file::StateError;
use ogg_core::trail::{TrailError, TrailName};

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
    Mapping(#[from] Box<ogg_mapping::MappingError>),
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
}

impl Error {
    /// Whether the same work may well succeed in a moment.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Database(error) if error.is_passing())
    }
}
