//! Builds the images of a change that has passed its statement's filters.

use ogg_core::row::{Cell, ImageBuffer, ImageSpan, Operation, RowChange};
use ogg_core::schema::Derivation;
use ogg_expression::{EvalError, Row};

use super::{Mapped, Mapper};
use crate::compile::Fault;
use crate::shape::{COMPUTED, Origin, Output};

impl Mapper {
    #[inline]
    pub(super) fn emit(
        &self,
        operation: Operation,
        row: &Row<'_>,
        old: &Row<'_>,
        change: &RowChange<'_>,
        images: &mut ImageBuffer,
    ) -> Result<[Option<Mapped>; 2], Fault<'_>> {
        let (none, tokens) = (ImageSpan::default(), self.tokens(row, change, images)?);
        let converted = self.convert(operation);
        let mapped = |before, after| Some(Mapped { operation: converted, before, after, tokens });

        Ok(match (operation, converted) {
            _ if self.keeps_images && converted == change.operation => {
                [mapped(images.copy(change.before), images.copy(change.after)), None]
            }
            (Operation::Update, Operation::Insert) if self.switches.update_befores => {
                let first = mapped(none, self.new_image(old, Some(change.operation), images)?);
                [first, mapped(none, self.new_image(row, Some(change.operation), images)?)]
            }
            (_, Operation::Insert) => {
                [mapped(none, self.new_image(row, Some(change.operation), images)?), None]
            }
            (_, Operation::Update) => {
                let before = self.old_image(old, change, images)?;
                [mapped(before, self.new_image(row, None, images)?), None]
            }
            (_, Operation::Delete) => [mapped(self.old_image(old, change, images)?, none), None],
        })
    }

    #[inline]
    pub(super) fn old_image(
        &self,
        old: &Row<'_>,
        change: &RowChange<'_>,
        images: &mut ImageBuffer,
    ) -> Result<ImageSpan, Fault<'_>> {
        if self.keeps_images || change.before.is_empty() {
            return Ok(images.copy(change.before));
        }
        for (output, &is_wanted) in self.outputs.iter().zip(&self.in_before) {
            images.push(if is_wanted { output.cell(old)? } else { Cell::Absent });
        }
        Ok(images.finish())
    }

    /// A row that is `inserted_for` a change of the source may lack only what an expression has chosen to leave out.
    #[inline]
    fn new_image(
        &self,
        row: &Row<'_>,
        inserted_for: Option<Operation>,
        images: &mut ImageBuffer,
    ) -> Result<ImageSpan, Fault<'_>> {
        for output in &self.outputs {
            let cell = match output.cell(row) {
                Err((_, EvalError::NotLogged { .. })) if self.is_for_exceptions => Cell::Absent,
                cell => cell?,
            };
            if cell == Cell::Absent
                && !self.is_for_exceptions
                && let Some(operation) = inserted_for
            {
                self.require_inputs(output, row, operation)?;
            }
            images.push(cell);
        }
        Ok(images.finish())
    }

    #[cold]
    fn require_inputs(
        &self,
        output: &Output,
        row: &Row<'_>,
        operation: Operation,
    ) -> Result<(), Fault<'_>> {
        // In a whole row, what a TABLE has computed is absent only because its result was MISSING.
        let is_whole = operation == Operation::Insert || self.source.full_before;
        let is_lacking = |&at: &usize| {
            let column = &self.source.columns[at];

            row.cell(at) == Cell::Absent
                && column.derivation != Derivation::GeneratedUnlogged
                && !(is_whole && column.native == COMPUTED)
        };
        let lacking = match &output.origin {
            Origin::Copied(column) => Some(*column).filter(is_lacking),
            Origin::Computed(formula) => formula.inputs().find(is_lacking),
        };
        lacking.map_or(Ok(()), |column| Err((&self.at, EvalError::NotLogged { column })))
    }

    /// The statement's own tokens, then the change's other ones.
    #[inline]
    fn tokens(
        &self,
        row: &Row<'_>,
        change: &RowChange<'_>,
        images: &mut ImageBuffer,
    ) -> Result<ImageSpan, Fault<'_>> {
        if self.tokens.is_empty() {
            return Ok(images.copy(change.tokens));
        }
        for (name, formula) in &self.tokens {
            let value = match formula.evaluate(row)? {
                Cell::Absent => continue,
                Cell::Null => Cell::Null,
                Cell::Value(value) => Cell::Value(formula.program.data_type().resolve(value).1),
            };
            images.push(Cell::Value(name.as_bytes()));
            images.push(value);
        }
        let mut cells = change.tokens.cells();

        while let (Some(Cell::Value(name)), Some(value)) = (cells.next(), cells.next()) {
            if !self.tokens.iter().any(|(own, _)| own.as_bytes().eq_ignore_ascii_case(name)) {
                images.push(Cell::Value(name));
                images.push(value);
            }
        }
        Ok(images.finish())
    }
}

impl Output {
    #[inline]
    fn cell<'r>(&self, row: &Row<'r>) -> Result<Cell<'r>, Fault<'_>> {
        match &self.origin {
            Origin::Copied(column) => Ok(row.cell(*column)),
            Origin::Computed(formula) => formula.evaluate(row),
        }
    }
}
