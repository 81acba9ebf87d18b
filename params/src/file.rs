//! Reads a parameter file statement by statement. After a fault it goes on with the next statement,
//! so that one reading finds them all.

use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;

use ogg_core::message::{Code, Message};

use crate::catalogue::{self, Entry, FileKind};
use crate::clauses::ClauseSettings;
use crate::cursor::Cursor;
use crate::ddl::DdlParams;
use crate::error::{Location, ParamError, SyntaxError};
use crate::error_rules::ErrorRules;
use crate::finding::{Class, FINDINGS_MAX, Finding};
use crate::globals::Globals;
use crate::groups::GroupSettings;
use crate::login::LOGIN_KEYWORDS;
use crate::manager::ManagerParams;
use crate::process::ProcessParams;
pub(crate) use crate::statement::Statement;
use crate::statement::{Notes, no_effect, unknown_opposite};
use crate::suggest::{closest, did_you_mean};
use crate::switches::SwitchSettings;
use crate::text::{Expanded, Source};

/// A file that was read without an error.
#[derive(Debug, Clone)]
pub struct Parsed<T> {
    pub params: T,
    /// The file and those that it includes, with `******` for each password, fit for a report.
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
    pub clauses: ClauseSettings,
    pub errors: ErrorRules,
    pub ddl: DdlParams,
    pub process: ProcessParams,
    pub manager: ManagerParams,
    pub globals: Globals,
}

pub(crate) struct Reading {
    pub settings: Settings,
    pub text: Expanded,
    /// In the order of the text.
    pub findings: Vec<Finding>,
    /// The parameters in it that work.
    pub working: BTreeSet<&'static str>,
    pub outline: Vec<Outlined>,
}

/// A statement, whether or not it could be read.
pub(crate) struct Outlined {
    pub entry: Option<&'static Entry>,
    pub clauses: Vec<&'static str>,
    /// In the expanded text.
    pub place: Range<usize>,
}

impl Reading {
    /// Fails with the first error.
    pub fn parsed(self) -> Result<Parsed<Settings>, ParamError> {
        let Self { settings, text, findings, .. } = self;

        if let Some(error) = findings.iter().find(|finding| finding.class.is_error()) {
            let at = error.at.clone().unwrap_or_else(|| text.locate(0));
            return Err(ParamError::Invalid { at, problem: error.text.clone() });
        }
        let notices = findings.iter().map(|it| Message::info(Code::PARAMETER_IGNORED, it));
        Ok(Parsed { params: settings, masked_text: text.masked(), notices: notices.collect() })
    }
}

pub(crate) fn read(source: Source, kind: FileKind, settings: Settings) -> Reading {
    read_expanded(Expanded::new(source), kind, settings)
}

pub(crate) fn read_expanded(mut text: Expanded, kind: FileKind, mut settings: Settings) -> Reading {
    settings.process.environment = mem::take(&mut text.environment);

    if kind.is_group() {
        settings.globals.quotes = Globals::quotes_for(&text.sources[0].path);
    }
    let findings = mem::take(&mut text.findings);
    let mut reader = Reader {
        text: &text,
        kind,
        settings,
        notes: Notes::default(),
        findings,
        outline: Vec::new(),
        invalid_count: 0,
        follows_broken_login: false,
    };
    let mut cursor = Cursor::new(text.as_str());

    while reader.invalid_count < FINDINGS_MAX && cursor.next_statement() {
        reader.statement(&mut cursor);
    }
    let Reader { mut settings, notes, mut findings, outline, .. } = reader;
    findings.sort_by_key(|(order, _)| *order);

    let idle_switch = settings.switches.idle.take().map(|(switch, at)| {
        let reason = "It holds for the TABLE and MAP statements below it, so move it above them.";
        no_effect(&at, switch, reason)
    });
    let findings = findings.into_iter().map(|(_, finding)| finding).chain(idle_switch).collect();
    Reading { settings, text, findings, working: notes.working, outline }
}

struct Reader<'a> {
    text: &'a Expanded,
    kind: FileKind,
    settings: Settings,
    notes: Notes,
    /// Each with its place in the text.
    findings: Vec<(usize, Finding)>,
    outline: Vec<Outlined>,
    invalid_count: usize,
    follows_broken_login: bool,
}

impl Reader<'_> {
    fn statement(&mut self, cursor: &mut Cursor<'_>) {
        let (start, word) = (*cursor, cursor.peek().unwrap_or_default());

        if word.eq_ignore_ascii_case("COMMENT") {
            return cursor.skip_line();
        }
        let at = self.text.locate(cursor.rest().len());
        let entry = catalogue::find(word, self.kind);

        let error = match entry {
            Some(entry) => self.known(entry, at.clone(), cursor).err(),
            None => Some(self.unknown(cursor, word)),
        };
        let conceals = cursor.conceals();
        self.follows_broken_login = conceals && error.is_some();

        if error.is_some() {
            let meant = || catalogue::find(closest(word, catalogue::names(self.kind))?, self.kind);
            let is_spanning = entry.or_else(meant).is_some_and(Entry::spans_lines);
            *cursor = end_of_statement(if is_spanning { start } else { *cursor }, is_spanning);
        }
        let errors: Vec<_> = self.notes.faults.drain(..).take(FINDINGS_MAX).chain(error).collect();
        let place = self.offset(start.rest().len())..self.offset(cursor.rest().len());

        let clauses = mem::take(&mut self.notes.clauses);
        let end = self.end_without_gap(cursor);
        self.outline.push(Outlined { entry, clauses, place: place.start..end });

        if let (Some(entry), [_, ..]) = (entry, &errors[..]) {
            self.settings.group.make_up_for(&entry.name, &at);
        }
        self.findings.extend(self.notes.notices.drain(..).map(|notice| (place.start, notice)));

        if !self.text.has_gap(place) {
            errors.into_iter().for_each(|error| self.report(error, conceals));
        }
    }

    fn known(
        &mut self,
        entry: &'static Entry,
        at: Location,
        cursor: &mut Cursor<'_>,
    ) -> Result<(), SyntaxError> {
        let (kind, text, notes) = (self.kind, self.text, &mut self.notes);
        let quotes = self.settings.globals.quotes;
        cursor.skip_token();
        Statement { name: &entry.name, at, cursor, kind, quotes, text, notes }
            .read(entry, &mut self.settings)
    }

    /// Names the word only if it looks like a keyword, as it may be part of a broken login.
    fn unknown(&self, cursor: &mut Cursor<'_>, word: &str) -> SyntaxError {
        if let Some(switch) = catalogue::opposite(None, word, self.kind) {
            return unknown_opposite(cursor, word, switch);
        }
        let mut remedy = did_you_mean(word, catalogue::names(self.kind));
        let like_keyword = word.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && word.chars().all(|c| c.is_alphabetic() || c == '_');
        let may_be_password =
            self.follows_broken_login || self.settings.group.login.may_lack_password();

        if !like_keyword || (remedy.is_empty() && may_be_password) {
            cursor.conceal();
        }
        let cause = match cursor.shown(word) {
            Some(word) => format!("{word} is not a parameter that OpenGG knows."),
            None => "The line does not start with a parameter.".to_owned(),
        };
        if closest(word, LOGIN_KEYWORDS.iter().copied()).is_some() {
            cursor.conceal();
        }
        if remedy.is_empty() {
            remedy +=
                " Put -- before a comment, and & at the end of a line that goes on in the next.";
        }
        // GoldenGate has unlisted parameters, whose names start with an underscore.
        let error =
            SyntaxError { is_unsupported: word.starts_with('_'), ..cursor.error(cause + &remedy) };
        cursor.check_encoding(word).err().unwrap_or(error)
    }

    fn report(&mut self, error: SyntaxError, conceals: bool) {
        let class = if error.is_unsupported { Class::MustChange } else { Class::Invalid };
        let finding = Finding::new(class, self.text.locate(error.bytes_left), error.text);

        self.invalid_count += usize::from(class == Class::Invalid);
        self.findings.push((self.offset(error.bytes_left), Finding { conceals, ..finding }));
    }

    /// The comments after a statement's semicolon have been passed over too, but are no part of it.
    fn end_without_gap(&self, cursor: &Cursor<'_>) -> usize {
        let (last, end) = (self.offset(cursor.left_at_taken), self.offset(cursor.rest().len()));
        let gap = self.text.as_str()[last..end].strip_prefix(';');
        let is_empty = |gap: &&str| !Cursor::new(gap).next_statement();

        end - gap.filter(is_empty).map_or(0, str::len)
    }

    fn offset(&self, bytes_left: usize) -> usize {
        self.text.as_str().len() - bytes_left
    }
}

/// Where reading goes on after a fault. A TABLE or MAP that lacks its semicolon ends at the next.
fn end_of_statement(mut cursor: Cursor<'_>, is_spanning: bool) -> Cursor<'_> {
    loop {
        while !cursor.is_done() {
            cursor.skip_token();
        }
        let mut next = cursor;

        if !is_spanning {
            cursor.skip_line();
            return cursor;
        }
        if cursor.rest().starts_with(';') || !next.next_statement() {
            return cursor;
        }
        let mut ahead = next;

        if ahead.accept_any(&["TABLE", "MAP"]).is_some() && ahead.peek().is_some() {
            return cursor;
        }
        cursor = next;
    }
}
