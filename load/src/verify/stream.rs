//! The way from a source to one Replicat, as the home's files describe it now.

use std::fs;
use std::io::ErrorKind;

use ogg_connectors::{Apply, CheckpointKey, ListedTable, Selection};
use ogg_core::checkpoint::{Checkpoint, ExtractProgress, Phase, Progress, ReplicatProgress};
use ogg_core::credentials;
use ogg_core::home::Home;
use ogg_core::login::Login;
use ogg_core::names::{Group, GroupKind, GroupName};
use ogg_core::position::Identity;
use ogg_core::process::{GroupState, Status};
use ogg_core::schema::DatabaseDef;
use ogg_core::trail::{self, Record, TrailName, TrailReader};
use ogg_params::{ExtractParams, ReplicatParams};

use super::error::{Down, VerifyError};
use crate::pair::{selection, writer_of};
use crate::{Error, Result};

pub struct Stream {
    pub replicat: GroupName,
    pub progress: ReplicatProgress,
    pub replicat_params: ReplicatParams,
    /// The pumps and the Extract of this home that feed it.
    pub upstream: Vec<GroupName>,
    /// Each has only the trail that leads here.
    pub extract_params: ExtractParams,
    selection: Selection,
    pub pump_params: Vec<ExtractParams>,
    pub source: Login,
    pub target: Login,
    pub lineage: Option<Identity>,
    /// Of all of `upstream`.
    pub jumps: u32,
}

impl Stream {
    pub fn read(home: &Home, replicat: &GroupName) -> Result<Self> {
        let checkpoint = Checkpoint::<ReplicatProgress>::load(home, replicat)?
            .ok_or_else(|| Error::NoSuchReplicat(replicat.clone()))?;
        let replicat_params =
            ReplicatParams::load(&checkpoint.parameter_path(home), replicat)?.params;
        let (mut upstream, mut pump_params) = (Vec::new(), Vec::new());
        let (mut trail, mut jumps) = (checkpoint.progress.trail.clone(), 0);

        let (extract_params, lineage) = loop {
            let writer = writer_of(home, &trail)?.filter(|it| !upstream.contains(&it.0.group));
            let Some((writer, output)) = writer else {
                break (described_source(home, replicat)?, newest_lineage(&trail)?);
            };
            let path = writer.parameter_path(home);
            let mut params = match writer.progress.log() {
                Some(_) => ExtractParams::load(&path, &writer.group)?.params,
                None => ExtractParams::load_for_pump(&path, &writer.group)?.params,
            };
            params.trails.retain(|named| output.is(named.kind(), &named.name));
            upstream.push(writer.group.clone());
            jumps += writer.progress.jumps;

            match writer.progress.source_trail() {
                Some(read) => trail = read.clone(),
                None => break (params, writer.progress.log().map(|log| log.lineage)),
            }
            pump_params.push(params);
        };

        Ok(Self {
            source: credentials::resolve(home, &extract_params.login)?,
            target: credentials::resolve(home, &replicat_params.login)?,
            replicat: replicat.clone(),
            progress: checkpoint.progress,
            replicat_params,
            upstream,
            selection: selection(&extract_params),
            extract_params,
            pump_params,
            lineage,
            jumps,
        })
    }

    pub fn group(&self) -> Group {
        Group { kind: GroupKind::Replicat, name: self.replicat.clone() }
    }

    /// Connects to the target as its Replicat does.
    pub fn connect(&self, home: &Home) -> Result<Box<dyn Apply>> {
        connect(home, &self.target, &self.replicat, &self.progress)
    }

    /// Fails, with the cause, unless every group before the Replicat runs.
    pub fn require_upstream(&self, home: &Home) -> Result<()> {
        self.upstream.iter().try_for_each(|group| require_running::<ExtractProgress>(home, group))
    }

    /// Whether Extract chooses the table.
    pub fn captures(&self, source: &DatabaseDef, table: &ListedTable) -> bool {
        self.selection.includes(source, table.names())
    }

    pub fn extracts(&self) -> impl Iterator<Item = &ExtractParams> {
        std::iter::once(&self.extract_params).chain(&self.pump_params)
    }
}

/// Connects to the database of `login` with a Replicat's checkpoint row.
pub fn connect(
    home: &Home,
    login: &Login,
    group: &GroupName,
    progress: &ReplicatProgress,
) -> Result<Box<dyn Apply>> {
    Ok(ogg_connectors::apply(login, CheckpointKey::of(home, group, progress))?)
}

pub fn require_running<P: Progress>(home: &Home, name: &GroupName) -> Result<()> {
    let state = GroupState::<P>::read(home, name)?;
    let abend = match &state {
        Some(GroupState { status: Status::Starting | Status::Running, .. }) => return Ok(()),
        Some(GroupState { status: Status::Abended, checkpoint, .. }) => {
            Some(match checkpoint.runs.front().map(|run| &run.phase) {
                Some(Phase::Abended { cause }) => cause.clone(),
                _ => "Its process ended without a word.".to_owned(),
            })
        }
        _ => None,
    };
    Err(VerifyError::Down(Down { group: Group { kind: P::KIND, name: name.clone() }, abend })
        .into())
}

/// What the operator has written down of an Extract that runs in another home.
fn described_source(home: &Home, replicat: &GroupName) -> Result<ExtractParams> {
    let path = home.source_parameters(replicat);

    if fs::metadata(&path).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Err(VerifyError::SourceElsewhere { replicat: replicat.clone(), path }.into());
    }
    Ok(ExtractParams::load(&path, replicat)?.params)
}

fn newest_lineage(trail: &TrailName) -> Result<Option<Identity>> {
    let Some(end) = trail::synced_point(trail)? else { return Ok(None) };
    let mut reader = TrailReader::new(trail.clone(), Some(end.trail), end.position);
    let mut lineage = None;

    while let Some(entry) = reader.read()?.filter(|entry| entry.start < end.position) {
        if let Record::Source(source) = entry.record {
            lineage = Some(source.lineage);
        }
    }
    Ok(lineage)
}
