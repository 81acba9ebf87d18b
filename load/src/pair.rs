//! A Replicat together with the Extract that feeds it, as their files describe them now.
//!
//! Jobs take their logins and their mapping from here alone, so whatever maps or filters the stream
//! applies to them too.

use ogg_connectors::Selection;
use ogg_core::checkpoint::{Checkpoint, ExtractProgress, ReplicatProgress};
use ogg_core::credentials;
use ogg_core::home::Home;
use ogg_core::login::Login;
use ogg_core::names::{GroupKind, GroupName};
use ogg_core::trail::TrailName;
use ogg_params::{ExtractParams, ReplicatParams};

use crate::{Error, Result};

pub struct Pair {
    pub extract: Checkpoint<ExtractProgress>,
    pub replicat: Checkpoint<ReplicatProgress>,
    pub extract_params: ExtractParams,
    pub replicat_params: ReplicatParams,
    pub source: Login,
    pub target: Login,
}

impl Pair {
    pub fn read(home: &Home, group: &GroupName) -> Result<Self> {
        let replicat = Checkpoint::<ReplicatProgress>::load(home, group)?
            .ok_or_else(|| Error::NoSuchReplicat(group.clone()))?;
        let trail = &replicat.progress.trail;
        let extract = writer_of(home, trail)?.ok_or_else(|| Error::SourceUnknown {
            replicat: group.clone(),
            trail: trail.clone(),
        })?;

        let extract_params =
            ExtractParams::load(&extract.parameter_path(home), &extract.group)?.params;
        let replicat_params = ReplicatParams::load(&replicat.parameter_path(home), group)?.params;

        Ok(Self {
            source: credentials::resolve(home, &extract_params.login)?,
            target: credentials::resolve(home, &replicat_params.login)?,
            extract,
            replicat,
            extract_params,
            replicat_params,
        })
    }

    /// The tables that Extract's parameters choose.
    pub fn selection(&self) -> Selection {
        selection(&self.extract_params)
    }

    /// The tables that Replicat's parameters choose.
    pub fn mapped(&self) -> Selection {
        mapped(&self.replicat_params)
    }
}

pub(crate) fn mapped(params: &ReplicatParams) -> Selection {
    let included = params.maps.iter().map(|map| map.source.clone()).collect();
    Selection { included, excluded: params.excluded.clone() }
}

pub(crate) fn selection(params: &ExtractParams) -> Selection {
    let specs = params.trails.iter().flat_map(|trail| &trail.tables);
    let included = specs.map(|spec| spec.pattern.clone()).collect();

    Selection { included, excluded: params.excluded.clone() }
}

/// The Extract that writes `trail` from a database's log.
fn writer_of(home: &Home, trail: &TrailName) -> Result<Option<Checkpoint<ExtractProgress>>> {
    for group in home.groups()?.into_iter().filter(|group| group.kind == GroupKind::Extract) {
        if let Some(found) = Checkpoint::<ExtractProgress>::load(home, &group.name)?
            && found.progress.log().is_some()
            && found.progress.local_trails().any(|written| written.name.is_same_trail(trail))
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}
