//! The credential store.

use ogg_core::login::Secret;
use ogg_manager::{AlterCredential, CredentialChange, Request};
use ogg_params::{Cursor, mask_secrets};

use super::clauses::once;
use super::{Action, Command, Parsed, Section, Step};

pub const SECTION: Section = Section {
    title: "The credential store",
    commands: &[
        Command {
            name: "ADD CREDENTIALSTORE",
            aliases: &[],
            syntax: "",
            about: "Creates the store, which keeps passwords out of parameter files and scripts. \
                    It is a file in dircrd that only the home's owner can read.",
            example: "ADD CREDENTIALSTORE",
            action: Action::Parse(|_| Ok(Request::AddCredentialStore.into())),
        },
        Command {
            name: "ALTER CREDENTIALSTORE",
            aliases: &[],
            syntax: "{ADD | REPLACE | DELETE} USER user\n\
                     [, PASSWORD password] [, ALIAS alias] [, DOMAIN domain]",
            about: "Adds, replaces or deletes a login. The user is name, name@database or a URL. A \
                    password that is left out is asked for, and not shown as it is typed.",
            example: "ALTER CREDENTIALSTORE ADD USER ogg@shop@db1:5432, ALIAS src",
            action: Action::ParseSecret(alter),
        },
        Command {
            name: "INFO CREDENTIALSTORE",
            aliases: &[],
            syntax: "[DOMAIN domain]",
            about: "Lists the aliases and their users.",
            example: "INFO CREDENTIALSTORE",
            action: Action::Parse(info),
        },
        Command {
            name: "DELETE CREDENTIALSTORE",
            aliases: &[],
            syntax: "",
            about: "Removes the store with all its logins.",
            example: "DELETE CREDENTIALSTORE",
            action: Action::Parse(|_| Ok(Request::DeleteCredentialStore.into())),
        },
    ],
};

/// As opposed to `user` or `user@database`.
pub fn is_url(userid: &str) -> bool {
    userid.split('@').next().is_some_and(|start| start.contains(':'))
}

fn alter(cursor: &mut Cursor) -> Parsed {
    const OPTIONS: [&str; 3] = ["PASSWORD", "ALIAS", "DOMAIN"];

    let verb = cursor.keyword(&["ADD", "REPLACE", "DELETE"])?;
    cursor.keyword(&["USER"])?;
    let userid = cursor.value("a user", &OPTIONS)?;
    let (mut password, mut alias, mut domain) = (None, None, None);

    if !is_url(&userid) && userid.split('@').next().is_some_and(|user| user.contains('/')) {
        return Err(cursor.error("Give the password after PASSWORD, and not after a slash."));
    }

    while let Some(option) = cursor.option(&OPTIONS)? {
        let value = cursor.value(&format!("a value after {option}"), &OPTIONS)?;
        let slot = match option {
            "PASSWORD" => &mut password,
            "ALIAS" => &mut alias,
            _ => &mut domain,
        };
        once(cursor, slot, value, option)?;
    }

    let complete = password.is_some() || mask_secrets(&userid) != userid || verb == "DELETE";
    let password = Secret::new(password.unwrap_or_default());
    let change = match verb {
        "ADD" => CredentialChange::Add { password },
        "REPLACE" => CredentialChange::Replace { password },
        _ => CredentialChange::Delete,
    };

    let userid = Secret::new(userid);
    let request = Request::AlterCredentialStore(AlterCredential { change, userid, alias, domain });
    Ok(if complete { request.into() } else { Step::RequestWithPassword(request).into() })
}

fn info(cursor: &mut Cursor) -> Parsed {
    let domain = cursor.option(&["DOMAIN"])?.map(|_| cursor.value("a domain", &[])).transpose()?;
    Ok(Request::InfoCredentialStore { domain }.into())
}
