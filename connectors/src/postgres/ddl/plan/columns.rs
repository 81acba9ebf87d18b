//! A table's columns: their types, defaults and sequences, and the values of the rows from before.

use std::mem::discriminant;

use ogg_core::ddl::{ColumnShape, TableChange, TableShape};
use ogg_core::names::{TableName, quoted, quoted_if_needed};
use ogg_core::schema::{DataType, Derivation};

use super::{Planner, reach};
use crate::Problem;
use crate::checkpoint_table::qualified;
use crate::postgres::ddl::definition::{ColumnDefinition, Definition};
use crate::postgres::ddl::native::{NativeDefault, NativeTable, NativeType};
use crate::postgres::error::{PgError, PgResult};
use crate::postgres::schema::outlined::{column_default, column_type, numbering};
use crate::postgres::sql_text::literal;
use crate::postgres::trust::{Code, Trust};

/// The table whose columns change.
struct Altered<'a> {
    name: &'a TableName,
    /// The columns of a partition can only be changed through the top of its tree.
    top: &'a TableName,
    native: &'a NativeTable,
    /// The target has it partitioned. A child by INHERITS has changes of its own, and a partition has none.
    is_partitioned: bool,
    /// The source's statement has left the tables below it as they were, or they tell of that themselves.
    is_alone: bool,
}

fn alter(table: &TableName, column: &str, clause: &str) -> String {
    alter_in(table, false, column, clause)
}

fn alter_in(table: &TableName, is_alone: bool, column: &str, clause: &str) -> String {
    format!("ALTER TABLE {} ALTER COLUMN {} {clause}", reach(table, is_alone), quoted(column))
}

fn when_generated(identity: &str) -> &'static str {
    if identity == "a" { "ALWAYS" } else { "BY DEFAULT" }
}

impl Planner<'_> {
    /// Without its expression, a generated column is only of use if its values come.
    pub(super) fn wanted_columns<'c>(
        &self,
        columns: impl Iterator<Item = &'c ColumnShape>,
    ) -> Vec<&'c ColumnShape> {
        let is_wanted = |column: &&ColumnShape| {
            column.derivation != Derivation::GeneratedUnlogged
                || !self.own_default(column).generated.is_empty()
        };
        columns.filter(is_wanted).collect()
    }

    pub(super) fn alter_columns(
        &mut self,
        change: &TableChange,
        found: &Definition,
        (shape, native): (&TableShape, &NativeTable),
    ) -> PgResult<()> {
        let (name, is_partitioned) = (&shape.name, found.partition_key.is_some());
        let table = Altered {
            name,
            top: found.ancestors.last().unwrap_or(name),
            native,
            is_partitioned,
            is_alone: !is_partitioned || (shape.partitioned && change.partitions.is_empty()),
        };
        let (dropped, changed) = (change.dropped_columns(), change.changed_columns());
        let top = qualified(table.top);

        // A child by INHERITS may keep the column, and has a change of its own if it does not.
        let only = if !is_partitioned && table.top == name { "ONLY " } else { "" };

        // What stands on a column has gone from the source too.
        for column in dropped.iter().rev().filter(|it| found.column_named(it.name()).is_some()) {
            self.run(format!(
                "ALTER TABLE {only}{top} DROP COLUMN IF EXISTS {} CASCADE",
                quoted(column.name())
            ));
        }
        let renamed = changed.iter().map(|(before, after)| (before.name(), after.name()));
        let is_done =
            |from, to| found.column_named(from).is_none() && found.column_named(to).is_some();
        self.rename_columns(
            &top,
            renamed.filter(|&(from, to)| from != to && !is_done(from, to)).collect(),
        );

        for (before, after) in &changed {
            if let Some(present) =
                found.column_named(before.name()).or(found.column_named(after.name()))
            {
                self.alter_column(&table, present, before, after)?;
            }
        }
        for column in self.wanted_columns(change.added_columns().into_iter()) {
            let is_replaced = dropped.iter().any(|it| it.name() == column.name());

            if is_replaced || !found.column_named(column.name()).is_some_and(|it| it.inherited) {
                self.add_column(&table, column)?;
            } else if self.has_plain_values(column) {
                self.set_default(name, !is_partitioned, column)?;
            }
        }
        Ok(())
    }

    /// Other engines let columns swap their names in one statement.
    fn rename_columns(&mut self, table: &str, renamed: Vec<(&str, &str)>) {
        let is_tangled = renamed.iter().any(|(_, to)| renamed.iter().any(|(from, _)| from == to));
        let mut rename = |from: &str, to: &str| {
            self.run(format!(
                "ALTER TABLE {table} RENAME COLUMN {} TO {}",
                quoted(from),
                quoted(to)
            ));
        };
        let aside = |at| format!("opengg_renamed_{at}");

        for (at, (from, _)) in renamed.iter().enumerate().filter(|_| is_tangled) {
            rename(from, &aside(at));
        }
        for (at, (from, to)) in renamed.iter().enumerate() {
            if is_tangled { rename(&aside(at), to) } else { rename(from, to) }
        }
    }

    fn add_column(&mut self, table: &Altered, column: &ColumnShape) -> PgResult<()> {
        let fill = column.fill.as_deref().map_or("NULL".to_owned(), literal);
        let definition = self.column_definition(table.top, column, Some(fill), table.native)?;
        self.run(format!("ALTER TABLE {} ADD COLUMN {definition}", qualified(table.top)));

        if self.has_plain_values(column) {
            self.set_default(table.top, !table.is_partitioned && table.top == table.name, column)?;
        }
        self.number_rows(table.top, column)
    }

    fn alter_column(
        &mut self,
        table: &Altered,
        present: &ColumnDefinition,
        before: &ColumnShape,
        after: &ColumnShape,
    ) -> PgResult<()> {
        let (old, new) = (self.own_default(before), self.own_default(after));
        let clause = |clause: &str| alter(table.name, after.name(), clause);
        let stops_counting = before.outline.counts && !after.outline.counts;

        if !present.identity.is_empty()
            && new.identity.is_empty()
            && (stops_counting || !old.identity.is_empty())
        {
            self.run(clause("DROP IDENTITY"));
        }
        if !present.generated.is_empty()
            && after.derivation.is_none()
            && !before.derivation.is_none()
        {
            self.run(alter(table.top, after.name(), "DROP EXPRESSION"));
        }
        let has_new_type = !before.has_type_of(after);
        let is_retyped = has_new_type && self.retype(table, present, before, after)?;

        if before.outline.nullable != after.outline.nullable {
            self.set_nullable(table, after);
        }
        // A change of type has taken the default from the tables below too.
        let lacks_default = is_retyped || (has_new_type && present.inherited);
        let is_alone = table.is_alone && !(table.is_partitioned && lacks_default);
        let has_new_default = old.sql != new.sql || before.outline.default != after.outline.default;

        match (&new.sql, &new.sequence, &present.sequence) {
            (Some(sql), ..) if !new.generated.is_empty() => {
                if has_new_default && !is_retyped {
                    let set = format!("SET EXPRESSION AS ({})", self.renamer.sql(sql));
                    self.run(alter_in(table.name, is_alone, after.name(), &set));
                }
            }
            _ if !new.identity.is_empty() && present.identity.is_empty() => {
                self.run(alter_in(table.name, !table.is_partitioned, after.name(), "DROP DEFAULT"));
                self.run(clause(&format!("ADD {}", self.identity(table.name, &new))));
            }
            (_, Some(sequence), Some(own)) if !new.identity.is_empty() => {
                let earlier = old.sequence.map(|it| it.options).unwrap_or_default();
                let options = self.changed_options(&own.name, &earlier, &sequence.options)?;
                let renamed = TableName::new(&table.name.schema, &sequence.name.table);

                self.run(clause(&format!("SET GENERATED {}", when_generated(&new.identity))));
                self.rename(
                    "SEQUENCE",
                    &TableName::new(&renamed.schema, &own.name.table),
                    &renamed,
                )?;
                if !options.is_empty() {
                    self.run(format!("ALTER SEQUENCE {} {options}", qualified(&renamed)));
                }
            }
            _ => {
                let is_numbered =
                    after.outline.counts && present.sequence.is_some() && !self.same_engine;

                if (has_new_default || lacks_default || stops_counting) && !is_numbered {
                    self.set_default(table.name, is_alone, after)?;
                }
                if present.sequence.is_none() && !before.outline.counts {
                    self.number_rows(table.name, after)?;
                }
            }
        }
        Ok(())
    }

    /// Before version 18, a partitioned table's NOT NULL is always its partitions' too.
    fn set_nullable(&mut self, table: &Altered, column: &ColumnShape) {
        let (name, is_named) = (column.name(), self.names_not_nulls());
        let is_own = table.native.own_not_nulls.contains(&column.id) && !table.is_partitioned;

        self.run(if column.outline.nullable {
            let is_alone = table.is_alone && (is_named || !table.is_partitioned);
            alter_in(table.name, is_alone, name, "DROP NOT NULL")
        } else if is_own && is_named {
            format!(
                "ALTER TABLE {} ADD NOT NULL {} NO INHERIT",
                qualified(table.name),
                quoted(name)
            )
        } else {
            alter_in(table.name, is_own, name, "SET NOT NULL")
        });
    }

    /// Whether NOT NULL is a constraint like any other in the target.
    fn names_not_nulls(&self) -> bool {
        self.client.major_version >= 18
    }

    /// False if the target's column has the type already.
    fn retype(
        &mut self,
        table: &Altered,
        present: &ColumnDefinition,
        before: &ColumnShape,
        after: &ColumnShape,
    ) -> PgResult<bool> {
        let NativeType { sql, collation } = self.type_of(table.name, after)?;
        let is_done =
            present.inherited && (&present.type_sql, &present.collation) == (&sql, &collation);
        let wanted = NativeType { sql: sql.clone(), collation: collation.clone() };

        if is_done || self.type_of(table.name, before).is_ok_and(|earlier| earlier == wanted) {
            return Ok(false);
        }
        // Casts are not followed, so the source cannot tell which ones the target would run.
        let code =
            [Code::of_type(self.client, &present.type_sql)?, Code::of_type(self.client, &sql)?];
        Trust::of(self.client)?.require(table.name, code.iter().flatten())?;

        let name = quoted(after.name());
        let is_alike =
            discriminant(&before.outline.data_type) == discriminant(&after.outline.data_type);

        // Any type has a way to any other through text.
        let using = if !present.generated.is_empty() {
            String::new()
        } else if self.same_engine && !(self.is_reloaded || table.native.is_empty) {
            format!(" USING {name}::{sql}")
        } else if is_alike
            && !self.same_engine
            && after.outline.range.is_some() == before.outline.range.is_some()
        {
            String::new()
        } else {
            self.plan.needs_reload |= !self.same_engine;
            format!(" USING {name}::text::{sql}")
        };
        // A table below may have a default where this one has none.
        if present.identity.is_empty()
            && present.generated.is_empty()
            && (self.same_engine || present.sequence.is_none())
        {
            self.run(alter(table.name, after.name(), "DROP DEFAULT"));
        }
        let collation = collation.map(|it| format!(" COLLATE {it}")).unwrap_or_default();
        self.run(alter(table.top, after.name(), &format!("TYPE {sql}{collation}{using}")));
        Ok(true)
    }

    /// `fill` takes the place of its default.
    pub(super) fn column_definition(
        &mut self,
        table: &TableName,
        column: &ColumnShape,
        fill: Option<String>,
        native: &NativeTable,
    ) -> PgResult<String> {
        let (NativeType { sql, collation }, own) =
            (self.type_of(table, column)?, self.own_default(column));
        let mut definition = format!("{} {sql}", quoted(column.name()));

        definition.extend(collation.map(|collation| format!(" COLLATE {collation}")));

        if !column.outline.nullable {
            let is_own = native.own_not_nulls.contains(&column.id) && self.names_not_nulls();
            definition += if is_own { " NOT NULL NO INHERIT" } else { " NOT NULL" };
        }

        let clause = match &own.sql {
            Some(sql) if !own.generated.is_empty() => {
                let storage = if own.generated == "v" { "VIRTUAL" } else { "STORED" };
                Some(format!("GENERATED ALWAYS AS ({}) {storage}", self.renamer.sql(sql)))
            }
            _ if !own.identity.is_empty() => Some(self.identity(table, &own)),
            _ if fill.is_some() => fill.map(|fill| format!("DEFAULT {fill}")),
            _ => self.default_of(table, column)?.map(|sql| format!("DEFAULT {sql}")),
        };
        definition.extend(clause.map(|clause| format!(" {clause}")));
        Ok(definition)
    }

    /// Ties a column that is no identity in the source to its sequence.
    pub(super) fn number_rows(&mut self, table: &TableName, column: &ColumnShape) -> PgResult<()> {
        let own = self.own_default(column);

        if let Some(sequence) = own.sequence.as_ref().filter(|_| own.identity.is_empty()) {
            let sequence = self.place(&sequence.name);

            if sequence.schema == table.schema {
                let owner = format!("{}.{}", qualified(table), quoted(column.name()));
                self.run(format!(
                    "ALTER SEQUENCE IF EXISTS {} OWNED BY {owner}",
                    qualified(&sequence)
                ));
            }
        } else if own.sequence.is_none()
            && column.outline.counts
            && column.outline.data_type == DataType::Integer
        {
            let sequence =
                self.free_name(&table.schema, &format!("{}_{}_seq", table.table, column.name()))?;
            self.plan.statements.extend(numbering(table, &column.outline, &sequence));
        }
        Ok(())
    }

    fn identity(&self, table: &TableName, own: &NativeDefault) -> String {
        let sequence = own.sequence.as_ref().map(|sequence| {
            let name = qualified(&TableName::new(&table.schema, &sequence.name.table));
            format!(" (SEQUENCE NAME {name} {})", sequence.options.join(" "))
        });
        format!(
            "GENERATED {} AS IDENTITY{}",
            when_generated(&own.identity),
            sequence.unwrap_or_default()
        )
    }

    fn has_plain_values(&self, column: &ColumnShape) -> bool {
        let own = self.own_default(column);
        own.generated.is_empty() && own.identity.is_empty()
    }

    fn set_default(
        &mut self,
        table: &TableName,
        is_alone: bool,
        column: &ColumnShape,
    ) -> PgResult<()> {
        let clause = self.default_of(table, column)?.map(|sql| format!("SET DEFAULT {sql}"));
        let clause = clause.as_deref().unwrap_or("DROP DEFAULT");
        self.run(alter_in(table, is_alone, column.name(), clause));
        Ok(())
    }

    fn default_of(&mut self, table: &TableName, column: &ColumnShape) -> PgResult<Option<String>> {
        let own = self.own_default(column);
        let Some(sql) = own.sql else { return Ok(column_default(&column.outline)) };
        let what = format!("the default of column {} of {table}", quoted_if_needed(column.name()));

        Ok(self.has_functions(&what, &own.calls)?.then(|| self.renamer.sql(&sql)))
    }

    fn own_default(&self, column: &ColumnShape) -> NativeDefault {
        self.native(&column.native_default).unwrap_or_default()
    }

    fn type_of(&self, table: &TableName, column: &ColumnShape) -> PgResult<NativeType> {
        let rename = |sql: &String| self.renamer.sql(sql);

        let (sql, collation) = match self.native::<NativeType>(&column.native_type) {
            Some(own) => (Some(rename(&own.sql)), own.collation.as_ref().map(rename)),
            None if self.same_engine => (Some(rename(&column.outline.native)), None),
            None => (column_type(&column.outline), None),
        };
        let sql =
            sql.ok_or_else(|| PgError::Unplannable(Problem::mixed_types(&column.outline, table)))?;
        Ok(NativeType { sql, collation })
    }
}
