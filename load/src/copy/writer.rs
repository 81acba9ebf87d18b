//! One connection's way from source rows, through the mapping, into target tables or their stages.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::mem;

use ogg_connectors::{
    Chunk, Error as DatabaseError, Fault, Fill, Reader, Route, RouteId, TargetTable,
};
use ogg_core::names::TableName;
use ogg_core::row::{Cell, Image, ImageBuffer};
use ogg_mapping::{MappingError, Passage, Workspace};

use super::destination::Destination;
use super::legs::Leg;
use super::plan::Tally;
use crate::job::Meter;
use crate::{Error, Result};

/// Sets the id of a route to a stage apart from that of the route to its table.
const STAGED: u32 = 1 << 31;

type Written<T = ()> = ogg_connectors::Result<T>;

/// One of a passage's ways to bring a row into the shape of its route.
type Carry = for<'w> fn(
    &Passage,
    Image<'w>,
    &'w mut Workspace,
) -> Result<Option<Image<'w>>, Box<MappingError>>;

#[derive(Debug, thiserror::Error)]
#[error("A row cannot be found by a column that its MAP leaves to the target's default.")]
struct LeftToDefault;

pub struct Writer<'a> {
    pub fill: Box<dyn Fill>,
    /// The rows that it has inserted, less those that it has deleted.
    pub stored: i64,
    meter: &'a Meter,
    /// The target tables whose rows go to a stage.
    staged: &'a BTreeSet<TableName>,
    /// The target tables that this connection knows, each with its stage if it has one.
    prepared: HashMap<TableName, Option<TargetTable>>,
    workspace: Workspace,
    carried: ImageBuffer,
}

impl<'a> Writer<'a> {
    pub fn open(
        target: &Destination,
        meter: &'a Meter,
        staged: &'a BTreeSet<TableName>,
    ) -> Result<Self> {
        Ok(Self {
            fill: target.fill()?,
            stored: 0,
            meter,
            staged,
            prepared: HashMap::new(),
            workspace: Workspace::default(),
            carried: ImageBuffer::default(),
        })
    }

    /// Call it outside a transaction, before anything else for the leg.
    pub fn prepare(&mut self, leg: &Leg) -> Result<()> {
        for target in leg.targets() {
            if !self.prepared.contains_key(&target.name) {
                self.fill.describe(&target.name)?;
                let gone = || Error::StageGone(target.name.clone());

                let stage = match self.staged.contains(&target.name) {
                    true => Some(self.fill.describe_stage(target)?.ok_or_else(gone)?),
                    false => None,
                };
                self.prepared.insert(target.name.clone(), stage);
            }
        }
        Ok(())
    }

    /// `moved` hears of each block of rows.
    pub fn copy(
        &mut self,
        reader: &mut dyn Reader,
        leg: &Leg,
        chunk: &Chunk,
        mut moved: impl FnMut(u64),
    ) -> Written<Tally> {
        let (meter, stored_before, mut tally) = (self.meter, self.stored, Tally::default());
        let mut count = |rows: usize, bytes: usize| {
            tally.rows += rows as u64;
            tally.bytes += bytes as u64;
            moved(bytes as u64);
            meter.count(rows as u64, bytes as u64);
            Ok(())
        };

        if let Some(routes) = self.native_routes(leg)? {
            reader.read_native(&leg.table, chunk, &mut |rows| {
                routes.iter().try_for_each(|route| self.fill.insert_native(route, rows))?;
                self.stored += (routes.len() * rows.len()) as i64;
                count(rows.len(), rows.bytes().len())
            })?;
        } else {
            reader.read(&leg.table, chunk, &mut |rows| {
                self.insert(leg, rows)?;
                count(rows.len(), rows.iter().map(|row| row.bytes().len()).sum())
            })?;
        }
        Ok(Tally { stored: self.stored - stored_before, ..tally })
    }

    pub fn insert(&mut self, leg: &Leg, rows: &[Image<'_>]) -> Written {
        leg.passages.iter().try_for_each(|passage| match passage.is_plain() {
            true => self.insert_carried(passage, rows),
            false => self.carrying(passage, Passage::carry, rows, Self::insert_carried),
        })
    }

    /// Deletes what the source's rows with these keys have become. `more` is as for `Fill::delete`.
    pub fn delete(&mut self, leg: &Leg, keys: &[Image<'_>], more: bool) -> Written {
        let carry: Carry = |passage, key, workspace| passage.carry_key(key, workspace).map(Some);

        leg.passages.iter().try_for_each(|passage| {
            self.carrying(passage, carry, keys, |writer, passage, keys| {
                writer.delete_carried(passage, keys, more)
            })
        })
    }

    /// For whole rows of the trail.
    pub fn replay_inserts(&mut self, passage: &Passage, rows: &[Image<'_>]) -> Written {
        self.carrying(passage, Passage::carry_from_trail, rows, Self::insert_carried)
    }

    /// Deletes one row for each whole row of the trail that reaches the target.
    pub fn replay_deletes(&mut self, passage: &Passage, rows: &[Image<'_>]) -> Written {
        self.carrying(passage, Passage::carry_from_trail, rows, |writer, passage, rows| {
            let route = redirect(&writer.prepared, passage.route());
            let is_vague =
                |row: &Image<'_>| route.matched.iter().any(|&at| row.cell(at) == Cell::Absent);

            if passage.mapping.may_omit() && rows.iter().any(is_vague) {
                return Err(DatabaseError::new(Fault::RowMissing, LeftToDefault));
            }
            writer.stored -= rows.len() as i64;
            writer.fill.delete_one_each(&route, rows)
        })
    }

    pub fn insert_carried(&mut self, passage: &Passage, rows: &[Image<'_>]) -> Written {
        let route_id = |row: &Image<'_>| passage.narrower_route(*row).map(|route| route.id);
        self.stored += rows.len() as i64;

        if !passage.mapping.may_omit() {
            return self.fill.insert(&redirect(&self.prepared, passage.route()), rows);
        }
        rows.chunk_by(|one, other| route_id(one) == route_id(other)).try_for_each(|alike| {
            let narrower = passage.narrower_route(alike[0]);
            let route = narrower.as_deref().unwrap_or(passage.route());
            self.fill.insert(&redirect(&self.prepared, route), alike)
        })
    }

    /// As `Fill::delete`.
    pub fn delete_carried(&mut self, passage: &Passage, rows: &[Image<'_>], more: bool) -> Written {
        let route = redirect(&self.prepared, passage.route());
        self.stored -= self.fill.delete(&route, rows, more)? as i64;
        Ok(())
    }

    /// Has `write` take the rows that arrive, if any do.
    fn carrying(
        &mut self,
        passage: &Passage,
        carry: Carry,
        rows: &[Image<'_>],
        write: impl FnOnce(&mut Self, &Passage, &[Image<'_>]) -> Written,
    ) -> Written {
        let (mut carried, mut spans) =
            (mem::take(&mut self.carried), Vec::with_capacity(rows.len()));
        carried.clear();

        for &row in rows {
            let row = carry(passage, row, &mut self.workspace).map_err(DatabaseError::fatal)?;
            spans.extend(row.map(|row| carried.copy(row)));
        }
        if !spans.is_empty() {
            write(self, passage, &Vec::from_iter(spans.iter().map(|&span| carried.get(span))))?;
        }
        self.carried = carried;
        Ok(())
    }

    /// The leg's routes, if every one of them takes its rows unread.
    fn native_routes<'l>(&mut self, leg: &'l Leg) -> Written<Option<Vec<Cow<'l, Route>>>> {
        let mut routes = Vec::new();

        for passage in &leg.passages {
            let route = redirect(&self.prepared, passage.route());

            if !passage.is_plain()
                || leg.table.native.is_none()
                || self.fill.native_format(&route)? != leg.table.native
            {
                return Ok(None);
            }
            routes.push(route);
        }
        Ok(Some(routes))
    }
}

fn redirect<'r>(
    prepared: &HashMap<TableName, Option<TargetTable>>,
    route: &'r Route,
) -> Cow<'r, Route> {
    match prepared.get(&route.target.name) {
        Some(Some(stage)) => Cow::Owned(Route {
            id: RouteId(route.id.0 ^ STAGED),
            target: stage.clone(),
            unique: false,
            ..route.clone()
        }),
        _ => Cow::Borrowed(route),
    }
}
