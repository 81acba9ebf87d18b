//! The views, indexes, functions, triggers and the like that the target lacks, or defines otherwise.
//!
//! It does not matter whether set-up left one out or the source gained it later. Only those are not
//! looked for that belong to, or stand on, a table that the operator has left out.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use ogg_connectors::{Placement, SchemaObject, SchemaRequest};
use ogg_core::names::TableName;

use super::renames::Renames;
use crate::verify::cutover::{NAMED_MAX, own_feeds};
use crate::verify::plan::Plan;
use crate::{Error, Result, Stream};

/// Names many more than other sentences do, as each has to be created.
const OBJECTS_NAMED_MAX: usize = 10 * NAMED_MAX;

/// What is wrong with the target's copy of an object, the mildest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw {
    Unreadable,
    Different,
    Absent,
}

/// Where the source's objects belong in the target.
#[derive(Default)]
struct Places<'a> {
    /// Of the tables that keep their columns, partitioned ones included.
    tables: BTreeMap<&'a TableName, BTreeSet<&'a TableName>>,
    schemas: BTreeMap<&'a str, &'a str>,
}

/// In whole sentences. `left_out` are the source's tables that are not meant to be in the target.
pub fn lacking(
    stream: &Stream,
    plan: &Plan,
    left_out: &BTreeSet<TableName>,
) -> Result<Vec<String>> {
    let places = Places::of(plan);
    let mut source = ogg_connectors::schema(&stream.source)?;
    let mut target = ogg_connectors::schema(&stream.target)?;

    let targets = Vec::from_iter(own_feeds(plan).map(|feed| feed.target().name.clone()));
    let wanted = source.inventory(&Vec::from_iter(plan.carried.iter().cloned()))?;
    let present = target.inventory(&targets)?;

    let is_alike = source.database().engine == target.database().engine;
    let names = places.request(&wanted.objects);
    let renames = Renames::of(&names);
    let mut found = HashMap::<_, Vec<_>>::new();

    for object in &present.objects {
        found
            .entry((&object.kind, &object.identity, object.table.as_ref()))
            .or_default()
            .push(object);
    }
    let mut flawed = BTreeMap::<_, BTreeSet<_>>::new();

    for object in
        supported(&wanted.objects, plan, left_out).filter(|it| is_alike || !it.is_particular)
    {
        let schema = places.schemas.get(&*object.name.schema).filter(|_| object.table.is_none());
        let tables = match &object.table {
            Some(table) => {
                places.tables.get(table).into_iter().flatten().map(|&it| Some(it)).collect()
            }
            None => vec![None],
        };

        for table in tables {
            let namesakes =
                found.get(&(&object.kind, &object.identity, table)).into_iter().flatten();
            let mut least = Some(Flaw::Absent);

            for own in namesakes.filter(|it| schema.is_none_or(|schema| it.name.schema == *schema))
            {
                let mut has_its_expression = || {
                    Ok::<_, Error>(
                        renames.is_copy(&object.expression, &own.expression)
                            || target.means_alike(object, own, &names)?,
                    )
                };
                least = least.min(match (&object.definition, &own.definition) {
                    _ if !is_alike => None,
                    (Some(it), Some(own)) if renames.is_copy(it, own) && has_its_expression()? => {
                        None
                    }
                    (Some(_), Some(_)) => Some(Flaw::Different),
                    _ => Some(Flaw::Unreadable),
                });
            }
            if let Some(flaw) = least {
                flawed.entry(flaw).or_default().insert(shown(object));
            }
        }
    }
    let mut sentences = Vec::from_iter(flawed.iter().rev().map(|(flaw, all)| sentence(*flaw, all)));

    sentences.extend(wanted.unseen);
    Ok(sentences)
}

impl<'a> Places<'a> {
    fn of(plan: &'a Plan) -> Self {
        let mut places = Self::default();

        for feed in own_feeds(plan) {
            let (source, target) = (&feed.table.definition, feed.target());
            places.schemas.insert(&source.name.schema, &target.name.schema);

            let carried = feed.passage.route().source.columns.iter().map(|it| &it.name);
            if !carried.eq(source.columns.iter().map(|it| &it.name)) {
                continue;
            }
            // The target may have one plain table for all partitions.
            let mut above = target.ancestors.iter();
            let mut place = &target.name;

            for name in source.names() {
                places.tables.entry(name).or_default().insert(place);
                place = above.next().unwrap_or(place);
            }
        }
        places
    }

    /// The new names of the tables, and of `objects` where their schema has one.
    fn request(&self, objects: &[SchemaObject]) -> SchemaRequest {
        let tables =
            self.tables.iter().filter_map(|(&from, to)| Some((from, (*to.first()?).clone())));
        let others = objects.iter().filter_map(|SchemaObject { name, .. }| {
            Some((name, TableName::new(*self.schemas.get(&*name.schema)?, &name.table)))
        });
        let placed =
            others.chain(tables).map(|(from, target)| Placement { source: from.clone(), target });
        let schemas = self.schemas.iter().map(|(&from, &to)| (from.to_owned(), to.to_owned()));

        SchemaRequest {
            tables: placed.collect(),
            renamed_schemas: schemas.collect(),
            ..<_>::default()
        }
    }
}

/// Those that can exist without the tables that are left out, and lie in no schema that is as a whole.
fn supported<'o>(
    objects: &'o [SchemaObject],
    plan: &Plan,
    left_out: &BTreeSet<TableName>,
) -> impl Iterator<Item = &'o SchemaObject> {
    let schemas = |tables: &BTreeSet<TableName>| {
        BTreeSet::from_iter(tables.iter().map(|it| it.schema.clone()))
    };
    let unwanted_schemas = &schemas(left_out) - &schemas(&plan.carried);
    let mut gone = HashSet::<TableName>::from_iter(left_out.iter().cloned());

    loop {
        let wholes = objects.iter().filter(|it| it.table.is_none() && !gone.contains(&it.name));
        let more = wholes.filter(|it| it.needs.iter().any(|needed| gone.contains(needed)));
        let more = Vec::from_iter(more.map(|it| it.name.clone()));

        if more.is_empty() {
            break;
        }
        gone.extend(more);
    }
    objects.iter().filter(move |object| {
        !unwanted_schemas.contains(&object.name.schema)
            && !object.needs.iter().any(|it| gone.contains(it))
    })
}

fn shown(SchemaObject { kind, name, table, identity, .. }: &SchemaObject) -> String {
    match table {
        Some(table) if *identity == name.table.to_lowercase() => {
            format!("{kind} {} on {table}", name.table)
        }
        Some(table) => format!("{kind} {} on {table} ({identity})", name.table),
        None if name.schema.is_empty() => format!("{kind} {}", name.table),
        None => format!("{kind} {name}"),
    }
}

fn sentence(flaw: Flaw, objects: &BTreeSet<String>) -> String {
    let mut named = Vec::from_iter(objects.iter().take(OBJECTS_NAMED_MAX).cloned());
    let more = objects.len() - named.len();
    named.extend((more > 0).then(|| format!("and {more} more")));
    let named = named.join("; ");

    match flaw {
        Flaw::Absent => {
            format!("The target lacks these as the source has them: {named}. Create them there.")
        }
        Flaw::Different => format!(
            "The target defines these otherwise than the source: {named}. Replace them there."
        ),
        Flaw::Unreadable => format!(
            "These cannot be compared, as a login may not read their definitions: {named}. Grant it that, or compare them yourself."
        ),
    }
}
