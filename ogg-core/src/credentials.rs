//! The credential store: logins kept by alias, so that parameter files need hold no password.
//!
//! Like `.pgpass`, it is protected by being readable to the home's owner alone.

use serde::{Deserialize, Serialize};

use crate::files::FileError;
use crate::home::Home;
use crate::login::{Login, LoginSpec, Secret};
use crate::state_file::{self, StateError};

pub const DEFAULT_DOMAIN: &str = "OracleGoldenGate";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CredentialStore {
    pub credentials: Vec<Credential>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    pub domain: String,
    pub alias: String,
    /// `user`, `user@database`, or a URL.
    pub userid: Secret,
    pub password: Secret,
}

impl Credential {
    /// One that leads to `login` again.
    pub fn of(login: Login, domain: &str, alias: &str) -> Self {
        let userid = match login.user {
            None if split_userid(&login.address).0.is_none() => login.address,
            user => Secret::new(format!("{}@{}", user.unwrap_or_default(), login.address.reveal())),
        };
        let password = login.password.unwrap_or_else(|| Secret::new(""));

        Self { domain: domain.to_owned(), alias: alias.to_owned(), userid, password }
    }

    pub fn is(&self, domain: Option<&str>, alias: &str) -> bool {
        self.domain.eq_ignore_ascii_case(domain.unwrap_or(DEFAULT_DOMAIN))
            && self.alias.eq_ignore_ascii_case(alias)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error(transparent)]
    Store(#[from] StateError),
    #[error(
        "The credential store has no alias {alias} in domain {domain}. Add it with \
         ALTER CREDENTIALSTORE ADD USER name ALIAS {alias}."
    )]
    NoSuchAlias { alias: String, domain: String },
    #[error(
        "The login names no database. Add SOURCEDB or TARGETDB with a URL such as \
         postgres://host/name or sqlite:path."
    )]
    NoDatabase,
    #[error("A user id cannot hold a password after a /. Write USERID name, PASSWORD word.")]
    PasswordInUserid,
}

impl CredentialStore {
    /// `None` if the home has no store.
    pub fn load(home: &Home) -> Result<Option<Self>, StateError> {
        state_file::load(&home.credential_store())
    }

    pub fn save(&self, home: &Home) -> Result<(), FileError> {
        state_file::save(&home.credential_store(), self)
    }

    /// Keeps `login` under `alias` of the default domain, in place of any other.
    pub fn put(&mut self, alias: &str, login: Login) {
        self.credentials.retain(|credential| !credential.is(None, alias));
        self.credentials.push(Credential::of(login, DEFAULT_DOMAIN, alias));
    }

    fn find(&self, domain: Option<&str>, alias: &str) -> Option<&Credential> {
        self.credentials.iter().find(|credential| credential.is(domain, alias))
    }
}

/// Looks up what a login leaves to the home's credential store.
pub fn resolve(home: &Home, spec: &LoginSpec) -> Result<Login, LoginError> {
    resolve_in(&CredentialStore::load(home)?.unwrap_or_default(), spec)
}

fn resolve_in(store: &CredentialStore, spec: &LoginSpec) -> Result<Login, LoginError> {
    let domain = spec.domain.as_deref();
    let (userid, password) = match &spec.alias {
        None => (spec.userid.as_ref(), spec.password.as_ref()),
        Some(alias) => {
            let found = store.find(domain, alias).ok_or_else(|| LoginError::NoSuchAlias {
                alias: alias.clone(),
                domain: domain.unwrap_or(DEFAULT_DOMAIN).to_owned(),
            })?;
            (Some(&found.userid), Some(&found.password))
        }
    };
    if userid.is_some_and(has_password_after_slash) {
        return Err(LoginError::PasswordInUserid);
    }
    let (user, place) = userid.map_or((None, None), split_userid);

    // A data source name means nothing without ODBC, so an address in the user id wins over it.
    let address = match (spec.database.as_ref().map(Secret::reveal), place) {
        (Some(name), Some(place)) if is_bare_name(name) && !is_bare_name(place) => place,
        (database, place) => database.or(place).ok_or(LoginError::NoDatabase)?,
    };

    // A name may also be the alias of a credential that says where the database is.
    let named = store.find(domain, address).map(|found| (found, split_userid(&found.userid)));
    let (address, user, password) = match named {
        Some((found, (stored_user, Some(place)))) if user.is_none_or(|_| user == stored_user) => {
            (place, stored_user, password.or(Some(&found.password)))
        }
        Some((_, (_, Some(place)))) => (place, user, password),
        _ => (address, user, password),
    };

    Ok(Login {
        address: Secret::new(address),
        user: user.map(str::to_owned),
        password: password.filter(|password| !password.reveal().is_empty()).cloned(),
    })
}

/// Oracle's `user/password@database`. In an address, a colon or `@` comes before any slash.
fn has_password_after_slash(userid: &Secret) -> bool {
    userid.reveal().chars().find(|c| ['/', ':', '@'].contains(c)) == Some('/')
}

fn is_bare_name(address: &str) -> bool {
    !address.contains([':', '/', '@'])
}

/// The user and the database that a user id names.
fn split_userid(userid: &Secret) -> (Option<&str>, Option<&str>) {
    let userid = userid.reveal();

    match userid.find([':', '@']).map(|at| userid.split_at(at)) {
        None => (Some(userid), None),
        Some((user, rest)) => match rest.strip_prefix('@') {
            Some(place) => (Some(user).filter(|user| !user.is_empty()), Some(place)),
            None => (None, Some(userid)),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(database: Option<&str>, userid: Option<&str>, alias: Option<&str>) -> String {
        let stored = |alias: &str, userid: &str| Credential {
            domain: DEFAULT_DOMAIN.into(),
            alias: alias.into(),
            userid: Secret::new(userid),
            password: Secret::new("pw"),
        };
        let credentials = vec![stored("adm", "ogg"), stored("src", "ogg@postgres://h/shop")];
        let spec = LoginSpec {
            database: database.map(Secret::new),
            userid: userid.map(Secret::new),
            alias: alias.map(str::to_owned),
            ..LoginSpec::default()
        };

        match resolve_in(&CredentialStore { credentials }, &spec) {
            Ok(Login { address, user, password }) => {
                let password = password.as_ref().map_or("", Secret::reveal);
                format!("{}:{password} {}", user.unwrap_or_default(), address.reveal())
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn names_and_aliases_lead_to_a_database() {
        assert_eq!(login(Some("sqlite:a.db"), None, None), ": sqlite:a.db");
        assert_eq!(login(Some("service"), None, Some("ADM")), "ogg:pw service");
        assert_eq!(login(Some("dsn"), None, Some("src")), "ogg:pw postgres://h/shop");
        assert_eq!(login(Some("src"), None, None), "ogg:pw postgres://h/shop");
        assert_eq!(login(None, Some("other@src"), None), "other: postgres://h/shop");
        assert!(login(None, Some("ogg/pw@src"), None).starts_with("A user id cannot"));
        assert!(login(None, None, Some("adm")).contains("names no database"));
        assert!(login(None, None, Some("nobody")).contains("no alias nobody"));
    }
}
