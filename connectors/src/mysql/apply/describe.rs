//! Target tables, and whether this login can write them without setting off their side effects.
//!
//! Cascades are off for the session. Triggers cannot be switched off, so each must look at a variable
//! that only OpenGG's sessions set.

use std::collections::BTreeSet;

use ogg_core::names::TableName;

use crate::checkpoint_table::qualified;
use crate::mysql::catalog::{self, Listed, Table};
use crate::mysql::client::{Client, Reply, Wire, literal};
use crate::mysql::error::{MyError, MyResult};
use crate::mysql::rights::Rights;
use crate::mysql::versioning::is_stamping;
use crate::{TargetColumn, TargetTable};

/// It is 1 in the sessions that apply and load, and NULL in any other.
pub const GUARD: &str = "@opengg_applying";

/// Without TRIGGER, a table's triggers cannot be seen.
pub const NEEDED_RIGHTS: [&str; 5] = ["SELECT", "INSERT", "UPDATE", "DELETE", "TRIGGER"];

const TRIGGERS: &str = "
    SELECT trigger_name, action_statement FROM information_schema.triggers
    WHERE event_object_schema = ? AND event_object_table = ?";

const TRIGGERED_TABLES: &str =
    "SELECT DISTINCT event_object_schema, event_object_table FROM information_schema.triggers";

pub struct Described {
    pub table: Table,
    pub has_triggers: bool,
    /// A trigger may run statements for our rows. On MariaDB those can take a bulk call's values.
    pub runs_statements: bool,
    /// What the server answered to `shape_query`.
    pub shape: Vec<u8>,
}

/// Tables by whether `describe` might refuse them.
#[derive(Default)]
pub struct Sorted {
    pub sound: Vec<TableName>,
    pub doubtful: Vec<TableName>,
}

/// A table that the login cannot write at all is taken to be none of its business.
pub fn sorted_tables(client: &mut Client) -> MyResult<Sorted> {
    let rights = Rights::of(client)?;
    let triggered = client.execute(TRIGGERED_TABLES)?;
    let triggered =
        BTreeSet::from_iter(triggered.iter().map(|it| TableName::new(it.text(0), it.text(1))));
    let mut sorted = Sorted::default();

    for Listed { name, transactional, .. } in catalog::list(client)? {
        let has_rights = NEEDED_RIGHTS.iter().all(|right| rights.has(right, &name));

        if transactional && has_rights && !triggered.contains(&name) {
            sorted.sound.push(name);
        } else if rights.has("INSERT", &name) {
            sorted.doubtful.push(name);
        }
    }
    Ok(sorted)
}

pub fn describe(client: &mut Client, name: &TableName) -> MyResult<Option<Described>> {
    let Some(found) = catalog::describe(client, name)? else { return Ok(None) };
    let name = found.name;

    Rights::of(client)?.require(client, &NEEDED_RIGHTS, &name)?;

    // The shape comes first: if the table changes after it, the next commit finds out.
    client.wire.queue(&shape_query(&name));
    client.wire.flush()?;
    let shape = read_shape(&mut client.wire)?;
    let Some(table) = catalog::describe(client, &name)? else { return Ok(None) };

    if !table.transactional {
        return Err(MyError::NotTransactional { table: name, engine: table.engine });
    }
    let triggers = client.query(TRIGGERS, &[&name.schema, &name.table])?;

    if let Some(bare) = triggers.iter().find(|it| !it.text(1).to_ascii_lowercase().contains(GUARD))
    {
        return Err(MyError::UnguardedTrigger { table: name, trigger: bare.text(0).to_owned() });
    }
    let runs_statements = triggers.iter().any(|it| !is_stamping(&name, it.text(0)));
    Ok(Some(Described { table, has_triggers: !triggers.is_empty(), runs_statements, shape }))
}

/// Cheap enough for every commit. Its answer changes with the table's columns and triggers.
pub fn shape_query(table: &TableName) -> String {
    format!(
        "SELECT * FROM {} LIMIT 0;
         SELECT trigger_name, created FROM information_schema.triggers
         WHERE event_object_schema = {} AND event_object_table = {} ORDER BY 1",
        qualified(table),
        literal(&table.schema),
        literal(&table.table)
    )
}

pub fn read_shape(wire: &mut Wire) -> MyResult<Vec<u8>> {
    let mut shape = Vec::new();
    let mut keep_all = |wire: &mut Wire| -> MyResult<()> {
        while let Ok(packet) = wire.next_row()? {
            shape.extend_from_slice(wire.body(packet));
        }
        Ok(())
    };

    // The count of columns, their descriptions, and no rows.
    wire.receive_good()?;
    keep_all(wire)?;
    keep_all(wire)?;

    if let Reply::Rows(_) = wire.reply()? {
        keep_all(wire)?;
    }
    Ok(shape)
}

impl Described {
    pub fn target(&self) -> TargetTable {
        let Table { name, columns, indexes, .. } = &self.table;
        let unique = indexes.iter().filter(|index| index.unique && !index.has_expression);
        let searchable = indexes.iter().filter(|it| it.method == "BTREE" && !it.columns.is_empty());

        let columns = columns.iter().map(|column| TargetColumn {
            column: column.definition(),
            nullable: column.nullable,
            insert_only: false,
        });
        TargetTable {
            name: name.clone(),
            ancestors: Vec::new(),
            partitioned: false,
            columns: columns.collect(),
            unique_keys: unique.map(|index| index.columns.clone()).collect(),
            indexes: searchable.map(|index| index.columns.clone()).collect(),
            fires_triggers: false,
        }
    }
}
