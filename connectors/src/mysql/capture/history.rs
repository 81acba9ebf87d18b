//! What is known of the source's tables at the position being read. This is the group's memo.
//!
//! The catalog shows only the present, which may be later than that position. So it is read when the
//! Extract is added, and from then on statements are carried out on what it showed. Each version is kept
//! with its position until it is needed no more, so a restart finds the one that was in force.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ogg_core::names::TableName;
use ogg_core::position::{BinlogPosition, Csn};
use serde::{Deserialize, Serialize};

use super::declared::{Certainty, Declared};
use super::error::BinlogResult;
use super::lookahead::{Doubt, Lookahead};
use super::remembered::{self, ForeignKey, Remembered};
use super::source::Source;
use super::timeline::Timeline;
use crate::mysql::admin::listing::shadowed_by;
use crate::mysql::catalog;
use crate::mysql::ddl::{Options, Spec};
use crate::mysql::sql_text::Tokens;

const DATABASES: &str = "
    SELECT schema_name, concat('COLLATE ', default_collation_name, ' CHARSET ', default_character_set_name)
    FROM information_schema.schemata";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Described(Arc<Remembered>),
    /// It exists, and has no foreign key that is known to cascade.
    Undescribed,
    /// A captured table that was dropped, or renamed to something else.
    Gone,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct History {
    /// Where it was begun, for as long as it reaches back that far.
    origin: Option<Csn>,
    states: Timeline<State>,
    declared: Timeline<Declared>,
    /// What each hands down to its tables, under a table's name that is empty.
    databases: Timeline<Options>,
    /// Statements after this position may have been read, and are not in here.
    pub complete_until: Option<Csn>,
    pub doubts: Vec<Doubt>,
    #[serde(skip)]
    pub is_unsaved: bool,
    #[serde(skip)]
    lookahead: Lookahead,
}

impl History {
    /// Tables of other databases are described when first needed, unless they have foreign keys.
    pub fn begin(source: &mut Source, at: BinlogPosition) -> BinlogResult<Self> {
        let mut history = Self { origin: Some(Csn::Binlog(at)), ..Self::default() };
        let children = remembered::tables_with_foreign_keys(&mut source.client)?;

        let mut declared = BTreeMap::new();

        for table in catalog::list(&mut source.client)? {
            let name = table.name;
            let is_needed = name.schema == source.client.database.name || children.contains(&name);
            let found =
                is_needed.then(|| Remembered::read(&mut source.client, &name)).transpose()?;

            history.set(&name, at, State::of(found.flatten()));
            declared.insert(
                name.clone(),
                Declared { spec: Spec::find(&mut source.client, &name)?, ..Declared::default() },
            );
        }
        for (name, options) in databases(source)? {
            history.databases.set(&TableName::new(name, ""), at, Some(options));
        }

        for change in history.lookahead.after(source, at)? {
            let children = history.children(&change.table).into_iter();
            let children = Vec::from_iter(children.map(|(child, _)| child.table.name.clone()));

            for child in children.iter().filter(|&child| *child != change.table) {
                history.doubts.extend(change.doubt(child, at, &[change.table.clone()].into()));
            }
            let parents = history.parents(&change.table);
            history.doubts.extend(change.doubt_with_unknown_past(at, parents));
        }
        for (name, &until) in &history.lookahead.redefined {
            declared.entry(name.clone()).or_default().certainty =
                Certainty::Ahead(Csn::Binlog(until));
        }
        for (name, table) in declared {
            let is_shadow = shadowed_by(&name).is_some_and(|it| history.exists(&it));
            history.set_declared(&name, at, Declared { is_shadow, ..table });
        }
        Ok(history)
    }

    pub fn begins_at(&self, at: BinlogPosition) -> bool {
        self.origin == Some(Csn::Binlog(at))
    }

    /// Drops what was learned after `at`, since those statements will be read again.
    pub fn rewind(&mut self, at: BinlogPosition) {
        self.states.rewind(at);
        self.declared.rewind(at);
        self.databases.rewind(at);
        self.doubts.retain(|doubt| doubt.since <= Csn::Binlog(at));
    }

    /// After a failover. The statements that settle them lie somewhere before the new log's `end`.
    pub fn prolong_doubts(&mut self, passed: BinlogPosition, end: BinlogPosition) {
        for doubt in self.doubts.iter_mut().filter(|doubt| doubt.until > Csn::Binlog(passed)) {
            (doubt.until, self.is_unsaved) = (Csn::Binlog(end), true);
        }
    }

    pub fn forget_before(&mut self, acknowledged: Csn) {
        let settled = self.doubts.extract_if(.., |doubt| doubt.until <= acknowledged).count();
        let forgotten = [
            self.states.forget_before(acknowledged),
            self.declared.forget_before(acknowledged),
            self.databases.forget_before(acknowledged),
        ];

        if settled > 0 || forgotten.contains(&true) {
            self.origin = None;
        }
    }

    pub fn state(&self, name: &TableName) -> Option<&State> {
        self.states.get(name)
    }

    pub fn declared(&self, name: &TableName) -> Option<&Declared> {
        self.declared.get(name)
    }

    pub fn set_declared(&mut self, name: &TableName, at: BinlogPosition, declared: Declared) {
        if self.declared(name) != Some(&declared) {
            self.declared.set(name, at, Some(declared));
            self.is_unsaved = true;
        }
    }

    /// The tables that have a foreign key to `parent`, of any kind.
    pub fn referrers(&self, parent: &TableName) -> BTreeSet<TableName> {
        let refers = |table: &Declared| {
            table.spec.iter().flat_map(Spec::references).any(|(_, key)| key.parent == *parent)
        };
        let cascading =
            self.children(parent).into_iter().map(|(child, _)| child.table.name.clone());

        self.declared.names_where(refers).into_iter().chain(cascading).collect()
    }

    /// One that took the server's character set is looked up.
    pub fn database(&self, source: &mut Source, name: &str) -> BinlogResult<Options> {
        match self.databases.get(&TableName::new(name, "")) {
            Some(options) => Ok(options.clone()),
            None => Ok(databases(source)?.remove(name).unwrap_or_default()),
        }
    }

    pub fn set_database(
        &mut self,
        name: &str,
        at: BinlogPosition,
        given: &Options,
        is_altered: bool,
    ) {
        let name = TableName::new(name, "");
        let mut options =
            self.databases.get(&name).filter(|_| is_altered).cloned().unwrap_or_default();

        options.update(given);
        self.databases.set(&name, at, Some(options).filter(|it| !it.0.is_empty()));
        self.is_unsaved = true;
    }

    pub fn exists(&self, name: &TableName) -> bool {
        self.state(name).is_some_and(|state| *state != State::Gone)
    }

    pub fn get(&self, name: &TableName) -> Option<&Arc<Remembered>> {
        match self.state(name)? {
            State::Described(table) => Some(table),
            State::Undescribed | State::Gone => None,
        }
    }

    pub fn tables_in(&self, schema: &str) -> Vec<TableName> {
        self.states.names_in(schema)
    }

    /// The keys that refer to `parent`, each with its table.
    pub fn children(&self, parent: &TableName) -> Vec<(&Arc<Remembered>, &ForeignKey)> {
        let tables = self.states.all().filter_map(|state| match state {
            State::Described(table) => Some(table),
            _ => None,
        });
        let keys = tables.flat_map(|table| table.keys.iter().map(move |key| (table, key)));
        keys.filter(|(_, key)| key.parent == *parent).collect()
    }

    /// `table`, then all that its changes can cascade to.
    pub fn reach(&self, table: &TableName) -> Vec<TableName> {
        let (mut reached, mut next) = (vec![table.clone()], 0);

        while let Some(parent) = reached.get(next) {
            for (child, _) in self.children(parent) {
                if !reached.contains(&child.table.name) {
                    reached.push(child.table.name.clone());
                }
            }
            next += 1;
        }
        reached
    }

    pub fn parents(&self, child: &TableName) -> BTreeSet<TableName> {
        self.get(child).iter().flat_map(|it| &it.keys).map(|key| key.parent.clone()).collect()
    }

    pub fn set(&mut self, name: &TableName, at: BinlogPosition, state: State) {
        self.states.set(name, at, Some(state));
        self.is_unsaved = true;
    }

    /// The name is free again. That it was taken is remembered only if the target has its table.
    pub fn remove(&mut self, name: &TableName, at: BinlogPosition, was_captured: bool) {
        self.states.set(name, at, was_captured.then_some(State::Gone));
        self.declared.set(name, at, None);
        self.is_unsaved = true;
    }

    /// From the definition that it is known to have.
    pub fn describe(
        &mut self,
        source: &mut Source,
        name: &TableName,
        at: BinlogPosition,
        spec: &Spec,
    ) -> BinlogResult<()> {
        let mut table = Remembered::of(spec.in_catalog(name), spec);

        table.cascades_are_logged = match self.get(name).filter(|old| !old.keys.is_empty()) {
            _ if table.keys.is_empty() => false,
            Some(old) => old.cascades_are_logged,
            None => remembered::logs_cascades(&mut source.client)?,
        };
        self.set(name, at, State::Described(table.into()));
        Ok(())
    }

    /// From the catalog, after a statement that leaves foreign keys alone, or when a table is first
    /// needed. False if a key has lost a column, which has then been renamed.
    pub fn describe_columns(
        &mut self,
        source: &mut Source,
        name: &TableName,
        at: BinlogPosition,
    ) -> BinlogResult<bool> {
        // One that is gone by now stays as it was last seen.
        let Some(mut table) = Remembered::read(&mut source.client, name)? else { return Ok(true) };
        table.keys = self.get(name).map(|old| old.keys.clone()).unwrap_or_default();
        table.cascades_are_logged = self.get(name).is_some_and(|old| old.cascades_are_logged);

        let children = self.children(name);
        let referenced = children.iter().flat_map(|(_, key)| &key.referenced);
        let mut in_keys = table.keys.iter().flat_map(|key| &key.columns).chain(referenced);

        if !in_keys.all(|column| table.column(column).is_some()) {
            return Ok(false);
        }
        self.set(name, at, State::Described(table.into()));
        Ok(true)
    }

    /// After a statement that may have changed its foreign keys, and has named `parents` for them.
    /// If a later one changes them again, the catalog cannot show how they were in between.
    pub fn describe_keys(
        &mut self,
        source: &mut Source,
        name: &TableName,
        at: BinlogPosition,
        parents: &[TableName],
    ) -> BinlogResult<()> {
        let mut possible = self.parents(name);
        self.set(name, at, State::of(Remembered::read(&mut source.client, name)?));
        possible.extend(self.parents(name).into_iter().chain(parents.iter().cloned()));

        if !possible.is_empty() && !remembered::logs_cascades(&mut source.client)? {
            let later = self.lookahead.after(source, at)?;
            self.doubts.extend(later.iter().filter_map(|it| it.doubt(name, at, &possible)));
        }
        Ok(())
    }
}

fn databases(source: &mut Source) -> BinlogResult<BTreeMap<String, Options>> {
    let rows = source.client.execute(DATABASES)?;
    let options = |sql| Options::parse(Tokens::plain(sql)).unwrap_or_default();

    Ok(rows.iter().map(|row| (row.text(0).to_owned(), options(row.text(1)))).collect())
}

impl State {
    fn of(table: Option<Remembered>) -> Self {
        table.map_or(Self::Undescribed, |table| Self::Described(table.into()))
    }
}
