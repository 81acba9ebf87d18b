//! The whole way of a stored row, through Extract's TABLE and Replicat's MAP, for load and VERIFY.
//!
//! A row arrives as it would if it had just been inserted. No EVENTACTIONS fire.

use std::sync::Arc;

use ogg_connectors::{Apply, Route};
use ogg_core::credentials;
use ogg_core::home::Home;
use ogg_core::login::{Login, LoginSpec};
use ogg_core::row::{Image, ImageBuffer, Operation, RowChange};
use ogg_core::schema::{DatabaseDef, TableDef, TableId};
use ogg_expression::Input;
use ogg_params::{ExtractParams, ReplicatParams};

use crate::{LazyConnection, Mapper, Mapping, MappingError, Result, Room, Router, Tables};

/// Of the source and of the target, if their statements have a SQLEXEC.
type Logins = Arc<[Option<Login>; 2]>;

pub struct Passages<'a> {
    trails: Vec<Tables<'a>>,
    router: Router<'a>,
    logins: Logins,
}

impl<'a> Passages<'a> {
    pub fn new(
        home: &Home,
        extract: &'a ExtractParams,
        replicat: &'a ReplicatParams,
    ) -> Result<Self> {
        let environment = crate::environment(home, None);
        let login = |spec: &LoginSpec, runs_sql: bool| {
            runs_sql
                .then(|| credentials::resolve(home, spec))
                .transpose()
                .map_err(|error| Box::new(MappingError::Login(error)))
        };
        let mut tables = extract.trails.iter().flat_map(|trail| &trail.tables);

        let logins = Arc::new([
            login(&extract.login, tables.any(|spec| !spec.clauses.sql.is_empty()))?,
            login(&replicat.login, replicat.maps.iter().any(|spec| !spec.clauses.sql.is_empty()))?,
        ]);
        let trails = extract.trails.iter().map(|it| Tables::new(it, environment.clone()));

        Ok(Self { trails: trails.collect(), router: Router::new(replicat, environment), logins })
    }

    /// One for each target table that the rows of `table` reach, by the first trail that has it.
    pub fn resolve(
        &mut self,
        source: &DatabaseDef,
        table: &Arc<TableDef>,
        target: &mut dyn Apply,
    ) -> Result<Vec<Passage>> {
        let mut connection = LazyConnection::new(self.logins[0].clone());
        let mut by_trail = self.trails.iter().map(|it| it.resolve(source, table, &mut connection));
        let captured = by_trail.find(|found| !found.as_ref().is_ok_and(Vec::is_empty));
        let mut passages = Vec::new();

        for captured in captured.transpose()?.unwrap_or_default() {
            let mappings = self.router.resolve(source, &captured.mapper.output, target)?;
            let table = Arc::new(captured.mapper);

            passages.extend(mappings.into_iter().map(|mapping| Passage {
                table: table.clone(),
                mapping,
                logins: self.logins.clone(),
            }));
        }
        Ok(passages)
    }
}

/// Room for one thread to carry the rows of one replication in.
#[derive(Default)]
pub struct Workspace {
    room: Room,
    images: [ImageBuffer; 3],
    connections: Option<[LazyConnection; 2]>,
}

#[derive(Debug, Clone)]
pub struct Passage {
    table: Arc<Mapper>,
    pub mapping: Arc<Mapping>,
    logins: Logins,
}

impl Passage {
    /// Its `source` describes the images that `carry` gives.
    pub fn route(&self) -> &Route {
        &self.mapping.route
    }

    /// Whether every row arrives, and as it is.
    pub fn is_plain(&self) -> bool {
        self.table.is_plain() && self.mapping.mapper.is_plain()
    }

    /// Whether some rows may be kept out.
    pub fn filters(&self) -> bool {
        !self.table.filters.is_empty() || !self.mapping.mapper.filters.is_empty()
    }

    /// Whether the target is meant to equal the carried rows. A history table is not.
    pub fn mirrors(&self) -> bool {
        self.table.mirrors() && self.mapping.mapper.mirrors()
    }

    /// The columns of the route's source that do not follow from the row alone.
    pub fn varying_columns(&self) -> Vec<usize> {
        let varies = |&column: &usize| self.source_columns(column).is_none();
        (0..self.route().columns.len()).filter(varies).collect()
    }

    /// `None` if a filter keeps the row out.
    pub fn carry<'w>(&self, row: Image<'w>, work: &'w mut Workspace) -> Result<Option<Image<'w>>> {
        let Workspace { room, images: [first, second, last], connections } = work;
        let [source, target] =
            connections.get_or_insert_with(|| (*self.logins).clone().map(LazyConnection::new));
        let mut change = RowChange { after: row, ..blank(Operation::Insert) };

        for (mapper, connection, images) in
            [(&*self.table, source, first), (&self.mapping.mapper, target, second)]
        {
            if !mapper.is_plain() {
                images.clear();
                let [Some(mapped), _] = mapper.map(Input::new(change), room, connection, images)?
                else {
                    return Ok(None);
                };
                change = RowChange {
                    operation: Operation::Insert,
                    ..mapped.change(change.table, images)
                };
            }
        }
        last.clear();
        let filled = self.mapping.with_null_defaults(change.after, last);
        Ok(Some(filled.map_or(change.after, |span| last.get(span))))
    }

    /// The route to insert a carried row by, if that is not `route()` because the row leaves some
    /// columns to the target's defaults.
    pub fn narrower_route(&self, carried: Image<'_>) -> Option<Arc<Route>> {
        self.mapping.narrower_route(carried)
    }

    /// Whether the route's matched columns follow from the source's key alone.
    pub fn carries_keys(&self) -> bool {
        let (key, Route { source: output, matched, .. }) = (&self.table.source.key, self.route());
        let is_of_key = |&column: &usize| {
            self.source_columns(column)
                .is_some_and(|inputs| inputs.iter().all(|it| key.contains(it)))
        };

        !key.is_empty() && !output.key.is_empty() && matched.iter().all(is_of_key)
    }

    /// Carries an image that has only the source's key, whatever the filters say.
    pub fn carry_key<'w>(&self, key: Image<'w>, work: &'w mut Workspace) -> Result<Image<'w>> {
        let Workspace { room, images: [first, second, _], .. } = work;
        let mut before = key;

        for (mapper, images) in [(&*self.table, first), (&self.mapping.mapper, second)] {
            if !mapper.is_plain() {
                images.clear();
                let span = mapper.map_key(
                    RowChange { before, ..blank(Operation::Delete) },
                    room,
                    images,
                )?;
                before = images.get(span);
            }
        }
        Ok(before)
    }

    /// What a column of the route's source is made from. `None` if that is more than the row.
    fn source_columns(&self, column: usize) -> Option<Vec<usize>> {
        let output = Some(&self.mapping.mapper.outputs[column]).filter(|it| !it.varies())?;
        let captured = || output.inputs().iter().map(|&input| &self.table.outputs[input]);

        captured()
            .all(|it| !it.varies())
            .then(|| captured().flat_map(|it| it.inputs()).copied().collect())
    }
}

fn blank(operation: Operation) -> RowChange<'static> {
    let [before, after, tokens] = [Image::EMPTY; 3];
    RowChange { table: TableId(0), operation, before, after, tokens }
}
