//! From a tree to closures, with every name resolved and every type known.
//!
//! A faulty part is noted and stands as one of no type, so that one pass finds every fault.

use std::collections::HashSet;
use std::sync::Arc;

use ogg_core::names::Group;
use ogg_core::schema::{Column, DataType, DatabaseDef, TableDef};
use ogg_core::suggest::did_you_mean;
use ogg_core::wallet::Wallet;

use crate::compare::is_dated;
use crate::number::Number;
use crate::program::{Needs, Program};
use crate::row::{Row, Side};
use crate::syntax::{Expression, ExpressionError, Name, Node};
use crate::value::{Outcome, State, Value};
use crate::{distinct, operators};

pub const DECIMAL: DataType = DataType::Decimal { scale: None };

pub type Compiled<T = Term> = Result<T, ExpressionError>;

/// What the names in an expression refer to.
#[derive(Debug, Clone, Copy)]
pub struct Scope<'a> {
    pub table: &'a TableDef,
    pub lookups: &'a [Lookup],
    /// The type of the column that the result goes into, if there is one.
    pub target: Option<DataType>,
    pub environment: &'a Environment,
}

/// The result of a SQLEXEC, whose columns are read as `id.column`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lookup {
    pub id: String,
    pub columns: Vec<Column>,
}

/// What stays the same for a whole run.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    pub group: Option<Group>,
    /// The database that the process is logged in to, and as whom.
    pub database: Option<DatabaseDef>,
    pub database_user: Option<String>,
    /// These come before the process's own environment variables, and the last before the first.
    pub variables: Vec<(String, String)>,
    pub wallet: Wallet,
}

type Code = dyn for<'a> Fn(&Row<'a>) -> Outcome<Value<'a>> + Send + Sync;

/// A compiled part of an expression.
#[derive(Clone)]
pub struct Term {
    code: Arc<Code>,
    /// `None` if it never has a value.
    pub data_type: Option<DataType>,
}

pub struct Compiler<'a> {
    /// `None` while an expression is checked with no table at hand. Any name is a column then.
    pub scope: Option<&'a Scope<'a>>,
    /// The scope's, as long as the part that is being compiled gives the whole result.
    pub target: Option<DataType>,
    pub needs: Needs,
    faults: Vec<ExpressionError>,
    /// The parts that have been compiled, by their addresses.
    seen: HashSet<*const Expression>,
}

impl Expression {
    /// For a column of the scope's target type, if it has one. Text is read as a number to go there.
    pub fn compile(&self, scope: &Scope<'_>) -> Result<Program, ExpressionError> {
        self.program(scope, true)
    }

    /// For a column that takes the place of one of the target type, and has the result's own.
    pub fn compile_replacement(&self, scope: &Scope<'_>) -> Result<Program, ExpressionError> {
        self.program(scope, false)
    }

    fn program(&self, scope: &Scope<'_>, target_binds: bool) -> Result<Program, ExpressionError> {
        let mut compiler = Compiler::new(Some(scope));
        let mut term = compiler.result(self)?;

        if let Some(first) = compiler.faults.into_iter().min_by_key(|fault| fault.at) {
            return Err(first);
        }
        let is_made_text =
            matches!(term.data_type, Some(DataType::Text { .. })) && self.column().is_none();
        if is_made_text
            && target_binds
            && matches!(scope.target, Some(DataType::Integer | DataType::Decimal { .. }))
        {
            term = term.into_number();
        }
        let data_type = term.data_type.or(scope.target).unwrap_or(DataType::TEXT);
        if scope.target.is_some_and(is_dated) && matches!(data_type, DataType::Text { .. }) {
            term = without_old_colon(term);
        }

        let mut needs = compiler.needs;
        for columns in [&mut needs.columns, &mut needs.before, &mut needs.tested] {
            columns.sort_unstable();
            columns.dedup();
        }
        let keeps_apart = distinct::column(self, scope.table);
        Ok(Program { term, data_type, needs, keeps_apart, key: scope.table.key.clone() })
    }

    /// All that `compile` would refuse, in the order of the text. With no scope, that is what it
    /// would refuse for any table, such as a key that @GETENV does not have.
    pub fn faults(&self, scope: Option<&Scope<'_>>) -> Vec<ExpressionError> {
        let mut compiler = Compiler::new(scope);

        if self.database_function().is_none() {
            _ = compiler.result(self);
        }
        compiler.faults.sort_by_key(|fault| fault.at);
        compiler.faults
    }
}

impl Term {
    pub fn new(
        data_type: impl Into<Option<DataType>>,
        code: impl for<'a> Fn(&Row<'a>) -> Outcome<Value<'a>> + Send + Sync + 'static,
    ) -> Self {
        Self { code: Arc::new(code), data_type: data_type.into() }
    }

    /// One that gives 1 or 0.
    pub fn condition(holds: impl Fn(&Row<'_>) -> Outcome<bool> + Send + Sync + 'static) -> Self {
        Self::new(DataType::Integer, move |row| holds(row).map(Value::integer))
    }

    pub fn text(text: String) -> Self {
        Self::new(DataType::TEXT, move |row| {
            Ok(Value::Text(row.arena().alloc_slice_copy(text.as_bytes())))
        })
    }

    /// The number that its text spells.
    pub fn into_number(self) -> Self {
        Self::new(DECIMAL, move |row| self.number(row)?.value(row))
    }

    pub fn state(state: State) -> Self {
        Self::new(None, move |_| Err(state))
    }

    #[inline]
    pub fn value<'a>(&self, row: &Row<'a>) -> Outcome<Value<'a>> {
        (self.code)(row)
    }

    #[inline]
    pub fn bytes<'a>(&self, row: &Row<'a>) -> Outcome<&'a [u8]> {
        Ok(self.value(row)?.bytes(row))
    }

    #[inline]
    pub fn number(&self, row: &Row<'_>) -> Outcome<Number> {
        self.value(row)?.number()
    }

    /// As a position or a length, where anything below zero is zero.
    #[inline]
    pub fn count(&self, row: &Row<'_>) -> Outcome<usize> {
        Ok(usize::try_from(self.number(row)?.whole()?).unwrap_or(0))
    }

    #[inline]
    pub fn truth(&self, row: &Row<'_>) -> Outcome<bool> {
        self.value(row)?.is_true()
    }
}

impl<'a> Compiler<'a> {
    fn new(scope: Option<&'a Scope<'a>>) -> Self {
        let target = scope.and_then(|scope| scope.target);
        Self { scope, target, needs: Needs::default(), faults: Vec::new(), seen: HashSet::new() }
    }

    /// Compiles a part whose value is passed on as it is.
    pub fn result(&mut self, expression: &Expression) -> Compiled {
        self.seen.insert(expression);
        let term = self.term(expression);

        if term.is_err() {
            self.look_into(expression);
        }
        Ok(self.noted(term).unwrap_or_else(unknown))
    }

    /// Keeps a fault, for a caller that can go on without the value.
    pub fn noted<T>(&mut self, outcome: Compiled<T>) -> Option<T> {
        outcome.map_err(|fault| self.faults.push(fault)).ok()
    }

    /// Finds the faults of the parts that a faulty one has not come to. A bare word among a call's
    /// arguments is passed over, as it may be a keyword.
    fn look_into(&mut self, faulty: &Expression) {
        let parts = match &faulty.node {
            Node::Run(first, rest) => rest.iter().map(|(_, it)| it).chain([&**first]).collect(),
            Node::Call(_, arguments) | Node::BadCall(_, _, arguments) => {
                arguments.iter().filter(|it| it.column().is_none()).collect()
            }
            _ => Vec::new(),
        };
        for part in parts {
            if !self.seen.contains(&std::ptr::from_ref(part)) {
                _ = self.argument(part);
            }
        }
    }

    fn term(&mut self, expression: &Expression) -> Compiled {
        match &expression.node {
            Node::Number(digits) => number(expression, digits),
            Node::Text(text) => Ok(Term::text(text.clone())),
            Node::Column(name) => self.column(expression, name, None),
            Node::Qualified(qualifier, name) => self.qualified(expression, qualifier, name),
            Node::Negated(inner) => operators::negated(self, inner),
            Node::Run(first, rest) => operators::run(self, first, rest),
            Node::Is(value, holds, presence) => operators::is(self, value, *holds, *presence),
            Node::Call(function, arguments) => (function.compile)(self, expression, arguments),
            Node::BadCall(_, fault, _) => Err(ExpressionError::clone(fault)),
        }
    }

    /// Compiles a part that something is computed from.
    pub fn argument(&mut self, expression: &Expression) -> Compiled {
        let target = self.target.take();
        let term = self.result(expression);
        self.target = target;
        term
    }

    /// Compiles a part whose being MISSING is tested for.
    pub fn tested(&mut self, expression: &Expression) -> Compiled {
        let (columns, before) = (self.needs.columns.len(), self.needs.before.len());
        let term = self.argument(expression)?;

        let needs = &mut self.needs;
        needs.tested.extend(needs.columns[columns..].iter().chain(&needs.before[before..]));
        Ok(term)
    }

    pub fn arguments(&mut self, expressions: &[Expression]) -> Compiled<Vec<Term>> {
        expressions.iter().map(|expression| self.argument(expression)).collect()
    }

    /// An argument that may be left out.
    pub fn optional(&mut self, expression: Option<&Expression>) -> Compiled<Option<Term>> {
        expression.map(|expression| self.argument(expression)).transpose()
    }

    /// Reads the column on `side`, or on the row's own.
    pub fn column(&mut self, at: &Expression, name: &Name, side: Option<Side>) -> Compiled {
        let Some(Scope { table, .. }) = self.scope else { return Ok(unknown()) };
        let column = find_column(at, name, &table.columns, &table.name.to_string())?;

        Ok(self.column_at(table, column, side))
    }

    pub fn column_at(&mut self, table: &TableDef, column: usize, side: Option<Side>) -> Term {
        let (data_type, is_key) = (table.columns[column].data_type, table.key.contains(&column));

        self.needs.varies |= side.is_some();
        self.needs.event |= side.is_some();
        match side {
            Some(Side::Before) => self.needs.before.push(column),
            _ => self.needs.columns.push(column),
        }

        Term::new(data_type, move |row| {
            let row = row.on(side.unwrap_or(row.side));
            if row.lacks_side() {
                return Err(State::Missing);
            }
            let cell = if is_key { row.key_cell(column) } else { row.cell(column) };
            Value::of_cell(cell, data_type, State::Unlogged(column))
        })
    }

    fn qualified(&mut self, at: &Expression, qualifier: &str, name: &Name) -> Compiled {
        let Some(Scope { lookups, .. }) = self.scope else { return Ok(unknown()) };
        let ids = lookups.iter().map(|lookup| lookup.id.as_str());

        let Some(lookup) = ids.clone().position(|id| id.eq_ignore_ascii_case(qualifier)) else {
            if qualifier.eq_ignore_ascii_case("BEFORE") {
                return self.column(at, name, Some(Side::Before));
            }
            return Err(at.error(format_args!(
                "No SQLEXEC before this has the ID {qualifier}. A column of the table is named \
                 with nothing in front.{}",
                did_you_mean(qualifier, ids)
            )));
        };
        let columns = &lookups[lookup].columns;
        let column = find_column(at, name, columns, &format!("The result of {qualifier}"))?;
        let data_type = columns[column].data_type;

        self.needs.varies = true;
        Ok(Term::new(data_type, move |row| {
            let cell = row.lookups.get(lookup).and_then(|found| found.cells().nth(column));
            Value::of_cell(cell.ok_or(State::Missing)?, data_type, State::Missing)
        }))
    }
}

/// Stands for what cannot be known without a scope.
pub fn unknown() -> Term {
    Term::state(State::Missing)
}

fn find_column(at: &Expression, name: &Name, columns: &[Column], owner: &str) -> Compiled<usize> {
    let names = columns.iter().map(|column| column.name.as_str());

    name.find(names.clone()).ok_or_else(|| {
        let hint = match did_you_mean(&name.text, names) {
            _ if !name.quoted && name.text.eq_ignore_ascii_case("NULL") => {
                " Write @COLSTAT (NULL) for a value, or = @NULL for a test.".to_owned()
            }
            suggestion if name.quoted => {
                suggestion
                    + " If it is text, put it in single quotes, or put NOUSEANSISQLQUOTES in GLOBALS."
            }
            suggestion => suggestion,
        };
        at.error(format_args!("{owner} has no column {name}.{hint}"))
    })
}

fn number(at: &Expression, digits: &str) -> Compiled {
    let data_type = if digits.contains('.') { DECIMAL } else { DataType::Integer };
    let number = Number::parse(digits.as_bytes())
        .map_err(|_| at.error("This number has more than 2,000 digits, which is the limit."))?;

    Ok(Term::new(data_type, move |row| number.clone().value(row)))
}

/// Old releases wanted a colon between the date and the time, so sites' formats still give one.
fn without_old_colon(term: Term) -> Term {
    Term::new(term.data_type, move |row| {
        Ok(Value::Text(match term.bytes(row)? {
            text if text.get(10) == Some(&b':') => row.join([&text[..10], b" ", &text[11..]])?,
            text => text,
        }))
    })
}
