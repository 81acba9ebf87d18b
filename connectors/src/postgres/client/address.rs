//! Where to connect and as whom, by libpq's rules: the login, then its service, then the `PG*`
//! variables, then the password file. No error repeats a value that could be part of a password.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use nix::unistd::{User, geteuid};
use ogg_core::login::{Login, Secret};

use crate::net::{SslMode, TlsOptions, url_options};

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// Each option that we honour, with its environment variable.
const OPTIONS: [(&str, &str); 15] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

/// Options that tune what OpenGG sets for itself.
const IGNORED_OPTIONS: [&str; 8] = [
    "client_encoding",
    "fallback_application_name",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "replication",
    "tcp_user_timeout",
];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error(
        "The {0} of the database address is not valid. Write postgres://user:password@host:port/name \
         with one host, and %XX for special characters."
    )]
    Malformed(&'static str),
    #[error("The database address has an option that OpenGG does not support. It knows {}.", OPTIONS.map(|it| it.0).join(", "))]
    UnknownOption,
    #[error("The value of {option} is not valid. Use {choices}.")]
    BadValue { option: &'static str, choices: &'static str },
    #[error(
        "No database is called {0}: it is neither an alias in the credential store nor a service in \
         pg_service.conf. Add one, or write a URL such as postgres://user@host/name or sqlite:path."
    )]
    NoSuchService(String),
    #[error("Others can read the password file {0}, so it is not used. Run chmod 600 {0}")]
    OpenPasswordFile(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChannelBinding {
    Disable,
    Prefer,
    Require,
}

#[derive(Debug, Clone)]
pub struct Address {
    /// A name, an IP address, or the folder of a Unix socket.
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    pub options: Option<String>,
    pub application_name: String,
    pub connect_timeout: Duration,
    pub channel_binding: ChannelBinding,
    pub tls: TlsOptions,
    password: Option<Secret>,
    password_file: Option<PathBuf>,
}

#[derive(Default)]
struct Options(BTreeMap<&'static str, String>);

impl Address {
    pub fn of(login: &Login) -> Result<Self, AddressError> {
        let mut options = Options::default();
        options.offer("user", login.user.as_deref().unwrap_or_default())?;
        options.offer("password", login.password.as_ref().map_or("", Secret::reveal))?;
        options.offer_address(login.address.reveal())?;

        if let Some(service) = options.0.remove("service").or_else(|| env::var("PGSERVICE").ok()) {
            options.offer_service(&service)?;
        }
        for (option, variable) in OPTIONS {
            options.offer(option, &env::var(variable).unwrap_or_default())?;
        }
        options.into_address()
    }

    pub fn unix_socket(&self) -> Option<PathBuf> {
        self.host.starts_with('/').then(|| socket_in(&self.host, self.port))
    }

    /// For messages.
    pub fn place(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// The variables under which one of PostgreSQL's own programs logs in as we do.
    pub fn environment(&self) -> Result<Vec<(&'static str, OsString)>, AddressError> {
        let ssl_mode = match self.tls.mode {
            SslMode::Disable => "disable",
            SslMode::Prefer => "prefer",
            SslMode::Require => "require",
            SslMode::VerifyCa => "verify-ca",
            SslMode::VerifyFull => "verify-full",
        };
        let must_bind = self.channel_binding == ChannelBinding::Require;
        let text = |text: &str| Some(OsString::from(text));

        let variables = [
            ("PGHOST", text(&self.host)),
            ("PGPORT", text(&self.port.to_string())),
            ("PGDATABASE", text(&self.database)),
            ("PGUSER", text(&self.user)),
            ("PGPASSWORD", self.password()?.and_then(|password| text(password.reveal()))),
            ("PGOPTIONS", self.options.as_deref().and_then(text)),
            ("PGAPPNAME", text(&self.application_name)),
            ("PGCONNECT_TIMEOUT", text(&self.connect_timeout.as_secs().to_string())),
            ("PGCHANNELBINDING", text("require").filter(|_| must_bind)),
            ("PGSSLMODE", text(ssl_mode)),
            ("PGSSLROOTCERT", self.tls.root_certificates.clone().map(Into::into)),
            ("PGSSLCERT", self.tls.client_certificate.clone().map(Into::into)),
            ("PGSSLKEY", self.tls.client_key.clone().map(Into::into)),
        ];
        Ok(variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }

    pub fn password(&self) -> Result<Option<Secret>, AddressError> {
        let (None, Some(path)) = (&self.password, &self.password_file) else {
            return Ok(self.password.clone());
        };
        if fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o077 != 0) {
            return Err(AddressError::OpenPasswordFile(path.display().to_string()));
        }
        let host =
            if SOCKET_FOLDERS.contains(&self.host.as_str()) { "localhost" } else { &self.host };
        let wanted = [host, &self.port.to_string(), &self.database, &self.user];

        Ok(read_text(path).lines().find_map(|line| password_in(line, wanted)))
    }
}

impl Options {
    /// The first value offered for an option is the one that counts.
    fn offer(&mut self, option: &str, value: &str) -> Result<(), AddressError> {
        match OPTIONS.iter().find(|known| known.0 == option) {
            Some(known) if !value.is_empty() => {
                _ = self.0.entry(known.0).or_insert_with(|| value.to_owned())
            }
            None if !IGNORED_OPTIONS.contains(&option) => return Err(AddressError::UnknownOption),
            _ => {}
        }
        Ok(())
    }

    /// A URL, `database@host:port`, `host:port/database` or a service's name.
    fn offer_address(&mut self, address: &str) -> Result<(), AddressError> {
        match (address.split_once("://"), address.split_once('@')) {
            (Some((_, url)), _) => self.offer_url(url),
            // As libpq's `host=... password=...`, which no later error may repeat.
            (None, _) if address.split('?').take(1).any(|start| start.contains('=')) => {
                Err(AddressError::Malformed("start"))
            }
            (None, Some((database, _))) if database.contains(':') => {
                Err(AddressError::Malformed("start"))
            }
            (None, Some((database, place))) => {
                self.offer("dbname", database).and_then(|()| self.offer_url(place))
            }
            (None, None) if address.contains(':') => self.offer_url(address),
            (None, None) => self.offer("service", address),
        }
    }

    fn offer_url(&mut self, url: &str) -> Result<(), AddressError> {
        let options = url_options(url).ok_or(AddressError::Malformed("encoding"))?;
        options.iter().try_for_each(|(option, value)| self.offer(option, value))
    }

    fn offer_service(&mut self, service: &str) -> Result<(), AddressError> {
        let own =
            env::var_os("PGSERVICEFILE").map(PathBuf::from).or_else(|| in_home(".pg_service.conf"));
        let folder = env::var_os("PGSYSCONFDIR").unwrap_or_else(|| "/etc/postgresql-common".into());
        let heading = format!("[{service}]");

        for path in own.into_iter().chain([Path::new(&folder).join("pg_service.conf")]) {
            let text = read_text(&path);
            let mut lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));

            if lines.any(|line| line == heading) {
                let mut pairs = lines
                    .take_while(|line| !line.starts_with('['))
                    .filter_map(|line| line.split_once('='));
                return pairs
                    .try_for_each(|(option, value)| self.offer(option.trim(), value.trim()));
            }
        }
        Err(AddressError::NoSuchService(service.to_owned()))
    }

    fn into_address(mut self) -> Result<Address, AddressError> {
        let mut take = |option| self.0.remove(option);
        let bad = |option, choices| AddressError::BadValue { option, choices };
        let existing = |name| in_home(name).filter(|path| path.exists());

        let port = take("port").map_or(Ok(DEFAULT_PORT), |port| port.parse());
        let port = port.map_err(|_| AddressError::Malformed("port"))?;
        let host = take("host").unwrap_or_else(|| {
            let listening =
                SOCKET_FOLDERS.into_iter().find(|folder| socket_in(folder, port).exists());
            listening.unwrap_or("localhost").to_owned()
        });
        if host.contains(',') {
            return Err(AddressError::Malformed("host"));
        }
        let user = take("user")
            .or_else(|| Some(User::from_uid(geteuid()).ok()??.name))
            .unwrap_or_default();
        let root_certificates =
            take("sslrootcert").map(PathBuf::from).or_else(|| existing(".postgresql/root.crt"));

        let ssl_mode = match take("sslmode").as_deref() {
            None if root_certificates.as_deref() == Some(Path::new("system")) => {
                SslMode::VerifyFull
            }
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer") => SslMode::Prefer,
            Some("require") if root_certificates.is_none() => SslMode::Require,
            Some("require" | "verify-ca") => SslMode::VerifyCa,
            Some("verify-full") => SslMode::VerifyFull,
            Some(_) => {
                return Err(bad(
                    "sslmode",
                    "disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        let channel_binding = match take("channel_binding").as_deref() {
            Some("disable") => ChannelBinding::Disable,
            None | Some("prefer") => ChannelBinding::Prefer,
            Some("require") => ChannelBinding::Require,
            Some(_) => return Err(bad("channel_binding", "disable, prefer or require")),
        };
        let connect_timeout = match take("connect_timeout").map(|seconds| seconds.parse::<u32>()) {
            None | Some(Ok(0)) => DEFAULT_CONNECT_TIMEOUT,
            Some(Ok(seconds)) => Duration::from_secs(seconds.into()),
            Some(Err(_)) => return Err(bad("connect_timeout", "a number of seconds")),
        };

        Ok(Address {
            host,
            port,
            database: take("dbname").unwrap_or_else(|| user.clone()),
            user,
            options: take("options"),
            application_name: take("application_name").unwrap_or_else(|| "OpenGG".to_owned()),
            connect_timeout,
            channel_binding,
            tls: TlsOptions {
                mode: ssl_mode,
                root_certificates,
                client_certificate: take("sslcert")
                    .map(PathBuf::from)
                    .or_else(|| existing(".postgresql/postgresql.crt")),
                client_key: take("sslkey")
                    .map(PathBuf::from)
                    .or_else(|| existing(".postgresql/postgresql.key")),
            },
            password: take("password").map(Secret::new),
            password_file: take("passfile").map(PathBuf::from).or_else(|| in_home(".pgpass")),
        })
    }
}

fn socket_in(folder: &str, port: u16) -> PathBuf {
    Path::new(folder).join(format!(".s.PGSQL.{port}"))
}

fn in_home(name: &str) -> Option<PathBuf> {
    env::home_dir().map(|home| home.join(name))
}

/// A file that cannot be read counts as empty, as it does for libpq.
fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// A line is `host:port:database:user:password`, with `*` for any and `\` to escape.
fn password_in(line: &str, wanted: [&str; 4]) -> Option<Secret> {
    let mut fields = vec![String::new()];
    let mut chars = line.chars();

    while let Some(c) = chars.next() {
        match c {
            ':' => fields.push(String::new()),
            '\\' => fields.last_mut()?.push(chars.next().unwrap_or(c)),
            _ => fields.last_mut()?.push(c),
        }
    }
    let applies = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
    fields.get(4).filter(|_| applies).map(Secret::new)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(address: &str) -> Result<String, AddressError> {
        let mut options = Options::default();
        options.offer_address(address)?;
        Ok(options.0.iter().map(|(option, value)| format!("{option}={value} ")).collect())
    }

    #[test]
    fn every_form_of_address_is_read() {
        for (address, expected) in [
            ("postgres://u:p@s/s@h:1/d%20b", "dbname=d b host=h password=p@s/s port=1 user=u "),
            (
                "postgresql://[::1]/d?user=a@b&sslmode=require",
                "dbname=d host=::1 sslmode=require user=a@b ",
            ),
            ("postgres:///d?host=%2Ftmp", "dbname=d host=/tmp "),
            ("shop@h:1", "dbname=shop host=h port=1 "),
            ("h:1/shop", "dbname=shop host=h port=1 "),
            ("shop", "service=shop "),
        ] {
            assert_eq!(parsed(address).unwrap(), expected);
        }
        assert_eq!(parsed("postgres://h/d?sslmod=require"), Err(AddressError::UnknownOption));
        assert_eq!(parsed("host=h password=p@ss"), Err(AddressError::Malformed("start")));
    }

    #[test]
    fn a_password_file_line_applies_to_its_own_login_only() {
        let wanted = ["h", "5432", "shop", "ogg"];
        assert_eq!(password_in(r"h:*:*:ogg:a\:b\\", wanted), Some(Secret::new(r"a:b\")));
        assert_eq!(password_in("h:*:*:other:pw", wanted), None);
        assert_eq!(password_in("*:*", wanted), None);
    }
}
