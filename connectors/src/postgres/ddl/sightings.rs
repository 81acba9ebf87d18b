//! Following tables and columns where there is no event trigger.
//!
//! A relation message gives a table's columns by name at a place in the log, and the catalog gives
//! the numbers that tell a rename from a drop and an add. Values that the two leave in doubt are
//! reloaded. What the trail has been told is kept by position, so a restart tells it the same again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ogg_core::ddl::{RowEffect, SchemaChange, Subject, TableChange};
use ogg_core::names::TableName;
use ogg_core::position::Csn;
use serde::{Deserialize, Serialize};

use super::definition::{ColumnDefinition, Definition};
use super::entries::matters;
use super::native::NativeChange;
use super::shape::{Shaper, portable_value};
use crate::checkpoint_table::MARKER_COLUMN;
use crate::postgres::PUBLICATION;
use crate::postgres::admin::trandata;
use crate::postgres::capture::Relation;
use crate::postgres::client::Client;
use crate::postgres::error::{PgError, PgResult};
use crate::postgres::trust::Code;
use crate::postgres::types::{TypeRef, Types};
use crate::{Fault, Selection, TrandataRequest};

/// Every logged table, or table `$3`, and whether it is published. It takes no lock.
const TABLES: &str = "
    SELECT c.oid, c.oid IN (SELECT prrelid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
                            WHERE pubname = $1),
           json_build_object(
               'name', json_build_object('schema', n.nspname, 'table', c.relname),
               'ancestors', CASE WHEN NOT c.relispartition THEN '[]' ELSE (
                   SELECT coalesce(json_agg(json_build_object('schema', pn.nspname, 'table', p.relname)
                                            ORDER BY place), '[]')
                   FROM pg_partition_ancestors(c.oid) WITH ORDINALITY AS up (oid, place)
                   JOIN pg_class p ON p.oid = up.oid AND p.oid <> c.oid
                   JOIN pg_namespace pn ON pn.oid = p.relnamespace) END,
               'file', c.relfilenode::int8,
               'columns', (
                   SELECT coalesce(json_agg(json_build_array(
                       attnum, attname, json_build_array(atttypid::int8, atttypmod), xmin::text::int8)
                       ORDER BY attnum), '[]')
                   FROM pg_attribute
                   WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                     AND (attgenerated = '' OR (attgenerated = 's'
                          AND current_setting('server_version_num')::int >= 180000))))
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind = 'r' AND c.relpersistence = 'p' AND c.oid >= 16384 AND $3::oid IN (0, c.oid)
      AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = $2)";

/// Part of an Extract's memo.
#[derive(Default, Serialize, Deserialize)]
pub struct Sightings {
    /// By OID: each published table, as the trail has it from a commit on, oldest first. `None` is a drop.
    told: BTreeMap<u32, Vec<(Csn, Option<Sighting>)>>,
    /// Those that were there, unpublished, and that nobody has asked for since.
    passed_over: BTreeMap<u32, TableName>,
    #[serde(skip)]
    pub is_unsaved: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Sighting {
    name: TableName,
    ancestors: Vec<TableName>,
    /// A rewrite gives it a new one.
    file: u32,
    columns: Vec<SightedColumn>,
}

/// Its number, name and type, and the transaction that last altered it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct SightedColumn(i16, String, TypeRef, u32);

/// What a look at the catalog has found, until the stream is past the look.
#[derive(Default)]
pub struct Watch {
    found: Vec<(Csn, u32, Option<Sighting>)>,
}

pub struct Sighter<'a> {
    pub(super) sightings: &'a mut Sightings,
    pub(super) watch: &'a mut Watch,
    pub(super) shaper: &'a Shaper,
    pub(super) selection: &'a Selection,
    /// The commit of the transaction that is being read.
    pub(super) position: Csn,
}

/// Zero stands for every table.
fn read(client: &mut Client, oid: u32) -> PgResult<Vec<(u32, bool, Sighting)>> {
    let rows = client.query(TABLES, &[PUBLICATION, MARKER_COLUMN, &oid.to_string()])?;
    rows.iter().map(|row| Ok((row.value(0)?, row.flag(1), row.json(2)?))).collect()
}

/// The name of a logged table with rows of its own, if it is selected.
pub fn selected_name(
    client: &mut Client,
    oid: u32,
    selection: &Selection,
) -> PgResult<Option<TableName>> {
    let table = read(client, oid)?.pop().map(|(.., table)| table);
    Ok(table.filter(|it| selection.includes(&client.database, it.names())).map(|it| it.name))
}

impl Sightings {
    /// The tables as they are now, which the target is taken to have.
    pub fn take(client: &mut Client) -> PgResult<Self> {
        let mut sightings = Self { is_unsaved: true, ..Self::default() };

        for (oid, is_published, table) in read(client, 0)? {
            sightings.take_for_granted(oid, is_published, table);
        }
        Ok(sightings)
    }

    fn take_for_granted(&mut self, oid: u32, is_published: bool, table: Sighting) {
        if is_published && self.last(oid) != Some(&table) {
            self.passed_over.remove(&oid);
            self.told.insert(oid, vec![(Csn::Lsn(0), Some(table))]);
        } else if !is_published && self.passed_over.get(&oid) != Some(&table.name) {
            self.told.remove(&oid);
            self.passed_over.insert(oid, table.name);
        } else {
            return;
        }
        self.is_unsaved = true;
    }

    /// Takes back what was told in the transactions from `position` on, which are to come again.
    pub fn rewind(&mut self, position: Csn) {
        self.told.values_mut().for_each(|history| history.retain(|(at, _)| *at < position));
    }

    pub fn forget_before(&mut self, position: Csn) {
        self.told.retain(|_, history| {
            history.drain(..history.partition_point(|(at, _)| *at < position).saturating_sub(1));
            !matches!(history[..], [(at, None)] if at < position)
        });
    }

    /// The selected tables that are not as the trail has them. A new file alone is a TRUNCATE's.
    pub fn untold(
        &self,
        client: &mut Client,
        selection: &Selection,
    ) -> PgResult<BTreeSet<TableName>> {
        let today: BTreeMap<_, _> =
            read(client, 0)?.into_iter().map(|(oid, _, table)| (oid, table)).collect();
        let mut untold = BTreeSet::new();

        for oid in today.keys().chain(self.told.keys()) {
            let (last, now) = (self.last(*oid), today.get(oid));
            let is_passed_over = now.is_some_and(|it| self.passed_over.get(oid) == Some(&it.name));

            if !is_passed_over && last.map(Sighting::form) != now.map(Sighting::form) {
                let is_selected = |it: &&Sighting| selection.includes(&client.database, it.names());
                untold.extend(
                    last.into_iter().chain(now).filter(is_selected).map(|it| it.name.clone()),
                );
            }
        }
        Ok(untold)
    }

    pub fn ancestors(&self, oid: u32) -> Option<&[TableName]> {
        self.last(oid).map(|table| &table.ancestors[..])
    }

    fn last(&self, oid: u32) -> Option<&Sighting> {
        self.told.get(&oid)?.last()?.1.as_ref()
    }
}

impl Sighting {
    fn names(&self) -> impl Iterator<Item = &TableName> {
        std::iter::once(&self.name).chain(&self.ancestors)
    }

    fn form(&self) -> (&TableName, &[TableName], &[SightedColumn]) {
        (&self.name, &self.ancestors, &self.columns)
    }

    fn column(&self, number: i16) -> Option<&SightedColumn> {
        self.columns.iter().find(|column| column.0 == number)
    }

    fn number_of(&self, name: &str) -> Option<i16> {
        self.columns.iter().find(|column| column.1 == name).map(|column| column.0)
    }

    fn has_columns_of(&self, relation: &Relation) -> bool {
        let logged = relation.columns.iter().map(|column| (&column.name, column.type_ref));
        self.columns.iter().map(|column| (&column.1, column.2)).eq(logged)
    }
}

impl Sighter<'_> {
    fn selects(&self, client: &Client, table: &Sighting) -> bool {
        self.selection.includes(&client.database, table.names())
    }

    /// Publishes new tables, and notes what differs. Returns a notice for each that must wait.
    pub fn look(&mut self, client: &mut Client) -> PgResult<Vec<String>> {
        let tables = read(client, 0)?;
        let end = client.query_one("SELECT pg_current_wal_insert_lsn()", &[])?.value(0)?;
        let present: BTreeSet<_> = tables.iter().map(|(oid, ..)| *oid).collect();
        let (mut found, mut notices) = (Vec::new(), Vec::new());

        for (oid, is_published, table) in tables {
            let last = self.sightings.last(oid);
            let is_selected = last.into_iter().chain([&table]).any(|it| self.selects(client, it));

            if !is_selected || self.sightings.passed_over.get(&oid) == Some(&table.name) {
                self.sightings.take_for_granted(oid, is_published, table);
            } else if last.is_none() {
                let request = TrandataRequest::default();

                // Its rows so far are loaded, so it can be told of at any place.
                match trandata::add(client, &table.name, &request, Duration::ZERO, |_| Ok(())) {
                    Ok(_) => found.push((Csn::Lsn(0), oid, Some(table))),
                    Err(error) if error.fault() == Fault::Passing => return Err(error),
                    Err(error) => notices
                        .push(format!("New table {} is not captured yet. {error}", table.name)),
                }
            } else if last != Some(&table) {
                found.push((end, oid, Some(table)));
            }
        }
        let told = self.sightings.told.keys().filter(|oid| self.sightings.last(**oid).is_some());
        found.extend(told.filter(|oid| !present.contains(oid)).map(|&oid| (end, oid, None)));
        self.sightings.passed_over.retain(|oid, _| present.contains(oid));

        // What was found earlier keeps its place, or a busy source would put it off for ever.
        for (at, oid, table) in &mut found {
            let earlier = self.watch.found.iter().find(|it| (it.1, &it.2) == (*oid, table));
            *at = earlier.map_or(*at, |earlier| earlier.0);
        }
        // A dropped table may have left its name to a new one.
        found.sort_by_key(|(.., table)| table.is_some());
        self.watch.found = found;
        Ok(notices)
    }

    /// The changes that looks have found, and that no row still to come can precede.
    pub fn overdue(&mut self, client: &mut Client) -> PgResult<Vec<SchemaChange>> {
        let mut changes = Vec::new();

        for (at, oid, table) in std::mem::take(&mut self.watch.found) {
            if at <= self.position && !self.is_name_taken(oid, table.as_ref()) {
                changes.extend(self.tell(client, oid, table)?);
            } else {
                self.watch.found.push((at, oid, table));
            }
        }
        Ok(changes)
    }

    /// The changes that a relation message shows.
    pub fn meet(
        &mut self,
        client: &mut Client,
        relation: &Relation,
    ) -> PgResult<Vec<SchemaChange>> {
        let last = self.sightings.last(relation.oid).cloned();
        if last.as_ref().is_some_and(|it| it.name == relation.name && it.has_columns_of(relation)) {
            return Ok(Vec::new());
        }
        let today = read(client, relation.oid)?.pop().map(|(.., table)| table);
        let Some(basis) = today.as_ref().or(last.as_ref()) else { return Ok(Vec::new()) };
        let mut table = Sighting { name: relation.name.clone(), ..basis.clone() };

        if !last.iter().chain([&table]).any(|it| self.selects(client, it)) {
            return Ok(Vec::new());
        }
        let is_outdated = !table.has_columns_of(relation);

        // Today's file tells of a rewrite only this once, and not whether it lies before the message.
        let hides_rewrite = is_outdated && last.as_ref().is_some_and(|it| it.file != table.file);

        if is_outdated {
            table.columns = number_columns(relation, last.as_ref(), basis)
                .ok_or_else(|| PgError::ColumnsInDoubt(relation.name.clone()))?;
        }
        if let Some(last) = &last {
            // A dropped column never comes back, so the message is of work that was rolled back.
            let is_back = |it: &SightedColumn| {
                table.column(it.0).is_none()
                    && today.iter().any(|today| today.column(it.0).is_some())
            };
            if last.columns.iter().any(is_back) {
                return Ok(Vec::new());
            }
            table.ancestors = last.ancestors.clone();
        } else if self.sightings.passed_over.get(&relation.oid) == Some(&table.name) {
            self.sightings.take_for_granted(relation.oid, true, table);
            return Ok(Vec::new());
        }
        let mut changes = Vec::new();
        self.watch.found.retain(|(_, oid, _)| *oid != relation.oid);

        // Whichever table had the name must have given it up by now.
        if let Some(holder) = self.holder_of(relation.oid, &table.name) {
            let today = read(client, holder)?.pop().map(|(.., it)| it.name);
            let moved = today.zip(self.sightings.last(holder));
            changes.extend(self.tell(
                client,
                holder,
                moved.map(|(name, it)| Sighting { name, ..it.clone() }),
            )?);
        }
        let mut change = self.tell(client, relation.oid, Some(table))?;

        if hides_rewrite && let Some(SchemaChange { subject: Subject::Table(it), .. }) = &mut change
        {
            it.rows = RowEffect::Unlogged;
        }
        changes.extend(change);
        Ok(changes)
    }

    fn holder_of(&self, asking: u32, name: &TableName) -> Option<u32> {
        let mut others = self.sightings.told.keys().copied().filter(|&oid| oid != asking);
        others.find(|&oid| self.sightings.last(oid).is_some_and(|it| it.name == *name))
    }

    fn is_name_taken(&self, oid: u32, table: Option<&Sighting>) -> bool {
        table.is_some_and(|table| self.holder_of(oid, &table.name).is_some())
    }

    fn tell(
        &mut self,
        client: &mut Client,
        oid: u32,
        table: Option<Sighting>,
    ) -> PgResult<Option<SchemaChange>> {
        let last = self.sightings.last(oid).cloned();
        if last == table {
            return Ok(None);
        }
        let today = Definition::read(client, oid)?;
        let mut define = |it: &Option<Sighting>| {
            it.as_ref().map(|it| define(client, it, today.as_ref())).transpose()
        };
        let (before, mut after) = (define(&last)?, define(&table)?);

        let rows = match (&last, &table, &mut after) {
            (Some(last), Some(table), Some(after)) => settle_new_columns(last, table, after),
            (None, ..) => RowEffect::Unlogged,
            _ => RowEffect::Kept,
        };
        let native = NativeChange::pack(Code::of_table(client, oid)?);
        let change = self.shaper.change(before, after, Vec::new(), false);
        let change = TableChange { rows, native, adrift: true, ..change };
        let is_selected = last.iter().chain(&table).any(|it| self.selects(client, it));

        self.sightings.passed_over.remove(&oid);
        self.sightings.told.entry(oid).or_default().push((self.position, table));
        self.sightings.is_unsaved = true;
        Ok((is_selected && matters(&change)).then(|| change.into()))
    }
}

/// For a message that is older than the catalog. `None` if a column has a name that neither knows
/// and may be one that was renamed.
fn number_columns(
    relation: &Relation,
    last: Option<&Sighting>,
    today: &Sighting,
) -> Option<Vec<SightedColumn>> {
    let last = last.unwrap_or(today);
    let (mut columns, mut previous) = (Vec::new(), 0);

    for logged in &relation.columns {
        let mut known = [last, today].into_iter().filter_map(|it| it.number_of(&logged.name));
        let is_behind_all = last.columns.iter().all(|column| column.0 <= previous);

        previous =
            known.find(|&number| number > previous).or(is_behind_all.then_some(previous + 1))?;
        let altered = last.column(previous).or(today.column(previous)).map_or(0, |column| column.3);
        columns.push(SightedColumn(previous, logged.name.clone(), logged.type_ref, altered));
    }
    Some(columns)
}

/// A sighting in full, with today's catalog for all that it lacks.
fn define(
    client: &mut Client,
    table: &Sighting,
    today: Option<&Definition>,
) -> PgResult<Definition> {
    let mut definition = today.cloned().unwrap_or_else(|| Definition::bare(table.name.clone()));
    let unlogged = definition
        .columns
        .iter()
        .filter(|it| !it.generated.is_empty() && table.column(it.number).is_none());
    let mut columns: Vec<_> = unlogged.cloned().collect();

    for SightedColumn(number, name, type_ref, _) in table.columns.iter().cloned() {
        let column = match definition.column(number).filter(|it| it.type_ref == type_ref) {
            Some(column) => column.clone(),
            None => {
                let base = Types::default().resolve(client, type_ref)?;
                let nullable = definition.column(number).is_none_or(|it| it.nullable);
                let type_sql = base.exact_sql.clone();
                ColumnDefinition {
                    number,
                    type_ref,
                    type_sql,
                    base,
                    nullable,
                    ..Default::default()
                }
            }
        };
        columns.push(ColumnDefinition { name, ..column });
    }
    columns.sort_by_key(|column| column.number);

    let is_there = |number: &i16| columns.iter().any(|column| column.number == *number);
    definition.parts.retain(|part| part.uses.iter().all(is_there));
    definition.parents = Vec::from_iter(table.ancestors.first().map(|_| 0));
    (definition.name, definition.ancestors) = (table.name.clone(), table.ancestors.clone());
    Ok(Definition { columns, ..definition })
}

/// Keeps from new columns what may have come after the rows that follow, and says what the rows from
/// before hold.
fn settle_new_columns(last: &Sighting, table: &Sighting, after: &mut Definition) -> RowEffect {
    let is_new = |number: &i16| last.column(*number).is_none() && table.column(*number).is_some();
    let mut effect = RowEffect::Kept;
    after.parts.retain(|part| !part.uses.iter().any(is_new));

    for column in after.columns.iter_mut().filter(|column| is_new(&column.number)) {
        column.nullable = column.identity.is_empty();

        if column
            .fill
            .as_ref()
            .is_some_and(|it| portable_value(it, column.base.data_type()).is_none())
        {
            effect = RowEffect::Converted;
        }
    }
    let is_in_doubt = table.columns.iter().any(|column| match last.column(column.0) {
        Some(old) => old.2 != column.2 || (old.3 != column.3 && last.file != table.file),
        // Rows may have come for a column that took the name of another.
        None => last.file != table.file || column.3 == 0 || last.number_of(&column.1).is_some(),
    });
    if is_in_doubt { RowEffect::Unlogged } else { effect }
}
