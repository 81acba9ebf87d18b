//! Sends a run of changes through the MAPs that have clauses, ahead of folding.
//!
//! The batch keeps the source's rows, so a run can be mapped again, and a failure names its change.

use std::ops::Range;
use std::sync::Arc;

use ogg_connectors::Apply;
use ogg_core::row::{ImageBuffer, Operation};
use ogg_mapping::{Mapped, Mapping, MappingError};
use ogg_params::error_rules::{Covered, Response};

use crate::batch::{Batch, Change};
use crate::guard::rules;
use crate::handler::Failed;
use crate::router::Router;
use crate::writes::Failure;

#[derive(Default)]
pub struct MappedRun<'a> {
    pub images: ImageBuffer,
    /// Each with the index of the change that it comes from, in their order.
    pub rows: Vec<(usize, &'a Arc<Mapping>, Mapped)>,
    /// The changes that cannot be mapped, and that a REPERROR has a response to.
    pub failed: Vec<Failed<'a>>,
}

impl<'a> MappedRun<'a> {
    pub fn new(
        batch: &Batch,
        router: &'a Router<'_>,
        changes: Range<usize>,
        mut target: &mut dyn Apply,
    ) -> Result<Self, Failure> {
        let mut run = Self::default();
        if !router.has_clauses() {
            return Ok(run);
        }
        let mut room = router.room();
        let mut transaction = batch.transaction_of(changes.start);

        for at in changes {
            let Change::Row(row) = &batch.changes[at] else { continue };
            while batch.transactions[transaction].changes_end <= at {
                transaction += 1;
            }
            let first = run.rows.len();

            for mapping in router.mappings(&row.table).unwrap_or_default() {
                if mapping.is_direct() {
                    continue;
                }
                let input = batch.input(transaction, at, row);
                let outcome = mapping.map(input, &mut room, &mut target, &mut run.images);

                match outcome {
                    Ok(rows) => {
                        run.rows.extend(rows.into_iter().flatten().map(|it| (at, mapping, it)))
                    }
                    Err(error) if is_covered(mapping, &error) => {
                        run.failed.push((at, mapping, error))
                    }
                    Err(error) => return Err(failure(at, error)),
                }
            }
            // A row may pass from one MAP's filter into another's that has the same target.
            run.rows[first..].sort_by_key(|(.., it)| it.operation != Operation::Delete);
        }
        room.take_notices().iter().for_each(|notice| router.report.message(notice));
        Ok(run)
    }
}

fn is_covered(mapping: &Mapping, error: &MappingError) -> bool {
    rules::response(&mapping.spec.errors, error, &Covered::Default) != Response::Abend
}

pub fn failure(at: usize, error: Box<MappingError>) -> Failure {
    match *error {
        MappingError::Refused(cause) | MappingError::Sql { cause, .. } if cause.is_passing() => {
            Failure::Target(cause)
        }
        _ => Failure::Change(at, error),
    }
}
