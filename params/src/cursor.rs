//! The scanner for statements and commands.
//!
//! It scans on demand, because where a token ends depends on what is wanted. A *word* (a keyword,
//! name or number) ends at any punctuation. A *value* (a URL, password or path) takes nearly
//! anything up to the next space. Blanks, comments, `&` continuations and the optional commas
//! between tokens are passed over. A cursor is `Copy`: to look ahead, scan with a copy.

use std::fmt::Display;
use std::str::FromStr;

use crate::catalogue;
use crate::error::SyntaxError;
use crate::secrets::mask_secrets;
use crate::suggest::did_you_mean;

const PUNCTUATION: [char; 5] = [',', ';', '(', ')', '='];
const SHOWN_CHARS_MAX: usize = 60;

#[derive(Debug, Clone, Copy)]
pub struct Cursor<'a> {
    /// Starts at a token, at the end of the statement, or at the end of the text.
    rest: &'a str,
    /// The length of `rest` before the last token was taken, which an error about it points to.
    pub(crate) left_at_taken: usize,
    spans_lines: bool,
    /// The statement's syntax. A line that starts with one of its options goes on with it.
    syntax: &'static str,
    follows_comma: bool,
    conceals: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self {
            rest: text,
            left_at_taken: text.len(),
            spans_lines: false,
            syntax: "",
            follows_comma: false,
            conceals: false,
        };
        cursor.skip_gap();
        cursor
    }

    /// Whether the statement has no more tokens.
    pub fn is_done(&self) -> bool {
        self.rest.is_empty() || self.rest.starts_with(['\n', ';'])
    }

    /// The text that is not scanned yet.
    pub fn rest(&self) -> &'a str {
        self.rest
    }

    /// The next word as it is written, with any quotes.
    pub fn peek(&self) -> Option<&'a str> {
        let mut quote = None;
        let ends_word = |&(at, c): &(usize, char)| {
            match quote {
                Some(open) if c == open => quote = None,
                Some(_) => return c == '\n',
                None if c == '"' || c == '\'' => quote = Some(c),
                None => {
                    let rest = &self.rest[at..];
                    return c.is_whitespace()
                        || PUNCTUATION.contains(&c)
                        || rest.starts_with("--")
                        || is_continuation(rest);
                }
            }
            false
        };
        let end = self.rest.char_indices().find(ends_word).map_or(self.rest.len(), |(at, _)| at);

        Some(self.rest[..end].trim_end()).filter(|word| !word.is_empty())
    }

    /// Takes the next word if it is `keyword`, in any letter case.
    pub fn accept(&mut self, keyword: &str) -> bool {
        self.accept_any(&[keyword]).is_some()
    }

    /// Takes the next word if it is one of `keywords`, and returns it as the list spells it.
    pub fn accept_any<'k>(&mut self, keywords: &[&'k str]) -> Option<&'k str> {
        let word = self.peek()?;
        let keyword = keywords.iter().find(|keyword| keyword.eq_ignore_ascii_case(word))?;
        self.take(word.len());
        Some(keyword)
    }

    /// Takes a parenthesis or an equals sign if it is next.
    pub fn accept_symbol(&mut self, symbol: char) -> bool {
        let found = self.rest.starts_with(symbol);
        if found {
            self.take(symbol.len_utf8());
        }
        found
    }

    /// Takes the next word, which must be one of `keywords`.
    pub fn keyword<'k>(&mut self, keywords: &[&'k str]) -> Result<&'k str, SyntaxError> {
        self.accept_any(keywords).ok_or_else(|| self.expected_one_of(keywords))
    }

    /// Like `keyword`, but `None` at the end of the statement. It suits a `while let` over options.
    pub fn option<'k>(&mut self, keywords: &[&'k str]) -> Result<Option<&'k str>, SyntaxError> {
        if self.is_done() { Ok(None) } else { self.keyword(keywords).map(Some) }
    }

    /// Takes the next word. `what` describes it for an error, as in "a group name".
    pub fn word(&mut self, what: &str) -> Result<&'a str, SyntaxError> {
        let word = self.peek().ok_or_else(|| self.expected(what))?;
        self.take(word.len());
        self.check_encoding(word)?;
        Ok(word)
    }

    /// Takes a word as a `GroupName`, a `TablePattern` or the like, whose own error is shown.
    pub fn parse<T: FromStr<Err: Display>>(&mut self, what: &str) -> Result<T, SyntaxError> {
        let word = self.word(what)?;
        self.convert(word, what)
    }

    /// Like `parse`, for a word that GoldenGate is less strict about.
    pub(crate) fn parse_supported<T: FromStr<Err: Display>>(
        &mut self,
        what: &str,
    ) -> Result<T, SyntaxError> {
        let word = self.word(what)?;
        self.convert(word, what).map_err(SyntaxError::unsupported)
    }

    /// Takes a value as a `TrailName` or the like, whose own error is shown.
    pub fn parse_value<T: FromStr<Err: Display>>(
        &mut self,
        what: &str,
        followers: &[&str],
    ) -> Result<T, SyntaxError> {
        let value = self.value(what, followers)?;
        self.convert(&value, what).map_err(SyntaxError::unsupported)
    }

    /// Takes a whole number that fits in `T`.
    pub fn number<T: FromStr>(&mut self, what: &str) -> Result<T, SyntaxError> {
        let word = self.peek().unwrap_or_default();
        let number = word.parse().map_err(|_| self.expected(what))?;
        self.take(word.len());
        Ok(number)
    }

    /// Takes a URL, password, path or other free text, and returns it without its quotes.
    ///
    /// In quotes, a quote is doubled. Without them it runs to the next space, less any `,`, `;`
    /// or `&` that closes it, or up to a comma that one of the keywords `followers` comes after.
    pub fn value(&mut self, what: &str, followers: &[&str]) -> Result<String, SyntaxError> {
        let Some(length) = value_length(self.rest, followers) else {
            return Err(self.error_ahead("A quote is never closed. Close it on the same line."));
        };
        if length == 0 {
            return Err(self.expected(what));
        }
        let written = self.take(length);
        self.check_encoding(written)?;

        Ok(match written.split_at_checked(1) {
            Some((quote @ ("\"" | "'"), inner)) => {
                inner[..inner.len() - 1].replace(&quote.repeat(2), quote)
            }
            _ => written.to_owned(),
        })
    }

    /// Checks that nothing but semicolons is left on the line.
    pub fn finish(&mut self) -> Result<(), SyntaxError> {
        while self.accept_symbol(';') {}

        if self.is_done() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// From here on errors quote nothing, since any word may be a misplaced password.
    pub fn conceal(&mut self) {
        self.conceals = true;
    }

    /// An error about the token that was taken last.
    pub fn error(&self, text: impl Display) -> SyntaxError {
        SyntaxError { bytes_left: self.left_at_taken, ..self.error_ahead(text) }
    }

    /// An error that says that the next token is not `what`.
    pub fn expected(&self, what: &str) -> SyntaxError {
        let symbol = self.rest.get(..1).unwrap_or_default();

        if self.is_done() {
            return self.error(format_args!("Expected {what}, but nothing follows."));
        }
        match self.shown(self.peek().unwrap_or(symbol)) {
            Some(found) => self.error_ahead(format_args!("Expected {what}, but found {found}.")),
            None => self.error_ahead(format_args!(
                "Expected {what}, but found other text, which is not shown in case it is a \
                 password."
            )),
        }
    }

    /// An error that says that the next token is none of `keywords`, and suggests the closest.
    pub fn expected_one_of(&self, keywords: &[&str]) -> SyntaxError {
        let choices = match keywords {
            [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
            _ => keywords.concat(),
        };
        let mut error = self.expected(&choices);
        let suggestion = self.peek().map(|word| did_you_mean(word, keywords.iter().copied()));
        error.text.extend(suggestion);
        error
    }

    /// `word` as an error may quote it, unless it could be a password or a part of one.
    pub fn shown(&self, word: &str) -> Option<String> {
        let like_login = word.replace(":\\", "").contains([':', '@', '\'']);
        let hidden = self.conceals || like_login || mask_secrets(word) != word;
        let mut shown: String = word.chars().take(SHOWN_CHARS_MAX).collect();

        if shown.len() < word.len() {
            shown.push_str("...");
        }
        (!hidden).then(|| shown.replace(char::is_control, "\u{fffd}"))
    }

    /// Whether a comma stands between the last token and the next.
    pub(crate) fn follows_comma(&self) -> bool {
        self.follows_comma
    }

    pub(crate) fn conceals(&self) -> bool {
        self.conceals
    }

    /// Lets the statement run over several lines, up to a semicolon.
    pub(crate) fn span_lines(&mut self) {
        self.spans_lines = true;
        self.skip_gap();
    }

    /// Lets the options that `syntax` names start a line, with no `&` on the line before.
    pub(crate) fn span_options(&mut self, syntax: &'static str) {
        self.syntax = syntax;
        self.skip_gap();
    }

    /// Moves from the end of one statement to the start of the next, if there is one.
    pub(crate) fn next_statement(&mut self) -> bool {
        self.syntax = "";
        self.span_lines();
        while self.accept_symbol(';') {}
        (self.spans_lines, self.conceals, self.left_at_taken) = (false, false, self.rest.len());
        !self.rest.is_empty()
    }

    pub(crate) fn skip_line(&mut self) {
        self.rest = &self.rest[line_length(self.rest)..];
    }

    /// Takes the next word or symbol, whatever it is.
    pub(crate) fn skip_token(&mut self) {
        let symbol_length = self.rest.chars().next().map_or(0, char::len_utf8);
        self.take(self.peek().map_or(symbol_length, str::len));
    }

    pub(crate) fn error_ahead(&self, text: impl Display) -> SyntaxError {
        self.error_at(0, text)
    }

    /// An error about what stands `offset` bytes into `rest`, for a parser with a scanner of its own.
    pub(crate) fn error_at(&self, offset: usize, text: impl Display) -> SyntaxError {
        let bytes_left = self.rest.len().saturating_sub(offset);
        SyntaxError { text: text.to_string(), is_unsupported: false, bytes_left }
    }

    /// Takes the `length` bytes of `rest` that such a parser has read.
    pub(crate) fn advance(&mut self, length: usize) {
        self.take(length);
    }

    fn convert<T: FromStr<Err: Display>>(&self, text: &str, what: &str) -> Result<T, SyntaxError> {
        text.parse().map_err(|problem| match self.shown(text) {
            Some(shown) if shown == text => self.error(problem),
            _ => self.error(format_args!("Expected {what}, but found other text.")),
        })
    }

    pub(crate) fn check_encoding(&self, token: &str) -> Result<(), SyntaxError> {
        if token.contains(char::REPLACEMENT_CHARACTER) {
            let problem = "This line has text that is not UTF-8. Save it as UTF-8, or name its \
                           encoding with CHARSET on the first line.";
            return Err(self.error(problem).unsupported());
        }
        Ok(())
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(length);
        (self.rest, self.left_at_taken, self.follows_comma) = (rest, self.rest.len(), false);
        self.skip_gap();
        token
    }

    fn skip_gap(&mut self) {
        let mut continued = false;

        loop {
            self.skip_separators();

            if self.rest.starts_with("--") {
                self.skip_line();
            } else if is_continuation(self.rest) {
                continued = true;
                self.skip_line();
            } else if self.rest.starts_with('\n') && (continued || self.spans_lines) {
                self.rest = &self.rest[1..];
                // A comment line in the middle does not end a continued statement.
                continued &= self.rest.trim_start_matches(is_blank).starts_with("--");
            } else if self.rest.strip_prefix('\n').is_some_and(|it| self.goes_on_in(it)) {
                self.rest = &self.rest[1..];
            } else {
                return;
            }
        }
    }

    fn skip_separators(&mut self) {
        let token = self.rest.trim_start_matches(|c| is_blank(c) || c == ',');

        self.follows_comma |= self.rest[..self.rest.len() - token.len()].contains(',');
        self.rest = token;
    }

    /// Whether the next `line` belongs to the statement, though no `&` says so.
    fn goes_on_in(&self, line: &'a str) -> bool {
        let mut next = Self { rest: line, ..*self };
        next.skip_separators();
        let mut options =
            self.syntax.split(|c: char| !c.is_ascii_uppercase() && c != '_' && !c.is_ascii_digit());

        next.peek().is_some_and(|word| {
            let is_option = options.any(|it| it.eq_ignore_ascii_case(word));

            (is_option && !catalogue::is_parameter(word))
                || (next.follows_comma && !catalogue::may_start_statement(word))
        })
    }
}

/// A byte-order mark counts too: joining two files leaves one in the middle.
pub(crate) fn is_blank(c: char) -> bool {
    (c.is_whitespace() && c != '\n') || c == '\u{feff}'
}

pub(crate) fn line_length(text: &str) -> usize {
    text.find('\n').unwrap_or(text.len())
}

/// Whether `text` starts with an `&` that is the last thing on its line but for a comment.
pub(crate) fn is_continuation(text: &str) -> bool {
    text.strip_prefix('&').is_some_and(|after| {
        let next = after.trim_start_matches(is_blank);
        next.starts_with('\n') || (next.starts_with("--") && next.len() < after.len())
    })
}

/// The length of the value that `text` starts with, or `None` if its quote is left open.
pub(crate) fn value_length(text: &str, followers: &[&str]) -> Option<usize> {
    if let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) {
        let mut chars = text.char_indices().skip(1).take_while(|(_, c)| *c != '\n').peekable();

        while let Some((at, c)) = chars.next() {
            if c == quote && chars.next_if(|(_, next)| *next == quote).is_none() {
                return Some(at + 1);
            }
        }
        return None;
    }

    let ends_value = |&(at, c): &(usize, char)| match c {
        ',' => followers.iter().any(|follower| starts_with_word(&text[at + 1..], follower)),
        _ => c.is_whitespace() || is_continuation(&text[at..]),
    };
    let end = text.char_indices().find(ends_value).map_or(text.len(), |(at, _)| at);
    let value = text[..end].trim_end_matches([',', ';']);

    Some(if value.starts_with(';') { 0 } else { value.len() })
}

fn starts_with_word(text: &str, word: &str) -> bool {
    text.split_at_checked(word.len()).is_some_and(|(start, after)| {
        start.eq_ignore_ascii_case(word)
            && after.chars().next().is_none_or(|c| c.is_whitespace() || c == ',' || c == ';')
    })
}
