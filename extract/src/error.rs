//! Why an Extract abends.

use ogg_core::credentials::LoginError;
use ogg_core::files::FileError;
use ogg_core::message::Code;
use ogg_core::names::GroupName;
use ogg_core::pattern::TablePattern;
use ogg_core::process::Abend;
use ogg_core::trail::{TrailError, TrailName};
use ogg_params::{Location, ParamError};

#[derive(Debug, thiserror::Error)]
pub enum ExtractError {
    #[error(transparent)]
    Parameters(#[from] ParamError),
    #[error(transparent)]
    Login(#[from] LoginError),
    #[error(transparent)]
    Source(#[from] ogg_connectors::Error),
    #[error(transparent)]
    Trail(#[from] TrailError),
    #[error(transparent)]
    File(#[from] FileError),

    #[error(
        "{at}: trail {trail} has not been added to this group. Run ADD EXTTRAIL {trail}, EXTRACT {group}."
    )]
    TrailNotAdded { at: Location, trail: TrailName, group: GroupName },

    #[error(
        "Trail {0} was added to this group, but the parameter file does not name it, so it would \
         miss changes. Add EXTTRAIL {0} to the file, or run DELETE EXTTRAIL {0}."
    )]
    TrailNotNamed(TrailName),

    #[error(
        "{at}: the source has no table {pattern}. Correct the name, with quotes if its case matters."
    )]
    NoSuchTable { at: Location, pattern: Box<TablePattern> },

    #[error("{at}: {problem}")]
    NotCaptured { at: Location, problem: String },
}

impl ExtractError {
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Source(error) if error.is_passing())
    }
}

impl Abend for ExtractError {
    fn code(&self) -> Code {
        match self {
            Self::Parameters(_) | Self::TrailNotAdded { .. } | Self::TrailNotNamed(_) => {
                Code::BAD_PARAMETERS
            }
            Self::Login(_) | Self::Source(_) => Code::DATABASE_FAILED,
            Self::Trail(_) => Code::TRAIL_FAILED,
            Self::File(_) => Code::FILE_FAILED,
            Self::NoSuchTable { .. } | Self::NotCaptured { .. } => Code::TABLE_NOT_CAPTURED,
        }
    }
}
