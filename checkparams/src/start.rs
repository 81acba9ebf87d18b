//! What Extract and Replicat do with their parameter file before any work.

use std::env;

use ogg_core::checkpoint::Progress;
use ogg_core::message::{Code, Message};
use ogg_core::process::Process;
use ogg_params::{Checked, Depth, Finding, ParamError, Parsed, ProcessParams};

use crate::Checker;

const SECRET_NAMES: [&str; 6] = ["PASS", "PW", "SECRET", "TOKEN", "KEY", "CRED"];

/// Echoes the file to the report, with all its faults if it has any, and acts on the parameters
/// that steer the process. `None` if the file asks only to be checked.
pub fn begin<P: Progress, T>(
    process: &Process<P>,
    loaded: Result<Parsed<T>, ParamError>,
    steering: fn(&T) -> &ProcessParams,
) -> Result<Option<T>, ParamError> {
    let (path, group) = (&process.parameter_path, Some(&process.group.name));
    let write = |finding: &Finding| process.monitor.report.text(&format!("{finding:#}\n"));

    let parsed = loaded.inspect_err(|_| {
        let checked = Checked::read(path, group, Depth::Full);
        checked.iter().flat_map(|it| it.findings(Vec::new())).for_each(|finding| write(&finding));
    })?;
    process.announce(&parsed.masked_text);
    let steering = steering(&parsed.params);

    for name in &steering.shown_variables {
        process.monitor.report.text(&shown_variable(name));
    }
    if !steering.only_checks {
        parsed.notices.iter().for_each(|notice| process.log(notice));
        process.monitor.report_as_scheduled(steering.reporting.clone());
        return Ok(Some(parsed.params));
    }
    let checker = Checker { home: &process.home, depth: Depth::Full, source: None };
    let findings = checker.file(path, group)?.findings;
    findings.iter().for_each(write);

    if let Some(error) = findings.iter().find(|finding| finding.class.is_error()) {
        return Err(ParamError::Failed(error.to_string()));
    }
    let text = "The parameters have no errors. Remove CHECKPARAMS from them to run the group.";
    process.log(&Message::info(Code::PARAMETERS_CHECKED, text));
    Ok(None)
}

fn shown_variable(name: &str) -> String {
    let is_secret = SECRET_NAMES.iter().any(|part| name.to_ascii_uppercase().contains(part));

    match env::var(name) {
        Ok(_) if is_secret => format!("GETENV ({name}) = ******"),
        Ok(value) => format!("GETENV ({name}) = \"{}\"", ogg_params::mask_secrets(&value)),
        Err(_) => format!("GETENV ({name}) is not set"),
    }
}
