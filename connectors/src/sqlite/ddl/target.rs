//! The statements that make a change of schema in a target, inside Replicat's transaction.
//!
//! Only what differs between the two definitions is touched. Columns keep their old names until
//! the end, when SQLite itself carries the new ones into indexes, triggers and views.

use ogg_core::ddl::{
    ColumnDefault, ColumnShape, Part, PartKind, RowEffect, TableChange, TableShape,
};
use ogg_core::names::{TableName, quoted};
use ogg_core::schema::{DataType, Derivation};
use rusqlite::Connection;
use serde::Deserialize;

use super::definition::Frame;
use super::rebuild::{Draft, DraftColumn};
use crate::Result;
use crate::schema::{ChangePlan, IndexNames, TableOutline, TargetChange};
use crate::sqlite::catalog::{LazySchema, Stored, Table};
use crate::sqlite::database::is_main;
use crate::sqlite::error::SqliteError;
use crate::sqlite::schema::outline::{NAME_BYTES_MAX, declaration};
use crate::sqlite::sql_text::{Fragment, listed};

struct Planner<'a> {
    connection: &'a Connection,
    /// The definitions have this engine's own texts.
    is_native: bool,
    is_reloaded: bool,
    plan: ChangePlan,
    dropped_indexes: Vec<String>,
}

pub fn plan(
    connection: &Connection,
    schema: &mut LazySchema,
    order: &TargetChange,
) -> Result<ChangePlan> {
    let Some(change) = order.change.table() else { return Ok(ChangePlan::default()) };

    if let Some(elsewhere) = change.shapes().find(|it| !is_main(&it.name)) {
        return Err(SqliteError::OtherSchema(elsewhere.name.clone()).into());
    }
    let mut planner = Planner {
        connection,
        is_native: order.same_engine && change.shapes().all(|it| !it.native.is_null()),
        is_reloaded: order.is_reloaded,
        plan: ChangePlan::default(),
        dropped_indexes: Vec::new(),
    };
    match (&change.before, &change.after) {
        (Some(old), Some(new)) if old != new => {
            let stored = schema.table(connection, &old.name)?;
            let stored = stored.ok_or_else(|| SqliteError::NoTable(old.name.clone()))?;
            planner.alter(change, old, new, stored)?;
        }
        (None, Some(new)) => planner.create(new),
        (Some(old), None) => {
            planner.push(format!("DROP TABLE IF EXISTS {}", quoted(&old.name.table)))
        }
        _ => {}
    }
    Ok(planner.plan)
}

impl Planner<'_> {
    fn push(&mut self, sql: String) {
        self.plan.statements.push(sql);
    }

    /// Another engine's column that is not logged is left out.
    fn has(&self, column: &ColumnShape) -> bool {
        self.is_native || column.derivation != Derivation::GeneratedUnlogged
    }

    fn declaration(&self, column: &ColumnShape) -> String {
        match column.native_type.as_str().filter(|_| self.is_native) {
            Some(sql) if column.outline.nullable => {
                Fragment::new(sql).without(["NOT", "NULL"]).text()
            }
            Some(sql) => sql.to_owned(),
            None => declaration(&column.outline),
        }
    }

    /// `name` gives a column's name by its id.
    fn frame<'s>(&self, table: &'s TableShape, name: impl Fn(u32) -> Option<&'s str>) -> Frame {
        if self.is_native {
            return Frame::deserialize(&table.native).unwrap_or_default();
        }
        let key = table.parts.iter().filter(|it| it.kind == PartKind::PrimaryKey && it.is_plain);
        let key = key.map(|it| {
            format!(
                "PRIMARY KEY ({})",
                listed(it.columns.iter().filter_map(|&id| name(id)).map(quoted))
            )
        });
        Frame { constraints: key.collect(), options: String::new() }
    }

    fn create(&mut self, table: &TableShape) {
        let columns = table.columns.iter().filter(|it| self.has(it));
        let columns = columns.map(|it| DraftColumn {
            name: it.name().to_owned(),
            declaration: self.declaration(it),
            value: None,
        });
        let frame = self.frame(table, |id| table.column(id).map(ColumnShape::name));

        self.push(Draft { columns: columns.collect(), frame }.create_sql(&table.name.table));
        self.create_indexes(table, &Vec::from_iter(&table.parts));
    }

    fn alter(
        &mut self,
        change: &TableChange,
        before: &TableShape,
        after: &TableShape,
        stored: &Stored,
    ) -> Result<()> {
        let table = Table::inspect(self.connection, stored)?;
        let (name, mut draft) = (quoted(&stored.name), Draft::of(stored, &table));
        self.drop_indexes(change, before, stored, &table);

        let mut renames = Vec::new();
        let mut is_rebuilt = self.edit_columns(change, &mut draft, &mut renames);
        let mut additions = Vec::new();

        for added in
            change.added_columns().into_iter().filter(|it| self.has(it)).collect::<Vec<_>>()
        {
            let mut column = DraftColumn {
                name: added.name().to_owned(),
                declaration: self.declaration(added),
                value: None,
            };
            is_rebuilt |= !self.fill(change, added, &mut column);
            additions.push(column);
        }
        // Until the renames, a column that was there goes by its old name.
        let name_of = |id| before.column(id).or(after.column(id)).map(ColumnShape::name);
        let (old_frame, frame) = (self.frame(before, name_of), self.frame(after, name_of));

        if old_frame != frame {
            match self.is_native {
                true => draft.frame = frame,
                false => {
                    draft.frame.constraints.retain(|it| !Fragment::new(it).has_keyword("PRIMARY"));
                    draft.frame.constraints.extend(frame.constraints);
                }
            }
            is_rebuilt = true;
        }
        if is_rebuilt {
            for mut column in additions.drain(..) {
                if renames.iter().any(|(from, _)| column.name.eq_ignore_ascii_case(from)) {
                    let provisional = format!("_opengg_added_{}", draft.columns.len());
                    renames.push((
                        provisional.clone(),
                        std::mem::replace(&mut column.name, provisional),
                    ));
                }
                draft.columns.push(column);
            }
            self.put_in_order(&mut draft, before, after);
            self.plan.statements.extend(draft.rebuild(stored, &self.dropped_indexes));
        }
        self.rename_columns(&name, &renames);

        for column in additions {
            self.push(
                format!(
                    "ALTER TABLE {name} ADD COLUMN {} {}",
                    quoted(&column.name),
                    column.declaration
                )
                .trim_end()
                .to_owned(),
            );
        }
        if !stored.name.eq_ignore_ascii_case(&after.name.table) {
            self.push(format!("ALTER TABLE {name} RENAME TO {}", quoted(&after.name.table)));
        }
        self.create_indexes(after, &change.added_parts());
        Ok(())
    }

    /// Returns whether the table must be rebuilt.
    fn edit_columns(
        &mut self,
        change: &TableChange,
        draft: &mut Draft,
        renames: &mut Vec<(String, String)>,
    ) -> bool {
        let mut is_rebuilt = false;

        for dropped in change.dropped_columns() {
            is_rebuilt |=
                draft.position(dropped.name()).map(|at| draft.columns.remove(at)).is_some();
        }
        for (old, new) in change.changed_columns() {
            let Some(at) = draft.position(old.name()) else { continue };
            let (was, is) = (self.declaration(old), self.declaration(new));

            if was != is {
                // Numbers and their text are not written alike.
                self.plan.needs_reload |=
                    !self.is_native && was.split(' ').next() != is.split(' ').next();
                (draft.columns[at].declaration, is_rebuilt) = (is, true);
            }
            renames.extend(
                (old.name() != new.name())
                    .then(|| (draft.columns[at].name.clone(), new.name().to_owned())),
            );
        }
        is_rebuilt
    }

    /// Says what the rows get in an added column. Returns whether ADD COLUMN would give them that.
    fn fill(
        &mut self,
        change: &TableChange,
        added: &ColumnShape,
        column: &mut DraftColumn,
    ) -> bool {
        use DataType::*;

        if self.is_native {
            return change.rows != RowEffect::Unlogged;
        }
        let is_exact = matches!(
            added.outline.data_type,
            Boolean | Integer | Text { padded: false, .. } | Date | Uuid
        );
        self.plan.needs_reload |= added.fill.is_some() && !is_exact;

        match (&added.fill, &added.outline.default) {
            (Some(fill), Some(ColumnDefault::Value(default))) if fill == default => true,
            (None, None) if added.outline.nullable => true,
            (None, _) if self.is_reloaded || !added.outline.nullable => false,
            (fill, _) => {
                column.value = Some(
                    fill.as_ref()
                        .map_or("NULL".to_owned(), |it| format!("'{}'", it.replace('\'', "''"))),
                );
                false
            }
        }
    }

    /// As the source has them, and then the target's own.
    fn put_in_order(&self, draft: &mut Draft, before: &TableShape, after: &TableShape) {
        let names = Vec::from_iter(
            after.columns.iter().map(|it| before.column(it.id).unwrap_or(it).name()),
        );
        draft.columns.sort_by_key(|column| {
            names.iter().position(|it| it.eq_ignore_ascii_case(&column.name)).unwrap_or(usize::MAX)
        });
    }

    /// Names that pass between columns go by way of others.
    fn rename_columns(&mut self, table: &str, renames: &[(String, String)]) {
        let mut last_steps = Vec::new();
        let sql = |from: &str, to: &str| {
            format!("ALTER TABLE {table} RENAME COLUMN {} TO {}", quoted(from), quoted(to))
        };

        for (number, (from, to)) in renames.iter().enumerate() {
            if renames.iter().any(|(other, _)| other.eq_ignore_ascii_case(to)) {
                let provisional = format!("_opengg_renamed_{number}");
                self.push(sql(from, &provisional));
                last_steps.push(sql(&provisional, to));
            } else {
                self.push(sql(from, to));
            }
        }
        self.plan.statements.extend(last_steps);
    }

    /// Another engine's index has another name here, and is known by its columns.
    fn drop_indexes(
        &mut self,
        change: &TableChange,
        before: &TableShape,
        stored: &Stored,
        table: &Table,
    ) {
        for part in
            change.dropped_parts().into_iter().filter(|it| self.is_index(it)).collect::<Vec<_>>()
        {
            let wanted = Vec::from_iter(
                part.columns.iter().map(|&id| before.column(id).map(|it| it.name().to_lowercase())),
            );

            let alike = table.indexes.iter().filter(|index| {
                let columns = index
                    .terms
                    .iter()
                    .map(|it| it.column.map(|at| table.columns[at].column.name.to_lowercase()));
                let is_alike = index.unique == (part.kind == PartKind::Unique)
                    && columns.eq(wanted.iter().cloned());

                stored.indexes.iter().any(|it| it.name == index.name)
                    && !self.dropped_indexes.contains(&index.name)
                    && if self.is_native { index.name == part.name } else { is_alike }
            });
            let found = alike.min_by_key(|index| !index.name.ends_with(&part.name));
            self.dropped_indexes.extend(found.map(|index| index.name.clone()));
        }
        for index in &stored.indexes {
            let is_lost = change
                .dropped_columns()
                .iter()
                .any(|it| Fragment::new(&index.sql).list_onward().mentions(it.name()));

            if is_lost && !index.is_ours() && !self.dropped_indexes.contains(&index.name) {
                self.dropped_indexes.push(index.name.clone());
            }
        }
        self.plan
            .statements
            .extend(self.dropped_indexes.iter().map(|it| format!("DROP INDEX {}", quoted(it))));
    }

    /// Whether CREATE INDEX makes it here.
    fn is_index(&self, part: &Part) -> bool {
        match self.is_native {
            true => part.native.is_string(),
            false => part.is_plain && matches!(part.kind, PartKind::Unique | PartKind::Index),
        }
    }

    fn create_indexes(&mut self, table: &TableShape, parts: &[&Part]) {
        let outline = TableOutline::of(table);
        let mut names = IndexNames::new(std::slice::from_ref(&outline), NAME_BYTES_MAX);

        for part in parts.iter().filter(|it| self.is_index(it)).collect::<Vec<_>>() {
            let is_taken = |name: &TableName| {
                let query = "SELECT 1 FROM main.sqlite_master WHERE name = ? COLLATE NOCASE";
                !self.dropped_indexes.contains(&name.table)
                    && self
                        .connection
                        .prepare_cached(query)
                        .and_then(|mut it| it.exists([&name.table]))
                        .unwrap_or(false)
            };
            let (name, terms) = match (
                part.native.as_str(),
                outline.indexes.iter().find(|it| it.name == part.name),
            ) {
                (Some(terms), _) if self.is_native => {
                    // The source may have moved the name from another table, whose change is yet to come.
                    if is_taken(&TableName::new("", &part.name)) {
                        self.plan.statements.push(format!("DROP INDEX {}", quoted(&part.name)));
                    }
                    (part.name.clone(), terms.to_owned())
                }
                (_, Some(index)) => (
                    names.choose(&outline, index, is_taken).table,
                    format!("({})", outline.column_list(index)),
                ),
                (_, None) => continue,
            };
            let unique = if part.kind == PartKind::Index { "" } else { "UNIQUE " };
            self.push(format!(
                "CREATE {unique}INDEX {} ON {} {terms}",
                quoted(&name),
                quoted(&table.name.table)
            ));
        }
    }
}
