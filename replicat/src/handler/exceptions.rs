//! Exceptions maps. A row that cannot be written to its exceptions table falls under DEFAULT2.

use std::sync::Arc;

use ogg_mapping::{Input, MappingError};
use ogg_params::error_rules::Covered;

use super::{Failed, Handler, Work};
use crate::guard::rules;
use crate::mapped::MappedRun;
use crate::writes::{Failure, Images, counts_of};

impl Handler<'_> {
    /// Sends failed changes through their exceptions maps.
    pub(super) fn except(
        &mut self,
        work: &mut Work<'_>,
        excepted: Vec<Failed<'_, Arc<MappingError>>>,
    ) -> Result<(), Failure> {
        let (batch, mut run) = (work.batch, MappedRun::default());

        for (at, mapping, cause) in excepted {
            let Some(exceptions) = &mapping.exceptions else {
                let (at_map, cause) = (mapping.spec.at.clone(), cause.to_string());
                return Err(Failure::Change(
                    at,
                    MappingError::NoExceptionsMap { at: at_map, cause }.into(),
                ));
            };
            let Some(row) = batch.row(at) else { continue };
            let error = rules::last_error(&cause);
            let input = Input {
                last_error: Some(&error),
                ..batch.input(batch.transaction_of(at), at, row)
            };
            let outcome =
                exceptions.map(input, &mut work.router.room(), &mut work.target, &mut run.images);

            match outcome {
                // A filter of the exceptions map has kept it out, so it must show somewhere else.
                Ok([None, None]) => self.discard(work, at, mapping, &cause)?,
                Ok(rows) => {
                    counts_of(work.tally, mapping).exceptions += 1;
                    run.rows.extend(rows.into_iter().flatten().map(|row| (at, exceptions, row)));
                }
                Err(cause) => self.fail_again(work, (at, exceptions, cause))?,
            }
        }

        let changes: Vec<_> = run
            .rows
            .iter()
            .map(|&(at, mapping, row)| (at, mapping, Images::of(row, &run.images)))
            .collect();
        changes
            .iter()
            .for_each(|(_, mapping, it)| counts_of(work.tally, mapping).count(it.operation));

        let failed = self.write(work, &changes, &Covered::SecondDefault)?;
        failed.into_iter().try_for_each(|failed| self.fail_again(work, failed))
    }

    fn fail_again(&mut self, work: &mut Work<'_>, failed: Failed<'_>) -> Result<(), Failure> {
        let response = rules::response(&failed.1.spec.errors, &failed.2, &Covered::SecondDefault);
        self.leave_out(work, failed, response)
    }
}
