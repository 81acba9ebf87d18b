//! TABLE and MAP: which rows go where, and in what shape. It knows no engine.

mod error;
mod mapping;
mod passage;
mod router;

pub use error::{MappingError, Result};
pub use mapping::Mapping;
pub use passage::{Passage, Passages, Workspace};
pub use router::Router;
