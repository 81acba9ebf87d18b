//! CHECKPARAMS and INFO PARAM.

use std::path::Path;

use ogg_checkparams::{Checker, FileReport, Role, check_folder};
use ogg_core::names::GroupName;
use ogg_params::Depth;

use super::{Context, view};
use crate::Reply;
use crate::error::{Error, Result};

/// A group's name wins over a folder of the same name.
pub fn check(context: &Context, name: &str, depth: Depth) -> Result<Reply> {
    let home = &context.home;
    let checker = Checker { home, depth, source: context.login.as_ref() };
    let in_home = view::parameter_path(home, name).ok().filter(|_| !name.contains('/'));

    let (path, group) = match in_home.filter(|path| path.is_file() || !Path::new(name).exists()) {
        Some(path) => {
            let group = name.parse::<GroupName>().ok().filter(|_| path != home.globals());
            (path.strip_prefix(home.root()).unwrap_or(&path).to_owned(), group)
        }
        None => (name.into(), None),
    };
    if path.is_dir() {
        let files = check_folder(&checker, &path, || context.go_on().is_err())?;

        if files.is_empty() {
            return Err(Error::NothingToCheck(path));
        }
        return Ok(Reply::FolderChecked { path, files, depth });
    }
    let report = match Role::is_script(&path) {
        true => FileReport::new(&path, Role::Script),
        false => checker.file(&path, group.as_ref())?,
    };
    Ok(Reply::FileChecked { report, depth })
}

pub fn explain(name: &str) -> Result<Reply> {
    ogg_params::explain(name).map(Reply::Explanations).map_err(Error::UnknownParameter)
}
