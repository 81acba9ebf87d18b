//! Which entries of a dump the target gets.
//!
//! An object is wanted if it is part of a chosen table, or lies in a schema that is not left out as a
//! whole, unless it stands on a table that is left out. Whatever a wanted object needs is wanted too.
//! What the target already has stays as it is, with all its parts.

use std::collections::{HashMap, HashSet};

use super::archive::{Entry, ObjectId};
use super::facts::{Choice, PG_CLASS, Source, Target};
use super::rename::Renamer;

/// These say nothing about any object.
const PREAMBLE: [&str; 5] =
    ["ENCODING", "STDSTRINGS", "SEARCHPATH", "DATABASE", "DATABASE PROPERTIES"];

pub struct Chosen<'a> {
    /// In the dump's order.
    pub entries: Vec<&'a Entry>,
    /// Objects that would be wanted, but stand on a table that is left out.
    pub unsupported: Vec<&'a Entry>,
    /// Wanted objects that the target already has.
    pub existing: Vec<&'a Entry>,
    /// Parts of new tables whose names are taken in the target.
    pub clashing: Vec<&'a Entry>,
}

pub struct Chooser<'a> {
    pub entries: &'a [Entry],
    pub source: &'a Source,
    pub target: &'a Target,
    pub renamer: &'a Renamer,
    pub tables_only: bool,
}

impl<'a> Chooser<'a> {
    pub fn choose(&self) -> Chosen<'a> {
        let by_number: HashMap<_, _> = self.entries.iter().map(|it| (it.number, it)).collect();
        let is_object = |entry: &&Entry| {
            self.source.objects.contains_key(&entry.object) && !PREAMBLE.contains(&&*entry.kind)
        };
        let objects: Vec<_> = self.entries.iter().filter(is_object).collect();

        let (roots, unsupported) = self.roots(&objects);
        let wanted = with_needs(roots, &by_number);
        let wanted: Vec<_> = objects.into_iter().filter(|it| wanted.contains(&it.number)).collect();

        let is_part = |entry: &Entry| self.source.objects[&entry.object].part_of.is_some();
        let (parts, wholes): (Vec<&Entry>, Vec<&Entry>) = wanted.iter().partition(|it| is_part(it));
        let (existing, mut new): (Vec<&Entry>, Vec<&Entry>) =
            wholes.into_iter().partition(|entry| self.exists(entry));

        let ids = |entries: &[&Entry]| entries.iter().map(|it| it.object).collect::<HashSet<_>>();
        let (existing_ids, new_ids) = (ids(&existing), ids(&new));
        let whole_of =
            |entry: &Entry| ObjectId(PG_CLASS, self.source.relation_of(entry).unwrap_or(0));
        let mut clashing = Vec::new();

        for part in parts.into_iter().filter(|part| !existing_ids.contains(&whole_of(part))) {
            match (self.exists(part), new_ids.contains(&whole_of(part))) {
                (true, true) => clashing.push(part),
                (true, false) => {}
                (false, _) => new.push(part),
            }
        }

        let mut kept: HashSet<_> = new.iter().map(|entry| entry.number).collect();
        let is_gone = |entry: &Entry| self.source.left_out.contains(&whole_of(entry));

        for entry in self.entries.iter().filter(|entry| !is_object(entry)) {
            let needed = || entry.needs.iter().filter_map(|number| by_number.get(number).copied());
            let namesake =
                needed().find(|it| it.schema == entry.schema && self.name(it) == entry.name);
            let subject = namesake.or(needed().next());

            match (entry.kind.as_str(), subject) {
                // Every database has this schema, so it is never new.
                ("ACL", _) if entry.name == "SCHEMA public" && !self.tables_only => {
                    kept.insert(entry.number);
                }
                (_, Some(subject)) if !kept.contains(&subject.number) => {}
                ("SEQUENCE OWNED BY", Some(sequence)) if is_gone(sequence) => {}
                ("COMMENT", Some(subject)) if subject.kind == "EXTENSION" => {}
                // A new partition of an old table is given that table's indexes as it is attached.
                ("INDEX ATTACH", Some(index))
                    if needed().any(|it| existing_ids.contains(&whole_of(it))) =>
                {
                    kept.remove(&index.number);
                }
                (_, Some(_)) => _ = kept.insert(entry.number),
                (_, None) => {}
            }
        }
        let entries = self.entries.iter().filter(|entry| kept.contains(&entry.number)).collect();
        Chosen { entries, unsupported, existing, clashing }
    }

    /// The objects that are wanted for their own sake, and those that would be.
    fn roots(&self, objects: &[&'a Entry]) -> (Vec<&'a Entry>, Vec<&'a Entry>) {
        let Source { tables, ours, left_out, .. } = self.source;
        let schemas_with = |choice| {
            let those = tables.values().filter(|table| table.choice == choice);
            those.map(|table| table.name.schema.as_str()).collect::<HashSet<_>>()
        };
        let left_out_schemas = &schemas_with(Choice::LeftOut) - &schemas_with(Choice::Chosen);

        let is_wanted = |entry: &&Entry| {
            let schema = if entry.kind == "SCHEMA" { &entry.name } else { &entry.schema };
            let table = self.source.relation_of(entry).and_then(|oid| tables.get(&oid));

            match table.map_or(Choice::Open, |table| table.choice) {
                _ if ours.contains(&entry.object) => false,
                Choice::Chosen => true,
                Choice::Open => !self.tables_only && !left_out_schemas.contains(schema.as_str()),
                Choice::LeftOut | Choice::Ours => false,
            }
        };
        objects.iter().copied().filter(is_wanted).partition(|entry| {
            !left_out.contains(&entry.object)
                || (entry.kind == "TABLE" && self.source.chosen_table_of(entry).is_some())
        })
    }

    /// A dump lists a key after the name of its table, and its index without.
    fn name(&self, entry: &'a Entry) -> &'a str {
        match self.source.objects.get(&entry.object) {
            Some(object) if entry.kind == "CONSTRAINT" => &object.constraint,
            _ => &entry.name,
        }
    }

    fn exists(&self, entry: &Entry) -> bool {
        match entry.kind.as_str() {
            "SCHEMA" => self.target.has_schema(self.renamer.schema(&entry.name)),
            _ => {
                let identity = self.renamer.sql(&self.source.objects[&entry.object].identity);
                self.target.has(entry.object.0, &identity)
            }
        }
    }
}

/// The numbers of these entries, and of all that they need.
fn with_needs<'a>(mut open: Vec<&'a Entry>, by_number: &HashMap<i64, &'a Entry>) -> HashSet<i64> {
    let mut found = HashSet::new();

    while let Some(entry) = open.pop() {
        if found.insert(entry.number) {
            open.extend(entry.needs.iter().filter_map(|number| by_number.get(number)));
        }
    }
    found
}
