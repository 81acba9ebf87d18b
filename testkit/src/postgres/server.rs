//! One server: its settings, its start, and the ways in which it ends.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::sys::signal::Signal;

use super::{Installation, PostgresDatabase};
use crate::certificates::Authority;
use crate::daemon::Daemon;
use crate::database::{Database, Server};
use crate::port::Port;
use crate::scratch::{Account, Scratch, quick_folder};

/// Small and quick. Without `fsync` a server still survives its own crash, if not the machine's.
const SETTINGS: &str = "
    listen_addresses = '127.0.0.1'
    unix_socket_directories = ''
    wal_level = logical
    max_replication_slots = 64
    max_wal_senders = 32
    max_prepared_transactions = 4
    shared_buffers = 32MB
    dynamic_shared_memory_type = mmap
    password_encryption = 'scram-sha-256'
    autovacuum = off
    fsync = off
";

#[derive(Debug)]
pub struct PostgresOptions {
    installation: Installation,
    settings: String,
    access: String,
    files: Vec<(&'static str, PathBuf)>,
    parent_folder: PathBuf,
    own_identity: bool,
}

impl PostgresOptions {
    pub fn of(installation: &Installation) -> Self {
        Self {
            installation: installation.clone(),
            settings: SETTINGS.to_owned(),
            access: "host all all 127.0.0.1/32 scram-sha-256".to_owned(),
            files: Vec::new(),
            parent_folder: quick_folder(),
            own_identity: false,
        }
    }

    pub fn setting(mut self, name: &str, value: &str) -> Self {
        self.settings += &format!("{name} = '{value}'\n");
        self
    }

    /// Lines of `pg_hba.conf` for everyone but `postgres`, who is always trusted. By default they
    /// log in with a password, by SCRAM.
    pub fn access(mut self, lines: &str) -> Self {
        self.access = lines.to_owned();
        self
    }

    /// Offers TLS, with a certificate for `localhost`, and accepts clients' certificates.
    pub fn tls(mut self, authority: &Authority) -> Self {
        let (certificate, key) = authority.issue("localhost");
        self.files.push(("server.crt", certificate));
        self.files.push(("server.key", key));
        self.files.push(("root.crt", authority.certificate()));
        self.setting("ssl", "on").setting("ssl_ca_file", "root.crt")
    }

    /// Keeps its files on disk and syncs them, as a server in production does.
    pub fn durable(mut self) -> Self {
        self.parent_folder = env::temp_dir();
        self.setting("fsync", "on")
    }

    /// Servers are copies of one cluster and share its system identifier, unless this is asked for.
    pub fn own_identity(mut self) -> Self {
        self.own_identity = true;
        self
    }

    pub fn start(self) -> Postgres {
        let (account, port) = (Account::unprivileged(), Port::reserve());
        let data =
            Scratch::hosting_in(&self.parent_folder, &["postgres"], Signal::SIGQUIT, account);

        if self.own_identity {
            self.installation.initdb(data.path());
        } else {
            account.copy_into(&self.installation.template(), data.path());
        }
        for (name, file) in &self.files {
            fs::copy(file, data.path().join(name)).expect("to copy a file");
            account.give(&data.path().join(name));
        }

        let settings = format!("port = {port}\n{}", self.settings);
        let access = format!("host all postgres 127.0.0.1/32 trust\n{}\n", self.access);
        fs::write(data.path().join("postgresql.conf"), settings).expect("to write the settings");
        fs::write(data.path().join("pg_hba.conf"), access).expect("to write the access rules");

        let daemon = Daemon::new("PostgreSQL".to_owned(), data, Signal::SIGQUIT);
        let cluster = Cluster { installation: self.installation, daemon, port };
        let server = Postgres(Arc::new(cluster));
        server.start_again();
        server
    }
}

/// A handle. The server is removed when the last handle and the last of its databases are dropped.
#[derive(Debug, Clone)]
pub struct Postgres(Arc<Cluster>);

#[derive(Debug)]
struct Cluster {
    installation: Installation,
    daemon: Daemon,
    port: Port,
}

impl Postgres {
    /// The default version with the default options.
    pub fn start() -> Self {
        Self::options().start()
    }

    pub fn options() -> PostgresOptions {
        PostgresOptions::of(&Installation::all()[0])
    }

    pub fn installation(&self) -> &Installation {
        &self.0.installation
    }

    pub fn port(&self) -> u16 {
        self.0.port.number()
    }

    pub fn data_folder(&self) -> &Path {
        self.0.daemon.folder()
    }

    pub fn log(&self) -> String {
        self.0.daemon.log()
    }

    /// The database `postgres`, for what concerns the whole server.
    pub fn admin(&self) -> PostgresDatabase {
        PostgresDatabase::new(self, "postgres")
    }

    pub fn create(&self, name: &str) -> PostgresDatabase {
        self.create_with(name, "")
    }

    /// `options` are those of CREATE DATABASE.
    pub fn create_with(&self, name: &str, options: &str) -> PostgresDatabase {
        self.admin().run(&format!("create database {name} {options}"));
        PostgresDatabase::new(self, name)
    }

    /// A clean shutdown, which disconnects the clients.
    pub fn stop(&self) {
        self.0.daemon.end(Signal::SIGINT);
    }

    /// Ends the server at once. It loses what it had not written, and recovers when it starts.
    pub fn crash(&self) {
        self.0.daemon.end(Signal::SIGQUIT);
    }

    /// After `stop` or `crash`, on the same port. Returns once the server takes logins.
    pub fn start_again(&self) {
        let program = self.installation().folder().join("postgres");
        let mut command = Account::unprivileged().command(&program);
        command.arg("-D").arg(self.data_folder());

        self.0.daemon.start(command, |id| {
            let status =
                fs::read_to_string(self.data_folder().join("postmaster.pid")).unwrap_or_default();
            status.starts_with(&format!("{id}\n")) && status.contains("\nready")
        });
    }
}

impl Server for Postgres {
    fn database(&self, name: &str) -> Box<dyn Database> {
        Box::new(self.create(name))
    }
}
