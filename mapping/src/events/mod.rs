//! EVENTACTIONS. A `Watch` sees every record on its way, and gathers each transaction's `Events`.
//!
//! Nothing is done until the transaction's end is known, so one that is read twice acts only once.

mod perform;
mod screen;

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use ogg_connectors::merges_transactions;
use ogg_core::pattern::TablePattern;
use ogg_core::row::{Cell, RowChange};
use ogg_core::schema::{SourceDef, TableDef, TableId};
use ogg_core::selection::Selection;
use ogg_core::trail::{Begin, Record};
use ogg_expression::{Environment, Input, Row, Scratch};
use ogg_params::{Clauses, EventAction, ExtractParams, Location, ReplicatParams, Switches};

pub use perform::Events;
use perform::{Hit, Shell};
pub(crate) use screen::Screen;

use crate::compile::{Compiler, Formula};
use crate::filters::{Filters, Refusal};
use crate::{MappingError, Result, error, mapper, shape};

/// Whether the statement is there to keep records out, and so writes none.
pub(crate) fn drops_records(clauses: &Clauses) -> bool {
    use EventAction::{Abort, Discard, IgnoreRecord, IgnoreTransaction};

    clauses.events.iter().any(|it| matches!(it, IgnoreRecord | IgnoreTransaction | Discard | Abort))
}

struct Watched<'a> {
    clauses: &'a Clauses,
    switches: Switches,
    at: &'a Location,
}

/// One statement, compiled for one table.
struct Trigger {
    statement: usize,
    filters: Filters,
    /// Of all its SHELL actions, in order.
    variables: Vec<Formula>,
}

struct Triggers {
    all: Vec<Trigger>,
    /// The columns that no message may show.
    masked: Vec<usize>,
}

pub struct Watch<'a> {
    statements: Vec<Watched<'a>>,
    sources: Selection,
    /// Whether the statements' columns are those of a trail, so that what they leave out is masked.
    masks: bool,
    environment: Environment,
    source: Option<Arc<SourceDef>>,
    /// Each is compiled when its first change comes.
    tables: BTreeMap<TableId, (Arc<TableDef>, Option<Triggers>)>,
    begin: Option<Begin>,
    events: Events<'a>,
    scratch: Scratch,
}

impl<'a> Watch<'a> {
    /// `None` if no statement has EVENTACTIONS.
    pub fn of_extract(params: &'a ExtractParams, environment: Environment) -> Option<Self> {
        let tables = params.trails.iter().flat_map(|trail| &trail.tables);
        let statements = tables.map(|it| (&it.pattern, &*it.clauses, it.switches, &it.at));
        Self::new(statements, &params.excluded, environment, true)
    }

    pub fn of_replicat(params: &'a ReplicatParams, environment: Environment) -> Option<Self> {
        let maps = params.maps.iter().filter(|spec| !spec.exceptions_only);
        let maps = maps.map(|it| (&it.source, &*it.clauses, it.switches, &it.at));
        let tables =
            params.watched.iter().map(|it| (&it.pattern, &*it.clauses, it.switches, &it.at));
        Self::new(maps.chain(tables), &params.excluded, environment, false)
    }

    fn new(
        statements: impl Iterator<Item = (&'a TablePattern, &'a Clauses, Switches, &'a Location)>,
        excluded: &'a [TablePattern],
        environment: Environment,
        masks: bool,
    ) -> Option<Self> {
        let (patterns, statements): (Vec<_>, Vec<_>) = statements
            .map(|(pattern, clauses, switches, at)| (pattern, Watched { clauses, switches, at }))
            .unzip();

        statements.iter().any(|it| !it.clauses.events.is_empty()).then(|| Self {
            statements,
            sources: Selection::new(patterns, excluded),
            masks,
            environment,
            source: None,
            tables: BTreeMap::new(),
            begin: None,
            events: Events::default(),
            scratch: Scratch::default(),
        })
    }

    /// Watches the changes of a transaction, up to `finish`. With `None` they pass unseen.
    pub fn begin(&mut self, begin: Option<Begin>) {
        (self.begin, self.events) = (begin, Events::default());
    }

    /// Returns whether the record goes on.
    pub fn take(&mut self, record: &Record<'_>) -> bool {
        match record {
            Record::Source(source) => self.source = Some(source.clone()),
            Record::Table(id, table) => _ = self.tables.insert(*id, (table.clone(), None)),
            Record::Abandon => _ = self.finish(),
            Record::Row(change) if self.begin.is_some() && self.events.abort.is_none() => {
                return self.see(change).unwrap_or_else(|error| {
                    self.events.abort = Some(error);
                    false
                });
            }
            _ => {}
        }
        true
    }

    /// Ends the transaction. `None` if nothing has fired in it.
    pub fn finish(&mut self) -> Option<Events<'a>> {
        self.begin = None;
        Some(mem::take(&mut self.events)).filter(|it| it.abort.is_some() || !it.hits.is_empty())
    }

    fn see(&mut self, change: &RowChange<'_>) -> Result<bool> {
        let (Some((table, triggers)), Some(source)) =
            (self.tables.get_mut(&change.table), &self.source)
        else {
            return Ok(true);
        };
        let Triggers { all, masked } = match triggers {
            Some(compiled) => compiled,
            None => {
                let found = self.sources.find(&source.database, table.names()).into_iter();
                let statements = found.map(|at| (at, self.statements[at].clauses));
                let compiler = Compiler::new(table, &self.environment);
                triggers.insert(Triggers::compile(&compiler, statements, self.masks)?)
            }
        };
        let mut goes_on = true;

        for trigger in all.iter() {
            let statement = &self.statements[trigger.statement];
            let explain = |refusal| MappingError::of_row(refusal, table, masked, change);

            if !mapper::takes(&statement.switches, change.operation) {
                continue;
            }
            let row = self.scratch.row(Input { begin: self.begin, ..Input::new(*change) });

            if !trigger.filters.pass(&row, change.operation).map_err(explain)? {
                continue;
            }
            if statement.clauses.events.contains(&EventAction::IgnoreTransaction)
                && merges_transactions(&source.database)
            {
                let (at, table) = (statement.at.clone(), table.name.clone());
                let engine = source.database.engine.clone();
                return Err(MappingError::MergedTransaction { at, table, engine }.into());
            }
            let values = trigger.values(&row).map_err(explain)?;

            goes_on &= !drops_records(statement.clauses);
            statement.fire(trigger.statement, table, masked, change, values, &mut self.events)?;
        }
        Ok(goes_on)
    }
}

impl Triggers {
    fn compile<'c>(
        compiler: &Compiler<'_>,
        statements: impl Iterator<Item = (usize, &'c Clauses)>,
        masks: bool,
    ) -> Result<Self> {
        let (mut all, mut masked) = (Vec::new(), Vec::new());

        for (number, clauses) in statements {
            if masks {
                masked.extend(shape::masked(compiler, clauses)?);
            }
            if !clauses.events.is_empty() {
                all.push(Trigger::compile(compiler, number, clauses)?);
            }
        }
        Ok(Self { all, masked })
    }
}

impl Trigger {
    fn compile(compiler: &Compiler<'_>, statement: usize, clauses: &Clauses) -> Result<Self> {
        let variables = clauses.events.iter().flat_map(|action| match action {
            EventAction::Shell { variables, .. } => &variables[..],
            _ => &[],
        });
        let variables =
            variables.map(|it| compiler.formula(&it.value, None)).collect::<Result<_>>()?;

        Ok(Self {
            statement,
            filters: Filters::compile(compiler, &clauses.filters, false)?,
            variables,
        })
    }

    /// NULL and MISSING are empty.
    fn values(&self, row: &Row<'_>) -> std::result::Result<Vec<Vec<u8>>, Refusal<'_>> {
        let values = self.variables.iter().map(|formula| {
            Ok(match formula.evaluate(row).map_err(Refusal::Fault)? {
                Cell::Value(value) => formula.program.data_type().resolve(value).1.to_vec(),
                Cell::Null | Cell::Absent => Vec::new(),
            })
        });
        values.collect()
    }
}

impl<'a> Watched<'a> {
    fn fire(
        &self,
        number: usize,
        table: &Arc<TableDef>,
        masked: &[usize],
        change: &RowChange<'_>,
        values: Vec<Vec<u8>>,
        events: &mut Events<'a>,
    ) -> Result<()> {
        let Self { clauses, at, .. } = *self;
        let record = || error::show_change(table, masked, change);
        let first = || Hit { actions: &clauses.events, at, first_record: record(), count: 0 };

        events.hits.entry(number).or_insert_with(first).count += 1;
        let mut values = values.into_iter();

        for action in &clauses.events {
            match action {
                EventAction::Abort => {
                    return Err(MappingError::Aborted { at: at.clone(), record: record() }.into());
                }
                EventAction::Discard => events.discard(at, table, change),
                EventAction::Shell { command, variables } => {
                    let values = values.by_ref().take(variables.len()).collect();
                    events.add_shell(Shell { at, command, variables, values });
                }
                _ => {}
            }
        }
        events.check_size(at)
    }
}
