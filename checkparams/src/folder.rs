//! A site's folder: which of its files are what, and each one checked.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use ogg_core::files::{FileError, OnFile};
use ogg_core::home::Subdir;
use ogg_params::Checked;

use crate::{Checker, FileReport, Role};

const SCRIPT_EXTENSIONS: [&str; 4] = ["oby", "obey", "ggsci", "gg"];

/// Checks `folder`, and its `dirprm` if it is a home. It ends early once `is_cancelled`.
pub fn check_folder(
    checker: &Checker<'_>,
    folder: &Path,
    is_cancelled: impl Fn() -> bool,
) -> Result<Vec<FileReport>, FileError> {
    let (mut reports, mut included) = (Vec::new(), HashSet::new());

    for path in files_in(folder)?.iter().take_while(|_| !is_cancelled()) {
        let report = match role_by_name(path) {
            Some(role) => FileReport::new(path, role),
            None => match Checked::read(path, None, checker.depth) {
                Ok(checked) => {
                    included.extend(checked.included().iter().flat_map(fs::canonicalize));
                    checker.report(path, &checked, true)
                }
                Err(error) => FileReport {
                    findings: vec![error.into()],
                    ..FileReport::new(path, Role::Unread)
                },
            },
        };
        reports.push(report);
    }
    for report in &mut reports {
        if report.path.canonicalize().is_ok_and(|path| included.contains(&path)) {
            *report = FileReport::new(&report.path, Role::Included);
        }
    }
    Ok(reports)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let (parameters, mut files) = (folder.join(Subdir::Parameters.name()), Vec::new());

    for entry in fs::read_dir(folder).on_file("list", folder)? {
        files.push(entry.on_file("list", folder)?.path());
    }
    files.retain(|path| path.is_file());
    files.sort();

    if parameters.is_dir() && !parameters.is_symlink() {
        // A home is full of programs and logs, which are not worth naming.
        files.retain(|path| role_by_name(path) != Some(Role::Unread));
        files.extend(files_in(&parameters)?);
    }
    Ok(files)
}

/// `None` for a parameter file, which says itself what kind it is.
fn role_by_name(path: &Path) -> Option<Role> {
    let ends_in = |wanted: &str| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(wanted));

    if ends_in("prm") || path.file_name().is_some_and(|it| it.eq_ignore_ascii_case("GLOBALS")) {
        None
    } else if SCRIPT_EXTENSIONS.into_iter().any(ends_in) {
        Some(Role::Script)
    } else {
        Some(Role::Unread)
    }
}

impl Role {
    pub fn is_script(path: &Path) -> bool {
        role_by_name(path) == Some(Self::Script)
    }
}
