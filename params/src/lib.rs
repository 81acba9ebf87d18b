//! The parameter language of OpenGG: the files in `dirprm`, and `GLOBALS`.
//!
//! Two things hold for every file. A parameter that would change the data either works or is
//! refused by name, and no message shows a password.
//!
//! `Cursor` scans words, `catalogue` says what each parameter does, and `file` joins the two.
//! GGSCI's commands are made of the same words, so it uses `Cursor` too.

mod access;
mod catalogue;
mod clauses;
mod cursor;
mod discards;
mod error;
mod file;
mod globals;
mod groups;
mod login;
mod manager;
mod purge;
mod remote;
mod secrets;
mod storage;
mod switches;

pub use access::{AccessRule, Program};
pub use catalogue::reference;
pub use clauses::{MapSpec, TableSpec};
pub use cursor::Cursor;
pub use discards::Discards;
pub use error::{Location, ParamError, SyntaxError};
pub use file::Parsed;
pub use globals::Globals;
pub use groups::{ExtractParams, ReplicatParams, TrailParams};
pub use login::{LOGIN_KEYWORDS, login_clause};
pub use manager::{GroupPattern, ManagerParams, RestartRule};
use ogg_core::suggest;
pub use purge::{Keep, PurgeRule, TrailPattern};
pub use remote::{RemoteParams, remote_host};
pub use secrets::mask_secrets;
pub use suggest::{closest, did_you_mean};
pub use switches::Switches;
