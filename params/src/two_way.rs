//! The parameters of a group that is one direction of two.

use ogg_core::pattern::TablePattern;

use crate::error::SyntaxError;
use crate::file::{Settings, Statement};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TwoWayParams {
    /// FILTERTABLE: a transaction that changes one of these is left out.
    pub filter_tables: Vec<TablePattern>,
    /// EXCLUDETAG: the keys of the Replicats whose transactions are left out.
    pub excluded_tags: Vec<u32>,
    pub excludes_all_tags: bool,
    /// GETVERSIONS
    pub takes_versions: bool,
    /// LATESTWINS: the number of the target among the two sides.
    pub side: Option<u8>,
}

pub(crate) fn read(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    match statement.name {
        "GETVERSIONS" => settings.process.two_way.takes_versions = true,
        "LATESTWINS" => {
            statement.cursor.keyword(&["NODE"])?;
            let side = if statement.cursor.keyword(&["1", "2"])? == "1" { 1 } else { 2 };
            settings.process.two_way.side = Some(side);
        }
        name if name.ends_with("EXCLUDETAG") => {
            exclude_tag(&mut settings.process.two_way, statement)?
        }
        _ => {
            let table = settings.group.source_table(statement)?;
            settings.process.two_way.filter_tables.push(table);
        }
    }
    Ok(())
}

/// `00` is the tag that GoldenGate gives every Replicat by default.
fn exclude_tag(
    params: &mut TwoWayParams,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let tag = if statement.cursor.is_done() { "" } else { statement.cursor.word("a tag")? };

    match u32::from_str_radix(tag, 16) {
        _ if ["+", "00"].contains(&tag) => params.excludes_all_tags = true,
        Ok(key) if tag.len() == 8 => params.excluded_tags.push(key),
        _ => statement.refuse(statement.cursor.error(
            "No Replicat has this tag. Write + for all of them, or one's group_key from the \
             checkpoint table as eight hexadecimal digits.",
        )),
    }
    Ok(())
}
