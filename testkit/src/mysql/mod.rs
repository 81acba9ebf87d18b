//! MariaDB and MySQL servers on loopback.

mod database;
mod installation;
mod server;

pub use database::MysqlDatabase;
pub use installation::MysqlInstallation;
pub use server::{Mysql, MysqlOptions};
