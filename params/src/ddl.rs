//! DDL, DDLERROR and DDLOPTIONS: which changes of schema a group follows, and how.

use std::time::Duration;

use ogg_core::ddl::SchemaChange;
use ogg_core::names::TableName;
use ogg_core::pattern::TablePattern;
use ogg_core::schema::DatabaseDef;
use ogg_core::stats::DdlCounts;

use crate::catalogue::FileKind;
use crate::clauses::errors::covered;
use crate::cursor::Cursor;
use crate::error::SyntaxError;
use crate::error_rules::{Covered, Response};
use crate::file::{Settings, Statement};

const CHOICES: [&str; 2] = ["INCLUDE", "EXCLUDE"];

const RETRIES: u32 = 10;
const RETRY_DELAY: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DdlParams {
    /// `None` without a DDL statement.
    pub filter: Option<DdlFilter>,
    pub errors: Vec<DdlErrorRule>,
    /// DDLOPTIONS REPORT
    pub report: bool,
    /// DDLOPTIONS KEEPDROPPED
    pub keep_dropped: bool,
    /// DDLOPTIONS NORELOAD
    pub no_reload: bool,
}

/// With no INCLUDE, all that is not excluded is in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DdlFilter {
    included: Vec<Clause>,
    excluded: Vec<Clause>,
}

/// How a change stands to a group's TABLE or MAP statements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DdlScope {
    Mapped,
    Unmapped,
    Other,
}

impl DdlScope {
    pub fn count_in(self, counts: &mut DdlCounts) {
        match self {
            Self::Mapped => counts.mapped += 1,
            Self::Unmapped => counts.unmapped += 1,
            Self::Other => counts.other += 1,
        }
    }
}

/// A change must meet all that it states.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Clause {
    scope: Option<DdlScope>,
    operation: Option<String>,
    kind: Option<String>,
    name: Option<TablePattern>,
    /// Each in upper case.
    texts: Vec<String>,
    words: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DdlErrorRule {
    pub covered: Covered,
    /// ABEND, DISCARD or IGNORE, once the retries are used up.
    pub response: Response,
    pub retries: u32,
    pub retry_delay: Duration,
    pub filter: DdlFilter,
}

impl DdlParams {
    /// Whether the filter, if there is one, lets `change` through.
    pub fn takes(&self, change: &SchemaChange, scope: DdlScope, source: &DatabaseDef) -> bool {
        self.filter.as_ref().is_none_or(|filter| filter.takes(change, scope, source))
    }

    /// Whether a DDL statement asks for any change at all.
    pub fn is_asked_for(&self) -> bool {
        self.filter.as_ref().is_some_and(|it| !it.excluded.contains(&Clause::default()))
    }
}

impl DdlFilter {
    pub fn takes(&self, change: &SchemaChange, scope: DdlScope, source: &DatabaseDef) -> bool {
        let matches = |clause: &Clause| clause.matches(change, scope, source);

        (self.included.is_empty() || self.included.iter().any(matches))
            && !self.excluded.iter().any(matches)
    }
}

impl Clause {
    fn matches(&self, change: &SchemaChange, scope: DdlScope, source: &DatabaseDef) -> bool {
        let (operation, kind) = change.operation_and_kind();
        let is_operation = |wanted: &String| {
            wanted == operation || (wanted == "RENAME" && change.names().len() > 1)
        };
        let is_named = |pattern: &TablePattern| {
            names(change).iter().any(|name| pattern.matches(&source.name, name, source.name_case))
        };
        let summary = || change.to_string().to_uppercase();

        self.scope.is_none_or(|wanted| wanted == scope)
            && self.operation.as_ref().is_none_or(is_operation)
            && self.kind.as_ref().is_none_or(|wanted| wanted == kind)
            && self.name.as_ref().is_none_or(is_named)
            && self.texts.iter().all(|text| summary().contains(text))
            && self.words.iter().all(|word| words(&summary()).any(|it| it == word))
    }
}

/// Those of its subject and of that one's ancestors. An index goes by its table's name and its own.
fn names(change: &SchemaChange) -> Vec<TableName> {
    let Some(table) = change.table() else {
        return change.names().into_iter().cloned().collect();
    };
    let mut names: Vec<_> = table.shapes().flat_map(|it| it.names()).cloned().collect();

    if let (Some(own), (_, "INDEX")) = (&table.after, change.operation_and_kind()) {
        let parts = [table.added_parts(), table.dropped_parts()].concat();
        names.extend(parts.iter().map(|part| TableName::new(&own.name.schema, &part.name)));
    }
    names
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', ',', '.', '"']).filter(|word| !word.is_empty())
}

pub(crate) fn read(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let mut filter = DdlFilter::default();

    while let Some(keyword) = statement.cursor.option(&CHOICES)? {
        add_choice(&mut filter, keyword, statement)?;
    }
    let all = settings.ddl.filter.get_or_insert_default();

    all.included.extend(filter.included);
    all.excluded.extend(filter.excluded);
    Ok(())
}

/// Reads what follows one of `CHOICES`.
fn add_choice(
    filter: &mut DdlFilter,
    keyword: &str,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    let clause = clause(statement)?;

    if keyword == "EXCLUDE" {
        filter.excluded.push(clause);
        return Ok(());
    }
    if clause.scope == Some(DdlScope::Unmapped) && statement.name == "DDL" {
        statement.refuse(statement.cursor.error(
            "A table's definition is followed only together with its rows. Give it a TABLE and \
             a MAP, and remove INCLUDE UNMAPPED.",
        ));
    }
    filter.included.push(clause);
    Ok(())
}

fn clause(statement: &mut Statement<'_, '_>) -> Result<Clause, SyntaxError> {
    const OPTIONS: &[&str] = &[
        "MAPPED",
        "UNMAPPED",
        "OTHER",
        "ALL",
        "OPTYPE",
        "OBJTYPE",
        "OBJNAME",
        "INSTR",
        "INSTRWORDS",
        "INSTRCOMMENTS",
        "INSTRCOMMENTSWORDS",
        "SOURCECATALOG",
        "ALLCATALOGS",
        "ALLOWEMPTYOBJECT",
        "ALLOWEMPTYOWNER",
        "STAYMETADATA",
        "EVENTACTIONS",
    ];
    let mut clause = Clause::default();
    let in_parentheses = statement.cursor.accept_symbol('(');
    let mut next = Some(statement.cursor.keyword(OPTIONS)?);

    while let Some(option) = next {
        let cursor = &mut *statement.cursor;

        match option {
            "MAPPED" => clause.scope = Some(DdlScope::Mapped),
            "UNMAPPED" => clause.scope = Some(DdlScope::Unmapped),
            "OTHER" => clause.scope = Some(DdlScope::Other),
            "OPTYPE" => clause.operation = Some(upper_case(cursor, "an operation")?),
            "OBJTYPE" => clause.kind = Some(upper_case(cursor, "a kind of object")?),
            "OBJNAME" => clause.name = Some(object_name(cursor)?),
            "INSTR" => clause.texts.push(upper_case(cursor, "a text in quotes")?),
            "INSTRWORDS" => {
                clause.words.extend(words(&upper_case(cursor, "words in quotes")?).map(Into::into));
            }
            "ALL" | "ALLCATALOGS" | "ALLOWEMPTYOBJECT" | "ALLOWEMPTYOWNER" => {}
            _ => refuse_option(statement, option)?,
        }
        next = statement.cursor.accept_any(OPTIONS);
    }
    if in_parentheses && !statement.cursor.accept_symbol(')') {
        return Err(statement.cursor.expected("a closing parenthesis"));
    }
    Ok(clause)
}

fn upper_case(cursor: &mut Cursor<'_>, what: &str) -> Result<String, SyntaxError> {
    Ok(cursor.word(what)?.trim_matches(['\'', '"']).to_uppercase())
}

/// GoldenGate's files often have the whole name in one pair of quotes, or leave the schema out.
fn object_name(cursor: &mut Cursor<'_>) -> Result<TablePattern, SyntaxError> {
    let word = cursor.word("the name of an object")?;
    let bare = word.trim_matches(['\'', '"']);

    (word.parse().or_else(|_| bare.parse()).or_else(|_| format!("*.{word}").parse()))
        .map_err(|_| cursor.error("Expected the name of an object, such as sales.tmp_*."))
}

fn refuse_option(statement: &mut Statement<'_, '_>, option: &str) -> Result<(), SyntaxError> {
    let remedy = match option {
        "EVENTACTIONS" => "Only rows fire events. Remove it.",
        "STAYMETADATA" => "Rows always travel in the shape that they have. Remove it.",
        "SOURCECATALOG" => "Write the database before the name in OBJNAME.",
        _ => "Changes travel as definitions, which have no comments. Choose them with OBJNAME.",
    };
    statement.refuse(statement.cursor.error(format_args!("{option} is not supported. {remedy}")));

    match option {
        "STAYMETADATA" => {}
        "EVENTACTIONS" => skip_rest(statement.cursor),
        _ => _ = statement.cursor.word(&format!("a value for {option}"))?,
    }
    Ok(())
}

fn skip_rest(cursor: &mut Cursor<'_>) {
    while !cursor.is_done() {
        cursor.skip_token();
    }
}

pub(crate) fn read_error(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    const OPTIONS: &[&str] = &[
        "ABEND",
        "DISCARD",
        "IGNORE",
        "RETRYOP",
        "MAXRETRIES",
        "RETRYDELAY",
        "IGNOREMISSINGOBJECTS",
        "IGNOREMISSINGTABLES",
        "ABENDONMISSINGOBJECTS",
        "ABENDONMISSINGTABLES",
    ];

    if statement.kind == FileKind::Extract {
        statement.ignored("DDLERROR", "Extract runs no DDL, so none can fail.");
        skip_rest(statement.cursor);
        return Ok(());
    }
    let cursor = &mut *statement.cursor;
    let mut in_parentheses = cursor.accept_symbol('(');
    let starts_with_option = { *cursor }.accept_any(&OPTIONS[6..]).is_some();

    let mut rule = DdlErrorRule {
        covered: if starts_with_option { Covered::Default } else { covered(cursor)? },
        response: Response::Abend,
        retries: 0,
        retry_delay: RETRY_DELAY,
        filter: DdlFilter::default(),
    };
    let mut next = Some(cursor.keyword(OPTIONS)?);

    while let Some(option) = next {
        let cursor = &mut *statement.cursor;

        match option {
            "ABEND" => rule.response = Response::Abend,
            "DISCARD" => rule.response = Response::Discard,
            "IGNORE" => rule.response = Response::Ignore,
            "RETRYOP" => rule.retries = RETRIES,
            "MAXRETRIES" => rule.retries = cursor.number("a whole number")?,
            "RETRYDELAY" => {
                rule.retry_delay = Duration::from_secs(1) * cursor.number("a number of seconds")?;
            }
            "ABENDONMISSINGOBJECTS" | "ABENDONMISSINGTABLES" => {}
            "INCLUDE" | "EXCLUDE" => add_choice(&mut rule.filter, option, statement)?,
            _ => statement.refuse(statement.cursor.error(format_args!(
                "{option} is not supported. Leave the table out with MAPEXCLUDE."
            ))),
        }
        in_parentheses = in_parentheses && !statement.cursor.accept_symbol(')');
        next = statement.cursor.option(&[OPTIONS, &CHOICES].concat())?;
    }
    if in_parentheses {
        return Err(statement.cursor.expected("a closing parenthesis"));
    }
    settings.ddl.errors.extend((!starts_with_option).then_some(rule));
    Ok(())
}

pub(crate) fn read_option(
    settings: &mut Settings,
    statement: &mut Statement<'_, '_>,
) -> Result<(), SyntaxError> {
    match statement.name.trim_start_matches("DDLOPTIONS.") {
        "KEEPDROPPED" => settings.ddl.keep_dropped = true,
        "NORELOAD" => settings.ddl.no_reload = true,
        option => settings.ddl.report = option == "REPORT",
    }
    Ok(())
}
