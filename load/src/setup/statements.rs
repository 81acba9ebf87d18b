//! From REPLICATE's options to the TABLE and MAP statements that say the same.
//!
//! Every MAP that matches a table applies. So the MAP that takes the rest of a schema must leave out
//! each table that the operator has mapped.

use std::collections::{BTreeMap, BTreeSet};

use ogg_connectors::{Admin, CaptureState, ListedTable, Placement, Problem, Schema, Selection};
use ogg_core::names::{NameCase, TableName, as_pattern};
use ogg_core::pattern::TablePattern;
use ogg_core::schema::DatabaseDef;
use ogg_core::selection::Patterns;
use ogg_params::Cursor;

use super::SurveyedTable;
use crate::{Result, Scope};

const EVERYTHING: &str = "*.*";

pub struct Statements {
    /// What follows each TABLE, and each MAP.
    pub tables: Vec<String>,
    pub maps: Vec<String>,
    /// Those of the operator's that say more than which tables are meant.
    pub own_tables: Vec<String>,
    pub own_maps: Vec<String>,
    /// Left out by Extract and by Replicat, each with the reason, if that is not the operator's wish.
    pub excluded: Vec<(String, Option<String>)>,
    /// Left out by the MAPs of whole schemas, as they have their own.
    pub mapped_apart: Vec<TablePattern>,
    /// It also has the tables that cannot be captured.
    pub chosen: Selection,
    /// The chosen tables that can, each with its target unless the operator has mapped it.
    pub streamed: Vec<(ListedTable, Option<TableName>)>,
    /// The target's name for each of the source's schemas.
    schemas: BTreeMap<String, String>,
    /// The patterns of the statements that have clauses.
    tables_with_clauses: Selection,
    maps_with_clauses: Selection,
}

impl Statements {
    pub fn new(
        scope: &Scope,
        admin: &dyn Admin,
        listed: &[ListedTable],
        target: &dyn Schema,
        problems: &mut Vec<Problem>,
    ) -> Result<Self> {
        let source = admin.database();
        let schemas = place_schemas(scope, source, listed, target, problems)?;
        let whole = |schema: &String| format!("{}.*", as_pattern(schema));
        let is_named = |schema: &&String| admin.named_schema().is_none_or(|it| it == *schema);
        let takes_new_schemas =
            scope.tables.is_empty() && admin.named_schema().is_none() && !schemas.is_empty();

        let tables = match scope.tables.is_empty() {
            true if takes_new_schemas => vec![EVERYTHING.to_owned()],
            true => schemas.keys().filter(is_named).map(whole).collect(),
            false => scope.tables.clone(),
        };

        let (taken, mapped) = (heads(&tables, 0)?, heads(&scope.maps, 2)?);
        let patterns =
            |heads: &[Head]| heads.iter().map(|it| it.pattern.clone()).collect::<Vec<_>>();
        let chosen = Selection::new(&patterns(&taken), &scope.excluded);
        let clauses_of = |heads: &[Head]| {
            Selection::new(heads.iter().filter(|it| it.has_clauses).map(|it| &it.pattern), [])
        };

        let own_tables = tables.iter().zip(&taken).filter(|(_, head)| head.has_clauses);

        let mut statements = Self {
            own_tables: own_tables.map(|(text, _)| text.clone()).collect(),
            own_maps: scope.maps.clone(),
            tables,
            maps: scope.maps.clone(),
            excluded: scope.excluded.iter().map(|it| (it.to_string(), None)).collect(),
            mapped_apart: Vec::new(),
            tables_with_clauses: clauses_of(&taken),
            maps_with_clauses: clauses_of(&mapped),
            chosen,
            streamed: Vec::new(),
            schemas,
        };

        let named = [
            ("TABLE", patterns(&taken)),
            ("MAP", patterns(&mapped)),
            ("EXCLUDE", scope.excluded.clone()),
        ];
        for (option, patterns) in named {
            let patterns = Patterns::from_iter(patterns);
            let names = listed.iter().flat_map(ListedTable::names);
            let matched = BTreeSet::from_iter(names.flat_map(|it| patterns.matching(source, it)));

            let unmatched = (0..patterns.len()).filter(|at| !matched.contains(at));
            problems.extend(unmatched.map(|at| no_match(option, &patterns[at], source)));
        }
        let case = target.database().name_case;
        statements.sort_tables(source, case, listed, &patterns(&mapped), problems);

        // Every MAP that matches applies, so this one can stand beside no other.
        let keeps_names = scope.maps.is_empty()
            && statements.renamed_schemas().is_empty()
            && target.schema_for(source, "*") == "*";

        match takes_new_schemas && keeps_names {
            true => statements.maps.push(format!("{EVERYTHING}, TARGET {EVERYTHING}")),
            false => statements.map_the_rest(source, &patterns(&mapped)),
        }
        Ok(statements)
    }

    /// Where a table goes that has no MAP of its own.
    pub fn place(&self, source: &TableName) -> Placement {
        let schema = self.schemas.get(&source.schema).unwrap_or(&source.schema);
        Placement { source: source.clone(), target: TableName::new(schema, &source.table) }
    }

    pub fn renamed_schemas(&self) -> BTreeMap<String, String> {
        self.schemas.clone().into_iter().filter(|(from, to)| from != to).collect()
    }

    pub fn has_own_table(&self, source: &DatabaseDef, table: &ListedTable) -> bool {
        self.tables_with_clauses.includes(source, table.names())
    }

    pub fn surveyed(
        &self,
        source: &DatabaseDef,
        table: &ListedTable,
        places: &[Placement],
    ) -> SurveyedTable {
        SurveyedTable {
            source: table.name.clone(),
            targets: places.iter().map(|place| place.target.clone()).collect(),
            is_logged: table.capture == CaptureState::Captured,
            all_columns: self.has_own_table(source, table)
                || self.maps_with_clauses.includes(source, table.names()),
            size: None,
        }
    }

    fn sort_tables(
        &mut self,
        source: &DatabaseDef,
        target_case: NameCase,
        listed: &[ListedTable],
        mapped: &[TablePattern],
        problems: &mut Vec<Problem>,
    ) {
        let mapped = Selection::new(mapped, self.chosen.excluded.iter());
        let mut taken_by = BTreeMap::new();

        for table in listed.iter().filter(|it| self.chosen.includes(source, it.names())) {
            let name = &table.name;

            if let CaptureState::Impossible(cause) = &table.capture {
                let mut outright = self.chosen.included.iter().filter(|it| !it.has_wildcard());

                if outright.any(|pattern| table.is_matched_by(pattern, source)) {
                    let cause = format!("Table {name} cannot be captured, because {cause}.");
                    problems.push(Problem::new(cause, "Leave its TABLE out."));
                }
                if !table.capture.may_change() {
                    self.excluded.push((name.to_string(), Some(cause.clone())));
                }
                continue;
            }
            let target = (!mapped.includes(source, table.names())).then(|| self.place(name).target);

            if let Some(target) = &target
                && let Some(other) = taken_by.insert(told_apart(target, target_case), name)
            {
                problems.push(Problem::new(
                    format!("Tables {other} and {name} would both go to {target}."),
                    "Give one a MAP with another TARGET, or EXCLUDE it.",
                ));
            }
            self.streamed.push((table.clone(), target));
        }
    }

    /// A wildcard for each schema, which also takes the tables that are added later. MAPEXCLUDE would
    /// narrow the operator's wildcards too, so beside one of those the tables are named one by one.
    fn map_the_rest(&mut self, source: &DatabaseDef, mapped: &[TablePattern]) {
        let rest = self
            .streamed
            .iter()
            .filter_map(|(table, target)| Some((&table.name, target.as_ref()?)));
        let mut whole = BTreeSet::new();

        for (name, target) in rest {
            let in_schema =
                mapped.iter().filter(|it| it.schema.matches(&name.schema, source.name_case));

            if in_schema.clone().any(TablePattern::has_wildcard) {
                self.maps.push(format!("{name}, TARGET {target}"));
            } else if whole.insert(&name.schema) {
                let [from, to] = [name, target].map(|it| as_pattern(&it.schema));
                self.maps.push(format!("{from}.*, TARGET {to}.*"));
                self.mapped_apart.extend(in_schema.cloned());
            }
        }
    }
}

/// The same for two names that the database takes for one.
fn told_apart(name: &TableName, case: NameCase) -> TableName {
    match case {
        NameCase::Ignored => {
            TableName::new(name.schema.to_ascii_lowercase(), name.table.to_ascii_lowercase())
        }
        NameCase::FoldsToLower | NameCase::Kept => name.clone(),
    }
}

/// How a statement begins.
struct Head {
    pattern: TablePattern,
    has_clauses: bool,
}

/// `words` follow the pattern in a statement that has no clause.
fn heads(statements: &[String], words: usize) -> Result<Vec<Head>> {
    let head = |statement: &String| {
        let mut cursor = Cursor::new(statement);
        let pattern = cursor.parse("a table such as shop.orders or shop.*")?;

        for _ in 0..words {
            cursor.word("TARGET and a table")?;
        }
        Ok(Head { pattern, has_clauses: !cursor.is_done() })
    };
    statements.iter().map(head).collect()
}

fn place_schemas(
    scope: &Scope,
    source: &DatabaseDef,
    listed: &[ListedTable],
    target: &dyn Schema,
    problems: &mut Vec<Problem>,
) -> Result<BTreeMap<String, String>> {
    let names = listed.iter().flat_map(ListedTable::names).map(|name| &name.schema);
    let mut schemas: BTreeMap<_, _> =
        names.map(|it| (it.clone(), target.schema_for(source, it))).collect();
    let whole =
        |schema: &str| Cursor::new(&format!("{schema}.*")).parse::<TablePattern>("a schema");

    for (from, to) in &scope.renamed {
        let (from, to) = (whole(from)?, whole(to)?);
        let mut renamed = schemas
            .iter_mut()
            .filter(|(it, _)| from.schema.matches(it, source.name_case))
            .peekable();

        if renamed.peek().is_none() {
            problems.push(no_match("SCHEMA", &from, source));
        }
        renamed.for_each(|(old, new)| *new = to.schema.spell(old, target.database().name_case));
    }
    Ok(schemas)
}

fn no_match(option: &str, pattern: &TablePattern, source: &DatabaseDef) -> Problem {
    Problem::new(
        format!("No table in database {} matches {option} {pattern}.", source.name),
        "Correct the name. One with capitals may need double quotes.",
    )
}
