//! The replies of CHECKPARAMS and INFO PARAM.

use std::path::Path;

use ogg_checkparams::{FileReport, Role};
use ogg_params::{Class, Depth, Explanation, FileKind, Finding};
use ogg_prompt::Colour;

use super::page::{Page, counted};

const WIDTH: usize = 100;

const SECTIONS: [(&str, &[Class]); 4] = [
    ("What must change", &[Class::Invalid, Class::MustChange]),
    ("Where OpenGG will stop though GoldenGate went on", &[Class::MayStop]),
    ("What to look at", &[Class::Warning]),
    ("What is ignored", &[Class::NoEffect]),
];

pub fn file(page: &mut Page, report: &FileReport, depth: Depth) {
    for each in &report.findings {
        finding(page, each);
    }
    page.gap();
    report.scope.iter().for_each(|scope| page.line(scope));

    match (report.has_errors(), depth) {
        (false, Depth::Syntax) => page.line(format!("{}: the syntax is valid.", name(report))),
        _ => page.line(format!("{}: {}.", name(report), tally(report))),
    }
}

pub fn folder(page: &mut Page, path: &Path, reports: &[FileReport]) {
    let name_width = reports.iter().map(|report| name(report).chars().count()).max().unwrap_or(0);
    let is_checked = |report: &&FileReport| {
        matches!(report.role, Role::Parameters(_) | Role::Script) || report.has_errors()
    };
    page.heading(format!("Migration report for {}", path.display()));

    for report in reports {
        let outcome = match report.role {
            _ if is_checked(&report) => tally(report),
            Role::Included => "checked where it is included".to_owned(),
            _ => "not read".to_owned(),
        };
        page.line(format!("{:<name_width$}  {:<8}  {outcome}", name(report), role(report.role)));
    }
    for (title, classes) in SECTIONS {
        let all = reports.iter().flat_map(|report| &report.findings);
        let mut findings = all.filter(|it| classes.contains(&it.class)).peekable();

        if findings.peek().is_some() {
            page.heading(format!("*** {title} ***"));
            findings.for_each(|each| finding(page, each));
        }
    }
    let mut working: Vec<_> = reports.iter().flat_map(|report| &report.working).collect();
    working.sort();
    working.dedup();

    if !working.is_empty() {
        page.heading("*** What works ***");
        wrapped(page, &working);
    }
    let checked = reports.iter().filter(is_checked).count();
    let failed = reports.iter().filter(|report| report.has_errors()).count();
    page.heading(format!("{failed} of {} must change.", counted(checked as u64, "file")));
}

pub fn explanations(page: &mut Page, explanations: &[Explanation]) {
    for Explanation { name, files, class, syntax, about } in explanations {
        let files: Vec<_> = files.iter().map(|kind| role(Role::Parameters(*kind))).collect();
        let (support, label) = match class {
            None => ("Works", "Description"),
            Some(Class::NoEffect) => ("Accepted, with no effect", "Why"),
            Some(_) => ("Refused: the process does not start", "What to do"),
        };
        page.gap();
        page.field("Parameter", name);
        page.field("Valid for", files.join(", "));
        page.field("Syntax", syntax);
        page.field("In OpenGG", support);
        page.field(label, about);
    }
}

fn finding(page: &mut Page, finding: &Finding) {
    for (number, line) in format!("{finding:#}").lines().enumerate() {
        page.line(line);

        if number == 0 && finding.class.is_error() {
            page.colour("ERROR:", Colour::Red);
        }
    }
}

fn name(report: &FileReport) -> String {
    report.path.display().to_string()
}

fn role(role: Role) -> &'static str {
    match role {
        Role::Parameters(FileKind::Extract) => "Extract",
        Role::Parameters(FileKind::Replicat) => "Replicat",
        Role::Parameters(FileKind::Manager) => "Manager",
        Role::Parameters(FileKind::Globals) => "GLOBALS",
        Role::Included => "Included",
        Role::Script => "Script",
        Role::Unread => "Other",
    }
}

fn tally(report: &FileReport) -> String {
    let count = |classes: [Class; 2]| classes.map(|it| report.count(it) as u64).iter().sum();

    format!(
        "{}, {}, {} with no effect",
        counted(count([Class::Invalid, Class::MustChange]), "error"),
        counted(count([Class::MayStop, Class::Warning]), "warning"),
        report.count(Class::NoEffect)
    )
}

fn wrapped(page: &mut Page, names: &[&String]) {
    let mut line = String::new();

    for name in names {
        if line.len() + name.len() >= WIDTH {
            page.line(std::mem::take(&mut line));
        }
        line += &format!("{name}, ");
    }
    page.line(line.trim_end_matches([',', ' ']));
}
