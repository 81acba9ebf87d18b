//! The parameters of an initial load by GoldenGate's tasks: SOURCEISTABLE, SPECIALRUN, and the files
//! between them.

use std::path::Path;

use ogg_core::checkpoint::{DEFAULT_TRAIL_MEGABYTES, TRAIL_MEGABYTES_MAX};
use ogg_core::names::GroupName;
use ogg_core::trail::TrailName;

use crate::catalogue::FileKind;
use crate::error::SyntaxError;
use crate::file::{self, Settings, Statement};
use crate::text::Source;
use crate::{groups, remote, storage};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TaskParams {
    /// SOURCEISTABLE or SPECIALRUN stands in the file.
    pub is_stated: bool,
    /// USESNAPSHOT or NOUSESNAPSHOT
    pub positioned: Option<bool>,
    /// A Replicat's EXTFILE.
    pub file: Option<TrailName>,
}

/// An output that EXTFILE, RMTFILE or RMTTASK names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoadFile {
    pub megabytes: u32,
    pub purge: bool,
    /// The Replicat of RMTTASK.
    pub task: Option<GroupName>,
}

impl Default for LoadFile {
    fn default() -> Self {
        Self { megabytes: DEFAULT_TRAIL_MEGABYTES, purge: false, task: None }
    }
}

/// Whether a file is for a task that needs no ADD. A fault in it is for its loading to report.
pub fn describes_task(path: &Path, kind: FileKind) -> bool {
    Source::read(path).is_ok_and(|source| {
        file::read(source, kind, Settings::default()).settings.group.task.is_stated
    })
}

pub(crate) fn heading(
    settings: &mut Settings,
    _: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    settings.group.task.is_stated = true;
    Ok(())
}

pub(crate) fn load_options(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let option = statement.cursor.keyword(&["USESNAPSHOT", "NOUSESNAPSHOT"])?;
    settings.group.task.positioned = Some(option == "USESNAPSHOT");
    Ok(())
}

pub(crate) fn load_file(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    const OPTIONS: &[&str] = &[
        "APPEND",
        "PURGE",
        "MEGABYTES",
        "FORMAT",
        "MAXFILES",
        "TRAILBYTEORDER",
        "OBJECTDEFS",
        "NO_OBJECTDEFS",
    ];
    let name = statement.cursor.value("a file", OPTIONS)?;
    let name =
        TrailName::of_load(&name).map_err(|error| statement.cursor.error(error).unsupported())?;

    let host = match statement.name {
        "RMTFILE" => Some(remote::host_above(settings, statement)?.clone()),
        _ => None,
    };
    let mut trail = groups::another_trail(settings, statement, name, host)?;
    let mut load = LoadFile::default();

    while let Some(option) = statement.cursor.option(OPTIONS)? {
        match option {
            "APPEND" | "PURGE" => load.purge = option == "PURGE",
            "MEGABYTES" => {
                load.megabytes =
                    statement.cursor.number::<u32>("a size")?.clamp(1, TRAIL_MEGABYTES_MAX)
            }
            "FORMAT" => storage::format(&mut trail.storage, statement)?,
            _ => {
                if !option.ends_with("OBJECTDEFS") {
                    statement.cursor.word(&format!("a value for {option}"))?;
                }
                let reason = "A load takes as many files as it needs, each with its definitions.";
                statement.ignored(&format!("{} {option}", statement.name), reason);
            }
        }
    }

    match statement.kind {
        FileKind::Replicat => settings.group.task.file = Some(trail.name),
        _ => settings.group.trails.push(crate::TrailParams { load: Some(load), ..trail }),
    }
    Ok(())
}

pub(crate) fn remote_task(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    statement.cursor.keyword(&["REPLICAT"])?;
    statement.cursor.keyword(&["GROUP"])?;
    let group: GroupName = statement.cursor.parse_supported("a group name")?;

    let host = remote::host_above(settings, statement)?.clone();
    let mut trail =
        groups::another_trail(settings, statement, TrailName::of_task(&group), Some(host))?;

    while let Some(option) = statement.cursor.option(&["FORMAT", "PARAMS"])? {
        if option == "FORMAT" {
            storage::format(&mut trail.storage, statement)?;
        } else {
            statement.cursor.value("a file", &["FORMAT"])?;
            let problem =
                "A peer cannot choose a parameter file. Give PARAMS to ADD REPLICAT there.";
            return Err(statement.cursor.error(problem).unsupported());
        }
    }
    trail.load = Some(LoadFile { purge: true, task: Some(group), ..LoadFile::default() });
    settings.group.trails.push(trail);
    Ok(())
}
