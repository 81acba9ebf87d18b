//! The pieces that clauses are made of: names, expressions and lists in parentheses.

use std::fmt::{self, Display};
use std::mem;

use ogg_core::pattern::TablePattern;
use ogg_expression::{Expression, ExpressionError, Name};

use crate::cursor::Cursor;
use crate::error::{Location, SyntaxError};
use crate::file::Statement;
use crate::finding::FINDINGS_MAX;

/// Something that can turn out wrong only once a table's definition is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Located<T> {
    pub item: T,
    pub at: Location,
}

impl<T: Display> Display for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.item.fmt(f)
    }
}

pub(super) fn name(
    statement: &mut Statement<'_, '_>,
    what: &str,
) -> Result<Located<Name>, SyntaxError> {
    let at = statement.here();
    let word = statement.cursor.word(what)?;

    let item = match word.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => Name { text: inner.replace("\"\"", "\""), quoted: true },
        None if word.contains(['"', '\'', '`', '@']) => {
            return Err(statement.cursor.error(format_args!(
                "Expected the name of {what}. Only plain double quotes can stand around one."
            )));
        }
        None => Name { text: word.to_owned(), quoted: false },
    };
    Ok(Located { item, at })
}

pub(super) fn expression(
    statement: &mut Statement<'_, '_>,
) -> Result<Located<Expression>, SyntaxError> {
    let at = statement.here();
    let cursor = &mut *statement.cursor;
    let (start, text) = (*cursor, cursor.rest());
    let located = |error: ExpressionError| SyntaxError {
        is_unsupported: error.is_unsupported,
        ..start.error_at(error.at, error.text)
    };

    let (item, length) = ogg_expression::parse(text, statement.quotes).map_err(located)?;
    cursor.advance(length);
    cursor.check_encoding(&text[..length])?;

    statement.notes.faults.extend(item.faults(None).into_iter().map(located));
    Ok(Located { item, at })
}

pub(super) fn symbol(statement: &mut Statement<'_, '_>, symbol: char) -> Result<(), SyntaxError> {
    match statement.cursor.accept_symbol(symbol) {
        true => Ok(()),
        false => Err(statement.cursor.expected(&format!("\"{symbol}\""))),
    }
}

/// Reads one or more items in parentheses. `item` must take something, or fail. After a faulty
/// one, those that follow are still read for their own faults.
pub(super) fn list<T>(
    statement: &mut Statement<'_, '_>,
    mut item: impl FnMut(&mut Statement<'_, '_>) -> Result<T, SyntaxError>,
) -> Result<Vec<T>, SyntaxError> {
    let opening = *statement.cursor;
    symbol(statement, '(')?;
    let (mut items, mut broken) = (Vec::new(), None);

    loop {
        let mut start = *statement.cursor;

        match item(statement) {
            Ok(item) => items.push(item),
            Err(error) => {
                // Where a parenthesis is missing, nothing says which list an item belongs to.
                let is_closed = broken.is_some() || skip_parentheses(&mut { opening }).is_ok();
                statement.notes.faults.extend(broken.replace(error));

                if !is_closed || statement.notes.faults.len() >= FINDINGS_MAX {
                    break;
                }
                skip_item(&mut start, statement.cursor);
                *statement.cursor = start;
            }
        }
        if statement.cursor.accept_symbol(')') {
            break;
        }
        if statement.cursor.is_done() {
            return Err(broken.unwrap_or_else(|| unclosed(statement.cursor)));
        }
    }
    broken.map_or(Ok(items), Err)
}

/// Goes to the first comma after the place where reading has `failed`, or to the end of the list.
fn skip_item(cursor: &mut Cursor<'_>, failed: &Cursor<'_>) {
    while !cursor.is_done() && !cursor.rest().starts_with(')') {
        if cursor.rest().starts_with('(') {
            _ = skip_parentheses(cursor);
        } else {
            cursor.skip_token();
        }
        if cursor.follows_comma() && cursor.rest().len() <= failed.rest().len() {
            return;
        }
    }
}

fn unclosed(cursor: &Cursor<'_>) -> SyntaxError {
    cursor.error("A parenthesis is never closed. Add the ).")
}

/// Passes over a list in parentheses, and the lists inside it.
pub(super) fn skip_list(statement: &mut Statement<'_, '_>) -> Result<(), SyntaxError> {
    skip_parentheses(statement.cursor)
}

fn skip_parentheses(cursor: &mut Cursor<'_>) -> Result<(), SyntaxError> {
    if !cursor.accept_symbol('(') {
        return Err(cursor.expected("\"(\""));
    }
    let mut depth = 1_usize;

    while depth > 0 {
        if cursor.accept_symbol('(') {
            depth += 1;
        } else if cursor.accept_symbol(')') {
            depth -= 1;
        } else if cursor.is_done() {
            return Err(unclosed(cursor));
        } else {
            cursor.skip_token();
        }
    }
    Ok(())
}

/// Goes on after the faulty clause at `start`, if that is a word and a list, whose end is plain.
pub(super) fn skip_clause<'t>(statement: &mut Statement<'_, 't>, start: Cursor<'t>) -> bool {
    let failed = mem::replace(statement.cursor, start);
    statement.cursor.skip_token();

    let is_skipped = skip_list(statement).is_ok();
    if !is_skipped {
        *statement.cursor = failed;
    }
    is_skipped
}

/// Takes text in quotes of either kind. Long SQL may run over several lines, or have a pair of
/// quotes on each.
pub(super) fn quoted_text(
    statement: &mut Statement<'_, '_>,
    what: &str,
) -> Result<String, SyntaxError> {
    let mut text = quoted_part(statement, what)?;

    while statement.cursor.rest().starts_with(['\'', '"']) {
        text += &quoted_part(statement, what)?;
    }
    Ok(text)
}

fn quoted_part(statement: &mut Statement<'_, '_>, what: &str) -> Result<String, SyntaxError> {
    let cursor = &mut *statement.cursor;
    let Some((quote @ ("'" | "\""), inner)) = cursor.rest().split_at_checked(1) else {
        return Err(cursor.expected(&format!("{what} in quotes")));
    };
    let mut length = 0;

    loop {
        let unclosed = || cursor.error_ahead("A quote is never closed. Close it.");
        length += inner[length..].find(quote).ok_or_else(unclosed)?;

        if !inner[length + 1..].starts_with(quote) {
            break;
        }
        length += 2;
    }
    cursor.advance(length + 2);
    cursor.check_encoding(&inner[..length])?;

    let lines = inner[..length].split_inclusive('\n').map(|line| {
        let continued = line.strip_suffix('\n').and_then(|it| it.trim_end().strip_suffix('&'));
        continued.map_or(line.to_owned(), |start| format!("{start}\n"))
    });
    Ok(lines.collect::<String>().replace(&quote.repeat(2), quote))
}

pub(crate) fn table_name(statement: &mut Statement<'_, '_>) -> Result<TablePattern, SyntaxError> {
    let word = statement.cursor.peek().unwrap_or_default();
    let outside_quotes = || word.split('"').step_by(2);

    // Taken as a name, this would match nothing, and so lose a table in silence.
    if outside_quotes().any(|part| part.contains(['\'', '`', '“', '”', '‘', '’'])) {
        return Err(statement.cursor.error_ahead(
            "Only plain double quotes can stand around a name. Write the name out, as in \
             public.orders or public.\"Order Lines\".",
        ));
    }
    // As in \NODE.$VOLUME.SUBVOLUME.FILE.
    if word.starts_with('\\') && word.split('.').count() == 4 {
        let problem = "This is a file of a NonStop source, which OpenGG cannot read. Remove it.";
        return Err(statement.cursor.error_ahead(problem).unsupported());
    }
    let has_one_part = !outside_quotes().any(|part| part.contains('.'));

    match (statement.cursor.parse("a table name"), format!("*.{word}").parse()) {
        // GoldenGate takes it to be in the login's schema.
        (Err(error), Ok(stand_in)) if has_one_part => {
            statement.refuse(error);
            Ok(stand_in)
        }
        (parsed, _) => parsed,
    }
}

/// `KEYWORD (first, second)`
pub(super) fn spell(keyword: &str, items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    format!("{keyword} ({})", items.join(", "))
}

pub(super) fn spell_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
