//! Putting capture triggers on a table and taking them off, inside the caller's write transaction.
//!
//! The log is read against the table's present rows. So before triggers go, the rows that the log
//! speaks of are copied into it, and it can still be read whatever happens to the table next.

use ogg_core::names::{TableName, quoted};
use ogg_core::origin::VERSION_COLUMN;
use ogg_core::schema::Derivation;
use rusqlite::Connection;

use super::catalog::{Stored, Table};
use super::change_log::{self, Kind};
use super::ddl::{definition, record};
use super::entries::current_row_query;
use super::error::{SqliteError, cause_of};
use super::shape::{Fit, Shape, Shapes, State, capturable};
use super::sql_text::{any_of, joined, listed};
use super::triggers::{ALIAS, BEFORE_COUNT, Entries};
use crate::Result;
use crate::heartbeat::SEED_COLUMN;

pub(super) struct Installed {
    pub shape: Shape,
    pub notices: Vec<String>,
}

/// Who has found that a table needs triggers.
#[derive(Debug, Clone, Copy)]
pub(super) enum Witness {
    Operator,
    /// Up to this id of the log, the old triggers did fit.
    Extract {
        verified: i64,
    },
}

/// `renew` at the operator's word, for a caller that has not read the shapes.
pub(super) fn add(connection: &Connection, name: &TableName) -> Result<Installed> {
    renew(connection, &Shapes::read(connection)?, name, Witness::Operator)
}

/// Gives a table triggers that fit it, and logs how it differs from the one that had its last.
pub(super) fn renew(
    connection: &Connection,
    shapes: &Shapes,
    name: &TableName,
    witness: Witness,
) -> Result<Installed> {
    change_log::create(connection)?;
    let may_be_captured = |it: &&Stored| {
        !it.is_marked_as_ours()
            || [SEED_COLUMN, VERSION_COLUMN].iter().any(|name| it.sql.contains(name))
    };
    let stored = shapes.schema.table(name).filter(may_be_captured);
    let stored = stored.ok_or_else(|| SqliteError::NoTable(name.clone()))?;
    let impossible = |cause| SqliteError::Impossible { table: stored.table_name(), cause };

    let (shape, table) = capturable(connection, stored, shapes.next_id)?.map_err(impossible)?;
    let mut notices = Vec::new();
    // The shape that the table had, with whether rows must be loaded; and one that only had its name.
    let (mut earlier, mut namesake) = (None, None);

    for old in shapes.of(name) {
        let is_here = old.table(&shapes.schema).is_some_and(|table| table.name == stored.name);
        let fit = old.fit(&shapes.schema);

        if fit == Fit::Exact && old.dropped_indexes(stored).next().is_none() {
            return Ok(Installed { shape: old.clone(), notices });
        }
        let is_unwritten = is_unwritten(connection, old, witness)?;
        // Rows that only the lack of an index allows would reach a target before that does.
        let is_reloaded = !is_unwritten
            && old
                .unique_indexes
                .iter()
                .any(|known| !stored.indexes.iter().any(|it| it.name == known.name));

        match fit {
            Fit::Exact | Fit::Altered(_)
                if is_here && seal(connection, &old.closed(is_reloaded), stored)? =>
            {
                earlier = Some((old, is_reloaded));
            }
            Fit::Outflanked(_)
                if is_here && is_unwritten && seal(connection, &old.closed(false), stored)? =>
            {
                earlier = Some((old, false));
            }
            Fit::Exact | Fit::Altered(_) => give_up(connection, old, "it was replaced".into())?,
            Fit::Outflanked(cause) | Fit::Gone(cause) => {
                notices.push(format!(
                    "Changes to {} may have gone unlogged, as {cause}. An Extract that captures it \
                     without DDL stops here: load the table again, then run ALTER EXTRACT ..., BEGIN NOW.",
                    old.name()
                ));
                give_up(connection, old, cause)?;
            }
        }
        drop_objects(connection, old)?;

        if earlier.is_none_or(|(it, _)| it.id != old.id) {
            match old.is_on(stored) {
                true => earlier = Some((old, true)),
                false => namesake = Some(old),
            }
        }
    }
    let is_named_so = |it: &Shape| it.name().table.eq_ignore_ascii_case(&stored.name);

    // DELETE TRANDATA has left these.
    for (old, state) in shapes
        .all
        .iter()
        .filter(|(it, state)| *state != State::Active && !it.is_closed && is_named_so(it))
    {
        old.closed(false).save(connection, state)?;
        namesake = Some(old);
    }
    create_objects(connection, &shape, stored, &table)?.map_err(impossible)?;
    shape.save(connection, &State::Active)?;

    if !stored.is_marked_as_ours() {
        let (after, described) = (shape.described.clone(), |old: &Shape| old.described.clone());

        if let (Some(_), Some(old)) = (earlier, namesake) {
            record::append(connection, definition::dropped(described(old)), false)?;
        }
        let change = match (earlier, namesake) {
            (Some((old, is_reloaded)), _) => {
                definition::altered(described(old), after, &table, is_reloaded)
            }
            (None, Some(old)) => definition::replaced(described(old), after),
            (None, None) => {
                let has_rows = connection
                    .prepare(&format!("SELECT 1 FROM main.{}", quoted(&stored.name)))?
                    .exists([])?;
                definition::created(after, has_rows)
            }
        };
        let is_first = change.before.is_none() && !shapes.all.iter().any(|(it, _)| is_named_so(it));
        record::append(connection, change, is_first)?;
    }
    if let Some((old, _)) = earlier {
        log_added_columns(connection, old, &shape, &table)?;
    }
    Ok(Installed { shape, notices })
}

/// Logs that a shape's table was dropped.
pub(super) fn close(connection: &Connection, shape: &Shape, state: &State) -> Result<()> {
    let lost = State::Incomplete("it was dropped".into());

    shape.closed(false).save(connection, if *state == State::Active { &lost } else { state })?;
    record::append(connection, definition::dropped(shape.described.clone()), false)
}

/// Whether no write to the table can have met its triggers since they last fitted.
fn is_unwritten(connection: &Connection, shape: &Shape, witness: Witness) -> Result<bool> {
    let Witness::Extract { verified } = witness else { return Ok(false) };
    let mut query = connection.prepare("SELECT 1 FROM _opengg_log WHERE id > ? AND shape = ?")?;

    Ok(!query.exists((verified, shape.id))?)
}

/// The operator asks for this, so changes that were missed before are not held against the table.
pub(super) fn remove(connection: &Connection, shapes: &Shapes, name: &TableName) -> Result<bool> {
    for old in shapes.of(name) {
        match (old.fit(&shapes.schema), old.table(&shapes.schema)) {
            (Fit::Gone(cause), _) => old.save(connection, &State::Incomplete(cause))?,
            (_, Some(stored)) if seal(connection, old, stored)? => {}
            _ => old.save(connection, &State::Incomplete("it was replaced".into()))?,
        }
        drop_objects(connection, old)?;
    }
    Ok(shapes.of(name).next().is_some())
}

/// Stops every Extract of this table that has not passed the present, unless it follows DDL.
fn give_up(connection: &Connection, shape: &Shape, cause: String) -> Result<()> {
    shape.closed(true).save(connection, &State::Incomplete(cause))?;
    change_log::mark(connection, Some(shape.id)).map(drop)
}

/// False if the table's rows are no longer named as the log names them.
fn seal(connection: &Connection, old: &Shape, stored: &Stored) -> Result<bool> {
    // Names may have changed, but each column is still in its place.
    let table = Table::inspect(connection, stored)?;
    let is_declared = |name: &String| name.starts_with('"');
    let locator = table.locator().filter(|new| {
        new.collations == old.locator.collations
            && new.is_rowid == old.locator.is_rowid
            && (new.names.iter().all(is_declared) || new.names == old.locator.names)
    });
    let Some(locator) = locator else { return Ok(false) };

    let columns = table.columns.iter().take(old.definition.columns.len());
    let logged = columns.filter(|c| c.column.derivation != Derivation::GeneratedUnlogged);
    let entries = Entries {
        table: quoted(&stored.name),
        locator: locator.names,
        columns: logged.map(|column| column.quoted()).collect(),
        ..Entries::of(old)
    };

    connection.execute_batch(&entries.rows(Kind::Last, None, &is_in_log(old, &entries)))?;
    old.save(connection, &State::Sealed)?;
    Ok(true)
}

/// A condition that holds for each row that the log's entries of `shape` may refer to.
fn is_in_log(shape: &Shape, entries: &Entries) -> String {
    let width = entries.locator.len();
    let from_log =
        |values: String| format!("SELECT {values} FROM _opengg_log WHERE shape = {}", shape.id);
    let locator_at = |start: usize| listed((start..start + width).map(|n| format!("v{n}")));
    let mut named = vec![from_log(locator_at(1)), from_log(locator_at(1 + width))];

    if entries.is_rowid {
        named.push(from_log("top".into()));
        named.push(format!("SELECT max({}) FROM {}", entries.locator[0], entries.table));
    }
    format!(
        "EXISTS (SELECT 1 FROM _opengg_readers) AND ({}) IN (SELECT * FROM ({}))",
        listed(entries.locator_of(ALIAS)),
        joined(named, " UNION ALL ")
    )
}

/// The old triggers did not see the added columns. So each row that no longer has the defaults in
/// them is logged as if an update were about to give it what it has.
fn log_added_columns(
    connection: &Connection,
    old: &Shape,
    new: &Shape,
    table: &Table,
) -> Result<()> {
    let added = table.columns.iter().skip(old.definition.columns.len());
    let added: Vec<_> = added.filter(|column| column.column.derivation.is_none()).collect();
    if added.is_empty() {
        return Ok(());
    }

    // A table gives each default the affinity of its column.
    let columns = added.iter().map(|column| {
        format!("{} {}", column.quoted(), column.affinity.cast_type().unwrap_or_default())
    });
    let values = added.iter().map(|column| column.default.as_deref().unwrap_or("NULL"));
    connection.execute_batch(&format!(
        "CREATE TEMP TABLE _opengg_defaults ({}); INSERT INTO _opengg_defaults VALUES ({})",
        listed(columns),
        listed(values)
    ))?;

    let default_of = |name: &str| format!("(SELECT {name} FROM _opengg_defaults)");
    let differs = any_of(added.iter().map(|column| {
        let (name, default) = (column.quoted(), default_of(&column.quoted()));
        format!("{name} IS NOT {default} COLLATE BINARY OR typeof({name}) <> typeof({default})")
    }));
    let mut entries = Entries::of(new);
    entries.columns.truncate(old.logged_columns().len());
    entries.columns.extend(added.iter().map(|column| default_of(&column.quoted())));

    let aim = entries.locator_of(ALIAS);
    let condition = format!("EXISTS (SELECT 1 FROM _opengg_readers) AND {differs}");
    connection.execute_batch(&entries.rows(Kind::Update, Some(&aim), &condition))?;
    Ok(connection.execute_batch("DROP TABLE temp._opengg_defaults")?)
}

fn drop_objects(connection: &Connection, shape: &Shape) -> Result<()> {
    for trigger in &shape.triggers {
        connection.execute_batch(&format!("DROP TRIGGER IF EXISTS {}", quoted(&trigger.name)))?;
    }
    if let Some(index) = &shape.rowid_index {
        connection.execute_batch(&format!("DROP INDEX IF EXISTS {}", quoted(index)))?;
    }
    Ok(())
}

/// Gives a clause that says why, if the triggers would not work.
fn create_objects(
    connection: &Connection,
    shape: &Shape,
    stored: &Stored,
    table: &Table,
) -> Result<Result<(), String>> {
    let name = quoted(&stored.name);
    let theirs: Vec<_> = stored.triggers.iter().filter(|trigger| !trigger.is_ours()).collect();

    // Theirs are made again from the same text and in the same order, so that ours are older.
    for trigger in &theirs {
        connection.execute_batch(&format!("DROP TRIGGER {}", quoted(&trigger.name)))?;
    }
    let written = table.columns.iter().find(|column| column.column.derivation.is_none());
    let written = written.ok_or(SqliteError::Damaged)?.quoted();

    // A write that needs the application's own functions or collations cannot be tried here.
    let mut trials = vec![
        format!("INSERT INTO {name} DEFAULT VALUES"),
        format!("UPDATE {name} SET {written} = NULL"),
        format!("DELETE FROM {name}"),
    ];
    trials.retain(|trial| connection.prepare(trial).is_ok());
    trials.push(current_row_query(shape));

    let (before, after) = shape.triggers.split_at(BEFORE_COUNT);
    for trigger in before {
        connection.execute_batch(&trigger.sql)?;
    }
    if let Some(error) = trials.iter().find_map(|trial| connection.prepare(trial).err()) {
        return Ok(Err(format!("SQLite refuses what capture needs ({})", cause_of(error))));
    }
    for trigger in theirs.into_iter().chain(after) {
        connection.execute_batch(&trigger.sql)?;
    }

    // VACUUM keeps the rowids of a table that has any index, even one that is always empty.
    if let Some(index) = &shape.rowid_index {
        connection.execute_batch(&format!(
            "CREATE INDEX {index} ON {name} ({written} COLLATE BINARY) WHERE 0"
        ))?;
    }
    Ok(Ok(()))
}
