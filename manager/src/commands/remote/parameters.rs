//! Showing and replacing a parameter file. `ogg_params::DraftTarget` decides what may change.

use std::path::{Path, PathBuf};

use ogg_checkparams::{Checker, FileReport, Role};
use ogg_core::files;
use ogg_core::home::Home;
use ogg_core::names::{Group, GroupKind};
use ogg_params::{Checked, Depth, Draft, DraftTarget, FileKind, ParamError};

use super::trails;
use crate::commands::Context;
use crate::console_users::fingerprint;
use crate::error::{Error, Result};
use crate::group::Standing;
use crate::home_lock::HomeLock;
use crate::link::{self, ManagerRequest};
use crate::{Outcome, ParameterFile, Saving, Verdict};

/// The masked text, and its version.
pub fn show(home: &Home, file: &ParameterFile) -> Result<(String, String)> {
    let text = match ogg_params::masked_file(&locate(home, file)?.0) {
        Err(ParamError::Missing(_)) => String::new(),
        text => text?,
    };
    let version = fingerprint(&text);
    Ok((text, version))
}

pub fn take(
    context: &Context,
    file: &ParameterFile,
    text: &str,
    based_on: Option<&str>,
    save: Saving,
) -> Result<(FileReport, Verdict)> {
    let home = &context.home;
    let (path, kind) = locate(home, file)?;
    let (before, blank) = (files::read(&path)?, FileReport::new(&path, Role::Parameters(kind)));

    if let Some(version) = based_on
        && version != show(home, file)?.1
    {
        return Ok((blank, Verdict::Outdated));
    }
    let group = match file {
        ParameterFile::Group(group) => Some(&group.name),
        ParameterFile::Manager | ParameterFile::Globals => None,
    };
    let target = DraftTarget { path: &path, kind, group, trail_folders: &trails::folders(home)? };

    let (content, checked) = match target.read(text)? {
        Draft::Read { content, checked } => (content, checked),
        Draft::Refused(finding) => {
            return Ok((FileReport { findings: vec![finding], ..blank }, Verdict::Refused));
        }
    };
    let report = FileReport { findings: checked.findings(Vec::new()), ..blank };
    if report.has_errors() {
        return Ok((report, Verdict::Faulty));
    }
    let report = Checker { home, depth: Depth::Full, source: None }.text(&path, &checked);

    let verdict = match (save, report.has_errors()) {
        (Saving::No | Saving::IfSound, true) => Verdict::Unsuited,
        (Saving::No, false) => Verdict::Sound,
        _ => replace(home, &path, before, &content)?,
    };
    if verdict == Verdict::Saved && kind == FileKind::Manager {
        reload_rules(home)?;
    }
    Ok((report, verdict))
}

/// A draft is judged against one content, and may replace no other.
fn replace(home: &Home, path: &Path, before: Option<Vec<u8>>, content: &str) -> Result<Verdict> {
    let _lock = HomeLock::take(home)?;

    if files::read(path)? != before {
        return Ok(Verdict::Outdated);
    }
    files::replace_behind_links(path, content.as_bytes())?;
    Ok(Verdict::Saved)
}

fn reload_rules(home: &Home) -> Result<()> {
    match link::ask(home, &ManagerRequest::ReloadRules)? {
        Outcome::Ok(()) => Ok(()),
        Outcome::Error(cause) => Err(Error::Step(cause)),
    }
}

fn locate(home: &Home, file: &ParameterFile) -> Result<(PathBuf, FileKind)> {
    Ok(match file {
        ParameterFile::Manager => (home.manager_parameters(), FileKind::Manager),
        ParameterFile::Globals => (home.globals(), FileKind::Globals),
        ParameterFile::Group(group) => {
            let kind = match group.kind {
                GroupKind::Extract => FileKind::Extract,
                GroupKind::Replicat => FileKind::Replicat,
            };
            (path_of(home, group, kind)?, kind)
        }
    })
}

/// A new group cannot take over a file that is something else, such as a library of macros.
fn path_of(home: &Home, group: &Group, kind: FileKind) -> Result<PathBuf> {
    if home.checkpoint(group).exists() {
        return Ok(Standing::read(home, group)?.parameter_path);
    }
    let path = home.parameters(&group.name);

    match Checked::read(&path, None, Depth::Syntax) {
        Err(ParamError::Missing(_)) => Ok(path),
        Ok(found) if found.kind == kind && found.group.as_ref() == Some(&group.name) => Ok(path),
        _ => Err(Error::ForeignParameters { path, group: group.clone() }),
    }
}
