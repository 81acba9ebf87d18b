//! The whole way of a stored row, for load and VERIFY: through the TABLE of Extract and of each pump,
//! and Replicat's MAP.
//!
//! A row arrives as it would if it had just been inserted. EVENTACTIONS keep out the rows that they
//! would keep out of the stream, and do nothing else.

use std::sync::Arc;

use ogg_connectors::{Apply, Route};
use ogg_core::credentials;
use ogg_core::home::Home;
use ogg_core::login::{Login, LoginSpec};
use ogg_core::names::TableName;
use ogg_core::row::{Image, ImageBuffer, Operation, RowChange};
use ogg_core::schema::{DatabaseDef, TableDef, TableId};
use ogg_expression::{Input, Scratch};
use ogg_params::{ExtractParams, ReplicatParams, Spaces, SqlExec};

use crate::events::Screen;
use crate::{LazyConnection, Mapper, Mapping, MappingError, Result, Room, Router, Tables, Watch};

/// Of each group on the way, if its statements have a SQLEXEC.
type Logins = Arc<[Option<Login>]>;

pub struct Passages<'a> {
    /// The trails of Extract, then those of each pump.
    groups: Vec<Vec<Tables<'a>>>,
    router: Router<'a>,
    /// One for each of `groups`, and then Replicat's.
    watches: Vec<Option<Watch<'a>>>,
    logins: Logins,
}

/// A table's way as far as some trail.
#[derive(Debug, Clone)]
struct Way {
    /// One for each group so far.
    mappers: Vec<Arc<Mapper>>,
    /// The same, and in a `Passage` then Replicat's.
    screens: Vec<Option<Screen>>,
    /// As that trail defines it.
    table: Arc<TableDef>,
    is_traced: bool,
    only_reads: bool,
    has_tokens: bool,
}

impl<'a> Passages<'a> {
    /// `extracts` are the Extract, and then the pumps in the order that a row passes them.
    pub fn new(
        home: &Home,
        extracts: impl IntoIterator<Item = &'a ExtractParams>,
        replicat: &'a ReplicatParams,
    ) -> Result<Self> {
        let environment = crate::environment(home, None);
        let login = |spec: &LoginSpec, runs_sql: bool| {
            runs_sql
                .then(|| credentials::resolve(home, spec))
                .transpose()
                .map_err(|error| Box::new(MappingError::Login(error)))
        };
        let (mut groups, mut logins, mut watches) = (Vec::new(), Vec::new(), Vec::new());

        for extract in extracts {
            let mut tables = extract.trails.iter().flat_map(|trail| &trail.tables);
            let trails = extract.trails.iter().map(|it| Tables::new(it, environment.clone()));

            logins.push(login(&extract.login, tables.any(|spec| !spec.clauses.sql.is_empty()))?);
            groups.push(trails.collect());
            watches.push(Watch::of_extract(extract, environment.clone()));
        }
        let runs_sql = replicat.maps.iter().any(|spec| !spec.clauses.sql.is_empty());
        logins.push(login(&replicat.login, runs_sql)?);
        watches.push(Watch::of_replicat(replicat, environment.clone()));

        let router = Router::new(replicat, environment);
        Ok(Self { groups, router, watches, logins: logins.into() })
    }

    /// One for each target table that the rows of `table` reach, by the first trail that has it.
    pub fn resolve(
        &mut self,
        source: &DatabaseDef,
        table: &Arc<TableDef>,
        target: &mut dyn Apply,
    ) -> Result<Vec<Passage>> {
        let mut ways = vec![Way {
            mappers: Vec::new(),
            screens: Vec::new(),
            table: table.clone(),
            is_traced: true,
            only_reads: true,
            has_tokens: false,
        }];
        let screen = |way: &mut Way| {
            let watch = self.watches[way.mappers.len()].as_ref();
            let screen = watch.map_or(Ok(None), |it| it.screen(source, &way.table));
            screen.map(|it| way.screens.push(it))
        };

        for (trails, login) in self.groups.iter().zip(&*self.logins) {
            ways.iter_mut().try_for_each(screen)?;

            let mut connection = LazyConnection::new(login.clone());
            let onward = ways.iter().map(|way| way.through(trails, source, &mut connection));
            ways = onward.collect::<Result<Vec<_>>>()?.concat();
        }
        ways.iter_mut().try_for_each(screen)?;
        let mut passages = Vec::new();

        for way in ways {
            for mapping in self.router.resolve(source, &way.table, target)? {
                passages.push(Passage { way: way.clone(), mapping, logins: self.logins.clone() });
            }
        }
        Ok(passages)
    }
}

impl Way {
    /// What one more group makes of it.
    fn through(
        &self,
        trails: &[Tables<'_>],
        source: &DatabaseDef,
        connection: &mut LazyConnection,
    ) -> Result<Vec<Self>> {
        for trail in trails {
            let found = trail.resolve(source, &self.table, connection)?;
            if found.is_empty() {
                continue;
            }
            let statements = trail.statements(source, &self.table);

            let is_traced = self.is_traced
                && !self.is_screened()
                && (statements.iter().all(|spec| spec.is_plain())
                    || statements.iter().all(|spec| spec.clauses.events.is_empty())
                        && found.iter().all(|it| it.mapper.mirrors()));
            let has_tokens =
                self.has_tokens || statements.iter().any(|it| !it.clauses.tokens.is_empty());
            let only_reads =
                self.only_reads && statements.iter().flat_map(|it| &it.clauses.sql).all(is_query);

            let onward = found.into_iter().map(|captured| Self {
                table: captured.mapper.output.clone(),
                mappers: self.mappers.iter().cloned().chain([captured.mapper.into()]).collect(),
                screens: self.screens.clone(),
                is_traced,
                only_reads,
                has_tokens,
            });
            return Ok(onward.collect());
        }
        Ok(Vec::new())
    }

    fn is_screened(&self) -> bool {
        self.screens.iter().any(Option::is_some)
    }
}

fn is_query(clause: &SqlExec) -> bool {
    let first = clause.sql.trim_start().split(|c: char| !c.is_alphabetic()).next();
    first.is_some_and(|word| word.eq_ignore_ascii_case("SELECT"))
}

/// Room for one thread to carry the rows of one replication in.
#[derive(Default)]
pub struct Workspace {
    room: Room,
    scratch: Scratch,
    /// For each group on the way.
    groups: Vec<(ImageBuffer, LazyConnection)>,
    last: ImageBuffer,
}

impl Workspace {
    fn prepare(&mut self, logins: &Logins) {
        if self.groups.is_empty() {
            let group = |login| (ImageBuffer::default(), LazyConnection::new(login));
            self.groups = logins.iter().cloned().map(group).collect();
        }
    }
}

#[derive(Debug, Clone)]
pub struct Passage {
    way: Way,
    pub mapping: Arc<Mapping>,
    logins: Logins,
}

impl Passage {
    /// Its `source` describes the images that `carry` gives.
    pub fn route(&self) -> &Route {
        &self.mapping.route
    }

    /// The table's name in the trail that Replicat reads.
    pub fn name_in_trail(&self) -> &TableName {
        &self.way.table.name
    }

    /// The table as that trail defines it.
    pub fn table_in_trail(&self) -> &Arc<TableDef> {
        &self.way.table
    }

    pub fn source_table(&self) -> &TableDef {
        &self.way.mappers[0].source
    }

    /// Whether that trail has every change to the rows that arrive.
    pub fn is_traced(&self) -> bool {
        self.way.is_traced
    }

    /// If the key in that trail is a copy of the source's: the source's column for each of its own.
    pub fn traced_key(&self) -> Option<Vec<usize>> {
        let origin = |&column: &usize| {
            self.way.mappers.iter().rev().try_fold(column, |at, mapper| {
                let output = &mapper.outputs[at];
                let is_copy =
                    output.formula().is_none() && mapper.switches.spaces == Spaces::default();
                is_copy.then(|| output.inputs()[0])
            })
        };
        let origins = self.way.table.key.iter().map(origin).collect::<Option<Vec<_>>>()?;
        let key = &self.source_table().key;

        (origins.len() == key.len() && key.iter().all(|it| origins.contains(it))).then_some(origins)
    }

    /// Whether a MAP may need more of that trail than a row's cells.
    pub fn has_tokens(&self) -> bool {
        self.way.has_tokens
    }

    /// Whether the SQL that carrying a row runs changes nothing.
    pub fn only_reads(&self) -> bool {
        self.way.only_reads && self.mapping.spec.clauses.sql.iter().all(is_query)
    }

    /// Whether every row arrives, and as it is.
    pub fn is_plain(&self) -> bool {
        self.mappers().all(Mapper::is_plain) && !self.way.is_screened()
    }

    /// Whether some rows may be kept out.
    pub fn filters(&self) -> bool {
        self.mappers().any(|mapper| !mapper.filters.is_empty()) || self.way.is_screened()
    }

    /// Whether the target is meant to equal the carried rows. A history table is not.
    pub fn mirrors(&self) -> bool {
        self.mappers().all(Mapper::mirrors)
    }

    /// The columns of the route's source that do not follow from the row alone.
    pub fn varying_columns(&self) -> Vec<usize> {
        let varies = |&column: &usize| self.source_columns(column).is_none();
        (0..self.route().columns.len()).filter(varies).collect()
    }

    /// `None` if a filter keeps the row out.
    pub fn carry<'w>(&self, row: Image<'w>, work: &'w mut Workspace) -> Result<Option<Image<'w>>> {
        self.carry_past(0, row, work)
    }

    /// The same for a whole row of the trail that Replicat reads.
    pub fn carry_from_trail<'w>(
        &self,
        row: Image<'w>,
        work: &'w mut Workspace,
    ) -> Result<Option<Image<'w>>> {
        self.carry_past(self.way.mappers.len(), row, work)
    }

    /// What the MAP makes of a change in that trail. Call it only if the passage `mirrors`.
    pub fn map_change<'w>(
        &self,
        change: RowChange<'w>,
        work: &'w mut Workspace,
    ) -> Result<Option<RowChange<'w>>> {
        if self.mapping.is_direct() {
            return Ok(Some(change));
        }
        work.prepare(&self.logins);
        let (images, connection) = &mut work.groups[self.way.mappers.len()];
        images.clear();

        let [mapped, _] =
            self.mapping.map(Input::new(change), &mut work.room, connection, images)?;
        Ok(mapped.map(|it| it.change(change.table, images)))
    }

    /// For a row that has `passed` so many groups already.
    #[inline]
    fn carry_past<'w>(
        &self,
        passed: usize,
        row: Image<'w>,
        work: &'w mut Workspace,
    ) -> Result<Option<Image<'w>>> {
        work.prepare(&self.logins);
        let Workspace { room, scratch, groups, last } = work;
        let mut change = RowChange { after: row, ..blank(Operation::Insert) };

        let stages = self.mappers().zip(&self.way.screens).zip(groups);

        for ((mapper, screen), (images, connection)) in stages.skip(passed) {
            if let Some(screen) = screen
                && !screen.admits(change, scratch)?
            {
                return Ok(None);
            }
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
        let (key, Route { source: output, matched, .. }) = (&self.source_table().key, self.route());
        let is_of_key = |&column: &usize| {
            self.source_columns(column)
                .is_some_and(|inputs| inputs.iter().all(|it| key.contains(it)))
        };

        !key.is_empty() && !output.key.is_empty() && matched.iter().all(is_of_key)
    }

    /// Carries an image that has only the source's key, whatever the filters say.
    pub fn carry_key<'w>(&self, key: Image<'w>, work: &'w mut Workspace) -> Result<Image<'w>> {
        work.prepare(&self.logins);
        let Workspace { room, groups, .. } = work;
        let mut before = key;

        for (mapper, (images, _)) in self.mappers().zip(groups) {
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
        self.mappers().rev().try_fold(vec![column], |columns, mapper| {
            let outputs = || columns.iter().map(|&at| &mapper.outputs[at]);
            let is_steady = outputs().all(|it| !it.varies());

            is_steady.then(|| outputs().flat_map(|it| it.inputs()).copied().collect())
        })
    }

    fn mappers(&self) -> impl DoubleEndedIterator<Item = &Mapper> {
        self.way.mappers.iter().map(|it| &**it).chain([&self.mapping.mapper])
    }
}

fn blank(operation: Operation) -> RowChange<'static> {
    let [before, after, tokens] = [Image::EMPTY; 3];
    RowChange { table: TableId(0), operation, before, after, tokens }
}
