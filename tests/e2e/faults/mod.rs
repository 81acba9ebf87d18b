//! Faults of the machine, the servers and the bytes, met by the programs as they are shipped.

mod disk;
mod failover;
mod hosts;
mod mutation;
mod power;
mod restores;
mod seam;
mod survey;
mod upsets;

use std::path::Path;
use std::process::Command;

use ogg_testkit::{PATIENCE, execute};

/// Gives a stopped server's folder, or a backup, the contents of another, with their owners.
pub fn copy_folder(from: &Path, to: &Path) {
    let mut copy = Command::new("sh");
    copy.args(["-c", r#"find "$2" -mindepth 1 -delete && cp -a "$1"/* "$2""#, "copy"]);
    copy.args([from, to]);
    execute(copy, "", PATIENCE).expect_success("copying a server's files");
}
