//! The catalogue as people read it: INFO PARAM, and the reference page.

use ogg_core::names::NameCase;
use ogg_core::pattern::NamePattern;
use serde::{Deserialize, Serialize};

use super::{ALL, ENTRIES, Entry, FileKind, Support};
use crate::finding::Class;
use crate::suggest::did_you_mean;

/// One parameter or option, in the files where it has one meaning.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Explanation {
    pub name: String,
    pub files: Vec<FileKind>,
    /// What CHECKPARAMS finds it to be. `None` if it works.
    pub class: Option<Class>,
    pub syntax: String,
    pub about: String,
}

/// The parameters and options that `pattern` matches. A parameter brings its options along.
pub fn explain(pattern: &str) -> Result<Vec<Explanation>, String> {
    let glob = NamePattern::glob(pattern);
    let is_meant = |entry: &&Entry| {
        let mut names = entry.name.split('.').chain([entry.name.as_str()]);
        names.any(|name| glob.matches(name, NameCase::Ignored))
            && !matches!(entry.support, Support::Options)
    };
    let found = ENTRIES.iter().filter(is_meant).map(|entry| Explanation {
        name: entry.written(),
        files: entry.files.to_vec(),
        class: class(entry),
        syntax: entry.syntax(),
        about: entry.about.to_owned(),
    });
    let found: Vec<_> = found.collect();

    if found.is_empty() {
        let names = ENTRIES.iter().flat_map(|entry| entry.name.split('.'));
        return Err(format!("OpenGG knows no such parameter.{}", did_you_mean(pattern, names)));
    }
    Ok(found)
}

fn class(entry: &Entry) -> Option<Class> {
    match entry.support {
        Support::Works { .. } | Support::Options => None,
        Support::Ignored { .. } => Some(Class::NoEffect),
        Support::Refused { .. } => Some(Class::MustChange),
    }
}

/// The reference part of `docs/parameters.md`.
pub fn reference() -> String {
    let sections = [
        ("Parameters that work", "Meaning", None),
        ("Parameters that have no effect", "Why", Some(Class::NoEffect)),
        ("Parameters that are refused", "What to do", Some(Class::MustChange)),
    ];
    let mut page = String::new();

    for (title, heading, wanted) in sections {
        let is_listed =
            |it: &&Entry| class(it) == wanted && !matches!(it.support, Support::Options);
        let entries: Vec<_> = ENTRIES.iter().filter(is_listed).collect();

        page += &format!("\n## {title}\n\n| Parameter | File | {heading} |\n|---|---|---|\n");
        page.extend(entries.chunk_by(|a, b| (a.about, a.files) == (b.about, b.files)).map(row));
    }
    page
}

fn row(alike: &[&Entry]) -> String {
    let first = alike[0];
    let names = alike.iter().filter_map(|entry| entry.name.rsplit('.').next());
    let names = names.collect::<Vec<_>>().join("`, `");

    let written = match (first.support, first.name.split_once('.')) {
        (Support::Works { syntax, .. }, _) => format!("`{}`", syntax.replace('|', "\\|")),
        (_, Some((parameter, _))) => format!("`{parameter}` with `{names}`"),
        _ => format!("`{names}`"),
    };
    let files: Vec<_> = first.files.iter().map(|kind| format!("{kind:?}")).collect();
    let files = if first.files == ALL { "Any".to_owned() } else { files.join(", ") };

    format!("| {written} | {files} | {} |\n", first.about)
}
