//! Replies about the home itself: its folders, trails and credential store.

use std::path::Path;

use ogg_core::credentials::DEFAULT_DOMAIN;
use ogg_core::home::Subdir;
use ogg_core::names::GroupName;
use ogg_core::trail::TrailName;
use ogg_manager::{CredentialInfo, Effect, Folder, TrailInfo, Versions};

use super::page::Page;

pub fn subdirs(page: &mut Page, home: &Path, folders: &[Folder]) {
    page.heading(format!("Creating subdirectories under current directory {}", home.display()));

    for (subdir, folder) in Subdir::ALL.into_iter().zip(folders) {
        let outcome = if folder.created { "created." } else { "already exists" };
        page.line(format!("{:<31}{}: {outcome}", label(subdir), folder.path.display()));
    }
}

fn label(subdir: Subdir) -> &'static str {
    match subdir {
        Subdir::Parameters => "Parameter file",
        Subdir::Reports => "Report file",
        Subdir::Checkpoints => "Checkpoint file",
        Subdir::Processes => "Process status files",
        Subdir::Sql => "SQL script files",
        Subdir::Definitions => "Database definitions files",
        Subdir::Trails => "Extract data files",
        Subdir::Temporary => "Temporary files",
        Subdir::Credentials => "Credential store files",
        Subdir::Wallet => "Master key wallet files",
    }
}

pub fn versions(page: &mut Page, versions: &Versions) {
    let Versions { opengg, system, release, version, machine, host, database } = versions;

    page.line(format!("OpenGG:\nVersion {opengg}\n\nOperating System:\n{system}"));
    page.line(format!("Version {version}, Release {release}\nNode: {host}\nMachine: {machine}"));
    page.heading(match database {
        Some(database) => format!("Database:\n{} {}", database.engine, database.version),
        None => "Database:\nDBLOGIN first to see its version.".to_owned(),
    });
}

pub fn trails(page: &mut Page, trails: &[TrailInfo]) {
    if trails.is_empty() {
        page.line("No extract trails found.");
    }

    for TrailInfo { trail, extract, position, megabytes, .. } in trails {
        page.gap();
        for (label, value) in [
            ("Extract Trail", trail.to_string()),
            ("Extract", extract.to_string()),
            ("Seqno", position.seqno.to_string()),
            ("RBA", position.rba.to_string()),
            ("File Size", format!("{megabytes}M")),
        ] {
            page.line(format!("{label:>20}: {value}"));
        }
    }
}

pub fn trail_deleted(page: &mut Page, trail: &TrailName, extract: &GroupName) {
    page.line(format!("Deleting extract trail {trail} for extract {extract}."));
}

pub fn store_created(page: &mut Page, effect: Effect) {
    page.line(match effect {
        Effect::Changed => "Credential store created.",
        Effect::Unchanged => "Credential store already exists.",
    });
}

pub fn credentials(page: &mut Page, domain: &str, entries: &[CredentialInfo], others: &[String]) {
    let label =
        if domain.eq_ignore_ascii_case(DEFAULT_DOMAIN) { "Default domain" } else { "Domain" };

    page.heading("Reading from credential store:");
    page.heading(format!("{label}: {domain}"));

    for CredentialInfo { alias, userid } in entries {
        page.heading(format!("  Alias: {alias}\n  Userid: {userid}"));
    }
    if entries.is_empty() {
        page.line("No information found in this domain.");
    }
    if !others.is_empty() {
        page.heading(format!("Other domains: {}", others.join(", ")));
    }
}
