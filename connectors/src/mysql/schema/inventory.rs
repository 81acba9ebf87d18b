//! The objects of the databases that some tables lie in.

use std::collections::BTreeSet;

use ogg_core::names::TableName;

use super::programs;
use crate::mysql::apply::describe::GUARD;
use crate::mysql::client::Client;
use crate::mysql::error::MyResult;
use crate::mysql::sql_text::{name_of, tokens};
use crate::{Inventory, Placement, SchemaObject, SchemaRequest};

/// Each with its kind, table, name and columns, the table that it refers to, its definition, and the
/// text of its program. Only MySQL runs the comments that begin with a version, and only MariaDB the other.
const PARTS: [&str; 4] = [
    "SELECT IF(non_unique, 'index', 'unique index'), table_name, index_name,
            IF(count(column_name) = count(*), group_concat(column_name ORDER BY seq_in_index), ''), '', '',
            group_concat(concat_ws(' ', index_type, column_name, sub_part, collation /*!80013 , expression */)
                         ORDER BY seq_in_index), ''
     FROM information_schema.statistics WHERE table_schema = ?
     GROUP BY table_name, index_name, non_unique",
    "SELECT 'foreign key', k.table_name, k.constraint_name, group_concat(column_name ORDER BY ordinal_position),
            referenced_table_schema, k.referenced_table_name,
            concat_ws(' ', k.referenced_table_name, group_concat(referenced_column_name ORDER BY ordinal_position),
                      replace(concat(min(update_rule), ' ', min(delete_rule)), 'NO ACTION', 'RESTRICT')), ''
     FROM information_schema.key_column_usage AS k
     LEFT JOIN information_schema.referential_constraints AS r
       ON (r.constraint_schema, r.table_name, r.constraint_name) = (k.table_schema, k.table_name, k.constraint_name)
     WHERE table_schema = ? AND k.referenced_table_name IS NOT NULL
     GROUP BY k.table_name, k.constraint_name, referenced_table_schema, k.referenced_table_name",
    "SELECT 'check', t.table_name, t.constraint_name, '', '', '', check_clause, ''
     FROM information_schema.table_constraints AS t
     LEFT JOIN information_schema.check_constraints AS c
       ON (c.constraint_schema, c.constraint_name) = (t.table_schema, t.constraint_name)
          /*M! AND c.table_name = t.table_name */
     WHERE table_schema = ? AND constraint_type = 'CHECK'",
    "SELECT 'trigger', event_object_table, trigger_name, '', '', '',
            concat_ws(' ', action_timing, event_manipulation), action_statement
     FROM information_schema.triggers WHERE event_object_schema = ? AND left(trigger_name, 8) <> 'opengg_v'",
];

const ROUTINE: &str = "
    SELECT concat_ws(' ', security_type, is_deterministic), routine_definition FROM information_schema.routines
    WHERE routine_schema = ? AND routine_name = ? AND routine_type = ?";

/// A function's result is the first.
const PARAMETERS: &str = "
    SELECT concat_ws(' ', parameter_mode, parameter_name, dtd_identifier) FROM information_schema.parameters
    WHERE specific_schema = ? AND specific_name = ? AND routine_type = ? ORDER BY ordinal_position";

const VIEW: &str = "
    SELECT view_definition, concat_ws(' ', check_option, security_type) FROM information_schema.views
    WHERE table_schema = ? AND table_name = ?";

pub fn take(client: &mut Client, tables: &[TableName]) -> MyResult<Inventory> {
    let mut objects = Vec::new();

    for schema in BTreeSet::from_iter(tables.iter().map(|table| &table.schema)) {
        for query in PARTS {
            for row in client.query(query, &[schema])? {
                let table = TableName::new(schema, row.text(1));
                let part = SchemaObject::part(row.text(0), table, row.text(2), row.text(3));
                let needs = vec![TableName::new(row.text(4), row.text(5))];
                let definition = Some(format!("{} {}", row.text(6), body(row.text(7))));
                objects.push(SchemaObject { needs, definition, ..part });
            }
        }
        for (kind, name) in programs::list(client, schema)? {
            let needs = if kind == "VIEW" { read_by_view(client, &name)? } else { Vec::new() };
            let definition = definition(client, &kind, &name)?;
            objects.push(SchemaObject {
                needs,
                definition,
                ..SchemaObject::new(&kind.to_lowercase(), name)
            });
        }
    }
    let place = |table: &TableName| Placement { source: table.clone(), target: table.clone() };
    let request = SchemaRequest { tables: tables.iter().map(place).collect(), ..<_>::default() };

    Ok(Inventory { unseen: programs::unseen(client, &request)?, ..Inventory::of(objects) })
}

/// The catalog has an empty text for one that the login may not read.
fn definition(client: &mut Client, kind: &str, name: &TableName) -> MyResult<Option<String>> {
    let (heading, text) = match kind {
        "VIEW" => {
            let view = client.query(VIEW, &[&name.schema, &name.table])?.pop().unwrap_or_default();
            (view.text(1).to_owned(), body(view.text(0)))
        }
        "SEQUENCE" | "EVENT" => return Ok(Some(String::new())),
        _ => {
            let which = [name.schema.as_str(), &name.table, kind];
            let routine = client.query(ROUTINE, &which)?.pop().unwrap_or_default();
            let parameters = client.query(PARAMETERS, &which)?;

            let heading = parameters.iter().chain([&routine]).map(|row| row.text(0));
            (Vec::from_iter(heading).join(", "), body(routine.text(1)))
        }
    };
    Ok((!text.is_empty()).then(|| format!("{heading} {text}")))
}

/// A program's text without its layout, comments, letter case and the guard of a copied trigger.
fn body(text: &str) -> String {
    let words = |text: &str| {
        let is_comment =
            |it: &str| it.starts_with("/*") || it.starts_with("--") || it.starts_with('#');
        let words = tokens(text).filter(|it| !it.trim().is_empty() && !is_comment(it));
        let plain = |it: &str| {
            if it.starts_with(['\'', '"']) { it.to_owned() } else { name_of(it).to_lowercase() }
        };
        Vec::from_iter(words.map(plain))
    };
    let guard = format!("IF {GUARD} IS NULL THEN");
    let wrappings =
        [(&*guard, "; END IF"), ("BEGIN", "END"), ("", ";")].map(|it| (words(it.0), words(it.1)));
    let all = words(text);
    let mut inside = &all[..];

    while let Some(less) = wrappings
        .iter()
        .find_map(|(start, end)| inside.strip_prefix(&start[..])?.strip_suffix(&end[..]))
    {
        inside = less;
    }
    if inside.is_empty() { all.join(" ") } else { inside.join(" ") }
}

/// The server writes every table of a view's definition as `` `database`.`table` ``.
pub fn read_by_view(client: &mut Client, view: &TableName) -> MyResult<Vec<TableName>> {
    let row = client.query(VIEW, &[&view.schema, &view.table])?.pop();
    let pieces = Vec::from_iter(row.iter().flat_map(|row| row.text(0).split('`')));

    Ok(pieces.windows(3).filter(|it| it[1] == ".").map(|it| TableName::new(it[0], it[2])).collect())
}
