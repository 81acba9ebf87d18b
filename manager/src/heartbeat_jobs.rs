//! The list of heartbeat tables that this home's Manager looks after, and their logins.
//!
//! The settings are in each seed table, and whatever is secret is in the credential store.

use ogg_core::credentials::{self, Credential, CredentialStore};
use ogg_core::home::Home;
use ogg_core::login::{Login, LoginSpec, Secret};
use ogg_core::names::TableName;
use ogg_core::state_file;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::home_lock::HomeLock;

pub const UPDATE: &str = "GG_UPDATE_HEARTBEATS";
pub const PURGE: &str = "GG_PURGE_HEARTBEATS";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub database: String,
    pub table: TableName,
    pub login: LoginSpec,
    /// The alias of `login` was made for this job, and goes with it.
    owns_alias: bool,
}

impl Job {
    pub fn logs_in_as(&self, home: &Home, login: &Login) -> bool {
        credentials::resolve(home, &self.login)
            .is_ok_and(|own| own.address == login.address && own.user == login.user)
    }
}

pub fn load(home: &Home) -> Result<Vec<Job>> {
    Ok(state_file::load(&home.heartbeat_jobs())?.unwrap_or_default())
}

/// Adds a job, or gives it the login anew. False if it was there already.
pub fn add(home: &Home, database: &str, table: &TableName, spec: &LoginSpec) -> Result<bool> {
    let login = credentials::resolve(home, spec)?;
    let lock = HomeLock::take(home)?;
    let is_same = |job: &Job| job.table == *table && job.logs_in_as(home, &login);
    let (earlier, mut jobs): (Vec<_>, Vec<_>) = load(home)?.into_iter().partition(is_same);

    // The operator's own alias is used as it is, so that a new password need be stored only once.
    let is_secret = |text: &Secret| ogg_params::mask_secrets(text.reveal()) != text.reveal();
    let owns_alias = spec.alias.is_none() || spec.database.as_ref().is_some_and(is_secret);
    let login = match earlier.iter().find(|job| job.owns_alias) {
        own if owns_alias => {
            store(home, &lock, login, own.and_then(|job| job.login.alias.clone()))?
        }
        _ => LoginSpec { userid: None, password: None, ..spec.clone() },
    };

    jobs.push(Job { database: database.to_owned(), table: table.clone(), login, owns_alias });
    replace(home, &lock, &jobs, &earlier).map(|()| earlier.is_empty())
}

pub fn remove(home: &Home, ended: &[Job]) -> Result<()> {
    let lock = HomeLock::take(home)?;
    let mut jobs = load(home)?;

    jobs.retain(|job| !ended.contains(job));
    replace(home, &lock, &jobs, ended)
}

/// Saves `jobs`, and removes the credentials that only `ended` ones needed.
fn replace(home: &Home, _: &HomeLock, jobs: &[Job], ended: &[Job]) -> Result<()> {
    state_file::save(&home.heartbeat_jobs(), &jobs)?;
    let Some(mut store) = CredentialStore::load(home)? else { return Ok(()) };

    let uses = |job: &Job, credential: &Credential| {
        job.login.alias.as_ref().is_some_and(|alias| credential.is(None, alias))
    };
    store.credentials.retain(|credential| {
        jobs.iter().any(|job| uses(job, credential))
            || !ended.iter().any(|job| job.owns_alias && uses(job, credential))
    });
    Ok(store.save(home)?)
}

/// Keeps `login` under `alias`, or else under a new one.
fn store(home: &Home, _: &HomeLock, login: Login, alias: Option<String>) -> Result<LoginSpec> {
    let mut store = CredentialStore::load(home)?.unwrap_or_default();
    let is_free = |alias: &String| !store.credentials.iter().any(|it| it.is(None, alias));
    let alias = alias.or_else(|| (1..).map(|n| format!("gg_heartbeat{n}")).find(is_free));
    let alias = alias.expect("numbers outlast credentials");

    store.put(&alias, login);
    store.save(home)?;

    Ok(LoginSpec { alias: Some(alias), ..LoginSpec::default() })
}
