//! The statements that make a change of schema in a PostgreSQL target.
//!
//! They are made from the difference between the two definitions, and from what the target has: a
//! statement on a parent has reached its children already, and an index may have been left out. The
//! target never computes a value with the source's expressions; old rows get a constant or a reload.

mod columns;
mod objects;
mod parts;
mod tables;

use std::collections::BTreeSet;

use ogg_core::ddl::{Native, SchemaChange, Subject};
use ogg_core::names::{TableName, quoted};
use serde::de::DeserializeOwned;

use super::definition::{Object, ObjectForm};
use super::native::{self, NativeDefault, NativeObject, NativePart, NativeTable};
use crate::checkpoint_table::qualified;
use crate::postgres::client::Client;
use crate::postgres::error::PgResult;
use crate::postgres::schema::{outlined::NAME_BYTES_MAX, rename::Renamer};
use crate::postgres::sql_text::{name_of, tokens};
use crate::postgres::trust::{Code, Trust};
use crate::schema::{ChangePlan, IndexNames, TargetChange};
pub use parts::validate_foreign_keys;

/// Whether role `$1` can be given something in schema `$2` that this login goes on using.
const MAY_GIVE: &str = "
    SELECT FROM pg_roles r, pg_roles me
    WHERE r.rolname = $1 AND me.rolname = current_user
      AND (me.rolsuper OR (pg_has_role(r.oid, 'USAGE') AND pg_has_role(r.oid, $3)
           AND EXISTS (SELECT FROM pg_namespace n WHERE nspname = $2 AND has_schema_privilege(r.oid, n.oid, 'CREATE'))))";

struct Planner<'a> {
    client: &'a mut Client,
    same_engine: bool,
    is_reloaded: bool,
    renamer: Renamer,
    index_names: IndexNames,
    /// Names that the statements so far have given up.
    freed: BTreeSet<TableName>,
    plan: ChangePlan,
}

pub fn plan(client: &mut Client, target: &TargetChange) -> PgResult<ChangePlan> {
    let TargetChange { change, same_engine, is_reloaded, .. } = target;

    let mut planner = Planner {
        client,
        same_engine: *same_engine,
        is_reloaded: *is_reloaded,
        renamer: Renamer::of_objects(&change.renamed_schemas, named_objects(change)),
        index_names: IndexNames::new(&[], NAME_BYTES_MAX),
        freed: BTreeSet::new(),
        plan: ChangePlan::default(),
    };
    match &change.subject {
        Subject::Table(change) => planner.table(change)?,
        Subject::Object(change) => planner.object(change)?,
        Subject::Unfollowed(_) => {}
    }
    Ok(planner.plan)
}

/// Those that the change's text may name, but for an extension's, which keep their schema.
fn named_objects(change: &SchemaChange) -> Vec<TableName> {
    let (mut needs, mut calls): (Vec<Object>, Vec<String>) = Default::default();

    if let Subject::Object(change) = &change.subject {
        let objects =
            change.after.iter().filter_map(|it| native::unpack::<NativeObject>(&it.native));
        needs.extend(objects.flat_map(|it| it.needs));
    }
    for table in change.table().into_iter().flat_map(|it| &it.after) {
        let defaults = table
            .columns
            .iter()
            .filter_map(|it| native::unpack::<NativeDefault>(&it.native_default));
        let parts = table.parts.iter().filter_map(|it| native::unpack::<NativePart>(&it.native));

        needs.extend(native::unpack::<NativeTable>(&table.native).unwrap_or_default().needs);
        calls.extend(defaults.flat_map(|it| it.calls).chain(parts.flat_map(|it| it.calls)));
    }
    let functions = calls.iter().filter_map(|call| match tokens(call)[..] {
        [schema, ".", name, ..] => Some(TableName::new(name_of(schema), name_of(name))),
        _ => None,
    });
    let objects = needs.into_iter().filter(|it| it.form != ObjectForm::Extension);
    objects.map(|it| it.name).chain(functions).collect()
}

impl Planner<'_> {
    fn run(&mut self, statement: String) {
        self.plan.statements.push(statement);
    }

    fn omit(&mut self, what: &str, why: &str) {
        self.plan.omissions.push(format!("Left out, as {why}: {what}."));
    }

    fn native<T: DeserializeOwned>(&self, native: &Native) -> Option<T> {
        self.same_engine.then(|| native::unpack(native))?
    }

    /// The target's name for something that only a `Native` value names.
    fn place(&self, name: &TableName) -> TableName {
        TableName::new(self.renamer.schema(&name.schema), &name.table)
    }

    fn holds(&mut self, question: &'static str, values: &[&str]) -> PgResult<bool> {
        Ok(!self.client.query(question, values)?.is_empty())
    }

    fn has_relation(&mut self, name: &TableName) -> PgResult<bool> {
        self.holds("SELECT WHERE to_regclass($1) IS NOT NULL", &[&qualified(name)])
    }

    /// False, with an omission, if the target lacks one of the functions that `what` calls.
    fn has_functions(&mut self, what: &str, calls: &[String]) -> PgResult<bool> {
        // `to_regprocedure` would fail on an argument type that is missing too.
        const HAS_FUNCTION: &str = "
            SELECT FROM pg_proc WHERE proname = (parse_ident($1, false))[2]::name
              AND replace(oid::regprocedure::text, '\"', '') = replace($1, '\"', '')";

        for call in calls {
            let call = self.renamer.sql(call);

            if !self.holds(HAS_FUNCTION, &[&call])? {
                self.omit(what, &format!("the target has no function {call}"));
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Fails if the target has some of this code of the source's, and its login must not run it.
    fn require_trust(&mut self, subject: &TableName, code: Vec<Code>) -> PgResult<()> {
        for code in code {
            if code.may_be_in(self.client)? {
                Trust::of(self.client)?.require(subject, [&code])?;
            }
        }
        Ok(())
    }

    fn require_schema(&mut self, schema: &str) -> PgResult<()> {
        let statement = format!("CREATE SCHEMA {}", quoted(schema));

        if !self.holds("SELECT FROM pg_namespace WHERE nspname = $1", &[schema])?
            && !self.plan.statements.contains(&statement)
        {
            self.run(statement);
        }
        Ok(())
    }

    /// What this login cannot give away it keeps.
    fn give(&mut self, kind: &str, name: &TableName, owner: &str) -> PgResult<()> {
        let to_act_for = if self.client.major_version >= 16 { "SET" } else { "MEMBER" };

        if self.holds(MAY_GIVE, &[owner, &name.schema, to_act_for])? {
            self.run(format!("ALTER {kind} {} OWNER TO {}", qualified(name), quoted(owner)));
        }
        Ok(())
    }

    /// The same for something new.
    fn give_new(&mut self, kind: &str, name: &TableName, owner: Option<&str>) -> PgResult<()> {
        let owner = owner.filter(|&owner| owner != self.client.user);
        owner.map_or(Ok(()), |owner| self.give(kind, name, owner))
    }

    /// Those of a sequence's options that differ. Its value is not followed, and may lie below a new minimum.
    fn changed_options(
        &mut self,
        sequence: &TableName,
        before: &[String],
        after: &[String],
    ) -> PgResult<String> {
        const IS_BELOW: &str = "
            SELECT FROM pg_sequences
            WHERE (schemaname, sequencename) = ($1, $2) AND coalesce(last_value, start_value) < $3";

        let mut changed =
            Vec::from_iter(after.iter().filter(|it| !before.contains(it)).map(String::as_str));

        if let Some(minimum) = changed.iter().find_map(|it| it.strip_prefix("MINVALUE "))
            && self.holds(IS_BELOW, &[&sequence.schema, &sequence.table, minimum])?
        {
            changed.push("RESTART");
        }
        Ok(changed.join(" "))
    }

    fn rename(&mut self, kind: &str, from: &TableName, to: &TableName) -> PgResult<()> {
        let moved = TableName::new(&to.schema, &from.table);

        if from.schema != to.schema {
            self.require_schema(&to.schema)?;
            self.run(format!("ALTER {kind} {} SET SCHEMA {}", qualified(from), quoted(&to.schema)));
        }
        if from.table != to.table {
            self.run(format!("ALTER {kind} {} RENAME TO {}", qualified(&moved), quoted(&to.table)));
        }
        Ok(())
    }
}

/// A table for ALTER TABLE, with or without those that inherit from it.
fn reach(table: &TableName, is_alone: bool) -> String {
    format!("{}{}", if is_alone { "ONLY " } else { "" }, qualified(table))
}
