//! One MAP, resolved for one source table and one target table.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use ogg_connectors::{Action, Apply, Route, RouteId, Row, RowSet, TargetTable, WriteId};
use ogg_core::names::TableName;
use ogg_core::row::{Cell, Image, ImageBuffer, ImageSpan, Operation};
use ogg_core::schema::{DatabaseDef, TableDef};
use ogg_core::stats::Flow;
use ogg_expression::{Environment, Input};
use ogg_params::MapSpec;

use crate::mapper::Statement;
use crate::shape::COMPUTED;
use crate::{Connection, Mapped, Mapper, MappingError, Result, Room, error};

#[derive(Debug)]
pub struct Mapping {
    pub mapper: Mapper,
    /// For the mapper's output.
    pub route: Route,
    pub flow: Flow,
    pub spec: MapSpec,
    /// The partitioned table that the MAP matched, if it is not the source table itself.
    pub through_ancestor: Option<TableName>,
    /// Where the rows go that this one fails on.
    pub exceptions: Option<Arc<Mapping>>,
    /// For each output column, whether leaving it out of an insert is known to give NULL. `None` if
    /// no insert can leave one out.
    null_by_default: Option<Vec<bool>>,
    /// By the columns that they write.
    narrower_routes: Mutex<HashMap<Vec<Option<usize>>, Arc<Route>>>,
}

/// A source table, as one of its names has matched a MAP.
pub(crate) struct Match<'a> {
    pub database: &'a DatabaseDef,
    pub table: &'a Arc<TableDef>,
    pub name: &'a TableName,
}

impl Mapping {
    pub(crate) fn new(
        spec: &MapSpec,
        Match { database, table, name }: Match<'_>,
        target: TargetTable,
        environment: &Environment,
        mut connection: &mut dyn Apply,
    ) -> Result<Self> {
        let statement = Statement {
            clauses: &spec.clauses,
            switches: spec.switches,
            at: &spec.at,
            is_for_exceptions: spec.exceptions_only,
            environment,
        };
        let through_ancestor = Some(name).filter(|&name| *name != table.name).cloned();

        if connection.outlet().is_some() {
            let mapper = statement.compile_table(table, &[], &mut connection)?;
            return Self::to_outlet(spec, mapper, target, through_ancestor);
        }
        let (mut mapper, matched, unique) =
            statement.compile_map(table, &target, through_ancestor.is_some(), &mut connection)?;
        let same_engine = database.engine == connection.database().engine;

        if !same_engine {
            mapper.check_foreign_cascades()?;
        }
        mapper.mend_for(database, connection.database(), &target);
        let columns: Vec<_> = mapper.outputs.iter().map(|output| output.target).collect();

        let computes = mapper.output.columns.iter().any(|column| column.native == COMPUTED);
        let null_by_default = if computes || spec.exceptions_only {
            let names = connection.null_by_default(&target).map_err(MappingError::Refused)?;
            let is_named = |at: usize| names.contains(&target.columns[at].column.name);
            Some(columns.iter().map(|column| column.is_some_and(is_named)).collect())
        } else {
            None
        };

        Ok(Self {
            flow: Flow { output: None, source: table.name.clone(), target: target.name.clone() },
            route: Route {
                id: RouteId::unused(),
                source: mapper.output.clone(),
                same_engine,
                target,
                columns,
                matched,
                unique,
            },
            mapper,
            spec: spec.clone(),
            through_ancestor,
            exceptions: None,
            null_by_default,
            narrower_routes: Mutex::default(),
        })
    }

    /// An outlet has no columns, so it takes those that the clauses make, as a trail does.
    fn to_outlet(
        spec: &MapSpec,
        mapper: Mapper,
        target: TargetTable,
        through_ancestor: Option<TableName>,
    ) -> Result<Self> {
        mapper.refuse_cascades()?;
        let source = mapper.source.name.clone();

        Ok(Self {
            flow: Flow { output: None, source, target: target.name.clone() },
            route: Route::to_outlet(mapper.output.clone(), target),
            mapper,
            spec: spec.clone(),
            through_ancestor,
            exceptions: None,
            null_by_default: None,
            narrower_routes: Mutex::default(),
        })
    }

    /// Whether the target can find a row without reading the whole table, or never has to.
    pub fn is_indexed(&self) -> bool {
        let Route { target, columns, matched, .. } = &self.route;
        let is_matched = |target_column: &usize| {
            matched.iter().any(|&source| columns[source] == Some(*target_column))
        };

        self.route.unique
            || self.mapper.only_inserts()
            || target.indexes.iter().any(|index| index.first().is_some_and(is_matched))
    }

    /// The source's columns that USEDEFAULTS finds no place for, and that nothing else reads.
    pub fn unused_columns(&self) -> Vec<&str> {
        let clauses = &self.spec.clauses;
        let is_meant = clauses.columns.is_some()
            || clauses.column_map.as_ref().is_none_or(|it| !it.use_defaults);
        let is_used = |at: usize, name: &str| {
            self.mapper.outputs.iter().any(|it| it.inputs().contains(&at) || it.column.name == name)
        };

        let columns = self.mapper.source.columns.iter().enumerate().filter(|_| !is_meant);
        let unused = columns.filter(|(at, it)| it.derivation.is_none() && !is_used(*at, &it.name));
        unused.map(|(_, column)| column.name.as_str()).collect()
    }

    /// The target column that gets the values of a source column as they are.
    pub fn target_of(&self, column: usize) -> Option<usize> {
        self.route.columns[self.mapper.copy_of(column)?]
    }

    /// The column of the key that may tell this source's rows from those of others, which can come
    /// through other groups: a constant, or what a TABLE has added to the target's key.
    pub(crate) fn label(&self) -> Option<&str> {
        let Route { target, matched, .. } = &self.route;
        let is_part_of_key =
            |at: usize| target.unique_keys.iter().any(|key| key.len() > 1 && key.contains(&at));

        let label = matched.iter().map(|&at| &self.mapper.outputs[at]).find(|output| {
            let is_added = output.formula().is_none() && output.column.native == COMPUTED;
            output.inputs().is_empty() || (is_added && output.target.is_some_and(is_part_of_key))
        });
        label.filter(|_| matched.len() > 1).map(|output| output.column.name.as_str())
    }

    /// Names a row of the source for a message: `id = 4711`.
    pub fn show_key(&self, image: Image<'_>) -> String {
        error::show_key(&self.mapper.source, &[], image)
    }

    /// Whether an insert may leave out columns, which then get the target's defaults.
    #[inline]
    pub fn may_omit(&self) -> bool {
        self.null_by_default.is_some()
    }

    /// Whether the source's changes can go by the route as they are, with no call of `map`.
    #[inline]
    pub fn is_direct(&self) -> bool {
        self.mapper.is_plain() && !self.may_omit()
    }

    /// Like `Mapper::map`. An insert that it gives may need a `narrower_route`.
    #[inline]
    pub fn map(
        &self,
        input: Input<'_>,
        room: &mut Room,
        connection: &mut dyn Connection,
        images: &mut ImageBuffer,
    ) -> Result<[Option<Mapped>; 2]> {
        let mut mapped = self.mapper.map(input, room, connection, images)?;

        for insert in mapped.iter_mut().flatten().filter(|it| it.operation == Operation::Insert) {
            room.spare.clear();

            if let Some(filled) = self.with_null_defaults(images.get(insert.after), &mut room.spare)
            {
                insert.after = images.copy(room.spare.get(filled));
            }
        }
        Ok(mapped)
    }

    /// Stores `inserted` with NULL for each cell that it leaves to a default of NULL, so that it
    /// needs no narrower route. `None` if it has no such cell.
    #[inline]
    pub(crate) fn with_null_defaults(
        &self,
        inserted: Image<'_>,
        images: &mut ImageBuffer,
    ) -> Option<ImageSpan> {
        let cells = inserted.padded().zip(self.null_by_default.as_ref()?);
        let filled =
            cells.clone().map(|(cell, &is_null)| if is_null { cell.or(Cell::Null) } else { cell });

        cells
            .clone()
            .any(|(cell, &is_null)| is_null && cell == Cell::Absent)
            .then(|| images.build(filled))
    }

    /// Writes mapped rows in their order, each insert by the route that it needs.
    pub fn write(
        &self,
        target: &mut dyn Apply,
        id: WriteId,
        action: Action,
        rows: &[Row<'_>],
    ) -> ogg_connectors::Result<()> {
        if let Some(shared) = target.shared() {
            shared.lock_for(&RowSet { route: &self.route, action, rows })?;
        }
        if action != Action::Insert || !self.may_omit() {
            return target.write(id, &RowSet { route: &self.route, action, rows });
        }
        let route_id = |row: &Row<'_>| self.narrower_route(row.new).map(|route| route.id);
        let mut rest = rows;

        while let Some(first) = rest.first() {
            let narrower = self.narrower_route(first.new);
            let wanted = narrower.as_ref().map(|route| route.id);
            let rows;

            (rows, rest) =
                rest.split_at(rest.iter().take_while(|row| route_id(row) == wanted).count());
            target.write(
                id,
                &RowSet { route: narrower.as_deref().unwrap_or(&self.route), action, rows },
            )?;
        }
        Ok(())
    }

    /// The route for an insert that leaves out some columns. `None` if it leaves out none.
    #[inline]
    pub fn narrower_route(&self, inserted: Image<'_>) -> Option<Arc<Route>> {
        let cells = self.route.columns.iter().zip(inserted.padded());

        if !self.may_omit() || cells.clone().all(|(to, cell)| to.is_none() || cell != Cell::Absent)
        {
            return None;
        }
        let columns = cells.map(|(to, cell)| to.filter(|_| cell != Cell::Absent)).collect();
        let mut routes = self.narrower_routes.lock().unwrap_or_else(PoisonError::into_inner);

        let route = routes.entry(columns).or_insert_with_key(|columns| {
            let mut route =
                Route { id: RouteId::unused(), columns: columns.clone(), ..self.route.clone() };
            route.matched.retain(|&column| columns[column].is_some());
            route.into()
        });
        Some(route.clone())
    }
}
