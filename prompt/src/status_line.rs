//! The line that a long command keeps on standard error, where it is no part of the reply.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use crate::console::printable;

/// Where a line cannot be written over, as in a log, there is one this often.
const LOGGED_INTERVAL: Duration = Duration::from_secs(5);

/// Return, erase the line, and do not wrap; then wrap again.
const REWRITE: (&str, &str) = ("\r\x1b[K\x1b[?7l", "\x1b[?7h");

/// On a terminal it is erased when dropped.
pub struct StatusLine {
    last_logged: Instant,
    on_screen: bool,
}

impl Default for StatusLine {
    fn default() -> Self {
        Self { last_logged: Instant::now(), on_screen: false }
    }
}

impl StatusLine {
    pub fn show(&mut self, text: &str) {
        let (mut output, text) = (io::stderr(), printable(text).replace('\n', " "));

        if output.is_terminal() {
            _ = write!(output, "{}{text}{}", REWRITE.0, REWRITE.1);
            self.on_screen = true;
        } else if self.last_logged.elapsed() >= LOGGED_INTERVAL {
            _ = writeln!(output, "{text}");
            self.last_logged = Instant::now();
        }
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        if self.on_screen {
            self.show("");
        }
    }
}
