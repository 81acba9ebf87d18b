//! The SQLite connector, through its traits.

mod apply;
mod capture;
mod positions;
mod random;
mod rig;
mod schema_changes;
