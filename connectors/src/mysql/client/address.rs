//! Where to connect and as whom, by the rules of the `mysql` client: the login, then the option
//! files, then the `MYSQL_*` variables. No error repeats a value that could be part of a password.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::{User, geteuid};
use ogg_core::login::{Login, Secret};

use super::option_files;
use crate::net::{SslMode, TlsOptions, url_options};

const DEFAULT_PORT: u16 = 3306;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

const OPTIONS: [&str; 15] = [
    "host",
    "port",
    "socket",
    "database",
    "user",
    "password",
    "defaults-file",
    "connect-timeout",
    "merge-twin-codes",
    "ssl",
    "ssl-mode",
    "ssl-verify-server-cert",
    "ssl-ca",
    "ssl-cert",
    "ssl-key",
];

const VARIABLES: [(&str, &str); 4] = [
    ("host", "MYSQL_HOST"),
    ("port", "MYSQL_TCP_PORT"),
    ("socket", "MYSQL_UNIX_PORT"),
    ("password", "MYSQL_PWD"),
];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error(
        "The {0} of the database address is missing or not valid. Write \
         mysql://user:password@host:port/database with one host, and %XX for special characters."
    )]
    Malformed(&'static str),
    #[error("The database address has an option that OpenGG does not support. It knows {}.", OPTIONS.join(", "))]
    UnknownOption,
    #[error("The value of {option} is not valid. Use {choices}.")]
    BadValue { option: &'static str, choices: &'static str },
    #[error("Cannot use the option file {path}: {cause}.")]
    OptionFile { path: String, cause: String },
}

#[derive(Debug, Clone)]
pub struct Address {
    pub host: String,
    pub port: u16,
    /// It is used in place of the host and port.
    pub socket: Option<PathBuf>,
    pub database: String,
    pub user: String,
    pub password: Secret,
    pub connect_timeout: Duration,
    pub tls: TlsOptions,
    /// Two codes of a character set that are one character in Unicode may be read as the same.
    pub merges_twin_codes: bool,
}

/// The first value offered for an option is the one that counts.
#[derive(Default)]
struct Options(BTreeMap<&'static str, String>);

impl Address {
    pub fn of(login: &Login) -> Result<Self, AddressError> {
        let mut options = Options::default();
        options.offer("user", login.user.as_deref().unwrap_or_default());
        options.offer("password", login.password.as_ref().map_or("", Secret::reveal));
        options.offer_address(login.address.reveal())?;

        // As with the `mysql` client, a port that is asked for means TCP.
        let wants_tcp = options.0.contains_key("port") && !options.0.contains_key("socket");

        let file = options.0.remove("defaults-file");
        for (option, value) in option_files::read(file.as_deref().map(Path::new))?.iter().rev() {
            options.offer(option, value);
        }
        for (option, variable) in VARIABLES {
            options.offer(option, &env::var(variable).unwrap_or_default());
        }
        if wants_tcp {
            options.0.remove("socket");
        }
        options.into_address()
    }

    /// For messages.
    pub fn place(&self) -> String {
        match &self.socket {
            Some(path) => path.display().to_string(),
            None => format!("{}:{}", self.host, self.port),
        }
    }
}

impl Options {
    /// False if there is no such option. `ssl_mode`, `sslMode` and `ssl-mode` are the same one.
    fn offer(&mut self, option: &str, value: &str) -> bool {
        let bare = |name: &str| name.replace(['-', '_'], "").to_ascii_lowercase();
        let option = if option == "dbname" { "database" } else { option };
        let known = OPTIONS.into_iter().find(|known| bare(known) == bare(option));

        if let Some(known) = known.filter(|_| !value.is_empty()) {
            self.0.entry(known).or_insert_with(|| value.to_owned());
        }
        known.is_some()
    }

    /// A URL, or `database@host:port`.
    fn offer_address(&mut self, address: &str) -> Result<(), AddressError> {
        let url = match (address.split_once("://"), address.split_once('@')) {
            (Some((_, url)), _) => url,
            (None, Some((database, place))) if !database.contains(':') => {
                self.offer("database", database);
                place
            }
            (None, _) => return Err(AddressError::Malformed("start")),
        };
        let options = url_options(url).ok_or(AddressError::Malformed("encoding"))?;

        match options.iter().all(|(option, value)| self.offer(option, value)) {
            true => Ok(()),
            false => Err(AddressError::UnknownOption),
        }
    }

    fn switch(&self, option: &'static str) -> Result<Option<bool>, AddressError> {
        match self.0.get(option).map(|value| value.to_ascii_lowercase()).as_deref() {
            None => Ok(None),
            Some("1" | "on" | "true") => Ok(Some(true)),
            Some("0" | "off" | "false") => Ok(Some(false)),
            Some(_) => Err(AddressError::BadValue { option, choices: "true or false" }),
        }
    }

    /// MySQL's clients have `ssl-mode`, and MariaDB's two switches.
    fn ssl_mode(&self) -> Result<SslMode, AddressError> {
        let mode = self.0.get("ssl-mode").map(|mode| mode.to_ascii_lowercase().replace('-', "_"));

        Ok(match mode.as_deref() {
            Some("disabled" | "disable") => SslMode::Disable,
            Some("preferred" | "prefer") => SslMode::Prefer,
            Some("required" | "require") => SslMode::Require,
            Some("verify_ca") => SslMode::VerifyCa,
            Some("verify_identity" | "verify_full") => SslMode::VerifyFull,
            Some(_) => {
                let choices = "DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY";
                return Err(AddressError::BadValue { option: "ssl-mode", choices });
            }
            None => match (self.switch("ssl")?, self.switch("ssl-verify-server-cert")?) {
                (Some(false), _) => SslMode::Disable,
                (_, Some(true)) => SslMode::VerifyFull,
                _ if self.0.contains_key("ssl-ca") => SslMode::VerifyCa,
                (Some(true), _) => SslMode::Require,
                (None, _) => SslMode::Prefer,
            },
        })
    }

    fn into_address(mut self) -> Result<Address, AddressError> {
        let mode = self.ssl_mode()?;
        let merges_twin_codes = self.switch("merge-twin-codes")?.unwrap_or(false);
        let mut take = |option| self.0.remove(option);

        let port = take("port").map_or(Ok(DEFAULT_PORT), |port| port.parse());
        let host = take("host").unwrap_or_else(|| "localhost".to_owned());
        let connect_timeout = match take("connect-timeout").map(|seconds| seconds.parse::<u32>()) {
            None | Some(Ok(0)) => DEFAULT_CONNECT_TIMEOUT,
            Some(Ok(seconds)) => Duration::from_secs(seconds.into()),
            Some(Err(_)) => {
                let choices = "a number of seconds";
                return Err(AddressError::BadValue { option: "connect-timeout", choices });
            }
        };
        let own_name = || Some(User::from_uid(geteuid()).ok()??.name);

        Ok(Address {
            port: port.map_err(|_| AddressError::Malformed("port"))?,
            socket: take("socket").filter(|_| host == "localhost").map(PathBuf::from),
            host,
            database: take("database").ok_or(AddressError::Malformed("database"))?,
            user: take("user").or_else(own_name).unwrap_or_default(),
            password: Secret::new(take("password").unwrap_or_default()),
            connect_timeout,
            merges_twin_codes,
            tls: TlsOptions {
                mode,
                root_certificates: take("ssl-ca").map(PathBuf::from),
                client_certificate: take("ssl-cert").map(PathBuf::from),
                client_key: take("ssl-key").map(PathBuf::from),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(address: &str) -> Result<Address, AddressError> {
        let mut options = Options::default();
        options.offer_address(address)?;
        options.into_address()
    }

    #[test]
    fn both_dialects_of_tls_options_are_read() {
        for (query, expected) in [
            ("", SslMode::Prefer),
            ("ssl-mode=DISABLED", SslMode::Disable),
            ("sslMode=VERIFY_IDENTITY", SslMode::VerifyFull),
            ("ssl=true", SslMode::Require),
            ("ssl_ca=ca.pem", SslMode::VerifyCa),
            ("ssl-verify-server-cert=1", SslMode::VerifyFull),
        ] {
            assert_eq!(parsed(&format!("mysql://u@h/d?{query}")).unwrap().tls.mode, expected);
        }
    }

    #[test]
    fn an_address_needs_its_database_and_known_options() {
        let address = parsed("shop@h:3306").unwrap();
        assert_eq!((address.place().as_str(), address.database.as_str()), ("h:3306", "shop"));

        assert_eq!(parsed("mysql://h").unwrap_err(), AddressError::Malformed("database"));
        assert_eq!(parsed("mysql://h/d?sslmod=1").unwrap_err(), AddressError::UnknownOption);
    }
}
