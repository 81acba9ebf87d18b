//! SAVE, which copies records to a new file that can be read alone.
//!
//! The copy is compressed and encrypted as the file is.
//!
//! The filter picks changes and heartbeats; their definitions, Begin and Commit come with them.
//! A transaction that was entered in the middle, or cut by damage, is never written so that it
//! looks whole.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ogg_core::files::{self, OnFile};
use ogg_core::position::Rba;
use ogg_core::schema::{TableDef, TableId};
use ogg_core::trail::{FileHeader, Packer, Record, Storage, TrailFile, TrailName, synced_point};
use ogg_params::Cursor;
use ogg_prompt::Failure;

use crate::arguments;
use crate::item::Item;
use crate::output::Output;
use crate::session::Session;
use crate::walker::Step;

const WRITE_BYTES: usize = 64 << 10;

/// Whether `path` names a file, present or future, of a trail that a group writes.
pub fn is_in_a_trail(path: &Path) -> bool {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    TrailName::of_file(&path).is_some_and(|(trail, _)| !matches!(synced_point(&trail), Ok(None)))
}

pub fn holds_records(path: &Path) -> bool {
    path.is_file() && TrailFile::open(path).is_ok_and(|mut file| file.header().is_ok())
}

pub fn command(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    let path = arguments::path(cursor)?;
    let overwrite = cursor.accept("!");
    let mut limit = u64::MAX;

    if !cursor.is_done() {
        limit = cursor.number("! or a number of RECORDS")?;
        cursor.keyword(&["RECORDS"])?;
    }
    cursor.finish()?;

    let (place, _, filter) = session.reading()?;
    let start = place.forward()?.rba();
    let walker = &mut place.walker;
    walker.seek(Rba(0))?;

    let header = match walker.step()? {
        Step::Record(Item { record: Record::Header(header), .. }) => header,
        _ => return Err(Failure::new("SAVE needs the file's header, and this file has none.")),
    };
    walker.seek(start.max(walker.rba()))?;

    let storage = Storage::like(&header);
    let header = FileHeader { packing: storage.packing()?, ..*header };
    let packer = Packer::new(&header, &storage.wallet)?;

    let mut copy = Saved::create(path, overwrite, walker.path(), packer)?;
    walker.context().source.clone().map(|it| copy.encode(&Record::Source(it))).transpose()?;

    loop {
        output.check_attention()?;

        match walker.step()? {
            Step::Record(item @ Item { record: Record::Heartbeat(_), .. }) => {
                if filter.passes(&item) && copy.changes < limit {
                    copy.carry(&item)?;
                }
            }
            Step::Record(item) if !item.is_change() => copy.frame(&item)?,
            Step::Record(item) if !filter.passes(&item) => {}
            Step::Record(_) if copy.changes == limit => break,
            Step::Record(item) => copy.change(&item)?,
            Step::Gap(gap) => {
                copy.abandon()?;
                output.gap(walker.path(), gap)?;
            }
            Step::End => break,
        }
    }
    copy.flush()?;
    output.say(format_args!("Changes saved to {}: {}", copy.path.display(), copy.changes))?;

    if copy.orphans > 0 {
        let orphans = copy.orphans;
        output.say(format_args!("Changes of damaged transactions left out: {orphans}"))?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Transaction {
    /// No Begin has been met since the start or the last Commit.
    Unseen,
    /// Its Begin is written with its first change.
    Pending,
    Written,
    /// Damage took a part of it, so the rest is left out.
    Broken,
}

struct Saved {
    file: File,
    packer: Packer,
    path: PathBuf,
    defined: BTreeMap<TableId, Arc<TableDef>>,
    transaction: Transaction,
    changes: u64,
    orphans: u64,
}

impl Saved {
    fn create(
        path: PathBuf,
        overwrite: bool,
        source: &Path,
        packer: Packer,
    ) -> Result<Self, Failure> {
        let is_source = fs::canonicalize(&path).ok() == fs::canonicalize(source).ok();
        let name = path.display();

        if is_in_a_trail(&path) || (path.exists() && is_source) {
            return Err(Failure::new(format!(
                "{name} is part of a trail that is in use. Save to another name."
            )));
        }
        if path.exists() && !overwrite {
            return Err(Failure::new(format!(
                "{name} exists. Add ! after the name to replace it."
            )));
        }
        if path.is_file() {
            fs::remove_file(&path).on_file("replace", &path)?;
        }
        let file = files::private().write(true).create_new(true).open(&path);

        Ok(Self {
            file: file.on_file("create", &path)?,
            packer,
            path,
            defined: BTreeMap::new(),
            transaction: Transaction::Unseen,
            changes: 0,
            orphans: 0,
        })
    }

    /// Takes any record that is neither a change nor a heartbeat.
    fn frame(&mut self, item: &Item<'_>) -> Result<(), Failure> {
        match item.record {
            Record::Source(_) => self.encode(&item.record)?,
            Record::Begin(_) => self.transaction = Transaction::Pending,
            Record::Commit(_) | Record::Abandon => {
                if self.transaction == Transaction::Written {
                    self.encode(&item.record)?;
                }
                self.transaction = Transaction::Unseen;
            }
            _ => {}
        }
        Ok(())
    }

    fn change(&mut self, item: &Item<'_>) -> Result<(), Failure> {
        match self.carry(item)? {
            true => self.changes += 1,
            false => self.orphans += 1,
        }
        Ok(())
    }

    /// Writes a record inside its transaction. False if damage has taken a part of that.
    fn carry(&mut self, item: &Item<'_>) -> Result<bool, Failure> {
        let tables = item.table_ids().iter().map(|id| item.context.tables.get_key_value(id));
        let (Some(begin), Some(tables)) =
            (item.context.transaction, tables.collect::<Option<Vec<_>>>())
        else {
            return self.abandon().map(|()| false);
        };

        match self.transaction {
            Transaction::Unseen => self.encode(&Record::Continue(begin))?,
            Transaction::Pending => self.encode(&Record::Begin(begin))?,
            Transaction::Written => {}
            Transaction::Broken => return Ok(false),
        }
        self.transaction = Transaction::Written;

        for (&id, table) in tables {
            if self.defined.get(&id) != Some(table) {
                self.encode(&Record::Table(id, table.clone()))?;
                self.defined.insert(id, table.clone());
            }
        }
        self.encode(&item.record).map(|()| true)
    }

    fn abandon(&mut self) -> Result<(), Failure> {
        match std::mem::replace(&mut self.transaction, Transaction::Broken) {
            Transaction::Written => self.encode(&Record::Abandon),
            _ => Ok(()),
        }
    }

    fn encode(&mut self, record: &Record<'_>) -> Result<(), Failure> {
        self.packer.push(record)?;

        if self.packer.is_full() || self.packer.ready().len() >= WRITE_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Failure> {
        self.packer.close_block()?;
        self.file.write_all(self.packer.ready()).on_file("write", &self.path)?;
        self.packer.mark_written(2 * WRITE_BYTES);
        Ok(())
    }
}
