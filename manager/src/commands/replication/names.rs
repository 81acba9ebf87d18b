//! Names for a new replication's groups and trail, which nothing in the home has yet.

use ogg_core::credentials::CredentialStore;
use ogg_core::home::{Home, Subdir};
use ogg_core::names::GroupName;
use ogg_core::trail::TrailName;
use ogg_load::{Replication, ReplicationName};

use crate::commands::trails;
use crate::error::{Error, Result};

/// What a group's name leaves after its first letter.
const STEM_CHARS: usize = 7;

/// `ESHOP` and `RSHOP` for `shop`, with a number at their end if those are taken.
pub fn groups(home: &Home, name: &ReplicationName) -> Result<[GroupName; 2]> {
    let stem: String = name.as_str().chars().filter(char::is_ascii_alphanumeric).collect();
    let (groups, replications) = (home.groups()?, Replication::all(home)?);
    let store = CredentialStore::load(home)?.unwrap_or_default();

    let is_free = |name: &GroupName| {
        groups.iter().all(|group| group.name != *name)
            && replications
                .iter()
                .all(|it| it.extract != *name && it.replicat != *name && !it.name.is(name.as_str()))
            && !store.credentials.iter().any(|credential| credential.is(None, name.as_str()))
            && !home.parameters(name).exists()
    };
    let numbered = |number: u32| {
        let suffix =
            if number == 1 && !stem.is_empty() { String::new() } else { number.to_string() };
        let start = &stem[..stem.len().min(STEM_CHARS - suffix.len())];

        Some([format!("E{start}{suffix}").parse().ok()?, format!("R{start}{suffix}").parse().ok()?])
    };
    let mut candidates = (1..1_000_000).filter_map(numbered);
    candidates
        .find(|pair: &[GroupName; 2]| pair.iter().all(is_free))
        .ok_or(Error::NoNameLeft("group"))
}

/// `./dirdat/aa`, or the next.
pub fn trail(home: &Home) -> Result<TrailName> {
    let mut taken: Vec<_> = Replication::all(home)?.into_iter().map(|it| it.trail).collect();
    taken.extend(trails::in_use(home)?);

    for prefix in ('a'..='z').flat_map(|first| ('a'..='z').map(move |second| [first, second])) {
        let name = format!("./{}/{}", Subdir::Trails.name(), String::from_iter(prefix));
        let trail: TrailName = name.parse().map_err(|_| Error::Bug)?;

        if !taken.iter().any(|it| it.is_same_trail(&trail))
            && trail.seqnos()?.is_empty()
            && !trail.owner_file().exists()
        {
            return Ok(trail);
        }
    }
    Err(Error::NoNameLeft("trail"))
}
