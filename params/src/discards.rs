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
        bytes_max: Option<u64>,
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
    let is_named =
        !statement.cursor.is_done() && statement.cursor.clone().accept_any(OPTIONS).is_none();
    let path = is_named.then(|| statement.cursor.value("a file name", OPTIONS)).transpose()?;
    let (mut purge, mut bytes_max) = (false, None);

    while let Some(option) = statement.cursor.option(OPTIONS)? {
        match option {
            "APPEND" | "PURGE" => purge = option == "PURGE",
            _ => {
                let unit = if option == "MEGABYTES" { 1 << 20 } else { 1 };
                bytes_max = Some(statement.cursor.number::<u64>("a size")?.saturating_mul(unit));
            }
        }
    }
    settings.group.discards = match path {
        Some(path) => Discards::Named { path: path.into(), purge, bytes_max },
        None => {
            statement.ignored("DISCARDFILE with no file", "The group's own is added to.");
            Discards::Aged
        }
    };
    Ok(())
}
