//! Why a Replicat abends.

use ogg_core::credentials::LoginError;
use ogg_core::files::FileError;
use ogg_core::message::Code;
use ogg_core::names::GroupName;
use ogg_core::position::{Csn, TrailPosition};
use ogg_core::process::Abend;
use ogg_core::state_file::StateError;
use ogg_core::trail::TrailError;
use ogg_mapping::MappingError;
use ogg_params::ParamError;

#[derive(Debug, thiserror::Error)]
pub enum ReplicatError {
    #[error(transparent)]
    Parameters(#[from] ParamError),
    #[error(transparent)]
    Login(#[from] LoginError),
    #[error(transparent)]
    Target(#[from] ogg_connectors::Error),
    #[error(transparent)]
    Trail(#[from] TrailError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    State(#[from] StateError),
    /// Found before any change needed it.
    #[error(transparent)]
    Mapping(#[from] Box<MappingError>),

    #[error(
        "{cause} Everything before the transaction with CSN {csn}, at {start} of the trail, is applied. \
         Mend that and START REPLICAT {group}{}.{}",
        way_around(cause),
        advice.after("If the source's table has changed, run this on the target, or rename what was renamed:")
    )]
    Transaction {
        cause: Box<MappingError>,
        advice: Statements,
        csn: Csn,
        start: TrailPosition,
        group: GroupName,
    },

    #[error(
        "{cause} Everything before the transaction with CSN {csn}, at {start} of the trail, is \
         applied. Mend that and START REPLICAT {group}.{}",
        statements.after("The change is:")
    )]
    SchemaChange {
        cause: String,
        statements: Statements,
        csn: Csn,
        start: TrailPosition,
        group: GroupName,
    },

    #[error(
        "The target has no checkpoint for {0}, though the group has run before, so it was removed or \
         this is another target. Correct TARGETDB, or say where to go on with ALTER REPLICAT {0}, EXTSEQNO n, EXTRBA n."
    )]
    CheckpointRowGone(GroupName),

    #[error(
        "The target has been restored from a backup that was taken during its first load, so it lacks \
         rows and perhaps indexes. Restore a later one. Or DELETE REPLICATION, drop the target's tables, \
         and REPLICATE anew."
    )]
    RestoredIntoLoad,

    #[error(
        "The target is from before the latest reload of {tables}, as after a restore from a backup, so \
         rows may be missing there. VERIFY {group}, REPAIR mends them and starts this group. So does \
         RELOAD {group}, TABLE {tables}."
    )]
    MissedReloads { group: GroupName, tables: String },

    #[error(
        "The target is not loaded yet, so no change can be applied to it. REPLICATE {0} follows or \
         resumes the load, and then starts this group."
    )]
    AwaitsLoad(String),

    #[error(
        "SPECIALRUN and EXTFILE in a parameter file are for a load task. Take them out, or delete the \
         group and run ADD REPLICAT {0}, SPECIALRUN."
    )]
    NotATask(GroupName),

    #[error("There is no load in {0}. Run its Extract first, or name its files with EXTFILE.")]
    NoLoadFiles(ogg_core::trail::TrailName),
}

/// SQL for an operator to run.
#[derive(Debug, Default)]
pub struct Statements(pub Vec<String>);

impl Statements {
    /// Nothing if there is none.
    fn after(&self, lead: &str) -> String {
        let statements = self.0.iter().map(|it| format!(" {};", it.trim_end_matches(';')));

        if self.0.is_empty() {
            String::new()
        } else {
            format!(" {lead}{}", String::from_iter(statements))
        }
    }
}

impl ReplicatError {
    pub fn is_fenced(&self) -> bool {
        matches!(self, Self::Target(error) if error.fault == ogg_connectors::Fault::Fenced)
    }

    pub fn is_lock_wait(&self) -> bool {
        match self {
            Self::Target(error) => error.is_lock_wait(),
            Self::Mapping(error) => {
                matches!(&**error, MappingError::Refused(cause) if cause.is_lock_wait())
            }
            _ => false,
        }
    }

    pub fn is_passing(&self) -> bool {
        match self {
            Self::Target(error) => error.is_passing(),
            Self::Mapping(error) => error.is_passing(),
            _ => false,
        }
    }
}

impl Abend for ReplicatError {
    fn code(&self) -> Code {
        match self {
            Self::Parameters(_) => Code::BAD_PARAMETERS,
            _ if self.is_fenced() => Code::CHECKPOINT_FAILED,
            Self::Login(_) | Self::Target(_) => Code::DATABASE_FAILED,
            Self::Trail(_) => Code::TRAIL_FAILED,
            Self::File(_) | Self::State(_) => Code::FILE_FAILED,
            Self::Mapping(_) | Self::Transaction { .. } | Self::SchemaChange { .. } => {
                Code::MAPPING_FAILED
            }
            Self::AwaitsLoad(_) | Self::NotATask(_) | Self::NoLoadFiles(_) => Code::LOAD_NOTICE,
            Self::CheckpointRowGone(_) | Self::RestoredIntoLoad | Self::MissedReloads { .. } => {
                Code::CHECKPOINT_FAILED
            }
        }
    }
}

/// Skipping is no remedy for a fault of the MAP. It would lose rows, and the table's next change
/// would stop Replicat again.
fn way_around(cause: &MappingError) -> &'static str {
    use MappingError::*;

    match cause {
        NoTarget { .. }
        | NamesCollide { .. }
        | NoColumn { .. }
        | GeneratedOnOneSide { .. }
        | UnknownColumn { .. }
        | Clause { .. } => "",
        _ => ", or add SKIPTRANSACTION to leave the transaction out",
    }
}
