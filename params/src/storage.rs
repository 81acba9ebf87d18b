//! How trails are stored: compression, encryption and format.
//!
//! A switch holds for the trails below it. One that no trail comes under is an error, as the
//! operator would otherwise believe that a trail is encrypted when it is not.

use ogg_core::trail::{BLOCK_FORMAT, FORMAT, Storage};
use ogg_core::wallet::KeyName;

use crate::error::{Location, ParamError, SyntaxError};
use crate::file::{Settings, Statement};

const CIPHERS: &[&str] = &["AES128", "AES192", "AES256", "BLOWFISH"];

/// GoldenGate's releases have numbers from here up, and OpenGG's formats stay below.
const GOLDENGATE_RELEASE_MIN: u32 = 9;

#[derive(Default)]
pub(crate) struct StorageSettings {
    /// For the next trail.
    pub storage: Storage,
    /// Whether the file has said if the trails from here on are to be encrypted.
    pub encryption_stated: bool,
    /// The last switch, until a trail comes under it.
    idle_switch: Option<(&'static str, Location)>,
}

impl StorageSettings {
    /// What the switches so far ask of the trail that is being named.
    pub fn for_trail(&mut self) -> Storage {
        self.idle_switch = None;
        self.storage.clone()
    }

    pub fn check_all_used(&self) -> Result<(), ParamError> {
        let Some((switch, at)) = &self.idle_switch else { return Ok(()) };
        let problem = format!(
            "{switch} holds for the trails below it, and there is none. Move it above the trail \
             that it is meant for."
        );
        Err(ParamError::Invalid { at: at.clone(), problem })
    }
}

pub(crate) fn switch(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let settings = &mut settings.group.storage;

    match statement.name {
        "ENCRYPTTRAIL" => settings.storage.key = Some(key_clause(statement)?),
        "NOENCRYPTTRAIL" => settings.storage.key = None,
        name => settings.storage.compressed = name == "COMPRESSTRAIL",
    }
    settings.encryption_stated |= statement.name.ends_with("ENCRYPTTRAIL");

    if !statement.name.starts_with("NO") {
        settings.idle_switch = Some((statement.name, statement.at.clone()));
    }
    Ok(())
}

/// A file's header names its key, so the options add nothing.
pub(crate) fn decrypt(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    settings.group.storage.encryption_stated = true;
    key_clause(statement).map(drop)
}

fn key_clause(statement: &mut Statement<'_, '_>) -> Result<KeyName, SyntaxError> {
    let mut key = KeyName::default();

    while let Some(option) = statement.cursor.option(&[CIPHERS, &["KEYNAME"]].concat())? {
        match option {
            "KEYNAME" => key = statement.cursor.parse_value("a key name", CIPHERS)?,
            "AES256" => {}
            shorter => statement.ignored(shorter, "OpenGG always encrypts with AES-256."),
        }
    }
    Ok(key)
}

/// Reads what follows the FORMAT option of a trail.
pub(crate) fn format(
    storage: &mut Storage,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let keyword = statement.cursor.keyword(&["RELEASE", "LEVEL"])?;
    let written = statement.cursor.word(&format!("a number for FORMAT {keyword}"))?;
    let numbers: Result<Vec<u32>, _> = written.split(['.', '/']).map(str::parse).collect();

    match (keyword, numbers.as_deref()) {
        ("LEVEL", Ok([_])) | ("RELEASE", Ok([GOLDENGATE_RELEASE_MIN..=u32::MAX, ..])) => {
            let reason = format!(
                "That is a format of GoldenGate's, which cannot read OpenGG's trails. It selects \
                 OpenGG's format {}.",
                storage.format()
            );
            statement.ignored(&format!("FORMAT {keyword} {written}"), &reason);
        }
        (_, Ok(&[format @ 1..BLOCK_FORMAT])) if storage.needs_blocks() => {
            return Err(statement.cursor.error(format_args!(
                "A trail of format {format} cannot be compressed or encrypted. Write FORMAT \
                 RELEASE {BLOCK_FORMAT}, or put NOCOMPRESSTRAIL and NOENCRYPTTRAIL above it."
            )));
        }
        (_, Ok(&[format @ 1..=FORMAT])) => storage.format = Some(format),
        _ => {
            return Err(statement.cursor.error(format_args!(
                "This release writes trail formats 1 to {FORMAT}. Name one of them, as in FORMAT \
                 RELEASE {FORMAT}, or leave the option out."
            )));
        }
    }
    Ok(())
}
