//! The tokens of an expression. Blanks, line ends, comments and `&` between them are passed over.

use std::fmt::Display;

use crate::syntax::{ExpressionError, Operator, meaning};

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    text: &'a str,
    /// Where the next token starts.
    pub at: usize,
    /// Where the last one ended.
    pub taken: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut scanner = Self { text, at: 0, taken: 0 };
        scanner.take(0);
        scanner
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn accept(&mut self, symbol: char) -> bool {
        let found = self.peek() == Some(symbol);
        if found {
            self.take(symbol.len_utf8());
        }
        found
    }

    pub fn word(&mut self) -> Option<&'a str> {
        let in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$' | '#');
        let length = self.rest().find(|c| !in_word(c)).unwrap_or(self.rest().len());

        (length > 0).then(|| self.take(length))
    }

    /// Takes the next token if it is an operator of this precedence.
    pub fn operator(&mut self, precedence: u8) -> Option<Operator> {
        let mut ahead = *self;
        let operator = match ahead.word() {
            Some(word) => meaning(&Operator::SPELLINGS, word)?,
            None => {
                let mut spellings = Operator::SPELLINGS.into_iter();
                let (symbol, operator) = spellings.find(|it| self.rest().starts_with(it.0))?;
                ahead.take(symbol.len());
                operator
            }
        };

        (operator.precedence() == precedence).then(|| {
            *self = ahead;
            operator
        })
    }

    pub fn number(&mut self) -> Result<&'a str, ExpressionError> {
        let rest = self.rest();
        let length = rest.find(|c: char| !c.is_alphanumeric() && c != '.').unwrap_or(rest.len());
        let digits = rest[..length].replacen('.', "", 1);

        if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
            return Err(self.error(
                "This is not a number. Write one such as 12.5, or put a column's name in double \
                 quotes.",
            ));
        }
        Ok(self.take(length))
    }

    /// Takes text in the quotes that come next. A quote inside it is doubled.
    pub fn quoted(&mut self, quote: char) -> Result<String, ExpressionError> {
        let mut chars = self.rest().char_indices().skip(1).peekable();
        let mut content = String::new();

        while let Some((at, c)) = chars.next().filter(|(_, c)| *c != '\n') {
            if c == char::REPLACEMENT_CHARACTER {
                return Err(self.error("This text is not UTF-8. Save the file as UTF-8."));
            }
            if c == quote && chars.next_if(|(_, next)| *next == quote).is_none() {
                let content = unescape(&content)
                    .ok_or_else(|| self.error("A \\u escape here is half of a surrogate pair."))?;
                self.take(at + 1);
                return Ok(content);
            }
            content.push(c);
        }
        Err(self.error("A quote is never closed. Close it on the same line."))
    }

    pub fn error(&self, text: impl Display) -> ExpressionError {
        ExpressionError::new(self.at, text)
    }

    pub fn expected(&self, what: &str) -> ExpressionError {
        match self.peek() {
            None => self.error(format_args!("Expected {what}, but nothing follows.")),
            Some('‘' | '’' | '“' | '”') => {
                self.error("This is a word processor's quote. Type a straight one in its place.")
            }
            Some(found) => self.error(format_args!("Expected {what}, but found {found:?}.")),
        }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (token, mut rest) = self.rest().split_at(length);
        self.taken = self.at + length;

        loop {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');

            if rest.starts_with("--") {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
            } else if let Some(after) = rest.strip_prefix('&').filter(|after| ends_line(after)) {
                rest = after;
            } else {
                self.at = self.text.len() - rest.len();
                return token;
            }
        }
    }
}

fn ends_line(text: &str) -> bool {
    let next = text.trim_start_matches(|c: char| c.is_whitespace() && c != '\n');
    next.starts_with('\n') || next.starts_with("--")
}

/// Reads `\u20AC`. Any other backslash stands for itself.
fn unescape(text: &str) -> Option<String> {
    let mut pieces = text.split("\\u");
    let mut units: Vec<u16> = pieces.next()?.encode_utf16().collect();

    for piece in pieces {
        match piece.split_at_checked(4) {
            Some((digits, rest)) if digits.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
                units.push(u16::from_str_radix(digits, 16).ok()?);
                units.extend(rest.encode_utf16());
            }
            _ => units.extend("\\u".encode_utf16().chain(piece.encode_utf16())),
        }
    }
    String::from_utf16(&units).ok()
}
