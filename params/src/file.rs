//! Reads a parameter file statement by statement, and does with each what the catalogue says.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use ogg_core::files::{self, OnFile};
use ogg_core::message::{Code, Message};

use crate::catalogue::{self, FileKind, Support};
use crate::cursor::Cursor;
use crate::error::{Location, ParamError, SyntaxError};
use crate::globals::Globals;
use crate::groups::GroupSettings;
use crate::manager::ManagerParams;
use crate::secrets::mask_secrets;
use crate::suggest::closest;

pub(crate) const FILE_MEGABYTES_MAX: u64 = 16;

/// A file that was read without an error.
#[derive(Debug, Clone)]
pub struct Parsed<T> {
    pub params: T,
    /// The file with `******` for each password, fit for a report.
    pub masked_text: String,
    /// One for each parameter that was accepted and has no effect.
    pub notices: Vec<Message>,
}

impl<T> Parsed<T> {
    pub(crate) fn map<U>(self, pick: impl FnOnce(T) -> U) -> Parsed<U> {
        Parsed { params: pick(self.params), masked_text: self.masked_text, notices: self.notices }
    }
}

/// What the statements so far have set. A file fills the part for its own kind.
#[derive(Default)]
pub(crate) struct Settings {
    pub group: GroupSettings,
    pub manager: ManagerParams,
    pub globals: Globals,
}

/// The parameter that is being read. The cursor stands after its name.
pub(crate) struct Statement<'r, 'text> {
    pub name: &'static str,
    pub at: Location,
    pub cursor: &'r mut Cursor<'text>,
    pub kind: FileKind,
    notices: &'r mut Notices,
}

impl Statement<'_, '_> {
    /// Tells the operator, once for the file, that `what` has no effect.
    pub fn ignored(&mut self, what: &str, reason: impl Display) {
        if self.notices.given.insert(what.to_owned()) {
            let text = format!("{}: {what} has no effect. {reason}", self.at);
            self.notices.messages.push(Message::info(Code::PARAMETER_IGNORED, text));
        }
    }

    pub fn unsupported(&self, what: &str, remedy: &str) -> SyntaxError {
        self.cursor.error(format_args!("{what} is not supported. {remedy}"))
    }

    /// Passes over the options of a parameter that has no effect. One that does have an effect
    /// must not vanish with them because a line break is missing.
    fn skip_options(&mut self) -> Result<(), SyntaxError> {
        while !self.cursor.is_done() {
            if let Some((name, parameter)) = self.cursor.peek().and_then(catalogue::find)
                && parameter.files.contains(&self.kind)
                && !matches!(parameter.support, Support::Ignored(_))
            {
                return Err(self.cursor.error_ahead(format_args!(
                    "{name} stands among the options of {}. Start a new line for it, with no & \
                     on the line before.",
                    self.name
                )));
            }
            self.cursor.skip_token();
        }
        Ok(())
    }
}

#[derive(Default)]
struct Notices {
    messages: Vec<Message>,
    given: HashSet<String>,
}

/// The text of the file at `path`. Bytes that are not UTF-8 are an error only outside comments.
pub(crate) fn read(path: &Path) -> Result<String, ParamError> {
    let bytes_max = FILE_MEGABYTES_MAX << 20;
    let file = files::if_present(File::open(path).on_file("read", path))?
        .ok_or_else(|| ParamError::Missing(path.to_owned()))?;

    let mut bytes = Vec::new();
    file.take(bytes_max + 1).read_to_end(&mut bytes).on_file("read", path)?;

    if bytes.len() as u64 > bytes_max {
        return Err(ParamError::TooLarge(path.to_owned()));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Applies the statements of `text`, the content of the file at `path`, to `settings`.
pub(crate) fn parse(
    path: &Path,
    text: &str,
    kind: FileKind,
    mut settings: Settings,
) -> Result<Parsed<Settings>, ParamError> {
    let file: Arc<Path> = path.into();
    let invalid = |error: SyntaxError| ParamError::Invalid {
        at: Location { file: file.clone(), line: error.line },
        problem: error.text,
    };
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut cursor = Cursor::new(&text);
    let mut notices = Notices::default();

    if let Some((before, _)) = text.split_once('\0') {
        let text = "The file has NUL bytes, as UTF-16 does. Save it as UTF-8.".to_owned();
        return Err(invalid(SyntaxError { line: before.split('\n').count(), text }));
    }
    while cursor.next_statement() {
        let at = Location { file: file.clone(), line: cursor.line() };
        read_statement(&mut cursor, at, kind, &mut settings, &mut notices).map_err(invalid)?;
    }
    Ok(Parsed { params: settings, masked_text: mask_secrets(&text), notices: notices.messages })
}

fn read_statement(
    cursor: &mut Cursor<'_>,
    at: Location,
    kind: FileKind,
    settings: &mut Settings,
    notices: &mut Notices,
) -> Result<(), SyntaxError> {
    let word = cursor.peek().unwrap_or_default();

    if word.eq_ignore_ascii_case("COMMENT") {
        cursor.skip_line();
        return Ok(());
    }
    let (name, parameter) = catalogue::find(word).ok_or_else(|| unknown(cursor, word, kind))?;
    cursor.skip_token();

    if !parameter.files.contains(&kind) {
        let homes: Vec<_> = parameter.files.iter().map(|kind| kind.title()).collect();
        return Err(cursor.error(format_args!(
            "{name} belongs in {}, not in {}. Move or remove it.",
            homes.join(" or "),
            kind.title()
        )));
    }
    let mut statement = Statement { name, at, cursor, kind, notices };

    match parameter.support {
        Support::Works { read, usage, .. } => {
            read(settings, &mut statement).map_err(|error| with_usage(error, usage))?;
            if !usage.ends_with(';') {
                statement.cursor.finish().map_err(|error| with_usage(error, usage))?;
            }
            Ok(())
        }
        Support::Ignored(reason) => {
            statement.ignored(name, reason);
            statement.skip_options()?;
            statement.cursor.finish()
        }
        Support::Refused(remedy) => Err(statement.unsupported(name, remedy)),
    }
}

/// The cursor knows what it expected, but only the catalogue knows the remedy.
fn with_usage(mut error: SyntaxError, usage: &str) -> SyntaxError {
    if error.text.starts_with("Expected") && !error.text.ends_with('?') {
        error.text = format!("{} Write: {usage}", error.text);
    }
    error
}

fn unknown(cursor: &Cursor<'_>, word: &str, kind: FileKind) -> SyntaxError {
    let like_keyword = !word.is_empty() && word.chars().all(|c| c.is_alphabetic() || c == '_');
    let meant = closest(word, catalogue::names(kind));
    let shown = cursor.shown(word).filter(|_| like_keyword || meant.is_some());

    cursor.error_ahead(match (shown, meant) {
        (Some(word), Some(meant)) => format!("{word} is not a parameter. Did you mean {meant}?"),
        (Some(word), None) => format!(
            "{word} is not a parameter that OpenGG knows. Correct it, or put -- before it if the \
             line is a comment."
        ),
        (None, _) => "The line does not start with a parameter. Put -- before a comment, and & \
                      at the end of a line that goes on in the next."
            .to_owned(),
    })
}
