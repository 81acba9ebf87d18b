//! Replies about the wallet and its master keys.

use ogg_core::wallet::KeyId;
use ogg_manager::{Effect, KeyInfo, KeyStatus, WalletReply};

use super::page::Page;

pub fn show(page: &mut Page, reply: &WalletReply) {
    match reply {
        WalletReply::Created { path, effect: Effect::Changed } => {
            page.line(format!("Created wallet at location '{}'.", path.display()));
        }
        WalletReply::Created { path, effect: Effect::Unchanged } => {
            page.line(format!("Wallet already exists at location '{}'.", path.display()));
        }
        WalletReply::Opened(path) => {
            page.line(format!("Opened wallet at location '{}'.", path.display()));
        }
        WalletReply::Added(key) => generated(page, key, "added to wallet"),
        WalletReply::Renewed(key) => generated(page, key, "renewed"),
        WalletReply::Keys(keys) if keys.is_empty() => page.line("No master keys found."),
        WalletReply::Keys(keys) => {
            keys.chunk_by(|one, next| one.key.name == next.key.name).for_each(|it| table(page, it));
        }
        WalletReply::Deleted(keys) => each(page, keys, "Deleted"),
        WalletReply::Undeleted(keys) => each(page, keys, "Undeleted"),
        WalletReply::Purged(keys) if keys.is_empty() => page.line("No deleted keys to purge."),
        WalletReply::Purged(keys) => each(page, keys, "Purged"),
    }
}

fn generated(page: &mut Page, KeyId { name, version, .. }: &KeyId, how: &str) {
    page.line(format!("Master key '{name}' {how}, as version {version}."));
    page.line("Back up the wallet, and copy it to each host that reads or stores the trail.");
}

fn each(page: &mut Page, keys: &[KeyId], done: &str) {
    keys.iter().for_each(|key| page.line(format!("{done} {key}.")));
}

fn table(page: &mut Page, versions: &[KeyInfo]) {
    page.gap();
    page.field("Masterkey Name:", &versions[0].key.name);
    page.gap();
    page.line("Version  Creation Date        Status     Fingerprint       Trail Files");

    for KeyInfo { key: KeyId { version, fingerprint, .. }, created, status, files } in versions {
        let created = created.local().format("%Y-%m-%d %H:%M:%S");
        let status = match status {
            KeyStatus::Current => "Current",
            KeyStatus::Available => "Available",
            KeyStatus::Deleted => "Deleted",
            KeyStatus::Purged => "Purged",
        };
        page.line(format!("{version:<7}  {created}  {status:<9}  {fingerprint}  {files}"));
    }
}
