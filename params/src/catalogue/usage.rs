//! Holds a statement against the syntax that the catalogue shows for it, so that a parameter which
//! OpenGG passes over is still checked, by the same words that INFO PARAM prints.
//!
//! In a syntax, `KEYWORD` stands for itself, `n` for a number, `size` for a number with an optional
//! unit, `(list)` for anything in parentheses, and any other word in lower case for one value.
//! A parenthesis with spaces around it stands for itself, and `text` for the rest of the statement.
//! `{a | b}` is a choice. Options in `[brackets]` that stand side by side may come in any order.

use std::iter::Peekable;

use crate::cursor::Cursor;
use crate::error::SyntaxError;
use crate::suggest::closest;

const UNITS: &[&str] = &[
    "B", "K", "KB", "M", "MB", "G", "GB", "S", "SEC", "SECS", "SECOND", "SECONDS", "MIN", "MINS",
    "MINUTE", "MINUTES", "H", "HOUR", "HOURS", "D", "DAY", "DAYS",
];

/// The values after which no error may quote anything.
const SECRETS: &[&str] = &["user", "password", "database"];

enum Part<'s> {
    Word(&'s str),
    Choice(Vec<Vec<Part<'s>>>),
    Options(Vec<Vec<Part<'s>>>),
}

/// Takes as much as `syntax` describes.
pub(crate) fn take(syntax: &str, cursor: &mut Cursor<'_>) -> Result<(), SyntaxError> {
    let spaced = ["[", "]", "{", "}"]
        .iter()
        .fold(syntax.replace(',', " "), |text, mark| text.replace(mark, &format!(" {mark} ")));
    let keywords: Vec<_> = spaced.split_whitespace().filter(|word| is_keyword(word)).collect();
    let parts = sequence(&mut spaced.split_whitespace().peekable());

    Matcher { cursor, keywords: &keywords }.all(&parts)?;

    match cursor.peek().and_then(|word| closest(word, keywords.iter().copied())) {
        Some(meant) if !cursor.clone().accept(meant) => Err(cursor.expected_one_of(&[meant])),
        _ => Ok(()),
    }
}

fn sequence<'s>(words: &mut Peekable<impl Iterator<Item = &'s str>>) -> Vec<Part<'s>> {
    let mut parts = Vec::new();

    while let Some(word) = words.next_if(|word| !["|", "]", "}"].contains(word)) {
        if word != "[" && word != "{" {
            parts.push(Part::Word(word));
            continue;
        }
        let mut ways = vec![sequence(words)];

        while words.next() == Some("|") {
            ways.push(sequence(words));
        }
        match (word, parts.last_mut()) {
            ("[", Some(Part::Options(before))) => before.extend(ways),
            ("[", _) => parts.push(Part::Options(ways)),
            _ => parts.push(Part::Choice(ways)),
        }
    }
    parts
}

fn is_keyword(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_uppercase())
}

struct Matcher<'m, 'text> {
    cursor: &'m mut Cursor<'text>,
    keywords: &'m [&'m str],
}

impl Matcher<'_, '_> {
    fn all(&mut self, parts: &[Part<'_>]) -> Result<(), SyntaxError> {
        for part in parts {
            match part {
                Part::Word(word) => self.word(word)?,
                Part::Choice(ways) => match ways.iter().find(|way| self.fits(&way[0], false)) {
                    Some(way) => self.all(way)?,
                    None => return Err(self.cursor.expected_one_of(&first_words(ways))),
                },
                Part::Options(ways) => {
                    // A value cannot be told from a stray word, so it is taken only once.
                    let mut untried: Vec<_> = ways.iter().collect();

                    while let Some(at) = untried.iter().position(|way| self.fits(&way[0], true)) {
                        self.all(untried[at])?;

                        if matches!(untried[at][0], Part::Word(word) if !is_keyword(word) && word != "(")
                        {
                            untried.remove(at);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether the next token can begin `part`. An optional value gives way to any keyword.
    fn fits(&self, part: &Part<'_>, is_optional: bool) -> bool {
        let mut ahead = *self.cursor;

        match part {
            Part::Word("(list)" | "(") => ahead.accept_symbol('('),
            Part::Word("n" | "size") => ahead.rest().starts_with(starts_number),
            Part::Word(word) if is_keyword(word) => ahead.accept(word),
            Part::Word(_) => {
                let is_taken = is_optional && ahead.accept_any(self.keywords).is_some();
                !is_taken && !ahead.is_done()
            }
            Part::Choice(ways) | Part::Options(ways) => {
                ways.iter().any(|way| self.fits(&way[0], is_optional))
            }
        }
    }

    fn word(&mut self, word: &str) -> Result<(), SyntaxError> {
        let cursor = &mut *self.cursor;

        match word {
            "(list)" => list(cursor)?,
            "(" if cursor.accept_symbol('(') => {}
            ")" if cursor.accept_symbol(')') => {}
            "(" | ")" => return Err(cursor.expected(&format!("\"{word}\""))),
            "text" if cursor.is_done() => return Err(cursor.expected("a value")),
            "n" => _ = cursor.number::<f64>("a number")?,
            "size" => {
                let unit = cursor.peek().unwrap_or_default().trim_start_matches(starts_number);
                let is_unit =
                    unit.is_empty() || UNITS.iter().any(|it| it.eq_ignore_ascii_case(unit));

                if !is_unit || !cursor.rest().starts_with(starts_number) {
                    return Err(cursor.expected("a number, with or without a unit"));
                }
                cursor.skip_token();
                cursor.accept_any(UNITS);
            }
            "text" => {
                while !cursor.is_done() {
                    cursor.skip_token();
                }
            }
            _ if is_keyword(word) => _ = cursor.keyword(&[word])?,
            "name" | "table" => _ = cursor.word(&format!("a {word}"))?,
            _ => {
                if SECRETS.contains(&word) {
                    cursor.conceal();
                }
                cursor.value(&format!("the {word}"), self.keywords)?;
            }
        }
        Ok(())
    }
}

fn starts_number(c: char) -> bool {
    c.is_ascii_digit() || c == '-' || c == '.'
}

fn first_words<'s>(ways: &[Vec<Part<'s>>]) -> Vec<&'s str> {
    let words = ways.iter().flat_map(|way| match &way[0] {
        Part::Word("n" | "size") => vec!["a number"],
        Part::Word(word) => vec![*word],
        Part::Choice(ways) | Part::Options(ways) => first_words(ways),
    });
    words.collect()
}

/// Takes a pair of parentheses with all that is in them, on however many lines.
fn list(cursor: &mut Cursor<'_>) -> Result<(), SyntaxError> {
    let unclosed = cursor.error_ahead("This parenthesis is never closed. Close it.");
    let mut depth = 0_usize;

    if !cursor.rest().starts_with('(') {
        return Err(cursor.expected("a parenthesis"));
    }
    loop {
        if cursor.accept_symbol('(') {
            depth += 1;
        } else if cursor.accept_symbol(')') {
            depth -= 1;
        } else if cursor.rest().is_empty() || cursor.rest().starts_with(';') {
            return Err(unclosed);
        } else {
            cursor.skip_token();
        }
        if depth == 0 {
            return Ok(());
        }
    }
}
