//! Files: a folder for each table, with JSON Lines, CSV or Parquet in it.
//!
//! This module turns events into the bytes of a draft. `store` commits drafts and publishes them.

mod csv;
#[cfg(feature = "parquet")]
mod parquet;
mod store;
#[cfg(test)]
mod tests;

use std::collections::hash_map::Entry;
use std::fmt::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::HashMap;
use nix::unistd::{AccessFlags, access};
use ogg_core::files::OnFile;
use ogg_core::names::{GroupName, TableName};

use super::encoder::form::Form;
use super::encoder::logical::Logical;
use super::encoder::{Envelope, FlatTable, Format, Layout, Stamp, Style};
use super::error::OutletError;
use super::settings::{Settings, quantity};
use super::{ChangeEvent, Outlet, Publish, Sink, unsent};
use crate::{CheckpointKey, CheckpointRow, Durability, Result, Route, RouteId, WriteId};
use store::{Rolling, Shelf, Store};

const DEFAULT_ROLLING: Rolling = Rolling { bytes: 128_000_000, age: Duration::from_secs(60) };

/// A commit costs next to nothing here, and a small batch is still in the cache when it is encoded.
const BATCH_CHANGES: usize = 4_000;

/// Well within any file system's limit.
const FOLDER_NAME_BYTES_MAX: usize = 200;

const NO_PARQUET: OutletError =
    OutletError::MissingFeature { what: "Parquet writer", feature: "parquet" };

type Columns = Vec<(String, Form, Option<Logical>)>;

pub struct Files {
    store: Store,
    group: GroupName,
    style: Style,
    escapes_formulas: bool,
    stamp: Stamp,
    tables: HashMap<RouteId, Table>,
    /// By a table's name and its sorted columns, as its partitions can have them in different orders.
    shapes: HashMap<(TableName, Columns), Shape>,
}

/// A set of columns. A file holds rows of one.
struct Shape {
    number: usize,
    /// In the order in which they were first met.
    names: Vec<String>,
}

struct Table {
    shelf: Shelf,
    shape: usize,
    /// What each of its files begins with.
    header: Vec<u8>,
    writer: Writer,
}

enum Writer {
    Json(Envelope),
    Csv(FlatTable),
    #[cfg(feature = "parquet")]
    Parquet(parquet::Stager),
}

impl Files {
    pub fn new(folder: PathBuf, mut settings: Settings, owner: &CheckpointKey) -> Result<Self> {
        let style = settings.take_style()?;
        let escapes_formulas = settings.take_flag("escape_formulas", true)?;

        let bytes = settings.take_as("roll_size", "a size such as 500KB, 128MB or 1GB", |it| {
            quantity(it, &[("kb", 1_000), ("mb", 1_000_000), ("gb", 1_000_000_000)])
        })?;
        let age = settings.take_as("roll_time", "a time such as 500ms, 30s, 5m or 1h", |it| {
            quantity(it, &[("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000)])
        })?;
        let rolling = Rolling {
            bytes: bytes.unwrap_or(DEFAULT_ROLLING.bytes),
            age: age.map_or(DEFAULT_ROLLING.age, Duration::from_millis),
        };

        if let Some((name, _)) = settings.pairs.first() {
            return Err(settings.unknown(name).into());
        }
        if style.format == Format::Parquet && !cfg!(feature = "parquet") {
            return Err(NO_PARQUET.into());
        }
        check_writable(&folder)?;

        Ok(Self {
            store: Store::new(folder, owner, rolling),
            group: owner.group.clone(),
            style,
            escapes_formulas,
            stamp: Stamp::new(style.format),
            tables: HashMap::default(),
            shapes: HashMap::default(),
        })
    }
}

impl Outlet for Files {
    fn send(&mut self, id: WriteId, route: &Route, event: &ChangeEvent<'_>) -> Result<()> {
        let Self { store, stamp, shapes, style, group, .. } = self;

        let table = match self.tables.entry(route.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let layout = Layout::new(route, *style);
                let shape = shape_of(&layout, shapes);
                let (writer, header) =
                    prepare(layout, shape, event, *style, self.escapes_formulas, group)?;

                let shelf = store.shelf(folder_name(&route.target.name));
                new.insert(Table { shelf, shape: shape.number, header, writer })
            }
        };
        stamp.advance(event);

        if !store.has_room(table.shelf, table.shape) {
            let position = String::from_utf8_lossy(stamp.position(event));
            let name = format!("{}-{position}.{}", group.lower(), extension(style.format));
            store.add_draft(table.shelf, table.shape, &name, &table.header);
        }
        let appended = store.append(table.shelf, |out| match &mut table.writer {
            Writer::Json(envelope) => envelope.write(event, stamp, out).map(|()| out.push(b'\n')),
            Writer::Csv(flat) => csv::write(flat, event, stamp, self.escapes_formulas, out),
            #[cfg(feature = "parquet")]
            Writer::Parquet(stager) => stager.write(event, stamp, out),
        });
        appended.map_err(|error| unsent(id, error))
    }

    fn publish(&mut self, which: Publish) -> Result<()> {
        Ok(self.store.publish(which)?)
    }

    fn batch_changes(&self) -> Option<NonZeroUsize> {
        NonZeroUsize::new(BATCH_CHANGES)
    }
}

impl Sink for Files {
    fn take_over(&mut self) -> Result<Option<CheckpointRow>> {
        Ok(self.store.take_over()?)
    }

    fn begin(&mut self) -> Result<()> {
        self.stamp.forget();
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self, checkpoint: &CheckpointRow, wanted: Durability) -> Result<Durability> {
        self.store.commit(checkpoint, wanted)?;
        Ok(wanted)
    }

    fn rollback(&mut self) -> Result<()> {
        Ok(self.store.rollback()?)
    }
}

fn shape_of<'s>(layout: &Layout, known: &'s mut HashMap<(TableName, Columns), Shape>) -> &'s Shape {
    let mut columns =
        Vec::from_iter(layout.fields.iter().map(|it| (it.name.clone(), it.declared(), it.logical)));
    let names = columns.iter().map(|(name, ..)| name.clone()).collect();
    let new = Shape { number: known.len(), names };

    columns.sort();
    known.entry((layout.table.clone(), columns)).or_insert(new)
}

/// A table's writer, and the header of its files.
fn prepare(
    layout: Layout,
    shape: &Shape,
    event: &ChangeEvent<'_>,
    style: Style,
    escapes_formulas: bool,
    group: &GroupName,
) -> Result<(Writer, Vec<u8>)> {
    Ok(match style.format {
        Format::Debezium | Format::GoldenGate => {
            let name = format!("{}.{}", layout.table.schema, layout.table.table);
            let envelope = Envelope::new(layout, style, &name, event.source, group);
            (Writer::Json(envelope), Vec::new())
        }
        Format::Csv => {
            let flat = FlatTable::new(layout, &shape.names)?;
            let header = csv::header(&flat, escapes_formulas);
            (Writer::Csv(flat), header)
        }
        #[cfg(feature = "parquet")]
        Format::Parquet => {
            let stager = parquet::Stager::new(FlatTable::new(layout, &shape.names)?);
            let header = stager.header();
            (Writer::Parquet(stager), header)
        }
        #[cfg(not(feature = "parquet"))]
        Format::Parquet => return Err(NO_PARQUET.into()),
    })
}

fn extension(format: Format) -> &'static str {
    match format {
        Format::Debezium | Format::GoldenGate => "jsonl",
        Format::Csv => "csv",
        Format::Parquet => "parquet",
    }
}

/// `schema.table`, in which nothing has a meaning to a file system, a shell or a glob. No two
/// tables get the same.
fn folder_name(table: &TableName) -> String {
    let escaped = |part: &str| {
        let mut name = if part.is_empty() { "%".to_owned() } else { String::new() };

        for c in part.chars() {
            if c.is_alphanumeric() || c == '_' || (c == '-' && !name.is_empty()) {
                name.push(c);
            } else {
                c.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(name, "%{byte:02X}"));
            }
        }
        name
    };
    let name = format!("{}.{}", escaped(&table.schema), escaped(&table.table));

    if name.len() <= FOLDER_NAME_BYTES_MAX {
        return name;
    }
    let digest = ring::digest::digest(&ring::digest::SHA256, name.as_bytes());
    let start = &name[..name.floor_char_boundary(FOLDER_NAME_BYTES_MAX)];
    format!("{start}~{}", hex::encode(&digest.as_ref()[..16]))
}

/// The folder need not exist yet.
fn check_writable(folder: &Path) -> std::result::Result<(), OutletError> {
    let nearest = folder.ancestors().find(|it| it.exists()).unwrap_or(Path::new("."));
    Ok(access(&nearest.join("."), AccessFlags::W_OK).on_file("write in", nearest)?)
}
