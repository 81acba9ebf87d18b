//! What can be asked of a home, and what it answers. Text and JSON are two renderings of these.

mod reply;
mod request;

pub use reply::*;
pub use request::*;
