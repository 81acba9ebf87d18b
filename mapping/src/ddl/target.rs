//! What a change of schema is in a Replicat's target.
//!
//! A target table that mirrors one source table takes every change. One that also holds other rows,
//! those of other tables or of the past, only ever gains columns. A partition that has no table of
//! its own there is a part of its ancestor's rows.

use ogg_connectors::{Apply, TargetTable};
use ogg_core::ddl::{
    ColumnShape, Native, RowEffect, SchemaChange, Subject, TableChange, TableShape,
};
use ogg_core::names::{NameCase, TableName};
use ogg_core::schema::DatabaseDef;
use ogg_params::{Clauses, DdlScope, MapSpec};

use super::Schemas;
use super::columns::{Reshaper, Side, is_alike};
use crate::router::{describe, lower_case};
use crate::shape::{COMPUTED, assignments, find_target_column};
use crate::{Result, Router, Sources, events};

#[derive(Debug, Default)]
pub struct Routed {
    /// The same in number and order whenever the change is routed again.
    pub deliveries: Vec<Delivery>,
    /// What the change has and the target will lack, in whole sentences.
    pub omissions: Vec<String>,
}

/// What one MAP makes of a change.
#[derive(Debug, Default)]
pub struct Delivery {
    /// Drops a table that is in the way of the one that `change` creates.
    pub clearing: Option<SchemaChange>,
    /// `None` if no definition of the target's is to change.
    pub change: Option<SchemaChange>,
    pub same_engine: bool,
    /// The source tables whose rows the target will not have as the source does.
    pub stale: Vec<TableName>,
    /// GETTRUNCATES is in force, and no other rows are known to be in the target table.
    pub may_empty: bool,
}

/// One change on its way into one target.
pub(super) struct Routing<'r, 'a> {
    pub router: &'r Router<'a>,
    pub source: &'r DatabaseDef,
    pub target: &'r mut dyn Apply,
    pub schemas: Schemas,
    pub omissions: Vec<String>,
}

/// Where a source table's rows are.
pub(super) enum Place {
    /// In a table of their own: its name, then those of its ancestors.
    Own(Vec<TableName>),
    /// In the table of this ancestor of the source's.
    Within(TableName),
}

impl<'a> Router<'a> {
    pub fn scope_of(&self, source: &DatabaseDef, change: &SchemaChange) -> DdlScope {
        super::scope(&self.sources, source, change)
    }

    /// Whether a MAP takes the table as `change` leaves it.
    pub fn takes(&self, source: &DatabaseDef, change: &SchemaChange) -> bool {
        let after = change.table().and_then(|it| it.after.as_ref());
        after.is_some_and(|it| self.sources.includes(source, it.names()))
    }

    /// `is_repeated` if the target may have the change already, or a part of it.
    pub fn route(
        &mut self,
        source: &DatabaseDef,
        change: &SchemaChange,
        target: &mut dyn Apply,
        is_repeated: bool,
    ) -> Result<Routed> {
        let mut routing = self.routing(source, target);
        let same_engine = routing.is_same_engine();

        let deliveries = match &change.subject {
            Subject::Table(table) => routing.table(change, table, is_repeated)?,
            Subject::Object(object) if same_engine => {
                let change = Some(routing.schemas.carry(change, routing.schemas.object(object)));
                vec![Delivery { change, same_engine, ..Delivery::default() }]
            }
            Subject::Object(_) => {
                routing.omissions.push(format!("{change} does not cross to another engine."));
                Vec::new()
            }
            Subject::Unfollowed(it) if it.is_departure() => {
                routing.omissions.push(departure(&it.name));
                Vec::new()
            }
            Subject::Unfollowed(_) => {
                let text = format!(
                    "{change} is not followed. Run it on the target if it is needed there."
                );
                routing.omissions.push(text);
                Vec::new()
            }
        };
        let omissions = routing.omissions;

        for delivery in deliveries.iter().filter_map(|it| it.change.as_ref()) {
            delivery.names().into_iter().for_each(|name| _ = self.claimed.remove(name));
        }
        Ok(Routed { deliveries, omissions })
    }

    pub(super) fn routing<'r>(
        &'r self,
        source: &'r DatabaseDef,
        target: &'r mut dyn Apply,
    ) -> Routing<'r, 'a> {
        let maps = self.params.maps.iter().filter(|it| !it.exceptions_only);
        let renaming = maps.map(|it| (&it.source, &it.target));
        let schemas = Schemas::new(renaming, source.name_case, target.database().name_case);

        Routing { router: self, source, target, schemas, omissions: Vec::new() }
    }

    /// The MAPs that write the rows of a table, but for those that lead where an earlier one does.
    pub(super) fn writers(&self, source: &DatabaseDef, names: &[&TableName]) -> Vec<&'a MapSpec> {
        let numbers = self.sources.find(source, names.iter().copied());
        let mut specs = Vec::from_iter(numbers.into_iter().map(|at| &self.params.maps[at]));
        let mut targets = Vec::new();

        specs.retain(|spec| {
            let name = matched(spec, source, names).unwrap_or(names[0]);
            let target = lower_case(&spec.target.spell(name, NameCase::Ignored));
            let writes = !spec.exceptions_only
                && !events::drops_records(&spec.clauses)
                && !targets.contains(&target);

            targets.extend(writes.then_some(target));
            writes
        });
        specs
    }
}

impl<'a> Routing<'_, 'a> {
    pub fn is_same_engine(&self) -> bool {
        self.source.engine == self.target.database().engine
    }

    fn table(
        &mut self,
        whole: &SchemaChange,
        change: &TableChange,
        is_repeated: bool,
    ) -> Result<Vec<Delivery>> {
        let writers = |shape: &Option<TableShape>| {
            let names = shape.as_ref().map(|it| Vec::from_iter(it.names()));
            names.map(|it| self.router.writers(self.source, &it)).unwrap_or_default()
        };
        let (mut befores, afters) = (writers(&change.before), writers(&change.after));
        let mut pairs = Vec::new();

        for after in afters {
            let same = befores.iter().position(|it| it.at == after.at);
            let before = same.or((befores.len() == 1).then_some(0)).map(|at| befores.remove(at));
            pairs.push([before, Some(after)]);
        }
        pairs.extend(befores.into_iter().map(|before| [Some(before), None]));

        pairs.into_iter().map(|specs| self.deliver(whole, change, specs, is_repeated)).collect()
    }

    fn deliver(
        &mut self,
        whole: &SchemaChange,
        change: &TableChange,
        specs: [Option<&'a MapSpec>; 2],
        is_repeated: bool,
    ) -> Result<Delivery> {
        let mut delivery = Delivery { same_engine: self.is_same_engine(), ..Delivery::default() };
        let [before, after] = self.sides(change, specs, &mut delivery.stale)?;
        let Some(spec) = specs[1].or(specs[0]) else { return Ok(delivery) };

        if let (Some(before), None, Some(_)) = (&before, specs[1], &change.after) {
            self.omissions.push(departure(&before.shape.name));
            return Ok(delivery);
        }
        let Some(latest) = after.as_ref().or(before.as_ref()) else { return Ok(delivery) };
        let mut mapped = self.reshape(change, before.as_ref(), after.as_ref())?;
        let existing = describe(self.target, &before.as_ref().unwrap_or(latest).names[0])?;

        if let Some(existing) = &existing {
            spell_columns_as(&mut mapped, existing, latest.clauses);
        }
        let is_history = spec.switches.insert_all_records;
        let own = Sources::new(self.source, change.shapes().flat_map(TableShape::names));
        let merged = mapped
            .shared_with
            .take()
            .or_else(|| self.router.other_source(&own, self.target.database(), &latest.names[0]));

        // Other groups may only seem to write here, so just what could cost them data is held back.
        let outsider = self.outsider(spec, &mapped, existing.as_ref())?;
        let is_harmless = mapped.before.is_some()
            && mapped.after.is_some()
            && mapped.dropped_columns().is_empty();
        let has_outsider = outsider.is_some();

        let sharer = match is_history {
            true => Some("the past".to_owned()),
            false => merged.or(outsider.filter(|_| !is_harmless)),
        };
        let is_shared = sharer.is_some();

        // What is computed has no type of the source's, so the table is made as from another engine.
        let mut columns = mapped.after.iter().flat_map(|it| &it.columns);
        delivery.same_engine &= !columns.any(|it| it.outline.native == COMPUTED);
        delivery.may_empty = !is_shared && !has_outsider && spec.switches.truncates == Some(true);

        let repeats_rows = delivery.same_engine && !is_shared;
        let is_stale = mapped.rows == RowEffect::Unlogged
            || (mapped.rows == RowEffect::Converted && !repeats_rows);
        delivery.stale.extend(after.iter().filter(|_| is_stale).map(|it| it.shape.name.clone()));

        if is_history {
            delivery.stale.clear();
        }
        if let Some(sharer) = &sharer {
            self.only_add_columns(whole, &mut mapped, existing.as_ref(), sharer, is_history);
        } else if let (None, Some(new), Some(old)) = (&mapped.before, &mapped.after, &existing)
            && is_stale
            && !is_repeated
        {
            if has_columns_of(old, new) {
                return Ok(delivery);
            }
            let old = TableShape { parts: Vec::new(), ..shape_of(old) };
            delivery.clearing =
                Some(TableChange { before: Some(old), ..TableChange::default() }.into());
        }
        if mapped.before != mapped.after || (mapped.rows == RowEffect::Converted && repeats_rows) {
            mapped.partitions =
                change.partitions.iter().map(|it| self.schemas.rename(it)).collect();
            delivery.change = Some(self.schemas.carry(whole, Subject::Table(mapped.into())));
        }
        Ok(delivery)
    }

    /// In words, what may put rows in the table through another group.
    fn outsider(
        &self,
        spec: &MapSpec,
        change: &TableChange,
        existing: Option<&TargetTable>,
    ) -> Result<Option<String>> {
        let Some((table, shape)) = existing.zip(change.before.as_ref().or(change.after.as_ref()))
        else {
            return Ok(None);
        };
        let label = label(table, shape, &spec.clauses);
        self.router.outsider(spec, &table.name, label, self.source, self.target.database())
    }

    /// Those that have a table of their own. Adds the ancestors that gain or lose rows to `stale`.
    fn sides<'s>(
        &mut self,
        change: &'s TableChange,
        specs: [Option<&'s MapSpec>; 2],
        stale: &mut Vec<TableName>,
    ) -> Result<[Option<Side<'s>>; 2]> {
        let parents = [&change.before, &change.after].map(|it| it.as_ref()?.ancestors.first());
        let stays = parents[0] == parents[1];
        let mut sides = [None, None];

        for (at, shape) in [&change.before, &change.after].into_iter().enumerate() {
            let Some((shape, spec)) = shape.as_ref().zip(specs[at]) else { continue };
            let had_own_table = at == 0 || (stays && sides[0].is_some());

            match self.place(
                spec,
                shape,
                had_own_table.then_some(change.before.as_ref()).flatten(),
            )? {
                Place::Own(names) => {
                    sides[at] = Some(Side { shape, clauses: &spec.clauses, at: &spec.at, names });
                }
                Place::Within(ancestor) => {
                    let moves_rows = !stays && change.before.is_some();
                    stale
                        .extend((moves_rows || change.rows != RowEffect::Kept).then_some(ancestor));
                }
            }
        }
        Ok(sides)
    }

    /// A partition has a table of its own if its parent's target is partitioned, if no ancestor has a
    /// target, or if it had one as it was `earlier`.
    pub fn place(
        &mut self,
        spec: &MapSpec,
        shape: &TableShape,
        earlier: Option<&TableShape>,
    ) -> Result<Place> {
        let own = self.target_name(spec, &shape.name)?;

        for (distance, ancestor) in shape.ancestors.iter().enumerate() {
            let name = match self.router.writers(self.source, &[ancestor]).first() {
                _ if matched(spec, self.source, &[ancestor]).is_some() => {
                    self.target_name(spec, ancestor)?
                }
                Some(other) => self.target_name(other, ancestor)?,
                None => self.schemas.rename(ancestor),
            };
            let is_mapped = self.router.sources.includes(self.source, &shape.ancestors[distance..]);
            let Some(found) = describe(self.target, &name)?.filter(|_| is_mapped) else { continue };

            if found.partitioned
                && distance == 0
                && self.is_same_engine()
                && !shape.native.is_null()
            {
                let names = [own, found.name].into_iter().chain(found.ancestors);
                return Ok(Place::Own(names.collect()));
            }
            let earlier = earlier.map(|it| self.target_name(spec, &it.name)).transpose()?;
            let had_own = match earlier.filter(|it| *it != found.name) {
                Some(name) => describe(self.target, &name)?.is_some(),
                None => false,
            };
            if !had_own {
                return Ok(Place::Within(ancestor.clone()));
            }
            break;
        }
        Ok(Place::Own(vec![own]))
    }

    /// As `Router::resolve` finds it. A partition that only its ancestor's MAP takes keeps its name.
    fn target_name(&mut self, spec: &MapSpec, name: &TableName) -> Result<TableName> {
        if matched(spec, self.source, &[name]).is_none() {
            return Ok(self.schemas.rename(name));
        }
        let case = self.target.database().name_case;
        let (exact, folded) =
            (spec.target.spell(name, case), spec.target.spell(&lower_case(name), case));

        let is_folded = (self.source.name_case, case)
            == (NameCase::Ignored, NameCase::FoldsToLower)
            && exact != folded
            && describe(self.target, &exact)?.is_none()
            && describe(self.target, &folded)?.is_some();
        Ok(if is_folded { folded } else { exact })
    }

    pub fn reshape(
        &mut self,
        change: &TableChange,
        before: Option<&Side<'_>>,
        after: Option<&Side<'_>>,
    ) -> Result<TableChange> {
        let (router, source, case) = (self.router, self.source, self.target.database().name_case);
        let parent = |name: &TableName| {
            let spec = *router.writers(source, &[name]).first()?;
            let is_whole =
                is_alike(&spec.clauses, &Clauses::default()) && !spec.switches.insert_all_records;
            is_whole.then(|| spec.target.spell(name, case))
        };
        let (environment, omissions) = (&router.environment, &mut self.omissions);
        let mut mapped =
            Reshaper { environment, parent: &parent, omissions }.reshape(change, before, after)?;
        let same_engine = self.is_same_engine();

        for (shape, side) in [(&mut mapped.before, before), (&mut mapped.after, after)] {
            let Some((shape, side)) = shape.as_mut().zip(side) else { continue };

            if shape.ancestors.is_empty() && !side.shape.ancestors.is_empty() {
                shape.native = Native::Null;
            }
            shape.partitioned &= same_engine && !shape.native.is_null();
        }
        Ok(mapped)
    }

    fn only_add_columns(
        &mut self,
        whole: &SchemaChange,
        change: &mut TableChange,
        existing: Option<&TargetTable>,
        sharer: &str,
        is_history: bool,
    ) {
        let Some(existing) = existing else {
            change.before = None;
            change.after.iter_mut().filter(|_| is_history).for_each(loosen);
            return;
        };
        let is_more = change.after.is_none()
            || !change.dropped_columns().is_empty()
            || !change.changed_columns().is_empty()
            || !change.added_parts().is_empty()
            || !change.dropped_parts().is_empty();

        if is_more {
            self.omissions.push(format!(
                "{} may also hold the rows of {sharer}, so it only gains the columns that it lacks. Make \
                 the rest of this change there yourself, if it is needed: {whole}.",
                existing.name
            ));
        }
        change.after.iter_mut().for_each(|after| {
            loosen(after);
            after.name = existing.name.clone();
        });
        change.before = change.after.clone();

        for before in change.before.iter_mut() {
            before.columns.retain(|column| has_column(existing, column.name()));
        }
    }
}

fn matched<'n>(
    spec: &MapSpec,
    source: &DatabaseDef,
    names: &[&'n TableName],
) -> Option<&'n TableName> {
    names.iter().copied().find(|name| spec.source.matches(&source.name, name, source.name_case))
}

fn departure(table: &TableName) -> String {
    format!(
        "Table {table} now has a name that is not replicated. Its target stays as it is, and gets no \
         more changes."
    )
}

/// As `Mapping::label`, but from definitions, which lack what COLMAP computes: a column that finds
/// rows beside the source's own, and is not one of them.
fn label<'t>(table: &'t TargetTable, shape: &TableShape, clauses: &Clauses) -> Option<&'t str> {
    let name = |at: usize| table.columns[at].column.name.as_str();
    let is_copied = |at: &usize| {
        let mut copied = shape.columns.iter().filter(|it| it.outline.native != COMPUTED);
        copied.any(|it| it.name().eq_ignore_ascii_case(name(*at)))
    };
    let keys = table.unique_keys.iter().filter(|key| key.iter().any(is_copied));
    let mut finding = Vec::from_iter(keys.flatten().copied());

    if finding.is_empty() {
        finding.extend(assignments(clauses).filter_map(|it| find_target_column(it, table).ok()));
    }
    finding.into_iter().find(|at| !is_copied(at)).map(name)
}

/// Lets the table take any row.
fn loosen(shape: &mut TableShape) {
    shape.parts.clear();

    for column in &mut shape.columns {
        if std::mem::take(&mut column.outline.counts) {
            column.native_default = Native::Null;
        }
        (column.outline.nullable, column.fill) = (true, None);
    }
}

pub(super) fn has_column(table: &TargetTable, name: &str) -> bool {
    table.columns.iter().any(|it| it.column.name.eq_ignore_ascii_case(name))
}

fn has_columns_of(table: &TargetTable, shape: &TableShape) -> bool {
    let own = table.columns.iter().map(|it| (&it.column.name, it.column.data_type));
    own.eq(shape.columns.iter().map(|it| (&it.outline.name, it.outline.data_type)))
}

pub(super) fn shape_of(table: &TargetTable) -> TableShape {
    let columns = (0..).zip(&table.columns);
    let columns = columns.map(|(id, it)| ColumnShape::of(id, &it.column, it.nullable));

    TableShape {
        name: table.name.clone(),
        ancestors: table.ancestors.clone(),
        partitioned: table.partitioned,
        columns: columns.collect(),
        parts: Vec::new(),
        native: Native::Null,
        native_uses: Vec::new(),
    }
}

/// Gives columns the letter case that they have in the target. One that has no namesake there goes by
/// the column that a COLMAP copies it to, or is left out.
fn spell_columns_as(change: &mut TableChange, table: &TargetTable, clauses: &Clauses) {
    let (Some(before), Some(after)) = (&mut change.before, &mut change.after) else { return };
    let names = || table.columns.iter().map(|it| &it.column.name);
    let (mut unplaced, mut copied) = (Vec::new(), Vec::new());

    let copy_of = |column: &ColumnShape| {
        assignments(clauses).find_map(|it| {
            it.value.item.column()?.find([column.name()].into_iter())?;
            names().nth(it.name.item.find(names().map(String::as_str))?)
        })
    };

    for column in before.columns.iter_mut().filter(|it| !names().any(|name| name == it.name())) {
        let namesake = names().find(|it| it.eq_ignore_ascii_case(column.name()));

        let Some(spelled) = namesake.or_else(|| copy_of(column)) else {
            unplaced.extend(clauses.column_map.is_some().then_some(column.id));
            continue;
        };
        copied.extend(namesake.is_none().then_some(column.id));
        let is_same = |it: &&mut ColumnShape| (it.id, it.name()) == (column.id, column.name());

        if let Some(later) = after.columns.iter_mut().find(is_same) {
            later.outline.name.clone_from(spelled);
        }
        column.outline.name.clone_from(spelled);
    }
    for shape in [before, after] {
        shape.columns.retain(|column| !unplaced.contains(&column.id));
        shape.parts.retain_mut(|part| {
            let uses = |ids: &[u32]| part.columns.iter().any(|id| ids.contains(id));
            let (is_unplaced, is_copied) = (uses(&unplaced), uses(&copied));

            // Its own text has the source's name for the column.
            if is_copied {
                part.native = Native::Null;
            }
            !is_unplaced && (part.is_plain || !is_copied)
        });
    }
}
