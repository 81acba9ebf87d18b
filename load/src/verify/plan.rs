//! Which source tables make up each target table.
//!
//! A target table is compared with all that feeds it at once: several tables, and those of other
//! Replicats too. Else the rows of the one would count as strays of the other, and be deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;

use ogg_connectors::{Apply, CaptureState, Snapshot, SnapshotTable, TargetTable};
use ogg_core::home::Home;
use ogg_core::names::TableName;
use ogg_core::pattern::TablePattern;
use ogg_core::schema::DatabaseDef;
use ogg_mapping::Passage;
use siphasher::sip::SipHasher13;

use super::error::VerifyError;
use super::form::Layout;
use super::moment::Moment;
use crate::Result;
use crate::stream::Stream;

/// One source table on its way to one target table.
pub struct Feed {
    pub stream: usize,
    pub table: SnapshotTable,
    pub passage: Passage,
    pub is_captured: bool,
    is_comparable: bool,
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
    /// The target tables that are not meant to equal their sources, or whose mapping writes.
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
        let mappings: Vec<_> = streams.iter().map(Stream::mapping_digest).collect();

        for (name, feeds) in by_target(all) {
            if feeds.iter().any(|feed| !feed.is_comparable) {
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

pub fn feeds(
    home: &Home,
    stream: &Stream,
    number: usize,
    source: &mut Snapshot,
    target: &mut dyn Apply,
) -> Result<Vec<Feed>> {
    let mut passages = stream.passages(home)?;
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

        for passage in passages.resolve(database, &table.definition, target)? {
            let is_captured = listed.capture == CaptureState::Captured;
            let is_comparable = passage.only_reads() && passage.mirrors();

            let table = table.clone();
            feeds.push(Feed { stream: number, table, passage, is_captured, is_comparable });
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
