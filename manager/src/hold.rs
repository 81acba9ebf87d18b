//! The mark that an operator wants a group to stay down, whatever AUTORESTART says.
//!
//! It is a file, so that it binds the next Manager too, and is apart from the checkpoint, so that a
//! group that is held still shows as ABENDED with its cause. START lifts it.

use std::fs;
use std::io::Write;

use ogg_core::files::{self, FileError, OnFile};
use ogg_core::home::Home;
use ogg_core::names::GroupName;

/// What the file holds while a START with options has not got its group running.
const TRIAL: &[u8] = b"trial\n";

pub fn place(home: &Home, group: &GroupName) -> Result<(), FileError> {
    append(home, group, &[])
}

/// This hold binds AUTOSTART too.
pub fn place_for_trial(home: &Home, group: &GroupName) -> Result<(), FileError> {
    append(home, group, TRIAL)
}

fn append(home: &Home, group: &GroupName, content: &[u8]) -> Result<(), FileError> {
    let path = home.hold_file(group);
    let mut file =
        files::private().append(true).create(true).open(&path).on_file("create", &path)?;

    file.write_all(content).and_then(|()| file.sync_data()).on_file("write", &path)?;
    files::sync_folder_of(&path)
}

pub fn lift(home: &Home, group: &GroupName) -> Result<(), FileError> {
    let path = home.hold_file(group);

    if files::remove(&path)? { files::sync_folder_of(&path) } else { Ok(()) }
}

pub fn is_placed(home: &Home, group: &GroupName) -> bool {
    home.hold_file(group).exists()
}

pub fn is_for_trial(home: &Home, group: &GroupName) -> bool {
    fs::read(home.hold_file(group)).is_ok_and(|content| content.starts_with(TRIAL))
}
