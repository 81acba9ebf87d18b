//! PostgreSQL servers on loopback.

mod database;
mod installation;
mod server;

pub use database::{PostgresDatabase, Psql};
pub use installation::Installation;
pub use server::{Postgres, PostgresOptions};
