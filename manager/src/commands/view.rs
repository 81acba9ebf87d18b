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
        Some(aged_path(home, &report_of(home, owner)?, age.parse().ok()?))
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
    Standing::read(home, &home.group_named(name)?).ok()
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
    let text = end_of_file(path, TEXT_BYTES_MAX)?.map(|end| end.text);
    text.ok_or_else(|| Error::NothingToView { path: path.to_owned(), remedy })
}

#[derive(Default)]
pub struct EndOfFile {
    /// It begins with a whole line.
    pub text: String,
    pub is_cut: bool,
}

/// `None` if there is no such file.
pub fn end_of_file(path: &Path, bytes_max: u64) -> Result<Option<EndOfFile>> {
    let Some(mut file) = files::if_present(File::open(path).on_file("open", path))? else {
        return Ok(None);
    };
    let start = file.metadata().on_file("examine", path)?.len().saturating_sub(bytes_max);
    let mut bytes = Vec::new();

    file.seek(SeekFrom::Start(start))
        .and_then(|_| file.take(bytes_max).read_to_end(&mut bytes))
        .on_file("read", path)?;

    let (text, is_cut) = (String::from_utf8_lossy(&bytes), start > 0);
    let whole_lines = text.split_once('\n').filter(|_| is_cut).map_or(&*text, |(_, rest)| rest);
    Ok(Some(EndOfFile { text: whole_lines.to_owned(), is_cut }))
}
