//! The CREDENTIALSTORE commands.

use std::collections::BTreeSet;

use ogg_core::credentials::{Credential, CredentialStore, DEFAULT_DOMAIN};
use ogg_core::files;
use ogg_core::home::Home;
use ogg_params::mask_secrets;

use crate::error::{Error, Result};
use crate::home_lock::HomeLock;
use crate::{AlterCredential, CredentialChange, CredentialInfo, Reply};

pub fn create(home: &Home) -> Result<Reply> {
    let _lock = HomeLock::take(home)?;
    let is_new = CredentialStore::load(home)?.is_none();

    if is_new {
        CredentialStore::default().save(home)?;
    }
    Ok(Reply::CredentialStoreCreated(is_new.into()))
}

/// The first credential creates the store.
pub fn alter(home: &Home, command: AlterCredential) -> Result<Reply> {
    let AlterCredential { change, userid, alias, domain } = command;
    let domain = domain.unwrap_or_else(|| DEFAULT_DOMAIN.to_owned());

    // An alias is shown, so it must not be made from what may hold a password.
    let may_be_secret = |text: &str| text.contains("://") || mask_secrets(text) != text;
    let alias = match alias {
        None if may_be_secret(userid.reveal()) => return Err(Error::AliasNeeded),
        alias => alias.unwrap_or_else(|| userid.reveal().to_owned()),
    };

    let _lock = HomeLock::take(home)?;
    let mut store = CredentialStore::load(home)?.unwrap_or_default();
    let credentials = &mut store.credentials;

    match (change, credentials.iter().position(|credential| credential.is(Some(&domain), &alias))) {
        (CredentialChange::Add { password }, None) => {
            credentials.push(Credential { domain, alias, userid, password });
        }
        (CredentialChange::Add { .. }, Some(_)) => return Err(Error::AliasExists(alias)),
        (CredentialChange::Replace { password }, Some(at)) => {
            (credentials[at].userid, credentials[at].password) = (userid, password);
        }
        (CredentialChange::Delete, Some(at)) => drop(credentials.remove(at)),
        (_, None) => return Err(Error::NoSuchAlias { alias, domain }),
    }
    store.save(home)?;
    Ok(Reply::CredentialStoreAltered)
}

pub fn list(home: &Home, domain: Option<String>) -> Result<Reply> {
    let store = CredentialStore::load(home)?.ok_or(Error::NoCredentialStore)?;
    let domain = domain.unwrap_or_else(|| DEFAULT_DOMAIN.to_owned());
    let (mut entries, mut other_domains) = (Vec::new(), BTreeSet::new());

    for credential in store.credentials {
        if credential.domain.eq_ignore_ascii_case(&domain) {
            let userid = mask_secrets(credential.userid.reveal());
            entries.push(CredentialInfo { alias: credential.alias, userid });
        } else {
            other_domains.insert(credential.domain);
        }
    }
    Ok(Reply::Credentials { domain, entries, other_domains: other_domains.into_iter().collect() })
}

pub fn delete(home: &Home) -> Result<Reply> {
    let _lock = HomeLock::take(home)?;
    let path = home.credential_store();

    if !files::remove(&path)? {
        return Err(Error::NoCredentialStore);
    }
    files::sync_folder_of(&path)?;
    Ok(Reply::CredentialStoreDeleted)
}
