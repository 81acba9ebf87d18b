//! A plan made from the source's own definitions, as `pg_dump` writes them.
//!
//! Adding a key locks out the building of the table's other indexes. So its index is built like any
//! other, and becomes the key's afterwards.

use std::collections::{BTreeSet, HashMap};

use ogg_core::login::Login;
use ogg_core::names::{TableName, quoted, quoted_if_needed};

use super::access::{Access, Ownership};
use super::archive::Entry;
use super::choose::{Chooser, Chosen};
use super::facts::{self, Key, Source, Target};
use super::rename::Renamer;
use super::views::filled_views;
use super::{checks, dormant, dump};
use crate::checkpoint_table::qualified;
use crate::postgres::client::{Client, Purpose};
use crate::postgres::cutover::APPLICATION_SETTINGS;
use crate::postgres::error::PgResult;
use crate::postgres::sql_text::{is_blank, literal, name_of, statements, tokens};
use crate::postgres::trust::{Code, Trust};
use crate::schema::left_out;
use crate::{Problem, SchemaPlan, SchemaRequest, Step};

pub fn plan(target: &mut Client, source: &Login, request: &SchemaRequest) -> PgResult<SchemaPlan> {
    let mut client = Client::connect(source, Purpose::Queries)?;
    let named: Vec<_> = request.tables.iter().map(|table| &table.source).collect();
    let mut tables = facts::tables(&mut client, &named)?;

    let unreadable = tables.values().filter(|table| !table.readable);
    let unreadable: Vec<_> = unreadable.map(|table| table.name.clone()).collect();
    let mut entries = match dump::entries(source, client.major_version, &unreadable) {
        Ok(entries) => entries,
        Err(problem) => return Ok(SchemaPlan { problems: vec![problem], ..SchemaPlan::default() }),
    };

    entries.iter_mut().for_each(|entry| drop_own_identity(entry, request));

    let facts = &Target::read(target, entries.iter().any(|entry| entry.kind == "EXTENSION"))?;
    let renamer = &Renamer::new(request, &entries);
    let tables_only = request.tables_only;

    if tables_only {
        facts::admit_neighbours(&mut tables, facts, renamer);
    }
    let source = &Source::read(&mut client, tables, &entries)?;
    let chosen =
        Chooser { entries: &entries, source, target: facts, renamer, tables_only }.choose();

    let relations = entries.iter().filter(|entry| entry.kind == "TABLE");
    let in_use = chosen.existing.iter().filter(|entry| tables_only && entry.kind == "TABLE");
    let mut planner = Planner {
        source,
        target: facts,
        renamer,
        access: Access::new(facts),
        table_names: relations.map(|entry| (entry.object.1, renamer.name_of(entry))).collect(),
        made_schemas: BTreeSet::new(),
        grants: Vec::new(),
        in_use: in_use.map(|table| table.number).collect(),
        plan: SchemaPlan::default(),
    };
    chosen.entries.iter().for_each(|entry| planner.add(entry));

    let schemas = BTreeSet::from_iter(entries.iter().map(|entry| entry.schema.clone()));
    let filled = filled_views(&mut client, &Vec::from_iter(schemas))?;
    let mut plan = planner.finish(&chosen, &filled, tables_only);

    plan.problems.extend(checks::of_objects(target, source, facts, &chosen.entries)?);
    plan.problems.extend(untrusted_code(&mut client, target, &chosen.entries)?);
    plan.problems.extend(checks::of_sameness(&mut client, target, request)?);
    if !tables_only {
        checks::of_databases(&mut client, target, &mut plan)?;
    }
    Ok(plan)
}

/// The dump has a replica identity in the entry of the table, or of its index.
fn drop_own_identity(entry: &mut Entry, request: &SchemaRequest) {
    let is_own = |statement: &String| {
        let words = Vec::from_iter(tokens(statement).into_iter().filter(|it| !is_blank(it)));

        matches!(words[..], ["ALTER", "TABLE", "ONLY", schema, ".", table, "REPLICA", "IDENTITY", ..]
            if request.logged.contains(&TableName::new(name_of(schema), name_of(table))))
    };

    if entry.sql.contains(" REPLICA IDENTITY ")
        && let Some(statement) = statements(&entry.sql).into_iter().find(is_own)
    {
        entry.sql = entry.sql.replacen(&format!("\n{statement}\n"), "", 1);
    }
}

/// A problem for each role whose code the new tables would run as they are filled.
fn untrusted_code(
    source: &mut Client,
    target: &mut Client,
    entries: &[&Entry],
) -> PgResult<Vec<Problem>> {
    let trust = Trust::of(target)?;
    let mut problems = Vec::<Problem>::new();

    for table in entries.iter().filter(|entry| entry.kind == "TABLE" && trust.is_limited()) {
        let code = Code::of_table(source, table.object.1)?;
        let problem = trust.problem(shown(table), code.iter().filter(|it| it.default_of.is_none()));

        problems.extend(problem.filter(|new| problems.iter().all(|it| it.remedy != new.remedy)));
    }
    Ok(problems)
}

/// For people: `index shop.sale_code_idx`.
pub fn shown(entry: &Entry) -> String {
    shown_as(&entry.kind, &entry.schema, &entry.name)
}

fn shown_as(kind: &str, schema: &str, name: &str) -> String {
    let kind = match kind {
        "FK CONSTRAINT" => "foreign key".to_owned(),
        "ACL" => "grants on".to_owned(),
        kind => kind.to_lowercase(),
    };
    match schema {
        "" => format!("{kind} {name}"),
        schema => format!("{kind} {}.{name}", quoted_if_needed(schema)),
    }
}

struct Planner<'a> {
    source: &'a Source,
    target: &'a Target,
    renamer: &'a Renamer,
    access: Access<'a>,
    /// In the target, by their OIDs in the source.
    table_names: HashMap<u32, TableName>,
    made_schemas: BTreeSet<String>,
    /// These come last, as they may take away rights that the other steps need.
    grants: Vec<Step>,
    /// The entries of the tables that Replicat is writing to while these steps run.
    in_use: BTreeSet<i64>,
    plan: SchemaPlan,
}

impl Planner<'_> {
    fn add(&mut self, entry: &Entry) {
        let table = self.source.relation_of(entry).and_then(|oid| self.table_names.get(&oid));
        let table = table.cloned();
        let step = |sql| Step::new(shown(entry), table.clone(), sql);
        let holds_rows = self.source.chosen_table_of(entry).is_some_and(|it| !it.partitioned);

        match entry.kind.as_str() {
            "USER MAPPING" => self.omit(entry, "it may hold a password"),
            "EVENT TRIGGER" if !self.target.is_superuser => {
                self.omit(entry, "it takes a superuser")
            }
            "COMMENT" if entry.name.starts_with("EVENT TRIGGER") && !self.target.is_superuser => {}
            "ACL" | "DEFAULT ACL" => {
                let sql = self.access.grants(&self.renamer.sql(&entry.sql));
                if entry.name == "SCHEMA public" {
                    self.require_schema(self.renamer.schema("public"));
                }
                self.grants.extend(Some(sql).filter(|sql| !sql.is_empty()).map(step));
            }
            "INDEX" | "CONSTRAINT" if holds_rows => {
                let mut all = statements(&self.renamer.sql(&entry.sql));

                if let (Some(key), Some(table)) = (&self.source.objects[&entry.object].key, &table)
                {
                    all.splice(..1, [self.renamer.sql(&key.create_index), adopt(table, key)]);
                }
                let rest = all.split_off(1).join("\n");

                self.plan.indexes.extend(all.into_iter().map(step));
                self.plan.after_rows.extend(Some(rest).filter(|sql| !sql.is_empty()).map(step));
            }
            "FK CONSTRAINT"
                if holds_rows && entry.needs.iter().any(|it| self.in_use.contains(it)) =>
            {
                let sql = self.unchecked_foreign_key(entry, table.as_ref());
                self.plan.after_rows.push(step(sql));
            }
            _ => {
                let step = step(self.definition(entry));

                if entry.kind == "TABLE" && !entry.sql.starts_with("CREATE UNLOGGED") {
                    self.plan.created.extend(table);
                }
                match entry.precedes_rows {
                    true => self.plan.before_rows.push(step),
                    false => self.plan.after_rows.push(step),
                }
            }
        }
    }

    /// The statements that make an object and give it to its owner.
    fn definition(&mut self, entry: &Entry) -> String {
        let mut schema = self.renamer.name_of(entry).schema;

        let mut sql = match entry.kind.as_str() {
            "SCHEMA" => {
                schema = self.renamer.schema(&entry.name).to_owned();
                self.made_schemas.insert(schema.clone());
                create_schema(&schema)
            }
            // Its objects are not in the dump, so they keep their names, and it keeps its schema.
            "EXTENSION" => {
                let named = entry.sql.split_once(" WITH SCHEMA ").map(|(_, name)| name.trim_end());
                let named = named.and_then(|name| name.strip_suffix(';'));
                self.require_schema(&named.map(name_of).unwrap_or_default());
                entry.sql.clone()
            }
            _ => {
                self.require_schema(&schema);
                self.renamer.sql(&entry.sql)
            }
        };
        if let Some(dormant) = dormant::of(entry, &sql) {
            self.plan.omissions.push(format!(
                "The target's {} does not act on what OpenGG does there. After the switch, run: {}",
                shown(entry),
                dormant.waking
            ));
            sql = dormant.sql;
        }
        if !entry.access_method.is_empty() {
            let method = literal(&entry.access_method);
            sql.insert_str(0, &format!("SET LOCAL default_table_access_method = {method};\n"));
        }

        let runs_as_owner = sql.contains(" SECURITY DEFINER") || entry.kind == "MATERIALIZED VIEW";

        match self.access.ownership(entry, &schema) {
            Ownership::Given => {
                let identity = &self.source.objects[&entry.object].identity;
                sql.push_str(&self.renamer.alter_owner(entry, identity));
            }
            Ownership::Kept if runs_as_owner && self.target.is_superuser => {
                let owner = quoted_if_needed(&entry.owner);
                self.plan.problems.push(Problem::new(
                    format!(
                        "The target has no role {owner}, so {} would run with a superuser's rights.",
                        shown(entry)
                    ),
                    format!("Run CREATE ROLE {owner}; on the target."),
                ));
            }
            Ownership::Kept | Ownership::Settled => {}
        }
        sql
    }

    /// An added table's rows are of a later moment than those that Replicat has brought the others to.
    fn unchecked_foreign_key(&mut self, entry: &Entry, table: Option<&TableName>) -> String {
        let sql = self.renamer.sql(&entry.sql);
        let definition = sql.trim_end().trim_end_matches(';');

        let Some(table) = table.filter(|_| !definition.ends_with(" NOT VALID")) else { return sql };
        self.plan.omissions.push(format!(
            "The target's {} is NOT VALID. Once the table is STREAMING, run: ALTER TABLE {table} \
             VALIDATE CONSTRAINT {};",
            shown(entry),
            quoted_if_needed(&self.source.objects[&entry.object].constraint)
        ));
        format!("{definition} NOT VALID;")
    }

    fn require_schema(&mut self, name: &str) {
        if !name.is_empty()
            && !self.target.has_schema(name)
            && self.made_schemas.insert(name.into())
        {
            let object = format!("schema {}", quoted_if_needed(name));
            self.plan.before_rows.push(Step::new(object, None, create_schema(name)));
        }
    }

    fn omit(&mut self, entry: &Entry, why: &str) {
        self.plan.omissions.push(format!("Left out, as {why}: {}.", shown(entry)));
    }

    fn finish(
        mut self,
        chosen: &Chosen<'_>,
        filled: &[TableName],
        tables_only: bool,
    ) -> SchemaPlan {
        let views = chosen.entries.iter().filter(|entry| entry.kind == "MATERIALIZED VIEW");
        let views: HashMap<_, _> =
            views.map(|it| (TableName::new(&it.schema, &it.name), it)).collect();

        let refreshes = filled.iter().filter_map(|name| views.get(name)).map(|view| {
            let name = qualified(&self.renamer.name_of(view));
            let sql = format!("{APPLICATION_SETTINGS}; REFRESH MATERIALIZED VIEW {name}");
            Step::new(format!("rows of {}", shown(view)), None, sql)
        });
        self.plan.after_rows.extend(self.grants.drain(..).chain(refreshes));

        let is_worth_naming =
            |it: &&&Entry| !tables_only && !["SCHEMA", "EXTENSION"].contains(&&*it.kind);
        let existing = chosen.existing.iter().filter(is_worth_naming).map(|entry| {
            let TableName { schema, table } = self.renamer.name_of(entry);
            shown_as(&entry.kind, &schema, &table)
        });
        let tablespaces = chosen.entries.iter().map(|it| it.tablespace.clone());
        let tablespaces: BTreeSet<_> = tablespaces.filter(|name| !name.is_empty()).collect();

        let omissions = [
            left_out(
                "as they need a table that is left out",
                chosen.unsupported.iter().map(|it| shown(it)),
            ),
            left_out("as the target has its own", existing),
            left_out(
                "as all goes to the target's default tablespace",
                tablespaces.iter().map(|it| format!("tablespace {it}")),
            ),
            (self.renamer.renames() && chosen.entries.iter().any(|it| it.kind == "FUNCTION"))
                .then(|| "Names that a function keeps in strings are not renamed.".to_owned()),
        ];
        self.plan.omissions.extend(omissions.into_iter().flatten().chain(self.access.omissions()));

        self.plan.problems.extend(chosen.clashing.iter().map(|entry| {
            Problem::new(
                format!("The name of {} is taken in the target.", shown(entry)),
                "Rename what has it there, or choose another schema.",
            )
        }));
        self.plan
    }
}

pub fn create_schema(name: &str) -> String {
    format!("CREATE SCHEMA IF NOT EXISTS {};\n", quoted(name))
}

/// Makes a unique index the one of a key of the same name.
pub fn adopt(table: &TableName, key: &Key) -> String {
    let (name, kind) = (quoted(&key.name), if key.primary { "PRIMARY KEY" } else { "UNIQUE" });
    format!(
        "ALTER TABLE ONLY {} ADD CONSTRAINT {name} {kind} USING INDEX {name};",
        qualified(table)
    )
}
