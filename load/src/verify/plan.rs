//! Which source tables make up each target table.
//!
//! A target table is compared with all that feeds it at once: several tables, and those of other
//! Replicats too. Else the rows of the one would count as strays of the other, and be deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;

use ogg_connectors::{Apply, CaptureState, Snapshot, SnapshotRequest, SnapshotTable, TargetTable};
use ogg_core::checkpoint::{Checkpoint, ReplicatProgress};
use ogg_core::home::Home;
use ogg_core::names::{GroupKind, GroupName, TableName};
use ogg_core::pattern::TablePattern;
use ogg_core::schema::DatabaseDef;
use ogg_mapping::{Passage, Passages};
use ogg_params::ReplicatParams;
use siphasher::sip::SipHasher13;

use super::error::VerifyError;
use super::form::Layout;
use super::moment::Moment;
use super::stream::{self, Stream};
use crate::Result;

/// One source table on its way to one target table.
pub struct Feed {
    pub stream: usize,
    pub table: SnapshotTable,
    pub passage: Passage,
    /// Whether the trail names each of its changed rows as the source does.
    pub is_traced: bool,
}

impl Feed {
    pub fn target(&self) -> &TargetTable {
        &self.passage.route().target
    }
}

pub struct Comparison {
    pub target: SnapshotTable,
    /// At least one.
    pub feeds: Vec<Feed>,
    pub layout: Layout,
    /// Changes with whatever could make rows differ and leave no trace in the trail.
    pub fingerprint: u64,
}

impl Comparison {
    pub fn name(&self) -> &TableName {
        &self.target.definition.name
    }

    pub fn is_named_by(&self, pattern: &TablePattern, moment: &Moment) -> bool {
        let names = |table: &SnapshotTable, database: &DatabaseDef| {
            table
                .definition
                .names()
                .any(|it| pattern.matches(&database.name, it, database.name_case))
        };
        names(&self.target, &moment.target.database)
            || self.feeds.iter().any(|it| names(&it.table, &moment.sources[it.stream].database))
    }
}

#[derive(Default)]
pub struct Plan {
    /// By name.
    pub comparisons: Vec<Comparison>,
    /// The target tables that are not meant to equal their sources.
    pub not_compared: Vec<TableName>,
    /// The first stream's source tables that reach a target.
    pub carried: BTreeSet<TableName>,
}

impl Plan {
    pub fn new(home: &Home, streams: &[Stream], moment: &mut Moment) -> Result<Self> {
        let mut all = Vec::new();
        let mut plan = Self::default();

        for (at, (stream, source)) in streams.iter().zip(&mut moment.sources).enumerate() {
            all.extend(feeds(home, stream, at, source, moment.writer.as_mut())?);
        }
        let own = all.iter().filter(|feed| feed.stream == 0);
        plan.carried = own.map(|feed| feed.table.definition.name.clone()).collect();
        let mappings: Vec<_> = streams.iter().map(describe_mapping).collect();

        for (name, feeds) in by_target(all) {
            if feeds.iter().any(|feed| !feed.passage.mirrors()) {
                plan.not_compared.push(name);
                continue;
            }
            let changed = || VerifyError::TargetChanged(name.clone());
            let target = moment.target.readers[0].describe(&name)?.ok_or_else(changed)?;
            let layout = Layout::new(&target.definition, &feeds).ok_or_else(changed)?;

            let mut hasher = SipHasher13::new();
            for table in feeds.iter().map(|feed| &feed.table).chain([&target]) {
                hasher.write(format!("{:?} {}", table.definition, table.storage).as_bytes());
            }
            feeds.iter().for_each(|feed| hasher.write_u64(mappings[feed.stream]));
            plan.comparisons.push(Comparison {
                target,
                feeds,
                layout,
                fingerprint: hasher.finish(),
            });
        }

        match plan.carried.is_empty() {
            true => Err(VerifyError::NoTables(streams[0].replicat.clone()).into()),
            false => Ok(plan),
        }
    }
}

fn describe_mapping(stream: &Stream) -> u64 {
    let tables = stream.extracts().flat_map(|params| &params.trails).map(|trail| &trail.tables);
    let text = format!("{:?} {:?}", Vec::from_iter(tables), stream.replicat_params.maps);
    SipHasher13::new().hash(text.as_bytes())
}

fn feeds(
    home: &Home,
    stream: &Stream,
    number: usize,
    source: &mut Snapshot,
    target: &mut dyn Apply,
) -> Result<Vec<Feed>> {
    let mut passages = Passages::new(home, &stream.extract_params, &stream.replicat_params)?;
    let database = &source.database;
    let mut feeds = Vec::new();

    for listed in ogg_connectors::admin(&stream.source)?.tables()? {
        // CUTOVER tells of those that cannot be captured.
        if matches!(listed.capture, CaptureState::Impossible(_))
            || !stream.captures(database, &listed)
        {
            continue;
        }
        let Some(table) = source.readers[0].describe(&listed.name)? else { continue };
        let alters = |params| Stream::alters(params, database, &table.definition);

        if stream.pump_params.iter().any(alters) {
            return Err(VerifyError::PumpAlters(listed.name).into());
        }
        let is_traced = listed.capture == CaptureState::Captured && !alters(&stream.extract_params);

        for passage in passages.resolve(database, &table.definition, target)? {
            feeds.push(Feed { stream: number, table: table.clone(), passage, is_traced });
        }
    }
    Ok(feeds)
}

/// The first stream's targets, each with all that feeds it. A partition's rows are also those of its
/// partitioned table, so if both are targets they count as the latter.
fn by_target(feeds: Vec<Feed>) -> BTreeMap<TableName, Vec<Feed>> {
    let named: BTreeSet<_> = feeds.iter().map(|feed| feed.target().name.clone()).collect();
    let mut targets = BTreeMap::<_, Vec<_>>::new();

    for feed in feeds {
        let TargetTable { name, ancestors, .. } = feed.target();
        let outermost = ancestors.iter().rfind(|it| named.contains(it)).unwrap_or(name).clone();
        targets.entry(outermost).or_default().push(feed);
    }
    targets.retain(|_, feeds| feeds.iter().any(|feed| feed.stream == 0));
    targets
}

/// The other Replicats of the home that write some of the tables that `own` writes.
pub fn peers(home: &Home, own: &Stream) -> Result<Vec<Stream>> {
    let neighbours = neighbours(home, own)?;
    if neighbours.is_empty() {
        return Ok(Vec::new());
    }
    let mut writer = own.connect(home)?;
    let database = writer.database().clone();

    let mut targets_of = |stream: &Stream| -> Result<Vec<TargetTable>> {
        let request = SnapshotRequest { readers: 1, positioned: false };
        let mut source = ogg_connectors::snapshot(&stream.source, request)?;
        let feeds = feeds(home, stream, 0, &mut source, writer.as_mut())?;
        Ok(feeds.iter().map(|feed| feed.target().clone()).collect())
    };
    let ours = targets_of(own)?;
    let mut peers = Vec::new();

    for (name, params) in neighbours {
        let Some(table) = ours.iter().find(|table| may_write(&params, &database, table)) else {
            continue;
        };
        let known = Stream::read(home, &name).and_then(|peer| Ok((targets_of(&peer)?, peer)));
        let (theirs, peer) = known.map_err(|cause| VerifyError::PeerUnknown {
            peer: name,
            table: table.name.clone(),
            cause: cause.into(),
        })?;
        let holds = |outer: &TargetTable, inner: &TargetTable| {
            outer.name == inner.name || inner.ancestors.contains(&outer.name)
        };

        if theirs.iter().any(|it| ours.iter().any(|own| holds(own, it) || holds(it, own))) {
            peers.push(peer);
        }
    }
    Ok(peers)
}

/// The Replicats whose checkpoint rows are in the same database, however they spell its address.
fn neighbours(home: &Home, own: &Stream) -> Result<Vec<(GroupName, ReplicatParams)>> {
    let mut found = Vec::new();

    for group in home.groups()? {
        if group.kind != GroupKind::Replicat || group.name == own.replicat {
            continue;
        }
        let Some(other) = Checkpoint::<ReplicatProgress>::load(home, &group.name)? else {
            continue;
        };
        let row = stream::connect(home, &own.target, &group.name, &other.progress)
            .and_then(|mut target| Ok(target.load_checkpoint()?));

        match row {
            Ok(Some(_)) => {
                let params = ReplicatParams::load(&other.parameter_path(home), &group.name)?.params;
                found.push((group.name, params));
            }
            Err(error) if error.is_passing() => return Err(error),
            // Its checkpoint table is not here.
            Ok(None) | Err(_) => {}
        }
    }
    Ok(found)
}

/// As far as the MAPs alone can tell.
fn may_write(params: &ReplicatParams, database: &DatabaseDef, table: &TargetTable) -> bool {
    let names = || std::iter::once(&table.name).chain(&table.ancestors);

    table.partitioned
        || params.maps.iter().any(|spec| {
            names().any(|name| spec.target.matches(&database.name, name, database.name_case))
        })
}
