//! CHECKPARAMS for obey scripts: each command is parsed as if it were typed, and none is run.

use std::collections::BTreeSet;
use std::fs::File;

use ogg_checkparams::{FileReport, Role};
use ogg_core::files::OnFile;
use ogg_params::{Class, FINDINGS_MAX, Finding, Location};
use ogg_prompt::{Failure, commands_in};

use crate::commands::{TABLE, plan};

/// Fills in the report of a script. A file of no known kind is one if it starts with a command.
pub fn check(report: &mut FileReport) {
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
        match command.and_then(|command| parse(&command)) {
            Ok(name) => _ = working.insert(name),
            Err(failure) => {
                let at = Location { line, ..start.clone() };
                report.findings.push(Finding::new(Class::MustChange, at, failure.message));
            }
        }
        if report.findings.len() == FINDINGS_MAX {
            break;
        }
    }
    report.role = Role::Script;
    report.working = working.into_iter().map(str::to_owned).collect();
}

fn parse(command: &str) -> Result<&'static str, Failure> {
    TABLE.call(command).map(|call| plan(&call)).transpose()?;
    TABLE.name_of(command).ok_or_else(|| TABLE.invalid(command))
}
