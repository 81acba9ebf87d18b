//! The wallet, and the master keys in it.

use std::ops::RangeInclusive;

use ogg_core::wallet::KeyName;
use ogg_manager::{Request, WalletRequest};
use ogg_params::Cursor;

use super::clauses::forced;
use super::{Action, Command, Parsed, Section};

const VERSION_WORDS: &[&str] = &["VERSION", "RANGE", "ALL"];
const EVERY_VERSION: RangeInclusive<u32> = 0..=u32::MAX;

pub const SECTION: Section = Section {
    title: "Keys for encrypted trails",
    commands: &[
        Command {
            name: "CREATE WALLET",
            aliases: &[],
            syntax: "",
            about: "Creates the wallet, a file in dirwlt that only the home's owner can read. Copy \
                    it to each host that reads or stores an encrypted trail.",
            example: "CREATE WALLET",
            action: Action::Parse(|_| ask(WalletRequest::Create)),
        },
        Command {
            name: "OPEN WALLET",
            aliases: &[],
            syntax: "",
            about: "Checks that the wallet can be read. No other command needs it first.",
            example: "OPEN WALLET",
            action: Action::Parse(|_| ask(WalletRequest::Open)),
        },
        Command {
            name: "ADD MASTERKEY",
            aliases: &[],
            syntax: "[key]",
            about: "Makes a random master key for ENCRYPTTRAIL. Wherever no key is named, it is \
                    OGG_DEFAULT_MASTERKEY.",
            example: "ADD MASTERKEY",
            action: Action::Parse(|cursor| ask(WalletRequest::Add(key(cursor)?))),
        },
        Command {
            name: "RENEW MASTERKEY",
            aliases: &[],
            syntax: "[key]",
            about: "Makes a new version of the key, which each trail takes with its next file. The \
                    older versions stay, for the files that need them.",
            example: "RENEW MASTERKEY",
            action: Action::Parse(|cursor| ask(WalletRequest::Renew(key(cursor)?))),
        },
        Command {
            name: "INFO MASTERKEY",
            aliases: &[],
            syntax: "[key] [VERSION n]",
            about: "Lists the versions of every key, or of one, with the number of trail files \
                    that need each. Two hosts have the same key if its fingerprint is the same.",
            example: "INFO MASTERKEY",
            action: Action::Parse(info),
        },
        Command {
            name: "DELETE MASTERKEY",
            aliases: &[],
            syntax: "[key] {VERSION n | RANGE FROM n TO n | ALL} [!]",
            about: "Takes versions out of use. One that a trail file of this home needs is \
                    refused, unless the command ends with !.",
            example: "DELETE MASTERKEY VERSION 1",
            action: Action::Parse(delete),
        },
        Command {
            name: "UNDELETE MASTERKEY",
            aliases: &[],
            syntax: "[key] {VERSION n | RANGE FROM n TO n | ALL}",
            about: "Brings back deleted versions that have not been purged.",
            example: "UNDELETE MASTERKEY VERSION 1",
            action: Action::Parse(|cursor| {
                ask(WalletRequest::Undelete { name: key(cursor)?, versions: versions(cursor)? })
            }),
        },
        Command {
            name: "PURGE WALLET",
            aliases: &[],
            syntax: "[!]",
            about: "Destroys the deleted versions for good. It is refused while a trail file of \
                    this home needs one, unless the command ends with !.",
            example: "PURGE WALLET",
            action: Action::Parse(|cursor| ask(WalletRequest::Purge { force: forced(cursor) })),
        },
    ],
};

fn ask(request: WalletRequest) -> Parsed {
    Ok(Request::Wallet(request).into())
}

fn info(cursor: &mut Cursor) -> Parsed {
    let name = named_key(cursor)?;
    let versions = if cursor.is_done() { EVERY_VERSION } else { versions(cursor)? };
    ask(WalletRequest::Info { name, versions })
}

fn delete(cursor: &mut Cursor) -> Parsed {
    let force = forced(cursor);
    ask(WalletRequest::Delete { name: key(cursor)?, versions: versions(cursor)?, force })
}

fn key(cursor: &mut Cursor) -> Parsed<KeyName> {
    named_key(cursor).map(Option::unwrap_or_default)
}

fn named_key(cursor: &mut Cursor) -> Parsed<Option<KeyName>> {
    if cursor.is_done() || { *cursor }.accept_any(VERSION_WORDS).is_some() {
        return Ok(None);
    }
    cursor.parse_value("a key name", VERSION_WORDS).map(Some)
}

fn versions(cursor: &mut Cursor) -> Parsed<RangeInclusive<u32>> {
    let number_after = |cursor: &mut Cursor, word| {
        cursor.keyword(&[word])?;
        cursor.number("a version")
    };

    match cursor.keyword(VERSION_WORDS)? {
        "VERSION" => cursor.number("a version").map(|version| version..=version),
        "RANGE" => Ok(number_after(cursor, "FROM")?..=number_after(cursor, "TO")?),
        _ => Ok(EVERY_VERSION),
    }
}
