//! The files that VIEW shows and EDIT opens. A name never leads out of its folder.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use ogg_core::files::{self, OnFile};
use ogg_core::home::{Home, Subdir};
use ogg_core::names::GroupName;
use ogg_core::report::aged_path;
use ogg_params::ParamError;

use crate::Reply;
use crate::error::{Error, Result};
use crate::group::Standing;

/// Of a longer file, the end is shown.
const TEXT_BYTES_MAX: u64 = 64 << 20;

pub fn parameters(home: &Home, name: &str) -> Result<Reply> {
    let path = parameter_path(home, name)?;
    let text = match ogg_params::masked_file(&path) {
        Err(ParamError::Missing(path)) => {
            return Err(Error::NothingToView { path, remedy: "Create it with EDIT PARAMS." });
        }
        text => text?,
    };
    Ok(Reply::Text { path, text })
}

pub fn report(home: &Home, name: &str) -> Result<Reply> {
    let aged = || {
        let (owner, age) = name.split_at_checked(name.len().checked_sub(1)?)?;
        Some(aged_path(&report_of(home, owner)?, age.parse().ok()?))
    };
    let path = match report_of(home, name).or_else(aged) {
        Some(path) => path,
        None => name
            .parse()
            .map(|group| home.report(&group))
            .or_else(|_| inside(home, Subdir::Reports, name))?,
    };
    Ok(Reply::Text { text: read(&path, "A report is written at each start.")?, path })
}

pub fn event_log(home: &Home) -> Result<Reply> {
    let path = home.event_log();
    Ok(Reply::Text { text: read(&path, "Nothing has been logged yet.")?, path })
}

pub fn parameter_path(home: &Home, name: &str) -> Result<PathBuf> {
    if is_manager(name) {
        return Ok(home.manager_parameters());
    }
    if name.trim_start_matches("./").eq_ignore_ascii_case("GLOBALS") {
        return Ok(home.globals());
    }
    match name.parse() {
        Ok(group) => Ok(standing(home, &group)
            .map_or_else(|| home.parameters(&group), |found| found.parameter_path)),
        Err(_) => inside(home, Subdir::Parameters, name),
    }
}

/// The current report of Manager, or of a group that exists.
fn report_of(home: &Home, name: &str) -> Option<PathBuf> {
    match is_manager(name) {
        true => Some(home.manager_report()),
        false => Some(standing(home, &name.parse().ok()?)?.report_path),
    }
}

fn is_manager(name: &str) -> bool {
    ["MGR", "MANAGER"].iter().any(|word| word.eq_ignore_ascii_case(name))
}

fn standing(home: &Home, name: &GroupName) -> Option<Standing> {
    let group = home.groups().ok()?.into_iter().find(|group| group.name == *name)?;
    Standing::read(home, &group).ok()
}

/// A file of `subdir`, named with or without the folder.
fn inside(home: &Home, subdir: Subdir, name: &str) -> Result<PathBuf> {
    let folder = home.subdir(subdir);
    let path = if name.contains('/') { home.root() } else { &folder }.join(name);

    if path.starts_with(&folder) && path.components().all(|part| part != Component::ParentDir) {
        Ok(path.components().collect())
    } else {
        Err(Error::OutsideFolder { name: name.to_owned(), folder: subdir.name() })
    }
}

fn read(path: &Path, remedy: &'static str) -> Result<String> {
    let mut file = files::if_present(File::open(path).on_file("open", path))?
        .ok_or_else(|| Error::NothingToView { path: path.to_owned(), remedy })?;
    let mut bytes = Vec::new();

    file.metadata()
        .and_then(|about| file.seek(SeekFrom::Start(about.len().saturating_sub(TEXT_BYTES_MAX))))
        .and_then(|_| file.take(TEXT_BYTES_MAX).read_to_end(&mut bytes))
        .on_file("read", path)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
