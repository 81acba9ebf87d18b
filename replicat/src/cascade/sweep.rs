//! Carries a cascade out: finds its rows on the target, changes them as any others, and goes on to
//! the rows that referred to those. The target needs no foreign keys.
//!
//! Rows are found a page at a time, and a page is changed before the next is looked for.

use std::collections::HashMap;
use std::sync::Arc;

use ogg_connectors::{Action, Apply, Error, Result, Route, RouteId, Row, RowSet, WriteId};
use ogg_core::names::TableName;
use ogg_core::row::{Cell, Image, ImageBuffer};
use ogg_core::schema::{CascadeEffect, CascadingKey, Column, DataType, TableDef};
use ogg_mapping::Mapping;

use super::Group;
use super::layout::Layout;
use crate::batch::SourceTable;
use crate::router::Router;

const PAGE_ROWS: usize = 2000;
const VALUES_PER_QUERY: usize = 500;

/// InnoDB stops at 15.
const DEPTH_MAX: usize = 64;

#[derive(Debug, thiserror::Error)]
#[error(
    "A cascade has come to {0} through more than {DEPTH_MAX} rows, which the source does not allow, so \
     the target differs from it. Reload the table."
)]
struct TooDeep(TableName);

/// By a mapping's route, the target columns that are read, and those of them that get a value.
pub type Routes = HashMap<(RouteId, Vec<usize>, Vec<usize>), Arc<OwnRoute>>;

/// From the rows that are found in a target table to that table.
pub struct OwnRoute {
    found: Vec<Column>,
    /// Has the columns of `found`, but that one which gets a value has the source's type.
    route: Route,
}

/// A column of the source's table, with its values in the source's form.
#[derive(Clone, Copy)]
struct Assignment<'a> {
    column: usize,
    /// Needed only if `new` is a value.
    old: Cell<'a>,
    new: Cell<'a>,
}

type Value<'a> = (DataType, Cell<'a>);

/// A change to every row of `table` whose columns `by` have one of `values`.
struct Sweep<'a> {
    table: &'a SourceTable,
    by: Vec<usize>,
    values: Vec<Vec<Value<'a>>>,
    /// Empty if the rows are deleted.
    assignments: Vec<Assignment<'a>>,
}

/// Where a sweep goes on to: a key, the columns that it refers to, and what it then assigns.
struct Onward<'a> {
    table: &'a SourceTable,
    key: &'a CascadingKey,
    referenced: Vec<usize>,
    assignments: Vec<Assignment<'a>>,
}

pub struct Sweeper<'a> {
    target: &'a mut dyn Apply,
    router: &'a Router<'a>,
    tables: &'a [Arc<SourceTable>],
    id: WriteId,
}

impl<'a> Sweeper<'a> {
    pub fn carry_out(
        group: &'a Group<'a>,
        target: &'a mut dyn Apply,
        router: &'a Router<'a>,
        id: WriteId,
    ) -> Result<()> {
        let first = group.members[0];
        let (table, by) = (group.table(), Vec::from_iter(first.columns()));

        let values = group.members.iter().map(|member| {
            let value =
                |&at: &usize| (table.definition.columns[at].data_type, member.before().cell(at));
            by.iter().map(value).collect()
        });
        let assignments = by.iter().map(|&column| Assignment {
            column,
            old: first.before().cell(column),
            new: first.after().cell(column),
        });
        let assignments =
            assignments.filter(|it| it.new != Cell::Absent && it.new != it.old).collect();

        let sweep = Sweep { table, values: values.collect(), assignments, by: by.clone() };
        if sweep.assignments.is_empty() && !first.after().is_empty() {
            return Ok(());
        }
        Self { target, router, tables: &first.tables, id }.sweep(&sweep, 0)
    }

    fn sweep(&mut self, sweep: &Sweep<'_>, depth: usize) -> Result<()> {
        if depth > DEPTH_MAX {
            return Err(Error::fatal(TooDeep(sweep.table.definition.name.clone())));
        }
        let mut onward = onward_from(sweep, self.tables);
        onward.retain(|it| self.router.taking_cascades(it.table).next().is_some());

        // Not every server finds a list of pairs through an index.
        let per_query = if sweep.by.len() == 1 { VALUES_PER_QUERY } else { 1 };

        for mapping in self.router.taking_cascades(sweep.table) {
            for values in sweep.values.chunks(per_query) {
                self.sweep_target(mapping, sweep, values, &onward, depth)?;
            }
            onward.clear();
        }
        Ok(())
    }

    fn sweep_target(
        &mut self,
        mapping: &Mapping,
        sweep: &Sweep<'_>,
        values: &[Vec<Value<'_>>],
        onward: &[Onward<'_>],
        depth: usize,
    ) -> Result<()> {
        let referenced = onward.iter().flat_map(|it| &it.referenced);
        let layout = Layout::new(mapping, sweep.by.iter().chain(referenced).copied());
        let query = layout.query(&sweep.by, values.len());

        self.target.flush()?;
        let own = self.route(&layout, sweep, &query)?;
        let is_done = |row: Image<'_>| {
            let has_new = |it: &Assignment<'_>| row.cell(layout.place_of(it.column)) == it.new;
            !sweep.assignments.is_empty() && sweep.assignments.iter().all(has_new)
        };

        let (values, mut images) = (values.concat(), ImageBuffer::default());
        let mut limit = PAGE_ROWS;

        loop {
            images.clear();
            let sql = format!("{query} LIMIT {limit}");
            let found =
                self.target.queries()?.rows(&sql, &values, &own.found, limit, &mut images)?;

            // Where the new value matches the old, as in another letter case, a row is found again.
            let rows = found.iter().map(|&span| images.get(span));
            let rows = Vec::from_iter(rows.filter(|&row| !is_done(row)));
            self.change(&layout, &own.route, sweep, &rows)?;

            for Onward { table, key, referenced, assignments } in onward {
                let places = Vec::from_iter(referenced.iter().map(|&it| layout.place_of(it)));
                let values = rows.iter().map(|row| {
                    Vec::from_iter(places.iter().map(|&at| (own.found[at].data_type, row.cell(at))))
                });
                let values = values.filter(|all| all.iter().all(|it| it.1 != Cell::Null));

                let (by, assignments) = (key.columns.clone(), assignments.clone());
                self.sweep(&Sweep { table, by, values: values.collect(), assignments }, depth + 1)?;
            }
            if found.len() < limit {
                return Ok(());
            }
            limit = limit.max(2 * (found.len() - rows.len()));
        }
    }

    fn change(
        &mut self,
        layout: &Layout<'_>,
        route: &Route,
        sweep: &Sweep<'_>,
        found: &[Image<'_>],
    ) -> Result<()> {
        let assigned =
            |place| sweep.assignments.iter().find(|it| layout.place_of(it.column) == place);
        let mut images = ImageBuffer::default();

        let width = if sweep.assignments.is_empty() { 0 } else { layout.read.len() };
        let new = images.build((0..width).map(|at| assigned(at).map_or(Cell::Absent, |it| it.new)));

        let olds = Vec::from_iter(found.iter().map(|row| {
            images.build(row.cells().enumerate().map(|(place, stored)| match assigned(place) {
                Some(Assignment { old, new: Cell::Value(_), .. }) => *old,
                _ => stored,
            }))
        }));
        let rows = olds.into_iter().map(|old| Row { old: images.get(old), new: images.get(new) });

        let action = match route.matched.iter().any(|&place| assigned(place).is_some()) {
            _ if sweep.assignments.is_empty() => Action::Delete,
            true => Action::Rewrite,
            false => Action::Update,
        };
        if !found.is_empty() {
            self.target.write(self.id, &RowSet { route, action, rows: &Vec::from_iter(rows) })?;
        }
        self.target.flush()
    }

    fn route(
        &mut self,
        layout: &Layout<'_>,
        sweep: &Sweep<'_>,
        query: &str,
    ) -> Result<Arc<OwnRoute>> {
        let (mapping, router) = (layout.mapping, self.router);
        let valued =
            || sweep.assignments.iter().filter(|it| it.new != Cell::Null).map(|it| it.column);
        let name = (mapping.route.id, layout.read.clone(), valued().collect());

        if let Some(known) = router.cascade_routes().get(&name) {
            return Ok(known.clone());
        }
        let found = self.target.queries()?.result_columns(query)?;
        let mut columns = found.clone();

        for column in valued() {
            columns[layout.place_of(column)] = sweep.table.definition.columns[column].clone();
        }
        let places = |columns: &[usize]| {
            Vec::from_iter((0..layout.read.len()).filter(|&at| columns.contains(&layout.read[at])))
        };
        let matched = places(layout.key.unwrap_or(&layout.read));
        let key = layout.key.map_or(Vec::new(), places);

        let route = Route {
            id: RouteId::unused(),
            source: Arc::new(TableDef {
                columns,
                key,
                cascading_keys: Vec::new(),
                ..(*mapping.route.source).clone()
            }),
            columns: layout.read.iter().copied().map(Some).collect(),
            matched,
            unique: layout.key.is_some(),
            ..mapping.route.clone()
        };
        Ok(router.cascade_routes().entry(name).or_insert(OwnRoute { found, route }.into()).clone())
    }
}

/// The keys among `tables` that `sweep` sets off.
fn onward_from<'a>(sweep: &Sweep<'a>, tables: &'a [Arc<SourceTable>]) -> Vec<Onward<'a>> {
    let parent = &sweep.table.definition;
    let keys = tables
        .iter()
        .flat_map(|table| table.definition.cascading_keys.iter().map(move |key| (&**table, key)));

    let onward = keys.filter(|(_, key)| key.parent == parent.name).filter_map(|(table, key)| {
        let referenced = key.referenced.iter().map(|name| parent.column_named(name));
        let referenced: Vec<_> = referenced.collect::<Option<_>>()?;

        let followed =
            Vec::from_iter(referenced.iter().zip(&key.columns).filter_map(|(from, &column)| {
                let assignment = sweep.assignments.iter().find(|it| it.column == *from)?;
                Some(Assignment { column, ..*assignment })
            }));
        let effect = match sweep.assignments.is_empty() {
            true => key.on_delete,
            false => key.on_update.filter(|_| !followed.is_empty()),
        };
        let cleared = |&column| Assignment { column, old: Cell::Absent, new: Cell::Null };

        let assignments = match effect? {
            CascadeEffect::Follow => followed,
            CascadeEffect::SetNull => key.columns.iter().map(cleared).collect(),
        };
        Some(Onward { table, key, referenced, assignments })
    });
    onward.collect()
}
