//! A row's version, as it comes in the trail and as the target keeps it.

use std::mem;
use std::sync::Arc;

use ogg_connectors::{
    Action, Apply, Error, Route, RouteId, Row, RowSet, TargetTable, VERSION_COLUMNS, WriteId,
    versions_of,
};
use ogg_core::row::{Cell, Image, ImageBuffer, ImageSpan};
use ogg_core::schema::{Column, DataType, Derivation, TableDef};
use ogg_mapping::{Mapping, MappingError, Result};

use super::lane::{Keys, Lane, rank};
use super::reads::shared;
use super::unfit;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Version {
    /// Microseconds since 1970, or one more than the version before if that is greater.
    pub number: i64,
    pub side: i64,
    /// The number of the other side's last write that this side had then.
    pub seen: i64,
    pub is_deleted: bool,
}

impl Version {
    /// From cells in the order of `VERSION_COLUMNS`, with their columns.
    pub fn decode<'c>(cells: impl Iterator<Item = (&'c Column, Cell<'c>)>) -> Option<Self> {
        let mut numbers = cells.map(|(column, cell)| match cell {
            Cell::Value(it) => str::from_utf8(column.data_type.resolve(it).1).ok()?.parse().ok(),
            Cell::Absent | Cell::Null => None,
        });
        let mut next = || numbers.next().flatten();

        Some(Self { number: next()?, side: next()?, seen: next()?, is_deleted: next()? != 0 })
    }

    /// Whether it was written without knowledge of `local`.
    pub fn clashes_with(self, local: Self) -> bool {
        self.side != local.side && self.seen < local.number
    }

    pub fn beats(self, other: Self) -> bool {
        (self.number, self.side) > (other.number, other.side)
    }
}

/// The target's table of versions for one mapping.
pub struct VersionTable {
    /// From a key's cells, followed by those of a version.
    route: Route,
    read: Vec<usize>,
    /// The versions that are yet to be updated, and to be inserted.
    due: [Vec<ImageSpan>; 2],
    images: ImageBuffer,
}

impl VersionTable {
    pub fn open(mapping: &Mapping, target: &mut dyn Apply) -> Result<Self> {
        let Route { source, matched, columns: targets, .. } = &mapping.route;
        let table = own_table(mapping, &versions_of(&mapping.flow.target), target)?;
        let width = matched.len();

        if table.columns.len() != width + VERSION_COLUMNS.len() + 1 {
            return Err(unfit(mapping, format!("its key has changed. {RENEW}")));
        }
        // Each side has its key columns in the order of its own table.
        let rank =
            |at: usize| matched.iter().filter(|&&other| targets[other] < targets[at]).count();
        let read = Vec::from_iter(width..width + VERSION_COLUMNS.len());

        let key = matched.iter().map(|&at| source.columns[at].clone());
        let numbers = read.iter().map(|&at| column_for(&table, at, DataType::Integer));
        let places = matched.iter().map(|&at| rank(at)).chain(read.iter().copied()).collect();

        let route = own_route(mapping, key.chain(numbers).collect(), places, width, table.clone());
        Ok(Self { route, read, due: Default::default(), images: ImageBuffer::default() })
    }

    /// By the slots of the lane's keys, of which only `slots` are looked for.
    pub fn read(
        &self,
        lane: &mut Lane<'_, '_>,
        slots: impl Iterator<Item = usize>,
        target: &mut dyn Apply,
    ) -> std::result::Result<Vec<Option<Version>>, Error> {
        let (keys, reads) = (&lane.keys, &mut lane.resolved.reads);
        let mut sought = Vec::from_iter(slots.map(|slot| (slot, keys.get(slot))));
        sought.sort_by_cached_key(|&(_, key)| rank(key));

        let found = reads.find((target, lane.id), &self.route, &self.read, &sought, keys.len())?;
        let columns = || self.read.iter().map(|&at| &self.route.target.columns[at].column);

        let version = |slot| Version::decode(columns().zip(found.get(slot)?.cells()));
        Ok((0..keys.len()).map(version).collect())
    }

    /// Makes those of `now` due that differ from what is `stored`, in place of any that were.
    pub fn note(&mut self, keys: &Keys, stored: &[Option<Version>], now: &[Option<Version>]) {
        let Self { due, images, .. } = self;
        (*due, *images) = Default::default();

        for (slot, (old, new)) in stored.iter().zip(now).enumerate() {
            let Some(new) = new.filter(|_| old != new) else { continue };
            keys.get(slot).cells().for_each(|cell| images.push(cell));

            for number in [new.number, new.side, new.seen, new.is_deleted.into()] {
                images.push(Cell::Value(itoa::Buffer::new().format(number).as_bytes()));
            }
            due[usize::from(old.is_none())].push(images.finish());
        }
        due.iter_mut().for_each(|set| set.sort_by_cached_key(|&span| rank(images.get(span))));
    }

    pub fn write(&mut self, target: &mut dyn Apply, id: WriteId) -> std::result::Result<(), Error> {
        let (due, images) = (mem::take(&mut self.due), mem::take(&mut self.images));

        for (action, set) in [Action::Update, Action::Insert].into_iter().zip(due) {
            let rows = set.iter().map(|&span| images.get(span)).map(|new| match action {
                Action::Update => Row { old: new, new },
                _ => Row { old: Image::EMPTY, new },
            });
            if !set.is_empty() {
                let rows = &Vec::from_iter(rows);
                let set = RowSet { route: &self.route, action, rows };

                shared(target)?.lock_for(&set)?;
                target.write(id, &set)?;
            }
        }
        Ok(())
    }
}

pub const RENEW: &str =
    "REPLICATE name, BIDIRECTIONAL gives both sides what their tables need now.";

pub fn own_table(
    mapping: &Mapping,
    name: &ogg_core::names::TableName,
    target: &mut dyn Apply,
) -> Result<TargetTable> {
    let lacking =
        || unfit(mapping, format!("LATESTWINS needs table {name} on the target. {RENEW}"));
    target.describe(name).map_err(MappingError::Refused)?.ok_or_else(lacking)
}

/// A source's column for values of `data_type`, which need no check if the target's has that too.
pub fn column_for(table: &TargetTable, at: usize, data_type: DataType) -> Column {
    let column = &table.columns[at].column;
    let native = if column.data_type == data_type { column.native.clone() } else { "-".to_owned() };

    Column { name: column.name.clone(), data_type, native, derivation: Derivation::None }
}

/// A route to one of our tables, whose key is the first `key_width` of `columns`.
pub fn own_route(
    mapping: &Mapping,
    columns: Vec<Column>,
    places: Vec<usize>,
    key_width: usize,
    target: TargetTable,
) -> Route {
    let key = Vec::from_iter(0..key_width);
    let source = TableDef {
        name: target.name.clone(),
        ancestors: Vec::new(),
        columns,
        key: key.clone(),
        full_before: false,
        cascading_keys: Vec::new(),
    };
    Route {
        id: RouteId::unused(),
        source: Arc::new(source),
        same_engine: mapping.route.same_engine,
        target,
        columns: places.into_iter().map(Some).collect(),
        matched: key,
        unique: key_width > 0,
    }
}
