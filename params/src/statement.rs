//! One statement, and what the catalogue has done with it.

use std::collections::{BTreeSet, HashSet};

use ogg_expression::Quotes;

use crate::catalogue::{self, Entry, FileKind, Support, usage};
use crate::cursor::Cursor;
use crate::error::{Location, SyntaxError};
use crate::file::Settings;
use crate::finding::{Class, Finding};
use crate::suggest::did_you_mean;
use crate::text::Expanded;

/// The parameter that is being read. The cursor stands after its name.
pub(crate) struct Statement<'r, 'text> {
    pub name: &'static str,
    pub at: Location,
    pub cursor: &'r mut Cursor<'text>,
    pub kind: FileKind,
    pub quotes: Quotes,
    pub text: &'r Expanded,
    pub notes: &'r mut Notes,
}

/// What reading has to say so far, besides the errors that end a statement.
#[derive(Default)]
pub(crate) struct Notes {
    pub notices: Vec<Finding>,
    /// The errors that reading went on after.
    pub faults: Vec<SyntaxError>,
    pub working: BTreeSet<&'static str>,
    /// The clauses, actions and working options of the statement that is being read.
    pub clauses: Vec<&'static str>,
    noticed: HashSet<String>,
}

pub(crate) fn no_effect(at: &Location, what: &str, reason: &str) -> Finding {
    Finding::new(Class::NoEffect, at.clone(), format_args!("{what} has no effect. {reason}"))
}

/// For the next `word`, which turns `switch` around. Nobody has judged what that does to the data.
pub(crate) fn unknown_opposite(cursor: &Cursor<'_>, word: &str, switch: &Entry) -> SyntaxError {
    let problem = format!(
        "{} is not supported. Remove it if you can do without the opposite of {}.",
        word.to_ascii_uppercase(),
        switch.written()
    );
    cursor.error_ahead(problem).unsupported()
}

impl Statement<'_, '_> {
    /// Tells the operator, once for the file, that `what` has no effect.
    pub fn ignored(&mut self, what: &str, reason: &str) {
        if self.notes.noticed.insert(what.to_owned()) {
            self.notes.notices.push(no_effect(&self.at, what, reason));
        }
    }

    /// Keeps the group from starting, for something that GoldenGate would take. Reading goes on.
    pub fn refuse(&mut self, error: SyntaxError) {
        self.notes.faults.push(error.unsupported());
    }

    /// Where the next token stands.
    pub fn here(&self) -> Location {
        self.text.locate(self.cursor.rest().len())
    }

    /// Reads the rest of the statement that `entry` is for.
    pub fn read(
        &mut self,
        entry: &'static Entry,
        settings: &mut Settings,
    ) -> Result<(), SyntaxError> {
        self.read_to_end(entry, settings).map_err(|error| match self.cursor.peek() {
            // GoldenGate has unlisted options, whose names start with an underscore.
            Some(word) if word.starts_with('_') && !entry.spans_lines() => error.unsupported(),
            _ => error,
        })
    }

    fn read_to_end(
        &mut self,
        entry: &'static Entry,
        settings: &mut Settings,
    ) -> Result<(), SyntaxError> {
        self.arguments(entry, settings)?;

        if entry.spans_lines() {
            return Ok(());
        }
        if self.kind == FileKind::Replicat && self.cursor.accept("THREADS") {
            self.refuse(self.cursor.error("A Replicat has no threads to choose. Remove THREADS."));
            usage::take("(list)", self.cursor)?;
        }
        let has_semicolon = self.cursor.accept_symbol(';');

        self.cursor.finish().map_err(|error| match self.swallowed() {
            _ if has_semicolon && !self.cursor.conceals() => self.cursor.error_ahead(
                "The line goes on after a semicolon. Start a new line for the next parameter.",
            ),
            Some(swallowed) => swallowed,
            None => with_syntax(error, &entry.syntax()),
        })
    }

    fn arguments(
        &mut self,
        entry: &'static Entry,
        settings: &mut Settings,
    ) -> Result<(), SyntaxError> {
        self.name = &entry.name;

        if !entry.files.contains(&self.kind) {
            let homes: Vec<_> = entry.files.iter().map(|kind| kind.title()).collect();
            let error = self.cursor.error(format_args!(
                "{} belongs in {}, not in {}. Move or remove it.",
                entry.written(),
                homes.join(" or "),
                self.kind.title()
            ));
            // Sites copy switches and tuning between their groups' files. The syntax is sound.
            let is_copied = self.kind.is_group()
                && entry.files.iter().any(|kind| kind.is_group())
                && entry.names_nothing();

            return Err(SyntaxError { is_unsupported: is_copied, ..error });
        }
        let outcome = match entry.support {
            Support::Works { read, syntax } => {
                self.cursor.span_options(syntax);
                read(settings, self).map(|()| _ = self.notes.working.insert(self.name))
            }
            Support::Ignored { arguments } => {
                self.ignored(&entry.written(), entry.about);
                self.pass_over(arguments, true)
            }
            Support::Refused { arguments } => {
                let problem = format!("{} is not supported. {}", entry.written(), entry.about);
                self.refuse(self.cursor.error(problem));
                self.pass_over(arguments, false)
            }
            Support::Options => return self.options(settings),
        };
        outcome.map_err(|error| with_syntax(error, &entry.syntax()))
    }

    fn options(&mut self, settings: &mut Settings) -> Result<(), SyntaxError> {
        let parameter = self.name;

        loop {
            let Some(word) = self.cursor.peek() else {
                return Err(self.cursor.expected(&format!("an option of {parameter}")));
            };
            let Some(option) = catalogue::find(&format!("{parameter}.{word}"), self.kind) else {
                self.name = parameter;
                return Err(self.swallowed().unwrap_or_else(|| self.unknown_option(word)));
            };
            if matches!(option.support, Support::Works { .. }) {
                self.notes.clauses.extend(option.name.rsplit('.').next());
            }
            self.cursor.skip_token();
            self.arguments(option, settings)?;

            if self.cursor.is_done() {
                return Ok(());
            }
        }
    }

    fn unknown_option(&self, word: &str) -> SyntaxError {
        if let Some(switch) = catalogue::opposite(Some(self.name), word, self.kind) {
            return unknown_opposite(self.cursor, word, switch);
        }
        let shown = self.cursor.shown(word).unwrap_or_else(|| "This".to_owned());
        let problem = format!("{shown} is not an option of {} that OpenGG knows.", self.name);

        self.cursor.error_ahead(match did_you_mean(word, catalogue::options_of(self.name)) {
            meant if !meant.is_empty() && !word.starts_with('_') => problem + &meant,
            _ => problem + " Remove it if you do not depend on it.",
        })
    }

    /// Takes the arguments of a parameter that OpenGG does not act on. Where the file may still run,
    /// no parameter that does act must vanish among them because a line break is missing.
    fn pass_over(&mut self, arguments: &'static str, may_run: bool) -> Result<(), SyntaxError> {
        self.cursor.span_options(arguments);

        if let Some(arguments) = arguments.strip_suffix(';') {
            self.cursor.span_lines();
            usage::take(arguments, self.cursor)?;

            let unended = format!("{} must end with a semicolon. Add one.", self.name);
            return self.cursor.accept_symbol(';').then_some(()).ok_or(self.cursor.error(unended));
        }
        if may_run && ["text", "[text]"].contains(&arguments) && !self.cursor.is_done() {
            while !self.cursor.is_done() {
                self.swallowed().map_or(Ok(()), Err)?;
                self.cursor.skip_token();
            }
            return Ok(());
        }
        usage::take(arguments, self.cursor)
    }

    /// The error if the next word starts a statement that matters.
    fn swallowed(&self) -> Option<SyntaxError> {
        let next = catalogue::find(self.cursor.peek()?, self.kind)?;
        let matters = next.files.contains(&self.kind)
            && !matches!(next.support, Support::Ignored { .. })
            && !self.cursor.conceals();

        matters.then(|| {
            self.cursor.error_ahead(format_args!(
                "{} stands among the options of {}. Start a new line for it, with no & on the \
                 line before.",
                next.name, self.name
            ))
        })
    }
}

/// The cursor knows what it expected, but only the catalogue knows the remedy.
pub(crate) fn with_syntax(mut error: SyntaxError, syntax: &str) -> SyntaxError {
    const LEAD: &str = " Write: ";
    let has_remedy = error.text.ends_with('?') || error.text.contains(LEAD);

    if error.text.starts_with("Expected") && !has_remedy {
        error.text.extend([LEAD, syntax]);
    }
    error
}
