//! TABLE and MAP: which rows go where, and in what shape. It knows no engine.
//!
//! A statement is compiled against each definition of a source table into a `Mapper`, which turns a
//! change into nothing or into changes of an output table. Trails, folding and connectors see only
//! those. `Tables` finds the mappers of an Extract, `Router` those of a Replicat, and `Passages`
//! joins the two for stored rows. A statement with no clause costs nothing for each row.

mod cascades;
mod compile;
mod ddl;
mod error;
mod events;
mod filters;
mod key;
mod lookups;
mod mapper;
mod mapping;
mod masks;
mod namesakes;
mod passage;
mod revisions;
mod router;
mod shape;
mod sharing;
mod standalone;
mod tables;

pub use cascades::check_chain;
pub use compile::{environment, find_column};
pub use ddl::{Delivery, Passed, Routed, keep_dropped};
pub use error::{MappingError, Result};
pub use events::{Events, Watch};
pub use lookups::{Connection, LazyConnection};
pub use mapper::{Mapped, Mapper, Room};
pub use mapping::Mapping;
pub use masks::Masks;
pub use ogg_expression::{Environment, Input, LastError, Place};
pub use passage::{Passage, Passages, Workspace};
pub use revisions::Revision;
pub use router::Router;
pub use shape::COMPUTED;
pub use sharing::Sources;
pub use standalone::Standalone;
pub use tables::{Captured, Tables};
