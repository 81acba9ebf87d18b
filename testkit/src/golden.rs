//! Files that hold what the product is expected to give. `UPDATE_GOLDEN=1` rewrites them.

use std::path::Path;
use std::{env, fs};

const REMEDY: &str = "If the change is meant, run again with UPDATE_GOLDEN=1";

#[track_caller]
pub fn assert_current(path: &Path, current: &str) {
    if env::var_os("UPDATE_GOLDEN").is_some() {
        fs::write(path, current).unwrap();
    }
    let (stored, name) = (fs::read_to_string(path).unwrap(), path.display());

    for (number, (current, stored)) in (1..).zip(current.lines().zip(stored.lines())) {
        assert_eq!(current, stored, "{name}, line {number}. {REMEDY}");
    }
    assert!(current == stored, "{name} ends differently. {REMEDY}");
}

/// For a page that is written by hand up to `mark`, and generated from there on.
#[track_caller]
pub fn assert_current_after(path: &Path, mark: &str, generated: &str) {
    let page = fs::read_to_string(path).unwrap();
    let (introduction, _) = page.split_once(mark).expect("the page to hold the mark");

    assert_current(path, &format!("{introduction}{mark}{generated}"));
}
