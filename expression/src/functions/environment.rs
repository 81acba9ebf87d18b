//! @GETENV. What stays the same for a run is looked up when the expression is compiled.

use ogg_core::row::Operation;
use ogg_core::schema::DataType;
use ogg_core::time::Timestamp;

use super::dates::{UNIX_EPOCH_JULIAN_MICROS, time_term};
use crate::compile::{Compiled, Compiler, Scope, Term, unknown};
use crate::row::{Input, LastError, Place, Row, Side};
use crate::syntax::{Expression, ExpressionError};
use crate::value::{State, Value};

use Fact::*;

#[derive(Clone, Copy)]
enum Fact {
    Fixed(fn(&Scope<'_>) -> Option<String>),
    Word(for<'a> fn(&Row<'a>) -> Option<&'a str>),
    Count(fn(&Input<'_>) -> Option<i128>),
    CommitTime,
    ErrorMessage,
    OperationType,
    ImageSide,
    TableName,
}

type Facts = &'static [(&'static str, Fact)];

const CSN: Fact = Count(|input| Some(input.begin?.csn.number().into()));
const XID: Fact = Count(|input| Some(input.begin?.xid.into()));
const SEQNO: Fact = Count(|input| Some(input.position?.seqno.get().into()));
const RBA: Fact = Count(|input| Some(input.position?.rba.0.into()));

const HEADER: Facts = &[
    ("TABLENAME", TableName),
    ("OBJECTNAME", TableName),
    ("COMMITTIMESTAMP", CommitTime),
    ("OPTYPE", OperationType),
    ("BEFOREAFTERINDICATOR", ImageSide),
    ("TRANSACTIONINDICATOR", Word(place)),
    ("RECORDLENGTH", Count(record_length)),
    ("LOGPOSITION", CSN),
    ("LOGRBA", CSN),
];

const TRANSACTION: Facts =
    &[("CSN", CSN), ("XID", XID), ("TRANSACTIONID", XID), ("TIMESTAMP", CommitTime)];

const RECORD: Facts = &[("FILESEQNO", SEQNO), ("FILERBA", RBA), ("TIMESTAMP", CommitTime)];

const LAST_ERROR: Facts = &[
    ("DBERRNUM", Count(|input| Some(input.last_error?.number.into()))),
    ("DBERRMSG", ErrorMessage),
    ("SQLSTATE", Word(|row| Some(&row.input.last_error?.sqlstate))),
    ("OPTYPE", OperationType),
    ("ERRTYPE", Word(|row| row.input.last_error.map(error_type))),
];

const PROCESS: Facts = &[
    ("GROUPNAME", Fixed(|scope| Some(scope.environment.group.as_ref()?.name.to_string()))),
    ("GROUPTYPE", Fixed(|scope| Some(scope.environment.group.as_ref()?.kind.to_string()))),
    ("HOSTNAME", Fixed(|_| nix::unistd::gethostname().ok()?.into_string().ok())),
    ("OSUSERNAME", Fixed(|_| Some(nix::unistd::User::from_uid(nix::unistd::getuid()).ok()??.name))),
    ("PROCESSID", Fixed(|_| Some(std::process::id().to_string()))),
];

const DATABASE: Facts = &[
    ("DBNAME", Fixed(|scope| Some(scope.environment.database.as_ref()?.name.clone()))),
    ("DBVERSION", Fixed(|scope| Some(scope.environment.database.as_ref()?.version.clone()))),
    ("DBUSER", Fixed(|scope| scope.environment.database_user.clone())),
];

const LAG: Facts =
    &[("SEC", Count(lag::<1000>)), ("MSEC", Count(lag::<1>)), ("MIN", Count(lag::<60_000>))];

#[derive(Clone, Copy)]
enum Topic {
    Keys(Facts),
    Variable,
    JulianTime,
}

const TOPICS: &[(&str, Topic)] = &[
    ("GGHEADER", Topic::Keys(HEADER)),
    ("TRANSACTION", Topic::Keys(TRANSACTION)),
    ("RECORD", Topic::Keys(RECORD)),
    ("LASTERR", Topic::Keys(LAST_ERROR)),
    ("GGENVIRONMENT", Topic::Keys(PROCESS)),
    ("DBENVIRONMENT", Topic::Keys(DATABASE)),
    ("LAG", Topic::Keys(LAG)),
    ("OSVARIABLE", Topic::Variable),
    ("JULIANTIMESTAMP", Topic::JulianTime),
];

pub fn get(compiler: &mut Compiler<'_>, call: &Expression, all: &[Expression]) -> Compiled {
    let fact = match (all[0].keyword(TOPICS).map_err(lacking)?, &all[1..]) {
        (Topic::Keys(facts), [key]) => key.keyword(facts).map_err(lacking)?,
        (Topic::Variable, [name]) => return variable(compiler, name),
        (Topic::JulianTime, []) => {
            Count(|_| Some((Timestamp::now().0 + UNIX_EPOCH_JULIAN_MICROS).into()))
        }
        (Topic::JulianTime, _) => return Err(call.error("JULIANTIMESTAMP takes no key.")),
        _ => return Err(call.error("Expected one key after the group.")),
    };
    compiler.needs.varies |= !matches!(fact, TableName);
    compiler.needs.event |= matches!(fact, OperationType | ImageSide);
    compiler.needs.transaction |= matches!(fact, Word(_) | Count(_) | CommitTime | ErrorMessage);

    let Some(scope) = compiler.scope else { return Ok(unknown()) };
    Ok(match fact {
        Fixed(find) => fixed(find(scope)),
        Word(find) => Term::new(DataType::TEXT, move |row| {
            Ok(Value::Text(find(row).ok_or(State::Missing)?.as_bytes()))
        }),
        Count(find) => Term::new(DataType::Integer, move |row| {
            Ok(row.numeral(find(row.input).ok_or(State::Missing)?))
        }),
        TableName => Term::text(format!("{}.{}", scope.table.name.schema, scope.table.name.table)),
        ImageSide => Term::new(DataType::TEXT, |row| {
            Ok(Value::Text(if row.side == Side::Before { b"BEFORE" } else { b"AFTER" }))
        }),
        CommitTime => time_term(compiler, true, |row| Some(row.input.begin?.committed)),
        ErrorMessage => error_message(compiler.target),
        OperationType => {
            let key = scope.table.key.clone();
            Term::new(DataType::TEXT, move |row| {
                Ok(Value::Text(operation_type(row, &key).as_bytes()))
            })
        }
    })
}

/// It is cut to fit its column, or a long one would stop the group that an exceptions map keeps going.
fn error_message(target: Option<DataType>) -> Term {
    let chars_max = match target {
        Some(DataType::Text { chars_max: Some(count), .. }) => count as usize,
        _ => usize::MAX,
    };
    Term::new(DataType::TEXT, move |row| {
        let message = &row.input.last_error.ok_or(State::Missing)?.message;
        let end = message.char_indices().nth(chars_max).map_or(message.len(), |(at, _)| at);

        Ok(Value::Text(&message.as_bytes()[..end]))
    })
}

/// GoldenGate has many more groups and keys than these.
fn lacking(error: ExpressionError) -> ExpressionError {
    let text = format!("OpenGG's @GETENV does not have this. {}", error.text);
    ExpressionError { text, ..error }.unsupported()
}

fn fixed(text: Option<String>) -> Term {
    text.map_or(Term::state(State::Missing), Term::text)
}

fn variable(compiler: &Compiler<'_>, name: &Expression) -> Compiled {
    let name = name.literal("the name of a variable")?;
    let set = compiler.scope.map_or(&[][..], |scope| &scope.environment.variables);
    let set = set.iter().rfind(|(set, _)| set == name).map(|(_, value)| value.clone());

    Ok(fixed(set.or_else(|| std::env::var(name).ok())))
}

fn operation_type(row: &Row<'_>, key: &[usize]) -> &'static str {
    let is_changed = |column: &usize| {
        row.on(Side::Before).key_cell(*column) != row.on(Side::After).key_cell(*column)
    };

    match row.operation() {
        Operation::Insert => "INSERT",
        Operation::Delete => "DELETE",
        Operation::Update if key.iter().any(is_changed) => "PK UPDATE",
        Operation::Update => "SQL COMPUPDATE",
    }
}

fn place<'a>(row: &Row<'a>) -> Option<&'a str> {
    Some(match row.input.place? {
        Place::Begin => "BEGIN",
        Place::Middle => "MIDDLE",
        Place::End => "END",
        Place::Whole => "WHOLE",
    })
}

fn record_length(input: &Input<'_>) -> Option<i128> {
    Some((input.change.before.bytes().len() + input.change.after.bytes().len()) as i128)
}

fn error_type(error: &LastError) -> &'static str {
    if error.is_mapping { "MAP" } else { "DB" }
}

fn lag<const MILLISECONDS: i128>(input: &Input<'_>) -> Option<i128> {
    Some(Timestamp::now().since(input.begin?.committed).as_millis() as i128 / MILLISECONDS)
}
