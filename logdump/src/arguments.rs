//! The values that several commands take.

use std::path::PathBuf;

use ogg_core::time::Timestamp;
use ogg_params::{Cursor, did_you_mean};
use ogg_prompt::Failure;

use crate::item::RecordType;

pub fn path(cursor: &mut Cursor<'_>) -> Result<PathBuf, Failure> {
    Ok(cursor.value("the name of a file", &[])?.into())
}

/// Takes a number if the command has one left, and ends the command.
pub fn count_or_one(cursor: &mut Cursor<'_>) -> Result<u64, Failure> {
    let count = if cursor.is_done() { 1 } else { cursor.number("a number of records")? };
    cursor.finish()?;
    Ok(count)
}

/// A time as GGSCI takes it, in quotes or not, or as a record shows it.
pub fn time(cursor: &mut Cursor<'_>) -> Result<Timestamp, Failure> {
    let mut text = cursor.word("a time")?.trim_matches(['\'', '"']).to_owned();

    if cursor.peek().is_some_and(|word| word.contains(':')) {
        text = format!("{text} {}", cursor.word("a time of day")?);
    }
    // Records show milliseconds and microseconds with a dot between them.
    if let Some((second_dot, _)) = text.match_indices('.').nth(1) {
        text.remove(second_dot);
    }
    text.replace('/', "-").parse::<Timestamp>().map_err(Failure::new)
}

/// A record type by name or number. UPDATE stands for all three kinds of update.
pub fn record_types(cursor: &mut Cursor<'_>) -> Result<Vec<RecordType>, Failure> {
    if cursor.accept("UPDATE") {
        return Ok(RecordType::UPDATES.into());
    }
    if cursor.accept_any(&["GGSPKUPDATE", "115"]).is_some() {
        return Ok(vec![RecordType::UnifiedPkUpdate]);
    }
    let word = cursor.word("a record type")?;
    let is_named = |kind: &RecordType| {
        kind.name().eq_ignore_ascii_case(word) || word.parse() == Ok(*kind as u8)
    };

    RecordType::ALL.into_iter().find(is_named).map(|kind| vec![kind]).ok_or_else(|| {
        let names = RecordType::ALL.map(RecordType::name);
        let suggestion = did_you_mean(word, names.into_iter().chain(["Update"]));
        Failure::new(format!("The record types are Update, {}.{suggestion}", names.join(", ")))
    })
}
