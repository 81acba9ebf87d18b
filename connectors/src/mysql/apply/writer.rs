//! A session that writes sets of rows by routes, in transactions. Apply and load both stand on it.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::mem;

use ogg_core::login::Login;
use ogg_core::names::TableName;
use ogg_core::row::Image;

use super::describe::{self, Described, GUARD};
use super::pipeline::{Expected, Pipeline};
use super::plan::{Plan, Presence, Work};
use super::scan::{self, Scan, Taken};
use crate::checkpoint_table::qualified;
use crate::mysql::client::{Arguments, Client};
use crate::mysql::error::{MyError, MyResult};
use crate::mysql::rights::Rights;
use crate::mysql::statement::Statement;
use crate::{Action, Durability, Result, Route, RouteId, Row, RowSet, TargetTable, WriteId};

const STATEMENTS_MAX: usize = 512;

const FACTS: &str = "
    SELECT @@innodb_flush_log_at_trx_commit = 1, @@log_bin AND @@sync_binlog <> 1,
           @@log_bin AND @@binlog_format = 'STATEMENT'";

/// The heartbeats leave the waits for locks short when they fail.
const BEGIN: &str =
    "SET autocommit = 0, lock_wait_timeout = DEFAULT, innodb_lock_wait_timeout = DEFAULT";

/// What a commit is worth, by the server's settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syncing {
    EachCommit,
    /// The binlog is not synced, so only the next write's sync makes sure of a commit.
    NextCommit,
    OnRequest,
}

pub struct Writer {
    pub pipeline: Pipeline,
    pub syncing: Syncing,
    /// Whether the open transaction gives way to those who have a lock.
    pub yields: bool,
    may_flush: bool,
    takes_bulk: bool,
    described: HashMap<TableName, Described>,
    plans: HashMap<RouteId, Plan>,
    statements: HashMap<(RouteId, Work), Statement>,
    arguments: Arguments,
    /// The routes that the open transaction has written by.
    written: BTreeSet<RouteId>,
}

impl Writer {
    pub fn connect(login: &Login) -> MyResult<Self> {
        let mut client = Client::connect(login)?;
        client.execute(&format!("SET foreign_key_checks = 0, {GUARD} = 1"))?;

        let facts = client.query_one(FACTS, &[])?;
        let logs_statements = facts.flag(2);
        let syncing = match (facts.flag(0), facts.flag(1)) {
            (true, false) => Syncing::EachCommit,
            (true, true) => Syncing::NextCommit,
            (false, _) => Syncing::OnRequest,
        };
        let may_flush = Rights::of(&mut client)?.has_global("RELOAD");

        if syncing == Syncing::OnRequest && !may_flush {
            return Err(MyError::MissingRight {
                problem: "innodb_flush_log_at_trx_commit is not 1, so OpenGG must flush the log before it lets a trail go".to_owned(),
                grant: format!("GRANT RELOAD ON *.* TO {}", client.account()),
            });
        }
        // It takes no locks on gaps, but cannot be logged as statements.
        if !logs_statements {
            client.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")?;
        }
        Ok(Self {
            takes_bulk: client.takes_bulk && !logs_statements,
            pipeline: Pipeline::new(client),
            syncing,
            yields: false,
            may_flush,
            described: HashMap::new(),
            plans: HashMap::new(),
            statements: HashMap::new(),
            arguments: Arguments::default(),
            written: BTreeSet::new(),
        })
    }

    /// The session, once no reply is due on it.
    pub fn client(&mut self) -> Result<&mut Client> {
        self.pipeline.settle().map(|()| &mut self.pipeline.client)
    }

    pub fn describe(&mut self, name: &TableName) -> Result<Option<TargetTable>> {
        let Some(described) = describe::describe(self.client()?, name)? else { return Ok(None) };
        let target = described.target();

        self.described.insert(target.name.clone(), described);
        Ok(Some(target))
    }

    pub fn details_of(&self, table: &TargetTable) -> MyResult<&Described> {
        self.described.get(&table.name).ok_or(MyError::TargetAltered)
    }

    /// Drops all that it knows of tables that are about to change.
    pub fn forget(&mut self, tables: &[&TableName]) -> Result<()> {
        self.pipeline.settle()?;
        self.described.retain(|name, _| !tables.contains(&name));
        self.plans.retain(|_, plan| !tables.contains(&&plan.name));

        for (_, statement) in
            self.statements.extract_if(|(route, _), _| !self.plans.contains_key(route))
        {
            statement.close(&mut self.pipeline.client);
        }
        Ok(())
    }

    pub fn begin(&mut self) -> Result<()> {
        self.yields = false;
        self.pipeline.run(BEGIN, Expected::Anything)
    }

    pub fn write(&mut self, id: WriteId, set: &RowSet<'_>) -> Result<()> {
        let RowSet { route, action, rows } = *set;

        if action == Action::Insert || rows.len() < scan::ROWS_MIN || !self.plan(route)?.is_scanned
        {
            return self.write_each(id, set);
        }
        let mut scan =
            Scan { pipeline: &mut self.pipeline, plan: &self.plans[&route.id], write: id };
        let Taken { images, rows, rest } = scan.take_out(rows, action != Action::Delete)?;
        self.write_each(id, &RowSet { rows: &rest, ..*set })?;

        let changed = rows.iter().filter(|_| action != Action::Delete);
        let changed = changed.map(|&(row, old)| Row { old: images.get(old), ..row });
        self.send_by_presence(id, route, Work::PutBack, &Vec::from_iter(changed))
    }

    /// Each row is looked for by itself.
    fn write_each(&mut self, id: WriteId, set: &RowSet<'_>) -> Result<()> {
        let RowSet { route, action, rows } = *set;

        match action {
            Action::Insert => self.send(id, route, Work::Insert, rows),
            Action::Delete => self.send(id, route, Work::Delete, rows),
            Action::Update => self.send_by_presence(id, route, Work::Update, rows),
            Action::Move => self.send_by_presence(id, route, Work::Move, rows),
            Action::Rewrite => self.rewrite(id, route, rows),
        }
    }

    pub fn send(
        &mut self,
        write: WriteId,
        route: &Route,
        work: Work,
        mut rows: &[Row<'_>],
    ) -> Result<()> {
        let takes_bulk = self.takes_bulk && rows.len() > 1;
        let plan = self.plan(route)?;
        let in_bulk = takes_bulk
            && !plan.runs_statements
            && (work == Work::Insert || plan.unique && matches!(work, Work::Update(_)));

        let expected = match work {
            Work::Insert => |write, first, count| Expected::Inserted { write, first, count },
            Work::Lift => |write, _, _| Expected::Lifted(write),
            Work::Find => |write, _, _| Expected::Found(write),
            Work::DeleteByKey | Work::DeleteEqual => {
                |write, _, _| Expected::Rows { write, count: None }
            }
            _ => |write, _, rows| Expected::Rows { write, count: Some(rows) },
        };
        let total = rows.len();
        let Self { pipeline, statements, plans, arguments, .. } = self;

        if statements.len() >= STATEMENTS_MAX {
            statements.drain().for_each(|(_, statement)| statement.close(&mut pipeline.client));
        }
        let statement = statements
            .entry((route.id, work))
            .or_insert_with_key(|(id, work)| plans[id].statement(work));

        while !rows.is_empty() {
            let call = statement.encode(rows, in_bulk, pipeline.client.packet_bytes_max, arguments);
            let call = call.map_err(|error| pipeline.fail(write, error))?;

            if !statement.is_prepared_for(call) {
                pipeline.settle()?;
            }
            let sent = statement.send(&mut pipeline.client, call, arguments);
            sent.map_err(|error| pipeline.fail(write, error))?;
            pipeline.sent(expected(write, total - rows.len(), call.rows))?;
            rows = &rows[call.rows..];
        }
        Ok(())
    }

    /// TRUNCATE would commit.
    pub fn empty(&mut self, write: WriteId, tables: &[&TargetTable]) -> Result<()> {
        tables.iter().try_for_each(|table| {
            let sql = format!("DELETE FROM {}", qualified(&table.name));
            self.pipeline.run(&sql, Expected::Rows { write, count: None })
        })
    }

    /// Returns how durable the commit is. That is less than `wanted` only under `Syncing::NextCommit`.
    pub fn commit(&mut self, wanted: Durability) -> Result<Durability> {
        self.ask_if_altered()?;
        if self.pipeline.is_spoiled {
            return Err(MyError::Spoiled.into());
        }
        self.written.clear();
        self.client()?.execute("COMMIT; SET autocommit = 1")?;

        match (self.syncing, wanted) {
            (Syncing::EachCommit, _) => {}
            (_, Durability::Durable) if self.may_flush => {
                self.client()?.execute("FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS")?;
            }
            _ => return Ok(Durability::Visible),
        }
        Ok(Durability::Durable)
    }

    pub fn rollback(&mut self) -> Result<()> {
        // If a table was altered, that is why a write failed, and no row is to blame.
        let undone = self.undo("ROLLBACK; SET autocommit = 1").and_then(|()| self.ask_if_altered());
        self.written.clear();
        self.pipeline.is_spoiled = false;
        undone
    }

    /// Runs a statement that takes writes back, and forgets their failures.
    pub fn undo(&mut self, sql: &str) -> Result<()> {
        // What is still under way may fail, which no longer matters.
        _ = self.pipeline.settle();
        self.client()?.execute(sql)?;
        self.pipeline.is_spoiled = false;
        Ok(())
    }

    /// Values were checked for the tables as they were described. Asked after the writes, whose locks
    /// keep the tables as they are, this proves that they still were the same.
    fn ask_if_altered(&mut self) -> Result<()> {
        for plan in self.written.iter().filter_map(|id| self.plans.get(id)) {
            self.pipeline
                .run(&describe::shape_query(&plan.name), Expected::Shape(plan.shape.clone()))?;
        }
        self.pipeline.settle()
    }

    pub fn plan(&mut self, route: &Route) -> MyResult<&Plan> {
        self.written.insert(route.id);

        Ok(match self.plans.entry(route.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let described = self.described.get(&route.target.name);
                place.insert(Plan::new(route, described.ok_or(MyError::TargetAltered)?)?)
            }
        })
    }

    /// Each run of rows that have values for the same columns gets its own statement.
    fn send_by_presence(
        &mut self,
        id: WriteId,
        route: &Route,
        work: fn(Presence) -> Work,
        mut rows: &[Row<'_>],
    ) -> Result<()> {
        while let Some(first) = rows.first() {
            let plan = self.plan(route)?;
            let presence = Presence::from_iter(plan.presence(first.new));
            let alike = |row: &&Row<'_>| plan.presence(row.new).eq(presence.iter().copied());
            let run;

            (run, rows) = rows.split_at(rows.iter().take_while(alike).count());
            self.send(id, route, work(presence), run)?;
        }
        Ok(())
    }

    fn rewrite(&mut self, id: WriteId, route: &Route, rows: &[Row<'_>]) -> Result<()> {
        let plan = self.plan(route)?;

        if rows.iter().all(|row| plan.is_whole(row.new)) {
            self.send(id, route, Work::Delete, rows)?;
            return self.send(id, route, Work::Insert, rows);
        }
        self.pipeline.lifted = Default::default();

        if route.unique {
            self.send(id, route, Work::Lift, rows)?;
            self.send(id, route, Work::Delete, rows)?;
        } else {
            rows.iter().try_for_each(|row| self.lift_one_of_equals(id, route, row))?;
        }
        self.pipeline.settle()?;

        let lifted = mem::take(&mut self.pipeline.lifted);
        let merged = lifted
            .rows
            .iter()
            .zip(rows)
            .map(|(&old, row)| Row { old: lifted.images.get(old), ..*row });
        self.send_by_presence(id, route, Work::PutBack, &Vec::from_iter(merged))
    }

    /// Rows that match alike may differ in the target's own columns, so the one read is the one deleted.
    fn lift_one_of_equals(&mut self, id: WriteId, route: &Route, row: &Row<'_>) -> Result<()> {
        self.send(id, route, Work::Lift, &[*row])?;
        self.pipeline.settle()?;

        let lifted = mem::take(&mut self.pipeline.lifted);
        let old = lifted.rows.last().map_or(Image::EMPTY, |&span| lifted.images.get(span));
        let sent = self.send(id, route, Work::DeleteLifted, &[Row { old, new: Image::EMPTY }]);

        self.pipeline.lifted = lifted;
        sent
    }
}
