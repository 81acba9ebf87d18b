//! A Replicat together with the Extract that feeds it, as their files describe them now.
//!
//! Jobs take their logins and their mapping from here alone, so whatever maps or filters the stream
//! applies to them too.

use ogg_connectors::Selection;
use ogg_core::checkpoint::{Checkpoint, ExtractProgress, OutputTrail, ReplicatProgress, TrailKind};
use ogg_core::credentials;
use ogg_core::home::Home;
use ogg_core::login::Login;
use ogg_core::names::{GroupKind, GroupName};
use ogg_core::schema::{DatabaseDef, TableDef};
use ogg_core::trail::{self, TrailName};
use ogg_params::{ExtractParams, ReplicatParams, TableSpec};
use siphasher::sip::SipHasher13;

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
        let extract = writer_of(home, trail)?
            .map(|(writer, _)| writer)
            .filter(|it| it.progress.log().is_some());
        let extract = extract.ok_or_else(|| Error::SourceUnknown {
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
    Selection::new(params.maps.iter().map(|map| &map.source), &params.excluded)
}

pub(crate) fn selection(params: &ExtractParams) -> Selection {
    let specs = params.trails.iter().flat_map(|trail| &trail.tables);
    Selection::new(specs.map(|spec| &spec.pattern), &params.excluded)
}

/// The TABLE statements of an Extract or a pump that name a table.
pub(crate) fn statements<'a>(
    params: &'a ExtractParams,
    source: &'a DatabaseDef,
    table: &'a TableDef,
) -> impl Iterator<Item = &'a TableSpec> {
    params.trails.iter().flat_map(|trail| &trail.tables).filter(|spec| {
        table.names().any(|name| spec.pattern.matches(&source.name, name, source.name_case))
    })
}

/// Whether one of them filters or reshapes the table's rows.
pub(crate) fn alters(params: &ExtractParams, source: &DatabaseDef, table: &TableDef) -> bool {
    !statements(params, source, table).all(TableSpec::is_plain)
}

/// Changes with any TABLE or MAP, also one in an included file.
pub(crate) fn mapping_digest<'a>(
    extracts: impl IntoIterator<Item = &'a ExtractParams>,
    replicat: &ReplicatParams,
) -> u64 {
    let tables = extracts.into_iter().flat_map(|params| &params.trails).map(|trail| &trail.tables);
    let text = format!("{:?} {:?}", Vec::from_iter(tables), replicat.maps);
    SipHasher13::new().hash(text.as_bytes())
}

/// The Extract or pump of this home that writes `trail`, also if it does so through Manager's port.
pub(crate) fn writer_of(
    home: &Home,
    trail: &TrailName,
) -> Result<Option<(Checkpoint<ExtractProgress>, OutputTrail)>> {
    let identity = trail::synced_point(trail)?.map(|mark| mark.trail);
    let is_it = |output: &&OutputTrail| {
        output.is(TrailKind::Local, trail)
            || output.written.is_some_and(|mark| Some(mark.trail) == identity)
    };

    for group in home.groups()?.into_iter().filter(|group| group.kind == GroupKind::Extract) {
        if let Some(found) = Checkpoint::<ExtractProgress>::load(home, &group.name)?
            && let Some(output) = found.progress.trails.iter().find(is_it).cloned()
        {
            return Ok(Some((found, output)));
        }
    }
    Ok(None)
}
