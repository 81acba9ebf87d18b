//! The cascades that InnoDB carries out without logging them, derived from their parents' changes.

use ogg_core::names::TableName;
use ogg_core::position::{BinlogPosition, Csn};
use ogg_core::row::{Cell, Image, ImageBuffer, Operation};
use ogg_core::schema::{CascadeEffect, CascadingKey, TableDef};

use super::error::{BinlogError, BinlogResult};
use super::lookahead::Doubt;
use super::rows::Row;
use super::tables::{Defined, Tables};
use crate::mysql::catalog::ignores_foreign_keys;
use crate::mysql::sql_text::same_name;

/// Those of one parent.
#[derive(Debug, Default)]
pub struct Cascades {
    pub links: Vec<Link>,
    doubts: Vec<Doubt>,
    /// A child that has no links, as the server was to log its cascades.
    unlinked: Option<TableName>,
    /// The columns that a key could refer to.
    indexed: Vec<usize>,
}

/// A key that refers to the parent, and leads to a table that is captured.
#[derive(Debug)]
pub struct Link {
    key: CascadingKey,
    /// The parent's column for each of the key's.
    referenced: Vec<usize>,
    /// The key's table, then all that it leads to.
    pub tables: Vec<Defined>,
}

impl Cascades {
    pub fn of(parent: &TableDef, tables: &mut Tables, at: BinlogPosition) -> BinlogResult<Self> {
        let position = |name: &str| parent.columns.iter().position(|it| same_name(&it.name, name));
        let children = tables.history.children(&parent.name).into_iter();
        let mut children = Vec::from_iter(children.map(|(child, _)| child.table.name.clone()));
        children.dedup();

        // Under `foreign_key_checks = 0` a key can be made to refer to a table of any engine.
        let engine = tables.history.get(&parent.name).map(|it| &it.table.engine);
        let is_ignored = engine.is_some_and(|it| ignores_foreign_keys(it));
        children.retain(|child| !is_ignored && tables.matters(child));

        let mut all = Self { doubts: tables.doubts_about(&parent.name), ..Self::default() };

        for child in children {
            if tables.history.get(&child).is_some_and(|it| it.cascades_are_logged) {
                all.unlinked = Some(child);
                continue;
            }
            let mut reached = Vec::new();

            for name in tables.history.reach(&child) {
                reached.extend(tables.remembered_definition(&name, at)?);
                // Whatever could have referred to these is in doubt when the parent changes, too.
                all.doubts.extend(tables.doubts_about(&name));
            }
            let keys = reached.iter().take(1).flat_map(|(_, child)| &child.cascading_keys);

            for key in keys.filter(|key| key.parent == parent.name) {
                let referenced =
                    key.referenced.iter().map(|it| position(it)).collect::<Option<_>>();
                let referenced = referenced.ok_or_else(|| in_doubt(parent, &child))?;
                all.links.push(Link { key: key.clone(), referenced, tables: reached.clone() });
            }
        }
        all.indexed = match tables.history.get(&parent.name).map(|it| &it.table) {
            Some(table) => (table.indexes.iter().flat_map(|index| &index.columns))
                .filter_map(|&at| position(&table.columns[at].name))
                .collect(),
            None => (0..parent.columns.len()).collect(),
        };
        Ok(all)
    }

    /// Fails if a change of the parent could have cascaded by a key that is not known.
    #[inline]
    pub fn check(
        &self,
        parent: &TableDef,
        row: Row,
        images: &ImageBuffer,
        csn: BinlogPosition,
    ) -> BinlogResult<()> {
        let may_cascade = || {
            let (before, after) = (images.get(row.before), images.get(row.after));
            row.operation == Operation::Delete || changes_any(&self.indexed, before, after)
        };
        let doubt = self.doubts.iter().find(|doubt| Csn::Binlog(csn) < doubt.until);

        match (&self.unlinked, doubt) {
            (Some(child), _) if may_cascade() => {
                let (parent, child) = (parent.name.clone(), child.clone());
                Err(BinlogError::CascadesNotLogged { parent, child })
            }
            (_, Some(doubt)) if may_cascade() => Err(in_doubt(parent, &doubt.child)),
            _ => Ok(()),
        }
    }
}

impl Link {
    /// What the parent's `row`, which is in `images`, does to the key's table. That goes into `out`.
    pub fn follow(
        &self,
        parent: &TableDef,
        row: Row,
        images: &ImageBuffer,
        out: &mut ImageBuffer,
    ) -> BinlogResult<Option<Row>> {
        let (old, new) = (images.get(row.before), images.get(row.after));

        let effect = match row.operation {
            Operation::Delete => self.key.on_delete,
            Operation::Update if changes_any(&self.referenced, old, new) => self.key.on_update,
            Operation::Update | Operation::Insert => None,
        };
        let Some(effect) = effect else { return Ok(None) };

        if let Some(&at) = self.referenced.iter().find(|&&at| old.cell(at) == Cell::Absent) {
            let (table, column) = (parent.name.clone(), parent.columns[at].name.clone());
            return Err(BinlogError::ColumnNotLogged { table, column });
        }
        if self.referenced.iter().any(|&at| old.cell(at) == Cell::Null) {
            return Ok(None);
        }
        out.clear();
        let before = out.build(self.in_child(|at| old.cell(at)));

        let (operation, after) = match (effect, row.operation) {
            (CascadeEffect::Follow, Operation::Delete) => (Operation::Delete, out.finish()),
            (CascadeEffect::Follow, _) => {
                (Operation::Update, out.build(self.in_child(|at| new.cell(at).or(old.cell(at)))))
            }
            (CascadeEffect::SetNull, _) => {
                (Operation::Update, out.build(self.in_child(|_| Cell::Null)))
            }
        };
        Ok(Some(Row { operation, before, after }))
    }

    /// A row of the key's table that has, in the key's columns, the values of the parent's.
    fn in_child<'a>(&self, value: impl Fn(usize) -> Cell<'a>) -> impl Iterator<Item = Cell<'a>> {
        let width = self.key.columns.iter().max().map_or(0, |last| last + 1);

        (0..width).map(move |column| {
            let part = self.key.columns.iter().position(|&at| at == column);
            part.map_or(Cell::Absent, |part| value(self.referenced[part]))
        })
    }
}

fn changes_any(columns: &[usize], before: Image<'_>, after: Image<'_>) -> bool {
    columns.iter().any(|&at| after.cell(at).or(before.cell(at)) != before.cell(at))
}

fn in_doubt(parent: &TableDef, child: &TableName) -> BinlogError {
    BinlogError::CascadesInDoubt { parent: parent.name.clone(), child: child.clone() }
}
