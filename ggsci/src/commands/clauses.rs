//! Pieces of grammar that several commands share.

use std::time::Duration;

use ogg_core::names::GroupKind;
use ogg_core::pattern::TablePattern;
use ogg_core::position::Seqno;
use ogg_core::trail::TrailName;
use ogg_manager::Groups;
use ogg_params::{Cursor, closest};

use super::Parsed;

const UNITS: [(&[&str], u64); 4] = [
    (&["SECONDS", "SECOND"], 1),
    (&["MINUTES", "MINUTE"], 60),
    (&["HOURS", "HOUR"], 3600),
    (&["DAYS", "DAY"], 86_400),
];

/// Options of GoldenGate's that are known in order to be refused, with the reason.
pub type Refusals = &'static [(&'static [&'static str], &'static str)];

/// The next of a command's options, or `None` at its end.
pub fn option(
    cursor: &mut Cursor,
    options: &[&'static str],
    refusals: Refusals,
) -> Parsed<Option<&'static str>> {
    for (refused, reason) in refusals {
        if let Some(option) = cursor.accept_any(refused) {
            return Err(cursor.error(format_args!("{option} cannot be used: {reason}")));
        }
    }
    cursor.option(options)
}

/// Fills `slot`. A second value is refused, since taking either could be a mistake.
pub fn once<T>(cursor: &Cursor, slot: &mut Option<T>, value: T, what: &str) -> Parsed<()> {
    match slot.replace(value) {
        Some(_) => Err(cursor.error(format_args!("{what} is given twice. Keep one."))),
        None => Ok(()),
    }
}

/// `[EXTRACT | REPLICAT | ER] pattern`, where `options` are the words that may come next.
pub fn groups(cursor: &mut Cursor, options: &[&str]) -> Parsed<Groups> {
    let is_option = |word: &str| options.iter().any(|option| option.eq_ignore_ascii_case(word));
    let mut ahead = *cursor;
    let first = ahead.word("a group name")?;
    let name_follows = ahead.peek().is_some_and(|word| !is_option(word));

    // EXT and REP are good names for groups too.
    let (kind, is_kind) = match first.to_ascii_uppercase().as_str() {
        "EXTRACT" => (Some(GroupKind::Extract), true),
        "REPLICAT" => (Some(GroupKind::Replicat), true),
        "ER" => (None, true),
        "EXT" if name_follows => (Some(GroupKind::Extract), true),
        "REP" if name_follows => (Some(GroupKind::Replicat), true),
        _ => (None, false),
    };

    if is_kind {
        *cursor = ahead;
    } else if let Some(meant) = closest(first, ["EXTRACT", "REPLICAT"]).filter(|_| name_follows) {
        return Err(cursor.expected_one_of(&[meant]));
    }

    let fits = |c: char| c.is_ascii_alphanumeric() || "_$*?".contains(c);
    if !cursor.peek().is_some_and(|word| word.chars().all(fits)) {
        return Err(cursor.expected("a group name, which may hold * and ?"));
    }
    Ok(Groups { kind, pattern: cursor.word("a group name")?.to_owned() })
}

/// Takes the `!` off the end of a command, wherever it stands, and says whether there was one.
pub fn forced(cursor: &mut Cursor) -> bool {
    let command = cursor.rest().split("--").next().unwrap_or_default();
    let command = command.trim_end_matches(|c: char| c.is_whitespace() || c == ';');

    command.strip_suffix('!').map(|before| *cursor = Cursor::new(before)).is_some()
}

pub fn trail(cursor: &mut Cursor, followers: &[&str]) -> Parsed<TrailName> {
    cursor.parse_value("a trail such as ./dirdat/aa", followers)
}

/// A number and its unit, which may be left out if there is a `usual` one.
pub fn duration(cursor: &mut Cursor, what: &str, usual: Option<Duration>) -> Parsed<Duration> {
    let count: u32 = cursor.number(what)?;
    let named = UNITS.into_iter().find(|(names, _)| cursor.accept_any(names).is_some());

    match named.map(|(_, seconds)| Duration::from_secs(seconds)).or(usual) {
        Some(unit) => Ok(unit * count),
        None => Err(cursor.expected_one_of(&UNITS.map(|(names, _)| names[0]))),
    }
}

pub fn seqno(cursor: &mut Cursor) -> Parsed<Seqno> {
    let number: u64 = cursor.number("a sequence number")?;
    number.try_into().map_err(|error| cursor.error(error))
}

pub fn table(cursor: &mut Cursor) -> Parsed<TablePattern> {
    cursor.parse("a table such as shop.orders or shop.*")
}

/// A table where a lone `*` can mean all of them, because nothing is changed.
pub fn tables_or_all(cursor: &mut Cursor) -> Parsed<TablePattern> {
    if cursor.accept("*") || cursor.is_done() {
        table(&mut Cursor::new("*.*"))
    } else {
        table(cursor)
    }
}
