//! The coarse tokens that expansion needs: enough to tell where statements, quotes and macros end.

use std::ops::Range;

use crate::cursor::{is_blank, is_continuation, line_length};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    /// Up to the closing quote, or else to the end of the line.
    Quoted,
    Symbol(char),
    Continuation,
    LineEnd,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

/// Passes over blanks and comments. Offsets count from the start of the file.
#[derive(Debug, Clone)]
pub(super) struct Scanner<'a> {
    text: &'a str,
    pub at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, within: Range<usize>) -> Self {
        Self { text: &text[..within.end], at: within.start }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn text_of(&self, token: Token) -> &'a str {
        &self.text[token.start..token.end]
    }

    /// Whether `token` starts a word, rather than going on with one as in `public.end`.
    pub fn follows_gap(&self, token: Token) -> bool {
        let before = self.text[..token.start].chars().next_back();
        before.is_none_or(|c| c.is_whitespace() || is_blank(c) || ",;()={".contains(c))
    }

    pub fn skip_line(&mut self) {
        self.at += line_length(self.rest());
    }

    /// Lets a quote that `token` has left open run on to its end, as SQL in a MAP may.
    pub fn close_quote(&mut self, token: Token) {
        let (quote, inner) = self.text_of(token).split_at(1);

        if !inner.ends_with(quote) {
            self.at += self.rest().find(quote).map_or(0, |length| length + 1);
        }
    }

    /// Takes the word that follows with no space before it.
    pub fn attached_word(&mut self) -> Option<&'a str> {
        let word = &self.rest()[..word_length(self.rest())];
        self.at += word.len();
        Some(word).filter(|word| !word.is_empty())
    }

    /// The next token that is no line end or continuation.
    pub fn next_across_lines(&mut self) -> Option<Token> {
        self.find(|token| !matches!(token.kind, Kind::LineEnd | Kind::Continuation))
    }

    /// Takes that token if it is `expected`, in any letter case.
    pub fn accept(&mut self, expected: &str) -> bool {
        let mut ahead = self.clone();
        let found = ahead.next_across_lines();
        let is_next = found.is_some_and(|token| self.text_of(token).eq_ignore_ascii_case(expected));

        if is_next {
            *self = ahead;
        }
        is_next
    }
}

impl Iterator for Scanner<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        self.at = self.text.len() - self.rest().trim_start_matches(is_blank).len();

        if self.rest().starts_with("--") {
            self.skip_line();
        }
        let (start, rest) = (self.at, self.rest());

        let (kind, length) = match rest.chars().next()? {
            '\n' => (Kind::LineEnd, 1),
            '&' if is_continuation(rest) => (Kind::Continuation, 1),
            quote @ ('\'' | '"') => {
                let inner = rest[1..].find([quote, '\n']).map_or(rest.len(), |length| length + 1);
                (Kind::Quoted, inner + usize::from(rest[inner..].starts_with(quote)))
            }
            c if is_in_word(c) => (Kind::Word, word_length(rest)),
            c => (Kind::Symbol(c), c.len_utf8()),
        };
        self.at += length;
        Some(Token { kind, start, end: self.at })
    }
}

pub(super) fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn word_length(text: &str) -> usize {
    text.find(|c| !is_in_word(c)).unwrap_or(text.len())
}
