//! What can go wrong with a trail. Each error names the file and, where there is one, the RBA.

use std::path::PathBuf;

use super::{FORMAT, TrailName};
use crate::files::FileError;
use crate::position::Rba;
use crate::wallet::KeyError;

#[derive(Debug, thiserror::Error)]
pub enum TrailError {
    #[error(transparent)]
    File(#[from] FileError),

    #[error(transparent)]
    Key(#[from] KeyError),

    #[error("Trail file {} is encrypted, and cannot be opened. {cause}", path.display())]
    Locked { path: PathBuf, cause: KeyError },

    #[error(
        "Trail file {} is damaged at RBA {rba}: {damage}. Restore the file from a copy. \
         Without one, reload the target and start again from a new trail.",
        path.display()
    )]
    Damaged { path: PathBuf, rba: Rba, damage: Damage },

    #[error(
        "Trail file {} is missing, and going on would leave a gap. Restore it. If it was purged \
         on purpose, position the group at a file that exists with ALTER ..., EXTSEQNO n.",
        path.display()
    )]
    Missing { path: PathBuf },

    #[error(
        "{} belongs to another trail than the one that this group was using: the trail was \
         deleted and made again, or the file was copied in. Restore the right files, or \
         position the group with ALTER ..., EXTSEQNO n.",
        path.display()
    )]
    Replaced { path: PathBuf },

    #[error(
        "Trail file {} has format {found}, and this release reads up to format {FORMAT}. \
         Upgrade OpenGG on this host, or have the trail written with FORMAT RELEASE {FORMAT}.",
        path.display()
    )]
    TooNew { path: PathBuf, found: u32 },

    #[error(
        "No record starts at RBA {rba} of trail file {}. Find one with Logdump, then position \
         the group with ALTER ..., EXTRBA n.",
        path.display()
    )]
    NotARecord { path: PathBuf, rba: Rba },

    #[error(
        "Another process is writing trail {0}. Stop it, or give this group a trail of its own."
    )]
    Busy(TrailName),

    #[error("A record of {0} bytes cannot go into a trail, where the limit is 4 GB.")]
    RecordTooLarge(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("the record is cut short, or its length is wrong")]
    CutShort,
    #[error("the record's checksum is wrong")]
    Checksum,
    #[error("the record is not in a form that OpenGG writes")]
    Malformed,
    #[error("it fails authentication, so the file was changed after it was encrypted")]
    Altered,
    #[error("the record cannot follow the ones before it")]
    OutOfPlace,
    #[error("it has no valid header, so it may not be an OpenGG trail file at all")]
    NoHeader,
}
