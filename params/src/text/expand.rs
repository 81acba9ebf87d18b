//! Expands macros, included files and `?NAME` variables, in one pass and in the file's order.
//!
//! INCLUDE, OBEY, SETENV and MACROCHAR act when their line has been expanded, and stay in the text
//! for the parser to check. What cannot be expanded is reported once and leaves a *gap*, and the
//! parser says nothing more about a statement that has one.

use std::collections::HashMap;
use std::env;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use ogg_core::login::Secret;

use super::macros::{self, Macro};
use super::scan::{Kind, Scanner, Token, is_in_word};
use super::{Expanded, Source, Text, directives};
use crate::cursor::{Cursor, is_blank};
use crate::error::{Location, ParamError};
use crate::finding::{Class, FINDINGS_MAX, Finding};
use crate::suggest::closest;

/// Of macros and included files within each other.
const DEPTH_MAX: usize = 32;
const EXPANDED_MEGABYTES_MAX: usize = 32;

/// What each expansion counts for besides its text, so that empty ones are bounded too.
const EXPANSION_BYTES: usize = 128;

/// The statements that run over several lines, up to a semicolon.
const SPANNING: [&str; 4] = ["TABLE", "MAP", "SEQUENCE", "COLMATCH"];
const DIRECTIVES: [&str; 4] = ["INCLUDE", "OBEY", "SETENV", "MACROCHAR"];

/// Expansion has been given up, and a finding says why.
struct Stopped;

/// A piece of a file that is being expanded, and what the parameters in it stand for.
#[derive(Clone, Copy)]
struct Scope<'a> {
    file: usize,
    call: Option<&'a Call<'a>>,
}

struct Call<'a> {
    called: &'a Macro,
    arguments: Vec<Range<usize>>,
    caller: Scope<'a>,
    /// Of the outermost call.
    at: Arc<Location>,
}

impl Scope<'_> {
    fn used_at(self) -> Option<Arc<Location>> {
        self.call.map(|call| call.at.clone())
    }
}

/// The statement that the text so far ends in.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Nothing,
    Spanning,
    /// With where it starts in the expanded text.
    Directive(usize),
    Other,
}

pub(super) struct Expander {
    out: Expanded,
    macros: HashMap<String, Rc<Macro>>,
    variables: HashMap<String, Text>,
    files_by_path: HashMap<PathBuf, usize>,
    open_files: Vec<usize>,
    mark: char,
    within: Within,
    is_continued: bool,
    follows_password: bool,
    /// A file could not be included, and may have defined any macro.
    lacks_file: bool,
    depth: usize,
    spent_bytes: usize,
}

pub(super) fn expand(source: Source) -> Expanded {
    let mut expander = Expander {
        files_by_path: HashMap::from([(identity(&source.path), 0)]),
        out: Expanded { sources: vec![Arc::new(source)], ..Expanded::default() },
        macros: HashMap::new(),
        variables: HashMap::new(),
        open_files: Vec::new(),
        mark: '#',
        within: Within::Nothing,
        is_continued: false,
        follows_password: false,
        lacks_file: false,
        depth: 0,
        spent_bytes: 0,
    };
    if expander.file(0).is_err() {
        let Expanded { text, findings, gaps, .. } = &mut expander.out;
        (*text, *gaps) = Default::default();
        findings.iter_mut().for_each(|(order, _)| *order = 0);
    }
    expander.out
}

impl Expander {
    fn file(&mut self, file: usize) -> Result<(), Stopped> {
        let (source, scope) = (self.out.sources[file].clone(), Scope { file, call: None });

        if let Some(offset) = source.text.find('\0') {
            let text = "The file has NUL bytes, as UTF-16 does. Save it as UTF-8.";
            return Err(self.stop(self.locate(scope, offset), text));
        }
        self.open_files.push(file);
        self.range(scope, 0..source.text.len())?;
        self.open_files.pop();
        Ok(())
    }

    fn range(&mut self, scope: Scope<'_>, range: Range<usize>) -> Result<(), Stopped> {
        self.spend(range.len(), scope, range.start)?;
        let source = self.out.sources[scope.file].clone();
        let mut scanner = Scanner::new(&source.text, range.clone());
        let mut copied = range.start;

        while let Some(token) = scanner.next() {
            let word = scanner.text_of(token);
            let is = |keyword: &&str| keyword.eq_ignore_ascii_case(word);
            let is_first = self.within == Within::Nothing;
            let may_expand = word.starts_with([self.mark, '?']) || (is_first && is(&"MACRO"));

            if may_expand {
                self.copy(scope, copied..token.start);
                copied = token.start;

                if self.substitute(scope, &mut scanner, token)? {
                    copied = scanner.at;
                    continue;
                }
            }
            match token.kind {
                Kind::Continuation => self.is_continued = true,
                Kind::LineEnd if self.is_continued => {
                    let next_line = scanner.rest().trim_start_matches(is_blank);
                    self.is_continued = next_line.starts_with("--");
                }
                Kind::LineEnd if self.within == Within::Spanning => {}
                Kind::Quoted if self.within == Within::Spanning => scanner.close_quote(token),
                Kind::LineEnd => {
                    if let Within::Directive(start) = self.within {
                        self.copy(scope, copied..token.end);
                        copied = token.end;
                        self.carry_out(start)?;
                    }
                    self.within = Within::Nothing;
                }
                Kind::Symbol(';') if self.within == Within::Spanning => {
                    self.within = Within::Nothing;
                }
                Kind::Symbol(';' | ',') => {}
                _ if !is_first => {}
                _ if is(&"COMMENT") => scanner.skip_line(),
                _ if SPANNING.iter().any(is) => self.within = Within::Spanning,
                _ if DIRECTIVES.iter().any(is) => {
                    self.within = Within::Directive(self.out.text.len() + token.start - copied);
                }
                _ => self.within = Within::Other,
            }
            if !matches!(token.kind, Kind::Continuation | Kind::LineEnd) {
                self.follows_password = is(&"PASSWORD");
            }
        }
        self.copy(scope, copied..range.end);
        Ok(())
    }

    /// Expands what starts with `token`. False if that is ordinary text, to be copied.
    fn substitute(
        &mut self,
        scope: Scope<'_>,
        scanner: &mut Scanner<'_>,
        token: Token,
    ) -> Result<bool, Stopped> {
        if token.kind == Kind::Word {
            return self.define(scope, scanner).map(|()| true);
        }
        let mut after = scanner.clone();
        let Some(name) = after.attached_word() else { return Ok(false) };
        let before = &self.out.sources[scope.file].text[..token.start];
        let starts_name = scanner.follows_gap(token) || before.ends_with('.');
        let starts_folder = before.ends_with('/') && !after.rest().starts_with('=');

        if token.kind == Kind::Symbol(self.mark) {
            let key = name.to_uppercase();
            let argument =
                |call: &Call<'_>| Some(call.arguments[*call.called.parameters.get(&key)?].clone());
            if let Some((call, argument)) = scope.call.and_then(|it| Some((it, argument(it)?))) {
                self.range(call.caller, argument)?;
            } else if before.ends_with(is_in_word) {
                return Ok(false);
            } else if let Some(called) = self.macros.get(&key).cloned() {
                self.call(scope, &mut after, token.start, &called)?;
            } else if starts_name && !self.follows_password {
                self.unknown_macro(scope, &mut after, token.start, name)?;
            } else {
                return Ok(false);
            }
        } else if (starts_name || starts_folder) && !name.starts_with(|c: char| c.is_numeric()) {
            self.variable(scope, token.start..after.at, name)?;
        } else {
            return Ok(false);
        }
        scanner.at = after.at;
        Ok(true)
    }

    fn define(&mut self, scope: Scope<'_>, scanner: &mut Scanner<'_>) -> Result<(), Stopped> {
        match macros::definition(scanner, scope.file, self.mark) {
            Ok((name, defined)) => _ = self.macros.insert(name, Rc::new(defined)),
            Err((offset, text)) => {
                self.report(Class::Invalid, self.locate(scope, offset), text)?;
                self.lacks_file = true;
                macros::body(scanner);
            }
        }
        Ok(())
    }

    fn call(
        &mut self,
        caller: Scope<'_>,
        scanner: &mut Scanner<'_>,
        start: usize,
        called: &Macro,
    ) -> Result<(), Stopped> {
        let (at, name) = (self.locate(caller, start), start..scanner.at);
        let arguments = self.arguments(caller, scanner)?;
        let (wanted, given) = (called.parameters.len(), arguments.len());

        if given != wanted {
            self.leave_gap(caller, name);
            let text = format!(
                "The macro takes {wanted} arguments, and is given {given}. Give each one, with \
                 braces around one that holds a comma."
            );
            return self.report(Class::Invalid, at, text);
        }
        self.descend(&at)?;
        let call = Call { called, arguments, caller, at: caller.used_at().unwrap_or(at.into()) };
        self.range(Scope { file: called.file, call: Some(&call) }, called.body.clone())?;
        self.depth -= 1;
        Ok(())
    }

    fn arguments(
        &mut self,
        scope: Scope<'_>,
        scanner: &mut Scanner<'_>,
    ) -> Result<Vec<Range<usize>>, Stopped> {
        macros::arguments(scanner)
            .map_err(|(offset, text)| self.stop(self.locate(scope, offset), text))
    }

    fn unknown_macro(
        &mut self,
        scope: Scope<'_>,
        scanner: &mut Scanner<'_>,
        start: usize,
        name: &str,
    ) -> Result<(), Stopped> {
        self.leave_gap(scope, start..scanner.at);
        self.arguments(scope, scanner)?;

        if self.lacks_file {
            return Ok(());
        }
        let remedy = match closest(name, self.macros.keys().take(FINDINGS_MAX).map(String::as_str))
        {
            Some(meant) => format!("Did you mean {}{}?", self.mark, meant.to_lowercase()),
            None => "Put its MACRO or INCLUDE above this line. A comment starts with --.".into(),
        };
        let text = format!("No macro {}{name} is defined. {remedy}", self.mark);
        self.report(Class::Invalid, self.locate(scope, start), text)
    }

    fn variable(
        &mut self,
        scope: Scope<'_>,
        written: Range<usize>,
        name: &str,
    ) -> Result<(), Stopped> {
        let (at, cost) = (self.locate(scope, written.start), self.out.text.cost());

        if let Some(value) = self.variables.get(name) {
            self.out.text.append(value, scope.used_at().unwrap_or(at.into()));
        } else if let Ok(value) = env::var(name) {
            self.out.text.push_foreign(&value, scope.file, written.start, scope.used_at());
        } else {
            self.leave_gap(scope, written);
            let text = match self.follows_password {
                true => "The password names a variable that is not set. Set it, or put the \
                         password in quotes if the ? is part of it."
                    .to_owned(),
                false => format!(
                    "The variable {name} is not set. Set it with SETENV above this line, or in \
                     Manager's environment."
                ),
            };
            return self.report(Class::MustChange, at, text);
        }
        self.follows_password = false;
        self.spend(self.out.text.cost() - cost, scope, written.start)
    }

    /// A directive that cannot be read is left for the parser to report.
    fn carry_out(&mut self, start: usize) -> Result<(), Stopped> {
        let line = self.out.text.slice(start..self.out.text.len());
        let has_gap = self.out.has_gap(start..self.out.text.len());
        let mut cursor = Cursor::new(line.as_str());
        self.within = Within::Nothing;
        self.out.carried_out.insert(self.out.locate(line.len()));

        match cursor.accept_any(&DIRECTIVES) {
            Some("MACROCHAR") => self.mark = directives::mark(&mut cursor).unwrap_or(self.mark),
            Some("SETENV") => {
                if let Ok(set) = directives::assignment(&mut cursor) {
                    let place =
                        line.len() - set.value_place.start..line.len() - set.value_place.end;
                    self.variables.insert(set.name.to_owned(), line.slice(place));
                    self.out.environment.push((set.name.to_owned(), Secret::new(set.value)));
                }
            }
            _ if has_gap => self.lacks_file = true,
            _ => {
                let at = self.out.locate(cursor.rest().len());

                if let Ok(name) = directives::file_name(&mut cursor) {
                    self.include(Path::new(&name), at)?;
                }
            }
        }
        Ok(())
    }

    fn include(&mut self, name: &Path, at: Location) -> Result<(), Stopped> {
        let file = match self.open(&directives::find(name, &self.out.sources[0].path)) {
            Ok(file) => file,
            Err(error) => {
                self.lacks_file = true;
                let text = match error {
                    ParamError::Missing(_) => format!(
                        "The file {} does not exist. Copy it there, or mend the path, which \
                         starts from the home.",
                        name.display()
                    ),
                    other => other.to_string(),
                };
                return self.report(Class::MustChange, at, text);
            }
        };
        if self.open_files.contains(&file) {
            let text = format!("{} would include itself. Remove this line.", name.display());
            return self.report(Class::Invalid, at, text);
        }
        self.descend(&at)?;
        self.spent_bytes += 8 * EXPANSION_BYTES;
        self.file(file)?;
        self.depth -= 1;
        Ok(())
    }

    fn open(&mut self, path: &Path) -> Result<usize, ParamError> {
        let identity = identity(path);

        if !self.files_by_path.contains_key(&identity) {
            self.out.sources.push(Source::read(path)?.into());
        }
        Ok(*self.files_by_path.entry(identity).or_insert(self.out.sources.len() - 1))
    }

    fn descend(&mut self, at: &Location) -> Result<(), Stopped> {
        self.depth += 1;

        if self.depth > DEPTH_MAX {
            let text = format!(
                "Macros and included files nest more than {DEPTH_MAX} deep here. Check that no \
                 macro calls itself."
            );
            return Err(self.stop(at.clone(), text));
        }
        Ok(())
    }

    fn spend(&mut self, bytes: usize, scope: Scope<'_>, offset: usize) -> Result<(), Stopped> {
        self.spent_bytes += bytes + EXPANSION_BYTES;

        if self.spent_bytes > EXPANDED_MEGABYTES_MAX << 20 {
            let text = format!(
                "The file expands to more than {EXPANDED_MEGABYTES_MAX} MB, the limit. Use \
                 wildcards, or fewer macros within macros."
            );
            return Err(self.stop(self.locate(scope, offset), text));
        }
        Ok(())
    }

    fn copy(&mut self, scope: Scope<'_>, range: Range<usize>) {
        let text = &self.out.sources[scope.file].text[range.clone()];
        self.out.text.push(text, scope.file, range.start, scope.used_at());
    }

    fn leave_gap(&mut self, scope: Scope<'_>, written: Range<usize>) {
        self.out.gaps.push(self.out.text.len());
        self.copy(scope, written);

        if self.within == Within::Nothing {
            self.within = Within::Other;
        }
    }

    fn locate(&self, scope: Scope<'_>, offset: usize) -> Location {
        self.out.sources[scope.file].locate(offset, scope.used_at())
    }

    fn report(&mut self, class: Class, at: Location, text: String) -> Result<(), Stopped> {
        self.out.findings.push((self.out.text.len(), Finding::new(class, at, text)));
        if self.out.findings.len() < FINDINGS_MAX { Ok(()) } else { Err(Stopped) }
    }

    fn stop(&mut self, at: Location, text: impl Into<String>) -> Stopped {
        _ = self.report(Class::Invalid, at, text.into());
        Stopped
    }
}

/// The same for every path to one file.
fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
