//! The ledger: a table of ours in a target, in which a load notes what it has done.
//!
//! An entry commits with the work that it speaks of, so the two agree after any crash. Its layout
//! and statements are the same on every engine.

use std::collections::BTreeMap;

use ogg_core::checkpoint::ReplicatProgress;
use ogg_core::names::{GroupName, TableName};
use ogg_core::position::Identity;

use crate::Result;
use crate::checkpoint_table::{MARKER_COLUMN, Sql, Statement, cell, qualified, text};

pub(crate) const LEDGER_TABLE: &str = "opengg_load";

/// An `owner` has up to 64 characters, an `item` up to 500, and a value up to 60,000 bytes.
/// Items that begin with `step ` are those of [`crate::Schema::run`].
pub struct Ledger<'a> {
    sql: &'a mut dyn Sql,
    name: TableName,
}

impl<'a> Ledger<'a> {
    /// `schema` is that of the engine's default checkpoint table.
    pub(crate) fn new(sql: &'a mut dyn Sql, schema: &str) -> Self {
        Self { sql, name: TableName::new(schema, LEDGER_TABLE) }
    }

    /// Tells a Replicat's entries from those of every other, and of an earlier one of its name.
    pub fn owner(replicat: &GroupName, progress: &ReplicatProgress) -> String {
        format!("{replicat} {}", progress.key)
    }

    /// Call it once before any entry is written, outside a transaction and from one connection.
    pub fn create(&mut self) -> Result<()> {
        if self.exists()? {
            return Ok(());
        }
        let sql = format!(
            "CREATE TABLE IF NOT EXISTS {} (
                 owner varchar(64) NOT NULL,
                 item  varchar(500) NOT NULL,
                 value text NOT NULL,
                 {MARKER_COLUMN} integer NOT NULL,
                 PRIMARY KEY (owner, item)
             )",
            qualified(&self.name)
        );
        self.sql.run(&Statement { sql, values: vec![] }).map(drop)
    }

    pub fn exists(&mut self) -> Result<bool> {
        Ok(self.sql.column_names(&self.name)?.is_some())
    }

    /// All of an owner's items with their values. Empty if there is no ledger.
    pub fn entries(&mut self, owner: &str) -> Result<BTreeMap<String, String>> {
        if !self.exists()? {
            return Ok(BTreeMap::new());
        }
        let rows = self.run("SELECT item, value FROM", "WHERE owner = $1", &[owner])?;
        Ok(rows.iter().filter_map(|row| Some((cell(row, 0)?, cell(row, 1)?))).collect())
    }

    pub fn get(&mut self, owner: &str, item: &str) -> Result<Option<String>> {
        let rows =
            self.run("SELECT value FROM", "WHERE owner = $1 AND item = $2", &[owner, item])?;
        Ok(rows.first().and_then(|row| cell(row, 0)))
    }

    /// Waits for any transaction that has locked the item, and keeps it locked until this one ends.
    pub fn lock(&mut self, owner: &str, item: &str) -> Result<()> {
        let rest = "SET value = value WHERE owner = $1 AND item = $2";
        self.run("UPDATE", rest, &[owner, item]).map(drop)
    }

    /// Fails with `Fault::Duplicate` if the item is there, or is being committed by a forerunner.
    /// So work that commits with it is never done twice.
    pub fn add(&mut self, owner: &str, item: &str, value: &str) -> Result<()> {
        let rest = format!("(owner, item, value, {MARKER_COLUMN}) VALUES ($1, $2, $3, 1)");
        self.run("INSERT INTO", &rest, &[owner, item, value]).map(drop)
    }

    /// Adds or replaces an item. Call it inside a transaction.
    pub fn set(&mut self, owner: &str, item: &str, value: &str) -> Result<()> {
        self.remove(owner, item)?;
        self.add(owner, item, value)
    }

    fn remove(&mut self, owner: &str, item: &str) -> Result<()> {
        self.run("DELETE FROM", "WHERE owner = $1 AND item = $2", &[owner, item]).map(drop)
    }

    /// Removes the items that begin with `prefix`: all of the owner's if that is empty.
    pub fn clear(&mut self, owner: &str, prefix: &str) -> Result<()> {
        if !self.exists()? {
            return Ok(());
        }
        let rest = format!("WHERE owner = $1 AND substr(item, 1, {}) = $2", prefix.chars().count());
        self.run("DELETE FROM", &rest, &[owner, prefix]).map(drop)
    }

    /// Adds a stamp, by which the home can tell whether the target has been set back to before now.
    /// It outlasts the owner's other entries. Those of its stamps that are not `kept` are removed.
    pub fn stamp(&mut self, owner: &str, kept: &[Identity]) -> Result<Identity> {
        for old in self.stamps(owner)?.iter().filter(|it| !kept.contains(it)) {
            self.remove(&stamper(owner), &old.to_string())?;
        }
        let stamp = Identity::random();
        self.add(&stamper(owner), &stamp.to_string(), "").map(|()| stamp)
    }

    pub fn restore_stamp(&mut self, owner: &str, stamp: Identity) -> Result<()> {
        self.set(&stamper(owner), &stamp.to_string(), "")
    }

    pub fn stamps(&mut self, owner: &str) -> Result<Vec<Identity>> {
        Ok(self.entries(&stamper(owner))?.keys().filter_map(|item| item.parse().ok()).collect())
    }

    pub fn clear_stamps(&mut self, owner: &str) -> Result<()> {
        self.clear(&stamper(owner), "")
    }

    /// The tables that flow, though the target is from before their latest reload ended.
    pub fn missed_reloads(
        &mut self,
        owner: &str,
        progress: &ReplicatProgress,
    ) -> Result<Vec<TableName>> {
        let (stamps, loading) = (self.stamps(owner)?, Vec::from_iter(progress.passed_over()));
        let missed = progress.reloaded.iter().filter(|(_, stamp)| !stamps.contains(stamp));

        Ok(missed.map(|(table, _)| table.clone()).filter(|it| !loading.contains(it)).collect())
    }

    /// Drops the table if it has no entry left. Call it outside a transaction.
    pub fn drop_if_empty(&mut self) -> Result<()> {
        if self.exists()? && self.run("SELECT 1 FROM", "LIMIT 1", &[])?.is_empty() {
            self.run("DROP TABLE", "", &[])?;
        }
        Ok(())
    }

    /// Runs the statement that has the table's name between `start` and `rest`.
    fn run(
        &mut self,
        start: &str,
        rest: &str,
        values: &[&str],
    ) -> Result<Vec<Vec<Option<String>>>> {
        let sql = format!("{start} {} {rest}", qualified(&self.name));
        self.sql.run(&Statement { sql, values: values.iter().map(text).collect() })
    }
}

fn stamper(owner: &str) -> String {
    format!("{owner} stamps")
}
