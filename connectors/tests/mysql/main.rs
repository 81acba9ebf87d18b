//! The MySQL connector's own side of its traits, on every installed MariaDB and MySQL.

mod apply;
mod capture;
mod logins;
mod rig;
mod snapshots;
