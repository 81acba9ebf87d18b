//! The WALLET and MASTERKEY commands.
//!
//! A key goes in two steps: DELETE can be undone, and PURGE cannot. Either is refused while a trail
//! file of the home needs the key, unless it is forced, and then it leaves a warning.

use std::collections::BTreeSet;
use std::fs;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use ogg_core::files;
use ogg_core::home::{Home, Subdir};
use ogg_core::message::{Code, Message};
use ogg_core::trail::{TrailFile, TrailName};
use ogg_core::wallet::{KeyError, KeyId, KeyName, Keys, MasterKey, Wallet};

use super::Context;
use crate::error::Result;
use crate::home_lock::HomeLock;
use crate::purge::Users;
use crate::{KeyInfo, KeyStatus, WalletReply, WalletRequest};

#[derive(Debug, thiserror::Error)]
pub enum WalletError {
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(
        "There is no wallet at {}. Run CREATE WALLET, or copy it from the host that has it.",
        .0.display()
    )]
    NoWallet(PathBuf),
    #[error("Master key {0} already exists. RENEW MASTERKEY {0} makes a new version of it.")]
    KeyExists(KeyName),
    #[error("The wallet has no master key {0}. INFO MASTERKEY lists the keys.")]
    NoSuchKey(KeyName),
    #[error("Master key {0} has no such version. INFO MASTERKEY {0} lists its versions.")]
    NoSuchVersion(KeyName),
    #[error(
        "{0} Let those files be read and purged first. To go ahead anyway, end the command with !"
    )]
    StillNeeded(String),
}

pub(super) fn carry_out(context: &Context, request: WalletRequest) -> Result<WalletReply> {
    let wallet = Wallet::of(&context.home);
    let path = wallet.path().to_owned();
    let _lock = HomeLock::take(&context.home)?;

    let found = wallet.load().map_err(WalletError::Key)?;
    let is_new = found.is_none();
    if is_new && !matches!(request, WalletRequest::Create | WalletRequest::Add(_)) {
        return Err(WalletError::NoWallet(path).into());
    }
    let mut keys = found.unwrap_or_default();

    let reply = match request {
        WalletRequest::Open => return Ok(WalletReply::Opened(path)),
        WalletRequest::Info { name, versions } => {
            return list(&context.home, &keys, name.as_ref(), &versions).map(WalletReply::Keys);
        }
        WalletRequest::Create => WalletReply::Created { path, effect: is_new.into() },
        WalletRequest::Add(name) => match keys.current(&name) {
            Some(_) => return Err(WalletError::KeyExists(name).into()),
            None => WalletReply::Added(keys.generate(&name)),
        },
        WalletRequest::Renew(name) => {
            select(&keys, &name, &(0..=u32::MAX))?;
            WalletReply::Renewed(keys.generate(&name))
        }
        WalletRequest::Delete { name, versions, force } => {
            let chosen = select(&keys, &name, &versions)?;
            check_unneeded(context, &chosen, force)?;
            WalletReply::Deleted(change(&mut keys, chosen, |key| key.deleted = true))
        }
        WalletRequest::Undelete { name, versions } => {
            let chosen = select(&keys, &name, &versions)?;

            if let Some(key) = keys.keys.iter().find(|it| it.is_purged() && chosen.contains(&it.id))
            {
                return Err(WalletError::Key(KeyError::Purged(key.id.clone())).into());
            }
            WalletReply::Undeleted(change(&mut keys, chosen, |key| key.deleted = false))
        }
        WalletRequest::Purge { force } => {
            let due = keys.keys.iter().filter(|key| key.deleted && !key.is_purged());
            let due: Vec<_> = due.map(|key| key.id.clone()).collect();
            check_unneeded(context, &due, force)?;
            WalletReply::Purged(change(&mut keys, due, MasterKey::purge))
        }
    };
    wallet.save(&keys)?;
    Ok(reply)
}

/// At least one.
fn select(keys: &Keys, name: &KeyName, versions: &RangeInclusive<u32>) -> Result<Vec<KeyId>> {
    let all: Vec<_> = keys.versions(name).map(|key| &key.id).collect();
    let chosen = all.iter().copied().filter(|key| versions.contains(&key.version));

    match chosen.cloned().collect::<Vec<_>>() {
        _ if all.is_empty() => Err(WalletError::NoSuchKey(name.clone()).into()),
        chosen if chosen.is_empty() => Err(WalletError::NoSuchVersion(name.clone()).into()),
        chosen => Ok(chosen),
    }
}

fn change(keys: &mut Keys, chosen: Vec<KeyId>, edit: impl Fn(&mut MasterKey)) -> Vec<KeyId> {
    keys.keys.iter_mut().filter(|key| chosen.contains(&key.id)).for_each(edit);
    chosen
}

fn list(
    home: &Home,
    keys: &Keys,
    name: Option<&KeyName>,
    versions: &RangeInclusive<u32>,
) -> Result<Vec<KeyInfo>> {
    name.map(|name| select(keys, name, versions)).transpose()?;
    let files = encrypted_files(home)?;

    let describe = |key: &MasterKey| KeyInfo {
        key: key.id.clone(),
        created: key.created,
        status: match keys.current(&key.id.name) {
            _ if key.is_purged() => KeyStatus::Purged,
            _ if key.deleted => KeyStatus::Deleted,
            Some(current) if current.id == key.id => KeyStatus::Current,
            _ => KeyStatus::Available,
        },
        files: files.iter().filter(|(_, needed)| *needed == key.id).count(),
    };
    let mut listed: Vec<_> = (keys.keys.iter())
        .filter(|key| name.is_none_or(|name| key.id.name == *name))
        .filter(|key| versions.contains(&key.id.version))
        .map(describe)
        .collect();

    listed.sort_by(|one, other| one.key.name.cmp(&other.key.name));
    Ok(listed)
}

fn check_unneeded(context: &Context, keys: &[KeyId], force: bool) -> Result<()> {
    let files = encrypted_files(&context.home)?;

    for key in keys {
        let mut needing = files.iter().filter(|(_, needed)| needed == key);
        let Some((first, _)) = needing.next() else { continue };

        let others = match needing.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let problem =
            format!("Trail file {}{others} cannot be read without {key}.", first.display());

        if !force {
            return Err(WalletError::StillNeeded(problem).into());
        }
        context.tell(Message::warning(Code::KEY_STILL_NEEDED, problem));
    }
    Ok(())
}

/// Those in `dirdat`, and in every other folder in which a group reads or writes a trail.
fn encrypted_files(home: &Home) -> Result<Vec<(PathBuf, KeyId)>> {
    let users = Users::read(home)?;
    let folders = users.trails().map(|trail| trail.folder().to_owned());
    let folders: BTreeSet<_> = (folders.chain([home.subdir(Subdir::Trails)]))
        .map(|folder| fs::canonicalize(&folder).unwrap_or(folder))
        .collect();
    let mut found = Vec::new();

    for folder in folders {
        for (prefix, seqnos) in TrailName::list(&folder)? {
            let Ok(trail) = TrailName::of_load(&folder.join(prefix).to_string_lossy()) else {
                continue;
            };
            for path in seqnos.into_iter().map(|seqno| trail.file(seqno)) {
                let file = files::if_present(TrailFile::open(&path))?;
                let header = file.and_then(|mut file| file.header().ok());
                found.extend(header.and_then(|it| it.packing.encryption).map(|it| (path, it.key)));
            }
        }
    }
    Ok(found)
}
