//! Logins to databases. A password cannot be printed by accident: only `Secret::reveal` gives it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("******")
    }
}

/// A login as DBLOGIN or a parameter file gives it. The credential store turns it into a `Login`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoginSpec {
    /// What follows SOURCEDB or TARGETDB. It is secret because a URL may hold a password.
    pub database: Option<Secret>,
    /// `user` or `user@database`. It is secret for the same reason.
    pub userid: Option<Secret>,
    pub password: Option<Secret>,
    pub alias: Option<String>,
    pub domain: Option<String>,
}

/// All that a connector needs to log in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Login {
    /// A URL, `database@host:port`, or the name of a service.
    pub address: Secret,
    /// These two win over any that the address holds.
    pub user: Option<String>,
    pub password: Option<Secret>,
}

impl Login {
    pub fn to(address: impl Into<String>) -> Self {
        Self { address: Secret::new(address), user: None, password: None }
    }
}
