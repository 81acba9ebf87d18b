//! Compiles the expressions of one statement against one table, and says what is wrong with them.

use std::fmt::Display;

use ogg_core::home::Home;
use ogg_core::names::Group;
use ogg_core::row::Cell;
use ogg_core::schema::{DataType, TableDef};
use ogg_core::wallet::Wallet;
use ogg_expression::{
    Environment, EvalError, Expression, ExpressionError, Lookup, Name, Program, Row, Scope,
};
use ogg_params::{Located, Location, did_you_mean};

use crate::{MappingError, Result};

/// What @GETENV and @HASH know in a group of this home. The caller adds the database.
pub fn environment(home: &Home, group: Option<&Group>) -> Environment {
    Environment { group: group.cloned(), wallet: Wallet::of(home), ..Environment::default() }
}

pub(crate) struct Compiler<'a> {
    pub source: &'a TableDef,
    pub environment: &'a Environment,
    /// The results of the SQLEXEC clauses that have run by the time that the next expression does.
    pub lookups: Vec<Lookup>,
}

/// A program, and where it was written.
#[derive(Debug, Clone)]
pub(crate) struct Formula {
    pub program: Program,
    pub at: Location,
}

/// A formula's failure, before the row is named.
pub(crate) type Fault<'f> = (&'f Location, EvalError);

impl<'a> Compiler<'a> {
    pub fn new(source: &'a TableDef, environment: &'a Environment) -> Self {
        Self { source, environment, lookups: Vec::new() }
    }

    pub fn formula(&self, written: &Located<Expression>, to: Option<DataType>) -> Result<Formula> {
        self.located(written, written.item.compile(&self.scope(to)))
    }

    /// For a column that no target defines. The source's column that it `replaces` lends it a length
    /// or a precision, but not its type.
    pub fn replacement(
        &self,
        written: &Located<Expression>,
        replaces: Option<DataType>,
    ) -> Result<Formula> {
        self.located(written, written.item.compile_replacement(&self.scope(replaces)))
    }

    fn scope(&self, target: Option<DataType>) -> Scope<'_> {
        Scope { table: self.source, lookups: &self.lookups, target, environment: self.environment }
    }

    fn located(
        &self,
        written: &Located<Expression>,
        compiled: std::result::Result<Program, ExpressionError>,
    ) -> Result<Formula> {
        let program = compiled.map_err(|it| self.error(&written.at, it))?;
        Ok(Formula { program, at: written.at.clone() })
    }

    /// All that `formula` could fail with.
    pub fn faults(
        &self,
        written: &Located<Expression>,
        to: Option<DataType>,
    ) -> impl Iterator<Item = Box<MappingError>> {
        written.item.faults(Some(&self.scope(to))).into_iter().map(|it| self.error(&written.at, it))
    }

    pub fn column_names(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.source.columns.iter().map(|column| column.name.as_str())
    }

    /// Fails unless every update and delete has the old values of these columns.
    pub fn require_logged(
        &self,
        at: &Location,
        columns: impl IntoIterator<Item = usize>,
    ) -> Result<()> {
        match columns.into_iter().find(|&column| !self.is_logged(column)) {
            Some(column) => Err(MappingError::needs_logging(at, self.source, column)),
            None => Ok(()),
        }
    }

    pub fn is_logged(&self, column: usize) -> bool {
        self.source.full_before || self.source.key.contains(&column)
    }

    pub fn error(&self, at: &Location, problem: impl Display) -> Box<MappingError> {
        let (at, table, problem) = (at.clone(), self.source.name.clone(), problem.to_string());
        MappingError::Clause { at, table, problem }.into()
    }
}

/// Finds a column among `names`, which are those of `owner`.
pub fn find_column<'n>(
    name: &Located<Name>,
    names: impl Iterator<Item = &'n str> + Clone,
    owner: impl Display,
) -> Result<usize> {
    name.item.find(names.clone()).ok_or_else(|| {
        let hint = did_you_mean(&name.item.text, names);
        let hint = if hint.is_empty() { " Correct the name.".to_owned() } else { hint };
        let (at, column, owner) = (name.at.clone(), name.to_string(), owner.to_string());

        MappingError::UnknownColumn { at, column, owner, hint }.into()
    })
}

impl Formula {
    #[inline]
    pub fn evaluate<'r>(&self, row: &Row<'r>) -> std::result::Result<Cell<'r>, Fault<'_>> {
        self.program.evaluate(row).map_err(|error| (&self.at, error))
    }

    /// The columns that it cannot do without.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        let needs = self.program.needs();
        needs.columns.iter().copied().filter(|column| !needs.tested.contains(column))
    }

    /// Those of them that it reads from the before image.
    pub fn old_inputs(&self) -> impl Iterator<Item = usize> {
        let needs = self.program.needs();
        needs.before.iter().copied().filter(|column| !needs.tested.contains(column))
    }
}
