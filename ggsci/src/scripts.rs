//! CHECKPARAMS for obey scripts: each command is parsed as if it were typed, and none is run.

use std::collections::BTreeSet;
use std::fs::File;

use ogg_checkparams::{FileReport, Role};
use ogg_core::files::OnFile;
use ogg_manager::Reply;
use ogg_params::{Class, Depth, FINDINGS_MAX, Finding, Location};
use ogg_prompt::{Failure, commands_in};

use crate::commands::{TABLE, plan};

pub fn check_all(reply: &mut Reply) {
    match reply {
        Reply::FileChecked { report, depth } => check(report, *depth),
        Reply::FolderChecked { files, depth, .. } => {
            files.iter_mut().for_each(|it| check(it, *depth))
        }
        _ => {}
    }
}

/// Fills in the report of a script. A file of no known kind is one if it starts with a command.
fn check(report: &mut FileReport, depth: Depth) {
    let is_known = report.role == Role::Script;

    if !is_known && (report.role != Role::Unread || report.has_errors()) {
        return;
    }
    let mut commands = match File::open(&report.path).on_file("open", &report.path) {
        Ok(file) => commands_in(file).peekable(),
        Err(_) if !is_known => return,
        Err(error) => return report.findings.push(Finding::new(Class::Invalid, None, error)),
    };
    let first = commands.peek().and_then(|(_, line)| TABLE.name_of(line.as_ref().ok()?));

    if !is_known && first.is_none() {
        return;
    }
    let (file, mut working) = (report.path.as_path().into(), BTreeSet::new());
    let start = Location { file, line: 0, column: 0, used_at: None };

    for (line, command) in commands {
        match command.map_err(|failure| (Class::Invalid, failure)).and_then(|it| parse(&it)) {
            Ok(name) => _ = working.insert(name),
            Err((Class::MustChange, _)) if depth == Depth::Syntax => {}
            Err((class, failure)) => {
                let at = Location { line, ..start.clone() };
                report.findings.push(Finding::new(class, at, failure.message));
            }
        }
        if report.findings.len() == FINDINGS_MAX {
            break;
        }
    }
    report.role = Role::Script;
    report.working = working.into_iter().map(str::to_owned).collect();
}

/// A command of GoldenGate's that is refused here may be valid there, so only its name is judged.
fn parse(command: &str) -> Result<&'static str, (Class, Failure)> {
    let planned = TABLE.call(command).map(|call| plan(&call)).transpose();
    planned.map_err(|failure| (Class::MustChange, failure))?;
    TABLE.name_of(command).ok_or_else(|| (Class::Invalid, TABLE.invalid(command)))
}
