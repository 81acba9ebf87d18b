//! Writes a repair: one target transaction, made as Replicat makes its own, while that is held.
//!
//! A Replicat that has abended is behind the source's snapshot, so its backlog is among the
//! differences. The same transaction then records it as applied, and Replicat passes over it.

use std::collections::BTreeMap;
use std::sync::Arc;

use ogg_connectors::{
    Action, Applied, Apply, CheckpointRow, Durability, Route, RouteId, Row, RowSet, WriteId,
};
use ogg_core::position::Identity;
use ogg_core::row::{Image, ImageBuffer, ImageSpan};
use ogg_core::trail::TrailMark;

use super::error::VerifyError;
use super::findings::Findings;
use super::form::Side;
use super::moment::Moment;
use super::pairing::Finding;
use super::plan::Comparison;
use crate::{Error, Result};

const SET_ROWS_MAX: usize = 100_000;
const SET_BYTES_MAX: usize = 16 << 20;

pub fn mend(moment: &mut Moment, tables: &[(&Comparison, Findings)]) -> Result<()> {
    let after = checkpoint_after(moment);
    moment.stop_reading();
    let target = moment.writer.as_mut();

    let differing = tables.iter().filter(|(_, findings)| findings.outcome.differences() > 0);
    let mut numbers = 0..;
    let mut menders = differing
        .map(|(comparison, findings)| Mender::new(comparison, findings, target, &mut numbers))
        .collect::<Result<Vec<_>>>()?;

    target.begin()?;
    target.move_checkpoint(&moment.checkpoint, &after)?;

    // Strays go first, as they may have the unique values that other rows need.
    for action in [Action::Delete, Action::Rewrite, Action::Insert] {
        for mender in &mut menders {
            mender.write(action, target, &mut numbers).map_err(|error| match error {
                Error::Database(cause) if !cause.is_passing() => {
                    VerifyError::RepairRefused { table: mender.comparison.name().clone(), cause }
                        .into()
                }
                other => other,
            })?;
        }
    }
    target.commit(Durability::Durable)?;
    Ok(())
}

fn checkpoint_after(moment: &Moment) -> CheckpointRow {
    let (row, place) = (moment.checkpoint, &moment.places[0]);
    let Some(lineage) = place.lineage.filter(|_| moment.is_behind) else { return row };

    let here =
        TrailMark { trail: row.read.trail.unwrap_or(Identity(0)), position: row.read.position };
    let end = row.applied.map_or(here, |applied| applied.end);
    CheckpointRow { applied: Some(Applied { lineage, csn: place.csn, end }), ..row }
}

/// Mends one table.
struct Mender<'a> {
    comparison: &'a Comparison,
    findings: &'a Findings,
    /// From the target to itself, for the rows that only it has.
    own_route: Arc<Route>,
    /// The feeds' routes, by stream and by their ids there, which several streams may share.
    routes: BTreeMap<(usize, RouteId), Arc<Route>>,
}

type Numbers = std::ops::RangeFrom<u32>;

impl<'a> Mender<'a> {
    fn new(
        comparison: &'a Comparison,
        findings: &'a Findings,
        writer: &mut dyn Apply,
        numbers: &mut Numbers,
    ) -> Result<Self> {
        let source = comparison.target.definition.clone();
        let changed = || VerifyError::TargetChanged(source.name.clone());
        let target = writer.describe(&source.name)?.ok_or_else(changed)?;

        let columns = Vec::from_iter(source.columns.iter().map(|column| {
            let at = target.columns.iter().position(|it| it.column.name == column.name);
            at.filter(|_| column.derivation.is_none())
        }));
        let unique = !source.key.is_empty() && source.key.iter().all(|&at| columns[at].is_some());
        let is_matched =
            |at: &usize| columns[*at].is_some() && (!unique || source.key.contains(at));
        let matched = (0..columns.len()).filter(is_matched).collect();

        let like = comparison.feeds[0].passage.route().clone();
        let mut own_route = Route { source, same_engine: true, target, columns, matched, ..like };
        (own_route.id, own_route.unique) = (next_id(numbers), unique);

        Ok(Self { comparison, findings, own_route: own_route.into(), routes: BTreeMap::new() })
    }

    /// Makes all the writes of one kind.
    fn write(
        &mut self,
        action: Action,
        target: &mut dyn Apply,
        numbers: &mut Numbers,
    ) -> Result<()> {
        let mut sets =
            Sets { action, images: ImageBuffer::default(), rows: BTreeMap::new(), count: 0 };

        self.findings.for_each(|finding| {
            let Some((route, row)) = self.row_for(action, &finding, numbers) else { return Ok(()) };
            (0..finding.copies).try_for_each(|_| sets.add(&route, row, target))
        })?;
        sets.send(target)
    }

    /// A changed row is rewritten, so that the columns which only the target has keep their values.
    /// Where no key finds it, it is deleted and inserted.
    fn row_for<'f>(
        &mut self,
        action: Action,
        finding: &Finding<'f>,
        numbers: &mut Numbers,
    ) -> Option<(Arc<Route>, Image<'f>)> {
        let source = finding.source.and_then(|source| match source.side {
            Side::Feed(at) => Some((&self.comparison.feeds[at], source.row)),
            Side::Target => None,
        });
        let is_rewritten = self.comparison.layout.is_feeds_key
            && finding.target.is_some()
            && source.is_some_and(|(feed, _)| feed.passage.route().unique);

        if is_rewritten != (action == Action::Rewrite) {
            return None;
        }
        if action == Action::Delete {
            return Some((self.own_route.clone(), finding.target?.row));
        }
        let (feed, row) = source?;
        let narrower = feed.passage.narrower_route(row).filter(|_| action == Action::Insert);
        let route = narrower.as_deref().unwrap_or(feed.passage.route());
        let renumbered = || Arc::new(Route { id: next_id(numbers), ..route.clone() });

        Some((self.routes.entry((feed.stream, route.id)).or_insert_with(renumbered).clone(), row))
    }
}

fn next_id(numbers: &mut Numbers) -> RouteId {
    RouteId(numbers.next().unwrap_or_default())
}

/// Rows that wait to be written, a set for each route.
struct Sets {
    action: Action,
    images: ImageBuffer,
    rows: BTreeMap<RouteId, (Arc<Route>, Vec<ImageSpan>)>,
    count: usize,
}

impl Sets {
    fn add(&mut self, route: &Arc<Route>, row: Image<'_>, target: &mut dyn Apply) -> Result<()> {
        let (_, spans) = self.rows.entry(route.id).or_insert_with(|| (route.clone(), Vec::new()));
        spans.push(self.images.copy(row));
        self.count += 1;

        let is_full = self.count >= SET_ROWS_MAX || self.images.size_bytes() >= SET_BYTES_MAX;
        if is_full { self.send(target) } else { Ok(()) }
    }

    fn send(&mut self, target: &mut dyn Apply) -> Result<()> {
        for (route, spans) in self.rows.values() {
            let rows =
                spans.iter().map(|&span| self.images.get(span)).map(|row| match self.action {
                    Action::Insert => Row { old: Image::EMPTY, new: row },
                    Action::Delete => Row { old: row, new: Image::EMPTY },
                    _ => Row { old: row, new: row },
                });
            target.write(
                WriteId(0),
                &RowSet { route, action: self.action, rows: &Vec::from_iter(rows) },
            )?;
        }
        target.flush()?;

        self.rows.clear();
        self.images.clear();
        self.count = 0;
        Ok(())
    }
}
