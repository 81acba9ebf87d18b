//! The responses that concern a whole source transaction: setting it aside, and trying it again.
//!
//! Either is decided only for the next transaction to apply, once all before it have committed.

use std::ops::Range;

use ogg_core::message::{Code, Message};
use ogg_mapping::MappingError;
use ogg_params::error_rules::Response;

use super::{Handler, Work, count_operation};
use crate::batch::{Change, Transaction};
use crate::writes::Failure;

/// After a transaction is set aside, this many are tried at once, and twice as many after each commit.
const SHORT_STRIDE: usize = 32;

/// More sets than this mean rows that change again and again unfolded. A database is slow to find
/// such a row among all its versions in one transaction, so commits come sooner then.
const SETS_PER_COMMIT: usize = 2000;

impl Handler<'_> {
    /// How many transactions, from `first` on, may be tried together.
    pub fn stride(&self, first: &Transaction) -> usize {
        if self.diverts(first) { 1 } else { self.stride }
    }

    pub fn diverts(&self, transaction: &Transaction) -> bool {
        self.diverted.as_ref().is_some_and(|(start, ..)| *start == transaction.start)
    }

    /// Sets aside these changes of the transaction that it `diverts`, whatever the filters say.
    pub fn divert(&mut self, work: &mut Work<'_>, changes: Range<usize>) -> Result<(), Failure> {
        let Some((_, cause, response)) = self.diverted.clone() else { return Ok(()) };
        let (batch, router, mut excepted) = (work.batch, work.router, Vec::new());

        for at in changes {
            let tables = match &batch.changes[at] {
                Change::Row(row) => std::slice::from_ref(&row.table),
                Change::Truncate(truncate) => &truncate.tables[..],
                _ => &[],
            };
            for mapping in tables.iter().flat_map(|it| router.mappings(it).unwrap_or_default()) {
                count_operation(work, at, mapping);

                if response == Response::ExceptTransaction && batch.row(at).is_some() {
                    excepted.push((at, mapping, cause.clone()));
                } else {
                    let cause = format_args!("Its whole transaction is set aside. {cause}");
                    self.discard(work, at, mapping, &cause)?;
                }
            }
        }
        self.except(work, excepted)
    }

    /// Whether `transaction`, which was rolled back, is to be tried again. Otherwise gives `cause`.
    pub fn reconsider(
        &mut self,
        transaction: &Transaction,
        cause: Box<MappingError>,
        response: Response,
    ) -> Result<(), Box<MappingError>> {
        let start = transaction.start;
        let tries = self.retried.filter(|(at, _)| *at == start).map_or(1, |(_, count)| count + 1);

        match response {
            _ if self.diverts(transaction) => return Err(cause),
            Response::DiscardTransaction | Response::ExceptTransaction => {
                self.diverted = Some((start, cause.into(), response));
                self.stride = SHORT_STRIDE;
            }
            Response::Retry { times, delay: Some(delay) } if tries <= times => {
                let text = format!(
                    "The transaction with CSN {} will be tried again in {delay:?} ({tries} of \
                     {times}). {cause}",
                    transaction.begin.csn
                );
                self.monitor.report.message(&Message::warning(Code::TRANSACTION_RETRIED, text));
                self.retried = Some((start, tries));
                self.monitor.pause(delay);
            }
            _ => return Err(cause),
        }
        Ok(())
    }

    pub(super) fn adapt_stride(&mut self, transactions: usize) {
        self.stride = match self.guard.sets_written {
            _ if self.diverted.take().is_some() => SHORT_STRIDE,
            sets if sets > SETS_PER_COMMIT => {
                SHORT_STRIDE.max(transactions * SETS_PER_COMMIT / sets)
            }
            _ if transactions < self.stride => self.stride,
            _ => self.stride.saturating_mul(2),
        };
    }
}
