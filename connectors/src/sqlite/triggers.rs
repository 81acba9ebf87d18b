//! The capture triggers. Invariant: no row changes unless the log has just recorded how it was.
//!
//! AFTER triggers cannot promise that: they miss the rows that REPLACE removes, and an
//! application's newer trigger runs first, so it can change the row again or keep them from running.
//! But SQLite runs the oldest trigger last, so our BEFORE triggers, made the oldest, see the table
//! just as each write finds it. They log each row that the write may touch. What came of it is
//! worked out when the log is read.
//!
//! An entry's values are the locator that the write aims at, then the locator and columns of a row
//! that is there. `top` is the highest rowid, by which an automatic rowid is found later.
//! The SQL runs in the application's library, so it uses nothing recent, and nothing that can fail.

use ogg_core::names::quoted;

use super::catalog::{Locator, OWN_PREFIX, Object, Stored, Table};
use super::change_log::{Kind, WIDTH, value_columns};
use super::conflicts::UniqueIndex;
use super::shape::Shape;
use super::sql_text::{joined, listed};

/// The first so many of a shape's triggers must be the oldest of their table.
pub(super) const BEFORE_COUNT: usize = 3;

/// Both of an entry's locators lie in its first row.
const LOCATOR_COLUMNS_MAX: usize = WIDTH / 2;

/// Without it, a table named `new` or `old` would hide the trigger's rows. A locator must be
/// qualified with it, as older libraries take no bare rowid in a join.
pub(super) const ALIAS: &str = "_opengg_row";

/// Writes the statements that append entries of one shape.
pub(super) struct Entries {
    pub shape: u32,
    /// Quoted, as are the names that follow.
    pub table: String,
    pub is_rowid: bool,
    pub locator: Vec<String>,
    pub columns: Vec<String>,
}

impl Entries {
    pub fn of(shape: &Shape) -> Self {
        Self {
            shape: shape.id,
            table: quoted(&shape.name().table),
            is_rowid: shape.locator.is_rowid,
            locator: shape.locator.names.clone(),
            columns: shape.logged_columns(),
        }
    }

    fn append(&self, kind: Kind, values: &[String]) -> String {
        let top = match self.is_rowid {
            true => format!("(SELECT max({}) FROM {})", self.locator[0], self.table),
            false => "NULL".into(),
        };
        format!(
            "INSERT INTO _opengg_log (stamp, at, shape, kind, top, {})
  SELECT random(), julianday('now'), {}, {}, {top}, {}",
            value_columns(values.len()),
            self.shape,
            kind as u8,
            listed(values),
        )
    }

    /// The locator of `NEW`, or of `ALIAS`.
    pub fn locator_of(&self, row: &str) -> Vec<String> {
        self.locator.iter().map(|name| format!("{row}.{name}")).collect()
    }

    /// Appends an entry for each row that meets `condition`.
    pub fn rows(&self, kind: Kind, aim: Option<&[String]>, condition: &str) -> String {
        let nowhere = vec!["NULL".to_owned(); self.locator.len()];
        let locator = self.locator_of(ALIAS);
        let values = [aim.unwrap_or(&nowhere), &locator, &self.columns].concat();
        let rows = format!("FROM {} AS {ALIAS}", self.table);

        if values.len() <= WIDTH {
            return format!("{}\n  {rows} WHERE {condition};", self.append(kind, &values));
        }

        let parts = (0..values.len().div_ceil(WIDTH)).map(|part| format!("{part} AS _opengg_part"));
        let by_part = (0..WIDTH).map(|place| {
            let values = values.iter().skip(place).step_by(WIDTH).enumerate();
            let branches = values.map(|(part, value)| format!("WHEN {part} THEN {value}"));
            format!("CASE _opengg_part {} END", joined(branches, " "))
        });
        format!(
            "{}\n  {rows} CROSS JOIN (SELECT {}) WHERE {condition}\n  ORDER BY {}, _opengg_part;",
            self.append(kind, &by_part.collect::<Vec<_>>()),
            joined(parts, " UNION ALL SELECT "),
            listed(locator.iter().map(|name| format!("{name} COLLATE BINARY"))),
        )
    }
}

/// The triggers of a shape, or a clause that says why there can be none.
pub(super) fn write(shape: &Shape, stored: &Stored, table: &Table) -> Result<Vec<Object>, String> {
    let locator = &shape.locator;
    if locator.names.len() > LOCATOR_COLUMNS_MAX {
        return Err(format!("it has no rowid, and over {LOCATOR_COLUMNS_MAX} columns in its key"));
    }
    let unique = table.indexes.iter().filter(|index| index.unique);
    let unique: Vec<_> =
        unique.map(|i| UniqueIndex::new(i, stored, table)).collect::<Result<_, _>>()?;

    let entries = Entries::of(shape);
    let aim = entries.locator_of("NEW");
    let old = entries.locator_of("OLD");
    let is_old = Locator { names: entries.locator_of(ALIAS), ..locator.clone() }
        .finds(|number| old[number].clone());
    let old_row = format!("FROM {} AS {ALIAS} WHERE {is_old}", entries.table);
    // An application's trigger may have removed the row that an update was about to change.
    let old_row_exists = format!("EXISTS (SELECT 1 {old_row})");
    let obstacles = |condition: String| entries.rows(Kind::Obstacle, None, &condition);

    let (mut insert, mut update) = (Vec::new(), Vec::new());
    if let (true, [rowid]) = (locator.is_rowid, &locator.names[..]) {
        insert.push(obstacles(format!("{ALIAS}.{rowid} = NEW.{rowid}")));
        update.push(obstacles(format!(
            "NEW.{rowid} <> OLD.{rowid} AND {ALIAS}.{rowid} = NEW.{rowid} AND {old_row_exists}"
        )));
    }
    for index in &unique {
        insert.push(obstacles(index.blocks_insert()));
        update.push(obstacles(format!(
            "{} AND NOT ({is_old}) AND {old_row_exists}",
            index.blocks_update(&old_row)
        )));
    }
    insert.push(entries.append(Kind::Insert, &aim) + ";");
    update.push(entries.rows(Kind::Update, Some(&aim), &is_old));

    let trigger = |event: &str, condition: &str, body: &[String]| {
        let name = format!("{OWN_PREFIX}{}_{}", shape.id, event.to_lowercase().replace(' ', "_"));
        let sql = format!(
            "CREATE TRIGGER {name} {event} ON {}\nWHEN {condition}EXISTS (SELECT 1 FROM _opengg_readers) BEGIN\n {}\nEND",
            entries.table,
            joined(body, "\n "),
        );
        Object { name, sql }
    };
    let mut triggers = vec![
        trigger("BEFORE INSERT", "", &insert),
        trigger("BEFORE UPDATE", "", &update),
        trigger("BEFORE DELETE", "", &[entries.rows(Kind::Delete, None, &is_old)]),
    ];

    // SQLite computes a rowid such as random() anew after the BEFORE triggers.
    if let (true, [rowid]) = (locator.is_rowid, &aim[..]) {
        let unforeseen = format!(
            "NOT EXISTS (SELECT 1 FROM _opengg_log WHERE id = (SELECT max(id) FROM _opengg_log)
  AND shape = {} AND kind = {} AND (v1 = {rowid} OR coalesce(top < {rowid}, 1)))\nAND ",
            shape.id,
            Kind::Insert as u8,
        );
        let body = entries.append(Kind::Inserted, &aim) + ";";
        triggers.push(trigger("AFTER INSERT", &unforeseen, &[body]));
    }
    Ok(triggers)
}
