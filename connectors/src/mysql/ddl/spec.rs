//! A table's whole definition, and CREATE TABLE in both directions.

use std::collections::BTreeMap;

use ogg_core::names::{NameCase, TableName};
use serde::{Deserialize, Serialize};

use super::clause::Clause;
use super::column::{ColumnSpec, NewColumn, charset_name};
use super::part::{IndexKind, NewPart, PartSpec, Reference, Rule};
use super::partitions::{Partitioning, Repartition};
use super::{Dialect, expression};
use crate::mysql::catalog;
use crate::mysql::client::Client;
use crate::mysql::error::{MyError, MyResult};
use crate::mysql::sql_text::{ANSI_QUOTES, Tokens, backticked, same_name};
use crate::mysql::types::MyType;

const CHARSET: &str = "CHARSET";
const COLLATE: &str = "COLLATE";
pub const ENGINE: &str = "ENGINE";
pub const VERSIONING: &str = "SYSTEM VERSIONING";

/// These say where a server keeps the table, or how it ran a statement.
const LOCAL_OPTIONS: [&str; 8] =
    ["ALGORITHM", "AUTO_INCREMENT", "DATA", "INDEX", "LOCK", "START", "STORAGE", "TABLESPACE"];

/// Any other must be followed by `=`.
const KNOWN_OPTIONS: &str = "AUTOEXTEND_SIZE AVG_ROW_LENGTH CHECKSUM COMMENT COMPRESSION \
    CONNECTION DELAY_KEY_WRITE ENCRYPTION ENGINE ENGINE_ATTRIBUTE INSERT_METHOD KEY_BLOCK_SIZE \
    MAX_ROWS MIN_ROWS PACK_KEYS PAGE_CHECKSUM PASSWORD ROW_FORMAT SECONDARY_ENGINE \
    SECONDARY_ENGINE_ATTRIBUTE STATS_AUTO_RECALC STATS_PERSISTENT STATS_SAMPLE_PAGES \
    TRANSACTIONAL UNION";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    pub columns: Vec<ColumnSpec>,
    pub parts: Vec<PartSpec>,
    pub options: Options,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partitioning: Option<Partitioning>,
    /// The highest that a column or part has had.
    pub(super) last_id: u32,
}

/// Those of a table or a database, by their names in upper case.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options(pub BTreeMap<String, String>);

impl Options {
    pub fn parse(mut rest: Tokens<'_>) -> Option<Self> {
        let mut options = Self::default();

        while !rest.is_empty() {
            if rest.accept_symbol(',') || rest.accept(&["DEFAULT"]) {
                continue;
            }
            let name = match rest.next()?.name()?.to_ascii_uppercase() {
                _ if rest.accept(&["SET"]) => CHARSET.to_owned(),
                _ if rest.accept(&["SYSTEM", "VERSIONING"]) => {
                    options.0.insert(VERSIONING.to_owned(), String::new());
                    continue;
                }
                name => name,
            };
            rest.accept(&["DIRECTORY"]);
            let (is_assigned, start) = (rest.accept_symbol('='), rest);

            match name.as_str() {
                CHARSET | COLLATE => {
                    let value = charset_name(rest.next()?).filter(|it| it != "default");
                    options.0.extend(value.map(|value| (name, value)));
                }
                _ if LOCAL_OPTIONS.contains(&&*name) => _ = rest.next(),
                _ if is_assigned || KNOWN_OPTIONS.split(' ').any(|known| known == name) => {
                    rest.parenthesized().map(drop).or_else(|| rest.next().map(drop))?;
                    options.0.insert(name, start.up_to(rest).text().to_owned());
                }
                _ => return None,
            }
        }
        Some(options)
    }

    /// The character set and collation that follow from what is given, and else from these options.
    pub fn character_set(
        &self,
        charset: Option<String>,
        collation: Option<String>,
    ) -> (Option<String>, Option<String>) {
        let own = |name: &str| self.0.get(name).cloned();
        // MariaDB's newer collations serve any character set of Unicode.
        let implied = collation.as_deref().and_then(|it| it.split('_').next());
        let implied = implied.filter(|it| !it.starts_with("uca")).map(str::to_owned);

        match charset.or(implied) {
            Some(charset) => (Some(charset), collation),
            None => (own(CHARSET), collation.or(own(COLLATE))),
        }
    }

    pub fn update(&mut self, given: &Self) {
        let of = |name: &str| given.0.get(name).cloned();
        let (charset, collation) = self.character_set(of(CHARSET), of(COLLATE));

        self.0.extend(given.0.clone());
        self.0.remove(COLLATE);
        self.0.extend(charset.map(|it| (CHARSET.to_owned(), it)));
        self.0.extend(collation.map(|it| (COLLATE.to_owned(), it)));
    }

    /// What a database hands down to its tables.
    pub fn of_text(mut self) -> Self {
        self.0.retain(|name, _| name == CHARSET || name == COLLATE);
        self
    }

    /// Those that `before` has otherwise. A collation goes with its character set.
    pub fn sql_since(&self, before: &Self) -> String {
        let text_differs = self.clone().of_text() != before.clone().of_text();
        let is_new = |&(name, value): &(&String, &String)| match name.as_str() {
            CHARSET | COLLATE => text_differs,
            _ => before.0.get(name) != Some(value),
        };
        Vec::from_iter(
            self.0.iter().filter(is_new).map(|(name, value)| format!("{name} = {value}")),
        )
        .join(" ")
    }
}

#[derive(Debug)]
pub enum Creation {
    Like(TableName),
    Own(Spec),
}

impl Creation {
    /// `database` has the options of the table's database.
    pub fn parse(statement: Tokens<'_>, dialect: Dialect, database: &Options) -> Option<Self> {
        let sql = statement.normalized();
        let mut rest = statement.with_text(&sql);

        rest.find(|token| token.is("TABLE"));
        rest.accept(&["IF", "NOT", "EXISTS"]);
        let name = rest.table()?;
        let mut items = rest.parenthesized().unwrap_or(rest);

        if items.accept(&["LIKE"]) {
            return items.table().map(Self::Like);
        }
        items.schema = &name.schema;
        let options = rest.take_until(|ahead| ahead.next_keyword() == "PARTITION");
        let mut clauses = vec![Clause::Options(Options::parse(options)?)];

        for item in items.between_commas() {
            clauses.push(match NewPart::begins(item) {
                true => Clause::AddPart(NewPart::parse(item, dialect)?),
                false => {
                    Clause::AddColumn { new: NewColumn::parse(item, dialect)?, is_optional: false }
                }
            });
        }
        if rest.accept(&["PARTITION", "BY"]) {
            let partitioning = rest.take_until(|mut it| it.accept(&["START", "TRANSACTION"]));
            clauses.push(Clause::Partitions(Repartition::Whole(Some(Partitioning::parse(
                partitioning,
            )?))));
        }
        let empty = Spec { options: database.clone(), ..Spec::default() };
        empty.with(&clauses, &name, dialect).map(Self::Own)
    }
}

pub fn qualified(name: &TableName) -> String {
    format!("{}.{}", backticked(&name.schema), backticked(&name.table))
}

impl Spec {
    /// As the catalog has it now. `None` if that cannot be read as a table's definition.
    pub fn read(client: &mut Client, name: &TableName) -> MyResult<Option<Self>> {
        let rows = client.execute(&format!("SHOW CREATE TABLE {}", qualified(name)))?;
        let lowers_names = client.database.name_case == NameCase::Ignored;
        let sql = rows.first().map_or("", |row| row.text(1));
        let tokens = Tokens::new(sql, &name.schema, ANSI_QUOTES, lowers_names);

        Ok(match Creation::parse(tokens, Dialect::shown(client.flavor), &Options::default()) {
            Some(Creation::Own(spec)) if sql.starts_with("CREATE TABLE") => Some(spec),
            _ => None,
        })
    }

    /// The same, but also `None` if it is missing, or the login may not see it.
    pub fn find(client: &mut Client, name: &TableName) -> MyResult<Option<Self>> {
        match Self::read(client, name) {
            Err(error @ MyError::Server(_)) if error.fault() == crate::Fault::Fatal => Ok(None),
            outcome => outcome,
        }
    }

    pub fn create_sql(&self, name: &TableName) -> String {
        let items =
            self.columns.iter().map(ColumnSpec::sql).chain(self.parts.iter().map(PartSpec::sql));
        let sql = format!(
            "CREATE TABLE {} ({}) {} {}",
            qualified(name),
            Vec::from_iter(items).join(", "),
            self.options.sql_since(&Options::default()),
            self.partitioning.as_ref().map(Partitioning::sql).unwrap_or_default()
        );
        sql.trim_end().to_owned()
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|it| same_name(&it.name, column))
    }

    pub fn column(&self, name: &str) -> Option<&ColumnSpec> {
        self.position(name).map(|at| &self.columns[at])
    }

    /// `None` if it was left to the default of the session that created the table.
    pub fn engine(&self) -> Option<&str> {
        self.options.0.get(ENGINE).map(|it| it.trim_matches(['\'', '"', '`']))
    }

    /// Each with its name.
    pub fn references(&self) -> impl Iterator<Item = (&String, &Reference)> {
        self.parts.iter().filter_map(|part| Some((&part.name, part.rule.reference()?)))
    }

    /// The names that generated columns may be computed from.
    pub fn computed_from(&self) -> impl Iterator<Item = String> {
        self.columns.iter().flat_map(|it| &it.supply.generated).flat_map(|it| expression::names(it))
    }

    /// As CREATE TABLE ... LIKE copies it.
    pub fn copied(mut self, from: &TableName, to: &TableName) -> Self {
        self.parts.retain(|part| part.rule.reference().is_none());
        self.renamed(from, to)
    }

    /// One that is not known may be another's name, which only the catalog can tell.
    pub fn has_known_types(&self) -> bool {
        !self.columns.iter().any(|column| matches!(column.storage.my_type(), MyType::Unknown(_)))
    }

    pub fn unpartitioned(self) -> Self {
        Self { partitioning: None, ..self }
    }

    /// The names that the server has made up from the table's change with it.
    pub fn renamed(mut self, from: &TableName, to: &TableName) -> Self {
        for part in &mut self.parts {
            let infix = match part.rule {
                Rule::Reference(_) => "_ibfk_",
                Rule::Check(_) => "_chk_",
                _ => continue,
            };
            if let Some(rest) =
                part.name.strip_prefix(&from.table).filter(|it| it.starts_with(infix))
            {
                part.name = format!("{}{rest}", to.table);
            }
        }
        self.follow_parent(from, to, &[]);
        self
    }

    /// Its foreign keys follow a parent that is renamed, or whose columns are.
    pub fn follow_parent(
        &mut self,
        from: &TableName,
        to: &TableName,
        columns: &[(String, String)],
    ) {
        for part in &mut self.parts {
            if let Rule::Reference(key) = &mut part.rule
                && key.parent == *from
            {
                key.parent = to.clone();
                key.referenced.iter_mut().for_each(|it| expression::rename(it, columns));
            }
        }
    }

    /// Takes the ids of the table whose place it takes, for what has the same name there.
    pub fn in_place_of(mut self, old: &Self) -> Self {
        let mut last_id = old.last_id;
        let mut id = |known: Option<u32>| {
            last_id += u32::from(known.is_none());
            known.unwrap_or(last_id)
        };

        for column in &mut self.columns {
            column.id = id(old.column(&column.name).map(|it| it.id));
        }
        for part in &mut self.parts {
            let known = old.parts.iter().find(|it| it.sql() == part.sql());
            part.id = known.map_or_else(|| id(None).into(), |it| it.id);
        }
        Self { last_id, ..self }
    }

    pub fn in_catalog(&self, name: &TableName) -> catalog::Table {
        let indexes = self.parts.iter().filter_map(|part| self.index_in_catalog(part));
        let mut indexes = Vec::from_iter(indexes);
        indexes.sort_by_key(|it| (it.name != catalog::PRIMARY, it.name.to_uppercase()));
        let engine = self.engine().unwrap_or("InnoDB");

        catalog::Table {
            name: name.clone(),
            engine: engine.to_owned(),
            transactional: engine.eq_ignore_ascii_case("InnoDB"),
            versioned: self.options.0.contains_key(VERSIONING),
            columns: self.columns.iter().map(ColumnSpec::in_catalog).collect(),
            indexes,
        }
    }

    pub fn index_in_catalog(&self, part: &PartSpec) -> Option<catalog::Index> {
        let index = part.rule.index()?;
        let method = match index.kind {
            IndexKind::Primary | IndexKind::Unique | IndexKind::Plain => "BTREE".to_owned(),
            kind => format!("{kind:?}").to_uppercase(),
        };
        Some(catalog::Index {
            name: part.name.clone(),
            unique: matches!(index.kind, IndexKind::Primary | IndexKind::Unique),
            method,
            columns: index.columns().filter_map(|name| self.position(name)).collect(),
            has_prefix: index.has_prefix(),
            has_expression: index.terms.iter().any(|term| term.column.is_none()),
        })
    }
}
