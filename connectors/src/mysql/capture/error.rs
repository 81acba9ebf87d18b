//! What can keep a binlog from being captured.

use std::io;

use ogg_core::files::FileError;
use ogg_core::names::TableName;
use ogg_core::position::BinlogPosition;
use ogg_core::row::Image;
use ogg_core::schema::TableDef;
use ogg_core::state_file::StateError;
use ogg_core::time::Timestamp;

use super::failover::Obstacle;
use crate::Fault;
use crate::mysql::error::{MyError, ServerError};

pub type BinlogResult<T> = Result<T, BinlogError>;

const RELOAD: &str = "To go on without the changes since then: ALTER EXTRACT with BEGIN NOW, and \
                      load the target again.";

#[derive(Debug, thiserror::Error)]
pub enum BinlogError {
    #[error(transparent)]
    Client(Box<MyError>),

    #[error(transparent)]
    Memo(#[from] StateError),

    #[error("Cannot keep a large transaction in dirtmp: {0}. Make room there.")]
    Spool(#[from] io::Error),

    #[error("The server is not set up for capture. {0}")]
    Settings(String),

    #[error("Table {0} cannot be captured, because {1}. Leave it out with TABLEEXCLUDE.")]
    CannotCapture(TableName, String),

    #[error("Table {0} has no column {1}. Check its name.")]
    NoSuchColumn(TableName, String),

    #[error(
        "The source's binlogs go back to {begun}, and not to {wanted}. Begin later, and load the \
         target again."
    )]
    TimePurged { wanted: Timestamp, begun: Timestamp },

    #[error(
        "The source no longer has binlog number {wanted}: it keeps numbers {oldest} to {newest}. \
         Its binlogs were purged or reset. {RELOAD}"
    )]
    Purged { wanted: u64, oldest: u64, newest: u64 },

    #[error(
        "The source's binlog at {0} is not the one that this Extract was reading: its binlogs were \
         reset or restored, or another server answers at the address. {RELOAD}"
    )]
    OtherHistory(BinlogPosition),

    #[error(
        "Another server, {server}, answers at the address, and Extract cannot go on there, because \
         {obstacle}. Point SOURCEDB at a server that has all the changes, or give this one's place \
         with ALTER EXTRACT and GTIDSET, or LOGNUM and LOGPOS, and then VERIFY the target. {RELOAD}"
    )]
    OtherServer { server: String, obstacle: Obstacle },

    #[error("The source cannot send its binlog: {0} {RELOAD}")]
    NotSent(ServerError),

    #[error("That is not a position in a binlog. Give LOGNUM and LOGPOS, GTIDSET or BEGIN.")]
    NotBinlog,

    #[error("The binlog ends at {newest}, before {wanted}. Check LOGNUM and LOGPOS.")]
    PastTheEnd { wanted: BinlogPosition, newest: BinlogPosition },

    #[error(
        "{wanted} lies inside a transaction. Give LOGPOS {} to begin with it, or {} to begin after it.",
        start.offset(), end.offset()
    )]
    InsideTransaction { wanted: BinlogPosition, start: BinlogPosition, end: BinlogPosition },

    #[error(
        "{0:?} is not a GTID set. Write it in quotes, as gtid_executed or gtid_binlog_pos shows it."
    )]
    NotGtids(String),

    #[error(
        "No place in the binlogs that the source keeps has exactly the transactions '{wanted}' \
         before it. The nearest has '{nearest}'. Check the set, or give LOGNUM and LOGPOS."
    )]
    GtidsNotFound { wanted: String, nearest: String },

    #[error(
        "The binlog cannot be read after {after}: {what}. Check the file with mysqlbinlog. {RELOAD}"
    )]
    Damaged { after: BinlogPosition, what: &'static str },

    /// Wraps those below, which concern one transaction.
    #[error(
        "Extract stops at the transaction with CSN {csn}. {cause} Once the target has what that \
         transaction did, pass over it: ALTER EXTRACT with LOGNUM {}, LOGPOS {}.",
        end.file(), end.offset()
    )]
    Stopped { cause: Box<BinlogError>, csn: BinlogPosition, end: BinlogPosition },

    #[error("One of its events cannot be read: {0}.")]
    Malformed(&'static str),

    #[error("It has an event of type {0}, which OpenGG does not know.")]
    UnknownEvent(u8),

    #[error("The source logged an incident: it made changes that its binlog lacks.")]
    Incident,

    #[error(
        "A statement that can change {0} was logged without its rows. Keep binlog_format at ROW, \
         in every session."
    )]
    StatementLogged(TableName),

    #[error("{statement} changed the rows of {table}, and the binlog does not say how.")]
    RowsNotLogged { statement: &'static str, table: TableName },

    #[error(
        "ALTER TABLE may have changed the values in {columns} of {table}, and the binlog does not say how."
    )]
    ValuesNotLogged { table: TableName, columns: String },

    #[error("It alters {0} in a way that OpenGG does not understand.")]
    NotUnderstood(TableName),

    #[error(
        "It changes the schema of {0}, whose definition at that time the catalog no longer shows."
    )]
    DefinitionUnknown(TableName),

    #[error(
        "Rows of {0} were logged without the names of their columns. Keep binlog_row_metadata at FULL."
    )]
    NoMetadata(TableName),

    #[error(
        "A change to {table} was logged without column {column}, which cannot be done without. \
         Keep binlog_row_image at FULL, in every session."
    )]
    ColumnNotLogged { table: TableName, column: String },

    #[error("Column {column} of {table}, in the row with {key}, has {cause}. {}.", .cause.remedy_for_value())]
    BadValue { table: TableName, column: String, key: String, cause: Box<BinlogError> },

    #[error("bytes that are no character of Unicode when read as {0}")]
    NotText(String),

    #[error(
        "the {charset} code {code}, which is the same character in Unicode as another, so that a \
         target in {charset} would get that other code"
    )]
    TwinCode { charset: String, code: String },

    #[error("It uses collation number {0}, whose character set the server does not list.")]
    UnknownCollation(u16),

    #[error(
        "It changes {parent} while the foreign keys of {child} were different from today's, so its \
         cascades, which the binlog lacks, cannot be told."
    )]
    CascadesInDoubt { parent: TableName, child: TableName },

    #[error(
        "It changes {parent} without the cascades to {child}, which this server was set to log: it \
         comes from an older server, or innodb_native_foreign_keys has changed. To have Extract \
         derive them, start the server with that setting ON, and ALTER EXTRACT to this CSN."
    )]
    CascadesNotLogged { parent: TableName, child: TableName },

    #[error("It commits XA transaction {0}, whose rows are in a binlog that has been purged.")]
    XaPurged(String),
}

impl From<MyError> for BinlogError {
    #[cold]
    fn from(error: MyError) -> Self {
        match error {
            MyError::Protocol(what) => Self::Malformed(what),
            other => Self::Client(other.into()),
        }
    }
}

impl From<FileError> for BinlogError {
    fn from(error: FileError) -> Self {
        Self::Memo(error.into())
    }
}

impl BinlogError {
    /// Says which value this is about.
    #[cold]
    pub fn in_column(self, table: &TableDef, row: Image<'_>, column: usize) -> Self {
        let cells = table.columns.iter().zip(row.cells()).enumerate();

        let key = cells.filter(|(at, _)| table.key.is_empty() || table.key.contains(at)).map(
            |(_, (column, cell))| format!("{} = {}", column.name, cell.shown(column.data_type)),
        );
        Self::BadValue {
            table: table.name.clone(),
            column: table.columns.get(column).map_or_else(String::new, |it| it.name.clone()),
            key: Vec::from_iter(key).join(", "),
            cause: self.into(),
        }
    }

    /// Whether it lies in one value, and so wants `in_column`.
    pub fn is_of_value(&self) -> bool {
        matches!(self, Self::NotText(_) | Self::TwinCode { .. })
    }

    fn remedy_for_value(&self) -> &'static str {
        match self {
            Self::TwinCode { .. } => {
                "Correct it, or add the option merge-twin-codes=true to this database's address if \
                 only the character matters"
            }
            _ => "Correct it",
        }
    }

    /// Whether the binlog holds the cause, so that it comes back each time.
    pub fn is_of_transaction(&self) -> bool {
        !matches!(self, Self::Client(_) | Self::Memo(_) | Self::Spool(_) | Self::NotSent(_))
    }
}

impl From<BinlogError> for crate::Error {
    fn from(error: BinlogError) -> Self {
        match error {
            BinlogError::Client(error) => (*error).into(),
            other => Self::new(Fault::Fatal, other),
        }
    }
}
