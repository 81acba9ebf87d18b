//! Every parameter that OpenGG knows, and what it does with each.
//!
//! A parameter works, or has no effect, or is refused. Only one that cannot change which rows and
//! values arrive, or who can read them, may be listed as having no effect. Parsing, "did you mean",
//! INFO PARAM and the reference page all come from here. An option that is classed by itself is
//! named after its parameter, as in `DBOPTIONS.HOST`.

mod ddl;
mod http;
mod ignored;
mod ignored_options;
mod language;
mod process;
mod reference;
mod refused;
mod tasks;
mod two_way;
pub(crate) mod usage;
mod working;

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::error::SyntaxError;
use crate::file::{Settings, Statement};
use crate::suggest::closest;

pub use reference::{Explanation, explain, reference};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileKind {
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
pub(crate) const ALL: &[FileKind] =
    &[FileKind::Extract, FileKind::Replicat, FileKind::Manager, FileKind::Globals];

impl FileKind {
    pub(crate) fn is_group(self) -> bool {
        GROUPS.contains(&self)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Extract => "an Extract's file",
            Self::Replicat => "a Replicat's file",
            Self::Manager => "mgr.prm",
            Self::Globals => "GLOBALS",
        }
    }
}

/// Parameters that work, and have one meaning between them.
struct Parameter {
    /// One or more, with spaces between them.
    names: &'static str,
    files: &'static [FileKind],
    about: &'static str,
    support: Support,
}

/// Parameters that have no effect, or are refused, for one reason.
struct Family {
    files: &'static [FileKind],
    option_of: Option<&'static str>,
    about: &'static str,
    /// Each is one or more names with commas between them, and then what follows such a name, in
    /// the notation of `usage`.
    forms: &'static [&'static str],
}

type Read = fn(&mut Settings, &mut Statement<'_, '_>) -> Result<(), SyntaxError>;

/// Where a syntax ends with a semicolon, the statement runs up to one, and its line may go on.
#[derive(Clone, Copy)]
pub(crate) enum Support {
    Works {
        syntax: &'static str,
        read: Read,
    },
    Ignored {
        arguments: &'static str,
    },
    Refused {
        arguments: &'static str,
    },
    /// Each of its options has an entry.
    Options,
}

pub(crate) struct Entry {
    pub name: String,
    pub files: &'static [FileKind],
    /// What it does, or why it has no effect, or what to do about its being refused.
    pub about: &'static str,
    pub support: Support,
}

impl Entry {
    /// The name as a file has it.
    pub fn written(&self) -> String {
        self.name.replace('.', " ")
    }

    pub fn syntax(&self) -> String {
        match self.support {
            Support::Works { syntax, .. } => syntax.to_owned(),
            Support::Ignored { arguments } | Support::Refused { arguments } => {
                format!("{} {arguments}", self.written()).trim_end().to_owned()
            }
            Support::Options => format!("{} option [, option]...", self.name),
        }
    }

    /// Whether it may stand with nothing after it.
    fn is_switch(&self) -> bool {
        let (syntax, name) = (self.syntax(), self.written());
        syntax.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.starts_with(" ["))
    }

    /// Whether all that can follow it is keywords and numbers, and so no table, trail or host.
    pub fn names_nothing(&self) -> bool {
        let syntax = self.syntax();
        syntax.split(|c: char| !c.is_ascii_lowercase()).all(|it| ["", "n", "size"].contains(&it))
    }

    pub fn spans_lines(&self) -> bool {
        match self.support {
            Support::Works { syntax: text, .. }
            | Support::Ignored { arguments: text }
            | Support::Refused { arguments: text } => text.ends_with(';'),
            Support::Options => false,
        }
    }
}

impl Family {
    fn entries(&self, support: fn(&'static str) -> Support) -> impl Iterator<Item = Entry> {
        self.forms.iter().flat_map(move |form| {
            let mut spaces = form.match_indices(' ').map(|(at, _)| at);
            let names_end = spaces.find(|at| !form[..*at].ends_with(',')).unwrap_or(form.len());
            let (names, arguments) = form.split_at(names_end);

            names.split(", ").map(move |name| Entry {
                name: self.option_of.map_or_else(|| name.into(), |of| format!("{of}.{name}")),
                files: self.files,
                about: self.about,
                support: support(arguments.trim_start()),
            })
        })
    }
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let working = [
        working::PARAMETERS,
        http::PARAMETERS,
        process::PARAMETERS,
        two_way::PARAMETERS,
        ddl::PARAMETERS,
        tasks::PARAMETERS,
        language::PARAMETERS,
    ];
    let working = working.into_iter().flatten().flat_map(|it| {
        let Parameter { names, files, about, support } = *it;
        names.split(' ').map(move |name| Entry { name: name.to_owned(), files, about, support })
    });
    let ignored = ignored::FAMILIES.iter().chain(ignored_options::FAMILIES).chain(ddl::IGNORED);
    let ignored = ignored.flat_map(|it| it.entries(|arguments| Support::Ignored { arguments }));
    let refused = refused::FAMILIES.iter().chain(ddl::REFUSED);
    let refused = refused.flat_map(|it| it.entries(|arguments| Support::Refused { arguments }));

    working.chain(ignored).chain(refused).collect()
});

/// What `word` is in a file of this kind or, failing that, in any other.
pub(crate) fn find(word: &str, kind: FileKind) -> Option<&'static Entry> {
    static BY_NAME: LazyLock<HashMap<&str, Vec<&Entry>>> = LazyLock::new(|| {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        ENTRIES.iter().for_each(|entry| by_name.entry(&*entry.name).or_default().push(entry));
        by_name
    });

    let meanings = BY_NAME.get(word.to_ascii_uppercase().as_str())?;
    meanings.iter().copied().min_by_key(|entry| !entry.files.contains(&kind))
}

pub(crate) fn is_parameter(word: &str) -> bool {
    find(word, FileKind::Extract).is_some()
}

/// A mistyped parameter counts, so that it is reported and not taken for an argument.
pub(crate) fn may_start_statement(word: &str) -> bool {
    let initial = word.chars().next().unwrap_or_default().to_ascii_uppercase();
    let names = ENTRIES.iter().map(|entry| entry.name.as_str()).chain(["COMMENT"]);
    let alike = names.filter(|name| name.starts_with(initial) && !name.contains('.'));

    initial == '_' || closest(word, alike).is_some()
}

/// The switch that `word` is the opposite of. GoldenGate has many more of those than it lists.
pub(crate) fn opposite(
    option_of: Option<&str>,
    word: &str,
    kind: FileKind,
) -> Option<&'static Entry> {
    const PREFIXES: [(&str, &str); 3] =
        [("NO", ""), ("DISABLE_", "ENABLE_"), ("ENABLE_", "DISABLE_")];

    let word = word.to_ascii_uppercase();
    let parent = option_of.map(|parameter| format!("{parameter}.")).unwrap_or_default();

    PREFIXES.iter().find_map(|(written, listed)| {
        let entry = find(&format!("{parent}{listed}{}", word.strip_prefix(written)?), kind)?;
        (entry.is_switch() && entry.files.contains(&kind)).then_some(entry)
    })
}

pub(crate) fn names(kind: FileKind) -> impl Iterator<Item = &'static str> {
    let entries = ENTRIES.iter().filter(move |entry| entry.files.contains(&kind));
    entries.map(|entry| entry.name.as_str()).filter(|name| !name.contains('.'))
}

pub(crate) fn options_of(parameter: &str) -> impl Iterator<Item = &'static str> {
    ENTRIES.iter().filter_map(move |entry| entry.name.strip_prefix(parameter)?.strip_prefix('.'))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_name_has_one_meaning_in_each_kind_of_file() {
        for kind in ALL {
            let mut seen = HashSet::new();
            let entries = ENTRIES.iter().filter(|entry| entry.files.contains(kind));
            let mut twice = entries.map(|entry| &entry.name).filter(|name| !seen.insert(*name));

            assert_eq!(twice.next(), None, "for {kind:?}");
        }
    }
}
