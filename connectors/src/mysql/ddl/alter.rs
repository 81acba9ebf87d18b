//! Carries a statement's clauses out on a definition, as the server does.
//!
//! Each step gives `None` if the definition lacks what the server has found, and so was wrong.

use ogg_core::names::TableName;

use super::clause::{Clause, Edit};
use super::column::{ColumnSpec, NewColumn, Position};
use super::part::{Index, IndexKind, NewPart, PartSpec, Rule};
use super::spec::{Spec, VERSIONING};
use super::{Dialect, expression};
use crate::mysql::catalog::{PRIMARY, ignores_foreign_keys};
use crate::mysql::client::Flavor;
use crate::mysql::sql_text::same_name;
use crate::mysql::types::MyType;

impl Spec {
    /// `table` is its name.
    pub fn with(&self, clauses: &[Clause], table: &TableName, dialect: Dialect) -> Option<Self> {
        let mut after = self.clone();

        for clause in clauses {
            after.prepare(clause)?;
        }
        let new_parts = after.change_columns(clauses, table)?;

        // An index that is declared spares a foreign key its own, wherever it stands.
        let (keys, others): (Vec<_>, Vec<_>) =
            new_parts.into_iter().partition(|it| it.rule.reference().is_some());
        others.into_iter().for_each(|new| after.add_part(new, table, dialect));

        // The number of one that the statement drops is not given again.
        let start = format!("{}_ibfk_", table.table);
        let mut numbered = (self.next_number(&start)..).map(|number| format!("{start}{number}"));

        for new in keys {
            after.add_part(
                NewPart { name: new.name.or_else(|| numbered.next()), ..new },
                table,
                dialect,
            );
        }

        if after.engine().is_some_and(ignores_foreign_keys) {
            after.parts.retain(|part| part.rule.reference().is_none());
        }

        for clause in clauses {
            after.finish(clause);
        }
        after.with_settled_indexes()
    }

    fn next_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    /// Does what must come before the columns.
    fn prepare(&mut self, clause: &Clause) -> Option<()> {
        let find = |parts: &[PartSpec], name: &str, is_of_kind: fn(&Rule) -> bool| {
            parts.iter().position(|part| same_name(&part.name, name) && is_of_kind(&part.rule))
        };

        match clause {
            Clause::Options(given) | Clause::Convert(given) => self.options.update(given),
            Clause::Unversion => _ = self.options.0.remove(VERSIONING),
            Clause::Partitions(change) => change.apply(&mut self.partitioning)?,
            Clause::DropPart { name, is_of_kind, is_optional } => {
                match find(&self.parts, name, *is_of_kind) {
                    Some(at) => _ = self.parts.remove(at),
                    None => is_optional.then_some(())?,
                }
            }
            Clause::RenameIndex { from, to } => {
                let at = find(&self.parts, from, |rule| rule.index().is_some())?;
                self.parts[at].name.clone_from(to);
            }
            Clause::Enforce { check, is_enforced } => {
                let at = find(&self.parts, check, |rule| matches!(rule, Rule::Check(_)))?;
                let id = self.next_id();

                if let PartSpec { rule: Rule::Check(sql), id: old_id, .. } = &mut self.parts[at] {
                    sql.truncate(sql.rfind(')')? + 1);
                    *sql += if *is_enforced { "" } else { " NOT ENFORCED" };
                    *old_id = id.into();
                }
            }
            _ => {}
        }
        Some(())
    }

    /// Gives the parts that are to be added.
    fn change_columns(&mut self, clauses: &[Clause], table: &TableName) -> Option<Vec<NewPart>> {
        // Drops and edits speak of the table as it was. What is added or moved then goes in turn.
        let before = self.columns.clone();
        let id_of = |name: &str| before.iter().find(|it| same_name(&it.name, name)).map(|it| it.id);
        let renames = clauses.iter().filter_map(Clause::rename).filter(|it| id_of(it.0).is_some());
        let renames = Vec::from_iter(renames.map(|(from, to)| (from.to_owned(), to.to_owned())));

        for clause in clauses {
            if let Clause::DropColumn { name, is_optional } = clause {
                match id_of(name) {
                    Some(id) => self.drop_column(id, name),
                    None => is_optional.then_some(())?,
                }
            }
        }
        self.rename_columns(&renames, table);
        let mut new_parts = Vec::new();

        for clause in clauses {
            match clause {
                Clause::AddColumn { new, is_optional: true }
                    if id_of(&new.column.name).is_some()
                        || self.column(&new.column.name).is_some() => {}
                Clause::AddColumn { new, .. } => {
                    let id = self.next_id();
                    self.place(new, id, self.columns.len())?;
                    new_parts.extend(new.parts.iter().cloned());
                }
                Clause::EditColumn { name, edit, is_optional } => {
                    let kept = self.columns.iter().position(|it| Some(it.id) == id_of(name));

                    match kept.or_else(|| self.position(name)) {
                        Some(at) => self.edit(at, edit, &mut new_parts)?,
                        None => is_optional.then_some(())?,
                    }
                }
                Clause::AddPart(new) => new_parts.push(new.clone()),
                _ => {}
            }
        }
        Some(new_parts)
    }

    /// An index loses the column, and goes with its last. So does a check of that column.
    fn drop_column(&mut self, id: u32, name: &str) {
        self.columns.retain(|column| column.id != id);

        for mut part in std::mem::take(&mut self.parts) {
            if part.rule.names().iter().any(|it| same_name(it, name)) {
                let Rule::Index(index) = &mut part.rule else { continue };
                index
                    .terms
                    .retain(|term| !term.column.as_ref().is_some_and(|it| same_name(it, name)));

                if index.terms.is_empty() {
                    continue;
                }
                part.id = self.next_id().into();
            }
            self.parts.push(part);
        }
    }

    fn rename_columns(&mut self, renames: &[(String, String)], table: &TableName) {
        if renames.is_empty() {
            return;
        }
        for column in &mut self.columns {
            expression::rename(&mut column.name, renames);
            column.expressions().for_each(|sql| expression::rename_in(sql, renames));
        }
        self.parts.iter_mut().for_each(|part| part.rule.rename_columns(renames));
        self.follow_parent(table, table, renames);
    }

    fn edit(&mut self, at: usize, edit: &Edit, new_parts: &mut Vec<NewPart>) -> Option<()> {
        let ColumnSpec { storage, supply, .. } = &mut self.columns[at];

        match edit {
            Edit::Declare(new) => {
                let id = self.columns.remove(at).id;
                self.place(new, id, at)?;
                new_parts.extend(new.parts.iter().cloned());
            }
            Edit::Rename(_) => {}
            Edit::Default(default) => supply.default.clone_from(default),
            Edit::Hide(is_hidden) => {
                storage.remarks.retain(|it| it != "INVISIBLE");
                storage.remarks.extend(is_hidden.then(|| "INVISIBLE".to_owned()));
            }
        }
        Some(())
    }

    fn place(&mut self, new: &NewColumn, id: u32, usual_place: usize) -> Option<()> {
        let at = match &new.position {
            Some(Position::First) => 0,
            Some(Position::After(name)) => self.position(name)? + 1,
            None => usual_place,
        };
        let is_stamp = |it: &ColumnSpec| it.storage.declared.starts_with("timestamp");
        let column = new.settled(&self.options, self.columns[..at].iter().any(is_stamp));

        self.columns.insert(at, ColumnSpec { id, ..column });
        Some(())
    }

    fn add_part(&mut self, new: NewPart, table: &TableName, dialect: Dialect) {
        let NewPart { name, index_name, rule, is_optional } = new;
        let is_taken = |name: &str| self.parts.iter().any(|part| part.is_namesake(name, &rule));
        let first_column = rule.index().and_then(|index| index.columns().next().cloned());

        let name = match rule.index().map(|index| index.kind) {
            Some(IndexKind::Primary) => Some(PRIMARY.to_owned()),
            _ => name,
        };
        if is_optional && name.as_ref().or(first_column.as_ref()).is_some_and(|it| is_taken(it)) {
            return;
        }
        let name = name.unwrap_or_else(|| match &rule {
            Rule::Index(_) => {
                let start = first_column.as_deref().unwrap_or("functional_index");
                let mut names =
                    [start.to_owned()].into_iter().chain((2..).map(|it| format!("{start}_{it}")));
                names.find(|it| !is_taken(it) && !same_name(it, PRIMARY)).unwrap_or_default()
            }
            _ if dialect.flavor == Flavor::MySql => {
                let start = format!("{}_chk_", table.table);
                format!("{start}{}", self.next_number(&start))
            }
            _ => (1..)
                .map(|it| format!("CONSTRAINT_{it}"))
                .find(|it| !is_taken(it))
                .unwrap_or_default(),
        });

        match &rule {
            Rule::Index(index) => self.parts.retain(|part| {
                let is_spare = |old: &Index| {
                    old.is_implied && index.serves(&Vec::from_iter(old.columns().cloned()))
                };
                !part.rule.index().is_some_and(is_spare)
            }),
            Rule::Reference(key)
                if !self
                    .parts
                    .iter()
                    .filter_map(|it| it.rule.index())
                    .any(|it| it.serves(&key.columns)) =>
            {
                let rule = Rule::Index(Index {
                    is_implied: true,
                    ..Index::of(IndexKind::Plain, &key.columns)
                });
                self.add_part(
                    NewPart { name: index_name, index_name: None, rule, is_optional: false },
                    table,
                    dialect,
                );
            }
            _ => {}
        }
        let id = self.next_id().into();
        self.parts.push(PartSpec { id, name, rule });
    }

    fn next_number(&self, start: &str) -> u64 {
        let numbers =
            self.parts.iter().filter_map(|it| it.name.strip_prefix(start)?.parse::<u32>().ok());
        u64::from(numbers.max().unwrap_or(0)) + 1
    }

    /// Does what reaches the new columns too.
    fn finish(&mut self, clause: &Clause) {
        if let Clause::Convert(_) = clause {
            let (charset, collation) = self.options.character_set(None, None);

            for column in self.columns.iter_mut().filter(|it| it.storage.is_text()) {
                column.storage.convert(charset.clone(), collation.clone());
            }
        }
    }

    /// The columns of a primary key hold no NULL, and stay so when it is dropped. An index of a column's start covers
    /// all of one that has become shorter.
    fn with_settled_indexes(mut self) -> Option<Self> {
        for index in self
            .parts
            .iter_mut()
            .filter_map(|it| if let Rule::Index(index) = &mut it.rule { Some(index) } else { None })
        {
            for term in &mut index.terms {
                let Some(name) = &term.column else { continue };
                let column = self.columns.iter_mut().find(|it| same_name(&it.name, name))?;
                column.nullable &= index.kind != IndexKind::Primary;

                if let Some((prefix, order)) =
                    term.rest.strip_prefix('(').and_then(|it| it.split_once(')'))
                {
                    let prefix = prefix.trim().parse().unwrap_or(0);
                    let is_start = match column.storage.my_type() {
                        MyType::Char(length)
                        | MyType::VarChar(length)
                        | MyType::Binary(length)
                        | MyType::VarBinary(length) => prefix < length,
                        other => {
                            matches!(other, MyType::Text(_) | MyType::Blob(_) | MyType::Geometry)
                        }
                    };
                    if !is_start {
                        term.rest = order.trim().to_owned();
                    }
                }
            }
        }
        Some(self)
    }
}
