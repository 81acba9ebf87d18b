//! DISCARDFILE and NODISCARDFILE.

use std::path::PathBuf;

use crate::error::SyntaxError;
use crate::file::{Settings, Statement};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Discards {
    /// The group's own file in `dirrpt`.
    #[default]
    Aged,
    Named {
        path: PathBuf,
        purge: bool,
    },
    Nowhere,
}

pub(crate) fn read(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    const OPTIONS: &[&str] = &["APPEND", "PURGE", "MEGABYTES", "MAXBYTES"];

    if statement.name == "NODISCARDFILE" {
        settings.group.discards = Discards::Nowhere;
        return Ok(());
    }
    let path = statement.cursor.value("a file name", OPTIONS)?.into();
    let mut purge = false;

    while let Some(option) = statement.cursor.option(OPTIONS)? {
        match option {
            "APPEND" | "PURGE" => purge = option == "PURGE",
            _ => {
                statement.cursor.number::<u64>("a size")?;
                statement.ignored("A size for DISCARDFILE", "Each run adds one row at the most.");
            }
        }
    }
    settings.group.discards = Discards::Named { path, purge };
    Ok(())
}
