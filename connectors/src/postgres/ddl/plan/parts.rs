//! A table's indexes and constraints.
//!
//! From PostgreSQL they keep their names. From other engines, where a name need only be unique in its
//! table, they get free ones, and are found again by their columns.

use ogg_core::ddl::{Part, PartKind, TableChange, TableShape};
use ogg_core::names::{TableName, quoted, quoted_if_needed};

use super::{Planner, reach};
use crate::checkpoint_table::qualified;
use crate::postgres::client::Client;
use crate::postgres::ddl::definition::{Definition, PartDefinition, PartForm};
use crate::postgres::ddl::native::NativePart;
use crate::postgres::ddl::shape::PRIMARY_KEY_BIT;
use crate::postgres::error::{PgResult, sqlstate};
use crate::postgres::schema::outlined::is_too_wide;
use crate::postgres::sql_text::literal;
use crate::schema::IndexNames;

/// On a foreign key whose check has been put off.
const UNCHECKED: &str = "OpenGG validates this once its tables have been reloaded.";

const UNCHECKED_KEYS: &str = "
    SELECT k.conrelid::regclass, quote_ident(k.conname)
    FROM pg_constraint k
    WHERE k.contype = 'f' AND NOT k.convalidated AND to_regclass($1) IN (k.conrelid, k.confrelid)
      AND obj_description(k.oid, 'pg_constraint') = $2";

const DEFERRALS: [&str; 3] =
    ["NOT DEFERRABLE", "DEFERRABLE INITIALLY IMMEDIATE", "DEFERRABLE INITIALLY DEFERRED"];

type Shapes<'a> = (&'a TableShape, &'a TableShape);

/// Checks the foreign keys that came while `table`, at either end of them, awaited its reload.
pub fn validate_foreign_keys(client: &mut Client, table: &TableName) -> PgResult<()> {
    for key in client.query(UNCHECKED_KEYS, &[&qualified(table), UNCHECKED])? {
        let (table, name) = (key.text(0), key.text(1));

        match client.execute(&format!(
            "ALTER TABLE {table} VALIDATE CONSTRAINT {name}; COMMENT ON CONSTRAINT {name} ON {table} IS NULL"
        )) {
            // Its other table is still to come.
            Err(error) if error.is(sqlstate::FOREIGN_KEY_VIOLATION) => {}
            outcome => outcome.map(drop)?,
        }
    }
    Ok(())
}

impl Planner<'_> {
    pub(super) fn drop_parts(
        &mut self,
        change: &TableChange,
        found: &Definition,
        (before, after): Shapes,
    ) {
        for part in change.dropped_parts() {
            let Some(present) = self.find_part(found, before, part) else { continue };

            if present.inherited || self.key_made_of(after, part).is_some() {
                continue;
            }
            let name = TableName::new(&after.name.schema, &present.name);

            self.run(match present.kind.is_index() {
                true => format!("DROP INDEX IF EXISTS {} CASCADE", qualified(&name)),
                false => format!(
                    "ALTER TABLE {} DROP CONSTRAINT IF EXISTS {} CASCADE",
                    // A child by INHERITS may keep it, and has a change of its own if it does not.
                    reach(&after.name, found.partition_key.is_none()),
                    quoted(&present.name)
                ),
            });
            self.freed.insert(name);
        }
    }

    pub(super) fn alter_parts(
        &mut self,
        change: &TableChange,
        found: &Definition,
        (before, after): Shapes,
    ) -> PgResult<()> {
        let (mut pairs, mut added) = (change.changed_parts(), change.added_parts());

        for index in change.dropped_parts() {
            let key = self
                .key_made_of(after, index)
                .filter(|_| self.find_part(found, before, index).is_some());
            added.retain(|part| Some(*part) != key);
            pairs.extend(key.map(|key| (index, key)));
        }
        for (old, new) in pairs {
            if let Some(present) = self.find_part(found, before, old) {
                self.alter_part(&after.name, present, old, new)?;
            }
        }
        self.add_parts(after, added, found.partition_key.is_none())
    }

    fn alter_part(
        &mut self,
        table: &TableName,
        present: &PartDefinition,
        old: &Part,
        new: &Part,
    ) -> PgResult<()> {
        let (alter, mut name) =
            (format!("ALTER TABLE {}", qualified(table)), quoted(&present.name));
        let own = self.native::<NativePart>(&new.native);

        if old.name != new.name && present.name != new.name {
            let from = TableName::new(&table.schema, &present.name);
            let to = self.part_name(table, new)?;

            match present.kind.is_index() {
                true => self.rename("INDEX", &from, &TableName::new(&table.schema, &to))?,
                false => self.run(format!("{alter} RENAME CONSTRAINT {name} TO {}", quoted(&to))),
            }
            name = quoted(&to);
        }
        let Some(own) = own else { return Ok(()) };
        let deferral = DEFERRALS.get(own.deferral).copied().unwrap_or_default();

        if present.kind.is_index() && !own.form.is_index() {
            let kind = if own.form == PartForm::PrimaryKey { "PRIMARY KEY" } else { "UNIQUE" };
            self.run(format!(
                "ALTER TABLE {} ADD CONSTRAINT {name} {kind} USING INDEX {name} {deferral}",
                reach(table, true)
            ));
        } else if own.form == PartForm::ForeignKey && own.deferral != present.deferral {
            self.run(format!("{alter} ALTER CONSTRAINT {name} {deferral}"));
        }
        if present.not_valid && !own.not_valid {
            self.validate(table, &name, own.form);
        }
        Ok(())
    }

    /// A table `holds_rows` unless the target has it partitioned.
    pub(super) fn add_parts(
        &mut self,
        table: &TableShape,
        mut parts: Vec<&Part>,
        holds_rows: bool,
    ) -> PgResult<()> {
        parts.sort_by_key(|part| matches!(part.kind, PartKind::ForeignKey { .. }));

        for part in parts {
            let what = format!("{} of {}", part.to_string().to_lowercase(), table.name);

            match self.native::<NativePart>(&part.native) {
                // It would run on every row, with Replicat's rights.
                Some(own) if own.is_volatile => self.omit(&what, "it calls a volatile function"),
                Some(own) if self.has_functions(&what, &own.calls)? => {
                    self.add_own_part(table, part, &own, &what, holds_rows)?
                }
                Some(_) => {}
                None => self.add_plain_part(table, part, &what)?,
            }
        }
        Ok(())
    }

    fn add_own_part(
        &mut self,
        table: &TableShape,
        part: &Part,
        own: &NativePart,
        what: &str,
        holds_rows: bool,
    ) -> PgResult<()> {
        let (sql_name, name) =
            (qualified(&table.name), quoted(&self.part_name(&table.name, part)?));
        let sql = self.renamer.sql(&own.sql);

        // A key would make its columns NOT NULL in the children by INHERITS.
        let is_alone = holds_rows && part.kind == PartKind::PrimaryKey;
        let add = format!("ALTER TABLE {} ADD CONSTRAINT {name}", reach(&table.name, is_alone));

        match &part.kind {
            PartKind::ForeignKey { parent }
                if *parent != table.name && !self.has_relation(parent)? =>
            {
                self.omit(what, &format!("the target has no table {}", parent));
            }
            PartKind::ForeignKey { parent } => {
                let add = format!("{add} {sql} {}{}", qualified(parent), own.after_parent);

                // Before version 18, a partitioned table's are checked at once or not at all.
                if table.partitioned {
                    self.run(add);
                } else {
                    self.run(format!("{add} NOT VALID"));
                    (!own.not_valid).then(|| self.validate(&table.name, &name, own.form));
                }
            }
            _ if own.form.is_index() => {
                let unique = if own.form.is_unique() { "UNIQUE " } else { "" };
                self.run(format!("CREATE {unique}INDEX {name} ON {sql_name} {sql}"));
            }
            _ => self.run(format!("{add} {sql}{}", if own.not_valid { " NOT VALID" } else { "" })),
        }
        Ok(())
    }

    fn add_plain_part(&mut self, table: &TableShape, part: &Part, what: &str) -> PgResult<()> {
        let wanted = self.wanted_columns(table.columns.iter());
        let columns = part
            .columns
            .iter()
            .map(|id| wanted.iter().find(|it| it.id == *id).map(|it| &it.outline));

        let Some(columns) = columns.collect::<Option<Vec<_>>>().filter(|_| part.is_plain) else {
            self.omit(what, "it does not cross to another engine");
            return Ok(());
        };
        if part.kind == PartKind::Index && !self.same_engine && is_too_wide(columns.iter().copied())
        {
            self.omit(what, "it would refuse long values");
            return Ok(());
        }
        let (sql_name, name) =
            (qualified(&table.name), quoted(&self.part_name(&table.name, part)?));
        let columns = Vec::from_iter(columns.iter().map(|column| quoted(&column.name))).join(", ");

        self.run(match part.kind {
            PartKind::PrimaryKey => {
                format!("ALTER TABLE {sql_name} ADD CONSTRAINT {name} PRIMARY KEY ({columns})")
            }
            PartKind::Unique => format!("CREATE UNIQUE INDEX {name} ON {sql_name} ({columns})"),
            _ => format!("CREATE INDEX {name} ON {sql_name} ({columns})"),
        });
        Ok(())
    }

    /// A foreign key can fail only because one of its tables awaits its reload.
    fn validate(&mut self, table: &TableName, name: &str, form: PartForm) {
        let table = qualified(table);
        let validate = format!("ALTER TABLE {table} VALIDATE CONSTRAINT {name}");

        self.run(match form {
            PartForm::ForeignKey => format!(
                "DO {}",
                literal(&format!(
                    "BEGIN {validate}; EXCEPTION WHEN foreign_key_violation THEN \
                     COMMENT ON CONSTRAINT {name} ON {table} IS {}; END",
                    literal(UNCHECKED)
                ))
            ),
            _ => validate,
        });
    }

    /// The primary key that a unique index has become.
    fn key_made_of<'t>(&self, table: &'t TableShape, index: &Part) -> Option<&'t Part> {
        let is_it = |part: &&Part| part.id != index.id && part.id == index.id | PRIMARY_KEY_BIT;
        table.parts.iter().find(is_it).filter(|_| self.same_engine)
    }

    fn find_part<'d>(
        &self,
        found: &'d Definition,
        table: &TableShape,
        part: &Part,
    ) -> Option<&'d PartDefinition> {
        if self.same_engine {
            let is_key = |it: &&PartDefinition| {
                part.kind == PartKind::PrimaryKey && it.kind == PartForm::PrimaryKey
            };
            return found
                .parts
                .iter()
                .find(|it| it.name == part.name)
                .or(found.parts.iter().find(is_key));
        }
        let names = || part.columns.iter().map(|&id| table.column(id).map(|it| it.name()));

        let alike = found.parts.iter().filter(|it| {
            let kind = match it.kind {
                PartForm::PrimaryKey => PartKind::PrimaryKey,
                form if form.is_unique() => PartKind::Unique,
                _ => PartKind::Index,
            };
            let columns =
                it.keys.iter().map(|&number| found.column(number).map(|it| it.name.as_str()));
            part.is_plain && it.is_plain && kind == part.kind && columns.eq(names())
        });
        alike.max_by_key(|it| it.name.ends_with(&part.name))
    }

    fn part_name(&mut self, table: &TableName, part: &Part) -> PgResult<String> {
        let wanted = match part.kind {
            PartKind::ForeignKey { .. } | PartKind::Check => return Ok(part.name.clone()),
            _ if self.same_engine => part.name.clone(),
            _ => IndexNames::wanted(&table.table, &part.name, part.kind == PartKind::PrimaryKey),
        };
        let name = self.free_name(&table.schema, &wanted)?.table;

        if self.same_engine && name != part.name {
            let what = format!("the name {} of an index of {table}", quoted_if_needed(&part.name));
            self.omit(&what, "it is taken in the target");
        }
        Ok(name)
    }

    pub(super) fn free_name(&mut self, schema: &str, wanted: &str) -> PgResult<TableName> {
        loop {
            let name = self.index_names.free(schema, wanted, |_| false);

            if self.freed.contains(&name) || !self.has_relation(&name)? {
                return Ok(name);
            }
        }
    }
}
