//! The login clause, which DBLOGIN and parameter files share.

use std::num::NonZeroU16;

use ogg_core::login::{LoginSpec, Secret};

use crate::cursor::Cursor;
use crate::error::{Location, ParamError, SyntaxError};
use crate::file::{Settings, Statement};
use crate::suggest::closest;

pub const LOGIN_KEYWORDS: &[&str] =
    &["SOURCEDB", "TARGETDB", "USERID", "PASSWORD", "USERIDALIAS", "DOMAIN"];

pub(crate) const ENCRYPTION_KEYWORDS: &[&str] =
    &["AES128", "AES192", "AES256", "BLOWFISH", "ENCRYPTKEY"];

/// Reads `[SOURCEDB database] [USERID user, PASSWORD password | USERIDALIAS alias [DOMAIN domain]]`
/// in any order, and stops before the first word that is not part of it. Later errors from the
/// cursor quote nothing.
pub fn login_clause(cursor: &mut Cursor<'_>) -> Result<LoginSpec, SyntaxError> {
    let mut login = LoginSpec::default();
    cursor.conceal();
    let first = cursor.keyword(LOGIN_KEYWORDS)?;
    extend_login(&mut login, first, cursor)?;
    Ok(login)
}

/// Adds the clause that starts with `first`, which is taken already, to `login`.
fn extend_login(
    login: &mut LoginSpec,
    first: &str,
    cursor: &mut Cursor<'_>,
) -> Result<(), SyntaxError> {
    let followers = [LOGIN_KEYWORDS, ENCRYPTION_KEYWORDS].concat();
    let mut next = Some(first);
    cursor.conceal();

    // Where the alias holds the address, GoldenGate lets SOURCEDB stand before it with no value.
    if first.ends_with("DB") {
        next = cursor.accept_any(&["USERIDALIAS"]).or(next);
    }
    while let Some(keyword) = next {
        let mut value = match keyword == "TARGETDB" && cursor.accept("LIBFILE") {
            true => handler_address(cursor)?,
            false => cursor.value(&format!("a value after {keyword}"), &followers)?,
        };

        // Quotes may stand around the user's name alone.
        if keyword == "USERID" && cursor.rest().starts_with('@') {
            value += &cursor.value("a database", &followers)?;
        }

        match keyword {
            "USERID" => login.userid = Some(Secret::new(value)),
            "PASSWORD" => login.password = Some(Secret::new(value)),
            "USERIDALIAS" => login.alias = Some(value),
            "DOMAIN" => login.domain = Some(value),
            _ => login.database = Some(Secret::new(value)),
        }
        next = cursor.accept_any(LOGIN_KEYWORDS);
    }

    if cursor.accept_any(ENCRYPTION_KEYWORDS).is_some() {
        return Err(cursor
            .error(
                "OpenGG cannot read a password that GoldenGate encrypted. Store the password with \
             ALTER CREDENTIALSTORE ADD USER, and log in with USERIDALIAS.",
            )
            .unsupported());
    }
    if let Some(option) = cursor.accept_any(&["SYSDBA", "SQLID", "SESSIONCHARSET", "THREADS"]) {
        let problem = format!("OpenGG's logins take no {option}. Remove it.");
        return Err(cursor.error(problem).unsupported());
    }
    if login.alias.is_some() && (login.userid.is_some() || login.password.is_some()) {
        let problem = "USERIDALIAS replaces USERID and PASSWORD. Keep only one kind.";
        return Err(cursor.error(problem).unsupported());
    }
    if login.domain.is_some() && login.alias.is_none() {
        return Err(cursor.error("DOMAIN says where an alias is. Put USERIDALIAS before it."));
    }
    Ok(())
}

/// From `libggjava.so SET property=file`. No Java is run: the connectors read that file themselves.
fn handler_address(cursor: &mut Cursor<'_>) -> Result<String, SyntaxError> {
    if !cursor.value("a library", &[])?.to_ascii_lowercase().contains("ggjava") {
        let problem = "OpenGG loads no libraries. Give TARGETDB a URL.";
        return Err(cursor.error(problem).unsupported());
    }
    if cursor.is_done() {
        let problem = "Name the handler's properties file with SET property=file.";
        return Err(cursor.error(problem).unsupported());
    }
    cursor.keyword(&["SET"])?;
    let mut setting = cursor.value("property=file", &[])?;

    // Blanks may stand on either side of the sign.
    while setting.split_once('=').is_none_or(|(_, file)| file.is_empty()) {
        setting += &cursor.value("property=file", &[])?;
    }
    match setting.split_once('=') {
        Some((name, file)) if name.eq_ignore_ascii_case("property") => {
            Ok(format!("handler:{}", file.trim_matches(['"', '\'']).replace('\\', "/")))
        }
        _ => Err(cursor.error("Write SET property=file, with the handler's properties file.")),
    }
}

/// The login of a parameter file, which may take several statements.
#[derive(Default)]
pub(crate) struct LoginSettings {
    spec: LoginSpec,
    /// DBOPTIONS HOST and CONNECTIONPORT, and where the last of them stands.
    host: Option<String>,
    port: Option<NonZeroU16>,
    address_at: Option<Location>,
    pub at: Option<Location>,
}

impl LoginSettings {
    pub fn is_given(&self) -> bool {
        self.spec.database.is_some() || self.spec.userid.is_some() || self.spec.alias.is_some()
    }

    /// Whether a stray word could be the password of the login so far.
    pub fn may_lack_password(&self) -> bool {
        self.spec.userid.is_some() && self.spec.password.is_none()
    }

    pub fn check_address(&self) -> Result<(), ParamError> {
        let Some(at) = self.address_at.clone().filter(|_| self.bare_database().is_none()) else {
            return Ok(());
        };
        let problem = "HOST and CONNECTIONPORT complete a SOURCEDB or TARGETDB that is only a \
                       database's name. Put them in its address instead.";
        Err(ParamError::Invalid { at, problem: problem.to_owned() })
    }

    pub fn spec(self) -> LoginSpec {
        let Some(name) = self.bare_database().filter(|_| self.address_at.is_some()) else {
            return self.spec;
        };
        let (host, port) = (self.host.as_deref(), self.port.map_or(3306, NonZeroU16::get));
        let address = format!("{name}@{}:{port}", host.unwrap_or("localhost"));
        LoginSpec { database: Some(Secret::new(address)), ..self.spec }
    }

    fn bare_database(&self) -> Option<&str> {
        self.spec.database.as_ref().map(Secret::reveal).filter(|name| !name.contains([':', '@']))
    }
}

pub(crate) fn read(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    settings.group.login.at.get_or_insert_with(|| statement.at.clone());
    extend_login(&mut settings.group.login.spec, statement.name, statement.cursor)?;

    match statement.cursor.peek().and_then(|word| closest(word, LOGIN_KEYWORDS.iter().copied())) {
        Some(_) => Err(statement.cursor.expected_one_of(LOGIN_KEYWORDS)),
        None if statement.cursor.is_done() => Ok(()),
        None => Err(statement.cursor.error(
            "The login is followed by text that is not part of it. Put a password or URL in \
             quotes if it holds a space or ends with &, and start a new line for the next \
             parameter.",
        )),
    }
}

pub(crate) fn address(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let login = &mut settings.group.login;

    match statement.name {
        "DBOPTIONS.HOST" => login.host = Some(statement.cursor.word("a host")?.to_owned()),
        _ => login.port = Some(statement.cursor.number("a port from 1 to 65535")?),
    }
    login.address_at = Some(statement.at.clone());
    Ok(())
}
