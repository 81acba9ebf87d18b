//! The files of an initial load: a trail that one task writes, and may remove to begin anew.

use super::head::HeadWriter;
use super::{FileHeader, Record, TrailError, TrailName, TrailReader};
use crate::files;
use crate::names::GroupName;
use crate::position::TrailPosition;

impl TrailName {
    /// Where a host keeps the rows that are sent to its Replicat task `group`.
    pub fn of_task(group: &GroupName) -> Self {
        let name = format!("./dirdat/{}_task", group.lower());
        Self::of_load(&name).expect("a group's name is a valid file name")
    }

    /// The header of the oldest file. `None` if the trail has none yet.
    pub fn first_header(&self) -> Result<Option<FileHeader>, TrailError> {
        let Some(&first) = self.seqnos()?.first() else { return Ok(None) };
        let mut reader = TrailReader::new(self.clone(), None, TrailPosition::start_of(first));

        Ok(match reader.read()?.map(|entry| entry.record) {
            Some(Record::Header(header)) => Some(*header),
            _ => None,
        })
    }

    /// Removes every file. The newest go first, so that what a crash leaves is a load that never
    /// ended. Fails while the trail is being written.
    pub fn remove_files(&self) -> Result<(), TrailError> {
        let _claim = HeadWriter::claim(self)?;
        let numbered = self.seqnos()?.into_iter().rev().map(|seqno| self.file(seqno));

        for path in numbered.chain([self.head_file(), self.owner_file()]) {
            files::remove(&path)?;
        }
        Ok(files::sync_folder_of(&self.head_file())?)
    }
}
