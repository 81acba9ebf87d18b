//! A replication's two logins. Each group logs in by the alias of its own name.

use ogg_core::credentials::{self, CredentialStore};
use ogg_core::home::Home;
use ogg_core::login::{Login, LoginSpec, Secret};
use ogg_core::names::GroupName;
use ogg_load::Replication;

use crate::error::Result;
use crate::home_lock::HomeLock;

pub fn of(group: &GroupName) -> LoginSpec {
    LoginSpec { alias: Some(group.lower()), ..LoginSpec::default() }
}

pub fn is_stored(home: &Home, group: &GroupName) -> bool {
    credentials::resolve(home, &of(group)).is_ok()
}

/// The source's and the target's, from the addresses that the operator gave.
pub fn resolve(home: &Home, addresses: [Secret; 2]) -> Result<[Login; 2]> {
    let [source, target] = addresses.map(|address| {
        credentials::resolve(home, &LoginSpec { database: Some(address), ..LoginSpec::default() })
    });
    Ok([source?, target?])
}

/// The same command with a new password stores it, once it is seen to work.
pub fn renew(home: &Home, replication: &Replication, logins: &[Login; 2]) -> Result<()> {
    for (group, login) in [&replication.extract, &replication.replicat].into_iter().zip(logins) {
        if credentials::resolve(home, &of(group)).ok().as_ref() != Some(login) {
            match ogg_connectors::is_outlet(login) {
                true => drop(ogg_connectors::schema(login)?),
                false => drop(ogg_connectors::admin(login)?),
            }
            store(home, group, login)?;
        }
    }
    Ok(())
}

pub fn store(home: &Home, group: &GroupName, login: &Login) -> Result<()> {
    let _lock = HomeLock::take(home)?;
    let mut store = CredentialStore::load(home)?.unwrap_or_default();

    store.put(&group.lower(), login.clone());
    Ok(store.save(home)?)
}

pub fn forget(home: &Home, _: &HomeLock, groups: [&GroupName; 2]) -> Result<()> {
    let Some(mut store) = CredentialStore::load(home)? else { return Ok(()) };

    store.credentials.retain(|it| !groups.iter().any(|group| it.is(None, group.as_str())));
    Ok(store.save(home)?)
}
