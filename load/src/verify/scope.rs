//! Which rows of a table need comparing, given that all others were equal at a baseline.
//!
//! Those are the rows that have changed since, and those that differed then. They are fetched by key
//! only where that is sure to find, on both sides, all the rows that it should.

use ogg_core::row::{Cell, ImageBuffer};
use ogg_core::schema::{Column, DataType};
use ogg_mapping::Workspace;

use super::findings::Findings;
use super::form::{Side, written_to};
use super::plan::{Comparison, Feed};
use crate::Result;
use crate::changed_keys::{Changed, ChangedKeys, Keys};
use crate::spool::Spool;

pub enum Scope {
    Whole,
    Keys(Vec<(Side, Keys)>),
}

impl Scope {
    /// `changes` are in the order of the streams. One `spool` serves all tables, as each takes a file.
    pub fn since(
        comparison: &Comparison,
        changes: &[ChangedKeys],
        differed: Option<&Findings>,
        spool: &mut Spool,
    ) -> Result<Self> {
        let mut wanted = Vec::new();

        for (at, feed) in comparison.feeds.iter().enumerate() {
            match changes[feed.stream].of(&feed.passage) {
                _ if !feed.is_captured => return Ok(Self::Whole),
                Changed::Whole => return Ok(Self::Whole),
                Changed::Keys(keys) => wanted.push((Side::Feed(at), keys)),
                Changed::Nothing => {}
            }
        }
        let differed = differed.filter(|findings| findings.outcome.differences() > 0);

        if wanted.is_empty() && differed.is_none() {
            return Ok(Self::Keys(wanted));
        }
        let Some(target_key) = target_key(comparison) else { return Ok(Self::Whole) };

        if let Some(findings) = differed {
            wanted.extend(keys_that_differed(comparison, findings, &target_key, spool)?);
        }
        let mut is_sure = true;

        for (side, keys) in &wanted {
            if let Side::Feed(at) = *side {
                is_sure &= carry_keys(comparison, &comparison.feeds[at], keys, &target_key, spool)?;
            }
        }
        wanted.push((Side::Target, Keys::new(spool.cut()?, target_key)));
        Ok(if is_sure { Self::Keys(wanted) } else { Self::Whole })
    }
}

/// The target's columns by which every feed finds its rows, if there are such.
fn target_key(comparison: &Comparison) -> Option<Vec<usize>> {
    let of_feed = |feed: &Feed| {
        let route = feed.passage.route();
        // A key that one feed filters out may be that of another feed's row.
        let is_own = comparison.feeds.len() == 1 || feed.passage.is_plain();
        let is_keyed = !feed.table.definition.key.is_empty() && feed.passage.carries_keys();

        let columns =
            route.matched.iter().map(|&at| written_to(route, at, &comparison.target.definition));
        let mut columns = columns.collect::<Option<Vec<_>>>()?;
        columns.sort_unstable();
        (is_own && is_keyed && route.unique).then_some(columns)
    };
    let key = of_feed(&comparison.feeds[0])?;
    comparison.feeds.iter().all(|feed| of_feed(feed).as_ref() == Some(&key)).then_some(key)
}

fn keys_that_differed(
    comparison: &Comparison,
    findings: &Findings,
    target_key: &[usize],
    spool: &mut Spool,
) -> Result<Vec<(Side, Keys)>> {
    let mut sides = Vec::new();
    findings.for_each(|finding| {
        let side = finding.source.map_or(Side::Target, |source| source.side);
        sides.extend((!sides.contains(&side)).then_some(side));
        Ok(())
    })?;
    let mut images = ImageBuffer::default();

    let keys_of = |side| {
        findings.for_each(|finding| match (finding.source, finding.target) {
            (Some(source), _) if source.side == side => Ok(spool.push(source.stored_key.bytes())?),
            (None, Some(stray)) if side == Side::Target => {
                images.clear();
                let key = images.build(target_key.iter().map(|&at| stray.row.cell(at)));
                Ok(spool.push(images.get(key).bytes())?)
            }
            _ => Ok(()),
        })?;
        let columns = match side {
            Side::Feed(at) => &comparison.feeds[at].table.definition.key,
            Side::Target => target_key,
        };
        Ok((side, Keys::new(spool.cut()?, columns.to_vec())))
    };
    sides.into_iter().map(keys_of).collect()
}

/// Spools the keys as the target has them. False if that cannot be told of one.
fn carry_keys(
    comparison: &Comparison,
    feed: &Feed,
    keys: &Keys,
    target_key: &[usize],
    spool: &mut Spool,
) -> Result<bool> {
    let (route, target) = (feed.passage.route(), &comparison.target.definition);
    let source_of = |&to: &usize| {
        route.matched.iter().copied().find(|&at| written_to(route, at, target) == Some(to))
    };
    let pairs: Vec<_> = target_key.iter().filter_map(|to| Some((source_of(to)?, *to))).collect();
    let (mut workspace, mut images) = (Workspace::default(), ImageBuffer::default());
    let mut is_sure = true;

    keys.for_each_batch(|batch| {
        for &key in batch {
            let carried = feed.passage.carry_key(key, &mut workspace)?;
            images.clear();

            for &(from, to) in &pairs {
                let columns = (&route.source.columns[from], &target.columns[to]);
                is_sure &=
                    push_converted(carried.cell(from), columns, route.same_engine, &mut images);
            }
            let span = images.finish();
            spool.push(images.get(span).bytes())?;
        }
        Ok::<_, crate::Error>(())
    })?;
    Ok(is_sure)
}

/// Knows only the conversions that leave a value's spelling alone.
fn push_converted(
    cell: Cell<'_>,
    (from, to): (&Column, &Column),
    same_engine: bool,
    images: &mut ImageBuffer,
) -> bool {
    use DataType::*;

    let Cell::Value(stored) = cell else { return false };
    let (data_type, value) = from.data_type.resolve(stored);

    let (tag, value) = match (data_type, to.data_type) {
        _ if same_engine && from.native == to.native => (None, stored),
        (Integer, Integer | Decimal { .. })
        | (Text { padded: false, .. }, Text { padded: false, .. })
        | (Decimal { .. }, Decimal { .. })
        | (Binary, Binary)
        | (Uuid, Uuid)
        | (Date, Date) => (None, value),
        (Integer, Any) => (Some(DataType::INTEGER_TAG), value),
        (Text { padded: false, .. } | Uuid | Date, Any) => (Some(DataType::TEXT_TAG), value),
        (Binary, Any) => (Some(DataType::BINARY_TAG), value),
        _ => return false,
    };
    let blank = images.push_blank(usize::from(tag.is_some()) + value.len());
    blank.iter_mut().zip(tag.iter().chain(value)).for_each(|(to, from)| *to = *from);
    true
}
