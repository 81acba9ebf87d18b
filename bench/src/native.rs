//! PostgreSQL as it is set up for timing, and its own replication, which is the peer to beat.

use ogg_testkit::{Database, Postgres, PostgresDatabase};

/// A database on a server of its own, which syncs its log and has the memory for its tables.
pub fn database() -> PostgresDatabase {
    let options = Postgres::options()
        .durable()
        .setting("shared_buffers", "1GB")
        .setting("max_wal_size", "8GB")
        .setting("max_locks_per_transaction", "256")
        .setting("wal_retrieve_retry_interval", "20ms");

    options.start().create("db")
}

/// Leaves the server no work from setting up.
pub fn settle(database: &PostgresDatabase) {
    database.run("vacuum analyze; checkpoint");
}

pub struct Subscription<'a> {
    target: &'a PostgresDatabase,
}

impl<'a> Subscription<'a> {
    /// For every table of the source, which the target reaches at `url`. Changes are kept from now.
    pub fn create(source: &PostgresDatabase, url: &str, target: &'a PostgresDatabase) -> Self {
        Self::with_copy(source, url, target, false)
    }

    /// One that begins by copying the rows that the tables have.
    pub fn copying(source: &PostgresDatabase, target: &'a PostgresDatabase) -> Self {
        Self::with_copy(source, &source.url(), target, true)
    }

    fn with_copy(
        source: &PostgresDatabase,
        url: &str,
        target: &'a PostgresDatabase,
        copy: bool,
    ) -> Self {
        let has_binary = target.server().installation().major() >= 14;
        let binary = if has_binary { ", binary = true" } else { "" };

        source.run(&format!("create publication native for table {}", source.tables().join(", ")));
        target.run(&format!(
            "create subscription native connection '{url}' publication native
             with (copy_data = {copy}, enabled = false{binary})"
        ));
        Self { target }
    }

    pub fn start(&self) {
        self.target.run("alter subscription native enable");
    }

    /// A subscription that fails tries again for ever, and tells only the log.
    pub fn errors(&self) -> String {
        let log = self.target.server().log();
        log.lines().find(|line| line.contains("ERROR:")).unwrap_or_default().to_owned()
    }

    pub fn remove(self) {
        self.target.run("drop subscription native");
    }
}
