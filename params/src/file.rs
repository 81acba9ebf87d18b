//! Reads a parameter file statement by statement, and does with each what the catalogue says.

use std::collections::HashSet;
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
use crate::login::LOGIN_KEYWORDS;
use crate::manager::ManagerParams;
use crate::secrets::mask_secrets;
use crate::suggest::did_you_mean;
use crate::switches::SwitchSettings;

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
    pub switches: SwitchSettings,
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
    pub fn ignored(&mut self, what: &str, reason: &str) {
        if self.notices.given.insert(what.to_owned()) {
            self.notices.messages.push(no_effect(&self.at, what, reason));
        }
    }

    /// Keeps the group from starting, for something that GoldenGate would take. Reading goes on.
    pub fn refuse(&mut self, error: SyntaxError) {
        self.notices.refused.push(error.unsupported());
    }

    /// Where the next token stands.
    pub fn here(&self) -> Location {
        Location { line: self.cursor.line(), ..self.at.clone() }
    }

    /// Passes over the options of a parameter that has no effect. One that does have an effect
    /// must not vanish with them because a line break is missing.
    fn skip_options(&mut self) -> Result<(), SyntaxError> {
        while !self.cursor.is_done() {
            let next = self.cursor.peek().and_then(|word| catalogue::find(word, self.kind));

            if let Some((name, parameter)) = next
                && parameter.files.contains(&self.kind)
                && !matches!(parameter.support, Support::Ignored)
            {
                return Err(self.cursor.error_ahead(format_args!(
                    "{name} stands among the options of {}. Start a new line for it, with no & \
                     on the line before.",
                    self.name
                )));
            }
            if self.cursor.accept_any(LOGIN_KEYWORDS).is_some() {
                self.cursor.conceal();
                self.cursor.value("the rest of the login", LOGIN_KEYWORDS)?;
            } else {
                self.cursor.skip_token();
            }
        }
        Ok(())
    }

    /// Passes over options, each of which must be one of the `harmless`.
    fn skip_listed_options(&mut self, harmless: &str, reason: &str) -> Result<(), SyntaxError> {
        while !self.cursor.is_done() {
            let mut options = harmless.split(' ');

            let Some(option) = options.find(|it| self.cursor.accept(it.trim_end_matches('=')))
            else {
                let option = self.cursor.peek().and_then(|word| self.cursor.shown(word));
                return Err(self.cursor.error_ahead(format_args!(
                    "{} {} is not supported, and could change what is replicated. Remove it if \
                     you do not depend on it.",
                    self.name,
                    option.as_deref().unwrap_or("with this option")
                )));
            };
            self.ignored(&format!("{} {}", self.name, option.trim_end_matches('=')), reason);

            if option.ends_with('=') && self.cursor.accept_symbol('(') {
                while !self.cursor.accept_symbol(')') {
                    self.cursor.word("a closing parenthesis")?;
                }
            } else if option.ends_with('=') {
                self.cursor.word("a value")?;
            }
        }
        Ok(())
    }
}

pub(crate) fn no_effect(at: &Location, what: &str, reason: &str) -> Message {
    Message::info(Code::PARAMETER_IGNORED, format_args!("{at}: {what} has no effect. {reason}"))
}

#[derive(Default)]
struct Notices {
    messages: Vec<Message>,
    given: HashSet<String>,
    refused: Vec<SyntaxError>,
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
    let mut text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let mut cursor = Cursor::new(&text);
    let mut notices = Notices::default();

    if let Some((before, _)) = text.split_once('\0') {
        let text = "The file has NUL bytes, as UTF-16 does. Save it as UTF-8.".to_owned();
        return Err(invalid(SyntaxError {
            line: before.split('\n').count(),
            text,
            is_unsupported: false,
        }));
    }
    while cursor.next_statement() {
        let at = Location { file: file.clone(), line: cursor.line() };
        let outcome = read_statement(&mut cursor, at, kind, &mut settings, &mut notices);
        notices.refused.drain(..).next().map_or(outcome, Err).map_err(invalid)?;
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
    let (name, parameter) =
        catalogue::find(word, kind).ok_or_else(|| unknown(*cursor, word, kind, settings))?;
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
        Support::Works { syntax, read } if syntax.ends_with(';') => {
            read(settings, &mut statement).map_err(|error| with_syntax(error, syntax))
        }
        Support::Works { syntax, read } => read(settings, &mut statement)
            .and_then(|()| cursor.finish())
            .map_err(|error| with_syntax(error, syntax)),
        Support::Ignored => {
            statement.ignored(name, parameter.about);
            statement.skip_options().and_then(|()| finish_ignored(cursor))
        }
        Support::IgnoredOptions(harmless) => statement
            .skip_listed_options(harmless, parameter.about)
            .and_then(|()| finish_ignored(cursor)),
        Support::Refused => {
            Err(cursor.error(format_args!("{name} is not supported. {}", parameter.about)))
        }
    }
}

fn finish_ignored(cursor: &mut Cursor<'_>) -> Result<(), SyntaxError> {
    let problem = "The line goes on after a semicolon. Start a new line for the next parameter.";
    cursor.finish().map_err(|_| cursor.error(problem))
}

/// The cursor knows what it expected, but only the catalogue knows the remedy.
fn with_syntax(mut error: SyntaxError, syntax: &str) -> SyntaxError {
    if error.text.starts_with("Expected") && !error.text.ends_with('?') {
        error.text = format!("{} Write: {syntax}", error.text);
    }
    error
}

/// Names the word only if it looks like a keyword, as it may be part of a broken login.
fn unknown(mut cursor: Cursor<'_>, word: &str, kind: FileKind, settings: &Settings) -> SyntaxError {
    if let Err(error) = cursor.check_encoding(word) {
        return error;
    }
    let mut remedy = did_you_mean(word, catalogue::names(kind));

    if remedy.is_empty() && settings.group.may_lack_password() {
        cursor.conceal();
    }
    let like_keyword = !word.is_empty() && word.chars().all(|c| c.is_alphabetic() || c == '_');
    let cause = match cursor.shown(word).filter(|_| like_keyword) {
        Some(word) => format!("{word} is not a parameter that OpenGG knows."),
        None => "The line does not start with a parameter.".to_owned(),
    };
    if remedy.is_empty() {
        remedy += " Put -- before a comment, and & at the end of a line that goes on in the next.";
    }
    cursor.error(cause + &remedy)
}
