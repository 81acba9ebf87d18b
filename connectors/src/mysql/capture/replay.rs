//! Gives a committed transaction's spooled events out as trail records, one at a time.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use ogg_core::position::{BinlogPosition, Csn};
use ogg_core::row::{Cell, Image, ImageBuffer, Operation, RowChange};
use ogg_core::schema::{Derivation, TableDef, TableId};
use ogg_core::trail::{Begin, Cascade, Record, Truncate};

use super::assembler::{Assembler, Group};
use super::error::{BinlogError, BinlogResult};
use super::event::RowsKind;
use super::fields::{Fields, malformed};
use super::rows::{Row, Rows};
use super::table_map::ID_BYTES;
use super::tables::{Layout, Role, Tables};
use crate::{Event, Mark};

/// The seed table's column that names the database which beats.
const BEATING_DATABASE: &str = "local_database";

/// A record that borrows nothing yet.
pub enum Step {
    Row(TableId, Row),
    Cascade(Vec<TableId>, Row),
    Replicated(Mark),
    Other(Record<'static>),
}

#[derive(Default)]
pub struct Replay {
    /// That of the transaction being given, until its `Commit` has been queued.
    pub csn: Option<BinlogPosition>,
    /// Holds until the next transaction.
    pub passes_over_rows: bool,
    queue: VecDeque<Step>,
    /// By the id that this transaction's maps give.
    layouts: HashMap<u64, Rc<Layout>>,
    /// That of the open event of rows.
    layout: Option<Rc<Layout>>,
    rows: Rows,
    /// The last row, with the next of its table's links to follow.
    cascading: Option<(Row, usize)>,
    images: ImageBuffer,
    cascade_images: ImageBuffer,
    /// By `TableId`: what the reader was last told.
    defined: Vec<Option<Arc<TableDef>>>,
}

impl Replay {
    pub fn begin(&mut self, group: &Group, xid: u64, tables: &mut Tables) -> BinlogResult<()> {
        (self.csn, self.passes_over_rows) = (Some(group.csn), false);
        self.layouts.clear();
        self.push(Record::Begin(Begin {
            csn: Csn::Binlog(group.csn),
            xid,
            committed: group.time,
            origin: None,
        }));

        self.queue.extend(
            tables.mark.take().filter(|_| !tables.changes.is_empty()).map(Step::Replicated),
        );
        tables.changes.drain(..).for_each(|change| self.push(Record::Ddl(change.into())));

        if let Some(name) = tables.truncated.take() {
            let id = tables.id_of(&name);

            match tables.remembered_definition(&name, group.csn)? {
                Some((_, table)) => self.define(id, &table),
                None if self.defined.get(id.0 as usize).is_some_and(Option::is_some) => {}
                None => {
                    return Err(BinlogError::RowsNotLogged { statement: "TRUNCATE", table: name });
                }
            }
            self.push(Record::Truncate(Truncate {
                tables: vec![id],
                emptied_ancestors: Vec::new(),
            }));
        }
        Ok(())
    }

    /// `None` once the `Commit` has been given.
    #[inline]
    pub fn next(&mut self, log: &mut Assembler, tables: &mut Tables) -> BinlogResult<Option<Step>> {
        loop {
            if let Some(step) = self.queue.pop_front() {
                return Ok(Some(step));
            }
            let Some(csn) = self.csn else { return Ok(None) };

            match self.layout.take() {
                Some(layout) => {
                    if let Some((row, link)) = self.cascading.take() {
                        self.cascade(&layout, row, link)?;
                    } else if !self.row(&layout, log.spool.body(), tables, csn)? {
                        continue;
                    }
                    self.layout = Some(layout);
                }
                None => self.open_event(log, tables, csn)?,
            }
        }
    }

    #[inline]
    pub fn event(&self, step: Step) -> Event<'_> {
        fn change(table: TableId, row: Row, images: &ImageBuffer) -> RowChange<'_> {
            let (before, after) = (images.get(row.before), images.get(row.after));
            RowChange { table, operation: row.operation, before, after, tokens: Image::EMPTY }
        }

        Event::Record(match step {
            Step::Row(table, row) => Record::Row(change(table, row, &self.images)),
            Step::Cascade(tables, row) => {
                let change = change(tables[0], row, &self.cascade_images);
                Record::Cascade(Cascade { change, tables }.into())
            }
            Step::Replicated(mark) => return Event::Replicated(mark),
            Step::Other(record) => record,
        })
    }

    pub fn push(&mut self, record: Record<'static>) {
        self.queue.push_back(Step::Other(record));
    }

    #[inline]
    fn define(&mut self, id: TableId, table: &Arc<TableDef>) {
        let at = id.0 as usize;

        if self.defined.len() <= at {
            self.defined.resize(at + 1, None);
        }
        if !self.defined[at].as_ref().is_some_and(|known| Arc::ptr_eq(known, table))
            && self.defined[at].replace(table.clone()).as_ref() != Some(table)
        {
            self.push(Record::Table(id, table.clone()));
        }
    }

    #[inline]
    fn open_event(
        &mut self,
        log: &mut Assembler,
        tables: &mut Tables,
        csn: BinlogPosition,
    ) -> BinlogResult<()> {
        let Some(kind) = log.spool.advance()? else {
            self.csn = None;
            self.push(Record::Commit(log.place.position()));
            return Ok(());
        };
        let body = log.spool.body();
        let id = Fields(body).uint(ID_BYTES)?;

        match (RowsKind::of(kind), self.layouts.get(&id)) {
            _ if self.passes_over_rows => {}
            (None, _) => _ = self.layouts.insert(id, tables.layout(body, csn)?),
            (Some(kind), Some(layout)) => {
                self.rows.open(kind, body, &layout.shape)?;
                let is_needed = self.rows.has_cascades || !matches!(layout.role, Role::Other);
                self.layout = is_needed.then(|| layout.clone());
            }
            (Some(_), None) => return malformed("rows come without their table"),
        }
        Ok(())
    }

    /// False at the end of the event.
    #[inline]
    fn row(
        &mut self,
        Layout { shape, role, cascades }: &Layout,
        body: &[u8],
        tables: &mut Tables,
        csn: BinlogPosition,
    ) -> BinlogResult<bool> {
        let (table, source) = (&shape.definition, &mut tables.source);
        let Some(row) = self.rows.next(body, shape, &mut source.decoder, &mut self.images)? else {
            return Ok(false);
        };

        if self.rows.has_cascades {
            cascades.check(table, row, &self.images, csn)?;
            self.cascading = (!cascades.links.is_empty()).then_some((row, 0));
        }
        match role {
            Role::Captured { id, .. } if self.rows.is_full() => {
                self.define(*id, table);
                self.queue.push_back(Step::Row(*id, row));
            }
            Role::Captured { id, sparse } => {
                self.require_enough(table, row)?;
                self.define(*id, sparse);
                self.queue.push_back(Step::Row(*id, row));
            }
            // One binlog has the beats of every database on its server.
            Role::Seed(seed) => {
                let (database, after) = (&source.client.database.name, self.images.get(row.after));
                let beating = table.columns.iter().position(|it| it.name == BEATING_DATABASE);

                if table.name.schema == *database
                    || beating.is_some_and(|at| after.cell(at) == Cell::Value(database.as_bytes()))
                {
                    self.queue.extend(seed.beat(database, after).map(Step::Other));
                }
            }
            Role::Marks(marks) => {
                let mark = marks.mark(self.images.get(row.before), self.images.get(row.after));
                self.queue.extend(mark.map(Step::Replicated));
            }
            Role::Other => {}
        }
        Ok(true)
    }

    /// A sparse insert leaves out defaults, which only the source knows. Other changes need their key.
    fn require_enough(&self, table: &TableDef, row: Row) -> BinlogResult<()> {
        let is_insert = row.operation == Operation::Insert;
        let image = self.images.get(if is_insert { row.after } else { row.before });

        for (at, (column, cell)) in table.columns.iter().zip(image.cells()).enumerate() {
            let is_needed = match is_insert || table.key.is_empty() {
                true => column.derivation == Derivation::None,
                false => table.key.contains(&at),
            };
            if is_needed && cell == Cell::Absent {
                let (table, column) = (table.name.clone(), column.name.clone());
                return Err(BinlogError::ColumnNotLogged { table, column });
            }
        }
        Ok(())
    }

    fn cascade(&mut self, layout: &Layout, row: Row, index: usize) -> BinlogResult<()> {
        let Some(link) = layout.cascades.links.get(index) else { return Ok(()) };
        let parent = &layout.shape.definition;

        if let Some(change) = link.follow(parent, row, &self.images, &mut self.cascade_images)? {
            link.tables.iter().for_each(|(id, table)| self.define(*id, table));
            self.queue
                .push_back(Step::Cascade(link.tables.iter().map(|it| it.0).collect(), change));
        }
        self.cascading = Some((row, index + 1));
        Ok(())
    }
}
