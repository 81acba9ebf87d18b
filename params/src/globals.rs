//! `GLOBALS`, the settings of a whole home.

use std::path::{Path, PathBuf};

use ogg_core::pattern::{NamePattern, TablePattern};
use ogg_expression::Quotes;

use crate::catalogue::FileKind;
use crate::error::{ParamError, SyntaxError};
use crate::file::{self, Parsed, Settings, Statement};
use crate::text::{Source, directives};

/// None of the names has a wildcard. `spell` and `exact` give them as a database stores them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Globals {
    /// CHECKPOINTTABLE
    pub checkpoint_table: Option<TablePattern>,
    /// GGSCHEMA
    pub schema: Option<NamePattern>,
    /// HEARTBEATTABLE, a table in `schema`.
    pub heartbeat_table: Option<NamePattern>,
    /// ALLOWOUTPUTDIR
    pub output_folders: Vec<PathBuf>,
    /// USEANSISQLQUOTES or NOUSEANSISQLQUOTES
    pub quotes: Quotes,
}

impl Globals {
    /// A missing file sets nothing.
    pub fn load(path: &Path) -> Result<Parsed<Self>, ParamError> {
        let text = match Source::read(path) {
            Err(ParamError::Missing(_)) => Source::new(path, ""),
            text => text?,
        };
        let parsed = file::read(text, FileKind::Globals, Settings::default()).parsed()?;
        Ok(parsed.map(|settings| settings.globals))
    }

    /// What the GLOBALS of a group's home says, whatever else may be wrong with it.
    pub(crate) fn quotes_for(group_file: &Path) -> Quotes {
        let source = Source::read(&directives::home_of(group_file).join("GLOBALS"));
        let reading = source.map(|it| file::read(it, FileKind::Globals, Settings::default()));
        reading.map(|reading| reading.settings.globals.quotes).unwrap_or_default()
    }
}

pub(crate) fn quotes(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    settings.globals.quotes =
        if statement.name.starts_with("NO") { Quotes::Old } else { Quotes::Ansi };
    Ok(())
}

pub(crate) fn checkpoint_table(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let table: TablePattern = statement.cursor.parse_supported("a table name")?;

    if table.has_wildcard() {
        return Err(statement.cursor.error("CHECKPOINTTABLE names one table. Use no wildcard."));
    }
    settings.globals.checkpoint_table = Some(table);
    Ok(())
}

pub(crate) fn schema(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    settings.globals.schema = Some(single_name(statement)?);
    Ok(())
}

pub(crate) fn heartbeat_table(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    settings.globals.heartbeat_table = Some(single_name(statement)?);
    Ok(())
}

pub(crate) fn output_folder(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    settings.globals.output_folders.push(statement.cursor.value("a folder", &[])?.into());
    Ok(())
}

/// Takes a name that has one part and no wildcard.
pub(crate) fn single_name(statement: &mut Statement<'_, '_>) -> Result<NamePattern, SyntaxError> {
    let word = statement.cursor.word("a name")?;

    match format!("schema.{word}").parse::<TablePattern>() {
        Ok(name) if name.database.is_none() && !name.has_wildcard() => Ok(name.table),
        _ => Err(statement
            .cursor
            .error(format_args!(
                "{} takes one name. Write it without a dot, a wildcard or an open quote.",
                statement.name
            ))
            .unsupported()),
    }
}
