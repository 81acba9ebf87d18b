//! Copies of trail files, which are whole and on disk before the originals may go.
//!
//! A copy is never overwritten: another trail with the same two characters may have made it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use ogg_core::files::{self, FileError, OnFile};
use ogg_core::position::Seqno;
use ogg_core::trail::TrailName;

use super::keepers::is_same_folder;
use crate::error::{Error, Result};

pub fn copy(trail: &TrailName, seqnos: &[Seqno], folder: &Path) -> Result<()> {
    create_durably(folder)?;

    if is_same_folder(trail.folder(), folder) {
        return Err(Error::ArchiveIsTrailFolder(folder.to_owned()));
    }
    for original in seqnos.iter().map(|&seqno| trail.file(seqno)) {
        let copy = folder.join(original.file_name().unwrap_or_default());

        if !copy.exists() {
            let draft = copy.with_added_extension("new");
            write_copy(&original, &draft).on_file("archive to", &draft)?;
            fs::rename(&draft, &copy).on_file("archive to", &copy)?;
        } else if !is_copy(&original, &copy).on_file("compare with", &copy)? {
            return Err(Error::ArchiveDiffers(copy));
        }
        files::sync_folder_of(&copy)?;
    }
    Ok(())
}

fn create_durably(folder: &Path) -> Result<(), FileError> {
    let missing: Vec<_> = folder.ancestors().take_while(|path| !path.exists()).collect();
    fs::create_dir_all(folder).on_file("create", folder)?;
    missing.into_iter().try_for_each(files::sync_folder_of)
}

/// The copy keeps the original's age, for whatever tidies the archive.
fn write_copy(original: &Path, path: &Path) -> io::Result<()> {
    let mut original = File::open(original)?;
    let mut copy = files::private().write(true).create(true).truncate(true).open(path)?;

    io::copy(&mut original, &mut copy)?;
    copy.set_modified(original.metadata()?.modified()?)?;
    copy.sync_all()
}

/// Whether `path` is left from a purge that was cut short. If it is, it is now on disk.
fn is_copy(original: &Path, path: &Path) -> io::Result<bool> {
    let (original, mut copy) = (File::open(original)?, File::open(path)?);

    if path.is_symlink() || original.metadata()?.len() != copy.metadata()?.len() {
        return Ok(false);
    }
    let (mut original, mut theirs) = (BufReader::with_capacity(1 << 20, original), Vec::new());

    while let ours @ [_, ..] = original.fill_buf()? {
        theirs.resize(ours.len(), 0);
        copy.read_exact(&mut theirs)?;

        if ours != theirs {
            return Ok(false);
        }
        original.consume(theirs.len());
    }
    copy.sync_all().map(|()| true)
}
