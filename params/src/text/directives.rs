//! The statements that shape the text itself. Expansion acts on them, and the parser checks them
//! with the same functions.

use std::ops::Range;
use std::path::{Path, PathBuf};

use ogg_core::files;
use ogg_core::home::Subdir;

use super::source::encoding_named;
use crate::cursor::{Cursor, line_length, value_length};
use crate::error::SyntaxError;
use crate::file::{Settings, Statement};

pub(super) struct Assignment<'a> {
    pub name: &'a str,
    pub value: String,
    /// Where the value is written, in bytes from the end of the text.
    pub value_place: Range<usize>,
}

/// Takes `(NAME = value)`. A value without quotes runs to the last parenthesis of the line.
pub(super) fn assignment<'a>(cursor: &mut Cursor<'a>) -> Result<Assignment<'a>, SyntaxError> {
    let is_enclosed = cursor.accept_symbol('(');
    let (start, quoted_whole) = (cursor.rest().len(), cursor.peek().unwrap_or_default());

    // The whole may stand in one pair of quotes.
    if let Some((name, value)) = quoted_whole.trim_matches(['"', '\'']).split_once('=')
        && !name.is_empty()
    {
        cursor.conceal();
        cursor.skip_token();
        cursor.accept_symbol(')');
        let from = start - quoted_whole.find('=').unwrap_or(0) - 1;
        return Ok(Assignment { name, value: value.into(), value_place: from..from - value.len() });
    }
    let name = cursor.word("the name of a variable")?.trim_matches(['"', '\'']);
    cursor.conceal();

    if name.is_empty() || name.contains('=') || !cursor.accept_symbol('=') {
        return Err(cursor.expected("= after the name"));
    }
    let rest = cursor.rest();
    let line = rest[..line_length(rest)].split(" --").next().unwrap_or_default();

    let (value, written) = if rest.starts_with(['"', '\'']) {
        let value = cursor.value("a value", &[])?;
        (value, 1..value_length(rest, &[]).unwrap_or(2) - 1)
    } else {
        let length = line.rfind(')').filter(|_| is_enclosed).unwrap_or(line.len());
        let value = line[..length].trim_end_matches(|c: char| c.is_whitespace() || c == ';');
        cursor.advance(value.len());
        cursor.check_encoding(value)?;
        (value.to_owned(), 0..value.len())
    };
    if is_enclosed && !cursor.accept_symbol(')') {
        return Err(cursor.expected("a closing parenthesis"));
    }
    Ok(Assignment {
        name,
        value,
        value_place: rest.len() - written.start..rest.len() - written.end,
    })
}

pub(super) fn mark(cursor: &mut Cursor<'_>) -> Result<char, SyntaxError> {
    let word = cursor.word("a character")?.trim_matches(['"', '\'']);

    word.parse().ok().filter(|mark| "#$%^~!|`?@".contains(*mark)).ok_or_else(|| {
        cursor.error("MACROCHAR takes one character that no name holds, such as $ or ^.")
    })
}

pub(super) fn file_name(cursor: &mut Cursor<'_>) -> Result<String, SyntaxError> {
    cursor.value("a file name", &[])
}

/// The home that a file's `dirprm` lies in, or else the working directory.
pub(crate) fn home_of(file: &Path) -> &Path {
    let folder = files::folder_of(file);
    folder.parent().filter(|_| folder.ends_with(Subdir::Parameters.name())).unwrap_or(Path::new(""))
}

/// Where an included file is: from the home of `main_file`, or else beside that file.
pub(super) fn find(name: &Path, main_file: &Path) -> PathBuf {
    let from = |folder: &Path| folder.join(name).components().collect::<PathBuf>();
    let (from_home, beside) = (from(home_of(main_file)), from(files::folder_of(main_file)));

    if !from_home.exists() && beside.exists() { beside } else { from_home }
}

/// Reads a statement that has had its effect before the parser comes to it.
pub(crate) fn check(
    _: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let cursor = &mut *statement.cursor;

    match statement.name {
        "CHARSET" => return charset(statement),
        "MACRO" => {}
        "MACROCHAR" => _ = mark(cursor)?,
        "SETENV" => _ = assignment(cursor)?,
        _ => _ = file_name(cursor)?,
    }
    if statement.text.carried_out.contains(&statement.at) {
        return Ok(());
    }
    Err(cursor.error(format_args!(
        "{} seems to be part of the statement before it. Close the quotes there, and end it.",
        statement.name
    )))
}

fn charset(statement: &mut Statement<'_, '_>) -> Result<(), SyntaxError> {
    let problem = match encoding_named(statement.cursor.word("an encoding")?) {
        None => "OpenGG does not know this encoding. Save the file as UTF-8, and remove the line.",
        Some(encoding) if statement.at.line > 1 && encoding != encoding_rs::UTF_8 => {
            "CHARSET holds only on a file's first line. Move it there."
        }
        Some(_) => return Ok(()),
    };
    Err(statement.cursor.error(problem).unsupported())
}
