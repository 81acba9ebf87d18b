//! Snapshots, fills, schemas and cutovers on real servers, through the connectors' public traits.

mod cutover;
mod fill;
mod rig;
mod schema;
mod snapshot;
