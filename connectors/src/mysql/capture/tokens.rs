//! The words of a logged statement, without its comments.

use ogg_core::names::TableName;

/// Bits of `sql_mode`.
pub const ANSI_QUOTES: u64 = 1 << 2;
const NO_BACKSLASH_ESCAPES: u64 = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a str),
    /// A name, still with its quotes doubled.
    Quoted(char, &'a str),
    /// Still with its escapes.
    Text(&'a str),
    Symbol(char),
}

impl Token<'_> {
    pub fn is(self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word.eq_ignore_ascii_case(keyword))
    }

    /// In upper case. Empty unless this is a bare word.
    pub fn keyword(self) -> String {
        if let Self::Word(word) = self { word.to_ascii_uppercase() } else { String::new() }
    }

    /// Counts parentheses in `depth`, and gives it.
    pub fn nest(self, depth: &mut i32) -> i32 {
        *depth += i32::from(self == Self::Symbol('(')) - i32::from(self == Self::Symbol(')'));
        *depth
    }

    pub fn name(self) -> Option<String> {
        match self {
            Self::Word(word) => Some(word.to_owned()),
            Self::Quoted(quote, name) => {
                Some(name.replace(&String::from_iter([quote, quote]), &quote.to_string()))
            }
            Self::Text(_) | Self::Symbol(_) => None,
        }
    }
}

/// What stands inside the parentheses that `tokens` begin with, if they do.
pub fn in_parentheses<'a>(tokens: &'a [Token<'a>]) -> Option<&'a [Token<'a>]> {
    let [Token::Symbol('('), inside @ ..] = tokens else { return None };
    let mut depth = 1;

    Some(&inside[..inside.iter().position(|token| token.nest(&mut depth) == 0)?])
}

/// Commas in parentheses do not count.
pub fn between_commas<'a>(tokens: &'a [Token<'a>]) -> impl Iterator<Item = &'a [Token<'a>]> {
    let mut depth = 0;
    tokens.split(move |token| token.nest(&mut depth) == 0 && *token == Token::Symbol(','))
}

#[derive(Debug, Clone, Copy)]
pub struct Tokens<'a> {
    rest: &'a str,
    /// That of a table that is named without one.
    pub schema: &'a str,
    pub sql_mode: u64,
    /// `lower_case_table_names`
    lowers_names: bool,
    /// Inside a comment that the server runs, such as `/*!50100 ... */`.
    is_in_live_comment: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str, schema: &'a str, sql_mode: u64, lowers_names: bool) -> Self {
        Self { rest: text, schema, sql_mode, lowers_names, is_in_live_comment: false }
    }

    /// Takes all of `keywords`, or none.
    pub fn accept(&mut self, keywords: &[&str]) -> bool {
        let mut ahead = *self;
        let found = keywords.iter().all(|word| ahead.next().is_some_and(|token| token.is(word)));

        if found {
            *self = ahead;
        }
        found
    }

    pub fn accept_symbol(&mut self, symbol: char) -> bool {
        let found = { *self }.next() == Some(Token::Symbol(symbol));
        found && self.next().is_some()
    }

    /// Takes those of `keywords` that come next, and says whether any did.
    pub fn skip_any(&mut self, keywords: &[&str]) -> bool {
        let mut skipped = false;

        while keywords.iter().any(|word| self.accept(&[word])) {
            skipped = true;
        }
        skipped
    }

    pub fn table(&mut self) -> Option<TableName> {
        self.accept_symbol('.');
        let first = self.next()?.name()?;
        let mut ahead = *self;

        let (schema, table) = match ahead.accept_symbol('.').then(|| ahead.next()?.name()) {
            Some(Some(table)) => {
                *self = ahead;
                (first, table)
            }
            _ => (self.schema.to_owned(), first),
        };
        Some(match self.lowers_names {
            true => TableName::new(schema.to_lowercase(), table.to_lowercase()),
            false => TableName::new(schema, table),
        })
    }

    /// Every name, as if it were a table's.
    pub fn mentions(mut self) -> Vec<TableName> {
        let mut names = std::collections::BTreeSet::new();

        while !self.rest.is_empty() {
            names.extend(self.table().filter(|it| !it.table.bytes().all(|c| c.is_ascii_digit())));
        }
        names.into_iter().collect()
    }

    fn skip_past(&mut self, end: &str) {
        self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
    }

    fn skip_comments(&mut self) {
        loop {
            self.rest = self.rest.trim_ascii_start();

            match self.rest.as_bytes() {
                [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] => {
                    self.skip_past("!");
                    self.rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
                    self.is_in_live_comment = true;
                }
                [b'*', b'/', ..] if self.is_in_live_comment => {
                    self.skip_past("*/");
                    self.is_in_live_comment = false;
                }
                [b'/', b'*', ..] => {
                    self.skip_past("/*");
                    self.skip_past("*/");
                }
                [b'#', ..] | [b'-', b'-', ..=b' ', ..] => self.skip_past("\n"),
                _ => return,
            }
        }
    }

    fn quoted(&mut self, quote: char) -> Token<'a> {
        let is_name = quote == '`' || quote == '"' && self.sql_mode & ANSI_QUOTES != 0;
        let has_escapes = !is_name && self.sql_mode & NO_BACKSLASH_ESCAPES == 0;
        let inside = &self.rest[1..];
        let (mut chars, mut end) = (inside.char_indices().peekable(), inside.len());

        while let Some((at, c)) = chars.next() {
            if c == '\\' && has_escapes {
                chars.next();
            } else if c == quote && chars.next_if(|(_, next)| *next == quote).is_none() {
                end = at;
                break;
            }
        }
        self.rest = inside.get(end + 1..).unwrap_or_default();
        if is_name { Token::Quoted(quote, &inside[..end]) } else { Token::Text(&inside[..end]) }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || !c.is_ascii() || "_$".contains(c);
        self.skip_comments();

        Some(match self.rest.chars().next()? {
            quote @ ('`' | '"' | '\'') => self.quoted(quote),
            first if is_in_word(first) => {
                let length = self.rest.find(|c| !is_in_word(c)).unwrap_or(self.rest.len());
                let word;
                (word, self.rest) = self.rest.split_at(length);
                Token::Word(word)
            }
            symbol => {
                self.rest = &self.rest[1..];
                Token::Symbol(symbol)
            }
        })
    }
}
