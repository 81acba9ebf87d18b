//! Waiting for a condition, and matching text.

use std::thread;
use std::time::{Duration, Instant};

use regex::{Regex, RegexBuilder};

/// How long a test waits for anything. Only a failing test uses it up, so it suits a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

const PAUSE_MIN: Duration = Duration::from_millis(2);
const PAUSE_MAX: Duration = Duration::from_millis(100);

#[track_caller]
pub fn wait_for(what: &str, holds: impl FnMut() -> bool) {
    assert!(holds_within(PATIENCE, holds), "waited {PATIENCE:?} for {what}");
}

/// Asks less often as time passes, and if asking is slow, which leaves the cores to the awaited.
pub fn holds_within(limit: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let began = Instant::now();

    loop {
        let asked = Instant::now();

        if holds() {
            return true;
        }
        if began.elapsed() > limit {
            return false;
        }
        thread::sleep((began.elapsed() / 5).max(asked.elapsed() * 3).clamp(PAUSE_MIN, PAUSE_MAX));
    }
}

/// Whether the regular expression is found in the text. A dot matches a line break too.
pub fn matches(pattern: &str, text: &str) -> bool {
    compile(pattern).is_match(text)
}

/// Gives what the pattern's first group matched, or the whole match if it has no group.
#[track_caller]
pub fn assert_matches<'a>(pattern: &str, text: &'a str) -> &'a str {
    let Some(found) = compile(pattern).captures(text) else {
        panic!("expected /{pattern}/ in:\n{text}");
    };
    found.get(1).unwrap_or(found.get_match()).as_str()
}

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).dot_matches_new_line(true).build().expect("a valid pattern")
}
