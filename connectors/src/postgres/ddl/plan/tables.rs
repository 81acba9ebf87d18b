//! Creating, altering and dropping a table, and its place among partitions.

use ogg_core::ddl::{TableChange, TableShape};
use ogg_core::names::TableName;

use super::Planner;
use crate::TableOutline;
use crate::checkpoint_table::qualified;
use crate::postgres::ddl::definition::Definition;
use crate::postgres::ddl::native::{NativeChange, NativeTable};
use crate::postgres::error::{PgError, PgResult};
use crate::postgres::schema::outlined::name_problems;
use crate::postgres::sql_text::literal;

const IS_PARTITIONED: &str = "SELECT FROM pg_class WHERE oid = to_regclass($1) AND relkind = 'p'";

impl Planner<'_> {
    pub(super) fn table(&mut self, change: &TableChange) -> PgResult<()> {
        let native =
            |shape: &TableShape| self.native::<NativeTable>(&shape.native).unwrap_or_default();
        let [before, after] =
            [&change.before, &change.after].map(|it| it.as_ref().map(|it| (it, native(it))));

        if let Some((table, native)) = &after {
            if let Some(problem) = name_problems(&TableOutline::of(table)).pop() {
                return Err(PgError::Unplannable(problem));
            }
            let NativeChange { code } = self.native(&change.native).unwrap_or_default();
            self.require_trust(&table.name, code)?;
            let mut needs = native.needs.clone();

            // A table that moves to another schema takes its own sequences along.
            if before.as_ref().is_some_and(|(old, _)| old.name.schema != table.name.schema) {
                needs.retain(|it| !it.form.is_owned_sequence());
            }
            self.provide(&needs)?;
        }
        match (before, after) {
            (None, Some((table, native))) => self.create_table(table, &native),
            (Some((before, old)), Some((after, new))) => {
                let found = Definition::read_named(self.client, &before.name)?;
                let found = found.ok_or_else(|| PgError::NoSuchTable(before.name.clone()))?;
                self.alter_table(change, &found, (before, &old), (after, &new))
            }
            // What stands on it has gone from the source too.
            (Some((table, _)), None) => {
                self.run(format!("DROP TABLE IF EXISTS {} CASCADE", qualified(&table.name)));
                Ok(())
            }
            (None, None) => Ok(()),
        }
    }

    fn create_table(&mut self, table: &TableShape, native: &NativeTable) -> PgResult<()> {
        let sql_name = qualified(&table.name);

        self.require_schema(&table.name.schema)?;
        let mut columns = Vec::new();

        for column in self.wanted_columns(table.columns.iter()) {
            columns.push(self.column_definition(&table.name, column, None, native)?);
        }
        let mut create = format!("CREATE TABLE {sql_name} (\n    {}\n)", columns.join(",\n    "));
        create.extend(
            native
                .partition_key
                .iter()
                .map(|key| format!(" PARTITION BY {}", self.renamer.sql(key))),
        );

        let options = native.options.iter().filter_map(|option| option.split_once('='));
        let options =
            Vec::from_iter(options.map(|(name, value)| format!("{name} = {}", literal(value))));
        if !options.is_empty() {
            create += &format!(" WITH ({})", options.join(", "));
        }
        self.run(create);
        self.give_new("TABLE", &table.name, native.owner.as_deref())?;

        for column in self.wanted_columns(table.columns.iter()) {
            self.number_rows(&table.name, column)?;
        }
        self.add_parts(table, table.parts.iter().collect(), !table.partitioned)?;
        self.attach(table, native)?;
        self.inherit(&table.name, &[], &native.inherits)
    }

    fn alter_table(
        &mut self,
        change: &TableChange,
        found: &Definition,
        (before, old): (&TableShape, &NativeTable),
        (after, new): (&TableShape, &NativeTable),
    ) -> PgResult<()> {
        let moves = before.ancestors.first() != after.ancestors.first();
        self.rename("TABLE", &before.name, &after.name)?;

        if let Some(parent) = found.ancestors.first().filter(|_| moves) {
            self.run(format!(
                "ALTER TABLE {} DETACH PARTITION {}",
                qualified(parent),
                qualified(&after.name)
            ));
        }
        self.drop_parts(change, found, (before, after));
        self.alter_columns(change, found, (after, new))?;
        self.alter_parts(change, found, (before, after))?;

        if moves {
            self.attach(after, new)?;
        }
        if old.inherits != new.inherits {
            self.inherit(&after.name, &found.inherits, &new.inherits)?;
        }
        let owner = new.owner.as_deref().filter(|_| new.owner != old.owner);
        owner.map_or(Ok(()), |owner| self.give("TABLE", &after.name, owner))
    }

    /// The parent's indexes take over those that the table has.
    fn attach(&mut self, table: &TableShape, native: &NativeTable) -> PgResult<()> {
        let (Some(parent), Some(bound)) = (table.ancestors.first(), &native.bound) else {
            return Ok(());
        };

        if self.holds(IS_PARTITIONED, &[&qualified(parent)])? {
            self.run(format!(
                "ALTER TABLE {} ATTACH PARTITION {} {bound}",
                qualified(parent),
                qualified(&table.name)
            ));
        } else {
            let why = format!("the target has no partitioned table {parent}");
            self.omit(&format!("the attachment of {}", table.name), &why);
        }
        Ok(())
    }

    fn inherit(
        &mut self,
        table: &TableName,
        present: &[TableName],
        wanted: &[TableName],
    ) -> PgResult<()> {
        let (table, wanted) =
            (qualified(table), Vec::from_iter(wanted.iter().map(|it| self.place(it))));

        for parent in present.iter().filter(|parent| !wanted.contains(parent)) {
            self.run(format!("ALTER TABLE {table} NO INHERIT {}", qualified(parent)));
        }
        for parent in wanted.iter().filter(|parent| !present.contains(parent)) {
            if self.has_relation(parent)? {
                self.run(format!("ALTER TABLE {table} INHERIT {}", qualified(parent)));
            }
        }
        Ok(())
    }
}
