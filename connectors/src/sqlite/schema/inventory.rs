//! The objects of a database. Its checks are not among them, as a table can never gain one.

use ogg_core::names::TableName;
use rusqlite::Connection;

use crate::sqlite::database::SCHEMA;
use crate::sqlite::sql_text::Fragment;
use crate::{Inventory, Result, SchemaObject};

/// Each with its kind, table, name and columns, the table that it refers to, and its definition.
const PARTS: &str = "
    WITH t AS (SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table')
    SELECT iif(i.\"unique\", 'unique index', 'index'), t.name, i.name,
           (SELECT iif(i.partial OR count(name) < count(*), '', group_concat(name ORDER BY seqno))
            FROM pragma_index_info(i.name)), '',
           (SELECT iif(i.partial OR count(name) < count(*), (SELECT sql FROM sqlite_master WHERE name = i.name),
                       group_concat(coll || ' ' || \"desc\" ORDER BY seqno))
            FROM pragma_index_xinfo(i.name) WHERE key)
    FROM t, pragma_index_list(t.name) AS i WHERE i.origin <> 'pk'
    UNION ALL
    SELECT 'unique index', t.name, 'primary key', group_concat(c.name ORDER BY c.pk), '', ''
    FROM t, pragma_table_info(t.name) AS c WHERE c.pk GROUP BY t.name
    UNION ALL
    SELECT 'foreign key', t.name, 'to ' || k.\"table\", group_concat(k.\"from\" ORDER BY k.seq),
           coalesce((SELECT name FROM t WHERE name = k.\"table\" COLLATE NOCASE), ''),
           concat_ws(' ', k.\"table\", k.on_update, k.on_delete)
    FROM t, pragma_foreign_key_list(t.name) AS k GROUP BY t.name, k.id
    UNION ALL
    SELECT 'trigger', t.name, m.name, '', '', m.sql
    FROM sqlite_master AS m JOIN t ON t.name = m.tbl_name COLLATE NOCASE WHERE m.type = 'trigger'";

/// Tables, views, and the triggers of views.
const WHOLES: &str = "
    SELECT type, name, sql FROM sqlite_master
    WHERE type IN ('table', 'view')
       OR type = 'trigger' AND lower(tbl_name) IN (SELECT lower(name) FROM sqlite_master WHERE type = 'view')";

pub fn take(connection: &Connection) -> Result<Inventory> {
    let name = |name: &str| TableName::new(SCHEMA, name);
    let mut objects = Vec::new();

    for [kind, table, part, columns, parent, sql] in texts(connection, PARTS)? {
        let part = SchemaObject::part(&kind, name(&table), &part, &columns);
        objects.push(SchemaObject {
            needs: vec![name(&parent)],
            definition: Some(Fragment::new(&sql).plain()),
            ..part
        });
    }
    let wholes = texts::<3>(connection, WHOLES)?;

    for [kind, whole, sql] in wholes.iter().filter(|[kind, ..]| kind != "table") {
        let text = Fragment::new(sql);
        let needs = wholes.iter().filter(|it| text.mentions(&it[1])).map(|it| name(&it[1]));
        objects.push(SchemaObject {
            needs: needs.collect(),
            definition: Some(text.plain()),
            ..SchemaObject::new(kind, name(whole))
        });
    }
    Ok(Inventory::of(objects))
}

fn texts<const N: usize>(connection: &Connection, sql: &str) -> Result<Vec<[String; N]>> {
    let mut query = connection.prepare(sql)?;
    let rows =
        query.query_map([], |row| Ok(std::array::from_fn(|at| row.get(at).unwrap_or_default())))?;

    Ok(rows.collect::<Result<_, _>>()?)
}
