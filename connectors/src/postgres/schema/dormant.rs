//! Triggers and rules that would act on what OpenGG writes to a target.
//!
//! The stream already brings what they did on the source. So the target gets them in a state in which
//! they rest, and the operator gets the statement that gives them the source's.

use ogg_core::names::quoted;

use super::archive::Entry;
use crate::postgres::sql_text::{statements, tokens};

pub struct Dormant {
    /// Makes the object.
    pub sql: String,
    /// To be run after the switch.
    pub waking: String,
}

/// `None` if the object that `sql` makes rests as it is.
pub fn of(entry: &Entry, sql: &str) -> Option<Dormant> {
    let mut all = statements(sql);
    let is_state = |statement: &mut String| statement.starts_with("ALTER ");

    let (resting, waking) = match entry.kind.as_str() {
        "TRIGGER" | "RULE" => {
            let state = all.pop_if(is_state)?;
            (without_replica_mode(&state)?, state)
        }
        "EVENT TRIGGER" => {
            let alter = format!("ALTER EVENT TRIGGER {}", quoted(&entry.name));
            let state = all.pop_if(is_state).unwrap_or_else(|| format!("{alter} ENABLE;"));

            (format!("{alter} DISABLE;"), Some(state).filter(|it| !it.ends_with(" DISABLE;"))?)
        }
        _ => return None,
    };
    all.push(resting);
    Some(Dormant { sql: all.join("\n"), waking })
}

/// The statement for a state that is the same to the application's sessions, and off in Replicat's.
fn without_replica_mode(state: &str) -> Option<String> {
    let mut tokens = tokens(state);
    let at = tokens.iter().position(|&token| token == "ENABLE")?;

    let verb = match *tokens.get(at + 2)? {
        "ALWAYS" => "ENABLE",
        "REPLICA" => "DISABLE",
        _ => return None,
    };
    tokens.splice(at..=at + 2, [verb]);
    Some(tokens.concat())
}
