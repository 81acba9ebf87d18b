//! Why changes cannot go from a source table to its target.

use ogg_connectors::Route;
use ogg_core::credentials::LoginError;
use ogg_core::names::TableName;
use ogg_core::row::{Image, RowChange};
use ogg_core::schema::TableDef;
use ogg_core::state_file::StateError;
use ogg_expression::EvalError;
use ogg_params::{Location, OnError, SqlExec};

use crate::filters::Refusal;

/// A row without a key is named by this many of its columns.
const SHOWN_COLUMNS_MAX: usize = 8;

pub type Result<T> = std::result::Result<T, Box<MappingError>>;

#[derive(Debug, thiserror::Error)]
pub enum MappingError {
    #[error("{at}: target table {target} does not exist. Create it, or change the MAP.")]
    NoTarget { at: Location, target: TableName },

    #[error(
        "{at}: {first} and {second} differ only in letter case, and would both go to {target}. Give one a MAP of its own."
    )]
    NamesCollide { at: Location, first: TableName, second: TableName, target: TableName },

    #[error(
        "Column {column} of {from} has no column in {to}, so its values would be lost. Add the column to the target, or leave it out with COLSEXCEPT."
    )]
    NoColumn { column: String, from: TableName, to: TableName },

    #[error(
        "Column {column} is generated in {generated_in} but not in {plain_in}, so its values cannot be carried over. \
         Define it the same way on both sides."
    )]
    GeneratedOnOneSide { column: String, generated_in: String, plain_in: String },

    #[error(
        "The old value of column {column} of {table} was not logged, and the target's row cannot be found \
         without it. Give the target the source's key, or run ADD TRANDATA {table}, ALLCOLS and reload the table."
    )]
    NotLogged { column: String, table: TableName },

    #[error(
        "{at}: {table} was truncated. Put GETTRUNCATES above this MAP to empty the target too, or \
         IGNORETRUNCATES to keep its rows."
    )]
    TruncateUndecided { at: Location, table: TableName },

    #[error(
        "{table} was truncated, but {target} also holds the rows of other partitions or tables. Delete \
         this one's rows from the target, and pass the truncate with IGNORETRUNCATES."
    )]
    PartialTruncate { table: TableName, target: TableName },

    #[error(
        "{table} was truncated, but {target} may also hold the rows of other partitions or tables: \
         {other}. If it does, delete this one's rows from the target, and pass the truncate with \
         IGNORETRUNCATES. If not, exclude that table or narrow the wildcard."
    )]
    SharedTruncate { table: TableName, target: TableName, other: String },

    #[error(
        "{table} was truncated, but column {column} in the key of {target} is filled by a COLMAP, so \
         that table may also hold the rows of other sources. Delete this one's rows from it, and pass \
         the truncate with IGNORETRUNCATES."
    )]
    LabelledTruncate { table: TableName, target: TableName, column: String },

    #[error(
        "Error mapping from {from} to {to}: the {operation} of the row with {key} found no such row on \
         the target. Restore the row there, or reload the table."
    )]
    RowMissing { from: TableName, to: TableName, operation: String, key: String },

    #[error(
        "Error mapping from {from} to {to}: the {operation} of the row with {key} failed. {cause}"
    )]
    RowRefused {
        from: TableName,
        to: TableName,
        operation: String,
        key: String,
        cause: ogg_connectors::Error,
    },

    #[error("{at}: there is no column {column} in {owner}.{hint}")]
    UnknownColumn { at: Location, column: String, owner: String, hint: String },

    #[error(
        "Foreign key {key} changes rows of {table} without the source logging them, and that cannot be \
         repeated on the target: {obstacle}. Change that, or put IGNORECASCADES above the table's \
         statement to leave those rows as they are."
    )]
    Cascade { table: TableName, key: String, obstacle: String },

    #[error(
        "Foreign key {key} changes rows of {table} without the source logging them, and matches text \
         that differs in case, accents or trailing spaces, which the target would not. If every value \
         is spelled exactly as in its parent, say so with EXACTCASCADES above the MAP."
    )]
    LooseCascade { table: TableName, key: String },

    #[error(
        "{at}: GETREPLICATES or IGNOREREPLICATES holds for this MAP and not for the one before it, but \
         Replicat takes or leaves whole transactions. Put the switch above every MAP, or in Extract's file."
    )]
    MixedReplicates { at: Location },

    /// A clause does not fit a table's definition.
    #[error("{at}: for table {table}: {problem}")]
    Clause { at: Location, table: TableName, problem: String },

    #[error(
        "{at}: this needs column {column} of {table}, which the source does not log with every change. \
         Run ADD TRANDATA {table}, ALLCOLS, and reload the table if it has changed before that."
    )]
    NeedsLogging { at: Location, column: String, table: TableName },

    #[error(
        "{at}: this and the TABLE on line {} both write {table}, with different clauses or switches. Join them, give one a \
         TARGET, or keep the table out of a wildcard with TABLEEXCLUDE.", other.line
    )]
    TwoTables { at: Location, other: Location, table: TableName },

    #[error("{at}: the expression fails for {record}: {cause} Guard it with @IF and @COLTEST.")]
    Invalid { at: Location, record: String, cause: EvalError },

    #[error(
        "{at}: {record} does not pass the FILTER, which raises error {number}. Handle it with REPERROR."
    )]
    Raised { at: Location, record: String, number: i64 },

    #[error(
        "{cause} REPERROR makes that an exception, but the MAP at {at} has no exceptions map. Give it \
         MAPEXCEPTION, or put a MAP with EXCEPTIONSONLY after it."
    )]
    NoExceptionsMap { at: Location, cause: String },

    /// One that `is_raised` counts as a failure of the row, for REPERROR.
    #[error("{at}: SQLEXEC has failed. {cause}")]
    Sql { at: Location, cause: ogg_connectors::Error, is_raised: bool },

    #[error(
        "{at}: EVENTACTIONS (ABORT) for {record}. Nothing of its transaction has gone through. Change \
         the statement, or skip the transaction, to go on."
    )]
    Aborted { at: Location, record: String },

    #[error(
        "{at}: EVENTACTIONS (IGNORE TRANSACTION) holds for a change to {table}, but {engine} does not \
         show where transactions end, so others could be left out with it. Choose the rows with \
         FILTER and IGNORE RECORD instead."
    )]
    MergedTransaction { at: Location, table: TableName, engine: String },

    #[error(
        "{at}: the SHELL command of EVENTACTIONS has failed ({cause}). Its transaction has gone \
         through, so it will not run again. Run it by hand if it is needed."
    )]
    Shell { at: Location, cause: String },

    #[error(
        "{at}: one transaction has more than {megabytes} MB of rows for SHELL and DISCARD, which is \
         the limit. Narrow the filter, or use IGNORE."
    )]
    TooManyEvents { at: Location, megabytes: usize },

    #[error(transparent)]
    Login(LoginError),

    #[error(transparent)]
    State(StateError),

    /// The target refused a table, a truncate or a whole transaction.
    #[error(transparent)]
    Refused(ogg_connectors::Error),
}

impl MappingError {
    /// Whether it is a database's passing trouble, which a new connection mends.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Refused(cause) | Self::Sql { cause, .. } if cause.is_passing())
    }

    /// The place in a parameter file that is at fault, if one is.
    pub fn location(&self) -> Option<&Location> {
        match self {
            Self::NoTarget { at, .. }
            | Self::NamesCollide { at, .. }
            | Self::UnknownColumn { at, .. }
            | Self::MixedReplicates { at }
            | Self::Clause { at, .. }
            | Self::NeedsLogging { at, .. }
            | Self::TwoTables { at, .. }
            | Self::Sql { at, .. } => Some(at),
            _ => None,
        }
    }

    /// For a row of `route` that an outlet has refused.
    pub fn of_loaded_row(route: &Route, row: Image<'_>, cause: ogg_connectors::Error) -> Box<Self> {
        let (from, to) = (route.source.name.clone(), route.target.name.clone());
        let (operation, key) = ("load".to_owned(), show_key(&route.source, &[], row));

        Self::RowRefused { from, to, operation, key, cause }.into()
    }

    pub(crate) fn needs_logging(at: &Location, table: &TableDef, column: usize) -> Box<Self> {
        let column = table.columns[column].name.clone();
        Self::NeedsLogging { at: at.clone(), column, table: table.name.clone() }.into()
    }

    pub(crate) fn sql(clause: &SqlExec, cause: ogg_connectors::Error) -> Box<Self> {
        let is_raised = clause.on_error == OnError::Raise;
        Self::Sql { at: clause.at.clone(), cause, is_raised }.into()
    }

    pub(crate) fn of_row(
        refusal: Refusal<'_>,
        table: &TableDef,
        masked: &[usize],
        change: &RowChange<'_>,
    ) -> Box<Self> {
        let record = show_change(table, masked, change);

        match refusal {
            Refusal::Fault((at, EvalError::NotLogged { column })) => {
                Self::needs_logging(at, table, column)
            }
            Refusal::Fault((at, cause)) => Self::Invalid { at: at.clone(), record, cause }.into(),
            Refusal::Raised(at, number) => Self::Raised { at: at.clone(), record, number }.into(),
        }
    }
}

/// `the insert of public.item with id = 4711`
pub(crate) fn show_change(table: &TableDef, masked: &[usize], change: &RowChange<'_>) -> String {
    let image = if change.before.is_empty() { change.after } else { change.before };
    format!("the {} of {} with {}", change.operation, table.name, show_key(table, masked, image))
}

/// The values of `masked` columns must reach no file, so they are not shown.
pub(crate) fn show_key(table: &TableDef, masked: &[usize], image: Image<'_>) -> String {
    let TableDef { columns, key, .. } = table;
    let cells = columns.iter().zip(image.padded()).enumerate();

    let shown = cells
        .filter(|(at, _)| key.contains(at) || (key.is_empty() && *at < SHOWN_COLUMNS_MAX))
        .map(|(at, (column, cell))| match masked.contains(&at) {
            true => format!("{} = (masked)", column.name),
            false => format!("{} = {}", column.name, cell.shown(column.data_type)),
        });
    shown.collect::<Vec<_>>().join(", ")
}
