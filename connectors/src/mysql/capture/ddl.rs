//! What a logged statement means for capture.
//!
//! TRUNCATE is captured. A change of shape is noted, and the rows after it bring their own
//! description. A statement that changes a captured table's rows without logging them is refused.

use std::collections::BTreeSet;

use ogg_core::names::TableName;
use ogg_core::position::BinlogPosition;

use super::columns::Columns;
use super::error::{BinlogError, BinlogResult};
use super::event::Query;
use super::history::State;
use super::source::Text;
use super::statement::{KeyChange, Statement};
use super::tables::Tables;
use crate::checkpoint_table::MARKER_COLUMN;
use crate::mysql::admin::listing::shadowed_by;

const PROGRAMS: &str = "
    SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'VIEW';
    SELECT event_object_schema, event_object_table FROM information_schema.triggers;
    SELECT routine_schema, routine_name FROM information_schema.routines";

impl Tables {
    /// Returns whether a table may have changed its shape or name.
    pub fn follow(&mut self, query: &Query<'_>, at: BinlogPosition) -> BinlogResult<bool> {
        let text = self.source.text_of(query)?;

        match Statement::parse(text.tokens()) {
            Statement::Harmless => return Ok(false),
            Statement::Program => {
                self.programs = None;
                return Ok(false);
            }
            Statement::Data { targets, mentions } => {
                return self.refuse_data(targets, &mentions).map(|()| false);
            }
            // A temporary table may hide the one of that name, and is logged only as statements.
            Statement::Truncate(table) if query.uses_temporary_table => {
                return self.refuse_data(vec![table], &[]).map(|()| false);
            }
            Statement::Truncate(table) => {
                self.truncated = Some(table).filter(|table| self.is_selected(table));
                return Ok(false);
            }
            Statement::Create { .. } if text.sql.contains(MARKER_COLUMN) => {}
            Statement::Create { table, has_rows: true, .. } if self.is_selected(&table) => {
                return Err(BinlogError::StatementLogged(table));
            }
            Statement::Create { table, replaces, .. } => {
                self.create(&table, replaces, &text, at)?
            }
            Statement::Alter { table, changes_rows, exchanged } => {
                for table in exchanged.iter().chain([&table]).filter(|_| changes_rows) {
                    self.refuse_if_selected(table, "ALTER TABLE")?;
                }
                let columns = self.altered_columns(&table, &text);
                self.declare(&table, columns, at)?;
                self.alter(&table, &text, at)?;
            }
            Statement::Rename(moves) => self.rename(&moves, &text, at)?,
            Statement::Drop(tables) => tables.iter().for_each(|table| self.drop_table(table, at)),
            Statement::DropSchema(schema) => {
                self.history.tables_in(&schema).iter().for_each(|table| self.drop_table(table, at));
            }
        }
        Ok(true)
    }

    /// For a statement from before the start, which has had any effect on shapes and names.
    pub fn refuse_if_data(&mut self, query: &Query<'_>) -> BinlogResult<()> {
        match Statement::parse(self.source.text_of(query)?.tokens()) {
            Statement::Data { targets, mentions } => self.refuse_data(targets, &mentions),
            _ => Ok(()),
        }
    }

    fn refuse_if_selected(&self, table: &TableName, statement: &'static str) -> BinlogResult<()> {
        match self.is_selected(table) {
            true => Err(BinlogError::RowsNotLogged { statement, table: table.clone() }),
            false => Ok(()),
        }
    }

    fn altered_columns(&self, table: &TableName, text: &Text) -> Columns {
        let unknown = Columns::default();
        let before = self.history.columns(table).unwrap_or(&unknown);
        before.altered(text.tokens(), self.source.client.flavor)
    }

    /// The copy of an online schema change may be rewritten, until it is given the table's name.
    fn declare(
        &mut self,
        table: &TableName,
        columns: Columns,
        at: BinlogPosition,
    ) -> BinlogResult<()> {
        if let Some(columns) = columns.rewritten.clone().filter(|_| self.is_selected(table)) {
            return Err(BinlogError::ValuesNotLogged { table: table.clone(), columns });
        }
        if self.watches_columns(table) {
            self.history.set_columns(table, at, Some(columns));
        }
        Ok(())
    }

    /// A view, a trigger or a function can lead to any table.
    fn refuse_data(&mut self, targets: Vec<TableName>, mentions: &[TableName]) -> BinlogResult<()> {
        // Any word of the statement may have been taken for a table.
        let (real, unknown): (Vec<_>, _) = targets.iter().partition(|it| self.history.exists(it));
        let is_only_target = real.is_empty();
        let mut suspects = real.into_iter().chain(unknown.into_iter().filter(|_| is_only_target));

        if let Some(table) = suspects.find(|table| self.matters(table)) {
            return Err(BinlogError::StatementLogged(table.clone()));
        }
        if self.programs.is_none() {
            let rows = self.source.client.execute(PROGRAMS)?;
            let names = rows.iter().map(|row| folded(&TableName::new(row.text(0), row.text(1))));
            self.programs = Some(BTreeSet::from_iter(names));
        }
        let is_program =
            |name: &&TableName| self.programs.iter().any(|all| all.contains(&folded(name)));
        mentions
            .iter()
            .find(is_program)
            .map_or(Ok(()), |name| Err(BinlogError::StatementLogged(name.clone())))
    }

    /// The target still has the rows of any table that had the name before.
    fn create(
        &mut self,
        table: &TableName,
        replaces: bool,
        text: &Text,
        at: BinlogPosition,
    ) -> BinlogResult<()> {
        if self.history.state(table).is_some_and(|state| replaces || *state == State::Gone) {
            self.refuse_if_selected(table, "Replacing the table with a new one")?;
        }
        let is_new = replaces || !self.history.exists(table);

        if is_new {
            let like = |other: &TableName| self.history.columns(other);
            let columns = Columns::created(text.tokens(), self.source.client.flavor, like);
            self.declare(table, columns, at)?;
        }
        match KeyChange::of(text.tokens(), table) {
            Some(keys) => self.history.describe_keys(&mut self.source, table, at, &keys.parents),
            None if !is_new => Ok(()),
            None => {
                self.history.set(table, at, State::Undescribed);
                self.alter(table, text, at)
            }
        }
    }

    fn alter(&mut self, table: &TableName, text: &Text, at: BinlogPosition) -> BinlogResult<()> {
        let keys = KeyChange::of(text.tokens(), table);
        let is_unneeded = self.history.get(table).is_none() && !self.matters(table);

        if keys.is_none()
            && (is_unneeded || self.history.describe_columns(&mut self.source, table, at)?)
        {
            return Ok(());
        }
        self.history.describe_keys(
            &mut self.source,
            table,
            at,
            &keys.unwrap_or_default().parents,
        )?;
        self.describe_children(table, table, at)
    }

    /// Their keys follow a parent that is renamed, or whose columns are.
    fn describe_children(
        &mut self,
        old_name: &TableName,
        new_name: &TableName,
        at: BinlogPosition,
    ) -> BinlogResult<()> {
        let children = self.history.children(old_name).into_iter();

        for child in BTreeSet::from_iter(children.map(|(child, _)| child.table.name.clone())) {
            let parents = std::slice::from_ref(new_name);
            self.history.describe_keys(&mut self.source, &child, at, parents)?;
        }
        Ok(())
    }

    /// Capture follows names. An online schema change gives its table's name to a copy of its rows.
    fn rename(
        &mut self,
        moves: &[(TableName, TableName)],
        text: &Text,
        at: BinlogPosition,
    ) -> BinlogResult<()> {
        for (from, to) in moves {
            let is_copy = shadowed_by(from).as_ref() == Some(to);
            let is_set_aside = shadowed_by(to).as_ref() == Some(from);
            let is_mere_rename = self.is_selected(from) && self.history.state(to).is_none();

            if !(is_copy || is_set_aside || is_mere_rename) {
                self.refuse_if_selected(to, "Giving its name to another table")?;
            }
            if self.is_selected(from) && !(is_copy || is_set_aside) {
                self.notices.insert(format!(
                    "Table {from} was renamed to {to} on the source. The target's table was not."
                ));
            }
            let old_keys =
                self.history.get(from).iter().flat_map(|it| &it.keys).collect::<Vec<_>>();
            let mut parents = KeyChange::of(text.tokens(), to).unwrap_or_default().parents;
            parents.extend(old_keys.iter().map(|key| key.parent.clone()));

            let columns = self.altered_columns(from, text);
            self.history.remove(from, at, self.is_selected(from));
            self.declare(to, columns, at)?;
            self.history.describe_keys(&mut self.source, to, at, &parents)?;
            self.describe_children(from, to, at)?;
        }
        Ok(())
    }

    fn drop_table(&mut self, table: &TableName, at: BinlogPosition) {
        if self.history.exists(table) {
            if self.is_selected(table) {
                let notice =
                    format!("Table {table} was dropped on the source. The target's was not.");
                self.notices.insert(notice);
            }
            self.history.remove(table, at, self.is_selected(table));
        }
    }
}

/// The names of routines never have a letter case.
fn folded(name: &TableName) -> TableName {
    TableName::new(name.schema.to_lowercase(), name.table.to_lowercase())
}
