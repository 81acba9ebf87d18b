//! The one handler that carries out every command, and the Manager process.
//!
//! The entry point is `handle(&Home, &Session, Request, interrupted: &AtomicBool) -> Response`. It
//! runs in the caller's process, whether Manager is up or not, and returns soon after `interrupted`
//! is set. `log_command(&Home, text: &str)` records a command in `ggserr.log` without its passwords.

mod api;

pub use api::*;
use ogg_core::login::LoginSpec;

/// What a shell remembers from one command to the next.
#[derive(Debug, Clone, Default)]
pub struct Session {
    /// That of the last DBLOGIN that succeeded.
    pub login: Option<LoginSpec>,
}
