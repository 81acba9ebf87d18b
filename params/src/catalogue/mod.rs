//! Every parameter that OpenGG knows, and what it does with each.
//!
//! A parameter works, or has no effect, or is refused. Only one that cannot change which rows and
//! values arrive, or who can read them, may be listed as having no effect. Parsing, "did you mean"
//! and the reference page all come from here.

mod ignored;
mod refused;
mod working;

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::error::SyntaxError;
use crate::file::{Settings, Statement};

pub(crate) use refused::CLAUSES;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileKind {
    Extract,
    Replicat,
    Manager,
    Globals,
}

const EXTRACT: &[FileKind] = &[FileKind::Extract];
const REPLICAT: &[FileKind] = &[FileKind::Replicat];
const GROUPS: &[FileKind] = &[FileKind::Extract, FileKind::Replicat];
const MANAGER: &[FileKind] = &[FileKind::Manager];
const GLOBALS: &[FileKind] = &[FileKind::Globals];
const ALL: &[FileKind] =
    &[FileKind::Extract, FileKind::Replicat, FileKind::Manager, FileKind::Globals];

impl FileKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Extract => "an Extract's file",
            Self::Replicat => "a Replicat's file",
            Self::Manager => "mgr.prm",
            Self::Globals => "GLOBALS",
        }
    }
}

pub(crate) struct Parameter {
    /// One or more, with spaces between them.
    names: &'static str,
    pub files: &'static [FileKind],
    /// What it does, or why it has no effect, or what to do about its being refused.
    pub about: &'static str,
    pub support: Support,
}

type Read = fn(&mut Settings, &mut Statement<'_, '_>) -> Result<(), SyntaxError>;

pub(crate) enum Support {
    /// If the syntax ends with a semicolon, `read` takes it, and the line may go on after it.
    Works {
        syntax: &'static str,
        read: Read,
    },
    Ignored,
    /// These options have no effect, and any other is refused. A name that ends with `=` is
    /// followed by a value, or by a list in parentheses.
    IgnoredOptions(&'static str),
    Refused,
}

impl Parameter {
    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split(' ')
    }
}

fn parameters() -> impl Iterator<Item = &'static Parameter> {
    [working::PARAMETERS, ignored::PARAMETERS, refused::PARAMETERS].into_iter().flatten()
}

/// What `word` is in a file of this kind or, failing that, in any other.
pub(crate) fn find(word: &str, kind: FileKind) -> Option<(&'static str, &'static Parameter)> {
    static BY_NAME: LazyLock<HashMap<&str, Vec<&Parameter>>> = LazyLock::new(|| {
        let mut by_name = HashMap::<_, Vec<_>>::new();

        for parameter in parameters() {
            parameter.names().for_each(|name| by_name.entry(name).or_default().push(parameter));
        }
        by_name
    });

    let (name, meanings) = BY_NAME.get_key_value(word.to_ascii_uppercase().as_str())?;
    let meaning = meanings.iter().min_by_key(|parameter| !parameter.files.contains(&kind))?;
    Some((name, meaning))
}

pub(crate) fn names(kind: FileKind) -> impl Iterator<Item = &'static str> {
    parameters().filter(move |parameter| parameter.files.contains(&kind)).flat_map(Parameter::names)
}

/// The reference part of `docs/parameters.md`.
pub fn reference() -> String {
    let sections = [
        ("Parameters that work", "Meaning", working::PARAMETERS),
        ("Parameters that have no effect", "Why", ignored::PARAMETERS),
        ("Parameters that are refused", "What to do", refused::PARAMETERS),
    ];
    let mut page = String::new();

    for (title, heading, parameters) in sections {
        page += &format!("\n## {title}\n\n| Parameter | File | {heading} |\n|---|---|---|\n");
        page.extend(parameters.iter().map(reference_row));
    }
    page + &format!("\nThese clauses of TABLE and MAP are refused too: {}.\n", code(CLAUSES))
}

fn reference_row(parameter: &Parameter) -> String {
    let written = match parameter.support {
        Support::Works { syntax, .. } => format!("`{}`", syntax.replace('|', "\\|")),
        Support::IgnoredOptions(options) => {
            format!("{} with {}", code(parameter.names), code(&options.replace('=', "")))
        }
        Support::Ignored | Support::Refused => code(parameter.names),
    };
    let files: Vec<_> = parameter.files.iter().map(|kind| format!("{kind:?}")).collect();
    let files = if parameter.files == ALL { "Any".to_owned() } else { files.join(", ") };

    format!("| {written} | {files} | {} |\n", parameter.about)
}

fn code(names: &str) -> String {
    format!("`{}`", names.replace(' ', "`, `"))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_name_has_one_meaning_in_each_kind_of_file() {
        for &kind in ALL {
            let mut seen = HashSet::new();

            for name in names(kind) {
                assert!(seen.insert(name), "{name} is listed twice for {kind:?}");
                assert_eq!(find(&name.to_lowercase(), kind).map(|found| found.0), Some(name));
            }
        }
    }
}
