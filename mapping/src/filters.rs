//! WHERE and FILTER, compiled.
//!
//! A filter on the row as it stands chooses a set of rows, and the target must stay equal to that
//! set: an update into it is an insert, and one out of it a delete. Any other filter, such as one on
//! the kind of change, only lets changes through or keeps them back.

use ogg_core::row::Operation;
use ogg_expression::{Row, Side};
use ogg_params::{Filter, Location, Switches};

use crate::Result;
use crate::compile::{Compiler, Fault, Formula};

#[derive(Debug, Clone)]
struct Test {
    formula: Formula,
    operations: Vec<Operation>,
    raises: Option<i64>,
    chooses_rows: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Filters(Vec<Test>);

/// Why a change got no verdict.
pub(crate) enum Refusal<'f> {
    Fault(Fault<'f>),
    Raised(&'f Location, i64),
}

impl Filters {
    /// `keeps_rows` says whether an update changes a row of the target, rather than adds one.
    pub fn compile(compiler: &Compiler<'_>, filters: &[Filter], keeps_rows: bool) -> Result<Self> {
        let tests = filters.iter().map(|filter| {
            let formula = compiler.formula(&filter.condition, None)?;
            let needs = formula.program.needs();

            let chooses_rows = keeps_rows
                && filter.tests_all_operations()
                && filter.raises.is_none()
                && !needs.event
                && (compiler.lookups.is_empty() || !needs.varies)
                && needs.tested.iter().all(|&column| compiler.is_logged(column));

            let (operations, raises) = (filter.operations.clone(), filter.raises);
            Ok(Test { formula, operations, raises, chooses_rows })
        });
        tests.collect::<Result<_>>().map(Self)
    }

    /// Fails if an update or delete is sure to lack what a filter needs.
    pub fn require_logged(&self, compiler: &Compiler<'_>, switches: &Switches) -> Result<()> {
        for Test { formula, operations, chooses_rows, .. } in &self.0 {
            let updates = switches.updates && operations.contains(&Operation::Update);
            let deletes = switches.deletes && operations.contains(&Operation::Delete);

            if (updates && *chooses_rows) || (deletes && !formula.program.needs().event) {
                compiler.require_logged(&formula.at, formula.inputs())?;
            }
            if updates || deletes {
                compiler.require_logged(&formula.at, formula.old_inputs())?;
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn read(&self, column: usize) -> bool {
        self.0.iter().any(|test| test.formula.inputs().any(|input| input == column))
    }

    /// Whether a stored row alone says if it is on the target.
    pub fn choose_rows(&self) -> bool {
        self.0.iter().all(|test| test.chooses_rows && !test.formula.program.needs().varies)
    }

    /// Whether a change meets them all, as EVENTACTIONS ask. No error is raised for one that does not.
    pub fn pass(
        &self,
        row: &Row<'_>,
        operation: Operation,
    ) -> std::result::Result<bool, Refusal<'_>> {
        match self.apply(row, operation, false) {
            Err(Refusal::Raised(..)) => Ok(false),
            verdict => verdict.map(|it| it.is_some()),
        }
    }

    /// What `operation` comes to, if anything. `has_before` is false for an update that has kept
    /// all that is logged of its old row.
    #[inline]
    pub fn apply(
        &self,
        row: &Row<'_>,
        operation: Operation,
        has_before: bool,
    ) -> std::result::Result<Option<Operation>, Refusal<'_>> {
        let may_cross = operation == Operation::Update && has_before;
        let (mut was_in, mut is_in) = (true, true);

        for test in self.0.iter().filter(|test| test.operations.contains(&operation)) {
            if may_cross && test.chooses_rows {
                was_in = was_in && test.passes(&row.on(Side::Before))?;
                is_in = is_in && test.passes(row)?;
            } else if (was_in || is_in) && !test.passes(row)? {
                return test
                    .raises
                    .map_or(Ok(None), |it| Err(Refusal::Raised(&test.formula.at, it)));
            }
        }
        Ok(match (was_in, is_in) {
            (true, true) => Some(operation),
            (true, false) => Some(Operation::Delete),
            (false, true) => Some(Operation::Insert),
            (false, false) => None,
        })
    }
}

impl Test {
    #[inline]
    fn passes(&self, row: &Row<'_>) -> std::result::Result<bool, Refusal<'_>> {
        self.formula.program.test(row).map_err(|error| Refusal::Fault((&self.formula.at, error)))
    }
}
