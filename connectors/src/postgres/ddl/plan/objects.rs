//! Types, sequences and views. One that the target lacks is made only if it is new or a table needs it.

use ogg_core::ddl::ObjectChange;
use ogg_core::names::{TableName, quoted};

use super::Planner;
use crate::checkpoint_table::qualified;
use crate::postgres::ddl::definition::{Member, Object, ObjectForm};
use crate::postgres::ddl::native::NativeObject;
use crate::postgres::error::PgResult;
use crate::postgres::sql_text::literal;

const HAS_TYPE: &str = "
    SELECT FROM pg_type WHERE typname = $2 AND typtype IN ('e', 'c', 'd')
      AND typnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $1)";

/// Also by way of arrays, domains and ranges, which a drop would take along with their columns.
const IS_IN_A_TABLE: &str = "
    WITH RECURSIVE standing (class, object) AS (
        SELECT 'pg_type'::regclass::oid, to_regtype($1)::oid
        UNION
        SELECT classid, objid FROM standing JOIN pg_depend ON (refclassid, refobjid) = (class, object)
        WHERE class = 'pg_type'::regclass
    )
    SELECT FROM standing JOIN pg_class c ON (c.tableoid, c.oid) = (class, object) WHERE relkind IN ('r', 'p')";

const IS_UNLOGGED_AND_UNUSED: &str = "SELECT FROM pg_class WHERE oid = to_regclass($1) AND relpersistence = 'u' AND pg_relation_size(oid) = 0";

impl Planner<'_> {
    pub(super) fn object(&mut self, change: &ObjectChange) -> PgResult<()> {
        let [before, after] = [&change.before, &change.after].map(|shape| {
            let shape = shape.as_ref()?;
            Some((&shape.name, self.native::<NativeObject>(&shape.native)?))
        });

        match (before, after) {
            (None, Some((name, new))) => {
                self.require_trust(name, new.code)?;
                self.provide(&new.needs)?;
                self.create_object(name, &new.form, new.owner.as_deref())
            }
            (Some((name, old)), _) if !self.has_object(name, &old.form)? => Ok(()),
            (Some((name, old)), None) => self.drop_object(name, &old.form),
            (Some((from, old)), Some((name, new))) => {
                self.require_trust(name, new.code)?;
                self.provide(&new.needs)?;
                self.rename(new.form.sql_name(), from, name)?;
                self.alter_object(name, &old.form, &new.form)?;

                // A sequence that a column owns goes with its table.
                let owner = new
                    .owner
                    .filter(|it| Some(it) != old.owner.as_ref() && !new.form.is_owned_sequence());
                owner.map_or(Ok(()), |owner| self.give(new.form.sql_name(), name, &owner))
            }
            (None, None) => Ok(()),
        }
    }

    pub(super) fn provide(&mut self, needs: &[Object]) -> PgResult<()> {
        for Object { name, owner, form } in needs {
            let name = if *form == ObjectForm::Extension { name.clone() } else { self.place(name) };
            self.create_object(&name, form, owner.as_deref())?;
        }
        Ok(())
    }

    fn has_object(&mut self, name: &TableName, form: &ObjectForm) -> PgResult<bool> {
        match form.sql_name() {
            "TYPE" | "DOMAIN" => self.holds(HAS_TYPE, &[&name.schema, &name.table]),
            "EXTENSION" => {
                self.holds("SELECT FROM pg_extension WHERE extname = $1", &[&name.table])
            }
            "TABLE" => self.holds(IS_UNLOGGED_AND_UNUSED, &[&qualified(name)]),
            _ => self.has_relation(name),
        }
    }

    fn create_object(
        &mut self,
        name: &TableName,
        form: &ObjectForm,
        owner: Option<&str>,
    ) -> PgResult<()> {
        if self.has_object(name, form)? {
            return Ok(());
        }
        let listed = |items: Vec<String>| items.join(", ");

        let definition = match form {
            ObjectForm::Enum { labels } => {
                format!("AS ENUM ({})", listed(labels.iter().map(|it| literal(&it.name)).collect()))
            }
            ObjectForm::Composite { fields } => {
                format!("AS ({})", listed(fields.iter().map(|it| self.member(it)).collect()))
            }
            ObjectForm::Domain { base, not_null, default, checks } => {
                let mut sql = format!("AS {}", self.renamer.sql(base));
                sql.extend(default.iter().map(|it| format!(" DEFAULT {}", self.renamer.sql(it))));
                sql.extend(not_null.then_some(" NOT NULL"));
                sql.extend(checks.iter().map(|it| format!(" CONSTRAINT {}", self.member(it))));
                sql.trim_end_matches(" NOT VALID").to_owned()
            }
            ObjectForm::Sequence { options, .. } => options.join(" "),
            ObjectForm::Extension => {
                self.require_schema(&name.schema)?;
                let (schema, name) = (quoted(&name.schema), quoted(&name.table));
                self.run(format!("CREATE EXTENSION IF NOT EXISTS {name} SCHEMA {schema} CASCADE"));
                return Ok(());
            }
            ObjectForm::View | ObjectForm::MaterializedView | ObjectForm::UnloggedTable => {
                return Ok(());
            }
        };
        self.require_schema(&name.schema)?;
        self.run(format!("CREATE {} {} {definition}", form.sql_name(), qualified(name)));
        self.give_new(form.sql_name(), name, owner)
    }

    /// What stands on it has gone from the source too, unless it is a table that was kept.
    fn drop_object(&mut self, name: &TableName, form: &ObjectForm) -> PgResult<()> {
        let (kind, sql_name) = (form.sql_name(), qualified(name));

        if matches!(kind, "TYPE" | "DOMAIN") && self.holds(IS_IN_A_TABLE, &[&sql_name])? {
            self.omit(&format!("the drop of type {name}"), "a table of the target still has it");
        } else {
            self.run(format!("DROP {kind} {sql_name} CASCADE"));
        }
        Ok(())
    }

    fn alter_object(
        &mut self,
        name: &TableName,
        before: &ObjectForm,
        after: &ObjectForm,
    ) -> PgResult<()> {
        let clauses = match (before, after) {
            (ObjectForm::Enum { labels: old }, ObjectForm::Enum { labels: new }) => {
                new_labels(old, new)
            }
            (ObjectForm::Composite { fields: old }, ObjectForm::Composite { fields: new }) => {
                self.new_members("ATTRIBUTE", old, new)
            }
            (
                ObjectForm::Domain {
                    not_null: was_not_null,
                    default: old_default,
                    checks: old,
                    ..
                },
                ObjectForm::Domain { not_null, default, checks: new, .. },
            ) => {
                let mut clauses = self.new_members("CONSTRAINT", old, new);

                if not_null != was_not_null {
                    clauses.push(format!("{} NOT NULL", if *not_null { "SET" } else { "DROP" }));
                }
                if default != old_default {
                    let set =
                        default.as_ref().map(|it| format!("SET DEFAULT {}", self.renamer.sql(it)));
                    clauses.push(set.unwrap_or("DROP DEFAULT".to_owned()));
                }
                clauses
            }
            (
                ObjectForm::Sequence { options: old, .. },
                ObjectForm::Sequence { options: new, .. },
            ) => Vec::from_iter(
                Some(self.changed_options(name, old, new)?).filter(|it| !it.is_empty()),
            ),
            _ => Vec::new(),
        };
        for clause in clauses {
            self.run(format!("ALTER {} {} {clause}", after.sql_name(), qualified(name)));
        }
        Ok(())
    }

    fn member(&self, member: &Member) -> String {
        format!("{} {}", quoted(&member.name), self.renamer.sql(&member.sql))
    }

    fn new_members(&self, kind: &str, before: &[Member], after: &[Member]) -> Vec<String> {
        let dropped = before.iter().filter(|old| after.iter().all(|new| new.id != old.id));
        let mut clauses: Vec<_> =
            dropped.map(|it| format!("DROP {kind} IF EXISTS {}", quoted(&it.name))).collect();

        for new in after {
            let name = quoted(&new.name);

            match before.iter().find(|old| old.id == new.id) {
                None => clauses.push(format!("ADD {kind} {}", self.member(new))),
                Some(old) if old.name != new.name => {
                    clauses.push(format!("RENAME {kind} {} TO {name}", quoted(&old.name)));
                }
                Some(old) if old.sql != new.sql && kind == "ATTRIBUTE" => {
                    clauses
                        .push(format!("ALTER {kind} {name} TYPE {}", self.renamer.sql(&new.sql)));
                }
                Some(_) => {}
            }
        }
        clauses
    }
}

fn new_labels(before: &[Member], after: &[Member]) -> Vec<String> {
    let earlier = |label: &Member| before.iter().find(|old| old.id == label.id);

    let clauses = after.iter().enumerate().filter_map(|(at, new)| {
        let label = literal(&new.name);

        match earlier(new) {
            Some(old) if old.name == new.name => None,
            Some(old) => Some(format!("RENAME VALUE {} TO {label}", literal(&old.name))),
            None => {
                let next = after[at..].iter().find_map(earlier);
                let place =
                    next.map(|it| format!(" BEFORE {}", literal(&it.name))).unwrap_or_default();
                Some(format!("ADD VALUE IF NOT EXISTS {label}{place}"))
            }
        }
    });
    clauses.collect()
}
