//! Why changes cannot go from a source table to its target.

use ogg_core::names::TableName;
use ogg_params::Location;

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
        "Column {column} of {from} has no column in {to}, so its values would be lost. Add the column to the target."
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

    /// The target refused a table, a truncate or a whole transaction.
    #[error(transparent)]
    Refused(ogg_connectors::Error),
}
