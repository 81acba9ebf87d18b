//! Reading the change log. The log shows no commits, but a snapshot only ever ends at one, so each
//! snapshot becomes one transaction of the trail.
//!
//! Each snapshot first proves that the log is still the history that was read so far, and that the
//! triggers still fit their tables. An Extract that follows DDL first makes them fit.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use ogg_core::ddl::{SchemaChange, TableChange};
use ogg_core::position::{Csn, SourcePosition};
use ogg_core::process::OpenTransaction;
use ogg_core::row::{Image, RowChange};
use ogg_core::schema::{DatabaseDef, TableId};
use ogg_core::trail::{Begin, Record};

use super::change_log::{self, Point, csn, id_of};
use super::database::Database;
use super::ddl::followers::{self, Follower};
use super::ddl::{record, unfollowed};
use super::entries::{Source, Sources};
use super::error::SqliteError;
use super::heartbeat::readable_seed;
use super::history::{History, Page};
use super::origin;
use super::shape::{Fit, Shape, Shapes, State};
use super::sightings;
use super::watch::CommitWatch;
use crate::heartbeat::SeedLayout;
use crate::{Capture, CaptureSetup, Event, ListedTable, Mark, Result, Survey};

/// A write of ours can fail an application's transaction that began by reading. So the log is
/// cleaned when this much of it is spent, or else after a quiet spell.
const CLEANED_ROWS_MAX: i64 = 50_000;
const QUIET_SPELL: Duration = Duration::from_secs(10);

/// A schema that changes so many times in a row is left to a later try.
const RENEWALS_MAX: usize = 20;

pub(super) struct SqliteCapture {
    database: Database,
    setup: CaptureSetup,
    watch: CommitWatch,
    /// Where the last transaction ended.
    position: SourcePosition,
    catalog: Catalog,
    /// The shapes whose definition has been given.
    announced: HashSet<u32>,
    /// As of the last snapshot.
    data_version: Option<i64>,
    snapshot: Option<Snapshot>,
    page: Page,
    cleaning: Cleaning,
}

/// What follows from one version of the schema.
struct Catalog {
    schema_version: Option<i64>,
    sources: Sources,
    /// The heartbeat seed tables among them, by shape.
    seeds: BTreeMap<u32, SeedLayout>,
    tables: Vec<ListedTable>,
    notices: Vec<String>,
    /// Each is given once, before the position moves past what it speaks of.
    losses: Vec<String>,
    follower: Option<Follower>,
    programs: Option<unfollowed::Programs>,
}

struct Snapshot {
    history: History,
    /// Where its transactions end: at any cuts, then at its own end.
    ends: VecDeque<Point>,
    /// By their ends, the marks that have not been given yet.
    marks: BTreeMap<i64, Mark>,
    /// These three are about the first of those transactions.
    begun: bool,
    read_through: bool,
    /// The change of schema that it ends with, until that has been given.
    change: Option<TableChange>,
}

struct Cleaning {
    acknowledged: i64,
    /// How much of that the source has been told.
    recorded: i64,
    unfinished: bool,
    last_activity: Instant,
}

impl SqliteCapture {
    pub fn start(database: Database, setup: CaptureSetup) -> Result<Self> {
        let start = id_of(setup.resume.csn);
        let recorded = change_log::acknowledged(&database.connection, &setup.registration.name)?;
        let recorded = recorded.unwrap_or(start);
        database.connection.execute_batch(sightings::CREATE)?;

        if change_log::acknowledged(&database.connection, &setup.registration.name)?.is_some() {
            followers::enlist(
                &database,
                &setup.registration.name,
                setup.follows_ddl.then_some(&setup.tables),
            )?;
        }

        let mut capture = Self {
            watch: CommitWatch::new(&database.path),
            database,
            position: setup.resume.clone(),
            setup,
            catalog: Catalog {
                schema_version: None,
                sources: Sources::new(HashMap::new()),
                seeds: BTreeMap::new(),
                tables: vec![],
                notices: vec![],
                losses: vec![],
                follower: None,
                programs: None,
            },
            announced: HashSet::new(),
            data_version: None,
            snapshot: None,
            page: Page::default(),
            cleaning: Cleaning {
                acknowledged: recorded,
                recorded,
                unfinished: false,
                last_activity: Instant::now(),
            },
        };
        capture.look()?;
        Ok(capture)
    }

    /// Opens a snapshot if the log has grown.
    fn look(&mut self) -> Result<()> {
        self.database.require_unmoved()?;
        let data_version = Some(self.database.counter("data_version")?);
        if data_version == self.data_version {
            return Ok(());
        }
        self.data_version = data_version;
        self.cleaning.last_activity = Instant::now();

        let start = self.begin_snapshot()?;
        let connection = &self.database.connection;
        let newest = Point::newest(connection)?;
        let mut ends = VecDeque::new();

        let mut cuts = BTreeSet::from_iter(change_log::cuts_after(connection, start)?);
        cuts.extend(self.setup.cuts.drain(..));

        for cut in cuts {
            let point = Point::at(connection, id_of(cut))?.ok_or_else(|| self.rewound(cut))?;
            ends.extend((start < point.id && point.id < newest.id).then_some(point));
        }
        if newest.id == start {
            return self.database.run_cached("ROLLBACK");
        }
        ends.push_back(newest);

        let marks = origin::marks_after(connection, start)?;
        let history = History::new(start, newest.id);
        self.snapshot = Some(Snapshot {
            history,
            ends,
            marks,
            begun: false,
            read_through: false,
            change: None,
        });
        Ok(())
    }

    /// Begins one in which the triggers fit the schema, and gives the position in it.
    fn begin_snapshot(&mut self) -> Result<i64> {
        for _ in 0..RENEWALS_MAX {
            self.database.run_cached("BEGIN")?;
            let schema_version = Some(self.database.counter("schema_version")?);
            let start = self.verified_start()?;

            if schema_version == self.catalog.schema_version {
                return Ok(start);
            }
            if let Some(catalog) = self.read_catalog(schema_version)? {
                self.catalog = catalog;
                return Ok(start);
            }
            self.database.run_cached("ROLLBACK")?;
            followers::await_calm(&self.database)?;

            self.database.write(|_| {
                self.verified_start()?;
                followers::catch_up(&self.database, Some((&self.setup.registration.name, start)))
            })?;
        }
        Err(SqliteError::Busy.into())
    }

    fn verified_start(&self) -> Result<i64> {
        let connection = &self.database.connection;
        let registration = &self.setup.registration;

        if change_log::identity(connection)?
            .is_none_or(|id| id.to_string() != registration.source_id)
        {
            return Err(SqliteError::OtherDatabase(self.database.path.clone()).into());
        }
        if change_log::acknowledged(connection, &registration.name)?.is_none() {
            return Err(SqliteError::Unregistered(registration.name.clone()).into());
        }
        match Point::at(connection, id_of(self.position.csn))? {
            Some(point) if point.position() == self.position => Ok(point.id),
            _ => Err(self.rewound(self.position.csn).into()),
        }
    }

    fn rewound(&self, csn: Csn) -> SqliteError {
        SqliteError::Rewound { path: self.database.path.clone(), csn }
    }

    /// `None` if tables that this Extract follows need new triggers first.
    fn read_catalog(&self, schema_version: Option<i64>) -> Result<Option<Catalog>> {
        let connection = &self.database.connection;
        let shapes = Shapes::read(connection)?;
        let mut sources = HashMap::new();
        let mut seeds = BTreeMap::new();
        let mut notices = Vec::new();

        let is_own =
            |it: &Follower| self.setup.follows_ddl && it.name == self.setup.registration.name;
        let follower = Follower::all(connection)?.into_iter().find(is_own);

        if let Some(follower) = &follower
            && !follower.tasks(&self.database, &shapes)?.is_empty()
        {
            return Ok(None);
        }
        let programs =
            follower.as_ref().map(|_| unfollowed::Programs::read(connection)).transpose()?;
        notices.extend(
            programs
                .iter()
                .zip(&self.catalog.programs)
                .flat_map(|(new, old)| new.changes_since(old)),
        );

        for (shape, state) in &shapes.all {
            // A later entry has the table dropped, or loaded again.
            if follower.is_some()
                && shape.is_closed
                && (shape.is_reloaded || matches!(state, State::Incomplete(_)))
            {
                continue;
            }
            if let Some(layout) = readable_seed(shape, state, &shapes.schema) {
                seeds.insert(shape.id, layout);
                sources.insert(shape.id, Source::new(shape, state.clone()));
            } else if shape.definition.holds_versions()
                || (SeedLayout::of(&shape.definition).is_none()
                    && self.setup.tables.includes(&self.database.definition, [shape.name()]))
            {
                let state = match state {
                    State::Active => verified_state(shape, &shapes, &mut notices)?,
                    settled => settled.clone(),
                };
                sources.insert(shape.id, Source::new(shape, state));
            }
        }
        let losses = if follower.is_some() { self.losses(&shapes)? } else { Vec::new() };
        let tables = shapes.listed(connection)?;
        Ok(Some(Catalog {
            schema_version,
            sources: Sources::new(sources),
            seeds,
            tables,
            notices,
            losses,
            follower,
            programs,
        }))
    }

    /// The log is read against its tables, so the unread entries of one that is gone tell nothing.
    fn losses(&self, shapes: &Shapes) -> Result<Vec<String>> {
        let Database { connection, definition, .. } = &self.database;
        let gone = Vec::from_iter(shapes.all.iter().filter_map(|(shape, state)| {
            let State::Incomplete(cause) = state else { return None };
            let is_taken = self.setup.tables.includes(definition, [shape.name()]);

            (shape.is_closed && is_taken).then_some((shape, cause))
        }));
        if gone.is_empty() {
            return Ok(Vec::new());
        }
        let unread = change_log::written_after(connection, id_of(self.position.csn))?;

        let losses = gone.iter().filter(|(shape, _)| unread.contains(&shape.id)).map(|(shape, cause)| {
            format!(
                "The last changes to {}, which Extract had not read yet, cannot be sent, as {cause}. \
                 Whatever keeps that table's old rows or its history lacks them. To avoid this, run \
                 WAIT before such a change of schema.",
                shape.name()
            )
        });
        Ok(losses.collect())
    }

    fn clean_if_due(&mut self) -> Result<()> {
        let Cleaning { acknowledged, recorded, unfinished, last_activity } = self.cleaning;
        let spent = acknowledged - recorded;

        if unfinished
            || spent >= CLEANED_ROWS_MAX
            || (spent > 0 && last_activity.elapsed() >= QUIET_SPELL)
        {
            let reader = &self.setup.registration.name;
            let cleaned = self.database.write_if_free(|connection| {
                // The file may have been put back since the last snapshot.
                self.verified_start()?;
                change_log::clean(connection, reader, acknowledged, CLEANED_ROWS_MAX)
            })?;

            if let Some(unfinished) = cleaned {
                self.cleaning = Cleaning { recorded: acknowledged, unfinished, ..self.cleaning };
            }
        }
        Ok(())
    }

    /// The next record for the first change of the page.
    fn next_record(&mut self, end: Point, begun: bool) -> Option<Record<'_>> {
        let change = *self.page.changes.front()?;
        let table = TableId(change.shape);

        if !begun {
            return Some(begin(end));
        }
        if self.announced.insert(change.shape) {
            let source = self.catalog.sources.by_shape.get(&change.shape)?;
            return Some(Record::Table(table, source.definition.clone()));
        }
        self.page.changes.pop_front();

        Some(Record::Row(RowChange {
            table,
            operation: change.operation,
            before: self.page.images.get(change.before),
            after: self.page.images.get(change.after),
            tokens: Image::default(),
        }))
    }
}

fn begin(end: Point) -> Record<'static> {
    Record::Begin(Begin { csn: csn(end.id), xid: 0, committed: end.time, origin: None })
}

/// The state in which to read an active shape. Fails if its table has to be seen to first.
fn verified_state(shape: &Shape, shapes: &Shapes, notices: &mut Vec<String>) -> Result<State> {
    let name = shape.name();

    match (shape.fit(&shapes.schema), shape.table(&shapes.schema)) {
        (Fit::Exact, table) => {
            let dropped = table.into_iter().flat_map(|table| shape.dropped_indexes(table));
            notices.extend(dropped.map(|index| {
                format!(
                    "Unique index {} of {name} was dropped, so its capture triggers now scan the \
                     table for each row. Run ADD TRANDATA {name}.",
                    index.name
                )
            }));
            Ok(State::Active)
        }
        (Fit::Altered(cause), table) => {
            let table = table.map_or_else(|| name.clone(), |table| table.table_name());
            Err(SqliteError::Altered { table, cause }.into())
        }
        (Fit::Gone(cause), None) => {
            notices.push(format!("Table {name} was dropped, and is no longer captured."));
            Ok(State::Incomplete(cause))
        }
        (Fit::Outflanked(cause) | Fit::Gone(cause), _) => {
            Err(SqliteError::Broken { table: name.clone(), cause }.into())
        }
    }
}

impl Capture for SqliteCapture {
    fn database(&self) -> &DatabaseDef {
        &self.database.definition
    }

    fn next(&mut self, wait: Duration) -> Result<Event<'_>> {
        let started = Instant::now();

        loop {
            if let Some(text) = self.catalog.losses.pop() {
                return Ok(Event::Lost(text));
            }
            let Some(snapshot) = &mut self.snapshot else {
                self.clean_if_due()?;

                if self.watch.wait(wait.saturating_sub(started.elapsed())) {
                    self.look()?;
                }
                if self.snapshot.is_none() && started.elapsed() >= wait {
                    return Ok(Event::Idle);
                }
                continue;
            };
            let end = snapshot.ends[0];

            if snapshot.begun
                && let Some(mark) = snapshot.marks.remove(&end.id)
            {
                return Ok(Event::Replicated(mark));
            }
            if let Some(change) = self.page.changes.front().filter(|_| snapshot.begun)
                && let Some(seed) = self.catalog.seeds.get(&change.shape)
            {
                let row = self.page.images.get(change.after);
                let beat = seed.beat(&self.database.definition.name, row);
                self.page.changes.pop_front();

                let Some(beat) = beat else { continue };
                return Ok(Event::Record(beat));
            }
            if !self.page.changes.is_empty() {
                let begun = std::mem::replace(&mut snapshot.begun, true);
                return Ok(Event::Record(
                    self.next_record(end, begun).ok_or(SqliteError::Damaged)?,
                ));
            }
            self.page.images.clear();

            if !snapshot.read_through {
                let (connection, sources) = (&self.database.connection, &self.catalog.sources);
                snapshot.read_through =
                    snapshot.history.step(connection, sources, end.id, &mut self.page)?;

                if let Some(follower) =
                    self.catalog.follower.as_ref().filter(|_| snapshot.read_through)
                {
                    let takes = |it: &TableChange| {
                        it.tables().any(|name| {
                            self.setup.tables.includes(&self.database.definition, [name])
                        })
                    };
                    snapshot.change = record::at(connection, end.id, follower)?.filter(takes);
                }
                let has_nothing = self.page.changes.is_empty() && !snapshot.read_through;
                if has_nothing && started.elapsed() > wait {
                    return Ok(Event::Idle);
                }
                continue;
            }

            if snapshot.change.is_some() && !std::mem::replace(&mut snapshot.begun, true) {
                return Ok(Event::Record(begin(end)));
            }
            if let Some(change) = snapshot.change.take() {
                return Ok(Event::Record(Record::Ddl(SchemaChange::from(change).into())));
            }
            let begun = std::mem::take(&mut snapshot.begun);
            snapshot.read_through = false;
            snapshot.ends.pop_front();
            if snapshot.ends.is_empty() {
                self.snapshot = None;
                self.database.run_cached("ROLLBACK")?;
            }
            self.position = end.position();

            return Ok(match begun {
                true => Event::Record(Record::Commit(end.position())),
                false => Event::Reached(end.position()),
            });
        }
    }

    fn acknowledge(&mut self, position: &SourcePosition) -> Result<()> {
        self.cleaning.acknowledged = self.cleaning.acknowledged.max(id_of(position.csn));
        Ok(())
    }

    /// SQLite shows nothing of a transaction until it has committed.
    fn open_transactions(&mut self) -> Result<Vec<OpenTransaction>> {
        Ok(Vec::new())
    }

    fn survey(&mut self) -> Result<Survey> {
        if self.snapshot.is_none() {
            self.look()?;
        }
        let reader = &self.setup.registration.name;
        let retention =
            self.database.read(|connection| change_log::retention(connection, reader))?;

        Ok(Survey {
            tables: self.catalog.tables.clone(),
            retention: retention.ok_or_else(|| SqliteError::Unregistered(reader.clone()))?,
            notices: self.catalog.notices.clone(),
        })
    }
}
