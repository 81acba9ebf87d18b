//! The columns of a statement's output, from COLS, COLSEXCEPT and COLMAP.
//!
//! With none of those they are the source's own. A source column with nowhere to go is then an
//! error, unless the source computes it from the others, in which case nothing is lost.

use ogg_connectors::TargetTable;
use ogg_core::schema::{Column, Derivation, TableDef};
use ogg_expression::Name;
use ogg_params::{Assignment, Clauses};

use crate::compile::{Compiler, Formula, find_column};
use crate::namesakes::Namesakes;
use crate::{MappingError, Result};

/// The native type of a column that an expression fills. No engine takes it for one of its own, so
/// each value is checked against its target.
pub const COMPUTED: &str = "computed";

#[derive(Debug, Clone)]
pub(crate) enum Origin {
    Copied(usize),
    Computed(Formula),
}

#[derive(Debug, Clone)]
pub(crate) struct Output {
    pub column: Column,
    pub origin: Origin,
    /// The target column that a MAP writes it to.
    pub target: Option<usize>,
}

impl Output {
    fn copy(source: &TableDef, at: usize, target: Option<usize>) -> Self {
        Self { column: source.columns[at].clone(), origin: Origin::Copied(at), target }
    }

    pub fn copies(&self, column: usize) -> bool {
        matches!(self.origin, Origin::Copied(it) if it == column)
    }

    /// Whether rows that differ in this column of the source are sure to differ here.
    pub fn keeps_apart(&self, column: usize) -> bool {
        self.copies(column)
            || self.formula().is_some_and(|it| it.program.keeps_apart() == Some(column))
    }

    pub fn formula(&self) -> Option<&Formula> {
        match &self.origin {
            Origin::Copied(_) => None,
            Origin::Computed(formula) => Some(formula),
        }
    }

    /// The source columns that it is made from.
    pub fn inputs(&self) -> &[usize] {
        match &self.origin {
            Origin::Copied(column) => std::slice::from_ref(column),
            Origin::Computed(formula) => &formula.program.needs().columns,
        }
    }

    /// Whether one row can give it different values at different times.
    pub fn varies(&self) -> bool {
        self.formula().is_some_and(|formula| formula.program.needs().varies)
    }
}

pub(crate) fn of_table(compiler: &Compiler<'_>, clauses: &Clauses) -> Result<Vec<Output>> {
    let source = compiler.source;
    let copied = by_default(compiler, clauses)?;
    let mut outputs: Vec<_> = copied.into_iter().map(|at| Output::copy(source, at, None)).collect();

    for assignment in assignments(clauses) {
        let name = &assignment.name.item;
        let namesake = name.find(compiler.column_names()).map(|at| &source.columns[at]);
        let formula = || compiler.replacement(&assignment.value, namesake.map(|it| it.data_type));
        let mut output = assigned(compiler, assignment, formula)?;
        output.column.name = namesake.map_or(&name.text, |column| &column.name).clone();

        // A mask that missed its column would let the plain value through beside it.
        let is_alike = compiler.column_names().any(|it| it.eq_ignore_ascii_case(&name.text));
        let is_replaced = |it: &&mut Output| it.column.name == output.column.name;
        match outputs.iter_mut().find(is_replaced) {
            Some(earlier) => *earlier = output,
            None if namesake.is_none() && is_alike => {
                let problem = format!(
                    "{name} differs from a column only in letter case. Write that column's name exactly, in quotes."
                );
                return Err(compiler.error(&assignment.name.at, problem));
            }
            None => outputs.push(output),
        }
    }
    Ok(outputs)
}

pub(crate) fn of_map(
    compiler: &Compiler<'_>,
    clauses: &Clauses,
    target: &TargetTable,
) -> Result<Vec<Output>> {
    let source = compiler.source;
    let namesakes = Namesakes { source, target, rules: &clauses.column_matches };
    let mut explicit = Vec::new();

    for assignment in assignments(clauses) {
        let at = find_target_column(assignment, target)?;
        let column = &target.columns[at].column;
        let formula = || compiler.formula(&assignment.value, Some(column.data_type));
        let mut output = assigned(compiler, assignment, formula)?;

        (output.column.name, output.target) = (column.name.clone(), Some(at));
        explicit.push(output);
    }
    let (copied, mut outputs) = (by_default(compiler, clauses)?, Vec::new());
    homeless(source, clauses, target).next().map_or(Ok(()), Err)?;

    for at in copied {
        let column = &source.columns[at];

        let written = match namesakes.find(column) {
            Some(to) if explicit.iter().any(|it| it.target == Some(to)) => None,
            Some(to) => namesakes.is_written(column, to)?.then_some(to),
            None => None,
        };
        if written.is_some() || clauses.column_map.is_none() {
            outputs.push(Output::copy(source, at, written));
        }
    }
    outputs.extend(explicit);
    Ok(outputs)
}

/// An error for each source column whose values a MAP without COLMAP would lose.
pub(crate) fn homeless<'a>(
    source: &'a TableDef,
    clauses: &'a Clauses,
    target: &'a TargetTable,
) -> impl Iterator<Item = Box<MappingError>> + 'a {
    let namesakes = Namesakes { source, target, rules: &clauses.column_matches };
    let find = |name: &Name| name.find(source.columns.iter().map(|it| it.name.as_str()));
    let named = clauses.columns.as_ref().map(|choice| {
        (choice.keeps, Vec::from_iter(choice.names.iter().filter_map(|it| find(&it.item))))
    });

    let lost = source.columns.iter().enumerate().filter(move |(at, column)| {
        clauses.column_map.is_none()
            && column.derivation.is_none()
            && named.as_ref().is_none_or(|(keeps, named)| named.contains(at) == *keeps)
            && namesakes.find(column).is_none()
    });
    lost.map(|(_, column)| {
        let (column, from, to) = (column.name.clone(), source.name.clone(), target.name.clone());
        MappingError::NoColumn { column, from, to }.into()
    })
}

pub(crate) fn find_target_column(assignment: &Assignment, target: &TargetTable) -> Result<usize> {
    let names = target.columns.iter().map(|it| it.column.name.as_str());
    let at = find_column(&assignment.name, names, format_args!("target table {}", target.name))?;

    if target.columns[at].column.derivation.is_none() {
        return Ok(at);
    }
    let problem = format!("the target computes column {} itself. Remove it here.", assignment.name);
    let (at, table) = (assignment.name.at.clone(), target.name.clone());
    Err(MappingError::Clause { at, table, problem }.into())
}

pub(crate) fn assignments(clauses: &Clauses) -> impl Iterator<Item = &Assignment> {
    clauses.column_map.iter().flat_map(|map| &map.assignments)
}

/// The source columns that pass under their own names.
pub(crate) fn by_default(compiler: &Compiler<'_>, clauses: &Clauses) -> Result<Vec<usize>> {
    let source = compiler.source;
    let mut columns: Vec<_> = (0..source.columns.len()).collect();

    if let Some(choice) = &clauses.columns {
        let owner = format!("table {}", source.name);
        let named = choice.names.iter().map(|it| find_column(it, compiler.column_names(), &owner));
        let named = named.collect::<Result<Vec<_>>>()?;
        columns.retain(|column| named.contains(column) == choice.keeps);
    }
    columns.retain(|_| clauses.column_map.as_ref().is_none_or(|map| map.use_defaults));
    Ok(columns)
}

/// The source columns whose values a TABLE with these clauses keeps out of the trail.
pub(crate) fn masked(compiler: &Compiler<'_>, clauses: &Clauses) -> Result<Vec<usize>> {
    let find = |name: &Name| name.find(compiler.column_names());
    let replaced = Vec::from_iter(assignments(clauses).filter_map(|it| find(&it.name.item)));
    let mut shown = by_default(compiler, clauses)?;

    shown.retain(|column| !replaced.contains(column));
    shown.extend(assignments(clauses).filter_map(|it| find(it.value.item.column()?)));
    Ok((0..compiler.source.columns.len()).filter(|column| !shown.contains(column)).collect())
}

/// The caller gives it its name.
fn assigned(
    compiler: &Compiler<'_>,
    assignment: &Assignment,
    formula: impl FnOnce() -> Result<Formula>,
) -> Result<Output> {
    let source = compiler.source;
    let copied = assignment.value.item.column().and_then(|name| name.find(compiler.column_names()));

    let (data_type, native, origin) = match copied.map(|at| (at, &source.columns[at])) {
        Some((_, column)) if column.derivation == Derivation::GeneratedUnlogged => {
            let problem = format!(
                "the source does not log generated column {}. Compute it from the others.",
                column.name
            );
            return Err(compiler.error(&assignment.value.at, problem));
        }
        Some((at, column)) => (column.data_type, column.native.as_str(), Origin::Copied(at)),
        None => {
            let formula = formula()?;
            (formula.program.data_type(), COMPUTED, Origin::Computed(formula))
        }
    };
    let (name, native, derivation) = (String::new(), native.to_owned(), Derivation::None);
    Ok(Output { column: Column { name, data_type, native, derivation }, origin, target: None })
}
