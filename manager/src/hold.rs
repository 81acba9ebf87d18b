//! The mark that an operator wants a group to stay down, whatever AUTORESTART says.
//!
//! It is a file, so that it binds the next Manager too, and is apart from the checkpoint, so that a
//! group that is held still shows as ABENDED with its cause. START lifts it.

use std::fs;

use ogg_core::files::{self, FileError, OnFile};
use ogg_core::home::Home;
use ogg_core::names::GroupName;

pub fn place(home: &Home, group: &GroupName) -> Result<(), FileError> {
    let path = home.hold_file(group);
    files::private().append(true).create(true).open(&path).on_file("create", &path)?;
    files::sync_folder_of(&path)
}

pub fn lift(home: &Home, group: &GroupName) -> Result<(), FileError> {
    let path = home.hold_file(group);

    match files::if_present(fs::remove_file(&path).on_file("remove", &path))? {
        Some(()) => files::sync_folder_of(&path),
        None => Ok(()),
    }
}

pub fn is_placed(home: &Home, group: &GroupName) -> bool {
    home.hold_file(group).exists()
}
