//! Which trails a peer may write: those that it began itself, in the folders meant for that.

use std::fs;
use std::path::{Path, PathBuf};

use ogg_core::files::FileError;
use ogg_core::names::GroupName;
use ogg_core::position::{Identity, Seqno};
use ogg_core::remote::PeerName;
use ogg_core::state_file::{self, StateError};
use ogg_core::trail::{TrailName, WriterSetup};
use serde::{Deserialize, Serialize};

use super::End;
use crate::protocol::Refusal;

/// Who sends a trail. It is saved beside the trail, before the first file is made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub peer: PeerName,
    pub group: GroupName,
    pub(super) writer: Identity,
    /// The sender's checkpoint is in this file or a later one, and recovery begins there.
    pub needs_from: Seqno,
}

impl Owner {
    /// `None` if no peer sends the trail.
    pub fn of(trail: &TrailName) -> Result<Option<Self>, StateError> {
        state_file::load(&trail.owner_file())
    }

    pub(super) fn save(&self, trail: &TrailName) -> Result<(), FileError> {
        state_file::save(&trail.owner_file(), self)
    }

    /// Makes `writer` the owner of the trail in `setup`, if it may be. `shown` is the sender's name
    /// for the trail.
    pub(super) fn claim(
        setup: &WriterSetup,
        shown: &TrailName,
        peer: &PeerName,
        writer: Identity,
    ) -> Result<Self, End> {
        let (trail, group) = (&setup.trail, &setup.writer);
        let (known, last_file) = (Self::of(trail)?, trail.seqnos()?.pop());

        let refusal = match (known, setup.checkpoint) {
            (Some(known), _) if known.peer == *peer && known.writer == writer => return Ok(known),
            (None, Some(_)) => Refusal::TrailLost("This host has no record of it.".to_owned()),
            (Some(_), Some(_)) => Refusal::TrailLost("Another group has begun it anew.".to_owned()),

            // A group that was deleted and added again carries its trail on.
            (known, None)
                if last_file.is_none()
                    || known.as_ref().is_some_and(|it| it.peer == *peer && it.group == *group) =>
            {
                let needs_from = last_file.unwrap_or(setup.first_seqno);
                let owner = Self { peer: peer.clone(), group: group.clone(), writer, needs_from };
                owner.save(trail)?;
                return Ok(owner);
            }
            (_, None) => taken(shown),
        };
        Err(refusal.into())
    }
}

pub(super) fn taken(trail: &TrailName) -> Refusal {
    Refusal::Final(format!(
        "Trail {trail} there belongs to another writer. Give the RMTTRAIL another name."
    ))
}

/// The trail with every link and `..` resolved, if that lies in one of `folders`. A folder that is
/// missing and one that is forbidden get one answer, so a peer learns nothing about the disk.
pub(super) fn confine(
    trail: &TrailName,
    home: &Path,
    folders: &[PathBuf],
) -> Result<TrailName, Refusal> {
    let resolve = |path: &Path| fs::canonicalize(home.join(path)).ok().filter(|it| it.is_dir());
    let is_allowed = |found: &PathBuf| {
        folders.iter().filter_map(|folder| resolve(folder)).any(|folder| found.starts_with(folder))
    };

    resolve(trail.folder())
        .filter(is_allowed)
        .and_then(|folder| TrailName::of_load(folder.join(trail.prefix()).to_str()?).ok())
        .ok_or_else(|| {
            Refusal::Final(format!(
                "Trail {trail} is not in a folder that peers may write. The folder must exist \
                 there, in dirdat or in one that ALLOWOUTPUTDIR names in GLOBALS."
            ))
        })
}
