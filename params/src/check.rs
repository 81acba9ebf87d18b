//! The part of CHECKPARAMS that needs no database: all that is wrong with one file's text.

use std::path::{Path, PathBuf};

use ogg_core::names::GroupName;

use crate::catalogue::{self, ALL, FileKind, Support};
use crate::cursor::Cursor;
use crate::error::{Location, ParamError};
use crate::file::{self, Reading, Settings};
use crate::finding::{Class, FINDINGS_MAX, Finding};
use crate::groups::{ExtractParams, ReplicatParams};
use crate::text::{Expanded, Source};

/// A file's kind shows long before this many lines.
const LINES_TO_TELL_KIND: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Depth {
    /// Only whether the text is valid GoldenGate.
    Syntax,
    Full,
}

/// The statements of a group's file that could be read.
pub enum GroupParams {
    Extract(ExtractParams),
    Replicat(ReplicatParams),
}

pub struct Checked {
    pub kind: FileKind,
    pub group: Option<GroupName>,
    pub params: Option<GroupParams>,
    pub login_at: Option<Location>,
    /// The parameters in it that work.
    pub working: Vec<String>,
    findings: Vec<Finding>,
    text: Expanded,
}

impl Checked {
    /// The file says itself what kind it is. `expected` is the group that it must be for.
    pub fn read(
        path: &Path,
        expected: Option<&GroupName>,
        depth: Depth,
    ) -> Result<Self, ParamError> {
        let text = Expanded::new(Source::read(path)?);
        let kind = kind_of(path, text.as_str());
        let mut settings = Settings::default();
        settings.group.expected = expected.cloned();

        Ok(Self::of(file::read_expanded(text, kind, settings), path, kind, depth))
    }

    pub(crate) fn of(reading: Reading, path: &Path, kind: FileKind, depth: Depth) -> Self {
        let Reading { settings, text, mut findings, working, .. } = reading;

        if depth == Depth::Syntax {
            findings.retain(|finding| finding.class == Class::Invalid);
        } else if kind.is_group() && !findings.iter().any(|finding| finding.class.is_error()) {
            // What seems to be lacking may be in a statement that could not be read.
            findings.extend(settings.group.lacks(path, kind, false).into_iter().map(Finding::from));
        }
        let (group, login_at) = (settings.group.named.clone(), settings.group.login.at.clone());

        let params = match kind {
            FileKind::Extract => Some(GroupParams::Extract(ExtractParams::new(settings))),
            FileKind::Replicat => Some(GroupParams::Replicat(ReplicatParams::new(settings))),
            FileKind::Manager | FileKind::Globals => None,
        };
        let working = working.into_iter().map(|name| name.replace('.', " ")).collect();
        Self { kind, group, params, login_at, working, findings, text }
    }

    pub fn included(&self) -> Vec<PathBuf> {
        self.text.sources[1..].iter().map(|source| source.path.to_path_buf()).collect()
    }

    /// The text's own findings and `more`, each with its excerpt.
    pub fn findings(&self, more: Vec<Finding>) -> Vec<Finding> {
        let mut findings = [self.findings.clone(), more].concat();

        let is_cut = findings.len() >= FINDINGS_MAX;

        if is_cut {
            findings.sort_by_key(|finding| finding.class);
            findings.truncate(FINDINGS_MAX);
        }
        findings.sort_by_cached_key(|finding| self.order(finding));

        if is_cut {
            let text = format!("Only the first {FINDINGS_MAX} findings are shown.");
            findings.push(Finding::new(Class::Warning, None, text));
        }
        for finding in findings.iter_mut().filter(|it| it.class.is_error() && !it.conceals) {
            let at = finding.at.as_ref().filter(|at| Some(*at) != self.login_at.as_ref());
            finding.excerpt = at.and_then(|at| self.text.excerpt(at));
        }
        findings
    }

    /// File by file and line by line, with a macro's text where it is used.
    fn order(&self, finding: &Finding) -> (bool, Option<(Option<usize>, usize)>) {
        let at = finding.at.as_ref().map(|at| at.used_at.as_deref().unwrap_or(at));
        let file = |at: &Location| self.text.sources.iter().position(|it| it.path == at.file);
        (at.is_none(), at.map(|at| (file(at), at.line)))
    }
}

impl From<ParamError> for Finding {
    fn from(error: ParamError) -> Self {
        match error {
            ParamError::Invalid { at, problem } => Self::new(Class::MustChange, at, problem),
            ParamError::Incomplete { .. } => Self::new(Class::MustChange, None, error),
            _ => Self::new(Class::Invalid, None, error),
        }
    }
}

/// The text of a parameter file, with `******` for whatever turns out to be a password.
pub fn masked_file(path: &Path) -> Result<String, ParamError> {
    Ok(Expanded::new(Source::read(path)?).masked_file(0))
}

/// The kind that the file's name or heading gives, or else the one that most of its lines fit.
fn kind_of(path: &Path, text: &str) -> FileKind {
    let is_named = |name| path.file_name().is_some_and(|it| it.eq_ignore_ascii_case(name));
    let words = text.lines().filter_map(|line| Cursor::new(line).peek());
    let words: Vec<_> = words.take(LINES_TO_TELL_KIND).collect();

    let heading = words.iter().find_map(|word| match word.to_ascii_uppercase().as_str() {
        "EXTRACT" => Some(FileKind::Extract),
        "REPLICAT" => Some(FileKind::Replicat),
        _ => None,
    });
    let misfits = |kind: &FileKind| {
        let entries = words.iter().filter_map(|word| catalogue::find(word, *kind));
        let foreign = entries.clone().filter(|entry| !entry.files.contains(kind));
        let refused = entries.filter(|entry| matches!(entry.support, Support::Refused { .. }));
        (foreign.count(), refused.count())
    };
    match heading {
        _ if is_named("GLOBALS") => FileKind::Globals,
        _ if is_named("mgr.prm") => FileKind::Manager,
        Some(kind) => kind,
        None => ALL.iter().copied().min_by_key(misfits).unwrap_or(FileKind::Extract),
    }
}
