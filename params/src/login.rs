//! The login clause, which DBLOGIN and parameter files share.

use ogg_core::login::{LoginSpec, Secret};

use crate::cursor::Cursor;
use crate::error::SyntaxError;

pub const LOGIN_KEYWORDS: &[&str] =
    &["SOURCEDB", "TARGETDB", "USERID", "PASSWORD", "USERIDALIAS", "DOMAIN"];

const ENCRYPTION_KEYWORDS: &[&str] = &["AES128", "AES192", "AES256", "BLOWFISH", "ENCRYPTKEY"];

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
pub(crate) fn extend_login(
    login: &mut LoginSpec,
    first: &str,
    cursor: &mut Cursor<'_>,
) -> Result<(), SyntaxError> {
    let mut next = Some(first);
    cursor.conceal();

    while let Some(keyword) = next {
        if keyword == "TARGETDB" && cursor.accept("LIBFILE") {
            return Err(cursor.error(
                "TARGETDB LIBFILE is not supported: OpenGG loads no Java handlers. Give \
                 TARGETDB a URL.",
            ));
        }
        let value = cursor.value(&format!("a value after {keyword}"), LOGIN_KEYWORDS)?;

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
        return Err(cursor.error(
            "OpenGG cannot read a password that GoldenGate encrypted. Store the password with \
             ALTER CREDENTIALSTORE ADD USER, and log in with USERIDALIAS.",
        ));
    }
    if login.alias.is_some() && (login.userid.is_some() || login.password.is_some()) {
        return Err(cursor.error("USERIDALIAS replaces USERID and PASSWORD. Keep only one kind."));
    }
    if login.domain.is_some() && login.alias.is_none() {
        return Err(cursor.error("DOMAIN says where an alias is. Put USERIDALIAS before it."));
    }
    Ok(())
}
