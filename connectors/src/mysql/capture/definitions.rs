//! Follows the statements that create, alter, rename and drop tables.
//!
//! Each is carried out on the definition that is remembered. Where that fails, the catalog's is taken
//! instead, and the table is loaded again. An Extract that sends changes of schema gives the
//! definitions from before and after. One that does not stops wherever rows have changed unlogged.

use ogg_core::ddl::{SchemaChange, Unfollowed};
use ogg_core::names::TableName;
use ogg_core::position::{BinlogPosition, Csn};

use super::declared::{Certainty, Declared};
use super::dump::Files;
use super::error::{BinlogError, BinlogResult};
use super::history::State;
use super::source::Text;
use super::statement::KeyChange;
use super::tables::Tables;
use crate::mysql::admin::listing::shadowed_by;
use crate::mysql::catalog::{self, ignores_foreign_keys};
use crate::mysql::ddl::shape::{self, Named};
use crate::mysql::ddl::{Alteration, Creation, Exchange, Spec, origin, values};

/// Bits of `sql_mode` under which the names of types mean others.
const FOREIGN_TYPES: u64 = 1 << 9 | 1 << 12;

/// Whatever OpenGG keeps in a database is named so, unless it has the column that marks it.
const OWN_PREFIX: &str = "opengg_";

/// What CREATE TABLE says besides the definition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Manner {
    pub replaces: bool,
    pub is_optional: bool,
    /// It was logged with its query, and not with its rows.
    pub has_rows: bool,
}

impl Tables {
    pub fn create(
        &mut self,
        table: &TableName,
        manner: Manner,
        text: &Text,
        at: BinlogPosition,
    ) -> BinlogResult<()> {
        let old = self.declared(table);
        let is_sure = old.exactly(at).is_some() && self.history.exists(table);

        if manner.is_optional && is_sure {
            return Ok(());
        }
        if self.history.state(table).is_some_and(|state| manner.replaces || *state == State::Gone) {
            self.refuse_unless_followed(table, "Replacing the table with a new one")?;
        }
        if manner.has_rows && !self.follows_ddl && self.is_selected(table) {
            return Err(BinlogError::StatementLogged(table.clone()));
        }
        if manner.replaces && self.follows_ddl {
            self.drop_table(table, at);
        }
        let database = self.history.database(&mut self.source, &table.schema)?;

        let spec = match Creation::parse(text.tokens(), text.dialect, &database) {
            _ if manner.has_rows || text.dialect.sql_mode & FOREIGN_TYPES != 0 => None,
            // It may have done nothing.
            _ if manner.is_optional && self.history.exists(table) => None,
            Some(Creation::Own(spec)) => Some(spec).filter(Spec::has_known_types),
            Some(Creation::Like(other)) => {
                self.declared(&other).exactly(at).map(|it| it.clone().copied(&other, table))
            }
            None => None,
        };
        let (spec, is_shadow) = (self.if_keys_hold(table, spec)?, self.is_beside_its_table(table));
        let new =
            self.declare(table, Declared { spec, is_shadow, ..Declared::default() }, text, at)?;

        self.send_arrival(table, &old, new, false, at)
    }

    pub fn alter(
        &mut self,
        table: &TableName,
        moves_rows: bool,
        text: &Text,
        at: BinlogPosition,
    ) -> BinlogResult<()> {
        if origin::is_notice_of_drop(&text.sql) {
            let dropped_by = origin::mark_of(&text.sql);
            self.history.set_declared(table, at, Declared { dropped_by, ..self.declared(table) });
            return Ok(());
        }
        let parsed = Alteration::parse(text.tokens(), text.dialect);

        // A mere rename needs no definition.
        if let Some(Alteration { clauses, new_name: Some(name), .. }) = &parsed
            && clauses.is_empty()
            && !moves_rows
            && name != table
        {
            return self.rename(&[(table.clone(), name.clone())], text, at);
        }
        if !self.history.exists(table) {
            if parsed.as_ref().is_some_and(|it| it.is_optional) {
                return Ok(());
            }
            self.history.describe_columns(&mut self.source, table, at)?;
        }
        let (old, is_selected) = (self.declared(table), self.is_selected(table));
        let known = old.exactly(at);

        let Some(alteration) = parsed else {
            if is_selected {
                return Err(BinlogError::NotUnderstood(table.clone()));
            }
            let rewritten = Some("any column".to_owned());
            return self
                .declare(table, Declared { spec: None, rewritten, ..old }, text, at)
                .map(drop);
        };
        let rewritten = values::rewritten(&alteration, known, text.dialect);
        let is_unlogged = moves_rows || rewritten.is_some();
        let rewritten =
            old.rewritten.clone().or(rewritten).or_else(|| values::namesake(&alteration));

        match rewritten.clone().filter(|_| is_selected && !self.follows_ddl) {
            Some(columns) => {
                return Err(BinlogError::ValuesNotLogged { table: table.clone(), columns });
            }
            None if is_selected && self.follows_ddl && old.in_target(at).is_none() => {
                return Err(BinlogError::DefinitionUnknown(table.clone()));
            }
            None => {}
        }
        let spec = known.filter(|_| text.dialect.sql_mode & FOREIGN_TYPES == 0);
        let spec = spec.and_then(|it| it.with(&alteration.clauses, table, text.dialect));
        let spec = self.if_keys_hold(table, spec.filter(Spec::has_known_types))?;
        let (is_exact, rewritten) = (spec.is_some(), rewritten.filter(|_| !is_selected));

        let new = self.declare(table, Declared { spec, rewritten, ..old.clone() }, text, at)?;
        self.follow_parent(table, table, &alteration.renamed_columns(), is_exact, at)?;

        if is_selected && self.follows_ddl {
            let specs = old.in_target(at).zip(new.spec.as_ref());
            let (before, after) =
                specs.ok_or_else(|| BinlogError::DefinitionUnknown(table.clone()))?;
            self.send(Some((table, before)), Some((table, after)), is_unlogged || !is_exact);

            for index in &alteration.hinted {
                self.report("ALTER", "INDEX", TableName::new(&table.schema, index));
            }
        }
        if let Some(exchange) = &alteration.exchange {
            self.exchange(exchange, new, text, at)?;
        }
        match alteration.new_name.filter(|name| name != table) {
            Some(name) => self.rename(&[(table.clone(), name)], text, at),
            None => Ok(()),
        }
    }

    /// `whole` is the partitioned table.
    fn exchange(
        &mut self,
        exchange: &Exchange,
        whole: Declared,
        text: &Text,
        at: BinlogPosition,
    ) -> BinlogResult<()> {
        match exchange {
            Exchange::With(other) if self.is_selected(other) => {
                let spec = self.declared(other).spec.unwrap_or_default();
                self.send(Some((other, &spec)), Some((other, &spec)), true);
            }
            Exchange::With(_) => {}
            Exchange::From(other) => self.drop_table(other, at),
            Exchange::Into(other) => {
                let spec = whole.exactly(at).map(|it| it.clone().unpartitioned());
                let old = self.declared(other);
                let new =
                    self.declare(other, Declared { spec, ..Declared::default() }, text, at)?;
                self.send_arrival(other, &old, new, true, at)?;
            }
        }
        Ok(())
    }

    /// Capture follows names. An online schema change gives its table's name to a copy of its rows.
    pub fn rename(
        &mut self,
        moves: &[(TableName, TableName)],
        text: &Text,
        at: BinlogPosition,
    ) -> BinlogResult<()> {
        for (number, (from, to)) in moves.iter().enumerate() {
            let is_copy = shadowed_by(from).as_ref() == Some(to);
            let is_shadowed = shadowed_by(to).as_ref() == Some(from);
            let is_replaced = || moves[number + 1..].iter().any(|(_, name)| name == from);

            let (old, displaced) = (self.declared(from), self.declared(to));
            let was_selected = self.is_selected(from) && self.history.declared(from).is_some();
            let is_set_aside =
                was_selected && (is_shadowed || !self.is_selected(to) && is_replaced());

            if !(is_copy
                || is_shadowed
                || self.is_selected(from) && self.history.state(to).is_none())
            {
                self.refuse_unless_followed(to, "Giving its name to another table")?;
            }
            if let Some(columns) =
                old.rewritten.clone().filter(|_| !self.follows_ddl && self.is_selected(to))
            {
                return Err(BinlogError::ValuesNotLogged { table: to.clone(), columns });
            }
            if was_selected && !self.follows_ddl && !is_shadowed {
                self.notices.insert(format!(
                    "Table {from} was renamed to {to} on the source. The target's table was not."
                ));
            }
            let is_shadow = self.is_beside_its_table(to);
            let spec = old.exactly(at).map(|it| it.clone().renamed(from, to));
            let is_exact = spec.is_some();

            let mut new = self.declare_with_keys_of(
                from,
                to,
                Declared { spec, is_shadow, ..old.clone() },
                text,
                at,
            )?;
            self.history.remove(from, at, was_selected);
            self.follow_parent(from, to, &[], is_exact, at)?;

            if is_set_aside {
                self.history.set_declared(from, at, Declared { is_set_aside, ..old });
            } else if was_selected {
                let before = old.spec.clone().unwrap_or_default();
                // The target's definition stays as it is, whatever the catalog shows.
                if !is_exact {
                    new = Declared {
                        spec: old.spec.map(|it| it.renamed(from, to)),
                        certainty: old.certainty,
                        ..new
                    };
                    self.history.set_declared(to, at, new.clone());
                }
                self.send_drop_if_set_aside(to, &displaced);
                self.send(Some((from, &before)), Some((to, &new.spec.unwrap_or_default())), false);
            } else if new.spec.is_some() || old != Declared::default() {
                self.send_arrival(to, &displaced, new, true, at)?;
            } else if self.is_selected(to) {
                self.history.remove(to, at, false);
                self.report("RENAME", "VIEW", to.clone());
            }
        }
        Ok(())
    }

    pub fn drop_table(&mut self, table: &TableName, at: BinlogPosition) {
        if !self.history.exists(table) {
            return;
        }
        let (Declared { spec, dropped_by, .. }, is_selected) =
            (self.declared(table), self.is_selected(table));

        if is_selected && self.follows_ddl {
            self.mark = self.mark.take().or(dropped_by);
            self.send(Some((table, &spec.unwrap_or_default())), None, false);
        } else if is_selected {
            self.notices
                .insert(format!("Table {table} was dropped on the source. The target's was not."));
        }
        self.history.remove(table, at, is_selected);

        // No copy has taken its place.
        if let Some(base) = shadowed_by(table)
            && self.send_drop_if_set_aside(&base, &self.declared(&base))
        {
            self.history.remove(&base, at, true);
        }
    }

    /// Names what no target is given.
    pub fn report(&mut self, operation: &str, kind: &str, name: TableName) {
        if self.follows_ddl && !name.table.starts_with(OWN_PREFIX) {
            self.changes.push(
                Unfollowed { operation: operation.to_owned(), kind: kind.to_owned(), name }.into(),
            );
        }
    }

    pub fn refuse_unless_followed(
        &self,
        table: &TableName,
        statement: &'static str,
    ) -> BinlogResult<()> {
        match self.is_selected(table) && !self.follows_ddl {
            true => Err(BinlogError::RowsNotLogged { statement, table: table.clone() }),
            false => Ok(()),
        }
    }

    fn declared(&self, table: &TableName) -> Declared {
        self.history.declared(table).cloned().unwrap_or_default()
    }

    /// The binlog lacks the engine that a table got by default, so its foreign keys are not to be
    /// trusted if that may be one which ignores them.
    fn if_keys_hold(
        &mut self,
        table: &TableName,
        spec: Option<Spec>,
    ) -> BinlogResult<Option<Spec>> {
        if spec.as_ref().is_none_or(|it| it.engine().is_some() || it.references().next().is_none())
        {
            return Ok(spec);
        }
        let client = &mut self.source.client;
        let usual = client.query_one("SELECT @@global.default_storage_engine", &[])?;
        let present = catalog::describe(client, table)?;

        let is_in_doubt = ignores_foreign_keys(usual.text(0))
            || present.is_some_and(|it| ignores_foreign_keys(&it.engine));
        Ok(spec.filter(|_| !is_in_doubt))
    }

    fn is_beside_its_table(&self, name: &TableName) -> bool {
        shadowed_by(name).is_some_and(|table| {
            self.history.exists(&table)
                || self.history.declared(&table).is_some_and(|it| it.is_set_aside)
        })
    }

    fn declare(
        &mut self,
        table: &TableName,
        new: Declared,
        text: &Text,
        at: BinlogPosition,
    ) -> BinlogResult<Declared> {
        self.declare_with_keys_of(table, table, new, text, at)
    }

    /// Remembers `new` for a table that was called `old_name`. If that has no definition, it gets the
    /// catalog's, and the table's foreign keys may then be in doubt.
    fn declare_with_keys_of(
        &mut self,
        old_name: &TableName,
        table: &TableName,
        new: Declared,
        text: &Text,
        at: BinlogPosition,
    ) -> BinlogResult<Declared> {
        let mut new =
            Declared { certainty: Certainty::Exact, is_set_aside: false, dropped_by: None, ..new };

        if let Some(spec) = &new.spec {
            self.history.describe(&mut self.source, table, at, spec)?;
        } else {
            let keys = KeyChange::of(text.tokens(), table);
            let keeps_keys = keys.is_none() && old_name == table && self.history.exists(table);

            if !(keeps_keys && self.history.describe_columns(&mut self.source, table, at)?) {
                let mut parents = keys.unwrap_or_default().parents;
                parents.extend(self.history.parents(old_name));
                self.history.describe_keys(&mut self.source, table, at, &parents)?;
            }
            let (found, old) =
                (Spec::find(&mut self.source.client, table)?, self.declared(old_name));
            let end = Files::list(&mut self.source.client, self.source.numbering)?.end();

            new.spec = found.map(|it| it.in_place_of(&old.spec.unwrap_or_default()));
            new.certainty = Certainty::Sent(Csn::Binlog(end));
        }
        self.history.set_declared(table, at, new.clone());
        Ok(new)
    }

    /// The keys of other tables follow a parent that is renamed, or whose columns are.
    fn follow_parent(
        &mut self,
        from: &TableName,
        to: &TableName,
        columns: &[(String, String)],
        is_exact: bool,
        at: BinlogPosition,
    ) -> BinlogResult<()> {
        if from == to && columns.is_empty() && is_exact {
            return Ok(());
        }
        for child in self.history.referrers(from).into_iter().filter(|child| child != to) {
            let mut declared = self.declared(&child);

            match declared.exactly(at).cloned() {
                Some(mut spec) if !declared.is_set_aside => {
                    spec.follow_parent(from, to, columns);
                    self.history.describe(&mut self.source, &child, at, &spec)?;
                    declared.spec = Some(spec);
                    self.history.set_declared(&child, at, declared);
                }
                Some(_) => {}
                None if from == to && columns.is_empty() => {}
                None => self.history.describe_keys(
                    &mut self.source,
                    &child,
                    at,
                    std::slice::from_ref(to),
                )?,
            }
        }
        Ok(())
    }

    /// A table that the target has not had has come by a name, which `displaced` had last.
    fn send_arrival(
        &mut self,
        table: &TableName,
        displaced: &Declared,
        mut new: Declared,
        has_rows: bool,
        at: BinlogPosition,
    ) -> BinlogResult<()> {
        if !self.follows_ddl || !self.is_selected(table) {
            return Ok(());
        }
        let mut spec =
            new.spec.take().ok_or_else(|| BinlogError::DefinitionUnknown(table.clone()))?;
        let before = displaced.in_target(at).filter(|_| displaced.is_set_aside);
        let is_unlogged = has_rows || displaced.is_set_aside || new.certainty != Certainty::Exact;

        if let Some(before) = before {
            spec = spec.in_place_of(before);
        }
        self.send(before.map(|it| (table, it)), Some((table, &spec)), is_unlogged);
        self.history.set_declared(table, at, Declared { spec: Some(spec), rewritten: None, ..new });
        Ok(())
    }

    /// Returns whether it was.
    fn send_drop_if_set_aside(&mut self, table: &TableName, declared: &Declared) -> bool {
        if declared.is_set_aside {
            self.send(Some((table, &declared.spec.clone().unwrap_or_default())), None, false);
        }
        declared.is_set_aside
    }

    fn send(&mut self, before: Option<Named<'_>>, after: Option<Named<'_>>, is_unlogged: bool) {
        let is_ours =
            before.iter().chain(&after).any(|(name, _)| name.table.starts_with(OWN_PREFIX));

        if self.follows_ddl && !is_ours && (before != after || is_unlogged) {
            self.changes.push(SchemaChange::from(shape::change(before, after, is_unlogged)));
        }
    }
}
