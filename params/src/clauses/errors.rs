//! REPERROR, RETRYDELAY and the switches for collisions, on a line of their own or in a MAP.

use std::time::Duration;

use crate::cursor::Cursor;
use crate::error::SyntaxError;
use crate::error_rules::{Covered, ErrorRules, Response};
use crate::file::{Settings, Statement};

const RETRIES: u32 = 10;

const RESPONSES: &[&str] = &[
    "ABEND",
    "DISCARD",
    "EXCEPTION",
    "IGNORE",
    "RETRYOP",
    "TRANSABORT",
    "TRANSDISCARD",
    "TRANSEXCEPTION",
];

/// Reads what follows the word REPERROR, on a line of its own or in a MAP.
pub(super) fn read_rule(
    errors: &mut ErrorRules,
    cursor: &mut Cursor<'_>,
) -> Result<(), SyntaxError> {
    let in_parentheses = cursor.accept_symbol('(');

    if cursor.accept("RESET") {
        errors.rules.clear();
    } else if cursor.accept("PROCEDURE") {
        // No call of a procedure is replicated, so none can fail.
        response(cursor)?;
    } else {
        let (covered, response) = (covered(cursor)?, response(cursor)?);

        let goes_on = matches!(response, Response::Abend | Response::Discard | Response::Ignore);
        if covered == Covered::SecondDefault && !goes_on {
            return Err(cursor.error("DEFAULT2 takes ABEND, DISCARD or IGNORE.").unsupported());
        }
        errors.rules.retain(|(earlier, _)| *earlier != covered);
        errors.rules.push((covered, response));
    }
    if in_parentheses && !cursor.accept_symbol(')') {
        return Err(cursor.expected("a closing parenthesis"));
    }
    Ok(())
}

/// Sets the switch that `keyword` turns on or off.
pub(super) fn set_switch(errors: &mut ErrorRules, keyword: &str) {
    let opposite = keyword.strip_prefix("NO");
    let switch = match opposite.unwrap_or(keyword) {
        "HANDLECOLLISIONS" => &mut errors.handle_collisions,
        "INSERTMISSINGUPDATES" => &mut errors.insert_missing_updates,
        _ => &mut errors.override_duplicates,
    };
    *switch = opposite.is_none();
}

pub(crate) fn covered(cursor: &mut Cursor<'_>) -> Result<Covered, SyntaxError> {
    match cursor.accept_any(&["DEFAULT", "DEFAULT2"]) {
        Some("DEFAULT") => return Ok(Covered::Default),
        Some(_) => return Ok(Covered::SecondDefault),
        None => {}
    }
    let is_named = cursor.accept("SQLSTATE");
    let word = cursor.peek().unwrap_or_default();
    let state = word.trim_matches(['\'', '"']);

    let is_state = state.len() == 5
        && state.bytes().all(|c| c.is_ascii_alphanumeric())
        && state.bytes().any(|c| c.is_ascii_digit());
    let covered = match word.parse() {
        Ok(number) if !is_named => Covered::Number(number),
        _ if is_state => Covered::Sqlstate(state.to_ascii_uppercase()),
        _ if is_named => return Err(cursor.expected("a SQLSTATE of five characters")),
        _ => return Err(cursor.expected("an error number, a SQLSTATE or DEFAULT")),
    };
    cursor.word("an error").map(|_| covered)
}

fn response(cursor: &mut Cursor<'_>) -> Result<Response, SyntaxError> {
    Ok(match cursor.keyword(RESPONSES)? {
        "ABEND" => Response::Abend,
        "DISCARD" => Response::Discard,
        "EXCEPTION" => Response::Exception,
        "IGNORE" => Response::Ignore,
        "TRANSDISCARD" => Response::DiscardTransaction,
        "TRANSEXCEPTION" => Response::ExceptTransaction,
        _ => {
            let (mut times, mut delay) = (RETRIES, None);

            while let Some(option) = cursor.accept_any(&["MAXRETRIES", "DELAYSECS", "DELAYCSECS"]) {
                let count: u32 = cursor.number("a whole number")?;
                match option {
                    "MAXRETRIES" => times = count,
                    "DELAYSECS" => delay = Some(Duration::from_secs(1) * count),
                    _ => delay = Some(Duration::from_millis(10) * count),
                }
            }
            Response::Retry { times, delay }
        }
    })
}

/// HANDLECOLLISIONS and its kin.
pub(crate) fn read_switch(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    set_switch(&mut settings.errors, statement.name);
    settings.switches.idle = Some((statement.name, statement.at.clone()));
    Ok(())
}

pub(crate) fn read(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    settings.switches.idle = Some((statement.name, statement.at.clone()));

    if statement.name == "RETRYDELAY" {
        let seconds: u32 = statement.cursor.number("a number of seconds")?;
        settings.errors.retry_delay = Some(Duration::from_secs(seconds.into()));
        return Ok(());
    }
    read_rule(&mut settings.errors, statement.cursor)
}
