//! What one trail has taken of each table, on its way to STATS. Only committed operations count.

use std::collections::BTreeMap;
use std::mem;

use ogg_core::process::Monitor;
use ogg_core::stats::{Counts, Flow};

struct Counter {
    flow: Flow,
    /// Operations of the open transaction, and committed ones that STATS has not been told of.
    open: Counts,
    committed: Counts,
}

#[derive(Default)]
pub struct Tally {
    counters: Vec<Counter>,
    by_flow: BTreeMap<Flow, usize>,
    /// The counters whose `open` counts are not zero, and those whose `committed` counts are not.
    touched: Vec<usize>,
    uncounted: Vec<usize>,
}

impl Tally {
    pub fn counter(&mut self, flow: Flow) -> usize {
        *self.by_flow.entry(flow).or_insert_with_key(|flow| {
            let (open, committed) = Default::default();
            self.counters.push(Counter { flow: flow.clone(), open, committed });
            self.counters.len() - 1
        })
    }

    /// The caller must add an operation.
    #[inline]
    pub fn open(&mut self, counter: usize) -> &mut Counts {
        let open = &mut self.counters[counter].open;

        if open.operations() == 0 {
            self.touched.push(counter);
        }
        open
    }

    /// Ends the open transaction, whose operations are forgotten unless it `counts`.
    #[inline]
    pub fn end(&mut self, counts: bool) {
        for at in self.touched.drain(..) {
            let counter = &mut self.counters[at];
            let open = mem::take(&mut counter.open);

            if counts {
                self.uncounted.extend((counter.committed.operations() == 0).then_some(at));
                counter.committed += open;
            }
        }
    }

    /// Adds the transactions that have been committed to STATS.
    pub fn report(&mut self, monitor: &Monitor) {
        let counters = self.uncounted.iter().map(|&at| &self.counters[at]);
        monitor.count(counters.map(|counter| (&counter.flow, counter.committed)));

        for at in self.uncounted.drain(..) {
            self.counters[at].committed = Counts::default();
        }
    }
}
