//! How a table's columns are declared at the position being read.
//!
//! An ALTER logs no rows, so whether it rewrote values must be told from the declarations before and
//! after it. The catalog may be many statements ahead, so they are followed through the statements.

use std::collections::BTreeMap;

use ogg_core::names::TableName;
use serde::{Deserialize, Serialize};

use super::declaration::{Declaration, Definition, keeps_characters};
use super::tokens::{Token, Tokens, between_commas, in_parentheses};
use crate::mysql::catalog::NOT_SYSTEM;
use crate::mysql::client::{Client, Flavor};
use crate::mysql::error::MyResult;

const DECLARATIONS: &str = "
    SELECT table_schema, table_name, column_name, concat_ws(' ',
        column_type, concat('CHARSET ', character_set_name),
        if(is_nullable = 'NO', 'NOT NULL', ''), if(extra LIKE '%auto_increment%', extra, ''))
    FROM information_schema.columns";

/// These words begin whatever is added or dropped and is no column.
const NO_COLUMN: [&str; 10] = [
    "CHECK",
    "CONSTRAINT",
    "FOREIGN",
    "FULLTEXT",
    "INDEX",
    "KEY",
    "PARTITION",
    "PRIMARY",
    "SPATIAL",
    "UNIQUE",
];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Columns {
    /// By their names in lower case. One that is missing is not known.
    declared: BTreeMap<String, Declaration>,
    /// The first whose values an ALTER may have changed.
    pub rewritten: Option<String>,
}

/// A clause of ALTER TABLE. Names are in lower case.
enum Clause<'a> {
    Add(String, Definition<'a>),
    Drop(String),
    /// From and to. A mere rename has no definition.
    Change(String, String, Option<Definition<'a>>),
    Convert(String),
}

impl Columns {
    pub fn of_every_table(client: &mut Client) -> MyResult<BTreeMap<TableName, Self>> {
        let mut tables = BTreeMap::<_, Self>::new();

        for row in client.execute(&format!("{DECLARATIONS} WHERE {NOT_SYSTEM}"))? {
            let tokens = Vec::from_iter(Tokens::new(row.text(3), "", 0, false));
            let table = tables.entry(TableName::new(row.text(0), row.text(1))).or_default();
            let declaration = Definition(&tokens).declaration(client.flavor);

            table.declared.insert(row.text(2).to_lowercase(), declaration);
        }
        Ok(tables)
    }

    /// `like` gives the columns of another table.
    pub fn created<'c>(
        mut statement: Tokens<'_>,
        flavor: Flavor,
        like: impl Fn(&TableName) -> Option<&'c Self>,
    ) -> Self {
        skip_table(&mut statement);
        let mut ahead = statement;
        ahead.accept_symbol('(');

        if ahead.accept(&["LIKE"]) {
            return ahead.table().and_then(|it| like(&it)).cloned().unwrap_or_default();
        }
        let tokens = Vec::from_iter(statement);
        let columns = between_commas(in_parentheses(&tokens).unwrap_or_default()).filter_map(named);
        let declared = columns.map(|(name, rest)| (name, Definition(rest).declaration(flavor)));

        Self { declared: declared.collect(), rewritten: None }
    }

    /// After `statement`, which need not be an ALTER.
    pub fn altered(&self, statement: Tokens<'_>, flavor: Flavor) -> Self {
        let (tokens, sql_mode) = (alterations(statement), statement.sql_mode);
        let (clauses, mut after) = (clauses(&tokens), self.clone());

        // Every clause speaks of the table as it was before the statement.
        let freed = Vec::from_iter(clauses.iter().filter_map(Clause::freed_name));
        after.declared.retain(|name, _| !freed.contains(&name));

        for clause in &clauses {
            let (name, declaration, keeps_values) = match clause {
                Clause::Drop(_) => continue,
                Clause::Add(name, _) if after.declared.contains_key(name) => continue,
                Clause::Add(name, definition) => {
                    let is_new = !freed.contains(&name) && !definition.invents_values(flavor);
                    (name, Some(definition.declaration(flavor)), is_new)
                }
                Clause::Change(from, to, definition) => {
                    let old = self.declared.get(from);
                    let new = definition.map(|it| it.declaration(flavor));
                    let is_kept = new.as_ref().is_none_or(|it| it.keeps_values_of(old, sql_mode));

                    (to, new.or(old.cloned()), is_kept && !freed.contains(&to))
                }
                Clause::Convert(charset) => {
                    if !keeps_characters(charset, sql_mode) {
                        after.rewritten.get_or_insert_with(|| "its text columns".to_owned());
                    }
                    continue;
                }
            };
            after.declared.extend(declaration.map(|it| (name.clone(), it)));

            if !keeps_values {
                after.rewritten.get_or_insert_with(|| format!("column {name}"));
            }
        }
        after
    }

    /// Those that `statement` declares, of which a catalog read after it tells nothing earlier.
    pub fn declared_by(statement: Tokens<'_>) -> Vec<String> {
        let tokens = alterations(statement);

        let names = clauses(&tokens).into_iter().filter_map(|clause| match clause {
            Clause::Add(name, _) | Clause::Change(_, name, _) => Some(name),
            Clause::Drop(_) | Clause::Convert(_) => None,
        });
        names.collect()
    }

    pub fn forget(&mut self, names: &[String]) {
        self.declared.retain(|name, _| !names.contains(name));
    }
}

impl Clause<'_> {
    fn freed_name(&self) -> Option<&String> {
        match self {
            Self::Drop(name) => Some(name),
            Self::Change(from, to, _) if from != to => Some(from),
            _ => None,
        }
    }
}

fn skip_table(statement: &mut Tokens<'_>) {
    statement.find(|token| token.is("TABLE"));
    statement.skip_any(&["IF", "NOT", "EXISTS"]);
    statement.table();
}

/// What follows the table's name in ALTER TABLE. Any other statement has nothing.
fn alterations(mut statement: Tokens<'_>) -> Vec<Token<'_>> {
    statement.find(|token| token.is("ALTER"));
    skip_table(&mut statement);

    if !statement.accept(&["NOWAIT"]) && statement.accept(&["WAIT"]) {
        statement.next();
    }
    statement.collect()
}

fn clauses<'a>(alterations: &'a [Token<'a>]) -> Vec<Clause<'a>> {
    let mut clauses = Vec::new();

    for tokens in between_commas(alterations) {
        let Some((verb, rest)) = tokens.split_first() else { continue };
        let is_filler = |token: &&Token<'_>| {
            ["COLUMN", "IF", "NOT", "EXISTS"].iter().any(|word| token.is(word))
        };
        let is_of_column = rest.first().is_some_and(|token| token.is("COLUMN"));
        let rest = &rest[rest.iter().take_while(is_filler).count()..];

        match verb.keyword().as_str() {
            "ADD" => {
                let columns = between_commas(in_parentheses(rest).unwrap_or(rest));
                let added = |(name, rest)| Clause::Add(name, Definition(rest));
                clauses.extend(columns.filter_map(named).map(added));
            }
            "DROP" => clauses.extend(named(rest).map(|(name, _)| Clause::Drop(name))),
            "MODIFY" => clauses
                .extend(named(rest).map(|(name, rest)| {
                    Clause::Change(name.clone(), name, Some(Definition(rest)))
                })),
            "CHANGE" => clauses.extend(named(rest).and_then(|(from, rest)| {
                named(rest).map(|(to, rest)| Clause::Change(from, to, Some(Definition(rest))))
            })),
            "RENAME" if is_of_column => clauses.extend(named(rest).and_then(|(from, rest)| {
                named(rest.get(1..)?).map(|(to, _)| Clause::Change(from, to, None))
            })),
            "CONVERT" => clauses.extend(Definition(rest).charset().map(Clause::Convert)),
            _ => {}
        }
    }
    clauses
}

/// The name of the column that `tokens` begin with, and the rest.
fn named<'a>(mut tokens: &'a [Token<'a>]) -> Option<(String, &'a [Token<'a>])> {
    while let [_, Token::Symbol('.'), rest @ ..] = tokens {
        tokens = rest;
    }
    let (first, rest) = tokens.split_first()?;
    let name = first.name().filter(|_| !NO_COLUMN.iter().any(|word| first.is(word)))?;

    Some((name.to_lowercase(), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    const STRICT: u64 = 1 << 21;
    const TABLE: &str = "create table if not exists t (
        id int unsigned not null auto_increment, n integer, price decimal(8,2), f float(7,4),
        at datetime(3), stamp timestamp null, s varchar(9) charset latin1, b binary(4),
        e enum('a', 'it''s'), primary key (id), key n (n, price))";

    fn rewrites(alterations: &str, sql_mode: u64) -> bool {
        let table = Columns::created(Tokens::new(TABLE, "", 0, false), Flavor::MySql, |_| None);

        let altered = alterations.split(';').fold(table, |table, clauses| {
            let statement = format!("alter table t {clauses}");
            table.altered(Tokens::new(&statement, "", sql_mode, false), Flavor::MySql)
        });
        altered.rewritten.is_some()
    }

    #[test]
    fn what_keeps_every_value_passes_in_any_mode() {
        for clauses in [
            "modify ID bigint not null auto_increment comment 'as serial'",
            "change column n m numeric(20) after price, modify price dec(9,3)",
            "modify f float(7,4) default 1, modify at datetime(6) default current_timestamp(6)",
            "modify s character varying(20) character set latin1; modify s text",
            "modify e enum('it''s', 'new', 'a')",
            "add (x int not null default -1, y json default (json_array()), z bit default b'1')",
            "add x datetime default null on update now(), add y timestamp null",
            "drop index n, add index n (n), drop s, convert to character set utf8mb4",
            "add column if not exists stamp timestamp default now()",
            "rename column n to m; modify m bigint",
        ] {
            assert!(!rewrites(clauses, 0) && !rewrites(clauses, STRICT), "{clauses}");
        }
    }

    #[test]
    fn what_strict_mode_would_fail_on_passes_only_in_it() {
        for clauses in [
            "modify n tinyint",
            "modify n bigint unsigned",
            "modify n int not null",
            "modify price decimal(8,3)",
            "modify s varchar(3)",
            "modify s varchar(9) charset ascii",
            "convert to charset latin1",
            "modify unknown text",
        ] {
            assert!(rewrites(clauses, 0) && !rewrites(clauses, STRICT), "{clauses}");
        }
    }

    #[test]
    fn what_rounds_pads_or_invents_never_passes() {
        for clauses in [
            "modify price decimal(8,1)",
            "wait 5 modify price int",
            "modify price decimal(9,3); modify price decimal(8,2)",
            "modify f float(7,2)",
            "change at at datetime",
            "modify at timestamp(3) null",
            "modify stamp timestamp not null",
            "modify s char(9)",
            "modify b binary(5)",
            "modify e enum('A', 'it''s')",
            "modify n int auto_increment",
            "modify n int as (id + 1) stored",
            "modify unknown bigint",
            "add x serial",
            "add x int, add y datetime default current_timestamp",
            "add x binary(16) default (uuid_to_bin(uuid()))",
            "drop n, add n int",
            "rename column n to id, rename column id to n",
        ] {
            assert!(rewrites(clauses, 0) && rewrites(clauses, STRICT), "{clauses}");
        }
    }
}
